//! An entry point for each kernel of the module that `--cfg` names.

#![no_std]
#![feature(abi_ptx, asm_experimental_arch, core_float_math, link_llvm_intrinsics, stdarch_nvptx)]

#[path = "../../../src/kernels/mod.rs"]
mod kernels;

use core::arch::{asm, global_asm, nvptx};

use kernels::thread::{Kernel, Thread};
use kernels::*;

macro_rules! entry_points {
    ($($module:ident in $($family:ident),+ { $($entry:ident: $parameters:ty,)+ })+) => {$($(
        #[cfg($module)]
        #[unsafe(no_mangle)]
        pub unsafe extern "ptx-kernel" fn $entry(parameters: $parameters) {
            unsafe {
                // Where the device can launch a kernel early, the loader puts the wait for the one before it here.
                asm!("/*wait*/");
                parameters.run(&Gpu)
            }
        }
    )+)+};
}

with_kernel_list!(entry_points);

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { nvptx::trap() }
}

global_asm!(".extern .shared .align 16 .b8 block_memory[];");

unsafe extern "llvm-intrinsic" {
    #[link_name = "llvm.nvvm.isspacep.shared"]
    fn is_shared(address: *mut u8) -> bool;
}

struct Gpu;

impl Thread for Gpu {
    #[inline(always)]
    fn index(&self) -> u32 {
        unsafe { nvptx::_thread_idx_x() as u32 }
    }

    #[inline(always)]
    fn block_size(&self) -> u32 {
        unsafe { nvptx::_block_dim_x() as u32 }
    }

    #[inline(always)]
    fn block(&self) -> u32 {
        unsafe { nvptx::_block_idx_x() as u32 }
    }

    #[inline(always)]
    fn blocks(&self) -> u32 {
        unsafe { nvptx::_grid_dim_x() as u32 }
    }

    #[inline(always)]
    fn shuffle_word(&self, word: u32, lane: u32) -> u32 {
        let theirs;
        unsafe {
            asm!("shfl.sync.idx.b32 {}, {}, {}, 31, -1;", out(reg32) theirs, in(reg32) word, in(reg32) lane, options(nomem));
        }
        theirs
    }

    #[inline(always)]
    fn ballot(&self, vote: bool) -> u32 {
        let votes;
        unsafe {
            asm!(
                "{{ .reg .pred vote; setp.ne.u32 vote, {1}, 0; vote.sync.ballot.b32 {0}, vote, -1; }}",
                out(reg32) votes,
                in(reg32) u32::from(vote),
                options(nomem),
            );
        }
        votes
    }

    #[inline(always)]
    fn warp_barrier(&self) {
        unsafe { asm!("bar.warp.sync -1;") }
    }

    #[inline(always)]
    fn barrier(&self) {
        unsafe { nvptx::_syncthreads() }
    }

    #[inline(always)]
    fn shared<T>(&self) -> *mut T {
        let address;
        unsafe { asm!("cvta.shared.u64 {}, block_memory;", out(reg64) address, options(pure, nomem)) };
        // Told this, the compiler uses the instructions for shared memory, which are faster than those for any address.
        // It forgets a fact that has no other use, so the comment uses it.
        unsafe {
            let fact = is_shared(address);
            asm!("// {}", in(reg32) u32::from(fact), options(nomem));
            core::hint::assert_unchecked(fact);
        }
        address.cast()
    }

    #[inline(always)]
    fn fence(&self) {
        unsafe { asm!("membar.gl;") }
    }

    #[inline(always)]
    unsafe fn count(&self, counter: *mut u32, last: u32) -> u32 {
        let earlier;
        unsafe { asm!("atom.inc.u32 {}, [{}], {};", out(reg32) earlier, in(reg64) counter, in(reg32) last) };
        earlier
    }
}
