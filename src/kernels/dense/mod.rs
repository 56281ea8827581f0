//! Maps and casts whose operands are aligned and without gaps, which can keep pace with the memory.

mod cast;
pub mod packet;

pub use cast::DenseCast;

use super::lanes::each_lane;
use super::map::{Axis, Function, Map, Mask};
use super::number::Number;
use super::thread::{Grid, Kernel, Thread};

const THREADS: u32 = 256;
/// Packets of each input that a thread has in flight at once. One alone leaves the memory idle.
const PACKETS: usize = 2;
/// A little more than a large GPU runs at once.
const BLOCKS_AHEAD: usize = 600;

/// Stands for every function that is not long and is not named here.
pub const SHORT: u8 = Function::Linear as u8;
/// Also the magnitude.
pub const SQRT: u8 = Function::Sqrt as u8;
pub const EXP: u8 = Function::Exp as u8;
pub const LN: u8 = Function::Ln as u8;
/// Also the cosine.
pub const SIN: u8 = Function::Sin as u8;
pub const TANH: u8 = Function::Tanh as u8;
pub const POW: u8 = Function::Pow as u8;

/// A map that [is dense](Map::is_dense), in packets of `N` elements.
///
/// It has only the code for `FUNCTION`, so as to need only that one's registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dense<T, const N: usize, const LONG: bool, const FUNCTION: u8>(pub Map<T, LONG>);

impl<T: Number, const LONG: bool> Map<T, LONG> {
    /// Whether [`Dense`] can run it.
    #[inline]
    pub fn is_dense(&self) -> bool {
        let runs = |operand: usize, start: *const T| {
            self.axes[0].strides[operand] == 1 && start.addr().is_multiple_of(packet::BYTES)
        };
        self.axes[1].len * self.axes[2].len == 1
            && self.mask == Mask::All
            && (self.function == Function::Scale
                || self.real == [self.function == Function::Abs && self.real[0], false, false])
            && runs(0, self.to)
            && (0..2).all(|input| self.is_uniform(input) || runs(input + 1, self.from[input]))
    }
}

impl<T: Number, const N: usize, const LONG: bool, const FUNCTION: u8> Dense<T, N, LONG, FUNCTION> {
    /// The map, with all that is known of it made plain to the compiler.
    #[inline(always)]
    fn specialised(&self) -> Map<T, LONG> {
        let mut map = Map { axes: [self.0.axes[0], Axis::UNUSED, Axis::UNUSED], ..self.0 };
        map.function = match FUNCTION {
            SQRT if map.function == Function::Abs => Function::Abs,
            SQRT => Function::Sqrt,
            EXP => Function::Exp,
            LN => Function::Ln,
            SIN if map.function == Function::Cos => Function::Cos,
            SIN => Function::Sin,
            TANH => Function::Tanh,
            POW => Function::Pow,
            _ => return map,
        };
        (map.real, map.factors_at) = ([!LONG && map.real[0], false, false], [core::ptr::null(); 2]);
        map.from[1] = if FUNCTION == POW { map.from[1] } else { core::ptr::null() };
        map
    }
}

/// The packet that starts at element `first`, not yet conjugated: that would wait for the read.
///
/// # Safety
///
/// The map is resolved and dense, and the packet exists.
#[inline(always)]
unsafe fn load<T: Number, const N: usize, const LONG: bool>(map: &Map<T, LONG>, input: usize, first: usize) -> [T; N] {
    let from = map.from[input];
    // SAFETY: the caller's promise.
    unsafe {
        if !(T::IS_COMPLEX && map.real[input + 1]) {
            return packet::load(from.add(first));
        }
        let parts: [T::Part; N] = packet::load(from.cast::<T::Part>().add(first));
        each_lane(|lane| T::of_real(parts[lane]))
    }
}

/// # Safety
///
/// As for [`load`], and the packet is this thread's alone.
#[inline(always)]
unsafe fn store<T: Number, const N: usize, const LONG: bool>(map: &Map<T, LONG>, first: usize, lanes: [T; N]) {
    // SAFETY: the caller's promise.
    unsafe {
        match T::IS_COMPLEX && map.real[0] {
            true => packet::store::<_, N>(map.to.cast::<T::Part>().add(first), each_lane(|lane| lanes[lane].real())),
            false => packet::store(map.to.add(first), lanes),
        }
    }
}

/// Takes all of a thread's packets together, as `ALL` lanes, so that they share the branches and the constants.
#[inline(always)]
fn apply<T: Number, const N: usize, const ALL: usize, const LONG: bool>(
    map: &Map<T, LONG>,
    inputs: [[[T; N]; 2]; PACKETS],
) -> [[T; N]; PACKETS] {
    let lanes = each_lane(
        #[inline(always)]
        |input| {
            let conjugate = T::IS_COMPLEX && map.conjugate[input] && !map.from[input].is_null();
            each_lane(
                #[inline(always)]
                |lane| inputs[lane / N][input][lane % N].conjugate_if(conjugate),
            )
        },
    );
    let values = map.function.apply::<T, ALL, LONG>(lanes, map.factors);
    each_lane(
        #[inline(always)]
        |turn| {
            each_lane(
                #[inline(always)]
                |lane| values[turn * N + lane],
            )
        },
    )
}

impl<T: Number, const N: usize, const LONG: bool, const FUNCTION: u8> Kernel for Dense<T, N, LONG, FUNCTION> {
    #[inline]
    fn grid(&self) -> Grid {
        let blocks = self.0.axes[0].len.div_ceil(u64::from(THREADS) * (PACKETS * N) as u64);
        Grid { blocks: blocks.max(1) as u32, threads: THREADS, shared_bytes: 0 }
    }

    #[inline(always)]
    unsafe fn run(&self, thread: &impl Thread) {
        // SAFETY: the caller's promise. Each packet, and each element after the last packet, falls to one thread.
        unsafe {
            let map = self.specialised().resolved();
            let (len, step) = (map.axes[0].len as usize, THREADS as usize * N);
            let whole = len - len % N;
            let first = thread.block() as usize * PACKETS * step + thread.index() as usize * N;
            let mut inputs = [[[map.values[0]; N], [map.values[1]; N]]; PACKETS];
            for (turn, inputs) in inputs.iter_mut().enumerate() {
                for (input, lanes) in inputs.iter_mut().enumerate() {
                    if (first + turn * step < whole) & !map.from[input].is_null() {
                        *lanes = load(&map, input, first + turn * step);
                    }
                }
            }
            // A power keeps its warp from reading for so long that the memory would idle, so it reads for a later block.
            for at in (0..PACKETS).map(|turn| first + (BLOCKS_AHEAD * PACKETS + turn) * step) {
                for from in map.from {
                    if FUNCTION == POW && !from.is_null() && at < whole {
                        packet::prefetch(from.add(at));
                    }
                }
            }
            if N > 1 && thread.block() == 0 && (thread.index() as usize) < len % N {
                map.element([whole as u64 + u64::from(thread.index()), 0, 0]);
            }
            // A branch here keeps the driver's compiler from putting off each read until the arithmetic needs it.
            if first >= whole {
                return;
            }
            let outputs = match N {
                1 => apply::<T, N, 2, LONG>(&map, inputs),
                2 => apply::<T, N, 4, LONG>(&map, inputs),
                _ => apply::<T, N, 8, LONG>(&map, inputs),
            };
            for (turn, &lanes) in outputs.iter().enumerate() {
                if first + turn * step < whole {
                    store(&map, first + turn * step, lanes);
                }
            }
        }
    }
}
