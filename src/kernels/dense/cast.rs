//! Conversion between the real floating-point types.

use half::{bf16, f16};

use super::super::lanes::each_lane;
use super::super::map::{Cast, Convert, Format, convert};
use super::super::thread::{Grid, Kernel, Thread};
use super::{THREADS, packet};

/// How many elements each thread converts.
const ELEMENTS: usize = 8;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct DenseCast(Cast);

impl DenseCast {
    /// The same cast, if it is one that this kernel can run.
    pub fn new(cast: Cast) -> Option<Self> {
        let is_float = |format| matches!(format, Format::F16 | Format::Bf16 | Format::F32 | Format::F64);
        let [line, across, members] = cast.axes;
        let is_dense = across.len * members.len == 1 && line.strides[..2] == [1, 1];
        let is_aligned = (cast.to.addr() | cast.from.addr()).is_multiple_of(packet::BYTES);
        (cast.formats.into_iter().all(is_float) && is_dense && is_aligned).then_some(Self(cast))
    }

    /// Converts this thread's elements in packets of `N`, which is 16 bytes of the wider type.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::run`], and the types are those that the formats name.
    #[inline(always)]
    unsafe fn packets<A: Convert + Default, T: Convert, const N: usize>(&self, thread: &impl Thread) {
        let (from, to, len) = (self.0.from.cast::<A>(), self.0.to.cast::<T>(), self.0.axes[0].len as usize);
        let (whole, step) = (len - len % N, THREADS as usize * N);
        let first = thread.block() as usize * THREADS as usize * ELEMENTS + thread.index() as usize * N;
        let mut inputs = [[A::default(); N]; ELEMENTS];
        // SAFETY: the caller's promise, and `new` saw the alignment. Each element falls to one thread.
        unsafe {
            for (turn, lanes) in inputs[..ELEMENTS / N].iter_mut().enumerate() {
                if first + turn * step < whole {
                    *lanes = packet::load(from.add(first + turn * step));
                }
            }
            for (turn, lanes) in inputs[..ELEMENTS / N].iter().enumerate() {
                if first + turn * step < whole {
                    packet::store::<T, N>(
                        to.add(first + turn * step),
                        each_lane(
                            #[inline(always)]
                            |lane| convert(lanes[lane]),
                        ),
                    );
                }
            }
            let last = whole + thread.index() as usize;
            if thread.block() == 0 && last < len {
                *to.add(last) = convert(*from.add(last));
            }
        }
    }
}

impl Kernel for DenseCast {
    fn grid(&self) -> Grid {
        let blocks = self.0.axes[0].len.div_ceil(u64::from(THREADS) * ELEMENTS as u64);
        Grid { blocks: blocks.max(1) as u32, threads: THREADS, shared_bytes: 0 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        macro_rules! by_format {
            ($format:expr, $T:ident => $body:expr) => {
                by_format!($format, $T => $body; Format::F16 => f16, Format::Bf16 => bf16, Format::F32 => f32, _ => f64)
            };
            ($format:expr, $T:ident => $body:expr; $($pattern:pat => $ty:ty),+) => {
                match $format {$(
                    $pattern => {
                        type $T = $ty;
                        $body
                    }
                )+}
            };
        }
        const fn lanes(a: usize, b: usize) -> usize {
            packet::BYTES / if a > b { a } else { b }
        }
        // SAFETY: the caller's promise.
        unsafe {
            by_format!(self.0.formats[0], T => by_format!(self.0.formats[1], A => {
                self.packets::<A, T, { lanes(size_of::<A>(), size_of::<T>()) }>(thread)
            }))
        }
    }
}
