//! R-hat and effective sample size of chains that have already been split and transformed.

use canfield_linalg::{Complex64, Fourier, dot};

/// Most chains forget within this many lags, and summing those directly is quicker than an FFT.
const DIRECT_LAGS: usize = 256;

/// Chains of equal length, each less its own mean.
pub(crate) struct Centred {
    values: Vec<f64>,
    length: usize,
    /// The mean of the chains' variances.
    within: f64,
    /// The variance of the chains' means.
    between: f64,
}

impl Centred {
    /// None if the values are constant or not all finite.
    pub fn new(mut values: Vec<f64>, length: usize) -> Option<Self> {
        if length < 2 || values.iter().all(|&value| value == values[0]) {
            return None;
        }
        let centre = |chain: &mut [f64]| {
            let mean = mean(chain);
            chain.iter_mut().for_each(|value| *value -= mean);
            mean
        };
        let means: Vec<_> = values.chunks_mut(length).map(centre).collect();
        let within = dot(&values, &values) / (values.len() - means.len()) as f64;
        within.is_finite().then(|| Self { values, length, within, between: variance(&means) })
    }

    /// The potential scale reduction.
    pub fn r_hat(&self) -> f64 {
        (self.pooled_variance() / self.within).sqrt()
    }

    /// The probability that chains of one distribution, which each mix as these do, have means that
    /// differ as much. The variance of such means is nearly chi-squared, whose cube root is nearly
    /// normal (Wilson and Hilferty 1931).
    pub fn chance(mut self) -> f64 {
        let (count, between) = (self.values.len() as f64, std::mem::take(&mut self.between));
        // Left in, the very difference that is in question would pass for slow mixing.
        let time = (count / self.ess()).max(1.0);
        let ratio = between / (self.within * time / self.length as f64);
        let variance = 2.0 / (9.0 * (count / self.length as f64 - 1.0));
        0.5 * libm::erfc((ratio.cbrt() - 1.0 + variance) / (2.0 * variance).sqrt())
    }

    /// The effective sample size, by Geyer's initial monotone sequence.
    pub fn ess(&self) -> f64 {
        if self.length < 3 {
            return f64::NAN;
        }
        let mut by_fft = None;
        let mut correlation = |lag: usize| {
            let sum = if lag < DIRECT_LAGS {
                let chains = self.values.chunks(self.length);
                chains.map(|chain| dot(&chain[..chain.len() - lag], &chain[lag..])).sum()
            } else {
                by_fft.get_or_insert_with(|| self.lagged_products())[lag]
            };
            1.0 - (self.within - sum / self.values.len() as f64) / self.pooled_variance()
        };
        let (mut lag, mut even, mut pair) = (0, 1.0, 1.0 + correlation(1));
        let (mut sum, mut least) = (0.0, f64::INFINITY);
        while lag + 5 < self.length && pair > 0.0 {
            least = least.min(pair);
            sum += least;
            lag += 2;
            even = correlation(lag);
            pair = even + correlation(lag + 1);
        }
        // The last even term steadies the estimate for antithetic chains. With no pair at all, R's gives 2.
        let last = if pair >= 0.0 { even } else { even.max(0.0) };
        let time = if lag == 0 { 2.0 } else { 2.0 * sum - 1.0 + last };
        let count = self.values.len() as f64;
        count / time.max(1.0 / count.log10())
    }

    fn pooled_variance(&self) -> f64 {
        self.within * (1.0 - 1.0 / self.length as f64) + self.between
    }

    /// The sum over all chains of the products at each lag, by way of the power spectrum.
    fn lagged_products(&self) -> Vec<f64> {
        let size = (2 * self.length).next_power_of_two();
        let (mut fourier, mut power) = (Fourier::default(), vec![Complex64::ZERO; size]);
        for chain in self.values.chunks(self.length) {
            let mut spectrum: Vec<_> = chain.iter().map(Complex64::from).collect();
            spectrum.resize(size, Complex64::ZERO);
            fourier.transform(&mut spectrum, size);
            power.iter_mut().zip(spectrum).for_each(|(sum, term)| *sum += term.norm_sqr());
        }
        // The power is real and even, so the forward transform also inverts it.
        fourier.transform(&mut power, size);
        power.iter().map(|sum| sum.re / size as f64).collect()
    }
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    // Summing differences from one value makes the mean of a constant exact.
    let origin = values.first().copied().filter(|first| first.is_finite()).unwrap_or(0.0);
    origin + sum_over(values, |value| value - origin) / values.len() as f64
}

pub(crate) fn variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    sum_over(values, |value| (value - mean) * (value - mean)) / (values.len() as f64 - 1.0)
}

/// Sums a term for each value.
pub(crate) fn sum_over(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    reduce(values, term, 0.0, |sum, term| sum + term)
}

/// The greatest of the values that are not NaN.
pub(crate) fn greatest(values: &[f64]) -> f64 {
    reduce(values, |value| value, f64::NEG_INFINITY, |most, it| if it > most { it } else { most })
}

/// Combines a term for each value, in eight lanes that the compiler can vectorise.
fn reduce(
    values: &[f64],
    term: impl Fn(f64) -> f64,
    identity: f64,
    combine: impl Fn(f64, f64) -> f64,
) -> f64 {
    let ((chunks, rest), mut lanes) = (values.as_chunks::<8>(), [identity; 8]);
    for chunk in chunks {
        (0..8).for_each(|lane| lanes[lane] = combine(lanes[lane], term(chunk[lane])));
    }
    rest.iter().map(|&value| term(value)).chain(lanes).fold(identity, combine)
}
