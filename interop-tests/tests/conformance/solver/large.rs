//! Matrices of many panels, and real ones. Products are checked on a random vector, which keeps the reference quick.

use std::path::PathBuf;

use nalgebra_sparse::io::load_coo_from_matrix_market_file;
use syclone::solver::{self, Cholesky, Eigh, Form, Ldlt, Lu, Pivots, Qr, Svd};
use syclone::{Buffer, Device, ErrorKind, Matrix, MatrixRef, Queue, Result, Scalar, Side, Uplo};

use super::routines::{cholesky_product, lu_product};
use super::{assert_rebuilds, assert_small, assert_solves};
use crate::support::{C64, Dense, Scene, Suite, assert_fails, cases, is_cuda, is_real_cuda, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for [f32, syclone::Complex<f64>]: several_panels);
    cases!(suite if is_quick for [f64]: two_thousand_rows);
    cases!(suite if is_real_cuda: sizes_past_the_vendors_workspace);
    cases!(suite if has_matrices: real_matrices);
}

/// The simulator's Netlib, and the host without optimisation, would take minutes.
fn is_quick(device: &Device) -> bool {
    if is_cuda(device) { is_real_cuda(device) } else { !cfg!(debug_assertions) }
}

/// The Matrix Market files in the folder that `SYCLONE_TEST_MATRICES` names.
fn files() -> Vec<PathBuf> {
    let folder = std::env::var_os("SYCLONE_TEST_MATRICES").and_then(|folder| std::fs::read_dir(folder).ok());
    let paths = folder.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "mtx")).collect()
}

fn has_matrices(device: &Device) -> bool {
    is_quick(device) && !files().is_empty()
}

fn sizes_past_the_vendors_workspace(queue: &Queue) -> Result<()> {
    let (mut a, mut w) = (Matrix::<f32>::zeros(queue, [33_000; 2])?, Buffer::zeros(queue, 33_000)?);
    assert_fails(
        solver::syevd(queue, solver::Job::Values, Uplo::Lower, &mut a, &mut w),
        ErrorKind::InvalidArgument,
        "32 bits",
    );
    queue.wait()
}

/// Puts every factor object that suits `a` through its paces.
fn exercise<T: Scalar>(scene: &Scene<'_>, a: &Dense, definite: bool) -> Result<()> {
    let (queue, n, b) = (scene.queue, a.rows, scene.dense::<T>(a.rows, 1));
    let (values, is_hermitian) = (a.typed::<T>(), *a == a.adjoint());
    let owned = || Matrix::from_col_major(queue, [n, n], &values);
    let fetch = |a: MatrixRef<'_, T>| a.to_col_major_vec(queue).map(|values| Dense::of(a.rows(), a.cols(), &values));
    let solves = |solve: &dyn Fn(&mut Buffer<T>) -> Result<()>| {
        let mut x = Buffer::from_slice(queue, &b.typed())?;
        solve(&mut x).and_then(|()| x.to_vec(queue)).map(|x| assert_solves::<T>(a, &Dense::of(n, 1, &x), &b))
    };
    let rebuilds = |left: Dense, values: Vec<T::Real>, right: Dense| {
        let product = &left * &(&right * &b).map(|i, _, x| x * values[i].to_c64());
        assert_small::<T>(product, &(a * &b), a.max_abs(), n);
        assert_small::<T>(&left.adjoint() * &(&left * &b), &b, 1.0, n);
    };
    solves(&|x| Lu::factor(queue, owned()?)?.solve_in_place(queue, x))?;
    solves(&|x| Qr::factor(queue, owned()?)?.solve_in_place(queue, x))?;
    if definite {
        solves(&|x| Cholesky::factor(queue, owned()?)?.solve_in_place(queue, x))?;
    }
    if is_hermitian {
        solves(&|x| Ldlt::factor(queue, owned()?)?.solve_in_place(queue, x))?;
        let eigh = Eigh::factor(queue, owned()?)?;
        rebuilds(fetch(eigh.vectors())?, eigh.values().to_vec(queue)?, fetch(eigh.vectors().adjoint())?);
    } else {
        let svd = Svd::factor(queue, owned()?)?;
        rebuilds(fetch(svd.u())?, svd.values().to_vec(queue)?, fetch(svd.vt())?);
    }
    Ok(())
}

fn exercise_random<T: Scalar>(scene: &Scene<'_>, n: usize) -> Result<Dense> {
    let a = scene.dense::<T>(n, n);
    let hermitian = (a.adjoint() + a.clone()).rounded::<T>();
    exercise::<T>(scene, &a, false).and(exercise::<T>(scene, &hermitian, false))?;
    Ok((hermitian + &Dense::identity(n) * C64::from(6.0 * (n as f64).sqrt())).rounded::<T>())
}

fn several_panels<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 1, |scene| {
        let definite = exercise_random::<T>(scene, 150)?;
        for uplo in super::UPLOS {
            let mut a = scene.put_matrix_in::<T>(&definite.only(uplo), syclone::Layout::ColMajor)?;
            solver::potrf(queue, uplo, &mut a.matrix_mut())?.check()?;
            let factor = a.fetch(queue)?;
            assert_rebuilds::<T>(cholesky_product(uplo, &factor), &definite);
            assert!(factor.other_half(uplo) == a.values.other_half(uplo), "the other triangle has changed");
        }
        let mut late = scene.put_matrix::<T>(&definite.map(|i, j, x| if (i, j) == (140, 140) { -x } else { x }))?;
        assert_eq!(solver::potrf(queue, Uplo::Lower, &mut late.matrix_mut())?.check().unwrap_err().pivot(), Some(140));
        for [m, n] in [[290, 135], [135, 290]] {
            let (mut a, mut pivots) = (scene.matrix::<T>(m, n)?, Pivots::new(queue, [m, n])?);
            let (mut qr, mut tau) = (scene.put_matrix::<T>(&a.values)?, Buffer::zeros(queue, 135)?);
            solver::getrf(queue, &mut a.matrix_mut(), &mut pivots)?.check()?;
            assert_rebuilds::<T>(lu_product(&a.fetch(queue)?, &pivots.to_vec(queue)?), &a.values);
            solver::geqrf(queue, &mut qr.matrix_mut(), &mut tau)?;
            let mut r = scene.put_matrix::<T>(&qr.fetch(queue)?.band(0..))?;
            solver::ormqr(queue, Side::Left, Form::Plain, qr.matrix(), &tau, &mut r.matrix_mut())?;
            assert_rebuilds::<T>(r.fetch(queue)?, &a.values);
        }
        Ok(())
    })
}

fn two_thousand_rows<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 1, |scene| exercise::<T>(scene, &exercise_random::<T>(scene, 2000)?, true))
}

fn real_matrices(queue: &Queue) -> Result<()> {
    for path in files() {
        let entries = load_coo_from_matrix_market_file::<f64, _>(&path).map_err(syclone::Error::external)?;
        let mut a = Dense::from_fn(entries.nrows(), entries.ncols(), |_, _| C64::ZERO);
        entries.triplet_iter().for_each(|(i, j, value)| a[(i, j)] += value);
        let probe = Matrix::from_col_major(queue, [a.rows, a.cols], &a.typed::<f64>())?;
        let definite = a == a.t() && Cholesky::factor(queue, probe).is_ok();
        scenes(queue, 1, |scene| exercise::<f64>(scene, &a, definite))?;
    }
    Ok(())
}
