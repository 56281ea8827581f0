//! The `syclone` command: lists this machine's devices, finds its libraries, and tests both.

mod check;
mod devices;
mod doctor;
mod domains;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

type Outcome = Result<ExitCode, Box<dyn std::error::Error>>;

/// Lists, diagnoses and tests this machine's devices
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices, with the selector of each
    Devices {
        /// Print every property, as JSON
        #[arg(long)]
        json: bool,
    },
    /// Say which libraries were found, and how to get those that were not
    Doctor,
    /// Test each domain on each device, and copies between each pair
    Check {
        /// The devices to test, such as cuda:0,cuda:1 [default: all]
        selector: Option<String>,
    },
}

fn main() -> ExitCode {
    let out = &mut io::stdout().lock();
    let outcome = match Arguments::parse().command {
        Command::Devices { json } => devices::run(out, json),
        Command::Doctor => doctor::run(out),
        Command::Check { selector } => check::run(out, selector.as_deref()),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` that has seen enough needs no complaint.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            let _ = writeln!(io::stderr(), "syclone: {error}");
        }
        ExitCode::FAILURE
    })
}
