//! Shares short work between the caller and threads of the pool.
//!
//! A copy, or a pass over a matrix, takes about as long as waking the pool does. So the caller works too and never
//! sleeps, and the pool's threads linger for the next call. Each keeps to the same share, which stays in its cache.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::threads::{is_pool_wanted, pool};
use crate::scalar::Scalar;

const MOST_SHARES: usize = 64;
/// The fewest elements that are worth waking a thread.
const SHARE: usize = 1 << 15;
/// The fewest bytes that are worth a thread which is awake already.
const WARM_SHARE: usize = 48 << 10;
const LINGER: Duration = Duration::from_micros(200);

struct Job<'a> {
    visit: &'a (dyn Fn(usize) + Sync),
    unfinished: AtomicUsize,
    panic: Mutex<Option<Box<dyn std::any::Any + Send>>>,
}

impl Job<'_> {
    fn run(&self, share: usize) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (self.visit)(share))) {
            *self.panic.lock() = Some(panic);
        }
    }
}

/// Where one share is offered, on a cache line of its own.
#[repr(align(128))]
struct Seat {
    /// Whoever takes the job from here runs the share, and then counts it as finished.
    offer: AtomicPtr<Job<'static>>,
    is_attended: AtomicBool,
}

static SEATS: [Seat; MOST_SHARES] =
    [const { Seat { offer: AtomicPtr::new(null_mut()), is_attended: AtomicBool::new(false) } }; _];

/// Spins until `is_over`, but lets other threads have the core now and then, and then asks `gives_up`.
fn spin_until(is_over: impl Fn() -> bool, gives_up: impl Fn() -> bool) -> bool {
    loop {
        for _ in 0..256 {
            if is_over() {
                return true;
            }
            std::hint::spin_loop();
        }
        if gives_up() {
            return false;
        }
        std::thread::yield_now();
    }
}

/// Runs the shares offered at one seat, until none has come for a while.
fn attend(share: usize) {
    let seat = &SEATS[share];
    loop {
        let start = Instant::now();
        if !spin_until(|| !seat.offer.load(Relaxed).is_null(), || is_pool_wanted() || start.elapsed() > LINGER) {
            // The caller runs a share that it offers too late for us.
            return seat.is_attended.store(false, Relaxed);
        }
        let job = seat.offer.swap(null_mut(), Acquire);
        if !job.is_null() {
            // SAFETY: the caller keeps the job alive until this share is counted, which is our last use of it.
            unsafe {
                (*job).run(share);
                (*job).unfinished.fetch_sub(1, Release);
            }
        }
        if is_pool_wanted() {
            return seat.is_attended.store(false, Relaxed);
        }
    }
}

/// Sends a thread to each seat for `shares` that has none. Those threads wake the others, which spares the caller.
#[inline]
pub(super) fn call_up(shares: usize) {
    fn staff(mut seats: Range<usize>) {
        let Some(first) = seats.find(|&seat| !SEATS[seat].is_attended.swap(true, Relaxed)) else { return };
        let Some(pool) = pool() else { return };
        pool.spawn(move || {
            let middle = seats.start.midpoint(seats.end);
            staff(seats.start..middle);
            staff(middle..seats.end);
            attend(first);
        });
    }
    if shares > 1 {
        staff(1..shares);
    }
}

/// As many of `shares` as there are threads for.
#[inline]
pub(super) fn at_most(shares: usize) -> usize {
    if shares < 2 { 1 } else { pool().map_or(1, |pool| pool.current_num_threads().min(shares).min(MOST_SHARES)) }
}

/// Into how many shares a pass over this many elements is best cut, for threads that are awake already.
#[inline]
pub(super) fn warm_shares_for<T>(elements: usize) -> usize {
    at_most(elements.saturating_mul(size_of::<T>()) / WARM_SHARE)
}

/// Whether a pass should call on other threads: it repays waking them, or calls are following one another closely.
pub(super) fn is_worth_sharing(elements: usize) -> bool {
    static LAST_CALL: Mutex<Option<Instant>> = Mutex::new(None);
    elements >= 2 * SHARE || LAST_CALL.lock().replace(Instant::now()).is_some_and(|last| last.elapsed() < LINGER)
}

/// Into how many shares a pass is best cut now. Its result must not depend on the number.
#[inline]
pub(super) fn shares_for<T>(elements: usize) -> usize {
    Some(warm_shares_for::<T>(elements)).filter(|&shares| shares > 1 && is_worth_sharing(elements)).unwrap_or(1)
}

/// Calls `visit` once with each index below `shares`, which is at least 1 and at most [`MOST_SHARES`].
pub(super) fn each_share(shares: usize, visit: &(dyn Fn(usize) + Sync)) {
    let job = Job { visit, unfinished: AtomicUsize::new(shares - 1), panic: Mutex::new(None) };
    let offer = (&raw const job).cast_mut().cast::<Job<'static>>();
    // Bits for the seats that had another caller's offer.
    let mut refused = 0u64;
    for (share, seat) in SEATS.iter().enumerate().take(shares).skip(1) {
        refused |= u64::from(seat.offer.compare_exchange(null_mut(), offer, Release, Relaxed).is_err()) << share;
    }
    call_up(shares);
    job.run(0);
    // The last to be called up are the likeliest not to have come.
    for (share, seat) in SEATS.iter().enumerate().take(shares).skip(1).rev() {
        if refused >> share & 1 == 1 || seat.offer.compare_exchange(offer, null_mut(), Relaxed, Relaxed).is_ok() {
            job.run(share);
            job.unfinished.fetch_sub(1, Relaxed);
        }
    }
    spin_until(|| job.unfinished.load(Acquire) == 0, || false);
    if let Some(panic) = job.panic.into_inner() {
        resume_unwind(panic);
    }
}

/// Calls `visit(index, pieces)` with each index below a number of pieces of its own choice, for work on `elements`.
///
/// A thread does the pieces of its own share first. Then it helps with the others', so that one which has lost its
/// core holds up little.
#[inline]
pub(super) fn each_piece(elements: usize, shares: usize, visit: impl Fn(usize, usize) + Sync) {
    #[repr(align(128))]
    struct Taken(AtomicUsize);

    fn spread(each: usize, shares: usize, visit: &(dyn Fn(usize, usize) + Sync)) {
        if each == 1 {
            return each_share(shares, &|share| visit(share, shares));
        }
        let taken = [const { Taken(AtomicUsize::new(0)) }; MOST_SHARES];
        each_share(shares, &|own| {
            for share in (own..shares).chain(0..own) {
                let next = |piece| (piece < each).then_some(piece + 1);
                while let Ok(piece) = taken[share].0.try_update(Relaxed, Relaxed, next) {
                    visit(share * each + piece, shares * each);
                }
            }
        });
    }
    if shares == 1 { visit(0, 1) } else { spread((2 * elements / (shares * SHARE)).clamp(1, 8), shares, &visit) }
}

/// One of `shares` nearly equal parts of `0..count`.
pub(super) fn part(count: usize, share: usize, shares: usize) -> Range<usize> {
    let step = count.div_ceil(shares).next_multiple_of(16);
    count.min(share * step)..count.min((share + 1) * step)
}

/// Calls `visit` on parts of `0..count` that together cover it, on several threads if that pays.
#[inline]
pub(super) fn in_shares<T>(count: usize, visit: impl Fn(Range<usize>) + Sync) {
    each_piece(count, shares_for::<T>(count), |piece, pieces| {
        visit(if pieces == 1 { 0..count } else { part(count, piece, pieces) })
    });
}

/// The sum of `part` over parts of `0..count`. The parts and their order do not depend on the number of threads.
#[inline]
pub(super) fn sum_of_parts<T: Scalar>(count: usize, part: &(dyn Fn(Range<usize>) -> T + Sync)) -> T {
    fn in_parts<T: Scalar>(count: usize, parts: usize, part: &(dyn Fn(Range<usize>) -> T + Sync)) -> T {
        let (sums, shares) = ([(); MOST_SHARES].map(|()| Mutex::new(T::zero())), shares_for::<T>(count).min(parts));
        each_share(shares, &|share| {
            let own = share * parts / shares..(share + 1) * parts / shares;
            own.for_each(|index| *sums[index].lock() = part(self::part(count, index, parts)));
        });
        sums.into_iter().fold(T::zero(), |total, sum| total + sum.into_inner())
    }
    match count * size_of::<T>() / WARM_SHARE {
        ..2 => part(0..count),
        // A power of two divides evenly among most numbers of threads.
        parts => in_parts(count, 1 << parts.min(MOST_SHARES).ilog2(), part),
    }
}

#[test]
fn callers_at_once_each_get_every_share_once() {
    let caller = || {
        for shares in (0..2000).map(|round| 2 + round % 7) {
            let counts = [const { AtomicUsize::new(0) }; 8];
            each_share(shares, &|share| _ = counts[share].fetch_add(1, Relaxed));
            assert_eq!(counts.map(AtomicUsize::into_inner), std::array::from_fn(|share| usize::from(share < shares)));
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(caller)));
    assert!(catch_unwind(|| each_share(2, &|share| assert_eq!(share, 0))).is_err());
}
