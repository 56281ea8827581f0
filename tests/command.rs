//! The `syclone` command, on whatever devices are present.

use std::path::PathBuf;
use std::process::Command;

use syclone::{Device, DeviceInfo};

/// The exit code, and all that was printed.
fn syclone(arguments: &[&str], selector: &str) -> (i32, String) {
    let bundled = std::env::var_os("BUNDLE").map(|bundle| PathBuf::from(bundle).join("bin/syclone"));
    let mut command = Command::new(bundled.unwrap_or(env!("CARGO_BIN_EXE_syclone").into()));
    let output = command.args(arguments).env("SYCLONE_DEVICE", selector).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn parse(json: &str) -> Vec<(String, DeviceInfo)> {
    let listing: serde_json::Value = serde_json::from_str(json).unwrap();
    assert_eq!(listing["version"], 1);
    let entry = |entry: &serde_json::Value| {
        (entry["selector"].as_str().unwrap().into(), serde_json::from_value(entry.clone()).unwrap())
    };
    listing["devices"].as_array().unwrap().iter().map(entry).collect()
}

#[test]
fn devices_lists_selectors_that_work() {
    let ((code, table), listed) = (syclone(&["devices"], ""), parse(&syclone(&["devices", "--json"], "").1));
    assert_eq!((code, listed.len()), (0, Device::all().unwrap().len()));
    for ((selector, info), line) in listed.iter().zip(table.lines().skip(1)) {
        assert_eq!(Device::select_all(selector).unwrap()[0].name(), info.name);
        assert!(line.starts_with(selector) && line.contains(&info.name), "{line}");
    }
}

#[test]
fn version_1_of_the_listing_is_still_read() {
    let listed = parse(include_str!("devices-v1.json"));
    assert!(listed.iter().all(|(selector, info)| *selector == info.selector()));
    assert_eq!(listed[0].1.compute_capability, Some((9, 0)));
}

#[test]
fn doctor_accounts_for_every_library() {
    let (code, report) = syclone(&["doctor"], "host");
    assert!(code == 0 && report.contains("Programs will run on host"), "{report}");
    assert!(!report.contains("unreported error"), "{report}");
    for library in syclone::libraries() {
        let words = library.found.map_or(library.remedy.into(), |found| found.path.unwrap().display().to_string());
        assert!(report.contains(library.name) && report.contains(&words), "{report}");
    }
    let (code, report) = syclone(&["doctor"], "cuda:99");
    assert!(code == 1 && report.contains("cuda:99"), "{report}");
}

#[test]
fn check_passes_on_the_host_and_refuses_what_is_absent() {
    let (code, report) = syclone(&["check", " Host "], "");
    assert!(code == 0 && report.contains(" 0 failed"), "{report}");
    assert!(["blas", "solver", "fft", "rng"].iter().all(|domain| report.contains(domain)), "{report}");
    for absent in ["cuda:99", "cdua"] {
        let (code, report) = syclone(&["check", absent], "");
        assert!(code == 1 && report.contains(absent), "{report}");
    }
}
