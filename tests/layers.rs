//! Imports point down the list of layers, and back ends never import one another.

use std::path::{Path, PathBuf};

/// From the top down. Any other folder is public API, and so above them all.
const LAYERS: [&str; 9] = ["view", "lower", "runtime", "backend", "cpu", "op", "kernels", "scalar", "error"];
const BACK_ENDS: [&str; 3] = ["cuda", "opencl", "host"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The word after each `prefix` in `code`.
fn named_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(prefix).skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next())
}

#[test]
fn imports_point_down() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let depth = |name: &str| LAYERS.iter().position(|&layer| layer == name);
    let mut faults = Vec::new();
    for file in sources(&root) {
        let text = std::fs::read_to_string(&file).unwrap();
        let code: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let parts: Vec<&str> = path.iter().filter_map(|part| part.to_str()).collect();
        let modules = named_after(&code, "crate::").filter(|name| root.join(name).is_dir() || depth(name).is_some());
        let upward = modules.filter(|name| depth(name) < depth(parts[0]));
        let is_back_end = parts[0] == "backend" && BACK_ENDS.contains(&parts[1]);
        let sideways =
            named_after(&code, "backend::").filter(|name| is_back_end && BACK_ENDS.contains(name) && *name != parts[1]);
        faults.extend(upward.chain(sideways).map(|name| format!("{} imports {name}", path.display())));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
