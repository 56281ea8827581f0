//! Random numbers that are the same on every device, with oneMKL's streams.
//!
//! Each sample depends only on the seed and on its place in the stream, so a draw may be split among calls, queues
//! and devices in any way. For cuRAND's own streams, see [`curand`].
//!
//! ```
//! use syclone::{Buffer, Device, Queue, rng};
//!
//! let queue = Queue::new(&Device::preferred()?)?;
//! let mut engine = rng::Philox4x32x10::new(&queue, 777)?;
//! let mut x = Buffer::zeros(&queue, 3)?;
//! rng::generate(&queue, &mut engine, rng::Uniform::new(0.0f32, 10.0)?, &mut x)?;
//! assert_eq!(format!("{:.5?}", x.to_vec(&queue)?), "[8.52971, 1.76033, 6.04753]");
//! # Ok::<(), syclone::Error>(())
//! ```

pub mod algorithm;
pub mod curand;
mod distribution;
mod portable;

pub use distribution::{Bernoulli, Beta, Bits, Exponential, Gamma, Gaussian, Geometric, Lognormal, Poisson, Uniform};
pub use distribution::{Distribution, Integer, NormalMethod, UniformSample};
pub use portable::{Mcg31m1, Mcg59, Mrg32k3a, Philox4x32x10, Portable};

use crate::error::Result;
use crate::lower::Call;
use crate::op::Op;
use crate::runtime::Queue;
use crate::scalar::Numeric;
use crate::view::AsVectorMut;

/// A source of random numbers on one device.
pub trait Engine: sealed::Source {
    /// The type of the engine's outputs, which [`Bits`] draws. Only Philox's and cuRAND's fill every bit.
    type Word: Numeric + Into<u64>;
}

#[allow(private_interfaces, reason = "no other crate can name the trait")]
mod sealed {
    use crate::error::Result;
    use crate::lower::Call;
    use crate::op::Vector;
    use crate::op::rng::{Law, Op};

    pub trait Source {
        /// Binds the engine's state, and describes a draw of samples of `size` bytes.
        fn bind<'a>(&'a mut self, call: &mut Call<'a>, law: Law, size: usize, out: Vector) -> Result<Op>;
    }
}

/// Fills `out` with the next samples of `distribution`, and moves `engine` past them. This does not wait.
///
/// # Errors
///
/// If the engine or the output belongs to another device. cuRAND's engines also refuse some distributions, and
/// cannot be recorded in a graph.
pub fn generate<E: Engine, D: Distribution<E>>(
    queue: &Queue,
    engine: &mut E,
    distribution: D,
    out: &mut impl AsVectorMut<D::Sample>,
) -> Result<()> {
    let out = out.as_vector_mut();
    Call::run(queue, "generate", |call| {
        let out = out.bind(call);
        engine.bind(call, distribution.law(), size_of::<D::Sample>(), out).map(Op::Rng)
    })
}
