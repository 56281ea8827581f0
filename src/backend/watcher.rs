//! Threads of ours that act when events complete.
//!
//! They poll, because CUDA skips host callbacks after a fault and forbids CUDA calls inside them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Once, mpsc};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::Event;
use crate::error::OrReport;

const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_micros(500);

/// Drops owners of memory and other resources. Some of those drops wait for the whole device.
pub(crate) static RELEASES: Watcher = Watcher::new("syclone-release");
/// Wakes futures, which must not queue behind such a drop.
pub(crate) static WAKERS: Watcher = Watcher::new("syclone-wake");

struct Job {
    events: Vec<Arc<dyn Event>>,
    action: Box<dyn FnOnce() + Send>,
}

/// Whether the work before `event` has finished or died. One failed query does not prove that it has died.
fn is_over(event: &Arc<dyn Event>) -> bool {
    let ask = || event.is_complete().or_report();
    ask().or_else(ask).unwrap_or(true)
}

pub(crate) struct Watcher {
    name: &'static str,
    /// Jobs not yet seen by the thread, and whether that thread has been started.
    inbox: Mutex<(Vec<Job>, bool)>,
    arrived: Condvar,
    /// Jobs whose events are pending. This is held during each sweep, and for good once the process exits.
    pending: Mutex<Vec<Job>>,
}

impl Watcher {
    const fn new(name: &'static str) -> Self {
        Self { name, inbox: Mutex::new((Vec::new(), false)), arrived: Condvar::new(), pending: Mutex::new(Vec::new()) }
    }

    /// Runs `action` once all of `events` are over: at once if they already are, and otherwise on our thread.
    pub fn after(&'static self, mut events: Vec<Arc<dyn Event>>, action: impl FnOnce() + Send + 'static) {
        events.retain(|event| !is_over(event));
        if events.is_empty() { action() } else { self.on_thread(events, action) }
    }

    /// As [`after`](Self::after), but on our thread in any case, unless that cannot be started.
    pub fn on_thread(&'static self, events: Vec<Arc<dyn Event>>, action: impl FnOnce() + Send + 'static) {
        let mut inbox = self.inbox.lock();
        if !inbox.1 {
            stop_at_exit();
            inbox.1 = std::thread::Builder::new().name(self.name.into()).spawn(|| self.watch()).is_ok();
        }
        if inbox.1 {
            inbox.0.push(Job { events, action: Box::new(action) });
            self.arrived.notify_one();
        } else {
            drop(inbox);
            events.iter().for_each(|event| _ = event.wait().or_report());
            action();
        }
    }

    /// Waits until the thread has run the jobs that are ready now; but not for ever, since one may wait for the caller.
    pub fn catch_up(&'static self, patience: Duration) {
        if self.inbox.lock().1 {
            let (done, is_done) = mpsc::channel::<()>();
            self.on_thread(Vec::new(), move || drop(done));
            _ = is_done.recv_timeout(patience);
        }
    }

    /// Whether jobs are piling up that the thread has not even seen.
    pub fn is_behind(&self) -> bool {
        self.inbox.lock().0.len() > 8
    }

    fn watch(&self) -> ! {
        let mut nap = SHORTEST_NAP;
        loop {
            let idle = self.sweep();
            let mut inbox = self.inbox.lock();
            if inbox.0.is_empty() && idle {
                self.arrived.wait(&mut inbox);
            } else if inbox.0.is_empty() {
                self.arrived.wait_for(&mut inbox, nap);
            }
            nap = if inbox.0.is_empty() { LONGEST_NAP.min(nap * 2) } else { SHORTEST_NAP };
        }
    }

    /// Runs the jobs that are ready, and says whether none is left.
    fn sweep(&self) -> bool {
        let mut pending = self.pending.lock();
        pending.append(&mut self.inbox.lock().0);
        let is_ready = |job: &mut Job| {
            while job.events.pop_if(|event| is_over(event)).is_some() {}
            job.events.is_empty()
        };
        for job in pending.extract_if(.., is_ready) {
            // A user's destructor or waker may panic; the other jobs must still run.
            let _ = catch_unwind(AssertUnwindSafe(job.action));
        }
        pending.is_empty()
    }
}

/// Keeps the threads out of the driver while the process tears it down.
fn stop_at_exit() {
    extern "C" fn stop() {
        for watcher in [&RELEASES, &WAKERS] {
            std::mem::forget(watcher.pending.try_lock_for(Duration::from_secs(1)));
        }
    }
    static REGISTER: Once = Once::new();
    // SAFETY: `stop` does not unwind. It is registered after the driver's own handlers, so it runs before them.
    REGISTER.call_once(|| unsafe { _ = libc::atexit(stop) });
}
