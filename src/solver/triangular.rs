//! LU, Cholesky and Bunch-Kaufman factorisations, and what uses them.

use super::batched::build;
use super::{Form, Pivots, Status, check_rows, check_square, sized, sure};
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::lapack::{Derived, Routine};
use crate::op::{Diag, Uplo};
use crate::runtime::Queue;
use crate::scalar::Scalar;
use crate::view::{AsColumnsMut, AsMatrix, AsMatrixMut, AsVectorMut};

/// `a = P L U` with partial pivoting, for any shape. `L` has a unit diagonal, which is not stored.
///
/// The status names the first zero pivot; the factors are complete even then. It does not block, and a graph can
/// record it. [`Pivots`] has an example.
pub fn getrf<T: Scalar>(queue: &Queue, a: &mut impl AsMatrixMut<T>, pivots: &mut Pivots) -> Result<Status> {
    let a = &mut a.as_matrix_view_mut();
    Call::checked(queue, "getrf", |call| Ok([build::getrf(call, a, pivots)?]))
}

/// Solves `A x = b` in place, for this `form` of `A`, given [`getrf`]'s output. It does not block, and a graph can
/// record it.
pub fn getrs<T: Scalar>(
    queue: &Queue,
    form: Form,
    lu: impl AsMatrix<T>,
    pivots: &Pivots,
    b: &mut impl AsColumnsMut<T>,
) -> Result<()> {
    let (lu, b) = (lu.as_matrix_view(), &mut b.as_columns_mut()?);
    Call::run(queue, "getrs", |call| build::getrs(call, &form, &lu, pivots, b).map(sure))
}

/// Replaces [`getrf`]'s output by the inverse. The status names the first zero pivot. It does not block, and a graph
/// can record it.
pub fn getri<T: Scalar>(queue: &Queue, pivots: &Pivots, a: &mut impl AsMatrixMut<T>) -> Result<Status> {
    let a = &mut a.as_matrix_view_mut();
    Call::checked(queue, "getri", |call| Ok([build::getri(call, pivots, a)?]))
}

/// Swaps the rows of `b` in order, which gives `Pᵀ b`; or if `form` is not plain, in reverse order, which undoes that.
/// It does not block, and a graph can record it.
pub fn laswp<T: Scalar>(queue: &Queue, form: Form, pivots: &Pivots, b: &mut impl AsColumnsMut<T>) -> Result<()> {
    Call::run(queue, "laswp", |call| {
        let b = b.as_columns_mut()?.bind(call);
        Ok(sure(
            Routine::Laswp { backwards: form != Form::Plain, pivots: pivots.bind(call, &b, true, 1)?, b }.of(T::DTYPE),
        ))
    })
}

/// `a = L Lᴴ` or `a = Uᴴ U`, in that triangle. The status names the first pivot that is not positive. It does not block,
/// and a graph can record it.
pub fn potrf<T: Scalar>(queue: &Queue, uplo: Uplo, a: &mut impl AsMatrixMut<T>) -> Result<Status> {
    let a = &mut a.as_matrix_view_mut();
    Call::checked(queue, "potrf", |call| Ok([build::potrf(call, &uplo, a)?]))
}

/// Solves `A x = b` in place, given [`potrf`]'s output. It does not block, and a graph can record it.
pub fn potrs<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    factor: impl AsMatrix<T>,
    b: &mut impl AsColumnsMut<T>,
) -> Result<()> {
    let (factor, b) = (factor.as_matrix_view(), &mut b.as_columns_mut()?);
    Call::run(queue, "potrs", |call| build::potrs(call, &uplo, &factor, b).map(sure))
}

/// Replaces [`potrf`]'s output by the same triangle of the inverse. The status names the first zero on the diagonal. It
/// does not block, and a graph can record it.
pub fn potri<T: Scalar>(queue: &Queue, uplo: Uplo, a: &mut impl AsMatrixMut<T>) -> Result<Status> {
    Call::checked(queue, "potri", |call| {
        let a = a.as_matrix_view_mut().bind(call);
        check_square("a", &a)?;
        Ok([Derived::Potri { uplo, a }.of(T::DTYPE)])
    })
}

/// Solves `a x = b` in place, for a triangle of `a`. Pass `a.t()` or `a.adjoint()` for the other forms.
///
/// The status names the first zero on the diagonal, and `b` then holds no solution. It does not block, and a graph can
/// record it.
pub fn trtrs<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    diag: Diag,
    a: impl AsMatrix<T>,
    b: &mut impl AsColumnsMut<T>,
) -> Result<Status> {
    Call::checked(queue, "trtrs", |call| {
        let (a, b) = (a.as_matrix_view().bind(call), b.as_columns_mut()?.bind(call));
        check_rows(&a, &b)?;
        Ok([Derived::Trtrs { uplo, diag, a, b }.of(T::DTYPE)])
    })
}

pub(super) fn bunch_kaufman<T: Scalar>(
    queue: &Queue,
    name: &'static str,
    (hermitian, uplo): (bool, Uplo),
    a: &mut impl AsMatrixMut<T>,
    pivots: &mut impl AsVectorMut<i32>,
) -> Result<Status> {
    queue.refuse_if_recording(name)?;
    Call::checked(queue, name, |call| {
        let (a, hermitian) = (a.as_matrix_view_mut().bind(call), hermitian && T::DTYPE.is_complex());
        check_square("a", &a)?;
        ensure!(i32::try_from(a.rows).is_ok(), Unsupported, "{} rows are past the limit of 2^31 - 1", a.rows);
        let pivots = sized("pivots", pivots.as_vector_mut().bind(call), a.rows, &a)?;
        Ok([Derived::Sytrf { hermitian, uplo, a, pivots }.of(T::DTYPE)])
    })
}

/// `a = L D Lᵀ` or `a = U D Uᵀ` for a symmetric matrix, where `D` has blocks of one and two rows.
///
/// `pivots` gets LAPACK's `ipiv`, one for each row. The status names the first zero pivot, or says that `a` was not
/// finite. It may block, and a graph cannot record it.
pub fn sytrf<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    a: &mut impl AsMatrixMut<T>,
    pivots: &mut impl AsVectorMut<i32>,
) -> Result<Status> {
    bunch_kaufman(queue, "sytrf", (false, uplo), a, pivots)
}

/// As [`sytrf`], for a Hermitian matrix. cuSOLVER has none for complex types, which therefore take the
/// [host's route](crate::Route::Host).
pub fn hetrf<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    a: &mut impl AsMatrixMut<T>,
    pivots: &mut impl AsVectorMut<i32>,
) -> Result<Status> {
    bunch_kaufman(queue, "hetrf", (true, uplo), a, pivots)
}
