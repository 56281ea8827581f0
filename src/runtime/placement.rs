//! Shares a node's devices among its ranks.

use std::collections::HashMap;

use super::selection::selector_from_environment;
use super::{Device, LocalRank};
use crate::backend::{Backend, ComputeMode, DeviceInfo};
use crate::error::{Result, ensure, error};

/// The device that a rank has been given, and who else has it. See [`LocalRank::place`].
#[derive(Clone, Debug)]
pub struct Placement {
    rank: LocalRank,
    device: Device,
    sharers: Option<Vec<usize>>,
}

impl Placement {
    /// The rank that was placed.
    pub fn rank(&self) -> LocalRank {
        self.rank
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The local ranks on this device in ascending order, this one included.
    ///
    /// `None` if `CUDA_VISIBLE_DEVICES` shows this rank one GPU, so that it cannot tell what the others see. Ranks
    /// that compare their views, by [`LocalRank::place_among`] or the `mpi` feature, always know.
    pub fn sharers(&self) -> Option<&[usize]> {
        self.sharers.as_deref()
    }

    /// The local rank that leads on this device: the lowest of the [`sharers`](Self::sharers), or without them this.
    pub fn leader(&self) -> usize {
        self.sharers().map_or(self.rank.rank(), |sharers| sharers[0])
    }

    /// Whether this rank is the [`leader`](Self::leader).
    pub fn is_leader(&self) -> bool {
        self.leader() == self.rank.rank()
    }
}

/// One physical device, and the ranks that it has so far.
struct Seat<'a> {
    info: &'a DeviceInfo,
    ranks: Vec<usize>,
}

impl Seat<'_> {
    fn has_room(&self) -> bool {
        match self.info.compute_mode {
            ComputeMode::Shared => true,
            ComputeMode::Exclusive => self.ranks.is_empty(),
            ComputeMode::Prohibited => false,
        }
    }
}

/// Gives each of `size` ranks one of the devices whose numbers `view` lists for it, as evenly as can be.
///
/// A rank takes the emptiest device that it can reach, either directly or by moving earlier ranks along a chain of
/// devices. If all ranks see the same devices, nobody moves and this deals them out in turn.
fn balance<'v>(devices: &[&DeviceInfo], size: usize, view: impl Fn(usize) -> &'v [usize]) -> Result<Vec<usize>> {
    let mut seats: Vec<_> = devices.iter().map(|&info| Seat { info, ranks: Vec::new() }).collect();
    let mut chosen: Vec<usize> = Vec::new();
    chosen.try_reserve_exact(size).map_err(|_| error!(OutOfMemory, "the host cannot list {size} ranks"))?;
    let (mut reached, mut mover) = (Vec::new(), vec![None; seats.len()]);
    for rank in 0..size {
        reached.drain(..).for_each(|device| mover[device] = None);
        let mut offer = |reached: &mut Vec<usize>, by: usize| {
            for &device in view(by) {
                if mover[device].is_none() {
                    mover[device] = Some(by);
                    reached.push(device);
                }
            }
        };
        offer(&mut reached, rank);
        let mut next = 0;
        while next < reached.len() && reached.len() < seats.len() {
            seats[reached[next]].ranks.iter().for_each(|&earlier| offer(&mut reached, earlier));
            next += 1;
        }
        let open = reached.iter().copied().filter(|&device| seats[device].has_room());
        let mut device = open.min_by_key(|&device| seats[device].ranks.len()).ok_or_else(|| {
            let why = |&device: &usize| match seats[device].info {
                info if info.compute_mode == ComputeMode::Prohibited => format!("{info} is prohibited"),
                info => format!("{info} is exclusive, and another rank needs it"),
            };
            let causes: Vec<_> = view(rank).iter().map(why).collect();
            let cause = if causes.is_empty() { "it sees none".into() } else { causes.join("; ") };
            error!(DeviceUnavailable, "no device is left for local rank {rank} of {size}: {cause}")
        })?;
        while let Some(moved) = mover[device].filter(|&moved| moved != rank) {
            seats[device].ranks.push(moved);
            device = std::mem::replace(&mut chosen[moved], device);
            seats[device].ranks.retain(|&other| other != moved);
        }
        seats[device].ranks.push(rank);
        chosen.push(device);
    }
    Ok(chosen)
}

/// What tells a physical device from the others on its node, whatever index a process sees it under.
pub(crate) fn identity(info: &DeviceInfo) -> String {
    info.uuid.clone().or_else(|| info.pci_address.clone()).unwrap_or_else(|| info.selector())
}

/// For each rank of a node, the index of its device in its own entry of `views`, which lists the devices that it sees.
///
/// Devices are matched by UUID. Prohibited ones get no rank and exclusive ones at most one. Within those rules no
/// other choice has fewer ranks on its busiest device.
///
/// ```
/// let host = vec![syclone::Device::host().info().clone()];
/// assert_eq!(syclone::assign_ranks(&[&host, &host])?, [0, 0]);
/// # Ok::<(), syclone::Error>(())
/// ```
///
/// # Errors
///
/// If there is no way to give each rank a device.
pub fn assign_ranks(views: &[impl AsRef<[DeviceInfo]>]) -> Result<Vec<usize>> {
    let (mut numbers, mut devices) = (HashMap::new(), Vec::new());
    let mut number = |info| {
        *numbers.entry(identity(info)).or_insert_with(|| {
            devices.push(info);
            devices.len() - 1
        })
    };
    let views: Vec<Vec<usize>> = views.iter().map(|view| view.as_ref().iter().map(&mut number).collect()).collect();
    let chosen = balance(&devices, views.len(), |rank| &views[rank])?;
    Ok(views.iter().zip(chosen).filter_map(|(view, device)| view.iter().position(|&seen| seen == device)).collect())
}

impl Device {
    /// The devices that ranks share: those that `list` names, or else `SYCLONE_DEVICE`, or else `gpu,host`.
    ///
    /// Prohibited devices are left out. Of the rest, only those with the first one's back end and kind are kept, so
    /// `cuda:0,cuda:2` means both, while `cuda,host` means the host only if there is no GPU. No context is created.
    ///
    /// # Errors
    ///
    /// If the list is malformed, or names no device that is not prohibited.
    pub fn for_ranks(list: Option<&str>) -> Result<Vec<Self>> {
        let list = list.map(String::from).or_else(selector_from_environment).unwrap_or_else(|| "gpu,host".into());
        let mut devices = Self::select_all(&list)?;
        devices.retain(|device| device.info().compute_mode != ComputeMode::Prohibited);
        ensure!(!devices.is_empty(), DeviceUnavailable, "every device that `{}` names is prohibited", list.trim());
        let sort = |device: &Self| (device.backend(), device.info().kind);
        let first = sort(&devices[0]);
        devices.retain(|device| sort(device) == first);
        Ok(devices)
    }
}

impl LocalRank {
    /// Gives this rank one of [`Device::for_ranks`], without communication and without creating a context.
    ///
    /// Ranks take the devices in turn, and an exclusive device takes only one. This assumes that all ranks see the
    /// same devices, unless `CUDA_VISIBLE_DEVICES` shows this rank a single GPU, which it then takes.
    ///
    /// ```
    /// let placement = syclone::LocalRank::new(2, 3)?.place(Some("host"))?;
    /// assert_eq!(placement.sharers(), Some(&[0, 1, 2][..]));
    /// assert!(!placement.is_leader());
    /// # Ok::<(), syclone::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`Device::for_ranks`], and on every rank if there are more ranks than exclusive devices and no others.
    pub fn place(self, list: Option<&str>) -> Result<Placement> {
        let mut devices = Device::for_ranks(list)?;
        let is_masked = devices[0].backend() == Backend::Cuda
            && std::env::var_os("CUDA_VISIBLE_DEVICES").is_some()
            && crate::backend::discover(Backend::Cuda)?.len() == 1;
        if is_masked && self.size() > 1 {
            return Ok(Placement { rank: self, device: devices.swap_remove(0), sharers: None });
        }
        let (infos, all): (Vec<_>, Vec<_>) = devices.iter().map(Device::info).zip(0..).unzip();
        let chosen = balance(&infos, self.size(), |_| &all)?;
        let own = chosen[self.rank()];
        Ok(self.placed(devices.swap_remove(own), |other| chosen[other] == own))
    }

    /// As [`place`](Self::place), for ranks that have told each other what they see. See [`assign_ranks`].
    ///
    /// `devices` are this rank's, and `views` has the [`Device::info`] of each local rank's.
    ///
    /// # Errors
    ///
    /// If `views` does not fit this rank and its devices, or there is no way to give each rank a device.
    pub fn place_among(self, devices: &[Device], views: &[impl AsRef<[DeviceInfo]>]) -> Result<Placement> {
        ensure!(views.len() == self.size(), "there are {} views for {} ranks", views.len(), self.size());
        let matches = devices.iter().map(Device::info).eq(views[self.rank()].as_ref());
        ensure!(matches, "view {} is not of this rank's devices", self.rank());
        let chosen = assign_ranks(views)?;
        let identity_of = |rank: usize| identity(&views[rank].as_ref()[chosen[rank]]);
        let own = identity_of(self.rank());
        Ok(self.placed(devices[chosen[self.rank()]].clone(), |other| identity_of(other) == own))
    }

    fn placed(self, device: Device, shares: impl Fn(usize) -> bool) -> Placement {
        Placement { rank: self, device, sharers: Some((0..self.size()).filter(|&other| shares(other)).collect()) }
    }
}
