//! Writes the table of which back end runs what, from the routes that the conformance suite took.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// Rewrites docs/support.md
#[derive(clap::Args)]
pub struct Options {
    /// The files that runs of the conformance suite wrote to SYCLONE_TEST_ROUTES, on CUDA and on the host
    #[arg(required = true)]
    routes: Vec<PathBuf>,
}

const BACK_ENDS: [&str; 2] = ["cuda", "host"];
const ROUTES: [&str; 3] = ["Native", "Composed", "Host"];

const HEAD: &str = "\
# What runs where

Every routine gives its result on every device, by one of three [routes](concepts.md#routes-and-tracing). The table has the route
that each took most often in the conformance suite, over all its types, layouts and sizes. A dash means that the suite does not
run the operation there. [OpenCL](opencl.md#what-runs-where) has its own table, since its route depends on the operands.
`cargo xtask support` writes this page: see [Testing](testing.md#generated-pages).

| CUDA | Host | Operations |
|---|---|---|
";

fn describe(counts: [u64; 3]) -> String {
    let Some(usual) = (0..3).filter(|&route| counts[route] > 0).max_by_key(|&route| counts[route]) else {
        return "–".into();
    };
    let exception = if usual != 2 && counts[2] > 0 { "; some forms on the host" } else { "" };
    format!("{}{exception}", ["Native", "Composed", "On the host"][usual])
}

pub fn run(options: Options) -> Result<()> {
    let mut counts: BTreeMap<String, [[u64; 3]; 2]> = BTreeMap::new();
    for path in &options.routes {
        for line in std::fs::read_to_string(path).with_context(|| format!("{} cannot be read", path.display()))?.lines()
        {
            let [operation, device, route, count] = line.split('\t').collect::<Vec<_>>()[..] else {
                bail!("{}: `{line}` is not an operation, a device, a route and a count", path.display());
            };
            let Some(back_end) = BACK_ENDS.iter().position(|name| device.starts_with(name)) else { continue };
            let route = ROUTES.iter().position(|&name| name == route).context("an unknown route")?;
            counts.entry(operation.into()).or_default()[back_end][route] += count.parse::<u64>()?;
        }
    }
    let mut rows: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (operation, counts) in counts {
        rows.entry(counts.map(describe).join(" | ")).or_default().push(format!("`{operation}`"));
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|row| std::cmp::Reverse(row.1.len()));
    let rows: String = rows.iter().map(|(routes, names)| format!("| {routes} | {} |\n", names.join(", "))).collect();
    Ok(std::fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/support.md"), format!("{HEAD}{rows}"))?)
}
