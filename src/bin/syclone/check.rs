//! `syclone check`

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use syclone::{ComputeMode, Device, Queue, Route};

use crate::Outcome;
use crate::domains::{self, Verdict};

struct Progress<'a, W> {
    out: &'a mut W,
    passed: usize,
    failed: usize,
}

impl<W: Write> Progress<'_, W> {
    /// Prints the step's name before it runs, so that a hang shows where it is.
    fn step<T>(&mut self, name: &str, run: impl FnOnce() -> Verdict<T>, note: fn(&T) -> &str) -> io::Result<Option<T>> {
        write!(self.out, "  {name:<24}").and_then(|()| self.out.flush())?;
        let start = Instant::now();
        let verdict = run();
        *if verdict.is_ok() { &mut self.passed } else { &mut self.failed } += 1;
        match &verdict {
            Ok(value) => writeln!(self.out, "ok {:>8.2} s{}", start.elapsed().as_secs_f64(), note(value))?,
            Err(error) => writeln!(self.out, "FAILED: {error}")?,
        }
        Ok(verdict.ok())
    }
}

fn route_note(route: &Route) -> &'static str {
    if *route == Route::Host { "  (computed on the host)" } else { "" }
}

pub fn run(out: &mut impl Write, selector: Option<&str>) -> Outcome {
    let devices = selector.map_or_else(Device::all, Device::select_all)?;
    let mut progress = Progress { out, passed: 0, failed: 0 };
    let mut queues = Vec::new();
    for device in &devices {
        writeln!(progress.out, "{device}")?;
        if device.info().compute_mode == ComputeMode::Prohibited && selector.is_none() {
            writeln!(progress.out, "  skipped: its compute mode prohibits all use")?;
            continue;
        }
        let Some(queue) = progress.step("queue", || Ok(Queue::new(device)?), |_| "")? else { continue };
        for (name, test) in domains::ALL {
            progress.step(name, || test(&queue), route_note)?;
        }
        queues.push(queue);
    }
    if queues.len() > 1 {
        writeln!(progress.out, "copies")?;
    }
    for from in &queues {
        for to in queues.iter().filter(|&to| to != from) {
            let [source, target] = [from, to].map(|queue| queue.device().info().selector());
            progress.step(&format!("{source} to {target}"), || domains::copy_between(from, to), |()| "")?;
        }
    }
    writeln!(progress.out, "{} passed, {} failed", progress.passed, progress.failed)?;
    Ok(if progress.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
