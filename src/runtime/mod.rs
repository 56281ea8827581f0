//! Devices, queues, events, buffers and graphs, and the tracking that orders them.

mod allocation;
mod buffer;
mod context;
mod device;
mod doubts;
mod event;
mod graph;
mod host_task;
mod launcher;
mod mapping;
mod placement;
mod queue;
mod queue_builder;
mod reentry;
mod selection;
mod selector;
mod staging;
mod status;
mod submission;
mod timeline;
mod trace;
mod tracking;
mod transfer;
mod usage;
mod watcher;

pub(crate) use allocation::{Access, Accesses, Allocation};
pub use buffer::Buffer;
pub(crate) use buffer::{Storage, byte_count};
pub use context::Context;
pub use device::Device;
pub use event::Event;
pub use graph::Graph;
pub use launcher::LocalRank;
pub use mapping::{Mapped, MappedMut};
#[cfg(feature = "mpi")]
pub(crate) use placement::identity;
pub use placement::{Placement, assign_ranks};
pub use queue::Queue;
pub use queue_builder::QueueBuilder;
pub(crate) use reentry::refuse_if_inside;
pub use selection::Requirements;
pub use status::Status;
pub use submission::Route;
pub(crate) use submission::{Part, Submission, submit};
pub(crate) use transfer::{Bytes, copy_across};
pub use usage::MemoryUsage;
