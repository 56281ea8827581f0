//! The driver's behaviour that the product relies on. Statuses are `CUresult`s.

use std::sync::atomic::{AtomicBool, Ordering};

use cuda_sim::Config;
use interop_tests::rig::foreign::{self, Context};
use interop_tests::rig::{self, isolated};
use interop_tests::{cu, status};

use crate::{download, observe, primary_stream, upload};

const MIB: usize = 1 << 20;

pub fn before_initialisation() {
    rig::simulate(Config::with_devices(2));
    // SAFETY: every pointer is to a local that is large enough.
    unsafe {
        assert_eq!(status!(cuDeviceGetCount(&mut 0)), 3);
        assert!(cu!(cuDriverGetVersion(_)) >= 12000);
        let mut name = std::ptr::null();
        cu!(cuGetErrorName(201, &mut name));
        assert_eq!(std::ffi::CStr::from_ptr(name), c"CUDA_ERROR_INVALID_CONTEXT");
        assert_eq!(status!(cuGetErrorName(12345, &mut name)), 1);
    }
}

pub fn context_stack() {
    // SAFETY: every pointer is to a local that is large enough, and every handle is live.
    observe(|| unsafe {
        expect!(status!(cuDeviceGet(&mut 0, 99)), 101);
        expect!(foreign::current(), 0);
        expect!(status!(cuCtxGetId(0, &mut 0u64)), 201);
        expect!(status!(cuCtxGetDevice(&mut 0)), 201);
        expect!(status!(cuCtxPopCurrent_v2(&mut 0usize)), 201);
        expect!(status!(cuMemAlloc_v2(&mut 0usize, 256)), 201);
        expect!(status!(cuStreamCreateWithPriority(&mut 0usize, 1, 0)), 201);

        let primary = Context::primary(0);
        expect!(foreign::current(), 0);
        let created = cu!(cuCtxCreate_v2(_, 0, 0));
        expect!(foreign::stack() == [created], true);
        expect!(cu!(cuCtxGetId(0, _)) == cu!(cuCtxGetId(created, _)), true);
        expect!(cu!(cuCtxGetId(0, _)) == cu!(cuCtxGetId(primary.raw(), _)), false);
        primary.push();
        primary.push();
        cu!(cuCtxSetCurrent(created));
        expect!(foreign::stack() == [created, primary.raw(), created], true);
        cu!(cuCtxSetCurrent(0));
        expect!(foreign::stack() == [created, primary.raw()], true);
        expect!(std::thread::spawn(foreign::current).join().unwrap(), 0);
        foreign::pop();
        cu!(cuCtxDestroy_v2(created));
        expect!(foreign::current(), 0);
    });
}

pub fn primary_context() {
    // SAFETY: as in `context_stack`.
    observe(|| unsafe {
        cu!(cuDeviceTotalMem_v2(_, 0));
        expect!(foreign::primary_is_active(0), false);
        let (first, second) = (Context::primary(0), Context::primary(0));
        let (raw, id) = (first.raw(), cu!(cuCtxGetId(first.raw(), _)));
        expect!(second.raw() == raw, true);
        first.set();
        drop(first);
        expect!(foreign::primary_is_active(0), true);
        drop(second);
        expect!(foreign::primary_is_active(0), false);
        expect!(foreign::current() == raw, true);
        expect!(status!(cuCtxGetId(0, &mut 0u64)), 709);
        let again = Context::primary(0);
        expect!(again.raw() == raw, true);
        expect!(cu!(cuCtxGetId(0, _)) == id, false);
    });
}

/// Tears down this process's primary context, and nothing else on the card.
pub fn reset_of_own_context() {
    // SAFETY: as in `context_stack`; nothing made before the reset is used after it, but for the pool and its memory.
    observe(|| unsafe {
        let (stream, pool) = (primary_stream(), pool());
        let (raw, id) = (foreign::current(), cu!(cuCtxGetId(0, _)));
        let pooled = cu!(cuMemAllocFromPoolAsync(_, MIB, pool, stream));
        let pages = pages();
        cu!(cuMemHostRegister_v2(pages, MIB, 3));
        cu!(cuStreamSynchronize(stream));

        cu!(cuDevicePrimaryCtxReset_v2(0));
        expect!(foreign::primary_is_active(0), false);
        expect!(foreign::current() == raw, true);
        expect!(status!(cuCtxGetId(0, &mut 0u64)), 709);
        expect!(status!(cuMemAlloc_v2(&mut 0usize, 256)), 709);
        expect!(status!(cuCtxPushCurrent_v2(raw)), 0);
        expect!(status!(cuCtxGetId(0, &mut 0u64)), 709);
        expect!(status!(cuCtxPopCurrent_v2(&mut 0usize)), 0);

        expect!(cu!(cuDevicePrimaryCtxRetain(_, 0)) == raw, true);
        expect!(cu!(cuCtxGetId(0, _)) == id, false);
        expect!(status!(cuMemHostUnregister(pages)), 713);
        // The retain from before the reset still counts.
        cu!(cuDevicePrimaryCtxRelease_v2(0));
        expect!(foreign::primary_is_active(0), true);
        // Pools belong to the device.
        expect!(cu!(cuMemPoolGetAttribute(pool, 7, _)), MIB);
        expect!(status!(cuMemFree_v2(pooled)), 0);
        expect!(status!(cuMemPoolDestroy(pool)), 0);
    });
}

pub fn fork() {
    observe(|| {
        primary_stream();
        // SAFETY: as in `context_stack`.
        let child = isolated(|| unsafe { println!("{} {}", status!(cuInit(0)), status!(cuCtxGetId(0, &mut 0u64))) });
        expect!(child.as_deref(), Ok("3 3\n"));
    });
}

pub fn streams_and_events() {
    static OPEN: AtomicBool = AtomicBool::new(false);
    extern "C" fn gate(_: usize) {
        while !OPEN.load(Ordering::Acquire) {
            std::thread::yield_now();
        }
    }
    // SAFETY: as in `context_stack`.
    observe(|| unsafe {
        let (producer, consumer) = (primary_stream(), primary_stream());
        let (timed, untimed) = (cu!(cuEventCreate(_, 0)), cu!(cuEventCreate(_, 2)));
        let memory = upload(producer, &[0u8; 4]);
        expect!(cu!(cuStreamGetCtx(producer, _)) == foreign::current(), true);
        expect!(status!(cuStreamQuery(producer)), 0);
        expect!(status!(cuEventQuery(timed)), 0);
        expect!(status!(cuEventElapsedTime(&mut 0f32, timed, timed)), 400);

        cu!(cuLaunchHostFunc(producer, gate as *const (), 0));
        cu!(cuMemsetD8Async(memory, 7, 4, producer));
        cu!(cuEventRecord(timed, producer));
        cu!(cuEventRecord(untimed, producer));
        cu!(cuStreamWaitEvent(consumer, untimed, 0));
        expect!(status!(cuStreamQuery(producer)), 600);
        expect!(status!(cuEventQuery(timed)), 600);
        expect!(status!(cuEventElapsedTime(&mut 0f32, timed, timed)), 600);
        // A wait keeps the record that it was given, and work outlives its stream's handle.
        cu!(cuEventRecord(untimed, primary_stream()));
        cu!(cuStreamDestroy_v2(producer));
        cu!(cuMemsetD8Async(memory, 9, 1, consumer));
        expect!(status!(cuStreamQuery(consumer)), 600);

        OPEN.store(true, Ordering::Release);
        expect!(download::<u8, 4>(consumer, memory), [9, 7, 7, 7]);
        expect!(status!(cuEventQuery(timed)), 0);
        expect!(status!(cuEventElapsedTime(&mut 0f32, timed, timed)), 0);
        expect!(status!(cuEventElapsedTime(&mut 0f32, timed, untimed)), 400);
    });
}

/// A pool on device 0 that keeps what is freed.
fn pool() -> usize {
    let mut properties = [0u32; 22];
    (properties[0], properties[2]) = (1, 1); // pinned, on a device
    // SAFETY: `properties` has the size and layout of `CUmemPoolProps`.
    unsafe {
        let pool = cu!(cuMemPoolCreate(_, &properties));
        cu!(cuMemPoolSetAttribute(pool, 4, &u64::MAX));
        pool
    }
}

/// A MiB of zeros on a page boundary, which is never freed.
fn pages() -> usize {
    static KEPT: std::sync::Mutex<Vec<Vec<u8>>> = std::sync::Mutex::new(Vec::new());
    (KEPT.lock().unwrap().push_mut(vec![0; 2 * MIB]).as_mut_ptr() as usize).next_multiple_of(1 << 16)
}

pub fn pools() {
    // SAFETY: as in `context_stack`.
    observe(|| unsafe {
        let (stream, pool) = (primary_stream(), pool());
        let (reserved, used) = (|| cu!(cuMemPoolGetAttribute(pool, 5, _)), || cu!(cuMemPoolGetAttribute(pool, 7, _)));
        expect!(status!(cuMemAlloc_v2(&mut 0usize, 0)), 1);
        expect!(status!(cuMemAlloc_v2(&mut 0usize, 1usize << 42)), 2);
        let memory = cu!(cuMemAllocFromPoolAsync(_, MIB, pool, stream));
        expect!(memory % 256, 0);
        expect!(used(), MIB);
        expect!(cu!(cuPointerGetAttribute(_, 1, memory)), 0);
        expect!(cu!(cuPointerGetAttribute(_, 2, memory + 5)), 2);
        cu!(cuMemFreeAsync(memory, stream));
        cu!(cuStreamSynchronize(stream));
        expect!(used(), 0);
        expect!(reserved(), MIB..);
        cu!(cuMemPoolTrimTo(pool, 0));
        expect!(reserved(), 0);

        // Memory outlives its pool's handle.
        let memory = cu!(cuMemAllocFromPoolAsync(_, 4, pool, stream));
        cu!(cuMemPoolDestroy(pool));
        cu!(cuMemsetD8Async(memory, 3, 4, stream));
        expect!(download::<u8, 4>(stream, memory), [3, 3, 3, 3]);
        expect!(status!(cuMemFreeAsync(memory, stream)), 0);
    });
}

pub fn pinned_memory() {
    // SAFETY: as in `context_stack`; the pages are read only once the stream is idle.
    observe(|| unsafe {
        let (stream, pages) = (primary_stream(), pages());
        expect!(status!(cuPointerGetAttribute(&mut 0usize, 2, pages)), 1);
        expect!(status!(cuMemHostUnregister(pages)), 713);
        cu!(cuMemHostRegister_v2(pages, MIB, 3));
        expect!(status!(cuMemHostRegister_v2(pages, MIB, 3)), 712);
        expect!(cu!(cuPointerGetAttribute(_, 2, pages)), 1);
        cu!(cuMemsetD8Async(cu!(cuMemHostGetDevicePointer_v2(_, pages, 0)), 5, 2, stream));

        // Two rows of two bytes, from a pitch of 3 to a pitch of 4, by unified addresses.
        let source = upload(stream, &[1u8, 2, 0, 3, 4]);
        let copy = |pitch| [0, 0, 4, 0, source, 0, pitch, 2, 0, 4, 0, pages, 0, 4, 2, 2];
        cu!(cuMemcpy2DAsync_v2(&copy(3), stream));
        expect!(status!(cuMemcpy2DAsync_v2(&copy(1), stream)), 1);
        cu!(cuStreamSynchronize(stream));
        expect!(*(pages as *const [u8; 8]), [5, 5, 1, 2, 0, 0, 3, 4]);
        expect!(status!(cuMemHostUnregister(pages)), 0);
    });
}

pub fn two_contexts() {
    // SAFETY: as in `context_stack`.
    observe(|| unsafe {
        let (first_stream, first) = (primary_stream(), foreign::current());
        let (source, event) = (upload(first_stream, &[0u8; 4]), cu!(cuEventCreate(_, 2)));
        cu!(cuMemsetD8Async(source, 8, 4, first_stream));
        cu!(cuEventRecord(event, first_stream));

        let second = cu!(cuCtxCreate_v2(_, 0, 0));
        let stream = cu!(cuStreamCreateWithPriority(_, 1, 0));
        let target = upload(stream, &[0u8; 4]);
        expect!(cu!(cuStreamGetCtx(first_stream, _)) == first, true);
        expect!(cu!(cuPointerGetAttribute(_, 1, source)) == first, true);
        expect!(cu!(cuDeviceCanAccessPeer(_, 0, 0)), 0);
        cu!(cuStreamWaitEvent(stream, event, 0));
        cu!(cuMemcpyPeerAsync(target, second, source, first, 2, stream));
        cu!(cuMemcpyAsync(target + 2, source, 1, stream));
        expect!(download::<u8, 4>(stream, target), [8, 8, 8, 0]);
        expect!(status!(cuEventQuery(event)), 0);
    });
}

pub fn capture() {
    const RELAXED: i32 = 2;
    // SAFETY: as in `context_stack`.
    observe(|| unsafe {
        let (recorder, stream) = (primary_stream(), primary_stream());
        let memory = upload(stream, &[0u8; 2]);
        expect!(status!(cuStreamEndCapture(recorder, &mut 0usize)), 401);
        cu!(cuStreamBeginCapture_v2(recorder, RELAXED));
        expect!(cu!(cuStreamIsCapturing(recorder, _)), 1);
        cu!(cuMemsetD8Async(memory, 6, 2, recorder));
        expect!(status!(cuStreamSynchronize(stream)), 0);
        let graph = cu!(cuStreamEndCapture(recorder, _));
        let executable = cu!(cuGraphInstantiateWithFlags(_, graph, 0));
        cu!(cuGraphDestroy(graph));
        expect!(download::<u8, 2>(stream, memory), [0, 0]);
        cu!(cuGraphLaunch(executable, stream));
        cu!(cuGraphExecDestroy(executable));
        expect!(download::<u8, 2>(stream, memory), [6, 6]);

        cu!(cuStreamBeginCapture_v2(recorder, RELAXED));
        expect!(status!(cuStreamSynchronize(recorder)), 900);
        expect!(cu!(cuStreamIsCapturing(recorder, _)), 2);
        expect!(status!(cuMemsetD8Async(memory, 1, 2, recorder)), 901);
        expect!(status!(cuStreamEndCapture(recorder, &mut 0usize)), 901);
        expect!(status!(cuStreamSynchronize(recorder)), 0);
    });
}
