//! Kinds of memory, large transfers and limits.

use syclone::{Buffer, Device, ErrorKind, MemoryKind, Queue, Result, blas};

use crate::support::{Suite, assert_fails, cases, delay, is_cuda};

pub fn register(suite: &mut Suite) {
    cases!(suite: every_kind_computes, transfers_of_every_size, reused_memory_is_zero, too_large_is_refused);
    cases!(suite: an_upload_keeps_its_bytes);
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

fn reused_memory_is_zero(queue: &Queue) -> Result<()> {
    for _ in 0..4 {
        drop(Buffer::from_slice(queue, &[9u8; 1000])?);
        assert_eq!(Buffer::<u8>::zeros(queue, 1000)?.to_vec(queue)?, [0; 1000]);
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
