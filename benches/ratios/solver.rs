//! Factorisations beside cuSOLVER and OpenBLAS.

use std::ffi::c_void;
use std::time::Instant;

use cudarc::cusolver::sys::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER as LOWER;
use cudarc::cusolver::{DnHandle, sys};
use cudarc::driver::sys::{cuMemcpyDtoDAsync_v2, cuMemcpyDtoHAsync_v2};
use syclone::solver::{self, Pivots};
use syclone::{Buffer, Device, Matrix, Queue, Uplo};

use crate::report::Report;
use crate::vendor::noise;
use crate::{Gpu, Result};

const NAMES: [&str; 3] = ["getrf", "potrf", "geqrf"];

/// A random matrix, and the means to factor copies of it.
struct Problem {
    values: Vec<f64>,
    a: Matrix<f64>,
    copy: Matrix<f64>,
    pivots: Pivots,
    tau: Buffer<f64>,
}

impl Problem {
    fn new(queue: &Queue, name: &str, n: usize) -> Result<Self> {
        let mut values = noise::<f64>(n * n);
        if name == "potrf" {
            values.iter_mut().step_by(n + 1).for_each(|diagonal| *diagonal += n as f64);
        }
        let (a, copy) = (Matrix::from_col_major(queue, [n, n], &values)?, Matrix::zeros(queue, [n, n])?);
        Ok(Self { values, a, copy, pivots: Pivots::new(queue, [n, n])?, tau: Buffer::zeros(queue, n)? })
    }

    fn factor(&mut self, queue: &Queue, name: &str) -> syclone::Result<()> {
        match name {
            "getrf" => solver::getrf(queue, &mut self.copy, &mut self.pivots)?.check(),
            "potrf" => solver::potrf(queue, Uplo::Lower, &mut self.copy)?.check(),
            _ => solver::geqrf(queue, &mut self.copy, &mut self.tau).and_then(|()| queue.wait()),
        }
    }
}

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    let solver = DnHandle::new(gpu.stream.clone())?;
    let (handle, stream) = (solver.cu(), gpu.stream.cu_stream());
    for (name, n) in NAMES.into_iter().flat_map(|name| [30, 1500, 5000].map(|n| (name, n))) {
        let (mut problem, integers) = (Problem::new(&gpu.queue, name, n)?, Buffer::<i32>::zeros(&gpu.queue, n + 1)?);
        let (a, copy, tau) =
            (gpu.address(problem.a.buffer())?, gpu.address(problem.copy.buffer())?, gpu.address(&problem.tau)?);
        let (pivots, size, mut length) = (gpu.address(&integers)?, n as i32, 0);
        // SAFETY: the matrix is live and has this size.
        unsafe {
            match name {
                "getrf" => sys::cusolverDnDgetrf_bufferSize(handle, size, size, copy, size, &mut length),
                "potrf" => sys::cusolverDnDpotrf_bufferSize(handle, LOWER, size, copy, size, &mut length),
                _ => sys::cusolverDnDgeqrf_bufferSize(handle, size, size, copy, size, &mut length),
            }
        }
        .result()?;
        let workspace = Buffer::<f64>::zeros(&gpu.queue, length as usize)?;
        let work = gpu.address(&workspace)?;
        // SAFETY: the buffers are live and have these sizes. The status follows the pivots.
        let raw = || unsafe {
            let (mut seen, info) = (0i32, pivots.add(n));
            cuMemcpyDtoDAsync_v2(copy as u64, a as u64, 8 * n * n, stream);
            let status = match name {
                "getrf" => sys::cusolverDnDgetrf(handle, size, size, copy, size, work, pivots, info),
                "potrf" => sys::cusolverDnDpotrf(handle, LOWER, size, copy, size, work, length, info),
                _ => sys::cusolverDnDgeqrf(handle, size, size, copy, size, tau, work, length, info),
            };
            cuMemcpyDtoHAsync_v2((&raw mut seen).cast(), info as u64, 4, stream);
            gpu.stream.synchronize().unwrap();
            status.result()
        };
        let calls = if n < 100 { 20 } else { 1 };
        report.compare(
            &format!("f64 {name} {n}: copy, factor, check"),
            &mut || {
                gpu.ours(calls, |queue| {
                    syclone::copy(queue, &problem.a, &mut problem.copy).and_then(|()| problem.factor(queue, name))
                })
            },
            &mut [("cuSOLVER", (n > 2000).then_some(0.97), &mut || gpu.theirs(calls, raw))],
        );
    }
    Ok(())
}

/// The seconds that `work` takes, once the other contender's threads have stopped spinning.
fn timed(work: impl FnOnce()) -> f64 {
    std::thread::sleep(std::time::Duration::from_millis(150));
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub fn host(report: &mut Report, device: &Device) -> Result {
    type P = *const c_void;
    let Some(library) = crate::vendor::openblas()? else { return Ok(()) };
    let queue = Queue::new(device)?;
    for (name, n) in NAMES.into_iter().flat_map(|name| [300, 2000].map(|n| (name, n))) {
        let mut problem = Problem::new(&queue, name, n)?;
        let (values, size, length) = (problem.values.clone(), n as i32, 128 * n as i32);
        let (mut copy, mut side, mut work) = (values.clone(), vec![0.0f64; n], vec![0.0f64; 128 * n]);
        // SAFETY: each routine takes at most these arguments, and C's conventions ignore the rest.
        let routine = unsafe { library.get::<unsafe extern "C" fn(P, P, P, P, P, P, P, P)>(&format!("d{name}_")) }?;
        let mut theirs = || {
            copy.copy_from_slice(&values);
            let (mut seen, one) = (0i32, std::ptr::without_provenance(1));
            let (n, length, info): (P, P, P) =
                ((&raw const size).cast(), (&raw const length).cast(), (&raw mut seen).cast());
            let [a, side, work] =
                [&mut copy, &mut side, &mut work].map(|values| values.as_mut_ptr().cast_const().cast());
            // SAFETY: these are the routine's arguments, and `side` has room for the pivots or for `tau`.
            let seconds = timed(|| unsafe {
                match name {
                    "getrf" => routine(n, n, a, n, side, info, one, one),
                    "potrf" => routine(c"L".as_ptr().cast(), n, a, n, info, one, one, one),
                    _ => routine(n, n, a, n, side, work, length, info),
                }
            });
            assert_eq!(seen, 0);
            seconds
        };
        let mut ours = || {
            syclone::copy(&queue, &problem.a, &mut problem.copy).unwrap();
            timed(|| problem.factor(&queue, name).unwrap())
        };
        report.compare(
            &format!("host f64 {name} {n}"),
            &mut ours,
            &mut [("OpenBLAS", (n == 2000).then_some(0.7), &mut theirs)],
        );
    }
    Ok(())
}
