//! Counts the bytes in a device's buffers against its limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::backend::DeviceInfo;
use crate::error::{Result, error};

/// How much memory this crate uses on a device, in bytes. See [`Device::memory_usage`](crate::Device::memory_usage).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// In live buffers, apart from pinned and imported ones.
    pub in_use: usize,
    /// The most that `in_use` has been.
    pub peak: usize,
    /// Held by the pool: buffers, queues' scratch, and freed memory kept for reuse. The host has no pool.
    pub reserved: Option<usize>,
    /// The limit on `in_use`, if one is set.
    pub limit: Option<usize>,
}

pub(super) struct Ledger {
    in_use: AtomicUsize,
    peak: AtomicUsize,
    limit: AtomicUsize,
}

/// Bytes on a [`Ledger`], taken off again on drop.
pub(super) struct Charge(Arc<Ledger>, usize);

impl Ledger {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { in_use: 0.into(), peak: 0.into(), limit: usize::MAX.into() })
    }

    pub fn set_limit(&self, limit: Option<usize>) {
        self.limit.store(limit.unwrap_or(usize::MAX), Relaxed);
    }

    /// Charges `bytes` for what `allocate` makes.
    pub fn charge<R>(
        self: &Arc<Self>,
        bytes: usize,
        device: &DeviceInfo,
        allocate: impl FnOnce() -> Result<R>,
    ) -> Result<(R, Charge)> {
        let limit = self.limit.load(Relaxed);
        let add = |used: usize| used.checked_add(bytes).filter(|&total| total <= limit);
        let before = self.in_use.try_update(Relaxed, Relaxed, add).map_err(|used| {
            error!(OutOfMemory, "{bytes} more bytes would pass the limit of {limit} on {device}, with {used} in use")
        })?;
        let charge = Charge(self.clone(), bytes);
        let made = allocate()?;
        if before + bytes > self.peak.load(Relaxed) {
            self.peak.fetch_max(before + bytes, Relaxed);
        }
        Ok((made, charge))
    }

    pub fn report(&self, reserved: Option<usize>) -> MemoryUsage {
        let limit = Some(self.limit.load(Relaxed)).filter(|&limit| limit != usize::MAX);
        MemoryUsage { in_use: self.in_use.load(Relaxed), peak: self.peak.load(Relaxed), reserved, limit }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.in_use.fetch_sub(self.1, Relaxed);
    }
}
