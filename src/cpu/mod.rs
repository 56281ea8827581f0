//! Arithmetic on host memory. The only importer of faer and rustfft.

mod memory;
mod threads;

pub(crate) use memory::HostMemory;
pub(crate) use threads::with_threads;
