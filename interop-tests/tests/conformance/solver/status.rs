//! Failures are never lost, and bad data does no harm.

use std::sync::{Arc, Mutex};

use syclone::solver::{self, Form, Job, Pivots};
use syclone::{Batch, Buffer, Context, ErrorKind, Graph, Layout, Matrix, Queue, Result, Scalar, Side, Uplo, blas};

use super::assert_rebuilds;
use crate::support::{C64, Dense, Suite, assert_fails, cases, delay, is_cuda, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite: bad_members_are_named, unchecked_failures_travel, unseen_failures_reach_the_handler);
    cases!(suite: a_graph_keeps_its_first_failure, many_unchecked_calls, recording_works_or_is_refused, qr_from_a_second_queue);
    cases!(suite for [f32, syclone::Complex<f64>]: non_finite_input_is_harmless);
    cases!(suite if is_cuda: factoring_does_not_wait);
}

const INDEFINITE: ErrorKind = ErrorKind::NotPositiveDefinite;

fn single(queue: &Queue, value: f64) -> Result<Matrix<f64>> {
    Matrix::from_col_major(queue, [1, 1], &[value])
}

fn bad_members_are_named(queue: &Queue) -> Result<()> {
    let values: Vec<f64> =
        (0..300).flat_map(|index| [4.0, 0.0, 0.0, if index % 200 == 77 { 0.0 } else { 9.0 }]).collect();
    let (mut a, mut b) =
        (Batch::from_col_major(queue, 300, [2, 2], &values)?, Batch::from_row_major(queue, 300, [2, 2], &values)?);
    let mut pivots = Pivots::for_batch(queue, 300, [2, 2])?;
    for (status, kind) in [
        (solver::potrf_batch(queue, Uplo::Lower, &mut a)?, INDEFINITE),
        (solver::getrf_batch(queue, &mut b, &mut pivots)?, ErrorKind::Singular),
    ] {
        let found: Vec<_> =
            status.failures()?.iter().map(|error| (error.kind(), error.batch_index(), error.pivot())).collect();
        assert_eq!(found, [(kind, Some(77), Some(1)), (kind, Some(277), Some(1))]);
        assert_fails(status.check(), kind, "member 77");
    }
    assert_eq!(a.slice(78..277)?.to_col_major_vec(queue)?, [2.0, 0.0, 0.0, 3.0].repeat(199));
    Ok(())
}

fn unchecked_failures_travel(queue: &Queue) -> Result<()> {
    let other = Queue::new(queue.device())?;
    let (mut good, mut x) = (single(queue, 4.0)?, Buffer::from_slice(queue, &[1.0])?);
    for way in 0..5 {
        let mut bad = single(queue, -1.0)?;
        delay(queue)?;
        solver::potrf(queue, Uplo::Lower, &mut bad)?;
        solver::potrf(queue, Uplo::Lower, &mut good)?;
        good.to_col_major_vec(queue)?;
        let mut read = || match way {
            0 => queue.wait(),
            1 => bad.to_col_major_vec(&other).map(drop),
            2 => blas::asum(queue, bad.col(0)?).map(drop),
            3 => solver::potrs(&other, Uplo::Lower, &bad, &mut x).and_then(|()| x.to_vec(queue)).map(drop),
            _ => Matrix::copy_of(queue, &bad, Layout::RowMajor)?.to_col_major_vec(queue).map(drop),
        };
        assert_fails(read(), INDEFINITE, "potrf");
        read()?;
        queue.wait()?;
    }
    Ok(())
}

fn unseen_failures_reach_the_handler(queue: &Queue) -> Result<()> {
    let lost = Arc::new(Mutex::new(Vec::new()));
    let (list, device) = (lost.clone(), queue.device());
    let context = Context::new(std::slice::from_ref(device))?
        .with_error_handler(move |error| list.lock().unwrap().push(error.kind()));
    let own = Queue::builder(device).context(&context).build()?;
    let (mut read, mut unread) = (single(&own, -1.0)?, single(&own, 0.0)?);
    solver::potrf(&own, Uplo::Lower, &mut read)?;
    solver::getrf(&own, &mut unread, &mut Pivots::new(&own, [1, 1])?)?;
    drop((own, unread));
    assert_fails(read.to_col_major_vec(queue), INDEFINITE, "potrf");
    drop(read);
    assert_eq!(*lost.lock().unwrap(), [ErrorKind::Singular]);
    Ok(())
}

fn a_graph_keeps_its_first_failure(queue: &Queue) -> Result<()> {
    let (mut a, mut status) = (Matrix::<f64>::zeros(queue, [2, 2])?, None);
    let graph = Graph::record(queue, |q| solver::potrf(q, Uplo::Lower, &mut a).map(|made| status = Some(made)))?;
    let mut launch =
        |first, second| a.copy_from_col_major(queue, &[first, 0.0, 0.0, second]).and_then(|()| graph.launch(queue));
    let status = status.unwrap();
    status.check()?;
    [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (1.0, 1.0)]
        .into_iter()
        .try_for_each(|(first, second)| launch(first, second))?;
    assert_eq!(queue.wait().unwrap_err().pivot(), Some(1));
    launch(1.0, 1.0).and_then(|()| status.check())?;
    launch(-1.0, 1.0)?;
    assert_eq!(status.check().unwrap_err().pivot(), Some(0));
    launch(1.0, -1.0)?;
    drop((graph, status));
    assert_fails(a.to_col_major_vec(queue), INDEFINITE, "pivot 1");
    Ok(())
}

fn many_unchecked_calls(queue: &Queue) -> Result<()> {
    let (mut good, mut bad) = (single(queue, 1.0)?, single(queue, -1.0)?);
    for call in 0..1000 {
        solver::potrf(queue, Uplo::Lower, if call == 123 { &mut bad } else { &mut good })?;
    }
    assert_fails(queue.wait(), INDEFINITE, "pivot 0");
    queue.wait()
}

fn factoring_does_not_wait(queue: &Queue) -> Result<()> {
    let (mut a, (open, gate)) = (single(queue, 4.0)?, std::sync::mpsc::channel::<()>());
    solver::potrf(queue, Uplo::Lower, &mut a)?.check()?;
    queue.host_task((), move |()| {
        let _ = gate.recv_timeout(std::time::Duration::from_secs(5));
        Ok(())
    })?;
    let status = solver::potrf(queue, Uplo::Lower, &mut a)?;
    assert!(!status.is_complete()?);
    drop(open);
    status.check()
}

fn recording_works_or_is_refused(queue: &Queue) -> Result<()> {
    scenes(queue, 3, |scene| {
        let n = scene.one_of(&[5, 40, 200]);
        let values = scene.dense::<f64>(n, n) + &Dense::identity(n) * C64::from(n as f64);
        let (a, mut w) = (scene.put_matrix::<f64>(&values)?, Buffer::zeros(queue, n)?);
        let new = || Matrix::<f64>::zeros(queue, [n, n]);
        let (mut lu, mut qr, mut q, mut pivots) = (new()?, new()?, new()?, Pivots::new(queue, [n, n])?);
        let graph = Graph::record(queue, |on| {
            assert_fails(
                solver::syevd(on, Job::Values, Uplo::Lower, &mut lu, &mut w),
                ErrorKind::InvalidState,
                "syevd",
            );
            assert_fails(solver::gesvd(on, &lu, &mut w, None, None), ErrorKind::InvalidState, "gesvd");
            syclone::copy(on, a.matrix(), &mut qr)?;
            solver::geqrf(on, &mut qr, &mut w)?;
            syclone::copy(on, &qr, &mut q)?;
            solver::orgqr(on, &w, &mut q)?;
            solver::ormqr(on, Side::Left, Form::Adjoint, &qr, &w, &mut q)?;
            syclone::copy(on, a.matrix(), &mut lu)?;
            solver::getrf(on, &mut lu, &mut pivots)?;
            solver::getri(on, &pivots, &mut lu).map(drop)
        })?;
        (0..2).try_for_each(|_| graph.launch(queue))?;
        assert_rebuilds::<f64>(Dense::of(n, n, &q.to_col_major_vec(queue)?), &Dense::identity(n));
        assert_rebuilds::<f64>(&values * &Dense::of(n, n, &lu.to_col_major_vec(queue)?), &Dense::identity(n));
        Ok(())
    })
}

fn qr_from_a_second_queue(queue: &Queue) -> Result<()> {
    let (n, rounds) = if crate::support::is_real_cuda(queue.device()) { (512, 100) } else { (64, 10) };
    let other = Queue::new(queue.device())?;
    scenes(queue, 1, |scene| {
        let values = scene.dense::<f64>(n, n);
        let (source, mut tau) =
            (Matrix::from_col_major(queue, [n, n], &values.typed::<f64>())?, Buffer::zeros(queue, n)?);
        for _ in 0..rounds {
            let mut a = Matrix::copy_of(queue, &source, Layout::ColMajor)?;
            solver::geqrf(queue, &mut a, &mut tau)?;
            // The last column of R is written last, and is as long as the last column of the matrix.
            let length = values.values[n * (n - 1)..].iter().map(C64::norm_sqr).sum::<f64>().sqrt();
            assert!((blas::nrm2(&other, a.col(n - 1)?)? / length - 1.0).abs() < 1e-12);
            assert_eq!(tau.at(n - 1)?.to_vec(&other)?, [0.0]);
        }
        Ok(())
    })
}

fn non_finite_input_is_harmless<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 12, |scene| {
        let (n, poison, spacing) =
            (1 + scene.size(70), scene.one_of(&[f64::NAN, f64::INFINITY]), scene.one_of(&[1, 7, 10_000]));
        let values = scene.definite::<T>(n).map(|i, j, x| if (i + j * n) % spacing == 0 { poison.into() } else { x });
        let new = || scene.put_matrix::<T>(&values);
        let (mut a, mut b, mut pivots) = (new()?, new()?, Pivots::new(queue, [n, n])?);
        solver::getrf(queue, &mut a.matrix_mut(), &mut pivots)?.failures()?;
        solver::getrs(queue, Form::Plain, a.matrix(), &pivots, &mut b.matrix_mut())?;
        Pivots::from_slice(queue, 1, [n, n], &pivots.to_vec(queue)?)?;
        let (mut batch, mut pivots) = (
            Batch::from_col_major(queue, 5, [n, n], &values.typed::<T>().repeat(5))?,
            Pivots::for_batch(queue, 5, [n, n])?,
        );
        solver::getrf_batch(queue, &mut batch, &mut pivots)?.failures()?;
        Pivots::from_slice(queue, 5, [n, n], &pivots.to_vec(queue)?)?;
        solver::getri_batch(queue, &pivots, &mut batch)?.failures()?;
        solver::potrf(queue, Uplo::Lower, &mut a.matrix_mut())?.failures()?;
        solver::geqrf(queue, &mut b.matrix_mut(), &mut Buffer::zeros(queue, n)?)?;
        a.fetch(queue).and(b.fetch(queue))?;
        let (mut w, mut blocks) = (Buffer::zeros(queue, n)?, Buffer::zeros(queue, n)?);
        for status in [
            solver::syevd(queue, Job::Vectors, Uplo::Upper, &mut new()?.matrix_mut(), &mut w)?,
            solver::gesvd(queue, new()?.matrix(), &mut w, Some(a.matrix_mut()), None)?,
            solver::sytrf(queue, Uplo::Lower, &mut new()?.matrix_mut(), &mut blocks)?,
        ] {
            assert_fails(status.check(), ErrorKind::NoConvergence, "NaN or an infinity");
        }
        Ok(())
    })
}
