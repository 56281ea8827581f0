//! SYCL-style queues bridged to native CUDA, and the oneMKL-like math on top of them.
//!
//! ```
//! use syclone::{Buffer, Device, Queue, blas};
//!
//! let queue = Queue::new(&Device::preferred()?)?; // a GPU if there is one, and otherwise the host
//! let x = Buffer::from_slice(&queue, &[1.0f32, 2.0, 3.0])?;
//! let mut y = Buffer::zeros(&queue, 3)?;
//! blas::axpy(&queue, 2.0, &x, &mut y)?; // enqueues
//! assert_eq!(blas::dot(&queue, &x, &y)?, 28.0); // waits
//! # Ok::<(), syclone::Error>(())
//! ```
//!
//! A [`Queue`] runs work in order on one [`Device`]. Data lives in a [`Buffer`], a [`Matrix`] or a [`Batch`], and
//! queues that share it are ordered by it. A [`Graph`] replays work cheaply. The math is in [`blas`], [`vm`],
//! [`solver`], [`sparse`], [`fft`] and [`rng`], and the module `cuda` reaches the native API. The manual is in the repository's
//! `docs` folder.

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
#[cfg(feature = "opencl")]
pub use interop::opencl;
pub use num_complex::Complex;
pub use op::{Diag, Layout, Side, Uplo};
pub use runtime::{Buffer, Context, Device, Event, Graph, Mapped, MappedMut, MemoryUsage};
pub use runtime::{LocalRank, Placement, assign_ranks};
pub use runtime::{Queue, QueueBuilder, Requirements, Route};
pub use scalar::{DType, Element, Numeric, Real, Scalar};
pub use view::*;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
