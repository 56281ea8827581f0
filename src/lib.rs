//! SYCL-style queues bridged to native CUDA.

pub mod blas;
pub mod fft;
pub mod rng;
pub mod solver;
pub mod sparse;
pub mod vm;

mod backend;
mod cpu;
mod error;
mod interop;
#[allow(dead_code, unused_imports, unused_macros, reason = "the entry points run only as PTX and in the emulator")]
mod kernels;
mod lower;
mod op;
mod runtime;
mod scalar;
mod view;

pub use backend::{Backend, ComputeMode, ContextKind, DeviceInfo, DeviceKind, LaunchLimits};
pub use backend::{FoundLibrary, LibraryReport, libraries};
pub use backend::{Kernels, MemoryKind, Precision, Priority, WaitMode};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use interop::access;
#[cfg(feature = "cuda")]
pub use interop::cuda;
#[cfg(feature = "dlpack")]
pub use interop::dlpack;
#[cfg(feature = "mpi")]
pub use interop::mpi;
pub use num_complex::Complex;
pub use op::{Diag, Layout, Side, Uplo};
pub use runtime::{Buffer, Context, Device, Event, Graph, Mapped, MappedMut, MemoryUsage};
pub use runtime::{LocalRank, Placement, assign_ranks};
pub use runtime::{Queue, QueueBuilder, Requirements, Route};
pub use scalar::{DType, Element, Numeric, Real, Scalar};
pub use view::*;
