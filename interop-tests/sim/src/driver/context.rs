//! Contexts and each thread's stack of them.

use crate::abi::*;
use crate::machine::{Machine, Sim};
use crate::schedule::drain;

fn synchronize(sim: &mut Sim, context: Handle) {
    let finished = drain(sim, context);
    sim.schedule.host.join(&finished);
}

/// Ends a context that its owner is done with. What is left in it would have leaked had anyone else kept it alive.
fn retire(sim: &mut Sim, context: Handle) {
    let left = sim.contents(context);
    if !left.is_empty() && sim.healthy(context).is_ok() {
        sim.violation(format!("leak: {}", left.join(", ")));
    }
    synchronize(sim, context);
    sim.deactivate(context);
}

impl Machine {
    fn is_primary(&self, context: Handle) -> bool {
        self.devices.iter().any(|device| device.primary == context)
    }

    /// A primary context's handle stays valid while it is inactive; any other dies with its context.
    fn check_context_handle(&self, context: Handle) {
        if !self.contexts.contains_key(&context) && !self.is_primary(context) {
            self.violation(format!("dead or foreign handle: {context:#x} is no live context"));
        }
    }

    fn create_context(&mut self, context: &Host<Handle>, device: i32) -> Result {
        let (device, handle) = (self.ordinal(device)?, self.new_handle());
        self.activate(handle, device)?;
        self.stack().push(handle);
        context.set(handle)
    }
}

exports! {
    fn cuDevicePrimaryCtxRetain(sim, context: Host<Handle>, device: i32) {
        let device = sim.ordinal(device)?;
        let primary = sim.devices[device].primary;
        if !sim.contexts.contains_key(&primary) {
            sim.activate(primary, device)?;
        }
        sim.devices[device].retains += 1;
        context.set(primary)
    }

    fn cuDevicePrimaryCtxRelease_v2(sim, device: i32) {
        let ordinal = sim.ordinal(device)?;
        if sim.devices[ordinal].retains == 0 {
            sim.violation(format!("device {ordinal} was released more often than retained"));
        }
        let device = &mut sim.devices[ordinal];
        device.retains -= 1;
        if let (0, primary) = (device.retains, device.primary) {
            retire(sim, primary);
        }
        Ok(())
    }

    fn cuDevicePrimaryCtxReset_v2(sim, device: i32) {
        let primary = sim.devices[sim.ordinal(device)?].primary;
        synchronize(sim, primary);
        sim.deactivate(primary);
        Ok(())
    }

    fn cuDevicePrimaryCtxGetState(sim, device: i32, flags: Host<u32>, active: Host<i32>) {
        let primary = sim.devices[sim.ordinal(device)?].primary;
        flags.set(0)?;
        active.set(sim.contexts.contains_key(&primary).into())
    }

    fn cuCtxCreate_v2(sim, context: Host<Handle>, _flags: u32, device: i32) {
        sim.create_context(&context, device)
    }

    fn cuCtxCreate_v4(sim, context: Host<Handle>, _parameters: Address, _flags: u32, device: i32) {
        sim.create_context(&context, device)
    }

    fn cuCtxDestroy_v2(sim, context: Handle) {
        sim.check_context_handle(context);
        require(!sim.is_primary(context), INVALID_CONTEXT)?;
        retire(sim, context);
        sim.stack().pop_if(|top| *top == context);
        Ok(())
    }

    fn cuCtxGetId(sim, context: Handle, id: Host<u64>) {
        let context = if context == 0 { sim.top()? } else { context };
        sim.check_context_handle(context);
        id.set(sim.contexts.get(&context).ok_or(CONTEXT_IS_DESTROYED)?.id)
    }

    fn cuCtxGetCurrent(sim, context: Host<Handle>) {
        context.set(sim.stack().last().copied().unwrap_or(0))
    }

    fn cuCtxSetCurrent(sim, context: Handle) {
        sim.stack().pop();
        if context != 0 {
            sim.check_context_handle(context);
            sim.stack().push(context);
        }
        Ok(())
    }

    fn cuCtxPushCurrent_v2(sim, context: Handle) {
        require(context != 0, INVALID_VALUE)?;
        sim.check_context_handle(context);
        sim.stack().push(context);
        Ok(())
    }

    fn cuCtxPopCurrent_v2(sim, popped: Host<Handle>) {
        let top = sim.stack().pop().ok_or(INVALID_CONTEXT)?;
        if popped.is_null() { Ok(()) } else { popped.set(top) }
    }

    fn cuCtxGetDevice(sim, device: Host<i32>) {
        let context = sim.top()?;
        device.set(sim.contexts[&context].device as i32)
    }

    fn cuCtxSynchronize(sim) {
        let context = sim.current()?;
        synchronize(sim, context);
        sim.healthy(context)
    }

    fn cuCtxGetStreamPriorityRange(sim, least: Host<i32>, greatest: Host<i32>) {
        sim.current()?;
        least.set(0)?;
        greatest.set(-5)
    }

    fn cuCtxEnablePeerAccess(sim, peer: Handle, _flags: u32) {
        let context = sim.current()?;
        sim.check_context_handle(peer);
        let peer_device = sim.contexts.get(&peer).ok_or(INVALID_CONTEXT)?.device;
        require(sim.config.peers && sim.contexts[&context].device != peer_device, PEER_ACCESS_UNSUPPORTED)?;
        require(sim.contexts.get_mut(&context).is_some_and(|c| c.peers.insert(peer)), PEER_ACCESS_ALREADY_ENABLED)
    }
}
