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
    pub regions: SmallVec<[Region; 8]>,
    /// The bytes of each temporary, within its region.
    pub temporaries: SmallVec<[std::ops::Range<usize>; 4]>,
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

/// A part whose waits are all in place. Dropping it publishes its accesses, so an error or a panic cannot lose them.
///
/// Publishing a write without those waits would forget the reads before it.
struct Ordered<'a, 'p> {
    locks: &'a Locks<'p>,
    part: usize,
    executor: &'a mut dyn Executor,
}

impl<'a, 'p> Ordered<'a, 'p> {
    #[inline(always)]
    fn new(locks: &'a Locks<'p>, part: usize, state: &'a mut State) -> Result<Self> {
        let executor = state.executor()?;
        executor.begin()?;
        locks.order(part)?;
        Ok(Self { locks, part, executor })
    }

    #[inline(always)]
    fn submission(&mut self) -> Submission<'_> {
        Submission::new(self.locks.parts[self.part], self.executor)
    }

    #[inline(always)]
    fn publish(&mut self) -> Result<()> {
        self.executor.finish().and(self.locks.publish(self.part))
    }

    #[inline(always)]
    fn end(self) -> Result<()> {
        ManuallyDrop::new(self).publish()
    }
}

impl Drop for Ordered<'_, '_> {
    #[cold]
    fn drop(&mut self) {
        self.publish().or_report();
    }
}

/// The checks of a part whose queue is locked.
#[inline(always)]
fn admit(Part { queue, accesses }: &Part<'_>, state: &mut State) -> Result<()> {
    state.refuse_if_recording_here()?;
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
    parts.iter().try_for_each(|part| part.queue.clear_for(operation, part.accesses, usize::MAX))?;
    match parts {
        [only] => submit_one(caller, operation, *only, |only| body(std::slice::from_mut(only))),
        _ => submit_group(caller, operation, parts, body),
    }
    .map_err(|error| error.during(operation))
}

/// As [`submit`], for code of ours on one queue, whose caller has seen to the memory that awaits zeros.
#[inline(always)]
pub(super) fn submit_prepared(
    operation: &'static str,
    queue: &Queue,
    accesses: &[Access<'_>],
    body: impl FnMut(&mut Submission<'_>) -> Result<()>,
) -> Result<()> {
    submit_one(Caller::Library, operation, Part { queue, accesses }, body).map_err(|error| error.during(operation))
}

#[inline(always)]
fn submit_one(
    caller: Caller,
    operation: &'static str,
    part: Part<'_>,
    mut body: impl FnMut(&mut Submission<'_>) -> Result<()>,
) -> Result<()> {
    let session = part.queue.session();
    let trace = Trace::enter(operation, &**session);
    let _inside = Inside::enter()?;
    let state = &mut *part.queue.lock();
    admit(&part, state)?;
    Locks::hold(&[part], |locks| {
        session.within(caller, &mut || {
            let mut ordered = Ordered::new(locks, 0, state)?;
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
