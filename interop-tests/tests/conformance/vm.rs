//! Vector math against the standard library's and num-complex's `f64` functions.

use syclone::vm::{self, InPlace};
use syclone::{Buffer, Complex, ErrorKind, Matrix, Queue, Real, Result, Scalar, bf16, blas, f16};

use crate::support::{C64, Dense, Suite, assert_fails, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: unary, binary, real_operands, dense_lengths);
    cases!(suite for [f32, f64]: extremes, wide_ranges, powers, complex_ranges, long_picks);
    cases!(suite: casts, casts_round_once, hard_arguments, extents_are_checked);
}

/// Random values in an open half-plane, away from poles and branch cuts.
fn tame<T: Scalar>(scene: &crate::support::Scene<'_>, rows: usize, cols: usize) -> Dense {
    scene.dense::<T>(rows, cols).map(|_, _, z| T::from_c64(z + 1.5).to_c64())
}

fn unary<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 96, |scene| {
        let (m, n) = (scene.size(200), scene.one_of(&[1, 1, 0, 3]));
        let (a, mut out) =
            (scene.put_matrix::<T>(&tame::<T>(scene, m, n))?, scene.put_matrix::<T>(&tame::<T>(scene, m, n))?);
        let ((view, values), in_place) = (scene.maybe_conj(&a), scene.flag());
        macro_rules! one_of {
            ($($name:ident: $reference:expr),+) => {{
                let (mut which, mut reference): (_, fn(C64) -> C64) = (scene.below([$(stringify!($name)),+].len()) + 1, |z| z);
                $(
                    which = which.wrapping_sub(1);
                    if which == 0 {
                        reference = $reference;
                        if in_place { vm::$name(queue, InPlace, &mut out.matrix_mut()) } else { vm::$name(queue, view, &mut out.matrix_mut()) }?;
                    }
                )+
                reference
            }};
        }
        let reference = one_of!(neg: |z| -z, conj: |z| z.conj(), sqrt: C64::sqrt, exp: C64::exp, ln: C64::ln, sin: C64::sin, cos: C64::cos, tanh: C64::tanh);
        out.expect(queue, &if in_place { &out.values } else { &values }.map(|_, _, z| reference(z)), 8)
    })
}

fn binary<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 96, |scene| {
        let (m, n, which) = (scene.size(200), scene.one_of(&[1, 1, 0, 3]), scene.below(5));
        let [rows, cols] = scene.one_of(&[[m, n], [m, n], [m, 1], [1, n], [1, 1]]);
        let (b, mut out) =
            (scene.put_matrix::<T>(&tame::<T>(scene, rows, cols))?, scene.put_matrix::<T>(&tame::<T>(scene, m, n))?);
        let (value, old) = (tame::<T>(scene, 1, 1)[(0, 0)], out.values.clone());
        macro_rules! apply {
            ($a:expr, $b:expr) => {
                [vm::add, vm::sub, vm::mul, vm::div, vm::pow][which](queue, $a, $b, &mut out.matrix_mut())?
            };
        }
        let reference = |a: C64, b: C64| [a + b, a - b, a * b, a / b, a.powc(b)][which];
        let repeated = |i: usize, j: usize| b.values[(i % rows, j % cols)];
        let expected = match scene.below(3) {
            0 => (apply!(InPlace, b.matrix()), old.map(|i, j, old| reference(old, repeated(i, j)))),
            1 => (apply!(b.matrix(), T::from_c64(value)), old.map(|i, j, _| reference(repeated(i, j), value))),
            _ => (apply!(T::from_c64(value), InPlace), old.map(|_, _, old| reference(value, old))),
        };
        out.expect(queue, &expected.1, 16)
    })
}

fn real_operands<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 24, |scene| {
        let n = scene.size(scene.one_of(&[200, 20_000]));
        let (mut z, mut size) = (scene.vector::<T>(n)?, scene.vector::<T::Real>(n)?);
        Dense::scalar(vm::sum(queue, z.vector())?.to_c64())
            .assert_near::<T>(&Dense::scalar(z.values.values.iter().sum()), n);
        vm::abs(queue, z.vector(), &mut size.vector_mut())?;
        size.expect(queue, &z.values.map(|_, _, z| z.norm().into()), 4)?;
        vm::mul_real(queue, size.vector(), InPlace, &mut z.vector_mut())?;
        z.expect(queue, &z.values.map(|_, _, z| z * z.norm()), 4)
    })
}

fn extremes<T: Real>(queue: &Queue) -> Result<()> {
    let of =
        |values: &[f64]| Buffer::from_slice(queue, &values.iter().map(|&x| T::from_c64(x.into())).collect::<Vec<_>>());
    let text = |x: &Buffer<T>| x.to_vec(queue).map(|values| format!("{values:?}"));
    let (a, b, mut out) = (of(&[1.0, 5.0, f64::NAN, 2.0])?, of(&[3.0, -4.0, 0.0, f64::NAN])?, of(&[0.0; 4])?);
    vm::min(queue, &a, &b, &mut out)?;
    assert_eq!(text(&out)?, "[1.0, -4.0, NaN, NaN]");
    vm::max(queue, &a, &b, &mut out)?;
    assert_eq!(text(&out)?, "[3.0, 5.0, NaN, NaN]");
    vm::reduce_min_into(queue, b.slice(..3)?, &mut out.at_mut(0)?)?;
    vm::reduce_max_into(queue, b.at(1)?, &mut out.at_mut(1)?)?;
    vm::reduce_max_into(queue, &a, &mut out.at_mut(2)?)?;
    vm::sum_into(queue, b.slice(..3)?, &mut out.at_mut(3)?)?;
    assert_eq!(text(&out)?, "[-4.0, -4.0, NaN, -1.0]");
    assert_eq!((vm::reduce_min(queue, a.slice(..2)?)?, vm::reduce_max(queue, a.at(0)?)?), (T::one(), T::one()));
    assert_fails(vm::reduce_min(queue, a.slice(..0)?), ErrorKind::InvalidArgument, "no elements");
    Ok(())
}

/// To three times the type's epsilon, and with the same sign even if both are zero.
fn assert_close<T: Real>(found: T, expected: f64, what: std::fmt::Arguments<'_>) {
    let expected = T::from_c64(expected.into());
    let allowed = expected.abs().max(T::min_positive_value()) * T::epsilon() * T::from_c64(3.0.into());
    let is_close = found == expected || (found - expected).abs() <= allowed && expected.is_finite();
    let agrees =
        is_close && found.is_sign_negative() == expected.is_sign_negative() || found.is_nan() && expected.is_nan();
    assert!(agrees, "{what} is {expected:?}, not {found:?}");
}

/// Each function, to a few units in the last place, from the tiniest arguments to the largest and the special ones.
fn wide_ranges<T: Real>(queue: &Queue) -> Result<()> {
    let special =
        [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 88.7, -103.9, 709.7, -745.0, 1e-310];
    let sweep = (0..6000).map(|i| 1.03f64.powi(i - 3300) * if i % 2 == 0 { 1.0 } else { -1.0 });
    let near_roots = (1..400)
        .map(|i| f64::from(i * i) * std::f64::consts::FRAC_PI_2)
        .chain((0..400).map(|i| 0.6 + f64::from(i) / 500.0));
    let every_size = (-1074..1024).map(|i| 2f64.powi(i / 2) * 2f64.powi(i - i / 2) * 1.9 * f64::from(i).sin());
    let inputs: Vec<T> =
        special.into_iter().chain(sweep).chain(near_roots).chain(every_size).map(|x| T::from_c64(x.into())).collect();
    let (x, mut out) = (Buffer::from_slice(queue, &inputs)?, Buffer::<T>::zeros(queue, inputs.len())?);
    let check = |name: &str, out: &Buffer<T>, reference: fn(f64) -> f64| {
        for (x, found) in inputs.iter().zip(out.to_vec(queue)?) {
            assert_close(found, reference(x.to_c64().re), format_args!("{name}({x:?})"));
        }
        Result::<()>::Ok(())
    };
    macro_rules! functions {
        ($($name:ident)+) => {$(vm::$name(queue, &x, &mut out).and_then(|()| check(stringify!($name), &out, f64::$name))?;)+};
    }
    functions!(sqrt exp ln sin cos tanh);
    let constant = |x: f64| T::from_c64(x.into());
    vm::pow(queue, &x, constant(2.5), &mut out).and_then(|()| check("pow", &out, |x| x.powf(2.5)))?;
    vm::pow(queue, &x, constant(-3.0), &mut out).and_then(|()| check("pow", &out, |x| x.powf(-3.0)))?;
    vm::pow(queue, constant(1.25), &x, &mut out).and_then(|()| check("pow", &out, |x| 1.25f64.powf(x)))
}

/// Every pair of special values, and exponents that take bases of all sizes across the whole range of results.
fn powers<T: Real>(queue: &Queue) -> Result<()> {
    let sizes =
        [0.0, 1e-310, 1e-40, 0.5, 1.0, 1.5, 2.0, 3.0, 1e3, 8388609.0, 1e15 + 1.0, 1e30, f64::INFINITY, f64::NAN];
    let special: Vec<f64> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
    let span = T::max_value().to_c64().re.ln();
    let across = (1..20_000).map(|i| {
        let base = (f64::from(i).sin() * [1e-4, 0.35, 0.35, 1.1, span][i as usize % 5]).exp();
        (base, 1.06 * span * (2.7 * f64::from(i)).cos() / base.ln())
    });
    let pairs = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y))).chain(across);
    let (x, y): (Vec<T>, Vec<T>) = pairs.map(|(x, y)| (T::from_c64(x.into()), T::from_c64(y.into()))).unzip();
    let mut out = Buffer::from_slice(queue, &x)?;
    vm::pow(queue, InPlace, &Buffer::from_slice(queue, &y)?, &mut out)?;
    for ((x, y), found) in x.iter().zip(&y).zip(out.to_vec(queue)?) {
        assert_close(found, x.to_c64().re.powf(y.to_c64().re), format_args!("pow({x:?}, {y:?})"));
    }
    Ok(())
}

/// Complex functions in every quadrant, with each part from tiny to huge.
fn complex_ranges<T: Real>(queue: &Queue) -> Result<()> {
    let sizes = [0.0, 1e-36, 1e-20, 1e-3, 0.3, 0.5, 1.0, 1.1, 2.9, 17.0, 85.0, 705.0, 3e5, 1e18, 1e37, 1e160, 1e-200];
    let parts = || sizes.into_iter().flat_map(|size| [size, -size]);
    let all = parts().flat_map(|x| parts().map(move |y| <T::Complex as Scalar>::from_c64(C64::new(x, y))));
    let inputs: Vec<_> = all.filter(|z| z.to_c64().is_finite()).collect();
    let (z, mut out) = (Buffer::from_slice(queue, &inputs)?, Buffer::zeros(queue, inputs.len())?);
    let [epsilon, least, most] = [T::epsilon(), T::min_positive_value(), T::max_value()].map(|x| x.to_c64().re);
    macro_rules! functions {
        ($($name:ident: $floor:expr, $reference:expr;)+) => {$(
            vm::$name(queue, &z, &mut out)?;
            for (z, found) in inputs.iter().zip(out.to_vec(queue)?) {
                let (expected, found): (C64, _) = ($reference(z.to_c64()), found.to_c64());
                let is_close = (found - expected).norm() <= 6.0 * epsilon * expected.norm().max($floor);
                let is_in_range = expected.norm() < most;
                assert!(if is_in_range { is_close || found == expected } else { !found.is_finite() || is_close || expected.is_infinite() },
                    "{}({z:?}) is {expected:?}, not {found:?}", stringify!($name));
            }
        )+};
    }
    functions! {
        exp: least, C64::exp;
        ln: 1.0, C64::ln;
        sin: least, C64::sin;
        cos: least, C64::cos;
        tanh: least, |z: C64| if z.re.abs() > 300.0 { z.re.signum().into() } else { z.sinh() / z.cosh() };
    }
    Ok(())
}

/// Aligned vectors without gaps have kernels of their own, which must stop at any length.
fn dense_lengths<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 24, |scene| {
        let (n, guard) = (scene.size(scene.one_of(&[70, 20_000])), T::from_c64(7.0.into()));
        let values = tame::<T>(scene, n, 1);
        let a = Buffer::from_slice(queue, &values.values.iter().map(|&z| T::from_c64(z)).collect::<Vec<_>>())?;
        let (mut all, mut sizes) = (Buffer::from_slice(queue, &vec![guard; n + 8])?, Buffer::zeros(queue, n)?);
        let (out, which) = (&mut all.slice_mut(..n)?, scene.below(5));
        match which {
            0 => vm::conj(queue, &a, out),
            1 => vm::abs(queue, &a, &mut sizes).and_then(|()| vm::mul_real(queue, &sizes, &a, out)),
            2 => vm::cos(queue, &a, out),
            3 => vm::pow(queue, &a, &a, out),
            _ => vm::div(queue, InPlace, &a, out),
        }?;
        let (found, expected) =
            (all.to_vec(queue)?, values.map(|_, _, z| [z.conj(), z * z.norm(), z.cos(), z.powc(z), 7.0 / z][which]));
        assert_eq!(found[n..], [guard; 8]);
        Dense::from_fn(n, 1, |i, _| found[i].to_c64()).assert_near::<T>(&expected, 64);
        Ok(())
    })
}

/// Long enough for several threads of the host, and several blocks of a GPU.
fn long_picks<T: Real>(queue: &Queue) -> Result<()> {
    scenes(queue, 6, |scene| {
        let (n, of) = (70_000 + scene.below(70_000), |x: f64| T::from_c64(x.into()));
        let mut values = vec![T::one(); n];
        let mut plant = |value: f64| {
            let places = [(); 3].map(|()| scene.below(n));
            places.into_iter().for_each(|place| values[place] = of(value));
        };
        let has_nan = scene.below(3) == 0;
        [-3.0, 2.0, 0.5].into_iter().chain(has_nan.then_some(f64::NAN)).for_each(&mut plant);
        let first = |value: f64| values.iter().position(|&x| if has_nan { x.is_nan() } else { x == of(value) });
        let x = Buffer::from_slice(queue, &values)?;
        assert_eq!([Some(blas::iamax(queue, &x)?), Some(blas::iamin(queue, &x)?)], [first(-3.0), first(0.5)]);
        let extremes = [vm::reduce_min(queue, &x)?, vm::reduce_max(queue, &x)?];
        assert!(if has_nan { extremes.iter().all(|x| x.is_nan()) } else { extremes == [of(-3.0), of(2.0)] });
        Ok(())
    })
}

/// Midway between two neighbours a cast goes to the even one, and the least step away from there to the nearer.
fn casts_round_once(queue: &Queue) -> Result<()> {
    fn check<T: syclone::Numeric + Into<f64>>(queue: &Queue, of_bits: fn(u16) -> T, infinity: u16) -> Result<()> {
        let around = |bits: u16| {
            let middle = (of_bits(bits).into() + of_bits(bits + 1).into()) / 2.0;
            [(middle.next_down(), bits), (middle, bits + bits % 2), (-middle.next_up(), (bits + 1) | 0x8000)]
        };
        let (x, bits): (Vec<f64>, Vec<u16>) =
            (0..infinity - 1).step_by(7).flat_map(around).chain([(1e300, infinity)]).unzip();
        let (mut narrow, mut back) = (Buffer::<T>::zeros(queue, x.len())?, Buffer::<f32>::zeros(queue, x.len())?);
        vm::cast(queue, &Buffer::from_slice(queue, &x)?, &mut narrow)?;
        vm::cast(queue, &narrow, &mut back)?;
        assert!(back.to_vec(queue)?.into_iter().map(f64::from).eq(bits.into_iter().map(|bits| of_bits(bits).into())));
        vm::cast(queue, &Buffer::from_slice(queue, &[f32::from_bits(0x7f80_0001)])?, &mut narrow.at_mut(0)?)?;
        assert!(narrow.to_vec(queue)?[0].into().is_nan());
        Ok(())
    }
    check(queue, f16::from_bits, f16::INFINITY.to_bits()).and(check(queue, bf16::from_bits, bf16::INFINITY.to_bits()))
}

fn hard_arguments(queue: &Queue) -> Result<()> {
    // No `f64` lies nearer to a multiple of π/2. The cosine is from mpmath, since glibc's is eight units out.
    let mut x = Buffer::from_slice(queue, &[6381956970095103.0 * 2f64.powi(797)])?;
    vm::cos(queue, InPlace, &mut x)?;
    assert_close(x.to_vec(queue)?[0], -4.687165924254628e-19, format_args!("the cosine nearest to zero"));

    let huge = 2f32.powi(120);
    let z = Buffer::from_slice(queue, &[Complex::new(3.0 * huge, 4.0 * huge), Complex::new(-4.0, 0.0), Complex::ZERO])?;
    let (mut out, mut sizes) = (Buffer::zeros(queue, 3)?, Buffer::zeros(queue, 3)?);
    vm::abs(queue, &z, &mut sizes)?;
    assert_eq!(sizes.to_vec(queue)?, [5.0 * huge, 4.0, 0.0]);
    vm::sqrt(queue, &z, &mut out)?;
    assert_eq!(out.to_vec(queue)?, [Complex::new(2.0, 1.0) * 2f32.powi(60), Complex::new(0.0, 2.0), Complex::ZERO]);
    vm::div(queue, &z, z.at(0)?, &mut out)?;
    assert_eq!(out.to_vec(queue)?[0], Complex::ONE);
    vm::tanh(queue, &z, &mut out)?;
    assert_eq!(out.to_vec(queue)?[0], Complex::ONE);
    Ok(())
}

fn casts(queue: &Queue) -> Result<()> {
    fn cast<A: syclone::Numeric, T: syclone::Numeric>(queue: &Queue, values: &[A]) -> Result<Vec<T>> {
        let (x, mut out) = (Buffer::from_slice(queue, values)?, Buffer::zeros(queue, values.len())?);
        vm::cast(queue, x.rev(), &mut out.rev_mut()).and_then(|()| out.to_vec(queue))
    }
    assert_eq!(cast::<f32, i8>(queue, &[1.9, -1.9, 300.0, -300.0, f32::NAN])?, [1, -1, 127, -128, 0]);
    assert_eq!(cast::<i64, u64>(queue, &[-1, i64::MAX - 1])?, [0, i64::MAX as u64 - 1]);
    let near_ties = [-1, 0, 1].map(|step| (1i64 << 60) + (1 << 36) + step).map(|n| [n, -n, n + (1 << 37)]).concat();
    assert_eq!(cast::<i64, f32>(queue, &near_ties)?, near_ties.iter().map(|&n| n as f32).collect::<Vec<_>>());
    let (above_tie, nearest) = ((1u64 << 63) + (1 << 55) + 1, ((1u64 << 63) + (1 << 56)) as f32);
    assert_eq!(cast::<u64, bf16>(queue, &[above_tie, u64::MAX])?, [nearest, u64::MAX as f32].map(bf16::from_f32));
    assert_eq!(cast::<u32, i16>(queue, &[7, u32::MAX])?, [7, i16::MAX]);
    assert_eq!(cast::<u16, Complex<f64>>(queue, &[9])?, [Complex::new(9.0, 0.0)]);
    assert_eq!(cast::<Complex<f32>, f64>(queue, &[Complex::new(0.5, 2.0)])?, [0.5]);
    assert_eq!(cast::<f32, f16>(queue, &[2049.0, 2051.0, 1e6])?, [2048.0, 2052.0, f32::INFINITY].map(f16::from_f32));
    assert_eq!(cast::<f64, bf16>(queue, &[257.0, 259.0])?, [256.0, 260.0].map(bf16::from_f32));
    let every_half: Vec<_> = (0..0x7c01).map(f16::from_bits).collect();
    assert_eq!(cast::<f32, f16>(queue, &cast(queue, &every_half)?)?, every_half);
    Ok(())
}

fn extents_are_checked(queue: &Queue) -> Result<()> {
    let (x, mut a) = (Buffer::<f32>::zeros(queue, 3)?, Matrix::zeros(queue, [2, 3])?);
    assert_fails(
        vm::add(queue, &x, 1.0, &mut a),
        ErrorKind::InvalidArgument,
        "add: a has 3 elements, but must have 2x3",
    );
    assert_fails(vm::abs::<Complex<f32>>(queue, InPlace, &mut a), ErrorKind::InvalidArgument, "cannot be in place");
    vm::add(queue, x.as_column()?.t(), 1.0, &mut a)
}
