//! Reports which of the vendors' libraries can be loaded.

use std::path::PathBuf;

use super::Backend;
use crate::error::Result;

/// What [`libraries`] found out about one library.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LibraryReport {
    /// The back end that uses it.
    pub backend: Backend,
    /// The vendor's name for it.
    pub name: &'static str,
    /// What does not work without it.
    pub needed_for: &'static str,
    /// How to get it.
    pub remedy: &'static str,
    /// Where it is, or what was tried.
    pub found: Result<FoundLibrary>,
}

/// A library that has been loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FoundLibrary {
    /// Its file, if the loader tells.
    pub path: Option<PathBuf>,
    /// Its version, if it tells.
    pub version: Option<String>,
}

/// Loads each library that the back ends of this build can use, as their first call would, and reports on it.
///
/// ```
/// for library in syclone::libraries() {
///     println!("{}: {:?}", library.name, library.found);
/// }
/// ```
pub fn libraries() -> Vec<LibraryReport> {
    let backends: &[fn() -> Vec<LibraryReport>] = &[
        #[cfg(feature = "cuda")]
        super::cuda::libraries,
        #[cfg(feature = "opencl")]
        super::opencl::libraries,
    ];
    backends.iter().flat_map(|report| report()).collect()
}
