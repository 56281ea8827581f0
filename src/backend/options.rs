//! The settings of a queue that a back end has to know.

/// How a GPU schedules one queue's work against another's. The host ignores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Priority {
    /// The driver's default, which is also its lowest.
    #[default]
    Normal,
    /// The driver's highest.
    High,
}

/// What a thread does while it waits for the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum WaitMode {
    /// What the context's flags say, which by default is to spin. This wakes soonest.
    #[default]
    Spin,
    /// Sleep, which leaves the core to others.
    Sleep,
}

/// Whether matrix products may trade precision for speed. Devices without the faster mode stay exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Every product and sum has at least the precision of its type. Half-precision products sum in `f32`.
    #[default]
    Exact,
    /// `f32` products may round their operands to TF32's 11 significant bits.
    Tf32,
}

/// Who does the work where both our kernels and the vendor's library can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kernels {
    /// Ours for small and batched work, where they were measured to be faster, and otherwise the vendor's.
    #[default]
    Fastest,
    /// Ours at every size that they accept.
    Ours,
    /// The vendor's.
    Vendor,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct QueueOptions {
    pub priority: Priority,
    pub wait_mode: WaitMode,
    pub precision: Precision,
    pub kernels: Kernels,
}
