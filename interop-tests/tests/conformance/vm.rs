//! Vector math against the standard library's and num-complex's `f64` functions.

use syclone::vm::{self, InPlace};
use syclone::{Buffer, Complex, ErrorKind, Matrix, Queue, Real, Result, Scalar, bf16, f16};

use crate::support::{C64, Dense, Suite, assert_fails, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: unary, binary, real_operands);
    cases!(suite for [f32, f64]: extremes, wide_ranges);
    cases!(suite: casts, complex_extremes, extents_are_checked);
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

/// Each function, to a few units in the last place, from the tiniest arguments to the largest and the special ones.
fn wide_ranges<T: Real>(queue: &Queue) -> Result<()> {
    let special =
        [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 88.7, -103.9, 709.7, -745.0, 1e-310];
    let sweep = (0..6000).map(|i| 1.03f64.powi(i - 3300) * if i % 2 == 0 { 1.0 } else { -1.0 });
    let near_roots = (1..400)
        .map(|i| f64::from(i * i) * std::f64::consts::FRAC_PI_2)
        .chain((0..400).map(|i| 0.6 + f64::from(i) / 500.0));
    let inputs: Vec<T> = special.into_iter().chain(sweep).chain(near_roots).map(|x| T::from_c64(x.into())).collect();
    let (x, mut out) = (Buffer::from_slice(queue, &inputs)?, Buffer::<T>::zeros(queue, inputs.len())?);
    let check = |name: &str, out: &Buffer<T>, reference: fn(f64) -> f64| {
        for (x, found) in inputs.iter().zip(out.to_vec(queue)?) {
            let expected = T::from_c64(reference(x.to_c64().re).into());
            let allowed = expected.abs().max(T::min_positive_value()) * T::epsilon() * T::from_c64(3.0.into());
            let agrees = found == expected
                || (found - expected).abs() <= allowed && expected.is_finite()
                || found.is_nan() && expected.is_nan();
            assert!(agrees, "{name}({x:?}) is {expected:?}, not {found:?}");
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

fn complex_extremes(queue: &Queue) -> Result<()> {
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
