//! Vectors.

use syclone::{Buffer, Queue, Real, Result, Scalar, blas};

use crate::support::{C64, Dense, Suite, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: updates, exchanges, reductions, rotg_zeroes_b);
    cases!(suite for [f32, f64]: rotmg_then_rotm_zeroes_y);
    cases!(suite: wide_dots);
}

fn updates<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 96, |scene| {
        let (n, alpha, beta) = (scene.size(600), scene.coefficient::<T>(), scene.coefficient::<T>());
        let (x, mut y) = (scene.vector::<T>(n)?, scene.vector::<T>(n)?);
        let (on_host, on_device) = (T::from_c64(alpha), Buffer::from_slice(queue, &[T::from_c64(alpha)])?);
        let (old, out) = (y.values.clone(), &mut y.vector_mut());
        let expected = match scene.below(7) {
            0 => blas::axpy(queue, on_host, x.vector(), out).map(|()| &x.values * alpha + old),
            1 => blas::axpy(queue, &on_device, x.vector(), out).map(|()| &x.values * alpha + old),
            2 => blas::axpby(queue, &on_device, x.vector(), T::from_c64(beta), out)
                .map(|()| &x.values * alpha + &old * beta),
            3 => blas::copy(queue, x.vector(), out).map(|()| x.values.clone()),
            4 => blas::scal(queue, on_host, out).map(|()| &old * alpha),
            5 => blas::scal(queue, &on_device, out).map(|()| &old * alpha),
            _ => blas::scal_real(queue, T::Real::from_c64(alpha), out).map(|()| &old * C64::from(alpha.re)),
        }?;
        y.expect(queue, &expected, 4)
    })
}

fn exchanges<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let (n, c, s) = (scene.size(300), scene.value::<T::Real>(), scene.value::<T>());
        let (mut x, mut y) = (scene.vector::<T>(n)?, scene.vector::<T>(n)?);
        let expected = if scene.flag() {
            blas::swap(queue, &mut x.vector_mut(), &mut y.vector_mut())?;
            [y.values.clone(), x.values.clone()]
        } else {
            let sine = Buffer::from_slice(queue, &[T::from_c64(s)])?;
            blas::rot(queue, &mut x.vector_mut(), &mut y.vector_mut(), T::Real::from_c64(c), &sine)?;
            [&x.values * c + &y.values * s, &y.values * c - &x.values * s.conj()]
        };
        x.expect(queue, &expected[0], 4).and(y.expect(queue, &expected[1], 4))
    })
}

fn reductions<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let n = scene.size(scene.one_of(&[300, 300, 300, 20_000]));
        // Eighths make ties common.
        let coarse = scene.dense::<T>(n, 1).map(|_, _, z| C64::new((8.0 * z.re).round(), (8.0 * z.im).round()) / 8.0);
        let (x, y) = (scene.put_vector::<T>(&coarse)?, scene.vector::<T>(n)?);
        let (u, v, sizes) = (x.vector(), y.vector(), coarse.values.iter().map(|z| z.l1_norm()));
        let near = |found: C64, expected: C64| Dense::scalar(found).assert_near::<T>(&Dense::scalar(expected), n + 1);
        let (plain, conjugated) = ((&coarse.t() * &y.values)[(0, 0)], (&coarse.adjoint() * &y.values)[(0, 0)]);
        let (norm, total) = ((&coarse.adjoint() * &coarse)[(0, 0)].sqrt(), C64::from(sizes.clone().sum::<f64>()));
        let first = |best: Option<f64>| sizes.clone().position(|size| Some(size) == best).unwrap_or(0);
        let indices = [first(sizes.clone().reduce(f64::max)), first(sizes.clone().reduce(f64::min))];

        near(blas::dot(queue, u, v)?.to_c64(), plain);
        near(blas::dotu(queue, u, v)?.to_c64(), plain);
        near(blas::dotc(queue, u, v)?.to_c64(), conjugated);
        near(blas::nrm2(queue, u)?.to_c64(), norm);
        near(blas::asum(queue, u)?.to_c64(), total);
        assert_eq!([blas::iamax(queue, u)?, blas::iamin(queue, u)?], indices);

        let (mut dots, mut norms, mut picks) =
            (Buffer::zeros(queue, 3)?, Buffer::zeros(queue, 2)?, Buffer::zeros(queue, 2)?);
        blas::dot_into(queue, u, v, &mut dots.at_mut(0)?)?;
        blas::dotu_into(queue, u, v, &mut dots.at_mut(1)?)?;
        blas::dotc_into(queue, u, v, &mut dots.at_mut(2)?)?;
        blas::nrm2_into(queue, u, &mut norms.at_mut(0)?)?;
        blas::asum_into(queue, u, &mut norms.at_mut(1)?)?;
        blas::iamax_into(queue, u, &mut picks.at_mut(0)?)?;
        blas::iamin_into(queue, u, &mut picks.at_mut(1)?)?;
        let found =
            dots.to_vec(queue)?.into_iter().map(T::to_c64).chain(norms.to_vec(queue)?.into_iter().map(Scalar::to_c64));
        found.zip([plain, plain, conjugated, norm, total]).for_each(|(found, expected)| near(found, expected));
        assert_eq!(picks.to_vec(queue)?, indices.map(|index| index as u64));
        Ok(())
    })
}

fn wide_dots(queue: &Queue) -> Result<()> {
    // Summed in `f32`, the small terms would vanish.
    let (x, ones) = (Buffer::from_slice(queue, &[1e9f32, 1.0, 2.0, -1e9])?, Buffer::from_slice(queue, &[1.0f32; 4])?);
    assert_eq!(blas::dsdot(queue, x.slice(..3)?.rev(), ones.slice(1..)?)?, 1_000_000_003.0);
    assert_eq!(blas::sdsdot(queue, 0.5, &x, &ones)?, 3.5);
    assert_eq!(blas::sdsdot(queue, 0.5, x.slice(..0)?, ones.slice(..0)?)?, 0.5);
    let (mut wide, mut narrow) = (Buffer::zeros(queue, 1)?, Buffer::zeros(queue, 1)?);
    blas::dsdot_into(queue, &x, &ones, &mut wide)?;
    blas::sdsdot_into(queue, x.at(2)?, &x, &ones, &mut narrow)?;
    assert_eq!((wide.to_vec(queue)?, narrow.to_vec(queue)?), (vec![3.0], vec![5.0]));
    Ok(())
}

fn rotg_zeroes_b<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        // The largest scale would overflow if it were squared.
        let scale = scene.one_of(&[1.0, 2f64.powi(100), 2f64.powi(-100)]);
        let [a, b] = [(); 2].map(|()| scene.coefficient::<T>());
        let [mut r, mut z, mut s] =
            [a, b, C64::ZERO].map(|x| Buffer::from_slice(queue, &[T::from_c64(x * scale)]).unwrap());
        let mut c = Buffer::zeros(queue, 1)?;
        blas::rotg(queue, &mut r, &mut z, &mut c, &mut s)?;
        let (r, c, s) =
            (r.to_vec(queue)?[0].to_c64() / scale, c.to_vec(queue)?[0].to_c64(), s.to_vec(queue)?[0].to_c64());
        let found = [c * a + s * b - r, c * b - s.conj() * a, c * c + s.norm_sqr() - 1.0];
        found.into_iter().for_each(|error| Dense::scalar(error).assert_near::<T>(&Dense::scalar(C64::ZERO), 8));
        Ok(())
    })
}

fn rotmg_then_rotm_zeroes_y<T: Real>(queue: &Queue) -> Result<()> {
    scenes(queue, 48, |scene| {
        let weight = || scene.one_of(&[1.0, 0.25, 2f64.powi(30), 2f64.powi(-30)]);
        let given = [weight(), weight(), scene.coefficient::<T>().re, scene.coefficient::<T>().re];
        let cell = |x: f64| Buffer::from_slice(queue, &[T::from_c64(x.into())]).unwrap();
        let ([mut d1, mut d2, mut x1, y1], mut param) = (given.map(cell), Buffer::zeros(queue, 5)?);
        blas::rotmg(queue, &mut d1, &mut d2, &mut x1, &y1, &mut param)?;
        let [mut x, mut y] =
            [given[2], given[3]].map(|x| scene.put_vector::<T>(&Dense::from_fn(3, 1, |_, _| x.into())).unwrap());
        blas::rotm(queue, &mut x.vector_mut(), &mut y.vector_mut(), &param)?;
        let [d1, d2, x1] = [d1, d2, x1].map(|cell| cell.to_vec(queue).unwrap()[0].to_c64().re);
        let (x, y) = (x.fetch(queue)?[(1, 0)].re, y.fetch(queue)?[(1, 0)].re);
        // The rotation keeps the weighted length, and puts all of it in the first element.
        let length = (given[0] * given[2].powi(2) + given[1] * given[3].powi(2)).sqrt();
        let errors = [d1.sqrt() * x1.abs() - length, d1.sqrt() * (x - x1), d2.sqrt() * y];
        assert!(
            errors.iter().all(|error| error.abs() <= 8.0 * Dense::epsilon::<T>() * length),
            "{errors:?} of {length}"
        );
        Ok(())
    })
}
