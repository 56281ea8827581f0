//! A context's stream-ordered memory pool. Every method needs that context to be current.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use cudarc::driver::sys::{self, CUdevice, CUmemPool_attribute, CUstream};
use parking_lot::Mutex;

use super::library::call;
use super::{Context, Event, Raw, Stream, discovery, ours, stream};
use crate::backend::{self, Priority, Stream as _};
use crate::error::{ErrorKind, OrReport, Result, ensure, error};
use crate::op::Region;

/// The driver's pool, and two streams that belong to no queue.
struct Native {
    raw: Raw<sys::CUmemPoolHandle_st>,
    /// Frees memory whose last uses were on several streams, or on one that is gone or not ours.
    freeing: Raw<sys::CUstream_st>,
    /// Allocates for a queue that is recording. It carries nothing else, so waiting for it is quick.
    allocating: Raw<sys::CUstream_st>,
}

#[derive(Default)]
pub(super) struct Pool {
    native: OnceLock<Native>,
    streams: Mutex<Vec<Weak<Stream>>>,
    /// In the spares of all of them.
    pub spare_bytes: AtomicUsize,
}

/// A device as a memory location. The bindings name the id differently in different versions, but do not move it.
fn location(device: CUdevice) -> sys::CUmemLocation {
    // SAFETY: the struct is a 32-bit enum followed by a 32-bit id.
    unsafe { std::mem::transmute([sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32, device]) }
}

impl Native {
    fn create(context: &Context) -> Result<Self> {
        let supported = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
        let supported = discovery::attribute(context.device, supported)? != 0;
        ensure!(supported, Unsupported, "{} has no stream-ordered memory allocator", context.info);
        let mut native = Self { raw: Raw(null_mut()), freeing: Raw(null_mut()), allocating: Raw(null_mut()) };
        match native.fill(context.device) {
            Ok(()) => Ok(native),
            Err(error) => {
                native.destroy();
                Err(error)
            }
        }
    }

    fn fill(&mut self, device: CUdevice) -> Result<()> {
        // By default the pool would return its memory at every wait. The driver still takes it back when it is short.
        let mut keep = u64::MAX;
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: zero is valid for every property, and the threshold is a `u64`.
        unsafe {
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location = location(device);
            call!(driver::cuMemPoolCreate(&mut self.raw.0, &properties))?;
            call!(driver::cuMemPoolSetAttribute(self.raw.get(), threshold, (&raw mut keep).cast()))?;
        }
        self.freeing = Raw(stream::create(Priority::Normal)?);
        self.allocating = Raw(stream::create(Priority::Normal)?);
        Ok(())
    }

    fn destroy(self) {
        // SAFETY: these are ours. The driver keeps each until its pending frees are done.
        unsafe {
            for stream in [self.freeing.get(), self.allocating.get()].into_iter().filter(|raw| !raw.is_null()) {
                call!(driver::cuStreamDestroy_v2(stream)).or_report();
            }
            if !self.raw.get().is_null() {
                call!(driver::cuMemPoolDestroy(self.raw.get())).or_report();
            }
        }
    }
}

impl Pool {
    fn native(&self, context: &Context) -> Result<&Native> {
        if let Some(native) = self.native.get() {
            return Ok(native);
        }
        let mut made = Some(Native::create(context)?);
        let native = self.native.get_or_init(|| made.take().expect("the closure runs at most once"));
        if let Some(loser) = made {
            loser.destroy();
        }
        Ok(native)
    }

    /// Remembers a stream, to wait for its frees when memory runs out.
    pub fn watch(&self, stream: &Arc<Stream>) {
        let mut streams = self.streams.lock();
        if streams.len() == streams.capacity() {
            streams.retain(|stream| stream.strong_count() > 0);
        }
        streams.push(Arc::downgrade(stream));
    }

    /// Allocates in `stream`'s order, or without one so that any stream may use the memory at once.
    pub fn allocate(&self, context: &Context, bytes: usize, stream: Option<&Stream>) -> Result<Region> {
        let native = self.native(context)?;
        let raw = stream.map_or(native.allocating.get(), Stream::raw);
        let region = self.with_room(context, bytes, || {
            let mut address = 0;
            // SAFETY: the pool and the stream are live, and `address` is a valid place for the result.
            unsafe { call!(driver::cuMemAllocFromPoolAsync(&mut address, bytes, native.raw.get(), raw)) }?;
            Ok(Region { address: address as usize, bytes })
        })?;
        if stream.is_none() {
            // SAFETY: the stream is live, and nothing has used the region yet.
            unsafe { call!(driver::cuStreamSynchronize(raw)).inspect_err(|_| _ = free_on(region, raw).or_report()) }?;
        }
        Ok(region)
    }

    /// Runs an allocation of `bytes`, and if memory is short, runs it again after a trim.
    pub fn with_room<R>(&self, context: &Context, bytes: usize, allocate: impl Fn() -> Result<R>) -> Result<R> {
        let info = &context.info;
        let total = info.memory;
        ensure!(bytes as u64 <= total, OutOfMemory, "{bytes} bytes were asked for, but {info} has {total}");
        match allocate() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.trim(context)?,
            other => return other,
        }
        allocate().map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory => error!(OutOfMemory, "{info} has no room for {bytes} more bytes: {error}"),
            _ => error,
        })
    }

    /// Frees in `stream`'s order, or without one once `after` have happened.
    pub fn free(
        &self,
        context: &Context,
        region: Region,
        stream: Option<&Stream>,
        after: &[Arc<dyn backend::Event>],
    ) -> Result<()> {
        if let Some(stream) = stream {
            stream.spares.keep(region, &self.spare_bytes, |region| Self::free_in_order(region, stream));
            return Ok(());
        }
        let raw = self.native(context)?.freeing.get();
        for event in after {
            // SAFETY: the stream is live in the current context.
            if unsafe { ours::<Event>(&**event)?.hold_back(raw, context) }.or_report().is_none() {
                // A wait that fails here too means that the work has died.
                event.wait().or_report();
            }
        }
        // SAFETY: the region came from this pool, and the stream is now ordered after its every use.
        unsafe { free_on(region, raw) }
    }

    pub fn take_spares(&self, stream: &Stream) -> Vec<Region> {
        stream.spares.take_all(&self.spare_bytes)
    }

    /// Frees pool memory whose last use was on `stream`.
    pub fn free_in_order(region: Region, stream: &Stream) {
        stream.has_frees.store(true, Ordering::Relaxed);
        // SAFETY: the stream is live, and orders the free after that use.
        unsafe { free_on(region, stream.raw()) }.or_report();
    }

    pub fn trim(&self, context: &Context) -> Result<()> {
        let Some(native) = self.native.get() else { return Ok(()) };
        // Dropped graphs and plans give their memory back on that thread, which a busy machine may have left behind.
        backend::watcher::RELEASES.catch_up(Duration::from_secs(1));
        let streams: Vec<_> = self.streams.lock().iter().filter_map(Weak::upgrade).collect();
        streams.iter().for_each(|stream| context.free_spares(stream));
        for stream in streams.iter().filter(|stream| stream.has_frees.swap(false, Ordering::Relaxed)) {
            stream.synchronize()?;
        }
        context.retired.wait()?;
        // SAFETY: the stream and the pool are live.
        unsafe {
            call!(driver::cuStreamSynchronize(native.freeing.get()))?;
            call!(driver::cuMemPoolTrimTo(native.raw.get(), 0))
        }
    }

    pub fn reserved_bytes(&self) -> Result<usize> {
        let Some(native) = self.native.get() else { return Ok(0) };
        let mut bytes = 0u64;
        let reserved = CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
        // SAFETY: the pool is live, and this attribute is a `u64`.
        unsafe { call!(driver::cuMemPoolGetAttribute(native.raw.get(), reserved, (&raw mut bytes).cast())) }?;
        Ok(bytes as usize)
    }

    /// Lets `peer`, another GPU, read and write this pool's memory directly.
    pub fn share_with(&self, context: &Context, peer: CUdevice) -> Result<()> {
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc { location: location(peer), flags };
        let pool = self.native(context)?.raw.get();
        // SAFETY: the pool is live, and one description is passed.
        unsafe { call!(driver::cuMemPoolSetAccess(pool, &access, 1)) }
    }

    pub fn exists(&self) -> bool {
        self.native.get().is_some()
    }

    pub fn destroy(&mut self) {
        if let Some(native) = self.native.take() {
            native.destroy();
        }
    }

    /// Frees memory whose streams died in a reset, and trims, since nothing allocates from this pool again.
    pub fn free_after_reset(&self, region: Region) -> Result<()> {
        let Some(native) = self.native.get() else { return Ok(()) };
        // SAFETY: a reset leaves the pool and its memory alive, and ends all work on them.
        unsafe {
            call!(driver::cuMemFree_v2(region.address as u64))?;
            call!(driver::cuMemPoolTrimTo(native.raw.get(), 0))
        }
    }

    /// Destroys the pool, but not its streams, which died in a reset.
    pub fn destroy_after_reset(&mut self) -> Result<()> {
        // SAFETY: a reset leaves the pool alive.
        self.native.take().map_or(Ok(()), |native| unsafe { call!(driver::cuMemPoolDestroy(native.raw.get())) })
    }
}

/// # Safety
///
/// `region` is pool memory, and `stream` is live and ordered after its every use.
unsafe fn free_on(region: Region, stream: CUstream) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { call!(driver::cuMemFreeAsync(region.address as u64, stream)) }
}
