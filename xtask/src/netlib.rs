//! Runs Netlib's own BLAS testers on the public API.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// Runs the testers of Debian's libblas-test on the device that SYCLONE_DEVICE selects
#[derive(clap::Args)]
pub struct Options {
    /// Use the release profile
    #[arg(long)]
    release: bool,
}

/// Where Debian installs the testers and their input files.
pub fn testers() -> PathBuf {
    format!("/usr/lib/{}-linux-gnu/blas", std::env::consts::ARCH).into()
}

pub fn run(options: Options) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let release = options.release.then_some("--release");
    let build = cmd!(shell, "cargo build --workspace --example netlib_shim {release...}");
    let messages = build.arg("--message-format=json-render-diagnostics").read()?;
    let messages = messages.lines().map(serde_json::from_str).collect::<Result<Vec<serde_json::Value>, _>>()?;
    let shim = messages.iter().find(|message| message["target"]["name"] == "netlib_shim");
    let shim = shim.and_then(|message| message["filenames"][0].as_str()).context("cargo built no shim")?;
    let testers = testers();
    Ok(cmd!(shell, "xtask/bundle/checks/netlib.sh {shim} {testers}").quiet().run()?)
}
