//! Loads CLBlast, and calls into it.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use libloading::os::unix;
use parking_lot::Mutex;

use super::handle::succeeded;
use crate::backend::{FoundLibrary, loader};
use crate::error::{Error, Result};
use crate::scalar::DType;

static LIBRARY: LazyLock<Result<unix::Library>> = LazyLock::new(|| {
    let named = std::env::var("SYCLONE_CLBLAST").ok().filter(|file| !file.trim().is_empty());
    let files = named.as_deref().map_or(vec!["libclblast.so.1", "libclblast.so"], |file| vec![file.trim()]);
    // SAFETY: these are CLBlast's names, or the user's word for it, and its initialisers are safe to run.
    unsafe { loader::open("CLBlast", &files, &["CONDA_PREFIX"]) }
});

fn address_of(symbol: &str) -> Option<*mut c_void> {
    // SAFETY: the symbol is only taken as an address, in a library that is never unloaded.
    unsafe { LIBRARY.as_ref().ok()?.get::<*mut c_void>(symbol) }.ok().map(unix::Symbol::into_raw)
}

pub(super) fn is_present() -> bool {
    LIBRARY.is_ok()
}

/// CLBlast has no function that gives its version, but its file's real name ends with it.
pub(super) fn locate() -> Result<FoundLibrary> {
    LIBRARY.as_ref().map_err(Error::clone)?;
    let path = address_of("CLBlastSgemm").and_then(|address| loader::file_of(address));
    let real = path.as_ref().and_then(|path| path.canonicalize().ok());
    let version = real
        .and_then(|real| Some(real.to_str()?.rsplit_once(".so.")?.1.to_owned()))
        .filter(|version| version.contains('.'));
    Ok(FoundLibrary { path, version })
}

/// One routine in its four types, each looked up at its first call.
pub(super) struct Routine {
    name: &'static str,
    addresses: [OnceLock<Option<usize>>; 4],
    has_run: AtomicBool,
}

impl Routine {
    pub const fn new(name: &'static str) -> Self {
        Self { name, addresses: [const { OnceLock::new() }; 4], has_run: AtomicBool::new(false) }
    }

    /// `None` if CLBlast, or the routine in this type, is missing.
    pub fn address(&self, dtype: DType) -> Option<*mut c_void> {
        let index = [DType::F32, DType::F64, DType::C32, DType::C64].iter().position(|&each| each == dtype)?;
        // A name may carry a second type letter for each type, as in `Scasum`.
        let prefix = if self.name == "asum" { ["S", "D", "Sc", "Dz"] } else { ["S", "D", "C", "Z"] }[index];
        let find = || address_of(&format!("CLBlast{prefix}{}", self.name)).map(<*mut _>::expose_provenance);
        self.addresses[index].get_or_init(find).map(std::ptr::with_exposed_provenance_mut)
    }

    /// Makes `call`, which returns CLBlast's status.
    ///
    /// CLBlast fills its table of tuning parameters at its first call, without a lock. So first calls take turns.
    pub fn run(&self, call: impl FnOnce() -> i32) -> Result<()> {
        static FIRST_CALLS: Mutex<()> = Mutex::new(());
        let _turn = (!self.has_run.load(Ordering::Acquire)).then(|| FIRST_CALLS.lock());
        match call() {
            0 => {
                self.has_run.store(true, Ordering::Release);
                Ok(())
            }
            status => succeeded(&format!("CLBlast's {}", self.name), status),
        }
    }
}

/// Calls a routine on a stream, or returns `None` from the enclosing function if there is no such routine.
///
/// Nothing checks the arguments, so each needs its exact type. `[x]` stands for an operand's memory, offset and stride.
macro_rules! clblast {
    ($stream:expr, $dtype:expr, $name:ident($($argument:tt)*)) => {
        $crate::backend::opencl::clblast::clblast!(@ $stream, $dtype, $name, [] $($argument)*,)
    };
    (@ $stream:expr, $dtype:expr, $name:ident, [$($done:expr,)*] [$x:ident], $($rest:tt)*) => {
        $crate::backend::opencl::clblast::clblast!(@ $stream, $dtype, $name, [$($done,)* $x.memory, $x.offset, $x.stride,] $($rest)*)
    };
    (@ $stream:expr, $dtype:expr, $name:ident, [$($done:expr,)*] $next:expr, $($rest:tt)*) => {
        $crate::backend::opencl::clblast::clblast!(@ $stream, $dtype, $name, [$($done,)* $next,] $($rest)*)
    };
    (@ $stream:expr, $dtype:expr, $name:ident, [$($done:expr,)*]) => {{
        use $crate::backend::opencl::clblast as library;
        use std::ffi::c_void;
        static ROUTINE: library::Routine = library::Routine::new(stringify!($name));
        let function = std::mem::transmute::<
            *mut c_void,
            unsafe extern "C" fn($(library::clblast!(@infer $done),)* *mut *mut c_void, *mut *mut c_void) -> i32,
        >(ROUTINE.address($dtype)?);
        ROUTINE.run(|| function($($done,)* &mut $stream.raw(), std::ptr::null_mut()))
    }};
    (@infer $done:expr) => { _ };
}

pub(super) use clblast;
