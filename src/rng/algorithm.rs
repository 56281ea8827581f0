//! The algorithms of the [`Portable`](super::Portable) engines, for code that is generic over them.

use crate::op::rng::Engine;
use crate::scalar::Numeric;

/// One of the four algorithms in this module.
pub trait Algorithm: sealed::Sealed {
    /// The type of an output.
    type Word: Numeric + Into<u64>;
    /// Its name in oneMKL.
    const NAME: &str;
    /// The outputs from the start of one substream to the start of the next.
    const SUBSTREAM_SPACING: u128;
    /// The greatest index of a substream that does not wrap round to the first.
    const LAST_SUBSTREAM: u64;
}

pub(super) mod sealed {
    pub trait Sealed {
        const ENGINE: crate::op::rng::Engine;
    }
}

macro_rules! algorithms {
    ($($name:ident: $label:literal, $word:ty, $spacing:expr, $last:expr;)+) => {$(
        #[doc = concat!("The algorithm of [`", stringify!($name), "`](super::", stringify!($name), ").")]
        #[derive(Debug)]
        pub enum $name {}

        impl sealed::Sealed for $name {
            const ENGINE: Engine = Engine::$name;
        }

        impl Algorithm for $name {
            type Word = $word;
            const NAME: &str = $label;
            const SUBSTREAM_SPACING: u128 = $spacing;
            const LAST_SUBSTREAM: u64 = $last;
        }
    )+};
}

// An MCG's outputs are strongly related at simple fractions of its period, so those spacings are a power of two
// times the golden ratio, made odd.
algorithms! {
    Philox4x32x10: "philox4x32x10", u32, 1 << 66, u64::MAX;
    Mrg32k3a: "mrg32k3a", u32, 1 << 127, u64::MAX >> 1;
    Mcg31m1: "mcg31m1", u32, 13_573_053, 127;
    Mcg59: "mcg59", u64, 1_779_047_184_767, 65_535;
}
