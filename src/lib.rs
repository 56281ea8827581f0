//! SYCL-style queues bridged to native CUDA.

mod cpu;
mod error;
#[allow(dead_code, unused_imports, reason = "the entry points run only as PTX and in the emulator")]
mod kernels;
mod op;
mod scalar;

pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub use op::{Diag, Layout, Side, Uplo};
pub use scalar::{DType, Element, Numeric, Real, Scalar};
