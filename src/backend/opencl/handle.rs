//! Calls into the driver, and counted references to its objects.
//!
//! ocl-core's declarations are used but not its owning types, which panic when a release fails.

use std::ffi::c_void;
use std::ptr::null_mut;

use num_traits::FromPrimitive;
use ocl_core::{Status, ffi};

use crate::error::{Error, ErrorKind, OrReport, Result};

/// The error for a status other than success.
#[cold]
pub(crate) fn failure(function: &str, code: i32) -> Error {
    let kind = match code {
        ffi::CL_MEM_OBJECT_ALLOCATION_FAILURE | ffi::CL_OUT_OF_HOST_MEMORY => ErrorKind::OutOfMemory,
        ffi::CL_DEVICE_NOT_AVAILABLE | ffi::CL_DEVICE_NOT_FOUND => ErrorKind::DeviceUnavailable,
        ffi::CL_BUILD_PROGRAM_FAILURE | ffi::CL_INVALID_BUILD_OPTIONS => ErrorKind::Compilation,
        ffi::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => ErrorKind::DeviceFault,
        // From an unknown kernel name to a bad work size.
        ffi::CL_INVALID_GLOBAL_OFFSET..=ffi::CL_INVALID_KERNEL_NAME => ErrorKind::InvalidArgument,
        _ => ErrorKind::Vendor,
    };
    let name = Status::from_i32(code).map_or_default(|status| format!(", {status:?}"));
    Error::new(kind, format!("{function} returned {code}{name}")).with_vendor_code(code)
}

#[inline]
pub(crate) fn succeeded(function: &str, code: i32) -> Result<()> {
    if code == ffi::CL_SUCCESS { Ok(()) } else { Err(failure(function, code)) }
}

/// Calls a driver function, and gives `Result<()>`. With `make`, the function's last parameter is left out, and takes
/// the status of the pointer that it returns.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::opencl::handle::succeeded(stringify!($name), ocl_core::ffi::$name($($argument),*))
    };
    (make $name:ident($($argument:expr),* $(,)?)) => {{
        let mut status = 0;
        let made = ocl_core::ffi::$name($($argument,)* &mut status);
        $crate::backend::opencl::handle::succeeded(stringify!($name), status).map(|()| made)
    }};
}

/// Reads one property through a `clGet…Info` function: as plain data, or with `text` as a string.
macro_rules! query {
    ($name:ident($($argument:expr),+) as text) => {
        $crate::backend::opencl::handle::text(|size, value, needed| {
            $crate::backend::opencl::call!($name($($argument,)+ size, value, needed))
        })
    };
    ($name:ident($($argument:expr),+) as $ty:ty) => {{
        let mut value: $ty = bytemuck::Zeroable::zeroed();
        $crate::backend::opencl::call!($name($($argument,)+ size_of::<$ty>(), (&raw mut value).cast(), std::ptr::null_mut()))
            .map(|()| value)
    }};
}

pub(crate) use {call, query};

type Count = unsafe extern "system" fn(*mut c_void) -> i32;

/// The functions that retain and release one sort of object.
#[derive(Clone, Copy)]
pub(crate) struct Sort(Count, Count);

/// One reference to an object of the driver's, given up on drop.
pub(crate) struct Handle {
    raw: *mut c_void,
    sort: Sort,
}

// SAFETY: OpenCL's functions are thread-safe, but for setting a kernel's arguments, which `Kernel` does under a lock.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub const CONTEXT: Sort = Sort(ffi::clRetainContext, ffi::clReleaseContext);
    pub const QUEUE: Sort = Sort(ffi::clRetainCommandQueue, ffi::clReleaseCommandQueue);
    pub const MEMORY: Sort = Sort(ffi::clRetainMemObject, ffi::clReleaseMemObject);
    pub const EVENT: Sort = Sort(ffi::clRetainEvent, ffi::clReleaseEvent);
    pub const PROGRAM: Sort = Sort(ffi::clRetainProgram, ffi::clReleaseProgram);
    pub const KERNEL: Sort = Sort(ffi::clRetainKernel, ffi::clReleaseKernel);

    /// # Safety
    ///
    /// `raw` is a live object of this sort, and the caller gives up one reference to it.
    pub unsafe fn own(sort: Sort, raw: *mut c_void) -> Self {
        Self { raw, sort }
    }

    /// # Safety
    ///
    /// `raw` is a live object of this sort.
    pub unsafe fn retain(sort: Sort, raw: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        succeeded("clRetain", unsafe { sort.0(raw) }).map(|()| Self { raw, sort })
    }

    #[inline]
    pub fn raw(&self) -> *mut c_void {
        self.raw
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this holds one reference. The driver keeps the object until the work that uses it is over.
        succeeded("clRelease", unsafe { self.sort.1(self.raw) }).or_report();
    }
}

/// Asks `get` for a string's size, and then for the string.
pub(crate) fn text(get: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<String> {
    let mut size = 0;
    get(0, null_mut(), &mut size)?;
    let mut bytes = vec![0u8; size + 1];
    get(size, bytes.as_mut_ptr().cast(), null_mut())?;
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').trim().into())
}
