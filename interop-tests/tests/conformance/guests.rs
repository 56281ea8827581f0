//! cudarc, DLPack, ndarray, faer and users' own kernels.

use std::sync::mpsc;

use cudarc::driver::CudaContext;
use syclone::cuda::{self, Launch, Module, with_cudarc};
use syclone::dlpack::{self, Tensor};
use syclone::{Buffer, Complex, Error, ErrorKind, Graph, Layout, Matrix, MemoryKind, Queue, Result, blas, fft};

use crate::support::{Suite, assert_fails, cases, delay, is_cuda, is_real_cuda};

fn has_dlpack(device: &syclone::Device) -> bool {
    device.backend() != syclone::Backend::OpenCl
}

pub fn register(suite: &mut Suite) {
    cases!(suite: host_arrays_convert);
    cases!(suite if has_dlpack: dlpack_keeps_strides, dlpack_refuses_what_does_not_fit);
    cases!(suite if is_cuda: dlpack_follows_the_stream_convention);
    cases!(suite if is_real_cuda: cudarc_slices_on_its_streams, our_buffers_in_cudarc, own_kernels, kernel_errors);
}

fn cudarc<T>(result: std::result::Result<T, cudarc::driver::DriverError>) -> Result<T> {
    result.map_err(Error::external)
}

fn cudarc_slices_on_its_streams(other: &Queue) -> Result<()> {
    let context = cudarc(CudaContext::new(other.device().info().index))?;
    let plan = fft::real::<f32>([2, 2]).plan(other.device())?;
    for stream in [cudarc(context.new_stream())?, context.per_thread_stream()] {
        let own = with_cudarc::queue(&stream)?;
        for queue in [&own, other] {
            let a = cudarc(stream.clone_htod(&[1.0f32, 2.0, 3.0, 4.0]))?;
            let (mut c, mut spectrum) = (cudarc(stream.alloc_zeros::<f32>(4))?, Buffer::zeros(queue, 4)?);
            let mut compute = || {
                cudarc(stream.memset_zeros(&mut c))?;
                with_cudarc::read(queue, &a, |a| {
                    with_cudarc::write(queue, &mut c, |mut c| {
                        let a = a.as_matrix([2, 2], Layout::RowMajor)?;
                        blas::gemm(queue, 2.0, a, a, 0.0, &mut c.view_mut().as_matrix_mut([2, 2], Layout::RowMajor)?)?;
                        plan.forward(queue, &c, &mut spectrum)
                    })
                })
            };
            // Loading a library waits, and so may the driver while another case does that, so one round is enough.
            let mut returns_early = || {
                let (finish, finished) = mpsc::channel();
                (0..5).try_for_each(|_| delay(queue))?;
                queue.host_task((), move |()| Ok(_ = finish.send(())))?;
                compute().map(|()| finished.try_recv().is_err())
            };
            assert!((0..20).map(|_| returns_early()).find(|early| !matches!(early, Ok(false))).expect("it waited")?);
            assert_eq!(cudarc(stream.clone_dtoh(&c))?, [14.0, 20.0, 30.0, 44.0]);
            assert_eq!(spectrum.to_vec(queue)?, [108.0, -20.0, -40.0, 8.0].map(Complex::from));
            queue.wait()?;
            let recorded =
                with_cudarc::read(queue, &a, |a| Graph::record(queue, |q| cuda::submit(q, a.read(), |_, _| Ok(()))));
            assert_fails(recorded, ErrorKind::InvalidState, "borrowed memory");
        }
    }
    Ok(())
}

fn our_buffers_in_cudarc(queue: &Queue) -> Result<()> {
    let stream = cudarc(CudaContext::new(queue.device().info().index).and_then(|context| context.new_stream()))?;
    delay(queue)?;
    let (x, mut y) = (Buffer::from_slice(queue, &[1u32, 2, 3])?, Buffer::<u32>::zeros(queue, 4)?);
    with_cudarc::lend(&stream, &x, |x| {
        with_cudarc::lend_mut(&stream, &mut y.slice_mut(1..)?, |mut y| cudarc(stream.memcpy_dtod(&x, &mut y)))
    })?;
    assert_eq!(y.to_vec(queue)?, [0, 1, 2, 3]);
    assert_fails(with_cudarc::lend(&stream, x.rev(), |_| Ok(())), ErrorKind::InvalidArgument, "stride");
    Ok(())
}

const SOURCE: &str = r#"
extern "C" __global__ void add(const float* x, float* y, float by, int n) {
    extern __shared__ float tile[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) { tile[threadIdx.x] = x[i] * by * FACTOR; y[i] += tile[threadIdx.x]; }
}"#;

const PTX: &str = ".version 6.3\r\n.target sm_60\r\n.address_size 64\r\n.visible .entry seven(.param .u64 p) {
    .reg .u64 a; .reg .u32 v; ld.param.u64 a, [p]; mov.u32 v, 7; st.u32 [a], v; ret; }";

fn own_kernels(queue: &Queue) -> Result<()> {
    let add = Module::compile(queue.device(), SOURCE, &["-DFACTOR=2"])?.kernel("add")?;
    let other = Queue::new(queue.device())?;
    delay(&other)?;
    let (x, mut y) = (Buffer::from_slice(&other, &[1.0f32; 300])?, Buffer::<f32>::zeros(queue, 300)?);
    let launch = Launch { shared_bytes: 60 << 10, ..Launch::linear(300) };
    // SAFETY: the kernel touches the first `n` elements of each vector.
    let mut step = |queue: &Queue| unsafe { add.launch(queue, launch, &[&x.read(), &y.write(), &1.5f32, &300i32]) };
    step(queue)?;
    let graph = Graph::record(queue, &mut step)?;
    drop(add);
    graph.launch(queue)?;
    assert_eq!(y.to_vec(&other)?, [6.0; 300]);

    let mut word = Buffer::<u32>::zeros(queue, 2)?;
    let seven = Module::from_ptx(queue.device(), PTX)?.kernel("seven")?;
    // SAFETY: the kernel writes one word.
    unsafe { seven.launch(queue, Launch { block: [1; 3], ..Launch::linear(1) }, &[&word.slice_mut(1..)?.write()]) }?;
    assert_eq!(word.to_vec(queue)?, [0, 7]);
    Ok(())
}

fn kernel_errors(queue: &Queue) -> Result<()> {
    let device = queue.device();
    assert_fails(Module::compile(device, SOURCE, &[]), ErrorKind::Compilation, "\"FACTOR\" is undefined");
    assert_fails(Module::from_ptx(device, &PTX.replace("mov.u32", "move.u32")), ErrorKind::Compilation, "move");
    let module = Module::from_ptx(device, PTX)?;
    assert_fails(module.kernel("eight"), ErrorKind::InvalidArgument, "eight");
    let seven = module.kernel("seven")?;
    // SAFETY: none of these launches anything.
    unsafe {
        assert_fails(seven.launch(queue, Launch::linear(0), &[]), ErrorKind::InvalidArgument, "takes 1 arguments");
        assert_fails(seven.launch(queue, Launch::linear(0), &[&0u32]), ErrorKind::InvalidArgument, "8 bytes, not 4");
        assert_fails(seven.launch(queue, Launch::linear(1 << 50), &[&0u64]), ErrorKind::InvalidArgument, "grid");
        seven.launch(queue, Launch::linear(0), &[&0u64])
    }
}

/// Exports 0 to 11, and imports them again after `edit` has changed the offset, the shape and the strides.
fn reinterpret(queue: &Queue, first: u64, shape: [i64; 2], strides: [i64; 2], rank: i32) -> Result<Tensor<i32>> {
    let a = Matrix::from_row_major(queue, [3, 4], &std::array::from_fn::<_, 12, _>(|index| index as i32))?;
    // SAFETY: the stream is the queue's own, and each caller's strides stay inside the twelve elements.
    unsafe {
        let mut managed = Tensor::from(a).export(queue, dlpack::stream(queue)?)?;
        let tensor = &mut managed.as_mut().dl_tensor;
        assert_eq!((tensor.shape.cast::<[i64; 2]>().replace(shape), tensor.ndim), ([3, 4], 2));
        assert_eq!(tensor.strides.cast::<[i64; 2]>().replace(strides), [4, 1]);
        (tensor.ndim, tensor.byte_offset) = (rank, 4 * first);
        Tensor::import(queue, managed)
    }
}

fn dlpack_keeps_strides(queue: &Queue) -> Result<()> {
    assert_eq!(reinterpret(queue, 5, [2, 2], [4, 1], 2)?.matrix()?.to_row_major_vec(queue)?, [5, 6, 9, 10]);
    assert_eq!(reinterpret(queue, 5, [2, 2], [1, 4], 2)?.matrix()?.to_row_major_vec(queue)?, [5, 9, 6, 10]);
    assert_eq!(reinterpret(queue, 2, [3, 1], [4, 99], 2)?.matrix()?.to_row_major_vec(queue)?, [2, 6, 10]);
    assert_eq!(reinterpret(queue, 10, [3, 0], [-4, 0], 1)?.vector_mut()?.to_vec(queue)?, [10, 6, 2]);
    assert!(reinterpret(queue, 0, [0, 4], [4, 1], 2)?.matrix()?.to_row_major_vec(queue)?.is_empty());
    assert_fails(reinterpret(queue, 0, [3, 4], [0, 1], 2)?.matrix(), ErrorKind::InvalidArgument, "strides [0, 1]");
    assert_fails(reinterpret(queue, 0, [2, 2], [8, 2], 2)?.matrix(), ErrorKind::InvalidArgument, "contiguous");
    let mut packed = reinterpret(queue, 0, [3, 4], [4, 1], 2)?;
    packed.reshape(&[2, 2, 3])?;
    assert_eq!((packed.strides(), packed.vector()?.len()), (&[6, 3, 1][..], 12));
    Ok(())
}

fn dlpack_refuses_what_does_not_fit(queue: &Queue) -> Result<()> {
    // SAFETY: the stream is the queue's own, and a refused import leaves the tensor ours.
    unsafe {
        let mut managed = Tensor::from(Buffer::from_slice(queue, &[1.0f32])?).export(queue, dlpack::stream(queue)?)?;
        assert_fails(Tensor::<f64>::import(queue, managed), ErrorKind::InvalidArgument, "not f64");
        managed.as_mut().version.major = 2;
        assert_fails(Tensor::<f32>::import(queue, managed), ErrorKind::Unsupported, "version 2");
        managed.as_mut().version.major = 1;
        managed.as_mut().dl_tensor.device.device_id += 1;
        assert_fails(Tensor::<f32>::import(queue, managed), ErrorKind::WrongDevice, "not on");
        managed.as_mut().dl_tensor.device.device_id -= 1;
        *(&raw mut managed.as_mut().flags).cast::<u64>() = 1;
        let mut tensor = Tensor::<f32>::import(queue, managed)?;
        assert_fails(tensor.vector_mut(), ErrorKind::InvalidState, "read-only");
        assert_eq!(tensor.vector()?.to_vec(queue)?, [1.0]);
        assert_fails(tensor.export(queue, Some(0)), ErrorKind::InvalidArgument, "does not name a stream");
    }
    Ok(())
}

fn dlpack_follows_the_stream_convention(queue: &Queue) -> Result<()> {
    // A context of its own keeps the legacy stream from serialising with other cases.
    let device = queue.device().with_private_context()?;
    let (producer, third) = (Queue::new(&device)?, Queue::new(&device)?);
    for named in [None, Some(1), Some(2), dlpack::stream(&third)?, Some(-1)] {
        delay(&producer)?;
        let x = Buffer::from_slice(&producer, &[5u8; 64])?;
        // SAFETY: every stream outlives its use, and the tensor is imported once.
        let (consumer, tensor) = unsafe {
            let managed = Tensor::from(x).export(&producer, named)?;
            let consumer = match named.unwrap_or(1) {
                -1 => producer.clone(),
                raw => cuda::borrow_stream(&device, raw as cuda::CUstream, ())?,
            };
            (consumer.clone(), Tensor::<u8>::import(&consumer, managed)?)
        };
        let _in_its_place = Buffer::from_slice(&producer, &[9u8; 64])?;
        assert_eq!(tensor.vector()?.to_vec(&consumer)?, [5; 64], "{named:?}");
    }
    Ok(())
}

fn host_arrays_convert(queue: &Queue) -> Result<()> {
    let host = ndarray::array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    for view in [host.view(), host.t(), host.slice(ndarray::s![..;-1, ..;2])] {
        let a = Matrix::from_ndarray(queue, &view)?;
        assert_eq!(a.to_row_major_vec(queue)?, view.iter().copied().collect::<Vec<f64>>());
        assert_eq!(a.view().to_ndarray(queue)?, view);
        let as_faer = a.view().to_faer(queue)?;
        assert_eq!(as_faer[(1, 0)], view[(1, 0)]);
        assert_eq!(Matrix::from_faer(queue, as_faer.transpose())?.t().to_ndarray(queue)?, view);
    }
    assert_eq!(Buffer::from_ndarray(queue, &host.column(1))?.view().to_ndarray(queue)?, host.column(1));

    let mut pinned = Matrix::from_buffer(Buffer::zeros_in(queue, 6, MemoryKind::Pinned)?, [2, 3], Layout::RowMajor)?;
    pinned.map_mut()?.as_ndarray_mut().assign(&host);
    pinned.map_mut()?.as_faer_mut()[(1, 0)] = 0.0;
    assert_eq!(*pinned.map()?, [1.0, 2.0, 3.0, 0.0, 5.0, 6.0]);
    assert_eq!((pinned.map()?.as_faer()[(0, 2)], pinned.map()?.as_ndarray()[(1, 2)]), (3.0, 6.0));
    Ok(())
}
