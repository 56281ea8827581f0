//! The strided and grouped forms.

use syclone::solver::{self, Form, Pivots};
use syclone::{Batch, ErrorKind, Layout, Queue, Result, Scalar, Uplo};

use super::routines::{cholesky_product, in_form, lu_product, q_of_qr};
use super::{UPLOS, assert_orthonormal, assert_rebuilds, assert_solves};
use crate::support::{Dense, Scene, Suite, assert_fails, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: lu, cholesky, qr);
    cases!(suite: groups, cholesky_of_several_blocks);
}

/// Equally shaped members in either layout, with a spare row and column each.
pub struct Stack<T>(Batch<T>, [usize; 2], Vec<Dense>);

impl<T: Scalar> Stack<T> {
    pub fn new(scene: &Scene<'_>, count: usize, [m, n]: [usize; 2], member: impl Fn() -> Dense) -> Result<Self> {
        let (members, layout): (Vec<_>, _) = ((0..count).map(|_| member()).collect(), scene.layout());
        let padded = members
            .iter()
            .map(|a| Dense::from_fn(m + 1, n + 1, |i, j| if i < m && j < n { a[(i, j)] } else { 7.0.into() }));
        let values: Vec<T> = padded.flat_map(|a| if layout == Layout::ColMajor { a } else { a.t() }.typed()).collect();
        let buffer = syclone::Buffer::from_slice(scene.queue, &values)?;
        Ok(Self(Batch::from_buffer(buffer, count, [m + 1, n + 1], layout)?, [m, n], members))
    }

    pub fn view(&mut self) -> syclone::BatchMut<'_, T> {
        self.0.block_mut(..self.1[0], ..self.1[1]).unwrap()
    }

    /// Each member's values now, and at first.
    pub fn fetch(&self, queue: &Queue) -> Result<Vec<(Dense, &Dense)>> {
        let ([m, n], values) = (self.1, self.0.to_col_major_vec(queue)?);
        let padded = values.chunks((m + 1) * (n + 1)).map(|values| Dense::of(m + 1, n + 1, values));
        let check =
            |a: &Dense| assert!((0..=m).all(|i| a[(i, n)] == 7.0.into()) && (0..n).all(|j| a[(m, j)] == 7.0.into()));
        Ok(padded.inspect(check).map(|a| a.part(m, n)).zip(&self.2).collect())
    }
}

fn lu<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| check_lu::<T>(scene, scene.size(10), scene.size(40), scene.size(4)))
}

pub fn check_lu<T: Scalar>(scene: &Scene<'_>, count: usize, m: usize, columns: usize) -> Result<()> {
    let queue = scene.queue;
    let (n, form) =
        (scene.one_of(&[m, m, m / 2, m + 3]), scene.one_of(&[Form::Plain, Form::Transposed, Form::Adjoint]));
    let mut b = Stack::<T>::new(scene, count, [m, columns], || scene.dense::<T>(m, columns))?;
    let factored = if scene.below(4) == 3 { 1 } else { count };
    let mut a = Stack::<T>::new(scene, factored, [m, n], || scene.general::<T>(m, n))?;
    let mut pivots = Pivots::for_batch(queue, factored, [m, n])?;
    solver::getrf_batch(queue, &mut a.view(), &mut pivots)?.check()?;
    let (swaps, k) = (pivots.to_vec(queue)?, m.min(n));
    for (index, (factors, a)) in a.fetch(queue)?.into_iter().enumerate() {
        assert_rebuilds::<T>(lu_product(&factors, &swaps[index * k..][..k]), a);
    }
    if m == n {
        solver::getrs_batch(queue, form, a.view(), &pivots, &mut b.view())?;
        b.fetch(queue)?
            .iter()
            .zip(a.2.iter().cycle())
            .for_each(|((x, b), a)| assert_solves::<T>(&in_form(form, a), x, b));
        solver::getri_batch(queue, &pivots, &mut a.view())?.check()?;
        a.fetch(queue)?.iter().for_each(|(inverse, a)| assert_solves::<T>(a, inverse, &Dense::identity(n)));
    }
    Ok(())
}

fn cholesky<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| check_cholesky::<T>(scene, scene.size(10), scene.size(40), scene.size(4)))
}

/// The vendor's batched routine works in blocks, and may use the other triangle as workspace.
fn cholesky_of_several_blocks(queue: &Queue) -> Result<()> {
    scenes(queue, 8, |scene| check_cholesky::<f64>(scene, 3, 33 + scene.below(110), 1))
}

pub fn check_cholesky<T: Scalar>(scene: &Scene<'_>, count: usize, n: usize, columns: usize) -> Result<()> {
    let (queue, uplo) = (scene.queue, scene.one_of(&UPLOS));
    let mut b = Stack::<T>::new(scene, count, [n, columns], || scene.dense::<T>(n, columns))?;
    let mut a = Stack::<T>::new(scene, count, [n, n], || scene.definite::<T>(n).only(uplo).rounded::<T>())?;
    solver::potrf_batch(queue, uplo, &mut a.view())?.check()?;
    solver::potrs_batch(queue, uplo, a.view(), &mut b.view())?;
    for ((factor, a), (x, b)) in a.fetch(queue)?.iter().zip(b.fetch(queue)?) {
        let whole = a.half(uplo) + a.other_half(uplo.flipped()).adjoint();
        assert!(factor.other_half(uplo) == a.other_half(uplo), "the other triangle has changed");
        assert_rebuilds::<T>(cholesky_product(uplo, factor), &whole);
        assert_solves::<T>(&whole, &x, b);
    }
    Ok(())
}

fn qr<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let (count, m, n) = (scene.size(10), scene.size(24), scene.size(16));
        let mut tau = Stack::<T>::new(scene, count, [m.min(n), 1], || scene.dense::<T>(m.min(n), 1))?;
        let mut a = Stack::<T>::new(scene, count, [m, n], || scene.awkward::<T>(m, n))?;
        solver::geqrf_batch(queue, &mut a.view(), &mut tau.view())?;
        let factors: Vec<_> = a.fetch(queue)?.into_iter().map(|member| member.0).collect();
        solver::orgqr_batch(queue, tau.view(), &mut a.view().block_mut(.., ..m.min(n))?)?;
        for (((q, a), factors), (tau, _)) in a.fetch(queue)?.iter().zip(&factors).zip(tau.fetch(queue)?) {
            assert_rebuilds::<T>(&q_of_qr(factors, &tau) * &factors.band(0..), a);
            assert_orthonormal::<T>(&q.part(m, m.min(n)));
            assert_rebuilds::<T>(&q.part(m, m.min(n)) * &factors.part(m.min(n), n).band(0..), a);
        }
        Ok(())
    })
}

fn groups(queue: &Queue) -> Result<()> {
    let new = |count, n, values: &[f64]| Batch::from_col_major(queue, count, [n, values.len() / count / n], values);
    let (small, large) = (|| new(2, 1, &[4.0, 16.0]), |corner| new(1, 2, &[4.0, 0.0, 0.0, corner]));
    let (mut a, mut b, mut x, mut y) = (small()?, large(-1.0)?, small()?, new(1, 2, &[8.0, 1.0])?);
    let error = solver::potrf_grouped(queue, [(Uplo::Lower, &mut a), (Uplo::Upper, &mut b)])?.check().unwrap_err();
    assert_eq!((error.batch_index(), error.pivot(), a.to_col_major_vec(queue)?), (Some(2), Some(1), vec![2.0, 4.0]));
    assert_fails(
        solver::potrs_grouped(queue, [(Uplo::Lower, &a, &mut x), (Uplo::Lower, &a, &mut y)]),
        ErrorKind::InvalidArgument,
        "in group 1",
    );
    solver::potrs_grouped(queue, [(Uplo::Lower, &a, &mut x)])?;
    assert_eq!(x.to_col_major_vec(queue)?, [1.0, 1.0]);

    let (mut a, mut b) = (small()?, large(0.5)?);
    let (mut p, mut q) = (Pivots::for_batch(queue, 2, [1, 1])?, Pivots::new(queue, [2, 2])?);
    solver::getrf_grouped(queue, [(&mut a, &mut p), (&mut b, &mut q)])?;
    solver::getrs_grouped(queue, [(Form::Plain, &a, &p, &mut x), (Form::Adjoint, &b, &q, &mut y)])?;
    solver::getri_grouped(queue, [(&p, &mut a), (&q, &mut b)])?.check()?;
    assert_eq!((x.to_col_major_vec(queue)?, y.to_col_major_vec(queue)?), (vec![0.25, 0.0625], vec![2.0, 2.0]));
    assert_eq!(
        (a.to_col_major_vec(queue)?, b.to_col_major_vec(queue)?),
        (vec![0.25, 0.0625], vec![0.25, 0.0, 0.0, 2.0])
    );

    solver::geqrf_grouped(queue, [(&mut a, &mut x), (&mut b, &mut y)])?;
    solver::orgqr_grouped(queue, [(&x, &mut a), (&y, &mut b)])?;
    let sizes: Vec<_> = [a, b].iter().flat_map(|q| q.to_col_major_vec(queue).unwrap()).map(f64::abs).collect();
    assert_eq!(sizes, [1.0, 1.0, 1.0, 0.0, 0.0, 1.0]);
    Ok(())
}
