//! Drops, resets, exits, forks, faults and missing pieces.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, Barrier, Mutex, OnceLock};

use cuda_sim::Config;
use interop_tests::cu;
use interop_tests::rig::foreign::{self, Context};
use interop_tests::rig::oracle::{self, LEN};
use interop_tests::rig::workload::{self, assert_released, gpus, stall, tour};
use interop_tests::rig::{self, isolated, simulator};
use syclone::{Buffer, Device, ErrorKind, Graph, MemoryKind, Queue, blas, rng};

use crate::{SLOW, fails, queues, two_devices};

/// One of every kind of object, each with work pending on `queue`.
fn busy_objects(queue: &Queue) -> Vec<Box<dyn Any + Send>> {
    let [other] = queues(queue.device());
    let factor = workload::factor(queue, 3.0).unwrap();
    let [mut x, mut y, mut z] = [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Plain]
        .map(|kind| Buffer::zeros_in(queue, LEN, kind).unwrap());
    let (plan, mut spectrum) = (workload::plan(queue.device()).unwrap(), workload::spectrum(queue).unwrap());
    let (mut philox, mut curand) =
        (rng::Philox4x32x10::new(queue, 1).unwrap(), rng::curand::Xorwow::new(queue, 1).unwrap());
    let graph = Graph::record(queue, |queue| blas::axpy(queue, 1.0, &x, &mut y)).unwrap();
    workload::draw(queue, &mut philox, &mut x).unwrap();
    rng::generate(&other, &mut curand, rng::Uniform::new(0.0, 1.0).unwrap(), &mut z).unwrap();
    graph.launch(&other).unwrap();
    factor.solve_in_place(queue, &mut x).unwrap();
    plan.forward(&other, &x, &mut spectrum).unwrap();
    let event = other.record().unwrap();
    macro_rules! boxed {
        ($($object:expr),*) => { vec![$(Box::new($object)),*] };
    }
    boxed![queue.clone(), queue.device().clone(), other, factor, x, y, z, plan, spectrum, philox, curand, graph, event]
}

pub fn objects_drop_in_any_order_on_any_thread() {
    for seed in 0..100 {
        let run = || {
            let sim = simulator::attach(Config { seed, ..Config::with_devices(2) });
            let mut objects = busy_objects(&Queue::new(&gpus().unwrap()[seed as usize % 2]).unwrap());
            while !objects.is_empty() {
                let choice = (seed as usize + 1) * 2_654_435_761 / (objects.len() + 7);
                let object = objects.swap_remove(choice % objects.len());
                if choice.is_multiple_of(3) {
                    std::thread::spawn(move || drop(object)).join().unwrap();
                }
            }
            assert_released(sim, 2);
        };
        assert_eq!(isolated(run), Ok(String::new()), "seed {seed}");
    }
}

/// Tears down this process's primary context, and nothing else on the card.
pub fn reset_of_own_context() {
    for (initialised_again, drop_first) in [(false, false), (true, false), (false, true), (true, true)] {
        let run = || {
            let sim = rig::simulate(Config::with_devices(1));
            let device = gpus().unwrap().swap_remove(0);
            let [old] = queues(&device);
            let (mut objects, mut buffer) = (busy_objects(&old), Buffer::<f32>::zeros(&old, 4).unwrap());
            let event = old.record().unwrap();
            // SAFETY: no handle from before is used again, unless the product is wrong.
            unsafe {
                cu!(cuCtxSynchronize());
                cu!(cuDevicePrimaryCtxReset_v2(0));
            }
            let runtime = initialised_again.then(|| Context::primary(0));
            if drop_first {
                objects.clear();
            }
            fails(buffer.to_vec(&old), ErrorKind::ContextReset);
            fails(old.wait(), ErrorKind::ContextReset);
            fails(event.wait(), ErrorKind::ContextReset);
            let [new] = queues(&device);
            fails(blas::axpy(&new, 1.0, Buffer::zeros(&new, 4).unwrap(), &mut buffer), ErrorKind::ContextReset);
            drop((objects, buffer, event, old));
            tour(&[&new]).unwrap();
            drop((new, device, runtime));
            sim.inspect(|&sim| assert_released(sim, 1));
        };
        assert_eq!(
            isolated(run),
            Ok(String::new()),
            "initialised again: {initialised_again}, dropped first: {drop_first}"
        );
    }
}

pub fn exit_with_work_pending() {
    static STATIC: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());
    thread_local!(static LOCAL: RefCell<Vec<Box<dyn Any + Send>>> = const { RefCell::new(Vec::new()) });
    let run = || {
        let [queue, detached] = queues(&two_devices().0[0]);
        *STATIC.lock().unwrap() = busy_objects(&queue);
        LOCAL.set(busy_objects(&queue));
        let (ready, is_ready) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let _objects = busy_objects(&detached);
            ready.send(()).unwrap();
            loop {
                std::thread::park();
            }
        });
        is_ready.recv().unwrap();
        let mut pinned = Buffer::<f64>::zeros_in(&queue, LEN, MemoryKind::Pinned).unwrap();
        stall(&queue, SLOW).unwrap();
        queue.host_task(pinned.write(), |_| Ok(())).unwrap();
        drop(pinned);
        std::process::exit(0);
    };
    assert_eq!(isolated(run), Ok(String::new()));
}

pub fn fork_after_use() {
    let (devices, sim) = two_devices();
    let [queue] = queues(&devices[0]);
    let (mut objects, buffer) = (busy_objects(&queue), Buffer::<f32>::zeros(&queue, 4).unwrap());
    let (mut devices, mut parent) = (Some(devices), Some((queue, buffer)));
    let child = || {
        let (queue, buffer) = parent.take().unwrap();
        fails(buffer.to_vec(&queue), ErrorKind::Forked);
        fails(queue.wait(), ErrorKind::Forked);
        fails(Queue::new(queue.device()), ErrorKind::Forked);
        fails(Device::select("cuda"), ErrorKind::Forked);
        drop((std::mem::take(&mut objects), queue, buffer, devices.take()));
        sim.inspect(|sim| assert_eq!(sim.calls_since_fork(), 0));
        tour(&[&Queue::new(&Device::host()).unwrap()]).unwrap();
    };
    assert_eq!(isolated(child), Ok(String::new()));
    tour(&[&parent.unwrap().0]).unwrap();
}

pub fn illegal_access() {
    let (devices, sim) = two_devices();
    let unseen = Arc::new(OnceLock::new());
    let handler = {
        let unseen = unseen.clone();
        move |error: syclone::Error| _ = unseen.set(error.kind())
    };
    let context = syclone::Context::new(&devices).unwrap().with_error_handler(handler);
    let queue = Queue::builder(&devices[1]).context(&context).build().unwrap();
    let (objects, x, mut y) =
        (busy_objects(&queue), Buffer::<f32>::zeros(&queue, 4).unwrap(), Buffer::zeros(&queue, 4).unwrap());
    sim.unwrap().illegal_access(1);

    // cuBLAS is first to meet it, and has only a vague status.
    let first = fails(blas::axpy(&queue, 1.0, &x, &mut y), ErrorKind::DeviceFault);
    assert!(first.to_string().contains("CUDA_ERROR_ILLEGAL_ADDRESS"), "{first}");
    for later in [queue.wait(), x.to_vec(&queue).map(drop), Queue::new(&devices[1]).map(drop)] {
        assert_eq!(fails(later, ErrorKind::DeviceFault).vendor_code(), Some(700));
    }
    tour(&[&Queue::new(&devices[0]).unwrap()]).unwrap();
    drop((objects, x, y, queue, context, devices));
    assert_released(sim.unwrap(), 2);
    assert_eq!(unseen.get(), None, "a fault that was reported went to the handler too");
}

pub fn missing_pieces_are_named() {
    let check = |body: &dyn Fn(), words: &[&str]| {
        let run = || {
            // As under `panic = "abort"`, even a panic that would be caught is fatal.
            std::panic::set_hook(Box::new(|panic| {
                eprintln!("{panic}");
                std::process::abort()
            }));
            body();
            tour(&[&Queue::new(&Device::host()).unwrap()]).unwrap();
        };
        let message = isolated(run).unwrap();
        assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
    };
    let no_gpu = || {
        assert_eq!(Device::select("any").unwrap(), Device::host());
        println!("{}", fails(Device::select("cuda"), ErrorKind::DeviceUnavailable));
    };
    let axpy = |queue: &Queue| {
        let (x, mut y) = (Buffer::from_slice(queue, &oracle::fresh(0))?, Buffer::zeros(queue, LEN)?);
        blas::axpy(queue, 1.0, &x, &mut y)?;
        y.to_vec(queue).map(|found| assert_eq!(found, oracle::fresh(0)))
    };

    let stub = || {
        simulator::attach(Config { stub: true, ..Config::with_devices(1) });
        no_gpu();
    };
    check(&stub, &["stub"]);

    simulator::remove_library("cufft");
    let without_cufft = || {
        let [queue] = queues(&two_devices().0[0]);
        println!("{}", fails(workload::plan(queue.device()), ErrorKind::MissingLibrary));
        axpy(&queue).unwrap();
    };
    check(&without_cufft, &["cuFFT", "tried", "libcufft.so.12"]);

    simulator::remove_symbol("cuGraphInstantiateWithFlags");
    let old_driver = || {
        let [queue] = queues(&two_devices().0[0]);
        println!("{}", fails(Graph::record(&queue, |_| Ok(())), ErrorKind::MissingLibrary));
        axpy(&queue).unwrap();
    };
    check(&old_driver, &["cuGraphInstantiateWithFlags", "driver"]);

    simulator::remove_library("cuda");
    check(&no_gpu, &["tried", "libcuda.so.1"]);
}

pub fn threads_race_to_discover() {
    rig::simulate(Config::with_devices(4));
    let start = Barrier::new(32);
    let discover = || {
        start.wait();
        gpus().unwrap()
    };
    let lists =
        std::thread::scope(|scope| [(); 32].map(|()| scope.spawn(discover)).map(|thread| thread.join().unwrap()));
    assert!(!lists[0].is_empty() && lists.iter().all(|list| *list == lists[0]), "{lists:?}");
    assert!(!foreign::primary_is_active(0));
}

pub fn a_full_pool_is_trimmed() {
    const MIB: usize = 1 << 20;
    simulator::attach(Config { memory: 100 * MIB, ..Config::with_devices(1) });
    let [queue, other, short_lived] = queues(&gpus().unwrap()[0]);
    // The frees are pending: on a live queue, on one that is gone, and behind two queues.
    drop(Buffer::<u8>::zeros(&other, 30 * MIB).unwrap());
    drop((Buffer::<u8>::zeros(&short_lived, 31 * MIB).unwrap(), short_lived));
    let (shared, mut copy) = (Buffer::<u8>::zeros(&other, 32 * MIB).unwrap(), Buffer::zeros(&queue, 1).unwrap());
    syclone::copy(&queue, shared.slice(0..1).unwrap(), &mut copy).unwrap();
    syclone::copy(&other, shared.slice(0..1).unwrap(), &mut copy).unwrap();
    drop(shared);

    let large = Buffer::<u8>::zeros(&queue, 90 * MIB).unwrap();
    for too_large in [20 * MIB, 1 << 50] {
        let message = fails(Buffer::<u8>::zeros(&queue, too_large), ErrorKind::OutOfMemory).to_string();
        assert!(message.contains(&too_large.to_string()), "{message}");
    }
    drop(large);
    tour(&[&queue]).unwrap();
}

/// Loading a module holds up other threads' driver calls until the device is idle, and so until the task has ended.
pub fn a_task_drops_a_buffer_while_the_driver_is_held_up() {
    let (devices, sim) = two_devices();
    let ([queue], sim) = (queues(&devices[0]), sim.unwrap());
    let [dropped, mut other] = [(); 2].map(|()| Buffer::<f32>::zeros(&queue, 4).unwrap());
    let (report, reports) = std::sync::mpsc::channel();
    let (go, gate) = std::sync::mpsc::channel::<()>();
    let task = move |()| {
        _ = (report.send(()), gate.recv());
        drop(dropped);
        report.send(()).map_err(syclone::Error::external)
    };
    queue.host_task((), task).unwrap();
    let done = queue.record().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| done.wait().unwrap());
        reports.recv().unwrap();
        syclone::fill(&queue, 1.0, &mut other).unwrap();
        sim.hold_calls(Some("cuEventRecord"));
        scope.spawn(|| queue.host_task((), |()| Ok(())).unwrap());
        while !sim.has_held() {
            std::thread::yield_now();
        }
        drop(go);
        let ended = reports.recv_timeout(std::time::Duration::from_secs(20));
        sim.hold_calls(None);
        assert!(ended.is_ok(), "the task waited for a thread that was waiting for the driver");
    });
    queue.wait().unwrap();
}
