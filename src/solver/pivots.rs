//! Row swaps that are known to be in range.

use crate::error::{Result, ensure, error};
use crate::lower::Call;
use crate::op::{Matrix, Vector};
use crate::runtime::{Buffer, Queue, byte_count};

/// The row swaps of an LU factorisation, or of each member of a batch.
///
/// As in LAPACK they count from 1, and entry `i` names the row that was swapped with row `i + 1`. Only
/// [`getrf`](super::getrf) and a checked import can set them, so they are always in range.
///
/// ```
/// use syclone::solver::{self, Form, Pivots};
/// use syclone::{Buffer, Device, Matrix, Queue};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let mut a = Matrix::from_row_major(&queue, [2, 2], &[0.0, 2.0, 4.0, 1.0])?;
/// let (mut pivots, mut b) = (Pivots::new(&queue, a.shape())?, Buffer::from_slice(&queue, &[4.0, 6.0])?);
/// let status = solver::getrf(&queue, &mut a, &mut pivots)?;
/// solver::getrs(&queue, Form::Plain, &a, &pivots, &mut b)?; // nothing has waited yet
/// status.check()?;
/// assert_eq!((pivots.to_vec(&queue)?, b.to_vec(&queue)?), (vec![2, 2], vec![1.0, 2.0]));
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Debug)]
pub struct Pivots {
    pub(super) swaps: Buffer<i32>,
    /// Swaps for each member.
    len: usize,
    rows: usize,
    count: usize,
}

impl Pivots {
    /// Room for the swaps of a matrix of `[rows, cols]`. At first they swap nothing.
    ///
    /// # Errors
    ///
    /// If memory runs out, `rows` reaches 2³¹, or a graph is being recorded.
    pub fn new(queue: &Queue, shape: [usize; 2]) -> Result<Self> {
        Self::for_batch(queue, 1, shape)
    }

    /// As [`new`](Self::new), for `count` matrices.
    ///
    /// # Errors
    ///
    /// As for `new`.
    pub fn for_batch(queue: &Queue, count: usize, shape: [usize; 2]) -> Result<Self> {
        let make = || {
            // The device refuses a size that is too large before the host tries to hold it.
            let mut pivots = Self::for_overwrite(queue, count, shape)?;
            let own_rows: Vec<i32> = (1..=pivots.len as i32).cycle().take(pivots.swaps.len()).collect();
            pivots.swaps.copy_from_slice(queue, &own_rows).map(|()| pivots)
        };
        make().map_err(|error| error.during("Pivots::new"))
    }

    /// Swaps that the caller sets before anything reads them.
    pub(super) fn for_overwrite(queue: &Queue, count: usize, [rows, cols]: [usize; 2]) -> Result<Self> {
        ensure!(i32::try_from(rows).is_ok(), Unsupported, "{rows} rows are past the limit of 2^31 - 1");
        let len = rows.min(cols);
        let swaps = Buffer::for_overwrite(queue, byte_count::<i32>(&[count, len])? / size_of::<i32>())?;
        Ok(Self { swaps, len, rows, count })
    }

    /// Imports LAPACK's `ipiv` of `count` matrices of `[rows, cols]`, one after another.
    ///
    /// # Errors
    ///
    /// If the length is wrong, or an entry names a row before its own or past the last.
    pub fn from_slice(queue: &Queue, count: usize, shape: [usize; 2], swaps: &[i32]) -> Result<Self> {
        let make = || {
            let ([rows, cols], found) = (shape, swaps.len());
            let len = rows.min(cols);
            ensure!(
                count.checked_mul(len) == Some(found),
                "{count} matrices of {rows}x{cols} do not have {found} pivots"
            );
            let is_bad = |&(index, &swap): &(usize, &i32)| !(index % len + 1..=rows).contains(&(swap.max(0) as usize));
            if let Some((index, swap)) = swaps.iter().enumerate().find(is_bad) {
                return Err(error!(
                    InvalidArgument,
                    "entry {index} is {swap}, but must be from {} to {rows}",
                    index % len + 1
                ));
            }
            let mut pivots = Self::for_overwrite(queue, count, shape)?;
            pivots.swaps.copy_from_slice(queue, swaps).map(|()| pivots)
        };
        make().map_err(|error| error.during("Pivots::from_slice"))
    }

    /// Waits, and gives LAPACK's `ipiv` of each member, one after another.
    ///
    /// # Errors
    ///
    /// As for [`Buffer::to_vec`].
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<i32>> {
        self.swaps.to_vec(queue)
    }

    /// Checks that these suit `count` members of `a`, or with `any_width`, any matrices with as many rows.
    fn check(&self, a: &Matrix, any_width: bool, counts: [usize; 2]) -> Result<(usize, usize)> {
        let Self { len, rows, count, .. } = *self;
        let fits = rows == a.rows && (any_width || len == a.rows.min(a.cols));
        ensure!(fits, "the pivots are {len} swaps among {rows} rows, which does not suit a {} matrix", a.size());
        ensure!(counts.contains(&count), "the pivots are for {count} matrices, but the batch has {}", counts[0]);
        Ok((len, if count == 1 { 0 } else { len }))
    }

    pub(super) fn bind<'a>(&'a self, call: &mut Call<'a>, a: &Matrix, any_width: bool, count: usize) -> Result<Vector> {
        let (len, step) = self.check(a, any_width, [count, 1])?;
        Ok(Vector { len, step, ..self.swaps.view().bind(call) })
    }

    pub(super) fn bind_mut<'a>(&'a mut self, call: &mut Call<'a>, a: &Matrix, count: usize) -> Result<Vector> {
        let (len, step) = self.check(a, false, [count; 2])?;
        Ok(Vector { len, step, ..self.swaps.view_mut().bind(call) })
    }
}
