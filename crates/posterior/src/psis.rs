//! Pareto-smoothed importance sampling, after Vehtari, Simpson, Gelman, Yao and Gabry (2024), with
//! the constants of R's `loo::psis`.

use canfield_linalg::{dot, log_product};

use crate::mixing::{greatest, sum_over};

/// A shorter tail is left as it is.
const SHORTEST_TAIL: usize = 5;

/// Importance weights whose largest values were replaced by the quantiles of a fitted tail.
#[derive(Clone, Debug, PartialEq)]
pub struct Psis {
    /// The weights, which sum to one. All are NaN if no ratio was finite.
    pub weights: Vec<f64>,
    /// Their logs, which do not underflow.
    pub log_weights: Vec<f64>,
    /// The shape of the generalised Pareto distribution of the largest ratios. It is infinite if
    /// they are too few or all equal.
    pub k: f64,
}

impl Psis {
    /// Smooths importance ratios, given as logs. One that is not finite gets no weight.
    ///
    /// `efficiency` is the effective number of draws for each actual one: 1 if they are independent.
    pub fn new(log_ratios: &[f64], efficiency: f64) -> Self {
        let usable = |ratio: f64| if ratio.is_finite() { ratio } else { f64::NEG_INFINITY };
        let mut log_weights: Vec<_> = log_ratios.iter().copied().map(usable).collect();
        let largest = greatest(&log_weights);
        log_weights.iter_mut().for_each(|weight| *weight -= largest);
        let count = log_ratios.len() as f64;
        let tail = (0.2 * count).min(3.0 * (count / efficiency).sqrt()).ceil() as usize;
        let k = smooth_tail(&mut log_weights, tail).unwrap_or(f64::INFINITY);
        let mut weights: Vec<_> = log_weights.iter().map(|weight| weight.exp()).collect();
        let total = sum_over(&weights, |weight| weight);
        let log_total = total.ln();
        weights.iter_mut().for_each(|weight| *weight /= total);
        log_weights.iter_mut().for_each(|weight| *weight -= log_total);
        Self { weights, log_weights, k }
    }

    /// The largest `k` at which estimates from so many draws are reliable.
    pub fn threshold(draws: usize) -> f64 {
        (1.0 - 1.0 / (draws as f64).log10()).min(0.7)
    }

    /// The number of independent, unweighted draws that independent draws with these weights are worth.
    pub fn effective_draws(&self) -> f64 {
        1.0 / dot(&self.weights, &self.weights)
    }
}

/// Replaces the `length` largest of some log weights whose maximum is 0, and returns the shape.
fn smooth_tail(log_weights: &mut [f64], length: usize) -> Option<f64> {
    if length < SHORTEST_TAIL {
        return None;
    }
    let mut order = log_weights.to_vec();
    let (_, &mut below, _) =
        order.select_nth_unstable_by(log_weights.len() - length - 1, f64::total_cmp);
    let mut tail: Vec<_> =
        log_weights.iter().copied().zip(0..).filter(|&(weight, _)| weight >= below).collect();
    tail.sort_by(|a, b| a.0.total_cmp(&b.0));
    let tail = &tail[tail.len().checked_sub(length)?..];
    if -tail[0].0 < f64::EPSILON / 100.0 {
        return None;
    }
    let cutoff = below.exp();
    let excesses: Vec<_> = tail.iter().map(|(weight, _)| weight.exp() - cutoff).collect();
    let (k, scale) = fit_pareto(&excesses)?;
    for (rank, &(_, at)) in tail.iter().enumerate() {
        let probability = (rank as f64 + 0.5) / length as f64;
        let quantile = scale * (-k * (-probability).ln_1p()).exp_m1() / k;
        log_weights[at] = (quantile + cutoff).ln().min(0.0);
    }
    Some(k)
}

/// The shape and scale of a generalised Pareto distribution, from a sorted sample: the posterior
/// mean on a grid of Zhang and Stephens (2009), with the shape shrunk towards 0.5 by ten draws' worth.
fn fit_pareto(sample: &[f64]) -> Option<(f64, f64)> {
    let size = sample.len() as f64;
    let (quartile, largest) = (sample[(size / 4.0 + 0.5) as usize - 1], sample[sample.len() - 1]);
    let shape = |rate: f64| log_product(sample.iter().map(|x| 1.0 - rate * x)) / size;
    let points = 30 + sample.len().isqrt();
    let grid: Vec<_> = (0..points)
        .map(|point| {
            let spread = 1.0 - (points as f64 / (point as f64 + 0.5)).sqrt();
            let rate = 1.0 / largest + spread / (3.0 * quartile);
            let k = shape(rate);
            (rate, size * ((-rate / k).ln() - k - 1.0))
        })
        .collect();
    let best = grid.iter().map(|&(_, fit)| fit).fold(f64::NEG_INFINITY, f64::max);
    let (sum, total) = grid.iter().fold((0.0, 0.0), |(sum, total), &(rate, fit)| {
        let weight = (fit - best).exp();
        (sum + rate * weight, total + weight)
    });
    let rate = sum / total;
    let k = shape(rate);
    k.is_finite().then(|| ((k * size + 5.0) / (size + 10.0), -k / rate))
}

#[cfg(test)]
mod tests {
    use super::Psis;

    /// The expected values are from `loo::psis(ratios, r_eff = 0.7)` in loo 2.9.0.
    #[test]
    fn matches_loo() {
        let ratio = |i: f64| -0.8 * (i * 0.618_033_988_749_894_9).fract().ln() + 0.3 * i.sin();
        let psis = Psis::new(&(1..=400).map(f64::from).map(ratio).collect::<Vec<_>>(), 0.7);
        let largest = psis.log_weights.iter().copied().fold(f64::MIN, f64::max);
        let found = [psis.k, 0.7 * psis.effective_draws(), psis.log_weights[0], largest];
        let expected = [0.770754792156597, 33.2305096834749, -6.6953380564084, -2.17852404674509];
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-11), "{found:?}");
    }

    #[test]
    fn without_a_tail_the_weights_are_only_normalised() {
        for ratios in [&[][..], &[3.0; 4], &[3.0; 100]] {
            let psis = Psis::new(ratios, 1.0);
            let even = -(ratios.len() as f64).ln();
            assert_eq!((psis.k, psis.log_weights), (f64::INFINITY, vec![even; ratios.len()]));
        }
        assert_eq!(Psis::new(&[f64::NAN, 1.0], 1.0).log_weights, [f64::NEG_INFINITY, 0.0]);
    }
}
