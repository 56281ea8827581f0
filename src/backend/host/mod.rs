//! The host back end: ops run on `cpu` at submission.

use std::sync::{Arc, LazyLock};

use super::{Backend, Block, ComputeMode, ContextKind, DeviceInfo, DeviceKind, Memory, MemoryKind};
use super::{Pages, QueueOptions, Release, Scratch, Stream};
use crate::cpu::{self, HostMemory};
use crate::error::Result;
use crate::op::{Op, Outcome, Ptr, Region};

pub(crate) fn discover() -> &'static [Arc<DeviceInfo>] {
    static HOST: LazyLock<[Arc<DeviceInfo>; 1]> = LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        [Arc::new(DeviceInfo {
            backend: Backend::Host,
            index: 0,
            kind: DeviceKind::Cpu,
            context: ContextKind::Primary,
            name: format!("{} CPU", std::env::consts::ARCH),
            uuid: None,
            pci_address: None,
            memory: Pages::host_memory(),
            compute_units: threads as u32,
            compute_capability: None,
            compute_mode: ComputeMode::Shared,
            launch_limits: None,
            supports_f64: true,
            supports_f16: true,
            driver_version: None,
        })]
    });
    &*HOST
}

pub(crate) struct Session {
    info: Arc<DeviceInfo>,
}

impl Session {
    pub fn new(info: Arc<DeviceInfo>) -> Self {
        Self { info }
    }
}

impl super::Session for Session {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(self: Arc<Self>, _options: QueueOptions) -> Result<Box<dyn super::Executor>> {
        Ok(Box::new(Executor { scratch: Scratch::default() }))
    }

    fn allocate(self: Arc<Self>, kind: MemoryKind, bytes: usize, _stream: Option<&dyn Stream>) -> Result<Memory> {
        let pages = Pages::within_host_memory(bytes)?;
        let region = pages.region();
        Ok(Memory { region, host_address: Some(region.address), kind, release: Release::Drop(Box::new(pages)) })
    }
}

struct Executor {
    scratch: Scratch<Pages>,
}

fn host_memory(regions: &[Region]) -> HostMemory<'_> {
    // SAFETY: this back end's regions are zero-initialised host memory, and the runtime locks them for one op.
    unsafe { HostMemory::new(regions) }
}

impl super::Executor for Executor {
    fn stream(&self) -> Option<Arc<dyn Stream>> {
        None
    }

    fn run(&mut self, op: &Op, regions: &[Region]) -> Result<Outcome> {
        cpu::run(op, host_memory(regions))
    }

    fn scratch(&mut self, bytes: usize) -> Result<(Region, usize)> {
        self.scratch.take(bytes, |bytes| Pages::new(bytes, Pages::ALIGN))
    }

    fn finish(&mut self) -> Result<()> {
        self.scratch.reset();
        Ok(())
    }

    fn download(&mut self, from: Region, offset: usize, to: &mut [u8]) -> Result<()> {
        cpu::copy_bytes(host_memory(&[from]).slice(Ptr { slot: 0, offset }, to.len()), to);
        Ok(())
    }

    fn upload(&mut self, from: &[u8], to: Region, offset: usize) -> Result<()> {
        cpu::copy_bytes(from, host_memory(&[to]).slice_mut(Ptr { slot: 0, offset }, from.len()));
        Ok(())
    }
}
