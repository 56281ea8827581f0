//! Times syclone beside the raw vendor call and its peers, and prints a table of ratios for each group.
//!
//! `cargo bench -- [GROUP]...` runs the groups whose names contain one of the words.

mod allocation;
mod blas;
mod fft;
mod first;
#[cfg(feature = "opencl")]
mod opencl;
mod reductions;
mod report;
mod rng;
mod runtime;
mod scaling;
mod scope;
mod sizes;
mod small;
mod solver;
mod sparse;
mod sweep;
mod systems;
mod vendor;
mod vm;

use report::Report;
use syclone::Device;
use vendor::Gpu;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
type Group<On> = (&'static str, fn(&mut Report, &On) -> Result);

const HOST_GROUPS: &[Group<Device>] = &[
    ("host/gemm", blas::host),
    ("host/sweep", sweep::host),
    ("host/solver", solver::host),
    ("host/fft", fft::host),
    ("host/rng", rng::host),
];

const GPU_GROUPS: &[Group<Gpu>] = &[
    ("gpu/scope", scope::run),
    ("gpu/submit", runtime::submit),
    ("gpu/allocation", allocation::run),
    ("gpu/scaling", scaling::run),
    ("gpu/first", first::run),
    ("gpu/graph", runtime::graph),
    ("gpu/transfer", runtime::transfer),
    ("gpu/pipeline", runtime::pipeline),
    ("gpu/blas", blas::run),
    ("gpu/sweep", sweep::gpu),
    ("gpu/small", small::run),
    ("gpu/reductions", reductions::run),
    ("gpu/vm", vm::run),
    ("gpu/solver", solver::run),
    ("gpu/systems", systems::run),
    ("gpu/sparse", sparse::run),
    ("gpu/fft", fft::gpu),
    ("gpu/strided", fft::staging),
    ("gpu/rng", rng::gpu),
];

fn run_groups<On>(report: &mut Report, groups: &[Group<On>], on: &On) -> Result {
    for (name, run) in groups {
        if report.wants(name) {
            let start = std::time::Instant::now();
            run(report, on)?;
            report.print(name, start.elapsed());
        }
    }
    Ok(())
}

fn main() -> Result {
    if let Ok(side) = std::env::var(first::VARIABLE) {
        return first::child(&side);
    }
    let mut report = Report::new(std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect());
    match Device::select("cuda") {
        Ok(device) => {
            println!("GPU: {device}");
            run_groups(&mut report, GPU_GROUPS, &Gpu::new(&device)?)?;
        }
        Err(error) => println!("The GPU groups did not run: {error}"),
    }
    #[cfg(feature = "opencl")]
    match Device::select("opencl") {
        Ok(device) => run_groups(&mut report, &[("opencl", opencl::run)], &device)?,
        Err(error) => println!("The OpenCL group did not run: {error}"),
    }
    let host = Device::host();
    println!("Host: {host}, {} threads", host.info().compute_units);
    run_groups(&mut report, HOST_GROUPS, &host)
}
