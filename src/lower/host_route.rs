//! The last route: `cpu` on the operands where the back end can map them, and otherwise on copies.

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
    // The words of a status are tracked as read, so that a queue which reuses them need not order itself first.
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

    let mut mapped = Vec::new();
    let ran = compute(submission, op, &mut mapped);
    let unmapped = mapped.into_iter().map(|(region, address)| submission.executor.unmap(region, address));
    unmapped.fold(ran, Result::and)
}

/// Adds what it maps to `mapped`, for the caller to unmap whatever happens.
fn compute(submission: &mut Submission<'_>, op: &Op, mapped: &mut Vec<(Region, usize)>) -> Result<()> {
    let device = submission.part.queue.device();
    let mut regions = vec![Region { address: 0, bytes: 0 }; submission.regions.len()];
    let mut staged = Vec::new();
    for span in spans(submission) {
        // The host's region starts where the whole allocation would.
        let mut place = |start: usize| {
            let region = Region { address: start.wrapping_sub(span.range.start), bytes: span.range.end };
            span.slots.iter().for_each(|&slot| regions[slot] = region);
        };
        if let Some(address) = submission.executor.map(span.region, span.range.clone(), span.write)? {
            place(address);
            mapped.push((span.region, address));
            continue;
        }
        // The copy keeps the range's alignment.
        let lead = span.range.start % Pages::ALIGN;
        let mut pages = Pages::new(lead + span.range.len(), Pages::ALIGN)?;
        submission.executor.download(span.region, span.range.start, &mut pages.bytes_mut()[lead..])?;
        place(pages.region().address + lead);
        staged.push((span, lead, pages));
    }
    // SAFETY: every byte that the op may touch is mapped or in an initialised copy, and nothing else uses it meanwhile.
    let outcome = cpu::run(op, unsafe { HostMemory::new(&regions) })?;
    ensure!(outcome == Outcome::Done, Unsupported, "neither {device} nor the host has this operation");
    for (span, lead, pages) in staged.iter_mut().filter(|staged| staged.0.write) {
        submission.executor.upload(&pages.bytes_mut()[*lead..], span.region, span.range.start)?;
    }
    Ok(())
}
