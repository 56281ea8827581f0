//! Users' OpenCL C.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use ocl_core::ffi::{CL_KERNEL_NUM_ARGS, CL_PROGRAM_BUILD_LOG, CL_PROGRAM_KERNEL_NAMES};
use parking_lot::Mutex;

use super::{Context, Handle, Stream, call, query};
use crate::error::{Error, Result, error};

pub(crate) struct Program(Handle);

impl Program {
    pub fn build(context: &Context, source: &CStr, options: &CStr) -> Result<Self> {
        let device = context.device();
        // SAFETY: the context and its device are live, both texts end with a zero, and the new reference is ours.
        unsafe {
            let raw = call!(make clCreateProgramWithSource(context.raw(), 1, &source.as_ptr(), null()))?;
            let program = Self(Handle::own(Handle::PROGRAM, raw));
            call!(clBuildProgram(raw, 1, &device, options.as_ptr(), None, null_mut())).map_err(|failure| {
                let log = query!(clGetProgramBuildInfo(raw, device, CL_PROGRAM_BUILD_LOG) as text).unwrap_or_default();
                Error::new(failure.kind(), format!("{failure}:\n{log}"))
                    .with_vendor_code(failure.vendor_code().unwrap_or(0))
            })?;
            Ok(program)
        }
    }

    pub fn kernel(&self, name: &CStr) -> Result<Kernel> {
        // SAFETY: the program is live and built, and the new reference is ours.
        unsafe {
            let raw = call!(make clCreateKernel(self.0.raw(), name.as_ptr())).map_err(|failure| {
                let names = query!(clGetProgramInfo(self.0.raw(), CL_PROGRAM_KERNEL_NAMES) as text).unwrap_or_default();
                error!(InvalidArgument, "there is no kernel {name:?} among `{names}`: {failure}")
            })?;
            let handle = Mutex::new(Handle::own(Handle::KERNEL, raw));
            Ok(Kernel { handle, parameters: query!(clGetKernelInfo(raw, CL_KERNEL_NUM_ARGS) as u32)? as usize })
        }
    }
}

pub(crate) struct Kernel {
    /// The arguments are part of the object, so it is locked from the first of them until the launch.
    handle: Mutex<Handle>,
    pub parameters: usize,
}

impl Kernel {
    /// Each argument is its size and its bytes, which are null for local memory.
    ///
    /// # Safety
    ///
    /// The arguments suit the kernel, `group` is as long as `items`, and the kernel is sound with them.
    #[inline]
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        items: &[usize],
        group: Option<&[usize]>,
        arguments: impl Iterator<Item = (usize, *const u8)>,
    ) -> Result<()> {
        let (kernel, group) = (self.handle.lock(), group.map_or(null(), <[_]>::as_ptr));
        // SAFETY: the caller's promise. The driver copies each argument.
        unsafe {
            for ((size, bytes), index) in arguments.zip(0..) {
                call!(clSetKernelArg(kernel.raw(), index, size, bytes.cast())).map_err(|failure| {
                    error!(InvalidArgument, "argument {index} does not suit the kernel: {failure}")
                })?;
            }
            let dimensions = items.len() as u32;
            call!(clEnqueueNDRangeKernel(
                stream.raw(),
                kernel.raw(),
                dimensions,
                null(),
                items.as_ptr(),
                group,
                0,
                null(),
                null_mut()
            ))
        }
    }
}
