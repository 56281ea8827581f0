//! The simulator's own checks and faults. Each wrong program runs in a fork, and must end there with its message.

use cuda_sim::{Config, Fault};
use interop_tests::rig::foreign::{self, Context};
use interop_tests::rig::{isolated, simulator};
use interop_tests::{cu, status};

use crate::{primary_stream, upload};

/// Runs `program` on two streams and 16 bytes of memory.
fn caught(message: &str, program: impl FnOnce([usize; 2], usize)) {
    let outcome = isolated(|| {
        simulator::attach(Config::with_devices(2));
        assert!(foreign::has_device());
        let streams = [primary_stream(), primary_stream()];
        // SAFETY: the stream's context is current.
        program(streams, unsafe { upload(streams[0], &[0u8; 16]) });
    });
    assert!(
        outcome.as_ref().is_err_and(|output| output.contains(message)),
        "expected {message:?}, but got {outcome:?}"
    );
}

pub fn each_kind_is_caught() {
    // SAFETY: these calls are wrong on purpose. The simulator ends the fork before it acts on them.
    unsafe {
        caught("wrong context", |[stream, _], memory| {
            cu!(cuCtxCreate_v2(_, 0, 0));
            cu!(cuMemsetD8Async(memory, 0, 16, stream));
        });
        caught("wrong context", |_, memory| {
            let handle = cu!(cublasCreate_v2(_));
            foreign::pop();
            cu!(cublasDaxpy_v2_64(handle, 1, &1.0, memory, 1, memory + 8, 1));
        });
        caught("dead or foreign handle", |[stream, _], _| {
            cu!(cuStreamDestroy_v2(stream));
            cu!(cuStreamQuery(stream));
        });
        caught("dead or foreign handle", |[stream, _], _| {
            cu!(cuDevicePrimaryCtxReset_v2(0));
            cu!(cuDevicePrimaryCtxRetain(_, 0));
            cu!(cuStreamDestroy_v2(stream));
        });
        caught("dead or foreign handle", |[stream, _], _| cu!(cuEventQuery(stream)));
        caught("foreign memory", |_, memory| {
            cu!(cuCtxCreate_v2(_, 0, 1));
            cu!(cuMemsetD8Async(memory, 0, 16, 0));
        });
        caught("out of range", |[stream, _], memory| cu!(cuMemsetD8Async(memory + 1, 0, 16, stream)));
        caught("use after free", |[stream, _], memory| {
            cu!(cuMemFreeAsync(memory, stream));
            cu!(cuMemsetD8Async(memory, 0, 16, stream));
        });
        caught("unordered access", |[first, second], memory| {
            cu!(cuMemcpyAsync(memory, memory + 8, 8, first));
            cu!(cuMemsetD8Async(memory + 15, 0, 1, second));
        });
        caught("unordered access", |[first, second], memory| {
            let event = cu!(cuEventCreate(_, 2));
            cu!(cuEventRecord(event, first));
            cu!(cuMemsetD8Async(memory, 0, 16, first));
            cu!(cuStreamWaitEvent(second, event, 0));
            cu!(cuMemFreeAsync(memory, second));
        });
        caught("unordered access", |streams, memory| {
            let handle = cu!(cublasCreate_v2(_));
            for (stream, start) in streams.into_iter().zip([memory, memory + 8]) {
                cu!(cublasSetStream_v2(handle, stream));
                cu!(cublasSaxpy_v2_64(handle, 1, &1f32, start, 1, start + 4, 1));
            }
        });
        caught("leak: Event", |_, _| {
            let context = Context::primary(1);
            context.push();
            cu!(cuEventCreate(_, 0));
        });
        caught("while a capture is open", |[stream, _], _| {
            cu!(cuStreamBeginCapture_v2(stream, 2));
            cu!(cufftDestroy(cu!(cufftCreate(_))));
        });
        caught("released more often", |_, _| cu!(cuDevicePrimaryCtxRelease_v2(1)));
        caught("called from a host function", |[stream, _], _| {
            extern "C" fn call_back(_: usize) {
                foreign::current();
            }
            cu!(cuLaunchHostFunc(stream, call_back as *const (), 0));
            cu!(cuStreamSynchronize(stream));
        });
    }
}

pub fn a_missing_wait_gives_a_wrong_answer() {
    simulator::attach(Config::with_devices(1));
    assert!(foreign::has_device());
    let (stream, mut bytes) = (primary_stream(), [0u8; 4]);
    let bytes = &raw mut bytes;
    // SAFETY: the simulator writes the bytes only during our calls.
    unsafe {
        cu!(cuMemHostRegister_v2(bytes, 4, 3));
        cu!(cuMemsetD8Async(bytes, 1, 4, stream));
        assert_eq!(*bytes, [0; 4]);
        cu!(cuStreamSynchronize(stream));
        assert_eq!(*bytes, [1; 4]);
    }
}

pub fn faults_come_on_request() {
    let sim = simulator::attach(Config { memory: 1000, ..Config::with_devices(1) });
    assert!(foreign::has_device());
    let stream = primary_stream();
    // SAFETY: each call writes at most one handle.
    unsafe {
        let allocate = || status!(cuMemAlloc_v2(&mut 0usize, 400));
        sim.fail_call(1, Fault::OutOfMemory);
        assert_eq!([allocate(), allocate(), allocate(), allocate()], [0, 2, 0, 2]);
        assert_eq!(sim.disarm(), Some("cuMemAlloc_v2"));
        assert_eq!(sim.live().len(), 3, "a stream and two allocations");
        sim.fail_call(0, Fault::OutOfMemory);
        assert_eq!(status!(cublasCreate_v2(&mut 0usize)), 3);
        sim.illegal_access(0);
        assert_eq!([status!(cuStreamSynchronize(stream)), allocate()], [700, 700]);
    }
}
