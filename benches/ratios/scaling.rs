//! Many threads, and ten times the usual number of things.

use std::sync::Barrier;

use cudarc::cublas::sys::cublasDgemv_v2;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use syclone::{Batch, Buffer, Graph, Kernels, Layout, Queue, blas};

use crate::report::{Report, burst};
use crate::{Gpu, Result};

/// The seconds per call when each of `workers` makes a burst of calls on a thread of its own.
fn together<W: Send>(workers: &mut [W], work: impl Fn(&mut W, u32) + Sync) -> f64 {
    const CALLS: u32 = 500;
    let (count, line) = (workers.len(), &Barrier::new(workers.len()));
    let run = |worker: &mut W| {
        // A new thread's first call is slow.
        work(worker, 1);
        line.wait();
        burst(1, || work(worker, CALLS), || _ = line.wait())
    };
    let longest = std::thread::scope(|scope| {
        let threads: Vec<_> = workers.iter_mut().map(|worker| scope.spawn(|| run(worker))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).fold(0.0, f64::max)
    });
    longest / (count as f64 * f64::from(CALLS))
}

/// Both sides call cuBLAS, so that only the submitting differs.
fn threads(report: &mut Report, gpu: &Gpu) -> Result {
    const N: usize = 40;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..8 {
        let (a, x, y) = (gpu.noise::<f64>(N * N)?, gpu.noise::<f64>(N)?, gpu.noise::<f64>(N)?);
        theirs
            .push((Gpu::new(&gpu.device)?, [gpu.address(&a)?, gpu.address(&x)?, gpu.address(&y)?].map(|p| p as usize)));
        let queue = Queue::builder(&gpu.device).kernels(Kernels::Vendor).build()?;
        let [a2, x2, y2] = [N * N, N, N].map(|len| Buffer::from_slice(&queue, &crate::vendor::noise::<f64>(len)));
        ours.push((queue, a2?, x2?, y2?, [a, x, y]));
    }
    report.compare(
        "gemv 40, from 8 threads with a queue each",
        &mut || {
            together(&mut ours, |(queue, a, x, y, _), calls| {
                let a = a.as_matrix([N, N], Layout::ColMajor).unwrap();
                (0..calls).try_for_each(|_| blas::gemv(queue, 1.0, a, &*x, 0.5, y)).and(queue.wait()).unwrap();
            })
        },
        &mut [("cuBLAS", Some(0.9), &mut || {
            together(&mut theirs, |(gpu, addresses), calls| {
                let ([a, x, y], n) = (addresses.map(|address| address as *mut f64), N as i32);
                gpu.stream.context().bind_to_thread().unwrap();
                // SAFETY: the operands are live, and have these sizes.
                let gemv =
                    || unsafe { cublasDgemv_v2(*gpu.blas.handle(), CUBLAS_OP_N, n, n, &1.0, a, n, x, 1, &0.5, y, 1) };
                gpu.theirs(calls, || gemv().result());
            })
        })],
    );
    Ok(())
}

/// Compares the time for each of ten times `usual` things with that for each of `usual`, and prints the memory.
fn tenfold(report: &mut Report, gpu: &Gpu, what: &str, usual: usize, work: &dyn Fn(usize) -> Result<usize>) -> Result {
    let [mut many, mut few] =
        [10 * usual, usual].map(|count| move || burst(1, || _ = work(count).unwrap(), || ()) / count as f64);
    report.compare(
        &format!("each of {} {what}", 10 * usual),
        &mut many,
        &mut [("a tenth as many", Some(0.8), &mut few)],
    );
    for count in [usual, 10 * usual] {
        gpu.device.trim_memory()?;
        let before = gpu.device.memory_usage()?.reserved.unwrap_or(0);
        println!("{count} {what}: the pool grew by {} MiB", work(count)?.saturating_sub(before) >> 20);
    }
    Ok(())
}

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    threads(report, gpu)?;
    let (queue, x) = (&gpu.queue, gpu.noise::<f32>(8192)?);
    let reserved = || Ok(queue.wait().and(gpu.device.memory_usage())?.reserved.unwrap_or(0));
    let updated = |queue: &Queue| {
        let mut y = Buffer::zeros(queue, x.len())?;
        blas::axpy(queue, 0.5, &x, &mut y).map(|()| y)
    };
    tenfold(report, gpu, "live buffers", 1000, &|count| {
        let _all = (0..count).map(|_| updated(queue)).collect::<syclone::Result<Vec<_>>>()?;
        reserved()
    })?;
    tenfold(report, gpu, "queues that read one buffer", 16, &|count| {
        let queues = (0..count).map(|_| Queue::new(&gpu.device)).collect::<syclone::Result<Vec<_>>>()?;
        let _all = queues.iter().map(updated).collect::<syclone::Result<Vec<_>>>()?;
        queues.iter().try_for_each(Queue::wait)?;
        reserved()
    })?;
    tenfold(report, gpu, "graph nodes, recorded and launched", 200, &|count| {
        let mut y = updated(queue)?;
        Graph::record(queue, |q| (0..count).try_for_each(|_| blas::axpy(q, 0.5, &x, &mut y)))?.launch(queue)?;
        reserved()
    })?;
    tenfold(report, gpu, "members of a batched gemm of order 6", 200_000, &|count| {
        let (a, mut c) = (Batch::<f32>::zeros(queue, count, [6, 6])?, Batch::zeros(queue, count, [6, 6])?);
        blas::gemm_batch(queue, 1.0, &a, &a, 0.0, &mut c)?;
        reserved()
    })
}
