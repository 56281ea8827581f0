//! The kernels that draw from an engine and move it along.

use super::super::thread::{Grid, Kernel, Thread};
use super::engine::{Engine, LONGEST_RUN};
use super::law::Law;

/// An engine in device memory. It advances there, so that a replayed graph draws new numbers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stream<E> {
    pub engine: E,
    /// Blocks that have read `engine`. Zero between launches.
    pub readers: u32,
}

/// Writes `len` samples, `step` elements apart, and advances the stream past them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Draw<E: Engine, L: Law<E>> {
    stream: *mut Stream<E>,
    out: *mut L::Sample,
    len: u64,
    step: i64,
    /// Over all the samples. One GPU thread would take longer to find it than a short draw takes.
    past: E::Jump,
    law: L,
}

const THREADS: u32 = 256;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Packet([u32; 4]);

impl Packet {
    /// One instruction. The compiler would split a plain store, to share its pieces with the unaligned path.
    #[inline(always)]
    unsafe fn store(self, to: *mut Self) {
        // SAFETY: the caller promises that `to` is aligned, writable global memory.
        unsafe {
            #[cfg(target_arch = "nvptx64")]
            core::arch::asm!(
                "st.global.v4.b32 [{}], {{{}, {}, {}, {}}};",
                in(reg64) to, in(reg32) self.0[0], in(reg32) self.0[1], in(reg32) self.0[2], in(reg32) self.0[3],
            );
            #[cfg(not(target_arch = "nvptx64"))]
            to.write(self);
        }
    }
}

#[repr(C, align(16))]
struct Aligned<T>([T; LONGEST_RUN]);

impl<E: Engine, L: Law<E>> Draw<E, L> {
    const SAMPLES_PER_RUN: usize = E::RUN / L::OUTPUTS;

    const RUN_BYTES: usize = Self::SAMPLES_PER_RUN * size_of::<L::Sample>();

    /// `None` if there is nothing to draw.
    pub fn new(stream: *mut Stream<E>, out: *mut L::Sample, len: u64, step: i64, law: L) -> Option<Self> {
        Some(Self { stream, out, len, step, past: E::jump_over(len * L::OUTPUTS as u64)?, law })
    }
}

impl<E: Engine, L: Law<E>> Kernel for Draw<E, L> {
    /// The grid is a power of two, so that the jump from a thread's run to its next is in the engine's table.
    fn grid(&self) -> Grid {
        let wanted = self.len.div_ceil(Self::SAMPLES_PER_RUN as u64 * u64::from(THREADS));
        // Once the GPU is full, longer loops repay the skips and the count of readers.
        let blocks = wanted.min((E::MAX_BLOCKS / 2).min(512).into()).max(wanted / 16).min(E::MAX_BLOCKS.into()) as u32;
        Grid { blocks: blocks.next_power_of_two(), threads: THREADS, shared_bytes: 0 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        // SAFETY: the stream is valid, and is written only after every thread has read it.
        let start = unsafe {
            let start = (*self.stream).engine;
            if thread.arrives_last(&raw mut (*self.stream).readers) {
                (*self.stream).engine = start.jumped(&self.past);
            }
            start
        };
        let per_run = Self::SAMPLES_PER_RUN as u64;
        let first = thread.global_index() * per_run;
        if first >= self.len {
            return;
        }
        // This thread has `whole` full runs, and then one of `rest` samples if the output ends inside it.
        let apart = thread.blocks().trailing_zeros() + (THREADS * per_run as u32).trailing_zeros();
        let (turns, beyond) = (((self.len - first) >> apart) as u32, (self.len - first) & ((1 << apart) - 1));
        let (whole, rest) = if beyond >= per_run { (turns + 1, 0) } else { (turns, beyond as u32) };
        let packs = Self::RUN_BYTES.is_multiple_of(16) && self.step == 1 && self.out.addr().is_multiple_of(16);
        let packed = if packs { whole } else { 0 };

        let (step, mut turn) = (self.step as isize, 0);
        let mut out = self.out.wrapping_offset(first as isize * step);
        let engine = start.skipped(thread.global_index() * E::RUN as u64);
        engine.for_runs(
            apart + L::OUTPUTS.trailing_zeros(),
            whole + u32::from(rest > 0),
            #[inline(always)]
            |words| {
                let mut samples = Aligned([self.law.sample(words); LONGEST_RUN]);
                for index in 1..Self::SAMPLES_PER_RUN {
                    samples.0[index] = self.law.sample(&words[index * L::OUTPUTS..]);
                }
                if turn < packed {
                    for index in 0..Self::RUN_BYTES / 16 {
                        // SAFETY: the whole run is inside the output and is this thread's, and both sides are aligned.
                        unsafe {
                            (*(&raw const samples).cast::<Packet>().add(index)).store(out.cast::<Packet>().add(index))
                        };
                    }
                } else {
                    for index in 0..Self::SAMPLES_PER_RUN {
                        if turn < whole || (index as u32) < rest {
                            // SAFETY: the sample is inside the output, and is this thread's.
                            unsafe { *out.offset(index as isize * step) = samples.0[index] };
                        }
                    }
                }
                (out, turn) = (out.wrapping_offset(step << apart), turn + 1);
            },
        );
    }
}

/// Sets `to` to the engine that is `outputs` further on than `from`, which may be the same stream.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Skip<E> {
    pub from: *const Stream<E>,
    pub to: *mut Stream<E>,
    /// Low word first.
    pub outputs: [u64; 3],
}

impl<E: Engine> Kernel for Skip<E> {
    fn grid(&self) -> Grid {
        Grid { threads: 32, ..Grid::covering(1) }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        if thread.index() == 0 {
            // SAFETY: both streams are valid, and only this thread touches them.
            unsafe { (*self.to).engine = (*self.from).engine.skipped_far(self.outputs) };
        }
    }
}
