//! Opens vendors' libraries at run time, wherever users keep them.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libloading::os::unix;

use crate::error::{Result, error};

/// The folders that may hold libraries, under the prefix in each of `variables`.
fn folders(variables: &[&str]) -> Vec<PathBuf> {
    let prefixes = variables.iter().filter_map(std::env::var_os);
    let mut folders: Vec<PathBuf> = Vec::new();
    for prefix in prefixes.filter(|prefix| !prefix.is_empty()).map(PathBuf::from) {
        let new = ["lib64", "lib"].map(|name| prefix.join(name));
        if !folders.contains(&new[0]) {
            folders.extend(new);
        }
    }
    folders
}

/// Opens the first of `files` that is in the process, on the loader's path, or under a prefix in one of `variables`.
///
/// # Safety
///
/// The files' initialisers must be safe to run.
pub(super) unsafe fn open(name: &str, files: &[&str], variables: &[&str]) -> Result<unix::Library> {
    // SAFETY: the caller vouches for the files.
    let open =
        |path: &OsStr, flags| unsafe { unix::Library::open(Some(path), unix::RTLD_LAZY | unix::RTLD_LOCAL | flags) };
    // A second copy beside the one that the process already uses would not understand its handles.
    if let Some(library) = files.iter().find_map(|file| open(file.as_ref(), libc::RTLD_NOLOAD).ok()) {
        return Ok(library);
    }
    let mut failures = Vec::new();
    for folder in std::iter::once(PathBuf::new()).chain(folders(variables)) {
        for file in files {
            match open(folder.join(file).as_os_str(), 0) {
                Ok(library) => return Ok(library),
                Err(failure) => failures.push(std::error::Error::source(&failure).unwrap_or(&failure).to_string()),
            }
        }
    }
    let (places, failures) = (variables.join(", "), failures.join("; "));
    Err(error!(
        MissingLibrary,
        "{name} could not be loaded from this process, the loader's path, {places}; tried {failures}"
    ))
}

/// The file from which the code at `address` was loaded.
pub(super) fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`, `dladdr` accepts any address, and on success the name is a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}
