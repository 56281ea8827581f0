//! The process's cache of plans, behind [`cached_plan`](super::Descriptor::cached_plan) and the one-shot calls.
//!
//! When it is over its limit it drops the least recently used. A cached plan keeps its device's context alive.
//!
//! ```
//! use syclone::{Device, fft};
//!
//! fft::complex::<f32>([1000]).cached_plan(&Device::preferred()?)?;
//! assert_eq!(fft::cache::usage().plans, 1);
//! fft::cache::clear();
//! assert_eq!(fft::cache::usage().bytes, 0);
//! # Ok::<(), syclone::Error>(())
//! ```

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use super::prepared::Prepared;
use crate::error::Result;
use crate::op::fft::Transform;
use crate::runtime::Device;

/// What the cache holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The number of plans.
    pub plans: usize,
    /// An estimate of their tables. Work space is not a plan's, and is not counted.
    pub bytes: usize,
    /// The most that `bytes` can be.
    pub limit: usize,
}

struct Cache {
    /// By the address of the session, which the plan keeps alive. With the time of last use.
    plans: HashMap<(usize, Transform), (Prepared, u64)>,
    clock: u64,
    bytes: usize,
    limit: usize,
}

static CACHE: LazyLock<Mutex<Cache>> =
    LazyLock::new(|| Mutex::new(Cache { plans: HashMap::new(), clock: 0, bytes: 0, limit: 256 << 20 }));

impl Cache {
    /// Returns the evicted plans, which are slow to drop and so should outlive the lock.
    fn shrink_to(&mut self, bytes: usize) -> Vec<Prepared> {
        if self.bytes <= bytes {
            return Vec::new();
        }
        let mut ages: Vec<_> = self.plans.iter().map(|(key, entry)| (entry.1, *key)).collect();
        ages.sort_unstable_by_key(|age| age.0);
        let evict = |(_, key)| {
            let (plan, _) = (self.bytes > bytes).then(|| self.plans.remove(&key))??;
            self.bytes -= plan.bytes();
            Some(plan)
        };
        ages.into_iter().map_while(evict).collect()
    }
}

pub(super) fn find_or_prepare(device: &Device, transform: &Transform) -> Result<Prepared> {
    let key = (Arc::as_ptr(&device.native().session()?).addr(), *transform);
    let now = {
        let cache = &mut *CACHE.lock();
        cache.clock += 1;
        if let Some((plan, last_use)) = cache.plans.get_mut(&key) {
            *last_use = cache.clock;
            return Ok(plan.clone());
        }
        cache.clock
    };
    let plan = Prepared::new(device, transform)?;
    let _evicted = {
        let cache = &mut *CACHE.lock();
        let room = cache.limit.checked_sub(plan.bytes()).filter(|_| !cache.plans.contains_key(&key));
        let evicted = room.map(|room| cache.shrink_to(room));
        if evicted.is_some() {
            cache.bytes += plan.bytes();
            cache.plans.insert(key, (plan.clone(), now));
        }
        evicted
    };
    Ok(plan)
}

/// Sets the limit on [`Usage::bytes`], which starts at 256 MiB. Zero turns the cache off.
pub fn set_limit(bytes: usize) {
    let _evicted = {
        let mut cache = CACHE.lock();
        cache.limit = bytes;
        cache.shrink_to(bytes)
    };
}

/// Drops every plan. Those still in use live until they no longer are.
pub fn clear() {
    let _evicted = CACHE.lock().shrink_to(0);
}

/// What the cache holds now.
pub fn usage() -> Usage {
    let cache = CACHE.lock();
    Usage { plans: cache.plans.len(), bytes: cache.bytes, limit: cache.limit }
}
