//! The one primitive through which all work reaches a queue.

use parking_lot::{MutexGuard, RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

use super::allocation::Right;
use super::doubts::Doubt;
use super::queue::State;
use super::reentry::Inside;
use super::trace::Trace;
use super::tracking::{Track, Use};
use super::{Access, Allocation, Queue};
use crate::backend::{Caller, Executor};
use crate::error::{Result, ensure, error};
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

/// One allocation's lock. A host queue computes under it, so there readers share it.
enum Lock<'a> {
    Shared(RwLockReadGuard<'a, Track>),
    Exclusive(RwLockWriteGuard<'a, Track>),
}

/// All of one part's accesses to one allocation.
struct Claim<'a> {
    allocation: &'a Allocation,
    part: usize,
    write: bool,
    right: Right,
    /// `None` if the claim before it, from another part, holds the lock.
    lock: Option<Lock<'a>>,
}

/// The locks of a submission. Dropping it publishes the accesses, so an error or a panic cannot lose them.
struct Locked<'a> {
    parts: &'a [Part<'a>],
    claims: SmallVec<[Claim<'a>; 6]>,
    /// In the order of `parts`.
    states: SmallVec<[(usize, MutexGuard<'a, State>); 1]>,
    /// Set once every wait is in place. Publishing a write without them would forget the reads before it.
    ordered: bool,
}

/// Runs `body` on `parts`, in a scope of the first part's device.
///
/// Locks the queues and then the allocations, each in address order; enters the scope; makes each stream wait for
/// other streams' uses; runs `body`; and publishes the accesses.
pub(crate) fn submit<'a>(
    operation: &'static str,
    caller: Caller,
    parts: &'a [Part<'a>],
    body: &mut dyn FnMut(&mut [Submission<'_>]) -> Result<()>,
) -> Result<()> {
    let mut run = || {
        let first = parts.first().ok_or_else(|| error!(InvalidArgument, "no queue was given"))?;
        let session = first.queue.session();
        let trace = Trace::enter(operation, &**session);
        let _inside = Inside::enter()?;
        let mut locked = Locked { parts, claims: SmallVec::new(), states: SmallVec::new(), ordered: false };
        locked.lock_queues()?;
        locked.lock_allocations()?;
        session.within(caller, &mut || {
            locked.order()?;
            let (ran, route) = if let [(_, state)] = &mut locked.states[..] {
                let only = &mut [Submission::new(*first, state.executor()?)];
                (body(only), only[0].route)
            } else {
                let each = locked
                    .states
                    .iter_mut()
                    .map(|(index, state)| Ok(Submission::new(parts[*index], state.executor()?)));
                (body(&mut each.collect::<Result<Vec<_>>>()?), Route::Native)
            };
            trace.took(route);
            locked.states[0].1.last_route = route;
            ran.and(locked.publish())
        })
    };
    run().map_err(|error| error.during(operation))
}

impl<'a> Locked<'a> {
    #[inline]
    fn lock_queues(&mut self) -> Result<()> {
        let parts = self.parts;
        if let [only] = parts {
            self.states.push((0, only.queue.lock()));
        } else {
            let mut order: Vec<usize> = (0..parts.len()).collect();
            order.sort_unstable_by_key(|&index| parts[index].queue.address());
            let distinct = order.windows(2).all(|pair| parts[pair[0]].queue != parts[pair[1]].queue);
            ensure!(distinct, "the same queue appears twice in one submission");
            self.states.extend(order.into_iter().map(|index| (index, parts[index].queue.lock())));
            self.states.sort_unstable_by_key(|state| state.0);
        }
        for (index, state) in &mut self.states {
            let Part { queue, accesses } = parts[*index];
            state.refuse_if_recording_here()?;
            for access in accesses.iter().filter(|access| access.right.needs_same_device()) {
                access.allocation.check_session(queue.session())?;
            }
            // Recording only collects accesses: the waits and the tracking happen at each launch.
            match &mut state.recording {
                Some(recording) => recording.collect(accesses)?,
                None => {
                    for &Access { allocation, write, right, .. } in accesses {
                        self.claims.push(Claim { allocation, part: *index, write, right, lock: None });
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn lock_allocations(&mut self) -> Result<()> {
        self.claims.sort_unstable_by_key(|claim| (std::ptr::from_ref(claim.allocation), claim.part));
        self.claims.dedup_by(|next, kept| {
            let same = std::ptr::eq(next.allocation, kept.allocation) && next.part == kept.part;
            kept.write |= same && next.write;
            same
        });
        let mut is_doubted = false;
        for claims in self.claims.chunk_by_mut(|a, b| std::ptr::eq(a.allocation, b.allocation)) {
            let conflict = claims.len() > 1 && claims.iter().any(|claim| claim.write);
            ensure!(!conflict, "one queue of the group writes a buffer that another one uses");
            let claim = &mut claims[0];
            let exclusive = claim.write || self.parts[claim.part].queue.timeline().is_some();
            let track = &claim.allocation.track;
            let lock = if exclusive { Lock::Exclusive(track.write()) } else { Lock::Shared(track.read()) };
            if let Right::Replay(epoch) = claim.right {
                lock.track().allow_replay(claim.write, epoch)?;
            }
            is_doubted |= lock.track().doubts.iter().any(Doubt::is_open);
            claim.lock = Some(lock);
        }
        if is_doubted {
            self.spread_doubts();
        }
        Ok(())
    }

    /// Makes what the submission writes depend on the unchecked calls that any of its operands depends on.
    #[cold]
    fn spread_doubts(&mut self) {
        let held = self.claims.iter().filter_map(|claim| claim.lock.as_ref()).flat_map(|lock| &lock.track().doubts);
        let doubts: SmallVec<[Doubt; 6]> = held.filter(|doubt| doubt.is_open()).cloned().collect();
        for claim in self.claims.iter_mut().filter(|claim| claim.write && !claim.allocation.is_internal) {
            if let Some(Lock::Exclusive(track)) = &mut claim.lock {
                doubts.iter().for_each(|doubt| doubt.join(&mut track.doubts));
            }
        }
    }

    /// Calls `visit` with the part, the kind of access and the track of each claim that holds an exclusive lock.
    #[inline]
    fn each_track(
        claims: &mut [Claim<'a>],
        mut visit: impl FnMut(usize, bool, &mut Track) -> Result<()>,
    ) -> Result<()> {
        let mut held = None;
        for Claim { part, write, lock, .. } in claims {
            match lock {
                Some(Lock::Exclusive(track)) => held = Some(&mut **track),
                Some(Lock::Shared(_)) => held = None,
                None => {}
            }
            if let Some(track) = &mut held {
                visit(*part, *write, track)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn order(&mut self) -> Result<()> {
        for (_, state) in &mut self.states {
            state.executor()?.begin()?;
        }
        Self::each_track(&mut self.claims, |part, write, track| {
            let queue = self.parts[part].queue;
            queue.timeline().map_or(Ok(()), |timeline| track.order(timeline, write, |earlier| wait_for(queue, earlier)))
        })?;
        self.ordered = true;
        Ok(())
    }

    #[inline]
    fn publish(&mut self) -> Result<()> {
        let mut result = Ok(());
        self.ordered = false;
        for (index, state) in &mut self.states {
            result = result.and(state.executor().and_then(|executor| executor.finish()));
            let Some(timeline) = self.parts[*index].queue.timeline() else { continue };
            let tick = timeline.advance();
            let mut needs_fence = timeline.is_borrowed;
            Self::each_track(&mut self.claims, |part, write, track| {
                if part == *index {
                    track.publish(timeline, tick, write);
                    needs_fence |= track.shared;
                }
                Ok(())
            })?;
            if needs_fence {
                result = result.and(timeline.fence(tick).map(drop));
            }
        }
        result
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.ordered {
            let _ = self.publish();
        }
    }
}

impl Lock<'_> {
    fn track(&self) -> &Track {
        match self {
            Self::Shared(track) => track,
            Self::Exclusive(track) => track,
        }
    }
}

/// Makes `queue`'s stream wait, on the device, for a use on another stream.
#[cold]
fn wait_for(queue: &Queue, earlier: &Use) -> Result<()> {
    let fence = match earlier.timeline.fence(earlier.tick) {
        // A reset of the other device ended its work, so there is nothing to wait for.
        Err(error) if error.kind() == crate::ErrorKind::ContextReset => None,
        fence => fence?,
    };
    let stream = queue.timeline().and_then(|timeline| timeline.stream());
    let (Some(fence), Some(stream)) = (fence, stream) else { return Ok(()) };
    match stream.wait_for(&*fence)? {
        Outcome::Done => Ok(()),
        Outcome::Declined => fence.wait(),
    }
}
