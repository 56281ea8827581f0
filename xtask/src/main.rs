//! Maintainers' commands.

mod bundle;
mod kernels;

use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Command {
    GpuBundle(bundle::Options),
    Kernels(kernels::Options),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::GpuBundle(options) => bundle::run(options),
        Command::Kernels(options) => kernels::run(options),
    }
}
