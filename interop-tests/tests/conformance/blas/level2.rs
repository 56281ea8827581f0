//! A matrix and vectors, in full, band and packed storage.

use syclone::blas::{self, Band, Packed};
use syclone::{Buffer, Diag, Layout, MatrixRef, Queue, Real, Result, Scalar, Uplo};

use super::{POISON, completed, dominant, in_triangle, mirror, poisoned, splice, triangle, with_real_diagonal};
use crate::support::{C64, Dense, Placed, Scene, Suite, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: gemv, gbmv, symv_hemv_hbmv_hpmv, triangles, outer_products, rank_updates, large);
    cases!(suite for scalars: rows_of_any_length);
    cases!(suite for [f32, f64]: sbmv_spmv_spr_spr2);
}

/// Zeroes what lies outside a band.
fn banded(a: &Dense, [lower, upper]: [usize; 2]) -> Dense {
    a.map(|i, j, x| if i <= j + lower && j <= i + upper { x } else { C64::ZERO })
}

/// `a` in band storage, with poison in the corners.
fn put_band<T: Scalar>(scene: &Scene<'_>, a: &Dense, [lower, upper]: [usize; 2]) -> Result<Placed<T>> {
    let get = |i: Option<usize>, j: Option<usize>| {
        i.zip(j).filter(|&(i, j)| i < a.rows && j < a.cols).map_or(POISON, |at| a[at])
    };
    let (layout, width) = (scene.layout(), lower + upper + 1);
    let stored = match layout {
        Layout::ColMajor => Dense::from_fn(width, a.cols, |row, j| get((row + j).checked_sub(upper), Some(j))),
        Layout::RowMajor => Dense::from_fn(a.rows, width, |i, col| get(Some(i), (col + i).checked_sub(lower))),
    };
    scene.put_matrix_in(&stored, layout)
}

/// The places of a triangle in packed order.
fn packed_places(n: usize, uplo: Uplo, layout: Layout) -> Vec<(usize, usize)> {
    let all = (0..n).flat_map(|outer| {
        (0..n).map(move |inner| if layout == Layout::ColMajor { (inner, outer) } else { (outer, inner) })
    });
    all.filter(|&(i, j)| in_triangle(uplo, i, j)).collect()
}

fn pack(a: &Dense, uplo: Uplo, layout: Layout) -> Dense {
    let places = packed_places(a.rows, uplo, layout);
    Dense::from_fn(places.len(), 1, |index, _| a[places[index]])
}

/// One of `a`, its transpose, its conjugate and its adjoint.
#[derive(Clone, Copy)]
struct Variant {
    transposed: bool,
    conj: bool,
}

macro_rules! vary {
    ($variant:expr, $a:expr) => {{
        let a = if $variant.transposed { $a.t() } else { $a };
        if $variant.conj { a.conj() } else { a }
    }};
}

/// One square band matrix in all three storages.
struct Square<T> {
    full: Placed<T>,
    band: Placed<T>,
    packed: Placed<T>,
    diagonals: [usize; 2],
    uplo: Uplo,
    layout: Layout,
    variant: Variant,
    values: Dense,
}

impl<T: Scalar> Square<T> {
    fn new(scene: &Scene<'_>, n: usize, diag: Diag) -> Result<Self> {
        let (uplo, layout, width) =
            (scene.uplo(), scene.layout(), scene.size(scene.one_of(&[6, n])).max(n / 128 * 100));
        let diagonals = if uplo == Uplo::Lower { [width, 0] } else { [0, width] };
        let values = scene.put_matrix::<T>(&banded(&dominant(&scene.dense::<T>(n, n)), diagonals))?.values;
        let stored = poisoned(&values, uplo, diag);
        let (full, band) = (scene.put_matrix(&stored)?, put_band(scene, &stored, diagonals)?);
        let packed = scene.put_matrix_in(&pack(&stored, uplo, layout), Layout::ColMajor)?;
        Ok(Self { full, band, packed, diagonals, uplo, layout, variant: scene.variant(), values })
    }

    fn full(&self) -> (Uplo, MatrixRef<'_, T>) {
        (if self.variant.transposed { self.uplo.flipped() } else { self.uplo }, vary!(self.variant, self.full.matrix()))
    }

    fn band(&self) -> Band<MatrixRef<'_, T>> {
        vary!(self.variant, Band::new(self.band.matrix(), [self.values.rows; 2], self.diagonals[0], self.diagonals[1]))
    }

    fn packed(&self) -> Packed<syclone::VectorRef<'_, T>> {
        vary!(self.variant, Packed::new(self.packed.matrix().col(0).unwrap(), self.uplo, self.layout))
    }
}

impl Scene<'_> {
    fn variant(&self) -> Variant {
        Variant { transposed: self.flag(), conj: self.flag() }
    }

    /// Checks `y = alpha a x + beta y`, with `beta` on the device.
    fn check_product<T: Scalar>(
        &self,
        a: &Dense,
        run: impl FnOnce(T, syclone::VectorRef<'_, T>, &Buffer<T>, &mut syclone::VectorMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let (alpha, beta) = (self.coefficient::<T>(), self.coefficient::<T>());
        let (x, mut y) = (self.vector::<T>(a.cols)?, self.vector::<T>(a.rows)?);
        run(
            T::from_c64(alpha),
            x.vector(),
            &Buffer::from_slice(self.queue, &[T::from_c64(beta)])?,
            &mut y.vector_mut(),
        )?;
        y.expect(self.queue, &(&(a * &x.values) * alpha + &y.values * beta), a.cols + 4)
    }
}

fn gemv<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 64, |scene| general_product::<T>(scene, scene.size(40), scene.size(40)))
}

fn general_product<T: Scalar>(scene: &Scene<'_>, rows: usize, cols: usize) -> Result<()> {
    let (queue, a) = (scene.queue, scene.matrix::<T>(rows, cols)?);
    let (a, values) = scene.maybe_conj(&a);
    scene.check_product(&values, |alpha, x, beta, y| match scene.flag() {
        true => blas::gemv(queue, alpha, a, x, beta, y),
        false => blas::gemv(queue, alpha, a, x, beta.to_vec(queue)?[0], y),
    })
}

/// Our kernel shares a row among more warps at each doubling of its length.
fn rows_of_any_length<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 3, |scene| {
        for least in [32, 64, 128, 256, 512, 1024] {
            general_product::<T>(scene, 1 + scene.below(14), least + 1 + scene.below(least))?;
        }
        [32, 64, 128].into_iter().try_for_each(|least| mirrored_product::<T>(scene, least + 1 + scene.below(9)))
    })
}

fn gbmv<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 64, |scene| {
        let (shape, diagonals, variant) =
            ([scene.size(30), scene.size(30)], [scene.size(5), scene.size(5)], scene.variant());
        let values = banded(&scene.dense::<T>(shape[0], shape[1]), diagonals);
        let stored = put_band::<T>(scene, &values, diagonals)?;
        let a = vary!(variant, Band::new(stored.matrix(), shape, diagonals[0], diagonals[1]));
        scene.check_product(&vary!(variant, values), |alpha, x, beta, y| blas::gbmv(queue, alpha, a, x, beta, y))
    })
}

fn symv_hemv_hbmv_hpmv<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 96, |scene| mirrored_product::<T>(scene, scene.size(30)))
}

fn mirrored_product<T: Scalar>(scene: &Scene<'_>, n: usize) -> Result<()> {
    let (queue, a, which) = (scene.queue, Square::<T>::new(scene, n, Diag::NonUnit)?, scene.below(4));
    let (uplo, full) = a.full();
    scene.check_product(&vary!(a.variant, completed(&a.values, a.uplo, which > 0)), |alpha, x, beta, y| match which {
        0 => blas::symv(queue, uplo, alpha, full, x, beta, y),
        1 => blas::hemv(queue, uplo, alpha, full, x, beta, y),
        2 => blas::hbmv(queue, alpha, a.band(), x, beta, y),
        _ => blas::hpmv(queue, alpha, a.packed(), x, beta, y),
    })
}

fn triangles<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 128, |scene| triangle_and_vector::<T>(scene, scene.size(scene.one_of(&[30, 30, 80]))))
}

fn triangle_and_vector<T: Scalar>(scene: &Scene<'_>, n: usize) -> Result<()> {
    let (queue, diag, which) = (scene.queue, scene.diag(), scene.below(6));
    let (a, mut x) = (Square::<T>::new(scene, n, diag)?, scene.vector::<T>(n)?);
    let ((uplo, full), out) = (a.full(), &mut x.vector_mut());
    match which {
        0 => blas::trmv(queue, uplo, diag, full, out),
        1 => blas::tbmv(queue, diag, a.band(), out),
        2 => blas::tpmv(queue, diag, a.packed(), out),
        3 => blas::trsv(queue, uplo, diag, full, out),
        4 => blas::tbsv(queue, diag, a.band(), out),
        _ => blas::tpsv(queue, diag, a.packed(), out),
    }?;
    let (values, found) = (vary!(a.variant, triangle(&a.values, a.uplo, diag)), x.fetch(queue)?);
    let (left, right) = if which < 3 { (found, &values * &x.values) } else { (&values * &found, x.values) };
    left.assert_near::<T>(&right, n + 8);
    Ok(())
}

fn outer_products<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 48, |scene| {
        let (m, n, alpha, which) = (scene.size(30), scene.size(30), scene.coefficient::<T>(), scene.below(3));
        let (x, y, mut a) = (scene.vector::<T>(m)?, scene.vector::<T>(n)?, scene.matrix::<T>(m, n)?);
        let routine = [blas::ger, blas::geru, blas::gerc][which];
        routine(queue, T::from_c64(alpha), x.vector(), y.vector(), &mut a.matrix_mut())?;
        a.expect(queue, &(&(&x.values * &mirror(&y.values, which == 2)) * alpha + a.values.clone()), 8)
    })
}

/// A symmetric or Hermitian update of one or two vectors, set up in full and in packed storage.
struct Update<T> {
    alpha: C64,
    x: Placed<T>,
    y: Placed<T>,
    full: Placed<T>,
    packed: Placed<T>,
    uplo: Uplo,
    layout: Layout,
}

impl<T: Scalar> Update<T> {
    fn new(scene: &Scene<'_>, n: usize, alpha: C64) -> Result<Self> {
        let (uplo, layout) = (scene.uplo(), scene.layout());
        let full = scene.matrix::<T>(n, n)?;
        let packed = scene.put_matrix_in(&pack(&full.values, uplo, layout), Layout::ColMajor)?;
        Ok(Self { alpha, x: scene.vector(n)?, y: scene.vector(n)?, full, packed, uplo, layout })
    }

    fn check(&self, queue: &Queue, hermitian: bool, two: bool, packed: bool) -> Result<()> {
        let half =
            &(&self.x.values * &mirror(if two { &self.y.values } else { &self.x.values }, hermitian)) * self.alpha;
        let change = if two { mirror(&half, hermitian) + half } else { half };
        let sum = with_real_diagonal(&(change + self.full.values.clone()), hermitian && self.alpha != C64::ZERO);
        match packed {
            true => self.packed.expect(queue, &pack(&sum, self.uplo, self.layout), 8),
            false => self.full.expect(queue, &splice(self.uplo, &sum, &self.full.values), 8),
        }
    }
}

fn rank_updates<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 96, |scene| rank_update::<T>(scene, scene.size(30)))
}

/// Large enough for several threads of the host, and for a GPU's choice between kernels to change.
fn large<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 12, |scene| {
        scene.one_of(&[mirrored_product::<T>, triangle_and_vector::<T>, rank_update::<T>])(scene, 515 + scene.below(8))
    })
}

fn rank_update<T: Scalar>(scene: &Scene<'_>, n: usize) -> Result<()> {
    let (queue, two, hermitian) = (scene.queue, scene.flag(), scene.below(3) > 0);
    let alpha = if hermitian && !two { scene.coefficient::<T::Real>() } else { scene.coefficient::<T>() };
    let (mut u, packed) = (Update::<T>::new(scene, n, alpha)?, hermitian && scene.flag());
    let (x, y, full, real, alpha) =
        (u.x.vector(), u.y.vector(), &mut u.full.matrix_mut(), T::Real::from_c64(alpha), T::from_c64(alpha));
    let triangle = Packed::new(u.packed.matrix_mut().col_mut(0)?, u.uplo, u.layout);
    match (hermitian, two, packed) {
        (false, false, _) => blas::syr(queue, u.uplo, alpha, x, full),
        (false, true, _) => blas::syr2(queue, u.uplo, alpha, x, y, full),
        (true, false, false) => blas::her(queue, u.uplo, real, x, full),
        (true, true, false) => blas::her2(queue, u.uplo, alpha, x, y, full),
        (true, false, true) => blas::hpr(queue, real, x, triangle),
        (true, true, true) => blas::hpr2(queue, alpha, x, y, triangle),
    }?;
    u.check(queue, hermitian, two, packed)
}

fn sbmv_spmv_spr_spr2<T: Real>(queue: &Queue) -> Result<()> {
    scenes(queue, 48, |scene| {
        let (a, flag) = (Square::<T>::new(scene, scene.size(30), Diag::NonUnit)?, scene.flag());
        scene.check_product(&completed(&a.values, a.uplo, false), |alpha, x, beta, y| match flag {
            true => blas::sbmv(queue, alpha, a.band(), x, beta, y),
            false => blas::spmv(queue, alpha, a.packed(), x, beta, y),
        })?;
        let mut u = Update::<T>::new(scene, scene.size(30), scene.coefficient::<T>())?;
        let (alpha, triangle) =
            (T::from_c64(u.alpha), Packed::new(u.packed.matrix_mut().col_mut(0)?, u.uplo, u.layout));
        match flag {
            true => blas::spr2(queue, alpha, u.x.vector(), u.y.vector(), triangle),
            false => blas::spr(queue, alpha, u.x.vector(), triangle),
        }?;
        u.check(queue, false, flag, true)
    })
}
