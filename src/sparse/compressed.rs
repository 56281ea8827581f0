//! Checks, sorts and compresses entries on the host.

use crate::error::{Result, ensure, error};
use crate::scalar::{Numeric, Scalar};

mod sealed {
    pub trait Sealed {}
    impl Sealed for i32 {}
    impl Sealed for i64 {}
}

/// The type of a sparse matrix's indices: `i32` or `i64`. The narrower one is faster.
pub trait Index: Numeric + Ord + Into<i64> + TryFrom<usize> + sealed::Sealed {}

impl Index for i32 {}
impl Index for i64 {}

/// `index` must be known to be in range.
pub(super) fn position(index: impl Index) -> usize {
    index.into() as usize
}

fn narrow<I: Index>(count: usize, what: &str) -> Result<I> {
    I::try_from(count)
        .map_err(|_| error!(InvalidArgument, "{count} {what} are too many for {} indices", I::DTYPE.name()))
}

fn zeros<V: bytemuck::Zeroable>(len: usize) -> Result<Vec<V>> {
    bytemuck::allocation::try_zeroed_vec(len)
        .map_err(|()| error!(OutOfMemory, "the host cannot hold {len} rows or entries"))
}

/// Checks that each of the indices `name` is below `limit`.
pub(super) fn check_range<I: Index>(name: &str, indices: &[I], limit: usize) -> Result<()> {
    let is_outside = |&index: &I| !usize::try_from(index.into()).is_ok_and(|index| index < limit);
    match indices.iter().position(is_outside) {
        Some(at) => {
            Err(error!(InvalidArgument, "{name}[{at}] is {:?}, but must be from 0 to below {limit}", indices[at]))
        }
        None => Ok(()),
    }
}

/// Compressed rows whose offsets and columns are in range.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, T, I> {
    pub offsets: &'a [I],
    pub columns: &'a [I],
    pub values: &'a [T],
}

impl<'a, T: Scalar, I: Index> Rows<'a, T, I> {
    pub fn checked([m, n]: [usize; 2], offsets: &'a [I], columns: &'a [I], values: &'a [T]) -> Result<Self> {
        let (found, entries) = (offsets.len(), values.len());
        narrow::<I>(m, "rows").and(narrow::<I>(n, "columns"))?;
        ensure!(found.checked_sub(1) == Some(m), "there are {found} offsets, but {m} rows need one more than that");
        ensure!(
            columns.len() == entries,
            "there are {} columns and {entries} values, but they must be equal",
            columns.len()
        );
        let ends: [i64; 2] = [offsets[0].into(), offsets[m].into()];
        ensure!(
            ends == [0, entries as i64],
            "the offsets run from {} to {}, but must run from 0 to {entries}",
            ends[0],
            ends[1]
        );
        if let Some(row) = offsets.windows(2).position(|pair| pair[0] > pair[1]) {
            return Err(error!(InvalidArgument, "offsets[{}] is less than the offset before it", row + 1));
        }
        check_range("columns", columns, n).map(|()| Self { offsets, columns, values })
    }

    pub fn spans(self) -> impl Iterator<Item = std::ops::Range<usize>> + Clone {
        self.offsets.windows(2).map(|pair| position(pair[0])..position(pair[1]))
    }

    pub fn entries(self) -> impl Iterator<Item = (usize, usize, T)> + Clone {
        self.spans()
            .enumerate()
            .flat_map(move |(i, span)| span.map(move |at| (i, position(self.columns[at]), self.values[at])))
    }

    /// Whether the columns of each row are strictly ascending.
    pub fn is_canonical(self) -> bool {
        self.spans().all(|span| self.columns[span].is_sorted_by(|a, b| a < b))
    }

    /// Whether most rows are the row before, moved one column on.
    pub fn is_stencil(self) -> bool {
        let columns = self.spans().map(|span| self.columns[span].iter().map(|&column| position(column)));
        let shifted = columns.clone().zip(columns.skip(1)).filter(|(a, b)| a.clone().map(|j| j + 1).eq(b.clone()));
        4 * shifted.count() > 3 * self.offsets.len()
    }

    /// The first row whose diagonal entry is zero or absent. The rows must be canonical.
    pub fn first_zero_pivot(self) -> Option<usize> {
        self.spans().enumerate().position(|(i, span)| {
            let found = self.columns[span.clone()].binary_search_by_key(&i, |&column| position(column));
            !found.is_ok_and(|at| !self.values[span.start + at].is_zero())
        })
    }
}

/// Owned, canonical rows.
pub(super) struct Compressed<T, I> {
    pub offsets: Vec<I>,
    pub columns: Vec<I>,
    pub values: Vec<T>,
}

impl<T: Scalar, I: Index> Compressed<T, I> {
    /// Sorts entries that are in range. Those at one place are added, in the order given.
    pub fn new([m, n]: [usize; 2], entries: impl Iterator<Item = (usize, usize, T)> + Clone) -> Result<Self> {
        narrow::<I>(m, "rows").and(narrow::<I>(n, "columns"))?;
        let mut next = zeros::<usize>(m + 1)?;
        entries.clone().for_each(|(i, ..)| next[i + 1] += 1);
        (0..m).for_each(|i| next[i + 1] += next[i]);
        let mut placed = zeros::<(usize, T)>(next[m])?;
        entries.for_each(|(i, j, value)| {
            placed[next[i]] = (j, value);
            next[i] += 1;
        });
        let mut this = Self {
            offsets: zeros(m + 1)?,
            columns: Vec::with_capacity(placed.len()),
            values: Vec::with_capacity(placed.len()),
        };
        for i in 0..m {
            let row = &mut placed[i.checked_sub(1).map_or(0, |before| next[before])..next[i]];
            row.sort_by_key(|entry| entry.0);
            for same in row.chunk_by(|a, b| a.0 == b.0) {
                this.columns.push(narrow(same[0].0, "columns")?);
                this.values.push(same[1..].iter().fold(same[0].1, |sum, entry| sum + entry.1));
            }
            this.offsets[i + 1] = narrow(this.values.len(), "entries")?;
        }
        Ok(this)
    }

    pub fn rows(&self) -> Rows<'_, T, I> {
        Rows { offsets: &self.offsets, columns: &self.columns, values: &self.values }
    }
}
