//! Random engines and distributions, for every back end.
//!
//! Each sample takes a fixed number of engine outputs, so it depends only on its place in the stream. That is what
//! makes a draw the same however it is split among calls, threads and devices.

mod draw;
mod engine;
mod law;
mod math;
mod mcg;
mod mrg;
mod paired;
mod philox;

pub use draw::{Draw, Skip, Stream};
pub use engine::{Engine, Word};
pub use law::{Bernoulli, Bits, Exponential, Law, Normal, Uniform};
pub use mcg::{Mcg31, Mcg59};
pub use mrg::Mrg32k3a;
pub use paired::{Method, Paired};
pub use philox::Philox;
