//! The functions that are applied element by element.

use super::super::elementary::{any_pow, exp, ln, pow, sin, tanh};
use super::super::float::Float;
use super::super::lanes::each_lane;
use super::super::number::Number;

/// A function of `a`, or of `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Function {
    /// `alpha a + beta b`. An operand whose factor is zero is not read.
    Linear,
    Add,
    Sub,
    Mul,
    Div,
    /// `re(a) b`
    Scale,
    Neg,
    Abs,
    Min,
    Max,
    Sqrt,
    /// To the nearest whole number, and halves away from zero.
    Round,
    Exp,
    Ln,
    Sin,
    Cos,
    Tanh,
    Pow,
}

impl Function {
    /// Whether its code is long. Those functions have kernels of their own, so that the others load quickly.
    pub fn is_long(self) -> bool {
        self as u8 >= Self::Exp as u8
    }

    /// Applies a function for which [`is_long`](Self::is_long) is `LONG` to each lane.
    #[inline(always)]
    pub fn apply<T: Number, const N: usize, const LONG: bool>(self, [a, b]: [[T; N]; 2], factors: [T; 2]) -> [T; N] {
        macro_rules! lanes {
            (|$x:ident, $y:pat_param| $value:expr) => {
                each_lane(
                    #[inline(always)]
                    |lane| {
                        let ($x, $y) = (a[lane], b[lane]);
                        $value
                    },
                )
            };
        }
        if LONG {
            let quarters = (self == Self::Cos).into();
            // Lanes whose quick value is not valid get the other. That is not inlined, so that they share its code.
            macro_rules! mended {
                (|$x:ident, $y:pat_param| $quick:expr, |$found:pat_param, $quarters:pat_param| $any:expr) => {{
                    #[inline(never)]
                    fn any<T: Number>($x: T, $y: T, $found: T, $quarters: i32) -> T {
                        $any
                    }
                    mend(lanes!(|$x, $y| $quick), |lane, found| any(a[lane], b[lane], found, quarters))
                }};
            }
            return match self {
                Self::Exp => mended!(|a, _| exp::<T, false>(a), |_, _| exp::<T, true>(a).0),
                Self::Ln => mended!(|a, _| ln::<T, false>(a), |_, _| ln::<T, true>(a).0),
                Self::Tanh => mended!(|a, _| tanh::<T, false>(a), |_, _| tanh::<T, true>(a).0),
                Self::Pow => mended!(|a, b| pow(a, b), |found, _| any_pow(a, b, found)),
                _ => mended!(|a, _| sin::<T, false>(a, quarters), |_, quarters| sin::<T, true>(a, quarters).0),
            };
        }
        match self {
            // Multiplying a complex infinity by one would make a NaN.
            Self::Linear if T::IS_COMPLEX && factors[0] == T::ONE && factors[1] == T::ZERO => a,
            Self::Linear if factors[1] == T::ZERO => lanes!(|a, _| factors[0] * a),
            Self::Linear if factors[1] == T::ONE => lanes!(|a, b| factors[0].times_plus(a, b)),
            Self::Linear => lanes!(|a, b| factors[0].times_plus(a, factors[1] * b)),
            Self::Add => lanes!(|a, b| a + b),
            Self::Sub => lanes!(|a, b| a - b),
            Self::Mul => lanes!(|a, b| a * b),
            Self::Div => lanes!(|a, b| a.over(b)),
            Self::Scale => lanes!(|a, b| b.scaled(a.real())),
            Self::Neg => lanes!(|a, _| -a),
            Self::Abs => lanes!(|a, _| T::of_real(a.magnitude())),
            Self::Min => lanes!(|a, b| if a.real() <= b.real() || a.has_nan() { a } else { b }),
            Self::Max => lanes!(|a, b| if a.real() >= b.real() || a.has_nan() { a } else { b }),
            Self::Sqrt => lanes!(|a, _| a.square_root()),
            Self::Round => lanes!(|a, _| {
                let whole = (a.real().magnitude() + T::Part::of(0.5)).round_down();
                T::of_real(if a.real() < T::Part::ZERO { -whole } else { whole })
            }),
            _ => a,
        }
    }
}

/// The values in `quick`, with each that is not valid replaced by what `any` makes of its lane and itself.
#[inline(always)]
fn mend<T: Copy, const N: usize>(quick: [(T, bool); N], any: impl Fn(usize, T) -> T) -> [T; N] {
    let mut values = each_lane(
        #[inline(always)]
        |lane| quick[lane].0,
    );
    if !quick.iter().fold(true, |all, lane| all & lane.1) {
        for lane in 0..N {
            if !quick[lane].1 {
                values[lane] = any(lane, values[lane]);
            }
        }
    }
    values
}
