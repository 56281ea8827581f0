//! The kinds of memory that a CUDA buffer can have.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute, CUpointer_attribute};

use super::library::call;
use super::{Context, Stream, after_recordings, discovery};
use crate::backend::{self, Block as _, Memory, MemoryKind, Pages, Release};
use crate::error::{Result, ensure, error};
use crate::op::Region;

/// Needs `context` to be current.
pub(super) fn allocate(
    context: &Arc<Context>,
    kind: MemoryKind,
    bytes: usize,
    stream: Option<&Stream>,
) -> Result<Memory> {
    match kind {
        MemoryKind::Device => {
            let region = context.pool.allocate(context, bytes, stream)?;
            Ok(Memory { region, host_address: None, kind, release: Release::Pooled })
        }
        MemoryKind::Plain | MemoryKind::Managed => allocate_unpooled(context, kind, bytes),
        MemoryKind::Pinned => allocate_pinned(context, bytes),
    }
}

/// Memory that `cuMemFree` releases.
pub(crate) struct Unpooled {
    context: Arc<Context>,
    address: Option<u64>,
}

impl Unpooled {
    /// # Safety
    ///
    /// `address` is an allocation of `context` that the caller gives up.
    pub unsafe fn adopt(context: Arc<Context>, address: u64) -> Self {
        Self { context, address: Some(address) }
    }

    /// Leaves freeing the memory to someone else.
    pub fn disown(&mut self) {
        self.address = None;
    }
}

impl Drop for Unpooled {
    fn drop(&mut self) {
        if let Some(address) = self.address {
            // SAFETY: the allocation is ours, and the runtime drops its owner after its last use.
            self.context.release_after_recordings(move || unsafe { call!(driver::cuMemFree_v2(address)) });
        }
    }
}

fn allocate_unpooled(context: &Arc<Context>, kind: MemoryKind, bytes: usize) -> Result<Memory> {
    let managed = kind == MemoryKind::Managed;
    if managed {
        // Without this, the host crashes if it touches managed memory while any kernel runs.
        let concurrent = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS;
        let concurrent = discovery::attribute(context.device, concurrent)? != 0;
        ensure!(concurrent, Unsupported, "{} cannot share managed memory with a running host", context.info);
    }
    let address = context.pool.with_room(context, bytes, || {
        let mut address = 0;
        let global = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
        // SAFETY: `address` is a valid place for the result.
        unsafe {
            if managed {
                call!(driver::cuMemAllocManaged(&mut address, bytes, global))?;
            } else {
                call!(driver::cuMemAlloc_v2(&mut address, bytes))?;
            }
        }
        Ok(address)
    })?;
    let release = Release::Drop(Box::new(Unpooled { context: context.clone(), address: Some(address) }));
    let address = address as usize;
    Ok(Memory { region: Region { address, bytes }, host_address: managed.then_some(address), kind, release })
}

/// Our own pages, registered with the driver. A foreign reset would free pages that the driver had allocated.
struct Pinned {
    context: Arc<Context>,
    pages: Option<Pages>,
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let Some(pages) = self.pages.take() else { return };
        let context = self.context.clone();
        after_recordings(move || {
            let start = with_exposed_provenance_mut::<c_void>(pages.region().address);
            // SAFETY: we registered these pages, and the runtime drops their owner after their last use.
            context.release(|| unsafe { call!(driver::cuMemHostUnregister(start)) });
        });
    }
}

fn allocate_pinned(context: &Arc<Context>, bytes: usize) -> Result<Memory> {
    // Whole pages, because two registrations may not share one.
    let whole = bytes.next_multiple_of(Pages::PAGE);
    let pages = Pages::new(whole, Pages::PAGE)?;
    let host_address = pages.region().address;
    let start = with_exposed_provenance_mut::<c_void>(host_address);
    let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
    // SAFETY: the pages stay allocated until `Pinned` has unregistered them.
    unsafe { call!(driver::cuMemHostRegister_v2(start, whole, flags)) }?;
    let release = Release::Drop(Box::new(Pinned { context: context.clone(), pages: Some(pages) }));
    let mut address = 0;
    // SAFETY: the pages are registered, and `address` is a valid place for the result.
    unsafe { call!(driver::cuMemHostGetDevicePointer_v2(&mut address, start, 0)) }?;
    let region = Region { address: address as usize, bytes };
    Ok(Memory { region, host_address: Some(host_address), kind: MemoryKind::Pinned, release })
}

impl Context {
    /// Fails unless the driver knows `address` as memory of this context's GPU.
    pub fn check_address(&self, address: u64) -> Result<()> {
        let mut ordinal = -1i32;
        let which = CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        let _scope = self.enter()?;
        // SAFETY: this attribute is an `i32`, and the driver does not dereference the address.
        unsafe { call!(driver::cuPointerGetAttribute((&raw mut ordinal).cast(), which, address)) }
            .map_err(|cause| error!(InvalidArgument, "{address:#x} is not CUDA memory: {cause}"))?;
        ensure!(ordinal as usize == self.info.index, WrongDevice, "the memory is on cuda:{ordinal}, not {}", self.info);
        Ok(())
    }

    /// Lets this context's kernels and copies reach `peer`'s memory directly.
    pub fn enable_peer_access(&self, peer: &Self) -> Result<()> {
        const ALREADY_ENABLED: i32 = 704;
        if self.device == peer.device {
            return Ok(());
        }
        drop(peer.enter()?);
        self.run(|| {
            let mut possible = 0;
            // SAFETY: `possible` is a valid place for the result.
            unsafe { call!(driver::cuDeviceCanAccessPeer(&mut possible, self.device, peer.device)) }?;
            ensure!(possible != 0, Unsupported, "{} has no direct path to {}", self.info, peer.info);
            // SAFETY: the peer's context was just seen alive.
            match unsafe { call!(status driver::cuCtxEnablePeerAccess(peer.raw(), 0)) }? {
                (0 | ALREADY_ENABLED, _) => Ok(()),
                (code, symbol) => Err(symbol.failure(code)),
            }
        })?;
        peer.run(|| peer.pool.share_with(peer, self.device))
    }
}

/// Pool memory that one stream uses for its own purposes.
pub(super) struct Block {
    region: Region,
    stream: Arc<Stream>,
    /// Made for a graph, and so kept off the stream. It drops after the graph's last launch has finished.
    recorded: bool,
}

impl Block {
    /// Needs the stream's context to be current.
    pub fn new(stream: &Arc<Stream>, bytes: usize, recorded: bool) -> Result<Self> {
        let context = &stream.context;
        let spare = if recorded { None } else { stream.spares.take(bytes, &context.pool.spare_bytes) };
        let region =
            spare.map_or_else(|| context.pool.allocate(context, bytes, (!recorded).then_some(&**stream)), Ok)?;
        Ok(Self { region, stream: stream.clone(), recorded })
    }
}

impl backend::Block for Block {
    fn region(&self) -> Region {
        self.region
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.stream.context.free_pooled(self.region, (!self.recorded).then_some(&*self.stream), &[]);
    }
}
