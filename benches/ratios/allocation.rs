//! Short-lived buffers, beside the driver's stream-ordered pool.

use cudarc::cublas::sys::cublasSaxpy_v2;
use cudarc::driver::sys;
use syclone::{Buffer, blas};

use crate::report::Report;
use crate::{Gpu, Result};

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    let (stream, handle, mut pool, mut keep) =
        (gpu.stream.cu_stream(), *gpu.blas.handle(), std::ptr::null_mut(), u64::MAX);
    // SAFETY: the threshold is a `u64`. Without it the peer's pool would return its memory at every wait.
    unsafe {
        sys::cuDeviceGetDefaultMemPool(&mut pool, syclone::cuda::native_device(&gpu.device)?).result()?;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast()).result()?;
    }
    for len in [1000, 300_000, 20_000_000] {
        let (x, bytes, calls) = (gpu.noise::<f32>(len)?, 4 * len, if len < 1 << 20 { 200 } else { 20 });
        let px = gpu.address(&x)?;
        let raw = |with: &dyn Fn(u64)| {
            // SAFETY: the memory is freed once, in the order of the stream that uses it.
            gpu.theirs(calls, || unsafe {
                let mut address = 0;
                sys::cuMemAllocAsync(&mut address, bytes, stream).result()?;
                with(address);
                sys::cuMemFreeAsync(address, stream).result()
            })
        };
        // SAFETY: `y` and `x` both hold `len` elements.
        let (copy, add) = unsafe {
            (
                |y| _ = sys::cuMemcpyAsync(y, px as u64, bytes, stream),
                |y| {
                    sys::cuMemsetD8Async(y, 0, bytes, stream);
                    cublasSaxpy_v2(handle, len as i32, &0.5, px, 1, y as *mut f32, 1);
                },
            )
        };
        report.compare(
            &format!("allocate and drop {bytes} bytes"),
            &mut || gpu.ours(calls, |queue| Buffer::<f32>::zeros(queue, len)),
            &mut [("cuMemAllocAsync", Some(2.0), &mut || raw(&|_| ()))],
        );
        report.compare(
            &format!("allocate, copy into and drop {bytes} bytes"),
            &mut || gpu.ours(calls, |queue| syclone::copy(queue, &x, &mut Buffer::zeros(queue, len)?)),
            &mut [("cuMemAllocAsync", Some(0.91), &mut || raw(&copy))],
        );
        report.compare(
            &format!("allocate, clear, add to and drop {bytes} bytes"),
            &mut || gpu.ours(calls, |queue| blas::axpy(queue, 0.5, &x, &mut Buffer::zeros(queue, len)?)),
            &mut [("cuMemAllocAsync", Some(0.91), &mut || raw(&add))],
        );
    }
    Ok(())
}
