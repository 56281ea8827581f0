//! Wraps a library that syclone does not cover, with public API only: row norms by cuDNN.
//!
//! The shim gets queue order, a handle for each queue, scratch memory, graphs and its own errors from `cuda::submit`.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use anyhow::ensure;
use syclone::{Buffer, Device, Error, ErrorKind, Graph, Layout, Matrix, Queue, Result, cuda};

type Pointer = *mut c_void;

// From cudnn_graph.h and cudnn_ops.h.
const FLOAT: c_int = 0;
const NCHW: c_int = 0;
const NORM2: c_int = 7;

#[derive(Debug, thiserror::Error)]
#[error("{0} returned status {1}")]
struct CudnnError(&'static str, c_int);

/// Calls a cuDNN function, given each argument with its type.
macro_rules! cudnn {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*)) => {
        match $library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name)) {
            Ok(function) => match function($($argument),*) {
                0 => Ok(()),
                status => Err(Error::external(CudnnError(stringify!($name), status))),
            },
            Err(missing) => Err(Error::external(missing)),
        }
    };
}

/// What the shim keeps with each queue. syclone drops it while the right context is current.
struct PerQueue {
    library: Arc<libloading::Library>,
    handle: Pointer,
    reduction: Pointer,
    tensors: [Pointer; 2],
}

// SAFETY: cuDNN's objects may move between threads, and the queue lends this to one command at a time.
unsafe impl Send for PerQueue {}

impl PerQueue {
    fn new(library: &Arc<libloading::Library>, stream: cuda::CUstream) -> Result<Self> {
        let mut this =
            Self { library: library.clone(), handle: null_mut(), reduction: null_mut(), tensors: [null_mut(); 2] };
        // SAFETY: the signatures are those of cuDNN's headers, and the stream outlives the handle.
        unsafe {
            cudnn!(library, cudnnCreate(&mut this.handle => *mut Pointer))?;
            cudnn!(library, cudnnSetStream(this.handle => Pointer, stream => cuda::CUstream))?;
            cudnn!(library, cudnnCreateReduceTensorDescriptor(&mut this.reduction => *mut Pointer))?;
            cudnn!(library, cudnnSetReduceTensorDescriptor(
                this.reduction => Pointer, NORM2 => c_int, FLOAT => c_int, 0 => c_int, 0 => c_int, 0 => c_int
            ))?;
            for tensor in &mut this.tensors {
                cudnn!(library, cudnnCreateTensorDescriptor(tensor => *mut Pointer))?;
            }
        }
        Ok(this)
    }
}

impl Drop for PerQueue {
    fn drop(&mut self) {
        // SAFETY: the objects are ours, and cuDNN ignores null ones.
        unsafe {
            for tensor in self.tensors {
                cudnn!(self.library, cudnnDestroyTensorDescriptor(tensor => Pointer)).ok();
            }
            cudnn!(self.library, cudnnDestroyReduceTensorDescriptor(self.reduction => Pointer)).ok();
            cudnn!(self.library, cudnnDestroy(self.handle => Pointer)).ok();
        }
    }
}

/// Writes the Euclidean norm of each row of `a` to `norms`. This is safe for any arguments.
fn row_norms(
    library: &Arc<libloading::Library>,
    queue: &Queue,
    a: &Matrix<f32>,
    norms: &mut Buffer<f32>,
) -> Result<()> {
    let fits = a.layout() == Layout::RowMajor && a.rows() == norms.len();
    let (true, Ok(rows), Ok(cols)) = (fits, c_int::try_from(a.rows()), c_int::try_from(a.cols())) else {
        let cause = "a must be row-major, with a row for each norm and fewer than 2^31 of each";
        return Err(Error::new(ErrorKind::InvalidArgument, cause).during("row_norms"));
    };
    cuda::submit(queue, (a.read(), norms.write()), |native, (a, norms)| {
        let &mut PerQueue { handle, reduction, tensors: [from, to], .. } =
            native.cached(|native| PerQueue::new(library, native.stream()))?;
        let mut bytes = 0usize;
        // SAFETY: the descriptors match the lent memory, and the workspace has the size that cuDNN asked for.
        unsafe {
            for (tensor, cols) in [(from, cols), (to, 1)] {
                cudnn!(library, cudnnSetTensor4dDescriptor(
                    tensor => Pointer, NCHW => c_int, FLOAT => c_int, 1 => c_int, 1 => c_int, rows => c_int, cols => c_int
                ))?;
            }
            cudnn!(library, cudnnGetReductionWorkspaceSize(
                handle => Pointer, reduction => Pointer, from => Pointer, to => Pointer, &mut bytes => *mut usize
            ))?;
            cudnn!(library, cudnnReduceTensor(
                handle => Pointer, reduction => Pointer, null_mut() => Pointer, 0 => usize,
                native.scratch(bytes)? => Pointer, bytes => usize,
                &1.0 => *const f32, from => Pointer, a.as_ptr() => *const f32,
                &0.0 => *const f32, to => Pointer, norms.as_mut_ptr() => *mut f32
            ))
        }
    })
}

fn main() -> anyhow::Result<()> {
    let queue = Queue::new(&Device::select("cuda")?)?;
    // SAFETY: cuDNN's initialisers are safe to run. It is never unloaded, since one reference is kept for good.
    let library = Arc::new(unsafe { libloading::Library::new("libcudnn.so.9") }?);
    std::mem::forget(library.clone());

    let mut a = Matrix::from_row_major(&queue, [2, 2], &[3.0, 4.0, 5.0, 12.0])?;
    let mut norms = Buffer::zeros(&queue, 2)?;
    let check = |norms: &Buffer<f32>, expected: [f32; 2]| {
        let found = norms.to_vec(&queue)?;
        println!("row norms: {found:?}");
        ensure!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4),
            "not {expected:?}"
        );
        Ok(())
    };
    row_norms(&library, &queue, &a, &mut norms)?;
    check(&norms, [5.0, 13.0])?;

    let graph = Graph::record(&queue, |q| row_norms(&library, q, &a, &mut norms))?;
    a.copy_from_row_major(&queue, &[8.0, 15.0, 7.0, 24.0])?;
    graph.launch(&queue)?;
    check(&norms, [17.0, 25.0])
}
