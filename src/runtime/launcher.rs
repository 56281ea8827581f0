//! A process's place among those on its node, as launchers announce it.

use crate::error::{Result, ensure, error};

/// The variables for the local rank and size. An inner launcher comes before those that may have started it.
const VARIABLES: [[&str; 2]; 4] = [
    ["LOCAL_RANK", "LOCAL_WORLD_SIZE"],
    ["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
    ["MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"],
    ["MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
];
/// Only `srun` sets this. A batch script has `SLURM_LOCALID` too, but runs alone.
const SLURM_LAYOUT: &str = "SLURM_STEP_TASKS_PER_NODE";

/// A process's rank among those on its node, and their number. [`place`](Self::place) gives it a device.
///
/// ```
/// use syclone::{LocalRank, Queue};
///
/// let placement = LocalRank::from_environment()?.place(None)?;
/// let queue = Queue::new(placement.device())?;
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalRank {
    rank: usize,
    size: usize,
}

/// The tasks on the `node`th node, from Slurm's run-length form: `2(x3),1` is 2, 2, 2, 1.
fn tasks_on(layout: &str, mut node: usize) -> Option<usize> {
    for run in layout.split(',').map(str::trim) {
        let (tasks, nodes) = run.strip_suffix(')').map_or(Some((run, "1")), |run| run.split_once("(x"))?;
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

impl LocalRank {
    /// The `rank`th of `size` processes, counted from 0.
    ///
    /// # Errors
    ///
    /// Unless `rank` is below `size`.
    pub fn new(rank: usize, size: usize) -> Result<Self> {
        ensure!(rank < size, "local rank {rank} is not among {size} ranks, which count from 0");
        Ok(Self { rank, size })
    }

    /// Reads the variables of torchrun, Open MPI, MVAPICH, MPICH or Slurm. Without any, this is rank 0 of 1.
    ///
    /// # Errors
    ///
    /// If a launcher's variables are incomplete or malformed.
    pub fn from_environment() -> Result<Self> {
        Self::from_variables(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    /// As [`from_environment`](Self::from_environment), with the variables that `lookup` gives.
    ///
    /// # Errors
    ///
    /// If a launcher's variables are incomplete or malformed.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let text = |name| lookup(name).filter(|value| !value.trim().is_empty());
        let number = |name, beside| {
            let value = text(name).ok_or_else(|| error!(InvalidArgument, "{beside} is set, but {name} is not"))?;
            value.trim().parse().map_err(|_| error!(InvalidArgument, "{name} is `{value}`, not a whole number"))
        };
        if let Some([rank, size]) = VARIABLES.into_iter().find(|names| text(names[0]).is_some()) {
            return Self::new(number(rank, size)?, number(size, rank)?).map_err(|error| error.during(rank));
        }
        let Some(layout) = text(SLURM_LAYOUT) else { return Self::new(0, 1) };
        let node = number("SLURM_NODEID", SLURM_LAYOUT)?;
        let size = tasks_on(&layout, node)
            .ok_or_else(|| error!(InvalidArgument, "{SLURM_LAYOUT} is `{layout}`, with no count for node {node}"))?;
        Self::new(number("SLURM_LOCALID", SLURM_LAYOUT)?, size).map_err(|error| error.during("SLURM_LOCALID"))
    }

    /// This process's rank on its node, from 0.
    pub fn rank(self) -> usize {
        self.rank
    }

    /// The number of ranks on the node.
    pub fn size(self) -> usize {
        self.size
    }
}
