//! What each computation gives, on plain arrays, from its definition.

use std::array::from_fn;
use std::f64::consts::TAU;

/// A buffer is also a square column-major matrix of this order.
pub const ORDER: usize = 4;
/// The elements in a buffer.
pub const LEN: usize = ORDER * ORDER;

/// What a buffer holds.
pub type Values = [f64; LEN];

/// Values in [-1, 1] that differ from seed to seed.
pub fn fresh(seed: u64) -> Values {
    from_fn(|i| ((seed * LEN as u64 + i as u64) as f64 * 1.7).sin())
}

/// A coefficient that brings `x` within [-1, 1], so that long programs neither overflow nor lose their digits.
pub fn damping(x: &Values) -> f64 {
    1.0 / x.iter().fold(1.0, |largest, value| value.abs().max(largest))
}

/// Panics unless the two agree to nine places.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64]) {
    let close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9);
    assert!(close, "wrong answer: found {found:?}, but expected {expected:?}");
}

/// `alpha x + y`
pub fn axpy(alpha: f64, x: &Values, y: &Values) -> Values {
    from_fn(|i| alpha * x[i] + y[i])
}

/// `xᵀ y`
pub fn dot(x: &Values, y: &Values) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

/// `alpha x xᵀ + beta y`
pub fn gram(alpha: f64, x: &Values, beta: f64, y: &Values) -> Values {
    let product = |row, column| (0..ORDER).map(|k| x[row + k * ORDER] * x[column + k * ORDER]).sum::<f64>();
    from_fn(|i| alpha * product(i % ORDER, i / ORDER) + beta * y[i])
}

/// The half spectrum, as real and imaginary parts in turn.
pub fn spectrum(x: &Values) -> Vec<f64> {
    let term = |k: usize, part: fn(f64) -> f64| (0..LEN).map(|j| x[j] * part(-TAU * (j * k) as f64 / LEN as f64)).sum();
    (0..=LEN / 2).flat_map(|k| [term(k, f64::cos), term(k, f64::sin)]).collect()
}

/// The matrix with `diagonal` on its diagonal and -1 beside it.
pub fn tridiagonal(diagonal: f64) -> [f64; LEN * LEN] {
    from_fn(|i| [diagonal, -1.0, 0.0][(i % LEN).abs_diff(i / LEN).min(2)])
}

/// Solves with [`tridiagonal`] by elimination.
pub fn solve(diagonal: f64, b: &Values) -> Values {
    let (mut pivots, mut x) = ([diagonal; LEN], *b);
    for i in 1..LEN {
        pivots[i] -= 1.0 / pivots[i - 1];
        x[i] += x[i - 1] / pivots[i - 1];
    }
    for i in (0..LEN).rev() {
        x[i] = (x[i] + x.get(i + 1).unwrap_or(&0.0)) / pivots[i];
    }
    x
}

/// The `draw`th buffer of Philox4x32-10's uniform numbers in [0, 1).
pub fn philox(seed: u32, draw: usize) -> Values {
    let block = |counter: usize| {
        (0..10u32).fold([counter as u32, 0, 0, 0], |[a, b, c, d], round| {
            let key = [seed.wrapping_add(round.wrapping_mul(0x9e37_79b9)), round.wrapping_mul(0xbb67_ae85)];
            let (first, second) = (u64::from(a) * 0xd251_1f53, u64::from(c) * 0xcd9e_8d57);
            [(second >> 32) as u32 ^ b ^ key[0], second as u32, (first >> 32) as u32 ^ d ^ key[1], first as u32]
        })
    };
    from_fn(|i| f64::from(block((draw * LEN + i) / 4)[i % 4] as i32) / 2f64.powi(32) + 0.5)
}
