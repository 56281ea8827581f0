//! Puts the simulator where the loader will find it under NVIDIA's names.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, io};

use cuda_sim::{CONTROL_SYMBOL, Config, Control};

/// Tells a child where its simulator is installed.
const FOLDER: &str = "CUDA_SIM_FOLDER";
const FILE: &str = "libcuda_sim.so";
const SIMULATED: [&str; 5] = ["cuda", "cublas", "cusolver", "cufft", "curand"];
/// Hidden from the product, because the real ones would call the simulated driver.
const HIDDEN: [&str; 3] = ["cublasLt", "cusparse", "nvrtc"];

/// A temporary folder that holds the simulator under every name.
pub struct Folder(PathBuf);

fn names(library: &str) -> impl Iterator<Item = String> {
    ["", ".1", ".10", ".11", ".12", ".13"].into_iter().map(move |version| format!("lib{library}.so{version}"))
}

/// Cargo does not tell a test where a dependency's shared library is, so we ask it to build one.
fn build_library() -> io::Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).stderr(Stdio::inherit());
    cargo.args(["build", "--quiet", "--package=cuda-sim", "--message-format=json-render-diagnostics"]);
    cargo.args(cfg!(feature = "reference").then_some("--features=reference"));
    let messages = cargo.args((!cfg!(debug_assertions)).then_some("--release")).output()?.stdout;
    for message in serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>() {
        if let Some(file) = message?["filenames"][0].as_str().filter(|file| file.ends_with(FILE)) {
            return Ok(file.into());
        }
    }
    Err(io::Error::other(format!("cargo built no {FILE}")))
}

fn library() -> io::Result<&'static PathBuf> {
    static LIBRARY: LazyLock<io::Result<PathBuf>> =
        LazyLock::new(|| env::var_os("CUDA_SIM_LIBRARY").map_or_else(build_library, std::path::absolute));
    LIBRARY.as_ref().map_err(io::Error::other)
}

impl Folder {
    /// Makes `command` run under the simulator, for as long as the folder lives.
    pub fn install(command: &mut Command) -> io::Result<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("cuda-sim-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let folder = Self(env::temp_dir().join(name));
        fs::create_dir(&folder.0)?;
        std::os::unix::fs::symlink(library()?, folder.0.join(FILE))?;
        for name in SIMULATED.into_iter().flat_map(names) {
            std::os::unix::fs::symlink(FILE, folder.0.join(name))?;
        }
        // The loader stops at an empty file, where it would look past a missing one.
        HIDDEN.into_iter().flat_map(names).try_for_each(|name| fs::write(folder.0.join(name), ""))?;
        let inherited = env::var_os("LD_LIBRARY_PATH");
        let path = [folder.0.clone()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
        command.env("LD_LIBRARY_PATH", env::join_paths(path).map_err(io::Error::other)?);
        command.env(FOLDER, &folder.0);
        // NVIDIA's OpenCL would call the simulated driver.
        super::hide_opencl(command);
        // These would hide simulated devices, or lead the product to a real library.
        for name in ["CUDA_VISIBLE_DEVICES", "CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"] {
            command.env_remove(name);
        }
        Ok(folder)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Whether this process runs under the simulator.
pub fn is_installed() -> bool {
    env::var_os(FOLDER).is_some()
}

fn installed(name: &str) -> PathBuf {
    PathBuf::from(env::var_os(FOLDER).expect("this case runs only under the simulator")).join(name)
}

/// Replaces a link, leaving the file behind it alone.
fn replace(name: &str, contents: &[u8]) {
    fs::remove_file(installed(name)).and_then(|()| fs::write(installed(name), contents)).expect(name);
}

/// Makes a library, such as `"cufft"`, fail to load. Call it before [`attach`].
pub fn remove_library(library: &str) {
    names(library).for_each(|name| replace(&name, b""));
}

/// Takes a function out of the simulator, by renaming it in a copy. Call it before [`attach`].
pub fn remove_symbol(symbol: &str) {
    let mut bytes = fs::read(installed(FILE)).expect(FILE);
    // The dynamic string table comes before any other mention.
    let name = format!("\0{symbol}\0");
    let place = bytes.windows(name.len()).position(|window| window == name.as_bytes()).expect(symbol);
    bytes[place + 1] = b'_';
    replace(FILE, &bytes);
}

/// Loads the simulator and sets it up. Call it before the first CUDA call.
pub fn attach(config: Config) -> &'static dyn Control {
    // SAFETY: the library is the one built with `cuda_sim`'s rlib, the symbol has this type, and it is never unloaded.
    let control = unsafe {
        let library = std::mem::ManuallyDrop::new(libloading::Library::new(installed(FILE)).expect(FILE));
        **library.get::<*const &'static dyn Control>(CONTROL_SYMBOL).expect(CONTROL_SYMBOL)
    };
    control.configure(config);
    control
}
