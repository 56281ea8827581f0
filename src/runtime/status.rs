//! The outcome of a call that may fail after it has returned.
//!
//! The device writes failures into pinned words, which cost nothing while all goes well.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use parking_lot::Mutex;

use super::doubts::Pending;
use super::tracking::Use;
use super::{Allocation, Queue, reentry};
use crate::backend::{Memory, MemoryKind, Pages, Release};
use crate::error::{Error, Result, error};
use crate::kernels::solver::Cause;

/// Whether a factorisation succeeded, for each member of its batch.
///
/// The call that returns this does not wait, and checking is optional, because a failure is never lost. Until it has
/// been seen here, it is returned, once, by the next [`Queue::wait`] or by the next read on the host of memory that
/// the call wrote or that was computed from it. What is still unseen when the queue, that memory and this value have
/// all dropped goes to the [`Context`](crate::Context)'s handler; the last of those drops waits for the call.
///
/// A status made while recording speaks for the graph's launches, and keeps their first failure until it is seen.
///
/// ```
/// use syclone::{Batch, Device, ErrorKind, Queue, Uplo, solver};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let mut a = Batch::from_col_major(&queue, 3, [1, 1], &[4.0, -1.0, 9.0])?;
/// let status = solver::potrf_batch(&queue, Uplo::Lower, &mut a)?;
/// let error = status.check().unwrap_err();
/// assert_eq!((error.kind(), error.batch_index(), error.pivot()), (ErrorKind::NotPositiveDefinite, Some(1), Some(0)));
/// assert_eq!(a.member(2)?.to_col_major_vec(&queue)?, [3.0]);
/// # Ok::<(), syclone::Error>(())
/// ```
pub struct Status {
    pub(super) record: Arc<Record>,
    pub(super) pending: Arc<Pending>,
}

impl Status {
    fn see<R>(&self, read: impl FnOnce(&State) -> R) -> Result<R> {
        reentry::refuse_if_inside()?;
        self.record.collect(true)?;
        let mut state = self.record.state.lock();
        state.is_seen = true;
        let value = read(&state);
        drop(state);
        self.pending.trim();
        Ok(value)
    }

    /// Waits for the call.
    ///
    /// # Errors
    ///
    /// The failure of the first member that failed, with its [`pivot`](Error::pivot) and
    /// [`batch_index`](Error::batch_index); or a fault of the device.
    pub fn check(&self) -> Result<()> {
        self.see(|state| state.errors().next())?.map_or(Ok(()), Err)
    }

    /// Waits for the call, and gives an error for each member that failed, in order. The other members are valid.
    ///
    /// # Errors
    ///
    /// If the device has failed.
    pub fn failures(&self) -> Result<Vec<Error>> {
        self.see(|state| state.errors().collect())
    }

    /// Whether [`check`](Self::check) would return at once. This never blocks.
    ///
    /// # Errors
    ///
    /// If the device has failed.
    pub fn is_complete(&self) -> Result<bool> {
        self.record.collect(false)
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Status").field("operation", &self.record.state.lock().operation).finish_non_exhaustive()
    }
}

/// One call's words, which are a flag and then a code for each member, and what has been read from them.
pub(crate) struct Record {
    /// The slab that the words are in, under a lock of this record's own, so that calls do not wait for each other.
    pub slab: Arc<Allocation>,
    pub bytes: Range<usize>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    operation: &'static str,
    members: usize,
    /// Threads that are submitting a run now. A graph's record has a run for each launch.
    submitting: usize,
    runs: u64,
    /// How many of the runs `failures` speaks for.
    collected: u64,
    last: Option<Use>,
    failures: Vec<(usize, u32)>,
    is_seen: bool,
}

impl State {
    fn errors(&self) -> impl Iterator<Item = Error> {
        self.failures.iter().map(|&(member, code)| {
            let (cause, pivot) = Cause::decode(code);
            let member = (self.members > 1).then_some(member);
            let matrix = member.map_or("the matrix".into(), |member| format!("member {member} of the batch"));
            let at = format!("pivot {pivot} (counting from 0)");
            let (error, pivot) = match cause {
                Cause::Singular => (error!(Singular, "{matrix} is singular: {at} is zero"), Some(pivot)),
                Cause::NotPositiveDefinite => (
                    error!(NotPositiveDefinite, "{matrix} is not positive definite: {at} is not positive"),
                    Some(pivot),
                ),
                Cause::NoConvergence => (error!(NoConvergence, "the iteration on {matrix} did not converge"), None),
                Cause::NotFinite => (error!(NoConvergence, "{matrix} holds a NaN or an infinity"), None),
            };
            error.at_pivot(pivot, member).during(self.operation)
        })
    }
}

impl Record {
    pub(super) fn begin_run(&self) {
        self.state.lock().submitting += 1;
    }

    /// `last` comes after all that the run enqueued. A launch that was refused leaves the one before it as the last.
    pub(super) fn end_run(&self, last: Option<Use>, succeeded: bool) {
        let mut state = self.state.lock();
        state.submitting -= 1;
        if succeeded || state.runs == 0 {
            (state.runs, state.last) = (state.runs + 1, last);
        }
    }

    fn words(&self) -> &[AtomicU32] {
        let start = std::ptr::with_exposed_provenance(self.slab.host_address.unwrap_or_default() + self.bytes.start);
        // SAFETY: pinned memory is initialised and has a host address, and the host touches these words only atomically.
        unsafe { std::slice::from_raw_parts(start, self.bytes.len() / size_of::<u32>()) }
    }

    /// Reads and clears the words once every run is over. Without `wait`, says whether they were.
    pub(super) fn collect(&self, wait: bool) -> Result<bool> {
        loop {
            let state = self.state.lock();
            if state.collected == state.runs {
                return Ok(true);
            }
            let (runs, last) = (state.runs, state.last.clone());
            drop(state);
            let is_over =
                last.map_or(Ok(true), |last| if wait { last.wait().map(|()| true) } else { last.is_complete() })?;
            let mut state = self.state.lock();
            if is_over && state.runs == runs && state.submitting == 0 {
                if state.collected != runs {
                    self.take_words(&mut state);
                }
                return Ok(true);
            }
            drop(state);
            if !wait {
                return Ok(false);
            }
            std::thread::yield_now();
        }
    }

    fn take_words(&self, state: &mut State) {
        (state.collected, state.last) = (state.runs, None);
        if std::mem::take(&mut state.is_seen) {
            state.failures.clear();
        }
        let words = self.words();
        if words[0].swap(0, SeqCst) != 0 {
            let codes = words[1..=state.members].iter().map(|code| code.swap(0, SeqCst));
            let failures = codes.enumerate().filter(|failure| failure.1 != 0).collect();
            if state.failures.is_empty() {
                state.failures = failures;
            }
        }
    }

    /// The first failure that has been collected, unless it has been seen. Now it has.
    pub(super) fn take_unseen(&self) -> Option<Error> {
        let mut state = self.state.lock();
        let error = (!state.is_seen).then(|| state.errors().next()).flatten();
        state.is_seen |= error.is_some();
        error
    }

    /// Whether nothing is left to wait for or to report.
    pub(super) fn is_settled(&self) -> bool {
        let state = self.state.lock();
        state.collected == state.runs && (state.is_seen || state.failures.is_empty())
    }
}

/// A device's records. One that nobody else holds has been collected, so its words are zero again.
#[derive(Default)]
pub(super) struct Records(Mutex<Shelves>);

#[derive(Default)]
struct Shelves {
    /// By the logarithm of their size, oldest first.
    issued: Vec<VecDeque<Arc<Record>>>,
    /// The slab that new records are cut from, and how much of it they have taken.
    open: Option<(Arc<Allocation>, usize)>,
}

impl Records {
    /// How many busy records are passed over before a new one is made, and how many of one size are kept.
    const PROBES: usize = 4;
    const KEPT: usize = 4096;

    pub fn lease(&self, queue: &Queue, operation: &'static str, members: usize) -> Result<Arc<Record>> {
        let size =
            members.checked_add(1).and_then(|words| words.checked_mul(size_of::<u32>())?.checked_next_power_of_two());
        let size = size.ok_or_else(|| error!(OutOfMemory, "a status for {members} members cannot be addressed"))?;
        let (state, class) = (State { operation, members, ..State::default() }, size.ilog2() as usize);
        let is_ours = |slab: &Allocation| Arc::ptr_eq(&slab.session, queue.session());
        let Shelves { issued, open } = &mut *self.0.lock();
        issued.resize_with(issued.len().max(class + 1), VecDeque::new);
        let shelf = &mut issued[class];
        for _ in 0..Self::PROBES.min(shelf.len()) {
            let Some(mut old) = shelf.pop_front().filter(|old| is_ours(&old.slab)) else { continue };
            match Arc::get_mut(&mut old).map(|free| free.state.get_mut()) {
                Some(free) if free.collected == free.runs => {
                    *free = state;
                    shelf.push_back(old.clone());
                    return Ok(old);
                }
                None if shelf.len() < Self::KEPT => shelf.push_back(old),
                _ => {}
            }
        }
        let (slab, start) = match open.take().filter(|(slab, used)| is_ours(slab) && used + size <= slab.region.bytes) {
            Some(open) => open,
            None => {
                (Arc::new(Allocation::create(queue.session(), None, MemoryKind::Pinned, size.max(Pages::PAGE))?.0), 0)
            }
        };
        *open = Some((slab.clone(), start + size));
        let (region, host_address, kind) = (slab.region, slab.host_address, slab.kind);
        let memory = Memory { region, host_address, kind, release: Release::Drop(Box::new(slab)) };
        let mut window = Allocation::new(queue.session().clone(), memory);
        window.is_internal = true;
        let record = Arc::new(Record { slab: Arc::new(window), bytes: start..start + size, state: Mutex::new(state) });
        shelf.push_back(record.clone());
        Ok(record)
    }
}
