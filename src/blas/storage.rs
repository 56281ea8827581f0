//! Band and packed storage.

use crate::error::{Result, ensure, error};
use crate::lower::Call;
use crate::op::blas::{Shaped, Storage, Structure};
use crate::op::{self, Layout, Uplo};
use crate::scalar::Scalar;
use crate::view::{AsMatrix, AsVector, AsVectorMut};

/// A band matrix, of which only some diagonals are stored, as in BLAS and CBLAS.
///
/// Column-major storage has a column for each column, with element `(i, j)` in its row `upper + i - j`. Row-major
/// storage has a row for each row, with `(i, j)` in its column `lower + j - i`. The corners are never read.
///
/// ```
/// use syclone::blas::{self, Band};
/// use syclone::{Buffer, Device, Matrix, Queue};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let tridiagonal = Matrix::from_row_major(&queue, [3, 3], &[0.0, 2.0, -1.0, -1.0, 2.0, -1.0, -1.0, 2.0, 0.0])?;
/// let (x, mut y) = (Buffer::from_slice(&queue, &[1.0f64, 2.0, 3.0])?, Buffer::zeros(&queue, 3)?);
/// blas::gbmv(&queue, 1.0, Band::new(&tridiagonal, [3, 3], 1, 1), &x, 0.0, &mut y)?;
/// assert_eq!(y.to_vec(&queue)?, [0.0, 0.0, 4.0]);
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Band<M> {
    storage: M,
    shape: [usize; 2],
    lower: usize,
    upper: usize,
    transposed: bool,
    conj: bool,
}

impl<M> Band<M> {
    /// A matrix of `[rows, cols]` with `lower` diagonals below the main one and `upper` above.
    ///
    /// For a symmetric, Hermitian or triangular matrix, one of the two is zero. The routine checks the sizes.
    pub fn new(storage: M, shape: [usize; 2], lower: usize, upper: usize) -> Self {
        Self { storage, shape, lower, upper, transposed: false, conj: false }
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self { transposed: !self.transposed, ..self }
    }

    /// The complex conjugate.
    pub fn conj(self) -> Self {
        Self { conj: !self.conj, ..self }
    }

    /// The conjugate transpose.
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// Makes this an input of `call`. `structure` is given the triangle that is stored, unless the matrix is general.
    pub(super) fn bind<'a, T: Scalar>(
        &'a self,
        call: &mut Call<'a>,
        structure: Option<&dyn Fn(Uplo) -> Structure>,
    ) -> Result<Shaped>
    where
        M: AsMatrix<T>,
    {
        let (&Self { shape: [rows, cols], lower, upper, .. }, stored) =
            (self, self.storage.as_matrix_view().bind(call));
        let width = lower.saturating_add(upper).saturating_add(1);
        let [high, wide] = if stored.is_col_major() { [width, cols] } else { [rows, width] };
        let (found, layout) = (stored.size(), stored.layout);
        ensure!(
            stored.shape() == [high, wide],
            "the band is stored in {found}, but in {layout:?} it needs {high}x{wide}"
        );
        let one_sided = structure.is_none() || lower == 0 || upper == 0;
        ensure!(one_sided, "the band has {lower} diagonals below and {upper} above, but only one side may be stored");
        let band = Shaped {
            matrix: op::Matrix { rows, cols, conj: stored.conj ^ (self.conj && T::DTYPE.is_complex()), ..stored },
            storage: Storage::Band { lower, upper },
            structure: structure
                .map_or(Structure::General, |of| of(if upper == 0 { Uplo::Lower } else { Uplo::Upper })),
        };
        Ok(if self.transposed { band.t() } else { band })
    }
}

/// One triangle of a square matrix, stored without gaps in `n (n + 1) / 2` contiguous elements.
///
/// ```
/// use syclone::blas::{self, Packed};
/// use syclone::{Buffer, Device, Layout, Queue, Uplo};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let (x, mut triangle) = (Buffer::from_slice(&queue, &[1.0f64, 2.0])?, Buffer::zeros(&queue, 3)?);
/// blas::spr(&queue, 1.0, &x, Packed::new(&mut triangle, Uplo::Upper, Layout::RowMajor))?;
/// assert_eq!(triangle.to_vec(&queue)?, [1.0, 2.0, 4.0]);
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Packed<V> {
    storage: V,
    uplo: Uplo,
    layout: Layout,
    conj: bool,
}

impl<V> Packed<V> {
    /// The `uplo` triangle, column after column or row after row.
    pub fn new(storage: V, uplo: Uplo, layout: Layout) -> Self {
        Self { storage, uplo, layout, conj: false }
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self { uplo: self.uplo.flipped(), layout: self.layout.flipped(), ..self }
    }

    /// The complex conjugate, which can only be read.
    pub fn conj(self) -> Self {
        Self { conj: !self.conj, ..self }
    }

    /// The conjugate transpose, which can only be read.
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// Makes this an input of `call`.
    pub(super) fn bind<'a, T: Scalar>(
        &'a self,
        call: &mut Call<'a>,
        structure: impl Fn(Uplo) -> Structure,
    ) -> Result<Shaped>
    where
        V: AsVector<T>,
    {
        let mut a = unpack(self.storage.as_vector().bind(call), self.layout, structure(self.uplo))?;
        a.matrix.conj = self.conj && T::DTYPE.is_complex();
        Ok(a)
    }

    /// Makes this an output of `call`.
    pub(super) fn bind_mut<'a, T: Scalar>(
        &'a mut self,
        call: &mut Call<'a>,
        structure: impl Fn(Uplo) -> Structure,
    ) -> Result<Shaped>
    where
        V: AsVectorMut<T>,
    {
        ensure!(!(self.conj && T::DTYPE.is_complex()), "an output cannot be conjugated");
        unpack(self.storage.as_vector_mut().bind(call), self.layout, structure(self.uplo))
    }
}

fn unpack(stored: op::Vector, layout: Layout, structure: Structure) -> Result<Shaped> {
    ensure!(stored.inc == 1, "packed storage must be contiguous, but it has a stride of {}", stored.inc);
    let len = stored.len;
    let n = Some((2 * len).isqrt()).filter(|n| n * (n + 1) / 2 == len);
    let n = n.ok_or_else(|| {
        error!(InvalidArgument, "packed storage has {len} elements, which is not n (n + 1) / 2 for any n")
    })?;
    Ok(Shaped { matrix: op::Matrix::packed(stored.at, [n, n], layout), storage: Storage::Packed, structure })
}
