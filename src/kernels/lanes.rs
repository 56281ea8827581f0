//! Arrays that stay in registers.

/// As `array::from_fn`, which is not always inlined and then leaves its array in slow local memory.
#[inline(always)]
pub fn each_lane<V: Copy, const N: usize>(value: impl Fn(usize) -> V) -> [V; N] {
    let mut values = [value(0); N];
    for (lane, place) in values.iter_mut().enumerate().skip(1) {
        *place = value(lane);
    }
    values
}
