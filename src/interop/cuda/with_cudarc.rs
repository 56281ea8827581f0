//! Working beside cudarc, and so beside candle: its streams and slices with our routines, and our memory with its.
//!
//! Nothing here copies or waits on the host.
//!
//! ```
//! use syclone::cuda::{cudarc::driver::CudaContext, with_cudarc};
//! use syclone::{Device, blas};
//!
//! if Device::select("cuda:0").is_ok() {
//!     let stream = CudaContext::new(0)?.default_stream();
//!     let (x, mut y) = (stream.clone_htod(&[1.0f32, 2.0])?, stream.alloc_zeros::<f32>(2)?);
//!
//!     let queue = with_cudarc::queue(&stream)?;
//!     with_cudarc::read(&queue, &x, |x| {
//!         with_cudarc::write(&queue, &mut y, |mut y| blas::axpy(&queue, 2.0, x, &mut y))
//!     })?;
//!     assert_eq!(stream.clone_dtoh(&y)?, [2.0, 4.0]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut};

use super::handles::import_memory;
use super::{CUdeviceptr, borrow_context, borrow_stream, submit};
use crate::error::{OrReport, Result, ensure};
use crate::interop::access::{self, Accesses};
use crate::runtime::{Buffer, Device, Queue, QueueBuilder};
use crate::scalar::Element;
use crate::view::{AsVector, AsVectorMut, VectorMut, VectorRef};

mod sealed {
    pub trait Sealed {}
}

/// A [`CudaSlice`], a [`CudaView`] or a [`CudaViewMut`]. Only for these is the pointer known to be valid.
pub trait Slice<T>: DevicePtr<T> + sealed::Sealed {}

macro_rules! slices {
    ($($ty:ty),+) => {$(
        impl<T> sealed::Sealed for $ty {}
        impl<T> Slice<T> for $ty {}
    )+};
}

slices!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);

/// The device that works in `context`.
///
/// # Errors
///
/// If the context has been reset or has failed.
pub fn device(context: &Arc<CudaContext>) -> Result<Device> {
    // SAFETY: the `Arc` keeps the context alive.
    unsafe { borrow_context(context.cu_ctx(), context.clone()) }
}

/// A queue that runs on `stream`, which may also be the default or the per-thread stream.
///
/// # Errors
///
/// If its context has been reset or has failed.
pub fn queue(stream: &Arc<CudaStream>) -> Result<Queue> {
    queue_with(&device(stream.context())?, stream)
}

/// As [`queue`], on a given `&Device` or with the settings of a [`QueueBuilder`].
///
/// # Errors
///
/// If the stream is not in the device's context.
pub fn queue_with(settings: impl Into<QueueBuilder>, stream: &Arc<CudaStream>) -> Result<Queue> {
    let settings = settings.into();
    // A default stream's handle does not say which context it means.
    let same = super::handles::context(&settings.device)?.raw() == stream.context().cu_ctx();
    ensure!(same, WrongDevice, "cudarc's stream is not in the context of {}", settings.device);
    // SAFETY: the `Arc` keeps the stream alive.
    unsafe { borrow_stream(settings, stream.cu_stream(), stream.clone()) }
}

/// `queue` if it runs on `stream`, and otherwise another on its device that does.
fn queue_on(queue: &Queue, stream: &Arc<CudaStream>) -> Result<Queue> {
    queue.refuse_if_recording("with_cudarc")?;
    let (context, raw) = (stream.context().cu_ctx(), stream.cu_stream());
    let same = submit(queue, (), |native, ()| Ok(native.context() == context && native.executor.stands_for(raw)))?;
    if same { Ok(queue.clone()) } else { queue_with(queue.device(), stream) }
}

/// Runs `body`, and then, however it exits, orders `home` after every use of `value` and counts its work as one.
fn then_order<V, R>(
    home: &Queue,
    mut value: V,
    order: impl Fn(&Queue, &mut V) -> Result<()>,
    body: impl FnOnce(&mut V) -> Result<R>,
) -> Result<R> {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| body(&mut value)));
    let ordered = order(home, &mut value);
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and_then(|result| ordered.map(|()| result))
}

/// An empty command with `accesses`. If it fails, the order that it would have given is had by waiting instead.
fn touch(queue: &Queue, accesses: impl Accesses) -> Result<()> {
    let list = access::list(&accesses);
    queue.submit("with_cudarc", &list, |_| Ok(())).inspect_err(|_| {
        list.iter().for_each(|access| _ = access.allocation.wait(true).or_report());
        queue.wait().or_report();
    })
}

/// Lends `body` a buffer over cudarc's memory, which is ready in the order of `stream` and is so again afterwards.
///
/// # Safety
///
/// `address` starts `len` elements that the caller has borrowed to suit what `body` does.
unsafe fn borrow<T: Element, R>(
    queue: &Queue,
    stream: &Arc<CudaStream>,
    (address, len): (CUdeviceptr, usize),
    body: impl FnOnce(&mut Buffer<T>) -> Result<R>,
) -> Result<R> {
    let home = queue_on(queue, stream)?;
    // SAFETY: the caller's promise. No graph can keep the buffer, and cudarc frees in `stream`'s order.
    let buffer = unsafe { import_memory(&home, address, len, true, |_| Box::new(())) }?;
    then_order(&home, buffer, |home, buffer| touch(home, buffer.write()), body)
}

/// Lends `body` one of cudarc's slices as a vector to read. Any queue of the device may use it, but no graph.
///
/// # Errors
///
/// If the slice is in another context than `queue`, and whatever `body` returns.
pub fn read<T: Element, R>(
    queue: &Queue,
    slice: &impl Slice<T>,
    body: impl FnOnce(VectorRef<'_, T>) -> Result<R>,
) -> Result<R> {
    let stream = slice.stream();
    let (address, _records_on_drop) = slice.device_ptr(stream);
    // SAFETY: the slice is borrowed, and `body` can only read it.
    unsafe { borrow(queue, stream, (address, slice.len()), |buffer| body(buffer.view())) }
}

/// As [`read`], for writing.
///
/// # Errors
///
/// If the slice is in another context than `queue`, and whatever `body` returns.
pub fn write<T: Element, R>(
    queue: &Queue,
    slice: &mut (impl Slice<T> + DevicePtrMut<T>),
    body: impl FnOnce(VectorMut<'_, T>) -> Result<R>,
) -> Result<R> {
    let (stream, len) = (slice.stream().clone(), slice.len());
    let (address, _records_on_drop) = slice.device_ptr_mut(&stream);
    // SAFETY: the slice is borrowed mutably.
    unsafe { borrow(queue, &stream, (address, len), |buffer| body(buffer.view_mut())) }
}

/// One of our vectors as cudarc's slice, which is never freed. `use_it` declares the access before and after `body`.
///
/// # Safety
///
/// The caller has borrowed the vector to suit what `body` does, and `body` does not move the slice out.
unsafe fn lend_slice<T: Element, R>(
    stream: &Arc<CudaStream>,
    (device, address, len, stride): (Device, CUdeviceptr, usize, isize),
    use_it: impl Fn(&Queue) -> Result<()>,
    body: impl FnOnce(&mut CudaSlice<T>) -> Result<R>,
) -> Result<R> {
    ensure!(stride == 1, "cudarc's slices are contiguous, but the vector has a stride of {stride}");
    let home = queue_with(&device, stream)?;
    use_it(&home)?;
    // SAFETY: the caller's promise. The slice is leaked below, never dropped.
    let mut slice = ManuallyDrop::new(unsafe { stream.upgrade_device_ptr::<T>(address, len) });
    // This records a write, which cudarc's other streams then wait for.
    drop(slice.device_ptr_mut(stream));
    let give_back = |home: &Queue, slice: &mut ManuallyDrop<CudaSlice<T>>| {
        // SAFETY: this runs once, last. Leaking makes `stream` wait for uses on cudarc's other streams.
        unsafe { ManuallyDrop::take(slice) }.leak();
        use_it(home)
    };
    then_order(&home, slice, give_back, |slice| body(slice))
}

fn describe<T: Element>(x: VectorRef<'_, T>) -> (Device, CUdeviceptr, usize, isize) {
    (x.device().clone(), x.read().lent().address(), x.len(), x.stride())
}

/// Lends `body` one of our vectors as cudarc's view, ready in the order of `stream`.
///
/// # Errors
///
/// If the vector is not contiguous or is in another context than `stream`, and whatever `body` returns.
pub fn lend<T: Element, R>(
    stream: &Arc<CudaStream>,
    x: impl AsVector<T>,
    body: impl FnOnce(CudaView<'_, T>) -> Result<R>,
) -> Result<R> {
    let x = x.as_vector();
    // SAFETY: `x` is borrowed, and `body` gets only a view to read.
    unsafe { lend_slice(stream, describe(x), |home| touch(home, x.read()), |slice| body(slice.as_view())) }
}

/// As [`lend`], for writing.
///
/// # Errors
///
/// If the vector is not contiguous or is in another context than `stream`, and whatever `body` returns.
pub fn lend_mut<T: Element, R>(
    stream: &Arc<CudaStream>,
    x: &mut impl AsVectorMut<T>,
    body: impl FnOnce(CudaViewMut<'_, T>) -> Result<R>,
) -> Result<R> {
    let x = std::cell::RefCell::new(x.as_vector_mut());
    let description = describe(x.borrow().view());
    // SAFETY: `x` is borrowed mutably, and `body` gets only a view.
    unsafe {
        lend_slice(stream, description, |home| touch(home, x.borrow_mut().write()), |slice| body(slice.as_view_mut()))
    }
}
