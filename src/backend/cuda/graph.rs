//! Stream capture and graph launch.

use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::sys::{CUgraph, CUgraphExec_st, CUstreamCaptureMode};
use parking_lot::{Mutex, RecursiveRwLock};

use super::library::call;
use super::{Context, Executor, Raw, Stream, discovery, ours};
use crate::backend::{self, NativeGraph};
use crate::error::{OrReport, Result, error};

/// How many captures are open. Destructors run under the read lock, so none can begin meanwhile.
static OPEN: RecursiveRwLock<usize> = RecursiveRwLock::new(0);
static POSTPONED: Mutex<Vec<Box<dyn FnOnce() + Send>>> = Mutex::new(Vec::new());

/// Runs `destroy` once no capture is open: a destructor that waits for the whole device would invalidate one.
pub(crate) fn after_recordings(destroy: impl FnOnce() + Send + 'static) {
    // In a forked child these locks may belong to a thread that is gone, and `destroy` makes no driver call.
    if discovery::refuse_if_forked().is_err() {
        return destroy();
    }
    let open = OPEN.read();
    if *open == 0 {
        destroy();
    } else {
        POSTPONED.lock().push(Box::new(destroy));
    }
}

thread_local! {
    static OPEN_HERE: Cell<usize> = const { Cell::new(0) };
}

/// Runs `body`, which may wait for the whole device, while no capture is open. `what` names it in an error.
///
/// Other threads' captures are waited for, but not for ever, since they may be waiting for this thread.
pub(super) fn between_recordings<R>(what: &str, body: impl FnOnce() -> Result<R>) -> Result<R> {
    const PATIENCE: Duration = Duration::from_secs(10);
    discovery::refuse_if_forked()?;
    let start = Instant::now();
    while OPEN_HERE.get() == 0 && start.elapsed() < PATIENCE {
        let open = OPEN.read();
        if *open == 0 {
            return body();
        }
        drop(open);
        std::thread::sleep(Duration::from_micros(100));
    }
    Err(error!(InvalidState, "{what} would break the graph that is being recorded; do it before recording"))
}

/// Counts one open capture.
struct Open;

impl Open {
    fn new() -> Self {
        *OPEN.write() += 1;
        OPEN_HERE.update(|open| open + 1);
        Self
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        *OPEN.write() -= 1;
        OPEN_HERE.update(|open| open.saturating_sub(1));
        let postponed = std::mem::take(&mut *POSTPONED.lock());
        postponed.into_iter().for_each(after_recordings);
    }
}

/// A capture in progress. Dropping it discards what was captured.
pub(super) struct Capture {
    stream: Option<Arc<Stream>>,
    _open: Open,
}

impl Capture {
    pub fn begin(stream: Arc<Stream>) -> Result<Self> {
        let open = Open::new();
        // Relaxed mode leaves this thread, and every other, free to allocate and to make handles.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is live, and nothing else uses it.
        stream.context.run(|| unsafe { call!(driver::cuStreamBeginCapture_v2(stream.raw(), mode)) })?;
        Ok(Self { stream: Some(stream), _open: open })
    }

    /// Ends the capture and hands the graph to `finish`. Needs the stream's context to be current.
    fn end(stream: &Stream, finish: impl FnOnce(CUgraph) -> Result<()>) -> Result<()> {
        let mut graph = null_mut();
        // SAFETY: the stream is capturing, and `graph` is a valid place for the result.
        unsafe { call!(driver::cuStreamEndCapture(stream.raw(), &mut graph)) }?;
        let finished = finish(graph);
        // SAFETY: the graph is ours, and an executable made from it does not refer to it.
        unsafe { call!(driver::cuGraphDestroy(graph)) }.or_report();
        finished
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        if let Some(stream) = self.stream.take() {
            stream.context.release(|| Self::end(&stream, |_| Ok(())));
        }
    }
}

pub(super) struct Graph {
    raw: Raw<CUgraphExec_st>,
    context: Arc<Context>,
    /// The graph's kernels point into this executor's workspace. The lock only makes it `Sync`.
    _executor: Mutex<Executor>,
}

impl Graph {
    pub fn new(mut executor: Executor) -> Result<Self> {
        let context = executor.context().clone();
        let mut capture = executor.capture.take().ok_or_else(|| error!(InvalidState, "the queue is not recording"))?;
        let mut raw = null_mut();
        context.run(|| {
            capture.stream = None;
            // SAFETY: the graph is live, and `raw` is a valid place for the result.
            Capture::end(&executor.stream, |graph| unsafe {
                call!(driver::cuGraphInstantiateWithFlags(&mut raw, graph, 0))
            })
        })?;
        Ok(Self { raw: Raw(raw), context, _executor: Mutex::new(executor) })
    }
}

impl NativeGraph for Graph {
    fn launch(&self, stream: &dyn backend::Stream) -> Result<()> {
        let stream = ours::<Stream>(stream)?.raw();
        // SAFETY: both are live in this context, and the runtime keeps all memory that the graph names alive.
        self.context.run(|| unsafe { call!(driver::cuGraphLaunch(self.raw.get(), stream)) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the executable is ours, and the runtime drops it after its last launch has finished.
        self.context.release(|| unsafe { call!(driver::cuGraphExecDestroy(self.raw.get())) });
    }
}
