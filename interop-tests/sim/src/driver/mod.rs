//! libcuda's entry points.

mod context;
mod copy;
mod device;
mod graph;
mod memory;
mod module;
mod stream;

pub use stream::synchronize;
