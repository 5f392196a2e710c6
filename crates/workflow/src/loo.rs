//! Cross-validation: by importance sampling, mended where that fails, or by folds.

mod matching;
mod units;

use canfield_api::options::Limit::Range;
use canfield_api::options::{POSITIVE, options};
use canfield_api::{
    Comparison, CrossValidation, Draws, Error, FitError, Loo, LooPoint, Model, OnProgress, Source,
    Table, counted, summarize,
};
use canfield_model::{Likelihood, variable_of};
use canfield_posterior::Psis;
use rand::seq::SliceRandom;

use self::units::Units;
use crate::posterior::{Points, division};
use crate::work::{BUDGET, Work, attended, stream};
use crate::{Answer, Posterior, warning};

/// A refit has not settled if the R-hat of a likelihood that it predicts is above this.
const LARGEST_R_HAT: f64 = 1.05;

/// A stored log likelihood is the program's own if it is this close, which allows for a file's rounding.
const ROUNDING: f64 = 1e-3;

options! {
    /// Estimate how well a fit predicts new data, or compare several fits.
    ///
    /// Approximates leave-one-out cross-validation by Pareto-smoothed importance sampling. The log
    /// likelihood of each observation comes from the program's `~` statements, unless the draws have it.
    /// Where Pareto k is high, it matches moments, and then refits. A higher elpd_loo is better, and p_loo
    /// is the effective number of parameters. Fits to be compared need the same observations in the same order.
    pub struct CrossValidate {
        /// The variable of the draws that holds the log likelihood.
        variable: Option<String> = None => value_name("NAME"), otherwise("log_lik, if there is one");
        /// The observed variables of the data.
        outcomes: Vec<String> = Vec::new() => otherwise("those that the program gives a distribution");
        /// Leave out together the rows that have the same value of this variable of the data.
        groups: Option<String> = None => value_name("NAME");
        /// Refit without each of so many random folds, in place of importance sampling.
        folds: Option<u32> = None => limit(Range(2, 1_000_000));
        /// The most observations with a high Pareto k to mend by moment matching.
        matches: u32 = 50;
        /// The most to refit without, if their k is still high.
        refits: u32 = 10;
        /// The same seed gives the same folds and refits.
        seed: u64 = 0 => short('s'), otherwise("random");
        /// Threads to share the work.
        threads: Option<usize> = None => limit(POSITIVE), otherwise("one for each core");
    }
}

/// One fit, ready to be evaluated at each of its units.
struct Subject<'a> {
    fit: &'a Posterior,
    likelihood: Likelihood,
    units: Units,
    points: Points,
    work: &'a Work<'a>,
}

impl CrossValidate {
    /// One fit gives the tables `totals` and `pointwise`, and several give `comparison`.
    pub fn run(self, fits: Vec<Posterior>, on_progress: OnProgress<'_>) -> Result<Answer, Error> {
        attended(self.threads, on_progress, move |work| {
            let (mut answer, mut found, mut observed) = (Answer::default(), Vec::new(), Vec::new());
            for fit in &fits {
                let mut own = Answer::default();
                let outcome = self.validate(fit, work, &mut own, &mut observed);
                found.push((fit.name.clone(), answer.absorb(fit, fits.len(), outcome, own)?));
            }
            if let [(_, only)] = &found[..] {
                let totals =
                    if self.folds.is_some() { fold_totals(&only.loo) } else { only.totals() };
                answer.tables = vec![("totals", totals), ("pointwise", only.pointwise())];
                answer.remarks.extend(self.folds.is_none().then(|| only.reliability()));
                answer.warnings.extend(only.finding.iter().map(ToString::to_string));
                return Ok(answer);
            }
            let Comparison { table, conclusions, findings } = Comparison::new(&found)?;
            answer.require_same_data(&observed);
            answer.tables.push(("comparison", table));
            answer.remarks.extend(conclusions);
            answer.warnings.extend(findings.iter().map(ToString::to_string));
            Ok(answer)
        })
    }

    fn validate(
        &self,
        fit: &Posterior,
        work: &Work<'_>,
        answer: &mut Answer,
        observed: &mut Vec<Vec<f64>>,
    ) -> Result<CrossValidation, Error> {
        fit.require_posterior(false)?;
        let needs_program =
            self.groups.is_some() || self.folds.is_some() || !self.outcomes.is_empty();
        if needs_program && self.variable.is_some() {
            return Err(Error::Options(
                "`variable` cannot go with `outcomes`, `groups` or `folds`".into(),
            ));
        }
        let variable = self.variable.as_deref().unwrap_or(CrossValidation::VARIABLE);
        let is_stored = fit.fit.draws.names().iter().any(|name| variable_of(name) == variable);
        if !needs_program && (is_stored || self.variable.is_some()) {
            let stored = fit.fit.cross_validate(variable)?;
            // It can be mended only if it is what the program's own statements give.
            let subject = stored.finding.as_ref().and_then(|_| Subject::new(self, fit, work).ok());
            let Some(subject) = subject.filter(|it| it.agrees_with(&stored.loo).unwrap_or(false))
            else {
                return Ok(stored);
            };
            let labels = stored.loo.points.iter().map(|it| fit.fit.label(it.column)).collect();
            return Ok(CrossValidation::new(self.mend(&subject, stored.loo, answer)?, labels));
        }
        if let (false, Err(why)) = (needs_program, fit.model()) {
            let lack = FitError::NoLikelihood(variable.to_owned()).to_string();
            return Err(Error::Options(format!(
                "{}, and {why}",
                lack.lines().next().unwrap_or_default()
            )));
        }
        let subject = Subject::new(self, fit, work)?;
        observed.push(observed_values(&subject.likelihood));
        answer.remarks.push(division(&subject.likelihood));
        if let Some(name) = &self.groups {
            let groups = counted(subject.units.labels.len(), "group");
            answer.remarks.push(format!("Each of the {groups} of `{name}` is left out whole."));
        }
        let mut loo = subject.importance_sample()?;
        match self.folds {
            Some(count) => {
                let mut order: Vec<_> = (0..loo.points.len()).collect();
                order.shuffle(&mut stream(self.seed, 0));
                let count = order.len().min(count as usize);
                let fold = |first| order.iter().copied().skip(first).step_by(count).collect();
                self.refit(&subject, (0..count).map(fold).collect(), &mut loo, answer)?;
                answer.remarks.push(format!("It was refitted without each of {count} folds."));
            }
            None => loo = self.mend(&subject, loo, answer)?,
        }
        Ok(CrossValidation::new(loo, subject.units.labels))
    }

    fn mend(&self, subject: &Subject<'_>, mut loo: Loo, answer: &mut Answer) -> Result<Loo, Error> {
        if subject.fit.fit.approximation.is_some() {
            return Ok(loo);
        }
        let worst = |loo: &Loo, most: u32| {
            let mut high: Vec<_> =
                (0..loo.points.len()).filter(|&at| loo.points[at].k > loo.threshold).collect();
            high.sort_by(|&a, &b| loo.points[b].k.total_cmp(&loo.points[a].k));
            high.truncate(most as usize);
            high
        };
        let high = loo.unreliable().len();
        matching::mend(subject, &worst(&loo, self.matches), &mut loo)?;
        let (matched, left) = (high - loo.unreliable().len(), worst(&loo, self.refits));
        self.refit(subject, left.iter().map(|&unit| vec![unit]).collect(), &mut loo, answer)?;
        if matched + left.len() > 0 {
            answer.remarks.push(format!(
                "Of {} with a high Pareto k, moment matching mended {matched} and refitting {}.",
                counted(high, "observation"),
                left.len()
            ));
        }
        Ok(loo)
    }

    /// Samples without the units of each fold, and predicts those.
    fn refit(
        &self,
        subject: &Subject<'_>,
        folds: Vec<Vec<usize>>,
        loo: &mut Loo,
        answer: &mut Answer,
    ) -> Result<(), Error> {
        let Subject { fit, likelihood, units, work, .. } = subject;
        let refits = work.each(folds.into_iter().zip(1..).collect(), |(fold, number)| {
            let places = units.places(&fold);
            let model = Model::from(likelihood.without(|at| places[units.of[at]].is_some()));
            let options = fit.refit_options(self.seed.wrapping_add(number) & u64::from(u32::MAX));
            let draws = work.fit(&model, "sample", options)?.fit.draws;
            let (points, mut found) = (Points::of(&model, &draws)?, Vec::new());
            for block in fold.chunks(BUDGET.div_ceil(points.count * work.threads)) {
                let values = subject.log_likelihoods(block, &points, 1)?;
                found.extend(
                    block.iter().enumerate().map(|(at, &unit)| (unit, log_mean(&values, at))),
                );
            }
            Ok((found, draws.count_from("divergent__", 1.0).unwrap_or(0)))
        })?;
        let mut doubtful = 0;
        for (found, divergences) in &refits {
            doubtful += usize::from(
                *divergences > 0 || found.iter().any(|(_, (_, r_hat))| *r_hat > LARGEST_R_HAT),
            );
            for &(unit, (LooPoint { elpd, mcse, ess, .. }, _)) in found {
                let old = loo.points[unit];
                loo.points[unit] =
                    LooPoint { elpd, mcse, ess, p: old.p + old.elpd - elpd, k: f64::NAN, ..old };
            }
        }
        if doubtful > 0 {
            answer.warnings.push(warning(
                &format!("{doubtful} of {} diverged or did not settle", counted(refits.len(), "refit")),
                "they take the options of the fit, so make that with more draws or a higher --target-accept",
            ));
        }
        Ok(())
    }
}

impl<'a> Subject<'a> {
    fn new(options: &CrossValidate, fit: &'a Posterior, work: &'a Work<'a>) -> Result<Self, Error> {
        let likelihood = fit.likelihood(&options.outcomes)?;
        let units = Units::new(&likelihood, options.groups.as_deref())?;
        Ok(Self { fit, likelihood, units, points: fit.points()?, work })
    }

    fn log_likelihoods(
        &self,
        units: &[usize],
        points: &Points,
        threads: usize,
    ) -> Result<Draws, Error> {
        self.work.sums(&self.units.sums(&self.likelihood, units)?, points, threads)
    }

    fn importance_sample(&self) -> Result<Loo, Error> {
        let all: Vec<_> = (0..self.units.labels.len()).collect();
        let (width, mut points) = (BUDGET.div_ceil(self.points.count), Vec::new());
        // Smoothing takes most of the time, and is shown in parts of so many units.
        const PART: usize = 1024;
        self.work.plan(all.chunks(width).map(|block| block.len().div_ceil(PART)).sum());
        for block in all.chunks(width) {
            let values = self.log_likelihoods(block, &self.points, self.work.threads)?;
            if let Some(at) =
                values.rows().find_map(|row| row.iter().position(|it| !it.is_finite()))
            {
                return Err(FitError::NotFinite(self.units.labels[block[at]].clone()).into());
            }
            for columns in all[..block.len()].chunks(PART) {
                points.extend(Loo::new(&values, columns).points);
                self.work.step()?;
            }
        }
        Ok(Loo { points, threshold: Psis::threshold(self.points.count) })
    }

    /// Whether the stored columns of these points hold the log likelihoods of its units.
    fn agrees_with(&self, stored: &Loo) -> Result<bool, Error> {
        let (count, draws) = (stored.points.len(), &self.fit.fit.draws);
        if count != self.units.labels.len() {
            return Ok(false);
        }
        let mut own = vec![0.0; count];
        self.likelihood.sums(count, Some)?.runner().run(self.points.get(0), &mut own)?;
        for (points, own) in
            stored.points.chunks(draws.block_width()).zip(own.chunks(draws.block_width()))
        {
            let block = draws.read(&points.iter().map(|point| point.column).collect::<Vec<_>>())?;
            if !block
                .row(0, 0)
                .iter()
                .zip(own)
                .all(|(a, b)| (a - b).abs() <= ROUNDING * b.abs().max(1.0))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The log of the mean of the exponentials of a column, and their R-hat.
fn log_mean(values: &Draws, column: usize) -> (LooPoint, f64) {
    let largest = values.column(column).fold(f64::MIN, f64::max);
    let chains = (0..values.chains())
        .map(|chain| values.trace(chain, column).map(|it| (it - largest).exp()).collect());
    let summary =
        summarize(&Draws::new(vec![String::new()], chains.collect()), &[0], &[]).remove(0);
    let (elpd, mcse) = (largest + summary.mean.ln(), summary.mcse / summary.mean);
    (
        LooPoint { column, elpd, mcse, p: f64::NAN, k: f64::NAN, ess: summary.ess_bulk },
        summary.r_hat,
    )
}

fn fold_totals(loo: &Loo) -> Table {
    let rows = [("elpd_kfold", loo.elpd()), ("p_kfold", loo.p())];
    let rows = rows.map(|(name, total)| (name.to_owned(), vec![total.value, total.se]));
    Table::new("quantity", &[("estimate", 1), ("se", 1)], rows)
}

/// The numbers that are observed, in increasing order.
pub(crate) fn observed_values(likelihood: &Likelihood) -> Vec<f64> {
    let all: Vec<_> =
        likelihood.variables.iter().flat_map(|it| it.array.reals().to_vec()).collect();
    let elements = (0..likelihood.count()).flat_map(|at| likelihood.elements(at));
    let mut values: Vec<_> = elements.map(|&element| all[element]).collect();
    values.sort_by(f64::total_cmp);
    values
}
