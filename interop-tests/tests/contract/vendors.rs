//! Each vendor library's conventions, on problems with exact answers.

use interop_tests::{cu, status};

use crate::{download, observe, primary_stream, upload};

pub fn blas() {
    // SAFETY: every handle is live, and every array has the size that its call is told.
    observe(|| unsafe {
        let (stream, handle) = (primary_stream(), cu!(cublasCreate_v2(_)));
        expect!(cu!(cublasGetPointerMode_v2(handle, _)), 0);
        cu!(cublasSetStream_v2(handle, stream));
        let (a, b) = (upload(stream, &[1.0, 2.0, 3.0, 4.0]), upload(stream, &[5.0, 6.0, 7.0, 8.0]));
        let c = upload(stream, &[f64::NAN; 4]);
        cu!(cublasDgemm_v2_64(handle, 0, 1, 2, 2, 2, &1.0, a, 2, b, 2, &0.0, c, 2));
        expect!(download::<f64, 4>(stream, c), [26.0, 38.0, 30.0, 44.0]);
        expect!(status!(cublasDgemm_v2_64(handle, 0, 0, 2, 2, 2, &1.0, a, 1, b, 2, &0.0, c, 2)), 7);
        cu!(cublasDgeam_64(handle, 1, 0, 2, 2, &2.0, a, 2, &0.0, c, 2, c, 2));
        expect!(download::<f64, 4>(stream, c), [2.0, 6.0, 4.0, 8.0]);
        cu!(cublasDaxpy_v2_64(handle, 2, &10.0, a, -1, c, 2));
        expect!(download::<f64, 4>(stream, c), [22.0, 6.0, 14.0, 8.0]);

        let mut product = [0.0; 2];
        cu!(cublasZdotc_v2_64(handle, 2, a, 1, b, 1, &mut product));
        expect!(product, [70.0, -8.0]);
        cu!(cublasSetPointerMode_v2(handle, 1));
        cu!(cublasDdot_v2_64(handle, 4, a, 1, a, 1, c));
        expect!(download::<f64, 1>(stream, c), [30.0]);
        cu!(cublasDestroy_v2(handle));
    });
}

pub fn solver() {
    // SAFETY: as in `blas`.
    observe(|| unsafe {
        let (stream, handle) = (primary_stream(), cu!(cusolverDnCreate(_)));
        cu!(cusolverDnSetStream(handle, stream));
        let (a, b, info) =
            (upload(stream, &[4.0, 2.0, 99.0, 5.0]), upload(stream, &[8.0, 12.0]), upload(stream, &[-1]));
        let length = cu!(cusolverDnDpotrf_bufferSize(handle, 0, 2, a, 2, _));
        let work = cu!(cuMemAlloc_v2(_, 8 * length.max(1)));
        cu!(cusolverDnDpotrf(handle, 0, 2, a, 2, work, length, info));
        expect!(download::<f64, 4>(stream, a).map(|value| value as f32), [2.0, 1.0, 99.0, 2.0]);
        expect!(download::<i32, 1>(stream, info), [0]);
        cu!(cusolverDnDpotrs(handle, 0, 2, 1, a, 2, b, 2, info));
        expect!(download::<f64, 2>(stream, b).map(|value| value as f32), [1.0, 2.0]);

        let indefinite = upload(stream, &[1.0, 2.0, 2.0, 1.0]);
        cu!(cusolverDnDpotrf(handle, 0, 2, indefinite, 2, work, length, info));
        expect!(download::<i32, 1>(stream, info), [2]);
        cu!(cusolverDnDestroy(handle));
    });
}

pub fn fft() {
    // SAFETY: as in `blas`.
    observe(|| unsafe {
        let stream = primary_stream();
        let plan = |kind: i32| {
            let plan = cu!(cufftCreate(_));
            cu!(cufftSetAutoAllocation(plan, 0));
            let bytes = cu!(cufftMakePlanMany64(plan, 2, &[2i64, 4], 0, 1, 0, 0, 1, 0, kind, 1, _));
            cu!(cufftSetWorkArea(plan, cu!(cuMemAlloc_v2(_, bytes.max(1)))));
            cu!(cufftSetStream(plan, stream));
            plan
        };
        let (forward, backward) = (plan(0x6a), plan(0x6c));
        let signal = upload(stream, &[1.0, 2.0, 3.0, 4.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
        let spectrum = upload(stream, &[0.0; 12]);
        let rounded = |value: f64| value.round() as i32;
        cu!(cufftExecD2Z(forward, signal, spectrum));
        expect!(download::<f64, 12>(stream, spectrum).map(rounded), [11, 0, -2, 3, -3, 0, 9, 0, -2, 1, -1, 0]);
        cu!(cufftExecZ2D(backward, spectrum, signal));
        expect!(download::<f64, 8>(stream, signal).map(rounded), [8, 16, 24, 32, 0, 0, 0, 8]);
        expect!(status!(cufftExecD2Z(forward, signal + 8, spectrum)), 4);
        cu!(cufftDestroy(forward));
        cu!(cufftDestroy(backward));
    });
}

pub fn rand() {
    const MRG32K3A: i32 = 121;
    // SAFETY: as in `blas`.
    observe(|| unsafe {
        let stream = primary_stream();
        let output = upload(stream, &[0f32; 64]);
        let seeded = || {
            let generator = cu!(curandCreateGenerator(_, MRG32K3A));
            cu!(curandSetStream(generator, stream));
            cu!(curandSetPseudoRandomGeneratorSeed(generator, 777));
            generator
        };
        let draw = |generator: usize| {
            cu!(curandGenerateUniform(generator, output, 64));
            download::<f32, 64>(stream, output)
        };
        let (generator, twin) = (seeded(), seeded());
        let (first, second) = (draw(generator), draw(generator));
        expect!(first.iter().all(|&value| 0.0 < value && value <= 1.0), true);
        expect!(first == second, false);
        expect!(draw(twin) == first, true);
        // Offsets count from the seed.
        cu!(curandSetGeneratorOffset(twin, 32));
        expect!(draw(twin)[..] == [&first[32..], &second[..32]].concat(), true);
        cu!(curandDestroyGenerator(generator));
    });
}
