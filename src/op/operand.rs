//! How an op names its memory and its coefficients.

use std::ops::Range;

use num_complex::Complex;

/// The order of a matrix's elements in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Each column is contiguous, as in Fortran.
    ColMajor,
    /// Each row is contiguous, as in C.
    RowMajor,
}

/// Which triangle of a matrix is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Uplo {
    /// The diagonal and what lies above it.
    Upper,
    /// The diagonal and what lies below it.
    Lower,
}

/// Whether a triangular matrix's diagonal is read, or taken to be all ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diag {
    /// The diagonal is read from memory.
    NonUnit,
    /// The diagonal is taken to be all ones, whatever memory holds there.
    Unit,
}

/// The side from which a matrix multiplies another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// `A B`
    Left,
    /// `B A`
    Right,
}

macro_rules! flips {
    ($($ty:ident: $a:ident <=> $b:ident),+) => {$(
        impl $ty {
            /// The other one, which is what this becomes when the matrix is transposed.
            #[must_use]
            pub const fn flipped(self) -> Self {
                match self {
                    Self::$a => Self::$b,
                    Self::$b => Self::$a,
                }
            }
        }
    )+};
}

flips!(Layout: ColMajor <=> RowMajor, Uplo: Upper <=> Lower, Side: Left <=> Right);

/// One allocation as a back end sees it. A submission has a table of these.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    /// An address in the device's own address space, or the back end's handle for the memory.
    pub address: usize,
    pub bytes: usize,
}

/// A place in memory: an index into the submission's regions, and an offset in bytes.
///
/// The indirection lets the same op run on staged copies of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ptr {
    pub slot: usize,
    pub offset: usize,
}

impl Ptr {
    pub fn add(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    pub fn pointer<T>(self, regions: &[Region]) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.address(regions))
    }

    pub fn address(self, regions: &[Region]) -> usize {
        regions[self.slot].address.wrapping_add(self.offset)
    }
}

/// A strided vector, or a batch of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Vector {
    /// The lowest address, as in BLAS: with a negative `inc` this is the last element.
    pub at: Ptr,
    pub len: usize,
    /// Never zero.
    pub inc: isize,
    /// Elements from one member of a batch to the next. Zero broadcasts.
    pub step: usize,
}

impl Vector {
    pub fn packed(at: Ptr, len: usize) -> Self {
        Self { at, len, inc: 1, step: len }
    }

    /// The logically first element, for elements of `size` bytes.
    pub fn first(&self, size: usize) -> Ptr {
        let back = if self.inc < 0 { self.len.saturating_sub(1) * self.inc.unsigned_abs() } else { 0 };
        self.at.add(back * size)
    }
}

/// A matrix, or a batch of them. A transpose is the same memory with the other layout.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    pub at: Ptr,
    pub rows: usize,
    pub cols: usize,
    pub layout: Layout,
    /// At least 1, and at least the length of the contiguous dimension.
    pub ld: usize,
    /// The elements are read conjugated. Never set on an output or on a real type.
    pub conj: bool,
    /// Elements from one member of a batch to the next. Zero broadcasts.
    pub step: usize,
}

impl Matrix {
    pub fn packed(at: Ptr, [rows, cols]: [usize; 2], layout: Layout) -> Self {
        let inner = if layout == Layout::ColMajor { rows } else { cols };
        Self { at, rows, cols, layout, ld: inner.max(1), conj: false, step: rows * cols }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.rows, self.cols]
    }

    pub fn is_col_major(&self) -> bool {
        self.layout == Layout::ColMajor
    }

    /// What turns the column-major matrix in its memory into it, if a vendor has that.
    #[inline]
    #[cfg(any(feature = "cuda", feature = "opencl"))]
    pub fn form(&self) -> Option<super::lapack::Form> {
        super::lapack::Form::of(!self.is_col_major(), self.conj)
    }

    /// Elements from one row to the next, and from one column to the next.
    pub fn strides(&self) -> [isize; 2] {
        if self.is_col_major() { [1, self.ld as isize] } else { [self.ld as isize, 1] }
    }

    /// Elements from the first to the last, gaps included.
    #[inline]
    pub fn span(&self) -> usize {
        let [down, across] = self.strides().map(isize::unsigned_abs);
        if self.rows == 0 || self.cols == 0 { 0 } else { (self.rows - 1) * down + (self.cols - 1) * across + 1 }
    }

    /// The block at these rows and columns, for elements of `size` bytes.
    pub fn block(&self, size: usize, rows: Range<usize>, cols: Range<usize>) -> Self {
        let [down, across] = self.strides().map(isize::unsigned_abs);
        let skipped = if rows.is_empty() || cols.is_empty() { 0 } else { rows.start * down + cols.start * across };
        Self { at: self.at.add(skipped * size), rows: rows.len(), cols: cols.len(), ..*self }
    }

    /// The shape as `3x4`, for messages.
    pub fn size(&self) -> impl std::fmt::Display + use<> {
        let [rows, cols] = self.shape();
        std::fmt::from_fn(move |f| write!(f, "{rows}x{cols}"))
    }

    #[inline]
    pub fn t(self) -> Self {
        Self { rows: self.cols, cols: self.rows, layout: self.layout.flipped(), ..self }
    }
}

/// A coefficient such as alpha. Its type follows from the op.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Coef {
    /// Held in the widest type, which represents every narrower value exactly.
    Host(Complex<f64>),
    Device(Ptr),
}

impl Coef {
    pub const ZERO: Self = Self::Host(Complex::new(0.0, 0.0));
    pub const ONE: Self = Self::Host(Complex::new(1.0, 0.0));
}
