//! The engines that every device runs, and their services.

use std::marker::PhantomData;

use super::algorithm::{self, Algorithm};
use super::{Engine, sealed};
use crate::error::{Result, ensure, error};
use crate::kernels::rng::{Engine as _, Stream};
use crate::lower::Call;
use crate::op::rng::{self, Law, with_engine};
use crate::op::{Op, Vector};
use crate::runtime::{Buffer, Queue};

/// A counter-based engine with a period of 2^130. It is the fastest, and the one to use by default.
pub type Philox4x32x10 = Portable<algorithm::Philox4x32x10>;
/// L'Ecuyer's combined multiple recursive engine, with a period of about 2^191 and outputs below 2^32 - 209.
pub type Mrg32k3a = Portable<algorithm::Mrg32k3a>;
/// A multiplicative congruential engine modulo 2^31 - 1, whose first output is its seed.
pub type Mcg31m1 = Portable<algorithm::Mcg31m1>;
/// A multiplicative congruential engine modulo 2^59, whose first output is its seed.
pub type Mcg59 = Portable<algorithm::Mcg59>;

const MAGIC: &[u8; 4] = b"SYRN";
const VERSION: u16 = 1;

/// An engine that gives the same numbers on every device. Its position lives and advances there.
///
/// ```
/// use syclone::{Buffer, Device, Queue, rng};
///
/// let (queue, host) = (Queue::new(&Device::preferred()?)?, Queue::new(&Device::host())?);
/// let mut engine = rng::Mrg32k3a::new(&queue, 777)?;
/// engine.skip_ahead(&queue, 2)?;
///
/// let mut resumed = rng::Mrg32k3a::restore(&host, &engine.save(&queue)?)?;
/// let mut words = Buffer::zeros(&host, 2)?;
/// rng::generate(&host, &mut resumed, rng::Bits, &mut words)?;
/// assert_eq!(words.to_vec(&host)?, [947785162, 756694872]);
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Debug)]
pub struct Portable<A> {
    /// A kernel's [`Stream`]: the engine's words, then one for the count of readers.
    stream: Buffer<u64>,
    algorithm: PhantomData<A>,
}

impl<A: Algorithm> Portable<A> {
    const WORDS: usize = with_engine!(A::ENGINE, E => {
        assert!(size_of::<E>().is_multiple_of(8) && size_of::<Stream<E>>() <= size_of::<E>() + 8);
        size_of::<E>() / 8
    });

    /// The engine at the start of `seed`'s stream. A seed below 2^32 gives the same stream as in oneMKL.
    ///
    /// # Errors
    ///
    /// If memory runs out, or while recording a graph.
    pub fn new(queue: &Queue, seed: u64) -> Result<Self> {
        let mut words = vec![0; Self::WORDS + 1];
        // SAFETY: the engine fits in the words, and has no padding.
        with_engine!(A::ENGINE, E => unsafe { words.as_mut_ptr().cast::<E>().write(E::seeded(seed)) });
        Self::upload(queue, &words)
    }

    fn upload(queue: &Queue, words: &[u64]) -> Result<Self> {
        queue.refuse_if_recording("new engine")?;
        Ok(Self { stream: Buffer::from_slice(queue, words)?, algorithm: PhantomData })
    }

    /// Moves on by `outputs` without making them. A sample takes the `outputs_per_sample` of its distribution.
    ///
    /// # Errors
    ///
    /// If the engine belongs to another device.
    pub fn skip_ahead(&mut self, queue: &Queue, outputs: u128) -> Result<()> {
        Call::run(queue, "skip_ahead", |call| {
            let (at, outputs) = (self.stream.view_mut().bind(call).at, [outputs as u64, (outputs >> 64) as u64, 0]);
            Ok(Op::Rng(rng::Op::Skip { engine: A::ENGINE, from: at, to: at, outputs }))
        })
    }

    /// A new engine that is `index` times [`SUBSTREAM_SPACING`](Algorithm::SUBSTREAM_SPACING) ahead of this one.
    ///
    /// Substreams with different indices do not overlap until one has used up the spacing. Number 0 is a clone.
    ///
    /// # Errors
    ///
    /// If `index` is past [`LAST_SUBSTREAM`](Algorithm::LAST_SUBSTREAM), if the engine belongs to another device, or
    /// while recording a graph.
    pub fn substream(&self, queue: &Queue, index: u64) -> Result<Self> {
        let (name, last) = (A::NAME, A::LAST_SUBSTREAM);
        ensure!(index <= last, "substream: the index is {index}, but {name} has substreams 0 to {last}");
        queue.refuse_if_recording("substream")?;
        let (low, high) = A::SUBSTREAM_SPACING.carrying_mul(index.into(), 0);
        let outputs = [low as u64, (low >> 64) as u64, high as u64];
        let mut stream = Buffer::zeros(queue, Self::WORDS + 1)?;
        Call::run(queue, "substream", |call| {
            let (from, to) = (self.stream.view().bind(call).at, stream.view_mut().bind(call).at);
            Ok(Op::Rng(rng::Op::Skip { engine: A::ENGINE, from, to, outputs }))
        })?;
        Ok(Self { stream, algorithm: PhantomData })
    }

    /// An engine at the same position on `queue`'s device. This waits only if that is another device.
    ///
    /// # Errors
    ///
    /// If memory runs out, or while recording a graph.
    pub fn try_clone(&self, queue: &Queue) -> Result<Self> {
        if self.stream.device() == queue.device() {
            return self.substream(queue, 0);
        }
        Self::upload(queue, &self.stream.to_vec(&Queue::new(self.stream.device())?)?)
    }

    /// The engine's position, as bytes that [`restore`](Self::restore) takes on any device. This waits.
    ///
    /// # Errors
    ///
    /// If the engine belongs to another device, or while recording a graph.
    pub fn save(&self, queue: &Queue) -> Result<Vec<u8>> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &(A::ENGINE as u16).to_le_bytes()].concat();
        bytes.extend(self.stream.to_vec(queue)?[..Self::WORDS].iter().flat_map(|word| word.to_le_bytes()));
        Ok(bytes)
    }

    /// The engine that [`save`](Self::save) described, on `queue`'s device.
    ///
    /// # Errors
    ///
    /// If the bytes are not a whole, valid state of this engine, in a version that this crate knows.
    pub fn restore(queue: &Queue, saved: &[u8]) -> Result<Self> {
        Self::upload(queue, &Self::decode(saved).map_err(|error| error.during("restore"))?)
    }

    fn decode(saved: &[u8]) -> Result<Vec<u64>> {
        let Some([v0, v1, e0, e1, state @ ..]) = saved.strip_prefix(MAGIC) else {
            return Err(error!(InvalidArgument, "the {} bytes are not a saved engine", saved.len()));
        };
        let (version, engine) = (u16::from_le_bytes([*v0, *v1]), u16::from_le_bytes([*e0, *e1]));
        let (name, ours, size) = (A::NAME, A::ENGINE as u16, 8 * Self::WORDS);
        ensure!(version == VERSION, "the state has version {version}, but only version {VERSION} can be read");
        ensure!(engine == ours, "the state is of engine number {engine}, but {name} is number {ours}");
        ensure!(state.len() == size, "the state has {} bytes after its header, but {name}'s has {size}", state.len());
        let words: Vec<_> = state.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).chain([0]).collect();
        // SAFETY: the engine fits in the words, and is made of integers.
        let is_valid = with_engine!(A::ENGINE, E => unsafe { words.as_ptr().cast::<E>().read() }.is_valid());
        ensure!(is_valid, "the state is not one that {name} can reach");
        Ok(words)
    }
}

impl<A: Algorithm> Engine for Portable<A> {
    type Word = A::Word;
}

#[allow(private_interfaces, reason = "no other crate can name the trait")]
impl<A: Algorithm> sealed::Source for Portable<A> {
    fn bind<'a>(&'a mut self, call: &mut Call<'a>, law: Law, _size: usize, out: Vector) -> Result<rng::Op> {
        Ok(rng::Op::Draw { engine: A::ENGINE, stream: self.stream.view_mut().bind(call).at, law, out })
    }
}
