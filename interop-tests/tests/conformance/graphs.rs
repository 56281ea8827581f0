//! Recording and launching.

use syclone::solver::Lu;
use syclone::{Buffer, ErrorKind, Graph, Matrix, MemoryKind, Queue, Result, blas};

use crate::support::{Suite, assert_fails, cases, delay};

pub fn register(suite: &mut Suite) {
    cases!(suite: launches_take_turns_with_another_threads_calls);
    cases!(suite: replays_on_a_cold_queue, keeps_what_it_uses, refusals_leave_it_valid, respects_the_host);
    cases!(suite: a_failed_recording_leaves_the_queue_usable);
}

fn replays_on_a_cold_queue(queue: &Queue) -> Result<()> {
    let a = Matrix::from_row_major(queue, [2, 2], &[0.0, 2.0, 4.0, 0.0])?;
    let lu = Lu::factor(queue, Matrix::from_row_major(queue, [2, 2], &[2.0, 0.0, 0.0, 2.0])?)?;
    let (mut x, cold) = (Buffer::from_slice(queue, &[1.0f64, 1.0])?, Queue::new(queue.device())?);
    let graph = Graph::record(&cold, |q| {
        let mut product = Buffer::zeros(q, 2)?;
        blas::gemv(q, 1.0, &a, &x, 1.0, &mut product)?;
        lu.solve_in_place(q, &mut product)?;
        syclone::copy(q, &product, &mut x)
    })?;
    assert_eq!(x.to_vec(queue)?, [1.0, 1.0], "recording runs nothing");
    for launcher in [&cold, queue, &cold] {
        delay(launcher)?;
        graph.launch(launcher)?;
    }
    assert_eq!(x.to_vec(queue)?, [2.0, 4.0]);
    Ok(())
}

fn keeps_what_it_uses(queue: &Queue) -> Result<()> {
    let (x, mut y) = (Buffer::from_slice(queue, &[1.0f32; 256])?, Buffer::zeros(queue, 256)?);
    let graph = Graph::record(queue, |q| blas::axpy(q, 2.0, &x, &mut y))?;
    drop(x);
    let _in_its_place = Buffer::from_slice(queue, &[9.0f32; 256])?;
    delay(queue)?;
    graph.launch(queue)?;
    drop(graph);
    assert_eq!(y.to_vec(queue)?, [2.0; 256]);
    Ok(())
}

fn refusals_leave_it_valid(queue: &Queue) -> Result<()> {
    let (x, mut y) = (Buffer::from_slice(queue, &[1.0f32; 4])?, Buffer::zeros(queue, 4)?);
    let mut escaped = None;
    let graph = Graph::record(queue, |q| {
        let refused = |result| assert_fails(result, ErrorKind::InvalidState, "cannot record");
        refused(blas::dot(q, &x, &x).map(drop));
        refused(x.to_vec(q).map(drop));
        refused(y.copy_from_slice(q, &[0.0; 4]));
        refused(q.wait());
        refused(q.record().map(drop));
        refused(q.host_task((), |()| Ok(())));
        assert_fails(blas::axpy(queue, 1.0, &x, &mut y), ErrorKind::InvalidState, "the closure is given");
        assert_fails(Graph::record(q, |_| Ok(())), ErrorKind::InvalidState, "nest");
        escaped = Some(q.clone());
        blas::axpy(q, 1.0, &x, &mut y)
    })?;
    assert_fails(blas::axpy(&escaped.unwrap(), 1.0, &x, &mut y), ErrorKind::InvalidState, "has ended");
    graph.launch(queue)?;
    Graph::record(queue, |_| Ok(()))?.launch(queue)?;
    assert_eq!(y.to_vec(queue)?, [1.0; 4]);
    Ok(())
}

fn respects_the_host(queue: &Queue) -> Result<()> {
    let x = Buffer::from_slice(queue, &[1.0f32])?;
    let mut a =
        Matrix::from_buffer(Buffer::zeros_in(queue, 1, MemoryKind::Pinned)?, [1, 1], syclone::Layout::ColMajor)?;
    let graph = Graph::record(queue, |q| blas::axpy(q, 1.0, &x, &mut a.flatten_mut()?))?;
    let guard = a.buffer().map()?;
    assert_fails(graph.launch(queue), ErrorKind::InvalidState, "mapped");
    drop(guard);
    graph.launch(queue)?;
    let _factors = Lu::factor(queue, a)?;
    assert_fails(graph.launch(queue), ErrorKind::InvalidState, "factorisation");
    Ok(())
}

fn a_failed_recording_leaves_the_queue_usable(queue: &Queue) -> Result<()> {
    let (x, mut y) = (Buffer::from_slice(queue, &[1.0f32; 4])?, Buffer::zeros(queue, 4)?);
    let failed =
        Graph::record(queue, |q| blas::axpy(q, 1.0, &x, &mut y).and(blas::axpy(q, 1.0, x.slice(1..)?, &mut y)));
    assert_fails(failed, ErrorKind::InvalidArgument, "axpy");
    let panics = || Graph::record(queue, |_| std::panic::resume_unwind(Box::new(())));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(panics)).is_err());
    blas::axpy(queue, 3.0, &x, &mut y)?;
    assert_eq!(y.to_vec(queue)?, [3.0; 4]);
    Ok(())
}

/// The graph holds no borrow, so only the runtime keeps these updates apart.
fn launches_take_turns_with_another_threads_calls(queue: &Queue) -> Result<()> {
    const LEN: usize = 20_000;
    let (x, mut y) = (Buffer::from_slice(queue, &vec![1.0f32; LEN])?, Buffer::zeros(queue, LEN)?);
    (0..2).try_for_each(|_| blas::axpy(queue, 1.0, &x, &mut y))?;
    let (step, other) = (Graph::record(queue, |q| blas::axpy(q, 1.0, &x, &mut y))?, Queue::new(queue.device())?);
    std::thread::scope(|scope| {
        let launches = scope.spawn(|| (0..20).try_for_each(|_| step.launch(&other)));
        (0..20).try_for_each(|_| blas::axpy(queue, 1.0, &x, &mut y)).and(launches.join().unwrap())
    })?;
    assert!(y.to_vec(queue)? == vec![42.0; LEN]);
    Ok(())
}
