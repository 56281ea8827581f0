//! A matrix and vectors. Each family has one body, and each name says how its matrix is bound.

use super::{Band, Packed, check_length, check_square};
use crate::error::Result;
use crate::lower::Call;
use crate::op::blas::Structure::{General, Symmetric, Triangular};
use crate::op::blas::{Routine, Shaped, Structure};
use crate::op::{Diag, Uplo};
use crate::runtime::Queue;
use crate::scalar::{Real, Scalar};
use crate::view::{AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Coefficient};

/// Checks that `a` has the shape that its structure needs, and a column for each of `x`'s `len` elements.
#[inline]
fn check(a: &Shaped, len: usize) -> Result<()> {
    if a.structure != General {
        check_square("a", &a.matrix)?;
    }
    check_length(&a.matrix, "x", len, true)
}

fn hermitian<T: Scalar>(uplo: Uplo) -> Structure {
    Structure::hermitian(T::DTYPE, uplo)
}

macro_rules! products {
    ($($(#[$doc:meta])+ $name:ident<$Bound:ident>($($uplo:ident,)? |$call:ident, $a:ident: $A:ty| $bind:expr);)+) => {$(
        $(#[$doc])+
        pub fn $name<T: $Bound>(
            queue: &Queue,
            $($uplo: Uplo,)?
            alpha: impl Coefficient<T>,
            $a: $A,
            x: impl AsVector<T>,
            beta: impl Coefficient<T>,
            y: &mut impl AsVectorMut<T>,
        ) -> Result<()> {
            Call::run(queue, stringify!($name), |$call| {
                let (a, x, y) = ($bind, x.as_vector().bind($call), y.as_vector_mut().bind($call));
                check(&a, x.len).and(check_length(&a.matrix, "y", y.len, false))?;
                Ok(Routine::Mv { alpha: $call.coef("alpha", &alpha)?, a, x, beta: $call.coef("beta", &beta)?, y }.of(T::DTYPE))
            })
        }
    )+};
}

products! {
    /// `y = alpha a x + beta y`
    ///
    /// ```
    /// use syclone::{Buffer, Device, Matrix, Queue, blas};
    ///
    /// let queue = Queue::new(&Device::preferred()?)?;
    /// let a = Matrix::from_row_major(&queue, [2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
    /// let mut y = Buffer::zeros(&queue, 2)?;
    /// blas::gemv(&queue, 1.0, a.t(), a.row(0)?, 0.0, &mut y)?;
    /// assert_eq!(y.to_vec(&queue)?, [7.0, 10.0]);
    /// # Ok::<(), syclone::Error>(())
    /// ```
    gemv<Scalar>(|call, a: impl AsMatrix<T>| Shaped::full(a.as_matrix_view().bind(call), General));
    /// As [`gemv`], for a band matrix.
    gbmv<Scalar>(|call, a: Band<impl AsMatrix<T>>| a.bind(call, None)?);
    /// As [`gemv`], for a symmetric matrix of which only the `uplo` triangle is read.
    symv<Scalar>(uplo, |call, a: impl AsMatrix<T>| Shaped::full(a.as_matrix_view().bind(call), Symmetric(uplo)));
    /// As [`gemv`], for a symmetric band matrix of which one side is stored.
    sbmv<Real>(|call, a: Band<impl AsMatrix<T>>| a.bind(call, Some(&Symmetric))?);
    /// As [`gemv`], for a packed symmetric matrix.
    spmv<Real>(|call, a: Packed<impl AsVector<T>>| a.bind(call, Symmetric)?);
    /// As [`gemv`], for a Hermitian matrix of which only the `uplo` triangle is read.
    hemv<Scalar>(uplo, |call, a: impl AsMatrix<T>| Shaped::full(a.as_matrix_view().bind(call), hermitian::<T>(uplo)));
    /// As [`gemv`], for a Hermitian band matrix of which one side is stored.
    hbmv<Scalar>(|call, a: Band<impl AsMatrix<T>>| a.bind(call, Some(&hermitian::<T>))?);
    /// As [`gemv`], for a packed Hermitian matrix.
    hpmv<Scalar>(|call, a: Packed<impl AsVector<T>>| a.bind(call, hermitian::<T>)?);
}

macro_rules! triangles {
    ($($what:literal: $multiply:ident / $solve:ident $rest:tt;)+) => {$(
        triangles!(@one concat!("`x = a x`, for ", $what, "."), false, $multiply $rest);
        triangles!(@one concat!("Solves `a x = b` in place, for ", $what, ". A zero on the diagonal gives infinities."), true, $solve $rest);
    )+};
    (@one $doc:expr, $solve:literal, $name:ident($($uplo:ident,)? |$call:ident, $diag:ident, $a:ident: $A:ty| $bind:expr)) => {
        #[doc = $doc]
        pub fn $name<T: Scalar>(queue: &Queue, $($uplo: Uplo,)? $diag: Diag, $a: $A, x: &mut impl AsVectorMut<T>) -> Result<()> {
            Call::run(queue, stringify!($name), |$call| {
                let (a, x) = ($bind, x.as_vector_mut().bind($call));
                check(&a, x.len).map(|()| Routine::TriangularMv { solve: $solve, a, x }.of(T::DTYPE))
            })
        }
    };
}

triangles! {
    "the `uplo` triangle of a matrix":
    trmv / trsv(uplo, |call, diag, a: impl AsMatrix<T>| Shaped::full(a.as_matrix_view().bind(call), Triangular(uplo, diag)));
    "a triangular band matrix":
    tbmv / tbsv(|call, diag, a: Band<impl AsMatrix<T>>| a.bind(call, Some(&|uplo| Triangular(uplo, diag)))?);
    "a packed triangular matrix":
    tpmv / tpsv(|call, diag, a: Packed<impl AsVector<T>>| a.bind(call, |uplo| Triangular(uplo, diag))?);
}

macro_rules! outer_products {
    ($($(#[$doc:meta])+ $name:ident, conjugates: $conj:literal;)+) => {$(
        $(#[$doc])+
        pub fn $name<T: Scalar>(
            queue: &Queue,
            alpha: impl Coefficient<T>,
            x: impl AsVector<T>,
            y: impl AsVector<T>,
            a: &mut impl AsMatrixMut<T>,
        ) -> Result<()> {
            Call::run(queue, stringify!($name), |call| {
                let (x, y, a) = (x.as_vector().bind(call), y.as_vector().bind(call), a.as_matrix_view_mut().bind(call));
                check_length(&a, "x", x.len, false).and(check_length(&a, "y", y.len, true))?;
                let conj = [false, $conj && T::DTYPE.is_complex()];
                Ok(Routine::Rank1 { alpha: call.coef("alpha", &alpha)?, x, y, conj, a }.of(T::DTYPE))
            })
        }
    )+};
}

outer_products! {
    /// `a += alpha x yᵀ`
    ger, conjugates: false;
    /// The same as [`ger`], under BLAS's name for complex types.
    geru, conjugates: false;
    /// `a += alpha x yᴴ`
    gerc, conjugates: true;
}

macro_rules! updates {
    ($($(#[$doc:meta])+ $name:ident<$Bound:ident>($Alpha:ty, [$($x:ident)+], $storage:ident, $structure:expr);)+) => {$(
        updates!(@$storage [$(#[$doc])+] $name $Bound ($Alpha) [$($x)+] $structure);
    )+};
    (@full $doc:tt $name:ident $Bound:ident $Alpha:tt $vectors:tt $structure:expr) => {
        updates!(@one $doc $name $Bound $Alpha $vectors [uplo]
            |call, a: &mut impl AsMatrixMut<T>| Shaped::full(a.as_matrix_view_mut().bind(call), $structure(uplo)));
    };
    (@packed $doc:tt $name:ident $Bound:ident $Alpha:tt $vectors:tt $structure:expr) => {
        updates!(@one $doc $name $Bound $Alpha $vectors []
            |call, a: Packed<impl AsVectorMut<T>>| a.bind_mut(call, $structure)?);
    };
    (@one [$($doc:tt)+] $name:ident $Bound:ident ($Alpha:ty) [$x:ident $($y:ident)?] [$($uplo:ident)?]
     |$call:ident, $a:ident: $A:ty| $bind:expr) => {
        $($doc)+
        pub fn $name<T: $Bound>(
            queue: &Queue,
            $($uplo: Uplo,)?
            alpha: impl Coefficient<$Alpha>,
            $x: impl AsVector<T>,
            $($y: impl AsVector<T>,)?
            #[allow(unused_mut, reason = "a packed matrix is taken by value")] mut $a: $A,
        ) -> Result<()> {
            Call::run(queue, stringify!($name), |$call| {
                let (a, x, y) = ($bind, $x.as_vector().bind($call), None$(.or(Some($y.as_vector().bind($call))))?);
                check(&a, x.len).and(y.map_or(Ok(()), |y| super::check_equal(&x, &y)))?;
                Ok(Routine::SymmetricRank { alpha: $call.coef("alpha", &alpha)?, x, y, a }.of(T::DTYPE))
            })
        }
    };
}

updates! {
    /// `a += alpha x xᵀ`, in the `uplo` triangle.
    syr<Scalar>(T, [x], full, Symmetric);
    /// `a += alpha x xᵀ`, for a packed symmetric matrix.
    spr<Real>(T, [x], packed, Symmetric);
    /// `a += alpha x yᵀ + alpha y xᵀ`, in the `uplo` triangle.
    syr2<Scalar>(T, [x y], full, Symmetric);
    /// `a += alpha x yᵀ + alpha y xᵀ`, for a packed symmetric matrix.
    spr2<Real>(T, [x y], packed, Symmetric);
    /// `a += alpha x xᴴ`, in the `uplo` triangle.
    her<Scalar>(T::Real, [x], full, hermitian::<T>);
    /// `a += alpha x xᴴ`, for a packed Hermitian matrix.
    hpr<Scalar>(T::Real, [x], packed, hermitian::<T>);
    /// `a += alpha x yᴴ + conj(alpha) y xᴴ`, in the `uplo` triangle.
    her2<Scalar>(T, [x y], full, hermitian::<T>);
    /// `a += alpha x yᴴ + conj(alpha) y xᴴ`, for a packed Hermitian matrix.
    hpr2<Scalar>(T, [x y], packed, hermitian::<T>);
}
