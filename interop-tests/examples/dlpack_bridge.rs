//! The Rust half of the check against PyTorch and CuPy: a library that `xtask/bundle/checks/dlpack.py` loads.

use std::ptr::NonNull;

use syclone::dlpack::{DLManagedTensorVersioned, Tensor};
use syclone::{Buffer, Complex, Device, Queue, Result, blas, cuda, fft};

type Managed = NonNull<DLManagedTensorVersioned>;

/// The rows of the transform that [`product_then_fft`] makes, and their length.
const SHAPE: [usize; 2] = [64, 256];

/// What the Python side holds between calls.
pub struct Bridge {
    /// Runs on the framework's stream.
    borrowed: Queue,
    own: Queue,
    plan: fft::Plan<Complex<f32>>,
}

fn report<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| eprintln!("syclone: {error}")).ok()
}

/// # Safety
///
/// `stream` outlives the bridge.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bridge_open(stream: cuda::CUstream) -> Option<Box<Bridge>> {
    report((|| {
        let device = Device::select("cuda:0")?;
        // SAFETY: the caller's promise.
        let borrowed = unsafe { cuda::borrow_stream(&device, stream, ()) }?;
        let plan = fft::complex::<f32>([SHAPE[1]]).batch(SHAPE[0]).plan(&device)?;
        Ok(Box::new(Bridge { borrowed, own: Queue::new(&device)?, plan }))
    })())
}

/// Ends the bridge.
#[unsafe(no_mangle)]
pub extern "C" fn bridge_close(_bridge: Box<Bridge>) {}

/// Overwrites `c` with the Fourier transform of each row of `a b`, on the framework's stream, and gives `c` back.
///
/// # Safety
///
/// The tensors are the caller's, and are ready on that stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn product_then_fft(bridge: &Bridge, a: Managed, b: Managed, c: Managed) -> Option<Managed> {
    let queue = &bridge.borrowed;
    report((|| {
        // SAFETY: the caller's promise.
        let [a, b, c] = [a, b, c].map(|tensor| unsafe { Tensor::<Complex<f32>>::import(queue, tensor) });
        let mut c = c?;
        blas::gemm(queue, Complex::ONE, a?.matrix()?, b?.matrix()?, Complex::ZERO, &mut c.matrix_mut()?)?;
        bridge.plan.forward_in_place(queue, &mut c.vector_mut()?)?;
        // SAFETY: the stream is the queue's own.
        unsafe { c.export(queue, syclone::dlpack::stream(queue)?) }
    })())
}

/// Exports 0, 2, 4, ... while a queue of ours has yet to write them, for the consumer's `stream`.
///
/// # Safety
///
/// `stream` follows DLPack's convention.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn export_unfinished(bridge: &Bridge, stream: isize) -> Option<Managed> {
    let queue = &bridge.own;
    report((|| {
        let x = Buffer::from_slice(queue, &std::array::from_fn::<_, 1000, _>(|index| index as f32))?;
        let mut y = Buffer::zeros(queue, 1000)?;
        queue.host_task((), |()| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            Ok(())
        })?;
        blas::axpy(queue, 2.0, &x, &mut y)?;
        // SAFETY: the caller's promise.
        unsafe { Tensor::from(y).export(queue, Some(stream)) }
    })())
}
