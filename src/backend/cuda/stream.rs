//! CUDA streams.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{CUstream, CUstream_flags, CUstream_st};

use super::library::call;
use super::spares::Spares;
use super::{Context, Event, Raw, event};
use crate::backend::{self, Owner, Priority, QueueOptions, WaitMode};
use crate::error::{Result, ensure};
use crate::op::{Outcome, Region};

pub(crate) struct Stream {
    pub context: Arc<Context>,
    raw: Raw<CUstream_st>,
    wait_mode: WaitMode,
    /// What keeps a borrowed stream alive.
    lender: Option<Owner>,
    /// Whether the stream is ours to destroy.
    owned: AtomicBool,
    /// Whether memory was freed on it since the pool last waited for it.
    pub(super) has_frees: AtomicBool,
    pub(super) spares: Spares,
}

/// Creates a stream in the current context that does not synchronise with the legacy default stream.
pub(super) fn create(priority: Priority) -> Result<CUstream> {
    let (mut raw, mut least, mut greatest) = (null_mut(), 0, 0);
    // SAFETY: each pointer is a valid place for its result.
    unsafe {
        if priority == Priority::High {
            call!(driver::cuCtxGetStreamPriorityRange(&mut least, &mut greatest))?;
        }
        call!(driver::cuStreamCreateWithPriority(&mut raw, CUstream_flags::CU_STREAM_NON_BLOCKING as u32, greatest))?;
    }
    Ok(raw)
}

impl Stream {
    /// The legacy default stream, which the null stream also names.
    pub const LEGACY: CUstream = std::ptr::without_provenance_mut(1);
    /// A different stream on each thread.
    pub const PER_THREAD: CUstream = std::ptr::without_provenance_mut(2);

    fn wrap(context: Arc<Context>, raw: CUstream, options: QueueOptions, lender: Option<Owner>) -> Arc<Self> {
        let stream = Arc::new(Self {
            context,
            raw: Raw(raw),
            wait_mode: options.wait_mode,
            owned: AtomicBool::new(lender.is_none()),
            lender,
            has_frees: AtomicBool::new(false),
            spares: Spares::default(),
        });
        stream.context.pool.watch(&stream);
        stream
    }

    pub fn create(context: Arc<Context>, options: QueueOptions) -> Result<Arc<Self>> {
        let raw = context.run(|| create(options.priority))?;
        Ok(Self::wrap(context, raw, options, None))
    }

    /// # Safety
    ///
    /// `raw` is a stream, but not the per-thread one. It lives until `lender` drops, or without one is given to us.
    pub unsafe fn from_raw(
        context: Arc<Context>,
        raw: CUstream,
        options: QueueOptions,
        lender: Option<Owner>,
    ) -> Result<Arc<Self>> {
        let mut home = null_mut();
        // SAFETY: the caller vouches for `raw`, and `home` is a valid place for the result.
        context.run(|| unsafe { call!(driver::cuStreamGetCtx(raw, &mut home)) })?;
        ensure!(home == context.raw(), WrongDevice, "the stream is not in the context of {}", context.info);
        Ok(Self::wrap(context, raw, options, lender))
    }

    #[inline]
    pub fn raw(&self) -> CUstream {
        self.raw.get()
    }

    /// Leaves destroying the stream to someone else.
    pub fn disown(&self) {
        self.owned.store(false, Ordering::Relaxed);
        // From here on the pool must not wait for it.
        self.has_frees.store(false, Ordering::Relaxed);
    }

    /// Fails if other code is capturing `raw` into a graph, which would replay our work without its tracking.
    ///
    /// # Safety
    ///
    /// `raw` is a live stream of the current context.
    pub(super) unsafe fn refuse_if_captured(raw: CUstream) -> Result<()> {
        let mut capture = 0u32;
        // SAFETY: the caller's promise; the status is a 32-bit enum, read as an integer.
        unsafe { call!(driver::cuStreamIsCapturing(raw, (&raw mut capture).cast())) }?;
        ensure!(capture == 0, InvalidState, "other code is capturing the borrowed stream; use Graph::record instead");
        Ok(())
    }

    /// The sticky fault behind a library's vague failure, if there is one.
    pub(super) fn fault(&self) -> Result<()> {
        // SAFETY: the stream is live, since its context is.
        self.context.run(|| event::is_ready(unsafe { call!(status driver::cuStreamQuery(self.raw())) }?).map(drop))
    }
}

impl backend::Stream for Stream {
    fn is_borrowed(&self) -> bool {
        self.lender.is_some()
    }

    fn record(&self, timed: bool, reuse: Option<Arc<dyn backend::Event>>) -> Result<Arc<dyn backend::Event>> {
        self.context.run(|| {
            let event = match reuse {
                Some(event) => event,
                None => Arc::new(Event::new(&self.context, timed, self.wait_mode)?),
            };
            // SAFETY: the event was made for this stream, whose context is current.
            unsafe { super::ours::<Event>(&*event)?.record_on(self.raw()) }?;
            Ok(event)
        })
    }

    fn wait_for(&self, event: &dyn backend::Event) -> Result<Outcome> {
        let Some(event) = (event as &dyn Any).downcast_ref::<Event>() else { return Ok(Outcome::Declined) };
        let _scope = self.context.enter()?;
        // SAFETY: the stream is live, and its context is current.
        unsafe { event.hold_back(self.raw(), &self.context) }?;
        Ok(Outcome::Done)
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live, since its context is.
        self.context.run(|| unsafe { call!(driver::cuStreamSynchronize(self.raw())) })
    }

    fn take_spare(&self, bytes: usize) -> Result<Option<Region>> {
        self.context.run(|| Ok(self.spares.take(bytes, &self.context.pool.spare_bytes)))
    }

    fn keep_spare(&self, region: Region) -> bool {
        self.spares.keep_if_room(region, &self.context.pool.spare_bytes)
    }

    fn notify(&self, function: extern "C" fn(*mut c_void), token: usize) -> Result<()> {
        let function: Option<unsafe extern "C" fn(*mut c_void)> = Some(function);
        let token = std::ptr::without_provenance_mut(token);
        // SAFETY: the stream is live, and the function is safe to call with any argument.
        self.context.run(|| unsafe { call!(driver::cuLaunchHostFunc(self.raw(), function, token)) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.context.free_spares(self);
        if *self.owned.get_mut() {
            // SAFETY: the stream is ours. The driver finishes its pending work first, without blocking us.
            self.context.release(|| unsafe { call!(driver::cuStreamDestroy_v2(self.raw())) });
        }
    }
}
