//! Reads what the benchmarks and the peers' script print.

/// Below this speed-up we are over 10% slower than the peer.
const SLOWER: f64 = 1.0 / 1.1;

#[derive(Clone)]
pub struct Row {
    pub group: String,
    pub work: String,
    pub ours: String,
    pub peer: String,
    pub theirs: String,
    pub speed_up: f64,
    pub target: String,
}

impl Row {
    pub fn is_missed(&self) -> bool {
        self.target.contains("missed")
    }

    pub fn is_slower(&self) -> bool {
        self.speed_up < SLOWER
    }

    pub fn falls_short(&self) -> bool {
        self.is_missed() || self.is_slower()
    }
}

#[derive(Default)]
pub struct Log {
    /// The benchmarks' own rows.
    pub rows: Vec<Row>,
    /// The work, the peer and its time, from the peers' script.
    timings: Vec<[String; 3]>,
    /// Every line that is not in a table.
    pub lines: Vec<String>,
}

fn seconds(time: &str) -> Option<f64> {
    let (number, unit) = time.split_once(' ')?;
    let scale = [("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)].into_iter().find(|scale| scale.0 == unit)?.1;
    Some(number.parse::<f64>().ok()? * scale)
}

impl Log {
    pub fn read(&mut self, text: &str) {
        let mut group = String::new();
        for line in text.lines().map(str::trim) {
            if let Some(heading) = line.strip_prefix("## ") {
                group = heading.split(' ').next().unwrap_or_default().into();
                self.rows.retain(|row| row.group != group);
                self.timings.retain(|_| group != "peers");
            }
            let cells: Vec<_> = line.split('|').map(str::trim).collect();
            match cells[..] {
                ["", work, ours, peer, theirs, speed_up, target, ""] => {
                    let Ok(speed_up) = speed_up.parse() else { continue };
                    let [work, ours, peer, theirs] = [work, ours, peer, theirs].map(String::from);
                    let (group, target) = (group.clone(), target.to_lowercase());
                    self.rows.push(Row { group, work, ours, peer, theirs, speed_up, target });
                }
                ["", work, peer, time, ""] if seconds(time).is_some() => {
                    self.timings.push([work, peer, time].map(String::from))
                }
                _ => self.lines.push(line.into()),
            }
        }
    }

    /// The benchmarks' rows, and then one for each timing of the peers' script whose work is among them.
    pub fn with_peers(&self) -> Vec<Row> {
        let peers = self.timings.iter().filter_map(|[work, peer, time]| {
            let row = self.rows.iter().find(|row| row.work == *work)?;
            let speed_up = seconds(time)? / seconds(&row.ours)?;
            Some(Row { peer: peer.clone(), theirs: time.clone(), speed_up, target: String::new(), ..row.clone() })
        });
        self.rows.iter().cloned().chain(peers).collect()
    }

    /// The name of the GPU that the benchmarks ran on.
    pub fn card(&self) -> &str {
        let line = self.lines.iter().rfind(|line| line.starts_with("GPU: "));
        line.and_then(|line| line.split(['(', ')']).nth(1)).unwrap_or("no GPU")
    }

    /// In the order of the logs.
    pub fn groups(&self) -> Vec<&str> {
        let mut groups: Vec<_> = self.rows.iter().map(|row| row.group.as_str()).collect();
        groups.dedup();
        groups
    }
}
