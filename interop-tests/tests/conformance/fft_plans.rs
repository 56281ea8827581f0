//! What plans refuse, how they are shared, and the memory that they use.

use syclone::fft::{self, Layout};
use syclone::{Buffer, Complex, Device, ErrorKind, Graph, Queue, Result};

use crate::fft::noise;
use crate::rng::stepped;
use crate::support::{Suite, assert_fails, cases, is_cuda, is_real_cuda};

pub fn register(suite: &mut Suite) {
    cases!(suite: bad_descriptions_are_errors, bad_operands_are_errors, views_give_what_buffers_give);
    cases!(suite: four_queues_share_a_plan, a_workspace_may_be_the_callers, a_graph_keeps_its_plan);
    cases!(suite: the_cache_keeps_to_its_limit);
    cases!(suite if is_real_cuda: scratch_stays_near_the_largest_need);
}

type C32 = Complex<f32>;

fn bad_descriptions_are_errors(queue: &Queue) -> Result<()> {
    let square = fft::complex::<f32>([4, 4]);
    let refusals = [
        (fft::complex::<f32>([]), "0 dimensions"),
        (fft::complex::<f32>([2; 4]), "4 dimensions"),
        (fft::complex::<f32>([4, 0]), "zero"),
        (fft::complex::<f32>([1 << 32; 2]), "exceed"),
        (square.batch(usize::MAX), "exceed"),
        (square.signal_layout(Layout::strided([1])), "1 strides"),
        (square.signal_layout(Layout::strided([3, 1])), "signal overlaps itself"),
        (square.spectrum_layout(Layout::strided([4, 0])), "spectrum overlaps itself"),
        (square.batch(2).signal_layout(Layout::default().distance(15)), "distance 15"),
        (square.signal_layout(Layout::strided([-4, 1]).offset(11)), "go back 12"),
        (square.signal_layout(Layout::strided([isize::MAX, 1])), "any possible buffer"),
        (square.signal_layout(Layout::strided([isize::MIN, 1]).offset(usize::MAX)), "signal"),
        (square.spectrum_layout(Layout::default().offset(usize::MAX)), "any possible buffer"),
        (square.forward_scale(f32::NAN), "finite"),
    ];
    for (descriptor, words) in refusals {
        let error = descriptor.plan(queue.device()).expect_err(words);
        assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(words), "{error}");
    }
    assert_eq!(fft::real::<f64>([1 << 42]).plan(queue.device()).unwrap_err().kind(), ErrorKind::OutOfMemory);
    Ok(())
}

fn bad_operands_are_errors(queue: &Queue) -> Result<()> {
    let plan = fft::real::<f32>([8]).plan(queue.device())?;
    let (mut signal, mut spectrum) = (Buffer::zeros(queue, 8)?, Buffer::zeros(queue, 5)?);
    let short = plan.forward(queue, signal.slice(1..)?, &mut spectrum).unwrap_err();
    assert_eq!(short.to_string(), "fft forward: the signal has 7 elements, but the plan needs 8");
    assert!(plan.backward(queue, spectrum.slice(..4)?, &mut signal).is_err());
    assert!(plan.forward_in_place(queue, &mut signal).unwrap_err().to_string().contains("needs 10"));
    let split = plan.forward_split_in_place(queue, &mut signal, &mut Buffer::zeros(queue, 8)?);
    assert!(split.unwrap_err().to_string().contains("complex"));
    // Strides past 32 bits are refused for want of memory, not wrapped.
    let sparse = fft::real::<f32>([2]).signal_layout(Layout::strided([(1 << 32) + 1])).plan(queue.device())?;
    assert!(sparse.forward(queue, &signal, &mut spectrum).unwrap_err().to_string().contains("4294967298"));
    if *queue.device() != Device::host() {
        let foreign = fft::real::<f32>([8]).plan(&Device::host())?;
        assert_eq!(foreign.forward(queue, &signal, &mut spectrum).unwrap_err().kind(), ErrorKind::WrongDevice);
    }
    let empty = fft::real::<f32>([8]).batch(0).plan(queue.device())?;
    empty.forward(queue, &Buffer::zeros(queue, 0)?, &mut Buffer::zeros(queue, 0)?)?;
    plan.forward(queue, &signal, &mut spectrum)
}

fn views_give_what_buffers_give(queue: &Queue) -> Result<()> {
    let (plan, values) = (fft::real::<f32>([6, 10]).plan(queue.device())?, noise::<f32>(60, 0));
    let mut expected = Buffer::zeros(queue, 36)?;
    plan.forward(queue, &Buffer::from_slice(queue, &values)?, &mut expected)?;
    let expected = expected.to_vec(queue)?;
    for (start, step) in [(1, 1), (2, 3), (3, -2isize)] {
        let end = |len: usize| start + (len - 1) * step.unsigned_abs() + 1;
        let (mut reals, mut spectrum) = (Buffer::zeros(queue, 300)?, Buffer::<C32>::zeros(queue, 300)?);
        let mut reals = stepped(reals.slice_mut(start..end(72))?, step)?;
        let mut spectrum = stepped(spectrum.slice_mut(start..end(36))?, step)?;
        reals.copy_from_slice(queue, &[&values[..], &[0.0; 12]].concat())?;
        plan.forward(queue, &reals, &mut spectrum)?;
        assert_eq!(spectrum.to_vec(queue)?, expected);
        plan.forward_in_place(queue, &mut reals)?;
        assert_eq!(reals.to_vec(queue)?, bytemuck::cast_slice::<_, f32>(&expected));
        plan.backward(queue, &spectrum, &mut reals)?;
        assert!(reals.to_vec(queue)?.iter().zip(&values).all(|(back, value)| (back / 60.0 - value).abs() < 1e-5));
    }
    Ok(())
}

/// A prime length, which needs a work area in both libraries.
const PRIME: usize = 8209;

fn four_queues_share_a_plan(queue: &Queue) -> Result<()> {
    let plan = fft::complex::<f32>([PRIME]).plan(queue.device())?;
    let signal = Buffer::from_slice(queue, &noise::<C32>(PRIME, 0))?;
    let spectra = |_| {
        let queue = Queue::new(queue.device())?;
        let mut spectra = (0..3).map(|_| Buffer::zeros(&queue, PRIME)).collect::<Result<Vec<_>>>()?;
        spectra.iter_mut().try_for_each(|spectrum| plan.forward(&queue, &signal, spectrum))?;
        spectra.iter().map(|spectrum| spectrum.to_vec(&queue)).collect::<Result<Vec<_>>>()
    };
    let all = std::thread::scope(|scope| {
        let threads = [0; 4].map(|thread| scope.spawn(move || spectra(thread)));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<Vec<_>>>()
    })?;
    assert!(all.iter().flatten().all(|spectrum| *spectrum == all[0][0] && spectrum[1] != C32::default()));
    Ok(())
}

fn a_workspace_may_be_the_callers(queue: &Queue) -> Result<()> {
    let plan = fft::complex::<f32>([PRIME]).plan(queue.device())?;
    let signal = Buffer::from_slice(queue, &noise::<C32>(PRIME, 0))?;
    let (mut plain, mut lent) = (Buffer::zeros(queue, PRIME)?, Buffer::zeros(queue, PRIME)?);
    plan.forward(queue, &signal, &mut plain)?;
    let mut workspace = Buffer::from_slice(queue, &vec![0xff; plan.workspace_bytes()])?;
    plan.with_workspace(&mut workspace)?.forward(queue, &signal, &mut lent)?;
    assert!(plain.to_vec(queue)? == lent.to_vec(queue)?);
    if let Some(too_few) = plan.workspace_bytes().checked_sub(1) {
        assert!(plan.with_workspace(&mut Buffer::zeros(queue, too_few)?).is_err());
    }
    Ok(())
}

fn a_graph_keeps_its_plan(queue: &Queue) -> Result<()> {
    let values = noise::<f32>(34 * 19, 0);
    let (mut signal, mut spectrum) = (Buffer::from_slice(queue, &values)?, Buffer::zeros(queue, 34 * 10)?);
    let doubling = fft::real::<f32>([34, 19]).normalization(fft::Normalization::Ortho).backward_scale(2.0);
    let plan = doubling.plan(queue.device())?;
    let graph = Graph::record(queue, |queue| {
        if is_cuda(queue.device()) {
            assert_fails(doubling.plan(queue.device()), ErrorKind::InvalidState, "before recording");
        }
        plan.forward(queue, &signal, &mut spectrum)?;
        plan.backward(queue, &spectrum, &mut signal)
    })?;
    drop(plan);
    (0..3).try_for_each(|_| graph.launch(queue))?;
    assert!(signal.to_vec(queue)?.iter().zip(values).all(|(got, value)| (got - 8.0 * value).abs() < 1e-4));
    Ok(())
}

fn the_cache_keeps_to_its_limit(queue: &Queue) -> Result<()> {
    let _alone = crate::fft::CACHE.lock();
    let cached = |len| fft::complex::<f32>([len]).cached_plan(queue.device());
    let limit = fft::cache::usage().limit;
    fft::cache::clear();
    let first = cached(16)?;
    cached(16)?;
    let one = fft::cache::usage();
    assert_eq!(one.plans, 1);
    fft::cache::set_limit(3 * one.bytes);
    (1..9).try_for_each(|len| cached(len).map(drop))?;
    assert_eq!((fft::cache::usage().plans, fft::cache::usage().bytes), (3, 3 * one.bytes));
    fft::cache::set_limit(0);
    cached(9)?;
    assert_eq!(fft::cache::usage().plans, 0);
    fft::cache::set_limit(limit);

    let mut data = Buffer::from_slice(queue, &[C32::ONE; 16])?;
    first.forward_in_place(queue, &mut data)?;
    assert_eq!(data.to_vec(queue)?[0].re, 16.0);
    Ok(())
}

/// It has a context of its own, so that other tests' memory is not counted.
fn scratch_stays_near_the_largest_need(queue: &Queue) -> Result<()> {
    let _alone = crate::fft::CACHE.lock();
    let device = queue.device().with_private_context()?;
    let queue = Queue::new(&device)?;
    let mut data = Buffer::<C32>::zeros(&queue, 1 << 20)?;
    let (mut largest, mut total) = (0, 0);
    for len in (0..300).map(|index| 500_001 + 1234 * index) {
        let plan = fft::complex::<f32>([len]).cached_plan(&device)?;
        plan.forward_in_place(&queue, &mut data)?;
        (largest, total) = (plan.workspace_bytes().max(largest), total + plan.workspace_bytes());
    }
    queue.wait()?;
    let (reserved, bound) = (device.memory_usage()?.reserved.unwrap(), 4 * largest + (64 << 20));
    assert!(reserved <= bound && total > 10 * bound, "{reserved} bytes reserved, for needs of up to {largest}");
    fft::cache::clear();
    Ok(())
}
