//! The kernels that draw from an engine and move it along.

use super::super::lanes::each_lane;
use super::super::thread::{Grid, Kernel, Thread, WARP};
use super::engine::{Engine, RUN};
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
    /// The samples of each thread that draws in streaks. A multiple of [`STAGED`].
    streak: u64,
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
struct Aligned<T>([T; RUN]);

/// How many of its samples each lane leaves in shared memory before the warp writes them, and the room for them.
const STAGED: u32 = 16;
const PITCH: u32 = STAGED + 1;
/// The threads of a block that draw in streaks. One more warp moves the stream on, which would hold any of them up.
const DRAWERS: u32 = 128;

impl<E: Engine, L: Law<E>> Draw<E, L> {
    const SAMPLES_PER_RUN: usize = RUN / L::OUTPUTS;
    const RUN_BYTES: usize = Self::SAMPLES_PER_RUN * size_of::<L::Sample>();
    /// Whether each thread draws one streak of the stream. Otherwise threads take turns, a run at a time, which needs a
    /// jump after each run, and writes at full speed only if a run is one packet or less.
    const IN_STREAKS: bool = E::HAS_DEAR_JUMPS || Self::RUN_BYTES > size_of::<Packet>();

    /// `None` if there is nothing to draw.
    pub fn new(stream: *mut Stream<E>, out: *mut L::Sample, len: u64, step: i64, law: L) -> Option<Self> {
        // Once the GPU is full, longer streaks repay the skip to their start.
        let streak = u64::from(STAGED) * len.div_ceil(u64::from(STAGED) << 16).min(16);
        Some(Self { stream, out, len, step, streak, past: E::jump_over(len * L::OUTPUTS as u64)?, law })
    }

    /// # Safety
    ///
    /// As for [`Kernel::run`].
    #[inline(always)]
    unsafe fn in_turns(&self, thread: &impl Thread, start: E) {
        let per_run = Self::SAMPLES_PER_RUN as u64;
        let first = thread.global_index() * per_run;
        if first >= self.len {
            return;
        }
        // This thread has `whole` full runs, and then one of `rest` samples if the output ends inside it.
        let apart = thread.blocks().trailing_zeros() + (THREADS * per_run as u32).trailing_zeros();
        let (turns, beyond) = (((self.len - first) >> apart) as u32, (self.len - first) & ((1 << apart) - 1));
        let (whole, rest) = if beyond >= per_run { (turns + 1, 0) } else { (turns, beyond as u32) };
        let packs = Self::RUN_BYTES == size_of::<Packet>() && self.step == 1 && self.out.addr().is_multiple_of(16);
        let packed = if packs { whole } else { 0 };

        let (step, mut turn) = (self.step as isize, 0);
        let mut out = self.out.wrapping_offset(first as isize * step);
        let engine = start.skipped(thread.global_index() * RUN as u64);
        engine.for_runs(
            apart + L::OUTPUTS.trailing_zeros(),
            whole + u32::from(rest > 0),
            #[inline(always)]
            |words| {
                let samples = Aligned(self.law.samples(words));
                if turn < packed {
                    // SAFETY: the whole run is inside the output and is this thread's, and both sides are aligned.
                    unsafe { (*(&raw const samples).cast::<Packet>()).store(out.cast()) };
                } else {
                    for (index, &sample) in samples.0[..Self::SAMPLES_PER_RUN].iter().enumerate() {
                        if turn < whole || (index as u32) < rest {
                            // SAFETY: the sample is inside the output, and is this thread's.
                            unsafe { *out.offset(index as isize * step) = sample };
                        }
                    }
                }
                (out, turn) = (out.wrapping_offset(step << apart), turn + 1);
            },
        );
    }

    /// Lanes that wrote their own streaks would each touch a different line of memory, so they write one another's.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::run`].
    #[inline(always)]
    unsafe fn in_streaks(&self, thread: &impl Thread, start: E) {
        let Some(index) = thread.index().checked_sub(WARP) else { return };
        let (lane, streak, step) = (thread.lane(), self.streak as u32, self.step as isize);
        let drawers = thread.block_size() - WARP;
        let warp_first = (u64::from(thread.block()) * u64::from(drawers) + u64::from(index - lane)) * self.streak;
        if warp_first >= self.len {
            return;
        }
        let warp_len = (self.len - warp_first).min(u64::from(WARP * streak)) as u32;
        let tile = thread.shared::<L::Sample>().wrapping_add(((index - lane) * PITCH) as usize);
        // This lane writes one place of the staged samples of half of the lanes.
        let (first_owner, place, mut drawn) = (lane / STAGED * STAGED, lane % STAGED, 0);
        start.skipped((warp_first + u64::from(lane * streak)) * L::OUTPUTS as u64).for_runs(
            RUN.ilog2(),
            streak / Self::SAMPLES_PER_RUN as u32,
            #[inline(always)]
            |words| {
                let cells = tile.wrapping_add((lane * PITCH + drawn % STAGED) as usize);
                for (index, &sample) in self.law.samples(words)[..Self::SAMPLES_PER_RUN].iter().enumerate() {
                    // SAFETY: the cell is in this lane's row of the warp's tile.
                    unsafe { *cells.add(index) = sample };
                }
                drawn += Self::SAMPLES_PER_RUN as u32;
                if drawn % STAGED != 0 {
                    return;
                }
                thread.warp_barrier();
                let cells = tile.wrapping_add((first_owner * PITCH + place) as usize);
                // SAFETY: every lane filled its row before the barrier.
                let samples: [_; STAGED as usize] = each_lane(|owner| unsafe { *cells.add(owner * PITCH as usize) });
                let at = first_owner * streak + drawn - STAGED + place;
                let mut out = self.out.wrapping_offset((warp_first + u64::from(at)) as isize * step);
                for (owner, &sample) in samples.iter().enumerate() {
                    if at + owner as u32 * streak < warp_len {
                        // SAFETY: the sample is inside the output, and no other lane writes it.
                        unsafe { *out = sample };
                    }
                    out = out.wrapping_offset(streak as isize * step);
                }
                thread.warp_barrier();
            },
        );
    }
}

impl<E: Engine, L: Law<E>> Kernel for Draw<E, L> {
    fn grid(&self) -> Grid {
        if Self::IN_STREAKS {
            let (blocks, cells) = (self.len.div_ceil(self.streak * u64::from(DRAWERS)) as u32, DRAWERS * PITCH);
            return Grid { blocks, threads: WARP + DRAWERS, shared_bytes: cells * size_of::<L::Sample>() as u32 };
        }
        let wanted = self.len.div_ceil(Self::SAMPLES_PER_RUN as u64 * u64::from(THREADS));
        // Once the GPU is full, longer loops repay the skips and the count of readers. With a power of two, the jump
        // from a thread's run to its next is in the engine's table.
        let blocks = wanted.min(512).max(wanted / 16).min(E::MAX_BLOCKS.into()) as u32;
        Grid { blocks: blocks.next_power_of_two(), threads: THREADS, shared_bytes: 0 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        // SAFETY: the caller's promise. The stream is written only after every thread has read it.
        unsafe {
            let start = (*self.stream).engine;
            if thread.arrives_last(&raw mut (*self.stream).readers) {
                (*self.stream).engine = start.jumped(&self.past);
            }
            if Self::IN_STREAKS { self.in_streaks(thread, start) } else { self.in_turns(thread, start) }
        }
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
