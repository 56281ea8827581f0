//! Eigenvalues and singular values.

use super::{Pencil, Status, check_square, sized};
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::Uplo;
use crate::op::lapack::Derived;
use crate::runtime::Queue;
use crate::scalar::Scalar;
use crate::view::{AsMatrix, AsMatrixMut, AsVectorMut, MatrixMut};

/// What an eigensolver computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// Only the eigenvalues. The matrix is left as it was.
    Values,
    /// Also the eigenvectors, which replace all of the matrix, one in each column.
    Vectors,
}

/// The eigenvalues `w`, in ascending order, of the Hermitian matrix in a triangle of `a`.
///
/// The status says if `a` was not finite, or the iteration did not converge. It may block, and a graph cannot record it.
///
/// ```
/// use syclone::solver::{self, Job};
/// use syclone::{Buffer, Device, Matrix, Queue, Uplo};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let (mut a, mut w) = (Matrix::from_row_major(&queue, [2, 2], &[2.0f64, 1.0, 1.0, 2.0])?, Buffer::zeros(&queue, 2)?);
/// solver::syevd(&queue, Job::Values, Uplo::Lower, &mut a, &mut w)?.check()?;
/// let w = w.to_vec(&queue)?;
/// assert!((w[0] - 1.0).abs() < 1e-14 && (w[1] - 3.0).abs() < 1e-14);
/// # Ok::<(), syclone::Error>(())
/// ```
#[doc(alias = "heevd")]
pub fn syevd<T: Scalar>(
    queue: &Queue,
    job: Job,
    uplo: Uplo,
    a: &mut impl AsMatrixMut<T>,
    w: &mut impl AsVectorMut<T::Real>,
) -> Result<Status> {
    queue.refuse_if_recording("syevd")?;
    Call::checked(queue, "syevd", |call| {
        let a = a.as_matrix_view_mut().bind(call);
        check_square("a", &a)?;
        let w = sized("w", w.as_vector_mut().bind(call), a.rows, &a)?;
        Ok([Derived::Syevd { vectors: job == Job::Vectors, uplo, a, w }.of(T::DTYPE)])
    })
}

/// As [`syevd`], for a [`Pencil`] whose `b` is positive definite. The triangle of `b` gets its Cholesky factor.
///
/// The vectors are scaled so that `Xᴴ B X = I`, or for [`Pencil::BAx`], `Xᴴ B⁻¹ X = I`. The status also names the first
/// pivot of `b` that is not positive.
#[doc(alias = "hegvd")]
pub fn sygvd<T: Scalar>(
    queue: &Queue,
    pencil: Pencil,
    job: Job,
    uplo: Uplo,
    a: &mut impl AsMatrixMut<T>,
    b: &mut impl AsMatrixMut<T>,
    w: &mut impl AsVectorMut<T::Real>,
) -> Result<Status> {
    queue.refuse_if_recording("sygvd")?;
    Call::checked(queue, "sygvd", |call| {
        let (a, b) = (a.as_matrix_view_mut().bind(call), b.as_matrix_view_mut().bind(call));
        check_square("a", &a)?;
        ensure!(a.shape() == b.shape(), "a is {} and b is {}, but they must be equal", a.size(), b.size());
        let w = sized("w", w.as_vector_mut().bind(call), a.rows, &a)?;
        Ok([Derived::Sygvd { pencil, vectors: job == Job::Vectors, uplo, a, b, w }.of(T::DTYPE)])
    })
}

/// `a = u diag(s) vt` for any shape, with `s` in descending order. `a` is left as it was.
///
/// `u` and `vt` are each left out, or square, or have a column (a row) for each element of `s`. The status says if `a`
/// was not finite, or the iteration did not converge. It may block, and a graph cannot record it.
pub fn gesvd<T: Scalar>(
    queue: &Queue,
    a: impl AsMatrix<T>,
    s: &mut impl AsVectorMut<T::Real>,
    u: Option<MatrixMut<'_, T>>,
    vt: Option<MatrixMut<'_, T>>,
) -> Result<Status> {
    queue.refuse_if_recording("gesvd")?;
    Call::checked(queue, "gesvd", |call| {
        let (a, u, vt) = (a.as_matrix_view().bind(call), u.map(|u| u.bind(call)), vt.map(|vt| vt.bind(call)));
        let (m, n, k) = (a.rows, a.cols, a.rows.min(a.cols));
        for (name, vectors, [thin, full]) in [("u", u, [[m, k], [m, m]]), ("vt", vt, [[k, n], [n, n]])] {
            let shape = vectors.map_or(thin, |vectors| vectors.shape());
            ensure!(
                [thin, full].contains(&shape),
                "{name} has the shape {shape:?}, but must have {thin:?} or {full:?}"
            );
        }
        let s = sized("s", s.as_vector_mut().bind(call), k, &a)?;
        Ok([Derived::Gesvd { a, s, u, vt }.of(T::DTYPE)])
    })
}
