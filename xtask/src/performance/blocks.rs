//! The kinds of block that a page can ask for.

use anyhow::{Result, bail};
use regex_lite::Regex;

use super::log::{Log, Row};

/// The peers that have a column of their own. Any other is the vendor.
const PEERS: [&str; 4] = ["cudarc", "PyTorch", "CuPy", "MAGMA"];

fn table(heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows = rows.into_iter().map(|cells| format!("| {} |\n", cells.join(" | ")));
    format!("| {} |\n|{}\n{}", heading.join(" | "), "---|".repeat(heading.len()), rows.collect::<String>())
}

/// The items whose whole text matches. Rows come and go, so finding none is only worth a warning.
fn matching<'a, T>(pattern: &str, items: &'a [T], text: impl Fn(&T) -> String) -> Result<Vec<&'a T>> {
    let whole = Regex::new(&format!("^(?:{pattern})$"))?;
    let found: Vec<_> = items.iter().filter(|item| whole.is_match(&text(item))).collect();
    if found.is_empty() {
        eprintln!("warning: nothing in the logs matches `{pattern}`");
    }
    Ok(found)
}

fn select<'a>(patterns: &[&str], rows: &'a [Row]) -> Result<Vec<&'a Row>> {
    let found = patterns.iter().map(|pattern| matching(pattern, rows, |row| format!("{}: {}", row.group, row.work)));
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

/// The rows as the benchmarks print them.
fn rows(patterns: &[&str], log: &Log) -> Result<String> {
    let cells = |row: &Row| {
        let Row { work, ours, peer, theirs, speed_up, target, .. } = row.clone();
        vec![work, ours, peer, theirs, format!("{speed_up:.2}"), target]
    };
    let heading = ["Work", "syclone", "Peer", "Its time", "Speed-up", "Target"];
    Ok(table(&heading, select(patterns, &log.rows)?.into_iter().map(cells)))
}

/// The lowest and the highest speed-up. After a line of headings, each is `LABEL ; PATTERN ; PATTERN ...`.
/// The word `CARD` stands for the GPU's name.
fn ranges(lines: &[&str], log: &Log) -> Result<String> {
    let lines: Vec<Vec<_>> = lines.iter().map(|line| line.split(" ; ").collect()).collect();
    let Some((heading, lines)) = lines.split_first() else { bail!("a block of ranges starts with its headings") };
    let range = |pattern: &&str| {
        let found = select(&[pattern], &log.rows)?;
        let speed_ups = found.iter().filter(|row| !PEERS.contains(&&*row.peer)).map(|row| row.speed_up);
        let ends = [speed_ups.clone().reduce(f64::min), speed_ups.reduce(f64::max)];
        let mut ends: Vec<_> = ends.into_iter().flatten().map(|end| format!("{end:.2}")).collect();
        ends.dedup();
        Ok(if ends.is_empty() { "not measured".into() } else { ends.join(" to ") })
    };
    let cells = |line: &Vec<&str>| [Ok(line[0].into())].into_iter().chain(line[1..].iter().map(range)).collect();
    Ok(table(heading, lines.iter().map(cells).collect::<Result<Vec<_>>>()?))
}

/// Our speed-up over each peer, for the work that has a peer besides the vendor.
fn peers(patterns: &[&str], log: &Log) -> Result<String> {
    let all = log.with_peers();
    let column = |row: &Row| PEERS.iter().position(|peer| *peer == row.peer).map_or(0, |index| index + 1);
    let cells = |first: &Row| {
        let mut speed_ups = vec![String::new(); 1 + PEERS.len()];
        for row in all.iter().filter(|row| (&row.group, &row.work) == (&first.group, &first.work)) {
            speed_ups[column(row)] = format!("{:.2}", row.speed_up);
        }
        let has_peer = speed_ups[1..].iter().any(|cell| !cell.is_empty());
        (has_peer && column(first) == 0).then(|| [vec![first.work.clone(), first.ours.clone()], speed_ups].concat())
    };
    let heading = [&["Work", "syclone", "The vendor"][..], &PEERS].concat();
    Ok(table(&heading, select(patterns, &log.rows)?.into_iter().filter_map(cells)))
}

/// Every row that misses its target or is over 10% slower than its peer, worst first.
fn shortfalls(log: &Log) -> String {
    let all = log.with_peers();
    let cells = |group: &str| {
        let rows = all.iter().filter(|row| row.group == group);
        let mut short: Vec<_> = rows.clone().filter(|row| row.falls_short()).collect();
        short.sort_by(|a, b| a.speed_up.total_cmp(&b.speed_up));
        let describe = |row: &&Row| {
            let peer = if PEERS.contains(&&*row.peer) { format!(" of {}", row.peer) } else { String::new() };
            format!("{} ({:.2}{peer})", row.work, row.speed_up)
        };
        let list: Vec<_> = short.iter().map(describe).collect();
        (!list.is_empty())
            .then(|| vec![format!("`{group}`"), format!("{} of {}", list.len(), rows.count()), list.join("; ")])
    };
    table(&["Group", "Rows", "Work (speed-up)"], log.groups().into_iter().filter_map(cells))
}

/// The last line of the logs that matches each pattern.
fn lines(patterns: &[&str], log: &Log) -> Result<String> {
    let last =
        |pattern: &&str| Ok(matching(pattern, &log.lines, String::clone)?.last().map(|line| format!("- {line}\n")));
    Ok(patterns.iter().map(last).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

pub fn render(kind: &str, request: &[&str], log: &Log) -> Result<String> {
    match kind {
        "rows" => rows(request, log),
        "ranges" => Ok(ranges(request, log)?.replace("CARD", log.card())),
        "peers" => peers(request, log),
        "shortfalls" => Ok(shortfalls(log)),
        "lines" => lines(request, log),
        _ => bail!("there is no kind of block called `{kind}`"),
    }
}
