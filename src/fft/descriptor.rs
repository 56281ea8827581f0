//! Describes a transform before it is planned.

use std::marker::PhantomData;

use super::layout::{Layout, PerDimension, Placement};
use super::prepared::Prepared;
use super::{Plan, cache};
use crate::error::{Result, ensure};
use crate::op::fft::{Domain, Transform};
use crate::runtime::Device;
use crate::scalar::{Real, Scalar};

/// A transform of real signals of `shape`, which has 1 to 3 lengths. Spectra keep `n / 2 + 1` of the last one's values.
pub fn real<T: Real>(shape: impl AsRef<[usize]>) -> Descriptor<T> {
    Descriptor::new(shape.as_ref())
}

/// A transform of `Complex<T>` signals of `shape`, which has 1 to 3 lengths.
pub fn complex<T: Real>(shape: impl AsRef<[usize]>) -> Descriptor<T::Complex> {
    Descriptor::new(shape.as_ref())
}

/// numpy's `norm` argument: which direction is divided by the number of points, `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Normalization {
    /// Neither, so a round trip multiplies by `n`.
    #[default]
    None,
    /// The backward transform. This is numpy's default.
    Backward,
    /// Both, by the square root of `n`.
    Ortho,
    /// The forward transform.
    Forward,
}

/// A transform of signals whose elements are `S`. Nothing is checked until [`plan`](Self::plan).
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Descriptor<S> {
    shape: PerDimension<usize>,
    batch: usize,
    layouts: [Layout; 2],
    padded: bool,
    normalization: Normalization,
    scales: [f64; 2],
    signal: PhantomData<S>,
}

/// A descriptor that has passed its checks. Arrays are indexed by [`Domain`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Checked {
    pub transform: Transform,
    pub placements: [Placement; 2],
    /// By the input's domain.
    pub scales: [f64; 2],
}

impl<S: Scalar> Descriptor<S> {
    fn new(shape: &[usize]) -> Self {
        Self {
            shape: PerDimension::new(shape),
            batch: 1,
            layouts: Default::default(),
            padded: false,
            normalization: Normalization::None,
            scales: [1.0; 2],
            signal: PhantomData,
        }
    }

    /// Transforms `count` signals in each call.
    pub fn batch(self, count: usize) -> Self {
        Self { batch: count, ..self }
    }

    /// Sets the layout of the forward transform's input.
    pub fn signal_layout(self, layout: Layout) -> Self {
        Self { layouts: [layout, self.layouts[1]], ..self }
    }

    /// Sets the layout of the forward transform's output.
    pub fn spectrum_layout(self, layout: Layout) -> Self {
        Self { layouts: [self.layouts[0], layout], ..self }
    }

    /// Pads each row of a real signal to `2 * (n / 2 + 1)` elements, as FFTW does, unless it is given strides.
    ///
    /// In-place real transforms need no temporary in this layout.
    pub fn padded(self) -> Self {
        Self { padded: true, ..self }
    }

    /// Chooses one of numpy's conventions.
    pub fn normalization(self, normalization: Normalization) -> Self {
        Self { normalization, ..self }
    }

    /// Multiplies the forward transform by `scale`, on top of any normalisation.
    pub fn forward_scale(self, scale: S::Real) -> Self {
        Self { scales: [scale.to_c64().re, self.scales[1]], ..self }
    }

    /// Multiplies the backward transform by `scale`, on top of any normalisation.
    pub fn backward_scale(self, scale: S::Real) -> Self {
        Self { scales: [self.scales[0], scale.to_c64().re], ..self }
    }

    /// Makes a plan that any queue of `device` can run. On a GPU this takes milliseconds.
    ///
    /// # Errors
    ///
    /// If the shape has no lengths, more than three, or a zero; if a layout overlaps itself or starts before its
    /// operand; if a scale is not finite; if the device cannot plan a transform so large; or on CUDA,
    /// if this thread is recording a graph.
    pub fn plan(&self, device: &Device) -> Result<Plan<S>> {
        let plan = self.check().and_then(|checked| Ok(Plan::new(checked, Prepared::new(device, &checked.transform)?)));
        plan.map_err(|error| error.during("fft plan"))
    }

    /// As [`plan`](Self::plan), but shares the work with earlier calls through the [`cache`].
    pub fn cached_plan(&self, device: &Device) -> Result<Plan<S>> {
        let plan = self
            .check()
            .and_then(|checked| Ok(Plan::new(checked, cache::find_or_prepare(device, &checked.transform)?)));
        plan.map_err(|error| error.during("fft plan"))
    }

    fn check(&self) -> Result<Checked> {
        let (rank, shape, batch) = (self.shape.count, self.shape.as_slice(), self.batch);
        ensure!((1..=3).contains(&rank), "the shape has {rank} dimensions, but must have 1 to 3");
        ensure!(!shape.contains(&0), "the shape is {shape:?}, but no length may be zero");
        let bytes = shape.iter().try_fold(batch.max(1), |count, &len| count.checked_mul(len));
        let bytes = bytes.and_then(|count| count.checked_mul(size_of::<S>()));
        ensure!(
            bytes.is_some_and(|bytes| bytes as u64 <= MAX_BYTES),
            "{batch} signal(s) of shape {shape:?} exceed 2^46 bytes"
        );
        ensure!(
            self.scales.iter().all(|scale| scale.is_finite()),
            "the scales are {:?}, but must be finite",
            self.scales
        );

        let [a, b, c] = self.shape.values;
        let mut transform = Transform { dtype: S::DTYPE, lens: [batch, a, b, c], strides: Default::default() };
        let place = |name, domain: Domain, default| {
            self.layouts[domain as usize].place(
                name,
                rank,
                transform.lens(domain),
                transform.element_size(domain),
                default,
            )
        };
        let signal = if self.padded { transform.padded() } else { transform.packed(Domain::Signal) };
        let placements = [
            place("signal", Domain::Signal, signal)?,
            place("spectrum", Domain::Spectrum, transform.packed(Domain::Spectrum))?,
        ];
        transform.strides = placements.map(|placement| placement.strides);

        let points = (a * b * c) as f64;
        let divisors = match self.normalization {
            Normalization::None => [1.0, 1.0],
            Normalization::Backward => [1.0, points],
            Normalization::Ortho => [points.sqrt(); 2],
            Normalization::Forward => [points, 1.0],
        };
        Ok(Checked { transform, placements, scales: [0, 1].map(|from| self.scales[from] / divisors[from]) })
    }
}

/// More than any machine holds, and little enough that no derived size overflows.
const MAX_BYTES: u64 = 1 << 46;
