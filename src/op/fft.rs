//! Fourier transforms. Every array has four axes: the batch, then the shape padded in front with ones.

use std::any::Any;
use std::ptr::NonNull;

use super::Ptr;
use crate::scalar::DType;

/// Elements from one index to the next along each axis. An axis of length 1 has stride 0, so equal layouts compare equal.
pub(crate) type Strides = [isize; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Domain {
    Signal = 0,
    Spectrum = 1,
}

impl Domain {
    pub fn other(self) -> Self {
        if self == Self::Signal { Self::Spectrum } else { Self::Signal }
    }
}

/// What a plan is made for. Neither layout overlaps itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Transform {
    /// The signal's type.
    pub dtype: DType,
    /// The signal's lengths.
    pub lens: [usize; 4],
    /// Indexed by [`Domain`].
    pub strides: [Strides; 2],
}

impl Transform {
    pub fn is_real(&self) -> bool {
        !self.dtype.is_complex()
    }

    pub fn lens(&self, domain: Domain) -> [usize; 4] {
        let [batch, a, b, last] = self.lens;
        [batch, a, b, if self.is_real() && domain == Domain::Spectrum { last / 2 + 1 } else { last }]
    }

    pub fn element_size(&self, domain: Domain) -> usize {
        if domain == Domain::Signal { self.dtype.size() } else { 2 * self.dtype.real().size() }
    }

    /// Row-major strides, with `row` elements from one row to the next.
    fn with_rows_of(&self, domain: Domain, row: usize) -> Strides {
        let lens = self.lens(domain);
        let strides = [lens[1] * lens[2] * row, lens[2] * row, row, 1];
        std::array::from_fn(|axis| if lens[axis] == 1 { 0 } else { strides[axis] as isize })
    }

    pub fn packed(&self, domain: Domain) -> Strides {
        self.with_rows_of(domain, self.lens(domain)[3])
    }

    /// The signal's layout in which each row takes up as much memory as a row of the packed spectrum.
    pub fn padded(&self) -> Strides {
        let row = self.lens(Domain::Spectrum)[3];
        self.with_rows_of(Domain::Signal, if self.is_real() { 2 * row } else { row })
    }

    /// Whether, from a common start, each row of the signal shares memory only with the same row of the spectrum.
    pub fn rows_coincide(&self, [signal, spectrum]: [Strides; 2]) -> bool {
        if self.is_real() {
            signal == self.padded() && spectrum == self.packed(Domain::Spectrum)
        } else {
            signal == spectrum
        }
    }

    /// The elements from the first to the last of a layout whose strides are not negative.
    pub fn span(&self, domain: Domain, strides: Strides) -> usize {
        1 + self.lens(domain).iter().zip(strides).map(|(len, stride)| (len - 1) * stride as usize).sum::<usize>()
    }
}

/// What a back end's plan asks of its operands. `lower/` stages those that fall short.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Needs {
    /// The only layouts that the plan takes, if it is so particular. Each operand must then be aligned as a complex
    /// number, and an output must have no gaps if it is real or scaled. The strides are not negative.
    pub strides: Option<[Strides; 2]>,
    /// A real backward transform overwrites its input.
    pub consumes_spectrum: bool,
    pub work_bytes: usize,
    /// The back end finds a work area itself if the op has none.
    pub finds_work: bool,
}

/// A back end's plan for a transform.
#[derive(Debug)]
pub(crate) struct Plan {
    pub transform: Transform,
    pub needs: Needs,
    /// The back end's own type. An empty batch has none.
    pub native: Box<dyn Any + Send + Sync>,
}

/// An op's plan. Like the op's memory, it is kept alive by an access of the call, which spares counting references.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlanRef(NonNull<Plan>);

// SAFETY: this stands for a `&Plan`, and a plan is `Sync`.
unsafe impl Send for PlanRef {}
// SAFETY: as above.
unsafe impl Sync for PlanRef {}

impl PlanRef {
    /// # Safety
    ///
    /// The result is used only in the ops of a call that has an access to what keeps `plan` alive.
    pub unsafe fn new(plan: &Plan) -> Self {
        Self(plan.into())
    }
}

impl std::ops::Deref for PlanRef {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        // SAFETY: the promise of `new`'s caller. A graph that keeps the ops keeps the accesses too.
        unsafe { self.0.as_ref() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Array {
    /// The logically first element.
    pub at: Ptr,
    pub strides: Strides,
}

/// A back end is offered this only once it meets the plan's [`Needs`]: the batch is not empty, nothing is split, there
/// is a work area if one is wanted, and the operands are apart, or start together and their rows coincide.
#[derive(Clone, Debug)]
pub(crate) struct Op {
    pub plan: PlanRef,
    /// The input's domain: the signal's for a forward transform.
    pub from: Domain,
    pub input: Array,
    pub output: Array,
    /// The imaginary parts of a split input and output. The array above then holds the real parts, and both count reals.
    pub imaginary: [Option<Array>; 2],
    pub input_use: InputUse,
    pub scale: f64,
    pub work: Option<Ptr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InputUse {
    Kept,
    /// It may be overwritten.
    Consumed,
    /// It may be overwritten, and it may overlap the output in any way.
    InPlace,
}
