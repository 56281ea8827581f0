//! Declares reductions, each in a form that returns its result and one that leaves it on the device.

use crate::error::{Result, ensure};
use crate::op::vm::{Accumulate, Reduce, Reduction};
use crate::op::{Op, Ptr, Vector};
use crate::scalar::DType;

/// Checks a reduction of one vector or of two.
#[inline]
pub(crate) fn build(
    dtype: DType,
    reduction: Reduction,
    vectors: &[Vector],
    accumulate: Accumulate,
    result: Ptr,
) -> Result<Op> {
    let (x, y) = (vectors[0], vectors.get(1).copied());
    let other = y.map_or(x.len, |y| y.len);
    ensure!(x.len == other, "x has {} elements and y has {other}, but they must be equal", x.len);
    ensure!(x.len > 0 || !matches!(reduction, Reduction::Min | Reduction::Max), "x has no elements to pick from");
    Ok(Reduce { dtype, reduction, x, y, accumulate, result, echoes: false }.into())
}

/// `name / name_into<T: Bound>(vectors) -> Result = Reduction;`, where an index is `usize as u64`.
macro_rules! reductions {
    ($($(#[$doc:meta])+ $name:ident / $into:ident<T: $Bound:ident>($($x:ident),+) -> $Out:ty $(as $Stored:ty)? = $reduction:ident;)+) => {$(
        $(#[$doc])+
        ///
        /// It waits for the result.
        pub fn $name<T: $Bound>(queue: &Queue, $($x: impl $crate::view::AsVector<T>),+) -> Result<$Out> {
            let result = $crate::lower::Call::fetch(queue, stringify!($name), |call, result| {
                $crate::vm::reduction::reductions!(@build call, $reduction, result, $($x)+)
            });
            result$(.map(|stored: $Stored| stored as $Out))?
        }

        #[doc = concat!("As [`", stringify!($name), "`], into a [device scalar](crate::Coefficient). It does not wait.")]
        pub fn $into<T: $Bound>(
            queue: &Queue,
            $($x: impl $crate::view::AsVector<T>,)+
            result: &mut impl $crate::view::AsVectorMut<$crate::vm::reduction::reductions!(@last $Out $(, $Stored)?)>,
        ) -> Result<()> {
            $crate::lower::Call::run(queue, stringify!($into), |call| {
                let result = call.cell("result", result.as_vector_mut())?;
                $crate::vm::reduction::reductions!(@build call, $reduction, result, $($x)+)
            })
        }
    )+};
    (@build $call:ident, $reduction:ident, $result:ident, $($x:ident)+) => {{
        use $crate::op::vm::{Accumulate, Reduction};
        $crate::vm::reduction::build(T::DTYPE, Reduction::$reduction, &[$($x.as_vector().bind($call)),+], Accumulate::Plain, $result)
    }};
    (@last $only:ty) => { $only };
    (@last $first:ty, $last:ty) => { $last };
}

pub(crate) use reductions;
