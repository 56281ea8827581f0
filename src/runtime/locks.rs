//! The locks on a submission's allocations, and the tracking that they guard.

use std::sync::Arc;

use parking_lot::lock_api::RawRwLock;
use parking_lot::{RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

use super::allocation::Right;
use super::doubts::Doubt;
use super::submission::Tracker;
use super::timeline::Timeline;
use super::tracking::{Track, Use};
use super::{Access, Allocation, Part};
use crate::error::{ErrorKind, Result, ensure};
use crate::op::Outcome;

impl<'a> Part<'a> {
    /// Recording only collects accesses: the waits and the tracking happen at each launch.
    #[inline(always)]
    fn tracked(&self) -> &'a [Access<'a>] {
        if self.queue.is_recording() { &[] } else { self.accesses }
    }

    /// A host queue computes under its locks, so there readers share them.
    #[inline(always)]
    fn shares_reads(&self) -> bool {
        self.queue.timeline().is_none()
    }
}

/// Locks that were all free, so that the order of taking them could not matter.
struct Uncontended<'a> {
    held: &'a [Access<'a>],
    shares_reads: bool,
}

impl<'a> Uncontended<'a> {
    /// `None` if another thread holds one of the locks, or two of the accesses need the same one.
    #[inline(always)]
    fn try_lock(part: &Part<'a>) -> Option<Self> {
        let (accesses, shares_reads) = (part.tracked(), part.shares_reads());
        let mut this = Self { held: &[], shares_reads };
        for (index, access) in accesses.iter().enumerate() {
            // SAFETY: only locks taken here are released, by the drop.
            let lock = unsafe { access.allocation.track.raw() };
            (if shares_reads && !access.write { lock.try_lock_shared() } else { lock.try_lock_exclusive() })?;
            this.held = &accesses[..=index];
        }
        Some(this)
    }
}

impl Drop for Uncontended<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        for access in self.held {
            // SAFETY: `try_lock` took this lock, in this mode, and an acquisition's state is an empty marker.
            unsafe {
                let (lock, state) = (access.allocation.track.raw(), Default::default());
                if self.shares_reads && !access.write {
                    lock.unlock_shared(state)
                } else {
                    lock.unlock_exclusive(state)
                }
            }
        }
    }
}

#[expect(dead_code, reason = "the guards are only held")]
enum Guard<'a> {
    Shared(RwLockReadGuard<'a, Track>),
    Exclusive(RwLockWriteGuard<'a, Track>),
}

/// Locks each allocation once, in address order.
#[inline(never)]
fn lock_in_order<'a>(parts: &[Part<'a>]) -> Result<SmallVec<Guard<'a>, 6>> {
    let mut claims: SmallVec<(&'a Allocation, usize, bool), 6> = SmallVec::new();
    for (index, part) in parts.iter().enumerate() {
        claims.extend(part.tracked().iter().map(|access| (&**access.allocation, index, access.write)));
    }
    claims.sort_unstable_by_key(|claim| std::ptr::from_ref(claim.0));
    let mut guards = SmallVec::new();
    for claims in claims.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
        let ((allocation, part, _), write) = (claims[0], claims.iter().any(|claim| claim.2));
        let conflict = write && claims.iter().any(|claim| claim.1 != part);
        ensure!(!conflict, "one queue of the group writes a buffer that another one uses");
        guards.push(match !write && claims.iter().all(|claim| parts[claim.1].shares_reads()) {
            true => Guard::Shared(allocation.track.read()),
            false => Guard::Exclusive(allocation.track.write()),
        });
    }
    Ok(guards)
}

/// The lock of every tracked access of some parts. It is exclusive for a write, and for a queue with a timeline.
pub(super) struct Locks<'a> {
    parts: &'a [Part<'a>],
    _uncontended: Option<Uncontended<'a>>,
    _in_order: Option<SmallVec<Guard<'a>, 6>>,
}

impl<'a> Locks<'a> {
    /// Runs `body` under the locks, unless a graph may not use one of the allocations now.
    #[inline(always)]
    pub fn hold(parts: &'a [Part<'a>], body: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let uncontended = if let [only] = parts { Uncontended::try_lock(only) } else { None };
        let mut this = Self { parts, _uncontended: uncontended, _in_order: None };
        if this._uncontended.is_none() {
            this._in_order = Some(lock_in_order(parts)?);
        }
        let mut is_doubted = false;
        for part in parts {
            for access in part.tracked() {
                if !part.shares_reads() {
                    access.allocation.residence.end();
                    // SAFETY: the lock is exclusive, and no other reference to the track is live.
                    access.allocation.residence.update(unsafe { &mut *access.allocation.track.data_ptr() });
                }
                // SAFETY: the lock is held.
                let track = unsafe { &*access.allocation.track.data_ptr() };
                if let Right::Replay(epoch) = access.right {
                    track.allow_replay(access.write, epoch)?;
                }
                is_doubted |= track.doubts.iter().any(Doubt::is_open);
            }
        }
        if is_doubted {
            this.spread_doubts();
        }
        body(&this)
    }

    /// Makes what the submission writes depend on the unchecked calls that any of its operands depends on.
    #[cold]
    fn spread_doubts(&self) {
        let accesses = || self.parts.iter().flat_map(Part::tracked);
        // SAFETY: the locks are held.
        let held = accesses().flat_map(|access| unsafe { &(*access.allocation.track.data_ptr()).doubts });
        let doubts: SmallVec<Doubt, 6> = held.filter(|doubt| doubt.is_open()).cloned().collect();
        for access in accesses().filter(|access| access.write && !access.allocation.is_internal) {
            // SAFETY: a write's lock is exclusive, and no other reference to the track is live.
            let track = unsafe { &mut *access.allocation.track.data_ptr() };
            doubts.iter().for_each(|doubt| doubt.join(&mut track.doubts));
            access.allocation.residence.end();
        }
    }

    /// Makes resident those of a part's allocations that its queue can use with no more ado.
    fn settle(&self, part: &Part<'a>) {
        let Some(home) = part.queue.home() else { return };
        for Access { allocation, right, .. } in part.tracked() {
            let track = allocation.track.data_ptr();
            // SAFETY: the lock is held. With a timeline it is exclusive, and no other reference to the track is live.
            let is_at_home = unsafe {
                *right == Right::Borrow
                    && !(allocation.is_internal
                        || allocation.awaits_zeros()
                        || (*track).doubts.iter().any(Doubt::is_open))
                    && part.queue.timeline().is_none_or(|timeline| (*track).adopts(timeline))
            };
            if is_at_home {
                allocation.residence.begin(home);
            }
        }
    }
}

impl Tracker for Locks<'_> {
    #[inline(always)]
    fn part(&self, index: usize) -> Part<'_> {
        self.parts[index]
    }

    #[inline(always)]
    fn order(&self, part: usize) -> Result<()> {
        let part = &self.parts[part];
        let Some(timeline) = part.queue.timeline() else { return Ok(()) };
        for access in part.tracked() {
            // SAFETY: with a timeline the lock is exclusive, and no other reference to the track is live.
            let track = unsafe { &mut *access.allocation.track.data_ptr() };
            track.order(timeline, access.write, |earlier| wait_for(timeline, earlier))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn publish(&self, part: usize) -> Result<()> {
        let part = &self.parts[part];
        let Some(timeline) = part.queue.timeline() else {
            self.settle(part);
            return Ok(());
        };
        let (tick, mut needs_fence) = (timeline.advance(), timeline.is_borrowed);
        for access in part.tracked() {
            // SAFETY: with a timeline the lock is exclusive, and no other reference to the track is live.
            let track = unsafe { &mut *access.allocation.track.data_ptr() };
            track.publish(timeline, tick, access.write);
            needs_fence |= track.shared;
        }
        self.settle(part);
        if needs_fence { timeline.fence(tick).map(drop) } else { Ok(()) }
    }
}

/// Makes `timeline`'s stream wait, on the device, for a use on another stream.
#[cold]
fn wait_for(timeline: &Arc<Timeline>, earlier: &Use) -> Result<()> {
    let fence = match earlier.timeline.fence(earlier.tick) {
        // A reset of the other device ended its work, so there is nothing to wait for.
        Err(error) if error.kind() == ErrorKind::ContextReset => None,
        fence => fence?,
    };
    let (Some(fence), Some(stream)) = (fence, timeline.stream()) else { return Ok(()) };
    match stream.wait_for(&*fence)? {
        Outcome::Done => Ok(()),
        Outcome::Declined => fence.wait(),
    }
}
