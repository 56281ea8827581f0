//! Loads the committed PTX a module at a time, and launches its kernels.

use std::borrow::Cow;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use cudarc::driver::sys::{CUfunc_st, CUfunction, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig, CUmod_st};
use parking_lot::Mutex;

use super::library::call;
use super::{Executor, Raw};
use crate::error::{OrReport, Result};
use crate::kernels::thread::Kernel;
use crate::kernels::*;

/// A kernel that is in the list.
pub(super) trait Entry: Kernel {
    const MODULE: Module;
    const INDEX: usize;
    const NAME: &CStr;
}

const fn terminated(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("the text must end at its only zero"),
    }
}

macro_rules! entries {
    ($($module:ident in $($family:ident),+ { $($entry:ident: $parameters:ty,)+ })+) => {
        #[allow(non_camel_case_types, reason = "named as in the list")]
        #[derive(Clone, Copy)]
        pub(super) enum Module {
            $($module,)+
        }

        #[allow(non_camel_case_types, reason = "named as in the list")]
        enum Function {
            $($($entry,)+)+
        }

        const MODULES: usize = [$(Module::$module),+].len();
        const FUNCTIONS: usize = [$($(Function::$entry),+),+].len();
        /// Each ends with a zero.
        static PTX: [&str; MODULES] = [$(concat!(include_str!(concat!("ptx/", stringify!($module), ".ptx")), "\0")),+];

        $($(
            impl Entry for $parameters {
                const MODULE: Module = Module::$module;
                const INDEX: usize = Function::$entry as usize;
                const NAME: &CStr = terminated(concat!(stringify!($entry), "\0"));
            }
        )+)+
    };
}

with_kernel_list!(entries);

/// The modules that one context has loaded. Every method needs that context to be current.
pub(super) struct Kernels {
    modules: [Mutex<Option<Raw<CUmod_st>>>; MODULES],
    functions: [OnceLock<Raw<CUfunc_st>>; FUNCTIONS],
    /// Whether each kernel begins by waiting for the one before it, so that it may be launched before that one ends.
    wait_by_themselves: bool,
}

impl Default for Kernels {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Kernels {
    pub fn new(compute_capability: Option<(u32, u32)>) -> Self {
        Self {
            modules: [const { Mutex::new(None) }; _],
            functions: [const { OnceLock::new() }; _],
            wait_by_themselves: compute_capability >= Some((9, 0)),
        }
    }

    fn ptx(&self, module: Module) -> Cow<'static, str> {
        let ptx = PTX[module as usize];
        if !self.wait_by_themselves {
            return ptx.into();
        }
        let newer = ptx.replacen(".version 7.0\n.target sm_60", ".version 7.8\n.target sm_90", 1);
        newer.replace("/*wait*/", "griddepcontrol.wait;").into()
    }

    #[inline]
    fn function<K: Entry>(&self) -> Result<CUfunction> {
        match self.functions[K::INDEX].get() {
            Some(function) => Ok(function.get()),
            None => self.load(K::MODULE, K::INDEX, K::NAME),
        }
    }

    #[cold]
    fn load(&self, module: Module, index: usize, name: &CStr) -> Result<CUfunction> {
        let mut loaded = self.modules[module as usize].lock();
        let (mut raw, mut function) = (loaded.map_or(null_mut(), Raw::get), null_mut());
        if raw.is_null() {
            let ptx = self.ptx(module);
            // SAFETY: the PTX ends with a zero, and `raw` is a valid place for the result.
            unsafe { call!(driver::cuModuleLoadData(&mut raw, ptx.as_ptr().cast())) }?;
            *loaded = Some(Raw(raw));
        }
        // SAFETY: the module is live, and `function` is a valid place for the result.
        unsafe { call!(driver::cuModuleGetFunction(&mut function, raw, name.as_ptr())) }?;
        Ok(self.functions[index].get_or_init(|| Raw(function)).get())
    }

    /// Call once no launch is pending.
    pub fn unload(self) {
        for module in self.modules.into_iter().filter_map(Mutex::into_inner) {
            // SAFETY: the module is ours, and its functions go with `self`.
            unsafe { call!(driver::cuModuleUnload(module.get())) }.or_report();
        }
    }
}

/// Enqueues `kernel` on its own grid.
///
/// # Safety
///
/// Its pointers are valid on the device, as [`Kernel::run`] asks, until the stream has passed this point.
#[inline]
pub(super) unsafe fn launch<K: Entry>(executor: &Executor, mut kernel: K) -> Result<()> {
    let (kernels, grid) = (&executor.context().kernels, kernel.grid());
    let function = kernels.function::<K>()?;
    let mut parameters = [(&raw mut kernel).cast::<c_void>()];
    // SAFETY: zero is the `id` that means "ignore", and the rest is padding and a union.
    let mut early: CUlaunchAttribute = unsafe { std::mem::zeroed() };
    early.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    early.value.programmaticStreamSerializationAllowed = 1;
    let config = CUlaunchConfig {
        gridDimX: grid.blocks,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: grid.threads,
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: grid.shared_bytes,
        hStream: executor.raw_stream(),
        attrs: &raw mut early,
        // A graph keeps ordinary edges, which every driver can capture.
        numAttrs: u32::from(kernels.wait_by_themselves && !executor.is_recording()),
    };
    // SAFETY: the caller's promise. The entry point takes one `K`, which the driver copies before it returns. If it
    // starts early, it touches no memory until all earlier work in the stream is complete and visible.
    unsafe { call!(driver::cuLaunchKernelEx(&raw const config, function, parameters.as_mut_ptr(), null_mut())) }
}

/// A device address as a kernel's parameter.
pub(super) fn pointer<T>(address: usize) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address)
}
