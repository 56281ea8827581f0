//! Maintainers' commands.

mod bundle;
mod kernels;
mod netlib;

use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Command {
    GpuBundle(bundle::Options),
    Kernels(kernels::Options),
    Netlib(netlib::Options),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::GpuBundle(options) => bundle::run(options),
        Command::Netlib(options) => netlib::run(options),
        Command::Kernels(options) => kernels::run(options),
    }
}
