//! The routines that have batched forms. A single matrix is a batch of one, and goes through the same checks.

use std::borrow::{Borrow, BorrowMut};

use super::{Form, Pivots, Status, check_rows, check_square, sized, sure};
use crate::blas::in_group;
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::lapack::{Derived, Op, Routine};
use crate::op::{Matrix, Uplo, Vector};
use crate::runtime::Queue;
use crate::scalar::Scalar;
use crate::view::{AsBatch, AsBatchMut, AsElements, AsElementsMut};

/// Declares `batch(queue, inputs.., &mut outputs..)`, `grouped(queue, groups)`, and `build::batch`, which sees each
/// argument by reference.
macro_rules! batched {
    ($($(#[$doc:meta])* $single:ident / $batch:ident / $grouped:ident
       ($($input:ident: $Input:ty),*) -> ($($output:ident: $Output:ty),+) $submit:ident -> $Result:ty, |$call:ident| $body:block)+) => {
        pub(super) mod build {
            use super::*;

            $(pub fn $single<'a, T: Scalar>($call: &mut Call<'a>, $($input: &'a $Input,)* $($output: &'a mut $Output),+) -> Result<Op> $body)+
        }

        $(
            #[doc = concat!("[`", stringify!($single), "`](super::", stringify!($single), ") on each member. It does not block, and a graph can record it.")]
            $(#[$doc])*
            pub fn $batch<T: Scalar>(queue: &Queue, $($input: $Input,)* $($output: &mut $Output),+) -> Result<$Result> {
                Call::$submit(queue, stringify!($batch), |call| Ok([batched!(@$submit build::$single(call, $(&$input,)* $($output),+)?)]))
            }

            #[doc = concat!("As [`", stringify!($batch), "`], for groups that each have their own sizes and arguments.")]
            ///
            #[doc = concat!("Each group is `(", $(stringify!($input), ", ",)* $(stringify!($output), ", ",)+ ")`.")]
            /// All are checked before any is enqueued. A failure's batch index counts on from one group to the next.
            pub fn $grouped<T: Scalar>(queue: &Queue, groups: impl IntoIterator<Item = ($($Input,)* $($Output,)+)>) -> Result<$Result> {
                let mut groups: Vec<_> = groups.into_iter().collect();
                let groups = groups.iter_mut().enumerate();
                Call::$submit(queue, stringify!($grouped), |call| {
                    let ops = groups.map(|(index, ($($input,)* $($output,)+))| {
                        let op = build::$single(call, $(&*$input,)* $($output),+).map_err(|error| in_group(index, error))?;
                        Ok(batched!(@$submit op))
                    });
                    ops.collect::<Result<Vec<_>>>()
                })
            }
        )+
    };
    (@run $op:expr) => { sure($op) };
    (@checked $op:expr) => { $op };
}

/// Checks that `a` can become as many orthonormal columns from these reflectors.
pub(super) fn check_expandable(a: &Matrix, tau: &Vector) -> Result<()> {
    ensure!(a.rows >= a.cols, "a is {}, but it must not be wide", a.size());
    ensure!(
        tau.len <= a.cols,
        "tau has {} elements, but a is {} and holds a reflector in each column",
        tau.len,
        a.size()
    );
    Ok(())
}

batched! {
    getrf / getrf_batch / getrf_grouped() -> (a: impl AsBatchMut<T>, pivots: impl BorrowMut<Pivots>) checked -> Status, |call| {
        let (a, count) = a.as_batch_view_mut().bind(call);
        let pivots = BorrowMut::<Pivots>::borrow_mut(pivots).bind_mut(call, &a, count)?;
        Ok(Routine::Getrf { a, pivots }.batched(T::DTYPE, count))
    }

    getrs / getrs_batch / getrs_grouped(form: Form, lu: impl AsBatch<T>, pivots: impl Borrow<Pivots>) -> (b: impl AsBatchMut<T>) run -> (), |call| {
        let (b, count) = b.as_batch_view_mut().bind(call);
        let lu = lu.as_batch_view().bind(call, "lu", count)?;
        check_rows(&lu, &b)?;
        let pivots = Borrow::<Pivots>::borrow(pivots).bind(call, &lu, false, count)?;
        Ok(Routine::Getrs { form: *form, lu, pivots, b }.batched(T::DTYPE, count))
    }

    getri / getri_batch / getri_grouped(pivots: impl Borrow<Pivots>) -> (a: impl AsBatchMut<T>) checked -> Status, |call| {
        let (a, count) = a.as_batch_view_mut().bind(call);
        check_square("a", &a)?;
        let pivots = Borrow::<Pivots>::borrow(pivots).bind(call, &a, false, count)?;
        Ok(Routine::Derived(Derived::Getri { a, pivots }).batched(T::DTYPE, count))
    }

    potrf / potrf_batch / potrf_grouped(uplo: Uplo) -> (a: impl AsBatchMut<T>) checked -> Status, |call| {
        let (a, count) = a.as_batch_view_mut().bind(call);
        check_square("a", &a)?;
        Ok(Routine::Potrf { uplo: *uplo, a }.batched(T::DTYPE, count))
    }

    potrs / potrs_batch / potrs_grouped(uplo: Uplo, factor: impl AsBatch<T>) -> (b: impl AsBatchMut<T>) run -> (), |call| {
        let (b, count) = b.as_batch_view_mut().bind(call);
        let factor = factor.as_batch_view().bind(call, "factor", count)?;
        check_rows(&factor, &b)?;
        Ok(Routine::Potrs { uplo: *uplo, factor, b }.batched(T::DTYPE, count))
    }

    /// Each member of `tau` is one column.
    geqrf / geqrf_batch / geqrf_grouped() -> (a: impl AsBatchMut<T>, tau: impl AsElementsMut<T>) run -> (), |call| {
        let ((a, count), (tau, [len, columns, members])) = (a.as_batch_view_mut().bind(call), tau.as_elements_mut().bind(call));
        ensure!([columns, members] == [1, count], "tau has {members} members of {columns} columns, but must have {count} of one");
        let tau = sized("tau", tau.to_vector(len), a.rows.min(a.cols), &a)?;
        Ok(Routine::Geqrf { a, tau }.batched(T::DTYPE, count))
    }

    /// Each member of `tau` is one column.
    #[doc(alias = "ungqr_batch")]
    orgqr / orgqr_batch / orgqr_grouped(tau: impl AsElements<T>) -> (a: impl AsBatchMut<T>) run -> (), |call| {
        let ((a, count), tau) = (a.as_batch_view_mut().bind(call), tau.as_elements());
        ensure!(!tau.conj, "tau cannot be conjugated");
        let tau = tau.bind_members(call, "tau", [tau.extents[0], 1, count])?.to_vector(tau.extents[0]);
        check_expandable(&a, &tau)?;
        Ok(Routine::Orgqr { a, tau }.batched(T::DTYPE, count))
    }
}
