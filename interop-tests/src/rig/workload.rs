//! What the tests ask of the product, and what they check afterwards.

use std::time::{Duration, Instant};

use cuda_sim::Control;
use syclone::{Backend, Buffer, Complex, Device, Error, Layout, Matrix, Queue, Result, blas, cuda, fft, rng, solver};

use super::foreign;
use super::oracle::{self, LEN, ORDER, assert_close};

/// The CUDA devices, in the driver's order.
pub fn gpus() -> Result<Vec<Device>> {
    Ok(Device::all()?.into_iter().filter(|device| device.backend() == Backend::Cuda).collect())
}

/// A device's `CUcontext`, found on another thread so as to leave this one's stack alone.
pub fn context_of(device: &Device) -> usize {
    let find = || cuda::ScopedNativeContext::new(device).unwrap().raw() as usize;
    std::thread::scope(|scope| scope.spawn(find).join().unwrap())
}

/// A driver status as the error of a native command.
pub fn checked(status: i32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::external(format!("the driver returned {status}"))) }
}

/// Holds up a queue, as a slow kernel would.
pub fn stall(queue: &Queue, time: Duration) -> Result<()> {
    // SAFETY: a native command runs with its stream's context current.
    cuda::submit(queue, (), |native, ()| checked(unsafe { foreign::stall(native.stream(), time) }))
}

/// `y = alpha x xᵀ + beta y`, with each buffer as a square matrix.
pub fn gram(queue: &Queue, alpha: f64, x: &Buffer<f64>, beta: f64, y: &mut Buffer<f64>) -> Result<()> {
    let x = x.as_matrix([ORDER; 2], Layout::ColMajor)?;
    blas::gemm(queue, alpha, x, x.t(), beta, &mut y.as_matrix_mut([ORDER; 2], Layout::ColMajor)?)
}

/// Factors [`oracle::tridiagonal`].
pub fn factor(queue: &Queue, diagonal: f64) -> Result<solver::Cholesky<f64>> {
    solver::Cholesky::factor(queue, Matrix::from_col_major(queue, [LEN; 2], &oracle::tridiagonal(diagonal))?)
}

/// A real transform of one buffer, scaled so that its backward one undoes it.
pub fn plan(device: &Device) -> Result<fft::Plan<f64>> {
    fft::real::<f64>([LEN]).backward_scale(1.0 / LEN as f64).plan(device)
}

/// Room for [`plan`]'s spectrum.
pub fn spectrum(queue: &Queue) -> Result<Buffer<Complex<f64>>> {
    Buffer::zeros(queue, LEN / 2 + 1)
}

/// Draws what [`oracle::philox`] gives.
pub fn draw(queue: &Queue, engine: &mut rng::Philox4x32x10, y: &mut Buffer<f64>) -> Result<()> {
    rng::generate(queue, engine, rng::Uniform::new(0.0, 1.0)?, y)
}

/// Allocates, computes in every domain and frees, taking the queues in turn. Panics on a wrong answer.
pub fn tour(queues: &[&Queue]) -> Result<()> {
    let mut turns = queues.iter().copied().cycle();
    let mut queue = || turns.next().expect("there is a queue");

    let (mut x, mut y) = (Buffer::zeros(queue(), LEN)?, Buffer::from_slice(queue(), &oracle::fresh(1))?);
    draw(queue(), &mut rng::Philox4x32x10::new(queue(), 777)?, &mut x)?;
    gram(queue(), 0.25, &x, 0.5, &mut y)?;
    factor(queue(), 3.0)?.solve_in_place(queue(), &mut y)?;
    let expected = oracle::solve(3.0, &oracle::gram(0.25, &oracle::philox(777, 0), 0.5, &oracle::fresh(1)));

    let (plan, mut spectrum) = (plan(queue().device())?, spectrum(queue())?);
    plan.forward(queue(), &y, &mut spectrum)?;
    plan.backward(queue(), &spectrum, &mut x)?;
    assert_close(bytemuck::cast_slice(&spectrum.to_vec(queue())?), &oracle::spectrum(&expected));
    assert_close(&[blas::dot(queue(), &x, &y)?], &[oracle::dot(&expected, &expected)]);
    Ok(())
}

/// Checks that the product has given everything back, but for the one retain of device 0 that it may keep.
pub fn assert_released(sim: &dyn Control, devices: usize) {
    assert_released_within(sim, devices, Duration::from_secs(5));
}

/// As [`assert_released`], for callers that expect a leak and would not wait long to be sure.
pub fn assert_released_within(sim: &dyn Control, devices: usize, patience: Duration) {
    let held = || {
        let extra = (0..devices).filter(|&device| sim.retains(device) > u32::from(device == 0));
        [sim.live(), extra.map(|device| format!("a retain of device {device}")).collect()].concat()
    };
    // Some releases happen on a thread of the product's own, once the work before them is over.
    let start = Instant::now();
    while !held().is_empty() && start.elapsed() < patience {
        std::thread::sleep(Duration::from_micros(200));
    }
    assert!(held().is_empty(), "leak: {}", held().join(", "));
}
