//! What the native commands and kernels of every back end share.

use std::ffi::CString;

use crate::backend::Caller;
use crate::error::{Result, error};
use crate::runtime::{self, Part, Submission};

/// Runs `command` on `parts`, and returns its value.
#[inline]
pub(super) fn run_once<R>(
    operation: &'static str,
    parts: &[Part<'_>],
    command: impl FnOnce(&mut [Submission<'_>]) -> Result<R>,
) -> Result<R> {
    let (mut command, mut value) = (Some(command), None);
    runtime::submit(operation, Caller::User, parts, &mut |submissions| {
        value = command.take().map(|command| command(submissions)).transpose()?;
        Ok(())
    })?;
    Ok(value.expect("a submission that succeeds has run its body"))
}

pub(super) fn c_string(what: &str, text: &str) -> Result<CString> {
    // Compilers reject the byte order mark that some editors save, and tools often leave a zero at the end.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
    CString::new(text).map_err(|error| error!(InvalidArgument, "{what} has a zero byte at {}", error.nul_position()))
}
