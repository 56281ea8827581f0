//! The rest of the application: code that calls CUDA behind the product's back.
//!
//! It finds functions by their exported names and takes statuses as integers, so it is the same whichever CUDA version
//! the bindings were built for.

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use libloading::Library;

/// An argument that travels in an integer register.
pub trait Word {
    /// Its bits.
    fn word(self) -> usize;
}

macro_rules! words {
    ($([$($generics:tt)*] $type:ty: |$this:ident| $word:expr;)*) => {
        $(impl<$($generics)*> Word for $type {
            fn word(self) -> usize {
                let $this = self;
                $word as usize
            }
        })*
    };
}

words! {
    [] usize: |this| this;
    [] u64: |this| this;
    [] i32: |this| this;
    [T] *const T: |this| this;
    [T] *mut T: |this| this;
    [T] &T: |this| std::ptr::from_ref(this);
    [T] &mut T: |this| std::ptr::from_mut(this);
}

fn library(function: &str) -> Option<&'static Library> {
    static LIBRARIES: [(&str, OnceLock<Option<Library>>); 5] = [
        ("cublas", OnceLock::new()),
        ("cusolver", OnceLock::new()),
        ("cufft", OnceLock::new()),
        ("curand", OnceLock::new()),
        ("cuda", OnceLock::new()),
    ];
    let (name, library) = LIBRARIES.iter().find(|(name, _)| function.starts_with(name) || *name == "cuda")?;
    // SAFETY: NVIDIA's libraries, and the simulator, are safe to load.
    let open = |version| unsafe { Library::new(format!("lib{name}.so.{version}")) }.ok();
    library.get_or_init(|| [13, 12, 11, 10, 1].into_iter().find_map(open)).as_ref()
}

/// Calls a function of the driver or a vendor library, and gives its status.
///
/// # Safety
/// The arguments must be valid for that function, which must take only integers and pointers.
pub unsafe fn call(function: &str, arguments: &[usize]) -> i32 {
    type W = usize;
    type Function = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> i32;
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] =
        std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    let library = library(function).unwrap_or_else(|| panic!("no library for {function}"));
    // SAFETY: the caller's contract. C's conventions ignore the spare arguments.
    unsafe { library.get::<Function>(function).expect(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n) }
}

/// `status!(cuInit(0))` makes an unsafe [`call`] and gives its status.
#[macro_export]
macro_rules! status {
    ($function:ident($($argument:expr),*)) => {
        $crate::rig::foreign::call(stringify!($function), &[$($crate::rig::foreign::Word::word($argument)),*])
    };
}

/// Makes an unsafe [`call`] that must succeed. An argument `_` passes a zeroed word, whose value is then the result.
#[macro_export]
macro_rules! cu {
    (@ $function:ident [$($before:expr,)*] _ $(, $after:expr)*) => {{
        let mut output = 0usize;
        $crate::cu!(@ $function [$($before,)* &mut output, $($after,)*]);
        output
    }};
    (@ $function:ident [$($before:expr,)*] $next:expr $(, $($after:tt)*)?) => {
        $crate::cu!(@ $function [$($before,)* $next,] $($($after)*)?)
    };
    (@ $function:ident [$($argument:expr,)*]) => {
        assert_eq!($crate::status!($function($($argument),*)), 0, stringify!($function))
    };
    ($function:ident($($arguments:tt)*)) => {
        $crate::cu!(@ $function [] $($arguments)*)
    };
}

/// Whether the driver is there and has a device.
pub fn has_device() -> bool {
    // SAFETY: takes no pointer.
    static FOUND: LazyLock<bool> = LazyLock::new(|| library("cuInit").is_some() && unsafe { status!(cuInit(0)) } == 0);
    *FOUND
}

/// The calling thread's current context, or 0.
pub fn current() -> usize {
    // SAFETY: writes one handle.
    unsafe { cu!(cuCtxGetCurrent(_)) }
}

/// Takes the current context off the stack.
pub fn pop() -> usize {
    // SAFETY: writes one handle.
    unsafe { cu!(cuCtxPopCurrent_v2(_)) }
}

/// The calling thread's context stack, from the bottom up.
pub fn stack() -> Vec<usize> {
    let mut stack: Vec<_> = std::iter::from_fn(|| (current() != 0).then(pop)).collect();
    stack.reverse();
    for &context in &stack {
        // SAFETY: puts back what was there.
        unsafe { cu!(cuCtxPushCurrent_v2(context)) };
    }
    stack
}

/// Whether a device's primary context is active.
pub fn primary_is_active(device: i32) -> bool {
    let (mut flags, mut active) = (0u32, 0i32);
    // SAFETY: writes the two integers.
    unsafe { cu!(cuDevicePrimaryCtxGetState(device, &mut flags, &mut active)) };
    active != 0
}

/// Holds up a stream, as a slow kernel would.
///
/// # Safety
/// The stream must be live, and its context current.
pub unsafe fn stall(stream: impl Word, time: Duration) -> i32 {
    extern "C" fn sleep(microseconds: usize) {
        std::thread::sleep(Duration::from_micros(microseconds as u64));
    }
    // SAFETY: the caller's contract; `sleep` does not follow its argument.
    unsafe { status!(cuLaunchHostFunc(stream, sleep as *const (), time.as_micros() as usize)) }
}

/// A context that belongs to other code.
pub struct Context {
    raw: usize,
    /// The device, if this is a retain of its primary context.
    primary_of: Option<i32>,
}

impl Context {
    /// A new context, which is not left current.
    pub fn create(device: i32) -> Self {
        assert!(has_device(), "no CUDA device");
        // SAFETY: writes one handle.
        let raw = unsafe { cu!(cuCtxCreate_v2(_, 0, device)) };
        pop();
        Self { raw, primary_of: None }
    }

    /// The primary context, as the CUDA runtime would hold it.
    pub fn primary(device: i32) -> Self {
        assert!(has_device(), "no CUDA device");
        // SAFETY: writes one handle.
        Self { raw: unsafe { cu!(cuDevicePrimaryCtxRetain(_, device)) }, primary_of: Some(device) }
    }

    /// Its `CUcontext`.
    pub fn raw(&self) -> usize {
        self.raw
    }

    /// Puts it on top of the calling thread's stack.
    pub fn push(&self) {
        // SAFETY: the context is live.
        unsafe { cu!(cuCtxPushCurrent_v2(self.raw)) };
    }

    /// Puts it in place of the calling thread's current context, as `cudaSetDevice` does.
    pub fn set(&self) {
        // SAFETY: the context is live.
        unsafe { cu!(cuCtxSetCurrent(self.raw)) };
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: gives up what the constructor took.
        unsafe {
            match self.primary_of {
                Some(device) => status!(cuDevicePrimaryCtxRelease_v2(device)),
                None => status!(cuCtxDestroy_v2(self.raw)),
            }
        };
    }
}

/// A non-blocking stream that belongs to other code.
pub struct Stream {
    raw: usize,
    context: usize,
}

impl Stream {
    /// A new stream in a context, which must outlive it.
    pub fn create(context: usize) -> Self {
        // SAFETY: the context is live, and one handle is written.
        let raw = unsafe {
            cu!(cuCtxPushCurrent_v2(context));
            cu!(cuStreamCreateWithPriority(_, 1, 0))
        };
        pop();
        Self { raw, context }
    }

    /// Its `CUstream`.
    pub fn raw(&self) -> usize {
        self.raw
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and its context is live.
        unsafe {
            cu!(cuCtxPushCurrent_v2(self.context));
            cu!(cuStreamDestroy_v2(self.raw));
        }
        pop();
    }
}
