//! cuRAND's own engines, for those who need its streams. They exist only on CUDA devices.
//!
//! They draw [`Bits`](super::Bits), real [`Uniform`](super::Uniform)s, [`UnitUniform`]s, [`Gaussian`](super::Gaussian)s,
//! [`Lognormal`](super::Lognormal)s without displacement and 32-bit [`Poisson`](super::Poisson) samples, by cuRAND's
//! methods, into views of any length and increment. A graph cannot record them.
//!
//! ```
//! use syclone::{Buffer, Device, ErrorKind, Queue, rng};
//!
//! let queue = Queue::new(&Device::preferred()?)?;
//! let mut x = Buffer::zeros(&queue, 15)?;
//! match rng::curand::Xorwow::new(&queue, 777) {
//!     Ok(mut engine) => rng::generate(&queue, &mut engine, rng::Gaussian::new(0.0f32, 1.0)?, &mut x)?,
//!     Err(error) => assert_eq!(error.kind(), ErrorKind::Unsupported),
//! }
//! # Ok::<(), syclone::Error>(())
//! ```

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::distribution::sealed::HasLaw;
use super::{Distribution, Engine, sealed};
use crate::error::{Result, ensure};
use crate::kernels::rng as kernel;
use crate::lower::Call;
use crate::op::Vector;
use crate::op::rng::{Curand, Law, Op};
use crate::runtime::{Allocation, Queue, refuse_if_inside};
use crate::scalar::{DType, Real};

struct Generator {
    kind: Curand,
    native: Arc<dyn Any + Send + Sync>,
    /// Written by every draw, which orders draws on different queues, and keeps the generator until the last is over.
    keeper: Arc<Allocation>,
}

impl Generator {
    fn new(queue: &Queue, kind: Curand, offset: u64) -> Result<Self> {
        let native = refuse_if_inside().and_then(|()| queue.session().clone().curand_generator(kind, offset));
        let native = native.map_err(|error| error.during("new engine"))?;
        let keeper = Arc::new(Allocation::keeping(queue.session().clone(), Box::new(native.clone())));
        Ok(Self { kind, native, keeper })
    }

    fn bind<'a>(&'a self, call: &mut Call<'a>, law: Law, size: usize, out: Vector) -> Result<Op> {
        if let Curand::Sobol { dimensions } = self.kind {
            let is_whole = out.len.is_multiple_of(dimensions as usize);
            ensure!(is_whole, "{} samples are not a whole number of points in {dimensions} dimensions", out.len);
        }
        call.bind(&self.keeper, 0..0, true);
        Ok(Op::Curand { generator: self.native.clone(), law, size, out })
    }
}

/// cuRAND's uniforms as they are, in (0, 1]. [`Uniform`](super::Uniform) takes a second pass to move them to its range.
///
/// ```no_run
/// # use syclone::{Buffer, Device, Queue, rng};
/// # let queue = Queue::new(&Device::preferred()?)?;
/// let (mut engine, mut x) = (rng::curand::Xorwow::new(&queue, 777)?, Buffer::<f32>::zeros(&queue, 15)?);
/// rng::generate(&queue, &mut engine, rng::curand::UnitUniform::new(), &mut x)?;
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct UnitUniform<T>(PhantomData<T>);

impl<T: Real> UnitUniform<T> {
    /// The distribution in `T`'s precision.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Real> HasLaw for UnitUniform<T> {
    fn law(&self) -> Law {
        match T::DTYPE {
            DType::F32 => Law::UniformF32(kernel::Uniform { low: 0.0, high: 1.0, greatest: 1.0 }),
            _ => Law::UniformF64(kernel::Uniform { low: 0.0, high: 1.0, greatest: 1.0 }),
        }
    }
}

macro_rules! engines {
    ($($(#[$doc:meta])+ $name:ident)+) => {$(
        $(#[$doc])+
        pub struct $name(Generator);

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.kind.fmt(f)
            }
        }

        impl Engine for $name {
            type Word = u32;
        }

        impl<T: Real> Distribution<$name> for UnitUniform<T> {
            type Sample = T;
        }

        #[allow(private_interfaces, reason = "no other crate can name the trait")]
        impl sealed::Source for $name {
            fn bind<'a>(&'a mut self, call: &mut Call<'a>, law: Law, size: usize, out: Vector) -> Result<Op> {
                self.0.bind(call, law, size, out)
            }
        }
    )+};
}

engines! {
    /// XORWOW, cuRAND's default.
    Xorwow
    /// cuRAND's Philox4x32-10, whose stream parts from [`Philox4x32x10`](super::Philox4x32x10)'s after four words.
    Philox
    /// cuRAND's MRG32k3a, which is seeded and ordered differently from [`super::Mrg32k3a`].
    Mrg32k3a
    /// The Mersenne Twister for GPUs, which cannot start at an offset.
    Mtgp32
    /// The 32-bit Sobol sequence. A draw holds all of its points' first coordinates, then all the second, and so on.
    Sobol
}

macro_rules! seeded {
    ($($name:ident $($with_offset:ident)?),+) => {$(
        impl $name {
            /// The engine at the start of `seed`'s stream.
            ///
            /// # Errors
            ///
            /// If the queue's device is not a CUDA device, or cuRAND is missing.
            pub fn new(queue: &Queue, seed: u64) -> Result<Self> {
                Generator::new(queue, Curand::$name(seed), 0).map(Self)
            }

            $(
                /// As [`new`](Self::new), at cuRAND's absolute `offset` into the stream.
                pub fn $with_offset(queue: &Queue, seed: u64, offset: u64) -> Result<Self> {
                    Generator::new(queue, Curand::$name(seed), offset).map(Self)
                }
            )?
        }
    )+};
}

seeded!(Xorwow with_offset, Philox with_offset, Mrg32k3a with_offset, Mtgp32);

impl Sobol {
    /// The sequence of points with this many coordinates.
    ///
    /// # Errors
    ///
    /// Unless `dimensions` is from 1 to 20,000; if the queue's device is not a CUDA device, or cuRAND is missing.
    pub fn new(queue: &Queue, dimensions: u32) -> Result<Self> {
        Self::with_offset(queue, dimensions, 0)
    }

    /// As [`new`](Self::new), without the first `offset` points.
    pub fn with_offset(queue: &Queue, dimensions: u32, offset: u64) -> Result<Self> {
        ensure!(
            (1..=20_000).contains(&dimensions),
            "sobol: {dimensions} dimensions were asked for, but it has 1 to 20000"
        );
        Generator::new(queue, Curand::Sobol { dimensions }, offset).map(Self)
    }
}
