//! Fourier transforms in every layout and storage, against a direct sum.

use std::f64::consts::TAU;
use std::sync::Mutex;

use proptest::prelude::*;
use syclone::fft::{self, Descriptor, Layout, Normalization, Spectral};
use syclone::{Buffer, Complex, Queue, Real, Result, Scalar};

use crate::support::{Suite, cases};

pub fn register(suite: &mut Suite) {
    cases!(suite: packed_shapes_of_any_length, larger_shapes, the_layouts_of_onemaths_tests, random_layouts);
    cases!(suite: the_longest_of_our_kernel, normalisation_follows_numpy);
}

type C64 = Complex<f64>;

/// Fills the elements that a layout skips.
const GUARD: f64 = -77.0;

/// Every index of `shape`, in row-major order.
fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    let extend = |all: Vec<Vec<usize>>, &len: &usize| {
        all.iter().flat_map(|head| (0..len).map(move |last| [&head[..], &[last]].concat())).collect()
    };
    shape.iter().fold(vec![Vec::new()], extend)
}

/// The direct sum along one axis of a packed array.
fn sum_along(values: &[C64], shape: &[usize], axis: usize, sign: f64) -> Vec<C64> {
    let (len, step) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let roots: Vec<_> = (0..len).map(|k| C64::cis(sign * TAU * k as f64 / len as f64)).collect();
    let element = |at: usize| {
        let k = at / step % len;
        let term = |j: usize| values[at - k * step + j * step] * roots[j * k % len];
        // In blocks, or a long sum would itself be outside the tolerance.
        (0..len).step_by(32).map(|first| (first..len.min(first + 32)).map(term).sum::<C64>()).sum()
    };
    (0..values.len()).map(element).collect()
}

pub fn noise<S: Scalar>(len: usize, seed: usize) -> Vec<S> {
    let part = |index: usize| ((index * index + seed) as f64 * 0.618_033_988_75).fract() - 0.4;
    (0..len).map(|index| S::from_c64(C64::new(part(2 * index), part(2 * index + 1)))).collect()
}

/// An offset, then the distance and the strides.
#[derive(Clone, Debug)]
struct Place(usize, Vec<isize>);

impl Place {
    fn packed(shape: &[usize]) -> Self {
        Self(0, (0..shape.len()).map(|axis| shape[axis + 1..].iter().product::<usize>() as isize).collect())
    }

    fn layout(&self) -> Layout {
        Layout::strided(&self.1[1..]).distance(self.1[0]).offset(self.0)
    }

    fn positions(&self, shape: &[usize]) -> Vec<usize> {
        let reach = |index: Vec<usize>| index.iter().zip(&self.1).map(|(&i, stride)| i as isize * stride).sum();
        indices(shape).into_iter().map(|index| self.0.strict_add_signed(reach(index))).collect()
    }
}

#[derive(Clone, Debug)]
struct Case {
    /// The batch, then the signal's shape.
    shape: Vec<usize>,
    /// `None` is the default.
    places: Option<[Place; 2]>,
    padded: bool,
    scale: f64,
}

/// One domain of a case: packed values, and where they lie.
struct Side {
    values: Vec<C64>,
    positions: Vec<usize>,
}

impl Side {
    fn spread<T: Scalar>(&self, len: usize) -> Vec<T> {
        let mut memory = vec![T::from_c64(GUARD.into()); len];
        self.positions.iter().zip(&self.values).for_each(|(&at, &value)| memory[at] = T::from_c64(value));
        memory
    }

    fn compare<T: Scalar>(&self, memory: &[T], case: &Case, call: &str) {
        let epsilon = if size_of::<T::Real>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
        let largest = self.values.iter().map(|value| value.norm()).fold(0.0, f64::max);
        let tolerance = 10.0 * largest * (case.shape[1..].iter().product::<usize>() as f64).log2().max(1.0) * epsilon;
        for (&at, exact) in self.positions.iter().zip(&self.values) {
            let got = memory[at].to_c64();
            assert!((got - exact).norm() <= tolerance, "{call} {:?} {case:?}: {got} at {at}, not {exact}", T::DTYPE);
        }
    }

    /// As `compare`, and nothing else may have been written.
    fn check<T: Scalar>(&self, mut memory: Vec<T>, case: &Case, call: &str) {
        self.compare(&memory, case, call);
        self.positions.iter().for_each(|&at| memory[at] = T::from_c64(GUARD.into()));
        assert!(memory.iter().all(|value| value.to_c64() == GUARD.into()), "{call} {case:?} wrote in a gap");
    }
}

impl Case {
    fn packed(batch: usize, shape: &[usize]) -> Self {
        Self { shape: [&[batch], shape].concat(), places: None, padded: false, scale: 1.0 }
    }

    fn spectrum_shape(&self, is_real: bool) -> Vec<usize> {
        let (&last, rest) = self.shape.split_last().unwrap();
        [rest, &[if is_real { last / 2 + 1 } else { last }]].concat()
    }

    /// A signal and its spectrum; then an arbitrary spectrum, which is not Hermitian, and its signal as numpy has it.
    fn references<S: Scalar>(&self) -> [Side; 4] {
        let (shape, is_real) = (&self.shape, !S::DTYPE.is_complex());
        let (half, rank, n) = (self.spectrum_shape(is_real), shape.len() - 1, shape[shape.len() - 1]);
        let kept = half[rank];
        let rows = [&shape[..rank], &[if self.padded && is_real { 2 * kept } else { n }]].concat();
        let [signal_place, spectrum_place] =
            self.places.clone().unwrap_or([Place::packed(&rows), Place::packed(&half)]);
        let scaled = |values: Vec<C64>| values.into_iter().map(|value| value * self.scale).collect();

        let signal: Vec<_> = noise::<S>(shape.iter().product(), 1).into_iter().map(S::to_c64).collect();
        let full = (1..=rank).fold(signal.clone(), |values, axis| sum_along(&values, shape, axis, -1.0));
        let spectrum = full.chunks(n).flat_map(|row| row[..kept].to_vec()).collect();

        let arbitrary: Vec<_> =
            noise::<Spectral<S>>(half.iter().product(), 2).into_iter().map(Scalar::to_c64).collect();
        let rows = (1..rank).fold(arbitrary.clone(), |values, axis| sum_along(&values, &half, axis, 1.0));
        let mirrored =
            |row: &[C64]| (0..n).map(|k| if k < kept { row[k] } else { row[n - k].conj() }).collect::<Vec<_>>();
        let mut back = sum_along(&rows.chunks(kept).flat_map(mirrored).collect::<Vec<_>>(), shape, rank, 1.0);
        back.iter_mut().filter(|_| is_real).for_each(|value| value.im = 0.0);

        let signal_side = |values| Side { values, positions: signal_place.positions(shape) };
        let spectrum_side = |values| Side { values, positions: spectrum_place.positions(&half) };
        [signal_side(signal), spectrum_side(scaled(spectrum)), spectrum_side(arbitrary), signal_side(scaled(back))]
    }

    fn plan<S: Scalar>(&self, queue: &Queue, descriptor: Descriptor<S>) -> Result<fft::Plan<S>> {
        let scale = S::Real::from_c64(self.scale.into());
        let mut descriptor = descriptor.batch(self.shape[0]).forward_scale(scale).backward_scale(scale);
        if let Some([signal, spectrum]) = &self.places {
            descriptor = descriptor.signal_layout(signal.layout()).spectrum_layout(spectrum.layout());
        }
        if self.padded { descriptor.padded() } else { descriptor }.plan(queue.device())
    }

    fn interleaved<S: Scalar>(&self, queue: &Queue, plan: &fft::Plan<S>, sides: &[Side; 4]) -> Result<()> {
        let [signal, spectrum, arbitrary, back] = sides;
        let (signal_len, spectrum_len) = (plan.signal_len() + 3, plan.spectrum_len() + 3);
        let guards = Side { values: Vec::new(), positions: Vec::new() };

        let input = Buffer::from_slice(queue, &signal.spread::<S>(signal_len))?;
        let mut output = Buffer::from_slice(queue, &guards.spread(spectrum_len))?;
        plan.forward(queue, &input, &mut output)?;
        spectrum.check(output.to_vec(queue)?, self, "forward");
        assert!(input.to_vec(queue)? == signal.spread(signal_len), "{self:?} changed its signal");

        let mut input = Buffer::from_slice(queue, &arbitrary.spread(spectrum_len))?;
        for call in ["backward", "backward_consuming"] {
            assert!(input.to_vec(queue)? == arbitrary.spread(spectrum_len), "{self:?} changed its spectrum");
            let mut output = Buffer::from_slice(queue, &guards.spread(signal_len))?;
            match call {
                "backward" => plan.backward(queue, &input, &mut output),
                _ => plan.backward_consuming(queue, &mut input, &mut output),
            }?;
            back.check(output.to_vec(queue)?, self, call);
        }

        let per_complex = size_of::<Spectral<S>>() / size_of::<S>();
        let len = plan.in_place_len().next_multiple_of(per_complex);
        let mut data = Buffer::from_slice(queue, &signal.spread::<S>(len))?;
        plan.forward_in_place(queue, &mut data)?;
        spectrum.compare::<Spectral<S>>(bytemuck::cast_slice(&data.to_vec(queue)?), self, "forward_in_place");
        let spread = arbitrary.spread::<Spectral<S>>(len / per_complex);
        let mut data = Buffer::<S>::from_slice(queue, bytemuck::cast_slice(&spread))?;
        plan.backward_in_place(queue, &mut data)?;
        back.compare(&data.to_vec(queue)?, self, "backward_in_place");
        Ok(())
    }

    fn real<T: Real>(&self, queue: &Queue) -> Result<()> {
        self.interleaved(queue, &self.plan(queue, fft::real::<T>(&self.shape[1..]))?, &self.references::<T>())
    }

    fn complex<T: Real>(&self, queue: &Queue) -> Result<()> {
        let (plan, sides) = (self.plan(queue, fft::complex::<T>(&self.shape[1..]))?, self.references::<T::Complex>());
        self.interleaved(queue, &plan, &sides)?;

        let len = plan.in_place_len();
        let split = |side: &Side| {
            let parts = bytemuck::cast_slice::<_, T>(&side.spread::<T::Complex>(len)).to_vec();
            let part =
                |first| Buffer::from_slice(queue, &parts.iter().skip(first).step_by(2).copied().collect::<Vec<_>>());
            Ok::<_, syclone::Error>((part(0)?, part(1)?))
        };
        let joined = |re: &Buffer<T>, im: &Buffer<T>| {
            let pairs: Vec<_> = re.to_vec(queue)?.into_iter().zip(im.to_vec(queue)?).flat_map(<[T; 2]>::from).collect();
            Ok::<_, syclone::Error>(bytemuck::cast_slice::<T, T::Complex>(&pairs).to_vec())
        };
        for (is_forward, [input, output]) in [true, false].into_iter().zip(sides.as_chunks().0) {
            let (mut re, mut im) = split(input)?;
            let (mut out_re, mut out_im) = split(&Side { values: Vec::new(), positions: Vec::new() })?;
            if is_forward {
                plan.forward_split(queue, (&re, &im), (&mut out_re, &mut out_im))?;
                plan.forward_split_in_place(queue, &mut re, &mut im)?;
            } else {
                plan.backward_split(queue, (&re, &im), (&mut out_re, &mut out_im))?;
                plan.backward_split_in_place(queue, &mut re, &mut im)?;
            }
            output.check(joined(&out_re, &out_im)?, self, "split");
            output.compare(&joined(&re, &im)?, self, "split in place");
        }
        Ok(())
    }

    fn every_type(&self, queue: &Queue) -> Result<()> {
        self.real::<f32>(queue)?;
        self.real::<f64>(queue)?;
        self.complex::<f32>(queue)?;
        self.complex::<f64>(queue)
    }
}

fn packed_shapes_of_any_length(queue: &Queue) -> Result<()> {
    let lines = [1, 2, 3, 8, 22, 30, 127, 131, 256, 546].map(|len| vec![len]);
    let others: [&[usize]; 8] = [&[1, 1], &[5, 1], &[1, 6], &[7, 13], &[66, 18], &[2, 1, 4], &[3, 5, 2], &[4, 6, 9]];
    for (index, shape) in lines.iter().map(Vec::as_slice).chain(others).enumerate() {
        Case::packed(1 + index % 2 * 2, shape).every_type(queue)?;
        Case { padded: true, scale: 0.25, ..Case::packed(2 - index % 2, shape) }.real::<f32>(queue)?;
    }
    Ok(())
}

/// Large enough for the host's thread pool, and for cuFFT to need a work area.
fn larger_shapes(queue: &Queue) -> Result<()> {
    Case::packed(1, &[2053]).every_type(queue)?;
    Case::packed(3, &[24, 35, 20]).real::<f64>(queue)?;
    Case { scale: -2.0, ..Case::packed(1, &[35, 33, 37]) }.complex::<f32>(queue)
}

/// These fill all the shared memory that it may use.
fn the_longest_of_our_kernel(queue: &Queue) -> Result<()> {
    Case::packed(1, &[2048]).real::<f32>(queue)?;
    Case::packed(1, &[2000]).complex::<f32>(queue)?;
    Case::packed(2, &[1024]).complex::<f64>(queue)
}

fn the_layouts_of_onemaths_tests(queue: &Queue) -> Result<()> {
    const LAYOUTS: &str = "4,3 2,3,1 2,3,1 2; 4,3 0,4,1 0,3,1 3; 4,3 4,6,2 2,6,2 2; 4,3 1,1,4 1,1,4 9; 4,4 2,4,1 0,4,1 2; \
        4,4 0,1,5 0,1,4 2; 4,4 0,7,1 0,5,1 2; 4,4 0,8,2 0,8,2 2; 4,4 0,4,1 0,1,4 2; 4,4,4 2,1,4,16 4,1,4,16 2; \
        4,4,4 4,17,4,1 4,23,5,1 2; 4,4,4 0,32,8,2 0,32,8,2 2";
    for row in LAYOUTS.split(';') {
        let numbers = |list: &str| list.split(',').map(|number| number.parse().unwrap()).collect::<Vec<usize>>();
        let [shape, forward, backward, batch] = &row.split_whitespace().map(numbers).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let place = |given: &[usize]| {
            let distance = shape.iter().zip(&given[1..]).map(|(len, stride)| len * stride).max();
            Place(given[0], distance.iter().chain(&given[1..]).map(|&stride| stride as isize).collect())
        };
        Case { places: Some([place(forward), place(backward)]), ..Case::packed(batch[0], shape) }.every_type(queue)?;
    }
    Ok(())
}

/// The axes in any order, each with a gap and either direction.
fn any_place(shape: Vec<usize>) -> impl Strategy<Value = Place> {
    let order = Just((0..shape.len()).rev().collect::<Vec<_>>());
    let order = prop_oneof![order.clone(), order.prop_shuffle()];
    let gaps = prop::collection::vec((prop::sample::select(&[0, 0, 1, 3][..]), prop::bool::weighted(0.1)), shape.len());
    (order, gaps, 0..4usize).prop_map(move |(order, gaps, offset)| {
        let (mut place, mut span) = (Place(offset, vec![0; shape.len()]), 1);
        for (axis, (gap, is_reversed)) in order.into_iter().zip(gaps) {
            let stride = span + gap;
            place.1[axis] = if is_reversed { -(stride as isize) } else { stride as isize };
            place.0 += if is_reversed { stride * (shape[axis] - 1) } else { 0 };
            span = stride * shape[axis];
        }
        place
    })
}

fn random_layouts(queue: &Queue) -> Result<()> {
    let shapes = (1..4usize, prop::collection::vec(1..10usize, 1..=3), any::<bool>());
    let cases = shapes.prop_flat_map(|(batch, shape, is_real)| {
        let case = Case::packed(batch, &shape);
        let places = [any_place(case.shape.clone()), any_place(case.spectrum_shape(is_real))];
        (places, prop::sample::select(&[1.0, 0.5][..]))
            .prop_map(move |(places, scale)| (Case { places: Some(places), scale, ..case.clone() }, is_real))
    });
    let config = ProptestConfig { cases: 96, failure_persistence: None, ..ProptestConfig::default() };
    let outcome = prop::test_runner::TestRunner::new(config).run(&cases, |(case, is_real)| {
        match (is_real, case.shape[1] % 2) {
            (true, 0) => case.real::<f32>(queue),
            (true, _) => case.real::<f64>(queue),
            (false, 0) => case.complex::<f32>(queue),
            (false, _) => case.complex::<f64>(queue),
        }?;
        Ok(())
    });
    outcome.map_err(|failure| syclone::Error::external(failure.to_string()))
}

/// Held by tests that use the process's plan cache.
pub static CACHE: Mutex<()> = Mutex::new(());

fn normalisation_follows_numpy(queue: &Queue) -> Result<()> {
    let _alone = CACHE.lock();
    let modes = [Normalization::None, Normalization::Backward, Normalization::Ortho, Normalization::Forward];
    for (mode, (mean, round_trip)) in modes.into_iter().zip([(16.0, 16.0), (16.0, 1.0), (4.0, 1.0), (1.0, 1.0)]) {
        let descriptor = fft::real::<f64>([2, 8]).normalization(mode);
        let (mut signal, mut spectrum) = (Buffer::from_slice(queue, &[1.0; 16])?, Buffer::zeros(queue, 10)?);
        fft::forward(queue, descriptor, &signal, &mut spectrum)?;
        assert!((spectrum.to_vec(queue)?[0] - mean).norm() < 1e-13, "{mode:?}");
        fft::backward(queue, descriptor, &spectrum, &mut signal)?;
        assert!(signal.to_vec(queue)?.iter().all(|value| (value - round_trip).abs() < 1e-13), "{mode:?}");
    }
    Ok(())
}
