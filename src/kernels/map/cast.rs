//! Conversion between any two number types.

use half::{bf16, f16};
use num_complex::Complex;

use super::super::thread::{Grid, Kernel, Thread};
use super::{Axis, coordinates, each_lane, element_count, offset};

/// Any number, without loss.
#[derive(Clone, Copy)]
struct Wide {
    re: f64,
    im: f64,
    /// Set only when read from an integer type, since `f64` does not hold every integer.
    whole: i128,
}

trait Convert: Copy {
    fn widen(self) -> Wide;
    fn narrow(wide: Wide, from_integer: bool) -> Self;
}

macro_rules! conversions {
    ($($ty:ty: |$value:ident| $widen:expr, |$wide:ident, $from_integer:pat_param| $narrow:expr;)+) => {$(
        impl Convert for $ty {
            #[inline(always)]
            fn widen(self) -> Wide {
                let $value = self;
                let (re, im, whole) = $widen;
                Wide { re, im, whole }
            }

            #[inline(always)]
            fn narrow($wide: Wide, $from_integer: bool) -> Self {
                $narrow
            }
        }
    )+};
    (integers $($ty:ty),+) => {
        conversions! {$(
            $ty: |n| (n as f64, 0.0, n.into()),
            |wide, exact| if exact { wide.whole.clamp(Self::MIN.into(), Self::MAX.into()) as Self } else { wide.re as Self };
        )+}
    };
}

conversions!(integers i8, u8, i16, u16, i32, u32, i64, u64);
conversions! {
    f16: |x| (x.to_f32().into(), 0.0, 0), |wide, _| Self::from_f64(wide.re);
    bf16: |x| (x.to_f32().into(), 0.0, 0), |wide, _| Self::from_f64(wide.re);
    f32: |x| (x.into(), 0.0, 0), |wide, _| wide.re as f32;
    f64: |x| (x, 0.0, 0), |wide, _| wide.re;
    Complex<f32>: |z| (z.re.into(), z.im.into(), 0), |wide, _| Self::new(wide.re as f32, wide.im as f32);
    Complex<f64>: |z| (z.re, z.im, 0), |wide, _| Self::new(wide.re, wide.im);
}

macro_rules! formats {
    ($($variant:ident: $ty:ty),+) => {
        /// The type of an operand. The integers come first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Format {
            $($variant),+
        }

        impl Cast {
            /// Converts the elements at `N` pairs of offsets, into `to` and into `from`. A pair may be repeated.
            ///
            /// # Safety
            ///
            /// The elements exist, and those of `to` are this thread's alone.
            #[inline(always)]
            pub unsafe fn convert<const N: usize>(&self, offsets: [[isize; 2]; N]) {
                let from_integer = (self.formats[1] as u8) < Format::F16 as u8;
                // SAFETY: the caller's promise.
                unsafe {
                    let values: [Wide; N] = match self.formats[1] {
                        $(Format::$variant => each_lane(#[inline(always)] |lane| (*self.from.cast::<$ty>().offset(offsets[lane][1])).widen()),)+
                    };
                    match self.formats[0] {
                        $(Format::$variant => for lane in 0..N {
                            let (mut value, to) = (values[lane], offsets[lane][0]);
                            value.im = if self.conjugate { -value.im } else { value.im };
                            *self.to.cast::<$ty>().offset(to) = <$ty>::narrow(value, from_integer);
                        },)+
                    }
                }
            }
        }
    };
}

formats!(
    I8: i8, U8: u8, I16: i16, U16: u16, I32: i32, U32: u32, I64: i64, U64: u64,
    F16: f16, Bf16: bf16, F32: f32, F64: f64, C32: Complex<f32>, C64: Complex<f64>
);

/// Rounds to the nearest float. Towards an integer it truncates and saturates, and NaN gives zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cast {
    pub to: *mut u8,
    pub from: *const u8,
    /// Only the first two strides are used.
    pub axes: [Axis; 3],
    /// Of `to` and of `from`.
    pub formats: [Format; 2],
    pub conjugate: bool,
}

/// Reads that a thread has in flight at once.
const READS: usize = 4;

impl Kernel for Cast {
    fn grid(&self) -> Grid {
        Grid::covering(element_count(&self.axes).div_ceil(READS as u64))
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let count = element_count(&self.axes);
        let part = count.div_ceil(READS as u64);
        for first in thread.share_of(part) {
            // Past the end, a thread converts its first element again.
            let offsets = each_lane::<_, READS>(
                #[inline(always)]
                |turn| {
                    let index = if first + turn as u64 * part < count { first + turn as u64 * part } else { first };
                    let place = coordinates(&self.axes, index);
                    [offset(&self.axes, place, 0), offset(&self.axes, place, 1)]
                },
            );
            // SAFETY: the axes describe the offsets, and no other thread has these indices.
            unsafe { self.convert(offsets) };
        }
    }
}
