//! Where an error goes when no call is left to return it.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;

use super::{Error, ErrorKind, Result};

pub(crate) type Handler = Arc<dyn Fn(Error) + Send + Sync>;

static HANDLER: RwLock<Option<Handler>> = RwLock::new(None);

pub(crate) fn set_default_handler(handler: Handler) {
    let _replaced = HANDLER.write().replace(handler);
}

/// Gives `error` to the process's handler, or else prints it.
#[cold]
pub(crate) fn to_default_handler(error: Error) {
    let handler = HANDLER.read().clone();
    match handler {
        // A panic must not cut short the clean-up that met the error.
        Some(handler) => drop(catch_unwind(AssertUnwindSafe(|| handler(error)))),
        // `eprintln` would panic if standard error were closed.
        None => drop(writeln!(std::io::stderr(), "syclone: unreported error: {error}")),
    }
}

/// For the calls of a drop, and for those that have a second route.
pub(crate) trait OrReport<T> {
    /// The value, or else nothing, with the error given to the process's handler.
    fn or_report(self) -> Option<T>;
}

impl<T> OrReport<T> for Result<T> {
    #[inline]
    fn or_report(self) -> Option<T> {
        self.map_err(report).ok()
    }
}

/// Whether a sticky fault has been returned or reported. Every drop after one meets it again.
static FAULT_IS_KNOWN: AtomicBool = AtomicBool::new(false);

/// Notes an error that is on its way to the caller, and says whether a fault was known before it.
pub(super) fn note(error: &Error) -> bool {
    FAULT_IS_KNOWN.fetch_or(error.kind() == ErrorKind::DeviceFault, Ordering::Relaxed)
}

#[cold]
fn report(error: Error) {
    let is_news = match error.kind() {
        // The handles have died, so there was nothing left to do.
        ErrorKind::ContextReset | ErrorKind::Forked => false,
        // Libraries give a fault as a failure of their own.
        ErrorKind::DeviceFault | ErrorKind::Vendor => !note(&error),
        _ => true,
    };
    if is_news {
        to_default_handler(error);
    }
}
