//! Where one domain's elements lie in an operand.

use crate::error::{Result, ensure, error};
use crate::op::fft::Strides;

/// The place of each element of a signal or a spectrum, in elements of that domain.
///
/// Element `[i, j]` of member `b` of the batch is at `offset + b * distance + i * strides[0] + j * strides[1]`.
/// Strides and the distance may be negative. The default is row-major and packed.
///
/// ```
/// use syclone::{Device, fft};
///
/// // The columns of a row-major 64 x 10 array, as a batch of ten transforms.
/// let columns = fft::Layout::strided([10]).distance(1);
/// let plan = fft::complex::<f32>([64]).batch(10).signal_layout(columns).plan(&Device::preferred()?)?;
/// assert_eq!(plan.signal_len(), 640);
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Layout {
    offset: usize,
    strides: Option<PerDimension<isize>>,
    distance: Option<isize>,
}

/// A shape or its strides, as given. The count is checked when a plan is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PerDimension<T> {
    pub count: usize,
    /// Padded in front with ones.
    pub values: [T; 3],
}

impl<T: Copy + From<u8>> PerDimension<T> {
    pub fn new(given: &[T]) -> Self {
        let mut values = [T::from(1); 3];
        values.iter_mut().rev().zip(given.iter().rev()).for_each(|(value, given)| *value = *given);
        Self { count: given.len(), values }
    }

    pub fn as_slice(&self) -> &[T] {
        &self.values[3 - self.count.min(3)..]
    }
}

/// A [`Layout`] that has been checked against a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Placement {
    pub offset: usize,
    pub strides: Strides,
    /// The least length of an operand.
    pub len: usize,
}

impl Layout {
    /// One stride for each dimension.
    pub fn strided(strides: impl AsRef<[isize]>) -> Self {
        Self { strides: Some(PerDimension::new(strides.as_ref())), ..Self::default() }
    }

    /// Sets the index of the first element, which is 0 by default.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// Sets the step from one member of a batch to the next. By default it is the greatest length times stride.
    pub fn distance(self, distance: isize) -> Self {
        Self { distance: Some(distance), ..self }
    }

    /// Checks the layout of the `name`d domain, whose elements have `size` bytes. `lens` multiply without overflow.
    pub(super) fn place(
        &self,
        name: &str,
        rank: usize,
        lens: [usize; 4],
        size: usize,
        default: Strides,
    ) -> Result<Placement> {
        let too_large = || error!(InvalidArgument, "the {name}'s layout reaches past any possible buffer");
        let mut strides = default;
        if let Some(given) = self.strides {
            ensure!(given.count == rank, "the {name} has {} strides, but the shape has {rank} dimensions", given.count);
            strides[4 - rank..].copy_from_slice(given.as_slice());
            let extents = (4 - rank..4).map(|axis| strides[axis].saturating_abs().saturating_mul(lens[axis] as isize));
            strides[0] = extents.fold(1, isize::max);
        }
        strides[0] = self.distance.unwrap_or(strides[0]);
        let strides = std::array::from_fn(|axis| if lens[axis] > 1 { strides[axis] } else { 0 });

        let mut axes = [0, 1, 2, 3];
        axes.sort_unstable_by_key(|&axis| strides[axis].unsigned_abs());
        let (mut below, mut above) = (0u128, 0u128);
        for axis in axes.into_iter().filter(|&axis| lens[axis] > 1) {
            let (stride, spanned) = (strides[axis], below + above + 1);
            ensure!(
                stride.unsigned_abs() as u128 >= spanned,
                "the {name} overlaps itself: its {} {stride} does not clear the {spanned} element(s) that the smaller \
                 strides span",
                if axis == 0 { "distance" } else { "stride" }
            );
            *(if stride < 0 { &mut below } else { &mut above }) +=
                stride.unsigned_abs() as u128 * (lens[axis] as u128 - 1);
        }
        let offset = self.offset;
        ensure!(below <= offset as u128, "the {name}'s negative strides go back {below} elements from offset {offset}");
        let len = usize::try_from(offset as u128 + above + 1).map_err(|_| too_large())?;
        isize::try_from(len.saturating_mul(size)).map_err(|_| too_large())?;
        Ok(Placement { offset, strides, len: if lens[0] == 0 { 0 } else { len } })
    }
}
