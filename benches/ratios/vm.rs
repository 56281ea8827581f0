//! Vector math beside a device copy of as many bytes.

use syclone::{Buffer, Complex, Queue, Real, f16, vm};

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
    let (copy, ty) = ([gpu.address(&a)? as u64, gpu.address(&out)? as u64], T::DTYPE.name());
    macro_rules! rows {
        ($traffic:literal $arguments:tt: $($name:ident)+) => {$(rows!(@one $traffic $name $arguments);)+};
        (@one $traffic:literal $name:ident ($($argument:expr),+)) => {
            compare(report, gpu, &format!("{ty} vm::{}", stringify!($name)), $traffic, copy, |queue| vm::$name(queue, $($argument),+))
        };
    }
    rows!(3.0 (&a, &b, &mut out): add mul div min pow);
    rows!(2.0 (&a, &mut out): neg sqrt exp ln sin tanh);
    rows!(1.0 (T::one(), &mut out): fill);
    rows!(1.0 (&a, &mut out.at_mut(0)?): sum_into reduce_max_into);
    let mut halves = Buffer::<f16>::zeros(&gpu.queue, len)?;
    let traffic = 1.0 + 2.0 / size_of::<T>() as f64;
    compare(report, gpu, &format!("{ty} vm::cast to f16"), traffic, copy, |queue| vm::cast(queue, &a, &mut halves));
    let [mut z, mut w] = [(); 2].map(|()| Buffer::<T::Complex>::zeros(&gpu.queue, len / 2).unwrap());
    vm::cast(&gpu.queue, a.slice(..len / 2)?, &mut z)?;
    vm::add(&gpu.queue, <T::Complex as syclone::Scalar>::from_c64(Complex::I), vm::InPlace, &mut z)?;
    compare(report, gpu, &format!("complex {ty} vm::conj"), 2.0, copy, |queue| vm::conj(queue, &z, &mut w));
    let scale = |queue: &Queue| vm::mul_real(queue, a.slice(..len / 2)?, &z, &mut w);
    compare(report, gpu, &format!("complex {ty} vm::mul_real"), 2.5, copy, scale);
    compare(report, gpu, &format!("complex {ty} vm::exp"), 2.0, copy, |queue| vm::exp(queue, &z, &mut w));
    Ok(())
}

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    in_type::<f32>(report, gpu).and_then(|()| in_type::<f64>(report, gpu))
}
