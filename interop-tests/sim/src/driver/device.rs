//! Initialisation, discovery and the names of errors.

use crate::abi::*;
use crate::control::ComputeMode;

exports! {
    fn cuInit(sim, flags: u32) {
        require(flags == 0, INVALID_VALUE)?;
        require(!sim.devices.is_empty(), NO_DEVICE)?;
        if !std::mem::replace(&mut sim.initialised, true) {
            refuse_forks();
        }
        Ok(())
    }

    fn cuDriverGetVersion(_sim, version: Host<i32>) {
        version.set(13000)
    }

    fn cuDeviceGetCount(sim, count: Host<i32>) {
        count.set(sim.devices.len() as i32)
    }

    fn cuDeviceGet(sim, device: Host<i32>, ordinal: i32) {
        device.set(sim.ordinal(ordinal)? as i32)
    }

    fn cuDeviceGetName(sim, name: Host<u8>, capacity: i32, device: i32) {
        name.set_text(capacity, &format!("Simulated GPU {}", sim.devices[sim.ordinal(device)?].slot))
    }

    fn cuDeviceGetUuid | cuDeviceGetUuid_v2(sim, uuid: Host<[u8; 16]>, device: i32) {
        uuid.set(sim.devices[sim.ordinal(device)?].uuid())
    }

    fn cuDeviceGetPCIBusId(sim, id: Host<u8>, capacity: i32, device: i32) {
        id.set_text(capacity, &format!("0000:{:02X}:00.0", sim.devices[sim.ordinal(device)?].slot + 1))
    }

    fn cuDeviceTotalMem_v2(sim, bytes: Host<usize>, device: i32) {
        sim.ordinal(device)?;
        bytes.set(sim.config.memory)
    }

    fn cuDeviceCanAccessPeer(sim, can: Host<i32>, device: i32, peer: i32) {
        can.set(i32::from(sim.ordinal(device)? != sim.ordinal(peer)? && sim.config.peers))
    }

    fn cuDeviceGetAttribute(sim, value: Host<i32>, attribute: u32, device: i32) {
        let device = &sim.devices[sim.ordinal(device)?];
        value.set(match attribute {
            1..=3 => 1024,          // threads per block, and its width and height
            4 => 64,                // block depth
            5 | 11 => i32::MAX,     // grid width, pitch
            6 | 7 => 65535,         // grid height and depth
            8 => 48 << 10,          // shared memory per block
            10 => 32,               // warp size
            16 => 2,                // multiprocessors; few, since the host runs the grids sized by it
            18 => 0,                // integrated
            20 => match device.mode {
                ComputeMode::Default => 0,
                ComputeMode::Prohibited => 2,
                ComputeMode::HeldExclusively => 3,
            },
            33 => i32::from(device.slot) + 1, // PCI bus
            34 | 50 => 0,           // PCI device and domain
            39 => 2048,             // threads per multiprocessor
            75 => 9,                // compute capability
            76 => 0,
            // Mapped, unified, managed and registered memory, and pools.
            19 | 41 | 83 | 89 | 91 | 99 | 115 => 1,
            _ => sim.violation(format!("attribute {attribute} is not simulated")),
        })
    }
}

// These two work in any state, and are never counted or failed.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorName(code: i32, name: Host<*const u8>) -> i32 {
    let known = status_name(code);
    i32::from(name.set(known.map_or(std::ptr::null(), str::as_ptr)).is_err() || known.is_none())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(code: i32, text: Host<*const u8>) -> i32 {
    let known = status_name(code).map(|_| "simulated error\0");
    i32::from(text.set(known.map_or(std::ptr::null(), str::as_ptr)).is_err() || known.is_none())
}
