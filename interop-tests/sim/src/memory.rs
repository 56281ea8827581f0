//! Allocations, pools, and the checks on every access to them.

use std::collections::{BTreeMap, BTreeSet};

use crate::abi::*;
use crate::machine::Machine;
use crate::order::{Access, Clock, History, Mode, Point, Use};

const PAGE: usize = 64 << 10;
const ALIGNMENT: usize = 256;
/// Fresh memory reads as NaN or -1. Only this much is filled, so that a huge allocation costs nothing until touched.
const POISONED_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Pool(Handle),
    Plain(Handle),
    Managed(Handle),
    /// A vendor handle's own workspace.
    Library(Handle),
    /// The caller's pages, pinned.
    Registered {
        context: Handle,
        portable: bool,
    },
}

impl Owner {
    pub fn context(self) -> Option<Handle> {
        match self {
            Self::Pool(_) => None,
            Self::Plain(context) | Self::Managed(context) | Self::Library(context) => Some(context),
            Self::Registered { context, .. } => Some(context),
        }
    }

    pub fn on_host(self) -> bool {
        matches!(self, Self::Registered { .. })
    }
}

pub struct Allocation {
    pub length: usize,
    pub device: usize,
    pub owner: Owner,
    /// A free has been enqueued.
    pub freed: bool,
    history: History,
}

#[derive(Default)]
pub struct Pool {
    pub device: usize,
    pub destroyed: bool,
    /// The device's own pool, which nobody has to destroy.
    pub default: bool,
    pub limit: Option<usize>,
    pub release_threshold: usize,
    /// The sizes of freed blocks. Only a request of the same size reuses one, so the rest take a trim.
    pub cached: Vec<usize>,
    pub peers: BTreeSet<usize>,
    pub most_used: usize,
    pub most_reserved: usize,
}

impl Pool {
    pub fn trim(&mut self, used: usize, keep: usize) {
        while used + self.cached.iter().sum::<usize>() > keep && self.cached.pop().is_some() {}
    }
}

#[derive(Default)]
pub struct Memory {
    pub allocations: BTreeMap<Address, Allocation>,
    pub pools: BTreeMap<Handle, Pool>,
    /// Freed device memory, by start and length. Its addresses are never used again.
    graves: BTreeMap<Address, usize>,
}

/// Maps `length` bytes that end just before an inaccessible page.
fn map(length: usize) -> Result<Address> {
    let (padded, pages) = (length.next_multiple_of(ALIGNMENT), length.next_multiple_of(PAGE));
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: makes a new mapping, and touches only the part of it that has become writable.
    unsafe {
        let base = libc::mmap(std::ptr::null_mut(), pages + PAGE, libc::PROT_NONE, flags, -1, 0);
        require(base != libc::MAP_FAILED, OUT_OF_MEMORY)?;
        require(libc::mprotect(base, pages, libc::PROT_READ | libc::PROT_WRITE) == 0, OUT_OF_MEMORY)?;
        let start = base.cast::<u8>().add(pages - padded);
        start.write_bytes(0xff, length.min(POISONED_BYTES));
        Ok(start as Address)
    }
}

/// Gives back the pages of a `map`, but keeps their addresses taken.
fn bury(start: Address, length: usize) {
    let pages = length.next_multiple_of(PAGE);
    let base = start + length.next_multiple_of(ALIGNMENT) - pages;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
    // SAFETY: replaces exactly the pages that `map` made writable, whose last use has run.
    unsafe { libc::mmap(base as *mut _, pages, libc::PROT_NONE, flags, -1, 0) };
}

impl Memory {
    /// The allocation that holds an address, and its start.
    pub fn find(&self, address: Address) -> Option<(Address, &Allocation)> {
        let (&start, allocation) = self.allocations.range(..=address).next_back()?;
        (address - start < allocation.length).then_some((start, allocation))
    }

    pub fn was_freed(&self, address: Address) -> bool {
        self.graves.range(..=address).next_back().is_some_and(|(start, &length)| address - start < length)
    }

    pub fn used_in(&self, pool: Handle) -> usize {
        self.allocations.values().filter(|a| a.owner == Owner::Pool(pool)).map(|a| a.length).sum()
    }

    pub fn reserved_in(&self, pool: Handle) -> usize {
        self.used_in(pool) + self.pools[&pool].cached.iter().sum::<usize>()
    }

    pub fn used_on(&self, device: usize) -> usize {
        let allocated =
            self.allocations.values().filter(|a| a.device == device && !a.owner.on_host()).map(|a| a.length);
        let cached = self.pools.values().filter(|pool| pool.device == device).flat_map(|pool| &pool.cached);
        allocated.chain(cached.copied()).sum()
    }

    pub fn insert(&mut self, start: Address, length: usize, device: usize, owner: Owner) {
        self.allocations.insert(start, Allocation { length, device, owner, freed: false, history: History::default() });
    }

    pub fn remove(&mut self, start: Address) {
        let Some(Allocation { length, owner, .. }) = self.allocations.remove(&start) else { return };
        if !owner.on_host() {
            bury(start, length);
            self.graves.insert(start, length);
        }
        if let Owner::Pool(handle) = owner {
            let used = self.used_in(handle);
            let pool = self.pools.get_mut(&handle).expect("pools are never forgotten");
            pool.cached.push(length);
            pool.trim(used, if pool.destroyed { 0 } else { pool.release_threshold });
        }
    }

    fn listed(&self, wanted: impl Fn(&Allocation) -> bool) -> impl Iterator<Item = String> {
        let live = self.allocations.values().filter(move |a| !a.freed && wanted(a));
        live.map(|a| format!("{} bytes of {} memory", a.length, if a.owner.on_host() { "pinned" } else { "device" }))
    }

    pub fn held_by(&self, context: Handle) -> impl Iterator<Item = String> {
        self.listed(move |a| a.owner.context() == Some(context))
    }

    pub fn pooled_on(&self, device: usize) -> impl Iterator<Item = String> {
        let pools = self.pools.values().filter(move |pool| pool.device == device && !pool.destroyed && !pool.default);
        self.listed(move |a| a.device == device && a.owner.context().is_none()).chain(pools.map(|_| "Pool".into()))
    }
}

/// Who makes an access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    /// A kernel, which reaches only memory that is mapped into its context.
    Compute,
    /// A copy, which reaches any.
    Copy,
}

impl Machine {
    pub fn allocate(&mut self, length: usize, device: usize, owner: Owner) -> Result<Address> {
        require(length > 0, INVALID_VALUE)?;
        require(length <= self.config.memory.saturating_sub(self.memory.used_on(device)), OUT_OF_MEMORY)?;
        let start = map(length)?;
        self.memory.insert(start, length, device, owner);
        Ok(start)
    }

    pub fn allocate_in_context(&mut self, length: usize, owner: fn(Handle) -> Owner) -> Result<Address> {
        let context = self.current()?;
        self.allocate(length, self.contexts[&context].device, owner(context))
    }

    pub fn free_context_memory(&mut self, context: Handle) {
        let owned = self.memory.allocations.iter().filter(|(_, a)| a.owner.context() == Some(context));
        for start in owned.map(|(&start, _)| start).collect::<Vec<_>>() {
            self.memory.remove(start);
        }
    }

    /// The live allocation that holds an address, and its start.
    pub fn allocation(&self, address: Address) -> (Address, &Allocation) {
        match self.memory.find(address) {
            Some((start, allocation)) if !allocation.freed => (start, allocation),
            None if !self.memory.was_freed(address) => {
                self.violation(format!("out of range: {address:#x} is neither device memory nor pinned"))
            }
            _ => self.violation(format!("use after free: {address:#x}")),
        }
    }

    fn reaches(&self, from: Handle, allocation: &Allocation) -> bool {
        let context = &self.contexts[&from];
        match allocation.owner {
            Owner::Pool(pool) => {
                allocation.device == context.device || self.memory.pools[&pool].peers.contains(&context.device)
            }
            Owner::Plain(owner) | Owner::Library(owner) => owner == from || context.peers.contains(&owner),
            Owner::Registered { context, portable } => portable || context == from,
            Owner::Managed(_) => true,
        }
    }

    /// Checks that an access lies within one live allocation that `context` can reach, and gives its start.
    pub fn check_range(&self, context: Handle, engine: Engine, access: &Access) -> Address {
        let (start, allocation) = self.allocation(access.bytes.start);
        if access.bytes.end - start > allocation.length {
            let (from, to) = (access.bytes.start - start, access.bytes.end - start);
            self.violation(format!("out of range: bytes {from}..{to} of an allocation of {}", allocation.length));
        }
        if engine == Engine::Compute && !self.reaches(context, allocation) {
            self.violation(format!(
                "foreign memory: {} used memory of device {}",
                self.describe(context),
                allocation.device
            ));
        }
        start
    }

    /// Checks that an access follows every earlier one that it conflicts with. `clock` is what its stream waited for.
    pub fn check_order(&self, start: Address, access: &Access, clock: &Clock) {
        let allocation = &self.memory.allocations[&start];
        if let Some(Use { access: earlier, point, call }) =
            allocation.history.conflict(access, clock, &self.schedule.host)
        {
            self.violation(format!(
                "unordered access: {:?} of an allocation of {} bytes does not wait for the {:?} by {call} on stream {:#x}",
                access.mode, allocation.length, earlier.mode, point.stream
            ));
        }
    }

    pub fn record_access(&mut self, start: Address, access: &Access, point: Point, call: &'static str) {
        let allocation = self.memory.allocations.get_mut(&start).expect("its range was checked");
        allocation.history.record(Use { access: access.clone(), point, call }, &self.schedule.host);
    }

    /// The whole of the live allocation that begins at `start`, as the write that freeing it amounts to.
    pub fn whole(&self, start: Address) -> (Owner, Access) {
        let (found, allocation) = self.allocation(start);
        if found != start {
            self.violation(format!("{start:#x} is not the start of an allocation"));
        }
        (allocation.owner, Access::new(Mode::Write, start, allocation.length))
    }

    /// Frees memory from the host, which must have seen every use of it finish.
    pub fn free_now(&mut self, start: Address) -> Result {
        let (owner, access) = self.whole(start);
        owner.context().map_or(Ok(()), |context| self.expect_current(context, "memory"))?;
        self.expect_no_capture()?;
        self.check_order(start, &access, &Clock::default());
        self.memory.remove(start);
        Ok(())
    }
}
