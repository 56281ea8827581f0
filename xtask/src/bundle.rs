//! Packs the tests, examples and benchmarks for a GPU host that has no Rust toolchain.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

const LIMIT_BYTES: u64 = 50 << 20;

/// Builds a folder that runs on a GPU host with `./run.sh test|bench [FILTER]`
#[derive(clap::Args)]
pub struct Options {
    /// Where to put it
    #[arg(long, default_value = "gpu-bundle")]
    out: PathBuf,
    /// Build only these tests, examples and benchmarks, as `test=conformance` or `bench=ratios`
    #[arg(long)]
    only: Vec<String>,
    /// Any of cli, mpi and opencl. The last two need the packages in xtask/ci/install.sh
    #[arg(long, value_delimiter = ',')]
    features: Vec<String>,
    /// Cargo's profile. `dev` builds sooner, and is enough for tests
    #[arg(long, default_value = "release")]
    profile: String,
}

/// The bundle's folder for an artifact in cargo's JSON output, and its file.
fn destination(message: &Value) -> Option<(&'static str, &str)> {
    let (target, executable) = (&message["target"], message["executable"].as_str());
    match target["kind"][0].as_str()? {
        "test" => Some(("tests", executable?)),
        "bench" => Some(("benches", executable?)),
        "example" => Some(("examples", executable.or(message["filenames"][0].as_str())?)),
        "bin" => Some(("bin", executable?)),
        // The simulator, which run.sh names to the tests.
        _ if message["manifest_path"].as_str()?.contains("interop-tests") => {
            let mut files = message["filenames"].as_array()?.iter().filter_map(|file| file.as_str());
            Some(("tests", files.find(|file| file.ends_with(".so"))?))
        }
        _ => None,
    }
}

/// Cargo's arguments for the integration tests that `features` allow. A glob fails on the others, and `--tests`
/// builds every library a second time.
fn tests(shell: &Shell, features: &[String]) -> Result<Vec<String>> {
    let metadata: Value = serde_json::from_str(&cmd!(shell, "cargo metadata --no-deps --format-version=1").read()?)?;
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let allowed = |target: &&Value| {
        target["kind"][0] == "test"
            && items(&target["required-features"]).all(|needed| features.iter().any(|feature| needed == feature))
    };
    let targets = items(&metadata["packages"]).flat_map(|package| items(&package["targets"])).filter(allowed);
    Ok(targets.filter_map(|target| Some(format!("--test={}", target["name"].as_str()?))).collect())
}

pub fn run(options: Options) -> Result<()> {
    let shell = Shell::new()?;
    let out = std::path::absolute(&options.out)?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let targets: Vec<String> = match options.only.is_empty() {
        true => {
            let rest = ["--bench=*", "--examples", "--bins"].map(String::from);
            tests(&shell, &options.features)?.into_iter().chain(rest).collect()
        }
        false => options.only.iter().map(|target| format!("--{target}")).collect(),
    };
    let (profile, features) =
        (&options.profile, options.features.iter().map(|name| format!("--features=interop-tests/{name}")));
    let build = cmd!(shell, "cargo build --profile {profile} --workspace --exclude xtask {features...} {targets...}");
    let messages = build.arg("--message-format=json-render-diagnostics").read()?;

    let stage = shell.create_temp_dir()?;
    let stage = stage.path();
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        let Some((folder, file)) = destination(&message) else { continue };
        let name = message["target"]["name"].as_str().unwrap_or_default();
        let name = if file.ends_with(".so") { format!("lib{name}.so") } else { name.into() };
        let stripped = shell.create_dir(stage.join(folder))?.join(name);
        cmd!(shell, "strip -o {stripped} {file}").quiet().run()?;
    }
    let ptx = crate::kernels::PTX;
    cmd!(shell, "cp -r xtask/bundle/checks xtask/bundle/peers.py {ptx} {stage}").quiet().run()?;
    // Without them the bundle's check says so, and fails.
    for file in shell.read_dir(crate::netlib::testers()).unwrap_or_default() {
        if !file.to_string_lossy().contains("libblas") {
            shell.copy_file(&file, shell.create_dir(stage.join("netlib"))?)?;
        }
    }

    if options.features.iter().any(|feature| feature == "opencl") {
        // GPU hosts have an OpenCL driver more often than they have CLBlast.
        let clblast = cmd!(shell, "cc -print-file-name=libclblast.so.1").quiet().read()?;
        shell.copy_file(clblast, shell.create_dir(stage.join("lib"))?)?;
    }

    shell.create_dir(&out)?;
    let archive = out.join("bundle.tar.xz");
    // The programs share most of their code, which a dictionary longer than one of them finds.
    let compress = "xz --lzma2=preset=1,dict=64MiB";
    cmd!(shell, "tar --create --use-compress-program {compress} --file {archive} --directory {stage} .").run()?;
    shell.copy_file("xtask/bundle/run.sh", &out)?;
    let bytes = archive.metadata()?.len();
    ensure!(bytes < LIMIT_BYTES, "the bundle is {bytes} bytes, past its limit of {LIMIT_BYTES}");
    println!("{}: {:.1} MiB", out.display(), bytes as f64 / f64::from(1 << 20));
    Ok(())
}
