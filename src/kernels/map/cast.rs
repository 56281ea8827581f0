//! Conversion between any two number types.

use half::{bf16, f16};
use num_complex::Complex;

use super::super::lanes::each_lane;
use super::super::thread::{Grid, Kernel, Thread};
use super::{Axis, coordinates, element_count, offset};

/// Any number, without loss.
#[derive(Clone, Copy)]
pub struct Wide {
    re: f64,
    im: f64,
    /// Set only when read from an integer type, since `f64` does not hold every integer.
    whole: i128,
}

impl Wide {
    /// The real part, for rounding to fewer bits than `f64` has. In a long integer one bit stands for the lowest twelve.
    #[inline(always)]
    fn for_rounding(self, from_integer: bool) -> f64 {
        const LOW: i128 = 0x7ff;
        match from_integer && self.re.abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64 {
            true => ((((self.whole & LOW) + LOW) | self.whole) >> 11) as i64 as f64 * (LOW + 1) as f64,
            false => self.re,
        }
    }
}

pub trait Convert: Copy {
    fn to_wide(self) -> Wide;
    fn narrow(wide: Wide, from_integer: bool) -> Self;
}

/// Converts one float.
#[inline(always)]
pub fn convert<A: Convert, T: Convert>(value: A) -> T {
    T::narrow(value.to_wide(), false)
}

/// The `f32` beside `x` whose last bit is set, unless `x` is one. Rounding that again is as good as rounding `x` once.
#[inline(always)]
fn rounded_to_odd(x: f64) -> f32 {
    let (nearest, back) = (x as f32, f64::from(x as f32).abs());
    let (is_above, is_below) = (back > x.abs(), back < x.abs());
    f32::from_bits((nearest.to_bits() - u32::from(is_above)) | u32::from(is_above | is_below))
}

/// As `bf16::from_f32`, without its branches.
#[inline(always)]
fn to_brain_half(x: f32) -> bf16 {
    let rounded = x.to_bits().wrapping_add(0x7fff + (x.to_bits() >> 16 & 1));
    bf16::from_bits((if x.is_nan() { x.to_bits() | 1 << 22 } else { rounded } >> 16) as u16)
}

#[inline(always)]
fn to_half(x: f64) -> f16 {
    cfg_select! {
        target_arch = "nvptx64" => {
            let bits;
            // SAFETY: the instruction touches only its two registers.
            unsafe { core::arch::asm!("cvt.rn.f16.f64 {}, {};", out(reg16) bits, in(reg64) x, options(pure, nomem)) };
            f16::from_bits(bits)
        }
        _ => f16::from_f32(rounded_to_odd(x)),
    }
}

#[inline(always)]
fn from_half(x: f16) -> f32 {
    cfg_select! {
        target_arch = "nvptx64" => {
            let single;
            // SAFETY: the instruction touches only its two registers.
            unsafe { core::arch::asm!("cvt.f32.f16 {}, {};", out(reg32) single, in(reg16) x.to_bits(), options(pure, nomem)) };
            single
        }
        _ => x.to_f32(),
    }
}

macro_rules! conversions {
    ($($ty:ty: |$value:ident| $widen:expr, |$wide:ident, $from_integer:pat_param| $narrow:expr;)+) => {$(
        impl Convert for $ty {
            #[inline(always)]
            fn to_wide(self) -> Wide {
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
    f16: |x| (from_half(x).into(), 0.0, 0), |wide, _| to_half(wide.re);
    bf16: |x| (x.to_f32().into(), 0.0, 0), |wide, whole| to_brain_half(rounded_to_odd(wide.for_rounding(whole)));
    f32: |x| (x.into(), 0.0, 0), |wide, whole| wide.for_rounding(whole) as f32;
    f64: |x| (x, 0.0, 0), |wide, _| wide.re;
    Complex<f32>: |z| (z.re.into(), z.im.into(), 0), |wide, whole| Self::new(wide.for_rounding(whole) as f32, wide.im as f32);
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
                        $(Format::$variant => each_lane(#[inline(always)] |lane| (*self.from.cast::<$ty>().offset(offsets[lane][1])).to_wide()),)+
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
