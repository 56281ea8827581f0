//! Child processes, so that a crash, a hang or a poisoned driver fails one test and no other.

use std::io::{PipeReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

/// Reads a child's output to its end, and reaps the child. All but a timely exit with code 0 is an error.
fn collect(child: libc::pid_t, mut pipe: PipeReader, limit: Duration) -> Result<String, String> {
    let deadline = Instant::now() + limit;
    let (mut bytes, mut chunk, mut status) = (Vec::new(), [0; 4096], 0);
    let hung = loop {
        let left = deadline.saturating_duration_since(Instant::now()).as_millis();
        let mut ready = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: polls one open descriptor.
        if unsafe { libc::poll(&mut ready, 1, left.try_into().unwrap_or(i32::MAX)) } == 0 {
            break true;
        }
        match pipe.read(&mut chunk) {
            Ok(0) | Err(_) => break false,
            Ok(length) => bytes.extend(&chunk[..length]),
        }
    };
    // SAFETY: the child is ours and has not been reaped, so its id names no other process.
    unsafe {
        if hung {
            libc::kill(child, libc::SIGKILL);
        }
        libc::waitpid(child, &mut status, 0);
    }
    let (output, status) = (String::from_utf8_lossy_owned(bytes), ExitStatus::from_raw(status));
    match hung {
        true => Err(format!("{output}hung for {limit:?}")),
        false if status.success() => Ok(output),
        false => Err(format!("{output}ended with {status}")),
    }
}

/// Runs a command and gives all that it printed, as an error if it failed or outlived `limit`.
pub fn output_of(command: Command, limit: Duration) -> Result<String, String> {
    // The command holds the pipe's other end, so it must be gone before we read.
    let spawn = |mut command: Command| {
        let (reader, writer) = std::io::pipe()?;
        std::io::Result::Ok((command.stdout(writer.try_clone()?).stderr(writer).spawn()?.id(), reader))
    };
    let (child, reader) = spawn(command).map_err(|error| error.to_string())?;
    collect(child as libc::pid_t, reader, limit)
}

/// Runs `body` in a fork of this process, and gives all that it printed, as an error if it panicked, crashed or hung.
///
/// Call it only while no other thread of ours can hold a lock that `body` needs.
pub fn isolated(body: impl FnOnce()) -> Result<String, String> {
    let (reader, writer) = std::io::pipe().map_err(|error| error.to_string())?;
    // SAFETY: the child runs `body` and exits without returning. At worst it deadlocks, which `collect` reports.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::dup2(writer.as_raw_fd(), libc::STDOUT_FILENO);
            libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO);
            libc::_exit(if catch_unwind(AssertUnwindSafe(body)).is_ok() { 0 } else { 101 });
        }
        child
    };
    drop(writer);
    if child < 0 {
        return Err(format!("fork: {}", std::io::Error::last_os_error()));
    }
    collect(child, reader, Duration::from_secs(30))
}
