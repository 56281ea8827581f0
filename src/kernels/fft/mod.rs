//! Short Fourier transforms, and the preparation of a spectrum for cuFFT.

mod short;
mod symmetrize;

pub use short::{Line, Short};
pub use symmetrize::Symmetrize;
