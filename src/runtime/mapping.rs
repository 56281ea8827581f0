//! Guards through which the host reaches a buffer's memory.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::{Allocation, Buffer, reentry};
use crate::error::{Result, error};
use crate::scalar::Element;

/// Marks an allocation as in use by the host, so that no graph launches over it.
pub(super) struct Mapping<'a> {
    allocation: &'a Arc<Allocation>,
    address: usize,
    write: bool,
}

impl<'a> Mapping<'a> {
    /// Waits until the host may read, or write. The caller holds a matching borrow of the bytes that it will touch.
    pub fn new(allocation: &'a Arc<Allocation>, write: bool) -> Result<Self> {
        reentry::refuse_if_inside()?;
        let address = allocation.host_address.ok_or_else(|| {
            error!(Unsupported, "the host cannot reach {:?} memory on {}", allocation.kind, allocation.session.info())
        })?;
        allocation.session.check()?;
        *allocation.track.write().mappings(write) += 1;
        let mapping = Self { allocation, address, write };
        allocation.wait(write)?;
        Ok(mapping)
    }

    pub fn pointer<T>(&self, offset: usize) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.address + offset)
    }
}

impl Drop for Mapping<'_> {
    fn drop(&mut self) {
        let (allocation, write) = (self.allocation.clone(), self.write);
        // A submission around us may hold this very lock.
        reentry::now_or_after(move || *allocation.track.write().mappings(write) -= 1);
    }
}

/// A buffer's elements as a slice. See [`Buffer::map`].
pub struct Mapped<'a, T>(Mapping<'a>, PhantomData<&'a [T]>);

/// A buffer's elements as a mutable slice. See [`Buffer::map_mut`].
pub struct MappedMut<'a, T>(Mapped<'a, T>, PhantomData<&'a mut [T]>);

impl<T: Element> Buffer<T> {
    /// Waits for pending writes, and lends the elements to the host without a copy.
    ///
    /// This works for pinned and managed buffers, and for every buffer of the host device. While the guard lives, a
    /// graph that writes the buffer fails to launch.
    ///
    /// ```
    /// use syclone::{Buffer, Device, MemoryKind, Queue};
    ///
    /// let queue = Queue::new(&Device::preferred()?)?;
    /// let mut pinned = Buffer::<f32>::zeros_in(&queue, 3, MemoryKind::Pinned)?;
    /// pinned.map_mut()?.copy_from_slice(&[1.0, 2.0, 3.0]);
    /// let mut x = Buffer::zeros(&queue, 3)?;
    /// syclone::copy(&queue, &pinned, &mut x)?; // does not wait
    /// syclone::copy(&queue, x.rev(), &mut pinned)?;
    /// assert_eq!(*pinned.map()?, [3.0, 2.0, 1.0]);
    /// # Ok::<(), syclone::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the host cannot reach the memory, or the device has failed.
    pub fn map(&self) -> Result<Mapped<'_, T>> {
        let mapping = Mapping::new(&self.storage.allocation, false).map_err(|error| error.during("map"))?;
        self.storage.allocation.report_failure()?;
        Ok(Mapped(mapping, PhantomData))
    }

    /// As [`map`](Self::map), for writing. It waits for pending reads too, and stops every graph that uses the buffer.
    ///
    /// # Errors
    ///
    /// If the host cannot reach the memory, or the device has failed.
    pub fn map_mut(&mut self) -> Result<MappedMut<'_, T>> {
        let mapping = Mapping::new(&self.storage.allocation, true).map_err(|error| error.during("map_mut"))?;
        self.storage.allocation.report_failure()?;
        Ok(MappedMut(Mapped(mapping, PhantomData), PhantomData))
    }
}

impl<T: Element> Deref for Mapped<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is initialised and aligned. Earlier writes are over, and the borrow of the buffer and
        // the mapping together stop later ones.
        unsafe { std::slice::from_raw_parts(self.0.pointer(0), self.0.allocation.region.bytes / size_of::<T>()) }
    }
}

impl<T: Element> Deref for MappedMut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Element> DerefMut for MappedMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `Mapped`, and this borrow and mapping also stop every read.
        unsafe { std::slice::from_raw_parts_mut(self.0.0.pointer(0), self.len()) }
    }
}
