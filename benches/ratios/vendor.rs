//! One GPU, reached both through a queue and directly.

use std::sync::Arc;

use cudarc::cublas::CudaBlas;
use cudarc::driver::{CudaContext, CudaStream};
use syclone::{Buffer, Device, Element, Queue, Scalar, cuda, rng};

use crate::Result;
use crate::report::burst;

pub struct Gpu {
    pub device: Device,
    pub queue: Queue,
    /// The peers' stream, in the same context.
    pub stream: Arc<CudaStream>,
    pub blas: CudaBlas,
}

/// `len` numbers in [-1, 1), from a Weyl sequence. Zeros would run faster than real data does.
pub fn noise<T: Scalar>(len: usize) -> Vec<T> {
    let real =
        |index: usize| ((index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / (1u64 << 52) as f64 - 1.0;
    (0..len).map(|i| T::from_c64(syclone::Complex::new(real(i.wrapping_mul(i) + 1), real(3 * i + 2)))).collect()
}

/// OpenBLAS, if it is installed. It stays loaded, since its threads outlive its calls.
///
/// This prints its version and its kernels, because on a processor newer than itself it falls back to slow ones.
pub fn openblas() -> Result<Option<&'static libloading::Library>> {
    // SAFETY: OpenBLAS's initialisers are safe to run, and the function returns a string that ends with a zero.
    unsafe {
        let Ok(library) = libloading::Library::new("libopenblas.so.0") else {
            println!("A group did not run: libopenblas.so.0 is not installed");
            return Ok(None);
        };
        let config = library.get::<unsafe extern "C" fn() -> *const std::ffi::c_char>("openblas_get_config")?();
        println!("Host peer: {}", std::ffi::CStr::from_ptr(config).to_string_lossy());
        Ok(Some(Box::leak(Box::new(library))))
    }
}

impl Gpu {
    pub fn new(device: &Device) -> Result<Self> {
        let stream = CudaContext::new(device.info().index)?.new_stream()?;
        Ok(Self { device: device.clone(), queue: Queue::new(device)?, blas: CudaBlas::new(stream.clone())?, stream })
    }

    pub fn noise<T: Scalar>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(Buffer::from_slice(&self.queue, &noise(len))?)
    }

    /// Fills a buffer that is too large to bring from the host quickly with numbers in [-1, 1).
    pub fn randomize<T: syclone::Real>(&self, buffer: &mut Buffer<T>) -> Result {
        let (queue, mut singles) = (&self.queue, Buffer::<f32>::zeros(&self.queue, buffer.len())?);
        rng::generate(queue, &mut rng::Philox4x32x10::new(queue, 1)?, rng::Uniform::new(-1.0, 1.0)?, &mut singles)?;
        Ok(syclone::vm::cast(queue, &singles, buffer)?)
    }

    /// A buffer's address, for raw calls on the same data. Each contender waits, so the two never overlap.
    pub fn address<T: Element>(&self, buffer: &Buffer<T>) -> Result<*mut T> {
        let address = cuda::submit(&self.queue, buffer.read(), |_, all| Ok(all.as_ptr().cast_mut()))?;
        self.queue.wait()?;
        Ok(address)
    }

    /// The seconds that reading and writing this many `bytes` in all takes, per call of a burst of plain copies.
    pub fn time_to_move(&self, calls: u32, bytes: usize) -> Result<f64> {
        let (from, mut to) = (Buffer::<u8>::zeros(&self.queue, bytes / 2)?, Buffer::zeros(&self.queue, bytes / 2)?);
        let times = [(); 4].map(|()| self.ours(calls, |queue| syclone::copy(queue, &from, &mut to)));
        Ok(times.into_iter().fold(f64::INFINITY, f64::min))
    }

    /// The seconds per call of a burst on our queue.
    pub fn ours<R>(&self, calls: u32, mut call: impl FnMut(&Queue) -> syclone::Result<R>) -> f64 {
        burst(calls, || _ = std::hint::black_box(call(&self.queue).unwrap()), || self.queue.wait().unwrap())
    }

    /// The seconds per call of a burst on the peers' stream.
    pub fn theirs<R, E: std::fmt::Debug>(
        &self,
        calls: u32,
        mut call: impl FnMut() -> std::result::Result<R, E>,
    ) -> f64 {
        burst(calls, || _ = std::hint::black_box(call().unwrap()), || self.stream.synchronize().unwrap())
    }
}
