//! A GPU, and the succession of contexts that it has had.

use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{CUcontext, CUdevice};
use parking_lot::Mutex;

use super::library::call;
use super::{Context, Scope, discovery, scope};
use crate::backend::{ContextKind, DeviceInfo, Owner};
use crate::error::{ErrorKind, Result, error};

/// A context, and the one that replaced it after a foreign reset. Links are only ever added, so a scope can borrow
/// its context without touching a reference count that other threads share.
struct Link {
    context: Arc<Context>,
    next: OnceLock<Box<Link>>,
}

pub(crate) struct Device {
    info: Arc<DeviceInfo>,
    first: OnceLock<Box<Link>>,
    creating: Mutex<()>,
}

impl Device {
    pub(in crate::backend) fn new(info: Arc<DeviceInfo>) -> Self {
        Self { info, first: OnceLock::new(), creating: Mutex::new(()) }
    }

    /// The index of the GPU that `raw` is on, and whether it is that GPU's primary context.
    ///
    /// # Safety
    ///
    /// `raw` is a live context.
    pub unsafe fn locate(raw: CUcontext) -> Result<(usize, bool)> {
        let count = discovery::discover()?.len();
        let (mut device, mut flags, mut active, mut primary) = (0, 0, 0, std::ptr::null_mut());
        // SAFETY: the caller vouches for `raw`, and each pointer is a valid place for its result.
        unsafe {
            call!(driver::cuCtxPushCurrent_v2(raw))?;
            let asked = call!(driver::cuCtxGetDevice(&mut device));
            scope::pop();
            asked?;
            call!(driver::cuDevicePrimaryCtxGetState(device, &mut flags, &mut active))?;
            // Retaining an inactive primary context would create it.
            if active != 0 {
                call!(driver::cuDevicePrimaryCtxRetain(&mut primary, device))?;
                call!(driver::cuDevicePrimaryCtxRelease_v2(device))?;
            }
        }
        let index = (0..count).find(|&index| discovery::handle(index).is_ok_and(|handle| handle == device));
        Ok((index.ok_or_else(|| error!(DeviceUnavailable, "the context's device is not listed"))?, primary == raw))
    }

    /// # Safety
    ///
    /// `raw` is a context of that GPU, which lives until `owner` drops.
    pub unsafe fn borrowed(info: &DeviceInfo, raw: CUcontext, owner: Owner) -> Result<Self> {
        let device = Self::new(Arc::new(DeviceInfo { context: ContextKind::Borrowed, ..info.clone() }));
        // SAFETY: the caller's promise.
        let context = unsafe { Context::borrowed(device.info.clone(), raw, owner) }?;
        device.first.get_or_init(|| Box::new(Link { context: Arc::new(context), next: OnceLock::new() }));
        Ok(device)
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    pub fn raw(&self) -> Result<CUdevice> {
        discovery::refuse_if_forked()?;
        discovery::handle(self.info.index)
    }

    /// Makes the device's live context current, creating it if there is none.
    #[inline(always)]
    pub fn enter(&self) -> Result<(&Arc<Context>, Scope)> {
        let mut place = &self.first;
        loop {
            let link = match place.get() {
                Some(link) => link,
                None => self.create(place)?,
            };
            match link.context.enter() {
                Ok(scope) => return Ok((&link.context, scope)),
                Err(error) if error.kind() == ErrorKind::ContextReset && self.info.context == ContextKind::Primary => {
                    place = &link.next;
                }
                Err(error) => return Err(error),
            }
        }
    }

    #[cold]
    fn create<'a>(&self, place: &'a OnceLock<Box<Link>>) -> Result<&'a Link> {
        discovery::refuse_if_forked()?;
        let _alone = self.creating.lock();
        if let Some(link) = place.get() {
            return Ok(link);
        }
        let context = Arc::new(Context::create(self.info.clone())?);
        Ok(place.get_or_init(|| Box::new(Link { context, next: OnceLock::new() })))
    }
}
