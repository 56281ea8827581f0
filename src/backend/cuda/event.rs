//! CUDA events.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{CUevent, CUevent_flags, CUevent_st, CUstream};

use super::library::{Symbol, call};
use super::{Context, Raw, ours, status};
use crate::backend::{self, Owner, WaitMode};
use crate::error::{ErrorKind, Result, ensure};

pub(crate) struct Event {
    pub context: Arc<Context>,
    raw: Raw<CUevent_st>,
    /// What keeps a borrowed event alive. Without one the event is ours to destroy.
    lender: Option<Owner>,
}

/// Creates an event in the current context.
pub(super) fn create(timed: bool, wait_mode: WaitMode) -> Result<CUevent> {
    let timing = if timed { 0 } else { CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
    let sleeping = if wait_mode == WaitMode::Sleep { CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32 } else { 0 };
    let mut raw = std::ptr::null_mut();
    // SAFETY: `raw` is a valid place for the result.
    unsafe { call!(driver::cuEventCreate(&mut raw, timing | sleeping)) }?;
    Ok(raw)
}

/// Reads the status of a query.
pub(super) fn is_ready((code, symbol): (i32, &Symbol)) -> Result<bool> {
    match code {
        0 => Ok(true),
        status::NOT_READY => Ok(false),
        _ => Err(symbol.failure(code)),
    }
}

impl Event {
    pub fn new(context: &Arc<Context>, timed: bool, wait_mode: WaitMode) -> Result<Self> {
        let raw = Raw(context.run(|| create(timed, wait_mode))?);
        Ok(Self { context: context.clone(), raw, lender: None })
    }

    /// # Safety
    ///
    /// `raw` is an event of `context`. It lives until `lender` drops, or without one is given to us.
    pub unsafe fn from_raw(context: Arc<Context>, raw: CUevent, lender: Option<Owner>) -> Self {
        Self { context, raw: Raw(raw), lender }
    }

    pub fn raw(&self) -> CUevent {
        self.raw.get()
    }

    /// The handle for other code, unless its context has died.
    pub fn live_raw(&self) -> Result<CUevent> {
        self.context.run(|| Ok(self.raw()))
    }

    /// Leaves destroying the event to someone else.
    pub fn disown(&mut self) -> Result<()> {
        ensure!(self.lender.is_none(), Unsupported, "the event is only borrowed");
        self.lender = Some(Box::new(()));
        Ok(())
    }

    /// # Safety
    ///
    /// `stream` is a live stream of this event's context, which is current.
    pub unsafe fn record_on(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the caller's promise; the event is live.
        unsafe { call!(driver::cuEventRecord(self.raw(), stream)) }
    }

    /// Makes `stream` wait for this event, which may belong to another context.
    ///
    /// # Safety
    ///
    /// `stream` is a live stream of `context`, which is current.
    pub unsafe fn hold_back(&self, stream: CUstream, context: &Context) -> Result<()> {
        if !std::ptr::eq(&*self.context, context) {
            match self.context.enter() {
                // The reset ended the work, and killed the handle.
                Err(error) if error.kind() == ErrorKind::ContextReset => return Ok(()),
                entered => drop(entered?),
            }
        }
        // SAFETY: the caller's promise, and the event's context was just seen alive.
        unsafe { call!(driver::cuStreamWaitEvent(stream, self.raw(), 0)) }
    }
}

impl backend::Event for Event {
    fn is_complete(&self) -> Result<bool> {
        // SAFETY: the event is live, since its context is.
        self.context.run(|| is_ready(unsafe { call!(status driver::cuEventQuery(self.raw())) }?))
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is live, since its context is.
        self.context.run(|| unsafe { call!(driver::cuEventSynchronize(self.raw())) })
    }

    fn since(&self, start: &dyn backend::Event) -> Result<Duration> {
        let (start, end) = (ours::<Self>(start)?.raw(), self.raw());
        let mut milliseconds = 0f32;
        self.context.run(|| {
            // SAFETY: both events are live in this context. Every 12.x and 13.x driver has the unsuffixed symbol.
            unsafe { call!(undeclared driver::cuEventElapsedTime(&raw mut milliseconds, start, end)) }
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.lender.is_none() {
            // SAFETY: the event is ours. The driver defers destroying one that is still pending.
            self.context.release(|| unsafe { call!(driver::cuEventDestroy_v2(self.raw())) });
        }
    }
}
