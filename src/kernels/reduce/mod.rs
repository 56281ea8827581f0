//! Reductions of a vector to one number. They accumulate in `f64`, in an order that only the length decides.

use super::float::Float;
use super::number::Number;
use super::thread::{Grid, Kernel, Thread, WARP};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Reduction {
    Dot,
    /// With `x` conjugated.
    DotConj,
    Sum,
    Asum,
    Nrm2,
    /// This and the rest pick one element: the first NaN, or else the first of the best.
    Iamax,
    Iamin,
    Max,
    Min,
}

/// What some elements amount to.
///
/// A sum has its two parts here. A norm has its small, middling and large squares, each scaled into range. A pick
/// has a key to maximise, the index, and whether the element is NaN.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Partial([f64; 3]);

const fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

// Blue's bounds, between which squares can be summed as they are, and the factors that bring the others in.
const SMALL: f64 = two_to(-511);
const LARGE: f64 = two_to(486);
const GROW: f64 = two_to(537);
const SHRINK: f64 = two_to(-538);

impl Reduction {
    #[inline(always)]
    pub fn picks(self) -> bool {
        self as u8 >= Self::Iamax as u8
    }

    #[inline(always)]
    pub fn nothing(self) -> Partial {
        Partial(if self.picks() { [f64::NEG_INFINITY, f64::INFINITY, 0.0] } else { [0.0; 3] })
    }

    /// `so_far` with element `index` taken in.
    #[inline(always)]
    pub fn step<T: Number>(self, so_far: Partial, [x, y]: [T; 2], index: u64) -> Partial {
        let Partial([mut p, mut q, mut r]) = so_far;
        let (re, im) = (x.real().wide(), x.imaginary().wide());
        let pick = |key: f64| {
            let (key, is_nan) = if key.has_nan() { (0.0, 1.0) } else { (key, 0.0) };
            // Indices only rise within one scan, so a tie never wins.
            let wins = r == 0.0 && (is_nan > 0.0 || key > p || q == f64::INFINITY);
            if wins { Partial([key, index as f64, is_nan]) } else { so_far }
        };
        match self {
            Self::Dot | Self::DotConj if !T::IS_COMPLEX => p = re.fma(y.real().wide(), p),
            Self::Dot | Self::DotConj => {
                let (im, y_re, y_im) =
                    (if self == Self::Dot { im } else { -im }, y.real().wide(), y.imaginary().wide());
                (p, q) = (re.fma(y_re, (-im).fma(y_im, p)), re.fma(y_im, im.fma(y_re, q)));
            }
            Self::Sum => (p, q) = (p + re, q + im),
            Self::Asum => p += x.size().wide(),
            Self::Nrm2 => {
                for part in [re, im].into_iter().take(1 + usize::from(T::IS_COMPLEX)) {
                    let is_single = size_of::<T::Part>() == 4;
                    match part.abs() {
                        size if !is_single && size > LARGE => r = (size * SHRINK).fma(size * SHRINK, r),
                        size if !is_single && size < SMALL => p = (size * GROW).fma(size * GROW, p),
                        size => q = size.fma(size, q),
                    }
                }
            }
            Self::Iamax => return pick(x.size().wide()),
            Self::Iamin => return pick(-x.size().wide()),
            Self::Max => return pick(re),
            Self::Min => return pick(-re),
        }
        Partial([p, q, r])
    }

    #[inline(always)]
    pub fn merge(self, Partial(a): Partial, Partial(b): Partial) -> Partial {
        if !self.picks() {
            return Partial([a[0] + b[0], a[1] + b[1], a[2] + b[2]]);
        }
        let b_wins = if a[2] != b[2] { b[2] > a[2] } else { b[0] > a[0] || (b[0] == a[0] && b[1] < a[1]) };
        Partial(if b_wins { b } else { a })
    }
}

/// The square root of a norm's three sums. Only the largest that is not zero and the one below it can matter.
#[inline(always)]
fn norm(Partial([small, middling, large]): Partial) -> f64 {
    if large > 0.0 {
        (large + middling * SHRINK * SHRINK).root() / SHRINK
    } else if small > 0.0 && middling < two_to(-900) {
        (small + middling * GROW * GROW).root() / GROW
    } else {
        middling.root()
    }
}

/// Reduces `x`, or `x` and `y`, in one launch of one block, or else in one of many and a second that merges theirs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reduce<T> {
    /// A `T`, a real for a norm, or a `u64` for an index; or if `wide`, an `f64`.
    pub result: *mut u8,
    /// The logically first elements. `y` is null unless this is a dot product, and `x` in the second launch.
    pub x: *const T,
    pub y: *const T,
    /// One for each of `parts`, if that is not 1.
    pub partials: *mut Partial,
    /// What a sum starts from, if not null; otherwise `start`.
    pub start_at: *const T,
    pub start: f64,
    pub len: u64,
    pub strides: [i64; 2],
    pub parts: u32,
    pub reduction: Reduction,
    pub wide: bool,
}

const THREADS: u32 = 256;
/// Reads that a thread has in flight at once.
const READS: usize = 8;

/// Into how many parts a vector is best cut. A second launch costs as much as one block takes for 8192 elements.
pub fn parts_for(len: u64) -> u32 {
    if len <= 8192 { 1 } else { len.div_ceil(u64::from(THREADS) * READS as u64).min(2048) as u32 }
}

impl<T: Number> Reduce<T> {
    /// # Safety
    ///
    /// The element exists.
    #[inline(always)]
    pub unsafe fn load(&self, index: u64) -> [T; 2] {
        // SAFETY: the caller's promise.
        let at = |start: *const T, stride: i64| unsafe { *start.offset((index as i64 * stride) as isize) };
        [at(self.x, self.strides[0]), if self.y.is_null() { T::ZERO } else { at(self.y, self.strides[1]) }]
    }

    /// Writes the result.
    ///
    /// # Safety
    ///
    /// `result` and `start_at` are valid.
    #[inline(always)]
    pub unsafe fn finish(&self, total: Partial) {
        let Partial([p, q, r]) = total;
        let (part, extreme) = (T::Part::of, if r > 0.0 { f64::NAN } else { p });
        // SAFETY: the caller's promise.
        unsafe {
            let sum = p + if self.start_at.is_null() { self.start } else { (*self.start_at).real().wide() };
            match self.reduction {
                _ if self.wide => *self.result.cast() = sum,
                Reduction::Dot | Reduction::DotConj | Reduction::Sum => {
                    *self.result.cast() = T::of_parts(part(sum), part(q))
                }
                Reduction::Asum => *self.result.cast() = part(p),
                Reduction::Nrm2 => *self.result.cast() = part(norm(total)),
                Reduction::Iamax | Reduction::Iamin => *self.result.cast() = if self.len == 0 { 0 } else { q as u64 },
                Reduction::Max => *self.result.cast() = part(extreme),
                Reduction::Min => *self.result.cast() = part(-extreme),
            }
        }
    }

    /// This thread's elements, reduced.
    ///
    /// # Safety
    ///
    /// The vectors are valid.
    #[inline(always)]
    unsafe fn scan(&self, thread: &impl Thread) -> Partial {
        const TILE: u64 = THREADS as u64 * READS as u64;
        let (mut total, mut first) =
            (self.reduction.nothing(), u64::from(thread.block()) * TILE + u64::from(thread.index()));
        while first < self.len {
            let turns = ((self.len - first).min(TILE) as u32).div_ceil(THREADS) as usize;
            let mut elements = [[T::ZERO; 2]; READS];
            for (operand, start) in [self.x, self.y].into_iter().enumerate() {
                let mut at = start.wrapping_offset((first as i64 * self.strides[operand]) as isize);
                for (turn, element) in elements.iter_mut().enumerate() {
                    if turn < turns && !start.is_null() {
                        // SAFETY: the caller's promise, and the index is in bounds.
                        element[operand] = unsafe { *at };
                    }
                    at = at.wrapping_offset((i64::from(THREADS) * self.strides[operand]) as isize);
                }
            }
            macro_rules! take_in {
                ($($reduction:ident)+) => {
                    match self.reduction {$(
                        Reduction::$reduction => for (turn, &element) in elements.iter().enumerate() {
                            // Zeros past the end add nothing, but could be picked.
                            if !Reduction::$reduction.picks() || turn < turns {
                                total = Reduction::$reduction.step(total, element, first + turn as u64 * u64::from(THREADS));
                            }
                        },
                    )+}
                };
            }
            take_in!(Dot DotConj Sum Asum Nrm2 Iamax Iamin Max Min);
            first += TILE * u64::from(thread.blocks());
        }
        total
    }

    /// The merge of the first `lanes` lanes' totals, in lane 0.
    #[inline(always)]
    fn across_warp(&self, thread: &impl Thread, mut total: Partial, lanes: u32) -> Partial {
        for level in (0..lanes.ilog2()).rev() {
            // SAFETY: a `Partial` has no padding.
            total = self.reduction.merge(total, unsafe { thread.shuffle(total, thread.lane() ^ (1 << level)) });
        }
        total
    }
}

impl<T: Number> Kernel for Reduce<T> {
    fn grid(&self) -> Grid {
        let blocks = if self.x.is_null() { 1 } else { self.parts };
        Grid { blocks, threads: THREADS, shared_bytes: THREADS / WARP * size_of::<Partial>() as u32 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        let (reduction, warps) = (self.reduction, thread.shared::<Partial>());
        // SAFETY: the caller's promise. Each warp writes its own cell, which is read after the barrier.
        unsafe {
            let mine = match self.x.is_null() {
                true => (thread.share_of(self.parts.into()))
                    .fold(reduction.nothing(), |total, part| reduction.merge(total, *self.partials.add(part as usize))),
                false => self.scan(thread),
            };
            let total = self.across_warp(thread, mine, WARP);
            if thread.lane() == 0 {
                *warps.add((thread.index() / WARP) as usize) = total;
            }
            thread.barrier();
            if thread.index() < WARP {
                let total =
                    self.across_warp(thread, *warps.add((thread.lane() % (THREADS / WARP)) as usize), THREADS / WARP);
                match thread.lane() {
                    0 if thread.blocks() == 1 => self.finish(total),
                    0 => *self.partials.add(thread.block() as usize) = total,
                    _ => {}
                }
            }
        }
    }
}
