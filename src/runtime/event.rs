//! A point in a queue's work.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::reentry;
use crate::backend::{self, Session, watcher};
use crate::error::{Result, ensure};

/// A point in a [`Queue`](crate::Queue)'s work. It is also a [`Future`], for any executor.
///
/// ```
/// use syclone::{Buffer, Device, Queue};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let start = queue.record_timed()?;
/// let x = Buffer::<f32>::zeros(&queue, 1 << 20)?;
/// let end = queue.record_timed()?;
/// println!("{:?}", end.elapsed_since(&start)?);
/// assert!(end.is_complete()?);
/// # Ok::<(), syclone::Error>(())
/// ```
pub struct Event {
    /// `None` if the work was over when the event was made.
    native: Option<Arc<dyn backend::Event>>,
    session: Arc<dyn Session>,
    /// When a timed event was made, which on the host is when it completed.
    made_at: Option<Instant>,
    /// Holds a waker while the watcher has a job for this future.
    waker: Option<Arc<Mutex<Option<Waker>>>>,
}

impl Event {
    pub(crate) fn new(session: Arc<dyn Session>, native: Option<Arc<dyn backend::Event>>, timed: bool) -> Self {
        Self { native, session, made_at: timed.then(Instant::now), waker: None }
    }

    pub(crate) fn native(&self) -> Option<&Arc<dyn backend::Event>> {
        self.native.as_ref()
    }

    /// The native event, if nothing else refers to it.
    #[cfg(feature = "cuda")]
    pub(crate) fn native_mut(&mut self) -> Option<&mut dyn backend::Event> {
        Arc::get_mut(self.native.as_mut()?)
    }

    /// Blocks until the event completes.
    ///
    /// # Errors
    ///
    /// If the device has failed, or inside a native command or a host task.
    pub fn wait(&self) -> Result<()> {
        reentry::refuse_if_inside()?;
        self.native.as_ref().map_or(Ok(()), |event| event.wait())
    }

    /// Whether the event has completed. This never blocks.
    ///
    /// # Errors
    ///
    /// If the device has failed.
    pub fn is_complete(&self) -> Result<bool> {
        self.native.as_ref().map_or(Ok(true), |event| event.is_complete())
    }

    /// Waits for both events, and gives the device's time from `start` to this one; zero if `start` was later.
    ///
    /// # Errors
    ///
    /// Unless both come from [`Queue::record_timed`](crate::Queue::record_timed) on one device.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        let (from, to) = (start.session.info(), self.session.info());
        ensure!(Arc::ptr_eq(&self.session, &start.session), WrongDevice, "the events are from {from} and {to}");
        let times = self.made_at.zip(start.made_at);
        ensure!(times.is_some(), "only events from Queue::record_timed have a time");
        start.wait()?;
        self.wait()?;
        match (&self.native, &start.native) {
            (Some(end), Some(start)) => end.since(&**start),
            _ => Ok(times.map_or_default(|(end, start)| end.saturating_duration_since(start))),
        }
    }
}

impl Clone for Event {
    fn clone(&self) -> Self {
        Self { native: self.native.clone(), session: self.session.clone(), made_at: self.made_at, waker: None }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let native = self.native.take();
        reentry::now_or_after(move || drop(native));
    }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        let this = self.get_mut();
        if this.is_complete()? {
            return Poll::Ready(Ok(()));
        }
        let slot = this.waker.get_or_insert_default().clone();
        let is_watched = slot.lock().replace(context.waker().clone()).is_some();
        if !is_watched {
            watcher::WAKERS.after(this.native.iter().cloned().collect(), move || {
                let waker = slot.lock().take();
                waker.into_iter().for_each(Waker::wake);
            });
        }
        Poll::Pending
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Event;

    fn into_future(self) -> Event {
        self.clone()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("device", &self.session.info().selector()).finish_non_exhaustive()
    }
}
