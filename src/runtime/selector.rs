//! The syntax of device selectors.

use std::fmt;

use super::Device;
use crate::backend::{Backend, DeviceInfo, DeviceKind};
use crate::error::{Result, ensure, error};

/// The fewest digits of a UUID that can stand for it without a `GPU-` prefix.
const UUID_DIGITS: usize = 8;

/// One entry of a selector. Each field that is set narrows it.
#[derive(Default)]
pub(super) struct Term {
    text: String,
    backend: Option<Backend>,
    kind: Option<DeviceKind>,
    index: Option<usize>,
    /// The start of a UUID, without hyphens.
    uuid: Option<String>,
    pci_address: Option<[u32; 4]>,
    pub private: bool,
}

/// Reads `[domain:]bus:device.function`, whatever the number of digits in each.
fn pci_address(text: &str) -> Option<[u32; 4]> {
    let (place, function) = text.split_once('.')?;
    let fields = place.split(':').chain([function]).map(|field| u32::from_str_radix(field, 16).ok());
    match fields.collect::<Option<Vec<_>>>()?[..] {
        [bus, device, function] => Some([0, bus, device, function]),
        [domain, bus, device, function] => Some([domain, bus, device, function]),
        _ => None,
    }
}

fn uuid_start(text: &str) -> Option<String> {
    let prefixed = text.strip_prefix("gpu-").or_else(|| text.strip_prefix("mig-"));
    let digits = prefixed.unwrap_or(text).replace('-', "");
    let fewest = if prefixed.is_some() { 1 } else { UUID_DIGITS };
    ((fewest..=32).contains(&digits.len()) && digits.chars().all(|c| c.is_ascii_hexdigit())).then_some(digits)
}

/// Removes the first of `text`'s colon-separated words, if `read` makes something of it.
fn take_word<T>(text: &mut Option<&str>, read: impl Fn(&str) -> Option<T>) -> Option<T> {
    let (word, rest) = text.map(|text| text.split_once(':').map_or((text, None), |(word, rest)| (word, Some(rest))))?;
    read(word).inspect(|_| *text = rest)
}

impl Term {
    pub fn parse_list(selector: &str) -> Result<Vec<Self>> {
        let terms = selector.split(',').map(str::trim).filter(|term| !term.is_empty());
        let terms = terms.map(Self::parse).collect::<Result<Vec<_>>>()?;
        ensure!(!terms.is_empty(), "the device selector is empty");
        Ok(terms)
    }

    fn parse(text: &str) -> Result<Self> {
        let plain = text.split_whitespace().collect::<String>().to_lowercase();
        let mut parts = plain.split('+');
        let mut rest = parts.next().filter(|&name| name != "any");
        let mut term = Self { text: text.into(), ..Self::default() };
        for option in parts {
            ensure!(option == "private", "`{option}` in `{text}` is not an option; the only one is `private`");
            term.private = true;
        }
        term.backend = take_word(&mut rest, |word| Backend::ALL.iter().copied().find(|backend| backend.name() == word));
        term.kind = take_word(&mut rest, |word| match word {
            "gpu" => Some(DeviceKind::Gpu),
            "cpu" => Some(DeviceKind::Cpu),
            _ => None,
        });
        let Some(which) = rest else { return Ok(term) };
        term.pci_address = pci_address(which);
        term.uuid = uuid_start(which);
        if term.pci_address.is_none() && term.uuid.is_none() {
            let qualified = term.backend.is_some() || term.kind.is_some();
            term.index = Some(which.parse().ok().filter(|_| qualified).ok_or_else(|| {
                let backends: Vec<_> = Backend::ALL.iter().map(|backend| backend.name()).collect();
                error!(
                    InvalidArgument,
                    "`{text}` is not a device; valid terms are {}, gpu, cpu and any, an index such as cuda:0, \
                     a UUID such as GPU-8f0e2c6a, and a PCI address such as 0000:3b:00.0",
                    backends.join(", ")
                )
            })?);
        }
        Ok(term)
    }

    /// The back ends worth asking, so that `host` never loads a driver.
    pub fn backends(&self) -> Vec<Backend> {
        self.backend.map_or_else(|| Backend::ALL.to_vec(), |backend| vec![backend])
    }

    fn describes(&self, info: &DeviceInfo) -> bool {
        let uuid = info.uuid.as_deref().unwrap_or_default().replace('-', "");
        self.kind.is_none_or(|kind| kind == info.kind)
            && self.uuid.as_ref().is_none_or(|start| uuid.starts_with(start))
            && self.pci_address.is_none_or(|wanted| info.pci_address.as_deref().and_then(pci_address) == Some(wanted))
    }

    /// Those of `devices`, the devices of [`backends`](Self::backends), that this term names.
    pub fn pick(&self, mut devices: Vec<Device>) -> Result<Vec<Device>> {
        devices.retain(|device| self.describes(device.info()));
        if self.kind == Some(DeviceKind::Gpu) || self.uuid.is_some() || self.pci_address.is_some() {
            devices = distinct_gpus(devices);
        }
        let ambiguous = self.uuid.is_some() && devices.len() > 1;
        ensure!(!ambiguous, "`{self}` starts the UUIDs of {} devices; give more of it", devices.len());
        Ok(match self.index {
            Some(index) => devices.into_iter().nth(index).into_iter().collect(),
            None => devices,
        })
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Keeps the GPUs, and of those that two back ends reach, the first.
pub(super) fn distinct_gpus(devices: Vec<Device>) -> Vec<Device> {
    let mut gpus: Vec<Device> = Vec::new();
    for device in devices.into_iter().filter(|device| device.info().kind == DeviceKind::Gpu) {
        let new = device.info();
        let is_same = |old: &DeviceInfo| match (&old.uuid, &new.uuid) {
            _ if old.backend == new.backend => false,
            (Some(old), Some(new)) => old == new,
            _ => old.pci_address.is_some() && old.pci_address == new.pci_address,
        };
        if !gpus.iter().any(|gpu| is_same(gpu.info())) {
            gpus.push(device);
        }
    }
    gpus
}
