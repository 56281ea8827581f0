//! Memory objects, and the host memory that stands in for the pinned and managed kinds.

use std::ptr::null_mut;
use std::sync::Arc;

use ocl_core::ffi::{CL_MEM_READ_WRITE, cl_mem};

use super::{Context, Handle, call};
use crate::backend::{self, Block as _, Memory, MemoryKind, Pages, Release};
use crate::error::{Result, ensure};
use crate::op::{Ptr, Region};

enum Home {
    Device(Handle),
    /// OpenCL 1.2 has no memory that stays mapped while the device uses it.
    Host(Pages),
}

/// What a region's address points to. It is aligned as buffers are, so that an offset tells its own alignment.
#[repr(align(256))]
struct Record(Home);

pub(crate) struct Block {
    record: Arc<Record>,
    bytes: usize,
}

impl Block {
    pub fn of(memory: Handle, bytes: usize) -> Self {
        Self { record: Arc::new(Record(Home::Device(memory))), bytes }
    }

    pub(super) fn on_device(context: &Context, bytes: usize) -> Result<Self> {
        let (most, device) = (context.largest_block, &context.info);
        ensure!(
            bytes as u64 <= most,
            OutOfMemory,
            "{bytes} bytes were asked for, but {device} allows {most} in one buffer"
        );
        // SAFETY: the context is live, and the new object's reference is ours.
        let memory = unsafe {
            Handle::own(
                Handle::MEMORY,
                call!(make clCreateBuffer(context.raw(), CL_MEM_READ_WRITE, bytes, null_mut()))?,
            )
        };
        Ok(Self::of(memory, bytes))
    }

    pub(super) fn on_host(bytes: usize) -> Result<Self> {
        Ok(Self { record: Arc::new(Record(Home::Host(Pages::within_host_memory(bytes)?))), bytes })
    }

    pub fn into_memory(self, kind: MemoryKind) -> Memory {
        let host_address = match &self.record.0 {
            Home::Host(pages) => Some(pages.region().address),
            Home::Device(_) => None,
        };
        Memory { region: self.region(), host_address, kind, release: Release::Drop(Box::new(self)) }
    }
}

impl backend::Block for Block {
    fn region(&self) -> Region {
        Region { address: Arc::as_ptr(&self.record).expose_provenance(), bytes: self.bytes }
    }
}

/// Where an operand starts.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    /// A memory object, and an offset in bytes. An empty region has a null one.
    Device(cl_mem, usize),
    Host(*mut u8),
}

impl Place {
    /// # Safety
    ///
    /// `region` is empty, or that of a live [`Block`].
    #[inline]
    pub unsafe fn new(region: Region, offset: usize) -> Self {
        if region.bytes == 0 {
            return Self::Device(null_mut(), 0);
        }
        // SAFETY: the caller's promise.
        match unsafe { &(*std::ptr::with_exposed_provenance::<Record>(region.address)).0 } {
            Home::Device(memory) => Self::Device(memory.raw(), offset),
            Home::Host(pages) => Self::Host(std::ptr::with_exposed_provenance_mut(pages.region().address + offset)),
        }
    }

    /// # Safety
    ///
    /// As for [`new`](Self::new), for each of `regions`.
    #[inline]
    pub(super) unsafe fn of(at: Ptr, regions: &[Region]) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(regions[at.slot], at.offset) }
    }
}
