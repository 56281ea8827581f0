//! One life of a CUDA context, with what is cached in it.

use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{CUcontext, CUctx_st, CUdevice};

use super::handles::Retired;
use super::kernel::Kernels;
use super::library::call;
use super::pool::Pool;
use super::scope::{self, Identity, Scope};
use super::{Executor, Raw, Stream, after_recordings, discovery, memory, ours};
use crate::backend::{self, Caller, ComputeMode, ContextKind, DeviceInfo, Memory, MemoryKind, Owner, QueueOptions};
use crate::error::{Error, ErrorKind, OrReport, Result, ensure, error};
use crate::op::Region;
use crate::op::fft::{Needs, Transform};
use crate::op::rng::Curand;

/// Our claim on a context, given up on drop.
enum Claim {
    Retained(CUdevice),
    Created(Raw<CUctx_st>),
    Borrowed { _owner: Owner },
}

impl Drop for Claim {
    fn drop(&mut self) {
        if discovery::refuse_if_forked().is_err() {
            return;
        }
        // SAFETY: this is our own retain or our own context, and everything in it has been released.
        unsafe {
            match self {
                Self::Retained(device) => call!(driver::cuDevicePrimaryCtxRelease_v2(*device)),
                Self::Created(raw) => call!(driver::cuCtxDestroy_v2(raw.get())),
                Self::Borrowed { .. } => Ok(()),
            }
        }
        .or_report();
    }
}

pub(crate) struct Context {
    pub(super) info: Arc<DeviceInfo>,
    pub(super) device: CUdevice,
    identity: Identity,
    /// Set once a reset has been seen, after which the handle is never passed on again.
    reset: AtomicBool,
    /// The first sticky fault.
    fault: OnceLock<Error>,
    pub(super) pool: Pool,
    pub(super) retired: Retired,
    pub(super) kernels: Kernels,
    claim: Option<Claim>,
}

impl Context {
    /// Retains the primary context or creates a private one, as `info` says.
    pub(super) fn create(info: Arc<DeviceInfo>) -> Result<Self> {
        let prohibited = info.compute_mode == ComputeMode::Prohibited;
        ensure!(!prohibited, DeviceUnavailable, "{info} is prohibited by its compute mode");
        let device = discovery::handle(info.index)?;
        let mut raw: CUcontext = null_mut();
        // SAFETY: `raw` is a valid place for the result. `cuCtxCreate_v2` takes flags and a device.
        let claim = unsafe {
            if info.context == ContextKind::Private {
                call!(undeclared driver::cuCtxCreate_v2(&raw mut raw, 0u32, device)).map(|()| {
                    scope::pop();
                    Claim::Created(Raw(raw))
                })
            } else {
                call!(driver::cuDevicePrimaryCtxRetain(&mut raw, device)).map(|()| Claim::Retained(device))
            }
        };
        let claim = claim.map_err(|error| match (error.kind(), info.compute_mode) {
            (ErrorKind::DeviceUnavailable, ComputeMode::Exclusive) => {
                error!(DeviceUnavailable, "{info} is in exclusive mode and already taken: {error}")
            }
            _ => error,
        })?;
        Self::new(info, device, raw, claim)
    }

    /// # Safety
    ///
    /// `raw` is a context of that GPU, which lives until `owner` drops.
    pub(super) unsafe fn borrowed(info: Arc<DeviceInfo>, raw: CUcontext, owner: Owner) -> Result<Self> {
        let device = discovery::handle(info.index)?;
        Self::new(info, device, raw, Claim::Borrowed { _owner: owner })
    }

    fn new(info: Arc<DeviceInfo>, device: CUdevice, raw: CUcontext, claim: Claim) -> Result<Self> {
        let mut id = 0;
        // SAFETY: `claim` keeps `raw` live, and `id` is a valid place for the result.
        unsafe { call!(driver::cuCtxGetId(raw, &mut id)) }?;
        let is_default = info.index == 0 && info.context == ContextKind::Primary;
        Ok(Self {
            kernels: Kernels::new(info.compute_capability),
            info,
            device,
            identity: Identity { raw: Raw(raw), id, default_of: is_default.then_some(device) },
            reset: AtomicBool::new(false),
            fault: OnceLock::new(),
            pool: Pool::default(),
            retired: Retired::default(),
            claim: Some(claim),
        })
    }

    #[inline]
    pub fn raw(&self) -> CUcontext {
        self.identity.raw.get()
    }

    #[inline]
    fn refuse_if_reset(&self) -> Result<()> {
        if self.reset.load(Ordering::Relaxed) { Err(scope::was_reset()) } else { Ok(()) }
    }

    #[inline(always)]
    fn refuse_if_faulted(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(Self::kept(fault)))
    }

    #[cold]
    fn kept(fault: &Error) -> Error {
        fault.clone()
    }

    /// Remembers an error that ends this context's life, and gives the one to report.
    #[cold]
    fn note(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::DeviceFault => self.fault.get_or_init(|| error).clone(),
            ErrorKind::ContextReset => {
                self.reset.store(true, Ordering::Relaxed);
                error
            }
            _ => error,
        }
    }

    #[inline(always)]
    pub fn enter(&self) -> Result<Scope> {
        self.refuse_if_reset()?;
        // The id comes before the fault, because a reset clears a fault.
        let scope = Scope::enter(&self.identity).map_err(|error| self.note(error))?;
        self.refuse_if_faulted()?;
        Ok(scope)
    }

    /// Runs calls on this context's own objects in a scope, and keeps the fault that they report, if any.
    #[inline]
    pub fn run<R>(&self, body: impl FnOnce() -> Result<R>) -> Result<R> {
        let _scope = self.enter()?;
        body().map_err(|error| if error.kind() == ErrorKind::DeviceFault { self.note(error) } else { error })
    }

    /// Runs code that may switch contexts: a user's closure, or making or destroying a plan or a handle.
    #[inline]
    pub fn run_guarded<R>(&self, body: impl FnOnce() -> Result<R>) -> Result<R> {
        self.refuse_if_reset()?;
        Scope::guarded(&self.identity, || {
            self.refuse_if_faulted()?;
            body()
        })
    }

    /// Frees something, even after a fault. After a reset or a fork the handle is dead, and `body` is not run.
    pub fn release(&self, body: impl FnOnce() -> Result<()>) {
        if self.refuse_if_reset().is_ok() {
            Scope::release(&self.identity, body).or_report();
        }
    }

    /// Returns memory to the pool once `after` have happened, whatever has become of the context.
    pub(super) fn free_pooled(&self, region: Region, stream: Option<&Stream>, after: &[Arc<dyn backend::Event>]) {
        self.give_back(&[region], after, || self.pool.free(self, region, stream, after));
    }

    /// Frees what `stream` has kept for reuse.
    pub(super) fn free_spares(&self, stream: &Stream) {
        let spares = self.pool.take_spares(stream);
        if !spares.is_empty() {
            self.give_back(&spares, &[], || {
                spares.iter().for_each(|&spare| Pool::free_in_order(spare, stream));
                Ok(())
            });
        }
    }

    /// Frees `regions` by `free`, or after a reset in the next context.
    fn give_back(&self, regions: &[Region], after: &[Arc<dyn backend::Event>], free: impl FnOnce() -> Result<()>) {
        if was_reset(self.refuse_if_reset().and_then(|()| Scope::release(&self.identity, free))) {
            // Another device may still be copying them.
            after.iter().for_each(|event| _ = event.wait().or_report());
            in_successor(self.claim.as_ref(), || regions.iter().try_for_each(|&one| self.pool.free_after_reset(one)));
        }
    }

    /// As [`release`](Self::release), for what waits on the whole device and so would break an open recording.
    pub fn release_after_recordings(self: &Arc<Self>, body: impl FnOnce() -> Result<()> + Send + 'static) {
        let context = self.clone();
        after_recordings(move || context.release(body));
    }
}

/// Whether a release failed because of a reset. Any other failure is reported.
fn was_reset(released: Result<()>) -> bool {
    let was_reset = released.as_ref().is_err_and(|error| error.kind() == ErrorKind::ContextReset);
    released.or_report();
    was_reset
}

/// Runs `body` in the primary context that follows a reset one. A pool and its memory belong to the device, so they
/// survive the reset, and only a live context can give them back.
#[cold]
fn in_successor(claim: Option<&Claim>, body: impl FnOnce() -> Result<()>) {
    let Some(&Claim::Retained(device)) = claim else { return };
    let (mut raw, mut id) = (null_mut(), 0);
    // SAFETY: each pointer is a valid place for its result, and the claim keeps `raw` live.
    unsafe {
        if call!(driver::cuDevicePrimaryCtxRetain(&mut raw, device)).or_report().is_some() {
            let _claim = Claim::Retained(device);
            call!(driver::cuCtxGetId(raw, &mut id))
                .and_then(|()| Scope::release(&Identity { raw: Raw(raw), id, default_of: None }, body))
                .or_report();
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let (identity, claim) = (self.identity, self.claim.take());
        let identity = Identity { default_of: None, ..identity };
        let (mut pool, kernels) = (std::mem::take(&mut self.pool), std::mem::take(&mut self.kernels));
        // If the context has died, so have these handles.
        let retired = ManuallyDrop::new(std::mem::take(&mut self.retired));
        let alive = self.refuse_if_reset();
        after_recordings(move || {
            let destroy = || {
                ManuallyDrop::into_inner(retired)
                    .destroy(&|destroy| _ = Scope::release(&identity, destroy).or_report());
                kernels.unload();
                pool.destroy();
                Ok(())
            };
            if was_reset(alive.and_then(|()| Scope::release(&identity, destroy))) && pool.exists() {
                in_successor(claim.as_ref(), || pool.destroy_after_reset());
            }
            drop(claim);
        });
    }
}

impl backend::Session for Context {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn within(&self, caller: Caller, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        // `body` may also meet another context's fault, so only `run` on our own objects keeps one.
        match caller {
            Caller::Library => self.enter().and_then(|_scope| body()),
            Caller::User => self.run_guarded(body),
        }
    }

    fn open(self: Arc<Self>, options: QueueOptions) -> Result<Box<dyn backend::Executor>> {
        Ok(Box::new(Executor::new(Stream::create(self, options)?, options)))
    }

    fn allocate(
        self: Arc<Self>,
        kind: MemoryKind,
        bytes: usize,
        stream: Option<&dyn backend::Stream>,
    ) -> Result<Memory> {
        let stream = stream.map(|stream| ours::<Stream>(stream)).transpose()?;
        self.run(|| memory::allocate(&self, kind, bytes, stream))
    }

    fn free(
        &self,
        region: Region,
        stream: Option<&dyn backend::Stream>,
        after: &[Arc<dyn backend::Event>],
    ) -> Result<()> {
        let stream = stream.map(|stream| ours::<Stream>(stream)).transpose()?;
        self.free_pooled(region, stream, after);
        Ok(())
    }

    fn reserved_bytes(&self) -> Result<Option<usize>> {
        self.run(|| self.pool.reserved_bytes().map(Some))
    }

    fn plan_fft(self: Arc<Self>, transform: &Transform) -> Result<(Owner, Needs)> {
        // cuFFT waits for the whole device while it makes some plans.
        let (plan, needs) = super::graph::between_recordings("planning", || super::fft::Plan::new(&self, transform))?;
        Ok((Box::new(plan), needs))
    }

    fn curand_generator(self: Arc<Self>, kind: Curand, offset: u64) -> Result<Arc<dyn std::any::Any + Send + Sync>> {
        Ok(Arc::new(super::rng::Generator::new(&self, kind, offset)?))
    }

    fn trim(&self) -> Result<()> {
        self.run(|| self.pool.trim(self))
    }
}
