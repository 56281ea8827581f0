//! Every distribution against SciPy's distribution function, and its refusal of bad parameters.

use syclone::rng::{self, Engine, NormalMethod};
use syclone::{ErrorKind, Queue, Result};

use crate::rng::draw;
use crate::support::{Suite, cases};

pub fn register(suite: &mut Suite) {
    cases!(suite: every_distribution_fits, the_inverse_cdf_is_accurate_in_both_tails);
    cases!(suite: degenerate_parameters_give_their_limits, bad_parameters_are_errors);
}

const SAMPLES: usize = if cfg!(debug_assertions) { 40_000 } else { 1_000_000 };

/// One line of the fixture.
pub struct Fit {
    pub title: &'static str,
    /// Each with the probability of a sample that is no greater.
    edges: Vec<(f64, f64)>,
}

pub fn fits() -> impl Iterator<Item = Fit> {
    include_str!("../../fixtures/distributions.txt").lines().filter(|line| !line.starts_with('#')).map(|line| {
        let (title, numbers) = line.split_once(':').unwrap();
        let numbers: Vec<f64> = numbers.split_whitespace().map(|number| number.parse().unwrap()).collect();
        Fit { title, edges: numbers.chunks(2).map(|pair| (pair[0], pair[1])).collect() }
    })
}

impl Fit {
    fn samples<E: Engine>(&self, queue: &Queue, engine: &mut E) -> Result<Vec<f64>> {
        let [name, kind, numbers @ ..] = &self.title.split(' ').collect::<Vec<_>>()[..] else { panic!() };
        let wide: Vec<f64> = numbers.iter().map(|number| number.parse().unwrap()).collect();
        let method = if name.ends_with("box_muller") { NormalMethod::BoxMuller } else { NormalMethod::InverseCdf };
        macro_rules! for_types {
            ($($ty:ident),+: $T:ident, $p:ident => $law:expr) => {
                match *kind {
                    $(stringify!($ty) => {
                        type $T = $ty;
                        let $p: Vec<$T> = wide.iter().map(|&value| value as $T).collect();
                        draw(queue, engine, $law?, SAMPLES)?.into_iter().map(|sample: $T| sample as f64).collect()
                    })+
                    _ => panic!("{}", self.title),
                }
            };
        }
        Ok(match *name {
            "uniform" | "integer" => for_types!(f32, f64, i32, u32, i64, u64: T, p => rng::Uniform::new(p[0], p[1])),
            "gaussian" | "box_muller" => for_types!(f32, f64: T, p => rng::Gaussian::with_method(p[0], p[1], method)),
            "exponential" => for_types!(f32, f64: T, p => rng::Exponential::displaced(p[0], p[1])),
            "gamma" => for_types!(f32, f64: T, p => rng::Gamma::displaced(p[0], p[1], p[2])),
            "beta" => for_types!(f32, f64: T, p => rng::Beta::displaced(p[0], p[1], p[2], p[3])),
            "bernoulli" => for_types!(i32, u32: T, _p => rng::Bernoulli::<T>::new(wide[0])),
            "poisson" => for_types!(i32, u32, u64: T, _p => rng::Poisson::<T>::new(wide[0])),
            "geometric" => for_types!(i32, u32, i64: T, _p => rng::Geometric::<T>::new(wide[0])),
            _ => for_types!(f32, f64: T, p => rng::Lognormal::displaced(p[0], p[1], p[2], p[3], method)),
        })
    }

    /// Pearson's chi-squared test, at a level that a right distribution fails three times in a million.
    pub fn check<E: Engine>(&self, queue: &Queue, mut engine: E) -> Result<()> {
        let mut counts = vec![0.0; self.edges.len() + 1];
        for sample in self.samples(queue, &mut engine)? {
            assert!(!sample.is_nan(), "{}", self.title);
            counts[self.edges.partition_point(|edge| edge.0 < sample)] += 1.0;
        }
        let levels: Vec<_> = [0.0].into_iter().chain(self.edges.iter().map(|edge| edge.1)).chain([1.0]).collect();
        let expected = levels.windows(2).map(|pair| (pair[1] - pair[0]) * SAMPLES as f64);
        let statistic: f64 = counts.iter().zip(expected).map(|(count, mean)| (count - mean).powi(2) / mean).sum();
        // Wilson and Hilferty's approximation.
        let (freedom, variance) = (self.edges.len() as f64, 2.0 / (9.0 * self.edges.len() as f64));
        let limit = freedom * (1.0 - variance + 4.5 * variance.sqrt()).powi(3);
        let engine = std::any::type_name::<E>();
        assert!(statistic < limit, "{} from {engine}: chi-squared is {statistic}, for {counts:?}", self.title);
        Ok(())
    }
}

fn every_distribution_fits(queue: &Queue) -> Result<()> {
    assert!(fits().count() > 50);
    for (case, seed) in fits().zip(1000..) {
        case.check(queue, rng::Philox4x32x10::new(queue, seed)?)?;
        match seed % 3 {
            0 => case.check(queue, rng::Mrg32k3a::new(queue, seed)?),
            1 => case.check(queue, rng::Mcg31m1::new(queue, seed)?),
            _ => case.check(queue, rng::Mcg59::new(queue, seed)?),
        }?;
    }
    Ok(())
}

/// An MCG's first output is its seed, which puts a sample at any quantile. The values are mpmath's.
fn the_inverse_cdf_is_accurate_in_both_tails(queue: &Queue) -> Result<()> {
    for (seed, exact) in [
        (1u64, -8.64880455251383f64),
        (1 << 12, -7.6944303900708295),
        (1 << 27, -6.230260137405453),
        (1 << 40, -4.621231001499153),
        (1 << 48, -3.2971933456919627),
        (1 << 49, -3.097269078198784),
        (1 << 53, -2.1538746940614564),
        (1 << 57, -0.6744897501960817),
    ] {
        for (seed, exact) in [(seed, exact), ((1 << 59) - 1 - seed, -exact)] {
            let double = draw(queue, &mut rng::Mcg59::new(queue, seed)?, rng::Gaussian::new(0.0f64, 1.0)?, 1)?[0];
            let single = draw(queue, &mut rng::Mcg59::new(queue, seed)?, rng::Gaussian::new(0.0f32, 1.0)?, 1)?[0];
            assert!((double / exact - 1.0).abs() < 8.0 * f64::EPSILON, "{double} for {exact}");
            assert!((single / exact as f32 - 1.0).abs() < 8.0 * f32::EPSILON, "{single} for {exact}");
        }
    }
    Ok(())
}

fn degenerate_parameters_give_their_limits(queue: &Queue) -> Result<()> {
    let engine = &mut rng::Philox4x32x10::new(queue, 6)?;
    assert_eq!(draw(queue, engine, rng::Bernoulli::<u32>::new(0.0)?, 99)?, [0; 99]);
    assert_eq!(draw(queue, engine, rng::Bernoulli::<u32>::new(1.0)?, 99)?, [1; 99]);
    assert_eq!(draw(queue, engine, rng::Poisson::<i32>::new(0.0)?, 99)?, [0; 99]);
    assert_eq!(draw(queue, engine, rng::Geometric::<i32>::new(1.0)?, 99)?, [0; 99]);
    assert_eq!(draw(queue, engine, rng::Uniform::new(-8i64, -7)?, 99)?, [-8; 99]);
    assert_eq!(draw(queue, engine, rng::Gamma::new(5e-324, 1.0)?, 99)?, [0.0; 99]);
    assert_eq!(draw(queue, engine, rng::Gamma::new(1e300, 1.0)?, 99)?, [1e300; 99]);
    assert_eq!(draw(queue, engine, rng::Beta::new(f64::MAX, f64::MAX)?, 99)?, [0.5; 99]);
    let coins = draw(queue, engine, rng::Beta::new(5e-324, 5e-324)?, 99)?;
    assert!(coins.iter().all(|&coin| coin == 0.0 || coin == 1.0) && coins.contains(&0.0) && coins.contains(&1.0));
    Ok(())
}

fn bad_parameters_are_errors(_: &Queue) -> Result<()> {
    let refusals = [
        (rng::Uniform::new(1.0f32, 1.0).err(), "less than"),
        (rng::Uniform::new(3, -3).err(), "3..-3"),
        (rng::Uniform::new(f64::NAN, 1.0).err(), "NaN"),
        (rng::Uniform::new(f32::MIN, f32::MAX).err(), "finite"),
        (rng::Uniform::new(0.0, f64::INFINITY).err(), "finite"),
        (rng::Gaussian::new(0.0f32, 0.0).err(), "std_dev is 0.0"),
        (rng::Gaussian::new(f64::INFINITY, 1.0).err(), "mean is inf"),
        (rng::Lognormal::new(0.0f32, f32::NAN).err(), "std_dev is NaN"),
        (rng::Exponential::new(-1.0f64).err(), "scale is -1.0"),
        (rng::Gamma::new(0.0f64, 1.0).err(), "shape is 0.0"),
        (rng::Beta::new(1.0f32, f32::INFINITY).err(), "q is inf"),
        (rng::Bernoulli::<i32>::new(1.5).err(), "p is 1.5"),
        (rng::Poisson::<i32>::new(2e9).err(), "for i32"),
        (rng::Poisson::<u64>::new(f64::NAN).err(), "lambda is NaN"),
        (rng::Geometric::<i32>::new(0.0).err(), "p is 0"),
    ];
    for (error, words) in refusals {
        let error = error.expect(words);
        assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(words), "{error}");
    }
    Ok(())
}
