//! Each of LAPACK's routines, on one matrix with any layout and strides.

use syclone::solver::{self, Form, Job, Pencil, Pivots};
use syclone::{Diag, ErrorKind, Matrix, Queue, Result, Scalar, Side, Uplo};

use super::{UPLOS, assert_orthonormal, assert_rebuilds, assert_small, assert_solves};
use crate::support::{C64, Dense, Placed, Scene, Suite, assert_fails, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: lu, cholesky, triangular, qr, rq, tridiagonal, bidiagonal, eigen, pencils, svd);
    cases!(suite: bad_sizes_are_refused);
}

pub fn in_form(form: Form, a: &Dense) -> Dense {
    match form {
        Form::Plain => a.clone(),
        Form::Transposed => a.t(),
        Form::Adjoint => a.adjoint(),
    }
}

/// `P L U`
pub fn lu_product(factors: &Dense, pivots: &[i32]) -> Dense {
    let k = pivots.len();
    let lower = factors.part(factors.rows, k).band(..0).map(|i, j, x| x + f64::from(i == j));
    let mut product = &lower * &factors.part(k, factors.cols).band(0..);
    for (row, &pivot) in pivots.iter().enumerate().rev() {
        (0..product.cols)
            .for_each(|j| product.values.swap(row + j * factors.rows, pivot as usize - 1 + j * factors.rows));
    }
    product
}

/// `L Lᴴ` or `Uᴴ U`
pub fn cholesky_product(uplo: Uplo, factor: &Dense) -> Dense {
    let lower = if uplo == Uplo::Lower { factor.half(uplo) } else { factor.half(uplo).adjoint() };
    &lower * &lower.adjoint()
}

/// The product of the reflectors `I - tau v vᴴ`, given each element of each `v`.
fn reflectors(order: usize, tau: &Dense, v: impl Fn(usize, usize) -> C64) -> Dense {
    (0..tau.rows).fold(Dense::identity(order), |q, k| {
        let v = Dense::from_fn(order, 1, |i, _| v(i, k));
        q.clone() - &(&(&q * &v) * &v.adjoint()) * tau[(k, 0)]
    })
}

pub fn q_of_qr(factors: &Dense, tau: &Dense) -> Dense {
    reflectors(factors.rows, tau, |i, k| if i > k { factors[(i, k)] } else { f64::from(i == k).into() })
}

/// Checks a routine that multiplies by `q`, from a random side and in a random form.
fn applies<T: Scalar>(
    scene: &Scene<'_>,
    q: &Dense,
    apply: impl Fn(Side, Form, &mut Placed<T>) -> Result<()>,
) -> Result<()> {
    let (side, form, other) =
        (scene.one_of(&[Side::Left, Side::Right]), scene.one_of(&[Form::Plain, Form::Adjoint]), scene.size(9));
    let mut c = if side == Side::Left { scene.matrix(q.rows, other) } else { scene.matrix(other, q.rows) }?;
    apply(side, form, &mut c)?;
    let expected = if side == Side::Left { &in_form(form, q) * &c.values } else { &c.values * &in_form(form, q) };
    assert_small::<T>(c.fetch(scene.queue)?, &expected, 1.0, q.rows);
    Ok(())
}

fn lu<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 48, |scene| {
        let m = scene.size(40);
        let n = if scene.flag() { m } else { scene.size(40) };
        let (mut a, mut pivots) = (scene.put_matrix::<T>(&scene.general::<T>(m, n))?, Pivots::new(queue, [m, n])?);
        solver::getrf(queue, &mut a.matrix_mut(), &mut pivots)?.check()?;
        let (factors, swaps) = (a.fetch(queue)?, pivots.to_vec(queue)?);
        assert_rebuilds::<T>(lu_product(&factors, &swaps), &a.values);

        let mut rows = scene.put_matrix::<T>(&a.values)?;
        solver::laswp(queue, Form::Plain, &pivots, &mut rows.matrix_mut())?;
        assert_rebuilds::<T>(lu_product(&factors, &(1..=m.min(n) as i32).collect::<Vec<_>>()), &rows.fetch(queue)?);
        solver::laswp(queue, Form::Transposed, &pivots, &mut rows.matrix_mut())?;
        assert_eq!(rows.fetch(queue)?, a.values);
        if m == n {
            let (form, mut b) =
                (scene.one_of(&[Form::Plain, Form::Transposed, Form::Adjoint]), scene.matrix::<T>(n, scene.size(5))?);
            solver::getrs(
                queue,
                form,
                a.matrix(),
                &Pivots::from_slice(queue, 1, [n, n], &swaps)?,
                &mut b.matrix_mut(),
            )?;
            assert_solves::<T>(&in_form(form, &a.values), &b.fetch(queue)?, &b.values);
            solver::getri(queue, &pivots, &mut a.matrix_mut())?.check()?;
            assert_solves::<T>(&a.values, &a.fetch(queue)?, &Dense::identity(n));
        }
        Ok(())
    })
}

fn cholesky<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 48, |scene| {
        let (n, uplo) = (scene.size(70), scene.one_of(&UPLOS));
        let whole = scene.definite::<T>(n);
        let (mut a, mut b) = (scene.put_matrix::<T>(&whole.only(uplo))?, scene.matrix::<T>(n, scene.size(5))?);
        solver::potrf(queue, uplo, &mut a.matrix_mut())?.check()?;
        assert_rebuilds::<T>(cholesky_product(uplo, &a.fetch(queue)?), &whole);
        solver::potrs(queue, uplo, a.matrix(), &mut b.matrix_mut())?;
        assert_solves::<T>(&whole, &b.fetch(queue)?, &b.values);
        solver::potri(queue, uplo, &mut a.matrix_mut())?.check()?;
        let found = a.fetch(queue)?;
        assert!(found.other_half(uplo) == a.values.other_half(uplo), "the other triangle has changed");
        assert_solves::<T>(
            &whole,
            &(found.half(uplo) + found.other_half(uplo.flipped()).adjoint()),
            &Dense::identity(n),
        );
        Ok(())
    })
}

fn triangular<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 24, |scene| {
        let (n, uplo, diag) = (scene.size(12), scene.one_of(&UPLOS), scene.one_of(&[Diag::NonUnit, Diag::Unit]));
        let zero = scene.below(2 * n + 1);
        let values = scene.dense::<T>(n, n).map(|i, j, x| if i == j && i >= zero { C64::ZERO } else { x });
        let (a, mut b) = (scene.put_matrix::<T>(&values.only(uplo))?, scene.matrix::<T>(n, scene.size(5))?);
        let (view, values) = scene.maybe_conj(&a);
        let outcome = solver::trtrs(queue, uplo, diag, view, &mut b.matrix_mut())?.check();
        if zero < n && diag == Diag::NonUnit {
            assert_eq!(outcome.unwrap_err().pivot(), Some(zero));
            return Ok(());
        }
        let triangle = values.half(uplo).map(|i, j, x| if i == j && diag == Diag::Unit { C64::ONE } else { x });
        assert_solves::<T>(&triangle, &b.fetch(queue)?, &b.values);
        outcome
    })
}

fn qr<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 48, |scene| {
        let (m, n) = (scene.size(40), scene.size(40));
        let (mut a, mut tau) = (scene.put_matrix::<T>(&scene.awkward::<T>(m, n))?, scene.vector::<T>(m.min(n))?);
        solver::geqrf(queue, &mut a.matrix_mut(), &mut tau.vector_mut())?;
        let factors = a.fetch(queue)?;
        let q = q_of_qr(&factors, &tau.fetch(queue)?);
        assert_orthonormal::<T>(&q);
        assert_rebuilds::<T>(&q * &factors.band(0..), &a.values);
        applies::<T>(scene, &q, |side, form, c| {
            solver::ormqr(queue, side, form, a.matrix(), tau.vector(), &mut c.matrix_mut())
        })?;
        let columns = m.min(n) + scene.below(m - m.min(n) + 1);
        let mut expanded = scene
            .put_matrix::<T>(&Dense::from_fn(m, columns, |i, j| if j < n { factors[(i, j)] } else { 9.0.into() }))?;
        solver::orgqr(queue, tau.vector(), &mut expanded.matrix_mut())?;
        assert_small::<T>(expanded.fetch(queue)?, &q.part(m, columns), 1.0, m);
        Ok(())
    })
}

fn rq<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let (m, n) = (scene.size(24), scene.size(24));
        let (k, mut a) = (m.min(n), scene.put_matrix::<T>(&scene.awkward::<T>(m, n))?);
        let mut tau = scene.vector::<T>(k)?;
        solver::gerqf(queue, &mut a.matrix_mut(), &mut tau.vector_mut())?;
        let factors = a.fetch(queue)?;
        let v = |i: usize, r: usize| {
            if i < n - k + r { factors[(m - k + r, i)].conj() } else { f64::from(i == n - k + r).into() }
        };
        let q = reflectors(n, &tau.fetch(queue)?.conj(), v);
        assert_orthonormal::<T>(&q);
        assert_rebuilds::<T>(&factors.band(n as isize - m as isize..) * &q, &a.values);
        applies::<T>(scene, &q, |side, form, c| {
            solver::ormrq(queue, side, form, a.matrix(), tau.vector(), &mut c.matrix_mut())
        })
    })
}

/// A matrix of this shape with `d` on its diagonal and `e` just above it.
fn upper_bidiagonal(rows: usize, cols: usize, d: &Dense, e: &Dense) -> Dense {
    d.on_diagonal(rows, cols).map(|i, j, x| if j == i + 1 && i < e.rows { e[(i, 0)] } else { x })
}

fn tridiagonal<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let (n, uplo) = (scene.size(40), scene.one_of(&UPLOS));
        let (whole, short) = (scene.indefinite::<T>(n), n.saturating_sub(1));
        let (mut a, mut tau) = (scene.put_matrix::<T>(&whole.only(uplo))?, scene.vector::<T>(short)?);
        let (mut d, mut e) = (scene.vector::<T::Real>(n)?, scene.vector::<T::Real>(short)?);
        solver::sytrd(
            queue,
            uplo,
            &mut a.matrix_mut(),
            &mut d.vector_mut(),
            &mut e.vector_mut(),
            &mut tau.vector_mut(),
        )?;
        let factors = a.fetch(queue)?;
        assert!(factors.other_half(uplo) == a.values.other_half(uplo), "the other triangle has changed");
        let mut q = scene.put_matrix::<T>(&factors)?;
        solver::orgtr(queue, uplo, tau.vector(), &mut q.matrix_mut())?;
        let (q, half) = (q.fetch(queue)?, upper_bidiagonal(n, n, &d.fetch(queue)?, &e.fetch(queue)?));
        assert_orthonormal::<T>(&q);
        assert_rebuilds::<T>(&(&q * &(half.band(1..).t() + half)) * &q.adjoint(), &whole);
        applies::<T>(scene, &q, |side, form, c| {
            solver::ormtr(queue, side, form, uplo, a.matrix(), tau.vector(), &mut c.matrix_mut())
        })
    })
}

fn bidiagonal<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let (m, n, full) = (scene.size(30), scene.size(30), scene.flag());
        let (k, mut a) = (m.min(n), scene.put_matrix::<T>(&scene.awkward::<T>(m, n))?);
        let (mut d, mut e) = (scene.vector::<T::Real>(k)?, scene.vector::<T::Real>(k.saturating_sub(1))?);
        let (mut tauq, mut taup) = (scene.vector::<T>(k)?, scene.vector::<T>(k)?);
        solver::gebrd(
            queue,
            &mut a.matrix_mut(),
            &mut d.vector_mut(),
            &mut e.vector_mut(),
            &mut tauq.vector_mut(),
            &mut taup.vector_mut(),
        )?;
        let (factors, [left, right]) = (a.fetch(queue)?, if full { [m, n] } else { [k, k] });
        let expand = |side, tau: &Placed<T>, rows, cols| {
            let mut q = scene.put_matrix::<T>(&Dense::from_fn(rows, cols, |i, j| {
                if i < m && j < n { factors[(i, j)] } else { 9.0.into() }
            }))?;
            solver::orgbr(queue, side, [m, n], tau.vector(), &mut q.matrix_mut()).and_then(|()| q.fetch(queue))
        };
        let (q, pt, d, e) = (
            expand(Side::Left, &tauq, m, left)?,
            expand(Side::Right, &taup, right, n)?,
            d.fetch(queue)?,
            e.fetch(queue)?,
        );
        let b = if m >= n { upper_bidiagonal(left, right, &d, &e) } else { upper_bidiagonal(right, left, &d, &e).t() };
        assert_orthonormal::<T>(&q);
        assert_orthonormal::<T>(&pt.adjoint());
        assert_rebuilds::<T>(&(&q * &b) * &pt, &a.values);
        Ok(())
    })
}

fn eigen<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 24, |scene| {
        let (n, uplo) = (scene.size(40), scene.one_of(&UPLOS));
        let half = scene.awkward::<T>(n, n);
        let whole = (half.adjoint() + half).rounded::<T>();
        let (mut a, mut w) = (scene.put_matrix::<T>(&whole.only(uplo))?, scene.vector::<T::Real>(n)?);
        solver::syevd(queue, Job::Values, uplo, &mut a.matrix_mut(), &mut w.vector_mut())?.check()?;
        let alone = w.fetch(queue)?;
        assert!(a.fetch(queue)? == a.values && alone.values.is_sorted_by_key(|w| w.re));
        solver::syevd(queue, Job::Vectors, uplo, &mut a.matrix_mut(), &mut w.vector_mut())?.check()?;
        let (v, w) = (a.fetch(queue)?, w.fetch(queue)?);
        assert_orthonormal::<T>(&v);
        assert_rebuilds::<T>(&(&v * &w.on_diagonal(n, n)) * &v.adjoint(), &whole);
        assert_rebuilds::<T>(alone, &w);
        Ok(())
    })
}

fn pencils<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 24, |scene| {
        let (n, uplo, pencil) =
            (scene.size(20), scene.one_of(&UPLOS), scene.one_of(&[Pencil::AxEqualsBx, Pencil::ABx, Pencil::BAx]));
        let (a0, b0) = (
            scene.indefinite::<T>(n),
            (scene.indefinite::<T>(n) + &Dense::identity(n) * C64::from(3.0 * n as f64)).rounded::<T>(),
        );
        let (mut a, mut b, mut w) = (
            scene.put_matrix::<T>(&a0.only(uplo))?,
            scene.put_matrix::<T>(&b0.only(uplo))?,
            scene.vector::<T::Real>(n)?,
        );
        solver::sygvd(
            queue,
            pencil,
            Job::Vectors,
            uplo,
            &mut a.matrix_mut(),
            &mut b.matrix_mut(),
            &mut w.vector_mut(),
        )?
        .check()?;
        assert_rebuilds::<T>(cholesky_product(uplo, &b.fetch(queue)?), &b0);
        let x = a.fetch(queue)?;
        let scaled = &x * &w.fetch(queue)?.on_diagonal(n, n);
        match pencil {
            Pencil::AxEqualsBx => assert_solves::<T>(&a0, &x, &(&b0 * &scaled)),
            Pencil::ABx => assert_solves::<T>(&(&a0 * &b0), &x, &scaled),
            Pencil::BAx => assert_solves::<T>(&(&b0 * &a0), &x, &scaled),
        }
        let (gram, expected) = if pencil == Pencil::BAx {
            (&x * &x.adjoint(), b0)
        } else {
            (&(&x.adjoint() * &b0) * &x, Dense::identity(n))
        };
        assert_rebuilds::<T>(gram, &expected);
        Ok(())
    })
}

fn svd<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let (m, n) = (scene.size(40), scene.size(40));
        let (k, a) = (m.min(n), scene.put_matrix::<T>(&scene.awkward::<T>(m, n))?);
        let (left, right, (view, values)) = (scene.one_of(&[k, m]), scene.one_of(&[k, n]), scene.maybe_conj(&a));
        let (mut s, mut u, mut vt) =
            (scene.vector::<T::Real>(k)?, scene.matrix::<T>(m, left)?, scene.matrix::<T>(right, n)?);
        let wanted = scene.below(3);
        solver::gesvd(
            queue,
            view,
            &mut s.vector_mut(),
            (wanted == 1).then(|| u.matrix_mut()),
            (wanted == 2).then(|| vt.matrix_mut()),
        )?
        .check()?;
        let earlier = s.fetch(queue)?;
        solver::gesvd(queue, view, &mut s.vector_mut(), Some(u.matrix_mut()), Some(vt.matrix_mut()))?.check()?;
        let (s, u, vt) = (s.fetch(queue)?, u.fetch(queue)?, vt.fetch(queue)?);
        assert!(
            a.fetch(queue)? == a.values && s.values.is_sorted_by_key(|s| -s.re) && s.values.iter().all(|s| s.re >= 0.0)
        );
        assert_orthonormal::<T>(&u);
        assert_orthonormal::<T>(&vt.adjoint());
        assert_rebuilds::<T>(&(&u * &s.on_diagonal(left, right)) * &vt, &values);
        assert_small::<T>(earlier, &s, s.max_abs(), m.max(n));
        Ok(())
    })
}

fn bad_sizes_are_refused(queue: &Queue) -> Result<()> {
    let (mut wide, square) = (Matrix::<f32>::zeros(queue, [2, 3])?, Matrix::<f32>::zeros(queue, [3, 3])?);
    let (mut pivots, mut one, invalid) =
        (Pivots::new(queue, [3, 3])?, syclone::Buffer::zeros(queue, 1)?, ErrorKind::InvalidArgument);
    assert_fails(solver::getrf(queue, &mut wide, &mut pivots), invalid, "getrf: the pivots are 3 swaps among 3 rows");
    assert_fails(solver::getrs(queue, Form::Plain, &square, &pivots, &mut wide), invalid, "has 2 rows");
    assert_fails(solver::potrf(queue, Uplo::Lower, &mut wide), invalid, "must be square");
    assert_fails(solver::geqrf(queue, &mut wide, &mut one), invalid, "tau has 1 elements, but must have 2");
    assert_fails(solver::orgqr(queue, &one, &mut wide), invalid, "must not be wide");
    assert_fails(solver::ormqr(queue, Side::Left, Form::Plain, &square, &one, &mut wide), invalid, "Q must be 2x2");
    assert_fails(solver::gesvd(queue, &square, &mut one, Some(wide.view_mut()), None), invalid, "u has the shape");
    for swaps in [[0, 2], [3, 2], [1, 1], [-1, 2]] {
        assert_fails(Pivots::from_slice(queue, 1, [2, 2], &swaps), invalid, "must be from");
    }
    Ok(())
}
