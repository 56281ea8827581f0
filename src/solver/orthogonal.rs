//! Factorisations and reductions by reflectors, and the unitary matrices that they leave.

use super::batched::{build, check_expandable};
use super::{Form, check_square, sized, sure};
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::lapack::{Derived, Routine};
use crate::op::{Matrix, Side, Uplo, Vector};
use crate::runtime::Queue;
use crate::scalar::Scalar;
use crate::view::{AsColumnsMut, AsMatrix, AsMatrixMut, AsVector, AsVectorMut};

/// Checks that a `Q` of this order can multiply `c` from `side`, and says whether `form` is the adjoint.
fn check_product<T: Scalar>(side: Side, form: Form, order: usize, c: &Matrix) -> Result<bool> {
    let wanted = if side == Side::Left { c.rows } else { c.cols };
    ensure!(
        order == wanted,
        "Q is {order}x{order} and c is {}, but on that side Q must be {wanted}x{wanted}",
        c.size()
    );
    ensure!(
        form != Form::Transposed || !T::DTYPE.is_complex(),
        "a complex Q is applied plain or as its adjoint, not transposed"
    );
    Ok(form != Form::Plain)
}

fn check_reflectors(a: &Matrix, tau: &Vector) -> Result<()> {
    let most = a.rows.min(a.cols);
    ensure!(tau.len <= most, "tau has {} elements, but a is {} and holds at most {most} reflectors", tau.len, a.size());
    Ok(())
}

/// `a = Q R`, for any shape. `R` replaces the upper triangle, and `Q` is kept below it and in `tau`, which has the
/// length of the diagonal. It does not block, and a graph can record it.
///
/// ```
/// use syclone::{Buffer, Device, Matrix, Queue, solver};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let (mut a, mut tau) = (Matrix::from_col_major(&queue, [2, 1], &[3.0f64, 4.0])?, Buffer::zeros(&queue, 1)?);
/// solver::geqrf(&queue, &mut a, &mut tau)?;
/// solver::orgqr(&queue, &tau, &mut a)?;
/// let q = a.to_col_major_vec(&queue)?;
/// assert!((q[0] + 0.6).abs() < 1e-15 && (q[1] + 0.8).abs() < 1e-15);
/// # Ok::<(), syclone::Error>(())
/// ```
pub fn geqrf<T: Scalar>(queue: &Queue, a: &mut impl AsMatrixMut<T>, tau: &mut impl AsVectorMut<T>) -> Result<()> {
    let (a, tau) = (&mut a.as_matrix_view_mut(), &mut tau.as_vector_mut());
    Call::run(queue, "geqrf", |call| build::geqrf(call, a, tau).map(sure))
}

/// Replaces [`geqrf`]'s reflectors, one for each element of `tau`, by as many columns of `Q` as `a` has. It does not
/// block, and a graph can record it.
#[doc(alias = "ungqr")]
pub fn orgqr<T: Scalar>(queue: &Queue, tau: impl AsVector<T>, a: &mut impl AsMatrixMut<T>) -> Result<()> {
    let (tau, a) = (tau.as_vector(), &mut a.as_matrix_view_mut());
    Call::run(queue, "orgqr", |call| build::orgqr(call, &tau, a).map(sure))
}

/// Multiplies `c` by a form of the `Q` that [`geqrf`] left in `a` and `tau`. It does not block, and a graph can record it.
#[doc(alias = "unmqr")]
pub fn ormqr<T: Scalar>(
    queue: &Queue,
    side: Side,
    form: Form,
    a: impl AsMatrix<T>,
    tau: impl AsVector<T>,
    c: &mut impl AsColumnsMut<T>,
) -> Result<()> {
    Call::run(queue, "ormqr", |call| {
        let (a, tau, c) = (a.as_matrix_view().bind(call), tau.as_vector().bind(call), c.as_columns_mut()?.bind(call));
        check_reflectors(&a, &tau)?;
        let (adjoint, v) = (check_product::<T>(side, form, a.rows, &c)?, Matrix { cols: tau.len, ..a });
        Ok(sure(Routine::Ormqr { side, adjoint, v, tau, c }.of(T::DTYPE)))
    })
}

/// `a = R Q`, for any shape. `R` ends in the bottom right corner, and `Q` is kept left of it and in `tau`, which has the
/// length of the diagonal. It does not block, and a graph can record it.
pub fn gerqf<T: Scalar>(queue: &Queue, a: &mut impl AsMatrixMut<T>, tau: &mut impl AsVectorMut<T>) -> Result<()> {
    Call::run(queue, "gerqf", |call| {
        let a = a.as_matrix_view_mut().bind(call);
        let tau = sized("tau", tau.as_vector_mut().bind(call), a.rows.min(a.cols), &a)?;
        Ok(sure(Derived::Gerqf { a, tau }.of(T::DTYPE)))
    })
}

/// Multiplies `c` by a form of the `Q` that [`gerqf`] left in the last rows of `a` and in `tau`. It does not block, and
/// a graph can record it.
#[doc(alias = "unmrq")]
pub fn ormrq<T: Scalar>(
    queue: &Queue,
    side: Side,
    form: Form,
    a: impl AsMatrix<T>,
    tau: impl AsVector<T>,
    c: &mut impl AsColumnsMut<T>,
) -> Result<()> {
    Call::run(queue, "ormrq", |call| {
        let (a, tau, c) = (a.as_matrix_view().bind(call), tau.as_vector().bind(call), c.as_columns_mut()?.bind(call));
        check_reflectors(&a, &tau)?;
        let (adjoint, v) =
            (check_product::<T>(side, form, a.cols, &c)?, a.block(size_of::<T>(), a.rows - tau.len..a.rows, 0..a.cols));
        Ok(sure(Derived::Ormrq { side, adjoint, v, tau, c }.of(T::DTYPE)))
    })
}

/// `a = Q T Qᴴ` for a triangle of a Hermitian matrix, where `T` is real and tridiagonal.
///
/// `d` gets its diagonal, and `e` its subdiagonal. `Q` is kept in the triangle and in `tau`, which is as long as `e`. It
/// may block, and a graph cannot record it.
#[doc(alias = "hetrd")]
pub fn sytrd<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    a: &mut impl AsMatrixMut<T>,
    d: &mut impl AsVectorMut<T::Real>,
    e: &mut impl AsVectorMut<T::Real>,
    tau: &mut impl AsVectorMut<T>,
) -> Result<()> {
    queue.refuse_if_recording("sytrd")?;
    Call::run(queue, "sytrd", |call| {
        let a = a.as_matrix_view_mut().bind(call);
        check_square("a", &a)?;
        let d = sized("d", d.as_vector_mut().bind(call), a.rows, &a)?;
        let e = sized("e", e.as_vector_mut().bind(call), a.rows.saturating_sub(1), &a)?;
        let tau = sized("tau", tau.as_vector_mut().bind(call), e.len, &a)?;
        Ok(sure(Derived::Sytrd { uplo, a, d, e, tau }.of(T::DTYPE)))
    })
}

fn tridiagonal_tau(a: &Matrix, tau: Vector) -> Result<Vector> {
    check_square("a", a).and_then(|()| sized("tau", tau, a.rows.saturating_sub(1), a))
}

/// Replaces all of [`sytrd`]'s output by `Q`. It does not block, and a graph can record it.
#[doc(alias = "ungtr")]
pub fn orgtr<T: Scalar>(queue: &Queue, uplo: Uplo, tau: impl AsVector<T>, a: &mut impl AsMatrixMut<T>) -> Result<()> {
    Call::run(queue, "orgtr", |call| {
        let a = a.as_matrix_view_mut().bind(call);
        Ok(sure(Derived::Orgtr { uplo, a, tau: tridiagonal_tau(&a, tau.as_vector().bind(call))? }.of(T::DTYPE)))
    })
}

/// Multiplies `c` by a form of the `Q` that [`sytrd`] left in `a` and `tau`. It does not block, and a graph can record it.
#[doc(alias = "unmtr")]
pub fn ormtr<T: Scalar>(
    queue: &Queue,
    side: Side,
    form: Form,
    uplo: Uplo,
    a: impl AsMatrix<T>,
    tau: impl AsVector<T>,
    c: &mut impl AsColumnsMut<T>,
) -> Result<()> {
    Call::run(queue, "ormtr", |call| {
        let (v, c) = (a.as_matrix_view().bind(call), c.as_columns_mut()?.bind(call));
        let (tau, adjoint) =
            (tridiagonal_tau(&v, tau.as_vector().bind(call))?, check_product::<T>(side, form, v.rows, &c)?);
        Ok(sure(Derived::Ormtr { side, adjoint, uplo, v, tau, c }.of(T::DTYPE)))
    })
}

/// `a = Q B Pᴴ`, where `B` is real and bidiagonal: lower if `a` is wide, and otherwise upper.
///
/// `d` gets its diagonal, and `e` the one beside it. `Q` and `P` are kept in `a` and in `tauq` and `taup`, which are as
/// long as `d`. It may block, and a graph cannot record it.
pub fn gebrd<T: Scalar>(
    queue: &Queue,
    a: &mut impl AsMatrixMut<T>,
    d: &mut impl AsVectorMut<T::Real>,
    e: &mut impl AsVectorMut<T::Real>,
    tauq: &mut impl AsVectorMut<T>,
    taup: &mut impl AsVectorMut<T>,
) -> Result<()> {
    queue.refuse_if_recording("gebrd")?;
    Call::run(queue, "gebrd", |call| {
        let a = a.as_matrix_view_mut().bind(call);
        let d = sized("d", d.as_vector_mut().bind(call), a.rows.min(a.cols), &a)?;
        let e = sized("e", e.as_vector_mut().bind(call), d.len.saturating_sub(1), &a)?;
        let tauq = sized("tauq", tauq.as_vector_mut().bind(call), d.len, &a)?;
        let taup = sized("taup", taup.as_vector_mut().bind(call), d.len, &a)?;
        Ok(sure(Derived::Gebrd { a, d, e, tauq, taup }.of(T::DTYPE)))
    })
}

/// Replaces [`gebrd`]'s reflectors by the first columns of `Q`, which is on the left; or by the first rows of `Pᴴ`.
///
/// `original` is the shape of the matrix that was reduced, and `tau` is its `tauq` or its `taup`. `a` has at least as
/// many of those columns or rows as `tau` has elements. It does not block, and a graph can record it.
#[doc(alias = "ungbr")]
pub fn orgbr<T: Scalar>(
    queue: &Queue,
    side: Side,
    original: [usize; 2],
    tau: impl AsVector<T>,
    a: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    Call::run(queue, "orgbr", |call| {
        let (a, tau, [m, n]) = (a.as_matrix_view_mut().bind(call), tau.as_vector(), original);
        let (columns, order, shifted) = if side == Side::Left { (a, m, m < n) } else { (a.t(), n, m >= n) };
        let fits = columns.rows == order && (m.min(n)..=order).contains(&columns.cols);
        ensure!(fits, "a is {}, which is no part of that factor of a {m}x{n} matrix", a.size());
        ensure!(
            tau.len() == m.min(n),
            "tau has {} elements, but must have {} for a {m}x{n} matrix",
            tau.len(),
            m.min(n)
        );
        let tau = tau.slice(..tau.len().saturating_sub(shifted.into()))?.bind(call);
        check_expandable(&columns, &tau)?;
        Ok(sure(Derived::Orgbr { side, shifted, a, tau }.of(T::DTYPE)))
    })
}
