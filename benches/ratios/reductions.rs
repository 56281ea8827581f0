//! Short reductions, to the host and to the device.

use cudarc::cublas::sys::{self, cublasPointerMode_t as Mode};
use syclone::{Buffer, blas};

use crate::report::Report;
use crate::{Gpu, Result};

macro_rules! in_type {
    ($function:ident: $T:ident, $dot:ident, $nrm2:ident, $asum:ident, $iamax:ident) => {
        fn $function(report: &mut Report, gpu: &Gpu) -> Result {
            let (handle, ty) = (*gpu.blas.handle(), stringify!($T));
            let (a, b, mut c) = (gpu.noise::<$T>(4096)?, gpu.noise::<$T>(4096)?, Buffer::<$T>::zeros(&gpu.queue, 2)?);
            let (pa, pb, pc) = (gpu.address(&a)?, gpu.address(&b)?, gpu.address(&c)?);
            let mut index = Buffer::zeros(&gpu.queue, 1)?;
            for n in [300, 4096] {
                let (x, y, len) = (a.slice(..n)?, b.slice(..n)?, n as i32);
                for (name, on_device) in
                    ["dot", "nrm2", "asum", "iamax"].into_iter().flat_map(|name| [(name, false), (name, true)])
                {
                    let mut ours = |queue: &syclone::Queue| match (name, on_device) {
                        ("dot", false) => blas::dot(queue, x, y).map(drop),
                        ("dot", true) => blas::dot_into(queue, x, y, &mut c.at_mut(0)?),
                        ("nrm2", false) => blas::nrm2(queue, x).map(drop),
                        ("nrm2", true) => blas::nrm2_into(queue, x, &mut c.at_mut(0)?),
                        ("asum", false) => blas::asum(queue, x).map(drop),
                        ("asum", true) => blas::asum_into(queue, x, &mut c.at_mut(0)?),
                        (_, false) => blas::iamax(queue, x).map(drop),
                        (_, true) => blas::iamax_into(queue, x, &mut index),
                    };
                    let mut on_host: $T = 0.0;
                    let (out, mode) = match on_device {
                        true => (pc, Mode::CUBLAS_POINTER_MODE_DEVICE),
                        false => (&raw mut on_host, Mode::CUBLAS_POINTER_MODE_HOST),
                    };
                    // SAFETY: the vectors are live, and the result is where the pointer mode says.
                    let raw = || unsafe {
                        match name {
                            "dot" => sys::$dot(handle, len, pa, 1, pb, 1, out),
                            "nrm2" => sys::$nrm2(handle, len, pa, 1, out),
                            "asum" => sys::$asum(handle, len, pa, 1, out),
                            _ => sys::$iamax(handle, len, pa, 1, out.cast()),
                        }
                    };
                    gpu.blas.set_pointer_mode(mode)?;
                    report.compare(
                        &format!("{ty} {name} {n}, to the {}", if on_device { "device" } else { "host" }),
                        &mut || gpu.ours(100, &mut ours),
                        &mut [("cuBLAS", Some(2.0), &mut || gpu.theirs(100, || raw().result()))],
                    );
                }
            }
            Ok(gpu.blas.set_pointer_mode(Mode::CUBLAS_POINTER_MODE_HOST)?)
        }
    };
}

in_type!(single: f32, cublasSdot_v2, cublasSnrm2_v2, cublasSasum_v2, cublasIsamax_v2);
in_type!(double: f64, cublasDdot_v2, cublasDnrm2_v2, cublasDasum_v2, cublasIdamax_v2);

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    single(report, gpu).and_then(|()| double(report, gpu))
}
