//! Neighbouring elements that move in one instruction.

/// The most that one instruction moves, and the alignment that it needs.
pub const BYTES: usize = 16;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Whole<V>(V);

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Half<V>(V);

#[derive(Clone, Copy)]
#[repr(C, align(4))]
struct Quarter<V>(V);

/// # Safety
///
/// The elements exist, make 4, 8 or 16 bytes without padding, and are aligned to that.
#[inline(always)]
pub unsafe fn load<T: Copy, const N: usize>(from: *const T) -> [T; N] {
    // SAFETY: the caller's promise.
    unsafe {
        match size_of::<[T; N]>() {
            BYTES => (*from.cast::<Whole<[T; N]>>()).0,
            8 => (*from.cast::<Half<[T; N]>>()).0,
            _ => (*from.cast::<Quarter<[T; N]>>()).0,
        }
    }
}

/// # Safety
///
/// As for [`load`], and the elements are this thread's alone.
#[inline(always)]
pub unsafe fn store<T: Copy, const N: usize>(to: *mut T, lanes: [T; N]) {
    // SAFETY: the caller's promise.
    unsafe {
        match size_of::<[T; N]>() {
            BYTES => *to.cast() = Whole(lanes),
            8 => *to.cast() = Half(lanes),
            _ => *to.cast() = Quarter(lanes),
        }
    }
}

/// Starts bringing what `from` points to into the GPU's shared cache.
///
/// # Safety
///
/// `from` is readable global memory.
#[inline(always)]
pub unsafe fn prefetch<T>(from: *const T) {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: the caller's promise.
    unsafe {
        core::arch::asm!("prefetch.global.L2 [{}];", in(reg64) from, options(nostack, readonly));
    }
    #[cfg(not(target_arch = "nvptx64"))]
    let _ = from;
}
