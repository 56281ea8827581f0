//! The native OpenCL API, for libraries built on this one and for programs that already use OpenCL.
//!
//! Native handles come from a [`Device`]. [`submit`] runs native calls in queue order, and [`Program`] compiles kernels.

mod handles;
mod program;

pub use handles::*;
pub use ocl_core;
pub use ocl_core::ffi::{cl_command_queue, cl_context, cl_device_id, cl_event, cl_mem};
pub use program::{Argument, Kernel, Launch, Local, Program};

use super::access::{self, Accesses, Lent};
use super::command::run_once;
use crate::backend::opencl::{self, Executor, Place, Stream, ours};
use crate::error::{Result, ensure, error};
use crate::op::Region;
use crate::runtime::{Device, Part, Queue, Submission};

fn native(device: &Device) -> Result<&opencl::Device> {
    match device.native() {
        crate::backend::Device::OpenCl(native) => Ok(native),
        _ => Err(error!(WrongDevice, "{device} is not an OpenCL device")),
    }
}

/// The driver's handle for `device`. This creates no context.
///
/// # Errors
///
/// If `device` is not an OpenCL device.
pub fn native_device(device: &Device) -> Result<cl_device_id> {
    native(device).map(opencl::Device::id).map_err(|error| error.during("native_device"))
}

/// `device`'s context, created if this is its first use. It stays valid while the device does.
///
/// # Errors
///
/// If `device` is not an OpenCL device, or will not accept work.
pub fn native_context(device: &Device) -> Result<cl_context> {
    native(device).and_then(|device| Ok(device.context()?.raw())).map_err(|error| error.during("native_context"))
}

/// What a native command may use. See [`submit`].
pub struct Native<'a> {
    stream: &'a Stream,
    regions: &'a [Region],
}

impl<'a> Native<'a> {
    #[inline]
    fn new(submission: &'a Submission<'_>) -> Result<Self> {
        let stream = &ours::<Executor>(&*submission.executor)?.stream;
        ensure!(!submission.part.queue.is_recording(), InvalidState, "on OpenCL a graph cannot record native commands");
        Ok(Self { stream, regions: &submission.regions })
    }

    /// The command queue, which is in order.
    #[inline]
    pub fn queue(&self) -> cl_command_queue {
        self.stream.raw()
    }

    /// The queue's context.
    pub fn context(&self) -> cl_context {
        self.stream.context.raw()
    }

    /// The memory object behind one of the command's accesses, and the offset in bytes of its lowest element.
    ///
    /// An empty buffer has a null object.
    ///
    /// # Errors
    ///
    /// If the buffer is pinned or managed, which on OpenCL is host memory, or was lent to another command.
    pub fn memory<P, S>(&self, lent: &Lent<P, S>) -> Result<(cl_mem, usize)> {
        self.memory_at(lent.base).map(|memory| (memory, lent.offset))
    }

    #[inline]
    fn memory_at(&self, base: usize) -> Result<cl_mem> {
        let region = self.regions.iter().find(|region| region.address == base);
        let region =
            region.ok_or_else(|| error!(InvalidArgument, "the memory is not among this command's accesses"))?;
        // SAFETY: the submission has checked that its regions are this context's, and keeps them live.
        match unsafe { Place::new(*region, 0) } {
            Place::Device(memory, _) => Ok(memory),
            Place::Host(_) => Err(error!(Unsupported, "on OpenCL a pinned or managed buffer has no memory object")),
        }
    }
}

/// Runs native OpenCL calls as one command of `queue`, ordered against every other use of its [accesses](crate::access).
///
/// `command` runs now, on this thread, after the command queue has been told to wait for the accesses. Inside it,
/// submitting and waiting are errors. A lent access has no address on OpenCL: ask [`Native::memory`] for its object.
///
/// ```
/// use std::ptr::{null, null_mut};
/// use syclone::opencl::{self, ocl_core::ffi::clEnqueueCopyBuffer};
/// use syclone::{Buffer, Device, Queue};
///
/// if let Ok(device) = Device::select("opencl") {
///     let queue = Queue::new(&device)?;
///     let (x, mut y) = (Buffer::from_slice(&queue, &[1u8, 2])?, Buffer::<u8>::zeros(&queue, 2)?);
///     let status = opencl::submit(&queue, (x.read(), y.write()), |native, (x, y)| {
///         let ((x, from), (y, to)) = (native.memory(&x)?, native.memory(&y)?);
///         // SAFETY: both hold two bytes.
///         Ok(unsafe { clEnqueueCopyBuffer(native.queue(), x, y, from, to, 2, 0, null(), null_mut()) })
///     })?;
///     assert_eq!((status, y.to_vec(&queue)?), (0, vec![1, 2]));
/// }
/// # Ok::<(), syclone::Error>(())
/// ```
///
/// # Errors
///
/// Whatever `command` returns; if the queue is not on an OpenCL device or is recording; or if an access belongs to
/// another device.
#[inline]
pub fn submit<A: Accesses, R>(
    queue: &Queue,
    accesses: A,
    command: impl FnOnce(&Native<'_>, A::Lent) -> Result<R>,
) -> Result<R> {
    run_once("opencl::submit", &[Part { queue, accesses: &access::list(&accesses) }], |submissions| {
        command(&Native::new(&submissions[0])?, accesses.lend())
    })
}
