//! `syclone devices`

use std::io::Write;
use std::process::ExitCode;

use syclone::{Device, DeviceInfo};

use crate::Outcome;

/// Rises when a field of the JSON changes its meaning or goes. New fields may appear without that.
const FORMAT_VERSION: u32 = 1;

#[derive(serde::Serialize)]
struct Listing<'a> {
    version: u32,
    devices: Vec<Entry<'a>>,
}

#[derive(serde::Serialize)]
struct Entry<'a> {
    selector: String,
    #[serde(flatten)]
    info: &'a DeviceInfo,
}

fn row(info: &DeviceInfo) -> [String; 7] {
    let or_dash = |text: &Option<String>| text.clone().unwrap_or_else(|| "-".into());
    let [kind, mode] = [format!("{:?}", info.kind), format!("{:?}", info.compute_mode)].map(|word| word.to_lowercase());
    let memory = format!("{:.1} GiB", info.memory as f64 / f64::from(1 << 30));
    [info.selector(), kind, info.name.clone(), memory, mode, or_dash(&info.pci_address), or_dash(&info.uuid)]
}

pub fn run(out: &mut impl Write, json: bool) -> Outcome {
    let devices = Device::all()?;
    let infos = devices.iter().map(Device::info);
    if json {
        let devices = infos.map(|info| Entry { selector: info.selector(), info }).collect();
        writeln!(out, "{}", serde_json::to_string_pretty(&Listing { version: FORMAT_VERSION, devices })?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let heading = ["SELECTOR", "KIND", "NAME", "MEMORY", "MODE", "PCI", "UUID"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(infos.map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}  ", width(column)));
        writeln!(out, "{}", cells.collect::<String>().trim_end())?;
    }
    Ok(ExitCode::SUCCESS)
}
