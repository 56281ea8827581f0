//! The first call of each domain in a process, which loads libraries and kernels. Each side has a process of its own.

use std::process::Command;
use std::ptr::null_mut;
use std::time::Instant;

use cudarc::cublas::sys as cublas;
use cudarc::cufft::sys as cufft;
use cudarc::curand::sys as curand;
use cudarc::cusolver::sys as cusolver;
use cudarc::driver::CudaContext;
use syclone::{Buffer, Complex, Device, Layout, Queue, Uplo, blas, cuda, fft, rng, solver};

use crate::report::{Report, median};
use crate::{Gpu, Result};

/// Set in a child to the peer's name, with `ours ` before it for our side.
pub const VARIABLE: &str = "SYCLONE_BENCH_FIRST_CALL";
const N: usize = 400;
/// One process differs from the next by a tenth or more.
const ROUNDS: usize = 9;
const CALLS: [(&str, &str); 4] =
    [("gemm 400", "cuBLAS"), ("potrf 400", "cuSOLVER"), ("FFT 400, with its plan", "cuFFT"), ("uniform 400", "cuRAND")];

pub fn run(report: &mut Report, _: &Gpu) -> Result {
    let time = |side: &str| -> Result<f64> {
        let output = Command::new(std::env::current_exe()?).env(VARIABLE, side).output()?;
        let seconds = String::from_utf8(output.stdout)?.trim().parse();
        Ok(seconds.map_err(|_| format!("{side}: {}", String::from_utf8_lossy(&output.stderr)))?)
    };
    for (work, peer) in CALLS {
        // This brings the libraries in from disk, and our kernels into the driver's cache.
        time(&format!("ours {peer}"))?;
        let rounds =
            (0..ROUNDS).map(|_| Ok([time(&format!("ours {peer}"))?, time(peer)?])).collect::<Result<Vec<_>>>()?;
        let [ours, theirs] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side]).collect()));
        report.row(&format!("first f32 {work}"), ours, peer, theirs, Some(0.91));
    }
    Ok(())
}

/// Prints the seconds from a ready context to the first result.
pub fn child(side: &str) -> Result {
    let device = Device::select("cuda")?;
    let (queue, context) = (Queue::new(&device)?, CudaContext::new(device.info().index)?);
    let identity: Vec<f32> = (0..N * N).map(|index| f32::from(index % (N + 1) == 0)).collect();
    let (mut a, mut c) = (Buffer::from_slice(&queue, &identity)?, Buffer::<f32>::zeros(&queue, N * N)?);
    let mut z = Buffer::<Complex<f32>>::zeros(&queue, N)?;
    let (pa, pc, pz) = cuda::submit(&queue, (a.write(), c.write(), z.write()), |_, (a, c, z)| {
        Ok((a.as_mut_ptr(), c.as_mut_ptr(), z.as_mut_ptr()))
    })?;
    queue.wait()?;
    // Neither side destroys its plan while it is timed.
    let mut kept = None;
    let (start, n, square) = (Instant::now(), N as i32, ([N, N], Layout::ColMajor));
    match side {
        "ours cuBLAS" => {
            let a = a.as_matrix(square.0, square.1)?;
            blas::gemm(&queue, 1.0, a, a, 0.0, &mut c.as_matrix_mut(square.0, square.1)?)?;
        }
        "ours cuSOLVER" => solver::potrf(&queue, Uplo::Lower, &mut a.as_matrix_mut(square.0, square.1)?)?.check()?,
        "ours cuFFT" => kept.insert(fft::complex::<f32>([N]).plan(&device)?).forward_in_place(&queue, &mut z)?,
        "ours cuRAND" => {
            let mut engine = rng::Philox4x32x10::new(&queue, 1)?;
            rng::generate(&queue, &mut engine, rng::Uniform::new(0.0f32, 1.0)?, &mut c.slice_mut(..N)?)?;
        }
        // SAFETY: the operands are live and have these sizes. The process's end frees the handles.
        "cuBLAS" => unsafe {
            let (mut handle, plain) = (null_mut(), cublas::cublasOperation_t::CUBLAS_OP_N);
            cublas::cublasCreate_v2(&mut handle).result()?;
            cublas::cublasSgemm_v2(handle, plain, plain, n, n, n, &1.0, pa, n, pa, n, &0.0, pc, n).result()?;
        },
        // SAFETY: as above. `c` is larger than the work space that potrf asks for.
        "cuSOLVER" => unsafe {
            let (mut handle, mut room, lower) = (null_mut(), 0, cusolver::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER);
            cusolver::cusolverDnCreate(&mut handle).result()?;
            cusolver::cusolverDnSpotrf_bufferSize(handle, lower, n, pa, n, &mut room).result()?;
            assert!(room <= n * n);
            cusolver::cusolverDnSpotrf(handle, lower, n, pa, n, pc, room, pz.cast()).result()?;
        },
        // SAFETY: as above.
        "cuFFT" => unsafe {
            let mut plan = 0;
            cufft::cufftPlan1d(&mut plan, n, cufft::cufftType::CUFFT_C2C, 1).result()?;
            cufft::cufftExecC2C(plan, pz.cast(), pz.cast(), -1).result()?;
        },
        // SAFETY: as above.
        _ => unsafe {
            let (mut generator, philox) = (null_mut(), curand::curandRngType_t::CURAND_RNG_PSEUDO_PHILOX4_32_10);
            curand::curandCreateGenerator(&mut generator, philox).result()?;
            curand::curandGenerateUniform(generator, pc, N).result()?;
        },
    }
    context.synchronize()?;
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}
