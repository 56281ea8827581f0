//! Owned memory on one device.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Access, Allocation, Bytes, Device, Queue, reentry};
use crate::backend::{MemoryKind, Pages};
use crate::error::{Result, ensure, error};
use crate::op::{Fill, Op, Ptr};
use crate::scalar::Element;

/// A buffer without its element type.
pub(crate) struct Storage {
    pub allocation: Arc<Allocation>,
    pub device: Device,
}

/// The size of an array of `T` with these extents.
pub(crate) fn byte_count<T>(extents: &[usize]) -> Result<usize> {
    let usable = size_of::<T>() != 0 && align_of::<T>() <= Pages::ALIGN;
    ensure!(usable, "elements must have a size, and an alignment of at most {}", Pages::ALIGN);
    // Zeros are skipped so that even an empty array's other extents are safe to multiply.
    let bytes = extents.iter().try_fold(size_of::<T>(), |bytes, &extent| bytes.checked_mul(extent.max(1)));
    let bytes = bytes.filter(|&bytes| isize::try_from(bytes).is_ok());
    let bytes = bytes.ok_or_else(|| error!(InvalidArgument, "{extents:?} elements are more than can be addressed"))?;
    Ok(if extents.contains(&0) { 0 } else { bytes })
}

impl Storage {
    /// Memory with unspecified contents, which the caller must overwrite. Also says whether they are zero.
    fn allocate(queue: &Queue, kind: MemoryKind, bytes: usize) -> Result<(Self, bool)> {
        reentry::refuse_if_inside()?;
        let device = queue.device().clone();
        let charged = if kind == MemoryKind::Pinned { 0 } else { bytes };
        let create = || Allocation::create(queue.session(), queue.timeline(), kind, bytes);
        let ((mut allocation, zeroed), charge) = device.ledger().charge(charged, device.info(), create)?;
        allocation.charge = Some(charge);
        Ok((Self { allocation: Arc::new(allocation), device }, zeroed))
    }

    pub fn zeroed(queue: &Queue, kind: MemoryKind, bytes: usize) -> Result<Self> {
        // A recording allocates and clears on a queue of its own, so the buffer is valid before any launch.
        // Each launch then clears it again, as running the closure again would.
        let (storage, zeroed) = match queue.is_recording() {
            true => (Self::zeroed(&queue.settings().clone().build()?, kind, bytes)?, bytes == 0),
            false => Self::allocate(queue, kind, bytes)?,
        };
        if storage.allocation.is_pooled() && !queue.is_recording() {
            storage.allocation.uncleared.store(true, Ordering::Relaxed);
        } else if !zeroed && bytes > 0 {
            let clear = Op::Fill(Fill::zero(bytes, Ptr { slot: 0, offset: 0 }));
            let accesses = [Access::whole(&storage.allocation, true)];
            queue.execute("zeros", &accesses, &[clear], super::submission::run_basic)?;
        }
        Ok(storage)
    }

    /// Tracks memory that other code made, as written by the work now on `queue`. `wrap` runs only on success.
    #[cfg(any(feature = "cuda", feature = "dlpack", feature = "opencl"))]
    pub fn import(queue: &Queue, wrap: impl FnOnce(Arc<dyn crate::backend::Session>) -> Allocation) -> Result<Self> {
        queue.refuse_if_recording("import")?;
        // An empty submission brings in what the queue stands behind, such as the caller's per-thread stream.
        queue.submit("import", &[], |_| Ok(()))?;
        let mut allocation = wrap(queue.session().clone());
        if let Some(timeline) = queue.timeline() {
            allocation.track.get_mut().publish(timeline, timeline.latest(), true);
        }
        Ok(Self { allocation: Arc::new(allocation), device: queue.device().clone() })
    }

    /// Memory that the caller overwrites completely before anything reads it.
    pub fn for_overwrite(queue: &Queue, kind: MemoryKind, bytes: usize) -> Result<Self> {
        match queue.is_recording() {
            true => Self::zeroed(&queue.settings().clone().build()?, kind, bytes),
            false => Self::allocate(queue, kind, bytes).map(|made| made.0),
        }
    }
}

/// An array of `T` on one device.
///
/// Every use is tracked, so work on any of the device's queues sees it in the order submitted, and dropping the
/// buffer frees it after its last use without waiting. Parts of it are reached through views: see
/// [`slice`](Self::slice) and [`as_matrix`](Self::as_matrix).
///
/// ```
/// use syclone::{Buffer, Device, Queue};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let mut x = Buffer::from_slice(&queue, &[1u32, 2, 3, 4])?;
/// x.slice_mut(2..)?.copy_from_slice(&queue, &[7, 8])?;
/// assert_eq!(x.to_vec(&queue)?, [1, 2, 7, 8]);
/// # Ok::<(), syclone::Error>(())
/// ```
pub struct Buffer<T> {
    pub(crate) storage: Storage,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// The storage's bytes are a whole number of initialised, aligned elements.
    pub(crate) fn from_storage(storage: Storage) -> Self {
        Self { storage, element: PhantomData }
    }

    /// A buffer that the caller overwrites completely before anything reads it.
    pub(crate) fn for_overwrite(queue: &Queue, len: usize) -> Result<Self> {
        Storage::for_overwrite(queue, MemoryKind::Device, byte_count::<T>(&[len])?).map(Self::from_storage)
    }

    /// `len` zeros on the queue's device.
    ///
    /// On CUDA they are written at the buffer's first use, and not at all if that use overwrites the whole of it.
    ///
    /// # Errors
    ///
    /// If memory runs out.
    pub fn zeros(queue: &Queue, len: usize) -> Result<Self> {
        Self::zeros_in(queue, len, MemoryKind::Device)
    }

    /// `len` zeros in memory of the given kind.
    ///
    /// # Errors
    ///
    /// If memory runs out, or the device has none of that kind.
    pub fn zeros_in(queue: &Queue, len: usize, kind: MemoryKind) -> Result<Self> {
        let storage = byte_count::<T>(&[len]).and_then(|bytes| Storage::zeroed(queue, kind, bytes));
        storage.map(Self::from_storage).map_err(|error| error.during("zeros"))
    }

    /// A copy of `data` on the queue's device. The call is finished with `data` when it returns.
    ///
    /// # Errors
    ///
    /// If memory runs out, or while recording a graph.
    pub fn from_slice(queue: &Queue, data: &[T]) -> Result<Self> {
        Self::from_slice_in(queue, data, MemoryKind::Device)
    }

    /// A copy of `data` in memory of the given kind.
    ///
    /// # Errors
    ///
    /// If memory runs out, the device has none of that kind, or while recording a graph.
    pub fn from_slice_in(queue: &Queue, data: &[T], kind: MemoryKind) -> Result<Self> {
        queue.refuse_if_recording("from_slice")?;
        let storage = byte_count::<T>(&[data.len()]).and_then(|bytes| Storage::for_overwrite(queue, kind, bytes));
        let storage = storage.map_err(|error| error.during("from_slice"))?;
        queue.upload("from_slice", bytemuck::cast_slice(data), Bytes { storage: &storage, offset: 0 })?;
        Ok(Self::from_storage(storage))
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.storage.allocation.region.bytes / size_of::<T>()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that the buffer belongs to.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// Where its memory lives.
    pub fn kind(&self) -> MemoryKind {
        self.storage.allocation.kind
    }
}

impl<T: Element> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} on {})", std::any::type_name::<T>(), self.len(), self.device())
    }
}
