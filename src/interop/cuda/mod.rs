//! The native CUDA API, for libraries built on this one and for programs that already use CUDA.
//!
//! Native handles come from a [`Device`]. [`submit`] runs native calls in queue order, by the same primitive as our
//! own routines.

mod handles;
mod module;
mod native;
pub mod with_cudarc;

pub use cudarc;
pub use cudarc::driver::sys::{CUcontext, CUdevice, CUdeviceptr, CUevent, CUstream};
pub use handles::*;
pub use module::{Argument, Kernel, Launch, Module};
pub use native::{Native, submit, submit_group};

use crate::backend::{self, cuda};
use crate::error::{Result, error};
use crate::runtime::Device;

#[inline]
fn gpu(device: &Device) -> Result<&cuda::Device> {
    match device.native() {
        backend::Device::Cuda(gpu) => Ok(gpu),
        _ => Err(error!(WrongDevice, "{device} is not a CUDA device")),
    }
}

/// The driver's handle for `device`. This creates no context.
///
/// # Errors
///
/// If `device` is not a CUDA device.
pub fn native_device(device: &Device) -> Result<CUdevice> {
    gpu(device).and_then(cuda::Device::raw).map_err(|error| error.during("native_device"))
}

/// Keeps a device's context current on this thread, and puts the previous one back when it drops.
///
/// It borrows the device's own retain of the context and asks the driver what is current, so it costs nanoseconds
/// and threads do not contend. Scopes nest. One that drops before a scope made after it takes effect when that one
/// drops too.
///
/// On a thread that has no context, device 0's primary context stays current afterwards and is retained for the rest
/// of the process, as with the CUDA runtime.
///
/// ```
/// use syclone::{Device, cuda::ScopedNativeContext};
///
/// if let Ok(device) = Device::select("cuda") {
///     let scope = ScopedNativeContext::new(&device)?;
///     assert!(!scope.raw().is_null()); // driver and runtime calls made here use this context
/// }
/// # Ok::<(), syclone::Error>(())
/// ```
///
/// It cannot leave its thread:
///
/// ```compile_fail,E0277
/// fn assert_send<T: Send>() {}
/// assert_send::<syclone::cuda::ScopedNativeContext<'static>>();
/// ```
#[must_use = "the context is current only while the scope lives"]
pub struct ScopedNativeContext<'a> {
    context: &'a cuda::Context,
    _scope: cuda::Scope,
}

impl<'a> ScopedNativeContext<'a> {
    /// Makes `device`'s context current, creating it if this is its first use.
    ///
    /// # Errors
    ///
    /// If `device` is not a CUDA device or will not accept work, after a fault, and in a forked child.
    #[inline(always)]
    pub fn new(device: &'a Device) -> Result<Self> {
        let (context, scope) = gpu(device)?.enter()?;
        Ok(Self { context, _scope: scope })
    }

    /// The context. It stays valid while the device does.
    #[inline]
    pub fn raw(&self) -> CUcontext {
        self.context.raw()
    }
}

impl std::fmt::Debug for ScopedNativeContext<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ScopedNativeContext").field(&self.raw()).finish()
    }
}

/// Lets `device` reach `peer`'s memory directly, which makes [`copy`](crate::copy) between them faster.
///
/// This changes a context that other code may share, so it is never done unasked. Call it once for each direction.
///
/// # Errors
///
/// If either is not a CUDA device, or the hardware has no direct path.
pub fn enable_peer_access(device: &Device, peer: &Device) -> Result<()> {
    let run = || {
        let (context, peer) = (gpu(device)?.enter()?.0, gpu(peer)?.enter()?.0);
        context.enable_peer_access(peer)
    };
    run().map_err(|error| error.during("enable_peer_access"))
}
