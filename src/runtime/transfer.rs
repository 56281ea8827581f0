//! Moves runs of bytes between slices and devices.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::Builder;

use smallvec::SmallVec;

use super::echo::Echo;
use super::mapping::Mapping;
use super::staging::Lease;
use super::{Access, Allocation, Queue, Storage, reentry};
use crate::backend::{Backend, Block, MemoryKind, Pages};
use crate::cpu;
use crate::error::Result;
use crate::kernels::reduce::ECHO_BYTES;
use crate::op::{Copy, Op, Ptr};

/// A run is cut into about this many pieces, so that the host's copy of one overlaps the device's of another.
const PIECES: usize = 4;
const PIECE_BYTES: std::ops::RangeInclusive<usize> = 256 << 10..=2 << 20;
/// How many pieces of one run are on their way down at once.
const DOWNLOADS_AHEAD: usize = 3;
/// Enough threads to fill the bus, since each copies at about a tenth of its rate.
const MOST_THREADS: usize = 12;
/// From here on, threads that each move a run of their own repay being started. Below, they share out each piece.
const THREADED_BYTES: usize = 96 << 20;
/// The bytes held on the host at once by a copy between two back ends.
const RELAY_BYTES: usize = 64 << 20;

/// The start of a run of bytes in a buffer, which the caller has borrowed to suit its use.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a> {
    pub storage: &'a Storage,
    pub offset: usize,
}

impl<'a> Bytes<'a> {
    fn skip(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    fn access(self, start: usize, len: usize, write: bool) -> Access<'a> {
        Access::new(&self.storage.allocation, self.offset + start..self.offset + start + len, write)
    }
}

fn piece_size(bytes: usize) -> usize {
    bytes.div_ceil(PIECES).next_power_of_two().clamp(*PIECE_BYTES.start(), *PIECE_BYTES.end())
}

/// The bytes that each thread moves, out of `bytes`.
fn share(bytes: usize) -> usize {
    let cores = crate::backend::host::discover()[0].compute_units as usize;
    let threads = if bytes < THREADED_BYTES { 1 } else { MOST_THREADS.min(cores) };
    bytes.div_ceil(threads).max(1).next_multiple_of(Pages::ALIGN)
}

/// What copies the pieces of a transfer of `total` bytes between a slice and the blocks.
fn crew(total: usize) -> cpu::Crew {
    cpu::Crew::new(if total < THREADED_BYTES { total } else { 0 })
}

impl Queue {
    /// Enqueues a copy from the range of the first access to that of the second.
    fn copy_range(&self, operation: &'static str, accesses: [Access<'_>; 2]) -> Result<()> {
        let [from, to] = [0, 1].map(|slot| Ptr { slot, offset: accesses[slot].range.start });
        let copy = Op::Copy(Copy::bytes(accesses[0].range.len(), from, to));
        self.execute(operation, &accesses, &[copy], super::submission::run_basic)
    }

    /// The checks of a submission, for a transfer that may need none.
    fn admit(&self, operation: &'static str, allocation: &Allocation) -> Result<()> {
        self.refuse_if_recording(operation)?;
        reentry::refuse_if_inside()?;
        allocation.check_session(self.session())
    }

    /// Moves each of `runs` on a thread of its own. Not the shared pool's: they may wait long for the device.
    fn on_threads<R: Send>(
        &self,
        operation: &'static str,
        mut runs: impl ExactSizeIterator<Item = R> + Send,
        transfer: impl Fn(R) -> Result<()> + Sync,
    ) -> Result<()> {
        let others = runs.len().saturating_sub(1);
        if others == 0 {
            return runs.next().map_or_else(|| self.session().check(), transfer);
        }
        // Only this thread can order the queue with its per-thread stream, or be inside a recording.
        self.submit(operation, &[], |_| Ok(()))?;
        let runs = parking_lot::Mutex::new(runs);
        let work = || std::iter::from_fn(|| runs.lock().next()).try_for_each(&transfer);
        std::thread::scope(|scope| {
            // A thread that cannot be started leaves its run to the others.
            let threads: Vec<_> = (0..others).filter_map(|_| Builder::new().spawn_scoped(scope, work).ok()).collect();
            let joined = threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            joined.fold(work(), Result::and)
        })?;
        self.submit(operation, &[], |_| Ok(()))
    }

    fn upload_run(&self, operation: &'static str, from: &[u8], to: Bytes<'_>, total: usize) -> Result<()> {
        let (piece, crew, mut done) = (piece_size(from.len()), crew(total), 0);
        while done < from.len() {
            let wanted = piece.min(from.len() - done);
            let mut lease = self.device().staging().lease(self, wanted)?;
            let len = wanted.min(lease.len());
            crew.copy(&from[done..][..len], &mut lease.bytes()?[..len]);
            self.copy_range(operation, [Access::new(&lease.block, 0..len, false), to.access(done, len, true)])?;
            done += len;
        }
        Ok(())
    }

    fn download_run(&self, operation: &'static str, from: Bytes<'_>, to: &mut [u8], total: usize) -> Result<()> {
        let (piece, crew, mut asked, mut done) = (piece_size(to.len()), crew(total), 0, 0);
        let mut pending: SmallVec<(Lease<'_>, usize), DOWNLOADS_AHEAD> = SmallVec::new();
        while done < to.len() {
            while asked < to.len() && pending.len() < DOWNLOADS_AHEAD {
                let wanted = piece.min(to.len() - asked);
                let lease = self.device().staging().lease(self, wanted)?;
                let len = wanted.min(lease.len());
                self.copy_range(operation, [from.access(asked, len, false), Access::new(&lease.block, 0..len, true)])?;
                pending.push((lease, len));
                asked += len;
            }
            let (mut lease, len) = pending.remove(0);
            crew.copy(&lease.bytes()?[..len], &mut to[done..][..len]);
            done += len;
        }
        Ok(())
    }

    /// Copies `from` into a buffer. It is finished with `from` when it returns, but the buffer may be written later.
    pub(crate) fn upload(&self, operation: &'static str, from: &[u8], to: Bytes<'_>) -> Result<()> {
        let allocation = &to.storage.allocation;
        let run = || {
            self.admit(operation, allocation)?;
            if self.timeline().is_none() {
                let accesses = [to.access(0, from.len(), true)];
                return self
                    .submit(operation, &accesses, |job| job.executor.upload(from, allocation.region, to.offset));
            }
            if allocation.kind == MemoryKind::Pinned {
                let mapping = Mapping::new(allocation, true)?;
                // SAFETY: the caller has borrowed these bytes mutably, and the mapping orders us after the device.
                cpu::copy_bytes(from, unsafe {
                    std::slice::from_raw_parts_mut(mapping.pointer(to.offset), from.len())
                });
                return Ok(());
            }
            let share = share(from.len());
            self.on_threads(operation, from.chunks(share).enumerate(), |(index, run)| {
                self.upload_run(operation, run, to.skip(index * share), from.len())
            })
        };
        run().map_err(|error| error.during(operation))
    }

    /// Copies from a buffer into `to`, and waits.
    pub(crate) fn download(&self, operation: &'static str, from: Bytes<'_>, to: &mut [u8]) -> Result<()> {
        let allocation = &from.storage.allocation;
        let mut run = || {
            self.admit(operation, allocation)?;
            if self.timeline().is_none() {
                let accesses = [from.access(0, to.len(), false)];
                return self
                    .submit(operation, &accesses, |job| job.executor.download(allocation.region, from.offset, to));
            }
            if allocation.kind == MemoryKind::Pinned {
                let mapping = Mapping::new(allocation, false)?;
                // SAFETY: the caller has borrowed these bytes, and the mapping orders us after the device.
                cpu::copy_bytes(unsafe { std::slice::from_raw_parts(mapping.pointer(from.offset), to.len()) }, to);
                return Ok(());
            }
            let (share, total) = (share(to.len()), to.len());
            self.on_threads(operation, to.chunks_mut(share).enumerate(), |(index, run)| {
                self.download_run(operation, from.skip(index * share), run, total)
            })
        };
        run().and_then(|()| allocation.report_failure()).map_err(|error| error.during(operation))
    }

    /// Lends `submit` an allocation that the device can write a small result to, waits, and fills `result` from it.
    /// With `echoes`, the device may also write an [`Echo`].
    pub(crate) fn fetch(
        &self,
        operation: &'static str,
        result: &mut [u8],
        echoes: bool,
        submit: &mut dyn FnMut(&Arc<Allocation>) -> Result<()>,
    ) -> Result<()> {
        let mut run = || {
            self.refuse_if_recording(operation)?;
            reentry::refuse_if_inside()?;
            if self.timeline().is_none() && self.device().backend() == Backend::Host {
                return self.fetch_on_host(result, submit);
            }
            let echoes = echoes && self.timeline().is_some_and(|timeline| timeline.may_spin());
            let staging = self.device().staging();
            let mut lease = if echoes { staging.lease_for_echo(self) } else { staging.lease(self, result.len()) }?;
            let echo = echoes.then(|| Echo::expect(&lease)).flatten();
            submit(&lease.block)?;
            let heard = echo.and_then(Echo::hear);
            lease.was_heard = heard.is_some();
            match heard {
                Some(bytes) => result.copy_from_slice(&bytes[..result.len()]),
                None => result.copy_from_slice(&lease.bytes()?[..result.len()]),
            }
            Ok::<_, crate::Error>(())
        };
        run().map_err(|error| error.during(operation))
    }

    /// The host's work is over when `submit` returns, so a block that this thread keeps will do, and needs no locks.
    fn fetch_on_host(&self, result: &mut [u8], submit: &mut dyn FnMut(&Arc<Allocation>) -> Result<()>) -> Result<()> {
        thread_local!(static KEPT: Cell<Option<Arc<Allocation>>> = const { Cell::new(None) });
        let kept = KEPT.try_with(Cell::take).ok().flatten().filter(|kept| Arc::ptr_eq(&kept.session, self.session()));
        let make = || -> Result<_> {
            let (mut block, _) = Allocation::create(self.session(), None, MemoryKind::Pinned, ECHO_BYTES.end)?;
            block.is_internal = true;
            Ok(Arc::new(block))
        };
        let block = kept.map_or_else(make, Ok)?;
        submit(&block)?;
        let start = std::ptr::with_exposed_provenance(block.host_address.unwrap_or_default());
        // SAFETY: pinned memory is initialised and has a host address, and no work on this block is pending.
        result.copy_from_slice(&unsafe { std::slice::from_raw_parts(start, block.region.bytes) }[..result.len()]);
        _ = KEPT.try_with(|place| place.set(Some(block)));
        Ok(())
    }
}

/// Copies `len` bytes between two devices. `queue` belongs to one of them.
pub(crate) fn copy_across(queue: &Queue, from: Bytes<'_>, to: Bytes<'_>, len: usize) -> Result<()> {
    queue.refuse_if_recording("copy")?;
    #[cfg(feature = "cuda")]
    if [from, to].iter().all(|side| side.storage.device.backend() == Backend::Cuda) {
        return copy_between_gpus(queue, from, to, len);
    }
    let (reader, writer) = (queue.or_new_on(&from.storage.device)?, queue.or_new_on(&to.storage.device)?);
    if from.storage.allocation.host_address.is_some() {
        let mapping = Mapping::new(&from.storage.allocation, false)?;
        // SAFETY: the caller has borrowed these bytes, and the mapping orders us after their device.
        return writer.upload("copy", unsafe { std::slice::from_raw_parts(mapping.pointer(from.offset), len) }, to);
    }
    if to.storage.allocation.host_address.is_some() {
        let mapping = Mapping::new(&to.storage.allocation, true)?;
        // SAFETY: the caller has borrowed these bytes mutably, and the mapping orders us after their device.
        return reader
            .download("copy", from, unsafe { std::slice::from_raw_parts_mut(mapping.pointer(to.offset), len) });
    }
    let mut relay = Pages::new(len.min(RELAY_BYTES), Pages::ALIGN)?;
    for start in (0..len).step_by(RELAY_BYTES) {
        let piece = relay.region().bytes.min(len - start);
        let piece = &mut relay.bytes_mut()[..piece];
        reader.download("copy", from.skip(start), piece)?;
        writer.upload("copy", piece, to.skip(start))?;
    }
    Ok(())
}

/// CUDA's events order streams across contexts, so both buffers are tracked on `queue`, and nobody waits.
#[cfg(feature = "cuda")]
fn copy_between_gpus(queue: &Queue, from: Bytes<'_>, to: Bytes<'_>, len: usize) -> Result<()> {
    use crate::backend::cuda::{Context, Executor, ours};

    let accesses = [from.access(0, len, false), to.access(0, len, true)]
        .map(|access| Access { right: super::allocation::Right::Peer, ..access });
    // Only a queue of its own device can clear a buffer.
    for (side, access) in [from, to].iter().zip(&accesses) {
        if access.allocation.awaits_zeros() {
            queue.or_new_on(&side.storage.device)?.clear("copy", access)?;
        }
    }
    let [from, to] = accesses.each_ref().map(|access| {
        ours::<Context>(&*access.allocation.session)
            .map(|home| (home, access.allocation.region.address + access.range.start))
    });
    let (from, to) = (from?, to?);
    queue.submit("copy", &accesses, |submission| {
        // SAFETY: both ranges lie inside tracked allocations, which are freed only after this copy.
        unsafe { ours::<Executor>(submission.executor)?.copy_between(from, to, len) }
    })
}
