//! Two or three matrices.

use syclone::blas::{self, HalfInto, Rearrangement};
use syclone::{Buffer, Diag, Layout, Matrix, Numeric, Queue, Result, Scalar, Side, bf16, f16, vm};

use super::{completed, dominant, from_side, mirror, poisoned, splice, triangle, with_real_diagonal};
use crate::support::{C64, Dense, Suite, cases, is_real, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: gemm, gemmt, symm_hemm, rank_k_updates, trmm_trsm, scaled_copies, imatcopy);
    cases!(suite: gemmt_in_several_blocks, gemm_bias);
    cases!(suite if is_real: gemm_half);
}

fn gemm<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 96, |scene| {
        let [m, n, k] = [scene.one_of(&[24, 24, 24, 80]); 3].map(|most| scene.size(most));
        let (alpha, beta) = (scene.coefficient::<T>(), scene.coefficient::<T>());
        let (a, b, mut c) = (scene.matrix::<T>(m, k)?, scene.matrix::<T>(k, n)?, scene.matrix::<T>(m, n)?);
        let ((a, left), (b, right)) = (scene.maybe_conj(&a), scene.maybe_conj(&b));
        let coefs = Buffer::from_slice(queue, &[alpha, beta].map(T::from_c64))?;
        match scene.below(4) {
            0 => blas::gemm(queue, coefs.at(0)?, a, b, coefs.at(1)?, &mut c.matrix_mut()),
            1 => blas::gemm(queue, coefs.at(0)?, a, b, T::from_c64(beta), &mut c.matrix_mut()),
            _ => blas::gemm(queue, T::from_c64(alpha), a, b, T::from_c64(beta), &mut c.matrix_mut()),
        }?;
        c.expect(queue, &(&(&left * &right) * alpha + &c.values * beta), k + 4)
    })
}

fn check_gemmt<T: Scalar>(scene: &crate::support::Scene<'_>, n: usize, k: usize) -> Result<()> {
    let (uplo, alpha, beta) = (scene.uplo(), scene.coefficient::<T>(), scene.coefficient::<T>());
    let (a, b, mut c) = (scene.matrix::<T>(n, k)?, scene.matrix::<T>(k, n)?, scene.matrix::<T>(n, n)?);
    let ((a, left), (b, right)) = (scene.maybe_conj(&a), scene.maybe_conj(&b));
    blas::gemmt(scene.queue, uplo, T::from_c64(alpha), a, b, T::from_c64(beta), &mut c.matrix_mut())?;
    c.expect(scene.queue, &splice(uplo, &(&(&left * &right) * alpha + &c.values * beta), &c.values), k + 4)
}

fn gemmt<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| check_gemmt::<T>(scene, scene.size(70), scene.size(24)))
}

fn gemmt_in_several_blocks(queue: &Queue) -> Result<()> {
    scenes(queue, 4, |scene| check_gemmt::<f32>(scene, 530, 2))
}

fn symm_hemm<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 64, |scene| {
        let (m, n, side, uplo, hermitian) = (scene.size(20), scene.size(20), scene.side(), scene.uplo(), scene.flag());
        let (order, alpha, beta) =
            (if side == Side::Left { m } else { n }, scene.coefficient::<T>(), scene.coefficient::<T>());
        let a = scene.put_matrix::<T>(&poisoned(&scene.dense::<T>(order, order), uplo, Diag::NonUnit))?;
        let (b, mut c) = (scene.matrix::<T>(m, n)?, scene.matrix::<T>(m, n)?);
        let ((a, half), (b, other)) = (scene.maybe_conj(&a), scene.maybe_conj(&b));
        let routine = if hermitian { blas::hemm } else { blas::symm };
        routine(queue, side, uplo, T::from_c64(alpha), a, b, T::from_c64(beta), &mut c.matrix_mut())?;
        let product = from_side(side, &completed(&half, uplo, hermitian), &other);
        c.expect(queue, &(&product * alpha + &c.values * beta), order + 4)
    })
}

fn rank_k_updates<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 128, |scene| {
        let (n, k, uplo, hermitian, two) = (scene.size(20), scene.size(20), scene.uplo(), scene.flag(), scene.flag());
        let draw = |real| if real { scene.coefficient::<T::Real>() } else { scene.coefficient::<T>() };
        let (alpha, beta) = (draw(hermitian && !two), draw(hermitian));
        let (a, b, mut c) = (scene.matrix::<T>(n, k)?, scene.matrix::<T>(n, k)?, scene.matrix::<T>(n, n)?);
        let ((a, left), (b, right), out) = (scene.maybe_conj(&a), scene.maybe_conj(&b), &mut c.matrix_mut());
        match (hermitian, two) {
            (false, false) => blas::syrk(queue, uplo, T::from_c64(alpha), a, T::from_c64(beta), out),
            (false, true) => blas::syr2k(queue, uplo, T::from_c64(alpha), a, b, T::from_c64(beta), out),
            (true, false) => blas::herk(queue, uplo, T::Real::from_c64(alpha), a, T::Real::from_c64(beta), out),
            (true, true) => blas::her2k(queue, uplo, T::from_c64(alpha), a, b, T::Real::from_c64(beta), out),
        }?;
        let half = &(&left * &mirror(if two { &right } else { &left }, hermitian)) * alpha;
        let sum = if two { mirror(&half, hermitian) + half } else { half } + &c.values * beta;
        let untouched = (k == 0 || alpha == C64::ZERO) && beta == C64::ONE;
        c.expect(queue, &splice(uplo, &with_real_diagonal(&sum, hermitian && !untouched), &c.values), 2 * k + 4)
    })
}

fn trmm_trsm<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 96, |scene| {
        let (m, n, side, uplo, diag) = (scene.size(20), scene.size(20), scene.side(), scene.uplo(), scene.diag());
        let (order, alpha, solves) = (if side == Side::Left { m } else { n }, scene.coefficient::<T>(), scene.flag());
        let a = scene.put_matrix::<T>(&poisoned(&dominant(&scene.dense::<T>(order, order)), uplo, diag))?;
        let ((a, values), mut b) = (scene.maybe_conj(&a), scene.matrix::<T>(m, n)?);
        let routine = if solves { blas::trsm } else { blas::trmm };
        routine(queue, side, uplo, diag, T::from_c64(alpha), a, &mut b.matrix_mut())?;
        let (a, found, given) = (triangle(&values, uplo, diag), b.fetch(queue)?, &b.values * alpha);
        let (left, right) =
            if solves { (from_side(side, &a, &found), given) } else { (found, from_side(side, &a, &given)) };
        left.assert_near::<T>(&right, order + 8);
        Ok(())
    })
}

fn scaled_copies<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 64, |scene| {
        let (m, n, alpha, beta) = (scene.size(40), scene.size(40), scene.coefficient::<T>(), scene.coefficient::<T>());
        let (a, b, mut c) = (scene.matrix::<T>(m, n)?, scene.matrix::<T>(m, n)?, scene.matrix::<T>(m, n)?);
        let ((a, first), (b, second), old) = (scene.maybe_conj(&a), scene.maybe_conj(&b), c.values.clone());
        let (factor, mut out) = (T::from_c64(alpha), c.matrix_mut());
        let expected = match scene.below(3) {
            0 => blas::omatcopy(queue, factor, a, &mut out).map(|()| &first * alpha),
            1 => blas::omatadd(queue, factor, a, T::from_c64(beta), b, &mut out)
                .map(|()| &first * alpha + &second * beta),
            _ => blas::omatcopy2(queue, factor, a.step_by(2, 3)?, &mut out.step_by_mut(2, 3)?)
                .map(|()| old.map(|i, j, x| if i % 2 == 0 && j % 3 == 0 { first[(i, j)] * alpha } else { x })),
        }?;
        c.expect(queue, &expected, 4)
    })
}

fn imatcopy<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 48, |scene| {
        let (m, n, count, layout, alpha) =
            (scene.size(9), scene.size(9), scene.size(3), scene.layout(), scene.coefficient::<T>());
        let (transposed, conj, lds) = (scene.flag(), scene.flag(), [9 + scene.below(3), 9 + scene.below(3)]);
        let mut memory = scene.put_matrix_in::<T>(&scene.dense::<T>(300, 1), Layout::ColMajor)?;
        let how = Rearrangement::new([m, n], layout).leading_dimensions(lds[0], lds[1]);
        let how = [[how, how.conj()], [how.t(), how.adjoint()]][usize::from(transposed)][usize::from(conj)];
        let (factor, mut expected) = (T::from_c64(alpha), memory.values.clone());
        let out = &mut memory.matrix_mut().col_mut(0)?;
        match (count, scene.flag()) {
            (1, _) => blas::imatcopy(queue, factor, how, out),
            (_, true) => blas::imatcopy_batch(queue, factor, how, count, 100, out),
            (_, false) => blas::imatcopy_grouped(queue, [(factor, how, count, 100, out)]),
        }?;
        let at = |member: usize, i, j, ld| {
            (100 * member + if layout == Layout::ColMajor { i + j * ld } else { i * ld + j }, 0)
        };
        for (member, i, j) in (0..count).flat_map(|member| (0..m * n).map(move |index| (member, index % m, index / m)))
        {
            let (old, (row, col)) = (memory.values[at(member, i, j, lds[0])], if transposed { (j, i) } else { (i, j) });
            expected[at(member, row, col, lds[1])] = alpha * if conj { old.conj() } else { old };
        }
        memory.expect(queue, &expected, 4)
    })
}

/// `a` as another type, in the same layout.
fn converted<A: Numeric, T: Numeric>(queue: &Queue, a: syclone::MatrixRef<'_, A>) -> Result<Matrix<T>> {
    let mut out = Matrix::zeros_with_layout(queue, a.shape(), a.layout())?;
    vm::cast(queue, a, &mut out).map(|()| out)
}

/// Whole numbers from `low` to `high`.
fn whole(a: Dense, low: f64, high: f64) -> Dense {
    a.map(|_, _, x| (low + (x.re + 1.0) / 2.0 * (high - low)).round().into())
}

fn gemm_half(queue: &Queue) -> Result<()> {
    fn check<T: HalfInto<C>, C: Numeric>(queue: &Queue) -> Result<()> {
        scenes(queue, 16, |scene| {
            // Every value, and every sum, is a small whole number that each type holds exactly.
            let [m, n, k] = [20; 3].map(|most| scene.size(most));
            let [a, b, mut c] = [[m, k], [k, n], [m, n]].map(|[rows, cols]| {
                scene.put_matrix::<f32>(&whole(scene.dense::<f32>(rows, cols), -2.0, 2.0)).unwrap()
            });
            let mut out = converted::<_, C>(queue, c.matrix())?;
            blas::gemm_half(
                queue,
                2.0,
                converted::<_, T>(queue, a.matrix())?,
                converted(queue, b.matrix())?,
                -1.0,
                &mut out,
            )?;
            vm::cast(queue, &out, &mut c.matrix_mut())?;
            c.expect(queue, &(&(&a.values * &b.values) * C64::from(2.0) - c.values.clone()), 0)
        })
    }
    check::<f16, f16>(queue)
        .and(check::<f16, f32>(queue))
        .and(check::<bf16, bf16>(queue))
        .and(check::<bf16, f32>(queue))
}

fn gemm_bias(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let [m, n, k] = [20; 3].map(|most| scene.size(most));
        let bias_shape = scene.one_of(&[[1, 1], [m, 1], [1, n]]);
        let [a, b, mut c, bias] =
            [([m, k], -128.0, 127.0), ([k, n], 0.0, 255.0), ([m, n], -1e6, 1e6), (bias_shape, -99.0, 99.0)].map(
                |([rows, cols], low, high)| {
                    scene.put_matrix::<f64>(&whole(scene.dense::<f64>(rows, cols), low, high)).unwrap()
                },
            );
        let (alpha, mut out) = (scene.one_of(&[1.0, 0.375, 1e6]), converted(queue, c.matrix())?);
        let (left, right) =
            ((converted::<_, i8>(queue, a.matrix())?, -3), (converted::<_, u8>(queue, b.matrix())?, 200));
        blas::gemm_bias(
            queue,
            alpha,
            left,
            right,
            &Buffer::from_slice(queue, &[0.5])?,
            &mut out,
            converted(queue, bias.matrix())?,
        )?;
        vm::cast(queue, &out, &mut c.matrix_mut())?;
        let product = &a.values.map(|_, _, x| x + 3.0) * &b.values.map(|_, _, x| x - 200.0);
        let sum = |i, j, x: C64| {
            f64::from(alpha) * x.re + 0.5 * c.values[(i, j)].re + bias.values[(i % bias_shape[0], j % bias_shape[1])].re
        };
        c.expect(queue, &product.map(|i, j, x| f64::from(sum(i, j, x).round() as i32).into()), 0)
    })
}
