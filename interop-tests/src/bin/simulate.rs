//! Runs a command under the simulated driver: `simulate PROGRAM [ARGUMENT]...`.

use std::process::{Command, ExitCode};

use interop_tests::rig::simulator::Folder;

fn main() -> std::io::Result<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let Some(program) = arguments.next() else {
        eprintln!("usage: simulate PROGRAM [ARGUMENT]...");
        return Ok(ExitCode::from(2));
    };
    let mut command = Command::new(program);
    let _folder = Folder::install(command.args(arguments))?;
    Ok(ExitCode::from(command.status()?.code().map_or(1, |code| code as u8)))
}
