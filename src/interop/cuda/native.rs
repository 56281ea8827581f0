//! Native commands: other code's CUDA calls, in queue order.

use std::any::{Any, TypeId};
use std::ffi::c_void;

use cudarc::cublas::sys::{cublasHandle_t, cublasPointerMode_t};
use cudarc::cusolver::sys::cusolverDnHandle_t;
use cudarc::cusparse::sys::{cusparseHandle_t, cusparsePointerMode_t};

use super::{CUcontext, CUstream, gpu};
use crate::backend::cuda::Executor;
use crate::error::{Result, error};
use crate::interop::access::{self, Accesses};
use crate::interop::command::run_once;
use crate::runtime::{Device, Part, Queue, Submission};

/// What a queue lends to a native command. None of it may be used after the command returns.
pub struct Native<'a> {
    pub(super) executor: &'a mut Executor,
    device: &'a Device,
    lent_handles: bool,
    /// Raw handles suit only the thread on which the scope is open.
    not_send: std::marker::PhantomData<*const ()>,
}

impl<'a> Native<'a> {
    #[inline]
    fn new(submission: &'a mut Submission<'_>) -> Result<Self> {
        let device = submission.part.queue.device();
        let executor = (&mut *submission.executor as &mut dyn Any).downcast_mut();
        let executor = executor.ok_or_else(|| error!(WrongDevice, "{device} is not a CUDA device"))?;
        Ok(Self { executor, device, lent_handles: false, not_send: std::marker::PhantomData })
    }

    /// The queue's stream. Enqueue the command's work on it, or make it wait for that work before returning.
    #[inline]
    pub fn stream(&self) -> CUstream {
        self.executor.raw_stream()
    }

    /// The queue's context.
    pub fn context(&self) -> CUcontext {
        self.executor.context().raw()
    }

    /// The queue's device.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// Whether the stream is being captured into a [`Graph`](crate::Graph). If so the command must not wait, nor
    /// allocate or free on the stream, and its host code does not run again at each launch.
    pub fn is_recording(&self) -> bool {
        self.executor.is_recording()
    }

    /// The queue's cuBLAS handle: on its stream, with its workspace and precision, and taking scalars from the host.
    ///
    /// The command may change the stream, the workspace and the pointer, math and atomics modes; they are set again
    /// before the next use. It must put any other setting back itself.
    ///
    /// # Errors
    ///
    /// If cuBLAS is missing or cannot start.
    pub fn cublas(&mut self) -> Result<cublasHandle_t> {
        self.lent_handles = true;
        let context = self.executor.context().clone();
        context.run(|| self.executor.blas(cublasPointerMode_t::CUBLAS_POINTER_MODE_HOST))
    }

    /// The queue's cuSOLVER handle, on its stream.
    ///
    /// # Errors
    ///
    /// If cuSOLVER is missing or cannot start.
    pub fn cusolver(&mut self) -> Result<cusolverDnHandle_t> {
        self.lent_handles = true;
        let context = self.executor.context().clone();
        context.run(|| self.executor.solver())
    }

    /// The queue's cuSPARSE handle: on its stream, and taking scalars from the host.
    ///
    /// # Errors
    ///
    /// If cuSPARSE is missing or cannot start.
    pub fn cusparse(&mut self) -> Result<cusparseHandle_t> {
        let context = self.executor.context().clone();
        context.run(|| self.executor.sparse(cusparsePointerMode_t::CUSPARSE_POINTER_MODE_HOST))
    }

    /// Device memory for this command's work: `bytes` of it, aligned to 256, with unspecified contents.
    ///
    /// Each call gives separate memory. Later commands reuse it in stream order, so it needs no freeing.
    ///
    /// # Errors
    ///
    /// If memory runs out.
    pub fn scratch(&mut self, bytes: usize) -> Result<*mut c_void> {
        self.executor.workspace(bytes).map(std::ptr::with_exposed_provenance_mut)
    }

    /// This queue's own value of type `H`, made by `create` at first use: a cuDNN handle, say.
    ///
    /// The value drops with the queue, while the queue's context is current. A graph has values of its own. If the
    /// context has been reset, the value is forgotten instead.
    ///
    /// # Errors
    ///
    /// Whatever `create` returns. Nothing is kept then.
    pub fn cached<H: Any + Send>(&mut self, create: impl FnOnce(&mut Self) -> Result<H>) -> Result<&mut H> {
        let key = TypeId::of::<H>();
        if !self.executor.slots.contains_key(&key) {
            let context = self.executor.context().clone();
            let value = context.run_guarded(|| create(self))?;
            self.executor.slots.insert(key, Box::new(value));
        }
        let value = self.executor.slots.get_mut(&key).and_then(|value| value.downcast_mut());
        Ok(value.expect("each slot holds the type that is its key"))
    }
}

impl Drop for Native<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.lent_handles {
            self.executor.distrust_handles();
        }
    }
}

/// Runs native CUDA calls as one command of `queue`, ordered against every other use of its [accesses](crate::access).
///
/// `command` runs now, on this thread, with the device's context current, after the stream has been told to wait for
/// the accesses. Whatever it does, the caller's context is put back and its work is tracked. Inside it, submitting
/// and waiting are errors, and buffers that it drops are freed afterwards.
///
/// ```
/// use syclone::cuda::{self, cudarc::driver::sys};
/// use syclone::{Buffer, Device, Error, Queue};
///
/// if let Ok(device) = Device::select("cuda") {
///     let queue = Queue::new(&device)?;
///     let mut y = Buffer::<u8>::zeros(&queue, 4)?;
///     cuda::submit(&queue, y.write(), |native, y| {
///         // SAFETY: `y` is that many bytes of device memory, lent for work on this stream.
///         unsafe { sys::cuMemsetD8Async(y.address(), 7, y.len(), native.stream()) }.result().map_err(Error::external)
///     })?;
///     assert_eq!(y.to_vec(&queue)?, [7; 4]);
/// }
/// # Ok::<(), syclone::Error>(())
/// ```
///
/// # Errors
///
/// If `queue` is not a CUDA queue or an access belongs to another device, and whatever `command` returns.
#[inline]
pub fn submit<A: Accesses, R>(
    queue: &Queue,
    accesses: A,
    command: impl FnOnce(&mut Native<'_>, A::Lent) -> Result<R>,
) -> Result<R> {
    run_once("cuda::submit", &[Part { queue, accesses: &access::list(&accesses) }], |submissions| {
        command(&mut Native::new(&mut submissions[0])?, accesses.lend())
    })
}

/// As [`submit`], across several queues at once, for libraries such as NCCL that enqueue at the end of a group.
///
/// `command` gets a [`Native`] and the lent accesses for each queue, in the order given. The first queue's context
/// is current.
///
/// # Errors
///
/// As for [`submit`]; if there are no queues or one appears twice; or if one writes a buffer that another uses.
pub fn submit_group<'q, A: Accesses, R>(
    members: impl IntoIterator<Item = (&'q Queue, A)>,
    command: impl FnOnce(&mut [(Native<'_>, A::Lent)]) -> Result<R>,
) -> Result<R> {
    const OPERATION: &str = "cuda::submit_group";
    let members: Vec<_> = members.into_iter().collect();
    members.iter().try_for_each(|member| gpu(member.0.device()).map(drop)).map_err(|error| error.during(OPERATION))?;
    let lists: Vec<_> = members.iter().map(|member| access::list(&member.1)).collect();
    let parts: Vec<_> =
        members.iter().zip(&lists).map(|(member, accesses)| Part { queue: member.0, accesses }).collect();
    run_once(OPERATION, &parts, |submissions| {
        let lent = submissions.iter_mut().zip(&members).map(|(one, member)| Ok((Native::new(one)?, member.1.lend())));
        command(&mut lent.collect::<Result<Vec<_>>>()?)
    })
}
