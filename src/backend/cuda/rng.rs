//! Random numbers from our own kernels, and from cuRAND.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::curand::sys::{curandGenerator_st, curandGenerator_t, curandRngType_t};

use super::graph::between_recordings;
use super::kernel::{Entry, launch, pointer};
use super::library::call;
use super::strided::{self, Source};
use super::{Context, Executor, Raw, ours};
use crate::error::{Result, ensure, error};
use crate::kernels::float::Float;
use crate::kernels::rng::{self as kernel, Draw, Method, Paired, Skip};
use crate::kernels::scale::Scale;
use crate::op::rng::{Curand, Law, Op, with_engine, with_law};
use crate::op::{self, Outcome, Region, Vector};

pub(super) fn run(executor: &mut Executor, op: &Op, regions: &[Region]) -> Result<Outcome> {
    // SAFETY: the op's streams and output lie inside its regions, which the runtime keeps alive.
    unsafe {
        match *op {
            Op::Draw { engine, stream, law, out } => {
                let stream = stream.address(regions);
                with_engine!(engine, E => with_law!(law, law => draw::<E, _>(executor, stream, law, &out, regions)))
            }
            Op::Skip { engine, from, to, outputs } => {
                let (from, to) = (from.address(regions), to.address(regions));
                with_engine!(engine, E => launch(executor, Skip::<E> { from: pointer(from), to: pointer(to), outputs }))
            }
            Op::Curand { ref generator, law, size, out } => {
                ours::<Generator>(&**generator)?.fill(executor, law, size, &out, regions)
            }
        }
    }?;
    Ok(Outcome::Done)
}

unsafe fn draw<E, L>(executor: &Executor, stream: usize, law: L, out: &Vector, regions: &[Region]) -> Result<()>
where
    E: kernel::Engine,
    L: kernel::Law<E>,
    Draw<E, L>: Entry,
{
    let (len, step, first) = (out.len as u64, out.inc as i64, out.first(size_of::<L::Sample>()).address(regions));
    let Some(draw) = Draw::new(pointer(stream), pointer(first), len, step, law) else { return Ok(()) };
    // SAFETY: the caller promises that the stream and the output are valid.
    unsafe { launch(executor, draw) }
}

pub(crate) struct Generator {
    context: Arc<Context>,
    raw: Raw<curandGenerator_st>,
    is_quasi: bool,
    has_drawn: AtomicBool,
}

impl Generator {
    pub fn new(context: &Arc<Context>, kind: Curand, offset: u64) -> Result<Self> {
        let algorithm = match kind {
            Curand::Xorwow(_) => curandRngType_t::CURAND_RNG_PSEUDO_XORWOW,
            Curand::Philox(_) => curandRngType_t::CURAND_RNG_PSEUDO_PHILOX4_32_10,
            Curand::Mrg32k3a(_) => curandRngType_t::CURAND_RNG_PSEUDO_MRG32K3A,
            Curand::Mtgp32(_) => curandRngType_t::CURAND_RNG_PSEUDO_MTGP32,
            Curand::Sobol { .. } => curandRngType_t::CURAND_RNG_QUASI_SOBOL32,
        };
        let mut raw = null_mut();
        // SAFETY: `raw` is a valid place for the result.
        context.run_guarded(|| unsafe { call!(curand::curandCreateGenerator(&mut raw, algorithm)) })?;
        let generator = Self {
            context: context.clone(),
            raw: Raw(raw),
            is_quasi: matches!(kind, Curand::Sobol { .. }),
            has_drawn: false.into(),
        };
        // SAFETY: the generator is ours.
        context.run(|| unsafe {
            match kind {
                Curand::Sobol { dimensions } => call!(curand::curandSetQuasiRandomGeneratorDimensions(raw, dimensions)),
                Curand::Xorwow(seed) | Curand::Philox(seed) | Curand::Mrg32k3a(seed) | Curand::Mtgp32(seed) => {
                    call!(curand::curandSetPseudoRandomGeneratorSeed(raw, seed))
                }
            }?;
            if offset == 0 { Ok(()) } else { call!(curand::curandSetGeneratorOffset(raw, offset)) }
        })?;
        Ok(generator)
    }

    /// # Safety
    ///
    /// `out` is valid for the law's samples, which have `size` bytes, and nothing else uses the generator.
    unsafe fn fill(
        &self,
        executor: &mut Executor,
        law: Law,
        size: usize,
        out: &Vector,
        regions: &[Region],
    ) -> Result<()> {
        ensure!(
            !executor.is_recording(),
            InvalidState,
            "cuRAND's engines keep part of their position on the host, so a graph cannot record them"
        );
        let comes_in_pairs = matches!(law, Law::NormalF32(_) | Law::NormalF64(_)) && !self.is_quasi;
        let count = if comes_in_pairs { out.len.next_multiple_of(2) } else { out.len };
        let first = out.first(size).address(regions);
        let is_direct = count == out.len && out.inc == 1 && first.is_multiple_of(16);
        let target = if is_direct { first } else { executor.workspace(count * size)? };
        // SAFETY: the caller's promise, and `target` has room for `count` samples.
        unsafe {
            call!(curand::curandSetStream(self.raw.get(), executor.raw_stream().cast()))?;
            let run = || generate(executor, self.raw.get(), law, target, count);
            // cuRAND waits for the whole device when it seeds its states, and when it makes a Poisson table.
            if self.has_drawn.load(Ordering::Relaxed) && !matches!(law, Law::Paired4(_)) {
                run()?;
            } else {
                between_recordings("setting up a cuRAND engine", run)?;
                self.has_drawn.store(true, Ordering::Relaxed);
            }
            if is_direct {
                return Ok(());
            }
            let copy = op::Copy::vectors(size, 1, &Vector::packed(out.at, out.len), out);
            strided::transfer(executor, Source::Address(target), first, copy.unit, copy.axes)
        }
    }
}

unsafe fn generate(executor: &Executor, raw: curandGenerator_t, law: Law, out: usize, count: usize) -> Result<()> {
    use kernel::Normal;
    // SAFETY: the caller promises a generator of its own, and room for `count` samples.
    unsafe {
        match law {
            Law::Bits(_) => call!(curand::curandGenerate(raw, pointer(out), count)),
            Law::UniformF32(range) => {
                call!(curand::curandGenerateUniform(raw, pointer(out), count))?;
                move_onto(executor, range, out, count)
            }
            Law::UniformF64(range) => {
                call!(curand::curandGenerateUniformDouble(raw, pointer(out), count))?;
                move_onto(executor, range, out, count)
            }
            Law::NormalF32(Normal { mean, std_dev, scale: 0.0, .. }) => {
                call!(curand::curandGenerateNormal(raw, pointer(out), count, mean, std_dev))
            }
            Law::NormalF64(Normal { mean, std_dev, scale: 0.0, .. }) => {
                call!(curand::curandGenerateNormalDouble(raw, pointer(out), count, mean, std_dev))
            }
            Law::NormalF32(Normal { mean, std_dev, displacement: 0.0, scale: 1.0 }) => {
                call!(curand::curandGenerateLogNormal(raw, pointer(out), count, mean, std_dev))
            }
            Law::NormalF64(Normal { mean, std_dev, displacement: 0.0, scale: 1.0 }) => {
                call!(curand::curandGenerateLogNormalDouble(raw, pointer(out), count, mean, std_dev))
            }
            Law::Paired4(Paired(Method::Poisson { lambda }, ..)) => {
                call!(curand::curandGeneratePoisson(raw, pointer(out), count, lambda))
            }
            _ => Err(error!(
                Unsupported,
                "cuRAND's engines draw only bits, real uniforms, gaussians and plain lognormals by the default method, \
                 and 32-bit Poisson samples; the portable engines draw everything"
            )),
        }
    }
}

/// Maps cuRAND's (0, 1] onto `range`, unless that is the same.
unsafe fn move_onto<T: Float>(executor: &Executor, range: kernel::Uniform<T>, values: usize, len: usize) -> Result<()>
where
    Scale<T>: Entry,
{
    let kernel::Uniform { low, high, greatest } = range;
    if [low, high, greatest] == [0.0, 1.0, 1.0].map(T::of) {
        return Ok(());
    }
    let scale = Scale { values: pointer(values), len: len as u64, factor: high - low, term: low, ceiling: greatest };
    // SAFETY: the caller promises `len` values.
    unsafe { launch(executor, scale) }
}

impl Drop for Generator {
    fn drop(&mut self) {
        let raw = self.raw;
        // SAFETY: the generator is ours, and the runtime drops it after its last use.
        self.context.release_after_recordings(move || unsafe { call!(curand::curandDestroyGenerator(raw.get())) });
    }
}
