//! Native commands, and handles that pass between us and other code.

use std::ptr::null_mut;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use cudarc::cublas::sys as cublas;
use cudarc::driver::sys as driver;
use interop_tests::rig::foreign;
use syclone::cuda::{self, ScopedNativeContext};
use syclone::{Buffer, Device, Error, ErrorKind, Graph, MemoryKind, Queue, Result, blas};

use crate::support::{Suite, assert_fails, cases, delay, is_cuda, on_threads};

pub fn register(suite: &mut Suite) {
    cases!(suite if is_cuda: commands_are_ordered, commands_cannot_reenter, lent_handles_are_set_up_again);
    cases!(suite if is_cuda: cached_values_drop_in_scope, commands_can_be_recorded, groups_span_queues);
    cases!(suite if is_cuda: streams_pass_both_ways, default_streams, events_pass_both_ways, memory_passes_both_ways);
    cases!(suite: the_host_has_no_native_handles);
}

fn check(status: driver::CUresult) -> Result<()> {
    status.result().map_err(Error::external)
}

fn set_bytes(address: u64, value: u8, len: usize, stream: cuda::CUstream) -> Result<()> {
    // SAFETY: each caller passes device memory of that length, and a live stream.
    check(unsafe { driver::cuMemsetD8Async(address, value, len, stream) })
}

/// Reports the current context when it drops.
struct Witness(Sender<usize>);

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.send(foreign::current());
    }
}

fn the_host_has_no_native_handles(_: &Queue) -> Result<()> {
    let host = Device::host();
    assert_fails(cuda::native_device(&host), ErrorKind::WrongDevice, "not a CUDA device");
    assert_fails(ScopedNativeContext::new(&host), ErrorKind::WrongDevice, "not a CUDA device");
    assert_fails(cuda::submit(&Queue::new(&host)?, (), |_, ()| Ok(())), ErrorKind::WrongDevice, "not a CUDA device");
    Ok(())
}

fn commands_are_ordered(queue: &Queue) -> Result<()> {
    let other = Queue::new(queue.device())?;
    delay(&other)?;
    let (x, mut y) = (Buffer::from_slice(&other, &[5u8; 8])?, Buffer::<u8>::zeros(queue, 16)?);
    cuda::submit(queue, (vec![x.read()], Some(y.slice_mut(8..)?.write())), |native, (x, y)| {
        assert_eq!(foreign::current(), native.context() as usize);
        let scratch = native.scratch(8)? as u64;
        assert_ne!(native.scratch(8)? as u64, scratch);
        // SAFETY: each address starts 8 bytes lent to this command.
        unsafe {
            check(driver::cuMemcpyAsync(scratch, x[0].address(), 8, native.stream()))?;
            check(driver::cuMemcpyAsync(y.unwrap().as_mut_ptr() as u64, scratch, 8, native.stream()))
        }
    })?;
    assert_eq!(y.to_vec(&other)?, [[0; 8], [5; 8]].concat());
    Ok(())
}

fn commands_cannot_reenter(queue: &Queue) -> Result<()> {
    let (x, doomed, done) = (Buffer::from_slice(queue, &[1.0f32])?, Buffer::<u8>::zeros(queue, 9)?, queue.record()?);
    let failed = cuda::submit(queue, x.read(), |_, _| {
        for result in [queue.wait(), done.wait(), x.to_vec(queue).map(drop), blas::dot(queue, &x, &x).map(drop)] {
            assert_fails(result, ErrorKind::InvalidState, "inside a native command");
        }
        drop(doomed);
        Err::<(), _>(Error::external("their own words"))
    });
    assert_fails(failed, ErrorKind::External, "cuda::submit: their own words");
    assert_eq!(blas::dot(queue, &x, &x)?, 1.0);
    Ok(())
}

fn lent_handles_are_set_up_again(queue: &Queue) -> Result<()> {
    let (x, mut y) = (Buffer::from_slice(queue, &[1.0f32; 4])?, Buffer::<f32>::zeros(queue, 4)?);
    cuda::submit(queue, (x.read(), y.write()), |native, (x, y)| {
        let handle = native.cublas()?;
        // SAFETY: the handle and both vectors are lent to this command.
        unsafe {
            cublas::cublasSaxpy_v2_64(handle, 4, &2.0, x.as_ptr(), 1, y.as_mut_ptr(), 1)
                .result()
                .map_err(Error::external)?;
            cublas::cublasSetPointerMode_v2(handle, cublas::cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE);
            cublas::cublasSetStream_v2(handle, null_mut());
        }
        Ok(())
    })?;
    delay(queue)?;
    y.slice_mut(..1)?.copy_from_slice(queue, &[0.0])?;
    blas::axpy(queue, 1.0, &x, &mut y)?;
    assert_eq!(y.to_vec(queue)?, [1.0, 3.0, 3.0, 3.0]);
    Ok(())
}

fn cached_values_drop_in_scope(queue: &Queue) -> Result<()> {
    let (own, (sender, dropped)) = (Queue::new(&queue.device().with_private_context()?)?, mpsc::channel());
    let context = cuda::submit(&own, (), |native, ()| {
        native.cached(|_| Ok(Witness(sender))).map(drop).map(|()| native.context() as usize)
    })?;
    cuda::submit(&own, (), |native, ()| native.cached::<Witness>(|_| panic!("it is made once")).map(drop))?;
    drop(own);
    assert_eq!(dropped.recv_timeout(Duration::from_secs(60)), Ok(context));
    Ok(())
}

fn commands_can_be_recorded(queue: &Queue) -> Result<()> {
    let mut y = Buffer::<u8>::zeros(queue, 4)?;
    let graph = Graph::record(queue, |q| {
        cuda::submit(q, y.write(), |native, y| {
            assert!(native.is_recording());
            set_bytes(y.address(), 3, y.len(), native.stream())
        })
    })?;
    assert_eq!(y.to_vec(queue)?, [0; 4]);
    graph.launch(queue)?;
    assert_eq!(y.to_vec(queue)?, [3; 4]);
    Ok(())
}

fn groups_span_queues(queue: &Queue) -> Result<()> {
    let queues = [queue.clone(), Queue::new(queue.device())?];
    let mut buffers = [Buffer::<u8>::zeros(queue, 4)?, Buffer::zeros(queue, 4)?];
    delay(&queues[1])?;
    cuda::submit_group(queues.iter().zip(buffers.iter_mut().map(Buffer::write)), |members| {
        (members.iter().zip(1..)).try_for_each(|((native, y), value)| set_bytes(y.address(), value, 4, native.stream()))
    })?;
    assert_eq!([buffers[0].to_vec(queue)?, buffers[1].to_vec(queue)?], [[1; 4], [2; 4]]);
    assert_fails(cuda::submit_group([(queue, ()), (queue, ())], |_| Ok(())), ErrorKind::InvalidArgument, "twice");
    let (mut left, mut right) = buffers[0].split_at_mut(2)?;
    let halves = queues.iter().zip([left.write(), right.write()]);
    assert_fails(cuda::submit_group(halves, |_| Ok(())), ErrorKind::InvalidArgument, "writes a buffer");
    Ok(())
}

fn streams_pass_both_ways(queue: &Queue) -> Result<()> {
    let device = queue.device();
    let raw = cuda::release_stream(Queue::new(device)?)?;
    let (sender, returned) = mpsc::channel();
    // SAFETY: the stream is ours, and outlives the queue.
    let borrowed = unsafe { cuda::borrow_stream(device, raw, Witness(sender)) }?;
    let mut y = Buffer::<u8>::zeros(&borrowed, 4)?;
    let address = cuda::submit(&borrowed, y.write(), |_, y| Ok(y.address()))?;
    delay(&borrowed)?;
    ScopedNativeContext::new(device).and_then(|_scope| set_bytes(address, 9, 4, raw))?;
    assert_eq!(y.to_vec(&borrowed)?, [9; 4]);
    drop(cuda::release_stream(borrowed).unwrap_err());
    assert!(returned.recv_timeout(Duration::from_secs(60)).is_ok());
    // SAFETY: the stream is live, and nothing else will use it. The first call fails, and so takes nothing.
    let adopted = unsafe {
        assert_fails(cuda::adopt_stream(&device.with_private_context()?, raw), ErrorKind::WrongDevice, "context");
        cuda::adopt_stream(device, raw)
    }?;
    assert_eq!(y.to_vec(&adopted)?, [9; 4]);
    Ok(())
}

fn default_streams(queue: &Queue) -> Result<()> {
    // A context of its own keeps the legacy stream from serialising with other cases.
    let device = queue.device().with_private_context()?;
    for name in [0, 1, 2] {
        // SAFETY: default streams live as long as their context.
        let borrowed = unsafe { cuda::borrow_stream(&device, name as cuda::CUstream, ()) }?;
        on_threads(2, |index| {
            let mut y = Buffer::<u8>::zeros(&borrowed, 4)?;
            delay(&borrowed)?;
            y.copy_from_slice(&borrowed, &[1; 4])?;
            let address = cuda::submit(&borrowed, y.write(), |_, y| Ok(y.address()))?;
            let _scope = ScopedNativeContext::new(&device)?;
            set_bytes(address, 7 + index as u8, 2, name as cuda::CUstream)?;
            assert_eq!(y.to_vec(&borrowed)?, [7 + index as u8, 7 + index as u8, 1, 1]);
            Ok(())
        })?;
    }
    Ok(())
}

fn events_pass_both_ways(queue: &Queue) -> Result<()> {
    let (sender, ran) = mpsc::channel();
    delay(queue)?;
    queue.host_task((), move |()| sender.send(()).map_err(Error::external))?;
    let raw = cuda::release_event(queue.record()?)?;
    // SAFETY: the event is ours, and is adopted only after the borrow has ended.
    unsafe {
        cuda::borrow_event(queue.device(), raw, ())?.wait()?;
        assert!(ran.try_recv().is_ok());
        let adopted = cuda::adopt_event(queue.device(), raw)?;
        assert!(adopted.is_complete()? && cuda::native_event(&adopted)? == raw);
    }
    Ok(())
}

fn memory_passes_both_ways(queue: &Queue) -> Result<()> {
    let address = cuda::release_memory(queue, Buffer::from_slice_in(queue, &[1u32, 2, 3], MemoryKind::Plain)?)?;
    let ((sender, returned), mut copy) = (mpsc::channel(), Buffer::zeros(queue, 3)?);
    // SAFETY: the three elements are ours, and are adopted only after the borrow has ended.
    unsafe {
        assert_fails(cuda::borrow_memory::<u32>(queue, address + 1, 1, ()), ErrorKind::InvalidArgument, "aligned");
        let on_the_host = [0u32; 4];
        let refused = cuda::borrow_memory::<u32>(queue, on_the_host.as_ptr() as u64, 4, ());
        assert_fails(refused, ErrorKind::InvalidArgument, "not CUDA memory");
        let borrowed = cuda::borrow_memory::<u32>(queue, address, 3, Witness(sender))?;
        delay(queue)?;
        syclone::copy(queue, &borrowed, &mut copy)?;
        let used = queue.record()?;
        drop(cuda::release_memory(queue, borrowed).unwrap_err());
        assert_eq!(copy.to_vec(queue)?, [1, 2, 3]);
        assert!(returned.recv_timeout(Duration::from_secs(60)).is_ok() && used.wait().is_ok());
        assert_eq!(cuda::adopt_memory::<u32>(queue, address, 3)?.to_vec(queue)?, [1, 2, 3]);
    }
    Ok(())
}
