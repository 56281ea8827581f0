//! BLAS operations, one per family. Reductions and element-by-element work are in [`vm`](super::vm).

use super::{Coef, Diag, Matrix, Ptr, Region, Side, Uplo, Vector};
use crate::kernels::level2::Columns;
use crate::kernels::rotation::Rotation;
use crate::scalar::DType;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Op {
    /// The type of the output.
    pub dtype: DType,
    /// How many times the routine runs, with each operand moved on by its `step`.
    pub batch: usize,
    pub routine: Routine,
}

/// Where a matrix's elements are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Full,
    /// Each column (in row-major, each row) holds only the diagonals from `lower` below to `upper` above.
    Band {
        lower: usize,
        upper: usize,
    },
    /// The triangle's columns (in row-major, rows) follow one another without gaps. `ld` means nothing.
    Packed,
}

/// What is known of a matrix. Only the triangle named is touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Structure {
    General,
    Symmetric(Uplo),
    /// Never used for a real type. The diagonal's imaginary parts are taken as zero, and set to zero in an output.
    Hermitian(Uplo),
    Triangular(Uplo, Diag),
}

impl Structure {
    pub fn hermitian(dtype: DType, uplo: Uplo) -> Self {
        if dtype.is_complex() { Self::Hermitian(uplo) } else { Self::Symmetric(uplo) }
    }

    pub fn uplo(self) -> Option<Uplo> {
        match self {
            Self::General => None,
            Self::Symmetric(uplo) | Self::Hermitian(uplo) | Self::Triangular(uplo, _) => Some(uplo),
        }
    }

    pub fn is_hermitian(self) -> bool {
        matches!(self, Self::Hermitian(_))
    }

    fn t(self) -> Self {
        match self {
            Self::General => Self::General,
            Self::Symmetric(uplo) => Self::Symmetric(uplo.flipped()),
            Self::Hermitian(uplo) => Self::Hermitian(uplo.flipped()),
            Self::Triangular(uplo, diag) => Self::Triangular(uplo.flipped(), diag),
        }
    }
}

/// A matrix with its storage and structure. `matrix` has the whole matrix's shape, whatever is stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shaped {
    pub matrix: Matrix,
    pub storage: Storage,
    pub structure: Structure,
}

impl Shaped {
    pub fn full(matrix: Matrix, structure: Structure) -> Self {
        Self { matrix, storage: Storage::Full, structure }
    }

    pub fn t(self) -> Self {
        let storage = match self.storage {
            Storage::Band { lower, upper } => Storage::Band { lower: upper, upper: lower },
            other => other,
        };
        Self { matrix: self.matrix.t(), storage, structure: self.structure.t() }
    }

    /// The column-major matrix in the same memory, and whether this one is its transpose.
    ///
    /// A symmetric matrix is its own transpose, and a Hermitian one is the conjugate of its.
    pub fn stored(self) -> (Self, bool) {
        if self.matrix.is_col_major() {
            return (self, false);
        }
        let mut stored = self.t();
        stored.matrix.conj ^= self.structure.is_hermitian();
        (stored, matches!(self.structure, Structure::General | Structure::Triangular(..)))
    }

    /// Where the elements of a column-major matrix are.
    #[inline]
    pub fn columns(&self) -> Columns {
        let (Matrix { rows, cols, ld, .. }, uplo) = (self.matrix, self.structure.uplo());
        let (lower, upper) = match (self.storage, uplo) {
            (Storage::Band { lower, upper }, _) => (lower.min(rows), upper.min(cols)),
            (_, Some(Uplo::Lower)) => (rows, 0),
            (_, Some(Uplo::Upper)) => (0, cols),
            (_, None) => (rows, cols),
        };
        let (corner, pitch, bend) = match self.storage {
            Storage::Full => (0, ld, 0),
            Storage::Band { upper, .. } => (upper, ld - 1, 0),
            Storage::Packed if uplo == Some(Uplo::Upper) => (0, 0, 1),
            Storage::Packed => (0, rows, -1),
        };
        Columns { rows, cols, lower, upper, corner, pitch, bend }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Routine {
    /// `y += alpha x`
    Axpy {
        alpha: Coef,
        x: Vector,
        y: Vector,
    },
    /// `x *= alpha`, which keeps a NaN even if `alpha` is zero. With `real`, `alpha` has the real type.
    Scal {
        alpha: Coef,
        real: bool,
        x: Vector,
    },
    Swap {
        x: Vector,
        y: Vector,
    },
    /// `(x, y) = (c x + s y, c y - conj(s) x)`, where `c` is real.
    Rot {
        x: Vector,
        y: Vector,
        c: Coef,
        s: Coef,
    },
    /// Applies the modified rotation in the five elements at `param`.
    Rotm {
        x: Vector,
        y: Vector,
        param: Ptr,
    },
    /// rotg on `[a, b, c, s]`, or with `y1`, rotmg on `[d1, d2, x1, param]`.
    MakeRotation {
        cells: [Ptr; 4],
        y1: Option<Ptr>,
    },

    /// `y = alpha a x + beta y`, where `a` is not triangular.
    Mv {
        alpha: Coef,
        a: Shaped,
        x: Vector,
        beta: Coef,
        y: Vector,
    },
    /// `x = a x`, or with `solve`, `x = a⁻¹ x`.
    TriangularMv {
        solve: bool,
        a: Shaped,
        x: Vector,
    },
    /// `a += alpha x yᵀ`, with each vector conjugated as `conj` says.
    Rank1 {
        alpha: Coef,
        x: Vector,
        y: Vector,
        conj: [bool; 2],
        a: Matrix,
    },
    /// `a += alpha x x'`, or `a += alpha x y' + alpha' y x'`, where `'` transposes, and for a Hermitian `a` also
    /// conjugates. Without `y`, a Hermitian `a` takes a real `alpha`.
    SymmetricRank {
        alpha: Coef,
        x: Vector,
        y: Option<Vector>,
        a: Shaped,
    },

    /// `c = alpha a b + beta c`, in all of `c` or in one triangle.
    Gemm {
        alpha: Coef,
        a: Matrix,
        b: Matrix,
        beta: Coef,
        c: Matrix,
        triangle: Option<Uplo>,
    },
    /// As `Gemm`, with `a` and `b` of a half-precision type, and sums and coefficients in `f32`.
    HalfGemm {
        input: DType,
        alpha: Coef,
        a: Matrix,
        b: Matrix,
        beta: Coef,
        c: Matrix,
    },
    /// `c = alpha a b + beta c` or `c = alpha b a + beta c`, where `a` is symmetric or Hermitian.
    Symm {
        side: Side,
        alpha: Coef,
        a: Shaped,
        b: Matrix,
        beta: Coef,
        c: Matrix,
    },
    /// `SymmetricRank` for matrices, which also scales `c`. A Hermitian `c` takes a real `beta`.
    RankK {
        alpha: Coef,
        a: Matrix,
        b: Option<Matrix>,
        beta: Coef,
        c: Shaped,
    },
    /// `b = alpha a b` or `b = alpha b a`, or with `solve` the same with `a⁻¹`.
    TriangularMm {
        solve: bool,
        side: Side,
        alpha: Coef,
        a: Shaped,
        b: Matrix,
    },
    /// `c = alpha a + beta b`. An operand whose coefficient is zero is not read.
    Geam {
        alpha: Coef,
        a: Matrix,
        beta: Coef,
        b: Matrix,
        c: Matrix,
    },
    /// `b = alpha a`, where the two may overlap in any way.
    MoveInPlace {
        alpha: Coef,
        a: Matrix,
        b: Matrix,
    },
    /// `c = round(alpha (a - offsets[0]) (b - offsets[1]) + beta c + bias)`, in `i32` from 8-bit `inputs`.
    ///
    /// `bias` holds `i32`s, and the coefficients are `f32`s.
    GemmBias {
        inputs: [DType; 2],
        offsets: [i16; 2],
        alpha: Coef,
        a: Matrix,
        b: Matrix,
        beta: Coef,
        c: Matrix,
        bias: (Ptr, [isize; 2]),
    },
}

impl Routine {
    #[inline]
    pub fn of(self, dtype: DType) -> super::Op {
        self.batched(dtype, 1)
    }

    #[inline]
    pub fn batched(self, dtype: DType, batch: usize) -> super::Op {
        super::Op::Blas(Op { dtype, batch, routine: self })
    }

    /// `b = a`, applying `a`'s conjugation and changing layout if need be.
    pub fn copy(a: Matrix, b: Matrix) -> Self {
        Self::Geam { alpha: Coef::ONE, a, beta: Coef::ZERO, b, c: b }
    }

    pub fn gemm(alpha: Coef, a: Matrix, b: Matrix, beta: Coef, c: Matrix) -> Self {
        Self::Gemm { alpha, a, b, beta, c, triangle: None }
    }
}

impl Op {
    /// The routine for one member of the batch.
    pub fn member(&self, index: usize) -> Routine {
        let size = self.dtype.size();
        let matrix = |a: &mut Matrix, size: usize| a.at = a.at.add(index * a.step * size);
        let mut routine = self.routine;
        match &mut routine {
            Routine::Mv { a, x, y, .. } => {
                matrix(&mut a.matrix, size);
                [x, y].into_iter().for_each(|x| x.at = x.at.add(index * x.step * size));
            }
            Routine::HalfGemm { input, a, b, c, .. } => {
                [(a, input.size()), (b, input.size()), (c, size)].into_iter().for_each(|(a, size)| matrix(a, size));
            }
            Routine::Gemm { a, b, c, .. } | Routine::Geam { a, b, c, .. } => {
                [a, b, c].into_iter().for_each(|a| matrix(a, size));
            }
            Routine::RankK { a, b, c, .. } => [a, &mut c.matrix].into_iter().chain(b).for_each(|a| matrix(a, size)),
            Routine::TriangularMm { a, b, .. } => [&mut a.matrix, b].into_iter().for_each(|a| matrix(a, size)),
            _ => debug_assert!(index == 0, "this routine has no batched form"),
        }
        routine
    }
}

/// The kernel parameters of [`Routine::MakeRotation`].
pub(crate) fn rotation<T>(cells: [Ptr; 4], y1: Option<Ptr>, regions: &[Region]) -> Rotation<T> {
    let pointer = |at: Ptr| at.pointer::<T>(regions);
    Rotation { cells: cells.map(pointer), y1: y1.map_or(std::ptr::null(), |at| pointer(at).cast_const()) }
}
