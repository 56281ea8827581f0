//! Runs a planned transform on the caller's operands.

use std::fmt;
use std::marker::PhantomData;

use super::descriptor::Checked;
use super::prepared::Prepared;
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::fft::{self, Array, Domain, InputUse};
use crate::op::{Op, Ptr, Vector};
use crate::runtime::{Buffer, Device, Queue};
use crate::scalar::{Real, Scalar};
use crate::view::{AsVector, AsVectorMut, VectorMut};

/// The elements of the spectrum of a signal of `S`: `Complex<f32>` or `Complex<f64>`.
pub type Spectral<S> = <<S as Scalar>::Real as Real>::Complex;

/// A transform of signals of `S`, ready to run on any queue of one device, and on several at once.
///
/// Every call enqueues its work and returns. It fails if an operand is shorter than the plan needs, or if the plan or
/// an operand belongs to another device. Elements that the layout skips are left alone.
#[derive(Clone)]
pub struct Plan<S> {
    checked: Checked,
    prepared: Prepared,
    signal: PhantomData<S>,
}

/// A [`Plan`] that works in the caller's memory. See [`Plan::with_workspace`].
#[derive(Debug)]
pub struct WithWorkspace<'a, S: Scalar> {
    plan: &'a Plan<S>,
    workspace: &'a mut Buffer<u8>,
}

/// One domain's operand, already bound to the call.
#[derive(Clone, Copy)]
enum Operand {
    Whole(Vector),
    /// Real and imaginary parts.
    Split(Vector, Vector),
    /// Complex numbers, as consecutive elements of a vector of reals.
    Pairs(Vector),
}

impl<S: Scalar> Plan<S> {
    pub(super) fn new(checked: Checked, prepared: Prepared) -> Self {
        Self { checked, prepared, signal: PhantomData }
    }

    /// The device whose queues can run the plan.
    pub fn device(&self) -> &Device {
        &self.prepared.device
    }

    /// The least length of a signal operand, for the whole batch.
    pub fn signal_len(&self) -> usize {
        self.checked.placements[Domain::Signal as usize].len
    }

    /// The least length of a spectrum operand, for the whole batch.
    pub fn spectrum_len(&self) -> usize {
        self.checked.placements[Domain::Spectrum as usize].len
    }

    /// The least length of an in-place operand, in elements of the signal's type.
    pub fn in_place_len(&self) -> usize {
        self.signal_len().max(self.spectrum_len() * (size_of::<Spectral<S>>() / size_of::<S>()))
    }

    /// The work space that one call needs. It comes from the queue, unless [lent](Self::with_workspace).
    pub fn workspace_bytes(&self) -> usize {
        self.prepared.plan.needs.work_bytes
    }

    /// The same transforms, using `workspace` as their work space. Copies of operands still use the queue's.
    ///
    /// # Errors
    ///
    /// If it is shorter than [`workspace_bytes`](Self::workspace_bytes), or is imported memory that is not aligned to
    /// 16 bytes.
    pub fn with_workspace<'a>(&'a self, workspace: &'a mut Buffer<u8>) -> Result<WithWorkspace<'a, S>> {
        let (len, needed) = (workspace.len(), self.workspace_bytes());
        ensure!(len >= needed, "fft: the workspace has {len} bytes, but the plan needs {needed}");
        ensure!(workspace.storage.allocation.region.address.is_multiple_of(16), "fft: the workspace is not aligned");
        Ok(WithWorkspace { plan: self, workspace })
    }

    /// The array that `operand` holds, and that of its imaginary parts if they are apart.
    #[inline(always)]
    fn locate(&self, domain: Domain, operand: Operand) -> Result<(Array, Option<Array>)> {
        let placement = &self.checked.placements[domain as usize];
        match operand {
            Operand::Whole(x) if x.inc == 1 && placement.offset == 0 && x.len >= placement.len => {
                Ok((Array { at: x.at, strides: placement.strides }, None))
            }
            _ => self.locate_any(domain, operand),
        }
    }

    #[inline(never)]
    fn locate_any(&self, domain: Domain, operand: Operand) -> Result<(Array, Option<Array>)> {
        let placement = &self.checked.placements[domain as usize];
        let (size, real) = (self.checked.transform.element_size(domain), size_of::<S::Real>());
        // Each of the layout's elements takes `spread` of the vector's, and the array starts at number `part`.
        let array = |x: Vector, size: usize, spread: usize, part: usize| {
            let (name, needed) = (["signal", "spectrum"][domain as usize], placement.len * spread);
            ensure!(x.len >= needed, "the {name} has {} elements, but the plan needs {needed}", x.len);
            if needed == 0 {
                return Ok(Array { at: x.at, strides: [0; 4] });
            }
            let (first, skipped) = (x.first(size), (placement.offset * spread + part) as isize * x.inc);
            let at = Ptr { offset: first.offset.wrapping_add_signed(skipped * size as isize), ..first };
            Ok(Array { at, strides: placement.strides.map(|stride| stride * spread as isize * x.inc) })
        };
        match operand {
            Operand::Whole(x) => Ok((array(x, size, 1, 0)?, None)),
            Operand::Split(re, im) => {
                ensure!(S::DTYPE.is_complex(), "split storage needs a complex plan");
                Ok((array(re, real, 1, 0)?, Some(array(im, real, 1, 0)?)))
            }
            Operand::Pairs(x) if x.inc == 1 && x.at.offset.is_multiple_of(size) => {
                Ok((Array { strides: placement.strides, ..array(x, real, 2, 0)? }, None))
            }
            Operand::Pairs(x) => Ok((array(x, real, 2, 0)?, Some(array(x, real, 2, 1)?))),
        }
    }

    /// Submits a transform of the input and the output that `bind` gives.
    #[inline(always)]
    fn submit<'a>(
        &'a self,
        queue: &Queue,
        workspace: Option<VectorMut<'a, u8>>,
        (from, input_use): (Domain, InputUse),
        bind: impl FnOnce(&mut Call<'a>) -> [Operand; 2],
    ) -> Result<()> {
        Call::run(queue, ["fft forward", "fft backward"][from as usize], |call| {
            let (ours, theirs) = (self.device(), queue.device());
            ensure!(ours == theirs, WrongDevice, "the plan belongs to {ours}, but the queue to {theirs}");
            let [input, output] = bind(call);
            let (input, output) = (self.locate(from, input)?, self.locate(from.other(), output)?);
            call.bind(&self.prepared.keeper, 0..0, false);
            Ok(Op::Fft(fft::Op {
                // SAFETY: the keeper, which holds the plan, has just been bound.
                plan: unsafe { fft::PlanRef::new(&self.prepared.plan) },
                from,
                input: input.0,
                output: output.0,
                imaginary: [input.1, output.1],
                input_use,
                scale: self.checked.scales[from as usize],
                work: workspace.map(|workspace| workspace.bind(call).at).filter(|_| self.workspace_bytes() > 0),
            }))
        })
    }
}

/// An in-place operand as the signal, and as the spectrum.
fn both_domains<S: Scalar>(data: Vector) -> [Operand; 2] {
    [Operand::Whole(data), if S::DTYPE.is_complex() { Operand::Whole(data) } else { Operand::Pairs(data) }]
}

/// Defines the transforms for a type that has a plan and perhaps a workspace.
macro_rules! transforms {
    ($ty:ty, &$($mutable:ident)?, $this:ident => $plan:expr, $workspace:expr) => {
        impl<S: Scalar> $ty {
            /// Transforms `signal` into `spectrum`.
            pub fn forward(
                &$($mutable)? $this,
                queue: &Queue,
                signal: impl AsVector<S>,
                spectrum: &mut impl AsVectorMut<Spectral<S>>,
            ) -> Result<()> {
                let (from, to) = (signal.as_vector(), spectrum.as_vector_mut());
                let bind = |call: &mut _| [from.bind(call), to.bind(call)].map(Operand::Whole);
                $plan.submit(queue, $workspace, (Domain::Signal, InputUse::Kept), bind)
            }

            /// Transforms `spectrum` into `signal`, and leaves `spectrum` as it was.
            ///
            /// For a real signal, a spectrum that is not exactly Hermitian gives the same answer as in numpy.
            pub fn backward(
                &$($mutable)? $this,
                queue: &Queue,
                spectrum: impl AsVector<Spectral<S>>,
                signal: &mut impl AsVectorMut<S>,
            ) -> Result<()> {
                let (from, to) = (spectrum.as_vector(), signal.as_vector_mut());
                let bind = |call: &mut _| [from.bind(call), to.bind(call)].map(Operand::Whole);
                $plan.submit(queue, $workspace, (Domain::Spectrum, InputUse::Kept), bind)
            }

            /// As [`backward`](Self::backward), but may overwrite `spectrum`, which saves a real transform a copy.
            pub fn backward_consuming(
                &$($mutable)? $this,
                queue: &Queue,
                spectrum: &mut impl AsVectorMut<Spectral<S>>,
                signal: &mut impl AsVectorMut<S>,
            ) -> Result<()> {
                let (from, to) = (spectrum.as_vector_mut(), signal.as_vector_mut());
                let bind = |call: &mut _| [from.bind(call), to.bind(call)].map(Operand::Whole);
                $plan.submit(queue, $workspace, (Domain::Spectrum, InputUse::Consumed), bind)
            }

            /// Replaces the signal in `data` by its spectrum, which a real operand holds as pairs.
            ///
            /// Elements that belong only to the signal's layout are left with unspecified values.
            pub fn forward_in_place(&$($mutable)? $this, queue: &Queue, data: &mut impl AsVectorMut<S>) -> Result<()> {
                let data = data.as_vector_mut();
                let bind = |call: &mut _| both_domains::<S>(data.bind(call));
                $plan.submit(queue, $workspace, (Domain::Signal, InputUse::InPlace), bind)
            }

            /// The reverse of [`forward_in_place`](Self::forward_in_place).
            pub fn backward_in_place(&$($mutable)? $this, queue: &Queue, data: &mut impl AsVectorMut<S>) -> Result<()> {
                let data = data.as_vector_mut();
                $plan.submit(queue, $workspace, (Domain::Spectrum, InputUse::InPlace), |call| {
                    let [signal, spectrum] = both_domains::<S>(data.bind(call));
                    [spectrum, signal]
                })
            }

            transforms!(@split forward_split, forward_split_in_place, forward, Signal, &$($mutable)?, $this => $plan, $workspace);
            transforms!(@split backward_split, backward_split_in_place, backward, Spectrum, &$($mutable)?, $this => $plan, $workspace);
        }
    };
    (@split $apart:ident, $in_place:ident, $plain:ident, $from:ident, &$($mutable:ident)?, $this:ident => $plan:expr, $workspace:expr) => {
        #[doc = concat!("As [`", stringify!($plain), "`](Self::", stringify!($plain), ") for a complex plan, ")]
        /// with each operand as its real and its imaginary parts. The layouts apply to each part.
        pub fn $apart(
            &$($mutable)? $this,
            queue: &Queue,
            input: (impl AsVector<S::Real>, impl AsVector<S::Real>),
            output: (&mut impl AsVectorMut<S::Real>, &mut impl AsVectorMut<S::Real>),
        ) -> Result<()> {
            let from = (input.0.as_vector(), input.1.as_vector());
            let to = (output.0.as_vector_mut(), output.1.as_vector_mut());
            $plan.submit(queue, $workspace, (Domain::$from, InputUse::Kept), |call| {
                [Operand::Split(from.0.bind(call), from.1.bind(call)), Operand::Split(to.0.bind(call), to.1.bind(call))]
            })
        }

        #[doc = concat!("As [`", stringify!($apart), "`](Self::", stringify!($apart), "), in place.")]
        pub fn $in_place(
            &$($mutable)? $this,
            queue: &Queue,
            re: &mut impl AsVectorMut<S::Real>,
            im: &mut impl AsVectorMut<S::Real>,
        ) -> Result<()> {
            let (re, im) = (re.as_vector_mut(), im.as_vector_mut());
            let bind = |call: &mut _| [Operand::Split(re.bind(call), im.bind(call)); 2];
            $plan.submit(queue, $workspace, (Domain::$from, InputUse::InPlace), bind)
        }
    };
}

transforms!(Plan<S>, &, self => self, None);
transforms!(WithWorkspace<'_, S>, &mut, self => self.plan, Some(self.workspace.view_mut()));

impl<S: Scalar> fmt::Debug for Plan<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [batch, shape @ ..] = self.checked.transform.lens;
        let shape = &shape[shape[..2].iter().take_while(|&&len| len == 1).count()..];
        write!(f, "Plan<{}>({batch} of {shape:?} on {})", S::DTYPE.name(), self.device())
    }
}
