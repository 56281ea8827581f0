//! How a test sets up, disturbs and inspects the simulated machine.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use crate::machine::{self, Machine};

/// The exit code of a process that misused the simulated driver.
pub const VIOLATION_EXIT_CODE: i32 = 86;

/// The name under which the shared library exports its `&'static dyn Control`.
pub const CONTROL_SYMBOL: &str = "CUDA_SIM_CONTROL";

/// Who may make a context on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComputeMode {
    /// Anyone.
    Default,
    /// No one.
    Prohibited,
    /// One process, and another has it.
    HeldExclusively,
}

/// The machine to simulate.
#[derive(Clone, Debug)]
pub struct Config {
    /// One entry per device, 1 to 8 of them.
    pub devices: Vec<ComputeMode>,
    /// Bytes of memory on each device.
    pub memory: usize,
    /// Decides when, and in which order, streams advance.
    pub seed: u64,
    /// Whether devices can be made peers.
    pub peers: bool,
    /// Whether this is the toolkit's stub library, in which every call fails.
    pub stub: bool,
    /// Whether destroying an FFT plan leaves the last device's primary context current.
    pub plans_switch_context: bool,
}

impl Config {
    /// A machine with `count` ordinary devices.
    pub fn with_devices(count: usize) -> Self {
        let devices = vec![ComputeMode::Default; count];
        Self { devices, memory: 4 << 30, seed: 0, peers: true, stub: false, plans_switch_context: false }
    }

    /// The machine of a process that never calls [`Control::configure`].
    pub(crate) fn from_environment() -> Self {
        let number = |name| std::env::var(name).ok().map(|text| text.trim().parse::<u64>().expect(name));
        let devices = number("CUDA_SIM_DEVICES").unwrap_or(2) as usize;
        Self { seed: number("CUDA_SIM_SEED").unwrap_or(0), ..Self::with_devices(devices) }
    }
}

/// How a call fails on request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The library's out-of-memory status.
    OutOfMemory,
    /// As `OutOfMemory`, and every later allocation and plan fails too, so that trying again does not help.
    Exhausted,
    /// An error that leaves the context usable.
    Error,
    /// An illegal address, which every later call repeats in each context that exists then.
    Sticky,
}

/// The simulator's own interface. The rlib and the cdylib come from one compilation, so they agree on its layout.
pub trait Control: Sync {
    /// Replaces the machine. Call it before the first driver call.
    fn configure(&self, config: Config);
    /// Lets `skip` calls through and fails the next. A call that releases or restores something still does so.
    fn fail_call(&self, skip: u64, fault: Fault);
    /// Cancels [`fail_call`](Self::fail_call), and names the call that it failed, if it got that far.
    fn disarm(&self) -> Option<&'static str>;
    /// Makes calls to the named function wait, as the driver does while another thread waits for the device.
    fn hold_calls(&self, name: Option<&'static str>);
    /// Whether a call has been held.
    fn has_held(&self) -> bool;
    /// Acts as if a kernel in each of the device's contexts made an illegal access.
    fn illegal_access(&self, device: usize);
    /// How often each function has been called.
    fn calls(&self) -> BTreeMap<&'static str, u64>;
    /// How many calls this process has made since it was forked from one that had initialised the driver.
    fn calls_since_fork(&self) -> u64;
    /// Describes each object, allocation and context that has not been released. Primary contexts are left out, and so
    /// is what a sticky fault made impossible to release.
    fn live(&self) -> Vec<String>;
    /// Retains minus releases of the device's primary context.
    fn retains(&self, device: usize) -> u32;
    /// How many contexts have ever become active on the device.
    fn activations(&self, device: usize) -> u32;
}

struct Controller;

#[unsafe(no_mangle)]
static CUDA_SIM_CONTROL: &dyn Control = &Controller;

impl Control for Controller {
    fn configure(&self, config: Config) {
        *machine::lock() = Machine::new(config);
    }

    fn fail_call(&self, skip: u64, fault: Fault) {
        let mut sim = machine::lock();
        (sim.planned_fault, sim.failed_call) = (Some((skip, fault)), None);
    }

    fn disarm(&self) -> Option<&'static str> {
        let mut sim = machine::lock();
        sim.planned_fault = None;
        sim.failed_call.take()
    }

    fn hold_calls(&self, name: Option<&'static str>) {
        machine::lock().held_call = name;
    }

    fn has_held(&self) -> bool {
        machine::lock().has_held
    }

    fn illegal_access(&self, device: usize) {
        machine::lock().contexts.values_mut().filter(|c| c.device == device).for_each(|c| c.faulted = true);
    }

    fn calls(&self) -> BTreeMap<&'static str, u64> {
        machine::lock().calls.clone()
    }

    fn calls_since_fork(&self) -> u64 {
        crate::abi::CALLS_SINCE_FORK.load(Ordering::Relaxed)
    }

    fn live(&self) -> Vec<String> {
        machine::lock().live()
    }

    fn retains(&self, device: usize) -> u32 {
        machine::lock().devices[device].retains
    }

    fn activations(&self, device: usize) -> u32 {
        machine::lock().devices[device].activations
    }
}
