//! Tracked memory, which is freed after its last use.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::RwLock;
use smallvec::SmallVec;

use super::reentry;
use super::residence::Residence;
use super::timeline::Timeline;
use super::tracking::{Track, Use, Uses};
use super::usage::Charge;
use crate::backend::{Memory, MemoryKind, Owner, Release, Session, watcher};
use crate::error::{Error, OrReport, Result, error};
use crate::op::Region;

pub(crate) struct Allocation {
    pub session: Arc<dyn Session>,
    pub region: Region,
    pub host_address: Option<usize>,
    pub kind: MemoryKind,
    /// Lent for a limited time, so no graph may keep it.
    pub is_transient: bool,
    /// The runtime's own memory, which unrelated calls share: staging blocks, and the words of statuses.
    pub is_internal: bool,
    /// See [`awaits_zeros`](Self::awaits_zeros).
    pub(super) uncleared: AtomicBool,
    release: Option<Release>,
    pub(super) charge: Option<Charge>,
    /// Submissions hold this while they enqueue. On the host, where they also compute, readers share it.
    pub(super) track: RwLock<Track>,
    /// The uses in the track are complete only after [`Residence::update`].
    pub(super) residence: Residence,
}

impl Allocation {
    pub fn new(session: Arc<dyn Session>, memory: Memory) -> Self {
        let Memory { region, host_address, kind, release } = memory;
        let track = RwLock::default();
        Self {
            session,
            region,
            host_address,
            kind,
            is_transient: false,
            is_internal: false,
            uncleared: AtomicBool::new(false),
            release: Some(release),
            charge: None,
            track,
            residence: Residence::default(),
        }
    }

    /// No memory, only tracking: `owner` drops once every submission that named this has finished.
    pub fn keeping(session: Arc<dyn Session>, owner: Owner) -> Self {
        Self::new(session, Memory::empty(MemoryKind::Device, owner))
    }

    /// Allocates memory with unspecified contents, in `timeline`'s order. Also says whether they are zero.
    pub(super) fn create(
        session: &Arc<dyn Session>,
        timeline: Option<&Arc<Timeline>>,
        kind: MemoryKind,
        bytes: usize,
    ) -> Result<(Self, bool)> {
        let pooled_on = timeline.filter(|_| kind == MemoryKind::Device);
        let spare = pooled_on.and_then(|timeline| timeline.with_stream(|stream| stream.take_spare(bytes)));
        let memory = if let Some(region) = spare.transpose()?.flatten() {
            Memory { region, host_address: None, kind, release: Release::Pooled }
        } else if bytes == 0 {
            session.check()?;
            Memory::empty(kind, Box::new(()))
        } else {
            session.clone().allocate(kind, bytes, timeline.and_then(|timeline| timeline.stream()).as_deref())?
        };
        let zeroed = memory.starts_zeroed();
        let mut allocation = Self::new(session.clone(), memory);
        if let Some(timeline) = timeline.filter(|_| allocation.is_pooled()) {
            allocation.track.get_mut().publish(timeline, timeline.advance(), true);
        }
        Ok((allocation, zeroed))
    }

    pub(super) fn is_pooled(&self) -> bool {
        matches!(self.release, Some(Release::Pooled))
    }

    /// The uses that a read, or a write, has to come after.
    pub(super) fn uses_before(&self, write: bool) -> Uses {
        if self.residence.has_news() {
            self.residence.update(&mut self.track.write());
        }
        self.track.read().before(write).into()
    }

    /// Call before it is used in a way that the borrow checker does not keep apart from its other uses.
    pub fn mark_aliased(&self) {
        self.residence.forbid();
    }

    /// Blocks until the memory may be read, or written.
    pub fn wait(&self, write: bool) -> Result<()> {
        reentry::refuse_if_inside()?;
        self.uses_before(write).iter().try_for_each(|earlier| earlier.wait())
    }

    /// Stops graphs that were recorded earlier from writing here.
    pub fn retire_graphs(&self) -> Result<()> {
        reentry::refuse_if_inside()?;
        self.track.write().epoch += 1;
        Ok(())
    }

    /// How the memory will be freed. `None` leaves that to someone else.
    #[cfg(feature = "cuda")]
    pub fn release_mut(&mut self) -> &mut Option<Release> {
        &mut self.release
    }

    /// Fails unless the memory belongs to `session`.
    #[inline]
    pub fn check_session(&self, session: &Arc<dyn Session>) -> Result<()> {
        if Arc::ptr_eq(&self.session, session) { Ok(()) } else { Err(self.mismatch(&**session)) }
    }

    #[cold]
    fn mismatch(&self, other: &dyn Session) -> Error {
        let (home, used_on) = (self.session.info(), other.info());
        if home != used_on {
            return error!(WrongDevice, "an operand belongs to {home}, but the queue to {used_on}; `copy` moves data");
        }
        // Two sessions of one GPU: either one was reset, or they are different contexts.
        self.session.check().and(other.check()).err().unwrap_or_else(|| {
            error!(WrongDevice, "an operand and the queue belong to different contexts of {home}; `copy` moves data")
        })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Some(release) = self.release.take() else { return };
        let (track, region) = (self.track.get_mut(), self.region);
        self.residence.update(track);
        // A free on the one stream that used the memory is in order by itself, and lets that stream reuse it at once.
        // Otherwise it waits elsewhere, where it holds up no queue.
        let only_stream = match (&release, track.before(true)) {
            (Release::Pooled, [Use { timeline, .. }]) => {
                Some(timeline).filter(|only| !only.is_borrowed && Arc::ptr_eq(&only.session, &self.session))
            }
            _ => None,
        };
        // A host task must not lock a timeline: the holder may be in a driver call that is waiting for the task.
        let keeps = |only: &Arc<Timeline>| only.with_stream(|stream| stream.keep_spare(region)) == Some(true);
        if !reentry::is_inside() && only_stream.is_some_and(keeps) {
            return;
        }
        let (session, only_stream, uses) = (self.session.clone(), only_stream.cloned(), Uses::from(track.before(true)));
        reentry::now_or_after(move || {
            let fences = || uses.iter().filter_map(|last| last.fence_or_wait()).collect::<Vec<_>>();
            match release {
                Release::Drop(owner) => watcher::RELEASES.after(fences(), move || drop(owner)),
                Release::Pooled => {
                    let stream = only_stream.and_then(|only| only.stream());
                    let after = if stream.is_some() { Vec::new() } else { fences() };
                    session.free(region, stream.as_deref(), &after).or_report();
                }
            }
        });
    }
}

/// Why a submission may touch an allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Right {
    /// The caller holds a borrow.
    Borrow,
    /// As `Borrow`, but the memory may belong to another device.
    #[cfg(feature = "cuda")]
    Peer,
    /// A graph recorded it at this epoch, and holds no borrow.
    Replay(u64),
}

impl Right {
    #[inline]
    pub fn needs_same_device(self) -> bool {
        matches!(self, Self::Borrow | Self::Replay(_))
    }
}

/// One submission's use of one allocation.
#[derive(Clone)]
pub(crate) struct Access<'a> {
    pub allocation: &'a Arc<Allocation>,
    pub write: bool,
    /// The bytes that may be touched. Order is tracked for the whole allocation; this only bounds staging.
    pub range: Range<usize>,
    pub(super) right: Right,
}

pub(crate) type Accesses<'a> = SmallVec<Access<'a>, 6>;

impl<'a> Access<'a> {
    #[inline]
    pub fn new(allocation: &'a Arc<Allocation>, range: Range<usize>, write: bool) -> Self {
        Self { allocation, write, range, right: Right::Borrow }
    }

    #[inline]
    pub fn whole(allocation: &'a Arc<Allocation>, write: bool) -> Self {
        Self::new(allocation, 0..allocation.region.bytes, write)
    }
}
