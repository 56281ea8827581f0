//! Allocating, pooling and pinning memory.

use crate::abi::*;
use crate::machine::Machine;
use crate::memory::{Engine, Owner, Pool};
use crate::order::{Access, Mode};
use crate::schedule::Work;

const REGISTER_PORTABLE: u32 = 1;

/// The start of `CUmemPoolProps`.
#[derive(Clone, Copy)]
#[repr(C)]
struct PoolProperties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    device: i32,
    security_attributes: Address,
    max_size: usize,
}

/// `CUmemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
struct PoolAccess {
    location_type: u32,
    device: i32,
    flags: u32,
}

impl Machine {
    fn pool(&mut self, pool: Handle) -> &mut Pool {
        if self.memory.pools.get(&pool).is_none_or(|pool| pool.destroyed) {
            self.violation(format!("dead or foreign handle: {pool:#x} is no live Pool"));
        }
        self.memory.pools.get_mut(&pool).expect("checked above")
    }

    fn default_pool(&mut self, device: usize) -> Handle {
        let handle = self.devices[device].primary + 8;
        self.memory.pools.entry(handle).or_insert(Pool { device, default: true, ..Pool::default() });
        handle
    }

    fn allocate_from(&mut self, handle: Handle, length: usize, stream: Handle) -> Result<Address> {
        let stream = self.uncaptured_stream(stream)?;
        if length == 0 {
            return Ok(0);
        }
        let used = self.memory.used_in(handle).saturating_add(length);
        let pool = self.pool(handle);
        require(pool.limit.is_none_or(|limit| used <= limit), OUT_OF_MEMORY)?;
        if let Some(block) = pool.cached.iter().position(|&block| block == length) {
            pool.cached.swap_remove(block);
        }
        let device = pool.device;
        let start = self.allocate(length, device, Owner::Pool(handle))?;
        let reserved = self.memory.reserved_in(handle);
        let pool = self.pool(handle);
        (pool.most_used, pool.most_reserved) = (pool.most_used.max(used), pool.most_reserved.max(reserved));
        // The memory exists only from this point of the stream on.
        self.enqueue(stream, Engine::Compute, vec![Access::new(Mode::Write, start, length)], Work::Nothing)?;
        Ok(start)
    }
}

exports! {
    fn cuMemGetInfo_v2(sim, free: Host<usize>, total: Host<usize>) {
        let context = sim.current()?;
        free.set(sim.config.memory - sim.memory.used_on(sim.contexts[&context].device))?;
        total.set(sim.config.memory)
    }

    fn cuMemAlloc_v2(sim, address: Host<Address>, length: usize) {
        address.set(sim.allocate_in_context(length, Owner::Plain)?)
    }

    fn cuMemAllocManaged(sim, address: Host<Address>, length: usize, _flags: u32) {
        address.set(sim.allocate_in_context(length, Owner::Managed)?)
    }

    fn cuMemFree_v2(sim, address: Address) {
        if address == 0 { Ok(()) } else { sim.free_now(address) }
    }

    fn cuMemPoolCreate(sim, pool: Host<Handle>, properties: Host<PoolProperties>) {
        let properties = properties.get(0)?;
        require(properties.allocation_type == 1 && properties.location_type == 1, INVALID_VALUE)?;
        let (device, handle) = (sim.ordinal(properties.device)?, sim.new_handle());
        let limit = Some(properties.max_size).filter(|&limit| limit > 0);
        sim.memory.pools.insert(handle, Pool { device, limit, ..Pool::default() });
        pool.set(handle)
    }

    fn cuDeviceGetDefaultMemPool | cuDeviceGetMemPool(sim, pool: Host<Handle>, device: i32) {
        let device = sim.ordinal(device)?;
        pool.set(sim.default_pool(device))
    }

    fn cuMemPoolDestroy(sim, pool: Handle) {
        let pool = sim.pool(pool);
        require(!pool.default, INVALID_VALUE)?;
        pool.destroyed = true;
        pool.cached.clear();
        Ok(())
    }

    fn cuMemPoolSetAttribute(sim, pool: Handle, attribute: u32, value: Host<usize>) {
        let pool = sim.pool(pool);
        match attribute {
            1..=3 => {} // when blocks may be reused
            4 => pool.release_threshold = value.get(0)?,
            6 => pool.most_reserved = 0,
            8 => pool.most_used = 0,
            _ => return Err(INVALID_VALUE),
        }
        Ok(())
    }

    fn cuMemPoolGetAttribute(sim, pool: Handle, attribute: u32, value: Host<usize>) {
        let &mut Pool { release_threshold, most_reserved, most_used, .. } = sim.pool(pool);
        value.set(match attribute {
            4 => release_threshold,
            5 => sim.memory.reserved_in(pool),
            6 => most_reserved,
            7 => sim.memory.used_in(pool),
            8 => most_used,
            _ => sim.violation(format!("attribute {attribute} is not simulated")),
        })
    }

    fn cuMemPoolTrimTo(sim, pool: Handle, keep: usize) {
        let used = sim.memory.used_in(pool);
        sim.pool(pool).trim(used, keep);
        Ok(())
    }

    fn cuMemPoolSetAccess(sim, pool: Handle, list: Host<PoolAccess>, count: usize) {
        for index in 0..count {
            let access = list.get(index)?;
            let device = sim.ordinal(access.device)?;
            require(sim.config.peers || device == sim.pool(pool).device, INVALID_DEVICE)?;
            let peers = &mut sim.pool(pool).peers;
            _ = if access.flags == 0 { peers.remove(&device) } else { peers.insert(device) };
        }
        Ok(())
    }

    fn cuMemAllocFromPoolAsync(sim, address: Host<Address>, length: usize, pool: Handle, stream: Handle) {
        address.set(sim.allocate_from(pool, length, stream)?)
    }

    fn cuMemAllocAsync(sim, address: Host<Address>, length: usize, stream: Handle) {
        let context = sim.current()?;
        let device = sim.contexts[&context].device;
        let pool = sim.default_pool(device);
        address.set(sim.allocate_from(pool, length, stream)?)
    }

    fn cuMemFreeAsync(sim, address: Address, stream: Handle) {
        let stream = sim.uncaptured_stream(stream)?;
        if address == 0 {
            return Ok(());
        }
        let access = sim.whole(address).1;
        sim.enqueue(stream, Engine::Copy, vec![access], Work::Free(address))?;
        sim.memory.allocations.entry(address).and_modify(|allocation| allocation.freed = true);
        Ok(())
    }

    fn cuMemHostRegister_v2(sim, start: Address, length: usize, flags: u32) {
        let context = sim.current()?;
        require(start != 0 && length > 0, INVALID_VALUE)?;
        let overlaps = sim.memory.find(start).is_some() || sim.memory.allocations.range(start..start + length).count() > 0;
        require(!overlaps, HOST_MEMORY_ALREADY_REGISTERED)?;
        let device = sim.contexts[&context].device;
        sim.memory.insert(start, length, device, Owner::Registered { context, portable: flags & REGISTER_PORTABLE != 0 });
        Ok(())
    }

    fn cuMemHostUnregister(sim, start: Address) {
        sim.current()?;
        require(sim.memory.find(start).is_some_and(|(_, a)| a.owner.on_host()), HOST_MEMORY_NOT_REGISTERED)?;
        sim.free_now(start)
    }

    fn cuMemHostGetDevicePointer_v2(sim, mapped: Host<Address>, address: Address, _flags: u32) {
        sim.current()?;
        require(sim.memory.find(address).is_some_and(|(_, a)| a.owner.on_host()), INVALID_VALUE)?;
        mapped.set(address)
    }

    fn cuMemGetAddressRange_v2(sim, start: Host<Address>, length: Host<usize>, address: Address) {
        sim.current()?;
        let (found, allocation) = sim.memory.find(address).ok_or(NOT_FOUND)?;
        let _ = (start.set(found), length.set(allocation.length)); // either may be null
        Ok(())
    }

    fn cuPointerGetAttribute(sim, value: Host<usize>, attribute: u32, address: Address) {
        let (start, allocation) = sim.memory.find(address).filter(|(_, a)| !a.freed).ok_or(INVALID_VALUE)?;
        let managed = matches!(allocation.owner, Owner::Managed(_));
        match attribute {
            1 => value.set(allocation.owner.context().unwrap_or(0)),
            2 => value.cast::<u32>().set(if allocation.owner.on_host() { 1 } else { 2 }),
            3 => value.set(address),
            4 => require(managed || allocation.owner.on_host(), INVALID_VALUE).and_then(|()| value.set(address)),
            8 => value.cast::<u32>().set(managed.into()),
            9 => value.cast::<i32>().set(allocation.device as i32),
            11 => value.set(start),
            12 => value.set(allocation.length),
            _ => sim.violation(format!("attribute {attribute} is not simulated")),
        }
    }
}
