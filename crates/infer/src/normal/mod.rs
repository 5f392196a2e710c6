//! What all the approximations have in common: draws, their ELBO, and resampling.

mod laplace;
mod low_rank;
mod triangular;

use std::f64::consts::TAU;

use canfield_linalg::{add_scaled, dot};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

pub use self::laplace::Laplace;
pub use self::low_rank::LowRankNormal;
pub use self::triangular::TriangularNormal;
use crate::random::fill_standard_normal;
use crate::{Halt, Rng, SecondOrder};
use canfield_linalg::Moments;

/// A normal distribution, as a linear map `T` of standard normal variates.
pub trait Normal {
    /// Its mean.
    fn mean(&self) -> &[f64];

    /// Writes `T white`, and may destroy `white`.
    fn spread(&self, white: &mut [f64], offset: &mut [f64]);

    /// The log of the determinant of `T`.
    fn log_volume(&self) -> f64;

    /// Its log density at its mean.
    fn log_height(&self) -> f64 {
        -self.log_volume() - 0.5 * TAU.ln() * self.mean().len() as f64
    }

    /// Writes the draw that a seed stands for, and returns its log density less [`Normal::log_height`].
    /// So a draw can be kept as a seed. `white` is scratch of the same length.
    fn draw(&self, seed: u64, white: &mut [f64], position: &mut [f64]) -> f64 {
        fill_standard_normal(&mut Rng::seed_from_u64(seed), white);
        let log_kernel = -0.5 * dot(white, white);
        self.spread(white, position);
        add_scaled(position, 1.0, self.mean());
        log_kernel
    }
}

/// An estimate of the evidence lower bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Elbo {
    pub mean: f64,
    pub error: f64,
}

impl Elbo {
    /// Estimates with the same seeds share most of their noise, so they can be compared finely.
    ///
    /// Draws without a density are left out, as importance sampling leaves them out. If they are
    /// the most, the estimate is minus infinity.
    pub fn new(
        target: &mut dyn SecondOrder,
        normal: &dyn Normal,
        seeds: &[u64],
    ) -> Result<Self, Halt> {
        let (mut white, mut position) = (normal.mean().to_vec(), normal.mean().to_vec());
        let mut ratios = Moments::default();
        for &seed in seeds {
            let log_kernel = normal.draw(seed, &mut white, &mut position);
            let ratio = target.value(&position)? - log_kernel;
            if ratio.is_finite() {
                ratios.add(ratio);
            }
        }
        let share = ratios.count / seeds.len() as f64;
        let error = (ratios.variance() / ratios.count).abs().sqrt();
        let mean = ratios.mean() + share.ln() - normal.log_height();
        Ok(match share >= 0.5 && (mean - error).is_finite() {
            true => Self { mean, error },
            false => Self { mean: f64::NEG_INFINITY, error: 0.0 },
        })
    }

    /// What it is very likely to exceed. An exact fit has no noise, so by this measure a lucky
    /// estimate of a worse one seldom beats it.
    pub fn floor(self) -> f64 {
        self.mean - 2.0 * self.error
    }
}

/// Picks `count` indexes in proportion to weights that sum to one, in random order.
///
/// The picks are systematic, which adds less noise than independent ones would.
pub fn resample(weights: &[f64], count: usize, rng: &mut Rng) -> Vec<usize> {
    let (mut picks, mut reach) = (Vec::with_capacity(count), rng.random::<f64>());
    for (index, weight) in weights.iter().enumerate() {
        reach += weight * count as f64;
        picks.resize((reach as usize).min(count), index);
    }
    // Rounding can leave the sum a hair short.
    let heaviest = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b]));
    picks.resize(count, heaviest.unwrap_or(0));
    picks.shuffle(rng);
    picks
}
