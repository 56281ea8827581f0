//! Fourier transforms through cuFFT, or if they are short, our own kernel.

use std::sync::Arc;

use cudarc::cufft::sys::{cufftHandle, cufftType};
use parking_lot::Mutex;

use super::kernel::{Entry, launch, pointer};
use super::library::{call, typed};
use super::{Context, Executor, ours};
use crate::error::{ErrorKind, Result};
use crate::kernels::fft::{Line, Short, Symmetrize};
use crate::kernels::float::Float;
use crate::kernels::scale::Scale;
use crate::op::fft::{Array, Domain, InputUse, Needs, Op, Strides, Transform};
use crate::op::{Outcome, Region};
use crate::scalar::DType;

/// cuFFT overwrites the spectrum of a real transform. Up to here, the kernel that prepares it also makes the copy.
const SHORT_SPECTRUM_BYTES: usize = 2 << 20;

fn spectrum_bytes(transform: &Transform) -> usize {
    transform.lens(Domain::Spectrum).iter().product::<usize>() * transform.element_size(Domain::Spectrum)
}

pub(super) struct Plan {
    /// With the layouts that the handles take.
    transform: Transform,
    /// By the input's domain. A complex transform between equal layouts has one for both directions.
    handles: Vec<Handle>,
}

struct Handle {
    context: Arc<Context>,
    raw: cufftHandle,
    work_bytes: usize,
    /// The stream and the work area last set. The lock is held until the transform has been enqueued.
    binding: Mutex<Option<[usize; 2]>>,
}

/// A layout in the terms of cuFFT's advanced interface.
struct Embedding {
    lens: [i64; 3],
    stride: i64,
    distance: i64,
}

/// The axes that cuFFT is told of. Those of length 1 would only slow it down.
fn axes(transform: &Transform) -> impl DoubleEndedIterator<Item = usize> {
    (1..4).filter(|&axis| axis == 3 || transform.lens[axis] > 1)
}

impl Embedding {
    /// `None` unless the strides are positive and each is a multiple of the next.
    fn of(transform: &Transform, domain: Domain, strides: Strides) -> Option<Self> {
        let lens = transform.lens(domain);
        // A row of one element has no stride of its own, but a padded one still needs its room.
        let stride = if lens[3] == 1 { 1 } else { strides[3] as i64 };
        let (mut embedded, mut inner) = ([0; 3], (3, stride));
        let rank = axes(transform).count();
        for (place, axis) in (1..rank).rev().zip(axes(transform).rev().skip(1)) {
            let outer = strides[axis] as i64;
            if inner.1 <= 0 || outer % inner.1 != 0 || outer / inner.1 < lens[inner.0] as i64 {
                return None;
            }
            (embedded[place], inner) = (outer / inner.1, (axis, outer));
        }
        embedded[0] = lens[inner.0] as i64;
        let distance = if lens[0] == 1 { inner.1.saturating_mul(embedded[0]) } else { strides[0] as i64 };
        if rank == 1 && stride == 1 {
            embedded[0] = embedded[0].max(distance);
        }
        (stride > 0 && distance > 0).then_some(Self { lens: embedded, stride, distance })
    }
}

impl Handle {
    fn new(context: &Arc<Context>, transform: &Transform, from: Domain) -> Result<Self> {
        let kind = match (transform.dtype, from) {
            (DType::F32, Domain::Signal) => cufftType::CUFFT_R2C,
            (DType::F32, Domain::Spectrum) => cufftType::CUFFT_C2R,
            (DType::F64, Domain::Signal) => cufftType::CUFFT_D2Z,
            (DType::F64, Domain::Spectrum) => cufftType::CUFFT_Z2D,
            (DType::C32, _) => cufftType::CUFFT_C2C,
            _ => cufftType::CUFFT_Z2Z,
        };
        let mut shape: Vec<_> = axes(transform).map(|axis| transform.lens[axis] as i64).collect();
        let [mut input, mut output] = [from, from.other()].map(|domain| {
            Embedding::of(transform, domain, transform.strides[domain as usize]).expect("only such layouts are planned")
        });
        // Without embeddings cuFFT takes its quickest path.
        let is_packed =
            [from, from.other()].iter().all(|&side| transform.strides[side as usize] == transform.packed(side));
        let lens = |side: &mut Embedding| if is_packed { std::ptr::null_mut() } else { side.lens.as_mut_ptr() };
        let mut raw = 0;
        // SAFETY: `raw` is a valid place for the result.
        context.run_guarded(|| unsafe { call!(cufft::cufftCreate(&mut raw)) })?;
        let mut handle = Self { context: context.clone(), raw, work_bytes: 0, binding: Mutex::new(None) };
        // SAFETY: the handle is ours, and each array has an entry for every dimension.
        context.run_guarded(|| unsafe {
            call!(cufft::cufftSetAutoAllocation(raw, 0))?;
            call!(cufft::cufftMakePlanMany64(
                raw,
                shape.len() as i32,
                shape.as_mut_ptr(),
                lens(&mut input),
                input.stride,
                input.distance,
                lens(&mut output),
                output.stride,
                output.distance,
                kind,
                transform.lens[0] as i64,
                &mut handle.work_bytes,
            ))
        })?;
        Ok(handle)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let raw = self.raw;
        // SAFETY: the handle is ours, and the runtime drops a plan after its last use.
        self.context.release_after_recordings(move || unsafe { call!(cufft::cufftDestroy(raw)) });
    }
}

impl Plan {
    /// Plans for the layouts of `wanted` where cuFFT takes them, and otherwise for packed ones.
    pub fn new(context: &Arc<Context>, wanted: &Transform) -> Result<(Self, Needs)> {
        let packed =
            Transform { strides: [Domain::Signal, Domain::Spectrum].map(|side| wanted.packed(side)), ..*wanted };
        let mut direct = packed;
        for domain in [Domain::Signal, Domain::Spectrum] {
            let strides = wanted.strides[domain as usize];
            // Real transforms use the gaps of other layouts as work space.
            let is_safe = !wanted.is_real() || (domain == Domain::Signal && strides == wanted.padded());
            if is_safe && Embedding::of(wanted, domain, strides).is_some() {
                direct.strides[domain as usize] = strides;
            }
        }
        let plan = match Self::exactly(context, direct) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                crate::backend::Session::trim(&**context)?;
                Self::exactly(context, direct)
            }
            Err(error) if direct != packed && error.vendor_code().is_some() => Self::exactly(context, packed),
            plan => plan,
        }?;
        let work_bytes = plan.handles.iter().map(|handle| handle.work_bytes).max().unwrap_or(0);
        let consumes_spectrum = spectrum_bytes(wanted) > SHORT_SPECTRUM_BYTES;
        let needs = Needs { strides: Some(plan.transform.strides), consumes_spectrum, work_bytes, finds_work: true };
        Ok((plan, needs))
    }

    fn exactly(context: &Arc<Context>, transform: Transform) -> Result<Self> {
        let is_symmetric = !transform.is_real() && transform.strides[0] == transform.strides[1];
        let directions = &[Domain::Signal, Domain::Spectrum][..if is_symmetric { 1 } else { 2 }];
        let handles = directions.iter().map(|&from| Handle::new(context, &transform, from)).collect::<Result<_>>()?;
        Ok(Self { transform, handles })
    }
}

/// Runs `op` in one launch of our own kernel, if that can take it and is the faster.
fn run_short<F: Float>(executor: &Executor, op: &Op, regions: &[Region]) -> Option<Result<()>>
where
    Short<F>: Entry,
{
    let transform = &op.plan.transform;
    let [batch, 1, 1, len] = transform.lens else { return None };
    let needs_more_launches = op.scale != 1.0 || (transform.is_real() && op.from == Domain::Spectrum);
    let batch = i32::try_from(batch)
        .ok()
        .filter(|_| Short::<F>::fits(len) && executor.takes_transform(len, batch, needs_more_launches))?;
    let line = |array: &Array, domain| {
        let reals = transform.element_size(domain) / size_of::<F>();
        let [distance, .., stride] = array.strides.map(|stride| stride as usize * reals);
        Line { stride, distance, is_real: reals == 1 }
    };
    let (input, output) = (line(&op.input, op.from), line(&op.output, op.from.other()));
    let (scale, is_backward) = (F::of(op.scale), op.from == Domain::Spectrum);
    let (to, from) = (op.output.at.pointer(regions), op.input.at.pointer::<F>(regions).cast_const());
    // SAFETY: the length fits. The operands meet the plan's needs, so their strides are not negative and a member
    // overlaps only itself, and the runtime keeps them alive.
    Some(unsafe {
        launch(executor, Short { to, from, input, output, scale, len: len as u32, batch: batch as u32, is_backward })
    })
}

pub(super) fn run(executor: &mut Executor, op: &Op, regions: &[Region]) -> Result<Outcome> {
    let short = if op.plan.transform.dtype.real() == DType::F32 { run_short::<f32> } else { run_short::<f64> };
    short(executor, op, regions).unwrap_or_else(|| run_cufft(executor, op, regions))?;
    Ok(Outcome::Done)
}

fn run_cufft(executor: &mut Executor, op: &Op, regions: &[Region]) -> Result<()> {
    let Plan { transform, handles } = ours(&*op.plan.native)?;
    let handle = handles.get(op.from as usize).unwrap_or(&handles[0]);
    let (mut input, output) = (op.input.at.address(regions), op.output.at.address(regions));
    let (raw, dtype, is_single) = (handle.raw, transform.dtype, transform.dtype.real() == DType::F32);

    // SAFETY: the operands meet the plan's needs, and the runtime keeps them and the plan alive. The lock keeps other
    // queues off the handle between binding it and enqueuing.
    unsafe {
        if transform.is_real() && op.from == Domain::Spectrum {
            let [batch, shape @ ..] = transform.lens.map(|len| len as u64);
            let source = input;
            if op.input_use == InputUse::Kept {
                input = executor.workspace(spectrum_bytes(transform))?;
            }
            if is_single {
                launch(
                    executor,
                    Symmetrize::<f32> { spectrum: pointer(input), source: pointer(source), batch, shape },
                )?;
            } else {
                launch(
                    executor,
                    Symmetrize::<f64> { spectrum: pointer(input), source: pointer(source), batch, shape },
                )?;
            }
        }

        let work = match op.work {
            Some(lent) => lent.address(regions),
            None if handle.work_bytes > 0 => executor.workspace(handle.work_bytes)?,
            None => 0,
        };
        let stream = executor.raw_stream();
        let mut binding = handle.binding.lock();
        if binding.take() != Some([stream.addr(), work]) {
            call!(cufft::cufftSetStream(raw, stream.cast()))?;
            if work != 0 {
                call!(cufft::cufftSetWorkArea(raw, pointer(work)))?;
            }
        }
        *binding = Some([stream.addr(), work]);
        match (transform.is_real(), op.from) {
            (true, Domain::Signal) => {
                typed!(dtype, cufft::{F32: cufftExecR2C, F64: cufftExecD2Z}(raw, pointer(input), pointer(output)))
            }
            (true, Domain::Spectrum) => {
                typed!(dtype, cufft::{F32: cufftExecC2R, F64: cufftExecZ2D}(raw, pointer(input), pointer(output)))
            }
            (false, from) => {
                let sign = if from == Domain::Signal { -1 } else { 1 };
                typed!(dtype, cufft::{C32: cufftExecC2C, C64: cufftExecZ2Z}(raw, pointer(input), pointer(output), sign))
            }
        }?;
        drop(binding);

        if op.scale != 1.0 {
            let to = op.from.other();
            let len = (transform.span(to, op.output.strides) * transform.element_size(to) / dtype.real().size()) as u64;
            if is_single {
                let (factor, ceiling) = (op.scale as f32, f32::INFINITY);
                launch(executor, Scale { values: pointer(output), len, factor, term: -0.0, ceiling })?;
            } else {
                let (factor, ceiling) = (op.scale, f64::INFINITY);
                launch(executor, Scale { values: pointer(output), len, factor, term: -0.0, ceiling })?;
            }
        }
    }
    Ok(())
}
