//! BLAS on faer, and on loops of our own where faer has no such routine.

mod level1;
mod level2;
mod level3;
mod panel;

use faer::{Conj, Par};

use super::threads::in_parts;
use super::{Field, HostMemory, with_threads};
use crate::op::blas::{Op, Routine, Shaped};
use crate::op::{Coef, Outcome, Ptr};

fn conjugation(conj: bool) -> Conj {
    if conj { Conj::Yes } else { Conj::No }
}

/// A coefficient of `T`, or with `real`, of its real type.
fn coefficient<T: Field>(memory: HostMemory<'_>, coef: Coef, real: bool) -> T {
    if real { T::of_real(memory.coef(coef)) } else { memory.coef(coef) }
}

/// About how many operations one member takes, for the routines that can use several threads.
fn work(routine: &Routine) -> usize {
    let product = |extents: &[usize]| extents.iter().fold(1usize, |product, &extent| product.saturating_mul(extent));
    match routine {
        Routine::Mv { a, .. } => product(&[4, a.matrix.rows, a.matrix.cols]),
        Routine::Gemm { a, c, .. } | Routine::RankK { a, c: Shaped { matrix: c, .. }, .. } => {
            product(&[c.rows, c.cols, a.cols])
        }
        Routine::Symm { a, b, .. } | Routine::TriangularMm { a, b, .. } => product(&[b.rows, b.cols, a.matrix.rows]),
        _ => 0,
    }
}

pub(super) fn run<T: Field>(op: &Op, memory: HostMemory<'_>) -> Outcome {
    // These are maps, or are made of other ops.
    if let Routine::Geam { .. } | Routine::MoveInPlace { .. } | Routine::HalfGemm { .. } | Routine::GemmBias { .. } =
        op.routine
    {
        return Outcome::Declined;
    }
    let work = work(&op.routine);
    let each = |members: std::ops::Range<usize>, threads| {
        members.for_each(|index| one::<T>(&op.member(index), memory, threads))
    };
    if op.batch >= 8 {
        in_parts(op.batch, work.saturating_add(256), |members| each(members, Par::Seq));
    } else if let Routine::Mv { .. } = op.routine {
        // It shares its work with the team, which starts sooner than the pool.
        each(0..op.batch, Par::Seq);
    } else {
        with_threads(work, |threads| each(0..op.batch, threads));
    }
    Outcome::Done
}

fn one<T: Field>(routine: &Routine, memory: HostMemory<'_>, threads: Par) {
    let coef = |coef| memory.coef::<T>(coef);
    let real = |coef, real| coefficient::<T>(memory, coef, real);
    let param = |at: Ptr| std::array::from_fn(|index| memory.slice::<T>(at, 5)[index]);
    match *routine {
        Routine::Axpy { alpha, x, y } => level1::axpy(coef(alpha), memory.vector(&x), memory.vector_mut(&y)),
        Routine::Scal { alpha, real: is_real, x } => level1::scal(real(alpha, is_real), is_real, memory.vector_mut(&x)),
        Routine::Swap { x, y } => level1::pairs(memory.vector_mut::<T>(&x), memory.vector_mut(&y), |x, y| (y, x)),
        Routine::Rot { x, y, c, s } => {
            level1::rot(memory.vector_mut(&x), memory.vector_mut(&y), memory.coef(c), coef(s))
        }
        Routine::Rotm { x, y, param: at } => level1::rotm(memory.vector_mut(&x), memory.vector_mut(&y), param(at)),
        // SAFETY: the op's operands lie inside live host memory.
        Routine::MakeRotation { cells, y1 } => unsafe {
            crate::op::blas::rotation::<T>(cells, y1, memory.regions()).build()
        },

        Routine::Mv { alpha, a, x, beta, y } => level2::mv(memory, coef(alpha), a, &x, coef(beta), &y),
        Routine::TriangularMv { solve, a, x } => level2::triangular::<T>(memory, solve, a, &x),
        Routine::Rank1 { alpha, x, y, conj, a } => level2::rank1(memory, coef(alpha), [x, y], conj, a),
        Routine::SymmetricRank { alpha, x, y, a } => {
            level2::symmetric_rank(memory, real(alpha, y.is_none() && a.structure.is_hermitian()), &x, y.as_ref(), a);
        }

        Routine::Gemm { alpha, a, b, beta, c, triangle } => {
            let (a, b) = (level3::operand(memory, &a), level3::operand(memory, &b));
            level3::gemm(coef(alpha), a, b, coef(beta), memory.matrix_mut(&c), triangle, threads);
        }
        Routine::Symm { side, alpha, a, b, beta, c } => {
            level3::symm(memory, side, [coef(alpha), coef(beta)], a, [b, c], threads)
        }
        Routine::RankK { alpha, a, b, beta, c } => {
            let hermitian = c.structure.is_hermitian();
            level3::rank_k(memory, [real(alpha, hermitian && b.is_none()), real(beta, hermitian)], a, b, c, threads);
        }
        Routine::TriangularMm { solve, side, alpha, a, b } => {
            level3::triangular(memory, solve, side, coef(alpha), a, b, threads)
        }
        Routine::Geam { .. } | Routine::MoveInPlace { .. } | Routine::HalfGemm { .. } | Routine::GemmBias { .. } => {}
    }
}
