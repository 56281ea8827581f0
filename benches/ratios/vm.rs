//! Vector math beside a device copy of as many bytes.

use syclone::{Buffer, Complex, Numeric, Queue, Real, f16, vm};

use crate::report::Report;
use crate::{Gpu, Result};

const BYTES: usize = 512 << 20;

/// Adds a row for `call`, which reads and writes `traffic` times [`BYTES`] in all.
fn compare(
    report: &mut Report,
    gpu: &Gpu,
    name: &str,
    traffic: f64,
    copy: [u64; 2],
    mut call: impl FnMut(&Queue) -> syclone::Result<()>,
) {
    let raw = || {
        // SAFETY: the caller keeps both buffers of that size alive.
        unsafe { cudarc::driver::sys::cuMemcpyDtoDAsync_v2(copy[1], copy[0], BYTES, gpu.stream.cu_stream()) }.result()
    };
    let mut theirs = || gpu.theirs(4, raw) * traffic / 2.0;
    report.compare(name, &mut || gpu.ours(4, &mut call), &mut [("a device copy", Some(0.85), &mut theirs)]);
}

fn in_type<T: Real>(report: &mut Report, gpu: &Gpu) -> Result {
    let len = BYTES / size_of::<T>();
    let [mut a, mut b, mut out] = [(); 3].map(|()| Buffer::<T>::zeros(&gpu.queue, len).unwrap());
    gpu.randomize(&mut a).and(gpu.randomize(&mut b))?;
    vm::add(&gpu.queue, T::one() + T::one(), vm::InPlace, &mut a)?;
    let copy = [gpu.address(&a)? as u64, gpu.address(&out)? as u64];
    macro_rules! rows {
        ($T:ty, $traffic:literal $arguments:tt: $($name:ident)+) => {$(rows!(@one $T, $traffic $name $arguments);)+};
        (@one $T:ty, $traffic:literal $name:ident ($($argument:expr),+)) => {
            let name = format!("{} vm::{}", <$T>::DTYPE.name(), stringify!($name));
            compare(report, gpu, &name, $traffic, copy, |queue| vm::$name(queue, $($argument),+))
        };
    }
    rows!(T, 3.0 (&a, &b, &mut out): add mul div min pow);
    rows!(T, 2.0 (&a, &mut out): neg sqrt exp ln sin cos tanh);
    rows!(T, 1.0 (T::one(), &mut out): fill);
    rows!(T, 1.0 (&a, &mut out.at_mut(0)?): sum_into reduce_max_into);
    let (mut halves, ty) = (Buffer::<f16>::zeros(&gpu.queue, len)?, T::DTYPE.name());
    let traffic = 1.0 + 2.0 / size_of::<T>() as f64;
    compare(report, gpu, &format!("{ty} vm::cast to f16"), traffic, copy, |queue| vm::cast(queue, &a, &mut halves));
    compare(report, gpu, &format!("{ty} vm::cast from f16"), traffic, copy, |queue| vm::cast(queue, &halves, &mut out));

    let [mut z, mut v, mut w] = [(); 3].map(|()| Buffer::<T::Complex>::zeros(&gpu.queue, len / 2).unwrap());
    let (reals, turn) = (a.slice(..len / 2)?, <T::Complex as syclone::Scalar>::from_c64(Complex::new(0.6, 0.8)));
    vm::mul_real(&gpu.queue, b.slice(len / 2..)?, turn, &mut v)?;
    vm::cast(&gpu.queue, reals, &mut z).and_then(|()| vm::add(&gpu.queue, &v, vm::InPlace, &mut z))?;
    rows!(T::Complex, 3.0 (&z, &v, &mut w): mul div pow);
    rows!(T::Complex, 2.5 (reals, &z, &mut w): mul_real);
    rows!(T::Complex, 2.0 (&z, &mut w): conj sqrt exp ln sin tanh);
    rows!(T::Complex, 1.5 (&z, &mut out.slice_mut(..len / 2)?): abs);
    Ok(())
}

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    in_type::<f32>(report, gpu).and_then(|()| in_type::<f64>(report, gpu))
}
