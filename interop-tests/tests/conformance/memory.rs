//! Kinds of memory, large transfers and limits.

use syclone::{Buffer, Device, ErrorKind, Graph, Layout, MemoryKind, Queue, Result, Uplo, blas, fft, vm};

use crate::support::{Suite, assert_fails, cases, delay, is_cuda};

pub fn register(suite: &mut Suite) {
    cases!(suite: every_kind_computes, transfers_of_every_size, reused_memory_is_zero, too_large_is_refused);
    cases!(suite: an_upload_keeps_its_bytes, zeros_survive_any_first_use, pinned_memory_relays_in_order);
    cases!(suite if is_cuda: limits_and_trimming);
}

fn every_kind_computes(queue: &Queue) -> Result<()> {
    for kind in [MemoryKind::Device, MemoryKind::Plain, MemoryKind::Pinned, MemoryKind::Managed] {
        let x = Buffer::from_slice_in(queue, &[1.0f32, 2.0, 3.0], kind)?;
        let mut y = Buffer::zeros_in(queue, 3, kind)?;
        delay(queue)?;
        blas::axpy(queue, 2.0, &x, &mut y)?;
        if matches!(kind, MemoryKind::Pinned | MemoryKind::Managed) || *queue.device() == Device::host() {
            y.map_mut()?[0] += 1.0;
            assert_eq!(*y.map()?, [3.0, 4.0, 6.0]);
        } else {
            assert_fails(y.map(), ErrorKind::Unsupported, "cannot reach");
        }
        assert_eq!(y.slice(1..)?.to_vec(queue)?, [4.0, 6.0]);
        assert!(Buffer::<f32>::zeros_in(queue, 0, kind)?.to_vec(queue)?.is_empty());
    }
    Ok(())
}

fn transfers_of_every_size(queue: &Queue) -> Result<()> {
    for len in [1, 16 << 10, (16 << 10) + 1, 300_001, (2 << 20) + 3, (9 << 20) + 5] {
        let data: Vec<u32> = (0..len).collect();
        assert!(Buffer::from_slice(queue, &data)?.to_vec(queue)? == data, "{len} elements");
    }
    Ok(())
}

fn an_upload_keeps_its_bytes(queue: &Queue) -> Result<()> {
    let mut data = vec![7u8; 64 << 20];
    delay(queue)?;
    let x = Buffer::from_slice(queue, &data)?;
    data.fill(0);
    assert!(x.to_vec(queue)? == vec![7u8; 64 << 20]);
    Ok(())
}

fn pinned_memory_relays_in_order(queue: &Queue) -> Result<()> {
    let (mut long, other) = (Buffer::<u32>::zeros(queue, 1 << 22)?, Queue::new(queue.device())?);
    let (mut relay, mut end) = (Buffer::zeros_in(queue, 4, MemoryKind::Pinned)?, Buffer::zeros(queue, 4)?);
    for (value, second) in (1..).zip([queue, &other, queue, &other]) {
        // The device's own work holds the first copy up. A host task would make a driver more careful.
        (0..20).try_for_each(|_| syclone::fill(queue, value, &mut long))?;
        syclone::copy(queue, long.slice(..4)?, &mut relay)?;
        syclone::copy(second, &relay, &mut end)?;
        assert_eq!(end.to_vec(second)?, [value; 4]);
    }
    Ok(())
}

fn reused_memory_is_zero(queue: &Queue) -> Result<()> {
    for _ in 0..4 {
        drop(Buffer::from_slice(queue, &[9u8; 1000])?);
        assert_eq!(Buffer::<u8>::zeros(queue, 1000)?.to_vec(queue)?, [0; 1000]);
    }
    Ok(())
}

/// The zeros of a new buffer may be written late, or never if they would be overwritten.
fn zeros_survive_any_first_use(queue: &Queue) -> Result<()> {
    type FirstUse<'a> = &'a dyn Fn(&mut Buffer<f32>) -> Result<()>;
    let (other, host) = (Queue::new(queue.device())?, Queue::new(&Device::host())?);
    let x = Buffer::from_slice(queue, &[1.0f32, 2.0, 3.0, 4.0])?;
    let a = x.as_matrix([2, 2], Layout::ColMajor)?;
    let product =
        |beta, y: &mut Buffer<f32>| blas::gemm(queue, 1.0, a, a, beta, &mut y.as_matrix_mut([2, 2], Layout::ColMajor)?);
    let uses: [(FirstUse, [f32; 4]); _] = [
        (&|y| syclone::copy(queue, &x, y), [1.0, 2.0, 3.0, 4.0]),
        (&|y| y.copy_from_slice(&other, &[5.0; 4]), [5.0; 4]),
        (&|y| syclone::copy(queue, x.slice(..3)?, &mut y.slice_mut(1..)?), [0.0, 1.0, 2.0, 3.0]),
        (&|y| syclone::copy(queue, x.slice(..2)?, &mut y.step_by_mut(3)?), [1.0, 0.0, 0.0, 2.0]),
        (&|y| vm::add(queue, &x, &x, y), [2.0, 4.0, 6.0, 8.0]),
        (&|y| blas::axpy(&other, 2.0, &x, y), [2.0, 4.0, 6.0, 8.0]),
        (&|y| blas::scal(queue, 2.0, y), [0.0; 4]),
        (&|y| product(0.0, y), [7.0, 10.0, 15.0, 22.0]),
        (&|y| product(1.0, y), [7.0, 10.0, 15.0, 22.0]),
        (
            &|y| blas::gemmt(queue, Uplo::Lower, 1.0, a, a, 0.0, &mut y.as_matrix_mut([2, 2], Layout::ColMajor)?),
            [7.0, 10.0, 0.0, 22.0],
        ),
        (&|y| fft::real::<f32>([2]).plan(queue.device())?.forward_in_place(queue, y), [0.0; 4]),
        (
            &|y| {
                let (plan, input) = (fft::complex::<f32>([2]).plan(queue.device())?, x.split_at(2)?);
                plan.forward_split(queue, input, (y, &mut Buffer::zeros(queue, 2)?))
            },
            [3.0, -1.0, 0.0, 0.0],
        ),
        (&|y| Graph::record(queue, |q| syclone::copy(q, &x, y)).map(drop), [0.0; 4]),
        (&|y| Graph::record(queue, |q| blas::axpy(q, 1.0, &x, y))?.launch(&other), [1.0, 2.0, 3.0, 4.0]),
        (&|y| syclone::copy(&host, &Buffer::from_slice(&host, &[8.0])?, &mut y.slice_mut(..1)?), [8.0, 0.0, 0.0, 0.0]),
        (&|y| blas::axpy(queue, 1.0, x.slice(..3)?, y).or(Ok(())), [0.0; 4]),
    ];
    for (index, (first_use, expected)) in uses.into_iter().enumerate() {
        drop(Buffer::from_slice(queue, &[f32::NAN; 4])?);
        let mut y = Buffer::zeros(queue, 4)?;
        first_use(&mut y)?;
        assert_eq!(y.to_vec(queue)?, expected, "use {index}");
    }
    Ok(())
}

fn too_large_is_refused(queue: &Queue) -> Result<()> {
    assert_fails(Buffer::<u8>::zeros(queue, 1 << 50), ErrorKind::OutOfMemory, "1125899906842624 bytes");
    assert_eq!(Buffer::from_slice(queue, &[1u8])?.to_vec(queue)?, [1]);
    Ok(())
}

/// On a context of its own, since other cases share the primary one's pool.
fn limits_and_trimming(queue: &Queue) -> Result<()> {
    let device = queue.device().with_private_context()?;
    let queue = Queue::new(&device)?;
    device.set_memory_limit(Some(3 << 20));
    let x = Buffer::<u8>::zeros(&queue, 2 << 20)?;
    assert_fails(Buffer::<u8>::zeros(&queue, 2 << 20), ErrorKind::OutOfMemory, "limit of 3145728");
    assert_eq!(device.memory_usage()?.in_use, 2 << 20);
    assert!(device.memory_usage()?.reserved >= Some(2 << 20));
    drop(x);
    drop(Buffer::<u8>::zeros(&queue, 3 << 20)?);
    device.trim_memory()?;
    let usage = device.memory_usage()?;
    assert_eq!((usage.in_use, usage.peak, usage.reserved), (0, 3 << 20, Some(0)));
    Ok(())
}
