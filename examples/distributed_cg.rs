//! Solves Poisson's equation by conjugate gradients, with the grid's rows shared among the ranks of an MPI job.
//!
//! Build it with `--features mpi`, and start it with `mpirun -n 4 target/release/examples/distributed_cg`.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use syclone::mpi::rsmpi::collective::SystemOperation;
use syclone::mpi::rsmpi::topology::SimpleCommunicator;
use syclone::mpi::rsmpi::traits::Communicator;
use syclone::mpi::{self, Messenger, rsmpi};
use syclone::{Buffer, Queue, VectorRef, blas};

/// The residual's norm at which to stop, relative to the right-hand side's.
const TOLERANCE: f64 = 1e-12;
const LARGEST_ERROR: f64 = 1e-8;

/// Solves Poisson's equation on all ranks, and compares that with the exact answer and with one rank's
#[derive(Parser)]
struct Arguments {
    /// Points along each side of the grid
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
    side: u16,
    /// The devices to share among each node's ranks, such as cuda:0,cuda:2
    #[arg(long)]
    devices: Option<String>,
}

/// The answer at a point of the grid, which is zero just outside it.
fn exact(side: usize, row: isize, col: isize) -> f64 {
    let [y, x] = [row, col].map(|index| (index + 1) as f64 / (side + 1) as f64);
    16.0 * x * (1.0 - x) * y * (1.0 - y) * (x + 2.0 * y).cos()
}

fn sample(side: usize, rows: &Range<usize>, at: impl Fn(isize, isize) -> f64) -> Vec<f64> {
    (rows.start * side..rows.end * side).map(|point| at((point / side) as isize, (point % side) as isize)).collect()
}

/// One rank's rows of the grid.
struct Strip<'a> {
    queue: &'a Queue,
    ranks: &'a SimpleCommunicator,
    messenger: Messenger<'a, SimpleCommunicator>,
    side: usize,
    rows: Range<usize>,
    sum: Buffer<f64>,
}

impl<'a> Strip<'a> {
    fn new(queue: &'a Queue, ranks: &'a SimpleCommunicator, side: usize) -> Result<Self> {
        let [start, end] = [0, 1].map(|next| side * (ranks.rank() as usize + next) / ranks.size() as usize);
        let (messenger, sum) = (Messenger::new(queue, ranks), Buffer::zeros(queue, 1)?);
        Ok(Self { queue, ranks, messenger, side, rows: start..end, sum })
    }

    fn dot(&mut self, x: VectorRef<'_, f64>, y: VectorRef<'_, f64>) -> Result<f64> {
        blas::dot_into(self.queue, x, y, &mut self.sum)?;
        self.messenger.all_reduce(&mut self.sum, SystemOperation::sum())?;
        Ok(self.sum.to_vec(self.queue)?[0])
    }

    /// `q = A p` for the five-point stencil. `padded` is `p` between two rows that take the neighbours' edges.
    fn apply(&mut self, padded: &mut Buffer<f64>, q: &mut Buffer<f64>) -> Result<()> {
        let (queue, side, len, rank) = (self.queue, self.side, q.len(), self.ranks.rank());
        let (mut above, rest) = padded.split_at_mut(side)?;
        let (p, mut below) = rest.split_at_mut(len)?;
        if rank > 0 {
            self.messenger.send_receive((p.slice(..side)?, rank - 1), (&mut above, rank - 1), 0)?;
        }
        if rank + 1 < self.ranks.size() {
            self.messenger.send_receive((p.slice(len - side..)?, rank + 1), (&mut below, rank + 1), 0)?;
        }
        let shifted = |start: usize| padded.slice(start..start + len);
        syclone::fill(queue, 0.0, q)?;
        for (weight, start) in [(4.0, side), (-1.0, 0), (-1.0, side - 1), (-1.0, side + 1), (-1.0, 2 * side)] {
            blas::axpy(queue, weight, shifted(start)?, q)?;
        }
        // The shifts by one ran over the ends of the rows, so that part is taken back.
        for (col, start) in [(0, side - 1), (side - 1, side + 1)] {
            blas::axpy(
                queue,
                1.0,
                shifted(start)?.slice(col..)?.step_by(side)?,
                &mut q.slice_mut(col..)?.step_by_mut(side)?,
            )?;
        }
        Ok(())
    }

    /// This rank's part of the answer, and the number of iterations.
    fn solve(&mut self) -> Result<(Vec<f64>, usize)> {
        let (queue, side, len) = (self.queue, self.side, self.rows.len() * self.side);
        let u = |row, col| exact(side, row, col);
        let b = sample(side, &self.rows, |i, j| 4.0 * u(i, j) - u(i - 1, j) - u(i + 1, j) - u(i, j - 1) - u(i, j + 1));
        let (mut x, mut q, mut r) =
            (Buffer::zeros(queue, len)?, Buffer::zeros(queue, len)?, Buffer::from_slice(queue, &b)?);
        let (mut padded, inner) = (Buffer::zeros(queue, len + 2 * side)?, side..side + len);
        syclone::copy(queue, &r, &mut padded.slice_mut(inner.clone())?)?;
        let mut squares = self.dot(r.view(), r.view())?;
        let goal = squares * TOLERANCE.powi(2);
        for iteration in 1..=20 * side {
            self.apply(&mut padded, &mut q)?;
            let mut p = padded.slice_mut(inner.clone())?;
            let step = squares / self.dot(p.view(), q.view())?;
            blas::axpy(queue, step, &p, &mut x)?;
            blas::axpy(queue, -step, &q, &mut r)?;
            let next = self.dot(r.view(), r.view())?;
            if next <= goal {
                return Ok((x.to_vec(queue)?, iteration));
            }
            blas::axpby(queue, 1.0, &r, next / squares, &mut p)?;
            squares = next;
        }
        anyhow::bail!("conjugate gradients did not converge")
    }
}

fn run(world: &SimpleCommunicator, arguments: &Arguments) -> Result<()> {
    let side = usize::from(arguments.side);
    ensure!(world.size() as usize <= side, "{} ranks cannot share {side} rows", world.size());
    let (devices, placement) = (mpi::devices(world)?, mpi::place(world, arguments.devices.as_deref())?);
    if world.rank() == 0 {
        devices.iter().for_each(|device| println!("{} has {}", device.node, device.info));
    }
    let sharers = placement.sharers().unwrap_or_default();
    println!("rank {} runs on {}, with local ranks {sharers:?}", world.rank(), placement.device());

    let queue = Queue::new(placement.device())?;
    let mut strip = Strip::new(&queue, world, side)?;
    let (x, iterations) = strip.solve()?;
    let (alone, _) = Strip::new(&queue, &SimpleCommunicator::self_comm(), side)?.solve()?;

    let squared_distance = |other: &[f64]| x.iter().zip(other).map(|(x, y)| (x - y).powi(2)).sum::<f64>();
    let references = [&sample(side, &strip.rows, |row, col| exact(side, row, col)), &alone[strip.rows.start * side..]];
    let mut errors = Buffer::from_slice(&queue, &references.map(squared_distance))?;
    strip.messenger.all_reduce(&mut errors, SystemOperation::sum())?;
    let errors: Vec<f64> = errors.to_vec(&queue)?.into_iter().map(|sum| sum.sqrt() / side as f64).collect();
    if world.rank() == 0 {
        println!("{} ranks, {iterations} iterations", world.size());
        println!("RMS distance: {:.1e} from the exact answer, {:.1e} from one rank's", errors[0], errors[1]);
    }
    ensure!(errors.iter().all(|&error| error < LARGEST_ERROR), "the answer is off by more than {LARGEST_ERROR}");
    Ok(())
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let universe = rsmpi::initialize().context("MPI was started twice")?;
    let world = universe.world();
    if let Err(error) = run(&world, &arguments) {
        // Returning would wait for the other ranks, which may be waiting for this one.
        eprintln!("rank {}: {error:#}", world.rank());
        world.abort(1);
    }
    Ok(())
}
