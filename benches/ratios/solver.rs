//! Solvers beside cuSOLVER.

use cudarc::cusolver::{DnHandle, sys};
use cudarc::driver::sys::{cuMemcpyDtoDAsync_v2, cuMemcpyDtoHAsync_v2};
use syclone::solver::Lu;
use syclone::{Buffer, Layout, Matrix};

use crate::report::Report;
use crate::{Gpu, Result};

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    let solver = DnHandle::new(gpu.stream.clone())?;
    let (handle, stream) = (solver.cu(), gpu.stream.cu_stream());
    for (n, calls) in [(32, 20), (4096, 1)] {
        let (a, copy, pivots) =
            (gpu.noise::<f64>(n * n)?, gpu.noise::<f64>(n * n)?, Buffer::<i32>::zeros(&gpu.queue, n + 1)?);
        let (pa, pcopy, ppivots, size, mut length) =
            (gpu.address(&a)?, gpu.address(&copy)?, gpu.address(&pivots)?, n as i32, 0);
        // SAFETY: the matrix is live and has this size.
        unsafe { sys::cusolverDnDgetrf_bufferSize(handle, size, size, pcopy, size, &mut length) }.result()?;
        let work = Buffer::<f64>::zeros(&gpu.queue, length as usize)?;
        let pwork = gpu.address(&work)?;
        // SAFETY: the buffers are live and have these sizes. The status follows the pivots.
        let raw = || unsafe {
            let mut info = 0i32;
            cuMemcpyDtoDAsync_v2(pcopy as u64, pa as u64, 8 * n * n, stream);
            sys::cusolverDnDgetrf(handle, size, size, pcopy, size, pwork, ppivots, ppivots.add(n));
            cuMemcpyDtoHAsync_v2((&raw mut info).cast(), ppivots.add(n) as u64, 4, stream);
            gpu.stream.synchronize()
        };
        let a = a.as_matrix([n, n], Layout::ColMajor)?;
        report.compare(
            &format!("f64 LU {n}: copy, factor, check"),
            &mut || gpu.ours(calls, |queue| Lu::factor(queue, Matrix::copy_of(queue, a, Layout::ColMajor)?)),
            &mut [("cuSOLVER", None, &mut || gpu.theirs(calls, raw))],
        );
    }
    Ok(())
}
