//! LAPACK's primitives, and the routines that `lower` derives from them.
//!
//! Every format is LAPACK's. Pivots are `i32`s, and those of `Getrf` and `Laswp` are always in range.

use smallvec::SmallVec;

use super::{Diag, Matrix, Ptr, Region, Side, Uplo, Vector};
pub(crate) use crate::kernels::solver::Cause;
use crate::kernels::solver::{self as kernels, Sink};
use crate::scalar::DType;

/// The form in which a factored matrix is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// The matrix itself.
    Plain,
    /// Its transpose.
    Transposed,
    /// Its conjugate transpose.
    Adjoint,
}

#[cfg(any(feature = "cuda", feature = "opencl"))]
impl Form {
    /// `None` for a conjugate without a transpose.
    #[inline]
    pub(crate) fn of(transposed: bool, conj: bool) -> Option<Self> {
        match (transposed, conj) {
            (false, false) => Some(Self::Plain),
            (false, true) => None,
            (true, false) => Some(Self::Transposed),
            (true, true) => Some(Self::Adjoint),
        }
    }
}

/// Which generalised eigenproblem to solve. These are LAPACK's types 1, 2 and 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pencil {
    /// `A x = λ B x`
    AxEqualsBx,
    /// `A B x = λ x`
    ABx,
    /// `B A x = λ x`
    BAx,
}

/// Where an op's failures go: see [`Sink`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Status {
    pub flag: Ptr,
    pub codes: Ptr,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Op {
    pub dtype: DType,
    /// How many times the routine runs, with each operand moved on by its `step`.
    pub batch: usize,
    pub routine: Routine,
    /// Present if the routine can fail.
    pub status: Option<Status>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Routine {
    Getrf {
        a: Matrix,
        pivots: Vector,
    },
    Getrs {
        form: Form,
        lu: Matrix,
        pivots: Vector,
        b: Matrix,
    },
    /// The inverse, out of place, given `Getrf`'s output.
    Invert {
        lu: Matrix,
        pivots: Vector,
        inverse: Matrix,
    },
    Laswp {
        backwards: bool,
        pivots: Vector,
        b: Matrix,
    },
    Potrf {
        uplo: Uplo,
        a: Matrix,
    },
    Potrs {
        uplo: Uplo,
        factor: Matrix,
        b: Matrix,
    },
    Geqrf {
        a: Matrix,
        tau: Vector,
    },
    Orgqr {
        a: Matrix,
        tau: Vector,
    },
    /// `v` has a column for each element of `tau`.
    Ormqr {
        side: Side,
        adjoint: bool,
        v: Matrix,
        tau: Vector,
        c: Matrix,
    },
    /// sytrd on the lower triangle. The upper one may be overwritten, as by the next two.
    Tridiagonalize {
        a: Matrix,
        d: Vector,
        e: Vector,
        tau: Vector,
    },
    BunchKaufman {
        hermitian: bool,
        uplo: Uplo,
        a: Matrix,
        pivots: Vector,
    },
    /// syevd on a finite lower triangle.
    Eigen {
        vectors: bool,
        a: Matrix,
        w: Vector,
    },
    /// gebrd on a matrix that is not wide.
    Bidiagonalize {
        a: Matrix,
        d: Vector,
        e: Vector,
        tauq: Vector,
        taup: Vector,
    },
    /// gesvd on a finite matrix that is not wide, which it destroys. The shape of `u` says how much of it is wanted.
    Svd {
        a: Matrix,
        s: Vector,
        u: Option<Matrix>,
        vt: Option<Matrix>,
    },
    Step(Step),
    Derived(Derived),
}

/// The kernels of the same names, on every back end. Their operands come in the form that the kernel needs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    CheckDiagonal { a: Matrix },
    Screen { a: Matrix },
    Unblock { a: Matrix, pivots: Ptr, swaps: Ptr, subdiagonal: Ptr },
    BlockSolve { factor: Matrix, subdiagonal: Ptr, b: Matrix },
}

/// Routines that no back end sees. Only `Getri` takes a batch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Derived {
    Getri {
        a: Matrix,
        pivots: Vector,
    },
    Potri {
        uplo: Uplo,
        a: Matrix,
    },
    Trtrs {
        uplo: Uplo,
        diag: Diag,
        a: Matrix,
        b: Matrix,
    },
    Gerqf {
        a: Matrix,
        tau: Vector,
    },
    /// `v` has a row for each element of `tau`.
    Ormrq {
        side: Side,
        adjoint: bool,
        v: Matrix,
        tau: Vector,
        c: Matrix,
    },
    Sytrd {
        uplo: Uplo,
        a: Matrix,
        d: Vector,
        e: Vector,
        tau: Vector,
    },
    Orgtr {
        uplo: Uplo,
        a: Matrix,
        tau: Vector,
    },
    Ormtr {
        side: Side,
        adjoint: bool,
        uplo: Uplo,
        v: Matrix,
        tau: Vector,
        c: Matrix,
    },
    Gebrd {
        a: Matrix,
        d: Vector,
        e: Vector,
        tauq: Vector,
        taup: Vector,
    },
    /// `Q` from the left, or `Pᴴ` from the right. If `shifted`, `a` is square and the reflectors start off its diagonal.
    Orgbr {
        side: Side,
        shifted: bool,
        a: Matrix,
        tau: Vector,
    },
    Sytrf {
        hermitian: bool,
        uplo: Uplo,
        a: Matrix,
        pivots: Vector,
    },
    /// Solves with the output of `Step::Unblock`.
    Hetrs {
        factor: Matrix,
        swaps: Vector,
        subdiagonal: Ptr,
        b: Matrix,
    },
    Syevd {
        vectors: bool,
        uplo: Uplo,
        a: Matrix,
        w: Vector,
    },
    Sygvd {
        pencil: Pencil,
        vectors: bool,
        uplo: Uplo,
        a: Matrix,
        b: Matrix,
        w: Vector,
    },
    Gesvd {
        a: Matrix,
        s: Vector,
        u: Option<Matrix>,
        vt: Option<Matrix>,
    },
}

/// An operand of a primitive, and whether it is written.
pub(crate) enum Operand<'a> {
    Matrix(&'a mut Matrix, bool),
    Vector(&'a mut Vector, DType, bool),
}

impl Routine {
    pub fn of(self, dtype: DType) -> Op {
        self.batched(dtype, 1)
    }

    pub fn batched(self, dtype: DType, batch: usize) -> Op {
        Op { dtype, batch, routine: self, status: None }
    }
}

impl Derived {
    pub fn of(self, dtype: DType) -> Op {
        Routine::Derived(self).of(dtype)
    }
}

impl From<Op> for super::Op {
    #[inline]
    fn from(op: Op) -> Self {
        Self::Lapack(op)
    }
}

impl Op {
    /// A primitive's operands.
    pub fn operands(&mut self) -> SmallVec<Operand<'_>, 5> {
        use Operand::{Matrix as M, Vector as V};
        use Routine::*;
        let (own, real, int) = (self.dtype, self.dtype.real(), DType::I32);
        match &mut self.routine {
            Getrf { a, pivots } | BunchKaufman { a, pivots, .. } => {
                SmallVec::inline([M(a, true), V(pivots, int, true)])
            }
            Getrs { lu, pivots, b, .. } | Invert { lu, pivots, inverse: b } => {
                SmallVec::inline([M(b, true), M(lu, false), V(pivots, int, false)])
            }
            Laswp { pivots, b, .. } => SmallVec::inline([M(b, true), V(pivots, int, false)]),
            Potrf { a, .. } => SmallVec::inline([M(a, true)]),
            Potrs { factor, b, .. } => SmallVec::inline([M(b, true), M(factor, false)]),
            Geqrf { a, tau } => SmallVec::inline([M(a, true), V(tau, own, true)]),
            Orgqr { a, tau } => SmallVec::inline([M(a, true), V(tau, own, false)]),
            Ormqr { v, tau, c, .. } => SmallVec::inline([M(c, true), M(v, false), V(tau, own, false)]),
            Tridiagonalize { a, d, e, tau } => {
                SmallVec::inline([M(a, true), V(d, real, true), V(e, real, true), V(tau, own, true)])
            }
            Eigen { a, w, .. } => SmallVec::inline([M(a, true), V(w, real, true)]),
            Bidiagonalize { a, d, e, tauq, taup } => SmallVec::inline([
                M(a, true),
                V(d, real, true),
                V(e, real, true),
                V(tauq, own, true),
                V(taup, own, true),
            ]),
            Svd { a, s, u, vt } => {
                [M(a, true), V(s, real, true)].into_iter().chain(u.iter_mut().chain(vt).map(|a| M(a, true))).collect()
            }
            Step(_) | Derived(_) => SmallVec::new(),
        }
    }

    /// Whether every matrix is column-major and not conjugated, and every vector contiguous, as back ends need.
    pub fn is_plain(mut self) -> bool {
        matches!(self.routine, Routine::Laswp { .. })
            || self.operands().iter().all(|operand| match operand {
                Operand::Matrix(a, _) => a.is_col_major() && !a.conj,
                Operand::Vector(x, ..) => x.inc == 1,
            })
    }

    /// The op for one member of a primitive's batch.
    pub fn member(mut self, index: usize) -> Self {
        let size = self.dtype.size();
        for operand in self.operands() {
            match operand {
                Operand::Matrix(a, _) => a.at = a.at.add(index * a.step * size),
                Operand::Vector(x, dtype, _) => x.at = x.at.add(index * x.step * dtype.size()),
            }
        }
        let status = self.status.map(|status| Status { codes: status.codes.add(index * size_of::<u32>()), ..status });
        Self { batch: 1, status, ..self }
    }

    /// # Panics
    ///
    /// If the op was built without the status that its routine needs.
    pub fn sink(&self, regions: &[Region]) -> Sink {
        let Status { flag, codes } = self.status.expect("a routine that can fail has a status");
        Sink { flag: flag.pointer(regions), codes: codes.pointer(regions) }
    }

    /// The kernel of a `Laswp` or a `Step`. `None` for any other routine.
    pub fn kernel<T>(&self, regions: &[Region]) -> Option<Kernel<T>> {
        let members = self.batch;
        Some(match self.routine {
            Routine::Laswp { backwards, pivots, b } => {
                let [down, across] = b.strides().map(isize::unsigned_abs);
                Kernel::SwapRows(kernels::SwapRows {
                    b: b.at.pointer(regions),
                    pivots: pivots.at.pointer(regions),
                    strides: [down, across, b.step],
                    cols: b.cols,
                    members,
                    len: pivots.len,
                    pivot_step: pivots.step,
                    backwards,
                })
            }
            Routine::Step(Step::CheckDiagonal { a }) => {
                let (sink, len, stride, step) = (self.sink(regions), a.rows, a.ld + 1, a.step);
                Kernel::CheckDiagonal(kernels::CheckDiagonal {
                    sink,
                    a: a.at.pointer(regions),
                    len,
                    stride,
                    step,
                    members,
                    cause: Cause::Singular,
                })
            }
            Routine::Step(Step::Screen { a }) => Kernel::Screen(kernels::Screen {
                sink: self.sink(regions),
                a: a.at.pointer(regions),
                len: a.rows * a.cols,
            }),
            Routine::Step(Step::Unblock { a, pivots, swaps, subdiagonal }) => Kernel::Unblock(kernels::Unblock {
                a: a.at.pointer(regions),
                swaps: swaps.pointer(regions),
                subdiagonal: subdiagonal.pointer(regions),
                pivots: pivots.pointer(regions),
                n: a.rows,
                ld: a.ld,
            }),
            Routine::Step(Step::BlockSolve { factor, subdiagonal, b }) => Kernel::BlockSolve(kernels::BlockSolve {
                b: b.at.pointer(regions),
                diagonal: factor.at.pointer(regions),
                subdiagonal: subdiagonal.pointer(regions),
                diagonal_stride: factor.ld + 1,
                rows: b.rows,
                cols: b.cols,
                ld: b.ld,
            }),
            _ => return None,
        })
    }
}

/// The parameters of one of the kernels that every back end shares.
pub(crate) enum Kernel<T> {
    SwapRows(kernels::SwapRows<T>),
    CheckDiagonal(kernels::CheckDiagonal<T>),
    Screen(kernels::Screen<T>),
    Unblock(kernels::Unblock<T>),
    BlockSolve(kernels::BlockSolve<T>),
}
