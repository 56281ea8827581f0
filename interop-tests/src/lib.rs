//! Tests of syclone through its public API.

pub mod rig;
