//! Strided copies and fills, which know nothing of types.

use super::{Matrix, Ptr, Vector};

/// One dimension of a transfer. Strides count units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub len: usize,
    pub from: isize,
    pub to: isize,
}

impl Axis {
    const SINGLE: Self = Self { len: 1, from: 1, to: 1 };
}

/// Copies up to four dimensions. `from` and `to` point at the logically first element.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Copy {
    /// Bytes moved as one: 1, 2, 4, 8 or 16. Both pointers are aligned to it.
    pub unit: usize,
    /// Merged where possible and ordered by the destination's stride, innermost first. Unused axes have length 1.
    pub axes: [Axis; 4],
    pub from: Ptr,
    pub to: Ptr,
}

impl Copy {
    /// Copies elements of `size` bytes along `axes`, whose strides count elements.
    ///
    /// There may be four axes if `size` is itself a unit, and otherwise three.
    pub fn new(size: usize, axes: &[Axis], from: Ptr, to: Ptr) -> Self {
        let unit = Self::unit_of(size);
        let parts = (size / unit) as isize;
        let mut sorted: smallvec::SmallVec<Axis, 5> = axes
            .iter()
            .filter(|axis| axis.len != 1)
            .map(|axis| Axis { len: axis.len, from: axis.from.wrapping_mul(parts), to: axis.to.wrapping_mul(parts) })
            .chain((parts != 1).then_some(Axis { len: parts as usize, ..Axis::SINGLE }))
            .collect();
        sorted.sort_unstable_by_key(|axis| axis.to.unsigned_abs());
        sorted.dedup_by(|outer, inner| {
            let continues =
                |inner_stride: isize, outer_stride| inner_stride.checked_mul(inner.len as isize) == Some(outer_stride);
            let merge = continues(inner.from, outer.from) && continues(inner.to, outer.to);
            if merge {
                inner.len *= outer.len;
            }
            merge
        });
        let mut axes = [Axis::SINGLE; 4];
        axes[..sorted.len()].copy_from_slice(&sorted);
        Self { unit, axes, from, to }
    }

    /// The largest unit that elements of `size` bytes are made of.
    pub fn unit_of(size: usize) -> usize {
        1 << size.trailing_zeros().min(4)
    }

    pub fn bytes(bytes: usize, from: Ptr, to: Ptr) -> Self {
        let mut axes = [Axis::SINGLE; 4];
        axes[0].len = bytes;
        Self { unit: 1, axes, from, to }
    }

    pub fn vectors(size: usize, batch: usize, from: &Vector, to: &Vector) -> Self {
        let axes = [
            Axis { len: to.len, from: from.inc, to: to.inc },
            Axis { len: batch, from: from.step as isize, to: to.step as isize },
        ];
        Self::new(size, &axes, from.first(size), to.first(size))
    }

    /// Copies the stored values: `from.conj` is not applied.
    pub fn matrices(size: usize, batch: usize, from: &Matrix, to: &Matrix) -> Self {
        let (source, target) = (from.strides(), to.strides());
        let axes = [
            Axis { len: to.rows, from: source[0], to: target[0] },
            Axis { len: to.cols, from: source[1], to: target[1] },
            Axis { len: batch, from: from.step as isize, to: to.step as isize },
        ];
        Self::new(size, &axes, from.at, to.at)
    }

    pub fn is_empty(&self) -> bool {
        self.axes.iter().any(|axis| axis.len == 0)
    }

    /// The number of bytes, if source and destination are each one ascending run.
    pub fn contiguous_bytes(&self) -> Option<usize> {
        let [inner, next, ..] = self.axes;
        (inner.from == 1 && inner.to == 1 && next.len == 1).then_some(inner.len * self.unit)
    }
}

/// Writes one value to every element of up to four dimensions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fill {
    /// The first `unit` bytes are the value.
    pub value: [u8; 16],
    pub unit: usize,
    /// As in [`Copy`]; `from` equals `to`.
    pub axes: [Axis; 4],
    pub to: Ptr,
}

impl Fill {
    /// Fills the destination of `copy`, repeating `value` in each of its units.
    pub fn over(copy: Copy, value: &[u8]) -> Self {
        let mut padded = [0; 16];
        padded[..value.len()].copy_from_slice(value);
        Self { value: padded, unit: copy.unit, axes: copy.axes.map(|axis| Axis { from: axis.to, ..axis }), to: copy.to }
    }

    pub fn zero(bytes: usize, to: Ptr) -> Self {
        Self::over(Copy::bytes(bytes, to, to), &[])
    }

    pub fn is_empty(&self) -> bool {
        self.axes.iter().any(|axis| axis.len == 0)
    }

    /// The byte to write and how many times, if this is a plain `memset`.
    pub fn as_memset(&self) -> Option<(u8, usize)> {
        let [inner, next, ..] = self.axes;
        let uniform = self.value[..self.unit].iter().all(|&byte| byte == self.value[0]);
        (uniform && inner.to == 1 && next.len == 1).then_some((self.value[0], inner.len * self.unit))
    }
}
