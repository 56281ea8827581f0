//! Finds failures, and writes them where the host can read them.

use super::super::each::Items;
use super::super::number::Number;

/// Why a member failed. Its code holds this above a 0-based pivot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Cause {
    Singular = 1,
    NotPositiveDefinite,
    NoConvergence,
    NotFinite,
}

impl Cause {
    const SHIFT: u32 = 28;

    pub fn decode(code: u32) -> (Self, usize) {
        let cause = match code >> Self::SHIFT {
            1 => Self::Singular,
            2 => Self::NotPositiveDefinite,
            3 => Self::NoConvergence,
            _ => Self::NotFinite,
        };
        (cause, (code % (1 << Self::SHIFT)) as usize)
    }
}

/// A code for each member, and a flag for all of them. They start at zero, and success never touches them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sink {
    pub flag: *mut u32,
    pub codes: *mut u32,
}

impl Sink {
    /// Records a failure, unless the member has one already.
    ///
    /// # Safety
    ///
    /// The pointers are valid, and the member exists.
    #[inline(always)]
    pub unsafe fn fail(&self, member: usize, cause: Cause, pivot: usize) {
        let new = (cause as u32) << Cause::SHIFT | (pivot as u32 % (1 << Cause::SHIFT));
        // SAFETY: the caller's promise. Threads of a GPU that meet here write equal words.
        #[cfg(target_arch = "nvptx64")]
        unsafe {
            if self.codes.add(member).read_volatile() == 0 {
                self.codes.add(member).write_volatile(new);
            }
            self.flag.write_volatile(1);
        }
        // SAFETY: the caller's promise.
        #[cfg(not(target_arch = "nvptx64"))]
        unsafe {
            use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
            let _ = AtomicU32::from_ptr(self.codes.add(member)).compare_exchange(0, new, SeqCst, SeqCst);
            AtomicU32::from_ptr(self.flag).store(1, SeqCst);
        }
    }
}

/// Passes on LAPACK's `info`, one for each member.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Report {
    pub sink: Sink,
    pub info: *const i32,
    pub members: usize,
    pub cause: Cause,
}

impl Items for Report {
    fn count(&self) -> u64 {
        self.members as u64
    }

    #[inline(always)]
    unsafe fn item(&self, member: usize) {
        // SAFETY: the member exists.
        unsafe {
            let info = *self.info.add(member);
            if info != 0 {
                self.sink.fail(member, self.cause, info.unsigned_abs() as usize - 1);
            }
        }
    }
}

/// Reports the first element of each member's diagonal that is zero, or for any cause but `Singular`, a NaN.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CheckDiagonal<T> {
    pub sink: Sink,
    pub a: *const T,
    pub len: usize,
    pub stride: usize,
    pub step: usize,
    pub members: usize,
    pub cause: Cause,
}

impl<T: Number> Items for CheckDiagonal<T> {
    fn count(&self) -> u64 {
        self.members as u64
    }

    #[inline(always)]
    unsafe fn item(&self, member: usize) {
        // SAFETY: the member and its diagonal exist.
        unsafe {
            // Without an early exit, the reads overlap.
            let is_bad = |i: usize| {
                let element = *self.a.add(member * self.step + i * self.stride);
                if self.cause == Cause::Singular { element == T::ZERO } else { element.has_nan() }
            };
            let first = (0..self.len).rev().fold(self.len, |first, i| if is_bad(i) { i } else { first });
            if first < self.len {
                self.sink.fail(member, self.cause, first);
            }
        }
    }
}

/// Reports NaNs and infinities in a packed matrix and sets them to zero, so that an iteration on it ends.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Screen<T> {
    pub sink: Sink,
    pub a: *mut T,
    pub len: usize,
}

impl<T: Number> Items for Screen<T> {
    fn count(&self) -> u64 {
        self.len as u64
    }

    #[inline(always)]
    unsafe fn item(&self, index: usize) {
        // SAFETY: the element exists, and belongs to this item.
        unsafe {
            if (*self.a.add(index) * T::ZERO).has_nan() {
                *self.a.add(index) = T::ZERO;
                self.sink.fail(0, Cause::NotFinite, 0);
            }
        }
    }
}
