//! Maintainers' commands.

mod kernels;

use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Command {
    Kernels(kernels::Options),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Kernels(options) => kernels::run(options),
    }
}
