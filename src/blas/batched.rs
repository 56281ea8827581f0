//! The same routine on many operands: as one strided batch, or as groups that each have their own arguments.

#![allow(clippy::too_many_arguments, reason = "these are BLAS's own arguments, less the sizes")]

use super::level3::{rank_k, triangular};
use super::{check_length, check_product, check_same};
use crate::error::{Error, Result, ensure};
use crate::lower::Call;
use crate::op::blas::{Routine, Shaped, Structure};
use crate::op::vm::{Function, Map};
use crate::op::{Coef, Diag, Layout, Op, Side, Uplo};
use crate::runtime::Queue;
use crate::scalar::Scalar;
use crate::view::*;

/// What [`imatcopy`](super::imatcopy) does to a matrix: its shape and spacing before, and its spacing after.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Rearrangement {
    shape: [usize; 2],
    layout: Layout,
    transposes: bool,
    conjugates: bool,
    spacing: Option<[usize; 2]>,
}

impl Rearrangement {
    /// Leaves a packed matrix of `[rows, cols]` as it is.
    pub fn new(shape: [usize; 2], layout: Layout) -> Self {
        Self { shape, layout, transposes: false, conjugates: false, spacing: None }
    }

    /// Transposes it. The result has the same layout.
    pub fn t(self) -> Self {
        Self { transposes: !self.transposes, ..self }
    }

    /// Conjugates it.
    pub fn conj(self) -> Self {
        Self { conjugates: !self.conjugates, ..self }
    }

    /// Transposes and conjugates it.
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// Sets the leading dimension before and after. By default each is the least possible.
    pub fn leading_dimensions(self, before: usize, after: usize) -> Self {
        Self { spacing: Some([before, after]), ..self }
    }
}

pub(crate) fn in_group(index: usize, error: Error) -> Error {
    Error::new(error.kind(), format!("in group {index} (counting from 0), {error}"))
}

/// Declares `name(queue, arguments.., &mut output)` and `grouped(queue, groups)` from one body.
///
/// The body sees each argument by reference. Each has a generic parameter for the grouped form.
macro_rules! batched {
    ($($(#[$doc:meta])+
       $name:ident $(/ $grouped:ident)? ($($arguments:tt)+) -> $output:tt |$call:ident| $body:block)+) => {
        pub(super) mod build {
            use super::*;

            $(batched!(@build $name ($($arguments)+) $output $call $body);)+
        }

        $(
            batched!(@strided [$(#[$doc])+] $name ($($arguments)+) $output);
            batched!(@grouped [$($grouped)?] $name ($($arguments)+) $output);
        )+
    };
    (@build $name:ident ($($argument:ident: $ty:ty),+) ($output:ident: $Output:ty) $call:ident $body:block) => {
        #[inline]
        pub fn $name<'a, T: Scalar>($call: &mut Call<'a>, $($argument: &'a $ty,)+ $output: &'a mut $Output) -> Result<Op> $body
    };
    (@strided [$($doc:tt)+] $name:ident ($($argument:ident: $ty:ty),+) ($output:ident: $Output:ty)) => {
        $($doc)+
        pub fn $name<T: Scalar>(queue: &Queue, $($argument: $ty,)+ $output: &mut $Output) -> Result<()> {
            Call::run(queue, stringify!($name), |call| build::$name(call, $(&$argument,)+ $output))
        }
    };
    (@grouped [] $($rest:tt)+) => {};
    (@grouped [$grouped:ident] $name:ident ($($argument:ident: $ty:ty),+) ($output:ident: $Output:ty)) => {
        #[doc = concat!("As [`", stringify!($name), "`], for groups that each have their own sizes and arguments.")]
        ///
        #[doc = concat!("Each group is `(", $(stringify!($argument), ", ",)+ stringify!($output), ")`.")]
        /// All are checked before any is enqueued.
        pub fn $grouped<T: Scalar>(queue: &Queue, groups: impl IntoIterator<Item = ($($ty,)+ $Output)>) -> Result<()> {
            let mut groups: Vec<_> = groups.into_iter().collect();
            let groups = groups.iter_mut().enumerate();
            Call::run(queue, stringify!($grouped), |call| {
                let ops = groups.map(|(index, ($($argument,)+ $output))| {
                    build::$name(call, $(&*$argument,)+ $output).map_err(|error| in_group(index, error))
                });
                ops.collect::<Result<Vec<Op>>>()
            })
        }
    };
}

batched! {
    /// [`axpy`](super::axpy) on each member of `y`.
    axpy_batch / axpy_grouped(alpha: impl Coefficient<T>, x: impl AsElements<T>) -> (y: impl AsElementsMut<T>) |call| {
        let (y, extents) = y.as_elements_mut().bind(call);
        let x = x.as_elements().bind_members(call, "x", extents)?;
        Ok(Map::linear(extents, (call.coef("alpha", alpha)?, x.into()), (Coef::ONE, y.into()), y).into())
    }

    /// [`copy`](super::copy) into each member of `y`.
    copy_batch / copy_grouped(x: impl AsElements<T>) -> (y: impl AsElementsMut<T>) |call| {
        let (y, extents) = y.as_elements_mut().bind(call);
        Ok(Map::scaled(extents, Coef::ONE, x.as_elements().bind_members(call, "x", extents)?, y).into())
    }

    /// `c = diag(x) a`, or on the right `c = a diag(x)`, for each member of `c`. Each member of `x` is one column.
    #[doc(alias = "dgmm")]
    dgmm_batch / dgmm_grouped(side: Side, a: impl AsBatch<T>, x: impl AsElements<T>) -> (c: impl AsBatchMut<T>) |call| {
        let ((c, count), x) = (c.as_batch_view_mut().bind(call), x.as_elements());
        let (a, len) = (a.as_batch_view().bind(call, "a", count)?, x.extents[0]);
        check_same(["a", "c"], &a, &c).and(check_length(&a, "x", len, *side == Side::Right))?;
        let mut x = x.bind_members(call, "x", [len, 1, count])?;
        if *side == Side::Right {
            x.strides.swap(0, 1);
        }
        let [a, all] = [a, c].map(|a| crate::op::vm::Array::of_matrix(T::DTYPE, &a));
        Ok(Map::new(Function::Mul, [c.rows, c.cols, count], [a.into(), x.into()], all).into())
    }

    /// [`gemv`](super::gemv) for each member of `y`. Each member of `x` and of `y` is one column.
    gemv_batch / gemv_grouped(alpha: impl Coefficient<T>, a: impl AsBatch<T>, x: impl AsElements<T>, beta: impl Coefficient<T>)
    -> (y: impl AsElementsMut<T>) |call| {
        let ((y, [rows, columns, count]), x) = (y.as_elements_mut().bind(call), x.as_elements());
        let (a, len) = (a.as_batch_view().bind(call, "a", count)?, x.extents[0]);
        ensure!(columns == 1, "each member of y has {columns} columns, but must have one");
        ensure!(!x.conj, "x cannot be conjugated");
        check_length(&a, "x", len, true).and(check_length(&a, "y", rows, false))?;
        let (x, y) = (x.bind_members(call, "x", [len, 1, count])?.to_vector(len), y.to_vector(rows));
        let (alpha, beta) = (call.coef("alpha", alpha)?, call.coef("beta", beta)?);
        Ok(Routine::Mv { alpha, a: Shaped::full(a, Structure::General), x, beta, y }.batched(T::DTYPE, count))
    }

    /// [`gemm`](super::gemm) for each member of `c`.
    ///
    /// ```
    /// use syclone::{Batch, Device, Queue, blas};
    ///
    /// let queue = Queue::new(&Device::preferred()?)?;
    /// let small = Batch::from_col_major(&queue, 2, [1, 1], &[2.0f64, 3.0])?;
    /// let large = Batch::from_col_major(&queue, 1, [2, 2], &[1.0; 4])?;
    /// let (mut c, mut d) = (Batch::zeros(&queue, 2, [1, 1])?, Batch::zeros(&queue, 1, [2, 2])?);
    /// blas::gemm_batch(&queue, 1.0, &small, &small, 0.0, &mut c)?;
    /// blas::gemm_grouped(&queue, [(1.0, &small, &small, 1.0, &mut c), (5.0, &large, &large, 0.0, &mut d)])?;
    /// assert_eq!((c.to_col_major_vec(&queue)?, d.to_col_major_vec(&queue)?), (vec![8.0, 18.0], vec![10.0; 4]));
    /// # Ok::<(), syclone::Error>(())
    /// ```
    gemm_batch / gemm_grouped(alpha: impl Coefficient<T>, a: impl AsBatch<T>, b: impl AsBatch<T>, beta: impl Coefficient<T>)
    -> (c: impl AsBatchMut<T>) |call| {
        let (c, count) = c.as_batch_view_mut().bind(call);
        let (a, b) = (a.as_batch_view().bind(call, "a", count)?, b.as_batch_view().bind(call, "b", count)?);
        check_product(&a, &b, &c)?;
        Ok(Routine::gemm(call.coef("alpha", alpha)?, a, b, call.coef("beta", beta)?, c).batched(T::DTYPE, count))
    }

    /// [`syrk`](super::syrk) for each member of `c`.
    syrk_batch / syrk_grouped(uplo: Uplo, alpha: impl Coefficient<T>, a: impl AsBatch<T>, beta: impl Coefficient<T>)
    -> (c: impl AsBatchMut<T>) |call| {
        let (c, count) = c.as_batch_view_mut().bind(call);
        let (a, coefs) = (a.as_batch_view().bind(call, "a", count)?, [call.coef("alpha", alpha)?, call.coef("beta", beta)?]);
        Ok(rank_k(coefs, a, None, Shaped::full(c, Structure::Symmetric(*uplo)))?.batched(T::DTYPE, count))
    }

    /// [`trsm`](super::trsm) for each member of `b`.
    trsm_batch / trsm_grouped(side: Side, uplo: Uplo, diag: Diag, alpha: impl Coefficient<T>, a: impl AsBatch<T>)
    -> (b: impl AsBatchMut<T>) |call| {
        let (b, count) = b.as_batch_view_mut().bind(call);
        let a = a.as_batch_view().bind(call, "a", count)?;
        Ok(triangular(true, (*side, *uplo, *diag), call.coef("alpha", alpha)?, a, b)?.batched(T::DTYPE, count))
    }

    /// [`omatcopy`](super::omatcopy) into each member of `b`.
    omatcopy_batch / omatcopy_grouped(alpha: impl Coefficient<T>, a: impl AsBatch<T>) -> (b: impl AsBatchMut<T>) |call| {
        let (b, count) = b.as_batch_view_mut().bind(call);
        let a = a.as_batch_view().bind(call, "a", count)?;
        check_same(["a", "b"], &a, &b)?;
        Ok(Routine::Geam { alpha: call.coef("alpha", alpha)?, a, beta: Coef::ZERO, b, c: b }.batched(T::DTYPE, count))
    }

    /// [`omatadd`](super::omatadd) into each member of `c`.
    omatadd_batch(alpha: impl Coefficient<T>, a: impl AsBatch<T>, beta: impl Coefficient<T>, b: impl AsBatch<T>)
    -> (c: impl AsBatchMut<T>) |call| {
        let (c, count) = c.as_batch_view_mut().bind(call);
        let (a, b) = (a.as_batch_view().bind(call, "a", count)?, b.as_batch_view().bind(call, "b", count)?);
        check_same(["a", "c"], &a, &c).and(check_same(["b", "c"], &b, &c))?;
        Ok(Routine::Geam { alpha: call.coef("alpha", alpha)?, a, beta: call.coef("beta", beta)?, b, c }.batched(T::DTYPE, count))
    }

    /// [`imatcopy`](super::imatcopy) on `count` matrices that start `stride` elements apart, before and after.
    imatcopy_batch / imatcopy_grouped(alpha: impl Coefficient<T>, how: Rearrangement, count: usize, stride: usize)
    -> (memory: impl AsVectorMut<T>) |call| {
        let (memory, [rows, cols]) = (memory.as_vector_mut(), how.shape);
        let shapes = [how.shape, if how.transposes { [cols, rows] } else { how.shape }];
        let [a, b] = [0, 1].map(|when| {
            let ld = how.spacing.map_or(shapes[when][usize::from(how.layout == Layout::RowMajor)], |lds| lds[when]);
            memory.as_strided_batch(*count, shapes[when], how.layout, ld, *stride).map(BatchRef::description)
        });
        let slot = memory.bind(call).at.slot;
        let [mut a, mut b] = [if how.transposes { a?.t() } else { a? }, b?];
        (a.at.slot, b.at.slot, a.conj) = (slot, slot, how.conjugates && T::DTYPE.is_complex());
        Ok(Routine::MoveInPlace { alpha: call.coef("alpha", alpha)?, a, b }.batched(T::DTYPE, *count))
    }
}
