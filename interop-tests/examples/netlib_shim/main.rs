//! A stand-in for `libblas.so.3` that calls syclone's public API, for Netlib's own testers: see `cargo xtask netlib`.

#![allow(clippy::missing_safety_doc, reason = "each export has the contract of the BLAS routine of its name")]

mod abi;
mod level1;
mod level2;
mod level3;
mod stage;

/// The CBLAS testers link against this variable of the reference library, for their error handler.
#[unsafe(export_name = "RowMajorStrg")]
static mut ROW_MAJOR: i32 = 0;
