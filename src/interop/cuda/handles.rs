//! Contexts, streams, events and memory that other code made, or will take over.
//!
//! *Borrowing* uses a handle and leaves it alive; *adopting* takes it over; *releasing* hands one of ours over.
//! Each borrow takes an `owner`, which is dropped once we have finished with the handle. Pass `()` for none.

use std::any::Any;
use std::sync::Arc;

use super::{CUcontext, CUdeviceptr, CUevent, CUstream, gpu};
use crate::backend::cuda::{self, Context, Executor, Stream, Unpooled, ours};
use crate::backend::{self, Backend, Memory, MemoryKind, Owner, Release};
use crate::error::{Error, Result, ensure, error};
use crate::op::{Copy, Region};
use crate::runtime::{Allocation, Buffer, Device, Event, Queue, QueueBuilder, Storage, byte_count};
use crate::scalar::Element;

pub(super) fn context(device: &Device) -> Result<Arc<Context>> {
    Ok(gpu(device)?.enter()?.0.clone())
}

/// A device that works in another library's context. A primary context gives the GPU's ordinary [`Device`].
///
/// # Errors
///
/// If there is no driver, or it rejects the handle.
///
/// # Safety
///
/// `raw` is a context that stays alive until `owner` is dropped.
pub unsafe fn borrow_context(raw: CUcontext, owner: impl Any + Send + Sync) -> Result<Device> {
    let run = || {
        ensure!(!raw.is_null(), "the context is null");
        // SAFETY: the caller's promise.
        let (index, is_primary) = unsafe { cuda::Device::locate(raw) }?;
        let info = &backend::discover(Backend::Cuda)?[index];
        if is_primary {
            // Our own retain comes before the owner's may go.
            return Device::discovered(info).and_then(|device| context(&device).map(|_| device));
        }
        // SAFETY: the caller's promise, and `locate` found the context on this GPU.
        Ok(Device::wrap(backend::Device::Cuda(unsafe { cuda::Device::borrowed(info, raw, Box::new(owner)) }?)))
    };
    run().map_err(|error: Error| error.during("borrow_context"))
}

/// # Safety
///
/// `raw` is a stream that lives until `lender` drops, or without one is given to us.
pub(crate) unsafe fn import_stream(settings: QueueBuilder, raw: CUstream, lender: Option<Owner>) -> Result<Queue> {
    let (context, options) = (context(&settings.device)?, settings.options);
    let is_default = [std::ptr::null_mut(), Stream::LEGACY, Stream::PER_THREAD].contains(&raw);
    ensure!(lender.is_some() || !is_default, "a default stream cannot be adopted, only borrowed");
    settings.build_with(|_| {
        Ok(Box::new(match raw {
            Stream::PER_THREAD => Executor::per_thread(context, options)?,
            // SAFETY: the caller's promise.
            _ => Executor::new(unsafe { Stream::from_raw(context, raw, options, lender) }?, options),
        }))
    })
}

/// A queue that runs on another library's stream, in order with that library's work.
///
/// `settings` is a `&Device` or a [`QueueBuilder`], whose priority is ignored. The null and legacy default streams
/// work as they are. The per-thread default stream is a different stream on each thread, so each call is ordered
/// against that of the thread that makes it.
///
/// ```
/// use syclone::{Buffer, Device, Queue, cuda};
///
/// if let Ok(device) = Device::select("cuda") {
///     let theirs = Queue::new(&device)?;
///     let raw = cuda::submit(&theirs, (), |native, ()| Ok(native.stream()))?;
///     // SAFETY: `theirs` keeps the stream alive, and is given as its owner.
///     let queue = unsafe { cuda::borrow_stream(&device, raw, theirs) }?;
///     assert_eq!(Buffer::from_slice(&queue, &[1, 2])?.to_vec(&queue)?, [1, 2]);
/// }
/// # Ok::<(), syclone::Error>(())
/// ```
///
/// # Errors
///
/// If the stream is not in the device's context.
///
/// # Safety
///
/// `raw` is a stream that stays alive until `owner` is dropped.
pub unsafe fn borrow_stream(
    settings: impl Into<QueueBuilder>,
    raw: CUstream,
    owner: impl Any + Send + Sync,
) -> Result<Queue> {
    // SAFETY: the caller's promise.
    unsafe { import_stream(settings.into(), raw, Some(Box::new(owner))) }.map_err(|error| error.during("borrow_stream"))
}

/// A queue that takes a stream over, and destroys it on drop.
///
/// # Errors
///
/// If the stream is a default stream, or is not in the device's context. It is then still the caller's.
///
/// # Safety
///
/// `raw` is a stream that no other code will use or destroy.
pub unsafe fn adopt_stream(settings: impl Into<QueueBuilder>, raw: CUstream) -> Result<Queue> {
    // SAFETY: the caller's promise.
    unsafe { import_stream(settings.into(), raw, None) }.map_err(|error| error.during("adopt_stream"))
}

/// A release that was refused, with the object that it was given.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct NotReleased<T> {
    /// Why.
    pub error: Error,
    /// The queue, event or buffer, as it was.
    pub object: T,
}

impl<T> From<NotReleased<T>> for Error {
    fn from(refusal: NotReleased<T>) -> Self {
        refusal.error
    }
}

/// Ends `object` if `disown` succeeds in taking its handle away.
fn release<T, R>(
    operation: &'static str,
    mut object: T,
    disown: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R, NotReleased<T>> {
    disown(&mut object).map_err(|error| NotReleased { error: error.during(operation), object })
}

/// Ends a queue and hands its stream over, with its pending work. Keep the device alive while the stream is in use.
///
/// # Errors
///
/// If the queue has clones, is recording, or only borrowed its stream.
pub fn release_stream(queue: Queue) -> Result<CUstream, NotReleased<Queue>> {
    let mut holders = None;
    let raw = release("release_stream", queue, |queue| {
        ensure!(queue.is_unique() && !queue.is_recording(), InvalidState, "the queue is still in use elsewhere");
        let mut raw = std::ptr::null_mut();
        queue.submit("release_stream", &[], |submission| {
            raw = ours::<Executor>(submission.executor)?.disown_stream()?;
            holders = submission.executor.stream().as_ref().map(Arc::downgrade);
            Ok(())
        })?;
        Ok(raw)
    })?;
    // Another thread may be freeing a buffer on the stream, which the caller is free to destroy next.
    while holders.as_ref().is_some_and(|holders| holders.strong_count() > 0) {
        std::thread::yield_now();
    }
    Ok(raw)
}

/// # Safety
///
/// `raw` is an event of the device's context that lives until `lender` drops, or without one is given to us.
unsafe fn import_event(device: &Device, raw: CUevent, lender: Option<Owner>) -> Result<Event> {
    ensure!(!raw.is_null(), "the event is null");
    let context = context(device)?;
    // SAFETY: the caller's promise.
    let event = unsafe { cuda::Event::from_raw(context.clone(), raw, lender) };
    Ok(Event::new(context, Some(Arc::new(event)), false))
}

/// Another library's event, to wait for. Each wait is for the event's latest recording.
///
/// # Errors
///
/// If `raw` is null, or `device` is not a CUDA device.
///
/// # Safety
///
/// `raw` is an event of the device's context that stays alive until `owner` is dropped.
pub unsafe fn borrow_event(device: &Device, raw: CUevent, owner: impl Any + Send + Sync) -> Result<Event> {
    // SAFETY: the caller's promise.
    unsafe { import_event(device, raw, Some(Box::new(owner))) }.map_err(|error| error.during("borrow_event"))
}

/// Takes an event over, and destroys it on drop.
///
/// # Errors
///
/// If `raw` is null, or `device` is not a CUDA device.
///
/// # Safety
///
/// `raw` is an event of the device's context that no other code will record or destroy.
pub unsafe fn adopt_event(device: &Device, raw: CUevent) -> Result<Event> {
    // SAFETY: the caller's promise.
    unsafe { import_event(device, raw, None) }.map_err(|error| error.during("adopt_event"))
}

/// The driver's handle for `event`, valid while `event` lives. Other code may wait for it, but must not record it.
///
/// # Errors
///
/// If it is not a CUDA event.
pub fn native_event(event: &Event) -> Result<CUevent> {
    let native = event.native().ok_or_else(|| error!(WrongDevice, "the event does not belong to a CUDA device"));
    native.and_then(|native| ours::<cuda::Event>(&**native)?.live_raw()).map_err(|error| error.during("native_event"))
}

/// Ends an event and hands its handle over. Keep the device alive while the handle is in use.
///
/// # Errors
///
/// If the event has clones or is being awaited, is not a CUDA event, or was only borrowed.
pub fn release_event(event: Event) -> Result<CUevent, NotReleased<Event>> {
    release("release_event", event, |event| {
        let raw = native_event(event)?;
        let only = event.native_mut().and_then(|native| (native as &mut dyn Any).downcast_mut::<cuda::Event>());
        only.ok_or_else(|| error!(InvalidState, "the event is still in use elsewhere"))?.disown()?;
        Ok(raw)
    })
}

/// # Safety
///
/// As for [`borrow_memory`], with the owner that `owner` makes once nothing can fail any more.
pub(crate) unsafe fn import_memory<T: Element>(
    queue: &Queue,
    address: CUdeviceptr,
    len: usize,
    is_transient: bool,
    owner: impl FnOnce(Arc<Context>) -> Owner,
) -> Result<Buffer<T>> {
    let (context, bytes) = (context(queue.device())?, byte_count::<T>(&[len])?);
    // Vendor kernels load a complex number whole, so it needs more alignment than Rust gives it.
    let align = Copy::unit_of(size_of::<T>()).max(align_of::<T>());
    if len > 0 {
        ensure!(address.is_multiple_of(align as u64), "{address:#x} is not aligned to {align} bytes");
        context.check_address(address)?;
    }
    let region = Region { address: address as usize, bytes };
    let storage = Storage::import(queue, |session| {
        let Memory { host_address, kind, release, .. } = Memory::empty(MemoryKind::Plain, owner(context));
        // Transfers count on every empty buffer being within the host's reach.
        let host_address = host_address.filter(|_| bytes == 0);
        let mut allocation = Allocation::new(session, Memory { region, host_address, kind, release });
        allocation.is_transient = is_transient;
        allocation
    });
    storage.map(Buffer::from_storage)
}

/// A buffer over `len` elements of another library's device memory, without a copy.
///
/// The elements count as written by the work now on `queue`. `owner` is dropped after the buffer's last use has
/// finished, on a thread of ours if need be.
///
/// # Errors
///
/// If `address` is misaligned, or is not memory of the queue's GPU.
///
/// # Safety
///
/// The elements are initialised and stay allocated until `owner` is dropped. Until then, other code uses them only
/// in an order that it arranges with our work: on a borrowed stream that all of that work runs on, say.
pub unsafe fn borrow_memory<T: Element>(
    queue: &Queue,
    address: CUdeviceptr,
    len: usize,
    owner: impl Any + Send + Sync,
) -> Result<Buffer<T>> {
    // SAFETY: the caller's promise.
    unsafe { import_memory(queue, address, len, false, |_| Box::new(owner)) }.map_err(|e| e.during("borrow_memory"))
}

/// As [`borrow_memory`], but the buffer takes the allocation over and frees it with `cuMemFree`.
///
/// # Errors
///
/// As for [`borrow_memory`]. The memory is then still the caller's.
///
/// # Safety
///
/// `address` starts an allocation from `cuMemAlloc` or `cudaMalloc` in the device's context. It holds `len`
/// initialised elements, and no other code will use or free it.
pub unsafe fn adopt_memory<T: Element>(queue: &Queue, address: CUdeviceptr, len: usize) -> Result<Buffer<T>> {
    // SAFETY: the caller's promise.
    unsafe { import_memory(queue, address, len, false, |context| Box::new(Unpooled::adopt(context, address))) }
        .map_err(|error| error.during("adopt_memory"))
}

/// Ends a buffer and hands its memory over, ready in `queue`'s order. The new owner frees it with `cuMemFree`.
///
/// Keep the device alive while the memory is in use. An empty buffer gives 0.
///
/// # Errors
///
/// If a graph or a pending host task holds the buffer, or its memory is pinned or was only borrowed.
pub fn release_memory<T: Element>(queue: &Queue, buffer: Buffer<T>) -> Result<CUdeviceptr, NotReleased<Buffer<T>>> {
    release("release_memory", buffer, |buffer| {
        queue.refuse_if_recording("release_memory")?;
        let address =
            super::submit(queue, buffer.write(), |_, all| Ok(if all.is_empty() { 0 } else { all.address() }))?;
        let allocation = Arc::get_mut(&mut buffer.storage.allocation);
        let allocation =
            allocation.ok_or_else(|| error!(InvalidState, "a graph or a host task still holds the buffer"))?;
        let release = allocation.release_mut();
        match release {
            Some(Release::Drop(owner)) if address != 0 => {
                let owner = owner.downcast_mut::<Unpooled>();
                owner.ok_or_else(|| error!(Unsupported, "pinned and borrowed memory cannot be released"))?.disown();
            }
            Some(Release::Pooled) => *release = None,
            _ => {}
        }
        Ok(address)
    })
}
