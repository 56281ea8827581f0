//! The cost of making a context current.

use std::hint::black_box;
use std::ptr::null_mut;
use std::sync::Barrier;

use cudarc::driver::sys;
use syclone::Device;
use syclone::cuda::{self, ScopedNativeContext};

use crate::report::{Report, burst};
use crate::{Gpu, Result};

const CALLS: u32 = 4000;

/// The median over `threads` new threads of the seconds per `call`, each with `current` current, or no context.
fn on_threads(threads: usize, current: Option<&Device>, call: impl Fn() + Sync) -> f64 {
    let start = Barrier::new(threads);
    let time = || {
        let _outer = current.map(|device| ScopedNativeContext::new(device).unwrap());
        start.wait();
        burst(CALLS, &call, || ());
        burst(CALLS, &call, || ())
    };
    let mut times: Vec<f64> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(time)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    times.sort_by(f64::total_cmp);
    times[threads / 2]
}

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    let (device, foreign) = (&gpu.device, gpu.device.with_private_context()?);
    let raw = cuda::native_device(device)?;
    let scope = || drop(black_box(ScopedNativeContext::new(device).unwrap()));
    // SAFETY: each pointer is a valid place for its result, and the retain is released.
    let retain = || unsafe {
        let (mut ours, mut current) = (null_mut(), null_mut());
        sys::cuDevicePrimaryCtxRetain(&mut ours, raw);
        sys::cuCtxGetCurrent(&mut current);
        if current != ours {
            sys::cuCtxSetCurrent(ours);
        }
        sys::cuDevicePrimaryCtxRelease_v2(raw);
    };
    for (state, current) in [("ours", Some(device)), ("none", None), ("a foreign one", Some(&foreign))] {
        for threads in [1, 16] {
            let target = (state == "ours").then_some(2.0);
            report.compare(
                &format!("scope, {state} current, {threads} threads"),
                &mut || on_threads(threads, current, scope),
                &mut [("retain, set, release", target, &mut || on_threads(threads, current, retain))],
            );
        }
    }
    let [mut many, mut one] = [16, 1].map(|threads| move || on_threads(threads, Some(device), scope));
    report.compare("scope, ours current, 16 threads", &mut many, &mut [("1 thread", Some(0.8), &mut one)]);
    Ok(())
}
