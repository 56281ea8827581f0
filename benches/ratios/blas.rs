//! BLAS beside cuBLAS.

use cudarc::cublas::sys::{self, cublasOperation_t::CUBLAS_OP_N};
use cudarc::cublas::{Gemm, GemmConfig};
use syclone::{Layout, Matrix, blas};

use crate::report::{Report, burst};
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

pub fn host(report: &mut Report, host: &syclone::Device) -> Result {
    let queue = syclone::Queue::new(host)?;
    for (n, calls, threads) in [(70, 100, faer::Par::Seq), (1500, 8, faer::Par::rayon(0))] {
        let (values, mut theirs) = (noise::<f64>(n * n), vec![0.0; n * n]);
        let (a, mut c) = (Matrix::from_col_major(&queue, [n, n], &values)?, Matrix::zeros(&queue, [n, n])?);
        let their_a = faer::MatRef::from_column_major_slice(&values, n, n);
        let mut direct = || {
            let c = faer::MatMut::from_column_major_slice_mut(&mut theirs, n, n);
            faer::linalg::matmul::matmul(c, faer::Accum::Replace, their_a, their_a, 1.0, threads);
        };
        report.compare(
            &format!("host f64 gemm {n}"),
            &mut || burst(calls, || blas::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap(), || ()),
            &mut [("faer", Some(0.9), &mut || burst(calls, &mut direct, || ()))],
        );
    }
    Ok(())
}
