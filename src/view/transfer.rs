//! Copies between views, devices and slices.

use smallvec::SmallVec;

use super::elements::Order;
use super::{AsElements, AsElementsMut, Elements, Matrix, MatrixMut, MatrixRef, VectorMut, VectorRef};
use super::{Batch, BatchMut, BatchRef};
use crate::error::{Result, ensure, error};
use crate::lower::Call;
use crate::op::{Axis, Copy, Fill, Op};
use crate::runtime::{Buffer, Bytes, Queue, copy_across};
use crate::scalar::Element;

const COL_MAJOR: Order = [0, 1, 2];
const ROW_MAJOR: Order = [1, 0, 2];

/// Copies the elements of `from` into `to`, whatever their strides, layouts, devices and back ends.
///
/// `queue` belongs to the device of either one. Within one device, and between CUDA devices, the copy is enqueued
/// and nobody waits. Between back ends the call waits for `from`.
///
/// ```
/// use syclone::{Device, Matrix, Queue};
///
/// let (here, there) = (Queue::new(&Device::host())?, Queue::new(&Device::preferred()?)?);
/// let a = Matrix::from_row_major(&here, [2, 2], &[1, 2, 3, 4])?;
/// let mut b = Matrix::zeros(&there, [2, 3])?;
/// syclone::copy(&there, a.t(), &mut b.block_mut(.., 1..)?)?;
/// assert_eq!(b.to_row_major_vec(&there)?, [0, 1, 3, 0, 2, 4]);
/// # Ok::<(), syclone::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes differ, `from` is conjugated, or `queue` belongs to neither device.
pub fn copy<T: Element>(queue: &Queue, from: impl AsElements<T>, to: &mut impl AsElementsMut<T>) -> Result<()> {
    let (from, to) = (from.as_elements(), to.as_elements_mut().0);
    let run = || {
        ensure!(from.extents == to.extents, "the source has {} and the destination {}", from.size(), to.size());
        ensure!(!from.conj, "the source is conjugated, which a plain copy cannot apply");
        let (source, target) = (&from.storage.device, &to.storage.device);
        if source == target {
            return rearrange(queue, "copy", from, to);
        }
        let ours = queue.device();
        ensure!(ours == source || ours == target, WrongDevice, "the copy is from {source} to {target}, not on {ours}");
        let order = to.order();
        read_packed(queue, "copy", from, order, |from| {
            write_packed(queue, "copy", to, order, |bytes| copy_across(queue, from, bytes, to.len() * size_of::<T>()))
        })
    };
    run().map_err(|error| error.during("copy"))
}

/// Sets every element of `to` to `value`.
///
/// # Errors
///
/// If `to` belongs to another device.
pub fn fill<T: Element>(queue: &Queue, value: T, to: &mut impl AsElementsMut<T>) -> Result<()> {
    let to = to.as_elements_mut().0;
    Call::run(queue, "fill", |call| {
        let at = to.bind_as(call, true);
        // An element that is not itself a unit is filled one unit of it at a time.
        let unit = Copy::unit_of(size_of::<T>());
        let scale = (size_of::<T>() / unit) as isize;
        let axes = to.axes_to(&to).map(|axis| Axis { from: axis.to * scale, to: axis.to * scale, ..axis });
        let parts = bytemuck::bytes_of(&value).chunks(unit).enumerate();
        let fill = |(index, part)| Op::Fill(Fill::over(Copy::new(unit, &axes, at, at.add(index * unit)), part));
        Ok(parts.map(fill).collect::<SmallVec<Op, 1>>())
    })
}

/// Copies within one device. The caller has borrowed `to` mutably.
fn rearrange<T: Element>(queue: &Queue, name: &'static str, from: Elements<'_, T>, to: Elements<'_, T>) -> Result<()> {
    Call::run(queue, name, |call| {
        Ok(Op::Copy(Copy::new(size_of::<T>(), &from.axes_to(&to), from.bind_as(call, false), to.bind_as(call, true))))
    })
}

/// Lends `read` the elements as one run in `order`, packing them on their own device first if they are not.
fn read_packed<T: Element>(
    queue: &Queue,
    name: &'static str,
    from: Elements<'_, T>,
    order: Order,
    read: impl FnOnce(Bytes<'_>) -> Result<()>,
) -> Result<()> {
    queue.refuse_if_recording(name)?;
    if from.is_packed(order) {
        return read(Bytes { storage: from.storage, offset: from.first });
    }
    let queue = queue.or_new_on(&from.storage.device)?;
    let packed = Buffer::for_overwrite(&queue, from.len())?;
    rearrange(&queue, name, from, Elements::packed(&packed, from.extents, order))?;
    read(Bytes { storage: &packed.storage, offset: 0 })
}

/// The reverse of [`read_packed`]. The caller has borrowed `to` mutably.
fn write_packed<T: Element>(
    queue: &Queue,
    name: &'static str,
    to: Elements<'_, T>,
    order: Order,
    write: impl FnOnce(Bytes<'_>) -> Result<()>,
) -> Result<()> {
    queue.refuse_if_recording(name)?;
    if to.is_packed(order) {
        return write(Bytes { storage: to.storage, offset: to.first });
    }
    let queue = queue.or_new_on(&to.storage.device)?;
    let packed = Buffer::for_overwrite(&queue, to.len())?;
    write(Bytes { storage: &packed.storage, offset: 0 })?;
    rearrange(&queue, name, Elements::packed(&packed, to.extents, order), to)
}

impl<T: Element> Elements<'_, T> {
    /// Checks a transfer to or from a slice of `len` elements.
    fn admit(&self, queue: &Queue, len: usize) -> Result<()> {
        ensure!(len == self.len(), "the slice has {len} elements, but the view has {}", self.len());
        self.storage.allocation.check_session(queue.session())
    }

    pub(crate) fn download(self, queue: &Queue, name: &'static str, order: Order, to: &mut [T]) -> Result<()> {
        self.admit(queue, to.len()).map_err(|error| error.during(name))?;
        let bytes = bytemuck::cast_slice_mut(to);
        read_packed(queue, name, self, order, |from| queue.download(name, from, bytes))?;
        if self.conj {
            // Only complex types are ever conjugated, and the sign is the top bit of the imaginary part.
            let sign = if cfg!(target_endian = "little") { size_of::<T>() - 1 } else { size_of::<T>() / 2 };
            bytes.chunks_exact_mut(size_of::<T>()).for_each(|element| element[sign] ^= 0x80);
        }
        Ok(())
    }

    pub(crate) fn collect(self, queue: &Queue, name: &'static str, order: Order) -> Result<Vec<T>> {
        let mut values = bytemuck::allocation::try_zeroed_vec(self.len())
            .map_err(|()| error!(OutOfMemory, "the host cannot hold {}", self.size()).during(name))?;
        self.download(queue, name, order, &mut values)?;
        Ok(values)
    }

    /// The caller has borrowed these elements mutably.
    fn upload(self, queue: &Queue, name: &'static str, order: Order, from: &[T]) -> Result<()> {
        self.admit(queue, from.len()).map_err(|error| error.during(name))?;
        write_packed(queue, name, self, order, |to| queue.upload(name, bytemuck::cast_slice(from), to))
    }
}

/// Gives views their transfers to and from slices, in one order of elements.
macro_rules! slice_transfers {
    ($order:ident, $in_order:literal, $to_vec:ident, $to_slice:ident, $from_slice:ident;
     read $($readable:ty),+; write $($writable:ty),+) => {
        $(impl<T: Element> $readable {
            #[doc = concat!("Waits for the elements, and returns them", $in_order, ".")]
            ///
            /// # Errors
            ///
            /// If `queue` belongs to another device or is recording, or if the device has failed.
            pub fn $to_vec(&self, queue: &Queue) -> Result<Vec<T>> {
                self.as_elements().collect(queue, stringify!($to_vec), $order)
            }

            #[doc = concat!("Waits for the elements, and copies them into `to`", $in_order, ".")]
            ///
            /// # Errors
            ///
            #[doc = concat!("If the lengths differ, and as for [`", stringify!($to_vec), "`](Self::", stringify!($to_vec), ").")]
            pub fn $to_slice(&self, queue: &Queue, to: &mut [T]) -> Result<()> {
                self.as_elements().download(queue, stringify!($to_slice), $order, to)
            }
        })+

        $(impl<T: Element> $writable {
            #[doc = concat!("Overwrites the elements from `from`", $in_order, ". ")]
            /// The call is finished with `from` when it returns.
            ///
            /// # Errors
            ///
            /// If the lengths differ, or `queue` belongs to another device or is recording.
            pub fn $from_slice(&mut self, queue: &Queue, from: &[T]) -> Result<()> {
                self.as_elements_mut().0.upload(queue, stringify!($from_slice), $order, from)
            }
        })+
    };
}

slice_transfers! {
    COL_MAJOR, "", to_vec, copy_to_slice, copy_from_slice;
    read Buffer<T>, VectorRef<'_, T>, VectorMut<'_, T>; write Buffer<T>, VectorMut<'_, T>
}
slice_transfers! {
    ROW_MAJOR, ", row after row", to_row_major_vec, copy_to_row_major, copy_from_row_major;
    read Matrix<T>, MatrixRef<'_, T>, MatrixMut<'_, T>, Batch<T>, BatchRef<'_, T>, BatchMut<'_, T>;
    write Matrix<T>, MatrixMut<'_, T>, Batch<T>, BatchMut<'_, T>
}
slice_transfers! {
    COL_MAJOR, ", column after column", to_col_major_vec, copy_to_col_major, copy_from_col_major;
    read Matrix<T>, MatrixRef<'_, T>, MatrixMut<'_, T>, Batch<T>, BatchRef<'_, T>, BatchMut<'_, T>;
    write Matrix<T>, MatrixMut<'_, T>, Batch<T>, BatchMut<'_, T>
}
