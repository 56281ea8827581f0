//! A device and its context.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use ocl_core::ffi::{CL_DEVICE_MAX_MEM_ALLOC_SIZE, cl_context, cl_device_id};
use parking_lot::Mutex;

use super::arrivals::Arrivals;
use super::{Block, Executor, Handle, Stream, call, discovery, query};
use crate::backend::{self, ContextKind, DeviceInfo, Memory, MemoryKind, QueueOptions};
use crate::error::{Result, error};

/// Clones share one context, which is made at first use.
#[derive(Clone)]
pub(crate) struct Device {
    pub info: Arc<DeviceInfo>,
    id: usize,
    context: Arc<Mutex<Option<Arc<Context>>>>,
    lent: Option<Arc<Handle>>,
}

impl Device {
    /// # Safety
    ///
    /// `id` is a device that outlives this, and one of `lent`'s if that context is given.
    pub(super) unsafe fn new(info: DeviceInfo, id: cl_device_id, lent: Option<Arc<Handle>>) -> Self {
        Self { info: Arc::new(info), id: id.expose_provenance(), context: Arc::default(), lent }
    }

    pub fn discovered(index: usize) -> Result<Self> {
        Ok(discovery::found()?.devices[index].clone())
    }

    /// # Safety
    ///
    /// `context` is live, and `id` is one of its devices.
    pub unsafe fn borrowed(context: cl_context, id: cl_device_id) -> Result<Self> {
        let known = discovery::found()?.devices.iter().find(|device| device.id() == id);
        let known = known.ok_or_else(|| error!(InvalidArgument, "the device is not one that a platform lists"))?;
        let info = DeviceInfo { context: ContextKind::Borrowed, ..(*known.info).clone() };
        // SAFETY: the caller's promise, and a listed device lives as long as the process.
        Ok(unsafe { Self::new(info, id, Some(Arc::new(Handle::retain(Handle::CONTEXT, context)?))) })
    }

    pub fn id(&self) -> cl_device_id {
        std::ptr::with_exposed_provenance_mut(self.id)
    }

    pub fn context(&self) -> Result<Arc<Context>> {
        let mut slot = self.context.lock();
        if let Some(context) = &*slot {
            return Ok(context.clone());
        }
        // SAFETY: the device is live. With no properties, the loader takes the platform from it.
        let (handle, largest_block) = unsafe {
            let create = || call!(make clCreateContext(null(), 1, &self.id(), None, null_mut()));
            let handle =
                self.lent.clone().map_or_else(|| create().map(|raw| Handle::own(Handle::CONTEXT, raw).into()), Ok)?;
            (handle, query!(clGetDeviceInfo(self.id(), CL_DEVICE_MAX_MEM_ALLOC_SIZE) as u64)?)
        };
        let (info, arrivals) = (self.info.clone(), Arrivals::default());
        Ok(slot.insert(Arc::new(Context { info, id: self.id, handle, largest_block, arrivals })).clone())
    }
}

pub(crate) struct Context {
    pub info: Arc<DeviceInfo>,
    id: usize,
    handle: Arc<Handle>,
    /// The most bytes that one allocation may have.
    pub(super) largest_block: u64,
    pub(super) arrivals: Arrivals,
}

impl Context {
    pub fn raw(&self) -> cl_context {
        self.handle.raw()
    }

    pub fn device(&self) -> cl_device_id {
        std::ptr::with_exposed_provenance_mut(self.id)
    }
}

impl backend::Session for Context {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(self: Arc<Self>, _options: QueueOptions) -> Result<Box<dyn backend::Executor>> {
        Ok(Box::new(Executor::new(Stream::new(self)?)))
    }

    fn allocate(self: Arc<Self>, kind: MemoryKind, bytes: usize, _: Option<&dyn backend::Stream>) -> Result<Memory> {
        let block = match kind {
            MemoryKind::Device | MemoryKind::Plain => Block::on_device(&self, bytes),
            MemoryKind::Pinned | MemoryKind::Managed => Block::on_host(bytes),
        };
        Ok(block?.into_memory(kind))
    }
}
