//! Small and batched products, which go to our own kernels.

use cudarc::cublas::sys::{self, cublasOperation_t::CUBLAS_OP_N};
use syclone::{Buffer, Layout, blas};

use crate::report::Report;
use crate::sizes::drawn;
use crate::{Gpu, Result};

fn drawn_shape(range: std::ops::RangeInclusive<usize>) -> [usize; 3] {
    ["rows", "columns", "terms"].map(|name| drawn::<1>(name, range.clone())[0])
}

macro_rules! in_type {
    ($function:ident: $T:ident, $gemm:ident, $batched:ident) => {
        fn $function(report: &mut Report, gpu: &Gpu) -> Result {
            const ELEMENTS: usize = (256 << 20) / size_of::<$T>();
            let (handle, ty, plain) = (*gpu.blas.handle(), stringify!($T), CUBLAS_OP_N);
            let [a, b, mut c] = [(); 3].map(|()| Buffer::<$T>::zeros(&gpu.queue, ELEMENTS).unwrap());
            let [a, b] = [a, b].map(|mut all| gpu.randomize(&mut all).map(|()| all).unwrap());
            let (pa, pb, pc) = (gpu.address(&a)?, gpu.address(&b)?, gpu.address(&c)?);

            let singles = [
                [7, 5, 9],
                [32; 3],
                [61, 47, 64],
                [90, 77, 101],
                [160, 201, 130],
                [237, 250, 219],
                [256; 3],
                drawn_shape(20..=64),
                drawn_shape(65..=256),
            ]
            .map(|sizes| (sizes, 1));
            let batches =
                [3, 4, drawn::<1>("tiny products", 5..=7)[0], 8, drawn::<1>("batched products", 9..=15)[0], 16]
                    .map(|n| ([n; 3], ELEMENTS / (n * n)));
            for ([m, n, k], count) in singles.into_iter().chain(batches) {
                let a = a.slice(..count * m * k)?.as_batch(count, [m, k], Layout::ColMajor)?;
                let b = b.slice(..count * k * n)?.as_batch(count, [k, n], Layout::ColMajor)?;
                let mut c = c.slice_mut(..count * m * n)?.as_batch_mut(count, [m, n], Layout::ColMajor)?;
                let (calls, target) = match (count, m.max(n).max(k)) {
                    (1, largest) => (200, if largest <= 64 { 2.0 } else { 1.2 }),
                    (_, largest) => (2, if largest <= 8 { 5.0 } else { 2.0 }),
                };
                let ([m, n, k], step) = ([m, n, k].map(|size| size as i32), (m * n) as i64);
                // SAFETY: the buffers are live and hold these matrices.
                let raw = || unsafe {
                    match count as i32 {
                        1 => sys::$gemm(handle, plain, plain, m, n, k, &1.0, pa, m, pb, k, &0.0, pc, m),
                        count => sys::$batched(
                            handle, plain, plain, m, n, k, &1.0, pa, m, step, pb, k, step, &0.0, pc, m, step, count,
                        ),
                    }
                };
                report.compare(
                    &format!("{ty} gemm {m}x{n}x{k}, {count} at once"),
                    &mut || gpu.ours(calls, |queue| blas::gemm_batch(queue, 1.0, a, b, 0.0, &mut c)),
                    &mut [("cuBLAS", Some(target), &mut || gpu.theirs(calls, || raw().result()))],
                );
                if count > 1 {
                    report.allow_floor(gpu.time_to_move(calls, 3 * count * step as usize * size_of::<$T>())?);
                }
            }
            Ok(())
        }
    };
}

in_type!(single: f32, cublasSgemm_v2, cublasSgemmStridedBatched);
in_type!(double: f64, cublasDgemm_v2, cublasDgemmStridedBatched);

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    single(report, gpu).and_then(|()| double(report, gpu))
}
