//! Transforms beside cuFFT and rustfft, and the copies that stage them.

use cudarc::cublas::sys::{self as cublas, cublasOperation_t::CUBLAS_OP_N, cublasOperation_t::CUBLAS_OP_T};
use cudarc::cufft::sys::{self, cufftType};
use syclone::{Buffer, Complex, Device, Layout, Queue, fft};

use crate::report::{Report, burst};
use crate::vendor::noise;
use crate::{Gpu, Result};

type C32 = Complex<f32>;

/// A plan as a C program would make it, on the peers' stream.
fn raw_plan(gpu: &Gpu, shape: &[usize], batch: usize, kind: cufftType) -> Result<sys::cufftHandle> {
    let mut lens: Vec<_> = shape.iter().map(|&len| len as i32).collect();
    let (mut plan, rank, packed) = (0, lens.len() as i32, std::ptr::null_mut());
    // SAFETY: `lens` has an entry for each dimension, and the stream outlives the plan.
    unsafe {
        sys::cufftPlanMany(&mut plan, rank, lens.as_mut_ptr(), packed, 1, 0, packed, 1, 0, kind, batch as i32)
            .result()?;
        sys::cufftSetStream(plan, gpu.stream.cu_stream().cast()).result()?;
    }
    Ok(plan)
}

pub fn gpu(report: &mut Report, gpu: &Gpu) -> Result {
    let (x, mut y, mut reals) = (gpu.noise::<C32>(1 << 24)?, gpu.noise::<C32>(1 << 24)?, gpu.noise::<f32>(1 << 24)?);
    let (px, py, preals) = (gpu.address(&x)?.cast(), gpu.address(&y)?.cast(), gpu.address(&reals)?);
    let ([short, long], [rows]) =
        (crate::sizes::drawn("fft", 8..=1_000_000), crate::sizes::drawn("fft rows", 8..=2000));
    let cases: [(&[usize], _, _); _] = [
        (&[short], 1, None),
        (&[long], 1, None),
        (&[rows, 1500], 1, None),
        (&[1024], 1, Some(0.91)),
        (&[4096, 4096], 1, Some(0.98)),
        (&[1000], 3000, None),
        (&[2000], 1, None),
        (&[630], 100, None),
        (&[10_007], 1, None),
        (&[96, 200, 150], 2, None),
    ];
    for (shape, batch, target) in cases {
        let calls = if shape.iter().product::<usize>() * batch < 1 << 16 { 200 } else { 20 };
        let kinds = [cufftType::CUFFT_C2C, cufftType::CUFFT_R2C, cufftType::CUFFT_C2R];
        let [c2c, r2c, c2r] = kinds.map(|kind| raw_plan(gpu, shape, batch, kind));
        let [c2c, r2c, c2r] = [c2c?, r2c?, c2r?];
        let complex = fft::complex::<f32>(shape).batch(batch).plan(&gpu.device)?;
        let real = fft::real::<f32>(shape).batch(batch).plan(&gpu.device)?;
        let inverse =
            fft::real::<f32>(shape).batch(batch).normalization(fft::Normalization::Backward).plan(&gpu.device)?;
        let mut row =
            |kind, target, ours: &mut dyn FnMut(&Queue) -> syclone::Result<()>, raw: &dyn Fn() -> sys::cufftResult| {
                report.compare(
                    &format!("f32 {kind}, {batch} of {shape:?}"),
                    &mut || gpu.ours(calls, &mut *ours),
                    &mut [("cuFFT", target, &mut || gpu.theirs(calls, || raw().result()))],
                );
            };
        // SAFETY: the buffers are live, and large enough for every plan.
        unsafe {
            row("complex FFT", target, &mut |queue| complex.forward(queue, &x, &mut y), &|| {
                sys::cufftExecC2C(c2c, px, py, -1)
            });
            row("real FFT", None, &mut |queue| real.forward(queue, &reals, &mut y), &|| {
                sys::cufftExecR2C(r2c, preals, py)
            });
            let raw = || sys::cufftExecC2R(c2r, py, preals);
            // To keep its input, a C program has to copy it too.
            let raw_on_a_copy = || {
                let (bytes, stream) = (real.spectrum_len() * size_of::<C32>(), gpu.stream.cu_stream());
                cudarc::driver::sys::cuMemcpyAsync(py as u64, px as u64, bytes, stream);
                raw()
            };
            row("real backward FFT", None, &mut |queue| real.backward(queue, &x, &mut reals), &raw_on_a_copy);
            row("consuming backward FFT", None, &mut |queue| real.backward_consuming(queue, &mut y, &mut reals), &raw);
            // cuFFT has no scale, so a C program takes a pass of cuBLAS.
            let (len, factor) = (real.signal_len() as i32, 1.0 / shape.iter().product::<usize>() as f32);
            let raw_and_scale =
                || (raw_on_a_copy(), cublas::cublasSscal_v2(*gpu.blas.handle(), len, &factor, preals, 1)).0;
            row("normalised backward FFT", None, &mut |queue| inverse.backward(queue, &x, &mut reals), &raw_and_scale);
            [c2c, r2c, c2r].into_iter().try_for_each(|plan| sys::cufftDestroy(plan).result())?;
        }
    }
    Ok(())
}

pub fn staging(report: &mut Report, gpu: &Gpu) -> Result {
    const SHAPE: [usize; 2] = [4000, 4100];
    let x = gpu.noise::<f64>(SHAPE[0] * SHAPE[1])?;
    let (mut y, mut z) = (Buffer::zeros(&gpu.queue, x.len())?, Buffer::zeros(&gpu.queue, x.len())?);
    let (from, to) = (gpu.address(&x)?, gpu.address(&y)?);
    let (rows, mut columns) = (x.as_matrix(SHAPE, Layout::RowMajor)?, y.as_matrix_mut(SHAPE, Layout::ColMajor)?);
    let plain = &mut || gpu.ours(20, |queue| syclone::copy(queue, &x, &mut z));
    // SAFETY: the buffers are live and hold the matrix, and with a zero beta `geam` does not read its second input.
    let [geam, copy] = unsafe {
        let (handle, [m, n], [plain, transposed]) =
            (*gpu.blas.handle(), SHAPE.map(|len| len as i32), [CUBLAS_OP_N, CUBLAS_OP_T]);
        let geam = move || cublas::cublasDgeam(handle, transposed, plain, m, n, &1.0, from, n, &0.0, to, m, to, m);
        [Box::new(geam) as Box<dyn Fn() -> _>, Box::new(move || cublas::cublasDcopy_v2(handle, m * n, from, -1, to, 1))]
    };
    let transpose = &mut || gpu.ours(20, |queue| syclone::copy(queue, rows, &mut columns));
    let theirs = &mut || gpu.theirs(20, || geam().result());
    report.compare(
        "f64 transposing copy, 125 MiB",
        transpose,
        &mut [("cuBLAS", None, theirs), ("contiguous copy", None, &mut *plain)],
    );
    let reverse = &mut || gpu.ours(20, |queue| syclone::copy(queue, x.rev(), &mut y));
    let theirs = &mut || gpu.theirs(20, || copy().result());
    report.compare(
        "f64 reversing copy, 125 MiB",
        reverse,
        &mut [("cuBLAS", None, theirs), ("contiguous copy", None, plain)],
    );
    Ok(())
}

pub fn host(report: &mut Report, device: &Device) -> Result {
    let queue = Queue::new(device)?;
    let [short, long] = crate::sizes::drawn("host fft", 1000..=1_000_000);
    let cases: [(&[usize], _); _] = [
        (&[short], 1),
        (&[long], 1),
        (&[64], 1),
        (&[256], 1),
        (&[1024], 1),
        (&[6000], 1),
        (&[10_007], 1),
        (&[1 << 20], 1),
        (&[1000], 2000),
        (&[2048, 2048], 1),
    ];
    for (shape, batch) in cases {
        let len = shape.iter().product::<usize>() * batch;
        let (input, mut output) = (noise::<C32>(len), vec![C32::ZERO; len]);
        let (x, mut y) = (Buffer::from_slice(&queue, &input)?, Buffer::zeros(&queue, len)?);
        let plan = fft::complex::<f32>(shape).batch(batch).plan(device)?;
        let peer = rustfft::FftPlanner::new().plan_fft_forward(shape[0]);
        let mut scratch = vec![C32::ZERO; peer.get_immutable_scratch_len()];
        // For a square, rustfft runs along the rows twice: the same arithmetic, with no transposing.
        let mut raw =
            || shape.iter().for_each(|_| peer.process_immutable_with_scratch(&input, &mut output, &mut scratch));
        let calls = (1usize << 17).div_ceil(len) as u32;
        report.compare(
            &format!("host f32 complex FFT, {batch} of {shape:?}"),
            &mut || burst(calls, || plan.forward(&queue, &x, &mut y).unwrap(), || ()),
            &mut [("rustfft, one thread", (len == shape[0]).then_some(0.9), &mut || burst(calls, &mut raw, || ()))],
        );
    }
    Ok(())
}
