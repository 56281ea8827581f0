//! The copies and fills that the driver has commands for. `None` declines.
//!
//! Each function needs its places to hold the bytes named, to stay live until the command is over, and not to overlap.

use std::ptr::{null, null_mut};

use ocl_core::ffi::{CL_FALSE, CL_TRUE, cl_bool};

use super::{Handle, Place, Stream, call};
use crate::backend::Stream as _;
use crate::error::Result;
use crate::op::{Axis, Copy, Fill};

pub(super) unsafe fn copy_bytes(stream: &Stream, from: Place, to: Place, bytes: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { enqueue_copy(stream, from, to, bytes, CL_FALSE) }
}

/// Has finished with the host's memory when it returns, even if the wait for the rest of the queue fails.
pub(super) unsafe fn copy_and_wait(stream: &Stream, from: Place, to: Place, bytes: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { enqueue_copy(stream, from, to, bytes, CL_TRUE) }.and_then(|()| stream.synchronize())
}

unsafe fn enqueue_copy(stream: &Stream, from: Place, to: Place, bytes: usize, blocks: cl_bool) -> Result<()> {
    let (queue, arrivals) = (stream.raw(), &stream.context.arrivals);
    // SAFETY: the caller's promise. The host touches its memory only once the queue has finished with it.
    unsafe {
        match (from, to) {
            _ if bytes == 0 => Ok(()),
            (Place::Device(from, start), Place::Device(to, offset)) => {
                call!(clEnqueueCopyBuffer(queue, from, to, start, offset, bytes, 0, null(), null_mut()))
            }
            (Place::Device(from, start), Place::Host(to)) => {
                let mut event = null_mut();
                call!(clEnqueueReadBuffer(queue, from, blocks, start, bytes, to.cast(), 0, null(), &mut event))?;
                arrivals.expect(to.addr()..to.addr() + bytes, Handle::own(Handle::EVENT, event));
                Ok(())
            }
            (Place::Host(from), Place::Device(to, offset)) => {
                if arrivals.are_pending(from.addr()..from.addr() + bytes) {
                    extern "C" fn nothing(_: *mut std::ffi::c_void) {}
                    stream.notify(nothing, 0)?;
                }
                call!(clEnqueueWriteBuffer(queue, to, blocks, offset, bytes, from.cast(), 0, null(), null_mut()))
            }
            (Place::Host(from), Place::Host(to)) => {
                stream.synchronize().map(|()| from.copy_to_nonoverlapping(to, bytes))
            }
        }
    }
}

pub(super) unsafe fn copy(stream: &Stream, op: &Copy, from: Place, to: Place) -> Option<Result<()>> {
    if let Some(bytes) = op.contiguous_bytes() {
        // SAFETY: the caller's promise.
        return Some(unsafe { copy_bytes(stream, from, to, bytes) });
    }
    // What remains is equal runs at a fixed, ascending pitch. Drivers differ on such a copy within one object.
    let (Place::Device(from, start), Place::Device(to, offset)) = (from, to) else { return None };
    let (width, rows) = match op.axes {
        [rows, Axis { len: 1, .. }, ..] => (1, rows),
        [Axis { len, from: 1, to: 1 }, rows, Axis { len: 1, .. }, _] => (len, rows),
        _ => return None,
    };
    let pitch =
        |stride: isize| usize::try_from(stride).ok().filter(|&pitch| pitch >= width).map(|pitch| pitch * op.unit);
    let (from_pitch, to_pitch) = (pitch(rows.from)?, pitch(rows.to).filter(|_| from != to)?);
    let [source, target] = [(start, from_pitch), (offset, to_pitch)].map(|(at, pitch)| [at % pitch, at / pitch, 0]);
    let extent = [width * op.unit, rows.len, 1];
    // SAFETY: the caller's promise.
    let copied = unsafe {
        call!(clEnqueueCopyBufferRect(
            stream.raw(),
            from,
            to,
            source.as_ptr(),
            target.as_ptr(),
            extent.as_ptr(),
            from_pitch,
            0,
            to_pitch,
            0,
            0,
            null(),
            null_mut()
        ))
    };
    // Some drivers want room for the whole of the last row's pitch.
    Some(copied).filter(|copied| {
        copied.as_ref().err().and_then(crate::Error::vendor_code) != Some(ocl_core::ffi::CL_INVALID_VALUE)
    })
}

pub(super) unsafe fn fill(stream: &Stream, op: &Fill, to: Place) -> Option<Result<()>> {
    let [Axis { len, to: 1, .. }, Axis { len: 1, .. }, ..] = op.axes else { return None };
    // SAFETY: the caller's promise. The driver copies the value, and the host writes only once the queue is idle.
    Some(unsafe {
        match to {
            Place::Device(to, offset) => {
                let (value, bytes) = (op.value.as_ptr().cast(), len * op.unit);
                call!(clEnqueueFillBuffer(stream.raw(), to, value, op.unit, offset, bytes, 0, null(), null_mut()))
            }
            Place::Host(to) => {
                let (byte, bytes) = op.as_memset()?;
                stream.synchronize().map(|()| to.write_bytes(byte, bytes))
            }
        }
    })
}
