//! The last route: `cpu` on staged copies of the operands.

use std::ops::Range;

use crate::backend::{Block, Pages};
use crate::cpu::{self, HostMemory};
use crate::error::{Result, ensure};
use crate::op::{Op, Outcome, Region};
use crate::runtime::{Access, Route, Submission};

/// The part of one region that a submission may touch.
struct Span {
    region: Region,
    range: Range<usize>,
    write: bool,
    slots: Vec<usize>,
}

/// Joins the slots whose bytes overlap. Interleaved views must share one copy, or one's write-back would undo another's.
fn spans(submission: &Submission<'_>) -> Vec<Span> {
    // The words of a status are tracked as read, so that the queues which share their slab do not wait for each other.
    let is_written = |access: &Access<'_>| access.write || access.allocation.is_internal;
    let operands = submission.part.accesses.iter().map(|access| (access.range.clone(), is_written(access)));
    let temporaries = submission.temporaries.iter().map(|range| (range.clone(), true));
    let mut spans: Vec<_> = (operands.chain(temporaries).zip(&submission.regions).enumerate())
        .map(|(slot, ((range, write), &region))| Span { region, range, write, slots: vec![slot] })
        .collect();
    spans.sort_unstable_by_key(|span| (span.region.address, span.range.start));
    spans.dedup_by(|next, kept| {
        let overlaps = next.region.address == kept.region.address && next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            kept.write |= next.write;
            kept.slots.append(&mut next.slots);
        }
        overlaps
    });
    spans.retain(|span| !span.range.is_empty());
    spans
}

pub(super) fn run(submission: &mut Submission<'_>, op: &Op) -> Result<()> {
    let queue = submission.part.queue;
    let device = queue.device();
    ensure!(queue.allows_host_route(), Unsupported, "on {device} this needs the host, which the queue forbids");
    ensure!(!queue.is_recording(), InvalidState, "on {device} this needs the host, so a graph cannot record it");
    submission.took(Route::Host);

    let mut regions = vec![Region { address: 0, bytes: 0 }; submission.regions.len()];
    let mut staged = Vec::new();
    for span in spans(submission) {
        // The copy keeps the range's alignment, and its region starts where the whole allocation would.
        let lead = span.range.start % Pages::ALIGN;
        let mut pages = Pages::new(lead + span.range.len(), Pages::ALIGN)?;
        submission.executor.download(span.region, span.range.start, &mut pages.bytes_mut()[lead..])?;
        let address = (pages.region().address + lead).wrapping_sub(span.range.start);
        span.slots.iter().for_each(|&slot| regions[slot] = Region { address, bytes: span.range.end });
        staged.push((span, lead, pages));
    }
    // SAFETY: every byte that the op may touch lies in one of the initialised copies, which nothing else refers to.
    let outcome = cpu::run(op, unsafe { HostMemory::new(&regions) })?;
    ensure!(outcome == Outcome::Done, Unsupported, "neither {device} nor the host has this operation");
    for (span, lead, pages) in staged.iter_mut().filter(|staged| staged.0.write) {
        submission.executor.upload(&pages.bytes_mut()[*lead..], span.region, span.range.start)?;
    }
    Ok(())
}
