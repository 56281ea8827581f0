//! Builds plane rotations, on one thread.

use num_complex::Complex;

use super::float::Float;
use super::number::Number;
use super::thread::{Grid, Kernel, Thread, WARP};

type Wide = Complex<f64>;

/// The rotation that takes `(a, b)` to `(r, 0)`: `r`, what BLAS leaves in `b`, the cosine and the sine.
#[inline(always)]
fn givens(a: Wide, b: Wide, is_complex: bool) -> (Wide, Wide, f64, Wide) {
    let (size_a, size_b) = (a.magnitude(), b.magnitude());
    let length = Wide::new(size_a, size_b).magnitude();
    if size_b == 0.0 {
        return (a, b, 1.0, Wide::ZERO);
    }
    if is_complex {
        let phase = if size_a == 0.0 { Wide::ONE } else { a.unscale(size_a) };
        return (phase.scale(length), b, size_a / length, phase * b.conj().unscale(length));
    }
    let r = length.copysign(if size_a > size_b { a.re } else { b.re });
    let (c, s) = (a.re / r, b.re / r);
    // One number from which both can be recovered.
    let z = match () {
        () if size_a > size_b => s,
        () if c != 0.0 => 1.0 / c,
        () => 1.0,
    };
    (r.into(), z.into(), c, s.into())
}

/// The modified rotation that zeroes `y1`: the new `[d1, d2, x1]`, the flag, and the matrix by columns.
#[inline(always)]
fn modified([d1, d2, x1, y1]: [f64; 4]) -> ([f64; 3], f64, [f64; 4]) {
    /// The weights are kept within a factor of its square from 1.
    const GAMMA: f64 = 4096.0;
    const NONE: ([f64; 3], f64, [f64; 4]) = ([0.0; 3], -1.0, [0.0; 4]);
    let (p1, p2) = (d1 * x1, d2 * y1);
    let (mut d, mut x1, mut flag, mut h) = match () {
        () if d1 < 0.0 => return NONE,
        () if p2 == 0.0 => return ([d1, d2, x1], -2.0, [0.0; 4]),
        () if (p1 * x1).abs() > (p2 * y1).abs() => {
            let (below, above) = (-y1 / x1, p2 / p1);
            let growth = 1.0 - above * below;
            if growth <= 0.0 {
                return NONE;
            }
            ([d1 / growth, d2 / growth], x1 * growth, 0.0, [1.0, below, above, 1.0])
        }
        () if p2 * y1 < 0.0 => return NONE,
        () => {
            let (first, last) = (p1 / p2, x1 / y1);
            let growth = 1.0 + first * last;
            ([d2 / growth, d1 / growth], y1 * growth, 1.0, [first, -1.0, 1.0, last])
        }
    };
    for row in 0..2 {
        while d[row] != 0.0
            && d[row].is_finite()
            && !(d[row].abs() > GAMMA.recip() / GAMMA && d[row].abs() < GAMMA * GAMMA)
        {
            let factor = if d[row].abs() < 1.0 { GAMMA.recip() } else { GAMMA };
            (d[row], h[row], h[row + 2], flag) =
                (d[row] / (factor * factor), h[row] * factor, h[row + 2] * factor, -1.0);
            x1 *= if row == 0 { factor } else { 1.0 };
        }
    }
    ([d[0], d[1], x1], flag, h)
}

/// rotg on `[a, b, c, s]`, where `c` is real; or if `y1` is not null, rotmg on `[d1, d2, x1, param]`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rotation<T> {
    pub cells: [*mut T; 4],
    pub y1: *const T,
}

impl<T: Number> Rotation<T> {
    /// # Safety
    ///
    /// Each pointer is valid for a `T`, but `c` only for its real part, and `param` for five.
    #[inline(always)]
    pub unsafe fn build(&self) {
        let [first, second, third, fourth] = self.cells;
        let narrow = |z: Wide| T::of_parts(T::Part::of(z.re), T::Part::of(z.im));
        // SAFETY: the caller's promise.
        unsafe {
            let read = |at: *const T| Wide::new((*at).real().wide(), (*at).imaginary().wide());
            if self.y1.is_null() {
                let (r, z, c, s) = givens(read(first), read(second), T::IS_COMPLEX);
                (*first, *second, *third.cast(), *fourth) = (narrow(r), narrow(z), T::Part::of(c), narrow(s));
            } else if !T::IS_COMPLEX {
                let (state, flag, h) = modified([first, second, third, self.y1.cast_mut()].map(|at| read(at).re));
                [*first, *second, *third, *fourth] = [state[0], state[1], state[2], flag].map(|x| narrow(x.into()));
                for (index, &entry) in h.iter().enumerate() {
                    // Entries that the flag implies are left as they were.
                    if flag == -1.0 || flag == if index == 0 || index == 3 { 1.0 } else { 0.0 } {
                        *fourth.add(index + 1) = narrow(entry.into());
                    }
                }
            }
        }
    }
}

impl<T: Number> Kernel for Rotation<T> {
    fn grid(&self) -> Grid {
        Grid { blocks: 1, threads: WARP, shared_bytes: 0 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        if thread.index() == 0 {
            // SAFETY: the caller's promise.
            unsafe { self.build() };
        }
    }
}
