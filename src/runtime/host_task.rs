//! Runs a closure on the host in queue order.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use super::reentry::Inside;
use super::{Access, Part, Queue, submit};
use crate::backend::{Caller, watcher};
use crate::error::{Result, error};

const OPERATION: &str = "host_task";

type Task = Box<dyn FnOnce() + Send>;

/// Tasks that have not run yet. The driver holds only a key, so a callback that it skips leaks nothing.
static WAITING: Mutex<BTreeMap<usize, Task>> = Mutex::new(BTreeMap::new());

/// Each task holds a clone until it has run or been dropped.
static UNFINISHED: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

/// Whether some queue may be held up by a task, its own or another queue's.
pub(super) fn is_any_unfinished() -> bool {
    Arc::strong_count(&UNFINISHED) > 1
}

fn take(key: usize) -> Option<Task> {
    WAITING.lock().remove(&key)
}

/// What the task drops is freed on another thread. A driver call made here could block behind one that is waiting
/// for the whole device, and so for this task or the next.
fn run(task: Task) {
    let inside = Inside::enter();
    task();
    let deferred = inside.map_or_default(Inside::into_deferred);
    if !deferred.is_empty() {
        watcher::RELEASES.on_thread(Vec::new(), move || deferred.into_iter().for_each(|action| action()));
    }
}

/// A thread that runs tasks for one of the driver's callback threads, on which no CUDA call is allowed.
fn start_worker() -> Option<Sender<(Task, Sender<()>)>> {
    let (sender, tasks) = mpsc::channel::<(Task, Sender<()>)>();
    let work = move || {
        for (task, done) in tasks {
            run(task);
            drop(done);
        }
    };
    std::thread::Builder::new().name("syclone-task".into()).spawn(work).ok().map(|_| sender)
}

extern "C" fn run_in_stream_order(key: *mut c_void) {
    thread_local! {
        static WORKER: Option<Sender<(Task, Sender<()>)>> = start_worker();
    }
    let Some(task) = take(key.addr()) else { return };
    let (done, finished) = mpsc::channel();
    let unsent = WORKER.with(|worker| match worker {
        Some(worker) => worker.send((task, done)).err().map(|unsent| unsent.0.0),
        None => Some(task),
    });
    match unsent {
        Some(task) => run(task),
        None => drop(finished.recv()),
    }
}

impl Queue {
    /// Runs `task` after this queue's earlier work and before its later work. Its failure goes to the next wait.
    pub(crate) fn enqueue_task(
        &self,
        accesses: &[Access<'_>],
        task: Box<dyn FnOnce() -> Result<()> + Send>,
    ) -> Result<()> {
        static LAST_KEY: AtomicUsize = AtomicUsize::new(0);
        self.refuse_if_recording(OPERATION)?;
        let failures = self.failures().clone();
        // A fault can make the work look finished while the task still runs, so it holds its memory itself.
        let memory: Vec<_> = accesses.iter().map(|access| access.allocation.clone()).collect();
        let unfinished = UNFINISHED.clone();
        let mut task: Option<Task> = Some(Box::new(move || {
            let outcome = catch_unwind(AssertUnwindSafe(task)).unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(error!(External, "the task panicked: {}", text.unwrap_or("no message")))
            });
            if let Err(error) = outcome {
                failures.push(error.during(OPERATION));
            }
            drop((memory, unfinished));
        }));
        let key = LAST_KEY.fetch_add(1, Ordering::Relaxed);
        let mut enqueued = None;
        let submitted = submit(OPERATION, Caller::User, &[Part { queue: self, accesses }], &mut |all| {
            let (Some(timeline), Some(stream)) = (self.timeline(), all[0].executor.stream()) else {
                task.take().into_iter().for_each(|task| task());
                return Ok(());
            };
            // Another queue's wait for earlier work must not include this task, which may be waiting for that queue.
            timeline.fence(timeline.latest())?;
            WAITING.lock().extend(task.take().map(|task| (key, task)));
            stream.notify(run_in_stream_order, key)?;
            enqueued = Some(super::tracking::Use { timeline: timeline.clone(), tick: timeline.advance() });
            Ok(())
        });
        let fence = enqueued.and_then(|enqueued| enqueued.fence_or_wait());
        watcher::RELEASES.after(fence.into_iter().collect(), move || drop(take(key)));
        submitted
    }
}
