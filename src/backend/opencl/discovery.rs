//! Lists the devices of every platform, without creating a context.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use ocl_core::ffi::*;

use super::handle::{query, succeeded};
use super::{Device, clblast};
use crate::backend::{Backend, ComputeMode, ContextKind, DeviceInfo, DeviceKind, LaunchLimits};
use crate::backend::{FoundLibrary, LibraryReport, loader};
use crate::error::{Error, Result, ensure, error};

const CL_DEVICE_UUID_KHR: cl_uint = 0x106A;
const CL_DEVICE_PCI_BUS_INFO_KHR: cl_uint = 0x410F;

pub(super) struct Found {
    infos: Vec<Arc<DeviceInfo>>,
    /// Their contexts last as long as the process, because CLBlast keeps what it has compiled for each.
    pub devices: Vec<Device>,
}

/// Asks `get` for the number of handles, and then for the handles. The status `none` means that there are none.
fn handles(
    name: &str,
    none: cl_int,
    get: impl Fn(cl_uint, *mut *mut c_void, *mut cl_uint) -> cl_int,
) -> Result<Vec<*mut c_void>> {
    let mut count = 0;
    let status = get(0, null_mut(), &mut count);
    if status == none || (status == CL_SUCCESS && count == 0) {
        return Ok(Vec::new());
    }
    succeeded(name, status)?;
    let mut all = vec![null_mut(); count as usize];
    succeeded(name, get(count, all.as_mut_ptr(), null_mut())).map(|()| all)
}

fn platforms() -> Result<Vec<cl_platform_id>> {
    // SAFETY: `handles` passes room for as many as it asks for.
    let all = handles("clGetPlatformIDs", CL_PLATFORM_NOT_FOUND_KHR, |room, all, count| unsafe {
        clGetPlatformIDs(room, all, count)
    })?;
    ensure!(!all.is_empty(), MissingLibrary, "the OpenCL loader finds no driver");
    Ok(all)
}

fn list() -> Result<Found> {
    let (mut found, mut failure) = (Found { infos: Vec::new(), devices: Vec::new() }, None);
    for platform in platforms()? {
        // SAFETY: the loader gave the platform, and `handles` passes room for as many devices as it asks for.
        let get = |room, all, count| unsafe { clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, all, count) };
        let add = |id| {
            // SAFETY: the driver gave the device, and a root device lives as long as the process.
            let device = unsafe { Device::new(describe(id, found.devices.len())?, id, None) };
            found.infos.push(device.info.clone());
            found.devices.push(device);
            Ok(())
        };
        // Machines often have a driver left over for hardware that they lack, which must not hide the others.
        let listed =
            handles("clGetDeviceIDs", CL_DEVICE_NOT_FOUND, get).and_then(|all| all.into_iter().try_for_each(add));
        failure = failure.or(listed.err());
    }
    failure.filter(|_| found.devices.is_empty()).map_or(Ok(found), Err)
}

pub(super) fn found() -> Result<&'static Found> {
    // Some drivers' first call is not thread-safe, so one thread makes it.
    static FOUND: OnceLock<Result<Found>> = OnceLock::new();
    FOUND.get_or_init(list).as_ref().map_err(|cause| error!(DeviceUnavailable, "{cause}"))
}

pub(in crate::backend) fn discover() -> Result<&'static [Arc<DeviceInfo>]> {
    Ok(&found()?.infos)
}

/// # Safety
///
/// `id` is a live device.
unsafe fn describe(id: cl_device_id, index: usize) -> Result<DeviceInfo> {
    macro_rules! get {
        ($name:ident as $($ty:tt)+) => {
            // SAFETY: the caller's promise, and the driver writes no more than the size that it is given.
            unsafe { query!(clGetDeviceInfo(id, $name) as $($ty)+) }
        };
    }
    let extensions = get!(CL_DEVICE_EXTENSIONS as text)?;
    let has = |extension| extensions.split_whitespace().any(|name| name == extension);
    let uuid = has("cl_khr_device_uuid").then(|| get!(CL_DEVICE_UUID_KHR as [u8; 16])).transpose()?;
    let pci = has("cl_khr_pci_bus_info").then(|| get!(CL_DEVICE_PCI_BUS_INFO_KHR as [u32; 4])).transpose()?;
    let [x, y, z, ..] = get!(CL_DEVICE_MAX_WORK_ITEM_SIZES as [usize; 8])?;
    let is_cpu = get!(CL_DEVICE_TYPE as u64)? & CL_DEVICE_TYPE_CPU != 0;
    Ok(DeviceInfo {
        backend: Backend::OpenCl,
        index,
        kind: if is_cpu { DeviceKind::Cpu } else { DeviceKind::Gpu },
        context: ContextKind::Primary,
        name: get!(CL_DEVICE_NAME as text)?,
        uuid: uuid.map(|bytes| uuid::Uuid::from_bytes(bytes).to_string()),
        pci_address: pci
            .map(|[domain, bus, device, function]| format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")),
        memory: get!(CL_DEVICE_GLOBAL_MEM_SIZE as u64)?,
        compute_units: get!(CL_DEVICE_MAX_COMPUTE_UNITS as u32)?,
        compute_capability: None,
        compute_mode: if get!(CL_DEVICE_AVAILABLE as u32)? == 0 {
            ComputeMode::Prohibited
        } else {
            ComputeMode::Shared
        },
        launch_limits: Some(LaunchLimits {
            threads_per_block: get!(CL_DEVICE_MAX_WORK_GROUP_SIZE as usize)? as u64,
            block: [x, y, z].map(|extent| extent as u64),
            // OpenCL limits only the number of work items, to what a device's `size_t` holds.
            grid: [u64::MAX >> (64 - get!(CL_DEVICE_ADDRESS_BITS as u32)?.clamp(1, 64)); 3],
            shared_memory: get!(CL_DEVICE_LOCAL_MEM_SIZE as u64)?,
        }),
        supports_f64: has("cl_khr_fp64"),
        supports_f16: has("cl_khr_fp16"),
        driver_version: Some(get!(CL_DRIVER_VERSION as text)?),
    })
}

fn drivers() -> Result<FoundLibrary> {
    // SAFETY: the loader gave the platform.
    let version = |platform| unsafe { query!(clGetPlatformInfo(platform, CL_PLATFORM_VERSION) as text) };
    let versions = found().and(platforms())?.into_iter().map(version).collect::<Result<Vec<_>, Error>>()?;
    Ok(FoundLibrary { path: loader::file_of(clGetPlatformIDs as *const c_void), version: Some(versions.join("; ")) })
}

pub(in crate::backend) fn libraries() -> Vec<LibraryReport> {
    let report =
        |name, needed_for, remedy, found| LibraryReport { backend: Backend::OpenCl, name, needed_for, remedy, found };
    vec![
        report(
            "an OpenCL driver",
            "every OpenCL device",
            "install your device's OpenCL driver, or PoCL for the CPU; each registers in /etc/OpenCL/vendors",
            drivers(),
        ),
        report(
            "CLBlast",
            "BLAS on the device; without it BLAS runs on the host",
            "install CLBlast (libclblast1 on Debian), or name its file in SYCLONE_CLBLAST",
            clblast::locate(),
        ),
    ]
}
