//! Tracks many objects in a plane at once, with one batched Kalman filter recorded as a graph.
//!
//! Each state is a position and a velocity, and only positions are measured. The filter is right if its errors are as
//! large as its own covariances say.

use anyhow::{Result, ensure};
use clap::Parser;
use syclone::solver::{self, Status};
use syclone::vm::{self, InPlace};
use syclone::{Batch, Buffer, Device, Graph, Layout, Matrix, Queue, Uplo, blas, rng};

const STATE: usize = 4;
const MEASURED: usize = 2;
/// The standard deviations of the first guess, of each step's disturbance, and of each measurement.
const DEVIATIONS: [f64; 3] = [1.0, 0.05, 0.5];

/// Runs a batch of Kalman filters, on the device that SYCLONE_DEVICE selects
#[derive(Parser)]
struct Arguments {
    /// How many objects to track
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    objects: u32,
    /// How many measurements each gets
    #[arg(long, default_value_t = 50)]
    steps: usize,
}

fn diagonal(queue: &Queue, shape: [usize; 2], value: f64) -> syclone::Result<Matrix<f64>> {
    let mut a = Matrix::zeros(queue, shape)?;
    syclone::fill(queue, value, &mut a.diagonal_mut()?).map(|()| a)
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let (queue, count) = (Queue::new(&Device::preferred()?)?, arguments.objects as usize);
    println!("device: {}", queue.device());
    let batch = |rows, cols| Batch::<f64>::zeros(&queue, count, [rows, cols]);
    let [first, disturbance, blur] = DEVIATIONS;
    let (mut motion, sensor) = (diagonal(&queue, [STATE; 2], 1.0)?, diagonal(&queue, [MEASURED, STATE], 1.0)?);
    syclone::fill(&queue, 1.0, &mut motion.block_mut(..MEASURED, MEASURED..)?.diagonal_mut()?)?;
    let (process, noise) =
        (diagonal(&queue, [STATE; 2], disturbance.powi(2))?, diagonal(&queue, [MEASURED; 2], blur.powi(2))?);

    let mut engine = rng::Philox4x32x10::new(&queue, 777)?;
    let (mut truth, mut kicks) = (Buffer::zeros(&queue, count * STATE)?, Buffer::zeros(&queue, count * STATE)?);
    let mut readings = Buffer::zeros(&queue, count * MEASURED)?;
    rng::generate(&queue, &mut engine, rng::Gaussian::new(0.0, first)?, &mut truth)?;
    let (mut x, mut p, mut moved, mut half) =
        (batch(STATE, 1)?, batch(STATE, STATE)?, batch(STATE, 1)?, batch(STATE, STATE)?);
    let (mut seen, mut gain, mut s) = (batch(MEASURED, STATE)?, batch(MEASURED, STATE)?, batch(MEASURED, MEASURED)?);
    blas::copy_batch(&queue, diagonal(&queue, [STATE; 2], first.powi(2))?, &mut p)?;

    let mut status: Option<Status> = None;
    let step = Graph::record(&queue, |q| {
        // The world moves, and is measured.
        rng::generate(q, &mut engine, rng::Gaussian::new(0.0, disturbance)?, &mut kicks)?;
        rng::generate(q, &mut engine, rng::Gaussian::new(0.0, blur)?, &mut readings)?;
        let (mut next, mut z) = (
            kicks.as_batch_mut(count, [STATE, 1], Layout::ColMajor)?,
            readings.as_batch_mut(count, [MEASURED, 1], Layout::ColMajor)?,
        );
        blas::gemm_batch(q, 1.0, &motion, truth.as_batch(count, [STATE, 1], Layout::ColMajor)?, 1.0, &mut next)?;
        blas::gemm_batch(q, 1.0, &sensor, &next, 1.0, &mut z)?;
        syclone::copy(q, &next, &mut truth.as_batch_mut(count, [STATE, 1], Layout::ColMajor)?)?;

        // Predict: x = F x and P = F P Fᵀ + Q.
        blas::gemm_batch(q, 1.0, &motion, &x, 0.0, &mut moved)?;
        blas::gemm_batch(q, 1.0, &motion, &p, 0.0, &mut half)?;
        blas::copy_batch(q, &process, &mut p)?;
        blas::gemm_batch(q, 1.0, &half, motion.t(), 1.0, &mut p)?;

        // Update: with S = H P Hᵀ + R, the gain's transpose is S⁻¹ H P.
        blas::gemm_batch(q, 1.0, &sensor, &p, 0.0, &mut seen)?;
        blas::copy_batch(q, &noise, &mut s)?;
        blas::gemm_batch(q, 1.0, &seen, sensor.t(), 1.0, &mut s)?;
        status = Some(solver::potrf_batch(q, Uplo::Lower, &mut s)?);
        syclone::copy(q, &seen, &mut gain)?;
        solver::potrs_batch(q, Uplo::Lower, &s, &mut gain)?;
        blas::gemm_batch(q, -1.0, &sensor, &moved, 1.0, &mut z)?;
        syclone::copy(q, &moved, &mut x)?;
        blas::gemm_batch(q, 1.0, gain.t(), &z, 1.0, &mut x)?;
        blas::gemm_batch(q, -1.0, gain.t(), &seen, 1.0, &mut p)?;
        // Rounding would otherwise let P drift from symmetry.
        blas::omatadd_batch(q, 0.5, &p, 0.5, p.t(), &mut half)?;
        syclone::copy(q, &half, &mut p)
    })?;
    (0..arguments.steps).try_for_each(|_| step.launch(&queue))?;
    status.map_or(Ok(()), |status| status.check())?;

    // For each object, eᵀ P⁻¹ e is chi-squared, with a degree of freedom for each element of the state.
    vm::sub(&queue, InPlace, truth.as_batch(count, [STATE, 1], Layout::ColMajor)?, &mut x)?;
    syclone::copy(&queue, &x, &mut moved)?;
    solver::potrf_batch(&queue, Uplo::Lower, &mut p)?;
    solver::potrs_batch(&queue, Uplo::Lower, &p, &mut moved)?;
    let mean = blas::dot(&queue, x.buffer(), moved.buffer())? / count as f64;
    let allowed = 5.0 * (2.0 * STATE as f64 / count as f64).sqrt();
    println!("mean squared error, in units of the covariance: {mean:.3}, where {STATE} ± {allowed:.3} is right");
    ensure!((mean - STATE as f64).abs() <= allowed, "the filter's errors do not match its covariances");
    Ok(())
}
