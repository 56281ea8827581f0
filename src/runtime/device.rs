//! A handle to one device.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::reentry;
use super::staging::Staging;
use super::status::Records;
use super::usage::{Ledger, MemoryUsage};
use crate::backend::{self, Backend, ContextKind, DeviceInfo, host};
use crate::error::{Result, ensure};

/// One GPU, or the host.
///
/// Getting a `Device` creates no native context. It retains the GPU's primary context at first use, and releases it
/// when the last handle, queue and buffer have dropped. Clones are cheap, and two handles to one device are equal.
///
/// ```
/// use syclone::Device;
///
/// for device in Device::all()? {
///     println!("{device}: {} MiB", device.info().memory >> 20);
/// }
/// assert_eq!(Device::select("host")?, Device::host());
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    staging: Staging,
    records: Records,
    ledger: Arc<Ledger>,
    backend: backend::Device,
}

impl Device {
    pub(crate) fn wrap(backend: backend::Device) -> Self {
        Self(Arc::new(Shared {
            staging: Staging::default(),
            records: Records::default(),
            ledger: Ledger::new(),
            backend,
        }))
    }

    /// The handle that is already open for a discovered device, or a new one.
    fn shared(info: &Arc<DeviceInfo>, open: impl FnOnce() -> backend::Device) -> Self {
        type Key = (Backend, usize);
        static OPEN: Mutex<Vec<(Key, Weak<Shared>)>> = Mutex::new(Vec::new());
        let key = (info.backend, info.index);
        let mut all = OPEN.lock();
        if let Some(shared) = all.iter().find(|entry| entry.0 == key).and_then(|entry| entry.1.upgrade()) {
            return Self(shared);
        }
        let device = Self::wrap(open());
        all.retain(|entry| entry.0 != key);
        all.push((key, Arc::downgrade(&device.0)));
        device
    }

    pub(crate) fn discovered(info: &Arc<DeviceInfo>) -> Result<Self> {
        let backend = backend::Device::new(info.clone())?;
        Ok(Self::shared(info, || backend))
    }

    /// This process's own threads.
    pub fn host() -> Self {
        let info = &host::discover()[0];
        Self::shared(info, || backend::Device::Host(Arc::new(host::Session::new(info.clone()))))
    }

    /// The same GPU with a context of its own, which no other code in the process shares.
    ///
    /// The result is a different device from `self`, and from the result of every other call: move data between
    /// them with [`copy`](crate::copy). Each context costs device memory, and the GPU runs one at a time.
    ///
    /// # Errors
    ///
    /// If this is not a CUDA device.
    pub fn with_private_context(&self) -> Result<Self> {
        ensure!(self.backend() == Backend::Cuda, Unsupported, "{self} has no private contexts");
        let info = DeviceInfo { context: ContextKind::Private, ..self.info().clone() };
        backend::Device::new(Arc::new(info)).map(Self::wrap)
    }

    /// The device's fixed properties. They are read once, without creating a context.
    pub fn info(&self) -> &DeviceInfo {
        self.0.backend.info()
    }

    /// How the device is reached.
    pub fn backend(&self) -> Backend {
        self.info().backend
    }

    /// The maker's name for the device.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// How much memory this crate uses on the device.
    ///
    /// # Errors
    ///
    /// If the device's context cannot be created or has failed.
    pub fn memory_usage(&self) -> Result<MemoryUsage> {
        Ok(self.0.ledger.report(self.0.backend.session()?.reserved_bytes()?))
    }

    /// Refuses new buffers that would take [`MemoryUsage::in_use`] past `bytes`. `None` lifts the limit.
    ///
    /// The limit lasts while any handle to the device, or any of its queues and buffers, lives.
    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        self.0.ledger.set_limit(bytes);
    }

    /// Waits for pending frees, and gives the pool's unused memory back to the driver.
    ///
    /// # Errors
    ///
    /// If the device's context cannot be created or has failed.
    pub fn trim_memory(&self) -> Result<()> {
        reentry::refuse_if_inside()?;
        self.0.backend.session()?.trim()
    }

    #[inline]
    pub(crate) fn native(&self) -> &backend::Device {
        &self.0.backend
    }

    pub(super) fn records(&self) -> &Records {
        &self.0.records
    }

    pub(super) fn staging(&self) -> &Staging {
        &self.0.staging
    }

    pub(super) fn ledger(&self) -> &Arc<Ledger> {
        &self.0.ledger
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.info().to_string())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
