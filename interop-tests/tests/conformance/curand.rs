//! cuRAND's engines.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use syclone::rng::{self, Bits, Engine, curand};
use syclone::{Buffer, ErrorKind, Graph, Queue, Result, fft};

use crate::rng::{check_upper_bound, check_views, draw};
use crate::rng_fit::fits;
use crate::support::{Suite, assert_fails, cases, is_cuda, is_real_cuda, on_threads};

pub fn register(suite: &mut Suite) {
    cases!(suite: only_cuda_has_them);
    cases!(suite if is_cuda: refusals_leave_the_engine_and_the_recording_usable);
    cases!(suite if is_real_cuda: each_engine_fits_and_fills_any_view, the_streams_are_curands, unit_uniforms_are_curands);
    cases!(suite if is_real_cuda: sobol_draws_whole_points, setting_up_spares_other_threads_recordings);
}

fn check_engine<E: Engine>(queue: &Queue, new: impl Fn(u64) -> Result<E>) -> Result<()> {
    check_views(queue, || new(3))?;
    check_upper_bound(queue, &mut new(4)?)?;
    let titles = ["uniform f32 -3 5", "uniform f64 0 1", "gaussian f32 0 1", "gaussian f64 -7 0.25"];
    let titles = [&titles[..], &["lognormal f32 0 1 0 1", "poisson i32 3.5"]].concat();
    assert_eq!(fits().filter(|case| titles.contains(&case.title)).count(), titles.len());
    fits().filter(|case| titles.contains(&case.title)).try_for_each(|case| case.check(queue, new(5)?))
}

fn only_cuda_has_them(queue: &Queue) -> Result<()> {
    if is_cuda(queue.device()) {
        check_views(queue, || curand::Xorwow::new(queue, 3))?;
        return check_upper_bound(queue, &mut curand::Xorwow::new(queue, 4)?);
    }
    assert_fails(curand::Xorwow::new(queue, 1), ErrorKind::Unsupported, "need a CUDA device");
    Ok(())
}

fn each_engine_fits_and_fills_any_view(queue: &Queue) -> Result<()> {
    check_engine(queue, |seed| curand::Xorwow::new(queue, seed))?;
    check_engine(queue, |seed| curand::Philox::new(queue, seed))?;
    check_engine(queue, |seed| curand::Mrg32k3a::new(queue, seed))?;
    check_engine(queue, |seed| curand::Mtgp32::new(queue, seed))?;
    check_engine(queue, |seed| curand::Sobol::with_offset(queue, 1, 1000 + seed))
}

/// The words are from cuRAND's host generators, which need no GPU.
fn the_streams_are_curands(queue: &Queue) -> Result<()> {
    assert_eq!(draw(queue, &mut curand::Xorwow::new(queue, 777)?, Bits, 3)?, [2107326886, 369554927, 2520061621]);
    assert_eq!(
        draw(queue, &mut curand::Xorwow::with_offset(queue, 777, 100_000)?, Bits, 3)?,
        [2110697510, 4158002237, 723163374]
    );
    assert_eq!(draw(queue, &mut curand::Philox::new(queue, 777)?, Bits, 3)?, [1516000282, 2903541069, 449909218]);
    assert_eq!(draw(queue, &mut curand::Mrg32k3a::new(queue, 777)?, Bits, 3)?, [1037451220, 1419599263, 1955821615]);
    assert_eq!(draw(queue, &mut curand::Mtgp32::new(queue, 777)?, Bits, 3)?, [2457026238, 1607930349, 3316902163]);
    assert_eq!(
        draw(queue, &mut curand::Sobol::new(queue, 2)?, Bits, 8)?,
        [0, 2147483648, 3221225472, 1073741824, 0, 2147483648, 1073741824, 3221225472]
    );
    Ok(())
}

/// `curand_uniform.h` takes a word to the middle of its own step of 2⁻³².
fn unit_uniforms_are_curands(queue: &Queue) -> Result<()> {
    let words: Vec<u32> = draw(queue, &mut curand::Xorwow::new(queue, 777)?, Bits, 1001)?;
    let samples = draw(queue, &mut curand::Xorwow::new(queue, 777)?, curand::UnitUniform::<f32>::new(), 1001)?;
    assert!(words.into_iter().map(|word| (word as f32 + 0.5) / 2f32.powi(32)).eq(samples));
    let wide = draw(queue, &mut curand::Philox::new(queue, 1)?, curand::UnitUniform::<f64>::new(), 100_000)?;
    assert!(wide.iter().all(|&x| x > 0.0 && x <= 1.0) && (wide.iter().sum::<f64>() - 50_000.0).abs() < 500.0);
    Ok(())
}

fn refusals_leave_the_engine_and_the_recording_usable(queue: &Queue) -> Result<()> {
    let (mut engine, mut out) = (curand::Xorwow::new(queue, 2)?, Buffer::zeros(queue, 7)?);
    let gamma = rng::generate(queue, &mut engine, rng::Gamma::new(1.0f32, 1.0)?, &mut out);
    assert_eq!(gamma.unwrap_err().kind(), ErrorKind::Unsupported);
    let (mut portable, law) = (rng::Philox4x32x10::new(queue, 2)?, rng::Uniform::new(1.0f32, 2.0)?);
    let graph = Graph::record(queue, |queue| {
        assert_eq!(rng::generate(queue, &mut engine, law, &mut out).unwrap_err().kind(), ErrorKind::InvalidState);
        rng::generate(queue, &mut portable, law, &mut out)
    })?;
    graph.launch(queue)?;
    assert!(out.to_vec(queue)?.iter().all(|&sample| sample >= 1.0));
    assert_eq!(draw(queue, &mut engine, Bits, 5)?, draw(queue, &mut curand::Xorwow::new(queue, 2)?, Bits, 5)?);
    assert_eq!(curand::Sobol::new(queue, 0).unwrap_err().kind(), ErrorKind::InvalidArgument);
    Ok(())
}

fn sobol_draws_whole_points(queue: &Queue) -> Result<()> {
    assert_fails(draw(queue, &mut curand::Sobol::new(queue, 3)?, Bits, 7), ErrorKind::InvalidArgument, "3 dimensions");
    Ok(())
}

/// Both libraries wait for the whole device as they set up, which would break a capture on any thread.
fn setting_up_spares_other_threads_recordings(queue: &Queue) -> Result<()> {
    let done = AtomicBool::new(false);
    on_threads(2, |thread| {
        let queue = &Queue::new(queue.device())?;
        if thread == 0 {
            let set_up = || {
                fft::complex::<f32>([2053]).plan(queue.device())?;
                check_engine(queue, |seed| curand::Xorwow::new(queue, seed))?;
                let mut engine = curand::Mrg32k3a::new(queue, 1)?;
                draw(queue, &mut engine, Bits, 5)?;
                draw(queue, &mut engine, rng::Gaussian::new(0.0f64, 1.0)?, 5).map(drop)
            };
            let outcome = std::panic::catch_unwind(AssertUnwindSafe(set_up));
            done.store(true, Ordering::Relaxed);
            return outcome.unwrap();
        }
        let mut x = Buffer::zeros(queue, 9)?;
        while !done.load(Ordering::Relaxed) {
            let slow_fill = |queue: &Queue| {
                std::thread::sleep(Duration::from_millis(1));
                syclone::fill(queue, 1.5f32, &mut x)
            };
            Graph::record(queue, slow_fill)?.launch(queue)?;
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    })
}
