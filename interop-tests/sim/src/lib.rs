//! A stand-in for libcuda, cuBLAS, cuSOLVER, cuFFT and cuRAND that computes on the host and checks its caller.
//!
//! Misuse that the real driver might let pass ends the process with a message and [`VIOLATION_EXIT_CODE`].
//! `docs/testing.md` lists what is checked and how to add a routine.
#![cfg(target_os = "linux")]

#[macro_use]
mod abi;
mod control;
mod driver;
mod machine;
mod memory;
mod order;
mod schedule;
mod vendor;

pub use control::{CONTROL_SYMBOL, ComputeMode, Config, Control, Fault, VIOLATION_EXIT_CODE};
