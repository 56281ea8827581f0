//! The kernels that draw from an engine and move it along.

use super::super::thread::{Grid, Kernel, Thread};
use super::engine::Engine;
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
    pub stream: *mut Stream<E>,
    pub out: *mut L::Sample,
    pub len: u64,
    pub step: i64,
    pub law: L,
}

const LONGEST_RUN: usize = 8;
const THREADS: u32 = 256;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Packet([u32; 4]);

#[repr(C, align(16))]
struct Aligned<T>([T; LONGEST_RUN]);

impl<E: Engine, L: Law<E>> Draw<E, L> {
    const SAMPLES_PER_RUN: usize = E::RUN / L::OUTPUTS;

    /// Writes the run that starts at sample `first`, as far as the output reaches.
    #[inline(always)]
    unsafe fn store(&self, first: u64, samples: Aligned<L::Sample>) {
        let bytes = Self::SAMPLES_PER_RUN * size_of::<L::Sample>();
        let packs = bytes.is_multiple_of(16) && self.step == 1 && self.out.addr().is_multiple_of(16);
        if packs && first + Self::SAMPLES_PER_RUN as u64 <= self.len {
            for index in 0..bytes / 16 {
                // SAFETY: the whole run is inside the output, and both sides are aligned.
                unsafe {
                    *self.out.add(first as usize).cast::<Packet>().add(index) =
                        *(&raw const samples).cast::<Packet>().add(index);
                }
            }
            return;
        }
        for offset in 0..Self::SAMPLES_PER_RUN {
            let index = first + offset as u64;
            if index < self.len {
                // SAFETY: the index is inside the output.
                unsafe { *self.out.offset((index as i64 * self.step) as isize) = samples.0[offset] };
            }
        }
    }
}

impl<E: Engine, L: Law<E>> Kernel for Draw<E, L> {
    /// The grid is a power of two, so that the jump from a thread's run to its next is in the engine's table.
    fn grid(&self) -> Grid {
        let wanted = self.len.div_ceil(Self::SAMPLES_PER_RUN as u64 * u64::from(THREADS));
        // Past one block for each multiprocessor, longer loops repay the skips and the count of readers.
        let blocks = wanted.min(128).max(wanted / 16).min(E::MAX_BLOCKS.into()) as u32;
        Grid { blocks: blocks.next_power_of_two(), threads: THREADS, shared_bytes: 0 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        // SAFETY: the stream is valid, and is written only after every thread has read it.
        let start = unsafe {
            let start = (*self.stream).engine;
            if thread.arrives_last(&raw mut (*self.stream).readers) {
                (*self.stream).engine = start.skipped(self.len * L::OUTPUTS as u64);
            }
            start
        };
        let mut first = thread.global_index() * Self::SAMPLES_PER_RUN as u64;
        if first >= self.len {
            return;
        }
        let mut engine = start.skipped(thread.global_index() * E::RUN as u64);
        // The remainder changes nothing, but shows the compiler that the jump is a whole number of runs.
        let jump = E::power(thread.blocks().trailing_zeros() % 32 + (THREADS * E::RUN as u32).trailing_zeros());
        while first < self.len {
            let mut words = [E::Word::default(); LONGEST_RUN];
            engine.peek(&mut words[..E::RUN]);
            let mut samples = Aligned([self.law.sample(&words); LONGEST_RUN]);
            for index in 1..Self::SAMPLES_PER_RUN {
                samples.0[index] = self.law.sample(&words[index * L::OUTPUTS..]);
            }
            // SAFETY: the output is valid, and no other thread has this run.
            unsafe { self.store(first, samples) };
            first += thread.grid_size() * Self::SAMPLES_PER_RUN as u64;
            engine = engine.jumped(&jump);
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
