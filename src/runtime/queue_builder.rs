//! A queue's settings.

use std::sync::Arc;

use super::{Context, Device, Queue};
use crate::backend::{Executor, Kernels, Precision, Priority, QueueOptions, Session, WaitMode};
use crate::error::{Result, ensure};

/// Settings for a new [`Queue`]. They cannot change afterwards, so no call depends on the one before.
///
/// ```
/// use syclone::{Device, Precision, Priority, Queue, WaitMode};
///
/// let queue = Queue::builder(&Device::preferred()?)
///     .priority(Priority::High)
///     .wait_mode(WaitMode::Sleep)
///     .precision(Precision::Tf32)
///     .build()?;
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct QueueBuilder {
    pub(crate) device: Device,
    pub(super) context: Option<Context>,
    pub(crate) options: QueueOptions,
    pub(super) host_route: bool,
}

impl From<&Device> for QueueBuilder {
    fn from(device: &Device) -> Self {
        Self::new(device)
    }
}

impl QueueBuilder {
    pub(super) fn new(device: &Device) -> Self {
        Self { device: device.clone(), context: None, options: QueueOptions::default(), host_route: true }
    }

    /// Joins `context`, whose handler then gets the queue's unreported errors. It must hold the device.
    pub fn context(self, context: &Context) -> Self {
        Self { context: Some(context.clone()), ..self }
    }

    /// Sets how the GPU schedules this queue against others.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.options.priority = priority;
        self
    }

    /// Sets whether waits for this queue, its events and its results spin or sleep.
    pub fn wait_mode(mut self, mode: WaitMode) -> Self {
        self.options.wait_mode = mode;
        self
    }

    /// Sets whether matrix products may trade precision for speed.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.options.precision = precision;
        self
    }

    /// Forces our kernels or the vendor's, to compare them or to match another program's rounding.
    pub fn kernels(mut self, kernels: Kernels) -> Self {
        self.options.kernels = kernels;
        self
    }

    /// Makes an operation that would take [`Route::Host`](crate::Route::Host) an error instead.
    pub fn forbid_host_route(self) -> Self {
        Self { host_route: false, ..self }
    }

    /// Creates the queue, and the device's context if this is its first use.
    ///
    /// # Errors
    ///
    /// If the device will not accept work, or is not in the chosen [`Context`].
    pub fn build(self) -> Result<Queue> {
        let options = self.options;
        self.build_with(|session| session.clone().open(options))
    }

    pub(crate) fn build_with(self, open: impl FnOnce(&Arc<dyn Session>) -> Result<Box<dyn Executor>>) -> Result<Queue> {
        let device = &self.device;
        let context = self.context.clone().map_or_else(|| Context::new(std::slice::from_ref(device)), Ok)?;
        ensure!(context.devices().contains(device), WrongDevice, "{device} is not one of the context's devices");
        let session = device.native().session()?;
        let executor = open(&session)?;
        Ok(Queue::assemble(self, context, session, executor, None))
    }
}
