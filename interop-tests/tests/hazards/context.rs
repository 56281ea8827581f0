//! Each call runs in its own device's context, and leaves the caller's as it was.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use cuda_sim::{ComputeMode, Config};
use interop_tests::rig::foreign::{self, Context};
use interop_tests::rig::oracle::LEN;
use interop_tests::rig::workload::{self, assert_released, checked, context_of, gpus, tour};
use interop_tests::rig::{self, isolated, simulator};
use interop_tests::{cu, status};
use syclone::cuda::{self, ScopedNativeContext};
use syclone::{Buffer, Device, Error, ErrorKind, MemoryKind, Queue, blas};

use crate::{fails, queues, two_devices};

pub fn one_thread_alternates_devices() {
    let devices = two_devices().0;
    let queues = devices.each_ref().map(|device| Queue::new(device).unwrap());
    for (queue, device) in queues.iter().zip(&devices).cycle().take(6) {
        tour(&[queue]).unwrap();
        let inside = cuda::submit(queue, (), |_, ()| Ok(foreign::current())).unwrap();
        assert_eq!(inside, context_of(device));
    }
}

pub fn a_fresh_thread_uses_and_drops_a_warm_queue() {
    let devices = two_devices().0;
    // Device 0's primary context stays current on a thread that had none, and no other does.
    for (device, left) in devices.iter().zip([vec![context_of(&devices[0])], vec![]]) {
        let [queue] = queues(device);
        tour(&[&queue]).unwrap();
        let elsewhere = std::thread::spawn(move || {
            tour(&[&queue]).unwrap();
            drop(queue);
            foreign::stack()
        });
        assert_eq!(elsewhere.join().unwrap(), left);
    }
}

pub fn other_code_switches_between_calls() {
    let [queue] = queues(&two_devices().0[0]);
    tour(&[&queue]).unwrap();
    let other = Context::create(0);
    other.set();
    tour(&[&queue]).unwrap();
    assert_eq!(foreign::stack(), [other.raw()]);
}

pub fn every_way_out_restores_the_stack() {
    let devices = two_devices().0;
    let ([queue], [below, above]) = (queues(&devices[0]), [0, 0].map(Context::create));
    below.set();
    above.push();
    let check = |way: &str| assert_eq!(foreign::stack(), [below.raw(), above.raw()], "after {way}");

    tour(&[&queue]).unwrap();
    check("success");
    fails(workload::factor(&queue, 0.5), ErrorKind::NotPositiveDefinite);
    fails(cuda::submit(&queue, (), |_, ()| Err::<(), _>(Error::external("on purpose"))), ErrorKind::External);
    check("failure");
    let nested = cuda::submit(&queue, (), |_, ()| {
        let scope = ScopedNativeContext::new(&devices[1])?;
        assert_eq!(foreign::current(), scope.raw() as usize);
        queue.wait()
    });
    fails(nested, ErrorKind::InvalidState);
    check("nesting");
    let panics = || cuda::submit(&queue, (), |_, ()| -> syclone::Result<()> { resume_unwind(Box::new(())) });
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    check("a panic");
    cuda::submit(&queue, (), |_, ()| ScopedNativeContext::new(&devices[1]).map(std::mem::forget)).unwrap();
    check("a forgotten scope");
    // SAFETY: the context is live.
    cuda::submit(&queue, (), |_, ()| checked(unsafe { status!(cuCtxSetCurrent(below.raw())) })).unwrap();
    check("a closure that sets a context");
    // SAFETY: the context is live.
    cuda::submit(&queue, (), |_, ()| checked(unsafe { status!(cuCtxPushCurrent_v2(below.raw())) })).unwrap();
    check("a closure that pushes a context");
    tour(&[&queue]).unwrap();
    drop(queue);
    check("a drop");
}

pub fn scopes_end_out_of_order() {
    let (devices, other) = (two_devices().0, Context::create(0));
    other.set();
    let [outer, inner] = devices.each_ref().map(|device| ScopedNativeContext::new(device).unwrap());
    drop(outer);
    assert_eq!(foreign::current(), inner.raw() as usize);
    drop(inner);
    assert_eq!(foreign::stack(), [other.raw()]);
}

pub fn destroying_a_plan_switches_context() {
    let sim = simulator::attach(Config { plans_switch_context: true, ..Config::with_devices(2) });
    let (device, other, _stray) = (gpus().unwrap().swap_remove(0), Context::create(0), Context::primary(1));
    // Once with a context to push over, and once with ours already current.
    for caller in [other.raw(), context_of(&device)] {
        // SAFETY: both contexts are live.
        unsafe { cu!(cuCtxSetCurrent(caller)) };
        let destroyed = || sim.calls().get("cufftDestroy").copied();
        let (before, [queue]) = (destroyed(), queues(&device));
        let (plan, mut spectrum) = (workload::plan(&device).unwrap(), workload::spectrum(&queue).unwrap());
        plan.forward(&queue, Buffer::zeros(&queue, LEN).unwrap(), &mut spectrum).unwrap();
        queue.wait().unwrap();
        drop((plan, queue));
        assert!(destroyed() > before, "no plan was destroyed on this thread");
        assert_eq!(foreign::stack(), [caller]);
    }
}

pub fn other_codes_memory_outlives_us() {
    // On device 1 where there is one, since we may keep a retain of device 0 that would hide a release too many.
    let sim = rig::simulate(Config::with_devices(2));
    let index = gpus().unwrap().len().min(2) - 1;
    let (runtime, mut bytes) = (Context::primary(index as i32), [0u8; 4]);
    runtime.set();
    // SAFETY: the context is current, and the copy fits `bytes`.
    unsafe {
        let memory = cu!(cuMemAlloc_v2(_, 4));
        cu!(cuMemsetD8Async(memory, 42, 4, 0));
        tour(&[&Queue::new(&gpus().unwrap()[index]).unwrap()]).unwrap();
        cu!(cuMemcpyAsync(&mut bytes, memory, 4, 0));
        cu!(cuStreamSynchronize(0));
        cu!(cuMemFree_v2(memory));
    }
    assert_eq!(bytes, [42; 4]);
    sim.inspect(|sim| assert_eq!(sim.activations(index), 1));
}

pub fn device_0_is_left_alone() {
    let sim = simulator::attach(Config::with_devices(2));
    let [first, second] = queues(&Device::select("cuda:1").unwrap());
    tour(&[&first, &second]).unwrap();
    let pinned = Buffer::from_slice_in(&first, &[1.0f32; 4], MemoryKind::Pinned).unwrap();
    assert_eq!(blas::dot(&second, &pinned, &pinned).unwrap(), 4.0);
    std::thread::spawn(move || drop((first, second, pinned))).join().unwrap();
    assert_released(sim, 2);
    assert_eq!((sim.activations(0), sim.activations(1), foreign::current()), (0, 1, 0));
}

pub fn unavailable_devices_are_listed_untouched() {
    let devices = vec![ComputeMode::Prohibited, ComputeMode::HeldExclusively, ComputeMode::Default];
    let sim = simulator::attach(Config { devices, ..Config::with_devices(3) });
    let gpus = gpus().unwrap();
    assert_eq!((gpus.len(), sim.calls().get("cuDevicePrimaryCtxRetain")), (3, None));
    for (device, cause) in gpus.iter().zip(["prohibited", "exclusive"]) {
        let message = fails(Queue::new(device), ErrorKind::DeviceUnavailable).to_string();
        assert!(message.contains(cause) && message.contains(device.name()), "{message}");
    }
    assert_eq!(Device::select("cuda").unwrap(), gpus[2]);
    tour(&[&Queue::new(&gpus[2]).unwrap()]).unwrap();
}

pub fn visible_devices_are_the_drivers() {
    let listed = |visible: Option<&str>| {
        let list = || {
            if let Some(visible) = visible {
                // SAFETY: this fork has one thread.
                unsafe { std::env::set_var("CUDA_VISIBLE_DEVICES", visible) };
            }
            rig::simulate(Config::with_devices(3));
            gpus().unwrap().iter().for_each(|device| println!("GPU-{}", device.info().uuid.as_ref().unwrap()));
        };
        isolated(list).unwrap().lines().map(String::from).collect::<Vec<_>>()
    };
    let mut all = listed(None);
    assert!(!all.is_empty(), "no CUDA device");
    assert_eq!(listed(Some("")), [""; 0]);
    all.reverse();
    assert_eq!(listed(Some(&all[0])), all[..1]);
    assert_eq!(listed(Some(&all.join(","))), all);
    if simulator::is_installed() {
        assert_eq!(listed(Some("2,1,0")), all);
    }
}
