use std::cell::RefCell;

use crate::block::run_grid;
use crate::kernels::copy::{Axis, Transpose};
use crate::kernels::rng::{Bits, Draw, Engine, Mcg31, Mcg59, Mrg32k3a, Philox, Stream};
use crate::kernels::thread::{Kernel, Thread};
use crate::{Entry, Grid};

fn launch<K: Kernel>(name: &str, kernel: K) {
    let entry = Entry::find(name).unwrap();
    assert_eq!(entry.parameter_bytes, size_of::<K>());
    // SAFETY: each test names the entry point of its `K`, and keeps the memory alive.
    unsafe { entry.launch(kernel.grid(), (&raw const kernel).cast()) }
}

#[test]
fn warps_exchange_values() {
    let results = RefCell::new(Vec::new());
    run_grid(Grid { blocks: 1, threads: 64, shared_bytes: 0 }, &|thread| {
        let mut sum = f64::from(thread.index());
        for distance in [1, 2, 4, 8, 16] {
            // SAFETY: an `f64` has no padding.
            sum += unsafe { thread.shuffle(sum, thread.lane() ^ distance) };
        }
        let votes = thread.ballot(thread.index() % 33 == 0);
        results.borrow_mut().push((sum, votes));
    });
    assert_eq!(results.into_inner(), [[(496.0, 1); 32], [(1520.0, 2); 32]].concat());
}

#[test]
#[should_panic = "deadlock"]
fn a_split_warp_is_reported() {
    run_grid(Grid::covering(1), &|thread| if thread.lane() < 7 { thread.barrier() } else { thread.warp_barrier() });
}

#[test]
fn a_transpose_goes_through_shared_memory() {
    let from: Vec<u32> = (0..45 * 70).collect();
    let mut to = vec![0; from.len()];
    let (read, write) = (Axis { len: 70, from: 1, to: 45 }, Axis { len: 45, from: 70, to: 1 });
    let outer = [Axis { len: 1, from: 0, to: 0 }; 2];
    launch("transpose_4", Transpose { from: from.as_ptr(), to: to.as_mut_ptr(), read, write, outer });
    assert!(to.iter().zip(0..).all(|(&value, index)| value == index % 45 * 70 + index / 45));
}

/// Draws in two launches, and compares with the engine stepped in order and with the start of oneMKL's stream.
fn check_engine<E: Engine>(entry: &str, known: &[u64]) {
    let mut stream = Stream { engine: E::seeded(777), readers: 0 };
    let mut drawn = vec![E::Word::default(); 300_001];
    let (head, tail) = drawn.split_at_mut(3);
    for part in [head, tail] {
        let len = part.len() as u64;
        launch(entry, Draw::<E, _>::new(&raw mut stream, part.as_mut_ptr(), len, 1, Bits).unwrap());
    }
    let mut stepped = drawn.clone();
    stepped.fill(E::Word::default());
    E::seeded(777).fill(&mut stepped);
    let [drawn, stepped] = [drawn, stepped].map(|words| words.into_iter().map(Into::into).collect::<Vec<u64>>());
    assert_eq!(&drawn[..known.len()], known);
    assert!(drawn == stepped);
}

#[test]
fn the_grid_draws_each_stream_in_order() {
    check_engine::<Philox>("philox_bits", &[0x5a5c541a, 0xad10854d, 0x1ad111e2, 0xde3a6707, 0x676f1ff9]);
    check_engine::<Mrg32k3a>("mrg32k3a_bits", &[3667300632, 2387489380, 947785162, 756694872]);
    check_engine::<Mcg31>("mcg31_bits", &[777, 1623731897, 122013061, 1835179501]);
    check_engine::<Mcg59>("mcg59_bits", &[777, 235333957822180581, 467721439593387857]);
}
