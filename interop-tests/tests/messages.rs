//! The `mpi` feature, on however many ranks `mpirun` starts, or on one without it.

use syclone::mpi::rsmpi::collective::SystemOperation;
use syclone::mpi::rsmpi::topology::SimpleCommunicator;
use syclone::mpi::rsmpi::traits::Communicator;
use syclone::mpi::{self, Messenger, rsmpi};
use syclone::{Buffer, Complex, Device, LocalRank, Queue, Result};

/// Past the size that MPI sends without waiting for the receiver.
const LEN: usize = 100_000;

#[track_caller]
fn fails<R>(outcome: Result<R>, words: &str) {
    let error = outcome.map(drop).expect_err("the call must fail");
    assert!(error.to_string().contains(words), "{error}");
}

fn placement_agrees_with_the_launcher(world: &SimpleCommunicator) -> Result<Queue> {
    let (gathered, alone) = (mpi::place(world, None)?, LocalRank::from_environment()?.place(None)?);
    assert_eq!((gathered.rank(), gathered.device()), (alone.rank(), alone.device()));
    assert!(alone.sharers().is_none_or(|sharers| Some(sharers) == gathered.sharers()));
    let devices = mpi::devices(world)?;
    assert_eq!(devices.iter().filter(|device| device.info.selector() == "host").count(), 1);
    for gpu in Device::gpus()? {
        assert_eq!(devices.iter().filter(|device| device.info.uuid == gpu.info().uuid).count(), 1);
    }
    fails(mpi::place(world, Some(if world.rank() == 0 { "cuda:99" } else { "host" })), "cuda:99");
    Queue::new(gathered.device())
}

fn messages_keep_queue_order(queue: &Queue, world: &SimpleCommunicator) -> Result<()> {
    let (rank, size, mut messenger) = (world.rank(), world.size(), Messenger::new(queue, world));
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    let (mut x, mut y) = (Buffer::zeros(queue, LEN)?, Buffer::zeros(queue, 2 * LEN)?);
    queue.host_task((), |()| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        Ok(())
    })?;
    syclone::fill(queue, rank + 1, &mut x)?;
    messenger.send_receive((&x, next), (&mut y.step_by_mut(2)?, previous), 7)?;
    assert_eq!(y.to_vec(queue)?, [previous + 1, 0].repeat(LEN));

    let mut z = Buffer::from_slice(queue, &[Complex::new(1.0, f64::from(rank)); 3])?;
    messenger.all_reduce(&mut z, SystemOperation::sum())?;
    assert_eq!(z.to_vec(queue)?, [Complex::new(f64::from(size), f64::from(size * (size - 1) / 2)); 3]);
    messenger.all_reduce(&mut x.slice_mut(..0)?, SystemOperation::sum())?;

    fails(messenger.send(&x, size, 0), "is not among");
    fails(messenger.receive(&mut x, 0, -1), "tag");
    fails(messenger.send_receive((&x, next), (&mut y, previous), 0), "200000");
    if size > 1 {
        fails(messenger.all_reduce(&mut x.slice_mut(..=rank as usize)?, SystemOperation::max()), "from 1 to");
        match rank {
            0 => messenger.send(&x, 1, 3)?,
            1 => messenger.receive(&mut x, 0, 3)?,
            _ => return Ok(()),
        }
        assert_eq!(x.to_vec(queue)?, [1].repeat(LEN));
    }
    Ok(())
}

fn main() {
    let universe = rsmpi::initialize().unwrap();
    let world = universe.world();
    // A rank that unwound would wait in `MPI_Finalize` for ranks that are waiting for it.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        SimpleCommunicator::world().abort(1);
    }));
    messages_keep_queue_order(&placement_agrees_with_the_launcher(&world).unwrap(), &world).unwrap();
    println!("rank {} of {}: ok", world.rank(), world.size());
}
