//! Order between queues and threads, events, and host tasks.

use std::sync::mpsc;
use std::time::Duration;

use syclone::{Buffer, Context, Error, ErrorKind, MemoryKind, Priority, Queue, Result, WaitMode, blas};

use crate::support::{Suite, assert_fails, cases, delay, on_threads};

pub fn register(suite: &mut Suite) {
    cases!(suite: buffers_order_queues, events_order_queues, threads_share_a_queue, events_are_futures, events_time);
    cases!(suite: host_tasks_keep_order, task_failures_reach_the_next_wait, unseen_failures_reach_the_handler);
    cases!(suite: other_settings_compute_alike);
}

fn buffers_order_queues(queue: &Queue) -> Result<()> {
    let readers = [Queue::new(queue.device())?, Queue::new(queue.device())?];
    let mut x = Buffer::from_slice(queue, &[1.0f32; 64])?;
    let mut copies = [Buffer::zeros(queue, 64)?, Buffer::zeros(queue, 64)?];
    for (reader, copy) in readers.iter().zip(&mut copies) {
        delay(reader)?;
        blas::axpy(reader, 1.0, &x, copy)?;
    }
    blas::axpy(queue, 5.0, &Buffer::from_slice(queue, &[1.0; 64])?, &mut x)?;
    drop(readers);
    assert_eq!(
        [x.to_vec(queue)?, copies[0].to_vec(queue)?, copies[1].to_vec(queue)?],
        [[6.0; 64], [1.0; 64], [1.0; 64]]
    );
    Ok(())
}

fn events_order_queues(queue: &Queue) -> Result<()> {
    for other in syclone::Device::all()? {
        let (other, (sender, order)) = (Queue::new(&other)?, mpsc::channel());
        let note = |queue: &Queue, step: u8| {
            let sender = sender.clone();
            queue.host_task((), move |()| sender.send(step).map_err(Error::external))
        };
        delay(queue)?;
        note(queue, 1)?;
        other.wait_for(&queue.record()?)?;
        note(&other, 2)?;
        other.wait()?;
        assert_eq!(order.try_iter().collect::<Vec<_>>(), [1, 2]);
    }
    Ok(())
}

fn threads_share_a_queue(queue: &Queue) -> Result<()> {
    let ones = Buffer::from_slice(queue, &[1.0f64; 100])?;
    on_threads(8, |index| {
        let queue = if index % 2 == 0 { queue.clone() } else { Queue::new(queue.device())? };
        let mut sum = Buffer::zeros(&queue, 100)?;
        (0..50).try_for_each(|_| blas::axpy(&queue, index as f64, &ones, &mut sum))?;
        assert_eq!(blas::dot(&queue, &sum, &ones)?, 5000.0 * index as f64);
        Ok(())
    })
}

fn events_are_futures(queue: &Queue) -> Result<()> {
    let (sender, ran) = mpsc::channel();
    delay(queue)?;
    queue.host_task((), move |()| sender.send(()).map_err(Error::external))?;
    let done = queue.record()?;
    pollster::block_on(async { (&done).await.and(done.clone().await) })?;
    assert!(ran.try_recv().is_ok() && done.is_complete()?);
    Ok(())
}

fn events_time(queue: &Queue) -> Result<()> {
    let start = queue.record_timed()?;
    delay(queue)?;
    let end = queue.record_timed()?;
    assert!(end.elapsed_since(&start)? > start.elapsed_since(&end)?);
    assert_fails(queue.record()?.elapsed_since(&start), ErrorKind::InvalidArgument, "record_timed");
    Ok(())
}

fn host_tasks_keep_order(queue: &Queue) -> Result<()> {
    let ones = Buffer::from_slice(queue, &[1.0f32; 4])?;
    let mut x = Buffer::zeros_in(queue, 4, MemoryKind::Pinned)?;
    for _ in 0..3 {
        blas::axpy(queue, 1.0, &ones, &mut x)?;
        let dropped_inside = Buffer::<u8>::zeros(queue, 10)?;
        queue.host_task(x.slice_mut(1..)?.write(), move |x| {
            x.iter_mut().for_each(|x| *x *= 2.0);
            drop(dropped_inside);
            Ok(())
        })?;
    }
    assert_eq!(x.to_vec(queue)?, [3.0, 14.0, 14.0, 14.0]);
    assert_fails(queue.host_task(x.rev().read(), |_| Ok(())), ErrorKind::InvalidArgument, "contiguous");
    Ok(())
}

fn task_failures_reach_the_next_wait(queue: &Queue) -> Result<()> {
    let inner = queue.clone();
    queue.host_task((), move |()| inner.wait())?;
    queue.host_task((), |()| std::panic::resume_unwind(Box::new("on purpose")))?;
    assert_fails(queue.wait(), ErrorKind::InvalidState, "inside");
    assert_fails(queue.wait(), ErrorKind::External, "on purpose");
    queue.wait()
}

fn unseen_failures_reach_the_handler(queue: &Queue) -> Result<()> {
    let (sender, lost) = mpsc::channel();
    let context = Context::new(&[queue.device().clone()])?.with_error_handler(move |error| drop(sender.send(error)));
    let queue = Queue::builder(queue.device()).context(&context).build()?;
    queue.host_task((), |()| Err(Error::external(std::fmt::Error)))?;
    drop(queue);
    let error = lost.recv_timeout(Duration::from_secs(60)).expect("the handler is called");
    assert!(error.downcast_ref::<std::fmt::Error>().is_some());
    Ok(())
}

fn other_settings_compute_alike(queue: &Queue) -> Result<()> {
    let queue = Queue::builder(queue.device()).priority(Priority::High).wait_mode(WaitMode::Sleep).build()?;
    let x = Buffer::from_slice(&queue, &[3.0f32, 4.0])?;
    delay(&queue)?;
    assert_eq!(blas::dot(&queue, &x, &x)?, 25.0);
    queue.wait()
}
