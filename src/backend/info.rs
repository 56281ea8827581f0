//! What is known about a device without creating a context.

use std::fmt;

/// The programming interface through which a device is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Backend {
    /// NVIDIA's driver and libraries.
    Cuda,
    /// Any vendor's OpenCL driver, with CLBlast.
    OpenCl,
    /// This process's own threads. Always present.
    Host,
}

impl Backend {
    /// Every back end, in order of preference, whether or not its feature is on.
    pub const ALL: &[Self] = &[Self::Cuda, Self::OpenCl, Self::Host];

    /// The name that selectors use.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
            Self::Host => "host",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The sort of processor that a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// A central processor.
    Cpu,
}

/// Who may create a context on a device, as its administrator has set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
pub enum ComputeMode {
    /// Any number of processes.
    Shared,
    /// One process at a time.
    Exclusive,
    /// Nobody.
    Prohibited,
}

/// Which of a GPU's contexts a [`Device`](crate::Device) uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
pub enum ContextKind {
    /// The one that the CUDA runtime and most libraries share.
    Primary,
    /// One of its own.
    Private,
    /// One that other code created.
    Borrowed,
}

/// The largest kernel launch that a device accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct LaunchLimits {
    /// Threads in one block.
    pub threads_per_block: u64,
    /// A block's extent in each dimension.
    pub block: [u64; 3],
    /// A grid's extent in each dimension, in blocks.
    pub grid: [u64; 3],
    /// Bytes of shared memory for one block.
    pub shared_memory: u64,
}

/// A device's fixed properties. It displays as the device's selector and name: `cuda:0 (NVIDIA H100)`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct DeviceInfo {
    /// How the device is reached.
    pub backend: Backend,
    /// Its place among that back end's devices. For CUDA this is the driver's ordinal.
    pub index: usize,
    /// The sort of processor.
    pub kind: DeviceKind,
    /// The context in use.
    pub context: ContextKind,
    /// The maker's name for it.
    pub name: String,
    /// Its UUID, in lower case with hyphens and without `nvidia-smi`'s `GPU-` prefix.
    pub uuid: Option<String>,
    /// Its PCI address, as `dddd:bb:dd.f` in lower case.
    pub pci_address: Option<String>,
    /// Its memory in bytes.
    pub memory: u64,
    /// Multiprocessors on a GPU, or hardware threads on a CPU.
    pub compute_units: u32,
    /// CUDA's compute capability, major and minor.
    pub compute_capability: Option<(u32, u32)>,
    /// Who may use it.
    pub compute_mode: ComputeMode,
    /// `None` for the host, which launches no kernels.
    pub launch_limits: Option<LaunchLimits>,
    /// Whether it computes in `f64`.
    pub supports_f64: bool,
    /// Whether it computes in `f16`.
    pub supports_f16: bool,
    /// The driver's version. For CUDA, the newest CUDA version that the driver supports.
    pub driver_version: Option<String>,
}

impl DeviceInfo {
    /// The text that [`Device::select`](crate::Device::select) turns into this device.
    pub fn selector(&self) -> String {
        let option = if self.context == ContextKind::Private { "+private" } else { "" };
        match self.backend {
            Backend::Host => Backend::Host.to_string(),
            backend => format!("{backend}:{}{option}", self.index),
        }
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note = if self.context == ContextKind::Borrowed { ", borrowed context" } else { "" };
        write!(f, "{} ({}{note})", self.selector(), self.name)
    }
}
