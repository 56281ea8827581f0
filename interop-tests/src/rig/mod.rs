//! Runs one body of tests on the simulated driver and on the real one, each case in a process of its own.

pub mod foreign;
pub mod oracle;
mod process;
pub mod simulator;
pub mod workload;

use std::process::{Command, ExitCode};
use std::time::Duration;

use cuda_sim::{Config, Control};
use libtest_mimic::{Arguments, Trial};
pub use process::{isolated, output_of};

/// Tells a child which case to run.
const CASE: &str = "SYCLONE_TEST_CASE";

/// A test that can be run under either driver.
#[derive(Clone, Copy)]
pub struct Case {
    /// Its name, after `sim::` or `gpu::`.
    pub name: &'static str,
    /// Its body, which starts in a single-threaded process that has not loaded the driver.
    pub run: fn(),
    /// Where it runs.
    pub target: Target,
}

/// Where a case runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// On the simulator, and on real GPUs.
    Both,
    /// Only on the simulator.
    Sim,
    /// Only on real GPUs, and only under `--ignored`.
    SlowGpu,
}

/// Lists functions as [`Case`]s, each after its [`Target`].
#[macro_export]
macro_rules! cases {
    ($($target:ident $run:path,)*) => {
        [$($crate::rig::Case { name: stringify!($run), run: $run, target: $crate::rig::Target::$target }),*]
    };
}

/// Loads the simulator and sets it up, if this process runs under it.
pub fn simulate(config: Config) -> Option<&'static dyn Control> {
    simulator::is_installed().then(|| simulator::attach(config))
}

/// A number from the environment.
pub fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.trim().parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

/// Leaves `command` no OpenCL driver.
fn hide_opencl(command: &mut Command) {
    command.env("OCL_ICD_VENDORS", "/dev/null").env_remove("OCL_ICD_FILENAMES");
}

fn trial(case: Case, simulated: bool) -> Trial {
    Trial::test(format!("{}::{}", if simulated { "sim" } else { "gpu" }, case.name), move || {
        let mut command = Command::new(std::env::current_exe()?);
        command.env(CASE, case.name);
        let _folder = simulated.then(|| simulator::Folder::install(&mut command)).transpose()?;
        match (case.name.contains("opencl"), simulated) {
            (false, _) => hide_opencl(&mut command),
            // Debian's loader reads the first, and Khronos's the second.
            (true, true) => _ = command.env("OCL_ICD_VENDORS", "pocl.icd").env("OCL_ICD_FILENAMES", "libpocl.so.2"),
            (true, false) => {}
        }
        let limit = Duration::from_secs(setting("SYCLONE_TEST_SECONDS").unwrap_or(1800));
        print!("{}", output_of(command, limit)?);
        Ok(())
    })
}

/// The `main` of a test that is made of cases.
pub fn main(cases: &[Case]) -> ExitCode {
    if let Ok(name) = std::env::var(CASE) {
        (cases.iter().find(|case| case.name == name).expect("the parent named a case").run)();
        return ExitCode::SUCCESS;
    }
    // If a GPU was asked for, its absence must fail the run.
    let demanded = std::env::var("SYCLONE_DEVICE").is_ok_and(|name| name.trim().to_lowercase().starts_with("cuda"));
    let has_gpu = demanded || foreign::has_device();
    if !has_gpu {
        eprintln!("No CUDA device: the gpu:: cases are ignored.");
    }
    let except = |target| cases.iter().copied().filter(move |case| case.target != target);
    let simulated = except(Target::SlowGpu).map(|case| trial(case, true));
    let real = except(Target::Sim)
        .map(|case| trial(case, false).with_ignored_flag(case.target == Target::SlowGpu || !has_gpu));
    libtest_mimic::run(&Arguments::from_args(), simulated.chain(real).collect()).exit_code()
}
