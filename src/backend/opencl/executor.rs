//! Runs ops on one command queue.

use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ocl_core::ffi::{CL_MAP_READ, CL_MAP_WRITE, CL_TRUE};

use super::{Block, Place, Stream, blas, call, transfer};
use crate::backend::{self, Scratch, Stream as _};
use crate::error::Result;
use crate::op::{Op, Outcome, Region, vm};

pub(crate) struct Executor {
    pub stream: Arc<Stream>,
    scratch: Scratch<Block>,
}

impl Executor {
    pub fn new(stream: Stream) -> Self {
        Self { stream: Arc::new(stream), scratch: Scratch::default() }
    }

    /// Device memory with unspecified contents that lasts until the submission ends.
    pub(super) fn workspace(&mut self, bytes: usize) -> Result<Place> {
        let (region, offset) = backend::Executor::scratch(self, bytes)?;
        // SAFETY: the scratch keeps its blocks until the submission ends.
        Ok(unsafe { Place::new(region, offset) })
    }
}

impl backend::Executor for Executor {
    fn stream(&self) -> Option<Arc<dyn backend::Stream>> {
        Some(self.stream.clone())
    }

    fn run(&mut self, op: &Op, regions: &[Region]) -> Result<Outcome> {
        // SAFETY: a submission's regions are this context's and live, and the op's operands lie inside them.
        let accepted = unsafe {
            match op {
                Op::Copy(op) => {
                    transfer::copy(&self.stream, op, Place::of(op.from, regions), Place::of(op.to, regions))
                }
                Op::Fill(op) => transfer::fill(&self.stream, op, Place::of(op.to, regions)),
                Op::Blas(op) => blas::run(self, op, regions),
                Op::Vm(vm::Op::Reduce(op)) => blas::reduce(self, op, regions),
                _ => None,
            }
        };
        accepted.map_or(Ok(Outcome::Declined), |ran| ran.and_then(|()| self.stream.flush()).map(|()| Outcome::Done))
    }

    fn scratch(&mut self, bytes: usize) -> Result<(Region, usize)> {
        self.scratch.take(bytes, |bytes| Block::on_device(&self.stream.context, bytes))
    }

    #[inline]
    fn finish(&mut self) -> Result<()> {
        self.scratch.reset();
        Ok(())
    }

    fn download(&mut self, from: Region, offset: usize, to: &mut [u8]) -> Result<()> {
        let target = Place::Host(to.as_mut_ptr());
        // SAFETY: the region is live and holds the bytes, and the call ends the use of `to`.
        unsafe { transfer::copy_and_wait(&self.stream, Place::new(from, offset), target, to.len()) }
    }

    fn upload(&mut self, from: &[u8], to: Region, offset: usize) -> Result<()> {
        let source = Place::Host(from.as_ptr().cast_mut());
        // SAFETY: the region is live and holds the bytes, `from` is only read, and the call ends the use of it.
        unsafe { transfer::copy_and_wait(&self.stream, source, Place::new(to, offset), from.len()) }
    }

    fn map(&mut self, region: Region, range: Range<usize>, write: bool) -> Result<Option<usize>> {
        let (queue, flags) = (self.stream.raw(), if write { CL_MAP_READ | CL_MAP_WRITE } else { CL_MAP_READ });
        // SAFETY: the region is live, and holds the range.
        let address = match unsafe { Place::new(region, range.start) } {
            Place::Host(address) => self.stream.synchronize().map(|()| address),
            // SAFETY: as above.
            Place::Device(memory, offset) => unsafe {
                call!(make clEnqueueMapBuffer(queue, memory, CL_TRUE, flags, offset, range.len(), 0, null(), null_mut())).map(<*mut _>::cast)
            },
        };
        Ok(Some(address?.expose_provenance()))
    }

    fn unmap(&mut self, region: Region, address: usize) -> Result<()> {
        // SAFETY: the region is live.
        let Place::Device(memory, _) = (unsafe { Place::new(region, 0) }) else { return Ok(()) };
        let address = std::ptr::with_exposed_provenance_mut(address);
        // SAFETY: `map` gave this address for this memory, and the host has finished with it.
        unsafe { call!(clEnqueueUnmapMemObject(self.stream.raw(), memory, address, 0, null(), null_mut())) }
    }
}
