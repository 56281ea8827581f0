//! A group of devices, and the handler for errors that nobody saw.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Device;
use crate::error::{self, Error, Handler, Result, ensure};

/// A group of devices, as in SYCL, with the handler for errors that nobody saw.
///
/// ```
/// use syclone::{Context, Device, Queue};
///
/// let devices = Device::all()?;
/// let context = Context::new(&devices)?.with_error_handler(|error| eprintln!("lost: {error}"));
/// let queue = Queue::builder(&Device::host()).context(&context).build()?;
/// assert_eq!(queue.context().devices(), devices);
/// # Ok::<(), syclone::Error>(())
/// ```
///
/// It has no native handle, because a group of GPUs has no single `CUcontext`. Handles come from a [`Device`]:
///
/// ```compile_fail,E0308
/// let context = syclone::Context::new(&syclone::Device::all()?)?;
/// let scope = syclone::cuda::ScopedNativeContext::new(&context)?;
/// # Ok::<(), syclone::Error>(())
/// ```
///
/// ```compile_fail,E0308
/// let context = syclone::Context::new(&syclone::Device::all()?)?;
/// let raw = syclone::cuda::native_device(&context)?;
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone)]
pub struct Context {
    devices: Arc<[Device]>,
    handler: Option<Handler>,
}

impl Context {
    /// Groups `devices`, of any back ends. It creates no native context.
    ///
    /// # Errors
    ///
    /// If `devices` is empty.
    pub fn new(devices: &[Device]) -> Result<Self> {
        ensure!(!devices.is_empty(), "a context needs at least one device");
        Ok(Self { devices: devices.into(), handler: None })
    }

    /// Sets what happens to an error that is still unreported when its queue drops. Without this it goes to the
    /// [default handler](Self::set_default_error_handler). The handler may run on any thread.
    #[must_use]
    pub fn with_error_handler(self, handler: impl Fn(Error) + Send + Sync + 'static) -> Self {
        Self { handler: Some(Arc::new(handler)), ..self }
    }

    /// Sets the process's handler, in place of printing to standard error.
    ///
    /// It gets the unreported errors of contexts that have no handler, and those that belong to no queue: a driver call
    /// that failed in a drop, or that had a second route. It may run on any thread, with this crate's locks held, so
    /// it must not use queues or buffers.
    pub fn set_default_error_handler(handler: impl Fn(Error) + Send + Sync + 'static) {
        error::set_default_handler(Arc::new(handler));
    }

    /// The devices, in the order given.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("devices", &self.devices).finish_non_exhaustive()
    }
}

/// A queue's errors that arose after their call had returned. What is left at drop goes to the handler.
pub(super) struct Failures {
    handler: Option<Handler>,
    unseen: Mutex<VecDeque<Error>>,
}

impl Failures {
    pub fn new(context: &Context) -> Arc<Self> {
        Arc::new(Self { handler: context.handler.clone(), unseen: Mutex::default() })
    }

    pub fn push(&self, error: Error) {
        self.unseen.lock().push_back(error);
    }

    /// Returns the oldest failure, and forgets it.
    pub fn report(&self) -> Result<()> {
        self.unseen.lock().pop_front().map_or(Ok(()), Err)
    }

    /// Gives the handler an error that no call is left to return.
    pub fn lose(&self, error: Error) {
        match &self.handler {
            Some(handler) => handler(error),
            None => error::to_default_handler(error),
        }
    }
}

impl Drop for Failures {
    fn drop(&mut self) {
        std::mem::take(self.unseen.get_mut()).into_iter().for_each(|error| self.lose(error));
    }
}
