//! Puts the simulator where the loader will find it under NVIDIA's names.

use std::path::PathBuf;
use std::process::Command;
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

/// Cargo leaves the library beside tests and below binaries; a bundle keeps it beside the tests.
fn built_library() -> io::Result<PathBuf> {
    let executable = env::current_exe()?;
    let mut places = [format!("deps/{FILE}"), FILE.into()].map(|name| executable.with_file_name(name)).into_iter();
    places
        .find(|path| path.exists())
        .ok_or_else(|| io::Error::other(format!("no {FILE} near {}", executable.display())))
}

impl Folder {
    /// Makes `command` run under the simulator, for as long as the folder lives.
    pub fn install(command: &mut Command) -> io::Result<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("cuda-sim-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let folder = Self(env::temp_dir().join(name));
        fs::create_dir(&folder.0)?;
        std::os::unix::fs::symlink(built_library()?, folder.0.join(FILE))?;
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
