//! Submission, graphs and transfers.

use cudarc::cublas::sys::cublasSaxpy_v2;
use cudarc::driver::sys;
use syclone::{Buffer, Graph, Layout, Matrix, MemoryKind, Queue, blas, cuda};

use crate::report::{Report, burst};
use crate::{Gpu, Result};

/// Raw cublasSaxpy on 1024 elements, 200 times.
fn raw_axpys<'a>(gpu: &'a Gpu, x: &Buffer<f32>, y: &Buffer<f32>) -> Result<impl FnMut() -> f64 + use<'a>> {
    let (handle, x, y) = (*gpu.blas.handle(), gpu.address(x)?, gpu.address(y)?);
    // SAFETY: the caller keeps both buffers of 1024 elements alive.
    Ok(move || gpu.theirs(200, || unsafe { cublasSaxpy_v2(handle, 1024, &0.5, x, 1, y, 1) }.result()))
}

pub fn submit(report: &mut Report, gpu: &Gpu) -> Result {
    let [x, y, mut z] = [(); 3].map(|()| gpu.noise::<f32>(1024).unwrap());
    let mut axpy = raw_axpys(gpu, &x, &y)?;
    report.compare(
        "empty submit, three buffers",
        &mut || gpu.ours(2000, |queue| cuda::submit(queue, (x.read(), y.read(), z.write()), |_, _| Ok(()))),
        &mut [("cublasSaxpy", Some(1.0 / 0.06), &mut axpy)],
    );
    Ok(())
}

pub fn graph(report: &mut Report, gpu: &Gpu) -> Result {
    let (x, mut y) = (gpu.noise::<f32>(1024)?, gpu.noise::<f32>(1024)?);
    let graph = Graph::record(&gpu.queue, |q| (0..200).try_for_each(|_| blas::axpy(q, 0.5, &x, &mut y)))?;
    report.compare(
        "axpy 1024, in a graph of 200",
        &mut || gpu.ours(5, |queue| graph.launch(queue)) / 200.0,
        &mut [("cublasSaxpy", Some(3.0), &mut raw_axpys(gpu, &x, &y)?)],
    );
    Ok(())
}

pub fn transfer(report: &mut Report, gpu: &Gpu) -> Result {
    let sizes = [4 << 10, 50_000, 200_000, 700_000, 1 << 20, 3_000_000, 10_000_000, 40_000_000, 1 << 30];
    for bytes in sizes.into_iter().chain(crate::sizes::drawn::<6>("transfer", 4096..=200_000_000)) {
        let (mut ours, mut theirs) = (vec![1u8; bytes], vec![1u8; bytes]);
        let mut buffer = Buffer::<u8>::zeros(&gpu.queue, bytes)?;
        let address = gpu.address(&buffer)? as u64;
        let calls = ((4 << 20) / bytes).clamp(1, 50) as u32;
        let target = Some(if bytes == 1 << 30 { 3.0 } else { 1.0 / 1.1 });
        let host = theirs.as_mut_ptr();
        // SAFETY: both sides of each copy are `bytes` long, and the copies end before the next contender starts.
        let (up, down, wait) = unsafe {
            (
                || _ = sys::cuMemcpyHtoD_v2(address, host.cast(), bytes),
                || _ = sys::cuMemcpyDtoH_v2(host.cast(), address, bytes),
                || _ = sys::cuStreamSynchronize(std::ptr::null_mut()),
            )
        };
        report.compare(
            &format!("upload {bytes} bytes"),
            &mut || gpu.ours(calls, |queue| buffer.copy_from_slice(queue, &ours)),
            &mut [("cuMemcpy", target, &mut || burst(calls, up, wait))],
        );
        report.compare(
            &format!("download {bytes} bytes"),
            &mut || gpu.ours(calls, |queue| buffer.copy_to_slice(queue, &mut ours)),
            &mut [("cuMemcpy", target, &mut || burst(calls, down, || ()))],
        );
    }
    Ok(())
}

/// One queue fills two buffers in turn while another multiplies them. Only the buffers order the two.
pub fn pipeline(report: &mut Report, gpu: &Gpu) -> Result {
    const N: usize = 2048;
    const STAGES: usize = 40;
    let (compute, feed) = (&gpu.queue, Queue::new(&gpu.device)?);
    let source = Buffer::from_slice_in(&feed, &crate::vendor::noise::<f32>(N * N), MemoryKind::Pinned)?;
    let mut buffers = [gpu.noise::<f32>(N * N)?, gpu.noise::<f32>(N * N)?];
    let mut c = Matrix::<f32>::zeros(compute, [N, N])?;
    let mut time = |copies: bool, products: bool| {
        let stages = || -> syclone::Result<()> {
            for stage in 0..STAGES {
                let buffer = &mut buffers[stage % 2];
                copies.then(|| syclone::copy(&feed, &source, buffer)).transpose()?;
                let a = buffer.as_matrix([N, N], Layout::ColMajor)?;
                products.then(|| blas::gemm(compute, 1.0, a, a, 0.0, &mut c)).transpose()?;
            }
            feed.wait().and(compute.wait())
        };
        let mut stages = stages;
        Report::medians(&mut [&mut || burst(1, || stages().unwrap(), || ()) / STAGES as f64])[0]
    };
    let (copy, product, both) = (time(true, false), time(false, true), time(true, true));
    report.row("pipeline: the shorter stage", copy.min(product), "time hidden", copy + product - both, Some(0.8));
    Ok(())
}
