//! Fits a trend and a yearly cycle to noisy daily readings by QR, with a standard error for each coefficient.

use std::f64::consts::TAU;

use anyhow::{Result, ensure};
use clap::Parser;
use syclone::solver::Qr;
use syclone::{Buffer, Device, Diag, Layout, Matrix, Queue, Side, Uplo, blas, rng};

/// The name of a term, its true coefficient, and its value at a time in years.
type Term = (&'static str, f64, fn(f64) -> f64);

const TERMS: [Term; 5] = [
    ("level", 315.0, |_| 1.0),
    ("slope", 0.8, |t| t),
    ("curvature", 0.012, |t| t * t),
    ("sine", 2.6, |t| (TAU * t).sin()),
    ("cosine", -1.1, |t| (TAU * t).cos()),
];
const NOISE: f64 = 0.7;

/// Fits a model to readings made from known coefficients, on the device that SYCLONE_DEVICE selects
#[derive(Parser)]
struct Arguments {
    /// How many daily readings there are
    #[arg(long, default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(100..=10_000_000))]
    days: u32,
}

fn main() -> Result<()> {
    let (m, n) = (Arguments::parse().days as usize, TERMS.len());
    let queue = Queue::new(&Device::preferred()?)?;
    println!("device: {}", queue.device());
    let design: Vec<f64> = TERMS.iter().flat_map(|term| (0..m).map(|day| term.2(day as f64 / 365.25))).collect();
    let (a, mut readings) = (Matrix::from_col_major(&queue, [m, n], &design)?, Buffer::zeros(&queue, m)?);
    rng::generate(&queue, &mut rng::Philox4x32x10::new(&queue, 777)?, rng::Gaussian::new(0.0, NOISE)?, &mut readings)?;
    blas::gemv(&queue, 1.0, &a, Buffer::from_slice(&queue, &TERMS.map(|term| term.1))?, 1.0, &mut readings)?;

    let qr = Qr::factor(&queue, a)?;
    qr.solve_in_place(&queue, &mut readings)?;
    let (fit, rest) = readings.split_at(n)?;
    let noise = blas::nrm2(&queue, rest)? / ((m - n) as f64).sqrt();
    println!("noise: {noise:.4}, and truly {NOISE}");

    // The covariance is noise² R⁻¹ R⁻ᵀ, so each standard error is the length of a row of noise R⁻¹.
    let mut spread = Matrix::zeros_with_layout(&queue, [n, n], Layout::ColMajor)?;
    syclone::fill(&queue, noise, &mut spread.diagonal_mut()?)?;
    blas::trsm(&queue, Side::Left, Uplo::Upper, Diag::NonUnit, 1.0, qr.factors().0.block(..n, ..)?, &mut spread)?;
    for (index, ((name, truth, _), found)) in TERMS.into_iter().zip(fit.to_vec(&queue)?).enumerate() {
        let error = blas::nrm2(&queue, spread.row(index)?)?;
        println!("{name:>10}: {found:10.5} ± {error:.5}, and truly {truth}");
        ensure!((found - truth).abs() <= 5.0 * error, "the {name} is more than five standard errors from the truth");
    }
    ensure!((noise / NOISE - 1.0).abs() <= 5.0 / (2.0 * (m - n) as f64).sqrt(), "the residual is not the noise");
    Ok(())
}
