//! Vector clocks. They show two accesses to be unordered whichever of them happens to run first.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::abi::{Address, Handle};

/// The point just after a stream's first `count` operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub stream: Handle,
    pub count: u64,
}

/// How much of each stream is known to have finished.
#[derive(Clone, Default)]
pub struct Clock(BTreeMap<Handle, u64>);

impl Clock {
    pub fn covers(&self, point: Point) -> bool {
        self.0.get(&point.stream).copied().unwrap_or(0) >= point.count
    }

    pub fn advance(&mut self, point: Point) {
        let count = self.0.entry(point.stream).or_default();
        *count = point.count.max(*count);
    }

    pub fn join(&mut self, other: &Clock) {
        other.0.iter().for_each(|(&stream, &count)| self.advance(Point { stream, count }));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub mode: Mode,
    pub bytes: Range<Address>,
}

impl Access {
    pub fn new(mode: Mode, start: Address, length: usize) -> Self {
        Self { mode, bytes: start..start.saturating_add(length) }
    }
}

pub struct Use {
    pub access: Access,
    pub point: Point,
    pub call: &'static str,
}

/// The uses of one allocation that the host has not yet seen finish.
#[derive(Default)]
pub struct History(Vec<Use>);

impl History {
    /// An earlier use that `access` must follow, but that neither the stream's clock nor the host's covers.
    pub fn conflict(&self, access: &Access, stream: &Clock, host: &Clock) -> Option<&Use> {
        self.0.iter().find(|earlier| {
            let overlap =
                earlier.access.bytes.start < access.bytes.end && access.bytes.start < earlier.access.bytes.end;
            let writes = access.mode == Mode::Write || earlier.access.mode == Mode::Write;
            overlap && writes && !stream.covers(earlier.point) && !host.covers(earlier.point)
        })
    }

    pub fn record(&mut self, new: Use, host: &Clock) {
        self.0.retain(|old| {
            !(host.covers(old.point) || old.point.stream == new.point.stream && old.access == new.access)
        });
        self.0.push(new);
    }
}
