//! An in-order queue of work on one device.

use std::fmt;
use std::sync::Arc;
use std::thread::ThreadId;

use parking_lot::{Mutex, MutexGuard};

use super::context::Failures;
use super::doubts::Pending;
use super::graph::Recording;
use super::residence::Home;
use super::submission::{submit_locking, submit_resident};
use super::timeline::Timeline;
use super::{Access, Context, Device, Event, Part, QueueBuilder, Route, Submission, reentry, submit};
use crate::backend::{Caller, Executor, Session};
use crate::error::{ErrorKind, OrReport, Result, ensure, error};
use crate::op::{Op, Outcome};

/// Runs one op in a submission, by whatever route it takes.
pub(super) type Lowering = fn(&mut Submission<'_>, &Op) -> Result<()>;

/// An in-order queue of work on one [`Device`].
///
/// A call enqueues its work and returns; one that returns a result to the host waits for it. Work on different
/// queues is ordered by the buffers that it shares. On CUDA a queue is one non-blocking stream, and on the host its
/// work runs during the call. Clones share the queue, and any thread may use it.
///
/// ```
/// use syclone::{Buffer, Device, Queue, blas};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let x = Buffer::from_slice(&queue, &[3.0f64, 4.0])?;
/// assert_eq!(blas::dot(&queue, &x, &x)?, 25.0);
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// `None` where submitting leaves no work pending: on the host, and while recording.
    timeline: Option<Arc<Timeline>>,
    is_recording: bool,
    /// `None` if each use needs more than a tick: while recording, and on a borrowed stream.
    home: Option<Home>,
    failures: Arc<Failures>,
    pending: Arc<Pending>,
    session: Arc<dyn Session>,
    context: Context,
    settings: QueueBuilder,
}

pub(super) struct State {
    /// `None` once a recording has ended.
    pub executor: Option<Box<dyn Executor>>,
    pub recording: Option<Recording>,
    /// Threads that are inside `Graph::record` on this queue.
    pub recorders: Vec<ThreadId>,
    pub last_route: Route,
}

impl State {
    #[inline]
    pub fn executor(&mut self) -> Result<&mut dyn Executor> {
        let executor = self.executor.as_deref_mut();
        executor.ok_or_else(|| error!(InvalidState, "this queue belonged to a recording that has ended"))
    }

    #[inline]
    pub fn refuse_if_recording_here(&self) -> Result<()> {
        let inside = !self.recorders.is_empty() && self.recorders.contains(&std::thread::current().id());
        ensure!(!inside, InvalidState, "inside Graph::record, use the queue that the closure is given");
        Ok(())
    }
}

impl Queue {
    /// A queue with the default settings.
    ///
    /// # Errors
    ///
    /// If the device will not accept work.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder(device).build()
    }

    /// Starts on a queue with other settings.
    pub fn builder(device: &Device) -> QueueBuilder {
        QueueBuilder::new(device)
    }

    pub(super) fn assemble(
        settings: QueueBuilder,
        context: Context,
        session: Arc<dyn Session>,
        executor: Box<dyn Executor>,
        recording: Option<Recording>,
    ) -> Self {
        let is_recording = recording.is_some();
        let stream = executor.stream().filter(|_| !is_recording);
        let timeline =
            stream.map(|stream| Arc::new(Timeline::new(session.clone(), stream, settings.options.wait_mode)));
        let state = State { executor: Some(executor), recording, recorders: Vec::new(), last_route: Route::Native };
        let home = match &timeline {
            Some(timeline) => (!timeline.is_borrowed).then(|| Home::of(timeline)),
            None => (!is_recording).then(|| Home::of(&session)),
        };
        let failures = Failures::new(&context);
        Self(Arc::new(Shared {
            state: Mutex::new(state),
            timeline,
            is_recording,
            home,
            pending: Pending::new(failures.clone()),
            failures,
            session,
            context,
            settings,
        }))
    }

    /// The device that this queue runs on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.settings.device
    }

    /// The context that it joined, or else one with only its device.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Whether this is the queue that [`Graph::record`](crate::Graph::record) gives its closure.
    #[inline]
    pub fn is_recording(&self) -> bool {
        self.0.is_recording
    }

    /// The route that this queue's latest submission took.
    ///
    /// # Errors
    ///
    /// Inside a native command.
    pub fn last_route(&self) -> Result<Route> {
        reentry::refuse_if_inside()?;
        Ok(self.lock().last_route)
    }

    /// Blocks until all work submitted so far has finished.
    ///
    /// # Errors
    ///
    /// A fault on the device, or the oldest failure of earlier work that no call has reported yet.
    pub fn wait(&self) -> Result<()> {
        self.refuse_if_recording("wait")?;
        // An empty submission brings in what the queue stands behind, such as the caller's per-thread stream.
        self.submit("wait", &[], |_| Ok(()))?;
        let calls = self.0.pending.so_far();
        self.timeline().map_or(Ok(()), |timeline| timeline.drain()).map_err(|error| error.during("wait"))?;
        self.0.failures.report()?;
        if calls.is_empty() { Ok(()) } else { self.0.pending.report(calls) }
    }

    /// An event that completes when all work submitted so far has.
    ///
    /// # Errors
    ///
    /// While recording a graph, or if the device has failed.
    pub fn record(&self) -> Result<Event> {
        self.mark(false)
    }

    /// As [`record`](Self::record), with a timestamp for [`Event::elapsed_since`]. It costs a little more.
    ///
    /// # Errors
    ///
    /// While recording a graph, or if the device has failed.
    pub fn record_timed(&self) -> Result<Event> {
        self.mark(true)
    }

    fn mark(&self, timed: bool) -> Result<Event> {
        self.refuse_if_recording("record")?;
        let mut native = None;
        self.submit("record", &[], |submission| {
            native = submission.executor.stream().map(|stream| stream.record(timed, None)).transpose()?;
            Ok(())
        })?;
        Ok(Event::new(self.session().clone(), native, timed))
    }

    /// Makes later work on this queue wait for `event`. Order that a shared buffer implies needs no such call.
    ///
    /// The device waits, not the caller, unless the event is from another back end.
    ///
    /// # Errors
    ///
    /// While recording a graph, or if either device has failed.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.refuse_if_recording("wait_for")?;
        let mut outcome = Outcome::Declined;
        self.submit("wait_for", &[], |submission| {
            if let (Some(stream), Some(event)) = (submission.executor.stream(), event.native()) {
                outcome = stream.wait_for(&**event)?;
            }
            Ok(())
        })?;
        if outcome == Outcome::Declined { event.wait() } else { Ok(()) }
    }

    /// Fails on a recording queue, for an operation that waits or that happens only once.
    #[inline]
    pub(crate) fn refuse_if_recording(&self, operation: &'static str) -> Result<()> {
        if self.is_recording() {
            return Err(error!(InvalidState, "a graph cannot record this, because it needs the host").during(operation));
        }
        Ok(())
    }

    /// Fails unless the memory of `accesses` belongs to this queue's context.
    #[inline(always)]
    pub(super) fn check_devices(&self, accesses: &[Access<'_>]) -> Result<()> {
        let mut own = accesses.iter().filter(|access| access.right.needs_same_device());
        own.try_for_each(|access| access.allocation.check_session(self.session()))
    }

    /// Submits to this queue alone, from code that leaves the current context as it is.
    #[inline]
    pub(crate) fn submit(
        &self,
        operation: &'static str,
        accesses: &[Access<'_>],
        mut body: impl FnMut(&mut Submission<'_>) -> Result<()>,
    ) -> Result<()> {
        submit(operation, Caller::Library, &[Part { queue: self, accesses }], &mut |all| body(&mut all[0]))
    }

    /// Submits `ops`, or adds them to the graph being recorded.
    #[inline(never)]
    pub(crate) fn execute(
        &self,
        operation: &'static str,
        accesses: &[Access<'_>],
        ops: &[Op],
        lower: Lowering,
    ) -> Result<()> {
        if !self.houses(accesses) {
            return self.execute_under_locks(operation, accesses, ops, lower);
        }
        let part = Part { queue: self, accesses };
        submit_resident(Caller::Library, operation, part, |submission| {
            ops.iter().try_for_each(|op| lower(submission, op))
        })
    }

    #[inline(never)]
    fn execute_under_locks(
        &self,
        operation: &'static str,
        accesses: &[Access<'_>],
        ops: &[Op],
        lower: Lowering,
    ) -> Result<()> {
        if self.is_recording() && Recording::list(self, operation, accesses, ops, lower)? {
            return Ok(());
        }
        let spared = self.clear_unless_overwritten(operation, accesses, ops)?;
        submit_locking(Caller::Library, operation, Part { queue: self, accesses }, &mut |submission| {
            ops.iter().try_for_each(|op| lower(submission, op))?;
            spared.inspect(|allocation| allocation.mark_written());
            Ok(())
        })
    }

    /// Whether the memory of `accesses` is all [resident](super::residence) here.
    #[inline(always)]
    pub(super) fn houses(&self, accesses: &[Access<'_>]) -> bool {
        self.home().is_some_and(|home| accesses.iter().all(|access| access.allocation.residence.is_at(home)))
    }

    #[inline(always)]
    pub(super) fn home(&self) -> Option<Home> {
        self.0.home
    }

    /// This queue if it is on `device`, and otherwise a new one there.
    pub(crate) fn or_new_on(&self, device: &Device) -> Result<Self> {
        if self.device() == device { Ok(self.clone()) } else { Self::new(device) }
    }

    pub(crate) fn allows_host_route(&self) -> bool {
        self.0.settings.host_route
    }

    #[inline]
    pub(crate) fn session(&self) -> &Arc<dyn Session> {
        &self.0.session
    }

    /// Whether no clone of this queue exists.
    #[cfg(feature = "cuda")]
    pub(crate) fn is_unique(&mut self) -> bool {
        Arc::get_mut(&mut self.0).is_some()
    }

    #[inline]
    pub(super) fn timeline(&self) -> Option<&Arc<Timeline>> {
        self.0.timeline.as_ref()
    }

    pub(super) fn settings(&self) -> &QueueBuilder {
        &self.0.settings
    }

    pub(super) fn pending(&self) -> &Arc<Pending> {
        &self.0.pending
    }

    pub(super) fn failures(&self) -> &Arc<Failures> {
        &self.0.failures
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let (executor, timeline) = (self.state.get_mut().executor.take(), self.timeline.take());
        let (session, failures, device) = (self.session.clone(), self.failures.clone(), self.settings.device.clone());
        reentry::now_or_after(move || {
            // A fault that was known already has been returned by some call.
            let health = session.check();
            let was_faulted = health.as_ref().is_err_and(|error| error.kind() == ErrorKind::DeviceFault);
            health.or_report();
            drop(executor);
            match timeline.map_or(Ok(()), |timeline| timeline.close()) {
                Err(error) if error.kind() == ErrorKind::DeviceFault && !was_faulted => failures.push(error),
                closed => _ = closed.or_report(),
            }
            drop(device);
        });
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Queue {}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("device", self.device()).finish_non_exhaustive()
    }
}
