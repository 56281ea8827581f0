//! The C boundary: statuses, pointer arguments, and what happens around every call.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::control::Fault;
use crate::machine::{self, Sim};

/// Any opaque handle. None is issued twice, so a dead one is always recognised.
pub type Handle = usize;
/// A device or host address. Simulated device memory lies in the host's address space.
pub type Address = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// A `CUresult`. A vendor library reports it as its own nearest status.
    Driver(i32),
    /// A status of the vendor library that was called.
    Vendor(i32),
}

pub type Result<T = ()> = std::result::Result<T, Status>;

macro_rules! statuses {
    ($($name:ident = $code:literal,)*) => {
        $(pub const $name: Status = Status::Driver($code);)*

        pub fn status_name(code: i32) -> Option<&'static str> {
            match code {
                0 => Some("CUDA_SUCCESS\0"),
                $(_ if Status::Driver(code) == $name => Some(concat!("CUDA_ERROR_", stringify!($name), "\0")),)*
                _ => None,
            }
        }
    };
}

statuses! {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    STUB_LIBRARY = 34,
    DEVICE_UNAVAILABLE = 46,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    PEER_ACCESS_UNSUPPORTED = 217,
    INVALID_HANDLE = 400,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    PEER_ACCESS_ALREADY_ENABLED = 704,
    CONTEXT_IS_DESTROYED = 709,
    HOST_MEMORY_ALREADY_REGISTERED = 712,
    HOST_MEMORY_NOT_REGISTERED = 713,
    STREAM_CAPTURE_UNSUPPORTED = 900,
    STREAM_CAPTURE_INVALIDATED = 901,
    UNKNOWN = 999,
}

pub fn require(condition: bool, otherwise: Status) -> Result {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// A pointer argument to host memory. Only a C caller can make one, and it vouches for it.
#[repr(transparent)]
pub struct Host<T>(*mut T);

impl<T: Copy> Host<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(&self) -> Host<U> {
        Host(self.0.cast())
    }

    pub fn get(&self, index: usize) -> Result<T> {
        require(!self.is_null(), INVALID_VALUE)?;
        // SAFETY: the caller passed as many elements as the function's documentation asks for.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    pub fn set_at(&self, index: usize, value: T) -> Result {
        require(!self.is_null(), INVALID_VALUE)?;
        // SAFETY: as in `get`.
        unsafe { self.0.add(index).write_unaligned(value) };
        Ok(())
    }

    pub fn set(&self, value: T) -> Result {
        self.set_at(0, value)
    }
}

impl Host<u8> {
    /// Reads a C string.
    pub fn text(&self) -> Result<String> {
        require(!self.is_null(), INVALID_VALUE)?;
        // SAFETY: the caller passed a terminated string.
        Ok(unsafe { std::ffi::CStr::from_ptr(self.0.cast()) }.to_string_lossy().into_owned())
    }

    /// Writes as much of a C string as fits.
    pub fn set_text(&self, capacity: i32, text: &str) -> Result {
        require(capacity > 0, INVALID_VALUE)?;
        text.bytes().take(capacity as usize - 1).chain([0]).enumerate().try_for_each(|(i, byte)| self.set_at(i, byte))
    }
}

static FORKED: AtomicBool = AtomicBool::new(false);
pub static CALLS_SINCE_FORK: AtomicU64 = AtomicU64::new(0);

thread_local! {
    pub static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

/// From now on, a forked child finds the driver unusable.
pub fn refuse_forks() {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Nobody can recover from a release that did not happen, so these do their work even when told to fail.
fn releases(name: &str) -> bool {
    ["Destroy", "Release", "Free", "Unload", "Unregister", "PopCurrent", "SetCurrent", "EndCapture"]
        .iter()
        .any(|verb| name.contains(verb))
}

fn code(name: &str, result: Result) -> i32 {
    // Each library's statuses for a failed allocation and a failed launch.
    const VENDORS: [(&str, i32, i32); 4] =
        [("cublas", 3, 13), ("cusolver", 2, 6), ("cufft", 2, 6), ("curand", 102, 201)];
    match (result, VENDORS.iter().find(|vendor| name.starts_with(vendor.0))) {
        (Ok(()), _) => 0,
        (Err(Status::Vendor(code)), _) | (Err(Status::Driver(code)), None) => code,
        (Err(OUT_OF_MEMORY), Some(&(_, allocation, _))) => allocation,
        (Err(_), Some(&(_, _, launch))) => launch,
    }
}

/// Runs one call: counts it, lets the streams move, and fails it if a test asked for that.
pub fn call(name: &'static str, body: &mut dyn FnMut(&mut Sim) -> Result) -> i32 {
    if FORKED.load(Ordering::Relaxed) {
        CALLS_SINCE_FORK.fetch_add(1, Ordering::Relaxed);
        return code(name, Err(NOT_INITIALIZED));
    }
    let mut sim = machine::lock();
    while sim.held_call == Some(name) {
        sim.has_held = true;
        Sim::unlocked(&mut sim, std::thread::yield_now);
    }
    sim.call = name;
    *sim.calls.entry(name).or_default() += 1;
    if IN_HOST_FUNCTION.get() {
        sim.violation("called from a host function");
    }
    if sim.config.stub {
        return code(name, Err(STUB_LIBRARY));
    }
    // The vendor libraries initialise the driver themselves, but have no context to work in then.
    if !sim.initialised && !matches!(name, "cuInit" | "cuDriverGetVersion") {
        return code(name, Err(NOT_INITIALIZED));
    }
    sim.drift();
    let fault = sim.due_fault();
    sim.failing = fault.is_some();
    let Some(fault) = fault else { return code(name, body(&mut sim)) };
    if fault == Fault::Sticky {
        sim.contexts.values_mut().for_each(|context| context.faulted = true);
    }
    if releases(name) {
        let _ = body(&mut sim);
    }
    let status = match fault {
        Fault::OutOfMemory | Fault::Exhausted => OUT_OF_MEMORY,
        Fault::Error => UNKNOWN,
        Fault::Sticky => ILLEGAL_ADDRESS,
    };
    code(name, Err(status))
}

/// Exports C functions. The first parameter names the locked machine, and the body gives a [`Result`].
/// Several names before the parameters share one body.
macro_rules! exports {
    ($($(#[$attribute:meta])* fn $($name:ident)|+ ($($parameters:tt)*) $body:block)*) => {
        $(exports!(@each [$(#[$attribute])*] [$($name)+] ($($parameters)*) $body);)*
    };
    (@each $attributes:tt [$($name:ident)+] $parameters:tt $body:block) => {
        $(exports!(@one $attributes $name $parameters $body);)+
    };
    (@one [$($attribute:tt)*] $name:ident ($sim:ident $(, $argument:ident: $type:ty)* $(,)?) $body:block) => {
        $($attribute)*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            $crate::abi::call(stringify!($name), &mut |$sim| $body)
        }
    };
}
