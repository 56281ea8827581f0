//! The functions that are applied element by element.

use super::super::float::Float;
use super::super::number::{Number, elementary};
use super::each_lane;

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
            let quick: [(T::Part, bool); N] = match self {
                _ if T::IS_COMPLEX => [(T::Part::ZERO, false); N],
                Self::Exp => lanes!(|a, _| elementary::exp(a.real())),
                Self::Ln => lanes!(|a, _| elementary::ln(a.real())),
                Self::Sin | Self::Cos => lanes!(|a, _| elementary::sin(a.real(), (self == Self::Cos).into())),
                Self::Tanh => lanes!(|a, _| elementary::tanh(a.real())),
                _ => lanes!(|a, b| elementary::pow(a.real(), b.real())),
            };
            let all_valid = quick.iter().fold(true, |all, lane| all & lane.1);
            let mut values = each_lane(
                #[inline(always)]
                |lane| T::of_real(quick[lane].0),
            );
            if !all_valid {
                for lane in 0..N {
                    if !quick[lane].1 {
                        values[lane] = self.apply_long(a[lane], b[lane]);
                    }
                }
            }
            return values;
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

    /// Not inlined, so that the lanes share one copy of the code.
    #[inline(never)]
    fn apply_long<T: Number>(self, a: T, b: T) -> T {
        match self {
            Self::Exp => a.exponential(),
            Self::Ln => a.logarithm(),
            Self::Sin => a.sine(),
            Self::Cos => a.cosine(),
            Self::Tanh => a.hyperbolic_tangent(),
            _ => a.power(b),
        }
    }
}
