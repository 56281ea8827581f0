//! Tensors to and from PyTorch, CuPy, JAX, NumPy and others, by versioned DLPack and without a copy.
//!
//! To take a tensor, call the producer's `__dlpack__` with [`stream`], and [`Tensor::import`] what the capsule holds.
//! To give one, pass the consumer's `stream` argument to [`Tensor::export`].
//!
//! ```
//! use syclone::dlpack::{self, Tensor};
//! use syclone::{Device, Matrix, Queue};
//!
//! let queue = Queue::new(&Device::preferred()?)?;
//! let a = Matrix::from_row_major(&queue, [2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
//! // SAFETY: the stream is this queue's, and the tensor is imported once.
//! let tensor = unsafe {
//!     let managed = Tensor::from(a).export(&queue, dlpack::stream(&queue)?)?;
//!     Tensor::<f32>::import(&queue, managed)?
//! };
//! assert_eq!(tensor.matrix()?.col(1)?.to_vec(&queue)?, [2.0, 4.0]);
//! # Ok::<(), syclone::Error>(())
//! ```

use std::fmt;
use std::ptr::NonNull;

use dlpark::DlpackFlags;
use dlpark::ffi::{self, DLDataType, DLDataTypeCode, DLDeviceType, DLPackVersion, DLTensor};
pub use dlpark::ffi::{DLDevice, DLManagedTensorVersioned};

use crate::backend::{Backend, Memory, MemoryKind, Owner, Release};
use crate::error::{Error, OrReport, Result, ensure, error};
use crate::op::{Layout, Region};
use crate::runtime::{Access, Allocation, Buffer, Device, Queue, Storage, byte_count};
use crate::scalar::{DType, Numeric};
use crate::view::{Matrix, MatrixMut, MatrixRef, VectorMut, VectorRef};

/// More dimensions than any framework allows mean a corrupt tensor.
const MOST_DIMENSIONS: usize = 64;

fn data_type(dtype: DType) -> DLDataType {
    use DType::*;
    let code = match dtype {
        I8 | I16 | I32 | I64 => DLDataTypeCode::INT,
        U8 | U16 | U32 | U64 => DLDataTypeCode::UINT,
        F16 | F32 | F64 => DLDataTypeCode::FLOAT,
        Bf16 => DLDataTypeCode::BFLOAT,
        C32 | C64 => DLDataTypeCode::COMPLEX,
    };
    DLDataType { code, bits: 8 * dtype.size() as u8, lanes: 1 }
}

/// How DLPack names `device`: the answer to `__dlpack_device__`.
///
/// # Errors
///
/// If the device is neither a CUDA device nor the host.
pub fn device(device: &Device) -> Result<DLDevice> {
    let device_type = match device.backend() {
        Backend::Cuda => DLDeviceType::CUDA,
        Backend::Host => DLDeviceType::CPU,
        #[allow(unreachable_patterns, reason = "other back ends")]
        other => return Err(error!(Unsupported, "{other} memory cannot travel by DLPack")),
    };
    Ok(DLDevice { device_type, device_id: device.info().index as i32 })
}

/// The `stream` argument with which to call a producer's `__dlpack__`, for a tensor to be imported on `queue`.
///
/// # Errors
///
/// If the device has failed.
pub fn stream(queue: &Queue) -> Result<Option<isize>> {
    #[cfg(feature = "cuda")]
    if queue.device().backend() == Backend::Cuda {
        // The convention forbids 0, and calls the legacy default stream 1.
        return crate::cuda::submit(queue, (), |native, ()| Ok(Some((native.stream() as isize).max(1))));
    }
    device(queue.device()).map(|_| None)
}

/// The strides of a packed row-major array.
fn packed_strides(shape: &[usize]) -> Vec<isize> {
    let mut strides = vec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
    }
    strides
}

/// A producer's tensor, which it gets back on drop.
struct Imported(NonNull<DLManagedTensorVersioned>);

// SAFETY: DLPack lets any thread call the deleter, and nothing else here touches the tensor.
unsafe impl Send for Imported {}
// SAFETY: as above.
unsafe impl Sync for Imported {}

impl Drop for Imported {
    fn drop(&mut self) {
        // SAFETY: `import`'s caller gave us the tensor, and this is its last use.
        unsafe { self.0.as_ref().deleter.inspect(|delete| delete(self.0.as_ptr())) };
    }
}

/// What a consumer holds. The header comes first, so that its address is that of the whole.
#[repr(C)]
struct Exported {
    header: DLManagedTensorVersioned,
    extents: Vec<i64>,
    storage: Storage,
    /// The consumer's stream, if it is known to outlive the tensor.
    consumer: Option<Queue>,
}

unsafe extern "C" fn delete_exported(header: *mut DLManagedTensorVersioned) {
    // SAFETY: `export` boxed an `Exported` at this address, and the consumer calls this once.
    let exported = unsafe { Box::from_raw(header.cast::<Exported>()) };
    // Frameworks let go while their kernels are still pending, so the free must come after those too.
    if let Some(queue) = &exported.consumer {
        queue.submit("dlpack", &[Access::whole(&exported.storage.allocation, true)], |_| Ok(())).or_report();
    }
}

/// An array of any dimension and strides, on its way in or out.
pub struct Tensor<T> {
    /// From the lowest element to the highest. Other code may own what lies in the gaps.
    span: Buffer<T>,
    /// The index in `span` of the logically first element.
    first: usize,
    shape: Vec<usize>,
    strides: Vec<isize>,
    read_only: bool,
}

impl<T: Numeric> From<Buffer<T>> for Tensor<T> {
    fn from(buffer: Buffer<T>) -> Self {
        Self { shape: vec![buffer.len()], strides: vec![1], first: 0, span: buffer, read_only: false }
    }
}

impl<T: Numeric> From<Matrix<T>> for Tensor<T> {
    fn from(matrix: Matrix<T>) -> Self {
        let a = matrix.view().shape;
        Self { shape: a.shape().into(), strides: a.strides().into(), ..Self::from(matrix.into_buffer()) }
    }
}

impl<T: Numeric> Tensor<T> {
    /// Takes a producer's tensor over. Its deleter is called after our last use of the memory has finished.
    ///
    /// # Errors
    ///
    /// If its major version is not 1, its type is not `T`, it is not on `queue`'s device, or it is misaligned. The
    /// tensor is then still the caller's.
    ///
    /// # Safety
    ///
    /// `managed` is a valid tensor that the caller owns, ready in `queue`'s order. While we hold it, other code uses
    /// its memory only in an order that it arranges with our work.
    pub unsafe fn import(queue: &Queue, managed: NonNull<DLManagedTensorVersioned>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::read_header(queue, managed) }.map_err(|error| error.during("dlpack import"))
    }

    /// # Safety
    ///
    /// As for [`import`](Self::import).
    unsafe fn read_header(queue: &Queue, managed: NonNull<DLManagedTensorVersioned>) -> Result<Self> {
        // SAFETY: every version starts with its number.
        let DLPackVersion { major, minor } = unsafe { managed.cast().read() };
        ensure!(major == ffi::DLPACK_MAJOR_VERSION, Unsupported, "the tensor has version {major}.{minor}, not 1");
        // SAFETY: the caller's promise, and the version says that this is the layout.
        let DLManagedTensorVersioned { flags, dl_tensor: tensor, .. } = unsafe { managed.read() };
        let (ours, theirs) = (device(queue.device())?, tensor.device);
        let reachable = theirs.device_type == DLDeviceType::CUDAMANAGED && ours.device_type == DLDeviceType::CUDA
            || theirs.device_type == DLDeviceType::CUDAHOST && ours.device_type == DLDeviceType::CPU;
        ensure!(ours == theirs || reachable, WrongDevice, "the tensor is on {theirs:?}, not on {}", queue.device());
        ensure!(tensor.dtype == data_type(T::DTYPE), "the tensor holds {:?}, not {}", tensor.dtype, T::DTYPE.name());
        let rank = usize::try_from(tensor.ndim).ok().filter(|&rank| rank <= MOST_DIMENSIONS);
        let rank = rank.ok_or_else(|| error!(InvalidArgument, "the tensor has {} dimensions", tensor.ndim))?;
        // SAFETY: a valid tensor has `ndim` extents, and as many strides or none.
        let list = |start: *mut i64| (0..rank).map(move |axis| unsafe { start.add(axis).read() });
        let shape: Vec<usize> = list(tensor.shape).map(|extent| extent as usize).collect();
        let is_empty = byte_count::<T>(&shape)? == 0;
        let strides = match tensor.strides.is_null() || is_empty {
            true => packed_strides(&shape),
            false => list(tensor.strides).map(|stride| stride as isize).collect(),
        };

        let reach = |side: fn(i128, i128) -> i128| {
            let steps =
                shape.iter().zip(&strides).map(|(&extent, &stride)| side((extent as i128 - 1) * stride as i128, 0));
            usize::try_from(steps.fold(0, i128::saturating_add).unsigned_abs()).unwrap_or(usize::MAX)
        };
        let (first, len) = if is_empty { (0, 0) } else { (reach(i128::min), reach(i128::max).saturating_add(1)) };
        let len = byte_count::<T>(&[first.saturating_add(len)])? / size_of::<T>();
        let address =
            (tensor.data.expose_provenance() + tensor.byte_offset as usize).wrapping_sub(first * size_of::<T>());
        // SAFETY: the caller's promise; these are the elements that the tensor spans.
        let span = unsafe { import_span(queue, address, len, || Box::new(Imported(managed))) }?;
        Ok(Self { span, first, shape, strides, read_only: flags.contains(DlpackFlags::READ_ONLY) })
    }

    /// Hands the tensor to a consumer, which frees it through its deleter. The host does not wait.
    ///
    /// `stream` is the consumer's argument to `__dlpack__`. On CUDA, `None` and 1 are the legacy default stream, 2
    /// is the per-thread one, a larger number is a `CUstream`, and -1 leaves the data ready only in `queue`'s order.
    /// On the host it is `None`.
    ///
    /// If that stream is a default stream or `queue`'s own, the memory outlives the work that is on it when the
    /// consumer lets go. On any other the consumer must let go only after its work, since the stream may be gone.
    ///
    /// # Errors
    ///
    /// If `stream` breaks the convention or is in another context, or if `queue` is on another device.
    ///
    /// # Safety
    ///
    /// A `stream` above 2 is a live `CUstream`.
    pub unsafe fn export(self, queue: &Queue, stream: Option<isize>) -> Result<NonNull<DLManagedTensorVersioned>> {
        let (allocation, rank) = (&self.span.storage.allocation, self.shape.len());
        let prepare = || {
            queue.refuse_if_recording("dlpack export")?;
            allocation.check_session(queue.session())?;
            // SAFETY: the caller's promise.
            let (consumer, lasts) = unsafe { consumer_queue(queue, stream) }?;
            consumer.submit("dlpack export", &[Access::whole(allocation, true)], |_| Ok(()))?;
            allocation.retire_graphs()?;
            Ok::<_, Error>((device(queue.device())?, lasts.then_some(consumer)))
        };
        let (device, consumer) = prepare().map_err(|error| error.during("dlpack export"))?;

        let (shape, strides) = (self.shape.iter().map(|&n| n as i64), self.strides.iter().map(|&n| n as i64));
        let mut extents: Vec<i64> = shape.chain(strides).collect();
        // Many consumers ignore `byte_offset`, so the pointer itself is that of the first element.
        let address = if self.span.is_empty() { 0 } else { allocation.region.address + self.first * size_of::<T>() };
        let shape = extents.as_mut_ptr();
        let header = DLManagedTensorVersioned {
            version: DLPackVersion { major: ffi::DLPACK_MAJOR_VERSION, minor: ffi::DLPACK_MINOR_VERSION },
            manager_ctx: std::ptr::null_mut(),
            deleter: Some(delete_exported),
            flags: if self.read_only { DlpackFlags::READ_ONLY } else { DlpackFlags::empty() },
            dl_tensor: DLTensor {
                data: std::ptr::with_exposed_provenance_mut(address),
                device,
                ndim: rank as i32,
                dtype: data_type(T::DTYPE),
                shape,
                strides: shape.wrapping_add(rank),
                byte_offset: 0,
            },
        };
        let exported = Exported { header, extents, storage: self.span.storage, consumer };
        Ok(NonNull::from(Box::leak(Box::new(exported))).cast())
    }

    /// The extent of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The stride of each dimension, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// Whether the producer forbids writing.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    fn is_packed(&self) -> bool {
        let packed = packed_strides(&self.shape);
        (0..self.shape.len()).all(|axis| self.shape[axis] <= 1 || self.strides[axis] == packed[axis])
    }

    fn unfit(&self, wanted: &str) -> Error {
        error!(InvalidArgument, "a tensor of {:?} with strides {:?} is not {wanted}", self.shape, self.strides)
    }

    /// Gives a packed row-major tensor another shape.
    ///
    /// # Errors
    ///
    /// If it is not packed, or the numbers of elements differ.
    pub fn reshape(&mut self, shape: &[usize]) -> Result<()> {
        let fits = byte_count::<T>(shape)? == size_of::<T>() * self.span.len() && shape.len() <= MOST_DIMENSIONS;
        if !(fits && self.is_packed()) {
            return Err(self.unfit(&format!("a packed array of {shape:?}")));
        }
        (self.shape, self.strides) = (shape.into(), packed_strides(shape));
        Ok(())
    }

    /// The step of the vector that this is.
    fn step(&self) -> Result<isize> {
        match self.strides[..] {
            _ if self.is_packed() => Ok(1),
            [stride] if stride != 0 => Ok(stride),
            _ => Err(self.unfit("a vector, or packed in row-major order")),
        }
    }

    /// The shape, layout and leading dimension of the matrix that this is.
    fn geometry(&self) -> Result<([usize; 2], Layout, usize)> {
        let (&[rows, cols], &[down, across]) = (&self.shape[..], &self.strides[..]) else {
            return Err(self.unfit("a matrix"));
        };
        // A dimension of one element may have any stride.
        let fit = |layout, (inner, step), (outer, ld): (usize, isize)| {
            let ld = if outer <= 1 { Some(inner) } else { usize::try_from(ld).ok() };
            ld.filter(|&ld| (step == 1 || inner <= 1) && ld >= inner).map(|ld| ([rows, cols], layout, ld))
        };
        (fit(Layout::RowMajor, (cols, across), (rows, down)).or(fit(Layout::ColMajor, (rows, down), (cols, across))))
            .ok_or_else(|| self.unfit("a matrix whose rows or columns are contiguous"))
    }

    fn writable(&mut self) -> Result<VectorMut<'_, T>> {
        ensure!(!self.read_only, InvalidState, "the tensor's producer made it read-only");
        Ok(self.span.view_mut())
    }

    /// The elements of a tensor that has one dimension, or that is packed in row-major order.
    ///
    /// # Errors
    ///
    /// If it is neither.
    pub fn vector(&self) -> Result<VectorRef<'_, T>> {
        let step = self.step()?;
        self.span.step_by(step.unsigned_abs()).map(|x| if step < 0 { x.rev() } else { x })
    }

    /// As [`vector`](Self::vector), for writing.
    ///
    /// # Errors
    ///
    /// Also if the tensor is read-only.
    pub fn vector_mut(&mut self) -> Result<VectorMut<'_, T>> {
        let step = self.step()?;
        self.writable()?.step_by_mut(step.unsigned_abs()).map(|x| if step < 0 { x.rev_mut() } else { x })
    }

    /// A tensor of two dimensions, as a matrix.
    ///
    /// # Errors
    ///
    /// Unless its rows or its columns are contiguous, ascending and apart.
    pub fn matrix(&self) -> Result<MatrixRef<'_, T>> {
        let (shape, layout, ld) = self.geometry()?;
        self.span.as_strided_matrix(shape, layout, ld)
    }

    /// As [`matrix`](Self::matrix), for writing.
    ///
    /// # Errors
    ///
    /// Also if the tensor is read-only.
    pub fn matrix_mut(&mut self) -> Result<MatrixMut<'_, T>> {
        let (shape, layout, ld) = self.geometry()?;
        self.writable()?.as_strided_matrix_mut(shape, layout, ld)
    }
}

impl<T: Numeric> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({:?} with strides {:?} on {})", self.shape, self.strides, self.span.device())
    }
}

/// # Safety
///
/// `address` starts `len` elements on `queue`'s device, which live until the owner drops.
unsafe fn import_span<T: Numeric>(
    queue: &Queue,
    address: usize,
    len: usize,
    owner: impl FnOnce() -> Owner,
) -> Result<Buffer<T>> {
    #[cfg(feature = "cuda")]
    if queue.device().backend() == Backend::Cuda {
        // SAFETY: the caller's promise.
        return unsafe { super::cuda::import_memory(queue, address as u64, len, false, |_| owner()) };
    }
    ensure!(len == 0 || address.is_multiple_of(align_of::<T>()), "{address:#x} is not aligned for {}", T::DTYPE.name());
    let region = Region { address, bytes: len * size_of::<T>() };
    let storage = Storage::import(queue, |session| match len {
        0 => Allocation::keeping(session, owner()),
        _ => {
            let release = Release::Drop(owner());
            Allocation::new(session, Memory { region, host_address: Some(address), kind: MemoryKind::Plain, release })
        }
    });
    storage.map(Buffer::from_storage)
}

/// A queue on the stream that the convention names, and whether that stream lasts as long as the queue does.
///
/// # Safety
///
/// A `named` stream above 2 is a live `CUstream`.
unsafe fn consumer_queue(queue: &Queue, named: Option<isize>) -> Result<(Queue, bool)> {
    if named == Some(-1) || named == stream(queue)? {
        return Ok((queue.clone(), true));
    }
    #[cfg(feature = "cuda")]
    if let (Backend::Cuda, raw @ 1..) = (queue.device().backend(), named.unwrap_or(1)) {
        // SAFETY: the caller's promise. Unless the stream is a default one, the queue is dropped at once.
        let consumer = unsafe { crate::cuda::borrow_stream(queue.device(), raw as crate::cuda::CUstream, ()) }?;
        return Ok((consumer, raw <= 2));
    }
    Err(error!(InvalidArgument, "{named:?} does not name a stream on {}", queue.device()))
}
