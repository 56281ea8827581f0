//! Finds NVIDIA's libraries, and calls into them.
//!
//! cudarc's declarations check every call's arguments, but its loader is not used: that panics on a missing library
//! or symbol, looks only on the loader's path, and reads statuses into enums that a newer driver can overflow.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use libloading::os::unix;

use super::status;
use crate::backend::loader;
use crate::error::{Error, OrReport, Result, error};

pub(crate) struct Library {
    pub name: &'static str,
    /// File names in order of preference, each with the oldest driver that can run it.
    files: &'static [(&'static str, i32)],
    describe: fn(i32) -> status::Description,
    loaded: OnceLock<Result<unix::Library>>,
}

macro_rules! libraries {
    ($($module:ident: $name:literal, $files:expr;)+) => {$(
        pub(crate) mod $module {
            #[allow(unused_imports, reason = "not every build calls every library")]
            pub(crate) use cudarc::$module::sys;

            pub(crate) static LIBRARY: super::Library = super::Library {
                name: $name,
                files: &$files,
                describe: super::status::$module,
                loaded: std::sync::OnceLock::new(),
            };
        }
    )+};
}

// An unversioned name comes first because cudarc takes it first, and the handles that we lend must suit its calls.
libraries! {
    driver: "the CUDA driver", [("libcuda.so.1", 0)];
    cublas: "cuBLAS", [("libcublas.so", 0), ("libcublas.so.13", 13000), ("libcublas.so.12", 0)];
    cufft: "cuFFT", [("libcufft.so", 0), ("libcufft.so.12", 13000), ("libcufft.so.11", 0)];
    curand: "cuRAND", [("libcurand.so", 0), ("libcurand.so.10", 0)];
    cusolver: "cuSOLVER", [("libcusolver.so", 0), ("libcusolver.so.12", 13000), ("libcusolver.so.11", 0)];
    cusparse: "cuSPARSE", [("libcusparse.so", 0), ("libcusparse.so.12", 0)];
    nvrtc: "NVRTC", [("libnvrtc.so", 0), ("libnvrtc.so.13", 13000), ("libnvrtc.so.12", 0)];
}

impl Library {
    fn get(&self) -> Result<&unix::Library> {
        self.loaded.get_or_init(|| self.load()).as_ref().map_err(Error::clone)
    }

    fn load(&self) -> Result<unix::Library> {
        // A machine without a driver is no failure to report.
        let version = || driver::LIBRARY.get().ok().and_then(|_| super::discovery::driver_version().or_report());
        let runs = |oldest: i32| oldest == 0 || version().is_some_and(|have| have >= oldest);
        let files: Vec<&str> = self.files.iter().filter(|file| runs(file.1)).map(|file| file.0).collect();
        // SAFETY: these names belong to NVIDIA's libraries, whose initialisers are safe to run.
        unsafe { loader::open(self.name, &files, &["CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"]) }
    }
}

/// One function of a library, looked up at its first call.
pub(crate) struct Symbol {
    library: &'static Library,
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Symbol {
    pub const fn new(library: &'static Library, name: &'static str) -> Self {
        Self { library, name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    #[inline]
    pub fn address(&self) -> Result<*mut c_void> {
        let address = self.address.load(Ordering::Acquire);
        if address.is_null() { self.resolve() } else { Ok(address) }
    }

    #[cold]
    fn resolve(&self) -> Result<*mut c_void> {
        // SAFETY: the symbol is only taken as an address, in a library that is never unloaded.
        let found = unsafe { self.library.get()?.get::<*mut c_void>(self.name) };
        let address = found.ok().map(unix::Symbol::into_raw).filter(|address| !address.is_null()).ok_or_else(|| {
            error!(MissingLibrary, "{} has no symbol {}; a newer version is needed", self.library.name, self.name)
        })?;
        self.address.store(address, Ordering::Release);
        Ok(address)
    }

    /// The error for a status other than success, in the vendor's own words.
    #[cold]
    pub fn failure(&self, code: i32) -> Error {
        let (kind, words) = (self.library.describe)(code);
        Error::new(kind, format!("{} returned {code}, {words}", self.name)).with_vendor_code(code)
    }
}

/// Calls a function that cudarc declares, and gives `Result<()>`: `call!(driver::cuInit(0))`.
///
/// - `call!(status driver::f(..))` gives `Result<(i32, &Symbol)>`, for statuses that are not failures.
/// - `call!(undeclared driver::f(..))` is for functions that only some versions of the bindings declare. Nothing
///   checks its arguments, so each needs an explicit type.
macro_rules! call {
    ($library:ident::$name:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::library::call!(status $library::$name($($argument),*))
            .and_then($crate::backend::cuda::library::succeeded)
    };
    (status $library:ident::$name:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::library::call!(@bind declared $library $name [] $($argument,)*)
    };
    (undeclared $library:ident::$name:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::library::call!(@bind undeclared $library $name [] $($argument,)*)
            .and_then($crate::backend::cuda::library::succeeded)
    };
    (@bind $mode:ident $library:ident $name:ident [$($bound:ident)*] $next:expr, $($rest:expr,)*) => {
        match $next {
            argument => $crate::backend::cuda::library::call!(@bind $mode $library $name [$($bound)* argument] $($rest,)*),
        }
    };
    (@bind $mode:ident $library:ident $name:ident [$($bound:ident)*]) => {{
        use $crate::backend::cuda::library as lib;
        static SYMBOL: lib::Symbol = lib::Symbol::new(&lib::$library::LIBRARY, stringify!($name));
        lib::call!(@check $mode lib::$library::sys::$name, $($bound)*);
        match SYMBOL.address() {
            Ok(address) => {
                let function = std::mem::transmute::<
                    *mut std::ffi::c_void,
                    unsafe extern "C" fn($(lib::call!(@infer $bound)),*) -> i32,
                >(address);
                Ok::<_, $crate::error::Error>((function($($bound),*), &SYMBOL))
            }
            Err(error) => Err(error),
        }
    }};
    (@check declared $function:path, $($bound:ident)*) => {
        if false {
            let _ = $function($($bound),*);
        }
    };
    (@check undeclared $function:path, $($bound:ident)*) => {};
    (@infer $bound:ident) => { _ };
}

/// Calls whichever of four functions suits a type: `typed!(dtype, cublas::[S, D, C, Z](..))`.
///
/// The arguments are expanded once per function, so `.cast()` takes each one's own pointer type.
macro_rules! typed {
    ($dtype:expr, $library:ident::[$s:ident, $d:ident, $c:ident, $z:ident $(,)?] $arguments:tt) => {
        $crate::backend::cuda::library::typed!($dtype, $library::{F32: $s, F64: $d, C32: $c, C64: $z} $arguments)
    };
    ($dtype:expr, $library:ident::{$($variant:ident: $name:ident),+ $(,)?} $arguments:tt) => {
        match $dtype {
            $($crate::scalar::DType::$variant => $crate::backend::cuda::library::call!($library::$name $arguments),)+
            other => Err($crate::error::error!(Unsupported, "CUDA has no such routine for {}", other.name())),
        }
    };
}

pub(crate) use {call, typed};

#[inline]
pub(crate) fn succeeded((code, symbol): (i32, &Symbol)) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(symbol.failure(code)) }
}
