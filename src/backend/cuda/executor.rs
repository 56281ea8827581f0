//! What one queue keeps on a GPU between calls: handles, workspace and scratch.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::cublas::sys::{cublasAtomicsMode_t, cublasHandle_t, cublasMath_t, cublasPointerMode_t};
use cudarc::cusolver::sys::cusolverDnHandle_t;
use cudarc::cusparse::sys::{cusparseHandle_t, cusparsePointerMode_t};
use cudarc::driver::sys::CUstream;

use super::graph::{Capture, Graph};
use super::handles::Handles;
use super::library::call;
use super::memory::Block;
use super::{Context, Event, Stream, blas, fft, lapack, rng, sparse, transfer};
use crate::backend::{self, Block as _, NativeGraph, Precision, QueueOptions, Scratch, Stream as _, WaitMode};
use crate::error::{ErrorKind, Result, ensure};
use crate::op::{Op, Outcome, Region};

pub(crate) struct Executor {
    pub(super) stream: Arc<Stream>,
    pub(super) options: QueueOptions,
    handles: Handles,
    /// The cuBLAS handle and its pointer mode, while its other settings are known to be ours.
    blas: Option<(super::Raw<cudarc::cublas::sys::cublasContext>, cublasPointerMode_t)>,
    solver_is_set_up: bool,
    blas_workspace: Option<Block>,
    scratch: Scratch<Block>,
    /// Other crates' handles, by type.
    pub slots: HashMap<TypeId, Box<dyn Any + Send>>,
    /// Orders this queue against the submitting thread's per-thread stream.
    bridge: Option<Event>,
    is_borrowed: bool,
    pub(super) capture: Option<Capture>,
}

impl Executor {
    pub fn new(stream: Arc<Stream>, options: QueueOptions) -> Self {
        Self {
            is_borrowed: stream.is_borrowed(),
            stream,
            options,
            handles: Handles::default(),
            blas: None,
            solver_is_set_up: false,
            blas_workspace: None,
            scratch: Scratch::default(),
            slots: HashMap::new(),
            bridge: None,
            capture: None,
        }
    }

    /// An executor whose every submission is ordered as if it ran on the calling thread's per-thread stream.
    pub fn per_thread(context: Arc<Context>, options: QueueOptions) -> Result<Self> {
        let bridge = Event::new(&context, false, WaitMode::Spin)?;
        let mut executor = Self::new(Stream::create(context, options)?, options);
        executor.bridge = Some(bridge);
        Ok(executor)
    }

    #[inline]
    pub fn context(&self) -> &Arc<Context> {
        &self.stream.context
    }

    #[inline]
    pub fn raw_stream(&self) -> CUstream {
        self.stream.raw()
    }

    pub fn is_recording(&self) -> bool {
        self.capture.is_some()
    }

    /// The address of `bytes` that last until the op or the native command ends.
    pub fn workspace(&mut self, bytes: usize) -> Result<usize> {
        backend::Executor::scratch(self, bytes).map(|(region, offset)| region.address + offset)
    }

    fn handles(&mut self) -> (&mut Handles, &Context) {
        if self.handles.is_empty() {
            self.handles = self.stream.context.retired.take();
        }
        (&mut self.handles, &self.stream.context)
    }

    /// The cuBLAS handle, on this queue's stream, taking scalars from where `mode` says.
    #[inline]
    pub fn blas(&mut self, mode: cublasPointerMode_t) -> Result<cublasHandle_t> {
        match self.blas {
            Some((handle, current)) if current == mode => Ok(handle.get()),
            _ => self.set_up_blas(mode),
        }
    }

    fn set_up_blas(&mut self, mode: cublasPointerMode_t) -> Result<cublasHandle_t> {
        let handle = match self.blas.take() {
            Some((handle, _)) => handle.get(),
            None => self.reset_blas()?,
        };
        // SAFETY: the handle is live, and only this queue uses it.
        unsafe { call!(cublas::cublasSetPointerMode_v2(handle, mode)) }?;
        self.blas = Some((super::Raw(handle), mode));
        Ok(handle)
    }

    #[cold]
    fn reset_blas(&mut self) -> Result<cublasHandle_t> {
        let (handles, context) = self.handles();
        let handle = handles.blas(context)?;
        // The sizes that cuBLAS's manual recommends.
        let bytes = if context.info.compute_capability >= Some((9, 0)) { 32 << 20 } else { 4 << 20 };
        let workspace = match &self.blas_workspace {
            Some(block) => block.region(),
            None => self.blas_workspace.insert(Block::new(&self.stream, bytes, self.is_recording())?).region(),
        };
        let products = match self.options.precision {
            Precision::Exact => cublasMath_t::CUBLAS_DEFAULT_MATH,
            Precision::Tf32 => cublasMath_t::CUBLAS_TF32_TENSOR_OP_MATH,
        };
        // The bindings' enum cannot hold a mode together with this flag.
        let math = products as u32 | cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION as u32;
        // SAFETY: the handle is live and only this queue uses it. The workspace lasts as long as that does.
        unsafe {
            // Setting the stream resets the workspace, so it comes first.
            call!(cublas::cublasSetStream_v2(handle, self.raw_stream().cast()))?;
            call!(cublas::cublasSetWorkspace_v2(handle, workspace.address as *mut _, workspace.bytes))?;
            call!(undeclared cublas::cublasSetMathMode(handle, math))?;
            call!(cublas::cublasSetAtomicsMode(handle, cublasAtomicsMode_t::CUBLAS_ATOMICS_NOT_ALLOWED))?;
        }
        Ok(handle)
    }

    /// The cuSOLVER handle, on this queue's stream.
    pub fn solver(&mut self) -> Result<cusolverDnHandle_t> {
        let (handles, context) = self.handles();
        let handle = handles.solver(context)?;
        if !self.solver_is_set_up {
            // SAFETY: the handle is live, and only this queue uses it.
            unsafe { call!(cusolver::cusolverDnSetStream(handle, self.raw_stream().cast())) }?;
            self.solver_is_set_up = true;
        }
        Ok(handle)
    }

    /// The cuSPARSE handle, on this queue's stream, taking scalars from where `mode` says.
    pub fn sparse(&mut self, mode: cusparsePointerMode_t) -> Result<cusparseHandle_t> {
        let (handles, context) = self.handles();
        let handle = handles.sparse(context)?;
        // SAFETY: the handle is live, and only this queue uses it.
        unsafe {
            call!(cusparse::cusparseSetStream(handle, self.raw_stream().cast()))?;
            call!(cusparse::cusparseSetPointerMode(handle, mode))?;
        }
        Ok(handle)
    }

    /// Whether work submitted here is in order with work on `stream`.
    pub fn stands_for(&self, stream: CUstream) -> bool {
        stream == if self.bridge.is_some() { Stream::PER_THREAD } else { self.raw_stream() }
    }

    /// Leaves destroying the stream to someone else, once this executor has dropped.
    pub fn disown_stream(&self) -> Result<CUstream> {
        ensure!(!self.is_borrowed && self.bridge.is_none(), Unsupported, "the queue only borrowed its stream");
        self.stream.disown();
        Ok(self.raw_stream())
    }

    /// Call after lending a handle, since the borrower may change its settings.
    pub fn distrust_handles(&mut self) {
        (self.blas, self.solver_is_set_up) = (None, false);
    }

    /// Makes `to` wait for what `from` holds now, if this queue stands for the per-thread stream.
    #[inline]
    fn bridge(&self, from: CUstream, to: CUstream) -> Result<()> {
        self.bridge.as_ref().map_or(Ok(()), |event| self.bridge_by(event, from, to))
    }

    #[inline(never)]
    fn bridge_by(&self, event: &Event, from: CUstream, to: CUstream) -> Result<()> {
        // SAFETY: one stream is ours and the other is this thread's, both in the context that `run` makes current.
        self.context().run(|| unsafe {
            Stream::refuse_if_captured(Stream::PER_THREAD)?;
            event.record_on(from)?;
            event.hold_back(to, self.context())
        })
    }

    fn dispatch(&mut self, op: &Op, regions: &[Region]) -> Result<Outcome> {
        match op {
            Op::Copy(op) => transfer::copy(self, op, regions),
            Op::Fill(op) => transfer::fill(self, op, regions),
            Op::Blas(op) => blas::run(self, op, regions),
            Op::Vm(op) => super::vm::run(self, op, regions),
            Op::Lapack(op) => lapack::run(self, op, regions),
            Op::Sparse(op) => sparse::run(self, op, regions),
            Op::Fft(op) => fft::run(self, op, regions),
            Op::Rng(op) => rng::run(self, op, regions),
        }
    }
}

impl backend::Executor for Executor {
    fn stream(&self) -> Option<Arc<dyn backend::Stream>> {
        Some(self.stream.clone())
    }

    fn begin(&mut self) -> Result<()> {
        if self.is_borrowed {
            // SAFETY: the stream is live, and `run` makes its context current.
            self.context().run(|| unsafe { Stream::refuse_if_captured(self.raw_stream()) })?;
        }
        self.bridge(Stream::PER_THREAD, self.raw_stream())
    }

    fn run(&mut self, op: &Op, regions: &[Region]) -> Result<Outcome> {
        let mark = self.scratch.mark();
        let outcome = self.dispatch(op, regions);
        self.scratch.rewind(mark);
        outcome.map_err(|error| {
            // Libraries report an earlier kernel's fault as a failure of their own. A query would break a capture.
            let suspect = error.vendor_code().is_some() && !self.is_recording();
            let fault = suspect.then(|| self.stream.fault().err()).flatten();
            fault.filter(|fault| fault.kind() == ErrorKind::DeviceFault).unwrap_or(error)
        })
    }

    fn scratch(&mut self, bytes: usize) -> Result<(Region, usize)> {
        let (stream, recorded) = (&self.stream, self.capture.is_some());
        self.scratch.take(bytes, |bytes| stream.context.run(|| Block::new(stream, bytes, recorded)))
    }

    fn finish(&mut self) -> Result<()> {
        self.scratch.reset();
        self.bridge(self.raw_stream(), Stream::PER_THREAD)
    }

    fn download(&mut self, from: Region, offset: usize, to: &mut [u8]) -> Result<()> {
        // SAFETY: the region is live and holds the bytes. `to` is writable, and outlives the wait.
        unsafe { transfer::copy_and_wait(self, from.address + offset, to.as_mut_ptr().expose_provenance(), to.len()) }
    }

    fn upload(&mut self, from: &[u8], to: Region, offset: usize) -> Result<()> {
        // SAFETY: the region is live and holds the bytes. `from` is readable, and outlives the wait.
        unsafe { transfer::copy_and_wait(self, from.as_ptr().expose_provenance(), to.address + offset, from.len()) }
    }

    fn begin_capture(&mut self) -> Result<bool> {
        self.capture = Some(Capture::begin(self.stream.clone())?);
        self.scratch.keep_all = true;
        Ok(true)
    }

    fn end_capture(self: Box<Self>) -> Result<Option<Arc<dyn NativeGraph>>> {
        Ok(Some(Arc::new(Graph::new(*self)?)))
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.capture = None;
        // Before the tail is marked, so that waiting for it also waits for these frees.
        (self.blas_workspace, self.scratch) = (None, Scratch::default());
        let handles = std::mem::take(&mut self.handles);
        let context = self.context();
        context.free_spares(&self.stream);
        context.release(|| {
            // SAFETY: the stream is live, and is the only one that the handles have used since they were idle.
            unsafe { context.retired.add(handles, self.raw_stream()) };
            Ok(())
        });
        if !self.slots.is_empty() {
            // If the context has died, so have these handles, and their destructors must not run.
            let slots = ManuallyDrop::new(std::mem::take(&mut self.slots));
            let stream = self.stream.clone();
            self.context().release_after_recordings(move || {
                drop((ManuallyDrop::into_inner(slots), stream));
                Ok(())
            });
        }
    }
}
