//! Closures that run on the host in queue order.

use super::access::{self, Accesses, HostSlices};
use crate::error::Result;
use crate::runtime::Queue;

impl Queue {
    /// Runs `task` on the host, after this queue's earlier work and before its later work.
    ///
    /// The task gets a slice for each of its [accesses](crate::access), which on a GPU must be to pinned or managed
    /// buffers. It runs on a thread of ours, or on the host device during this call. It cannot submit or wait, and
    /// must make no CUDA call nor wait for a thread that does. It may hold up other host tasks.
    ///
    /// If it fails or panics, later work still runs, and the next
    /// [`wait`](Self::wait) returns the error.
    ///
    /// ```
    /// use syclone::{Buffer, Device, MemoryKind, Queue};
    ///
    /// let queue = Queue::new(&Device::preferred()?)?;
    /// let x = Buffer::from_slice_in(&queue, &[3, 1, 2], MemoryKind::Pinned)?;
    /// let mut sorted = Buffer::<i32>::zeros_in(&queue, 3, MemoryKind::Pinned)?;
    /// queue.host_task((x.read(), sorted.write()), |(x, sorted)| {
    ///     sorted.copy_from_slice(x);
    ///     sorted.sort();
    ///     Ok(())
    /// })?;
    /// assert_eq!(*sorted.map()?, [1, 2, 3]);
    /// # Ok::<(), syclone::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the host cannot reach a buffer, a view is not contiguous, or the queue is recording a graph.
    pub fn host_task<A: Accesses>(
        &self,
        accesses: A,
        task: impl for<'s> FnOnce(<A::Host as HostSlices>::Slices<'s>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let places = accesses.locate().map_err(|error| error.during("host_task"))?;
        // SAFETY: the runtime keeps the memory alive while the task runs, and orders every conflicting use around it.
        // The accesses were borrowed together, so none that writes overlaps another.
        self.enqueue_task(&access::list(&accesses), Box::new(move || task(unsafe { places.slices() })))
    }
}
