//! Contexts, queues, events and memory that other code made.
//!
//! OpenCL counts references. *Borrowing* takes one more, and leaves the caller's alone; *adopting* takes the caller's
//! over, if it succeeds. To keep one of our handles, retain it.

use std::sync::Arc;

use ocl_core::ffi::{CL_MEM_CONTEXT, CL_MEM_FLAGS, CL_MEM_SIZE};
use ocl_core::ffi::{
    CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_READ_ONLY, CL_MEM_HOST_WRITE_ONLY, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY,
};

use super::{cl_command_queue, cl_context, cl_device_id, cl_event, cl_mem, native};
use crate::backend::opencl::{self, Block, Executor, Handle, Stream, ours, query};
use crate::backend::{self, MemoryKind};
use crate::error::{Error, Result, ensure, error};
use crate::runtime::{Allocation, Buffer, Device, Event, Queue, QueueBuilder, Storage, byte_count};
use crate::scalar::Element;

/// A device that works in the caller's context. It is a different device from every other.
///
/// # Errors
///
/// If either handle is null, or `device` is a sub-device.
///
/// # Safety
///
/// `context` is live, and `device` is one of its devices.
pub unsafe fn borrow_context(context: cl_context, device: cl_device_id) -> Result<Device> {
    // SAFETY: the caller's promise. The loader refuses null.
    let borrowed =
        unsafe { opencl::Device::borrowed(context, device) }.map_err(|error| error.during("borrow_context"))?;
    Ok(Device::wrap(backend::Device::OpenCl(borrowed)))
}

unsafe fn import_queue(settings: QueueBuilder, raw: cl_command_queue, is_borrowed: bool) -> Result<Queue> {
    // SAFETY: the caller's promise. The loader refuses null.
    let stream = unsafe { Stream::import(native(&settings.device)?.context()?, raw, is_borrowed) }?;
    settings.build_with(|_| Ok(Box::new(Executor::new(stream))))
}

/// A queue on the caller's command queue, which other code may go on using between our calls.
///
/// `settings` is a [`Device`] or a [`QueueBuilder`]. Timed events need a command queue that has profiling enabled.
///
/// # Errors
///
/// If the command queue is null, out of order, or of another context or device.
///
/// # Safety
///
/// `raw` is a live command queue.
pub unsafe fn borrow_queue(settings: impl Into<QueueBuilder>, raw: cl_command_queue) -> Result<Queue> {
    // SAFETY: the caller's promise.
    unsafe { import_queue(settings.into(), raw, true) }.map_err(|error| error.during("borrow_queue"))
}

/// As [`borrow_queue`], but takes the caller's reference over.
///
/// # Errors
///
/// As for [`borrow_queue`]. The caller then keeps its reference.
///
/// # Safety
///
/// `raw` is a live command queue, which other code no longer uses.
pub unsafe fn adopt_queue(settings: impl Into<QueueBuilder>, raw: cl_command_queue) -> Result<Queue> {
    // SAFETY: the caller's promise, and the queue has a reference of its own before the caller's goes.
    unsafe { import_queue(settings.into(), raw, false).inspect(|_| drop(Handle::own(Handle::QUEUE, raw))) }
        .map_err(|error| error.during("adopt_queue"))
}

unsafe fn import_memory<T: Element>(queue: &Queue, raw: cl_mem, len: usize) -> Result<Buffer<T>> {
    const RESTRICTIONS: u64 =
        CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY;
    let (context, bytes) = (native(queue.device())?.context()?, byte_count::<T>(&[len])?);
    // SAFETY: the caller's promise. The loader refuses null.
    let (home, size, flags, memory) = unsafe {
        let get = |name| query!(clGetMemObjectInfo(raw, name) as usize);
        let flags = query!(clGetMemObjectInfo(raw, CL_MEM_FLAGS) as u64)?;
        (get(CL_MEM_CONTEXT)?, get(CL_MEM_SIZE)?, flags, Handle::retain(Handle::MEMORY, raw)?)
    };
    ensure!(
        home == context.raw().addr(),
        WrongDevice,
        "the memory belongs to another context than {}'s",
        queue.device()
    );
    ensure!(bytes <= size, "{len} elements take {bytes} bytes, but the memory has {size}");
    ensure!(
        flags & RESTRICTIONS == 0,
        "the memory's flags are {flags:#x}, but host and device must both read and write it"
    );
    let memory = Block::of(memory, bytes).into_memory(MemoryKind::Plain);
    Storage::import(queue, |session| Allocation::new(session, memory)).map(Buffer::from_storage)
}

/// A buffer over the first `len` elements of the caller's memory, as the work now on `queue` leaves them.
///
/// # Errors
///
/// If the memory is null, too small, of another context, or made with a flag that restricts reading or writing.
///
/// # Safety
///
/// `raw` is a live buffer object whose elements are initialised. Until our work on it is over, other code uses it
/// only inside [`submit`](super::submit).
pub unsafe fn borrow_memory<T: Element>(queue: &Queue, raw: cl_mem, len: usize) -> Result<Buffer<T>> {
    // SAFETY: the caller's promise.
    unsafe { import_memory(queue, raw, len) }.map_err(|error| error.during("borrow_memory"))
}

/// As [`borrow_memory`], but takes the caller's reference over.
///
/// # Errors
///
/// As for [`borrow_memory`]. The caller then keeps its reference.
///
/// # Safety
///
/// As for [`borrow_memory`].
pub unsafe fn adopt_memory<T: Element>(queue: &Queue, raw: cl_mem, len: usize) -> Result<Buffer<T>> {
    // SAFETY: the caller's promise, and the buffer has a reference of its own before the caller's goes.
    unsafe { import_memory(queue, raw, len).inspect(|_| drop(Handle::own(Handle::MEMORY, raw))) }
        .map_err(|error| error.during("adopt_memory"))
}

/// The caller's event as one of ours, for [`Queue::wait_for`].
///
/// # Errors
///
/// If the event is null, or of another context than `device`'s.
///
/// # Safety
///
/// `raw` is a live event, whose command queue has been flushed.
pub unsafe fn borrow_event(device: &Device, raw: cl_event) -> Result<Event> {
    let run = || {
        let context = native(device)?.context()?;
        // SAFETY: the caller's promise. The loader refuses null.
        let event = unsafe { opencl::Event::import(context.clone(), raw) }?;
        Ok(Event::new(context, Some(Arc::new(event)), false))
    };
    run().map_err(|error: Error| error.during("borrow_event"))
}

/// The driver's handle for `event`, which stays valid while the event does.
///
/// # Errors
///
/// If the event is not from an OpenCL device.
pub fn native_event(event: &Event) -> Result<cl_event> {
    let native = event.native().ok_or_else(|| error!(WrongDevice, "the event is the host's"));
    native.and_then(|native| ours(&**native).map(opencl::Event::raw)).map_err(|error| error.during("native_event"))
}
