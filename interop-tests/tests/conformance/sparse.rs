//! Sparse products and solves, beside the same matrices written out densely.

use syclone::sparse::{self, Index, SparseMatrix, SparseRef};
use syclone::{Buffer, Device, Diag, ErrorKind, Graph, Queue, Result, Scalar, Uplo};

use crate::support::{C64, Dense, Scene, Suite, assert_fails, cases, is_cuda, is_real_cuda, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite if has_cusparse for scalars: products, solves);
    cases!(suite if has_cusparse: graphs_and_queues_share_a_matrix);
    cases!(suite: short_rows, bad_input_is_refused);
}

/// The simulator has no cuSPARSE.
fn has_cusparse(device: &Device) -> bool {
    !is_cuda(device) || is_real_cuda(device)
}

/// Random entries in any order and with repeats, as triplets or as rows, on top of a diagonal.
fn random<T: Scalar, I: Index>(
    scene: &Scene<'_>,
    [m, n]: [usize; 2],
    diagonal: f64,
) -> Result<(SparseMatrix<T, I>, Dense)> {
    let below = |count: usize| ((scene.value::<f64>().re + 1.0) / 2.0 * count as f64) as usize;
    let count = m * n * scene.one_of(&[0, 1, 1, 8, 8]) / 8;
    let mut entries: Vec<_> = (0..count).map(|_| (below(m), below(n), scene.value::<T>())).collect();
    entries.extend((0..m.min(n)).filter(|_| diagonal != 0.0).map(|i| (i, i, diagonal.into())));
    let (mut dense, as_rows) = (Dense::from_fn(m, n, |_, _| C64::ZERO), scene.flag());
    entries.iter().for_each(|&(i, j, value)| dense[(i, j)] += value);
    if as_rows {
        entries.sort_by_key(|entry| entry.0);
    }
    let index = |index: usize| I::try_from(index).ok().unwrap();
    let (rows, (columns, values)): (Vec<I>, (Vec<I>, Vec<T>)) =
        entries.iter().map(|&(i, j, x)| (index(i), (index(j), T::from_c64(x)))).unzip();
    let offsets: Vec<I> = (0..=m).map(|i| index(entries.iter().filter(|entry| entry.0 < i).count())).collect();
    let matrix = match as_rows {
        true => SparseMatrix::from_csr(scene.queue, [m, n], &offsets, &columns, &values),
        false => SparseMatrix::from_coo(scene.queue, [m, n], &rows, &columns, &values),
    };
    Ok((matrix?, dense))
}

/// A view of the given kind, which is then transposed or conjugated at random.
fn view<'a, T: Scalar, I: Index>(
    scene: &Scene<'_>,
    kind: usize,
    (a, dense): &'a (SparseMatrix<T, I>, Dense),
) -> (SparseRef<'a, T, I>, Dense) {
    let (uplo, diag) = (scene.one_of(&[Uplo::Lower, Uplo::Upper]), scene.one_of(&[Diag::NonUnit, Diag::Unit]));
    let inside = |i: usize, j: usize| i == j || (i > j) == (uplo == Uplo::Lower);
    let view = [a.view(), a.symmetric(uplo), a.hermitian(uplo), a.triangular(uplo, diag)][kind];
    let values = dense.map(|i, j, x| match kind {
        2 if i == j => x.re.into(),
        3 if i == j && diag == Diag::Unit => C64::ONE,
        _ if kind == 0 || inside(i, j) => x,
        1 => dense[(j, i)],
        2 => dense[(j, i)].conj(),
        _ => C64::ZERO,
    });
    [(view, values.clone()), (view.t(), values.t()), (view.adjoint(), values.adjoint()), (view.conj(), values.conj())]
        [scene.below(4)]
    .clone()
}

fn multiplies<T: Scalar, I: Index>(scene: &Scene<'_>, most: usize) -> Result<()> {
    let (queue, kind, m) = (scene.queue, scene.one_of(&[0, 0, 1, 2, 3]), scene.size(most));
    let matrix = random::<T, I>(scene, [m, if kind == 0 { scene.size(most) } else { m }], 0.0)?;
    let ((a, dense), [alpha, beta]) = (view(scene, kind, &matrix), [(); 2].map(|()| scene.coefficient::<T>()));
    let (as_vector, on_device) = (scene.flag(), scene.below(3));
    let (columns, factors) =
        (if as_vector { 1 } else { scene.size(5) }, Buffer::from_slice(queue, &[alpha, beta].map(T::from_c64))?);
    let start = scene.dense::<T>(dense.rows, columns);
    let given = if beta == C64::ZERO { start.map(|_, _, _| f64::NAN.into()) } else { start.clone() };
    let (x, y) = if as_vector {
        let (x, mut y) = (scene.vector::<T>(dense.cols)?, scene.put_vector::<T>(&given)?);
        match on_device {
            0 => sparse::spmv(queue, T::from_c64(alpha), a, x.vector(), T::from_c64(beta), &mut y.vector_mut()),
            1 => sparse::spmv(queue, factors.at(0)?, a, x.vector(), T::from_c64(beta), &mut y.vector_mut()),
            _ => sparse::spmv(queue, factors.at(0)?, a, x.vector(), factors.at(1)?, &mut y.vector_mut()),
        }?;
        (x.values, y)
    } else {
        let (x, mut y) = (scene.matrix::<T>(dense.cols, columns)?, scene.put_matrix::<T>(&given)?);
        let (x, values) = scene.maybe_conj(&x);
        sparse::spmm(queue, T::from_c64(alpha), a, x, T::from_c64(beta), &mut y.matrix_mut())?;
        (values, y)
    };
    y.expect(queue, &(&(&dense * &x) * alpha + &start * beta), 10 * (dense.cols + 1))
}

fn products<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(
        queue,
        160,
        |scene| if scene.flag() { multiplies::<T, i64>(scene, 60) } else { multiplies::<T, i32>(scene, 60) },
    )
}

/// One column of these needs no cuSPARSE.
fn short_rows(queue: &Queue) -> Result<()> {
    let a = SparseMatrix::from_coo(queue, [3, 2], &[2i64, 0, 2, 2], &[1, 1, 0, 1], &[1.0, 2.0, 3.0, 4.0])?;
    assert_eq!(a.to_csr(queue)?, (vec![0, 1, 1, 3], vec![1, 0, 1], vec![2.0, 3.0, 5.0]));
    let (mut x, mut y) = (Buffer::from_slice(queue, &[1.0, 10.0])?, Buffer::from_slice(queue, &[1.0; 3])?);
    Graph::record(queue, |q| {
        sparse::spmv(q, 1.0, &a, &x, 2.0, &mut y).and_then(|()| sparse::spmv(q, 1.0, a.t(), &y, 0.0, &mut x))
    })?
    .launch(queue)?;
    assert_eq!((y.to_vec(queue)?, x.to_vec(queue)?), (vec![22.0, 2.0, 55.0], vec![165.0, 319.0]));
    Ok(())
}

fn solves_with<T: Scalar, I: Index>(scene: &Scene<'_>) -> Result<()> {
    let (queue, n) = (scene.queue, scene.size(30));
    let matrix = random::<T, I>(scene, [n, n], 8.0)?;
    let (a, dense) = view(scene, 3, &matrix);
    for _ in 0..2 {
        let (alpha, x, mut y) = (scene.value::<T>(), scene.vector::<T>(n)?, scene.vector::<T>(n)?);
        sparse::spsv(queue, T::from_c64(alpha), a, x.vector(), &mut y.vector_mut())?;
        let y = y.fetch(queue)?;
        let error = (&dense * &y - &x.values * alpha).max_abs();
        assert!(error <= 30.0 * n as f64 * Dense::epsilon::<T>() * dense.max_abs() * y.max_abs(), "{error}");
    }
    Ok(())
}

fn solves<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| if scene.flag() { solves_with::<T, i64>(scene) } else { solves_with::<T, i32>(scene) })
}

fn graphs_and_queues_share_a_matrix(queue: &Queue) -> Result<()> {
    const N: i32 = 40;
    let (rows, columns): (Vec<_>, Vec<_>) = (0..N).flat_map(|i| (0..=i).map(move |j| (i, j))).unzip();
    let a = SparseMatrix::from_coo(queue, [N as usize; 2], &rows, &columns, &vec![1.0; rows.len()])?;
    let (lower, other) = (a.triangular(Uplo::Lower, Diag::NonUnit), Queue::new(queue.device())?);
    let (mut x, mut y) = (Buffer::from_slice(queue, &[1.0; N as usize])?, Buffer::zeros(queue, N as usize)?);
    sparse::spsv(&Queue::new(queue.device())?, 1.0, lower, &x, &mut y)?;
    let graph = Graph::record(queue, |q| {
        sparse::spmv(q, 2.0, &a, &x, 0.0, &mut y).and_then(|()| sparse::spsv(q, 1.0, lower, &y, &mut x))
    })?;
    drop(a);
    [queue, &other, queue].into_iter().try_for_each(|queue| graph.launch(queue))?;
    assert_eq!(x.to_vec(queue)?, [8.0; N as usize]);
    Ok(())
}

fn bad_input_is_refused(queue: &Queue) -> Result<()> {
    let invalid = ErrorKind::InvalidArgument;
    let csr = |offsets: &[i32], columns: &[i32]| SparseMatrix::from_csr(queue, [2, 2], offsets, columns, &[1.0, 1.0]);
    assert_fails(csr(&[0, 2], &[0, 1]), invalid, "2 offsets");
    assert_fails(csr(&[1, 1, 2], &[0, 1]), invalid, "from 1 to 2");
    assert_fails(csr(&[0, 3, 2], &[0, 1]), invalid, "offsets[2]");
    assert_fails(csr(&[0, 1, 2], &[0, 2]), invalid, "columns[1] is 2");
    assert_fails(SparseMatrix::from_coo(queue, [2, 2], &[-1], &[0], &[1.0]), invalid, "rows[0] is -1");
    assert_fails(SparseMatrix::<f32>::from_coo(queue, [1 << 31, 1], &[], &[], &[]), invalid, "too many for i32");
    let (a, x, mut y) = (csr(&[0, 1, 2], &[0, 0])?, Buffer::zeros(queue, 2)?, Buffer::zeros(queue, 2)?);
    assert_fails(sparse::spmv(queue, 1.0, &a, x.slice(..1)?, 0.0, &mut y), invalid, "a is 2x2");
    assert_fails(sparse::spsv(queue, 1.0, &a, &x, &mut y), invalid, "triangular");
    assert_fails(
        sparse::spsv(queue, 1.0, a.triangular(Uplo::Lower, Diag::NonUnit), &x, &mut y),
        ErrorKind::Singular,
        "pivot 1",
    );
    Ok(())
}
