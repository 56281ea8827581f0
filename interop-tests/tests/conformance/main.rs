//! One suite for every device: each case runs on each device present, or on the one that `SYCLONE_DEVICE` selects.

mod blas;
mod curand;
mod fft;
mod fft_plans;
mod graphs;
mod guests;
mod memory;
mod native;
#[cfg(feature = "opencl")]
mod opencl;
mod queues;
mod rng;
mod rng_fit;
mod solver;
mod sparse;
mod strided;
mod support;
mod views;
mod vm;

use std::process::ExitCode;

use libtest_mimic::Arguments;
use support::Suite;
use syclone::Device;

fn devices() -> syclone::Result<Vec<Device>> {
    match std::env::var("SYCLONE_DEVICE") {
        Ok(selector) if !selector.trim().is_empty() => Ok(vec![Device::preferred()?]),
        _ => Device::all(),
    }
}

fn main() -> syclone::Result<ExitCode> {
    let arguments = Arguments::from_args();
    let devices = devices()?;
    let mut suite = Suite::new(devices.clone());
    blas::register(&mut suite);
    graphs::register(&mut suite);
    guests::register(&mut suite);
    memory::register(&mut suite);
    native::register(&mut suite);
    #[cfg(feature = "opencl")]
    opencl::register(&mut suite);
    queues::register(&mut suite);
    solver::register(&mut suite);
    sparse::register(&mut suite);
    rng::register(&mut suite);
    rng_fit::register(&mut suite);
    curand::register(&mut suite);
    fft::register(&mut suite);
    fft_plans::register(&mut suite);
    strided::register(&mut suite);
    views::register(&mut suite);
    vm::register(&mut suite);
    let conclusion = support::routes::counting(|| libtest_mimic::run(&arguments, suite.into_trials()));
    if !arguments.list {
        println!("devices: {}", devices.iter().map(Device::to_string).collect::<Vec<_>>().join(", "));
    }
    Ok(conclusion.exit_code())
}
