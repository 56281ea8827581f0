//! Work that is recorded once and launched many times.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::allocation::Right;
use super::queue::Lowering;
use super::status::Record;
use super::{Access, Accesses, Allocation, Device, Part, Queue, Submission, reentry};
use crate::backend::NativeGraph;
use crate::backend::watcher::RELEASES;
use crate::error::{Result, ensure, error};
use crate::op::Op;

/// One allocation that a graph uses.
struct Held {
    allocation: Arc<Allocation>,
    write: bool,
    epoch: u64,
}

/// One recorded call, on a back end without native graphs.
struct Step {
    operation: &'static str,
    accesses: Vec<(Arc<Allocation>, Range<usize>, bool)>,
    ops: Vec<Op>,
    lower: Lowering,
}

/// What a recording queue has collected.
pub(super) struct Recording {
    /// By address.
    held: BTreeMap<usize, Held>,
    /// `None` if the back end captures the work itself.
    steps: Option<Vec<Step>>,
    /// Where the calls that can fail say so.
    pub records: Vec<Arc<Record>>,
}

impl Recording {
    #[cold]
    pub fn collect(&mut self, accesses: &[Access<'_>]) -> Result<()> {
        let transient = accesses.iter().any(|access| access.allocation.is_transient);
        ensure!(!transient, InvalidState, "a graph cannot record borrowed memory, since it would outlive the borrow");
        for &Access { allocation, write, .. } in accesses {
            allocation.mark_aliased();
            let new = || Held { allocation: allocation.clone(), write, epoch: allocation.track.read().epoch };
            self.held.entry(Arc::as_ptr(allocation).addr()).or_insert_with(new).write |= write;
        }
        Ok(())
    }

    /// Adds a call to `queue`'s list of steps. `false` if it keeps none, and the call should be submitted.
    #[cold]
    pub fn list(
        queue: &Queue,
        operation: &'static str,
        accesses: &[Access<'_>],
        ops: &[Op],
        lower: Lowering,
    ) -> Result<bool> {
        reentry::refuse_if_inside()?;
        if queue.lock().recording.as_ref().is_none_or(|recording| recording.steps.is_none()) {
            return Ok(false);
        }
        // An empty submission checks and collects the accesses.
        queue.submit(operation, accesses, |_| Ok(()))?;
        let accesses = accesses.iter().map(|a| (a.allocation.clone(), a.range.clone(), a.write)).collect();
        let mut state = queue.lock();
        let steps = state.recording.as_mut().and_then(|recording| recording.steps.as_mut());
        Ok(steps.map(|steps| steps.push(Step { operation, accesses, ops: ops.into(), lower })).is_some())
    }
}

enum Program {
    Native(Arc<dyn NativeGraph>),
    Steps(Vec<Step>),
}

/// Work that is recorded once and launched many times, at a fraction of the cost of submitting each call.
///
/// A graph keeps every buffer, plan and engine that it uses alive. It does not borrow them: between launches, use
/// them as usual, and each launch is ordered against those uses. Host values such as `alpha` are fixed when recorded.
///
/// ```
/// use syclone::{Buffer, Device, Graph, Queue, blas};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let x = Buffer::from_slice(&queue, &[1.0f32, 2.0])?;
/// let mut y = Buffer::zeros(&queue, 2)?;
/// let step = Graph::record(&queue, |q| blas::axpy(q, 2.0, &x, &mut y))?;
/// for _ in 0..3 {
///     step.launch(&queue)?;
/// }
/// assert_eq!(y.to_vec(&queue)?, [6.0, 12.0]);
/// # Ok::<(), syclone::Error>(())
/// ```
pub struct Graph {
    program: Program,
    /// The first stands for the graph itself: writing it orders launches, and keeps a native graph past the last.
    held: Vec<Held>,
    records: Vec<Arc<Record>>,
    device: Device,
}

/// Ends a recording however its closure exits.
struct Recorder<'a> {
    outer: &'a Queue,
    inner: Queue,
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        let this_thread = std::thread::current().id();
        self.outer.lock().recorders.retain(|&thread| thread != this_thread);
        let mut state = self.inner.lock();
        let unfinished = (state.executor.take(), state.recording.take());
        drop(state);
        drop(unfinished);
    }
}

impl Graph {
    /// Records what `body` submits to the queue that it is given. Nothing runs yet.
    ///
    /// That queue has `queue`'s device and settings. A buffer made on it is cleared at each launch.
    ///
    /// # Errors
    ///
    /// Whatever `body` returns. Inside it, a call that needs the host fails and leaves the recording valid: waits,
    /// events, host tasks, copies to and from slices, and results returned by value. So does any use of `queue`.
    pub fn record(queue: &Queue, body: impl FnOnce(&Queue) -> Result<()>) -> Result<Self> {
        let recorder = Self::begin(queue).map_err(|error| error.during("Graph::record"))?;
        body(&recorder.inner)?;
        Self::end(&recorder).map_err(|error| error.during("Graph::record"))
    }

    fn begin(queue: &Queue) -> Result<Recorder<'_>> {
        ensure!(!queue.is_recording(), InvalidState, "recordings cannot nest");
        queue.submit("Graph::record", &[], |_| Ok(()))?;
        // Each graph has library handles and a workspace, so new ones must not outrun the release of dropped ones.
        if RELEASES.is_behind() {
            RELEASES.catch_up(Duration::from_millis(100));
        }
        let (settings, session) = (queue.settings().clone(), queue.session().clone());
        let mut executor = session.clone().open(settings.options)?;
        let recording = Recording {
            held: BTreeMap::new(),
            steps: (!executor.begin_capture()?).then(Vec::new),
            records: Vec::new(),
        };
        let inner = Queue::assemble(settings, queue.context().clone(), session, executor, Some(recording));
        queue.lock().recorders.push(std::thread::current().id());
        Ok(Recorder { outer: queue, inner })
    }

    fn end(recorder: &Recorder<'_>) -> Result<Self> {
        let queue = &recorder.inner;
        let mut state = queue.lock();
        let ended = state.executor.take().zip(state.recording.take());
        drop(state);
        let (executor, recording) = ended.ok_or_else(|| error!(InvalidState, "the recording has ended"))?;
        let native = executor.end_capture()?;
        let itself = Arc::new(Allocation::keeping(queue.session().clone(), Box::new(native.clone())));
        let held = [Held { allocation: itself, write: true, epoch: 0 }].into_iter().chain(recording.held.into_values());
        let program = native.map_or_else(|| Program::Steps(recording.steps.unwrap_or_default()), Program::Native);
        Ok(Self { program, held: held.collect(), records: recording.records, device: queue.device().clone() })
    }

    /// Enqueues the recorded work on any queue of the graph's device.
    ///
    /// # Errors
    ///
    /// If a buffer that the graph writes is mapped on the host or has moved into a factorisation; if one that it
    /// reads is mapped for writing; or while recording another graph.
    pub fn launch(&self, queue: &Queue) -> Result<()> {
        const OPERATION: &str = "Graph::launch";
        if queue.is_recording() {
            return Err(error!(InvalidState, "a graph cannot record the launch of another").during(OPERATION));
        }
        let replay = |held: &'_ Held| Right::Replay(held.epoch);
        let accesses: smallvec::SmallVec<_, 16> = (self.held.iter())
            .map(|held| Access { right: replay(held), ..Access::whole(&held.allocation, held.write) })
            .collect();
        let submit = || {
            queue.submit(OPERATION, &accesses, |submission| match (&self.program, submission.executor.stream()) {
                (Program::Native(graph), Some(stream)) => graph.launch(&*stream),
                (Program::Native(_), None) => Err(error!(WrongDevice, "the queue has no stream")),
                (Program::Steps(steps), _) => steps.iter().try_for_each(|step| step.run(submission)),
            })
        };
        if self.records.is_empty() { submit() } else { queue.watch(&self.records, true, &accesses, submit) }
    }

    /// The device that the graph was recorded for.
    pub fn device(&self) -> &Device {
        &self.device
    }
}

impl Step {
    fn run(&self, launch: &mut Submission<'_>) -> Result<()> {
        let accesses: Accesses<'_> = self
            .accesses
            .iter()
            .map(|(allocation, range, write)| Access::new(allocation, range.clone(), *write))
            .collect();
        let mut submission = Submission::new(Part { queue: launch.part.queue, accesses: &accesses }, launch.executor);
        let ran = self.ops.iter().try_for_each(|op| (self.lower)(&mut submission, op));
        let route = submission.route;
        drop(submission);
        launch.took(route);
        // This frees the step's temporaries for the next.
        ran.and(launch.executor.finish()).map_err(|error| error.during(self.operation))
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", &self.device).finish_non_exhaustive()
    }
}
