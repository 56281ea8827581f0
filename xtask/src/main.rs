//! Maintainers' commands.

mod bundle;
mod kernels;
mod netlib;
mod performance;
mod support;

use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Command {
    GpuBundle(bundle::Options),
    Kernels(kernels::Options),
    Netlib(netlib::Options),
    Support(support::Options),
    Performance(performance::Options),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::GpuBundle(options) => bundle::run(options),
        Command::Netlib(options) => netlib::run(options),
        Command::Performance(options) => performance::run(options),
        Command::Kernels(options) => kernels::run(options),
        Command::Support(options) => support::run(options),
    }
}
