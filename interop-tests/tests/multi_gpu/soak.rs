//! Sixteen threads work, make and drop for minutes, and the process must not grow.

use std::process::Command;
use std::time::{Duration, Instant};

use cuda_sim::Config;
use interop_tests::cu;
use interop_tests::rig::oracle::{self, LEN, assert_close};
use interop_tests::rig::workload::{assert_released, gpus, tour};
use interop_tests::rig::{isolated, setting, simulator};
use syclone::{Buffer, Device, Graph, MemoryKind, Queue, Result, blas, cuda};

const THREADS: usize = 16;
const LAPS: u32 = 12;
/// Pools and caches fill during these.
const WARM_LAPS: usize = 4;
const MIB: f64 = (1 << 20) as f64;

fn round(shared: &Queue, far: &Queue, count: usize) -> Result<()> {
    let own = Queue::new(shared.device())?;
    tour(&[&own, shared])?;
    let kind = if count.is_multiple_of(8) { MemoryKind::Pinned } else { MemoryKind::Device };
    let x = Buffer::from_slice_in(&own, &oracle::fresh(count as u64), kind)?;
    let (mut y, mut z) = (Buffer::zeros(shared, LEN)?, Buffer::zeros(far, LEN)?);
    Graph::record(&own, |queue| blas::axpy(queue, 1.0, &x, &mut y))?.launch(shared)?;
    own.host_task((), |()| Ok(()))?;
    syclone::copy(far, &y, &mut z)?;
    assert_close(&z.to_vec(far)?, &oracle::fresh(count as u64));
    own.wait()
}

fn host_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}

/// This process's share of the card if `nvidia-smi` can tell it, which it cannot inside some containers; else all use.
fn device_mib(device: &Device) -> (f64, &'static str) {
    let query = ["--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"];
    let listed = Command::new("nvidia-smi").args(query).output().map_or_default(|output| output.stdout);
    let prefix = format!("{}, ", std::process::id());
    let listed = String::from_utf8_lossy(&listed);
    let ours = listed.lines().filter_map(|line| line.strip_prefix(&prefix)?.parse::<f64>().ok()).sum::<f64>();
    if ours > 0.0 {
        return (ours, "this process");
    }
    let (_scope, mut free, mut total) = (cuda::ScopedNativeContext::new(device).unwrap(), 0usize, 0usize);
    // SAFETY: writes the two sizes.
    unsafe { cu!(cuMemGetInfo_v2(&mut free, &mut total)) };
    ((total - free) as f64 / MIB, "the whole card")
}

/// A queue on a private context and one on the primary, which all threads share.
fn shared_queues() -> [Queue; 2] {
    let primary = gpus().unwrap().swap_remove(0);
    [primary.with_private_context().unwrap(), primary].map(|device| Queue::new(&device).unwrap())
}

/// Has every thread make rounds for as long as `goes_on` says, given its count so far, and gives their total.
fn lap(queues: &[Queue; 2], goes_on: &(dyn Fn(&usize) -> bool + Sync)) -> usize {
    let work = |side: usize| {
        (0..).take_while(goes_on).inspect(|&count| round(&queues[side], &queues[1 - side], count).unwrap()).count()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|thread| scope.spawn(move || work(thread % 2))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

/// The soak's work in brief, where the simulator sees every race and leak.
pub fn busy_threads_leave_nothing_behind() {
    for seed in 0..setting("SYCLONE_TEST_PROGRAMS").unwrap_or(300).div_ceil(100) {
        let run = || {
            let sim = simulator::attach(Config { seed, ..Config::with_devices(1) });
            lap(&shared_queues(), &|&count| count < 5);
            assert_released(sim, 1);
        };
        isolated(run).unwrap_or_else(|output| panic!("seed {seed}: {output}"));
    }
}

pub fn memory_stays_flat() {
    let lap_time = Duration::from_secs(setting("SYCLONE_TEST_SOAK_SECONDS").unwrap_or(180)) / LAPS;
    let queues = shared_queues();
    let devices = queues.each_ref().map(Queue::device);
    let mut samples = Vec::new();
    for _ in 0..LAPS {
        let end = Instant::now() + lap_time;
        let rounds = lap(&queues, &|_| Instant::now() < end);
        // The trim leaves only what is really held, whatever the lap's peak was.
        devices.iter().for_each(|device| device.trim_memory().unwrap());
        let pools =
            devices.iter().filter_map(|device| device.memory_usage().unwrap().reserved).sum::<usize>() as f64 / MIB;
        let (host, (device, whose)) = (host_mib(), device_mib(devices[1]));
        println!("{rounds} rounds: host {host:.1} MiB, pools {pools:.0} MiB, device {device:.0} MiB for {whose}");
        samples.push([host, pools, device]);
    }
    let (early, late) = samples[WARM_LAPS..].split_at((samples.len() - WARM_LAPS) / 2);
    for (index, name) in ["host", "pool", "device"].into_iter().enumerate() {
        // The least, because another process on the card can only add to a sample.
        let [before, after] = [early, late].map(|laps| laps.iter().map(|lap| lap[index]).fold(f64::MAX, f64::min));
        assert!(after <= before * 1.02 + 4.0, "{name} memory grew from {before:.1} to {after:.1} MiB");
    }
}
