//! Fourier transforms of 1 to 3 dimensions, real or complex, in any layout.
//!
//! Describe a transform with [`real`] or [`complex`], and make a [`Plan`] of it. Forward is `exp(-i...)`, and by
//! default neither direction is scaled.
//!
//! ```
//! use syclone::{Buffer, Complex, Device, Queue, fft};
//!
//! let device = Device::preferred()?;
//! let queue = Queue::new(&device)?;
//! let plan = fft::real::<f32>([4]).normalization(fft::Normalization::Backward).plan(&device)?;
//!
//! let mut signal = Buffer::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0])?;
//! let mut spectrum = Buffer::zeros(&queue, plan.spectrum_len())?;
//! plan.forward(&queue, &signal, &mut spectrum)?;
//! assert_eq!(spectrum.to_vec(&queue)?[1], Complex::new(-2.0, 2.0));
//! plan.backward(&queue, &spectrum, &mut signal)?;
//! assert_eq!(signal.to_vec(&queue)?, [1.0, 2.0, 3.0, 4.0]);
//! # Ok::<(), syclone::Error>(())
//! ```

pub mod cache;
mod descriptor;
mod layout;
mod plan;
mod prepared;

pub use descriptor::{Descriptor, Normalization, complex, real};
pub use layout::Layout;
pub use plan::{Plan, Spectral, WithWorkspace};

use crate::error::Result;
use crate::runtime::Queue;
use crate::scalar::Scalar;
use crate::view::{AsVector, AsVectorMut};

/// Transforms `signal` into `spectrum`, with a plan from the [`cache`].
///
/// # Errors
///
/// As [`Descriptor::plan`] and [`Plan::forward`].
pub fn forward<S: Scalar>(
    queue: &Queue,
    descriptor: Descriptor<S>,
    signal: impl AsVector<S>,
    spectrum: &mut impl AsVectorMut<Spectral<S>>,
) -> Result<()> {
    descriptor.cached_plan(queue.device())?.forward(queue, signal, spectrum)
}

/// Transforms `spectrum` into `signal`, with a plan from the [`cache`].
///
/// # Errors
///
/// As [`Descriptor::plan`] and [`Plan::backward`].
pub fn backward<S: Scalar>(
    queue: &Queue,
    descriptor: Descriptor<S>,
    spectrum: impl AsVector<Spectral<S>>,
    signal: &mut impl AsVectorMut<S>,
) -> Result<()> {
    descriptor.cached_plan(queue.device())?.backward(queue, spectrum, signal)
}
