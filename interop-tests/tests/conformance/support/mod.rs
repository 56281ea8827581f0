//! The suite, and the plain arithmetic and guarded operands that its cases share.

mod dense;
pub mod routes;
mod scene;

use std::sync::{Arc, Barrier, RwLock};

pub use dense::{C64, Dense};
use libtest_mimic::Trial;
pub use scene::{Placed, Scene, scenes};
use syclone::{Backend, Device, ErrorKind, Kernels, Queue, Result};

/// A case gets a new queue on the device under test.
pub type Case = fn(&Queue) -> Result<()>;

/// Cases share this, unless they must run alone.
static TURNS: RwLock<()> = RwLock::new(());

pub struct Suite {
    devices: Vec<Device>,
    trials: Vec<Trial>,
}

impl Suite {
    pub fn new(devices: Vec<Device>) -> Self {
        Self { devices, trials: Vec::new() }
    }

    /// Adds a case for each device that `applies` accepts. If there is none, the case shows as ignored.
    pub fn add_where(&mut self, name: &str, applies: impl Fn(&Device) -> bool, case: Case) {
        let name = name.strip_prefix("conformance::").unwrap_or(name).replace(' ', "");
        // cudarc synchronises the whole context when it makes a stream, which CUDA refuses while any graph is recording.
        let (before, is_alone) = (self.trials.len(), name.contains("cudarc"));
        for device in self.devices.iter().filter(|device| applies(device)) {
            // Where our kernels and the vendor's can both do the work, each is also forced to.
            let has_choice =
                is_cuda(device) && ["blas", "fft::", "solver::small"].iter().any(|&family| name.starts_with(family));
            let routes = [(Kernels::Fastest, ""), (Kernels::Ours, "::ours"), (Kernels::Vendor, "::vendor")];
            for (kernels, route) in routes.into_iter().take(if has_choice { 3 } else { 1 }) {
                let (name, device) = (format!("{}::{name}{route}", device.info().selector()), device.clone());
                self.trials.push(Trial::test(name, move || {
                    let _turn = if is_alone { (Some(TURNS.write()), None) } else { (None, Some(TURNS.read())) };
                    let queue = Queue::builder(&device).kernels(kernels).build()?;
                    Ok(case(&queue).and_then(|()| queue.wait())?)
                }));
            }
        }
        if self.trials.len() == before {
            let fail = || Err("no device that this case needs is present".into());
            self.trials.push(Trial::test(format!("no-device::{name}"), fail).with_ignored_flag(true));
        }
    }

    pub fn into_trials(self) -> Vec<Trial> {
        self.trials
    }
}

pub fn any_device(_: &Device) -> bool {
    true
}

pub fn is_cuda(device: &Device) -> bool {
    device.backend() == Backend::Cuda
}

/// For cases that need what the simulator lacks.
pub fn is_real(device: &Device) -> bool {
    !(is_cuda(device) && interop_tests::rig::simulator::is_installed())
}

pub fn is_real_cuda(device: &Device) -> bool {
    is_cuda(device) && is_real(device)
}

/// Registers functions as cases.
///
/// - `cases!(suite: a, b)` on every device.
/// - `cases!(suite if is_cuda: a, b)` on some.
/// - `cases!(suite for [f32, f64]: a, b)` once for each type; `for scalars` means all four.
macro_rules! cases {
    ($suite:ident $(if $applies:ident)? for scalars: $($case:ident),+ $(,)?) => {
        cases!($suite $(if $applies)? for [f32, f64, syclone::Complex<f32>, syclone::Complex<f64>]: $($case),+)
    };
    ($suite:ident for $types:tt: $($case:ident),+ $(,)?) => {{
        use $crate::support::any_device;
        cases!($suite if any_device for $types: $($case),+)
    }};
    ($suite:ident if $applies:ident for $types:tt: $($case:ident),+ $(,)?) => {{
        $(cases!(@typed $suite $applies $case $types);)+
    }};
    (@typed $suite:ident $applies:ident $case:ident [$($ty:ty),+]) => {$(
        let ty = stringify!($ty).replace(' ', "").replace("syclone::", "");
        $suite.add_where(&format!("{}::{}::{ty}", module_path!(), stringify!($case)), $applies, $case::<$ty>);
    )+};
    ($suite:ident if $applies:ident: $($case:ident),+ $(,)?) => {{
        $($suite.add_where(concat!(module_path!(), "::", stringify!($case)), $applies, $case);)+
    }};
    ($suite:ident: $($case:ident),+ $(,)?) => {{
        use $crate::support::any_device;
        cases!($suite if any_device: $($case),+)
    }};
}

pub(crate) use cases;

/// Asserts that a call failed with `kind`, and that its message holds `words`.
#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("the call succeeded, but should have failed with {kind:?}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "expected {kind:?} with {words:?}: {error:?}");
}

/// Makes later work on `queue` start late, so that a missing wait shows. The host device has nothing to delay.
pub fn delay(queue: &Queue) -> Result<()> {
    queue.host_task((), |()| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        Ok(())
    })
}

/// Runs `work` on `count` threads that start together, and gives each its index.
pub fn on_threads(count: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    let start = Arc::new(Barrier::new(count));
    std::thread::scope(|scope| {
        let (start, work) = (&start, &work);
        let run = |index| {
            scope.spawn(move || {
                start.wait();
                work(index)
            })
        };
        (0..count).map(run).collect::<Vec<_>>().into_iter().try_for_each(|thread| thread.join().expect("a worker"))
    })
}
