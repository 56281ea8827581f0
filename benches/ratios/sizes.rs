//! Sizes that nobody can have tuned on.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

static SEED: LazyLock<u64> = LazyLock::new(|| {
    let given = std::env::var("SYCLONE_BENCH_SEED").map(|seed| seed.trim().parse().expect("the seed is a number"));
    let seed = given.unwrap_or_else(|_| RandomState::new().hash_one(()) % 1_000_000);
    println!("Random sizes: SYCLONE_BENCH_SEED={seed}");
    seed
});

/// One size from each of `N` equal steps of `range` on a log scale. The seed and `name` decide them.
pub fn drawn<const N: usize>(name: &str, range: RangeInclusive<usize>) -> [usize; N] {
    let (least, most) = (*range.start() as f64, *range.end() as f64);
    std::array::from_fn(|step| {
        let mut hasher = DefaultHasher::new();
        (*SEED, name, step).hash(&mut hasher);
        let place = (step as f64 + hasher.finish() as f64 / u64::MAX as f64) / N as f64;
        (least * (most / least).powf(place)).round() as usize
    })
}
