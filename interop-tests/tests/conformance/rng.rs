//! The portable engines: their streams against Intel MKL's, and their services.

use std::fmt::Debug;
use std::str::FromStr;

use syclone::rng::algorithm::{self, Algorithm};
use syclone::rng::{self, Bits, Distribution, Engine, NormalMethod, Portable};
use syclone::{Buffer, Device, Element, ErrorKind, Graph, Queue, Result, VectorMut};

use crate::support::{Suite, cases, is_real_cuda};

pub fn register(suite: &mut Suite) {
    cases!(suite: streams_match_mkl, a_draw_may_be_split_or_skipped, long_draws_agree_with_skips);
    cases!(suite: every_device_draws_what_the_host_does, only_the_view_is_written);
    cases!(suite: no_uniform_equals_its_upper_bound, engines_clone_branch_save_and_restore);
    cases!(suite: version_1_states_still_restore, a_graph_draws_on_at_each_launch);
    cases!(suite: queues_take_turns_at_one_engine);
    cases!(suite if is_real_cuda: none_of_2_to_the_28_uniforms_is_1);
}

pub fn draw<E: Engine, D: Distribution<E>>(
    queue: &Queue,
    engine: &mut E,
    law: D,
    len: usize,
) -> Result<Vec<D::Sample>> {
    let mut out = Buffer::zeros(queue, len)?;
    rng::generate(queue, engine, law, &mut out)?;
    out.to_vec(queue)
}

/// Calls a function that is generic over the algorithm with each one.
macro_rules! each_algorithm {
    ($function:ident($($argument:expr),*)) => {{
        $function::<algorithm::Philox4x32x10>($($argument),*)?;
        $function::<algorithm::Mrg32k3a>($($argument),*)?;
        $function::<algorithm::Mcg31m1>($($argument),*)?;
        $function::<algorithm::Mcg59>($($argument),*)
    }};
}

/// Expands to `$body` once for a distribution of each kernel, bound to `$law`.
macro_rules! each_law {
    ($law:ident => $body:expr) => {
        each_law!($law, $body;
            rng::Uniform::new(-1.0f32, 3.0), rng::Uniform::new(0.0f64, 7.0), rng::Uniform::new(-5i32, 90),
            rng::Uniform::new(0u64, 3 << 62), rng::Gaussian::new(1.0f32, 2.0), rng::Gaussian::new(1.0f64, 2.0),
            rng::Gaussian::with_method(0.0f32, 1.0, NormalMethod::BoxMuller), rng::Lognormal::new(0.0f32, 0.5),
            rng::Lognormal::new(0.0f64, 0.5), rng::Exponential::new(2.0f32), rng::Exponential::new(2.0f64),
            rng::Gamma::new(0.7f64, 2.0), rng::Beta::new(2.0f32, 0.5), rng::Bernoulli::<i32>::new(0.4),
            rng::Poisson::<u32>::new(42.0), rng::Geometric::<i64>::new(0.01))
    };
    ($law:ident, $body:expr; $($made:expr),+) => {$({
        let $law = $made?;
        $body;
    })+};
}

fn parse<T: FromStr<Err: Debug>>(fields: &[&str]) -> Vec<T> {
    fields.iter().map(|field| field.parse().unwrap()).collect()
}

fn known_answers<A: Algorithm>(queue: &Queue) -> Result<()> {
    let lines = include_str!("../../fixtures/mkl_streams.txt").lines().filter(|line| line.starts_with(A::NAME));
    assert!(lines.clone().count() >= 20);
    for line in lines {
        let [_, seed, skip, law, values @ ..] = &line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let engine = &mut Portable::<A>::new(queue, seed.parse().unwrap())?;
        engine.skip_ahead(queue, skip.parse().unwrap())?;
        let (len, reals) = (values.len(), parse::<f64>(values));
        let widened = |values: Vec<f32>| values.into_iter().map(f64::from).collect();
        let drawn: Vec<f64> = match *law {
            "bits" => {
                let words: Vec<u64> = draw(queue, engine, Bits, len)?.into_iter().map(Into::into).collect();
                assert_eq!(words, parse::<u64>(values), "{line}");
                continue;
            }
            "uniform_f32" => widened(draw(queue, engine, rng::Uniform::new(0.0, 1.0)?, len)?),
            "wide_uniform_f32" => widened(draw(queue, engine, rng::Uniform::new(-1.7, 3.3)?, len)?),
            "uniform_f64" => draw(queue, engine, rng::Uniform::new(0.0, 1.0)?, len)?,
            "wide_uniform_f64" => draw(queue, engine, rng::Uniform::new(-1.7, 3.3)?, len)?,
            "box_muller" => draw(queue, engine, rng::Gaussian::with_method(1.0, 2.0, NormalMethod::BoxMuller)?, len)?,
            "inverse_cdf" => draw(queue, engine, rng::Gaussian::new(1.0, 2.0)?, len)?,
            "exponential" => draw(queue, engine, rng::Exponential::displaced(1.0, 2.0)?, len)?,
            _ => panic!("{line}"),
        };
        // The other distributions start half a step from MKL's uniforms.
        let tolerance = if law.contains("uniform") { 0.0 } else { 1e-6 };
        assert!(drawn.iter().zip(reals).all(|(ours, theirs)| (ours - theirs).abs() <= tolerance), "{drawn:?}\n{line}");
    }
    Ok(())
}

fn streams_match_mkl(queue: &Queue) -> Result<()> {
    each_algorithm!(known_answers(queue))
}

fn split_draws<A: Algorithm>(queue: &Queue) -> Result<()> {
    each_law!(law => {
        let whole = draw(queue, &mut Portable::<A>::new(queue, 5)?, law, 2500)?;
        let (mut parts, mut engine) = (Vec::new(), Portable::<A>::new(queue, 5)?);
        for len in [0, 1, 3, 15, 1030, 2, 1449] {
            parts.extend(draw(queue, &mut engine, law, len)?);
        }
        assert!(parts == whole, "{} {law:?}", A::NAME);
        let mut skipped = Portable::<A>::new(queue, 5)?;
        skipped.skip_ahead(queue, 2477 * law.outputs_per_sample() as u128)?;
        assert_eq!(draw(queue, &mut skipped, law, 23)?, whole[2477..], "{} {law:?}", A::NAME);
    });
    Ok(())
}

fn a_draw_may_be_split_or_skipped(queue: &Queue) -> Result<()> {
    each_algorithm!(split_draws(queue))
}

/// Long enough for every thread to loop, and for the host to use its pool.
fn long_draw<A: Algorithm>(queue: &Queue) -> Result<()> {
    let (mut engine, mut probe) = (Portable::<A>::new(queue, 9)?, Portable::<A>::new(queue, 9)?);
    let mut words = draw(queue, &mut engine, Bits, 600_001)?;
    words.extend(draw(queue, &mut engine, Bits, 7)?);
    for start in (0..=600_000).step_by(20_000) {
        assert_eq!(draw(queue, &mut probe, Bits, 8)?, words[start..][..8], "{} at {start}", A::NAME);
        probe.skip_ahead(queue, 20_000 - 8)?;
    }
    Ok(())
}

fn long_draws_agree_with_skips(queue: &Queue) -> Result<()> {
    each_algorithm!(long_draw(queue))
}

fn against_host<A: Algorithm>(queue: &Queue, host: &Queue) -> Result<()> {
    each_law!(law => {
        let [here, there] = [queue, host].map(|queue| draw(queue, &mut Portable::<A>::new(queue, 1 << 40)?, law, 3000));
        let name = format!("{} {law:?}", A::NAME);
        let (here, there) = (here?, there?);
        if name.contains("NormalF32") {
            let pairs = bytemuck::cast_slice::<_, f32>(&here).iter().zip(bytemuck::cast_slice::<_, f32>(&there));
            pairs.for_each(|(a, b)| assert!((a - b).abs() <= 8.0 * f32::EPSILON * (1.0 + b.abs()), "{name}: {a}, {b}"));
        } else {
            assert!(here == there, "{name}");
        }
    });
    Ok(())
}

fn every_device_draws_what_the_host_does(queue: &Queue) -> Result<()> {
    let host = Queue::new(&Device::host())?;
    each_algorithm!(against_host(queue, &host))
}

/// Every `step`th element of `view`, from the far end if `step` is negative.
pub fn stepped<T: Element>(view: VectorMut<'_, T>, step: isize) -> Result<VectorMut<'_, T>> {
    if step < 0 { view.rev_mut() } else { view }.step_by_mut(step.unsigned_abs())
}

/// Draws into views at odd offsets, and checks that exactly their elements are written.
pub fn check_views<E: Engine>(queue: &Queue, new: impl Fn() -> Result<E>) -> Result<()> {
    let law = rng::Gaussian::new(0.0f32, 1.0)?;
    for (len, step) in [(0, 1), (1, 1), (3, 1), (15, 1), (16, 1), (301, 3), (9, -2isize)] {
        let packed = draw(queue, &mut new()?, law, len)?;
        let span = (len * step.unsigned_abs()).saturating_sub(step.unsigned_abs() - 1);
        let mut expected = vec![99.0; span + 5];
        let mut out = Buffer::from_slice(queue, &expected)?;
        rng::generate(queue, &mut new()?, law, &mut stepped(out.slice_mut(1..1 + span)?, step)?)?;
        for (index, sample) in packed.into_iter().enumerate() {
            assert!(sample != 0.0 && sample.abs() < 7.0);
            expected[1 + if step < 0 { len - 1 - index } else { index } * step.unsigned_abs()] = sample;
        }
        assert_eq!(out.to_vec(queue)?, expected, "{len} samples, {step} apart");
    }
    Ok(())
}

fn only_the_view_is_written(queue: &Queue) -> Result<()> {
    check_views(queue, || rng::Philox4x32x10::new(queue, 3))?;
    check_views(queue, || rng::Mrg32k3a::new(queue, 3))
}

/// Half of these samples round to the upper bound unless something stops them.
pub fn check_upper_bound<E: Engine>(queue: &Queue, engine: &mut E) -> Result<()> {
    let singles = draw(queue, engine, rng::Uniform::new(1.0, 1.0f32.next_up())?, 999)?;
    let doubles = draw(queue, engine, rng::Uniform::new(-1.0, (-1.0f64).next_up())?, 999)?;
    assert!(singles.iter().all(|&sample| sample == 1.0) && doubles.iter().all(|&sample| sample == -1.0));
    Ok(())
}

fn no_uniform_equals_its_upper_bound(queue: &Queue) -> Result<()> {
    fn narrow<A: Algorithm>(queue: &Queue) -> Result<()> {
        check_upper_bound(queue, &mut Portable::<A>::new(queue, 1)?)
    }
    each_algorithm!(narrow(queue))?;
    // The stream has its first word that rounds to 1 here.
    let mut engine = rng::Philox4x32x10::new(queue, 777)?;
    engine.skip_ahead(queue, ROUNDS_UP_AT)?;
    assert_eq!(draw(queue, &mut engine, rng::Uniform::new(0.0, 1.0)?, 1)?, [1.0f32.next_down()]);
    Ok(())
}

/// The first `f32` uniform of Philox with seed 777 that MKL gives as exactly 1.
const ROUNDS_UP_AT: u128 = 11_223_037;

fn services<A: Algorithm>(queue: &Queue) -> Result<()> {
    let host = Queue::new(&Device::host())?;
    let mut engine = Portable::<A>::new(queue, 777)?;
    draw(queue, &mut engine, Bits, 5)?;
    let (saved, mut near, mut far) = (engine.save(queue)?, engine.try_clone(queue)?, engine.try_clone(&host)?);
    let (mut third, mut skipped) = (engine.substream(queue, 3)?, engine.try_clone(queue)?);
    let next = draw(queue, &mut engine, Bits, 9)?;
    assert_eq!(draw(queue, &mut near, Bits, 9)?, next);
    assert_eq!(draw(&host, &mut far, Bits, 9)?, next);
    assert_eq!(draw(&host, &mut Portable::<A>::restore(&host, &saved)?, Bits, 9)?, next);

    (0..3).try_for_each(|_| skipped.skip_ahead(queue, A::SUBSTREAM_SPACING))?;
    let third = draw(queue, &mut third, Bits, 9)?;
    assert!(third != next && third == draw(queue, &mut skipped, Bits, 9)?);
    engine.substream(queue, A::LAST_SUBSTREAM)?;
    assert!(A::LAST_SUBSTREAM.checked_add(1).is_none_or(|past| engine.substream(queue, past).is_err()));

    let refusal = |bytes: &[u8]| Portable::<A>::restore(queue, bytes).err().unwrap().to_string();
    let with = |index: usize, byte| [&saved[..index], &[byte], &saved[index + 1..]].concat();
    assert!((0..saved.len()).all(|len| refusal(&saved[..len]).starts_with("restore: ")));
    assert!(refusal(&with(4, 2)).contains("version 2"));
    assert!(refusal(&with(6, 9)).contains("engine number 9"));
    assert!(refusal(&[&saved[..8], &vec![0xff; saved.len() - 8]].concat()).contains("can reach"));
    Ok(())
}

fn engines_clone_branch_save_and_restore(queue: &Queue) -> Result<()> {
    each_algorithm!(services(queue))
}

fn version_1_states_still_restore(queue: &Queue) -> Result<()> {
    fn check<A: Algorithm>(queue: &Queue, number: u8, state: &[u64], next: u64) -> Result<()> {
        let header = [b'S', b'Y', b'R', b'N', 1, 0, number, 0];
        let saved: Vec<_> = header.into_iter().chain(state.iter().flat_map(|word| word.to_le_bytes())).collect();
        let mut engine = Portable::<A>::restore(queue, &saved)?;
        assert_eq!(engine.save(queue)?, saved);
        assert_eq!(draw(queue, &mut engine, Bits, 1)?[0].into(), next);
        Ok(())
    }
    check::<algorithm::Philox4x32x10>(queue, 1, &[1, 0, 777, 1], 0xc2d1d289)?;
    check::<algorithm::Mrg32k3a>(queue, 2, &[1 << 32 | 777, 1 << 32 | 1, 1 << 32 | 1], 3667300632)?;
    check::<algorithm::Mcg31m1>(queue, 3, &[1623731897], 1623731897)?;
    check::<algorithm::Mcg59>(queue, 4, &[235333957822180581], 235333957822180581)
}

fn a_graph_draws_on_at_each_launch(queue: &Queue) -> Result<()> {
    let law = rng::Gamma::new(2.0f32, 1.0)?;
    let (mut engine, mut out) = (rng::Mcg59::new(queue, 8)?, Buffer::zeros(queue, 1500)?);
    let graph = Graph::record(queue, |queue| {
        assert_eq!(engine.try_clone(queue).unwrap_err().kind(), ErrorKind::InvalidState);
        rng::generate(queue, &mut engine, law, &mut out)
    })?;
    let mut drawn = Vec::new();
    for _ in 0..3 {
        graph.launch(queue)?;
        drawn.extend(out.to_vec(queue)?);
    }
    drawn.extend(draw(queue, &mut engine, law, 10)?);
    assert!(drawn == draw(queue, &mut rng::Mcg59::new(queue, 8)?, law, 4510)?);
    Ok(())
}

fn queues_take_turns_at_one_engine(queue: &Queue) -> Result<()> {
    let (queues, mut engine) = ([queue.clone(), Queue::new(queue.device())?], rng::Philox4x32x10::new(queue, 4)?);
    let mut parts = (0..6).map(|_| Buffer::zeros(queue, 5001)).collect::<Result<Vec<_>>>()?;
    for (part, queue) in parts.iter_mut().zip(queues.iter().cycle()) {
        rng::generate(queue, &mut engine, Bits, part)?;
    }
    let drawn = parts.iter().map(|part| part.to_vec(queue)).collect::<Result<Vec<_>>>()?.concat();
    assert!(drawn == draw(queue, &mut rng::Philox4x32x10::new(queue, 4)?, Bits, drawn.len())?);
    Ok(())
}

fn none_of_2_to_the_28_uniforms_is_1(queue: &Queue) -> Result<()> {
    fn check(queue: &Queue, mut engine: impl Engine) -> Result<()> {
        let samples = draw(queue, &mut engine, rng::Uniform::new(0.0f32, 1.0)?, 1 << 28)?;
        assert_eq!(samples.into_iter().fold(0.0, f32::max), 1.0f32.next_down());
        Ok(())
    }
    check(queue, rng::Philox4x32x10::new(queue, 777)?)?;
    check(queue, rng::curand::Xorwow::new(queue, 777)?)
}
