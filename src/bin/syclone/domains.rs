//! A short test of each domain, against answers that plain loops give. All use `f32`, which every device has.

use std::f32::consts::TAU;

use syclone::{Buffer, Complex, Graph, Matrix, Queue, Route, blas, fft, rng, solver, sparse, vm};

pub type Verdict<T = ()> = Result<T, Box<dyn std::error::Error>>;
/// Gives the route of the domain's main operation.
type Test = fn(&Queue) -> Verdict<Route>;

pub const ALL: &[(&str, Test)] = &[
    ("memory", memory),
    ("blas", products),
    ("vm", elementwise),
    ("solver", solvers),
    ("sparse", sparse_product),
    ("fft", transform),
    ("rng", random_numbers),
    ("graph", replay),
];

const N: usize = 96;
/// Enough words that a copy goes in several pieces.
const COPIED: u32 = 1 << 20;

fn compare(what: &str, got: &[f32], expected: impl Fn(usize) -> f32) -> Verdict {
    let is_close = |index: usize| (got[index] - expected(index)).abs() <= 1e-4 * (1.0 + expected(index).abs());
    match (0..got.len()).find(|&index| !is_close(index)) {
        Some(index) => Err(format!("element {index} of {what} is {}, not {}", got[index], expected(index)).into()),
        None => Ok(()),
    }
}

/// Small whole numbers, whose sums of products are exact.
fn pattern(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index * 7 % 11) as f32 - 5.0).collect()
}

pub fn copy_between(from: &Queue, to: &Queue) -> Verdict {
    let words: Vec<u32> = (0..COPIED).map(|index| index.wrapping_mul(0x9e37_79b9)).collect();
    let (source, mut target) = (Buffer::from_slice(from, &words)?, Buffer::zeros(to, words.len())?);
    syclone::copy(to, &source, &mut target)?;
    match target.to_vec(to)?.iter().zip(&words).position(|(got, sent)| got != sent) {
        Some(index) => Err(format!("word {index} changed on the way").into()),
        None => Ok(()),
    }
}

fn memory(queue: &Queue) -> Verdict<Route> {
    copy_between(queue, &Queue::new(queue.device())?)?;
    Ok(queue.last_route()?)
}

fn products(queue: &Queue) -> Verdict<Route> {
    let values = pattern(N * N);
    let (a, mut c) = (Matrix::from_row_major(queue, [N, N], &values)?, Matrix::zeros(queue, [N, N])?);
    blas::gemm(queue, 1.0, &a, &a, 0.0, &mut c)?;
    let route = queue.last_route()?;
    let product = |index| (0..N).map(|k| values[index / N * N + k] * values[k * N + index % N]).sum();
    compare("a matrix product", &c.to_row_major_vec(queue)?, product)?;
    let x = Buffer::from_slice(queue, &values)?;
    compare("a dot product", &[blas::dot(queue, &x, &x)?], |_| values.iter().map(|x| x * x).sum())?;
    Ok(route)
}

fn elementwise(queue: &Queue) -> Verdict<Route> {
    let values = pattern(N);
    let (x, mut y) = (Buffer::from_slice(queue, &values)?, Buffer::zeros(queue, N)?);
    vm::exp(queue, &x, &mut y)?;
    let route = queue.last_route()?;
    compare("an exponential", &y.to_vec(queue)?, |index| values[index].exp())?;
    Ok(route)
}

fn solvers(queue: &Queue) -> Verdict<Route> {
    // Symmetric, and dominated by its diagonal.
    let entry = |i: usize, j: usize| if i == j { 16.0 } else { 1.0 / (i.abs_diff(j) + 1) as f32 };
    let (values, x): (Vec<_>, _) = ((0..N * N).map(|index| entry(index / N, index % N)).collect(), pattern(N));
    let b: Vec<f32> = (0..N).map(|i| (0..N).map(|j| entry(i, j) * x[j]).sum()).collect();
    let matrix = || Matrix::from_col_major(queue, [N, N], &values);
    let (mut by_lu, mut by_cholesky) = (Buffer::from_slice(queue, &b)?, Buffer::from_slice(queue, &b)?);
    solver::Cholesky::factor(queue, matrix()?)?.solve_in_place(queue, &mut by_cholesky)?;
    solver::Lu::factor(queue, matrix()?)?.solve_in_place(queue, &mut by_lu)?;
    let route = queue.last_route()?;
    compare("a solution by LU", &by_lu.to_vec(queue)?, |index| x[index])?;
    compare("a solution by Cholesky", &by_cholesky.to_vec(queue)?, |index| x[index])?;
    Ok(route)
}

fn sparse_product(queue: &Queue) -> Verdict<Route> {
    // Row `i` has a 2 on the diagonal, and a -1 in the next column round.
    let rows: Vec<i32> = (0..2 * N).map(|entry| (entry / 2) as i32).collect();
    let columns: Vec<i32> = (0..2 * N).map(|entry| (entry.div_ceil(2) % N) as i32).collect();
    let (a, values) =
        (sparse::SparseMatrix::from_coo(queue, [N, N], &rows, &columns, &[2.0f32, -1.0].repeat(N))?, pattern(N));
    let (x, mut y) = (Buffer::from_slice(queue, &values)?, Buffer::zeros(queue, N)?);
    sparse::spmv(queue, 1.0, &a, &x, 0.0, &mut y)?;
    let route = queue.last_route()?;
    compare("a sparse product", &y.to_vec(queue)?, |row| 2.0 * values[row] - values[(row + 1) % N])?;
    Ok(route)
}

fn transform(queue: &Queue) -> Verdict<Route> {
    const TONE: usize = 5;
    let tone: Vec<_> =
        (0..N).map(|index| Complex::from_polar(1.0 / N as f32, TAU * (TONE * index) as f32 / N as f32)).collect();
    let (signal, mut spectrum) = (Buffer::from_slice(queue, &tone)?, Buffer::zeros(queue, N)?);
    fft::complex::<f32>([N]).plan(queue.device())?.forward(queue, &signal, &mut spectrum)?;
    let route = queue.last_route()?;
    let parts: Vec<f32> = spectrum.to_vec(queue)?.iter().flat_map(|bin| [bin.re, bin.im]).collect();
    compare("a spectrum", &parts, |index| f32::from(index == 2 * TONE))?;
    Ok(route)
}

fn random_numbers(queue: &Queue) -> Verdict<Route> {
    const DRAWS: usize = 1 << 16;
    let (mut engine, mut x) = (rng::Philox4x32x10::new(queue, 777)?, Buffer::zeros(queue, DRAWS)?);
    rng::generate(queue, &mut engine, rng::Uniform::new(0.0f32, 1.0)?, &mut x)?;
    let route = queue.last_route()?;
    let x = x.to_vec(queue)?;
    for power in 1..=3 {
        let moment = x.iter().map(|&x| f64::from(x).powi(power)).sum::<f64>() / DRAWS as f64;
        let expected = 1.0 / f64::from(power + 1);
        // About five standard errors.
        if !(expected - 0.006..expected + 0.006).contains(&moment) {
            return Err(format!("moment {power} of uniform numbers is {moment}, not {expected}").into());
        }
    }
    Ok(route)
}

fn replay(queue: &Queue) -> Verdict<Route> {
    let values = pattern(N);
    let (x, mut y) = (Buffer::from_slice(queue, &values)?, Buffer::zeros(queue, N)?);
    let step = Graph::record(queue, |queue| blas::axpy(queue, 2.0, &x, &mut y))?;
    (0..3).try_for_each(|_| step.launch(queue))?;
    let route = queue.last_route()?;
    compare("three replays", &y.to_vec(queue)?, |index| 6.0 * values[index])?;
    Ok(route)
}
