//! The summary table.

use canfield_posterior::{Summary, summarize};

use crate::source::all;
use crate::table::{Row, abridge};
use crate::words::{fixed, printable};
use crate::{Fit, FitError, Source, Table, Verdict};

/// Summaries of some variables, and what they and the sampler's statistics say about the fit.
#[derive(Clone, Debug, PartialEq)]
pub struct Overview {
    /// A row for each column of the draws.
    pub table: Table,
    /// Whether to trust them.
    pub verdict: Verdict,
}

impl Overview {
    /// The usual probabilities for quantiles.
    pub const QUANTILES: [f64; 3] = [0.05, 0.5, 0.95];
}

impl<S: Source> Fit<S> {
    /// Summarises the variables that [`Fit::select`] finds, with quantiles at these probabilities.
    pub fn overview(
        &self,
        variables: &[String],
        probabilities: &[f64],
    ) -> Result<Overview, S::Error> {
        let summaries = self.summaries(&self.select(variables)?, probabilities)?;
        Ok(Overview {
            table: self.table(&summaries, probabilities),
            verdict: Verdict::new(self, &self.statistics()?, &summaries),
        })
    }

    /// The usual summary as [abridged](Table::abridged) text, less the columns with some headings.
    /// Only the rows that it shows are worked out.
    pub fn abridged(&self, hidden: &[&str]) -> Result<String, S::Error> {
        let columns = self.outputs();
        let names: Vec<_> = columns.iter().map(|&column| printable(&self.label(column))).collect();
        let (shown, rest) = abridge(&names, Table::LONG);
        let shown: Vec<_> = shown.into_iter().map(|at| columns[at]).collect();
        let summaries = self.summaries(&shown, &Overview::QUANTILES)?;
        Ok(format!("{}{rest}", self.table(&summaries, &Overview::QUANTILES).without(hidden)))
    }

    pub(crate) fn summaries(
        &self,
        columns: &[usize],
        probabilities: &[f64],
    ) -> Result<Vec<Summary>, S::Error> {
        if let Some(&wrong) = probabilities.iter().find(|p| !(0.0..=1.0).contains(*p)) {
            return Err(FitError::Probability(wrong).into());
        }
        self.by_blocks(columns, |block, columns| {
            let mut summaries = summarize(block, &all(block), probabilities);
            summaries.iter_mut().for_each(|summary| summary.column = columns[summary.column]);
            summaries
        })
    }

    /// The summaries' first quantiles are at `probabilities`, and any others are not shown.
    pub(crate) fn table(&self, summaries: &[Summary], probabilities: &[f64]) -> Table {
        let headings = (["mean", "mcse", "sd"].map(str::to_owned).into_iter())
            .chain(quantile_headings(probabilities))
            .chain(["ess_bulk", "ess_tail", "r_hat"].map(str::to_owned));
        let row = |summary: &Summary| {
            let quantiles = summary.quantiles[..probabilities.len()].iter().copied();
            let estimates = [summary.mean, summary.mcse, summary.sd].into_iter().chain(quantiles);
            let checks = [(summary.ess_bulk, 0), (summary.ess_tail, 0), (summary.r_hat, 3)];
            let cells = (estimates.map(|value| (value, estimate(value, summary))))
                .chain(checks.map(|(value, decimals)| (value, fixed(value, decimals))));
            Row::new(&self.label(summary.column), cells)
        };
        let rows = summaries.iter().map(row).collect();
        Table { subject: "variable", headings: headings.collect(), rows }
    }
}

impl Table {
    /// Point estimates of some columns, and standard errors for as many of the first as have them.
    pub fn of_estimates(columns: &[String], values: &[f64], errors: &[f64]) -> Self {
        let errors = errors.iter().copied().chain(std::iter::repeat(f64::NAN));
        let row = |((column, &value), error): ((&String, &f64), f64)| {
            let cells = [value, error]
                .map(|cell| (cell, rounded(cell, &[error / 10.0, value.abs() / 1e3])));
            Row::new(&canfield_formats::bracketed(column), cells)
        };
        let rows = columns.iter().zip(values).zip(errors).map(row).collect();
        Self {
            subject: "variable",
            headings: ["estimate", "std_error"].map(str::to_owned).into(),
            rows,
        }
    }
}

pub(crate) fn quantile_headings(probabilities: &[f64]) -> impl Iterator<Item = String> {
    probabilities.iter().map(|p| format!("{}%", (p * 1e12).round() / 1e10))
}

/// Rounds to suit the spread, so that a narrow posterior far from 0 keeps the digits that vary.
fn estimate(value: f64, summary: &Summary) -> String {
    rounded(value, &[summary.mad, summary.sd, summary.mean.abs()])
}

/// Rounds to a hundredth of the first of `scales` that is usable.
fn rounded(value: f64, scales: &[f64]) -> String {
    let scale =
        scales.iter().copied().find(|scale| scale.is_normal()).unwrap_or(1.0).log10().floor();
    match scale {
        -5.0..=7.0 if value.abs() < 1e10 => fixed(value, (2.0 - scale).max(0.0) as usize),
        _ if value.is_normal() => {
            format!("{value:.*e}", (value.abs().log10() - scale + 2.0).clamp(1.0, 16.0) as usize)
        }
        _ => fixed(value, 0),
    }
}
