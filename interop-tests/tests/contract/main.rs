//! What the simulator promises: that it answers as the real driver does, and that it catches each kind of misuse.
//!
//! Nothing here uses the product.

/// Checks one observation and carries on, so that a single run on a GPU shows every difference.
macro_rules! expect {
    ($observed:expr, $expected:pat) => {
        match $observed {
            $expected => {}
            observed => {
                println!("line {}: {} is {observed:?}, not {}", line!(), stringify!($observed), stringify!($expected));
                crate::DIFFERED.set(true);
            }
        }
    };
}

mod agreement;
mod misuse;
mod vendors;

use std::cell::Cell;

use cuda_sim::Config;
use interop_tests::rig::{self, foreign};
use interop_tests::{cases, cu};

thread_local!(static DIFFERED: Cell<bool> = const { Cell::new(false) });

/// Runs `body` with an initialised driver and no context, and fails if any `expect!` in it did.
fn observe(body: impl FnOnce()) {
    rig::simulate(Config::with_devices(2));
    assert!(foreign::has_device(), "no CUDA device");
    body();
    assert!(!DIFFERED.get(), "the driver differs from the contract");
}

/// Makes device 0's primary context current for good, and gives a new stream in it.
fn primary_stream() -> usize {
    // SAFETY: each call writes one handle, or takes the one just made.
    unsafe {
        cu!(cuCtxSetCurrent(cu!(cuDevicePrimaryCtxRetain(_, 0))));
        cu!(cuStreamCreateWithPriority(_, 1, 0))
    }
}

/// Copies values into new memory, which is never freed.
unsafe fn upload<T: Copy>(stream: usize, values: &[T]) -> usize {
    // SAFETY: the caller passes a stream of the current context, and the copy is done before `values` goes.
    unsafe {
        let start = cu!(cuMemAlloc_v2(_, size_of_val(values)));
        cu!(cuMemcpyAsync(start, values.as_ptr(), size_of_val(values), stream));
        cu!(cuStreamSynchronize(stream));
        start
    }
}

unsafe fn download<T: Copy + Default, const N: usize>(stream: usize, start: usize) -> [T; N] {
    let mut values = [T::default(); N];
    // SAFETY: the caller passes a stream of the current context, and the address of that many values.
    unsafe {
        cu!(cuMemcpyAsync(&mut values, start, size_of::<[T; N]>(), stream));
        cu!(cuStreamSynchronize(stream));
    }
    values
}

fn main() -> std::process::ExitCode {
    rig::main(&cases![
        Both agreement::before_initialisation,
        Both agreement::context_stack,
        Both agreement::primary_context,
        Both agreement::reset_of_own_context,
        Both agreement::fork,
        Both agreement::streams_and_events,
        Both agreement::pools,
        Both agreement::pinned_memory,
        Both agreement::two_contexts,
        Both agreement::capture,
        Both vendors::blas,
        Both vendors::solver,
        Both vendors::fft,
        Both vendors::rand,
        Sim misuse::each_kind_is_caught,
        Sim misuse::a_missing_wait_gives_a_wrong_answer,
        Sim misuse::faults_come_on_request,
    ])
}
