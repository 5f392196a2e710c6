//! Moment matching, after Paananen, Piironen, Bürkner and Vehtari (2021): the draws are moved until
//! their moments are those that the importance weights give.

use canfield_api::{Density, Error, Evaluator, Loo, LooPoint};
use canfield_model::SumsRunner;
use canfield_posterior::Psis;

use super::Subject;
use crate::log_sum_exp;
use crate::normal::{Normal, Spread};
use crate::posterior::Points;

/// The limit that R's `loo` has.
const MOST_MOVES: usize = 30;

/// Covariances are matched only with so many draws for each parameter, as there.
const DRAWS_FOR_COVARIANCE: usize = 10;

/// Replaces the points of those of these units whose Pareto k it brings down to the threshold.
pub(super) fn mend(subject: &Subject<'_>, units: &[usize], loo: &mut Loo) -> Result<(), Error> {
    let (model, points) = (subject.likelihood.model(), &subject.points);
    // Integers cannot be moved.
    if units.is_empty() || model.integer_count() > 0 || points.width == 0 {
        return Ok(());
    }
    let sums = subject.units.sums(&subject.likelihood, units)?;
    let mended =
        subject.work.each(units.iter().copied().enumerate().collect(), |(place, unit)| {
            let evaluator = model.evaluator(Density::default())?;
            let row = vec![0.0; units.len()];
            Matcher { subject, evaluator, runner: sums.runner(), row, place }
                .run(loo.points[unit], loo.threshold)
        })?;
    units.iter().zip(mended).for_each(|(&unit, point)| loo.points[unit] = point);
    Ok(())
}

struct Matcher<'a> {
    subject: &'a Subject<'a>,
    evaluator: Evaluator,
    runner: SumsRunner<'a>,
    /// Room for the log likelihoods, and the place among them of the one that is left out.
    row: Vec<f64>,
    place: usize,
}

/// At each of some points, the log density and the log likelihood that is left out of it.
type Values = Vec<[f64; 2]>;

impl Matcher<'_> {
    fn run(&mut self, old: LooPoint, threshold: f64) -> Result<LooPoint, Error> {
        let (original, count) = (&self.subject.points, self.subject.points.count);
        let at_original = self.evaluate(original.iter())?;
        let smooth = |values: &Values| {
            let ratios =
                values.iter().zip(&at_original).map(|([all, own], [before, _])| all - own - before);
            Psis::new(&ratios.collect::<Vec<_>>(), 1.0)
        };
        let spreads = [Spread::Unit, Spread::Diagonal, Spread::Dense];
        let spreads = &spreads[..2 + usize::from(count >= DRAWS_FOR_COVARIANCE * original.width)];
        let (mut points, mut psis) = (original.clone(), smooth(&at_original));
        let (mut values, mut moves) = (at_original.clone(), Vec::new());
        // At least one move is made, since this k ignores the autocorrelation that the first had.
        'moves: while moves.is_empty() || psis.k > threshold {
            for &spread in spreads.iter().filter(|_| moves.len() < MOST_MOVES) {
                let from = Normal::new(points.iter().map(|it| (it, 1.0 / count as f64)), spread);
                let to = Normal::new(points.iter().zip(psis.weights.iter().copied()), spread);
                let Some((from, to)) = from.zip(to) else { continue };
                let moved = moved(&points, [(&from, &to)]);
                let at_moved = self.evaluate(moved.iter())?;
                let smoothed = smooth(&at_moved);
                if smoothed.k < psis.k {
                    (points, values, psis) = (moved, at_moved, smoothed);
                    moves.push((from, to));
                    continue 'moves;
                }
            }
            return Ok(old);
        }

        // The moved draws suit the denominator and the original ones the numerator, so half of each
        // are used, as draws from the mixture of both.
        let half = count / 2;
        let back = moved(original, moves.iter().rev().map(|(from, to)| (to, from)));
        let at_back = self.evaluate(back.iter().skip(half))?;
        let log_volume: f64 =
            moves.iter().map(|(from, to)| to.log_volume() - from.log_volume()).sum();
        let sources = at_original[..half].iter().chain(&at_back);
        values.splice(half.., at_original[half..].iter().copied());
        let ratio = |(&[all, own], &[source, _]): (&[f64; 2], &[f64; 2])| {
            all - own - log_sum_exp([all, source - log_volume].into_iter())
        };
        let weights = Psis::new(&values.iter().zip(sources).map(ratio).collect::<Vec<_>>(), 1.0);
        let terms = weights.log_weights.iter().zip(&values).map(|(weight, [_, own])| weight + own);
        let elpd = log_sum_exp(terms.clone());
        let deviations = terms.zip(&weights.weights).map(|(term, it)| (term - elpd).exp() - it);
        let mcse = deviations.map(|it| it * it).sum::<f64>().ln_1p().sqrt();
        let (p, ess) = (old.p + old.elpd - elpd, weights.effective_draws());
        Ok(if elpd.is_finite() { LooPoint { elpd, mcse, p, k: psis.k, ess, ..old } } else { old })
    }

    /// A point that the model rejects has no density.
    fn evaluate<'p>(&mut self, points: impl Iterator<Item = &'p [f64]>) -> Result<Values, Error> {
        let at = |point| {
            self.subject.work.poll()?;
            let all = self.evaluator.log_density(point).ok().filter(|all| all.is_finite());
            let all = all.filter(|_| self.runner.run(point, &mut self.row).is_ok());
            Ok(all.map_or([f64::NEG_INFINITY, 0.0], |all| [all, self.row[self.place]]))
        };
        points.map(at).collect()
    }
}

/// The points, taken from the first distribution of each pair to the second.
fn moved<'a>(points: &Points, moves: impl IntoIterator<Item = (&'a Normal, &'a Normal)>) -> Points {
    let mut moved = points.clone();
    for (from, to) in moves {
        for point in moved.numbers.chunks_mut(points.width) {
            from.standardise(point);
            to.restore(point);
        }
    }
    moved
}
