//! Copies and fills.

use std::sync::Arc;

use super::stream::synchronize;
use crate::abi::*;
use crate::machine::Sim;
use crate::memory::Engine;
use crate::order::{Access, Mode};
use crate::schedule::Work;

/// One side of `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Side {
    x: usize,
    y: usize,
    memory_type: u32,
    host: Address,
    device: Address,
    array: Handle,
    pitch: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Copy2d {
    source: Side,
    target: Side,
    width: usize,
    height: usize,
}

/// The first row's address, and the distance to the next.
type Rows = (Address, usize);

impl Side {
    fn rows(self) -> Rows {
        (if self.memory_type == 1 { self.host } else { self.device } + self.y * self.pitch + self.x, self.pitch)
    }
}

fn copy_rows(sim: &mut Sim, target: Rows, source: Rows, width: usize, height: usize, handle: Handle) -> Result {
    let stream = sim.stream(handle)?;
    if width == 0 || height == 0 {
        return Ok(());
    }
    require(target.0 != 0 && source.0 != 0, INVALID_VALUE)?;
    let sides = [(Mode::Read, source), (Mode::Write, target)];
    let known =
        sides.iter().filter(|(_, (start, _))| sim.memory.find(*start).is_some() || sim.memory.was_freed(*start));
    let accesses: Vec<_> =
        known.map(|&(mode, (start, pitch))| Access::new(mode, start, (height - 1) * pitch + width)).collect();
    let pageable = accesses.len() < 2;
    let run = move || {
        for row in 0..height {
            // SAFETY: `enqueue` checks the driver's own memory, and the caller lends pageable memory until we return.
            unsafe {
                std::ptr::copy((source.0 + row * source.1) as *const u8, (target.0 + row * target.1) as *mut u8, width)
            };
        }
    };
    sim.enqueue(stream, Engine::Copy, accesses, Work::Run(Arc::new(run)))?;
    // The driver is done with pageable memory when it returns, at worst by waiting.
    if pageable { synchronize(sim, handle) } else { Ok(()) }
}

fn fill<T: Copy + Send + Sync + 'static>(
    sim: &mut Sim,
    start: Address,
    value: T,
    count: usize,
    stream: Handle,
) -> Result {
    let stream = sim.stream(stream)?;
    require(start.is_multiple_of(size_of::<T>()), INVALID_VALUE)?;
    sim.launch(stream, vec![Access::new(Mode::Write, start, count * size_of::<T>())], move || {
        if count > 0 {
            // SAFETY: `launch` checked the range, and its alignment is checked above.
            unsafe { std::slice::from_raw_parts_mut(start as *mut T, count) }.fill(value);
        }
    })
}

exports! {
    fn cuMemcpyAsync | cuMemcpyHtoDAsync_v2 | cuMemcpyDtoHAsync_v2 | cuMemcpyDtoDAsync_v2(
        sim, target: Address, source: Address, length: usize, stream: Handle,
    ) {
        copy_rows(sim, (target, 0), (source, 0), length, 1, stream)
    }

    fn cuMemcpyPeerAsync(
        sim, target: Address, target_context: Handle, source: Address, source_context: Handle, length: usize, stream: Handle,
    ) {
        for (address, context) in [(target, target_context), (source, source_context)] {
            sim.healthy(context)?;
            if length > 0 && sim.allocation(address).1.device != sim.contexts[&context].device {
                sim.violation(format!("foreign memory: {address:#x} is not in {}", sim.describe(context)));
            }
        }
        copy_rows(sim, (target, 0), (source, 0), length, 1, stream)
    }

    fn cuMemcpy2DAsync_v2(sim, copy: Host<Copy2d>, stream: Handle) {
        let Copy2d { source, target, width, height } = copy.get(0)?;
        let fits = |side: Side| height <= 1 || (side.x + width..=i32::MAX as usize).contains(&side.pitch);
        require(fits(source) && fits(target), INVALID_VALUE)?;
        copy_rows(sim, target.rows(), source.rows(), width, height, stream)
    }

    fn cuMemsetD8Async(sim, start: Address, value: u8, count: usize, stream: Handle) {
        fill(sim, start, value, count, stream)
    }

    fn cuMemsetD16Async(sim, start: Address, value: u16, count: usize, stream: Handle) {
        fill(sim, start, value, count, stream)
    }

    fn cuMemsetD32Async(sim, start: Address, value: u32, count: usize, stream: Handle) {
        fill(sim, start, value, count, stream)
    }
}
