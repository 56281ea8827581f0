//! A few neighbouring columns of a stored matrix, which one pass over the vectors can serve together.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use crate::cpu::simd::sweep;
use crate::cpu::{Field, HostMemory};
use crate::kernels::lanes::each_lane;
use crate::kernels::level2::Columns;
use crate::op::blas::{Shaped, Structure};
use crate::op::{Diag, Ptr, Uplo};

/// A column-major matrix in host memory.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    memory: HostMemory<'a>,
    at: Ptr,
    pub columns: Columns,
    pub structure: Structure,
}

impl<'a> Stored<'a> {
    #[inline]
    pub fn new(memory: HostMemory<'a>, a: &Shaped) -> Self {
        Self { memory, at: a.matrix.at, columns: a.columns(), structure: a.structure }
    }

    /// The rows of column `j` that are stored, and the place of the first.
    #[inline(always)]
    fn place<T>(&self, j: usize) -> (Range<usize>, Ptr) {
        let rows = self.columns.held(j);
        let start = if rows.is_empty() { 0 } else { self.columns.offset(rows.start, j) };
        (rows, self.at.add(start * size_of::<T>()))
    }

    #[inline(always)]
    pub fn column_mut<T: Field>(&self, j: usize) -> (Range<usize>, &'a mut [T]) {
        let (rows, at) = self.place::<T>(j);
        (rows.clone(), self.memory.slice_mut(at, rows.len()))
    }

    #[inline(always)]
    fn column<T: Field>(&self, j: usize) -> Column<'a, T> {
        let (rows, at) = self.place::<T>(j);
        let values = self.memory.slice::<T>(at, rows.len());
        let (diagonal, first, values) = match self.structure.uplo() {
            None => (T::zero(), rows.start, values),
            Some(Uplo::Lower) => (values[0], j + 1, &values[1..]),
            Some(Uplo::Upper) => (values[values.len() - 1], rows.start, &values[..values.len() - 1]),
        };
        Column { diagonal, first, values }
    }

    /// Whether it is general, and stores every element.
    #[inline(always)]
    pub fn is_whole(&self) -> bool {
        let Columns { rows, cols, lower, upper, .. } = self.columns;
        self.structure == Structure::General && lower + 1 >= rows && upper + 1 >= cols
    }

    /// Neighbouring columns of a matrix that [is whole](Self::is_whole).
    #[inline(always)]
    pub fn whole_columns<T: Field, const C: usize>(&self, first: usize) -> [&'a [T]; C] {
        let Columns { rows, corner, pitch, .. } = self.columns;
        // The gaps between them may belong to the output.
        each_lane(
            #[inline(always)]
            |c| self.memory.slice(self.at.add((corner + (first + c) * pitch) * size_of::<T>()), rows),
        )
    }

    pub fn has_unit_diagonal(&self) -> bool {
        matches!(self.structure, Structure::Triangular(_, Diag::Unit))
    }

    /// About how many elements are stored.
    #[inline]
    pub fn len(&self) -> usize {
        self.columns.cols.saturating_mul(self.columns.held(self.columns.cols / 2).len())
    }

    /// What a pass costs, counted in elements. Finding its way round a column takes it as long as some dozens do.
    #[inline]
    pub fn work(&self) -> usize {
        self.len().saturating_add(self.columns.cols.saturating_mul(32))
    }

    /// The block of a general matrix that has all that is stored in these rows, or if `transposed` in these columns,
    /// and its range in the other direction. `None` if nothing is.
    pub fn block(&self, own: Range<usize>, transposed: bool) -> Option<(Self, Range<usize>)> {
        let Columns { rows, cols, lower, upper, corner, pitch, .. } = self.columns;
        let [before, after, len] = if transposed { [upper, lower, rows] } else { [lower, upper, cols] };
        let other = own.start.saturating_sub(before)..len.min(own.end + after);
        let [rows, cols] = if transposed { [&other, &own] } else { [&own, &other] };
        let columns = (!own.is_empty() && !other.is_empty()).then(|| Columns {
            rows: rows.len(),
            cols: cols.len(),
            lower: lower + cols.start - rows.start,
            upper: upper + rows.start - cols.start,
            corner: corner + rows.start + cols.start * pitch,
            ..self.columns
        })?;
        Some((Self { columns, ..*self }, other))
    }

    /// A triangle or its transpose, if it has so few diagonals that panels do not pay.
    #[inline(always)]
    pub fn narrow_band<T: Field>(&self, transposed: bool) -> Option<NarrowBand<'a, T>> {
        let Columns { cols, lower, upper, corner, pitch, bend, .. } = self.columns;
        let width = lower.max(upper);
        (width * size_of::<T::Part>() <= NARROW_BYTES && bend == 0 && cols > 0).then(|| NarrowBand {
            corner: self.memory.pointer(self.at.add(corner * size_of::<T>()), (cols - 1) * (pitch + 1) + 1),
            memory: PhantomData,
            order: cols,
            is_lower: (self.structure.uplo() == Some(Uplo::Lower)) != transposed,
            width,
            down: pitch + 1,
            across: if transposed { 1 } else { pitch },
        })
    }

    /// The columns of one of `shares` parts that have about as many elements each.
    pub fn share(&self, share: usize, shares: usize) -> Range<usize> {
        let Columns { cols, lower, upper, .. } = self.columns;
        let start = |share: usize| {
            let before = share as f64 / shares as f64;
            let fraction = match self.structure.uplo() {
                Some(Uplo::Upper) if upper == cols => before.sqrt(),
                Some(Uplo::Lower) if lower == cols => 1.0 - (1.0 - before).sqrt(),
                _ => before,
            };
            ((fraction * cols as f64) as usize).next_multiple_of(WIDTH).min(cols)
        };
        start(share)..start(share + 1)
    }
}

const NARROW_BYTES: usize = 96;

/// A triangle with `width` diagonals beside its main one.
pub(super) struct NarrowBand<'a, T> {
    /// Not a slice, since the gaps between the columns may belong to the output.
    corner: *const T,
    memory: PhantomData<&'a T>,
    order: usize,
    is_lower: bool,
    width: usize,
    /// From one element of the diagonal to the next, and from one of a row to the next.
    down: usize,
    across: usize,
}

impl<T: Field> NarrowBand<'_, T> {
    /// The product of `x` with row `i` without its diagonal element, and that element.
    #[inline(always)]
    pub fn row(&self, i: usize, x: &[T]) -> (T, T) {
        assert!(i < self.order && x.len() == self.order);
        // SAFETY: each place below is that of a stored element of row `i`. Those lie between the ends of the diagonal,
        // whose bounds `narrow_band` checked, and nothing writes them.
        let value = |at: usize| unsafe { *self.corner.add(at) };
        let (diagonal, mut sum) = (i * self.down, T::zero());
        // The nearest element comes last, since a solve has only just found it.
        if self.is_lower {
            let mut at = diagonal - self.width.min(i) * self.across;
            for &x in &x[i.saturating_sub(self.width)..i] {
                (sum, at) = (value(at).times_plus(x, sum), at + self.across);
            }
        } else {
            let later = &x[i + 1..x.len().min(i + 1 + self.width)];
            let mut at = diagonal + later.len() * self.across;
            for &x in later.iter().rev() {
                (sum, at) = (value(at).times_plus(x, sum), at - self.across);
            }
        }
        (sum, value(diagonal))
    }
}

/// How many columns a panel has, unless too few are left.
pub(super) const WIDTH: usize = 4;

#[derive(Clone, Copy)]
struct Column<'a, T> {
    /// Zero in a general matrix, where it is among the values.
    diagonal: T,
    /// The row of the first value.
    first: usize,
    values: &'a [T],
}

/// Columns in two parts: a body of the rows that all have, and the few elements above and below it, at their edges.
pub(super) struct Panel<'a, T, const C: usize> {
    columns: [Column<'a, T>; C],
    body: Range<usize>,
}

impl<'a, T: Field, const C: usize> Panel<'a, T, C> {
    #[inline(always)]
    pub fn new(a: &Stored<'a>, first: usize) -> Self {
        let columns: [Column<'a, T>; C] = each_lane(
            #[inline(always)]
            |c| a.column(first + c),
        );
        let (start, end) = (columns[C - 1].first, columns[0].first + columns[0].values.len());
        Self { columns, body: start..end.max(start) }
    }

    #[inline(always)]
    pub fn diagonal(&self, c: usize) -> T {
        self.columns[c].diagonal
    }

    /// As [`sweep`], for the body and whole vectors.
    #[inline(always)]
    pub fn body<S: Simd, const ADD: bool, const DOT: bool>(
        &self,
        simd: S,
        factors: [T; C],
        y: &mut [T],
        x: &[T],
        conj: bool,
    ) -> [T; C] {
        let Range { start, end } = self.body;
        if start == end {
            return [T::zero(); C];
        }
        let columns = each_lane(
            #[inline(always)]
            |c| &self.columns[c].values[start - self.columns[c].first..][..end - start],
        );
        let (y, x) = (if ADD { &mut y[start..] } else { y }, if DOT { &x[start..] } else { x });
        sweep::<T, S, C, ADD, DOT>(simd, columns, factors, y, x, conj)
    }

    /// Calls `visit` with the row and the value of each element at the edges of column `c`.
    #[inline(always)]
    pub fn edges(&self, c: usize, mut visit: impl FnMut(usize, T)) {
        let Column { first, values, .. } = self.columns[c];
        // The first and last rows move on by at most one with each column, so these bounds unroll the loops.
        for index in (0..C - 1 - c).take_while(|&index| index < values.len() && first + index < self.body.start) {
            visit(first + index, values[index]);
        }
        for index in (self.body.end - first..).take(c).take_while(|&index| index < values.len()) {
            visit(first + index, values[index]);
        }
    }
}
