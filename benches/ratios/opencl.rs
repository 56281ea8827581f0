//! The OpenCL back end beside CLBlast and the driver, called directly on a command queue of their own.

use std::ptr::{null, null_mut};

use syclone::opencl::ocl_core::ffi::*;
use syclone::opencl::{self, Launch, Program};
use syclone::{Buffer, Device, Matrix, Queue, blas};

use crate::Result;
use crate::report::{Report, burst};

const SOURCE: &std::ffi::CStr = c"kernel void scale(global float* x, float by) { x[get_global_id(0)] *= by; }";

#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    i32, i32, i32, usize, usize, usize, f32, cl_mem, usize, usize, cl_mem, usize, usize, f32, cl_mem, usize, usize,
    *const cl_command_queue, *mut cl_event,
) -> i32;

fn memory(queue: &Queue, buffer: &Buffer<f32>) -> Result<cl_mem> {
    let memory = opencl::submit(queue, buffer.read(), |native, lent| native.memory(&lent))?.0;
    Ok(queue.wait().map(|()| memory)?)
}

fn gemm(report: &mut Report, queue: &Queue, raw: cl_command_queue) -> Result {
    const N: usize = 1024;
    let clblast = syclone::libraries().into_iter().find(|library| library.name == "CLBlast").ok_or("no CLBlast")?;
    let a = Matrix::from_col_major(queue, [N, N], &(0..N * N).map(|i| (i % 7) as f32).collect::<Vec<_>>())?;
    let mut c = Matrix::zeros(queue, [N, N])?;
    let (from, to) = (memory(queue, a.buffer())?, memory(queue, c.buffer())?);
    // SAFETY: this is CLBlast's signature, each matrix is N by N, and the two sides take turns and wait.
    unsafe {
        let library = libloading::Library::new(clblast.found?.path.ok_or("CLBlast has no file")?)?;
        let sgemm = library.get::<Sgemm>("CLBlastSgemm")?;
        let call = || {
            assert_eq!(sgemm(102, 111, 111, N, N, N, 1.0, from, 0, N, from, 0, N, 0.0, to, 0, N, &raw, null_mut()), 0)
        };
        report.compare(
            "OpenCL f32 gemm, 1024",
            &mut || burst(2, || blas::gemm(queue, 1.0, &a, &a, 0.0, &mut c).unwrap(), || queue.wait().unwrap()),
            &mut [("CLBlast", Some(0.95), &mut || burst(2, call, || assert_eq!(clFinish(raw), 0)))],
        );
    }
    Ok(())
}

fn small_kernel(report: &mut Report, queue: &Queue, raw: cl_command_queue) -> Result {
    const LEN: usize = 1024;
    let (device, mut x) = (queue.device(), Buffer::from_slice(queue, &[1.0f32; LEN])?);
    let (ours, memory) = (Program::compile(device, SOURCE.to_str()?, &[])?.kernel("scale")?, memory(queue, &x)?);
    // SAFETY: the kernel touches the `LEN` elements of `x`, and the two sides take turns and wait.
    unsafe {
        let program =
            clCreateProgramWithSource(opencl::native_context(device)?, 1, &SOURCE.as_ptr(), null(), null_mut());
        assert_eq!(clBuildProgram(program, 0, null(), null(), None, null_mut()), 0);
        let kernel = clCreateKernel(program, c"scale".as_ptr(), null_mut());
        let call = || {
            clSetKernelArg(kernel, 0, size_of::<cl_mem>(), (&raw const memory).cast());
            clSetKernelArg(kernel, 1, size_of::<f32>(), std::ptr::from_ref(&1.0f32).cast());
            assert_eq!(clEnqueueNDRangeKernel(raw, kernel, 1, null(), &LEN, null(), 0, null(), null_mut()), 0);
        };
        let mut launch = || ours.launch(queue, Launch::new([LEN]), &[&x.write(), &1.0f32]).unwrap();
        report.compare(
            "OpenCL user's kernel, 1024",
            &mut || burst(200, &mut launch, || queue.wait().unwrap()),
            &mut [("clEnqueueNDRangeKernel", Some(0.9), &mut || burst(200, call, || assert_eq!(clFinish(raw), 0)))],
        );
        assert_eq!([clReleaseKernel(kernel), clReleaseProgram(program)], [0; 2]);
    }
    Ok(())
}

pub fn run(report: &mut Report, device: &Device) -> Result {
    println!("OpenCL: {device}");
    let queue = Queue::new(device)?;
    // SAFETY: the context and the device are live.
    let raw =
        unsafe { clCreateCommandQueue(opencl::native_context(device)?, opencl::native_device(device)?, 0, null_mut()) };
    small_kernel(report, &queue, raw)?;
    gemm(report, &queue, raw)?;
    // SAFETY: the queue is ours, and idle.
    assert_eq!(unsafe { clReleaseCommandQueue(raw) }, 0);
    Ok(())
}
