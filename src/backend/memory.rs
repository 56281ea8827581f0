//! Memory as a back end hands it to the runtime.

use std::alloc;
use std::any::Any;
use std::ptr::NonNull;

use crate::error::{Result, ensure, error};
use crate::op::Region;

/// Where a [`Buffer`](crate::Buffer)'s memory lives. On the host device all kinds are ordinary memory. On OpenCL the
/// pinned and managed kinds are too, so arithmetic on them takes [`Route::Host`](crate::Route::Host).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Device memory from the device's pool, allocated and freed in queue order.
    #[default]
    Device,
    /// Device memory outside the pool. It is slow to allocate, but CUDA's older IPC, which MPI uses, can share it.
    Plain,
    /// Page-locked host memory that the device reaches over the bus. Copies to and from it are asynchronous.
    Pinned,
    /// Memory that the driver moves between host and device on demand.
    Managed,
}

/// Something whose drop releases a resource.
pub(crate) type Owner = Box<dyn Any + Send + Sync>;

/// How memory is given up once its last use is over.
pub(crate) enum Release {
    /// Through [`Session::free`](super::Session::free).
    Pooled,
    Drop(Owner),
}

pub(crate) struct Memory {
    pub region: Region,
    /// The address at which the host reaches it, if it can.
    pub host_address: Option<usize>,
    pub kind: MemoryKind,
    pub release: Release,
}

impl Memory {
    /// Whether newly allocated memory of this sort is zero already, because it is made of [`Pages`].
    pub fn starts_zeroed(&self) -> bool {
        self.host_address.is_some() && self.kind != MemoryKind::Managed
    }

    /// No bytes, at an address that suits any alignment.
    pub fn empty(kind: MemoryKind, owner: Owner) -> Self {
        let address = Pages::PAGE;
        Self { region: Region { address, bytes: 0 }, host_address: Some(address), kind, release: Release::Drop(owner) }
    }
}

/// Zeroed, aligned host memory.
pub(crate) struct Pages {
    base: NonNull<u8>,
    layout: alloc::Layout,
    region: Region,
}

// SAFETY: this only owns the allocation; all access goes through addresses that the runtime orders.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    /// The alignment of every buffer, as on a CUDA device.
    pub const ALIGN: usize = 256;
    /// A multiple of the page size on every supported system.
    pub const PAGE: usize = 64 << 10;

    pub fn new(bytes: usize, align: usize) -> Result<Self> {
        let exhausted = || error!(OutOfMemory, "the host cannot allocate {bytes} bytes");
        // Aligning by hand lets the allocator use `calloc`, whose fresh pages need no clearing.
        let padded = bytes.checked_add(align).ok_or_else(exhausted)?;
        let layout = alloc::Layout::from_size_align(padded, 1).map_err(|_| exhausted())?;
        // SAFETY: the size is at least `align`, so not zero.
        let base = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(exhausted)?;
        let address = base.as_ptr().expose_provenance().next_multiple_of(align);
        Ok(Self { base, layout, region: Region { address, bytes } })
    }

    /// The host's physical memory in bytes.
    pub fn host_memory() -> u64 {
        static BYTES: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {
            // SAFETY: `sysconf` has no preconditions.
            [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE]
                .map(|name| unsafe { libc::sysconf(name) }.unsigned_abs())
                .iter()
                .product()
        });
        *BYTES
    }

    /// Memory for a buffer. The system may grant more than it has, and kill the process when the pages are touched.
    pub fn within_host_memory(bytes: usize) -> Result<Self> {
        let total = Self::host_memory();
        ensure!(bytes as u64 <= total, OutOfMemory, "{bytes} bytes were asked for, but the host has {total}");
        Self::new(bytes, Self::ALIGN)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let start = self.base.as_ptr().with_addr(self.region.address);
        // SAFETY: the region lies inside the zeroed allocation, which `self` owns.
        unsafe { std::slice::from_raw_parts_mut(start, self.region.bytes) }
    }
}

impl super::Block for Pages {
    fn region(&self) -> Region {
        self.region
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `new` allocated `base` with this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) }
    }
}
