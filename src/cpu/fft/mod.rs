//! Fourier transforms on the host: a pass of one-dimensional transforms along each axis in turn.

mod lines;

use std::cell::Cell;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftNum, FftPlanner};

use self::lines::{Lines, Strided, TILE};
use super::{HostMemory, with_threads};
use crate::op::Outcome;
use crate::op::fft::{Array, Domain, Needs, Op, Transform};
use crate::scalar::{DType, Element};

/// Up to this much scratch is kept by the calling thread. A short transform takes less time than asking the queue.
const SMALL_SCRATCH_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

thread_local! {
    static SMALL_SCRATCH: Cell<Vec<CacheLine>> = const { Cell::new(Vec::new()) };
}

pub(crate) struct Plan(ByPrecision);

enum ByPrecision {
    Single(Passes<f32>),
    Double(Passes<f64>),
}

impl Plan {
    pub fn new(transform: &Transform) -> Self {
        Self(match transform.dtype.real() {
            DType::F32 => ByPrecision::Single(Passes::new(transform)),
            _ => ByPrecision::Double(Passes::new(transform)),
        })
    }

    pub fn needs(&self) -> Needs {
        match &self.0 {
            ByPrecision::Single(passes) => passes.needs(),
            ByPrecision::Double(passes) => passes.needs(),
        }
    }
}

pub(crate) fn run(op: &Op, memory: HostMemory) -> Outcome {
    match op.plan.native.downcast_ref() {
        Some(Plan(ByPrecision::Single(passes))) => passes.run(op, memory),
        Some(Plan(ByPrecision::Double(passes))) => passes.run(op, memory),
        None => return Outcome::Declined,
    }
    Outcome::Done
}

/// The transforms along one axis, indexed by the input's [`Domain`].
type Directions<T> = [Arc<dyn Fft<T>>; 2];
type RealPair<T> = (Arc<dyn RealToComplex<T>>, Arc<dyn ComplexToReal<T>>);

struct Passes<T> {
    transform: Transform,
    /// The complex passes and their axes, last axis first.
    complex: Vec<(usize, Directions<T>)>,
    /// The pass along the last axis of a real transform.
    real: Option<RealPair<T>>,
    /// Roughly the arithmetic operations in one call.
    work: usize,
    threads: usize,
    /// Complex numbers of scratch for each thread.
    share: usize,
}

impl<T: FftNum + Element> Passes<T> {
    fn new(transform: &Transform) -> Self {
        let (lens, is_real) = (transform.lens, transform.is_real());
        let mut planner = FftPlanner::new();
        let complex: Vec<_> = (1..4)
            .rev()
            .filter(|&axis| if axis == 3 { !is_real } else { lens[axis] > 1 })
            .map(|axis| (axis, [planner.plan_fft_forward(lens[axis]), planner.plan_fft_inverse(lens[axis])]))
            .collect();
        let real = is_real.then(|| {
            let mut planner = RealFftPlanner::new();
            (planner.plan_fft_forward(lens[3]), planner.plan_fft_inverse(lens[3]))
        });

        let (total, points) = (lens.iter().product::<usize>(), lens[1..].iter().product::<usize>());
        let work = total.saturating_mul(5 * (points.ilog2() as usize + 1));
        let complex_shares = complex.iter().flat_map(|(_, directions)| directions).map(|fft| {
            let tile = lines::pitch(fft.len()) * (total / fft.len()).min(tile_lines(fft.len()));
            tile + fft.get_inplace_scratch_len().max(fft.get_immutable_scratch_len())
        });
        let real_share =
            real.iter().map(|(to, from)| 2 * to.complex_len() + to.get_scratch_len().max(from.get_scratch_len()));
        // Whole cache lines, so that threads share none.
        let share = complex_shares.chain(real_share).max().unwrap_or(0).next_multiple_of(16);
        let threads = if total > lens[3] { with_threads(work, |par| par.degree()) } else { 1 };
        let most_lines = if points == lens[3] { lens[0] } else { total };
        Self { transform: *transform, complex, real, work, threads: threads.min(most_lines), share }
    }

    fn scratch_bytes(&self) -> usize {
        self.threads * self.share * size_of::<Complex<T>>()
    }

    fn needs(&self) -> Needs {
        let work_bytes = if self.scratch_bytes() <= SMALL_SCRATCH_BYTES { 0 } else { self.scratch_bytes() };
        Needs { strides: None, consumes_spectrum: !self.complex.is_empty(), work_bytes, finds_work: work_bytes == 0 }
    }

    fn run(&self, op: &Op, memory: HostMemory) {
        let mut small = SMALL_SCRATCH.try_with(Cell::take).unwrap_or_default();
        let scratch = match op.work {
            Some(work) => memory.slice_mut(work, self.threads * self.share),
            None => {
                small.resize(small.len().max(self.scratch_bytes() / size_of::<CacheLine>()), Zeroable::zeroed());
                bytemuck::cast_slice_mut(&mut small)
            }
        };
        let scale = (op.scale != 1.0).then(|| T::from_f64(op.scale)).flatten();
        if let Some(fft) = self.only_line(op) {
            let output = memory.slice_mut(op.output.at, fft.len());
            let input = (op.input.at != op.output.at).then(|| memory.slice(op.input.at, fft.len()));
            contiguous_line(fft, input, output, scale, scratch);
        } else {
            self.run_in_passes(op, memory, scale, scratch);
        }
        _ = SMALL_SCRATCH.try_with(|kept| kept.set(small));
    }

    /// The transform of an op that is one contiguous complex line, which may take less time than setting up a walk.
    fn only_line(&self, op: &Op) -> Option<&dyn Fft<T>> {
        let is_line = self.real.is_none() && op.input.strides == [0, 0, 0, 1] && op.output.strides == [0, 0, 0, 1];
        is_line.then(|| &*self.complex[0].1[op.from as usize])
    }

    #[inline(never)]
    fn run_in_passes(&self, op: &Op, memory: HostMemory, scale: Option<T>, scratch: &mut [Complex<T>]) {
        let locate = |array: &Array, domain| {
            Strided::locate(memory, array, self.transform.lens(domain), self.transform.element_size(domain))
        };
        let (input, output) = (locate(&op.input, op.from), locate(&op.output, op.from.other()));
        with_threads(if self.threads > 1 { self.work } else { 0 }, |par| {
            let scratch = &mut scratch[..self.share * self.threads.min(par.degree())];
            // SAFETY: an op promises all this of its operands.
            unsafe { self.all_passes(op.from, [input, output], scale, scratch) }
        });
    }

    /// # Safety
    ///
    /// The arrays are valid and are apart, or their rows coincide. `input` is written only if the plan's needs say so.
    unsafe fn all_passes(
        &self,
        from: Domain,
        [input, output]: [Strided; 2],
        scale: Option<T>,
        scratch: &mut [Complex<T>],
    ) {
        let complex_passes = |mut source: Strided, target: Strided, mut scale: Option<T>, scratch: &mut _| {
            for (axis, directions) in &self.complex {
                let (fft, scale) = (&*directions[from as usize], scale.take());
                // SAFETY: each line goes to one job.
                let job = |from, to, scratch: &mut _| unsafe { complex_lines(fft, from, to, scale, scratch) };
                lines::for_each([source, target], (*axis, tile_lines(fft.len())), (scratch, self.share), job);
                source = target;
            }
        };
        match (&self.real, from) {
            (None, _) => complex_passes(input, output, scale, scratch),
            (Some((fft, _)), Domain::Signal) => {
                let forward = |signal: &mut _, spectrum: &mut _, scratch: &mut _| {
                    fft.process_with_scratch(signal, spectrum, scratch)
                };
                // SAFETY: each row goes to one job.
                let job = |from, to, scratch: &mut _| unsafe { real_line(from, to, scale, scratch, forward) };
                lines::for_each([input, output], (3, 1), (scratch, self.share), job);
                complex_passes(output, output, None, scratch);
            }
            (Some((_, fft)), Domain::Spectrum) => {
                complex_passes(input, input, None, scratch);
                let backward = |spectrum: &mut [Complex<T>], signal: &mut [T], scratch: &mut _| {
                    // These two are their own mirror images, so numpy ignores their imaginary parts.
                    spectrum[0].im = T::zero();
                    if signal.len().is_multiple_of(2) {
                        spectrum[signal.len() / 2].im = T::zero();
                    }
                    fft.process_with_scratch(spectrum, signal, scratch)
                };
                // SAFETY: each row goes to one job.
                let job = |from, to, scratch: &mut _| unsafe { real_line(from, to, scale, scratch, backward) };
                lines::for_each([input, output], (3, 1), (scratch, self.share), job);
            }
        }
    }
}

/// Lines to gather at a time: enough to use whole cache lines, unless the tile would then be very large.
fn tile_lines(len: usize) -> usize {
    ((1 << 18) / len).clamp(1, TILE)
}

fn apply_scale<T: FftNum + Element>(values: &mut [impl Element], scale: Option<T>) {
    if let Some(scale) = scale {
        bytemuck::cast_slice_mut(values).iter_mut().for_each(|value: &mut T| *value = *value * scale);
    }
}

/// Without an `input`, this works in place.
#[inline]
fn contiguous_line<T: FftNum + Element>(
    fft: &dyn Fft<T>,
    input: Option<&[Complex<T>]>,
    output: &mut [Complex<T>],
    scale: Option<T>,
    scratch: &mut [Complex<T>],
) {
    match input {
        Some(input) => fft.process_immutable_with_scratch(input, output, scratch),
        None => fft.process_with_scratch(output, scratch),
    }
    apply_scale(output, scale);
}

/// # Safety
///
/// `from` is readable and `to` is ours alone. They are the same lines, or apart.
unsafe fn complex_lines<T: FftNum + Element>(
    fft: &dyn Fft<T>,
    from: Lines<Complex<T>>,
    to: Lines<Complex<T>>,
    scale: Option<T>,
    scratch: &mut [Complex<T>],
) {
    // SAFETY: the caller's promise. Slices of `from` and `to` are live together only if the two are apart.
    unsafe {
        if from.is_contiguous() && to.is_contiguous() {
            for line in 0..to.count {
                let input = (from.first != to.first).then(|| from.slice(line));
                contiguous_line(fft, input, to.slice_mut(line), scale, scratch);
            }
            return;
        }
        let pitch = lines::pitch(to.len);
        let (tile, scratch) = scratch.split_at_mut(pitch * to.count);
        from.gather(tile, pitch);
        for line in tile.chunks_exact_mut(pitch) {
            contiguous_line(fft, None, &mut line[..to.len], scale, scratch);
        }
        to.scatter(tile, pitch);
    }
}

/// Transforms one line between the real and the complex domain, from a copy because realfft overwrites its input.
///
/// # Safety
///
/// `from` is readable and `to` is ours alone. They may overlap.
unsafe fn real_line<T: FftNum + Element, A: Element, B: Element>(
    from: Lines<A>,
    to: Lines<B>,
    scale: Option<T>,
    scratch: &mut [Complex<T>],
    transform: impl Fn(&mut [A], &mut [B], &mut [Complex<T>]) -> Result<(), realfft::FftError>,
) {
    let complex_len = from.len.min(to.len);
    let (input, scratch) = scratch.split_at_mut(complex_len);
    let (spare, scratch) = scratch.split_at_mut(complex_len);
    let (input, spare) =
        (&mut bytemuck::cast_slice_mut(input)[..from.len], &mut bytemuck::cast_slice_mut(spare)[..to.len]);
    // SAFETY: the caller's promise. `from` has been copied before a slice of `to` exists.
    unsafe {
        from.gather(input, from.len);
        let output = if to.is_contiguous() { to.slice_mut(0) } else { &mut *spare };
        transform(input, output, scratch).expect("the plan fixes every length");
        apply_scale(output, scale);
        if !to.is_contiguous() {
            to.scatter(spare, to.len);
        }
    }
}
