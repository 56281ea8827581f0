//! Two or three matrices.

#![allow(clippy::too_many_arguments, reason = "these are BLAS's own arguments, less the sizes")]

use super::{check_product, check_same, check_side, check_square};
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::blas::{Routine, Shaped, Structure};
use crate::op::{Coef, Diag, Matrix, Side, Uplo};
use crate::runtime::Queue;
use crate::scalar::Scalar;
use crate::view::{AsMatrix, AsMatrixMut, Coefficient};

#[inline]
fn product<T: Scalar>(
    queue: &Queue,
    (name, triangle): (&'static str, Option<Uplo>),
    (alpha, a, b): (impl Coefficient<T>, impl AsMatrix<T>, impl AsMatrix<T>),
    (beta, c): (impl Coefficient<T>, &mut impl AsMatrixMut<T>),
) -> Result<()> {
    Call::run(queue, name, |call| {
        let (a, b, c) =
            (a.as_matrix_view().bind(call), b.as_matrix_view().bind(call), c.as_matrix_view_mut().bind(call));
        check_product(&a, &b, &c).and(triangle.map_or(Ok(()), |_| check_square("c", &c)))?;
        Ok(Routine::Gemm { alpha: call.coef("alpha", &alpha)?, a, b, beta: call.coef("beta", &beta)?, c, triangle }
            .of(T::DTYPE))
    })
}

/// `c = alpha a b + beta c`
pub fn gemm<T: Scalar>(
    queue: &Queue,
    alpha: impl Coefficient<T>,
    a: impl AsMatrix<T>,
    b: impl AsMatrix<T>,
    beta: impl Coefficient<T>,
    c: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    product(queue, ("gemm", None), (alpha, a, b), (beta, c))
}

/// As [`gemm`], in only the `uplo` triangle of a square `c`.
pub fn gemmt<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    alpha: impl Coefficient<T>,
    a: impl AsMatrix<T>,
    b: impl AsMatrix<T>,
    beta: impl Coefficient<T>,
    c: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    product(queue, ("gemmt", Some(uplo)), (alpha, a, b), (beta, c))
}

macro_rules! structure {
    (symmetric, $uplo:ident) => {
        Structure::Symmetric($uplo)
    };
    (Hermitian, $uplo:ident) => {
        Structure::hermitian(T::DTYPE, $uplo)
    };
}

macro_rules! symmetric_products {
    ($($name:ident: $structure:ident;)+) => {$(
        /// `c = alpha a b + beta c`, or on the right `c = alpha b a + beta c`.
        ///
        #[doc = concat!("`a` is ", stringify!($structure), ", and only its `uplo` triangle is read.")]
        pub fn $name<T: Scalar>(
            queue: &Queue,
            side: Side,
            uplo: Uplo,
            alpha: impl Coefficient<T>,
            a: impl AsMatrix<T>,
            b: impl AsMatrix<T>,
            beta: impl Coefficient<T>,
            c: &mut impl AsMatrixMut<T>,
        ) -> Result<()> {
            Call::run(queue, stringify!($name), |call| {
                let a = Shaped::full(a.as_matrix_view().bind(call), structure!($structure, uplo));
                let (b, c) = (b.as_matrix_view().bind(call), c.as_matrix_view_mut().bind(call));
                check_side(side, &a.matrix, &b).and(check_same(["b", "c"], &b, &c))?;
                Ok(Routine::Symm { side, alpha: call.coef("alpha", &alpha)?, a, b, beta: call.coef("beta", &beta)?, c }.of(T::DTYPE))
            })
        }
    )+};
}

symmetric_products!(symm: symmetric; hemm: Hermitian;);

#[inline]
pub(super) fn rank_k([alpha, beta]: [Coef; 2], a: Matrix, b: Option<Matrix>, c: Shaped) -> Result<Routine> {
    check_square("c", &c.matrix).and(b.map_or(Ok(()), |b| check_same(["a", "b"], &a, &b)))?;
    ensure!(
        a.rows == c.matrix.rows,
        "a is {} and c is {}, but they must have the same rows",
        a.size(),
        c.matrix.size()
    );
    Ok(Routine::RankK { alpha, a, b, beta, c })
}

macro_rules! updates {
    ($($(#[$doc:meta])+ $name:ident($Alpha:ty, [$a:ident $($b:ident)?], $Beta:ty, $structure:ident);)+) => {$(
        $(#[$doc])+
        pub fn $name<T: Scalar>(
            queue: &Queue,
            uplo: Uplo,
            alpha: impl Coefficient<$Alpha>,
            $a: impl AsMatrix<T>,
            $($b: impl AsMatrix<T>,)?
            beta: impl Coefficient<$Beta>,
            c: &mut impl AsMatrixMut<T>,
        ) -> Result<()> {
            Call::run(queue, stringify!($name), |call| {
                let (a, b) = ($a.as_matrix_view().bind(call), None$(.or(Some($b.as_matrix_view().bind(call))))?);
                let c = Shaped::full(c.as_matrix_view_mut().bind(call), structure!($structure, uplo));
                Ok(rank_k([call.coef("alpha", &alpha)?, call.coef("beta", &beta)?], a, b, c)?.of(T::DTYPE))
            })
        }
    )+};
}

updates! {
    /// `c = alpha a aᵀ + beta c`, in the `uplo` triangle. For `aᵀ a`, pass `a.t()`.
    syrk(T, [a], T, symmetric);
    /// `c = alpha a bᵀ + alpha b aᵀ + beta c`, in the `uplo` triangle.
    syr2k(T, [a b], T, symmetric);
    /// `c = alpha a aᴴ + beta c`, in the `uplo` triangle. For `aᴴ a`, pass `a.adjoint()`.
    herk(T::Real, [a], T::Real, Hermitian);
    /// `c = alpha a bᴴ + conj(alpha) b aᴴ + beta c`, in the `uplo` triangle.
    her2k(T, [a b], T::Real, Hermitian);
}

#[inline]
pub(super) fn triangular(
    solve: bool,
    (side, uplo, diag): (Side, Uplo, Diag),
    alpha: Coef,
    a: Matrix,
    b: Matrix,
) -> Result<Routine> {
    check_side(side, &a, &b)?;
    Ok(Routine::TriangularMm { solve, side, alpha, a: Shaped::full(a, Structure::Triangular(uplo, diag)), b })
}

macro_rules! triangles {
    ($($(#[$doc:meta])+ $name:ident, solves: $solve:literal;)+) => {$(
        $(#[$doc])+
        pub fn $name<T: Scalar>(
            queue: &Queue,
            side: Side,
            uplo: Uplo,
            diag: Diag,
            alpha: impl Coefficient<T>,
            a: impl AsMatrix<T>,
            b: &mut impl AsMatrixMut<T>,
        ) -> Result<()> {
            Call::run(queue, stringify!($name), |call| {
                let (a, b) = (a.as_matrix_view().bind(call), b.as_matrix_view_mut().bind(call));
                Ok(triangular($solve, (side, uplo, diag), call.coef("alpha", &alpha)?, a, b)?.of(T::DTYPE))
            })
        }
    )+};
}

triangles! {
    /// `b = alpha a b`, or on the right `b = alpha b a`, for the `uplo` triangle of `a`.
    trmm, solves: false;
    /// Solves `a x = alpha b`, or on the right `x a = alpha b`, in place, for the `uplo` triangle of `a`.
    ///
    /// A zero on the diagonal gives infinities.
    ///
    /// ```
    /// use syclone::{Device, Diag, Matrix, Queue, Side, Uplo, blas};
    ///
    /// let queue = Queue::new(&Device::preferred()?)?;
    /// let lower = Matrix::from_row_major(&queue, [2, 2], &[2.0f64, 0.0, 1.0, 4.0])?;
    /// let mut b = Matrix::from_row_major(&queue, [2, 1], &[4.0, 8.0])?;
    /// blas::trsm(&queue, Side::Left, Uplo::Upper, Diag::NonUnit, 1.0, lower.t(), &mut b)?;
    /// assert_eq!(b.to_row_major_vec(&queue)?, [1.0, 2.0]);
    /// # Ok::<(), syclone::Error>(())
    /// ```
    trsm, solves: true;
}
