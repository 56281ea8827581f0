//! Arrays that stay in registers.

/// As `array::from_fn`, which is not always inlined and then leaves its array in slow local memory.
#[inline(always)]
pub fn each_lane<V: Copy, const N: usize>(value: impl Fn(usize) -> V) -> [V; N] {
    let mut values = [value(0); N];
    #[expect(clippy::needless_range_loop, reason = "a loop with `skip` is not unrolled")]
    for lane in 1..N {
        values[lane] = value(lane);
    }
    values
}
