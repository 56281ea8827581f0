//! BLAS beside cuBLAS.

use cudarc::cublas::sys::{self, cublasOperation_t::CUBLAS_OP_N};
use cudarc::cublas::{Gemm, GemmConfig};
use syclone::{Layout, blas};

use crate::report::Report;
use crate::vendor::noise;
use crate::{Gpu, Result};

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    let handle = *gpu.blas.handle();
    let (x, mut y) = (gpu.noise::<f32>(1024)?, gpu.noise::<f32>(1024)?);
    let (px, py) = (gpu.address(&x)?, gpu.address(&y)?);
    // SAFETY: the buffers are live and have these sizes.
    let axpy = || unsafe { sys::cublasSaxpy_v2(handle, 1024, &0.5, px, 1, py, 1) }.result();
    let peers = &mut [("cuBLAS", None, &mut (|| gpu.theirs(200, axpy)) as _)];
    report.compare("axpy 1024", &mut || gpu.ours(200, |queue| blas::axpy(queue, 0.5, &x, &mut y)), peers);
    // SAFETY: as above.
    let dot = || unsafe { sys::cublasSdot_v2(handle, 1024, px, 1, py, 1, &mut 0.0) }.result();
    let peers = &mut [("cuBLAS", None, &mut (|| gpu.theirs(200, dot)) as _)];
    report.compare("dot 1024, to the host", &mut || gpu.ours(200, |queue| blas::dot(queue, &x, &y)), peers);

    for (n, calls, target) in [(32, 200, None), (4096, 4, Some(0.98))] {
        let (a, mut c) = (gpu.noise::<f32>(n * n)?, gpu.noise::<f32>(n * n)?);
        let (pa, pc, size) = (gpu.address(&a)?, gpu.address(&c)?, n as i32);
        let (a, mut c) = (a.as_matrix([n, n], Layout::ColMajor)?, c.as_matrix_mut([n, n], Layout::ColMajor)?);
        let (their_a, mut their_c) = (gpu.stream.clone_htod(&noise::<f32>(n * n))?, gpu.stream.alloc_zeros(n * n)?);
        let (transa, transb) = (CUBLAS_OP_N, CUBLAS_OP_N);
        let config = GemmConfig {
            transa,
            transb,
            m: size,
            n: size,
            k: size,
            alpha: 1.0,
            lda: size,
            ldb: size,
            beta: 0.0,
            ldc: size,
        };
        let raw = || {
            // SAFETY: as above.
            unsafe {
                sys::cublasSgemm_v2(handle, transa, transb, size, size, size, &1.0, pa, size, pa, size, &0.0, pc, size)
            }
            .result()
        };
        // SAFETY: as above.
        let mut wrapped = || unsafe { gpu.blas.gemm(config, &their_a, &their_a, &mut their_c) };
        report.compare(
            &format!("f32 gemm {n}"),
            &mut || gpu.ours(calls, |queue| blas::gemm(queue, 1.0, a, a, 0.0, &mut c)),
            &mut [
                ("cuBLAS", target, &mut || gpu.theirs(calls, raw)),
                ("cudarc", None, &mut || gpu.theirs(calls, &mut wrapped)),
            ],
        );
    }
    Ok(())
}
