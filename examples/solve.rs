//! Solves `A x = b` on the preferred device, and checks the answer.
//!
//! `cargo run --release --example solve [FILE.mtx]` reads `A` from a Matrix Market file, or else generates it.

#[path = "support/matrix_market.rs"]
mod matrix_market;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use syclone::{Buffer, Device, Layout, Matrix, Queue, blas, rng, solver};

const GENERATED_ROWS: usize = 2000;
/// LAPACK's own tests accept a scaled residual below this.
const THRESHOLD: f64 = 30.0;

/// Solves A x = b for a random x, on the device that SYCLONE_DEVICE selects
#[derive(Parser)]
struct Arguments {
    /// A square, real Matrix Market file. Without one, a random matrix is used
    file: Option<PathBuf>,
}

fn read(queue: &Queue, path: &Path) -> Result<Matrix<f64>> {
    let entries = matrix_market::read(path)?;
    let n = entries.nrows();
    // The device refuses a matrix that is too large before the host tries to hold it.
    let mut a = Matrix::zeros(queue, [n, n])?;
    let mut dense = vec![0.0; n * n];
    entries.triplet_iter().for_each(|(i, j, value)| dense[i + j * n] += value);
    a.copy_from_col_major(queue, &dense)?;
    Ok(a)
}

fn max_norm(values: impl IntoIterator<Item = f64>) -> f64 {
    // `total_cmp` ranks NaN highest, so one cannot hide.
    values.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let device = Device::preferred()?;
    let queue = Queue::new(&device)?;
    println!("device: {device}");

    let (mut engine, uniform) = (rng::Philox4x32x10::new(&queue, 777)?, rng::Uniform::new(-1.0, 1.0)?);
    let a = match &arguments.file {
        Some(path) => read(&queue, path)?,
        None => {
            let mut a = Matrix::zeros(&queue, [GENERATED_ROWS; 2])?;
            rng::generate(&queue, &mut engine, uniform, &mut a.flatten_mut()?)?;
            a
        }
    };
    let n = a.rows();
    println!("matrix: {n}x{n}");
    let (mut x, mut b) = (Buffer::zeros(&queue, n)?, Buffer::zeros(&queue, n)?);
    rng::generate(&queue, &mut engine, uniform, &mut x)?;
    blas::gemv(&queue, 1.0, &a, &x, 0.0, &mut b)?;
    syclone::copy(&queue, &b, &mut x)?;
    queue.wait()?;

    let start = Instant::now();
    let lu = solver::Lu::factor(&queue, Matrix::copy_of(&queue, &a, Layout::ColMajor)?)?;
    lu.solve_in_place(&queue, &mut x)?;
    queue.wait()?;
    println!("time: {:.3} ms to factor and solve, with the solver's start-up", start.elapsed().as_secs_f64() * 1e3);

    blas::gemv(&queue, 1.0, &a, &x, -1.0, &mut b)?;
    let row_sums = |rows: Vec<f64>| max_norm(rows.chunks(n.max(1)).map(|row| row.iter().map(|a| a.abs()).sum()));
    let scale = row_sums(a.to_row_major_vec(&queue)?) * max_norm(x.to_vec(&queue)?) * n as f64 * f64::EPSILON;
    let residual = if n == 0 { 0.0 } else { max_norm(b.to_vec(&queue)?) / scale };
    println!("scaled residual: {residual:.6}");
    ensure!(residual < THRESHOLD, "the scaled residual is not below {THRESHOLD}");
    Ok(())
}
