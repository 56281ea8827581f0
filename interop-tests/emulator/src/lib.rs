//! Runs the kernels of `src/kernels` on the host, so that a simulated driver can launch them by name.

mod block;
#[path = "../../../src/kernels/mod.rs"]
#[allow(dead_code, unused_imports, reason = "only the entry points are used here")]
mod kernels;
#[cfg(test)]
mod tests;

use std::ffi::c_void;

pub use kernels::thread::Grid;
use kernels::thread::Kernel;
use kernels::*;

/// One entry point of one PTX module.
#[derive(Debug)]
pub struct Entry {
    /// The PTX module that holds it.
    pub module: &'static str,
    /// The name that `cuModuleGetFunction` is given.
    pub name: &'static str,
    /// The size of the kernel's only parameter.
    pub parameter_bytes: usize,
    run: unsafe fn(Grid, *const c_void),
}

impl Entry {
    /// The entry point called `name`.
    pub fn find(name: &str) -> Option<&'static Self> {
        ENTRIES.iter().find(|entry| entry.name == name)
    }

    /// Runs the kernel to its end on this thread. Panics if its threads deadlock, or if `grid` is not the kernel's.
    ///
    /// # Safety
    ///
    /// `parameter` points to the bytes of the kernel's parameter, aligned or not. The pointers in it are valid on
    /// the host.
    pub unsafe fn launch(&self, grid: Grid, parameter: *const c_void) {
        // SAFETY: the caller's promise.
        unsafe { (self.run)(grid, parameter) }
    }
}

unsafe fn run<K: Kernel>(grid: Grid, parameter: *const c_void) {
    // SAFETY: `Entry::launch` is promised a `K`.
    let kernel = unsafe { parameter.cast::<K>().read_unaligned() };
    assert_eq!(grid, kernel.grid(), "a kernel was launched on the wrong grid");
    // SAFETY: every thread of the kernel's grid runs once, and `Entry::launch` is promised valid pointers.
    block::run_grid(grid, &|thread| unsafe { kernel.run(thread) });
}

macro_rules! entries {
    ($($module:ident in $($family:ident),+ { $($entry:ident: $parameters:ty,)+ })+) => {
        &[$($(Entry {
            module: stringify!($module),
            name: stringify!($entry),
            parameter_bytes: size_of::<$parameters>(),
            run: run::<$parameters>,
        },)+)+]
    };
}

/// Every entry point.
pub static ENTRIES: &[Entry] = with_kernel_list!(entries);
