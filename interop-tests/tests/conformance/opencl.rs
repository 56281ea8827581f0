//! Users' kernels, native handles and routes on OpenCL devices.

use std::ptr::{null, null_mut};

use syclone::opencl::ocl_core::ffi::*;
use syclone::opencl::{self, Kernel, Launch, Local, Program};
use syclone::{Backend, Buffer, Device, ErrorKind, Graph, Matrix, MemoryKind, Queue, Result, Route, blas, vm};

use crate::support::{Suite, assert_fails, cases, delay, on_threads};

pub fn register(suite: &mut Suite) {
    cases!(suite if is_opencl: kernels_are_ordered, threads_share_a_kernel, kernel_errors, routes_are_told_and_forbidden);
    cases!(suite if is_opencl: a_borrowed_context_queue_and_memory_survive, events_pass_both_ways);
    cases!(suite if is_opencl: a_buffer_visits_every_device);
}

fn is_opencl(device: &Device) -> bool {
    device.backend() == Backend::OpenCl
}

/// Reverses each pair of `x` through local memory, and adds it to `y` with a factor.
fn add_swapped(queue: &Queue) -> Result<Kernel> {
    const SOURCE: &str =
        "\u{feff}kernel void add_swapped(global const int* x, global int* y, int by, local int* pair) {\r
        pair[get_local_id(0)] = x[get_global_id(0)];\r
        barrier(CLK_LOCAL_MEM_FENCE);\r
        y[get_global_id(0)] += by * pair[LAST - get_local_id(0)];\r
    }";
    Program::compile(queue.device(), SOURCE, &["-DLAST=1"])?.kernel("add_swapped")
}

fn launch(kernel: &Kernel, queue: &Queue, x: &Buffer<i32>, y: &mut Buffer<i32>, by: i32) -> Result<()> {
    // SAFETY: each caller's buffers are equally long.
    unsafe { kernel.launch(queue, Launch::new([x.len()]).group([2]), &[&x.read(), &y.write(), &by, &Local(8)]) }
}

fn kernels_are_ordered(queue: &Queue) -> Result<()> {
    let (kernel, other) = (add_swapped(queue)?, Queue::new(queue.device())?);
    let (x, mut y, mut z) =
        (Buffer::from_slice(queue, &[1, 2, 3, 4])?, Buffer::zeros(queue, 4)?, Buffer::zeros(queue, 4)?);
    delay(queue)?;
    launch(&kernel, queue, &x, &mut y, 10)?;
    launch(&kernel, &other, &y, &mut z, 2)?;
    launch(&kernel, queue, &Buffer::zeros(queue, 0)?, &mut Buffer::zeros(queue, 0)?, 1)?;
    drop((kernel, x, y));
    assert_eq!(z.to_vec(&other)?, [20, 40, 60, 80]);
    Ok(())
}

fn threads_share_a_kernel(queue: &Queue) -> Result<()> {
    let (kernel, x) = (add_swapped(queue)?, Buffer::from_slice(queue, &[1, 2])?);
    on_threads(4, |index| {
        let (queue, by) = (Queue::new(queue.device())?, index as i32);
        let mut y = Buffer::zeros(&queue, 2)?;
        (0..100).try_for_each(|_| launch(&kernel, &queue, &x, &mut y, by))?;
        assert_eq!(y.to_vec(&queue)?, [200 * by, 100 * by]);
        Ok(())
    })
}

fn kernel_errors(queue: &Queue) -> Result<()> {
    let compile = |source| Program::compile(queue.device(), source, &[]);
    assert_fails(compile("kernel void f() { no_such_name = 1; }"), ErrorKind::Compilation, "no_such_name");
    assert_fails(compile("kernel void only() {}")?.kernel("other"), ErrorKind::InvalidArgument, "only");
    assert_fails(Program::compile(&Device::host(), "", &[]), ErrorKind::WrongDevice, "not an OpenCL device");

    let (kernel, x, mut y) = (add_swapped(queue)?, Buffer::from_slice(queue, &[1, 2])?, Buffer::zeros(queue, 2)?);
    let (pinned, pair) = (Buffer::zeros_in(queue, 2, MemoryKind::Pinned)?, Launch::new([2]));
    // SAFETY: each launch is refused.
    unsafe {
        let refused = |result, words| assert_fails(result, ErrorKind::InvalidArgument, words);
        refused(kernel.launch(queue, pair, &[&x.read()]), "takes 4 arguments");
        refused(kernel.launch(queue, pair, &[&x.read(), &y.write(), &1u64, &Local(8)]), "argument 2");
        refused(kernel.launch(queue, pair, &[&x.slice(1..)?.read(), &y.write(), &1, &Local(8)]), "4 bytes into");
        refused(kernel.launch(queue, pair.group([0]), &[&x.read(), &y.write(), &1, &Local(8)]), "do not divide");
    }
    assert_fails(launch(&kernel, queue, &pinned, &mut y, 1), ErrorKind::Unsupported, "pinned");
    assert_fails(Graph::record(queue, |q| launch(&kernel, q, &x, &mut y, 1)), ErrorKind::InvalidState, "cannot record");
    launch(&kernel, queue, &x, &mut y, 1)?;
    assert_eq!(y.to_vec(queue)?, [2, 1]);
    Ok(())
}

fn routes_are_told_and_forbidden(queue: &Queue) -> Result<()> {
    let strict = Queue::builder(queue.device()).forbid_host_route().build()?;
    let (a, mut c) = (Matrix::from_row_major(queue, [2, 2], &[1.0f32, 2.0, 3.0, 4.0])?, Matrix::zeros(queue, [2, 2])?);
    assert_fails(vm::sqrt(&strict, &a, &mut c), ErrorKind::Unsupported, "forbids");
    vm::sqrt(queue, &a, &mut c)?;
    assert_eq!(queue.last_route()?, Route::Host);
    let has_clblast = syclone::libraries().iter().any(|library| library.name == "CLBlast" && library.found.is_ok());
    assert_eq!(blas::gemm(&strict, 1.0, &a, &a, 0.0, &mut c).is_ok(), has_clblast);
    blas::gemm(queue, 1.0, &a, &a, 0.0, &mut c)?;
    assert_eq!(queue.last_route()?, if has_clblast { Route::Native } else { Route::Host });
    assert_eq!(c.to_row_major_vec(queue)?, [7.0, 10.0, 15.0, 22.0]);
    Ok(())
}

fn a_borrowed_context_queue_and_memory_survive(queue: &Queue) -> Result<()> {
    let (id, mut values) = (opencl::native_device(queue.device())?, [1, 2, 3, 4]);
    // SAFETY: each handle is used between its creation and its release, and the memory holds four `int`s.
    unsafe {
        let context = clCreateContext(null(), 1, &id, None, null_mut(), null_mut());
        let raw = clCreateCommandQueue(context, id, 0, null_mut());
        let memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 16, values.as_mut_ptr().cast(), null_mut());
        assert_fails(opencl::borrow_queue(queue.device(), raw), ErrorKind::WrongDevice, "another context");
        assert_fails(opencl::borrow_memory::<i32>(queue, memory, 4), ErrorKind::WrongDevice, "another context");
        assert_fails(opencl::borrow_queue(queue.device(), null_mut()), ErrorKind::Vendor, "CL_INVALID_COMMAND_QUEUE");

        let device = opencl::borrow_context(context, id)?;
        let theirs = opencl::borrow_queue(&device, raw)?;
        assert_fails(opencl::borrow_memory::<i32>(&theirs, memory, 5), ErrorKind::InvalidArgument, "has 16");
        let mut x = opencl::borrow_memory::<i32>(&theirs, memory, 4)?;
        delay(&theirs)?;
        syclone::fill(&theirs, 9, &mut x.slice_mut(2..)?)?;
        drop((x, theirs));
        assert_eq!(
            clEnqueueReadBuffer(raw, memory, CL_TRUE, 0, 16, values.as_mut_ptr().cast(), 0, null(), null_mut()),
            0
        );
        assert_eq!(values, [1, 2, 9, 9]);

        assert_eq!((opencl::native_context(&device)?, clReleaseContext(context)), (context, 0));
        let adopted = opencl::adopt_queue(&device, raw)?;
        assert_eq!(opencl::submit(&adopted, (), |native, ()| Ok(native.queue()))?, raw);
        assert_eq!(opencl::adopt_memory::<i32>(&adopted, memory, 3)?.to_vec(&adopted)?, [1, 2, 9]);
    }
    Ok(())
}

fn events_pass_both_ways(queue: &Queue) -> Result<()> {
    // SAFETY: the user event is live until it is released, and `done` keeps its own.
    unsafe {
        let gate = clCreateUserEvent(opencl::native_context(queue.device())?, null_mut());
        queue.wait_for(&opencl::borrow_event(queue.device(), gate)?)?;
        let done = queue.record()?;
        assert!(!done.is_complete()?);
        let opened = [clSetUserEventStatus(gate, CL_COMPLETE), clWaitForEvents(1, &opencl::native_event(&done)?)];
        assert_eq!((opened, clReleaseEvent(gate), done.is_complete()?), ([0; 2], 0, true));
    }
    Ok(())
}

/// Each stop adds to the buffer late, so a copy that did not wait would miss it.
fn a_buffer_visits_every_device(queue: &Queue) -> Result<()> {
    const LEN: usize = 1 << 18;
    let (mut x, mut expected) = (Buffer::from_slice(queue, &vec![1.0f32; LEN])?, 1.0);
    let ones = Buffer::from_slice(queue, &vec![1.0f32; LEN])?;
    for device in Device::all()? {
        let there = Queue::new(&device)?;
        let (mut visitor, twos) = (Buffer::zeros(&there, LEN)?, Buffer::from_slice(&there, &vec![2.0f32; LEN])?);
        delay(queue)?;
        blas::axpy(queue, 1.0, &ones, &mut x)?;
        syclone::copy(&there, &x, &mut visitor)?;
        delay(&there)?;
        blas::axpy(&there, 1.0, &twos, &mut visitor)?;
        syclone::copy(queue, &visitor, &mut x)?;
        expected += 3.0;
    }
    assert!(x.to_vec(queue)? == vec![expected; LEN]);
    Ok(())
}
