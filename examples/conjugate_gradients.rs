//! Solves a sparse, positive definite system by preconditioned conjugate gradients, and checks the answer.
//!
//! `cargo run --release --example conjugate_gradients [FILE.mtx]`

#[path = "support/matrix_market.rs"]
mod matrix_market;
#[path = "support/conjugate_gradients.rs"]
mod method;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use method::{STEPS, Solver};
use syclone::sparse::SparseMatrix;
use syclone::{Buffer, Device, Queue, blas};

/// Solves A x = b for a known x, on the device that SYCLONE_DEVICE selects
#[derive(Parser)]
struct Arguments {
    /// A real, symmetric, positive definite Matrix Market file. Without one, a Poisson problem is used
    file: Option<PathBuf>,
    /// The side of the Poisson problem's grid
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(i32).range(1..=16384))]
    grid: i32,
    /// The relative residual to reach
    #[arg(long, default_value_t = 1e-10)]
    tolerance: f64,
    /// When to give up
    #[arg(long, default_value_t = 20_000)]
    iterations: usize,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let queue = Queue::new(&Device::preferred()?)?;
    let (n, (rows, columns, values)) = match &arguments.file {
        Some(path) => {
            let file = matrix_market::read(path)?;
            ensure!(i32::try_from(file.nrows()).is_ok(), "the matrix has too many rows");
            (file.nrows(), file.triplet_iter().map(|(i, j, &value)| (i as i32, j as i32, value)).collect())
        }
        None => (arguments.grid.pow(2) as usize, method::poisson(arguments.grid)),
    };
    let a = SparseMatrix::from_coo(&queue, [n, n], &rows, &columns, &values)?;
    println!("device: {}\nmatrix: {n}x{n} with {} entries", queue.device(), a.nnz());

    let entries = || (0..values.len()).map(|at| (rows[at] as usize, columns[at] as usize, values[at]));
    let times = |x: &[f64]| {
        let mut y = vec![0.0; n];
        entries().for_each(|(i, j, value)| y[i] += value * x[j]);
        y
    };
    let mut diagonal = vec![0.0; n];
    entries().filter(|(i, j, _)| i == j).for_each(|(i, _, value)| diagonal[i] += value);
    ensure!(diagonal.iter().all(|&d| d > 0.0), "the matrix is not positive definite: its diagonal is not positive");
    let weights = Buffer::from_slice(&queue, &diagonal.iter().map(|d| d.recip()).collect::<Vec<_>>())?;
    let b = times(&(0..n).map(|i| (i as f64).cos()).collect::<Vec<_>>());
    let norm = |x: &mut dyn Iterator<Item = f64>| x.map(|x| x * x).sum::<f64>().sqrt();
    let goal = arguments.tolerance * norm(&mut b.iter().copied());

    let solver = Solver::new(&queue, &a, &weights, &Buffer::from_slice(&queue, &b)?)?;
    let (start, mut iterations) = (Instant::now(), 0);
    while iterations < arguments.iterations && blas::nrm2(&queue, &solver.gradient)? > goal {
        (0..5).try_for_each(|_| solver.graph.launch(&queue))?;
        iterations += 5 * STEPS;
    }
    println!(
        "iterations: {iterations}, at {:.1} µs each",
        start.elapsed().as_secs_f64() * 1e6 / iterations.max(1) as f64
    );

    let residual = norm(&mut times(&solver.x.to_vec(&queue)?).iter().zip(&b).map(|(found, b)| found - b));
    println!("residual, computed on the host: {residual:.3e}, for a goal of {goal:.3e}");
    // Rounding lets the true residual drift a little from the one that the iteration carries along.
    ensure!(residual <= 10.0 * goal, "no convergence; is the matrix symmetric and positive definite?");
    Ok(())
}
