//! A back end's plan, with what keeps it alive.

use std::sync::Arc;

use crate::error::{Result, ensure};
use crate::op::fft::{self, Needs, Transform};
use crate::runtime::{Allocation, Device, refuse_if_inside};

#[derive(Clone)]
pub(super) struct Prepared {
    pub device: Device,
    pub plan: Arc<fft::Plan>,
    /// Bound to every call, so that the plan outlasts the work and the graphs that use it.
    pub keeper: Arc<Allocation>,
}

impl Prepared {
    pub fn new(device: &Device, transform: &Transform) -> Result<Self> {
        refuse_if_inside()?;
        let (bytes, memory) = (transform.lens.iter().product::<usize>() * transform.dtype.size(), device.info().memory);
        ensure!(bytes as u64 <= memory, OutOfMemory, "the signal alone takes {bytes} bytes, but {device} has {memory}");
        let session = device.native().session()?;
        let (native, needs) = match bytes {
            0 => {
                (Box::new(()) as _, Needs { strides: None, consumes_spectrum: false, work_bytes: 0, finds_work: true })
            }
            _ => session.clone().plan_fft(transform)?,
        };
        let plan = Arc::new(fft::Plan { transform: *transform, needs, native });
        let keeper = Arc::new(Allocation::keeping(session, Box::new(plan.clone())));
        Ok(Self { device: device.clone(), plan, keeper })
    }

    /// An estimate, since neither library reports the size of its tables.
    pub fn bytes(&self) -> usize {
        let Transform { dtype, lens, .. } = self.plan.transform;
        // Each direction has twiddles, and a length with a large prime factor a padded kernel as well.
        let tables = |&len: &usize| {
            let is_smooth = [2, 3, 5, 7].iter().fold(len, |mut rest, &prime| {
                while rest.is_multiple_of(prime) {
                    rest /= prime;
                }
                rest
            }) == 1;
            len * if is_smooth { 2 } else { 12 }
        };
        let least = if self.plan.needs.strides.is_some() { 1 << 20 } else { 1 << 10 };
        (lens[1..].iter().map(tables).sum::<usize>() * 2 * dtype.real().size()).max(least)
    }
}
