//! Draws from random engines.

use std::any::Any;
use std::sync::Arc;

use super::{Ptr, Vector};
use crate::kernels::rng as kernel;

#[derive(Clone, Debug)]
pub(crate) enum Op {
    /// Fills `out` and advances `stream`, which is a [`kernel::Stream`].
    Draw { engine: Engine, stream: Ptr, law: Law, out: Vector },
    /// As [`kernel::Skip`].
    Skip { engine: Engine, from: Ptr, to: Ptr, outputs: [u64; 3] },
    /// Fills `out` from the CUDA back end's generator, which nothing else uses meanwhile.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only CUDA has cuRAND"))]
    Curand { generator: Arc<dyn Any + Send + Sync>, law: Law, size: usize, out: Vector },
}

impl Op {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Draw { out, .. } | Self::Curand { out, .. } if out.len == 0)
    }
}

/// One of cuRAND's generators, with its seed.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only CUDA has cuRAND"))]
pub(crate) enum Curand {
    Xorwow(u64),
    Philox(u64),
    Mrg32k3a(u64),
    Mtgp32(u64),
    Sobol { dimensions: u32 },
}

/// The values are stored in saved states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Philox4x32x10 = 1,
    Mrg32k3a = 2,
    Mcg31m1 = 3,
    Mcg59 = 4,
}

/// Evaluates `$body` with `$E` standing for the kernels' type for `$engine`.
macro_rules! with_engine {
    ($engine:expr, $E:ident => $body:expr) => {
        $crate::op::rng::with_engine!($engine, $E, $body, Philox4x32x10 Philox, Mrg32k3a Mrg32k3a, Mcg31m1 Mcg31, Mcg59 Mcg59)
    };
    ($engine:expr, $E:ident, $body:expr, $($variant:ident $ty:ident),+) => {
        match $engine {
            $($crate::op::rng::Engine::$variant => {
                type $E = $crate::kernels::rng::$ty;
                $body
            })+
        }
    };
}

#[derive(Clone, Copy, Debug)]
pub enum Law {
    Bits(kernel::Bits),
    Bernoulli(kernel::Bernoulli),
    UniformF32(kernel::Uniform<f32>),
    UniformF64(kernel::Uniform<f64>),
    NormalF32(kernel::Normal<f32>),
    NormalF64(kernel::Normal<f64>),
    ExponentialF32(kernel::Exponential<f32>),
    ExponentialF64(kernel::Exponential<f64>),
    Paired4(kernel::Paired<u32>),
    Paired8(kernel::Paired<u64>),
}

/// Evaluates `$body` with `$inner` bound to whatever `$law` holds.
macro_rules! with_law {
    ($law:expr, $inner:ident => $body:expr) => {
        $crate::op::rng::with_law!($law, $inner, $body,
            Bits Bernoulli UniformF32 UniformF64 NormalF32 NormalF64 ExponentialF32 ExponentialF64 Paired4 Paired8)
    };
    ($law:expr, $inner:ident, $body:expr, $($variant:ident)+) => {
        match $law {
            $($crate::op::rng::Law::$variant($inner) => $body,)+
        }
    };
}

pub(crate) use {with_engine, with_law};
