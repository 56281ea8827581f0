//! Library handles, which pass from a dropped queue to a later one.
//!
//! They are slow to create, and destroying one waits for the whole device, so they live as long as their context.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::cublas::sys::{cublasContext, cublasHandle_t};
use cudarc::cusolver::sys::{cusolverDnContext, cusolverDnHandle_t};
use cudarc::cusparse::sys::{cusparseContext, cusparseHandle_t};
use cudarc::driver::sys::{CUevent_st, CUstream};
use parking_lot::Mutex;

use super::library::call;
use super::{Context, Raw, event};
use crate::backend::WaitMode;
use crate::error::{OrReport, Result};

/// Runs one call in a scope that checks the context afterwards.
type Guarded<'a> = &'a dyn Fn(&dyn Fn() -> Result<()>);

/// One handle for each library, made at first use.
#[derive(Default)]
pub(super) struct Handles {
    blas: Option<Raw<cublasContext>>,
    solver: Option<Raw<cusolverDnContext>>,
    sparse: Option<Raw<cusparseContext>>,
}

fn get_or_create<T>(
    slot: &mut Option<Raw<T>>,
    context: &Context,
    create: impl FnOnce(&mut *mut T) -> Result<()>,
) -> Result<*mut T> {
    if let Some(raw) = slot {
        return Ok(raw.get());
    }
    let mut raw = null_mut();
    context.run_guarded(|| create(&mut raw))?;
    *slot = Some(Raw(raw));
    Ok(raw)
}

impl Handles {
    pub fn blas(&mut self, context: &Context) -> Result<cublasHandle_t> {
        // SAFETY: `raw` is a valid place for the result.
        get_or_create(&mut self.blas, context, |raw| unsafe { call!(cublas::cublasCreate_v2(raw)) })
    }

    pub fn solver(&mut self, context: &Context) -> Result<cusolverDnHandle_t> {
        // SAFETY: `raw` is a valid place for the result.
        get_or_create(&mut self.solver, context, |raw| unsafe { call!(cusolver::cusolverDnCreate(raw)) })
    }

    pub fn sparse(&mut self, context: &Context) -> Result<cusparseHandle_t> {
        // SAFETY: `raw` is a valid place for the result.
        get_or_create(&mut self.sparse, context, |raw| unsafe { call!(cusparse::cusparseCreate(raw)) })
    }

    pub fn is_empty(&self) -> bool {
        self.blas.is_none() && self.solver.is_none() && self.sparse.is_none()
    }

    fn destroy(self, guarded: Guarded<'_>) {
        // SAFETY: the handles are ours, and their work is over.
        unsafe {
            self.blas.inspect(|raw| guarded(&|| call!(cublas::cublasDestroy_v2(raw.get()))));
            self.solver.inspect(|raw| guarded(&|| call!(cusolver::cusolverDnDestroy(raw.get()))));
            self.sparse.inspect(|raw| guarded(&|| call!(cusparse::cusparseDestroy(raw.get()))));
        }
    }
}

/// An event at the end of a dropped queue's work. Its context must be current when it drops.
struct Tail(Raw<CUevent_st>);

impl Drop for Tail {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe { call!(driver::cuEventDestroy_v2(self.0.get())) }.or_report();
    }
}

/// What a dropped queue leaves behind.
struct Remains {
    handles: Handles,
    /// `None` once the queue's work is known to be over.
    tail: Option<Arc<Tail>>,
}

impl Remains {
    fn is_idle(&mut self) -> bool {
        self.tail.take_if(|tail| {
            // SAFETY: the event is live.
            unsafe { call!(status driver::cuEventQuery(tail.0.get())) }.and_then(event::is_ready).or_report()
                == Some(true)
        });
        self.tail.is_none()
    }
}

/// The remains of a context's dropped queues. Every method, and dropping it, needs that context to be current.
#[derive(Default)]
pub(super) struct Retired(Mutex<Vec<Remains>>);

impl Retired {
    /// # Safety
    ///
    /// `stream` is live, and carries all of the handles' unfinished work.
    pub unsafe fn add(&self, handles: Handles, stream: CUstream) {
        let tail = event::create(false, WaitMode::Spin).and_then(|raw| {
            let tail = Tail(Raw(raw));
            // SAFETY: the caller's promise, and the event is ours.
            unsafe { call!(driver::cuEventRecord(raw, stream)) }.map(|()| Arc::new(tail))
        });
        let tail = tail.or_report();
        if tail.is_none() {
            // SAFETY: the caller's promise.
            unsafe { call!(driver::cuStreamSynchronize(stream)) }.or_report();
        }
        let mut all = self.0.lock();
        all.push(Remains { handles, tail });
        all.retain_mut(|old| !(old.handles.is_empty() && old.is_idle()));
    }

    /// Handles whose work is over, so that no two streams ever share one; or else an empty set.
    pub fn take(&self) -> Handles {
        let mut all = self.0.lock();
        let usable = all.iter_mut().position(|old| !old.handles.is_empty() && old.is_idle());
        usable.map_or_default(|index| all.remove(index).handles)
    }

    /// Waits for the work of every dropped queue.
    pub fn wait(&self) -> Result<()> {
        let tails: Vec<_> = self.0.lock().iter().filter_map(|old| old.tail.clone()).collect();
        // SAFETY: the events are live.
        tails.iter().try_for_each(|tail| unsafe { call!(driver::cuEventSynchronize(tail.0.get())) })
    }

    /// Waits, and destroys everything.
    pub fn destroy(self, guarded: Guarded<'_>) {
        self.wait().or_report();
        self.0.into_inner().into_iter().for_each(|old| old.handles.destroy(guarded));
    }
}
