//! Listing devices and choosing one.

use std::cmp::Reverse;

use super::Device;
use super::selector::Term;
use crate::backend::{self, Backend, ComputeMode, DeviceInfo, DeviceKind};
use crate::error::{Error, ErrorKind, Result, error};

/// What a program needs from a device. See [`Device::matching`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Requirements {
    gpu: bool,
    f64: bool,
    f16: bool,
    memory: u64,
    compute_capability: Option<(u32, u32)>,
}

impl Requirements {
    /// Requires nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Requires a GPU.
    pub fn gpu(self) -> Self {
        Self { gpu: true, ..self }
    }

    /// Requires arithmetic in `f64`.
    pub fn f64(self) -> Self {
        Self { f64: true, ..self }
    }

    /// Requires arithmetic in `f16`.
    pub fn f16(self) -> Self {
        Self { f16: true, ..self }
    }

    /// Requires at least `bytes` of memory in all, whatever is free.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: bytes, ..self }
    }

    /// Requires a CUDA device of at least this compute capability.
    pub fn compute_capability(self, major: u32, minor: u32) -> Self {
        Self { compute_capability: Some((major, minor)), ..self }
    }

    /// The first requirement that a device fails, in words.
    fn unmet_by(&self, info: &DeviceInfo) -> Option<String> {
        let (major, minor) = self.compute_capability.unwrap_or_default();
        let failures = [
            (self.gpu && info.kind != DeviceKind::Gpu, "is not a GPU".into()),
            (self.f64 && !info.supports_f64, "has no f64".into()),
            (self.f16 && !info.supports_f16, "has no f16".into()),
            (info.memory < self.memory, format!("has {} bytes of memory, not {}", info.memory, self.memory)),
            (info.compute_capability < self.compute_capability, format!("lacks compute capability {major}.{minor}")),
        ];
        failures.into_iter().find(|failure| failure.0).map(|failure| failure.1)
    }
}

/// The devices of `backends`. Why a back end has none is added to `notes`.
fn list(backends: &[Backend], notes: &mut Vec<String>) -> Result<Vec<Device>> {
    let mut devices = Vec::new();
    for &backend in backends {
        match backend::discover(backend) {
            Ok(found) => {
                found.iter().try_for_each(|info| Device::discovered(info).map(|device| devices.push(device)))?
            }
            // The GPUs are there, so leaving them out would be a silent fall to the host.
            Err(error) if !matches!(error.kind(), ErrorKind::MissingLibrary | ErrorKind::DeviceUnavailable) => {
                return Err(error);
            }
            Err(error) => notes.push(error.to_string()),
        }
    }
    Ok(devices)
}

/// Puts GPUs first, and then orders by back end.
fn standing(info: &DeviceInfo) -> impl Ord + use<> {
    let (is_gpu, backend) = (info.kind == DeviceKind::Gpu, Backend::ALL.iter().position(|&each| each == info.backend));
    // For arithmetic on a CPU, the host back end beats every other.
    (!is_gpu, !is_gpu && info.backend != Backend::Host, backend)
}

/// Orders devices from the best down: by standing, size and index.
fn best_first(mut devices: Vec<Device>) -> Vec<Device> {
    devices.sort_by_key(|device| {
        let info = device.info();
        (standing(info), Reverse((info.compute_units, info.compute_capability)))
    });
    devices
}

/// The first of `devices` that will accept work. Why the earlier ones will not is added to `notes`.
fn first_usable(devices: impl IntoIterator<Item = Device>, notes: &mut Vec<String>) -> Option<Device> {
    devices.into_iter().find(|device| {
        // Only an attempt tells whether another process holds an exclusive device.
        let shared = device.info().compute_mode == ComputeMode::Shared;
        shared || device.native().session().map_err(|error| notes.push(error.to_string())).is_ok()
    })
}

/// The devices that a selector names, in order of priority. Why a term names none is added to `notes`.
fn resolve(
    selector: &str,
    notes: &mut Vec<String>,
    mut enough: impl FnMut(Vec<Device>, &mut Vec<String>) -> bool,
) -> Result<()> {
    for term in Term::parse_list(selector)? {
        let listed = list(&term.backends(), notes)?;
        let present: Vec<_> = listed.iter().map(Device::to_string).collect();
        let mut devices = best_first(term.pick(listed)?);
        if devices.is_empty() && !present.is_empty() {
            notes.push(format!("`{term}` is not among {}", present.join(", ")));
        }
        if term.private {
            devices = devices.iter().map(Device::with_private_context).collect::<Result<_>>()?;
        }
        if enough(devices, notes) {
            break;
        }
    }
    Ok(())
}

/// The best usable device that a selector names and `objection` has nothing against.
fn choose(selector: &str, objection: impl Fn(&DeviceInfo) -> Option<String>) -> Result<Device> {
    let (mut notes, mut chosen) = (Vec::new(), None);
    resolve(selector, &mut notes, |mut devices, notes| {
        devices.retain(|device| objection(device.info()).map(|why| notes.push(format!("{device} {why}"))).is_none());
        chosen = first_usable(devices, notes);
        chosen.is_some()
    })?;
    chosen.ok_or_else(|| unavailable(&format!("for `{}`", selector.trim()), &notes))
}

fn unavailable(wanted: &str, notes: &[String]) -> Error {
    let cause = if notes.is_empty() { "none is present".into() } else { notes.join("; ") };
    error!(DeviceUnavailable, "there is no usable device {wanted}: {cause}")
}

/// `SYCLONE_DEVICE`, unless it is unset or blank.
pub(super) fn selector_from_environment() -> Option<String> {
    let value = std::env::var_os("SYCLONE_DEVICE")?.to_string_lossy().into_owned();
    (!value.trim().is_empty()).then_some(value)
}

impl Device {
    /// Every device of every back end, in the drivers' order, with the host last. No context is created.
    ///
    /// A back end whose driver is missing, or that has no devices, is left out.
    ///
    /// # Errors
    ///
    /// If a driver is there but fails, or in a child forked after CUDA was used.
    pub fn all() -> Result<Vec<Self>> {
        list(Backend::ALL, &mut Vec::new())
    }

    /// Each physical GPU once, through the most preferred back end that reaches it.
    ///
    /// # Errors
    ///
    /// As for [`all`](Self::all).
    pub fn gpus() -> Result<Vec<Self>> {
        Ok(super::selector::distinct_gpus(Self::all()?))
    }

    /// The device that `SYCLONE_DEVICE` [selects](Self::select), or without it the best usable one: the GPU with
    /// the most multiprocessors, or else the host.
    ///
    /// # Errors
    ///
    /// If the variable is malformed or names no usable device.
    pub fn preferred() -> Result<Self> {
        Self::matching(Requirements::new())
    }

    /// The best usable device of the first term that has one, in a comma-separated list.
    ///
    /// | Term | Names |
    /// |---|---|
    /// | `cuda`, `opencl`, `host` | Any device of that back end |
    /// | `gpu`, `cpu`, `any` | Any device of that kind |
    /// | `cuda:1`, `gpu:1` | A device by index |
    /// | `cuda:gpu` | A back end's devices of one kind |
    /// | `GPU-8f0e2c6a`, `cuda:8f0e2c6a-…` | A device by UUID, or by the start of one |
    /// | `0000:3b:00.0`, `cuda:3b:00.0` | A device by PCI address |
    /// | `cuda:0+private` | The same with [a context of its own](Self::with_private_context) |
    ///
    /// Case and spaces do not matter.
    ///
    /// ```
    /// let device = syclone::Device::select("cuda:1, CUDA, host")?;
    /// assert!(syclone::Device::select("cuda:99").is_err());
    /// # Ok::<(), syclone::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a term is unknown, or no term names a usable device. The message says what was tried.
    pub fn select(selector: &str) -> Result<Self> {
        choose(selector, |_| None)
    }

    /// Every device that the terms of a [selector](Self::select) name, each once, usable or not.
    ///
    /// # Errors
    ///
    /// If a term is unknown, or no term names any device.
    pub fn select_all(selector: &str) -> Result<Vec<Self>> {
        let (mut notes, mut all) = (Vec::new(), Vec::new());
        resolve(selector, &mut notes, |mut devices, _| {
            devices.retain(|device| !all.contains(device));
            devices.sort_by_key(|device| (standing(device.info()), device.info().index));
            all.extend(devices);
            false
        })?;
        if all.is_empty() { Err(unavailable(&format!("for `{}`", selector.trim()), &notes)) } else { Ok(all) }
    }

    /// As [`preferred`](Self::preferred), among the devices that meet `requirements`.
    ///
    /// ```
    /// use syclone::{Device, Requirements};
    ///
    /// let device = Device::matching(Requirements::new().f64().memory(1 << 28))?;
    /// # Ok::<(), syclone::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If none does. The message says what each device lacks.
    pub fn matching(requirements: Requirements) -> Result<Self> {
        let objection = |info: &DeviceInfo| requirements.unmet_by(info);
        match selector_from_environment() {
            Some(selector) => choose(&selector, objection).map_err(|error| error.during("SYCLONE_DEVICE")),
            None => choose("any", objection),
        }
    }

    /// The usable device with the highest score. `None` rules a device out, and the earlier of a tie wins.
    ///
    /// ```
    /// let roomiest = syclone::Device::select_by(|info| Some(info.memory))?;
    /// # Ok::<(), syclone::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If no usable device has a score.
    pub fn select_by<S: Ord>(mut score: impl FnMut(&DeviceInfo) -> Option<S>) -> Result<Self> {
        let mut notes = Vec::new();
        let all = list(Backend::ALL, &mut notes)?;
        notes.push(format!("{} were offered", all.len()));
        let mut scored: Vec<_> = all.into_iter().filter_map(|device| Some((score(device.info())?, device))).collect();
        scored.sort_by(|a, b| b.0.cmp(&a.0));
        first_usable(scored.into_iter().map(|entry| entry.1), &mut notes)
            .ok_or_else(|| unavailable("with a score", &notes))
    }
}
