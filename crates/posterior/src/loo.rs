//! Leave-one-out cross-validation by Pareto-smoothed importance sampling, after Vehtari, Gelman and
//! Gabry (2017).

use canfield_linalg::{add_scaled, dot};
use rayon::prelude::*;

use crate::mixing::{Centred, greatest, mean, sum_over, variance};
use crate::summary::split;
use crate::{Draws, Psis};

/// So many columns are copied out of the rows at once, which then stay in the cache.
const NEIGHBOURS: usize = 12;

/// Products this small may have lost digits, and are worked out from their logs.
const NEAR_UNDERFLOW: f64 = 1e-250;

/// How well a model predicts each observation when it is fitted to the others.
#[derive(Clone, Debug, PartialEq)]
pub struct Loo {
    /// One for each observation.
    pub points: Vec<LooPoint>,
    /// An estimate whose [`LooPoint::k`] is above this is unreliable.
    pub threshold: f64,
}

/// The estimates for one observation that is left out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LooPoint {
    /// The column of its log likelihood.
    pub column: usize,
    /// Its log predictive density.
    pub elpd: f64,
    /// The Monte Carlo standard error of `elpd`.
    pub mcse: f64,
    /// Its part of the effective number of parameters.
    pub p: f64,
    /// The Pareto shape of its importance ratios, which grows with its influence on the fit.
    pub k: f64,
    /// The effective number of draws behind `elpd`.
    pub ess: f64,
}

/// A sum over observations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Total {
    /// The sum.
    pub value: f64,
    /// Its standard error, from the spread of its terms.
    pub se: f64,
}

impl Loo {
    /// Each column holds the finite log likelihood of one observation.
    pub fn new(draws: &Draws, columns: &[usize]) -> Self {
        let of_block = |columns: &[usize]| {
            let block = draws.select(columns);
            let point = |(at, &column)| LooPoint { column, ..leave_out(&block, at) };
            columns.iter().enumerate().map(point).collect::<Vec<_>>()
        };
        let points = || columns.par_chunks(NEIGHBOURS).flat_map_iter(of_block).collect();
        Self {
            points: crate::in_parallel(points),
            threshold: Psis::threshold(draws.chains() * draws.length()),
        }
    }

    /// The expected log predictive density. Higher is better.
    pub fn elpd(&self) -> Total {
        Total::of(self.points.iter().map(|point| point.elpd))
    }

    /// The effective number of parameters.
    pub fn p(&self) -> Total {
        Total::of(self.points.iter().map(|point| point.p))
    }

    /// The Monte Carlo standard error of [`Loo::elpd`], which is NaN if any point is unreliable.
    pub fn mcse(&self) -> f64 {
        let variance: f64 = self.points.iter().map(|point| point.mcse.powi(2)).sum();
        if self.unreliable().is_empty() { variance.sqrt() } else { f64::NAN }
    }

    /// The points above the threshold, worst first.
    pub fn unreliable(&self) -> Vec<&LooPoint> {
        let mut points: Vec<_> = self.points.iter().filter(|at| at.k > self.threshold).collect();
        points.sort_by(|a, b| b.k.total_cmp(&a.k));
        points
    }

    /// This model's ELPD less another's. None unless they have the same number of observations.
    pub fn difference(&self, other: &Self) -> Option<Total> {
        let differences = self.points.iter().zip(&other.points).map(|(a, b)| a.elpd - b.elpd);
        (self.points.len() == other.points.len()).then(|| Total::of(differences))
    }
}

impl Total {
    fn of(terms: impl Iterator<Item = f64>) -> Self {
        let terms: Vec<_> = terms.collect();
        Self { value: terms.iter().sum(), se: (terms.len() as f64 * variance(&terms)).sqrt() }
    }
}

fn leave_out(draws: &Draws, column: usize) -> LooPoint {
    let (log_likelihood, half) = (split(draws, column), draws.length() / 2);
    let (shift, likelihood) = exponentials(log_likelihood.clone());
    // A constant has no effective sample size, and R's loo then takes the draws as independent.
    let efficiency = Centred::new(likelihood[..2 * half * draws.chains()].to_vec(), half)
        .map(|chains| chains.ess() / likelihood.len() as f64)
        .filter(|efficiency| efficiency.is_finite())
        .unwrap_or(1.0);
    let log_ratios: Vec<_> = log_likelihood.iter().map(|value| -value).collect();
    let psis = Psis::new(&log_ratios, efficiency);
    let weighted = psis.weights.iter().zip(&likelihood).map(|(a, b)| a * b);
    let (mut scale, mut terms): (_, Vec<_>) = (shift, weighted.collect());
    if greatest(&terms) < NEAR_UNDERFLOW {
        let weighted = psis.log_weights.iter().zip(&log_likelihood).map(|(a, b)| a + b);
        (scale, terms) = exponentials(weighted.collect());
    }
    let sum = sum_over(&terms, |term| term);
    let elpd = scale + sum.ln();
    // The variance of the weighted mean over its square, in a form that cannot overflow.
    let mut deviations = psis.weights.clone();
    add_scaled(&mut deviations, -1.0 / sum, &terms);
    let spread = dot(&deviations, &deviations);
    LooPoint {
        column,
        elpd,
        mcse: (spread / efficiency).ln_1p().sqrt(),
        p: shift + mean(&likelihood).ln() - elpd,
        k: psis.k,
        ess: efficiency * psis.effective_draws(),
    }
}

/// The largest of some logs, and the exponentials of all of them less that one.
fn exponentials(mut logs: Vec<f64>) -> (f64, Vec<f64>) {
    let largest = greatest(&logs);
    logs.iter_mut().for_each(|log| *log = (*log - largest).exp());
    (largest, logs)
}

#[cfg(test)]
mod tests {
    use super::{Draws, Loo};

    /// Too few draws are smoothed, so the estimate is the harmonic mean of the likelihoods.
    #[test]
    fn likelihoods_may_differ_by_more_than_a_real_holds() {
        for least in [-3.0, -600.0, -5000.0_f64] {
            let draws = Draws::new(vec![String::new()], vec![vec![-1.0, least, -2.0, least]]);
            let exact = least - ((2.0 + (1.0 + least).exp() + (2.0 + least).exp()) / 4.0).ln();
            assert!((Loo::new(&draws, &[0]).points[0].elpd - exact).abs() < 1e-11);
        }
    }
}
