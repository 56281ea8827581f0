//! The OpenCL back end. It has no kernels: CLBlast and the driver's own copies run on the device, and the rest is declined.

mod arrivals;
mod blas;
mod clblast;
mod context;
mod discovery;
mod executor;
pub(crate) mod handle;
mod memory;
mod program;
mod stream;
mod transfer;

use std::any::Any;

pub(crate) use context::{Context, Device};
pub(super) use discovery::{discover, libraries};
pub(crate) use executor::Executor;
pub(crate) use handle::{Handle, call, query};
pub(crate) use memory::{Block, Place};
pub(crate) use program::{Kernel, Program};
pub(crate) use stream::{Event, Stream};

use crate::error::{Result, error};

/// Recovers this back end's type from a trait object.
#[inline]
pub(crate) fn ours<T: Any>(object: &dyn Any) -> Result<&T> {
    object.downcast_ref().ok_or_else(|| error!(WrongDevice, "the object does not belong to an OpenCL device"))
}
