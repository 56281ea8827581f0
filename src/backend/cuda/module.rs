//! Users' own kernels: compiling, loading and launching.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::{CUfunc_st, CUfunction_attribute, CUjit_option, CUmod_st};
use cudarc::nvrtc::sys::nvrtcProgram;

use super::library::call;
use super::{Context, Executor, Raw};
use crate::error::{Error, ErrorKind, OrReport, Result, error};

const LOG_BYTES: usize = 64 << 10;
/// A kernel may use more shared memory than this only after asking for it.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

/// Adds a compiler's log to its error.
fn with_log(error: Error, log: &[u8]) -> Error {
    let log = CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy();
    match error.vendor_code() {
        Some(code) if !log.is_empty() => error!(Compilation, "{error}\n{}", log.trim_end()).with_vendor_code(code),
        _ => error,
    }
}

struct Program(nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is ours.
        unsafe { call!(nvrtc::nvrtcDestroyProgram(&raw mut self.0)) }.or_report();
    }
}

/// Compiles CUDA C++ into a cubin, which unlike PTX also loads when NVRTC is newer than the driver.
pub(crate) fn compile(source: &CStr, options: &[CString]) -> Result<Vec<u8>> {
    let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut raw, mut size) = (null_mut(), 0);
    // SAFETY: every string ends with a zero, and each buffer has the size that NVRTC gave for it.
    unsafe {
        call!(nvrtc::nvrtcCreateProgram(&mut raw, source.as_ptr(), c"source.cu".as_ptr(), 0, null(), null()))?;
        let program = Program(raw);
        if let Err(error) =
            call!(nvrtc::nvrtcCompileProgram(program.0, super::narrow(options.len())?, options.as_ptr()))
        {
            call!(nvrtc::nvrtcGetProgramLogSize(program.0, &mut size))?;
            let mut log = vec![0u8; size + 1];
            call!(nvrtc::nvrtcGetProgramLog(program.0, log.as_mut_ptr().cast()))?;
            return Err(with_log(error, &log));
        }
        call!(nvrtc::nvrtcGetCUBINSize(program.0, &mut size))?;
        if size == 0 {
            return Err(error!(InvalidArgument, "the options ask for a virtual architecture, which gives no cubin"));
        }
        let mut cubin = vec![0u8; size];
        call!(nvrtc::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()))?;
        Ok(cubin)
    }
}

pub(crate) struct Module {
    context: Arc<Context>,
    raw: Raw<CUmod_st>,
}

#[derive(Clone)]
pub(crate) struct Function {
    raw: Raw<CUfunc_st>,
    /// The size of each parameter. Drivers before 12.4 cannot tell.
    pub parameters: Option<Arc<[usize]>>,
}

impl Module {
    /// # Safety
    ///
    /// `image` is PTX that ends with a zero, or a whole cubin or fatbin.
    pub unsafe fn load(context: Arc<Context>, image: &[u8]) -> Result<Self> {
        let (mut raw, mut log) = (null_mut(), vec![0u8; LOG_BYTES]);
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(LOG_BYTES - 1)];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the caller's promise, and the two options have the values that they need.
        let load = || unsafe { call!(driver::cuModuleLoadDataEx(&mut raw, image.as_ptr().cast(), 2, options, values)) };
        context.run(load).map_err(|error| with_log(error, &log))?;
        Ok(Self { context, raw: Raw(raw) })
    }

    pub fn function(&self, name: &CStr) -> Result<Function> {
        const INVALID_VALUE: i32 = 1;
        const NOT_FOUND: i32 = 500;
        self.context.run(|| {
            let mut raw = null_mut();
            // SAFETY: the module is live, and `raw` is a valid place for the result.
            let found = unsafe { call!(driver::cuModuleGetFunction(&mut raw, self.raw.get(), name.as_ptr())) };
            found.map_err(|error| match error.vendor_code() {
                Some(NOT_FOUND) => error!(InvalidArgument, "the module has no kernel {name:?}; is it extern \"C\"?"),
                _ => error,
            })?;
            let mut sizes = Vec::new();
            let parameters = loop {
                let (mut offset, mut size) = (0usize, 0usize);
                // SAFETY: it takes a function, an index, and places for an offset and a size.
                match unsafe {
                    call!(undeclared driver::cuFuncGetParamInfo(raw, sizes.len(), &raw mut offset, &raw mut size))
                } {
                    Ok(()) => sizes.push(size),
                    Err(error) if error.vendor_code() == Some(INVALID_VALUE) => break Some(sizes.into()),
                    Err(error) if error.kind() == ErrorKind::MissingLibrary => break None,
                    Err(error) => return Err(error),
                }
            };
            Ok(Function { raw: Raw(raw), parameters })
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let raw = self.raw;
        // SAFETY: the module is ours, and the runtime drops it after its last launch has finished.
        self.context.release_after_recordings(move || unsafe { call!(driver::cuModuleUnload(raw.get())) });
    }
}

impl Function {
    /// # Safety
    ///
    /// The module is live in the executor's context, and the kernel is sound with these arguments and extents.
    pub unsafe fn launch(
        &self,
        executor: &Executor,
        [grid, block]: [[u32; 3]; 2],
        shared_bytes: u32,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let (raw, stream) = (self.raw.get(), executor.raw_stream());
        // SAFETY: the caller's promise.
        executor.context().run(|| unsafe {
            if shared_bytes > DEFAULT_SHARED_BYTES {
                let most = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                let mut allowed = 0;
                call!(driver::cuFuncGetAttribute(&mut allowed, most, raw))?;
                if shared_bytes > allowed as u32 {
                    call!(driver::cuFuncSetAttribute(raw, most, super::narrow(shared_bytes as usize)?))?;
                }
            }
            let ([gx, gy, gz], [bx, by, bz]) = (grid, block);
            call!(driver::cuLaunchKernel(
                raw,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_bytes,
                stream,
                arguments.as_mut_ptr(),
                null_mut()
            ))
        })
    }
}
