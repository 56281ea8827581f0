//! Devices and buffers in an MPI job, on [rsmpi](::mpi).
//!
//! ```no_run
//! use syclone::mpi::{self, Messenger, rsmpi};
//! use syclone::{Buffer, Queue};
//!
//! let universe = rsmpi::initialize().expect("MPI starts once");
//! let world = universe.world();
//! let queue = Queue::new(mpi::place(&world, None)?.device())?;
//! let mut x = Buffer::from_slice(&queue, &[1.0f64, 2.0])?;
//! Messenger::new(&queue, &world).all_reduce(&mut x, rsmpi::collective::SystemOperation::sum())?;
//! # Ok::<(), syclone::Error>(())
//! ```

use std::collections::HashSet;

pub use ::mpi as rsmpi;
use rsmpi::collective::{Operation, SystemOperation};
use rsmpi::datatype::PartitionMut;
use rsmpi::traits::{Communicator, CommunicatorCollectives, Destination, Equivalence, Source};
use rsmpi::{Count, Rank, Tag};

use crate::backend::{DeviceInfo, Pages};
use crate::error::{Result, ensure, error};
use crate::runtime::{Device, LocalRank, Placement, Queue, identity};
use crate::scalar::Element;
use crate::view::{AsVector, AsVectorMut, VectorRef};

/// The largest tag that every MPI accepts.
const MAX_TAG: Tag = 32767;

/// One device of a job. See [`devices`].
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct NodeDevice {
    /// MPI's name for the node that holds it.
    pub node: String,
    /// The lowest rank that sees it.
    pub rank: Rank,
    /// The device as that rank sees it.
    pub info: DeviceInfo,
}

/// Gives every rank the `own` of each. One rank's failure is shared too, so that the others do not wait for it.
fn gather<T: serde::Serialize + serde::de::DeserializeOwned>(
    ranks: &impl Communicator,
    own: Result<T>,
) -> Result<Vec<T>> {
    let shared = own.as_ref().map_err(ToString::to_string);
    let text = serde_json::to_vec(&shared).map_err(crate::Error::external)?;
    let mut lengths: Vec<Count> = vec![0; ranks.size() as usize];
    ranks.all_gather_into(&(text.len() as Count), &mut lengths[..]);
    let total = lengths.iter().map(|&length| length as usize).sum();
    ensure!(
        Count::try_from(total).is_ok(),
        Unsupported,
        "the ranks' device lists take {total} bytes, past MPI's limit"
    );
    let starts: Vec<Count> =
        lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length))).collect();
    let mut all = vec![0u8; total];
    ranks.all_gather_varcount_into(&text[..], &mut PartitionMut::new(&mut all[..], lengths, starts));
    own?;
    let entries = serde_json::Deserializer::from_slice(&all).into_iter::<Result<T, String>>();
    let unwrap = |(rank, entry): (usize, serde_json::Result<Result<T, String>>)| {
        entry.map_err(crate::Error::external)?.map_err(|why| error!(DeviceUnavailable, "rank {rank} failed: {why}"))
    };
    entries.enumerate().map(unwrap).collect()
}

fn infos(devices: &[Device]) -> Vec<DeviceInfo> {
    devices.iter().map(|device| device.info().clone()).collect()
}

/// Every node's devices, each once, however many ranks see it and under whatever index. Every rank must call this.
///
/// # Errors
///
/// On every rank, if one cannot list its devices.
pub fn devices(ranks: &impl Communicator) -> Result<Vec<NodeDevice>> {
    let node = rsmpi::environment::processor_name().map_err(crate::Error::external);
    let views = gather(ranks, node.and_then(|node| Ok((node, infos(&Device::all()?)))));
    let (mut seen, mut all) = (HashSet::new(), Vec::new());
    for ((node, view), rank) in views.map_err(|error| error.during("mpi::devices"))?.into_iter().zip(0..) {
        let new = view.into_iter().filter(|info| seen.insert((node.clone(), identity(info))));
        all.extend(new.map(|info| NodeDevice { node: node.clone(), rank, info }));
    }
    Ok(all)
}

/// Gives this rank one of [`Device::for_ranks`]. Every rank must call this.
///
/// The ranks of a node compare the devices that they see, so the result is right whatever the launcher hides.
///
/// # Errors
///
/// On every rank, if one cannot be given a device.
pub fn place(ranks: &impl Communicator, list: Option<&str>) -> Result<Placement> {
    let node = ranks.split_shared(ranks.rank());
    let devices = Device::for_ranks(list);
    let placed = gather(&node, devices.as_deref().map(infos).map_err(Clone::clone))
        .and_then(|views| LocalRank::new(node.rank() as usize, node.size() as usize)?.place_among(&devices?, &views));
    // Other nodes must learn of a failure on this one.
    let agreed = gather(ranks, placed.as_ref().map(drop).map_err(Clone::clone));
    agreed.and(placed).map_err(|error| error.during("mpi::place"))
}

/// Moves vectors between ranks in a queue's order.
///
/// Each call waits for earlier work on its operands, blocks as the MPI call of the same name does, and is seen by
/// later work. Data passes through host memory that the messenger keeps, so MPI need not know of GPUs, and is called
/// only on the calling thread. A vector may have up to 2^31 - 1 elements.
pub struct Messenger<'a, C> {
    queue: Queue,
    ranks: &'a C,
    outgoing: Staging,
    incoming: Staging,
}

#[derive(Default)]
struct Staging(Option<Pages>);

impl Staging {
    fn room<T: Element>(&mut self, len: usize) -> Result<&mut [T]> {
        ensure!(Count::try_from(len).is_ok(), Unsupported, "{len} elements are past MPI's limit of 2^31 - 1");
        let bytes = len * size_of::<T>();
        let kept = self.0.take().and_then(|mut pages| (pages.bytes_mut().len() >= bytes).then_some(pages));
        let pages = self.0.insert(kept.map_or_else(|| Pages::new(bytes, Pages::ALIGN), Ok)?);
        Ok(bytemuck::cast_slice_mut(&mut pages.bytes_mut()[..bytes]))
    }

    fn download<T: Element>(&mut self, queue: &Queue, from: VectorRef<'_, T>) -> Result<&[T]> {
        let values = self.room(from.len())?;
        from.copy_to_slice(queue, values)?;
        Ok(values)
    }

    /// Receives the next message, whatever its size, so that one that does not fit cannot block its sender.
    fn receive<T: Element + Equivalence>(&mut self, source: &impl Source, tag: Tag) -> Result<&[T]> {
        let (message, status) = source.matched_probe_with_tag(tag);
        match usize::try_from(status.count(T::equivalent_datatype())) {
            Ok(len) => {
                let values = self.room(len)?;
                message.matched_receive_into(values);
                Ok(values)
            }
            Err(_) => {
                let bytes = status.count(u8::equivalent_datatype()) as usize;
                message.matched_receive_into(self.room::<u8>(bytes)?);
                Err(error!(InvalidArgument, "a message of {bytes} bytes is not a whole number of elements"))
            }
        }
    }
}

impl<'a, C: Communicator> Messenger<'a, C> {
    /// A messenger among `ranks`, for vectors on `queue`'s device.
    pub fn new(queue: &Queue, ranks: &'a C) -> Self {
        Self { queue: queue.clone(), ranks, outgoing: Staging::default(), incoming: Staging::default() }
    }

    /// Checks what MPI would end the job for, and what would lose a message after it had arrived.
    fn admit(&self, device: &Device, peer: Rank, tag: Tag) -> Result<()> {
        let (size, ours) = (self.ranks.target_size(), self.queue.device());
        ensure!((0..size).contains(&peer), "rank {peer} is not among {size} ranks");
        ensure!((0..=MAX_TAG).contains(&tag), "the tag is {tag}, but must be from 0 to {MAX_TAG}");
        ensure!(device == ours, WrongDevice, "the vector belongs to {device}, but the queue to {ours}");
        ensure!(!self.queue.is_recording(), InvalidState, "a graph cannot record messages");
        crate::runtime::refuse_if_inside()
    }

    /// Sends `x` to the rank `to`.
    ///
    /// # Errors
    ///
    /// If there is no such rank, the tag is outside 0 to 32767, or `x` cannot be read. Nothing is sent then.
    pub fn send<T: Element + Equivalence>(&mut self, x: impl AsVector<T>, to: Rank, tag: Tag) -> Result<()> {
        let x = x.as_vector();
        let values = self.admit(x.device(), to, tag).and_then(|()| self.outgoing.download(&self.queue, x));
        let values = values.map_err(|error| error.during("send"))?;
        self.ranks.process_at_rank(to).send_with_tag(values, tag);
        Ok(())
    }

    /// Overwrites `y` with the next message from the rank `from` that has this tag.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send). A message whose length is not `y`'s is an error too, and is dropped.
    pub fn receive<T: Element + Equivalence>(
        &mut self,
        y: &mut impl AsVectorMut<T>,
        from: Rank,
        tag: Tag,
    ) -> Result<()> {
        let mut y = y.as_vector_mut();
        let mut run = || {
            self.admit(y.device(), from, tag)?;
            y.copy_from_slice(&self.queue, self.incoming.receive(&self.ranks.process_at_rank(from), tag)?)
        };
        run().map_err(|error| error.during("receive"))
    }

    /// Sends `x` and receives `y` at once, so that ranks that swap data, or pass it round a ring, cannot deadlock.
    ///
    /// # Errors
    ///
    /// As for [`receive`](Self::receive).
    pub fn send_receive<T: Element + Equivalence>(
        &mut self,
        (x, to): (impl AsVector<T>, Rank),
        (y, from): (&mut impl AsVectorMut<T>, Rank),
        tag: Tag,
    ) -> Result<()> {
        let (x, mut y) = (x.as_vector(), y.as_vector_mut());
        let mut run = || {
            self.admit(x.device(), to, tag).and(self.admit(y.device(), from, tag))?;
            let values = self.outgoing.download(&self.queue, x)?;
            let received = rsmpi::request::scope(|scope| {
                let sending = self.ranks.process_at_rank(to).immediate_send_with_tag(scope, values, tag);
                let received = self.incoming.receive(&self.ranks.process_at_rank(from), tag);
                sending.wait();
                received
            });
            y.copy_from_slice(&self.queue, received?)
        };
        run().map_err(|error| error.during("send_receive"))
    }

    /// Replaces each element of `x` by `operation` over that element on all ranks. Every rank must call this.
    ///
    /// # Errors
    ///
    /// On every rank, if their lengths differ or one cannot read its `x`.
    pub fn all_reduce<T: Element + Equivalence>(
        &mut self,
        x: &mut impl AsVectorMut<T>,
        operation: impl Operation,
    ) -> Result<()> {
        let mut x = x.as_vector_mut();
        let run = || {
            let staged = (self.outgoing.download(&self.queue, x.view()))
                .and_then(|values| Ok((values, self.incoming.room::<T>(values.len())?)));
            let (len, mut agreed) = (x.len() as i64, [0i64; 3]);
            self.ranks.all_reduce_into(
                &[len, -len, staged.is_err().into()][..],
                &mut agreed[..],
                SystemOperation::max(),
            );
            let ((values, reduced), [longest, shortest, failures]) = (staged?, agreed.map(i64::abs));
            ensure!(failures == 0, External, "another rank could not read its vector");
            ensure!(longest == shortest, "the ranks' vectors have from {shortest} to {longest} elements");
            self.ranks.all_reduce_into(values, reduced, operation);
            x.copy_from_slice(&self.queue, reduced)
        };
        run().map_err(|error| error.during("all_reduce"))
    }
}
