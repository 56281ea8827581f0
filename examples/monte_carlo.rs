//! Prices a call option by Monte Carlo, with the samples spread over every GPU.
//!
//! One Philox stream is cut into blocks, and each device skips to the blocks that fall to it. So the samples are the
//! same however many devices there are.

use syclone::{Backend, Buffer, Device, Queue, Result, rng};

const SPOT: f64 = 100.0;
const STRIKE: f64 = 105.0;
const RATE: f64 = 0.03;
const VOLATILITY: f64 = 0.2;
const SEED: u64 = 2718;
const BLOCKS: usize = 16;
const BLOCK_LEN: usize = 1 << 18;

/// The sums of one block's payoffs and of their squares.
type Sums = [f64; 2];

/// Simulates every `step`th block from `first`.
fn simulate(device: &Device, first: usize, step: usize) -> Result<Vec<Sums>> {
    let queue = Queue::new(device)?;
    let price_in_a_year = rng::Lognormal::new(SPOT.ln() + RATE - VOLATILITY.powi(2) / 2.0, VOLATILITY)?;
    let block_outputs = (BLOCK_LEN * price_in_a_year.outputs_per_sample()) as u128;
    let mut engine = rng::Philox4x32x10::new(&queue, SEED)?;
    engine.skip_ahead(&queue, first as u128 * block_outputs)?;

    let mut prices = Buffer::<f64>::zeros(&queue, BLOCK_LEN)?;
    let block = |_| {
        rng::generate(&queue, &mut engine, price_in_a_year, &mut prices)?;
        engine.skip_ahead(&queue, (step - 1) as u128 * block_outputs)?;
        let payoffs = prices.to_vec(&queue)?.into_iter().map(|price| (price - STRIKE).max(0.0) * (-RATE).exp());
        Ok(payoffs.fold([0.0; 2], |[sum, squares], payoff| [sum + payoff, squares + payoff * payoff]))
    };
    (first..BLOCKS).step_by(step).map(block).collect()
}

/// The estimate and its standard error, from a thread for each of `workers`.
fn estimate(workers: &[Device]) -> Result<(f64, f64)> {
    let count = workers.len();
    let shares = std::thread::scope(|scope| {
        let start = |(index, device)| scope.spawn(move || simulate(device, index, count));
        let threads: Vec<_> = workers.iter().enumerate().map(start).collect();
        threads.into_iter().map(|thread| thread.join().expect("a worker panicked")).collect::<Result<Vec<_>>>()
    })?;
    // Adding the blocks in their own order keeps even the rounding independent of the devices.
    let samples = (BLOCKS * BLOCK_LEN) as f64;
    let mean_of =
        |which: usize| (0..BLOCKS).map(|block| shares[block % count][block / count][which]).sum::<f64>() / samples;
    Ok((mean_of(0), ((mean_of(1) - mean_of(0).powi(2)) / samples).sqrt()))
}

fn black_scholes() -> f64 {
    let normal_cdf = |x: f64| libm::erfc(-x / std::f64::consts::SQRT_2) / 2.0;
    let d = ((SPOT / STRIKE).ln() + RATE) / VOLATILITY + VOLATILITY / 2.0;
    SPOT * normal_cdf(d) - STRIKE * (-RATE).exp() * normal_cdf(d - VOLATILITY)
}

fn main() -> Result<()> {
    let mut devices: Vec<_> = Device::all()?.into_iter().filter(|device| device.backend() == Backend::Cuda).collect();
    if devices.is_empty() {
        devices.push(Device::preferred()?);
    }
    let (price, error) = estimate(&devices)?;
    println!("devices: {}", devices.iter().map(Device::to_string).collect::<Vec<_>>().join(", "));
    println!("estimate: {price:.4} ± {error:.4}; Black-Scholes gives {:.4}", black_scholes());
    assert!((price - black_scholes()).abs() < 4.0 * error, "the estimate is too far from the exact price");

    devices.extend([devices[0].clone(), Device::host()]);
    assert_eq!(estimate(&devices)?, (price, error), "the samples depend on the devices");
    println!("two more workers, one of them the host, gave the same bits");
    Ok(())
}
