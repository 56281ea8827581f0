//! Numbers a stream's submissions, and turns a number into an event only when someone has to wait for it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::backend::{Event, Session, Stream, WaitMode};
use crate::error::{OrReport, Result};

/// How many fences are recorded between attempts to recycle the old ones, which each cost a query.
const SWEEP_INTERVAL: usize = 16;

/// Outlives its queue for as long as some allocation remembers a use on it.
pub(super) struct Timeline {
    pub session: Arc<dyn Session>,
    pub is_borrowed: bool,
    wait_mode: WaitMode,
    /// The latest tick. Each tick is taken after its work has been enqueued.
    issued: AtomicU64,
    /// Every tick up to this one is known to be over.
    completed: AtomicU64,
    /// A leaf lock: nothing else is locked under it, and nobody waits under it. The driver may, so host tasks leave it alone.
    fences: Mutex<Fences>,
}

struct Fences {
    /// `None` once the queue has dropped.
    stream: Option<Arc<dyn Stream>>,
    /// Events in stream order, each with the last tick that it covers.
    recorded: VecDeque<(u64, Arc<dyn Event>)>,
    spare: Vec<Arc<dyn Event>>,
    since_sweep: usize,
}

impl Timeline {
    pub fn new(session: Arc<dyn Session>, stream: Arc<dyn Stream>, wait_mode: WaitMode) -> Self {
        Self {
            session,
            is_borrowed: stream.is_borrowed(),
            wait_mode,
            issued: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            fences: Mutex::new(Fences {
                stream: Some(stream),
                recorded: VecDeque::new(),
                spare: Vec::new(),
                since_sweep: 0,
            }),
        }
    }

    /// Gives a tick to the work that the caller has just enqueued.
    #[inline]
    pub fn advance(&self) -> u64 {
        self.issued.fetch_add(1, Ordering::AcqRel) + 1
    }

    pub fn latest(&self) -> u64 {
        self.issued.load(Ordering::Acquire)
    }

    pub fn stream(&self) -> Option<Arc<dyn Stream>> {
        self.fences.lock().stream.clone()
    }

    /// Lends the stream to a call that takes no lock of the runtime's and does not wait.
    #[inline]
    pub fn with_stream<R>(&self, call: impl FnOnce(&dyn Stream) -> R) -> Option<R> {
        self.fences.lock().stream.as_deref().map(call)
    }

    /// Whether `tick` is known to be over, without asking the device.
    #[inline]
    pub fn has_passed(&self, tick: u64) -> bool {
        tick <= self.completed.load(Ordering::Acquire)
    }

    pub fn may_spin(&self) -> bool {
        self.wait_mode != WaitMode::Sleep
    }

    fn note_passed(&self, tick: u64) {
        self.completed.fetch_max(tick, Ordering::AcqRel);
    }

    /// The earliest event that covers `tick`, recorded now if there is none. `None` if that work is over.
    pub fn fence(&self, tick: u64) -> Result<Option<Arc<dyn Event>>> {
        let mut fences = self.fences.lock();
        if self.has_passed(tick) {
            return Ok(None);
        }
        let index = fences.recorded.partition_point(|fence| fence.0 < tick);
        if let Some((_, event)) = fences.recorded.get(index) {
            return Ok(Some(event.clone()));
        }
        self.recycle(&mut fences);
        let Fences { stream: Some(stream), recorded, spare, .. } = &mut *fences else { return Ok(None) };
        let covered = self.latest();
        let event = stream.record(false, spare.pop())?;
        recorded.push_back((covered, event.clone()));
        Ok(Some(event))
    }

    /// Moves finished fences to the spare list, so that a steady loop creates no events.
    fn recycle(&self, fences: &mut Fences) {
        fences.since_sweep += 1;
        if fences.since_sweep >= SWEEP_INTERVAL {
            fences.since_sweep = 0;
            // Looking further ahead than was recorded since the last sweep lets a backlog shrink.
            let mut probes =
                [2 * SWEEP_INTERVAL, fences.recorded.len() / 2].into_iter().map(|at| fences.recorded.get(at));
            if let Some(Some((tick, _))) =
                probes.find(|fence| fence.is_some_and(|f| f.1.is_complete().or_report() == Some(true)))
            {
                self.note_passed(*tick);
            }
        }
        while let Some((_, mut event)) = fences.recorded.pop_front_if(|fence| self.has_passed(fence.0)) {
            if Arc::get_mut(&mut event).is_some() {
                fences.spare.push(event);
            }
        }
    }

    pub fn is_complete(&self, tick: u64) -> Result<bool> {
        let complete = self.fence(tick)?.map_or(Ok(true), |event| event.is_complete())?;
        if complete {
            self.note_passed(tick);
        }
        Ok(complete)
    }

    /// Blocks until `tick` is over.
    pub fn wait(&self, tick: u64) -> Result<()> {
        self.fence(tick)?.map_or(Ok(()), |event| event.wait())?;
        self.note_passed(tick);
        Ok(())
    }

    /// Blocks until everything on the stream is over, other code's work included.
    pub fn drain(&self) -> Result<()> {
        if self.wait_mode == WaitMode::Sleep {
            return self.wait(self.advance());
        }
        let tick = self.latest();
        self.stream().map_or(Ok(()), |stream| stream.synchronize())?;
        self.note_passed(tick);
        Ok(())
    }

    /// Lets go of the stream, leaving a fence behind for those who still have to wait for its work.
    pub fn close(&self) -> Result<()> {
        let fenced = match self.fence(self.latest()) {
            Ok(_) => Ok(()),
            Err(error) => self.drain().and(Err(error)),
        };
        let mut fences = self.fences.lock();
        let released = (fences.stream.take(), std::mem::take(&mut fences.spare));
        drop(fences);
        drop(released);
        fenced
    }
}
