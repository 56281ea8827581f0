//! Says where each of NVIDIA's libraries was found, and in what version.

use super::library::{Library, Symbol, call, cublas, cufft, curand, cusolver, cusparse, driver, nvrtc};
use crate::backend::{Backend, FoundLibrary, LibraryReport, loader};
use crate::error::Result;

const GET_DRIVER: &str = "install NVIDIA's driver, version 525 or newer; in a container, pass the GPUs through";
const GET_TOOLKIT: &str = "install the CUDA toolkit, 12 or 13 as the driver supports, and set CUDA_HOME to its folder";

/// Asks a library's `GetProperty` function for its major, minor and patch numbers.
fn version_by(library: &'static Library, get_property: &'static str) -> Result<String> {
    let address = Symbol::new(library, get_property).address()?;
    // SAFETY: each library declares this function as taking a `libraryPropertyType` and a place for an `int`.
    let get = unsafe { std::mem::transmute::<*mut std::ffi::c_void, extern "C" fn(u32, &mut i32) -> i32>(address) };
    let [major, minor, patch] = [0, 1, 2].map(|property| {
        let mut value = 0;
        get(property, &mut value);
        value
    });
    Ok(format!("{major}.{minor}.{patch}"))
}

fn nvrtc_version() -> Result<String> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: both are valid places for the results.
    unsafe { call!(nvrtc::nvrtcVersion(&mut major, &mut minor)) }?;
    Ok(format!("{major}.{minor}"))
}

/// `symbol` is any function that every version of the library has.
fn report(
    library: &'static Library,
    symbol: &'static str,
    version: Result<String>,
    needed_for: &'static str,
) -> LibraryReport {
    let found = (Symbol::new(library, symbol).address())
        .map(|address| FoundLibrary { path: loader::file_of(address), version: version.ok() });
    LibraryReport { backend: Backend::Cuda, name: library.name, needed_for, remedy: GET_TOOLKIT, found }
}

pub(in crate::backend) fn libraries() -> Vec<LibraryReport> {
    let version = super::discovery::driver_version().map(super::discovery::version_name);
    let driver =
        LibraryReport { remedy: GET_DRIVER, ..report(&driver::LIBRARY, "cuInit", version, "every CUDA device") };
    let math = [
        (&cublas::LIBRARY, "cublasCreate_v2", "cublasGetProperty", "BLAS and solvers"),
        (&cusolver::LIBRARY, "cusolverDnCreate", "cusolverGetProperty", "solvers"),
        (&cufft::LIBRARY, "cufftCreate", "cufftGetProperty", "FFTs"),
        (&curand::LIBRARY, "curandCreateGenerator", "curandGetProperty", "cuRAND's engines"),
        (&cusparse::LIBRARY, "cusparseCreate", "cusparseGetProperty", "sparse matrices"),
    ];
    let math = math.map(|(library, symbol, get, use_)| report(library, symbol, version_by(library, get), use_));
    let compiler = report(&nvrtc::LIBRARY, "nvrtcVersion", nvrtc_version(), "compiling CUDA C at run time");
    [driver].into_iter().chain(math).chain([compiler]).collect()
}
