//! What the runtime needs from a kind of device. Back ends trust their arguments and never import one another.

#[cfg(feature = "cuda")]
pub(crate) mod cuda;
pub(crate) mod host;
mod info;
mod libraries;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod loader;
mod memory;
#[cfg(feature = "opencl")]
pub(crate) mod opencl;
mod options;
mod scratch;
pub(crate) mod watcher;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

pub use info::{Backend, ComputeMode, ContextKind, DeviceInfo, DeviceKind, LaunchLimits};
pub use libraries::{FoundLibrary, LibraryReport, libraries};
pub use memory::MemoryKind;
pub(crate) use memory::{Memory, Owner, Pages, Release};
pub(crate) use options::QueueOptions;
pub use options::{Kernels, Precision, Priority, WaitMode};
pub(crate) use scratch::{Block, Scratch};

use crate::error::{Result, error};
use crate::op::{Op, Outcome, Region, fft, rng};

/// Lists a back end's devices without creating a context.
pub(crate) fn discover(backend: Backend) -> Result<&'static [Arc<DeviceInfo>]> {
    match backend {
        #[cfg(feature = "cuda")]
        Backend::Cuda => cuda::discover(),
        #[cfg(feature = "opencl")]
        Backend::OpenCl => opencl::discover(),
        Backend::Host => Ok(host::discover()),
        #[allow(unreachable_patterns, reason = "reached when a back end's feature is off")]
        _ => Err(not_built(backend)),
    }
}

fn not_built(backend: Backend) -> crate::Error {
    error!(DeviceUnavailable, "syclone was built without its `{backend}` feature")
}

/// An enum, not a trait object, so that building a scope needs no virtual call.
pub(crate) enum Device {
    #[cfg(feature = "cuda")]
    Cuda(cuda::Device),
    #[cfg(feature = "opencl")]
    OpenCl(opencl::Device),
    Host(Arc<host::Session>),
}

impl Device {
    pub fn new(info: Arc<DeviceInfo>) -> Result<Self> {
        match info.backend {
            #[cfg(feature = "cuda")]
            Backend::Cuda => Ok(Self::Cuda(cuda::Device::new(info))),
            #[cfg(feature = "opencl")]
            Backend::OpenCl => opencl::Device::discovered(info.index).map(Self::OpenCl),
            Backend::Host => Ok(Self::Host(Arc::new(host::Session::new(info)))),
            #[allow(unreachable_patterns, reason = "reached when a back end's feature is off")]
            other => Err(not_built(other)),
        }
    }

    pub fn info(&self) -> &DeviceInfo {
        match self {
            #[cfg(feature = "cuda")]
            Self::Cuda(device) => device.info(),
            #[cfg(feature = "opencl")]
            Self::OpenCl(device) => &device.info,
            Self::Host(session) => session.info(),
        }
    }

    /// The device's live context, made at first use and again after a foreign reset.
    pub fn session(&self) -> Result<Arc<dyn Session>> {
        match self {
            #[cfg(feature = "cuda")]
            Self::Cuda(device) => Ok(device.enter()?.0.clone()),
            #[cfg(feature = "opencl")]
            Self::OpenCl(device) => Ok(device.context()?),
            Self::Host(session) => Ok(session.clone()),
        }
    }
}

/// Whose code runs inside a scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    Library,
    /// It may switch contexts, so the scope checks again on the way out.
    User,
}

/// One life of a device's context. Every native object belongs to one session and keeps it alive.
pub(crate) trait Session: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Runs `body` with this context current.
    fn within(&self, _caller: Caller, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        body()
    }

    fn open(self: Arc<Self>, options: QueueOptions) -> Result<Box<dyn Executor>>;

    /// Allocates at least one byte, whose contents are unspecified. Pooled memory is ready in `stream`'s order.
    fn allocate(self: Arc<Self>, kind: MemoryKind, bytes: usize, stream: Option<&dyn Stream>) -> Result<Memory>;

    /// Returns [`Release::Pooled`] memory once `after` have happened, in the order of `stream` if one is given.
    fn free(&self, _region: Region, _stream: Option<&dyn Stream>, _after: &[Arc<dyn Event>]) -> Result<()> {
        Ok(())
    }

    /// The bytes that the pool holds, in use or not. `None` if there is no pool.
    fn reserved_bytes(&self) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Plans a transform of a batch that is not empty. By default the plan is the host's.
    fn plan_fft(self: Arc<Self>, transform: &fft::Transform) -> Result<(Owner, fft::Needs)> {
        let plan = crate::cpu::fft::Plan::new(transform);
        let needs = plan.needs();
        Ok((Box::new(plan), needs))
    }

    fn curand_generator(self: Arc<Self>, _kind: rng::Curand, _offset: u64) -> Result<Arc<dyn Any + Send + Sync>> {
        Err(error!(Unsupported, "cuRAND's engines need a CUDA device, not {}", self.info()))
    }

    /// Waits for pending frees and gives unused pool memory back to the system.
    fn trim(&self) -> Result<()> {
        Ok(())
    }
}

impl dyn Session {
    /// Fails if the context has faulted, was reset, or was left behind by a fork.
    pub fn check(&self) -> Result<()> {
        self.within(Caller::Library, &mut || Ok(()))
    }
}

/// A queue's library handles and scratch memory. The runtime holds the queue's lock and a scope around every call.
///
/// It passes only regions of this executor's context that outlive the work, and only places that lie inside them.
pub(crate) trait Executor: Any + Send {
    /// `None` if work is complete when [`run`](Self::run) returns.
    fn stream(&self) -> Option<Arc<dyn Stream>>;

    /// Starts a submission.
    fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    fn run(&mut self, op: &Op, regions: &[Region]) -> Result<Outcome>;

    /// Memory with unspecified contents that lasts until the submission ends: a region, and an offset into it.
    fn scratch(&mut self, bytes: usize) -> Result<(Region, usize)>;

    /// Ends a submission, whether it succeeded or not.
    fn finish(&mut self) -> Result<()>;

    /// Copies device memory into `to` after all earlier work, and waits. For the host route.
    fn download(&mut self, from: Region, offset: usize, to: &mut [u8]) -> Result<()>;

    /// The reverse of [`download`](Self::download).
    fn upload(&mut self, from: &[u8], to: Region, offset: usize) -> Result<()>;

    /// Waits for earlier work, and gives the host's address for `range` of a region. `None` if it has to be copied.
    fn map(&mut self, _region: Region, _range: std::ops::Range<usize>, _write: bool) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Hands what [`map`](Self::map) gave back to later work.
    fn unmap(&mut self, _region: Region, _address: usize) -> Result<()> {
        Ok(())
    }

    /// Starts capturing into a native graph. `false` if the back end has none, and a graph is a list of ops.
    fn begin_capture(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Ends a capture. The graph owns this executor, since it refers to its handles and scratch.
    fn end_capture(self: Box<Self>) -> Result<Option<Arc<dyn NativeGraph>>> {
        Ok(None)
    }
}

pub(crate) trait NativeGraph: Send + Sync {
    /// Enqueues the graph. The runtime never runs two launches of one graph at once.
    fn launch(&self, stream: &dyn Stream) -> Result<()>;
}

/// An in-order stream of asynchronous work. Any thread may call any method, with any context current.
pub(crate) trait Stream: Any + Send + Sync {
    /// Whether other code enqueues on it too, and may destroy it once our queue is gone.
    fn is_borrowed(&self) -> bool;

    /// Marks the present end of the stream, recycling `reuse` if it can. Nothing else refers to `reuse`.
    fn record(&self, timed: bool, reuse: Option<Arc<dyn Event>>) -> Result<Arc<dyn Event>>;

    /// Makes later work wait for `event`. Declines an event of another back end.
    fn wait_for(&self, event: &dyn Event) -> Result<Outcome>;

    fn synchronize(&self) -> Result<()>;

    /// [`Release::Pooled`] memory of exactly this size that the stream has kept, ready in its order.
    fn take_spare(&self, _bytes: usize) -> Result<Option<Region>> {
        Ok(None)
    }

    /// Keeps pooled memory whose last use was on this stream, if that needs no driver call.
    fn keep_spare(&self, _region: Region) -> bool {
        false
    }

    /// Has some thread call `call(token)` in stream order. After a fault it may never be called.
    fn notify(&self, call: extern "C" fn(*mut std::ffi::c_void), token: usize) -> Result<()>;
}

/// A point in a stream.
pub(crate) trait Event: Any + Send + Sync {
    fn is_complete(&self) -> Result<bool>;

    fn wait(&self) -> Result<()>;

    /// The time since `start`. Both are complete, timed, and of one session.
    fn since(&self, start: &dyn Event) -> Result<Duration>;
}
