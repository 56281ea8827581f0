//! Ways for other code to work on our queues and memory, and for us to work on theirs.

pub mod access;
#[cfg(feature = "cuda")]
pub mod cuda;
mod host_task;
