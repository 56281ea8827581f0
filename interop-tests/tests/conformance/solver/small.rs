//! Matrices of at most 32 rows, which on CUDA have kernels of ours as well as the vendor's.

use std::cell::Cell;

use syclone::solver::{self, Form, Pivots};
use syclone::{Batch, Buffer, ErrorKind, Kernels, Matrix, Queue, Result, Scalar, Uplo};

use super::batches::{Stack, check_cholesky, check_lu};
use super::routines::{in_form, lu_product};
use super::{UPLOS, assert_rebuilds, assert_solves};
use crate::support::{C64, Dense, Scene, Suite, cases, is_cuda, is_real_cuda, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: every_order, conjugated_factors, first_failures, blocks_of_tiny_members);
    cases!(suite for [f32]: packed_tiny_members);
    cases!(suite for [f64]: a_nan_pivot_is_not_positive);
    cases!(suite if is_cuda for [f32, f64]: pivots_are_the_first_largest, subnormal_pivots_divide);
    cases!(suite if is_cuda for [f32, syclone::Complex<f64>]: special_values_match_the_vendor);
}

/// One member, or enough to fill a warp and leave the next part empty.
fn count(scene: &Scene<'_>, n: usize) -> usize {
    scene.one_of(&[1, 1 + 128 / n.next_power_of_two().max(4)])
}

fn every_order<T: Scalar>(queue: &Queue) -> Result<()> {
    // Emulated kernels are slow, so they get only the orders at which one kernel gives way to the next.
    let orders =
        if is_real_cuda(queue.device()) { (1..=32).collect() } else { vec![1, 4, 5, 8, 9, 16, 17, 24, 25, 32] };
    let (done, rounds) = (Cell::new(0), if is_real_cuda(queue.device()) { 4 } else { 1 });
    scenes(queue, rounds * orders.len() as u32, |scene| {
        let n = orders[done.replace(done.get() + 1) % orders.len()];
        check_lu::<T>(scene, count(scene, n), n, scene.one_of(&[1, 1, 3]))?;
        check_cholesky::<T>(scene, count(scene, n), n, scene.one_of(&[1, 1, 3]))
    })
}

/// Each of these orders has an LU kernel of its own, whose blocks take up to 256 members.
fn blocks_of_tiny_members<T: Scalar>(queue: &Queue) -> Result<()> {
    (1..=5).try_for_each(|n| {
        scenes(queue, 3, |scene| {
            let count = if n <= 2 { 300 } else { 70 };
            check_lu::<T>(scene, count, n, 1).and_then(|()| check_first_failures::<T>(scene, n))
        })
    })
}

/// Unlike a `Stack`, these have no padding, which the smallest kernels make use of.
fn packed_tiny_members<T: Scalar>(queue: &Queue) -> Result<()> {
    const COUNT: usize = 300;
    (1..=3).try_for_each(|n| {
        scenes(queue, 1, |scene| {
            let members: Vec<_> = (0..COUNT).map(|_| scene.general::<T>(n, n)).collect();
            let values: Vec<T> = members.iter().flat_map(Dense::typed).collect();
            let mut a = Batch::from_col_major(queue, COUNT, [n, n], &values)?;
            let mut pivots = Pivots::for_batch(queue, COUNT, [n, n])?;
            solver::getrf_batch(queue, &mut a, &mut pivots)?.check()?;
            let (factors, swaps) = (a.to_col_major_vec(queue)?, pivots.to_vec(queue)?);
            for ((factors, swaps), a) in factors.chunks(n * n).zip(swaps.chunks(n)).zip(&members) {
                assert_rebuilds::<T>(lu_product(&Dense::of(n, n, factors), swaps), a);
            }
            Ok(())
        })
    })
}

fn conjugated_factors<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 4, |scene| {
        let (n, uplo) = (1 + scene.below(12), scene.one_of(&UPLOS));
        let form = scene.one_of(&[Form::Plain, Form::Transposed, Form::Adjoint]);
        let (mut lu, mut pivots) = (scene.matrix::<T>(n, n)?, Pivots::new(queue, [n, n])?);
        let mut factor = scene.put_matrix::<T>(&scene.definite::<T>(n))?;
        solver::getrf(queue, &mut lu.matrix_mut(), &mut pivots)?;
        solver::potrf(queue, uplo, &mut factor.matrix_mut())?;
        let (mut x, mut y) = (scene.matrix::<T>(n, 2)?, scene.matrix::<T>(n, 2)?);
        solver::getrs(queue, form, lu.matrix().conj(), &pivots, &mut x.matrix_mut())?;
        solver::potrs(queue, uplo, factor.matrix().conj(), &mut y.matrix_mut())?;
        assert_solves::<T>(&in_form(form, &lu.values.conj()), &x.fetch(queue)?, &x.values);
        assert_solves::<T>(&factor.values.conj(), &y.fetch(queue)?, &y.values);
        Ok(())
    })
}

fn first_failures<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 4, |scene| check_first_failures::<T>(scene, 1 + scene.below(32)))
}

/// Every other member has two rows and columns of zeros, and the first of them is its failed pivot.
fn check_first_failures<T: Scalar>(scene: &Scene<'_>, n: usize) -> Result<()> {
    let (queue, made) = (scene.queue, Cell::new(0));
    let (count, zeros) = (count(scene, n), [scene.below(n), scene.below(n)]);
    let member = || {
        let is_bad = made.replace(made.get() + 1) % count % 2 == 0;
        let is_zero = |i, j| is_bad && (zeros.contains(&i) || zeros.contains(&j));
        let a = scene.dense::<T>(n, n);
        (a.adjoint() + a).map(|i, j, x| if is_zero(i, j) { C64::ZERO } else { x + f64::from(i == j) * 8.0 * n as f64 })
    };
    let (mut a, mut b) =
        (Stack::<T>::new(scene, count, [n, n], member)?, Stack::<T>::new(scene, count, [n, n], member)?);
    for (status, kind) in [
        (
            solver::getrf_batch(queue, &mut a.view(), &mut Pivots::for_batch(queue, count, [n, n])?)?,
            ErrorKind::Singular,
        ),
        (solver::potrf_batch(queue, scene.one_of(&UPLOS), &mut b.view())?, ErrorKind::NotPositiveDefinite),
    ] {
        let found: Vec<_> =
            status.failures()?.iter().map(|e| (e.kind(), e.batch_index().unwrap_or(0), e.pivot())).collect();
        let expected: Vec<_> = (0..count).step_by(2).map(|index| (kind, index, zeros.into_iter().min())).collect();
        assert_eq!(found, expected);
    }
    assert!(a.fetch(queue)?.iter().all(|member| member.0.max_abs().is_finite()), "a singular LU is still complete");
    Ok(())
}

/// One column has elements that are equal or a rounding apart, and an identity before it keeps them exact.
fn pivots_are_the_first_largest<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 8, |scene| {
        let n = 2 + scene.size(30);
        let (at, gap) = (scene.below(n - 1), Dense::epsilon::<T>() * scene.one_of(&[0.0, 1.0, 4096.0]));
        let member = || {
            scene.dense::<T>(n, n).map(|i, j, x| match j.cmp(&at) {
                std::cmp::Ordering::Less => f64::from(i == j).into(),
                std::cmp::Ordering::Equal => (1.0 + gap * (4.0 * x.re.abs()).floor()).copysign(x.re).into(),
                std::cmp::Ordering::Greater => x,
            })
        };
        let count = count(scene, n);
        let (mut a, mut pivots) =
            (Stack::<T>::new(scene, count, [n, n], member)?, Pivots::for_batch(queue, count, [n, n])?);
        solver::getrf_batch(queue, &mut a.view(), &mut pivots)?.check()?;
        for ((_, a), swaps) in a.fetch(queue)?.iter().zip(pivots.to_vec(queue)?.chunks(n)) {
            let first = (at..n).fold(at, |best, i| if a[(i, at)].norm() > a[(best, at)].norm() { i } else { best });
            assert_eq!(swaps[at] as usize, first + 1);
        }
        Ok(())
    })
}

/// As LAPACK's, and unlike the vendor's, our kernels do not take the reciprocal of such a pivot.
fn subnormal_pivots_divide<T: Scalar>(queue: &Queue) -> Result<()> {
    let queue = &Queue::builder(queue.device()).kernels(Kernels::Ours).build()?;
    let tiny = 0.5f64.powi(70) * 0.5f64.powi(if size_of::<T>() == 4 { 70 } else { 990 });
    let values = |values: &[f64]| values.iter().map(|x| T::from_c64((x * tiny).into())).collect::<Vec<_>>();
    let (mut a, mut pivots) =
        (Matrix::from_col_major(queue, [2, 2], &values(&[4.0, 2.0, 2.0, 3.0]))?, Pivots::new(queue, [2, 2])?);
    let mut b = Buffer::from_slice(queue, &values(&[8.0, 8.0]))?;
    solver::getrf(queue, &mut a, &mut pivots)?;
    solver::getrs(queue, Form::Plain, &a, &pivots, &mut b)?;
    assert_eq!(Dense::of(2, 1, &b.to_vec(queue)?).values, [1.0.into(), 2.0.into()]);
    Ok(())
}

/// `count` copies of a matrix that would be definite but for `value` at `place`.
fn spoiled<T: Scalar>(queue: &Queue, count: usize, n: usize, place: (usize, usize), value: f64) -> Result<Batch<T>> {
    let a = Dense::from_fn(n, n, |i, j| if (i, j) == place { value } else { 0.125 + 8.0 * f64::from(i == j) }.into());
    Batch::from_col_major(queue, count, [n, n], &a.typed::<T>().repeat(count))
}

fn a_nan_pivot_is_not_positive<T: Scalar>(queue: &Queue) -> Result<()> {
    for (count, n, place) in [(1, 4, (2, 1)), (3, 4, (0, 0)), (3, 20, (19, 19)), (3, 40, (7, 2))] {
        let status = solver::potrf_batch(queue, Uplo::Lower, &mut spoiled::<T>(queue, count, n, place, f64::NAN)?)?;
        let pivots: Vec<_> = status.failures()?.iter().map(|error| error.pivot()).collect();
        assert_eq!(pivots, vec![Some(place.0); count]);
    }
    Ok(())
}

/// The same failures and swaps, and unless the factors are void, the same elements that are not finite.
fn special_values_match_the_vendor<T: Scalar>(queue: &Queue) -> Result<()> {
    let vendor = Queue::builder(queue.device()).kernels(Kernels::Vendor).build()?;
    let places = |n: usize| {
        let k = 2.min(n - 1);
        [(0, 0), (k, k), (n - 1, n - 1), (k, k - 1), (k - 1, k)].map(|place| (n, place))
    };
    let values = if T::DTYPE.is_complex() { &[f64::NAN, -1.0][..] } else { &[f64::NAN, f64::INFINITY, -1.0] };
    for ((n, place), &value) in
        [2, 4, 17].into_iter().flat_map(places).flat_map(|case| values.iter().map(move |value| (case, value)))
    {
        let outcome = |queue: &Queue, is_lu: bool| -> Result<_> {
            let (mut a, mut pivots) = (spoiled::<T>(queue, 2, n, place, value)?, Pivots::for_batch(queue, 2, [n, n])?);
            let status = match is_lu {
                true => solver::getrf_batch(queue, &mut a, &mut pivots),
                false => solver::potrf_batch(queue, Uplo::Lower, &mut a),
            };
            let failed: Vec<_> = status?.failures()?.iter().map(|error| error.pivot()).collect();
            let finite: Vec<_> = a.to_col_major_vec(queue)?.iter().map(|x| x.to_c64().is_finite()).collect();
            Ok((failed.is_empty().then_some(finite), failed, pivots.to_vec(queue)?))
        };
        for is_lu in [true, false] {
            assert_eq!(outcome(queue, is_lu)?, outcome(&vendor, is_lu)?, "{value} at {place:?} of {n}; LU: {is_lu}");
        }
    }
    Ok(())
}
