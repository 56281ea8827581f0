//! Sparse algebra on cuSPARSE, and on a kernel of ours where every row is short.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::cusparse::sys::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as PLAIN;
use cudarc::cusparse::sys::{self, cudaDataType, cusparseHandle_t, cusparsePointerMode_t};

use super::blas::Bytes;
use super::graph::between_recordings;
use super::kernel::{Entry, launch, pointer};
use super::library::call;
use super::{Context, Executor, Raw};
use crate::error::{OrReport, Result};
use crate::kernels::each::Each;
use crate::kernels::sparse::Product;
use crate::op::sparse::{Analysis, Csr, Op, Routine};
use crate::op::{Coef, Layout, Outcome, Region, Uplo};
use crate::scalar::{DType, Scalar, with_scalar};

/// The version in CUDA 13.0. Some before it reach outside an output that is not aligned.
const TAKES_ANY_OUTPUT: i32 = 12_600;

/// Whether a thread for each row beats cuSPARSE: by its single launch, or because neighbours read neighbouring elements.
fn suits_a_thread_per_row(a: &Csr) -> bool {
    a.longest_row <= 12 && a.entries <= 1 << 18 || a.longest_row <= 7 && a.is_stencil
}

/// A descriptor, which is host memory that work already enqueued does not need.
struct Owned<T>(Raw<T>, unsafe fn(*mut T) -> Result<()>);

impl<T> Owned<T> {
    fn new(create: impl FnOnce(*mut *mut T) -> Result<()>, destroy: unsafe fn(*mut T) -> Result<()>) -> Result<Self> {
        let mut raw = null_mut();
        create(&raw mut raw).map(|()| Self(Raw(raw), destroy))
    }

    fn get(&self) -> *mut T {
        self.0.get()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and this is its destructor.
        unsafe { self.1(self.get()) }.or_report();
    }
}

fn data_type(dtype: DType) -> cudaDataType {
    match dtype {
        DType::F32 => cudaDataType::CUDA_R_32F,
        DType::F64 => cudaDataType::CUDA_R_64F,
        DType::C32 => cudaDataType::CUDA_C_32F,
        _ => cudaDataType::CUDA_C_64F,
    }
}

fn describe_sparse(a: &Csr, dtype: DType, regions: &[Region]) -> Result<Owned<sys::cusparseSpMatDescr>> {
    use sys::cusparseIndexType_t::{CUSPARSE_INDEX_32I, CUSPARSE_INDEX_64I};
    let index = if a.index == DType::I32 { CUSPARSE_INDEX_32I } else { CUSPARSE_INDEX_64I };
    let [offsets, columns, values] = [a.offsets, a.columns, a.values].map(|at| at.pointer::<c_void>(regions));
    let (base, [rows, cols, entries]) =
        (sys::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO, [a.rows, a.cols, a.entries].map(|n| n as i64));
    // SAFETY: `raw` is a valid place for the result, and nothing is read through the other pointers yet.
    unsafe {
        Owned::new(
            |raw| {
                call!(cusparse::cusparseCreateCsr(
                    raw,
                    rows,
                    cols,
                    entries,
                    offsets,
                    columns,
                    values,
                    index,
                    index,
                    base,
                    data_type(dtype)
                ))
            },
            |raw| call!(cusparse::cusparseDestroySpMat(raw)),
        )
    }
}

/// `x` and `y`, as single contiguous columns.
fn describe_vectors(op: &Op, regions: &[Region]) -> Result<[Owned<sys::cusparseDnVecDescr>; 2]> {
    // SAFETY: as in `describe_sparse`.
    let [x, y] = [(op.x, op.a.cols), (op.y, op.a.rows)].map(|(x, len)| unsafe {
        Owned::new(
            |raw| {
                call!(cusparse::cusparseCreateDnVec(
                    raw,
                    len as i64,
                    x.first.pointer::<c_void>(regions),
                    data_type(x.dtype)
                ))
            },
            |raw| call!(cusparse::cusparseDestroyDnVec(raw)),
        )
    });
    Ok([x?, y?])
}

fn describe_matrices(op: &Op, layout: Layout, regions: &[Region]) -> Result<[Owned<sys::cusparseDnMatDescr>; 2]> {
    use sys::cusparseOrder_t::{CUSPARSE_ORDER_COL, CUSPARSE_ORDER_ROW};
    let [x, y] = [(op.x, op.a.cols), (op.y, op.a.rows)].map(|(x, rows)| {
        let (rows, cols, values) = (rows as i64, op.columns as i64, x.first.pointer::<c_void>(regions));
        let (order, ld) = match layout {
            Layout::ColMajor => (CUSPARSE_ORDER_COL, rows.max(x.strides[1] as i64)),
            Layout::RowMajor => (CUSPARSE_ORDER_ROW, cols.max(x.strides[0] as i64)),
        };
        // SAFETY: as in `describe_sparse`.
        unsafe {
            Owned::new(
                |raw| call!(cusparse::cusparseCreateDnMat(raw, rows, cols, ld, values, data_type(x.dtype), order)),
                |raw| call!(cusparse::cusparseDestroyDnMat(raw)),
            )
        }
    });
    Ok([x?, y?])
}

/// cuSPARSE's schedule for one triangle, and the memory that holds it.
struct Schedule {
    descriptors: Option<(Owned<sys::cusparseSpSVDescr>, Owned<sys::cusparseSpMatDescr>)>,
    memory: Option<Region>,
    context: Arc<Context>,
}

impl Drop for Schedule {
    fn drop(&mut self) {
        self.memory.inspect(|&memory| self.context.free_pooled(memory, None, &[]));
        // If the context has died, the destructors must not run.
        let descriptors = std::mem::ManuallyDrop::new(self.descriptors.take());
        self.context.release_after_recordings(move || {
            drop(std::mem::ManuallyDrop::into_inner(descriptors));
            Ok(())
        });
    }
}

/// What every routine needs to make its call.
struct Caller<'a> {
    executor: &'a mut Executor,
    regions: &'a [Region],
    op: &'a Op,
    handle: cusparseHandle_t,
    factors: [*const c_void; 2],
}

impl Caller<'_> {
    unsafe fn product(&mut self, layout: Layout) -> Result<()> {
        let Self { op, regions, handle, factors: [alpha, beta], .. } = *self;
        let (a, dtype, mut bytes) = (describe_sparse(&op.a, op.y.dtype, regions)?, data_type(op.y.dtype), 0);
        // SAFETY: the promise of `run`. The workspace has the size asked for.
        unsafe {
            if op.columns == 1 {
                let ([x, y], algorithm) =
                    (describe_vectors(op, regions)?, sys::cusparseSpMVAlg_t::CUSPARSE_SPMV_ALG_DEFAULT);
                let (a, x, y) = (a.get(), x.get(), y.get());
                call!(cusparse::cusparseSpMV_bufferSize(
                    handle,
                    PLAIN,
                    alpha,
                    a,
                    x,
                    beta,
                    y,
                    dtype,
                    algorithm,
                    &raw mut bytes
                ))?;
                let work = pointer::<c_void>(self.executor.workspace(bytes)?);
                return call!(cusparse::cusparseSpMV(handle, PLAIN, alpha, a, x, beta, y, dtype, algorithm, work));
            }
            let ([x, y], algorithm) =
                (describe_matrices(op, layout, regions)?, sys::cusparseSpMMAlg_t::CUSPARSE_SPMM_ALG_DEFAULT);
            let (a, x, y) = (a.get(), x.get(), y.get());
            call!(cusparse::cusparseSpMM_bufferSize(
                handle,
                PLAIN,
                PLAIN,
                alpha,
                a,
                x,
                beta,
                y,
                dtype,
                algorithm,
                &raw mut bytes
            ))?;
            let work = pointer::<c_void>(self.executor.workspace(bytes)?);
            call!(cusparse::cusparseSpMM(handle, PLAIN, PLAIN, alpha, a, x, beta, y, dtype, algorithm, work))
        }
    }

    unsafe fn solve(&mut self, uplo: Uplo, analysis: &Analysis) -> Result<()> {
        use sys::cusparseFillMode_t::{CUSPARSE_FILL_MODE_LOWER, CUSPARSE_FILL_MODE_UPPER};
        let Self { op, regions, handle, factors: [alpha, _], .. } = *self;
        let (vectors, dtype) = (describe_vectors(op, regions)?, data_type(op.y.dtype));
        let ([x, y], algorithm) =
            (vectors.each_ref().map(Owned::get), sys::cusparseSpSVAlg_t::CUSPARSE_SPSV_ALG_DEFAULT);
        let mut kept = analysis.0.lock();
        if kept.is_none() {
            let context = self.executor.context();
            // SAFETY: the promise of `run`. The memory has the size asked for, and lasts as long as the descriptor.
            let schedule = between_recordings("the first spsv with a triangle", || unsafe {
                let mut schedule = Schedule { descriptors: None, memory: None, context: context.clone() };
                let solver = Owned::new(
                    |raw| call!(cusparse::cusparseSpSV_createDescr(raw)),
                    |raw| call!(cusparse::cusparseSpSV_destroyDescr(raw)),
                )?;
                let (solver, a) = schedule.descriptors.insert((solver, describe_sparse(&op.a, op.y.dtype, regions)?));
                let (solver, a, mut bytes) = (solver.get(), a.get(), 0);
                let mut fill = if uplo == Uplo::Lower { CUSPARSE_FILL_MODE_LOWER } else { CUSPARSE_FILL_MODE_UPPER };
                let attribute = sys::cusparseSpMatAttribute_t::CUSPARSE_SPMAT_FILL_MODE;
                call!(cusparse::cusparseSpMatSetAttribute(
                    a,
                    attribute,
                    (&raw mut fill).cast::<c_void>(),
                    size_of_val(&fill)
                ))?;
                call!(cusparse::cusparseSpSV_bufferSize(
                    handle,
                    PLAIN,
                    alpha,
                    a,
                    x,
                    y,
                    dtype,
                    algorithm,
                    solver,
                    &raw mut bytes
                ))?;
                let memory = pointer::<c_void>(
                    schedule.memory.insert(context.pool.allocate(context, bytes.max(1), None)?).address,
                );
                let analysed = call!(cusparse::cusparseSpSV_analysis(
                    handle, PLAIN, alpha, a, x, y, dtype, algorithm, solver, memory
                ));
                // Even after a failure, the memory is freed only once no work refers to it.
                analysed.and(call!(driver::cuStreamSynchronize(self.executor.raw_stream()))).map(|()| schedule)
            })?;
            *kept = Some(Box::new(schedule));
        }
        let schedule = kept.as_ref().and_then(|kept| kept.downcast_ref::<Schedule>()?.descriptors.as_ref());
        let (solver, a) = schedule.expect("a matrix belongs to one back end");
        // SAFETY: the promise of `run`. The runtime orders the uses of one analysis.
        unsafe {
            call!(cusparse::cusparseSpSV_solve(handle, PLAIN, alpha, a.get(), x, y, dtype, algorithm, solver.get()))
        }
    }
}

fn short_rows<T: Scalar>(executor: &Executor, op: &Op, regions: &[Region]) -> Result<()>
where
    Each<Product<T, i32>>: Entry,
    Each<Product<T, i64>>: Entry,
{
    // SAFETY: the op's operands lie inside live regions, and its structure is valid.
    unsafe {
        match op.a.index {
            DType::I32 => launch(executor, Each(op.kernel::<T, i32>(regions))),
            _ => launch(executor, Each(op.kernel::<T, i64>(regions))),
        }
    }
}

pub(super) fn run(executor: &mut Executor, op: &Op, regions: &[Region]) -> Result<Outcome> {
    // Threads of one warp have neighbouring rows, so several columns must be column-major.
    let suits_kernel =
        op.a.entries == 0 || suits_a_thread_per_row(&op.a) && op.dense_layout() != Some(Layout::RowMajor);
    if matches!(op.routine, Routine::Product) && suits_kernel {
        with_scalar!(op.y.dtype, T => short_rows::<T>(executor, op, regions), _ => return Ok(Outcome::Declined))?;
        return Ok(Outcome::Done);
    }
    let values;
    let (layout, mode, factors) = match (op.dense_layout(), op.factors) {
        (Some(layout), [Coef::Host(alpha), Coef::Host(beta)]) => {
            values = [alpha, beta].map(|z| Bytes::of(z, op.y.dtype));
            (
                layout,
                cusparsePointerMode_t::CUSPARSE_POINTER_MODE_HOST,
                values.each_ref().map(|value| value.0.as_ptr().cast()),
            )
        }
        (Some(layout), [Coef::Device(alpha), Coef::Device(beta)]) => (
            layout,
            cusparsePointerMode_t::CUSPARSE_POINTER_MODE_DEVICE,
            [alpha, beta].map(|at| at.pointer::<c_void>(regions).cast_const()),
        ),
        _ => return Ok(Outcome::Declined),
    };
    let (handle, mut version) = (executor.sparse(mode)?, 0);
    if !op.has_aligned_output(regions) {
        // SAFETY: the handle is live, and `version` is a valid place for the result.
        unsafe { call!(cusparse::cusparseGetVersion(handle, &raw mut version)) }?;
        if version < TAKES_ANY_OUTPUT {
            return Ok(Outcome::Declined);
        }
    }
    let mut caller = Caller { handle, executor, regions, op, factors };
    // SAFETY: the op's operands lie inside live regions, its structure is valid, and the handle is this queue's.
    unsafe {
        match &op.routine {
            Routine::Product => caller.product(layout),
            Routine::Solve(uplo, analysis) => caller.solve(*uplo, analysis),
        }
    }?;
    Ok(Outcome::Done)
}
