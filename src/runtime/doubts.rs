//! Carries unchecked [`Status`]es along with their queue and with the memory that depends on them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::context::Failures;
use super::status::{Record, Status};
use super::tracking::Use;
use super::{Access, Allocation, Queue, reentry};
use crate::error::{OrReport, Result};

/// One queue's calls whose outcome is unknown, or is a failure that nobody has seen.
pub(super) struct Pending {
    calls: Mutex<Calls>,
    /// Every call numbered below this is settled.
    oldest: AtomicU64,
    failures: Arc<Failures>,
}

#[derive(Default)]
struct Calls {
    /// In order of their numbers.
    open: VecDeque<(u64, Arc<Record>)>,
    next: u64,
    /// The length after the last sweep.
    swept: usize,
}

/// Some of a queue's calls. A range, not a set, so that a long chain of unchecked calls stays small.
#[derive(Clone)]
pub(super) struct Doubt {
    pending: Arc<Pending>,
    calls: Range<u64>,
}

impl Doubt {
    pub fn is_open(&self) -> bool {
        self.calls.end > self.pending.oldest.load(Ordering::Acquire)
    }

    /// Adds this to `doubts`, and removes those that are settled.
    pub fn join(&self, doubts: &mut Vec<Self>) {
        doubts.retain(Self::is_open);
        match doubts.iter_mut().find(|other| Arc::ptr_eq(&other.pending, &self.pending)) {
            Some(Self { calls, .. }) => *calls = calls.start.min(self.calls.start)..calls.end.max(self.calls.end),
            None => doubts.push(self.clone()),
        }
    }
}

impl Pending {
    /// A sweep asks the device how far it has got, so it waits for this many more calls.
    const SWEEP_INTERVAL: usize = 32;

    pub fn new(failures: Arc<Failures>) -> Arc<Self> {
        Arc::new(Self { calls: Mutex::default(), oldest: 0.into(), failures })
    }

    /// Gives `record` a number. One that a graph runs again keeps its number while it is open.
    fn enter(&self, record: &Arc<Record>, is_replay: bool) -> u64 {
        let mut calls = self.calls.lock();
        if is_replay && let Some(call) = calls.open.iter().rfind(|call| Arc::ptr_eq(&call.1, record)) {
            return call.0;
        }
        if calls.open.len() >= 2 * calls.swept + Self::SWEEP_INTERVAL {
            calls.open.iter().all(|call| call.1.collect(false).or_report() == Some(true));
            calls.open.retain(|call| !call.1.is_settled());
            calls.swept = calls.open.len();
        }
        let number = calls.next;
        calls.next += 1;
        calls.open.push_back((number, record.clone()));
        self.oldest.store(calls.open[0].0, Ordering::Release);
        number
    }

    /// Forgets the settled calls at the front.
    pub fn trim(&self) {
        let mut calls = self.calls.lock();
        while calls.open.pop_front_if(|call| call.1.is_settled()).is_some() {}
        calls.swept = calls.swept.min(calls.open.len());
        self.oldest.store(calls.open.front().map_or(calls.next, |call| call.0), Ordering::Release);
    }

    /// The numbers given out so far.
    pub fn so_far(&self) -> Range<u64> {
        0..self.calls.lock().next
    }

    /// Waits for these calls, and returns the first failure among them that nobody has seen.
    pub fn report(&self, mut numbers: Range<u64>) -> Result<()> {
        let failure = loop {
            let calls = self.calls.lock();
            let next = calls.open.get(calls.open.partition_point(|call| call.0 < numbers.start));
            let Some((number, record)) = next.filter(|call| call.0 < numbers.end).cloned() else { break None };
            drop(calls);
            record.collect(true)?;
            if let Some(error) = record.take_unseen() {
                break Some(error);
            }
            numbers.start = number + 1;
        };
        self.trim();
        failure.map_or(Ok(()), Err)
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let (open, failures) = (std::mem::take(&mut self.calls.get_mut().open), self.failures.clone());
        if !open.is_empty() {
            reentry::now_or_after(move || {
                let finished = open.iter().filter(|call| call.1.collect(true).or_report().is_some());
                finished.filter_map(|call| call.1.take_unseen()).for_each(|error| failures.lose(error));
            });
        }
    }
}

impl Allocation {
    /// For a read on the host: returns an unseen failure of a call that the contents depend on.
    pub fn report_failure(&self) -> Result<()> {
        let track = self.track.read();
        let doubts: smallvec::SmallVec<Doubt, 2> =
            track.doubts.iter().filter(|doubt| doubt.is_open()).cloned().collect();
        drop(track);
        doubts.into_iter().try_for_each(|doubt| doubt.pending.report(doubt.calls))
    }
}

impl Queue {
    /// Words for the outcome of a call on `members` matrices.
    pub(crate) fn lease_record(&self, operation: &'static str, members: usize) -> Result<Arc<Record>> {
        reentry::refuse_if_inside()?;
        self.device().records().lease(self, operation, members)
    }

    /// Runs `submit`, whose work has these accesses and reports to `record`.
    pub(crate) fn with_status(
        &self,
        record: &Arc<Record>,
        accesses: &[Access<'_>],
        submit: impl FnOnce() -> Result<()>,
    ) -> Result<Status> {
        if self.is_recording() {
            // Even a call that fails may have recorded work that writes the words.
            self.lock().recording.iter_mut().for_each(|recording| recording.records.push(record.clone()));
            submit()?;
        } else {
            self.watch(std::slice::from_ref(record), false, accesses, submit)?;
        }
        Ok(Status { record: record.clone(), pending: self.pending().clone() })
    }

    /// Runs `submit` as one run of each of `records`, and casts doubt on what it writes.
    pub(super) fn watch(
        &self,
        records: &[Arc<Record>],
        is_replay: bool,
        accesses: &[Access<'_>],
        submit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        reentry::refuse_if_inside()?;
        records.iter().for_each(|record| record.begin_run());
        let submitted = submit();
        let last = self.timeline().map(|timeline| Use { timeline: timeline.clone(), tick: timeline.latest() });
        let numbers = records.iter().map(|record| {
            record.end_run(last.clone(), submitted.is_ok());
            let number = self.pending().enter(record, is_replay);
            number..number + 1
        });
        let calls = numbers.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end)).unwrap_or_default();
        submitted?;
        let doubt = Doubt { pending: self.pending().clone(), calls };
        // As in a submission, a handler that joining sets off must not run under the lock.
        let _inside = reentry::Inside::enter()?;
        for access in accesses.iter().filter(|access| access.write) {
            doubt.join(&mut access.allocation.track.write().doubts);
            access.allocation.residence.end();
        }
        Ok(())
    }
}
