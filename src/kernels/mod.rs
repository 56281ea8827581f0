//! GPU kernels in core-only Rust. The same source becomes PTX, serves `cpu/`, and runs in the tests' emulator.
//!
//! A kernel is a `#[repr(C)]` struct of parameters that implements [`Kernel`], and one line in `list.rs`. Each folder
//! is a family, and the files beside this one are shared by all. Three crates include this module, so it may name
//! only itself (through `super`), `core`, `libm`, `half` and `num_complex`. After any change, run `cargo xtask kernels`.

pub mod copy;
pub mod dense;
pub mod each;
pub mod elementary;
pub mod factor;
pub mod fft;
pub mod float;
pub mod gemm;
pub mod lanes;
pub mod level2;
mod list;
pub mod map;
pub mod number;
pub mod pointers;
pub mod reduce;
pub mod rng;
pub mod rotation;
pub mod scale;
pub mod solver;
pub mod sparse;
pub mod thread;

pub(crate) use list::with_kernel_list;
