//! The simulated machine: devices, contexts, and the objects that live in them.

use std::any::{Any, type_name};
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};

use crate::abi::*;
use crate::control::{ComputeMode, Config, Fault, VIOLATION_EXIT_CODE};
use crate::memory::Memory;
use crate::schedule::Schedule;

pub type Sim = MutexGuard<'static, Machine>;

pub fn lock() -> Sim {
    static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(|| Mutex::new(Machine::new(Config::from_environment())));
    MACHINE.lock()
}

pub struct Device {
    /// Its position before `CUDA_VISIBLE_DEVICES` is applied.
    pub slot: u8,
    pub mode: ComputeMode,
    /// The primary context keeps this handle through resets, while its id changes.
    pub primary: Handle,
    pub retains: u32,
    pub activations: u32,
    /// Whether a sticky fault has ever stopped its users from freeing pool memory.
    pub lost_a_context: bool,
}

impl Device {
    pub fn uuid(&self) -> [u8; 16] {
        [0xa0 + self.slot; 16]
    }
}

/// An active context.
pub struct Context {
    pub id: u64,
    pub device: usize,
    pub faulted: bool,
    pub peers: BTreeSet<Handle>,
}

struct Object {
    context: Handle,
    kind: &'static str,
    value: Box<dyn Any + Send>,
}

pub struct Machine {
    pub config: Config,
    pub initialised: bool,
    pub devices: Vec<Device>,
    pub contexts: BTreeMap<Handle, Context>,
    pub memory: Memory,
    pub schedule: Schedule,
    /// The function being run, for messages.
    pub call: &'static str,
    pub calls: BTreeMap<&'static str, u64>,
    pub planned_fault: Option<(u64, Fault)>,
    pub failed_call: Option<&'static str>,
    pub held_call: Option<&'static str>,
    pub has_held: bool,
    /// Whether the call being run will report a failure whatever it does.
    pub failing: bool,
    /// Whether the call that failed did so as [`Fault::Exhausted`].
    exhausted: bool,
    objects: BTreeMap<Handle, Object>,
    /// Kept here, not in thread-locals, because callers' own thread-local destructors still need them.
    stacks: BTreeMap<usize, Vec<Handle>>,
    last_handle: Handle,
}

/// The slots that `CUDA_VISIBLE_DEVICES` names, up to its first invalid entry.
fn visible_slots(count: u8) -> Vec<u8> {
    let Ok(list) = std::env::var("CUDA_VISIBLE_DEVICES") else { return (0..count).collect() };
    let names =
        |slot: u8, entry: &str| entry == slot.to_string() || entry.starts_with(&format!("GPU-{:x}", 0xa0 + slot));
    list.split(',').map_while(|entry| (0..count).find(|&slot| names(slot, entry))).collect()
}

impl Machine {
    pub fn new(config: Config) -> Self {
        assert!((1..=8).contains(&config.devices.len()), "the simulator has 1 to 8 devices");
        let device = |slot: u8| Device {
            slot,
            mode: config.devices[usize::from(slot)],
            primary: 0x100 + 0x10 * usize::from(slot),
            retains: 0,
            activations: 0,
            lost_a_context: false,
        };
        Self {
            initialised: false,
            devices: visible_slots(config.devices.len() as u8).into_iter().map(device).collect(),
            contexts: BTreeMap::new(),
            memory: Memory::default(),
            schedule: Schedule::new(config.seed),
            call: "",
            calls: BTreeMap::new(),
            planned_fault: None,
            failed_call: None,
            held_call: None,
            has_held: false,
            failing: false,
            exhausted: false,
            objects: BTreeMap::new(),
            stacks: BTreeMap::new(),
            last_handle: 0x1000,
            config,
        }
    }

    /// Fails the test. An error code would not do, since the caller might swallow it.
    pub fn violation(&self, what: impl Display) -> ! {
        let _ = writeln!(std::io::stderr(), "cuda-sim: {}: {what}", self.call);
        if std::env::var_os("CUDA_SIM_BACKTRACE").is_some() {
            let _ = writeln!(std::io::stderr(), "{}", std::backtrace::Backtrace::force_capture());
        }
        // SAFETY: ends the process without running handlers, which could call back into the locked machine.
        unsafe { libc::_exit(VIOLATION_EXIT_CODE) }
    }

    pub fn due_fault(&mut self) -> Option<Fault> {
        let needs_memory = self.call.starts_with("cuMemAlloc") || self.call == "cufftCreate";
        if self.exhausted && needs_memory && self.failed_call.is_some() {
            return Some(Fault::Exhausted);
        }
        let (skip, fault) = self.planned_fault.take()?;
        if skip > 0 {
            self.planned_fault = Some((skip - 1, fault));
            return None;
        }
        self.failed_call = Some(self.call);
        self.exhausted = fault == Fault::Exhausted;
        Some(fault)
    }

    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 0x10;
        self.last_handle
    }

    pub fn ordinal(&self, device: i32) -> Result<usize> {
        usize::try_from(device).ok().filter(|&device| device < self.devices.len()).ok_or(INVALID_DEVICE)
    }

    /// A number for the calling thread that no later thread shares.
    pub fn thread(&mut self) -> usize {
        thread_local!(static THREAD: Cell<usize> = const { Cell::new(0) });
        if THREAD.get() == 0 {
            THREAD.set(self.new_handle());
        }
        THREAD.get()
    }

    /// The calling thread's context stack.
    pub fn stack(&mut self) -> &mut Vec<Handle> {
        let thread = self.thread();
        self.stacks.entry(thread).or_default()
    }

    /// The current context, which is active but may have faulted.
    pub fn top(&mut self) -> Result<Handle> {
        let top = self.stack().last().copied().ok_or(INVALID_CONTEXT)?;
        require(self.contexts.contains_key(&top), CONTEXT_IS_DESTROYED).map(|()| top)
    }

    /// The current context, which is fit for work.
    pub fn current(&mut self) -> Result<Handle> {
        let top = self.top()?;
        self.healthy(top).map(|()| top)
    }

    pub fn healthy(&self, context: Handle) -> Result {
        require(!self.contexts.get(&context).ok_or(CONTEXT_IS_DESTROYED)?.faulted, ILLEGAL_ADDRESS)
    }

    pub fn describe(&self, context: Handle) -> String {
        match self.contexts.get(&context) {
            Some(Context { id, device, .. }) => format!("context {id} of device {device}"),
            None => "a destroyed context".into(),
        }
    }

    /// Checks that a thing that belongs to `context` is being used with that context current.
    pub fn expect_current(&mut self, context: Handle, thing: &str) -> Result {
        let top = self.stack().last().copied();
        if top != Some(context) {
            let current = top.map_or("no context".into(), |top| self.describe(top));
            self.violation(format!("wrong context: {thing} of {} used under {current}", self.describe(context)));
        }
        self.healthy(context)
    }

    /// For calls that may wait for the whole context, which would invalidate any capture in it.
    pub fn expect_no_capture(&mut self) -> Result {
        let context = self.current()?;
        if self.schedule.lanes.values().any(|lane| lane.context == context && lane.capture.is_some()) {
            self.violation("called while a capture is open");
        }
        Ok(())
    }

    pub fn activate(&mut self, context: Handle, device: usize) -> Result {
        match self.devices[device].mode {
            ComputeMode::Default => {}
            ComputeMode::Prohibited => return Err(UNKNOWN),
            ComputeMode::HeldExclusively => return Err(DEVICE_UNAVAILABLE),
        }
        let id = self.new_handle() as u64 / 0x10;
        self.devices[device].activations += 1;
        self.contexts.insert(context, Context { id, device, faulted: false, peers: BTreeSet::new() });
        Ok(())
    }

    /// Kills everything in a context whose streams are idle. Pools and their memory belong to the device, and survive.
    pub fn deactivate(&mut self, context: Handle) {
        self.objects.retain(|_, object| object.context != context);
        self.schedule.forget(context);
        self.free_context_memory(context);
        self.contexts.values_mut().for_each(|other| _ = other.peers.remove(&context));
        if let Some(Context { device, faulted: true, .. }) = self.contexts.remove(&context) {
            self.devices[device].lost_a_context = true;
        }
    }

    /// Makes an object in the current context.
    pub fn create<T: Any + Send>(&mut self, value: T) -> Result<Handle> {
        let (context, handle) = (self.current()?, self.new_handle());
        self.objects.insert(handle, Object { context, kind: kind::<T>(), value: Box::new(value) });
        Ok(handle)
    }

    /// An object and its context, for the calls that work across contexts.
    pub fn any_object<T: Any>(&mut self, handle: Handle) -> (Handle, &mut T) {
        if !self.objects.get(&handle).is_some_and(|object| object.value.is::<T>()) {
            self.violation(format!("dead or foreign handle: {handle:#x} is no live {}", kind::<T>()));
        }
        let object = self.objects.get_mut(&handle).expect("checked above");
        (object.context, object.value.downcast_mut().expect("checked above"))
    }

    /// An object of the current context.
    pub fn object<T: Any>(&mut self, handle: Handle) -> Result<&mut T> {
        let context = self.any_object::<T>(handle).0;
        self.expect_current(context, kind::<T>())?;
        Ok(self.any_object(handle).1)
    }

    pub fn destroy<T: Any>(&mut self, handle: Handle) -> Result<T> {
        self.object::<T>(handle)?;
        Ok(*self.objects.remove(&handle).and_then(|object| object.value.downcast().ok()).expect("checked above"))
    }

    /// What a context still holds.
    pub fn contents(&self, context: Handle) -> Vec<String> {
        let objects = self.objects.values().filter(|object| object.context == context).map(|object| object.kind.into());
        objects
            .chain(self.memory.held_by(context))
            .map(|thing| format!("{thing} in {}", self.describe(context)))
            .collect()
    }

    pub fn live(&self) -> Vec<String> {
        let mut live = Vec::new();
        for (&handle, context) in &self.contexts {
            if handle != self.devices[context.device].primary {
                live.push(self.describe(handle));
            }
            if !context.faulted {
                live.extend(self.contents(handle));
            }
        }
        for (ordinal, device) in self.devices.iter().enumerate() {
            if !device.lost_a_context && !self.contexts.values().any(|c| c.device == ordinal && c.faulted) {
                live.extend(self.memory.pooled_on(ordinal).map(|thing| format!("{thing} on device {ordinal}")));
            }
        }
        live
    }
}

fn kind<T>() -> &'static str {
    type_name::<T>().rsplit("::").next().unwrap_or_default()
}
