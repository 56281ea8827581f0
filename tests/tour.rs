//! The core of the API, written as users write it.

use syclone::{Buffer, Complex, Device, Graph, Matrix, Queue, blas, fft, rng, solver};

#[test]
fn every_domain_in_one_program() -> syclone::Result<()> {
    let device = Device::preferred()?;
    let (queue, other_queue) = (Queue::new(&device)?, Queue::new(&device)?);

    let x = Buffer::from_slice(&queue, &[1.0f32, 2.0, 3.0])?;
    let mut y = Buffer::<f32>::zeros(&queue, 3)?;
    blas::axpy(&queue, 2.0, &x, &mut y)?;
    let d: f32 = blas::dot(&queue, &x, &y)?;
    blas::axpy(&queue, 1.0, x.slice(0..2)?, &mut y.slice_mut(1..3)?)?;
    assert_eq!((d, y.to_vec(&queue)?), (28.0, vec![2.0, 5.0, 8.0]));

    let a = Matrix::from_row_major(&queue, [2, 3], &[1.0, 0.0, 0.0, 0.0, 2.0, 2.0])?;
    let b = Matrix::from_col_major(&queue, [2, 3], &[2.0, 1.0, 0.0, 1.0, 0.0, 1.0])?;
    let mut c = Matrix::<f64>::zeros(&queue, [2, 2])?;
    blas::gemm(&queue, 1.0, &a, b.t(), 0.0, &mut c)?;
    assert_eq!(c.to_row_major_vec(&queue)?, [2.0, 1.0, 0.0, 4.0]);

    let mut rhs = Buffer::from_slice(&queue, &[4.0, 8.0])?;
    solver::Lu::factor(&queue, c)?.solve_in_place(&queue, &mut rhs)?;
    assert_eq!(rhs.to_vec(&queue)?, [1.0, 2.0]);

    let plan = fft::real::<f32>([2, 2]).batch(2).plan(&device)?;
    let (mut signal, mut spectrum) =
        (Buffer::from_slice(&queue, &[1.0; 8])?, Buffer::<Complex<f32>>::zeros(&queue, 8)?);
    plan.forward(&queue, &signal, &mut spectrum)?;
    plan.backward(&queue, &spectrum, &mut signal)?;
    assert_eq!(signal.to_vec(&queue)?, [4.0; 8]);

    let mut engine = rng::Philox4x32x10::new(&queue, 777)?;
    rng::generate(&queue, &mut engine, rng::Uniform::new(0.0f32, 10.0)?, &mut y)?;
    let step = Graph::record(&queue, |q| blas::axpy(q, 2.0, &x, &mut y))?;
    step.launch(&queue)?;

    let done = queue.record()?;
    other_queue.wait_for(&done)?;
    queue.wait()?;
    // oneMKL's first three samples, plus twice `x`.
    let expected = [10.52971, 5.76033, 12.04753];
    assert!(y.to_vec(&other_queue)?.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4));
    Ok(())
}
