//! Fails each driver call in turn, from the first of the process to its last drop.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cuda_sim::{Config, Fault};
use interop_tests::rig::oracle::{self, LEN, assert_close};
use interop_tests::rig::workload::{assert_released, checked, gpus, tour};
use interop_tests::rig::{foreign, isolated, simulator};
use interop_tests::status;
use syclone::{Buffer, Context, Graph, MemoryKind, Queue, Result, blas, cuda, rng};

/// Every domain across two queues, then cuRAND, a graph, a host task, a copy to a peer, a native command
/// that switches contexts, and a private context.
fn program() -> Result<()> {
    let devices = gpus()?;
    let (first, second, far) = (Queue::new(&devices[1])?, Queue::new(&devices[1])?, Queue::new(&devices[0])?);
    tour(&[&first, &second])?;

    let mut x = Buffer::<f64>::zeros_in(&first, LEN, MemoryKind::Pinned)?;
    rng::generate(&first, &mut rng::curand::Xorwow::new(&first, 1)?, rng::Uniform::new(0.0, 1.0)?, &mut x)?;
    second.host_task(x.write(), |values| {
        values.copy_from_slice(&oracle::fresh(2));
        Ok(())
    })?;
    let (mut y, mut z) = (Buffer::zeros(&first, LEN)?, Buffer::zeros_in(&far, LEN, MemoryKind::Plain)?);
    Graph::record(&first, |queue| blas::axpy(queue, 1.0, &x, &mut y))?.launch(&second)?;
    cuda::enable_peer_access(&devices[0], &devices[1])?;
    syclone::copy(&far, &y, &mut z)?;
    far.record()?.wait()?;

    let stray = cuda::submit(&far, (), |native, ()| Ok(native.context()))?;
    // SAFETY: `far` keeps that context alive.
    cuda::submit(&first, (), |_, ()| checked(unsafe { status!(cuCtxSetCurrent(stray)) }))?;
    let private = Queue::new(&devices[0].with_private_context()?)?;
    let mut w = Buffer::zeros(&private, LEN)?;
    syclone::copy(&private, &z, &mut w)?;
    assert_close(&w.to_vec(&private)?, &oracle::fresh(2));
    Ok(())
}

/// With `under_foreign`, the thread starts with another context current, and otherwise with none.
fn sweep(fault: Fault, under_foreign: bool) {
    static HANDLED: AtomicBool = AtomicBool::new(false);
    let (mut returned, mut handled, mut silent) = (0, 0, BTreeMap::<String, u32>::new());
    for skip in 0.. {
        let run = || {
            let sim = simulator::attach(Config::with_devices(3));
            // Device 2 is outside the leak checks, which thus ignore this retain.
            let outer = under_foreign.then(|| foreign::Context::primary(2)).inspect(foreign::Context::set);
            Context::set_default_error_handler(|_| HANDLED.store(true, Ordering::Relaxed));
            sim.fail_call(skip, fault);
            let outcome = program();
            assert_released(sim, 2);
            let call = sim.disarm();
            // A drop on one of the product's own threads may have yet to report.
            let deadline = Instant::now() + Duration::from_secs(5);
            while call.is_some() && outcome.is_ok() && !HANDLED.load(Ordering::Relaxed) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
            let fate = match (&outcome, HANDLED.load(Ordering::Relaxed)) {
                (Err(_), _) => "returned",
                (Ok(()), true) => "handled",
                (Ok(()), false) => "silent",
            };
            print!("\n{} {fate}", call.unwrap_or("none"));
            assert!(call.is_some() || fate == "silent", "an error came of no failure: {outcome:?}");
            std::io::Write::flush(&mut std::io::stdout()).unwrap();
            assert!(foreign::has_device());
            match &outer {
                Some(outer) => assert_eq!(foreign::stack(), [outer.raw()]),
                None => assert!(foreign::stack().len() <= 1, "a context was left pushed"),
            }
            if fault != Fault::Sticky {
                program().expect("the failure must leave no mark");
                assert_released(sim, 2);
            }
        };
        let output = isolated(run).unwrap_or_else(|output| panic!("with {fault:?} at call {skip}: {output}"));
        match output.lines().last().and_then(|line| line.split_once(' ')) {
            Some(("none", _)) => break,
            Some((_, "returned")) => returned += 1,
            Some((_, "handled")) => handled += 1,
            Some((call, _)) => *silent.entry(call.into()).or_default() += 1,
            None => panic!("unexpected output: {output}"),
        }
    }
    assert!(silent.is_empty(), "no error came of failing {silent:?}");
    println!("{fault:?}: each failure gave an error: {returned} from a call, and {handled} to the handler");
}

pub fn out_of_memory_at_each_call() {
    sweep(Fault::Exhausted, false);
}

pub fn error_at_each_call() {
    sweep(Fault::Error, true);
}

pub fn sticky_fault_at_each_call() {
    sweep(Fault::Sticky, false);
}
