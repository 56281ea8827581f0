//! The search for NVIDIA's libraries.

use std::path::{Path, PathBuf};

use interop_tests::rig::{isolated, simulator};
use syclone::{ErrorKind, FoundLibrary, Result};

use crate::{fails, set_variable};

fn cufft() -> Result<FoundLibrary> {
    syclone::libraries().into_iter().find(|library| library.name == "cuFFT").unwrap().found
}

pub fn each_prefix_is_searched() {
    let installed = PathBuf::from(std::env::var_os("CUDA_SIM_FOLDER").unwrap());
    let prefix = installed.join("toolkit");
    for folder in ["lib", "lib64"] {
        std::fs::create_dir_all(prefix.join(folder).join(folder)).unwrap();
        // A copy, because the loader would take a link for the simulator that is loaded already.
        std::fs::copy(installed.join("libcuda_sim.so"), prefix.join(folder).join(folder).join("libcufft.so.11"))
            .unwrap();
    }
    let is_found_in = |folder: &Path| assert!(cufft().unwrap().path.unwrap().starts_with(folder));
    simulator::remove_library("cufft");
    isolated(|| fails(cufft(), ErrorKind::MissingLibrary, "CUDA_HOME")).unwrap();
    for (variable, folder) in [("CUDA_PATH", "lib64"), ("CUDA_HOME", "lib64"), ("CONDA_PREFIX", "lib")] {
        let outcome = isolated(|| {
            set_variable(variable, prefix.join(folder).to_str().unwrap());
            is_found_in(&prefix.join(folder));
        });
        outcome.unwrap();
    }
}
