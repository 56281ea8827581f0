//! Sparse products, and conjugate gradients, beside cuSPARSE and cuBLAS called by hand.

#[allow(dead_code, reason = "the example reads more of the solver")]
#[path = "../../examples/support/conjugate_gradients.rs"]
mod method;

use std::ptr::null_mut;

use cudarc::cublas::sys as blas;
use cudarc::cusparse::sys::{self, cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as PLAIN};
use syclone::Buffer;
use syclone::sparse::{self, SparseMatrix};

use crate::report::Report;
use crate::{Gpu, Result};

/// `y = a x` on cuSPARSE, with its descriptors and workspace made once. They last until the benchmark exits.
fn by_hand(
    gpu: &Gpu,
    a: &SparseMatrix<f64>,
    x: *mut f64,
    y: *mut f64,
) -> Result<impl Fn() -> sys::cusparseStatus_t + use<>> {
    let (offsets, columns, values) = a.to_csr(&gpu.queue)?;
    let indices = [Buffer::from_slice(&gpu.queue, &offsets)?, Buffer::from_slice(&gpu.queue, &columns)?];
    let (values, n, entries) = (Buffer::from_slice(&gpu.queue, &values)?, a.shape()[0] as i64, a.nnz() as i64);
    let (index, real) = (sys::cusparseIndexType_t::CUSPARSE_INDEX_32I, sys::cudaDataType::CUDA_R_64F);
    let (base, algorithm) =
        (sys::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO, sys::cusparseSpMVAlg_t::CUSPARSE_SPMV_ALG_DEFAULT);
    let (mut handle, mut matrix, mut from, mut to, mut bytes) = (null_mut(), null_mut(), null_mut(), null_mut(), 0);
    let [one, zero] = [&1.0f64, &0.0].map(|value| std::ptr::from_ref(value).cast());
    // SAFETY: the arrays are live and have these sizes.
    unsafe {
        sys::cusparseCreate(&mut handle).result().unwrap();
        sys::cusparseSetStream(handle, gpu.stream.cu_stream().cast()).result().unwrap();
        let (offsets, columns, values) =
            (gpu.address(&indices[0])?.cast(), gpu.address(&indices[1])?.cast(), gpu.address(&values)?.cast());
        sys::cusparseCreateCsr(&mut matrix, n, n, entries, offsets, columns, values, index, index, base, real)
            .result()
            .unwrap();
        sys::cusparseCreateDnVec(&mut from, n, x.cast(), real).result().unwrap();
        sys::cusparseCreateDnVec(&mut to, n, y.cast(), real).result().unwrap();
        sys::cusparseSpMV_bufferSize(handle, PLAIN, one, matrix, from, zero, to, real, algorithm, &mut bytes)
            .result()
            .unwrap();
    }
    let workspace = Buffer::<u8>::zeros(&gpu.queue, bytes)?;
    let (work, kept) = (gpu.address(&workspace)?.cast(), (indices, values, workspace));
    Ok(move || {
        std::hint::black_box(&kept);
        // SAFETY: as above, and the closure keeps the arrays.
        unsafe { sys::cusparseSpMV(handle, PLAIN, one, matrix, from, zero, to, real, algorithm, work) }
    })
}

fn product(report: &mut Report, gpu: &Gpu, name: &str, a: &SparseMatrix<f64>) -> Result {
    let (x, mut y) = (gpu.noise::<f64>(a.shape()[0])?, gpu.noise::<f64>(a.shape()[0])?);
    let raw = by_hand(gpu, a, gpu.address(&x)?, gpu.address(&y)?)?;
    report.compare(
        &format!("f64 spmv, {name}"),
        &mut || gpu.ours(20, |queue| sparse::spmv(queue, 1.0, a, &x, 0.0, &mut y)),
        &mut [("cuSPARSE", Some(0.97), &mut || gpu.theirs(20, || raw().result()))],
    );
    Ok(())
}

fn conjugate_gradients(report: &mut Report, gpu: &Gpu, side: i32, a: &SparseMatrix<f64>, target: f64) -> Result {
    let n = a.shape()[0];
    let (weights, b) = (Buffer::from_slice(&gpu.queue, &vec![0.25; n])?, gpu.noise::<f64>(n)?);
    let solver = method::Solver::new(&gpu.queue, a, &weights, &b)?;
    let vectors = [gpu.noise::<f64>(n)?, gpu.noise(n)?, gpu.noise(n)?, gpu.noise(n)?];
    let [x, r, p, work] = vectors.each_ref().map(|vector| gpu.address(vector).unwrap());
    let (times_p, weights, handle, n, mut old) =
        (by_hand(gpu, a, p, work)?, gpu.address(&weights)?, *gpu.blas.handle(), n as i32, 1.0f64);
    // SAFETY: the vectors are live and have `n` elements, and the handle takes scalars from the host.
    let mut iteration = || unsafe {
        let (mut curvature, mut new) = (0.0f64, 0.0);
        times_p();
        blas::cublasDdot_v2(handle, n, p, 1, work, 1, &mut curvature);
        let step = old / curvature.max(f64::MIN_POSITIVE);
        blas::cublasDaxpy_v2(handle, n, &step, p, 1, x, 1);
        blas::cublasDaxpy_v2(handle, n, &-step, work, 1, r, 1);
        blas::cublasDdgmm(handle, blas::cublasSideMode_t::CUBLAS_SIDE_LEFT, n, 1, r, n, weights, 1, work, n);
        blas::cublasDdot_v2(handle, n, r, 1, work, 1, &mut new);
        let keep = new / std::mem::replace(&mut old, new).max(f64::MIN_POSITIVE);
        let plain = blas::cublasOperation_t::CUBLAS_OP_N;
        blas::cublasDgeam(handle, plain, plain, n, 1, &keep, p, n, &1.0, work, n, p, n).result()
    };
    report.compare(
        &format!("conjugate gradients, {side} x {side} grid, one iteration"),
        &mut || gpu.ours(5, |queue| solver.graph.launch(queue)) / method::STEPS as f64,
        &mut [("cuSPARSE and cuBLAS", Some(target), &mut || gpu.theirs(50, &mut iteration))],
    );
    Ok(())
}

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    for (side, target) in [(256, 2.5), (2048, 1.0)] {
        let ((rows, columns, values), n) = (method::poisson(side), side as usize * side as usize);
        let a = SparseMatrix::from_coo(&gpu.queue, [n, n], &rows, &columns, &values)?;
        product(report, gpu, &format!("{side} x {side} grid"), &a)?;
        conjugate_gradients(report, gpu, side, &a, target)?;
    }
    for (n, each) in [(20_000, 11), (1_000_000, 11), (300_000, 60)] {
        let scatter = |at: i32| ((at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as i32 % n;
        let (rows, columns): (Vec<_>, Vec<_>) = (0..n * each).map(|at| (at / each, scatter(at))).unzip();
        let a =
            SparseMatrix::from_coo(&gpu.queue, [n as usize; 2], &rows, &columns, &crate::vendor::noise(rows.len()))?;
        product(report, gpu, &format!("{n} rows of {each} scattered entries"), &a)?;
    }
    Ok(())
}
