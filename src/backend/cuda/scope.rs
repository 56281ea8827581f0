//! Makes a context current for a while, and puts the caller's back.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{CUcontext, CUctx_st, CUdevice};

use super::library::call;
use super::{Raw, discovery, status};
use crate::error::{Error, OrReport, Result, error};

/// One life of a context. A reset keeps the pointer but changes the id.
#[derive(Clone, Copy)]
pub(super) struct Identity {
    pub raw: Raw<CUctx_st>,
    pub id: u64,
    /// Set for device 0's primary context, which stays current on a thread that had none.
    pub default_of: Option<CUdevice>,
}

/// One scope's place in its thread's stack of scopes. Serial numbers rise; 0 means none.
#[derive(Clone, Copy)]
struct Frame {
    serial: u64,
    below: u64,
    pushed: bool,
}

/// This has no destructor, so scopes keep working while other thread-locals are being dropped.
struct Stack {
    top: Cell<u64>,
    last_serial: Cell<u64>,
    /// Contexts that this thread's scopes have pushed and not yet popped.
    pushes: Cell<usize>,
    /// Scopes that ended while one above them was live. The vector is freed whenever it empties.
    ended: ManuallyDrop<RefCell<Vec<Frame>>>,
    has_ended: Cell<bool>,
}

thread_local! {
    static STACK: Stack = const {
        Stack {
            top: Cell::new(0),
            last_serial: Cell::new(0),
            pushes: Cell::new(0),
            ended: ManuallyDrop::new(RefCell::new(Vec::new())),
            has_ended: Cell::new(false),
        }
    };
}

impl Stack {
    #[inline]
    fn unwind(&self, frame: Frame) {
        self.top.set(frame.below);
        if frame.pushed {
            self.pushes.set(self.pushes.get() - 1);
            pop();
        }
    }

    /// Ends `frame` out of order or over scopes that did, and unwinds those that are now on top.
    #[cold]
    fn end_among_others(&self, frame: Frame) {
        let mut ended = self.ended.borrow_mut();
        ended.push(frame);
        ended.sort_unstable_by_key(|frame| frame.serial);
        while let Some(frame) = ended.pop_if(|frame| frame.serial >= self.top.get()) {
            // One above the top was already unwound by force, in `guarded`.
            if frame.serial == self.top.get() {
                self.unwind(frame);
            }
        }
        self.has_ended.set(!ended.is_empty());
        if ended.is_empty() {
            *ended = Vec::new();
        }
    }
}

/// The current context's id, or the driver's status if it has none to give.
#[inline(always)]
pub(super) fn current_id() -> Result<Result<u64, i32>> {
    let mut id = 0;
    // SAFETY: null stands for the current context, and `id` is a valid place for the result.
    let (code, symbol) = unsafe { call!(status driver::cuCtxGetId(null_mut(), &mut id)) }?;
    match code {
        0 => Ok(Ok(id)),
        status::INVALID_CONTEXT | status::CONTEXT_IS_DESTROYED => Ok(Err(code)),
        _ => Err(symbol.failure(code)),
    }
}

fn current() -> Result<CUcontext> {
    let mut context = null_mut();
    // SAFETY: `context` is a valid place for the result.
    unsafe { call!(driver::cuCtxGetCurrent(&mut context)) }?;
    Ok(context)
}

/// Pops the current context. This runs in drops, which cannot return a failure.
pub(super) fn pop() {
    if discovery::refuse_if_forked().is_ok() {
        let mut popped = null_mut();
        // SAFETY: `popped` is a valid place for the result.
        unsafe { call!(driver::cuCtxPopCurrent_v2(&mut popped)) }.or_report();
    }
}

#[cold]
pub(super) fn was_reset() -> Error {
    error!(ContextReset, "other code reset the CUDA context that this object lived in; make a new queue and buffers")
}

/// Keeps a context current on this thread until it drops.
pub(crate) struct Scope {
    frame: Frame,
    not_send: PhantomData<*const ()>,
}

impl Scope {
    /// The caller holds the context alive, by a retain or as its owner.
    #[inline(always)]
    pub(super) fn enter(identity: &Identity) -> Result<Self> {
        discovery::refuse_if_forked()?;
        let found = current_id()?;
        let pushed = found != Ok(identity.id) && Self::switch(identity, found == Err(status::INVALID_CONTEXT))?;
        let frame = STACK.with(|stack| {
            let serial = stack.last_serial.get() + 1;
            stack.last_serial.set(serial);
            if pushed {
                stack.pushes.set(stack.pushes.get() + 1);
            }
            Frame { serial, below: stack.top.replace(serial), pushed }
        });
        Ok(Self { frame, not_send: PhantomData })
    }

    /// Makes the context current, and says whether it has to be popped later.
    #[inline(never)]
    fn switch(identity: &Identity, thread_has_none: bool) -> Result<bool> {
        // SAFETY: the caller of `enter` keeps the handle valid; a reset does not change a primary context's.
        let (code, symbol) = unsafe { call!(status driver::cuCtxPushCurrent_v2(identity.raw.get())) }?;
        match code {
            0 => {}
            status::INVALID_CONTEXT | status::CONTEXT_IS_DESTROYED => return Err(was_reset()),
            _ => return Err(symbol.failure(code)),
        }
        let stays = match current_id() {
            Ok(found) if found != Ok(identity.id) => Err(was_reset()),
            Ok(_) => identity.default_of.filter(|_| thread_has_none).map_or(Ok(false), retain_for_good),
            Err(error) => Err(error),
        };
        stays.map(|stays| !stays).inspect_err(|_| pop())
    }

    /// Runs `body`, which may switch contexts or leave scopes open, and then puts the caller's context back anyway.
    #[inline]
    pub(super) fn guarded<R>(identity: &Identity, body: impl FnOnce() -> Result<R>) -> Result<R> {
        struct Guard<'a> {
            identity: &'a Identity,
            scope: Scope,
            pushes: usize,
        }
        impl Drop for Guard<'_> {
            #[inline]
            fn drop(&mut self) {
                let left_open = STACK.with(|stack| {
                    stack.top.set(self.scope.frame.serial);
                    stack.pushes.replace(self.pushes).saturating_sub(self.pushes)
                });
                (0..left_open).for_each(|_| pop());
                if discovery::refuse_if_forked().is_ok() && current_id().or_report() != Some(Ok(self.identity.id)) {
                    reclaim(self.identity.raw.get()).or_report();
                }
            }
        }
        let scope = Self::enter(identity)?;
        let _guard = Guard { identity, scope, pushes: STACK.with(|stack| stack.pushes.get()) };
        body()
    }

    /// As [`guarded`](Self::guarded), for a release. Nobody can repeat that later, so entering is tried twice.
    pub(super) fn release(identity: &Identity, body: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut body = Some(body);
        let first = Self::guarded(identity, || body.take().map_or(Ok(()), |body| body()));
        let Some(body) = body else { return first };
        first.or_report();
        Self::guarded(identity, body)
    }
}

/// Puts `ours` back on top of the driver's stack after other code has set or pushed another context.
#[cold]
fn reclaim(ours: CUcontext) -> Result<()> {
    // Giving up halfway would lose the caller's context, so each call is tried twice.
    let is_current = || current().or_report().map_or_else(current, Ok).map(|context| context == ours);
    if is_current()? {
        return Ok(());
    }
    pop();
    // If ours is not underneath, the stray context replaced it.
    if !is_current()? {
        // SAFETY: the enclosing scope's caller keeps the handle valid.
        let push = || unsafe { call!(driver::cuCtxPushCurrent_v2(ours)) };
        push().or_report().map_or_else(push, Ok)?;
    }
    Ok(())
}

/// Takes the one retain that is never released, so that a context left current on some thread cannot dangle.
fn retain_for_good(device: CUdevice) -> Result<bool> {
    static RETAINED: AtomicBool = AtomicBool::new(false);
    if !RETAINED.swap(true, Ordering::Relaxed) {
        let mut context = null_mut();
        // SAFETY: `context` is a valid place for the result.
        unsafe { call!(driver::cuDevicePrimaryCtxRetain(&mut context, device)) }
            .inspect_err(|_| RETAINED.store(false, Ordering::Relaxed))?;
    }
    Ok(true)
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        STACK.with(|stack| {
            if stack.top.get() == self.frame.serial && !stack.has_ended.get() {
                stack.unwind(self.frame);
            } else {
                stack.end_among_others(self.frame);
            }
        });
    }
}
