//! Fills in the figures of the documentation from the logs of a bundle's run.
//!
//! A page asks for figures with a comment, and everything from there to the next `<!-- end -->` is rewritten. The
//! comment's first word is one of the kinds in `blocks`, and its other lines are patterns for `GROUP: WORK`.

mod blocks;
mod log;
mod plot;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use log::Log;
use regex_lite::Regex;

const PAGES: [&str; 2] = ["docs/performance.md", "README.md"];
const PLOT: &str = "docs/performance.svg";

/// Rewrites the tables of docs/performance.md and README.md, and the plot
#[derive(clap::Args)]
pub struct Options {
    /// The output of `run.sh bench` and of `run.sh test cold_start`. A group in a later log replaces an earlier one
    #[arg(required = true)]
    logs: Vec<PathBuf>,
}

fn fill(page: &str, log: &Log) -> Result<String> {
    let (mut filled, mut done) = (String::new(), 0);
    for block in Regex::new(r"(?ms)^(<!-- (\w+)(.*?)-->\n).*?^<!-- end -->$")?.captures_iter(page) {
        let (whole, [request, kind, lines]) = (block.get(0).context("a match")?, block.extract().1);
        let lines: Vec<_> = lines.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let figures = blocks::render(kind, &lines, log)?;
        filled += &format!("{}{request}\n{figures}\n<!-- end -->", &page[done..whole.start()]);
        done = whole.end();
    }
    Ok(filled + &page[done..])
}

pub fn run(options: Options) -> Result<()> {
    let mut log = Log::default();
    for path in &options.logs {
        log.read(&std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?);
    }
    ensure!(!log.rows.is_empty(), "the logs hold no benchmark's rows");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for page in PAGES.map(|page| root.join(page)) {
        std::fs::write(&page, fill(&std::fs::read_to_string(&page)?, &log)?)?;
    }
    plot::draw(&root.join(PLOT), &log)?;
    println!(
        "{} rows, of which {} fall short",
        log.rows.len(),
        log.rows.iter().filter(|row| row.falls_short()).count()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "GPU: cuda:0 (Card)\r
## gpu/a (0.1 s)
| Work | syclone | Peer | Its time | Speed-up | Target |
|---|---|---|---|---|---|
| fast | 1.00 µs | cuBLAS | 3.00 µs | 3.00 | 2.00 |
| late | 2.00 µs | cuBLAS | 3.00 µs | 1.50 | 2.00 MISSED |
| slow | 4.00 ms | cuBLAS | 2.00 ms | 0.50 |  |
## peers
| fast | CuPy | 500.0 ns |
| renamed | CuPy | 1.00 µs |
";

    fn filled(request: &str, logs: &[&str]) -> String {
        let mut log = Log::default();
        logs.iter().for_each(|text| log.read(text));
        let page = fill(&format!("before\n<!-- {request} -->\nstale\n<!-- end -->\nafter\n"), &log).unwrap();
        assert_eq!(fill(&page, &log).unwrap(), page);
        assert!(page.starts_with("before\n<!-- ") && page.ends_with("-->\nafter\n") && !page.contains("stale"));
        page
    }

    #[test]
    fn blocks_show_what_they_ask_for() {
        let rows = filled("rows\ngpu/a: late\ngpu/a: gone", &[LOG]);
        assert!(rows.contains("| late | 2.00 µs | cuBLAS | 3.00 µs | 1.50 | 2.00 missed |") && !rows.contains("fast"));
        assert!(filled("ranges\nA ; B\nall ; gpu/a: .*", &[LOG]).contains("| all | 0.50 to 3.00 |"));
        assert!(filled("peers\n.*", &[LOG]).contains("| fast | 1.00 µs | 3.00 |  |  | 0.50 |  |"));
        assert!(filled("lines\nGPU: .*", &[LOG]).contains("- GPU: cuda:0 (Card)\n"));
    }

    #[test]
    fn every_shortfall_is_listed() {
        let expected = "| `gpu/a` | 3 of 4 | slow (0.50); fast (0.50 of CuPy); late (1.50) |";
        assert!(filled("shortfalls", &[LOG]).contains(expected));
    }

    #[test]
    fn a_later_log_replaces_a_group() {
        let rerun = "## gpu/a (0.1 s)\n| late | 1.00 µs | cuBLAS | 3.00 µs | 3.00 | 2.00 |";
        assert!(filled("ranges\nA ; B\nall ; .*", &[LOG, rerun]).contains("| all | 3.00 |"));
    }

    #[test]
    fn the_pages_ask_only_for_blocks_that_exist() {
        for page in PAGES {
            let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(page)).unwrap();
            assert_ne!(fill(&page, &Log::default()).unwrap(), page);
        }
    }
}
