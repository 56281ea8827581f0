//! Ways for other code to work on our queues and memory, and for us to work on theirs.

pub mod access;
#[cfg(any(feature = "faer", feature = "ndarray"))]
mod arrays;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod command;
#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod host_task;
#[cfg(feature = "mpi")]
pub mod mpi;
#[cfg(feature = "opencl")]
pub mod opencl;
