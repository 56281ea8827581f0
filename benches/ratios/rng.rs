//! Random numbers beside cuRAND, and beside Intel MKL if `SYCLONE_MKL` names its `libmkl_rt`.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use cudarc::cublas::sys::cublasSscal_v2;
use cudarc::curand::sys::{self, curandRngType_t};
use syclone::{Buffer, Device, Queue, rng};

use crate::report::{Report, burst};
use crate::{Gpu, Result};

/// The targets are for the largest uniform and gaussian fills.
fn beside_curand<E: rng::Engine>(
    report: &mut Report,
    gpu: &Gpu,
    (name, mut engine): (&str, E),
    (unit, wide_unit): (impl rng::Distribution<E, Sample = f32>, impl rng::Distribution<E, Sample = f64>),
    kind: curandRngType_t,
    targets: [Option<f64>; 2],
) -> Result {
    let (ranged, gaussian) = (rng::Uniform::new(0.0f32, 3.0)?, rng::Gaussian::new(0.0f32, 1.0)?);
    let mut generator = std::ptr::null_mut();
    // SAFETY: the generator lives until the end of this block, and writes `len` samples to a live buffer.
    unsafe {
        sys::curandCreateGenerator(&mut generator, kind).result()?;
        sys::curandSetStream(generator, gpu.stream.cu_stream().cast()).result()?;
        // Some of cuRAND's generators refuse an odd count of normals.
        let drawn = crate::sizes::drawn::<3>("rng", 10..=20_000_000).map(|pairs| (2 * pairs, 50, [None; 2]));
        let fixed = [(1024, 200, [None; 2]), (3_000_000, 50, [None; 2]), (1 << 28, 5, targets)];
        for (len, calls, targets) in fixed.into_iter().chain(drawn) {
            let mut out = Buffer::zeros(&gpu.queue, len)?;
            let raw = gpu.address(&out)?;
            let raw_uniform = || sys::curandGenerateUniform(generator, raw, len).result();
            let raw_gaussian = || sys::curandGenerateNormal(generator, raw, len, 0.0, 1.0).result();
            report.compare(
                &format!("f32 {name} uniform, {len}"),
                &mut || gpu.ours(calls, |queue| rng::generate(queue, &mut engine, unit, &mut out)),
                &mut [("cuRAND", targets[0], &mut || gpu.theirs(calls, raw_uniform))],
            );
            // cuRAND has only one range, so a C program takes a pass of cuBLAS for another.
            let raw_ranged = || raw_uniform().map(|()| cublasSscal_v2(*gpu.blas.handle(), len as i32, &3.0, raw, 1));
            report.compare(
                &format!("f32 {name} uniform in a range, {len}"),
                &mut || gpu.ours(calls, |queue| rng::generate(queue, &mut engine, ranged, &mut out)),
                &mut [("cuRAND and cuBLAS", None, &mut || gpu.theirs(calls, raw_ranged))],
            );
            report.compare(
                &format!("f32 {name} gaussian, {len}"),
                &mut || gpu.ours(calls, |queue| rng::generate(queue, &mut engine, gaussian, &mut out)),
                &mut [("cuRAND", targets[1], &mut || gpu.theirs(calls, raw_gaussian))],
            );
        }
        for len in [2_000_000, 1 << 27] {
            let mut out = Buffer::<f64>::zeros(&gpu.queue, len)?;
            let (raw, gaussian) = (gpu.address(&out)?, rng::Gaussian::new(0.0, 1.0)?);
            let raw_uniform = || sys::curandGenerateUniformDouble(generator, raw, len).result();
            let raw_gaussian = || sys::curandGenerateNormalDouble(generator, raw, len, 0.0, 1.0).result();
            report.compare(
                &format!("f64 {name} uniform, {len}"),
                &mut || gpu.ours(10, |queue| rng::generate(queue, &mut engine, wide_unit, &mut out)),
                &mut [("cuRAND", None, &mut || gpu.theirs(10, raw_uniform))],
            );
            report.compare(
                &format!("f64 {name} gaussian, {len}"),
                &mut || gpu.ours(10, |queue| rng::generate(queue, &mut engine, gaussian, &mut out)),
                &mut [("cuRAND", None, &mut || gpu.theirs(10, raw_gaussian))],
            );
        }
        Ok(sys::curandDestroyGenerator(generator).result()?)
    }
}

pub fn gpu(report: &mut Report, gpu: &Gpu) -> Result {
    use curandRngType_t::{CURAND_RNG_PSEUDO_MRG32K3A as MRG, CURAND_RNG_PSEUDO_PHILOX4_32_10 as PHILOX};
    let (queue, unit) = (&gpu.queue, (rng::Uniform::new(0.0, 1.0)?, rng::Uniform::new(0.0, 1.0)?));
    beside_curand(report, gpu, ("Philox", rng::Philox4x32x10::new(queue, 1)?), unit, PHILOX, [Some(0.95), Some(1.0)])?;
    beside_curand(report, gpu, ("MRG32k3a", rng::Mrg32k3a::new(queue, 1)?), unit, MRG, [Some(1.0), None])?;
    beside_curand(
        report,
        gpu,
        ("curand::Philox", rng::curand::Philox::new(queue, 1)?),
        (rng::curand::UnitUniform::new(), rng::curand::UnitUniform::new()),
        PHILOX,
        [None; 2],
    )
}

pub fn host(report: &mut Report, device: &Device) -> Result {
    type NewStream = unsafe extern "C" fn(*mut *mut c_void, i32, u32) -> i32;
    type Uniform = unsafe extern "C" fn(i32, *mut c_void, i32, *mut f32, f32, f32) -> i32;
    const MKL_PHILOX: i32 = 16 << 20;
    // Short enough to stay on one thread.
    const LEN: usize = 1 << 16;

    let Some(path) = std::env::var_os("SYCLONE_MKL") else {
        println!("host/rng did not run: set SYCLONE_MKL to the path of libmkl_rt");
        return Ok(());
    };
    let queue = Queue::new(device)?;
    let (mut engine, uniform) = (rng::Philox4x32x10::new(&queue, 1)?, rng::Uniform::new(0.0f32, 1.0)?);
    let (mut out, mut theirs, mut stream) = (Buffer::zeros(&queue, LEN)?, vec![0.0; LEN], std::ptr::null_mut());
    // SAFETY: the library is MKL, these are its signatures, and `theirs` has room for the samples.
    unsafe {
        let mkl = ManuallyDrop::new(libloading::Library::new(path)?);
        assert_eq!(mkl.get::<NewStream>("vslNewStream")?(&mut stream, MKL_PHILOX, 1), 0);
        let fill = mkl.get::<Uniform>("vsRngUniform")?;
        let mut raw = || assert_eq!(fill(0, stream, LEN as i32, theirs.as_mut_ptr(), 0.0, 1.0), 0);
        report.compare(
            &format!("host f32 Philox uniform, {LEN}, one thread"),
            &mut || burst(20, || rng::generate(&queue, &mut engine, uniform, &mut out).unwrap(), || ()),
            &mut [("Intel MKL", Some(0.5), &mut || burst(20, &mut raw, || ()))],
        );
    }
    Ok(())
}
