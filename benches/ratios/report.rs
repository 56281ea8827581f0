//! Times contenders in turn, and prints the tables of their ratios.

use std::time::{Duration, Instant};

/// How long one comparison may take, once it has the fewest rounds.
const BUDGET: Duration = Duration::from_millis(80);
const FEWEST_ROUNDS: usize = 5;
const NEAR_FLOOR: f64 = 1.25;

/// Does some fixed work, waits for it, and says how many seconds it took.
pub type Contender<'a> = &'a mut dyn FnMut() -> f64;

/// The time of one of `calls` calls in a row, with one `wait` after them.
pub fn burst(calls: u32, mut call: impl FnMut(), wait: impl FnOnce()) -> f64 {
    let start = Instant::now();
    (0..calls).for_each(|_| call());
    wait();
    start.elapsed().as_secs_f64() / f64::from(calls)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

struct Row {
    work: String,
    ours: f64,
    peer: String,
    theirs: f64,
    target: Option<f64>,
    /// The time that moving the data takes, where coming close to that also meets the target.
    floor: Option<f64>,
}

pub struct Report {
    filters: Vec<String>,
    rows: Vec<Row>,
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.1} ns", seconds * 1e9),
        ..1e-3 => format!("{:.2} µs", seconds * 1e6),
        _ => format!("{:.2} ms", seconds * 1e3),
    }
}

impl Report {
    pub fn new(filters: Vec<String>) -> Self {
        Self { filters, rows: Vec::new() }
    }

    /// Whether the command line asks for this group of benchmarks.
    pub fn wants(&self, group: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| group.contains(filter))
    }

    /// The median seconds of each contender. They take turns, so drift in the machine's speed reaches all alike.
    pub fn medians(contenders: &mut [Contender<'_>]) -> Vec<f64> {
        contenders.iter_mut().for_each(|warm_up| _ = warm_up());
        let (start, mut samples) = (Instant::now(), vec![Vec::new(); contenders.len()]);
        while samples[0].len() < FEWEST_ROUNDS || start.elapsed() < BUDGET {
            samples.iter_mut().zip(&mut *contenders).for_each(|(samples, contender)| samples.push(contender()));
        }
        samples.into_iter().map(median).collect()
    }

    /// Adds a row. `target` is the least speed-up over the peer that we aim for: 0.98 means 98% of its speed.
    pub fn row(&mut self, work: &str, ours: f64, peer: &str, theirs: f64, target: Option<f64>) {
        self.rows.push(Row { work: work.into(), ours, peer: peer.into(), theirs, target, floor: None });
    }

    /// Times `ours` beside each of `peers`, given as its name, its target and itself, and adds a row for each.
    pub fn compare(&mut self, work: &str, ours: Contender<'_>, peers: &mut [(&str, Option<f64>, Contender<'_>)]) {
        let mut all: Vec<Contender<'_>> = vec![ours];
        all.extend(peers.iter_mut().map(|peer| &mut *peer.2 as Contender<'_>));
        let times = Self::medians(&mut all);
        for ((peer, target, _), &theirs) in peers.iter().zip(&times[1..]) {
            self.row(work, times[0], peer, theirs, *target);
        }
    }

    /// Lets the last row also meet its target by coming close to `floor`, the time that moving its data takes.
    pub fn allow_floor(&mut self, floor: f64) {
        self.rows.last_mut().expect("a row has been added").floor = Some(floor);
    }

    /// Prints the rows that `group` has added, in the form that `cargo xtask performance` reads.
    pub fn print(&mut self, group: &str, took: Duration) {
        println!("\n## {group} ({:.1} s)", took.as_secs_f64());
        println!("| Work | syclone | Peer | Its time | Speed-up | Target |\n|---|---|---|---|---|---|");
        for Row { work, ours, peer, theirs, target, floor } in self.rows.drain(..) {
            let ratio = theirs / ours;
            let verdict = |target: f64| match floor.map(|floor| ours / floor) {
                _ if ratio >= target => format!("{target:.2}"),
                Some(gap) if gap <= NEAR_FLOOR => format!("{target:.2}, met at {gap:.2} times a copy"),
                Some(gap) => format!("{target:.2} MISSED, at {gap:.2} times a copy"),
                None => format!("{target:.2} MISSED"),
            };
            let target = target.map_or_default(verdict);
            println!("| {work} | {} | {peer} | {} | {ratio:.2} | {target} |", duration(ours), duration(theirs));
        }
    }
}
