//! Choosing devices, sharing them among ranks and finding libraries, on simulated hosts of 0 to 8 GPUs.

mod libraries;
mod ranks;
mod selection;

use cuda_sim::{ComputeMode, Config};
use interop_tests::rig::isolated;
use interop_tests::{cases, rig};
use syclone::{ErrorKind, Result};

/// Sets a variable of a process that has one thread.
fn set_variable(name: &str, value: &str) {
    // SAFETY: cases start single-threaded, and call this before they use a device.
    unsafe { std::env::set_var(name, value) }
}

/// Starts a simulated host with no preference in the environment.
fn boot(modes: &[ComputeMode]) {
    set_variable("SYCLONE_DEVICE", "");
    if modes.is_empty() {
        set_variable("CUDA_VISIBLE_DEVICES", "");
    }
    let devices = if modes.is_empty() { vec![ComputeMode::Default] } else { modes.to_vec() };
    rig::simulator::attach(Config { devices, ..Config::with_devices(1) });
}

/// Runs `body` in a process of its own on each host of up to 3 GPUs, and on 20 or more of each size up to 8.
fn on_each_host(body: impl Fn(&[ComputeMode])) {
    const MODES: [ComputeMode; 3] = [ComputeMode::Default, ComputeMode::Prohibited, ComputeMode::HeldExclusively];
    for count in 0..=8 {
        let hosts = 3usize.pow(count);
        // The first, middle and last have one mode throughout.
        for host in (0..hosts).step_by((hosts / 20).max(1)).chain([hosts / 2, hosts - 1]) {
            let modes: Vec<_> = (0..count).map(|slot| MODES[host / 3usize.pow(slot) % 3]).collect();
            let outcome = isolated(|| {
                boot(&modes);
                body(&modes);
            });
            outcome.unwrap_or_else(|output| panic!("on {modes:?}: {output}"));
        }
    }
}

#[track_caller]
fn fails<R>(outcome: Result<R>, kind: ErrorKind, words: &str) {
    let error = outcome.map(drop).expect_err("the call must fail");
    assert!(error.kind() == kind && error.to_string().contains(words), "expected {kind:?} with {words:?}: {error:?}");
}

fn main() -> std::process::ExitCode {
    rig::main(&cases![
        Sim selection::the_first_usable_device_is_chosen,
        Sim selection::every_spelling_names_its_device,
        Sim selection::mistakes_are_named,
        Sim selection::scores_and_requirements_choose,
        Sim ranks::ranks_are_dealt_evenly,
        Sim ranks::a_rank_that_sees_one_gpu_takes_it,
        Sim ranks::any_views_are_balanced_as_well_as_can_be,
        Sim ranks::launchers_are_understood,
        Sim libraries::each_prefix_is_searched,
    ])
}
