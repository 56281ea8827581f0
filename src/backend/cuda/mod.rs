//! The CUDA back end. Every library is loaded at run time.

mod blas;
mod context;
mod device;
mod discovery;
mod event;
mod executor;
mod fft;
mod graph;
mod handles;
mod kernel;
mod lapack;
pub(crate) mod library;
mod memory;
mod module;
mod pool;
mod report;
mod rng;
mod scope;
mod spares;
mod sparse;
mod status;
mod stream;
mod strided;
mod transfer;
mod tuning;
mod vm;

use std::any::Any;

pub(crate) use context::Context;
pub(crate) use device::Device;
pub(super) use discovery::discover;
pub(crate) use event::Event;
pub(crate) use executor::Executor;
pub(crate) use graph::after_recordings;
pub(crate) use memory::Unpooled;
pub(crate) use module::{Function, Module, compile};
pub(super) use report::libraries;
pub(crate) use scope::Scope;
pub(crate) use stream::Stream;

use crate::error::{Result, error};

/// A driver or library handle that may move between threads.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Raw<T>(pub *mut T);

// SAFETY: CUDA's handles are not tied to a thread. Using one is `unsafe`, and each user keeps its library's rules.
unsafe impl<T> Send for Raw<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Raw<T> {}

impl<T> Clone for Raw<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Raw<T> {}

impl<T> Raw<T> {
    /// The pointer. A closure that calls this captures the wrapper, not the bare field.
    pub fn get(self) -> *mut T {
        self.0
    }
}

/// Recovers this back end's type from a trait object.
#[inline]
pub(crate) fn ours<T: Any>(object: &dyn Any) -> Result<&T> {
    object.downcast_ref().ok_or_else(|| error!(WrongDevice, "the object does not belong to a CUDA device"))
}

/// Narrows a size for a vendor routine that has no 64-bit form.
fn narrow(size: usize) -> Result<i32> {
    i32::try_from(size).map_err(|_| error!(Unsupported, "a size of {size} is past this routine's limit of 2^31 - 1"))
}
