//! Random programs over several devices, queues and threads; the failure of each driver call in turn; and a soak.

mod caller;
mod program;
mod soak;
mod sweep;
mod world;

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use cuda_sim::Config;
use interop_tests::cases;
use interop_tests::rig::workload::{assert_released_within, gpus};
use interop_tests::rig::{self, foreign, isolated, setting, simulator};
use program::Program;
use proptest::test_runner::{self, RngSeed, TestCaseError, TestRunner};
use syclone::{Device, cuda};

/// Every GPU, a private and a borrowed context, and the host.
fn devices() -> Vec<Device> {
    let mut devices = gpus().unwrap();
    let private = devices.last().expect("no CUDA device").with_private_context().unwrap();
    let lent = Arc::new(foreign::Context::create(0));
    // SAFETY: `lent` keeps the context alive.
    let borrowed = unsafe { cuda::borrow_context(lent.raw() as _, lent.clone()) }.unwrap();
    devices.extend([private, borrowed, Device::host()]);
    devices
}

/// Gives each program a process and a machine of its own, so that a failure can be shrunk and no leak hides.
fn run_simulated(program: &Program, patience: Duration) -> Result<(), String> {
    let run = || {
        let config = Config { seed: program.schedule, peers: program.peers, ..Config::with_devices(program.gpus) };
        let sim = simulator::attach(config);
        caller::run(program, devices(), &foreign::Context::create(program.gpus as i32 - 1), Some(sim));
        assert_released_within(sim, program.gpus, patience);
    };
    isolated(run).map(drop)
}

/// A runner for as many programs as the environment asks for, with their count and seed.
fn runner() -> (TestRunner, u64, u64) {
    let (count, seed) = (setting("SYCLONE_TEST_PROGRAMS").unwrap_or(300), setting("SYCLONE_TEST_SEED").unwrap_or(0));
    let config = test_runner::Config {
        cases: count as u32,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 4000,
        max_shrink_time: 30_000,
        ..Default::default()
    };
    (TestRunner::new(config), count, seed)
}

fn random_programs() {
    let (mut runner, count, seed) = runner();
    // A real context takes a large part of a second to make, so there the programs share them.
    let real = (!simulator::is_installed()).then(|| (devices(), foreign::Context::create(0)));
    let (steps, patience) = (Cell::new(0), Cell::new(Duration::from_secs(5)));
    let outcome = runner.run(&program::program(), |program| {
        steps.set(steps.get() + program.steps.len());
        match &real {
            Some((devices, other)) => caller::run(&program, devices.clone(), other, None),
            None => run_simulated(&program, patience.get()).map_err(|failure| {
                // Shrinking a leak would otherwise wait in full at every attempt.
                patience.set(Duration::from_millis(100));
                TestCaseError::fail(failure)
            })?,
        }
        Ok(())
    });
    match outcome {
        Err(test_runner::TestError::Fail(reason, program)) => panic!("seed {seed}: {reason}\n{program}"),
        other => other.unwrap(),
    }
    let ran_on = real.map_or("2 to 8 simulated GPUs".into(), |(devices, _)| format!("{devices:?}"));
    println!("{count} programs of {} steps in all passed on {ran_on}", steps.get());
}

/// The same programs on one GPU, two OpenCL devices and the host. Faults are not injected.
#[cfg(feature = "opencl")]
fn programs_with_opencl() {
    // SAFETY: a case starts with one thread.
    unsafe { std::env::set_var("POCL_DEVICES", "pthread pthread") };
    rig::simulate(Config::with_devices(1));
    let opencl = Device::select_all("opencl").unwrap();
    let devices = [gpus().unwrap()[0].clone(), opencl[0].clone(), opencl[1].clone(), Device::host()];
    let ((mut runner, count, seed), other) = (runner(), foreign::Context::create(0));
    let outcome = runner.run(&program::program(), |program| {
        caller::run(&program, devices.to_vec(), &other, None);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
    println!("{count} programs passed on {devices:?}");
}

fn main() -> std::process::ExitCode {
    let cases = cases![
        Both random_programs,
        Sim sweep::out_of_memory_at_each_call,
        Sim sweep::error_at_each_call,
        Sim sweep::sticky_fault_at_each_call,
        Sim soak::busy_threads_leave_nothing_behind,
        SlowGpu soak::memory_stays_flat,
    ];
    #[cfg(feature = "opencl")]
    let cases = [&cases[..], &cases![Both programs_with_opencl,]].concat();
    rig::main(&cases)
}
