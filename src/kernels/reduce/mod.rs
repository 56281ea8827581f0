//! Reductions of a vector to one number. They accumulate in `f64`, in an order that only the length decides.

use core::ops::Range;

use super::dense::packet;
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

impl Partial {
    #[inline(always)]
    fn of_pick(key: f64, index: u64) -> Self {
        Self(if key.is_nan() { [0.0, index as f64, 1.0] } else { [key, index as f64, 0.0] })
    }
}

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
    pub fn is_dot(self) -> bool {
        matches!(self, Self::Dot | Self::DotConj)
    }

    #[inline(always)]
    pub fn picks(self) -> bool {
        self as u8 >= Self::Iamax as u8
    }

    #[inline(always)]
    pub fn nothing(self) -> Partial {
        Partial(if self.picks() { [f64::NEG_INFINITY, f64::INFINITY, 0.0] } else { [0.0; 3] })
    }

    /// What a pick maximises.
    #[inline(always)]
    pub fn key<T: Number>(self, x: T) -> T::Part {
        let measure = if matches!(self, Self::Iamax | Self::Iamin) { x.size() } else { x.real() };
        if matches!(self, Self::Iamax | Self::Max) { measure } else { -measure }
    }

    /// `so_far` with element `index` taken in.
    #[inline(always)]
    pub fn step<T: Number>(self, so_far: Partial, [x, y]: [T; 2], index: u64) -> Partial {
        let Partial([mut p, mut q, mut r]) = so_far;
        let (re, im) = (x.real().wide(), x.imaginary().wide());
        match self {
            Self::Dot | Self::DotConj if !T::IS_COMPLEX => p = re.fma(y.real().wide(), p),
            Self::Dot | Self::DotConj => {
                let (im, y_re, y_im) =
                    (if self == Self::Dot { im } else { -im }, y.real().wide(), y.imaginary().wide());
                (p, q) = (re.fma(y_re, (-im).fma(y_im, p)), re.fma(y_im, im.fma(y_re, q)));
            }
            Self::Sum => (p, q) = (p + re, if T::IS_COMPLEX { q + im } else { q }),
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
            _ => return self.merge(so_far, Partial::of_pick(self.key(x).wide(), index)),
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
///
/// A thread takes `N` neighbouring elements at a time, which make 16 bytes. The dot products need more registers than
/// the rest, so they have a kernel of their own, in which `DOT` is set.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reduce<T, const N: usize, const DOT: bool> {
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
    /// Whether to write the result again at [`ECHO_BYTES`], where the host is watching. `result` then has room.
    pub echoes: bool,
    pub wide: bool,
}

/// Two words, counted from the start of the result. Each is written whole and once.
pub const ECHO_BYTES: Range<usize> = 16..32;
/// A second launch costs as much as one block takes for this many elements.
pub const ONE_LAUNCH: u64 = 8192;

const THREADS: u32 = 256;
/// Packets of each vector that a thread has in flight at once.
const PACKETS: usize = 4;

impl<T: Number, const N: usize, const DOT: bool> Reduce<T, N, DOT> {
    /// The elements that a block takes at once.
    const TILE: u64 = THREADS as u64 * (PACKETS * N) as u64;

    /// Into how many parts the vector is best cut.
    #[inline]
    pub fn best_parts(&self) -> u32 {
        if self.len <= ONE_LAUNCH { 1 } else { self.len.div_ceil(Self::TILE).min(2048) as u32 }
    }

    /// # Safety
    ///
    /// The element exists.
    #[inline(always)]
    pub unsafe fn load(&self, index: u64) -> [T; 2] {
        // SAFETY: the caller's promise.
        let at = |start: *const T, stride: i64| unsafe { *start.offset((index as i64 * stride) as isize) };
        [at(self.x, self.strides[0]), if self.y.is_null() { T::ZERO } else { at(self.y, self.strides[1]) }]
    }

    /// # Safety
    ///
    /// `result` is valid, and `V` has no padding and at most 16 bytes.
    #[inline(always)]
    unsafe fn put<V: Copy>(&self, value: V) {
        let mut words = [0u64; 2];
        // SAFETY: the caller's promise.
        unsafe {
            if self.echoes {
                *words.as_mut_ptr().cast() = value;
                let echo = self.result.add(ECHO_BYTES.start).cast::<u64>();
                echo.write_volatile(words[0]);
                echo.add(1).write_volatile(words[1]);
            }
            *self.result.cast() = value;
        }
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
                _ if self.wide => self.put(sum),
                Reduction::Dot | Reduction::DotConj | Reduction::Sum => self.put(T::of_parts(part(sum), part(q))),
                Reduction::Asum => self.put(part(p)),
                Reduction::Nrm2 => self.put(part(norm(total))),
                Reduction::Iamax | Reduction::Iamin => self.put(if self.len == 0 { 0 } else { q as u64 }),
                Reduction::Max => self.put(part(extreme)),
                Reduction::Min => self.put(part(-extreme)),
            }
        }
    }

    /// How far an element of a thread's tile is from its first.
    #[inline(always)]
    fn place(turn: usize, lane: usize) -> u32 {
        (turn * THREADS as usize * N + lane) as u32
    }

    /// The tile of one vector that starts at element `first`. Only the places below `left` exist, and the rest are zero.
    ///
    /// # Safety
    ///
    /// The vector is valid.
    #[inline(always)]
    unsafe fn tile(start: *const T, stride: i64, first: u64, left: u32) -> [[T; N]; PACKETS] {
        let (mut at, mut tile) = (start.wrapping_offset((first as i64 * stride) as isize), [[T::ZERO; N]; PACKETS]);
        if stride == 1 && start.addr().is_multiple_of(packet::BYTES) && Self::place(PACKETS - 1, N) <= left {
            for (turn, lanes) in tile.iter_mut().enumerate() {
                // SAFETY: the caller's promise, and the packet is aligned and in bounds.
                *lanes = unsafe { packet::load(at.add(Self::place(turn, 0) as usize)) };
            }
            return tile;
        }
        for (turn, lanes) in tile.iter_mut().enumerate() {
            for (lane, element) in lanes.iter_mut().enumerate() {
                if Self::place(turn, lane) < left {
                    // SAFETY: the caller's promise, and the element is in bounds.
                    *element = unsafe { *at };
                }
                // Stepping takes fewer registers than an offset for each element would.
                let step = if lane + 1 < N { 1 } else { Self::place(1, 0) - lane as u32 };
                at = at.wrapping_offset((i64::from(step) * stride) as isize);
            }
        }
        tile
    }

    /// `total` with a tile of `x` taken in, and for a dot product the same tile of `y`.
    ///
    /// # Safety
    ///
    /// The vectors are valid.
    #[inline(always)]
    unsafe fn take_in(
        &self,
        reduction: Reduction,
        mut total: Partial,
        x: [[T; N]; PACKETS],
        first: u64,
        left: u32,
    ) -> Partial {
        let y = match reduction {
            // SAFETY: the caller's promise.
            Reduction::Dot | Reduction::DotConj => unsafe { Self::tile(self.y, self.strides[1], first, left) },
            _ => x,
        };
        // A pick is made in the narrow type first, since that is far cheaper than a step.
        let (mut best, mut best_place) = (reduction.key(x[0][0]), 0);
        for turn in 0..PACKETS {
            for lane in 0..N {
                let (key, place) = (reduction.key(x[turn][lane]), Self::place(turn, lane));
                if !reduction.picks() {
                    total = reduction.step(total, [x[turn][lane], y[turn][lane]], 0);
                } else if (place < left) & !best.has_nan() & ((key > best) | key.has_nan()) {
                    (best, best_place) = (key, place);
                }
            }
        }
        if reduction.picks() {
            reduction.merge(total, Partial::of_pick(best.wide(), first + u64::from(best_place)))
        } else {
            total
        }
    }

    /// This thread's elements, reduced.
    ///
    /// # Safety
    ///
    /// The vectors are valid.
    #[inline(always)]
    unsafe fn scan(&self, thread: &impl Thread) -> Partial {
        let mut total = self.reduction.nothing();
        let mut first = u64::from(thread.block()) * Self::TILE + u64::from(thread.index()) * N as u64;
        while first < self.len {
            let left = (self.len - first).min(Self::TILE) as u32;
            // SAFETY: the caller's promise.
            unsafe {
                let x = Self::tile(self.x, self.strides[0], first, left);
                macro_rules! among {
                    ($($reduction:ident)+; $last:ident) => {
                        match self.reduction {
                            $(Reduction::$reduction => self.take_in(Reduction::$reduction, total, x, first, left),)+
                            _ => self.take_in(Reduction::$last, total, x, first, left),
                        }
                    };
                }
                total = if DOT { among!(DotConj; Dot) } else { among!(Sum Asum Nrm2 Iamax Iamin Max; Min) };
            }
            first += Self::TILE * u64::from(thread.blocks());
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

impl<T: Number, const N: usize, const DOT: bool> Kernel for Reduce<T, N, DOT> {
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
