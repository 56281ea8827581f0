//! The one primitive through which all work reaches a queue.

use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use super::locks::Locks;
use super::queue::State;
use super::reentry::Inside;
use super::trace::Trace;
use super::{Access, Queue};
use crate::backend::{Caller, Executor};
use crate::error::{OrReport, Result, ensure, error};
use crate::op::{Op, Outcome, Ptr, Region};

/// How an operation was carried out. See [`Queue::last_route`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Route {
    /// Directly, by the device's library or one of our kernels.
    Native,
    /// On the device, in several steps or through a temporary.
    Composed,
    /// On the host, with the operands mapped, or copied there and back. This waits for the queue.
    Host,
}

/// One queue's share of a submission.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub queue: &'a Queue,
    pub accesses: &'a [Access<'a>],
}

/// A queue that is locked, in scope, and ordered after everything that its accesses depend on.
pub(crate) struct Submission<'a> {
    pub part: Part<'a>,
    pub executor: &'a mut dyn Executor,
    /// One for each access, and then one for each temporary.
    pub regions: SmallVec<Region, 8>,
    /// The bytes of each temporary, within its region.
    pub temporaries: SmallVec<std::ops::Range<usize>, 4>,
    pub route: Route,
}

impl<'a> Submission<'a> {
    #[inline(always)]
    pub(super) fn new(part: Part<'a>, executor: &'a mut dyn Executor) -> Self {
        let mut this =
            Self { part, executor, regions: SmallVec::new(), temporaries: SmallVec::new(), route: Route::Native };
        for access in part.accesses {
            this.regions.push(access.allocation.region);
        }
        this
    }

    /// Offers `op` to the back end.
    #[inline]
    pub fn offer(&mut self, op: &Op) -> Result<Outcome> {
        self.executor.run(op, &self.regions)
    }

    /// Memory with unspecified contents that lasts until the submission ends.
    pub fn temporary(&mut self, bytes: usize) -> Result<Ptr> {
        let (region, offset) = self.executor.scratch(bytes)?;
        self.took(Route::Composed);
        self.regions.push(region);
        self.temporaries.push(offset..offset + bytes);
        Ok(Ptr { slot: self.regions.len() - 1, offset })
    }

    /// Notes that some of the work went by `route`.
    pub fn took(&mut self, route: Route) {
        self.route = self.route.max(route);
    }
}

/// Runs an op that every back end accepts: a contiguous copy or fill.
pub(super) fn run_basic(submission: &mut Submission<'_>, op: &Op) -> Result<()> {
    ensure!(submission.offer(op)? == Outcome::Done, Unsupported, "the back end declined a contiguous transfer");
    Ok(())
}

/// Keeps the record of a submission's accesses.
pub(super) trait Tracker {
    fn part(&self, index: usize) -> Part<'_>;

    /// Makes a part's stream wait for other streams' uses of its allocations.
    fn order(&self, part: usize) -> Result<()>;

    /// Records a part's accesses, which [`order`](Self::order) has prepared for.
    fn publish(&self, part: usize) -> Result<()>;
}

/// A part whose memory is all [resident](super::residence) at its queue.
struct Resident<'a>(Part<'a>);

impl Tracker for Resident<'_> {
    #[inline(always)]
    fn part(&self, _: usize) -> Part<'_> {
        self.0
    }

    #[inline(always)]
    fn order(&self, _: usize) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn publish(&self, _: usize) -> Result<()> {
        if let Some(tick) = self.0.queue.timeline().map(|timeline| timeline.advance()) {
            self.0.accesses.iter().for_each(|access| access.allocation.residence.note(tick, access.write));
        }
        Ok(())
    }
}

/// A part whose waits are all in place. Dropping it publishes its accesses, so an error or a panic cannot lose them.
///
/// Publishing a write without those waits would forget the reads before it.
struct Ordered<'a, T: Tracker> {
    tracker: &'a T,
    part: usize,
    executor: &'a mut dyn Executor,
}

impl<'a, T: Tracker> Ordered<'a, T> {
    #[inline(always)]
    fn new(tracker: &'a T, part: usize, state: &'a mut State) -> Result<Self> {
        let executor = state.executor()?;
        executor.begin()?;
        tracker.order(part)?;
        Ok(Self { tracker, part, executor })
    }

    #[inline(always)]
    fn submission(&mut self) -> Submission<'_> {
        Submission::new(self.tracker.part(self.part), self.executor)
    }

    #[inline(always)]
    fn publish(&mut self) -> Result<()> {
        self.executor.finish().and(self.tracker.publish(self.part))
    }

    #[inline(always)]
    fn end(self) -> Result<()> {
        ManuallyDrop::new(self).publish()
    }
}

impl<T: Tracker> Drop for Ordered<'_, T> {
    #[cold]
    fn drop(&mut self) {
        self.publish().or_report();
    }
}

/// The checks of a part whose queue is locked.
#[inline(always)]
fn admit(Part { queue, accesses }: &Part<'_>, state: &mut State) -> Result<()> {
    queue.check_devices(accesses)?;
    state.recording.as_mut().map_or(Ok(()), |recording| recording.collect(accesses))
}

/// Runs `body` on `parts`, in a scope of the first part's device.
///
/// Locks the queues and then the allocations; enters the scope; makes each stream wait for other streams' uses; runs
/// `body`; and publishes the accesses.
pub(crate) fn submit<'a>(
    operation: &'static str,
    caller: Caller,
    parts: &'a [Part<'a>],
    body: &mut dyn FnMut(&mut [Submission<'_>]) -> Result<()>,
) -> Result<()> {
    let mut one = |only: &mut Submission<'_>| body(std::slice::from_mut(only));
    if let [only] = parts
        && only.queue.houses(only.accesses)
    {
        return submit_resident(caller, operation, *only, one);
    }
    parts.iter().try_for_each(|part| part.queue.clear_for(operation, part.accesses, None))?;
    match parts {
        [only] => submit_locking(caller, operation, *only, &mut one),
        _ => submit_group(caller, operation, parts, body).map_err(|error| error.during(operation)),
    }
}

/// As [`submit`], for one queue that [houses](Queue::houses) the accesses.
#[inline(always)]
pub(super) fn submit_resident(
    caller: Caller,
    operation: &'static str,
    part: Part<'_>,
    body: impl FnMut(&mut Submission<'_>) -> Result<()>,
) -> Result<()> {
    with_queue(operation, part.queue, |trace, state| run_one(caller, trace, state, &Resident(part), body))
}

/// As [`submit`], for one queue, whose caller has seen to the memory that awaits zeros.
pub(super) fn submit_locking(
    caller: Caller,
    operation: &'static str,
    part: Part<'_>,
    body: &mut dyn FnMut(&mut Submission<'_>) -> Result<()>,
) -> Result<()> {
    with_queue(operation, part.queue, |trace, state| {
        admit(&part, state)?;
        Locks::hold(&[part], |locks| run_one(caller, trace, state, locks, body))
    })
}

#[inline(always)]
fn with_queue(
    operation: &'static str,
    queue: &Queue,
    body: impl FnOnce(&Trace, &mut State) -> Result<()>,
) -> Result<()> {
    let trace = Trace::enter(operation, &**queue.session());
    let ran = Inside::enter().and_then(|_inside| {
        let state = &mut *queue.lock();
        state.refuse_if_recording_here()?;
        body(&trace, state)
    });
    ran.map_err(|error| error.during(operation))
}

#[inline(always)]
fn run_one(
    caller: Caller,
    trace: &Trace,
    state: &mut State,
    tracker: &impl Tracker,
    mut body: impl FnMut(&mut Submission<'_>) -> Result<()>,
) -> Result<()> {
    tracker.part(0).queue.session().within(caller, &mut || {
        let mut ordered = Ordered::new(tracker, 0, state)?;
        let (ran, route) = {
            let mut submission = ordered.submission();
            (body(&mut submission), submission.route)
        };
        let published = ordered.end();
        if ran.is_ok() {
            trace.took(route);
        }
        state.last_route = route;
        ran.and(published)
    })
}

#[cold]
fn submit_group(
    caller: Caller,
    operation: &'static str,
    parts: &[Part<'_>],
    body: &mut dyn FnMut(&mut [Submission<'_>]) -> Result<()>,
) -> Result<()> {
    let session = parts.first().ok_or_else(|| error!(InvalidArgument, "no queue was given"))?.queue.session();
    let trace = Trace::enter(operation, &**session);
    let _inside = Inside::enter()?;
    let mut order: Vec<usize> = (0..parts.len()).collect();
    order.sort_unstable_by_key(|&index| parts[index].queue.address());
    let distinct = order.windows(2).all(|pair| parts[pair[0]].queue != parts[pair[1]].queue);
    ensure!(distinct, "the same queue appears twice in one submission");
    let mut states: Vec<_> = order.into_iter().map(|index| (index, parts[index].queue.lock())).collect();
    states.sort_unstable_by_key(|state| state.0);
    for (index, state) in &mut states {
        state.refuse_if_recording_here()?;
        admit(&parts[*index], state)?;
        state.last_route = Route::Native;
    }
    trace.took(Route::Native);
    Locks::hold(parts, |locks| {
        session.within(caller, &mut || {
            let each = states.iter_mut().map(|(index, state)| Ordered::new(locks, *index, state));
            let mut all = each.collect::<Result<Vec<_>>>()?;
            let ran = body(&mut all.iter_mut().map(Ordered::submission).collect::<Vec<_>>());
            all.into_iter().map(Ordered::end).fold(ran, Result::and)
        })
    })
}
