//! Random numbers on the host, from the same engines and distributions as the GPU's kernels.

use bytemuck::Zeroable;
use faer::ColMut;
use rayon::prelude::*;

use super::{HostMemory, with_threads};
use crate::kernels::rng::{Engine, Law, Stream};
use crate::op::rng::{Op, with_engine, with_law};
use crate::op::{Outcome, Ptr, Vector};
use crate::scalar::Element;

/// Samples made at a time. Their outputs stay in the first-level cache.
const BATCH: usize = 256;
/// Samples in one thread's task. Each task starts with a skip.
const TASK: usize = 1 << 15;
/// Roughly the arithmetic operations behind one output.
const WORK_PER_OUTPUT: usize = 16;

pub(crate) fn run(op: &Op, memory: HostMemory) -> Outcome {
    match *op {
        Op::Draw { engine, stream, law, out } => {
            with_engine!(engine, E => with_law!(law, law => draw::<E, _>(memory, stream, law, &out)));
        }
        Op::Skip { engine, from, to, outputs } => {
            // SAFETY: both are streams of this engine, and the op may write the second.
            with_engine!(engine, E => unsafe { *state::<E>(memory, to) = (*state::<E>(memory, from)).skipped_far(outputs) });
        }
        Op::Curand { .. } => return Outcome::Declined,
    }
    Outcome::Done
}

/// The engine is the first field of its stream.
fn state<E>(memory: HostMemory, stream: Ptr) -> *mut E {
    memory.pointer::<Stream<E>>(stream, 1).cast()
}

fn draw<E, L>(memory: HostMemory, stream: Ptr, law: L, out: &Vector)
where
    E: Engine + Sync,
    L: Law<E, Sample: Element> + Sync,
{
    // SAFETY: `stream` is a stream of this engine, which the op may write.
    let engine = unsafe { &mut *state::<E>(memory, stream) };
    let start = *engine;
    let after = |samples: usize| start.skipped((samples * L::OUTPUTS) as u64);
    *engine = after(out.len);
    let samples = memory.vector_mut(out);
    with_threads(out.len * L::OUTPUTS * WORK_PER_OUTPUT, |par| {
        if par.degree() == 1 {
            return fill_with_best_instructions(start, law, samples);
        }
        let tasks = samples.as_mat_mut().par_row_chunks_mut(TASK).enumerate();
        tasks.for_each(|(task, part)| fill_with_best_instructions(after(task * TASK), law, part.col_mut(0)));
    });
}

fn fill_with_best_instructions<E: Engine, L: Law<E, Sample: Element>>(engine: E, law: L, out: ColMut<L::Sample>) {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! try_with {
            ($($feature:tt),+) => {
                if $(is_x86_feature_detected!($feature))&&+ {
                    $(#[target_feature(enable = $feature)])+
                    fn widened<E: Engine, L: Law<E, Sample: Element>>(engine: E, law: L, out: ColMut<L::Sample>) {
                        fill(engine, law, out);
                    }
                    // SAFETY: the processor has the features.
                    return unsafe { widened(engine, law, out) };
                }
            };
        }
        try_with!("avx512f", "avx512dq", "avx512vl");
        try_with!("avx2", "fma");
    }
    fill(engine, law, out);
}

#[inline(always)]
fn fill<E: Engine, L: Law<E, Sample: Element>>(mut engine: E, law: L, mut out: ColMut<L::Sample>) {
    let mut words = [E::Word::default(); 2 * BATCH];
    let mut spare = [L::Sample::zeroed(); BATCH];
    while out.nrows() > 0 {
        let (len, is_contiguous) = (out.nrows().min(BATCH), out.row_stride() == 1);
        let (mut part, rest) = out.split_at_row_mut(len);
        let samples = match part.as_mut().try_as_col_major_mut() {
            Some(contiguous) => contiguous.as_slice_mut(),
            None => &mut spare[..len],
        };
        engine.fill(&mut words[..len * L::OUTPUTS]);
        for (sample, words) in samples.iter_mut().zip(words.chunks_exact(L::OUTPUTS)) {
            *sample = law.sample(words);
        }
        if !is_contiguous {
            part.iter_mut().zip(spare).for_each(|(place, sample)| *place = sample);
        }
        out = rest;
    }
}
