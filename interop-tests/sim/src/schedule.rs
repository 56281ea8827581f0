//! Streams. Work is checked when it is enqueued, and runs as late as the seed says, or when someone waits for it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Condvar;

use crate::abi::*;
use crate::machine::{self, Machine, Sim};
use crate::memory::Engine;
use crate::order::{Access, Clock, Point};

/// Signalled when a host function returns, the only progress that happens outside the machine's lock.
static HOST_FUNCTION_DONE: Condvar = Condvar::new();

#[derive(Clone)]
pub enum Work {
    Run(Arc<dyn Fn() + Send + Sync>),
    /// A host function, its argument, and what it can tell the host has finished.
    Host(unsafe extern "C" fn(Address), Address, Clock),
    Wait(Point),
    Free(Address),
    Nothing,
}

#[derive(Clone)]
pub struct Operation {
    pub call: &'static str,
    pub engine: Engine,
    pub accesses: Vec<Access>,
    pub work: Work,
}

#[derive(Default)]
pub struct Capture {
    pub operations: Vec<Operation>,
    pub invalidated: bool,
}

/// The work of a stream, which outlives the stream's handle.
#[derive(Default)]
pub struct Lane {
    pub context: Handle,
    pub capture: Option<Capture>,
    /// What the next operation will run after.
    pub clock: Clock,
    enqueued: u64,
    pending: VecDeque<Work>,
    in_host_function: bool,
}

impl Lane {
    fn done(&self) -> u64 {
        self.enqueued - self.pending.len() as u64
    }
}

pub struct Schedule {
    pub lanes: BTreeMap<Handle, Lane>,
    /// What the host has seen finish.
    pub host: Clock,
    /// Each context's legacy stream (thread 0) and per-thread streams.
    pub implicit: BTreeMap<(Handle, usize), Handle>,
    /// The streams that have pending work.
    busy: Vec<Handle>,
    random: u64,
    /// The chance in eight that work runs before anyone needs it.
    eagerness: u64,
    has_timer: bool,
}

/// SplitMix64's output function.
pub fn mix(state: u64) -> u64 {
    let z = state.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

impl Schedule {
    pub fn new(seed: u64) -> Self {
        Self {
            lanes: BTreeMap::new(),
            host: Clock::default(),
            implicit: BTreeMap::new(),
            busy: Vec::new(),
            random: mix(seed),
            eagerness: [0, 0, 1, 4][seed as usize % 4],
            has_timer: false,
        }
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.random = self.random.wrapping_add(1);
        mix(self.random) % bound
    }

    pub fn open(&mut self, stream: Handle, context: Handle) {
        self.lanes.insert(stream, Lane { context, ..Lane::default() });
    }

    pub fn forget(&mut self, context: Handle) {
        self.lanes.retain(|_, lane| lane.context != context);
        self.implicit.retain(|key, _| key.0 != context);
        self.busy.retain(|stream| self.lanes.contains_key(stream));
    }

    pub fn lane(&mut self, stream: Handle) -> &mut Lane {
        self.lanes.get_mut(&stream).expect("a live stream has a lane")
    }

    pub fn tail(&self, stream: Handle) -> Point {
        Point { stream, count: self.lanes[&stream].enqueued }
    }

    pub fn reached(&self, point: Point) -> bool {
        self.lanes.get(&point.stream).is_none_or(|lane| lane.done() >= point.count)
    }

    fn retire(&mut self, stream: Handle) {
        let lane = self.lane(stream);
        lane.in_host_function = false;
        lane.pending.pop_front();
        if lane.pending.is_empty() {
            self.busy.retain(|&other| other != stream);
        }
    }
}

impl Machine {
    /// Enqueues on a stream that has been resolved, or adds to its capture.
    pub fn enqueue_operation(&mut self, stream: Handle, operation: Operation) -> Result {
        let context = self.schedule.lane(stream).context;
        let accesses = operation.accesses.iter().filter(|access| !access.bytes.is_empty());
        let accesses: Vec<_> = accesses.map(|a| (self.check_range(context, operation.engine, a), a.clone())).collect();
        let lane = self.schedule.lane(stream);
        if let Some(capture) = &mut lane.capture {
            capture.operations.push(operation);
            return require(!capture.invalidated, STREAM_CAPTURE_INVALIDATED);
        }
        lane.enqueued += 1;
        let point = Point { stream, count: lane.enqueued };
        lane.clock.advance(point);
        let calls_back = matches!(operation.work, Work::Host(..));
        lane.pending.push_back(operation.work);
        if lane.pending.len() == 1 {
            self.schedule.busy.push(stream);
        }
        for (start, access) in &accesses {
            self.check_order(*start, access, &self.schedule.lanes[&stream].clock);
            self.record_access(*start, access, point, operation.call);
        }
        if calls_back && !std::mem::replace(&mut self.schedule.has_timer, true) {
            std::thread::spawn(deliver_host_functions);
        }
        Ok(())
    }

    pub fn enqueue(&mut self, stream: Handle, engine: Engine, accesses: Vec<Access>, work: Work) -> Result {
        self.enqueue_operation(stream, Operation { call: self.call, engine, accesses, work })
    }

    /// Enqueues a computation that touches no more than `accesses`.
    pub fn launch(&mut self, stream: Handle, accesses: Vec<Access>, run: impl Fn() + Send + Sync + 'static) -> Result {
        self.enqueue(stream, Engine::Compute, accesses, Work::Run(Arc::new(run)))
    }

    /// Runs the stream's next operation, or one that it waits for. False if there is none, or a host function is in the way.
    fn step(&mut self, stream: Handle) -> bool {
        let lane = &self.schedule.lanes[&stream];
        let Some(work) = lane.pending.front().filter(|_| !lane.in_host_function).cloned() else { return false };
        let faulted = self.healthy(lane.context).is_err();
        match work {
            Work::Wait(point) if !self.schedule.reached(point) => return self.step(point.stream),
            Work::Run(run) if !faulted => run(),
            Work::Host(function, data, finished) if !faulted => {
                self.schedule.host.join(&finished);
                self.schedule.lane(stream).in_host_function = true;
                std::thread::spawn(move || run_host_function(stream, function, data));
                return true;
            }
            Work::Free(start) => self.memory.remove(start),
            _ => {}
        }
        self.schedule.retire(stream);
        true
    }

    /// Lets streams run ahead by chance.
    pub fn drift(&mut self) {
        while !self.schedule.busy.is_empty() && self.schedule.below(8) < self.schedule.eagerness {
            let index = self.schedule.below(self.schedule.busy.len() as u64);
            self.step(self.schedule.busy[index as usize]);
        }
    }

    /// Moves a little towards a point, so that polling ends, and tells whether it has been reached.
    pub fn poll(&mut self, point: Point) -> bool {
        for _ in 0..self.schedule.below(8) {
            if !self.schedule.reached(point) {
                self.step(point.stream);
            }
        }
        self.schedule.reached(point)
    }
}

fn run_host_function(stream: Handle, function: unsafe extern "C" fn(Address), data: Address) {
    IN_HOST_FUNCTION.set(true);
    // SAFETY: the caller of `cuLaunchHostFunc` vouched for this call.
    unsafe { function(data) };
    machine::lock().schedule.retire(stream);
    HOST_FUNCTION_DONE.notify_all();
}

/// Someone may be waiting for a host function without calling the driver, so those must run unprompted.
fn deliver_host_functions() {
    loop {
        std::thread::sleep(Duration::from_millis(1));
        let mut sim = machine::lock();
        for stream in sim.schedule.busy.clone() {
            while sim.schedule.lane(stream).pending.iter().any(|work| matches!(work, Work::Host(..)))
                && sim.step(stream)
            {}
        }
    }
}

/// Runs what a point needs and little else. Other threads may call the driver while a host function holds it up.
pub fn run_until(sim: &mut Sim, point: Point) {
    let call = sim.call;
    while !sim.schedule.reached(point) {
        if !sim.step(point.stream) {
            HOST_FUNCTION_DONE.wait(sim);
        }
        sim.drift();
    }
    sim.call = call;
}

/// Runs everything enqueued in a context, and gives the clock that this makes true.
pub fn drain(sim: &mut Sim, context: Handle) -> Clock {
    let mut clock = Clock::default();
    let mut tails = Vec::new();
    for (&stream, lane) in sim.schedule.lanes.iter().filter(|(_, lane)| lane.context == context) {
        clock.join(&lane.clock);
        tails.push(sim.schedule.tail(stream));
    }
    tails.into_iter().for_each(|tail| run_until(sim, tail));
    clock
}
