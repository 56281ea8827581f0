//! Two wave packets collide in a harmonic trap: the 2-D Schrödinger equation by the split-step Fourier method.
//!
//! Usage: `spectral [FILE.png]`. The field stays on the device, and each step is one launch of a graph. The picture
//! shows the interference as the packets cross, and the run ends by checking the field against the exact solution.

use std::error::Error;
use std::f64::consts::{FRAC_PI_2, TAU};
use std::fs::File;
use std::path::{Path, PathBuf};

use syclone::{Buffer, Complex, Device, Graph, Queue, Result, fft, vm};

type C64 = Complex<f64>;

const N: usize = 192;
const WIDTH: f64 = 18.0;
const STEPS: usize = 100;
/// A quarter of the trap's period, which brings both packets to its centre.
const TIME: f64 = FRAC_PI_2;
/// The packets start at this point and at its opposite.
const START: [f64; 2] = [4.0, 2.0];

fn position(index: usize) -> f64 {
    (index as f64 / N as f64 - 0.5) * WIDTH
}

fn wavenumber(index: usize) -> f64 {
    (if index < N / 2 { index as f64 } else { index as f64 - N as f64 }) * TAU / WIDTH
}

/// The exact field: each packet is a coherent state, which keeps its shape and follows the classical orbit.
fn exact(time: f64) -> Vec<C64> {
    let packet = |x: f64, start: f64| {
        let (centre, momentum) = (start * time.cos(), -start * time.sin());
        C64::new(-(x - centre).powi(2) / 2.0, momentum * (x - centre / 2.0) - time / 2.0).exp()
    };
    let field = |x, y| [1.0, -1.0].iter().map(|side| packet(x, side * START[0]) * packet(y, side * START[1])).sum();
    (0..N * N).map(|index| field(position(index % N), position(index / N))).collect()
}

/// `exp(-i time (x^2 + y^2) / 2)` at each point, where `coordinate` gives `x` and `y`.
fn phases(queue: &Queue, coordinate: fn(usize) -> f64, time: f64) -> Result<Buffer<C64>> {
    let phase = |index: usize| C64::cis(-time * (coordinate(index % N).powi(2) + coordinate(index / N).powi(2)) / 2.0);
    Buffer::from_slice(queue, &(0..N * N).map(phase).collect::<Vec<_>>())
}

fn write_png(path: &Path, field: &[C64]) -> Result<(), Box<dyn Error>> {
    let peak = field.iter().map(|value| value.norm()).fold(0.0, f64::max);
    let colour = |value: &C64| [1.6, 0.9, 0.5].map(|power| (255.0 * (value.norm() / peak).powf(power)) as u8);
    let file = File::create(path).map_err(|error| format!("cannot create {}: {error}", path.display()))?;
    let mut encoder = png::Encoder::new(file, N as u32, N as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&field.iter().flat_map(colour).collect::<Vec<_>>())?;
    Ok(writer.finish()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).map_or_else(|| std::env::temp_dir().join("spectral.png"), PathBuf::from);
    let device = Device::preferred()?;
    let queue = Queue::new(&device)?;

    let plan = fft::complex::<f64>([N, N]).normalization(fft::Normalization::Backward).plan(&device)?;
    let dt = TIME / STEPS as f64;
    let (half_potential, kinetic) = (phases(&queue, position, dt / 2.0)?, phases(&queue, wavenumber, dt)?);
    let mut field = Buffer::from_slice(&queue, &exact(0.0))?;

    let step = Graph::record(&queue, |queue| {
        vm::mul(queue, &half_potential, vm::InPlace, &mut field)?;
        plan.forward_in_place(queue, &mut field)?;
        vm::mul(queue, &kinetic, vm::InPlace, &mut field)?;
        plan.backward_in_place(queue, &mut field)?;
        vm::mul(queue, &half_potential, vm::InPlace, &mut field)
    })?;
    (0..STEPS).try_for_each(|_| step.launch(&queue))?;

    let field = field.to_vec(&queue)?;
    write_png(&path, &field)?;
    let error = field.iter().zip(exact(TIME)).map(|(ours, exact)| (ours - exact).norm()).fold(0.0, f64::max);
    println!("{device}: {STEPS} steps on {N} x {N} points; largest error {error:.1e}; wrote {}", path.display());
    // The splitting's error is of second order in the step.
    assert!(error < 10.0 * dt * dt, "the field is too far from the exact solution");
    Ok(())
}
