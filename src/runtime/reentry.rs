//! Knows whether this thread is inside a submission, where it holds locks and so may neither submit nor wait.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use crate::error::{Result, ensure};

type Action = Box<dyn FnOnce() + Send>;

/// This has no destructor, so it keeps working while other thread-locals are being dropped.
struct State {
    inside: Cell<bool>,
    deferred: ManuallyDrop<RefCell<Vec<Action>>>,
}

thread_local! {
    static STATE: State = const {
        State { inside: Cell::new(false), deferred: ManuallyDrop::new(RefCell::new(Vec::new())) }
    };
}

#[inline]
pub(super) fn is_inside() -> bool {
    STATE.with(|state| state.inside.get())
}

#[inline]
pub(crate) fn refuse_if_inside() -> Result<()> {
    ensure!(
        !is_inside(),
        InvalidState,
        "submitting and waiting are not allowed inside a native command or a host task"
    );
    Ok(())
}

/// Marks this thread as inside. Dropping it runs what was deferred meanwhile.
pub(super) struct Inside(());

impl Inside {
    #[inline]
    pub fn enter() -> Result<Self> {
        refuse_if_inside()?;
        STATE.with(|state| state.inside.set(true));
        Ok(Self(()))
    }

    /// Ends this, and leaves running what was deferred to the caller.
    pub fn into_deferred(self) -> Vec<Action> {
        STATE.with(|state| state.deferred.take())
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        STATE.with(|state| {
            state.inside.set(false);
            if !state.deferred.borrow().is_empty() {
                run_deferred(state);
            }
        });
    }
}

#[cold]
fn run_deferred(state: &State) {
    state.deferred.take().into_iter().for_each(|action| action());
}

/// Runs `action` now, or if this thread is inside a submission, when that ends.
pub(super) fn now_or_after(action: impl FnOnce() + Send + 'static) {
    if is_inside() {
        STATE.with(|state| state.deferred.borrow_mut().push(Box::new(action)));
    } else {
        action();
    }
}
