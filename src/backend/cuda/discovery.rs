//! Initialises the driver and lists its devices, without creating a context.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{CUdevice, CUdevice_attribute, CUuuid};

use super::library::call;
use crate::backend::{Backend, ComputeMode, ContextKind, DeviceInfo, DeviceKind, LaunchLimits};
use crate::error::{Error, Result, ensure, error};

static FORKED: AtomicBool = AtomicBool::new(false);

/// Fails in a child that was forked after the driver was initialised, where no driver call may be made.
#[inline]
pub(super) fn refuse_if_forked() -> Result<()> {
    #[cold]
    fn forked() -> Error {
        error!(Forked, "CUDA cannot be used in a process forked after CUDA was initialised; fork first, or exec")
    }
    if FORKED.load(Ordering::Relaxed) { Err(forked()) } else { Ok(()) }
}

pub(in crate::backend) fn discover() -> Result<&'static [Arc<DeviceInfo>]> {
    static DEVICES: OnceLock<Vec<Arc<DeviceInfo>>> = OnceLock::new();
    refuse_if_forked()?;
    if let Some(devices) = DEVICES.get() {
        return Ok(devices);
    }
    // A failure is not kept, since some pass. Threads that race here compute the same list.
    let devices = list()?;
    Ok(DEVICES.get_or_init(|| {
        extern "C" fn in_child() {
            FORKED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic, which a forked child may do.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        devices
    }))
}

fn list() -> Result<Vec<Arc<DeviceInfo>>> {
    let mut count = 0;
    // SAFETY: the flags must be 0, and `count` is a valid place for the result.
    unsafe {
        call!(driver::cuInit(0))?;
        call!(driver::cuDeviceGetCount(&mut count))?;
    }
    let version = driver_version()?;
    let name = version_name(version);
    ensure!(version >= 12000, MissingLibrary, "the driver supports CUDA {name}, but 12.0 or newer is needed");
    (0..count as usize).map(|index| describe(index, &name).map(Arc::new)).collect()
}

/// The newest CUDA version that the driver supports, as 1000 major + 10 minor.
pub(super) fn driver_version() -> Result<i32> {
    let mut version = 0;
    // SAFETY: `version` is a valid place for the result.
    unsafe { call!(driver::cuDriverGetVersion(&mut version)) }?;
    Ok(version)
}

pub(super) fn version_name(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

pub(super) fn handle(index: usize) -> Result<CUdevice> {
    let mut device = 0;
    // SAFETY: `device` is a valid place for the result, and the driver checks the ordinal.
    unsafe { call!(driver::cuDeviceGet(&mut device, index as i32)) }?;
    Ok(device)
}

pub(super) fn attribute(device: CUdevice, which: CUdevice_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: `value` is a valid place for the result, and the driver checks the device.
    unsafe { call!(driver::cuDeviceGetAttribute(&mut value, which, device)) }?;
    Ok(value as u32)
}

/// Reads a C string that `fill` writes into a buffer of the given length.
fn text(fill: impl FnOnce(*mut c_char, i32) -> Result<()>) -> Result<String> {
    let mut buffer = [0u8; 256];
    fill(buffer.as_mut_ptr().cast(), buffer.len() as i32 - 1)?;
    Ok(CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy().into_owned())
}

fn describe(index: usize, driver_version: &str) -> Result<DeviceInfo> {
    use CUdevice_attribute::*;
    let device = handle(index)?;
    let get = |which| attribute(device, which);
    let extents = |[x, y, z]: [CUdevice_attribute; 3]| Ok::<_, Error>([get(x)?, get(y)?, get(z)?].map(u64::from));
    let (mut uuid, mut memory) = (CUuuid { bytes: [0; 16] }, 0usize);
    // SAFETY: each pointer is a valid place for its result, and each text buffer has the length given.
    let (name, pci_address) = unsafe {
        call!(driver::cuDeviceGetUuid_v2(&mut uuid, device))?;
        call!(driver::cuDeviceTotalMem_v2(&mut memory, device))?;
        let name = text(|buffer, len| call!(driver::cuDeviceGetName(buffer, len, device)))?;
        (name, text(|buffer, len| call!(driver::cuDeviceGetPCIBusId(buffer, len, device)))?)
    };
    let capability =
        (get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?, get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?);
    Ok(DeviceInfo {
        backend: Backend::Cuda,
        index,
        kind: DeviceKind::Gpu,
        context: ContextKind::Primary,
        name,
        uuid: Some(uuid::Uuid::from_bytes(bytemuck::cast(uuid.bytes)).to_string()),
        pci_address: Some(pci_address.to_lowercase()),
        memory: memory as u64,
        compute_units: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        compute_capability: Some(capability),
        compute_mode: match get(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)? {
            0 => ComputeMode::Shared,
            2 => ComputeMode::Prohibited,
            _ => ComputeMode::Exclusive,
        },
        launch_limits: Some(LaunchLimits {
            threads_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?.into(),
            block: extents([
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            ])?,
            grid: extents([
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
            ])?,
            shared_memory: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?.into(),
        }),
        supports_f64: true,
        supports_f16: capability >= (5, 3),
        driver_version: Some(driver_version.into()),
    })
}
