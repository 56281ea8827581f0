//! What each library's status codes mean. The numbers are those of NVIDIA's headers.

use std::ffi::{CStr, c_char};

use super::library::call;
use crate::error::ErrorKind::{self, *};

/// Our kind for a status, and the vendor's name for it.
pub(super) type Description = (ErrorKind, String);

pub(super) const INVALID_CONTEXT: i32 = 201;
pub(super) const NOT_READY: i32 = 600;
pub(super) const CONTEXT_IS_DESTROYED: i32 = 709;

pub(super) fn driver(code: i32) -> Description {
    let kind = match code {
        2 => OutOfMemory,
        // Only a forked child is "not initialised" after we have called `cuInit`.
        3 => Forked,
        34 => MissingLibrary,
        46 | 100 | 101 | 802..=804 => DeviceUnavailable,
        200 | 209 | 218 | 222 => Compilation,
        // After these the context is unusable.
        214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 911 => DeviceFault,
        // With 4 the process is ending, and the driver has taken every context with it.
        4 | CONTEXT_IS_DESTROYED => ContextReset,
        801 => Unsupported,
        _ => Vendor,
    };
    let (mut name, mut meaning) = (std::ptr::null::<c_char>(), std::ptr::null::<c_char>());
    // SAFETY: the status is passed as the integer that it is. Each call stores a static C string, or nothing.
    let words: Vec<_> = unsafe {
        let _ = call!(@bind undeclared driver cuGetErrorName [] code, &raw mut name,);
        let _ = call!(@bind undeclared driver cuGetErrorString [] code, &raw mut meaning,);
        let known = [name, meaning].into_iter().filter(|text| !text.is_null());
        known.map(|text| CStr::from_ptr(text).to_string_lossy()).collect()
    };
    let words = match code {
        34 => "CUDA_ERROR_STUB_LIBRARY: the toolkit's stub was loaded in place of the driver".into(),
        _ if words.is_empty() => "an unknown status".into(),
        _ => words.join(": "),
    };
    (kind, words)
}

fn look_up(code: i32, prefix: &str, names: &[(i32, &str)]) -> Description {
    let Some((_, name)) = names.iter().find(|entry| entry.0 == code) else {
        return (Vendor, "an unknown status".into());
    };
    let kind = match *name {
        "ALLOC_FAILED" | "ALLOCATION_FAILED" | "OUT_OF_MEMORY" => OutOfMemory,
        "NOT_SUPPORTED" | "ARCH_MISMATCH" => Unsupported,
        "COMPILATION" | "INVALID_OPTION" => Compilation,
        _ => Vendor,
    };
    (kind, format!("{prefix}{name}"))
}

macro_rules! statuses {
    ($($library:ident $prefix:literal { $($name:ident = $code:literal),+ })+) => {$(
        pub(super) fn $library(code: i32) -> Description {
            look_up(code, $prefix, &[$(($code, stringify!($name))),+])
        }
    )+};
}

statuses! {
    cublas "CUBLAS_STATUS_" {
        NOT_INITIALIZED = 1, ALLOC_FAILED = 3, INVALID_VALUE = 7, ARCH_MISMATCH = 8, MAPPING_ERROR = 11,
        EXECUTION_FAILED = 13, INTERNAL_ERROR = 14, NOT_SUPPORTED = 15
    }
    cufft "CUFFT_" {
        INVALID_PLAN = 1, ALLOC_FAILED = 2, INVALID_TYPE = 3, INVALID_VALUE = 4, INTERNAL_ERROR = 5, EXEC_FAILED = 6,
        SETUP_FAILED = 7, INVALID_SIZE = 8, UNALIGNED_DATA = 9, INVALID_DEVICE = 11, NO_WORKSPACE = 13,
        NOT_IMPLEMENTED = 14, NOT_SUPPORTED = 16
    }
    curand "CURAND_STATUS_" {
        VERSION_MISMATCH = 100, NOT_INITIALIZED = 101, ALLOCATION_FAILED = 102, TYPE_ERROR = 103, OUT_OF_RANGE = 104,
        LENGTH_NOT_MULTIPLE = 105, DOUBLE_PRECISION_REQUIRED = 106, LAUNCH_FAILURE = 201, PREEXISTING_FAILURE = 202,
        INITIALIZATION_FAILED = 203, ARCH_MISMATCH = 204, INTERNAL_ERROR = 999
    }
    cusolver "CUSOLVER_STATUS_" {
        NOT_INITIALIZED = 1, ALLOC_FAILED = 2, INVALID_VALUE = 3, ARCH_MISMATCH = 4, MAPPING_ERROR = 5,
        EXECUTION_FAILED = 6, INTERNAL_ERROR = 7, MATRIX_TYPE_NOT_SUPPORTED = 8, NOT_SUPPORTED = 9, ZERO_PIVOT = 10
    }
    cusparse "CUSPARSE_STATUS_" {
        NOT_INITIALIZED = 1, ALLOC_FAILED = 2, INVALID_VALUE = 3, ARCH_MISMATCH = 4, MAPPING_ERROR = 5,
        EXECUTION_FAILED = 6, INTERNAL_ERROR = 7, MATRIX_TYPE_NOT_SUPPORTED = 8, ZERO_PIVOT = 9, NOT_SUPPORTED = 10,
        INSUFFICIENT_RESOURCES = 11
    }
    nvrtc "NVRTC_ERROR_" {
        OUT_OF_MEMORY = 1, PROGRAM_CREATION_FAILURE = 2, INVALID_INPUT = 3, INVALID_PROGRAM = 4, INVALID_OPTION = 5,
        COMPILATION = 6, BUILTIN_OPERATION_FAILURE = 7, INTERNAL_ERROR = 11
    }
}
