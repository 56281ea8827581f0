//! `syclone doctor`

use std::io::Write;
use std::process::ExitCode;

use syclone::{Backend, Device, LibraryReport};

use crate::Outcome;

fn describe(out: &mut impl Write, library: &LibraryReport) -> std::io::Result<()> {
    match &library.found {
        Ok(found) => {
            let version = found.version.as_deref().unwrap_or("version unknown");
            let path = found.path.as_ref().map_or("an unknown file".into(), |path| path.display().to_string());
            writeln!(out, "  found    {} ({version}) in {path}", library.name)
        }
        Err(error) => {
            writeln!(out, "  MISSING  {}, needed for {}", library.name, library.needed_for)?;
            writeln!(out, "           cause: {error}\n           to mend: {}", library.remedy)
        }
    }
}

pub fn run(out: &mut impl Write) -> Outcome {
    writeln!(out, "syclone {}", env!("CARGO_PKG_VERSION"))?;
    let libraries = syclone::libraries();
    for &backend in Backend::ALL {
        writeln!(out, "\n{backend}")?;
        libraries.iter().filter(|library| library.backend == backend).try_for_each(|library| describe(out, library))?;
        if backend == Backend::OpenCl && cfg!(feature = "opencl") {
            writeln!(out, "  note     CLBlast's routines run on the device, and all other arithmetic on the host")?;
        }
        match Device::select_all(backend.name()) {
            Ok(devices) => devices.iter().try_for_each(|device| writeln!(out, "  device   {device}"))?,
            // The driver is a back end's first library, and its absence has been explained.
            Err(_)
                if libraries
                    .iter()
                    .find(|library| library.backend == backend)
                    .is_some_and(|driver| driver.found.is_err()) => {}
            Err(error) => writeln!(out, "  {error}")?,
        }
    }
    let preferred = Device::preferred().map_err(|error| format!("programs will find no device: {error}"))?;
    writeln!(out, "\nPrograms will run on {preferred}. `syclone check` tests it.")?;
    Ok(ExitCode::SUCCESS)
}
