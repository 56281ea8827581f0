//! Random programs. Every step is valid after any other, since it makes what it lacks, so any step can be shrunk away.

use cuda_sim::Fault;
use proptest::prelude::*;
use proptest::sample::select;

pub const THREADS: usize = 3;
/// On each device.
pub const QUEUES: usize = 3;
/// On each device.
pub const BUFFERS: usize = 4;

#[derive(Clone, Debug)]
pub struct Program {
    /// How many GPUs to simulate. On real ones this, `peers` and `schedule` mean nothing.
    pub gpus: usize,
    pub peers: bool,
    pub schedule: u64,
    /// The device that the steps call 0.
    pub first_device: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub thread: usize,
    pub action: Action,
    pub device: usize,
    /// The other end of a copy or an event, or the owner of a context.
    pub other_device: usize,
    /// Two different slots each: most actions use the first queue, read `x` and write `y`.
    pub queues: [usize; 2],
    pub x: usize,
    pub y: usize,
    /// Fails a driver call, after letting that many through. Only in the simulator.
    pub fault: Option<(u64, Fault)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Check,
    Allocate(Memory),
    Upload,
    Copy,
    CopyAcross,
    EnablePeer,
    Axpy,
    Dot,
    Gemm,
    /// Forward on one queue and backward on another, with a plan that the device's queues share.
    Fft,
    /// Factors on one queue and solves on another.
    Solve,
    /// A factorisation that must fail.
    SolveIndefinite,
    Random,
    /// A native command that copies `x` to `y`, and then behaves like this.
    Native(Conduct),
    /// Threads that each add `x` to a buffer of their own, all at once.
    Crowd,
    /// Passes a buffer of the other device.
    WrongDevice,
    HostTask,
    RecordGraph,
    LaunchGraph,
    RecordEvent,
    /// Waits for the other device's last event, on a queue.
    WaitForEvent,
    WaitOnHost,
    /// Awaits a new event as a future.
    Await,
    Trim,
    OpenQueue(Stream),
    Drop(Object),
    /// Other code pushes a context of its own, or the other device's.
    PushContext {
        foreign: bool,
    },
    /// Other code replaces the current context, if it is not a scope's.
    SetContext,
    EnterScope,
    /// Ends the thread's innermost scope or push.
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device,
    Plain,
    Pinned,
    Managed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Own,
    /// Its own, with a high priority and waits that sleep.
    Tuned,
    Borrowed,
    /// The default stream of whichever thread submits.
    PerThread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conduct {
    Succeeds,
    Fails,
    Panics,
    Nests,
    SwitchesContext,
    MeddlesWithHandle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Buffer,
    Queue,
    Event,
    Plan,
    Engine,
    Graph,
    /// All of the device's objects, so that its context may end.
    Everything,
}

fn action() -> impl Strategy<Value = Action> {
    use {Action::*, Conduct::*, Object::*};
    prop_oneof![
        10 => select(&[Check, Axpy, Copy, Dot, Gemm, CopyAcross]),
        4 => select(&[Upload, Fft, Solve, Random]),
        3 => select(&[RecordGraph, LaunchGraph, LaunchGraph, HostTask, Await]),
        3 => select(&[RecordEvent, WaitForEvent, WaitOnHost, Trim, EnablePeer, SolveIndefinite, WrongDevice, Crowd]),
        4 => select(&[EnterScope, Leave, Leave, PushContext { foreign: true }, PushContext { foreign: false }, SetContext]),
        3 => select(&[Succeeds, Fails, Panics, Nests, SwitchesContext, MeddlesWithHandle]).prop_map(Native),
        2 => select(&[Memory::Device, Memory::Plain, Memory::Pinned, Memory::Managed]).prop_map(Allocate),
        2 => select(&[Stream::Own, Stream::Tuned, Stream::Borrowed, Stream::PerThread]).prop_map(OpenQueue),
        4 => select(&[Buffer, Buffer, Buffer, Queue, Queue, Event, Plan, Engine, Graph, Everything]).prop_map(Drop),
    ]
}

fn two_of(count: usize) -> impl Strategy<Value = [usize; 2]> {
    (0..count, 1..count).prop_map(move |(first, distance)| [first, (first + distance) % count])
}

fn step() -> impl Strategy<Value = Step> {
    // Most steps meet on two devices, because bugs need several steps on the same objects.
    let device = || prop_oneof![4 => Just(0), 2 => Just(1), 2 => 0..11usize];
    let fault = proptest::option::weighted(0.08, (0..24u64, select(&[Fault::OutOfMemory, Fault::Error])));
    (0..THREADS, action(), device(), device(), two_of(QUEUES), two_of(BUFFERS), fault).prop_map(
        |(thread, action, device, other_device, queues, [x, y], fault)| Step {
            thread,
            action,
            device,
            other_device,
            queues,
            x,
            y,
            fault,
        },
    )
}

pub fn program() -> impl Strategy<Value = Program> {
    (2..=8usize, any::<bool>(), 0..1024u64, 0..11usize, proptest::collection::vec(step(), 1..60))
        .prop_map(|(gpus, peers, schedule, first_device, steps)| Program { gpus, peers, schedule, first_device, steps })
}

impl std::fmt::Display for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{:?}", Self { steps: Vec::new(), ..*self })?;
        self.steps.iter().try_for_each(|step| writeln!(f, "  {step:?}"))
    }
}
