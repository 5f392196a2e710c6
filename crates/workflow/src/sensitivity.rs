//! Power-scaling sensitivity, after Kallioinen, Paananen, Bürkner and Vehtari (2024), with the
//! constants of R's `priorsense`.

use canfield_api::options::{POSITIVE, options};
use canfield_api::{Block, CompiledModel, Error, OnProgress, Outputs, Source, Table};
use canfield_check::tree::{Call, Callee, Expr, ExprKind, Level, StmtKind, VariableId};
use canfield_check::{Program, walk};
use canfield_model::variable_of;
use canfield_posterior::Psis;

use crate::posterior::division;
use crate::work::{Work, attended};
use crate::{Answer, Posterior, named, warning};

/// The powers to which the prior and the likelihood are raised.
const POWERS: [f64; 2] = [0.99, 1.01];

/// The paper's threshold for a sensitivity that is worth a look.
const THRESHOLD: f64 = 0.05;

/// The variable in which brms, and programs written for `priorsense`, add up the priors to scale.
const STORED_PRIOR: &str = "lprior";

options! {
    /// Find the parameters that depend on the prior, or conflict with it.
    ///
    /// Raises the prior and the likelihood to powers near one, by importance sampling, and measures how
    /// far each parameter's distribution moves. Above 0.05 for the prior, it matters; if that is so for
    /// the likelihood too, the two pull in different directions.
    pub struct Sensitivity {
        /// Only these variables or elements.
        variables: Vec<String> = Vec::new() => short('v'), otherwise("the parameters and transformed parameters");
        /// Scale the priors of these parameters.
        priors: Vec<String> = Vec::new() => otherwise("the top level of each hierarchy");
        /// The observed variables of the data.
        outcomes: Vec<String> = Vec::new() => otherwise("those that the program gives a distribution");
        /// Threads to share the work.
        threads: Option<usize> = None => limit(POSITIVE), otherwise("one for each core");
    }
}

impl Sensitivity {
    /// The table `sensitivity` has a row for each column of the draws.
    pub fn run(self, fit: Posterior, on_progress: OnProgress<'_>) -> Result<Answer, Error> {
        attended(self.threads, on_progress, move |work| self.measure(&fit, work))
    }

    fn measure(&self, fit: &Posterior, work: &Work<'_>) -> Result<Answer, Error> {
        fit.require_posterior(true)?;
        let (likelihood, draws) = (fit.likelihood(&self.outcomes)?, &fit.fit.draws);
        let model = likelihood.model();
        let mut answer = Answer { remarks: vec![division(&likelihood)], ..Answer::default() };
        let standardised = self.priors.is_empty().then(|| standardised(model.program().checked()));
        let is_scaled = self.scaled_columns(model, standardised.as_deref())?;
        let sums = likelihood.prior()?.parts(&is_scaled, !self.priors.is_empty())?;
        let parts = work.sums(&sums, &fit.points()?, work.threads)?;
        let stored =
            draws.names().iter().position(|name| name == STORED_PRIOR && self.priors.is_empty());
        let log_prior: Vec<_> = match stored {
            Some(column) => draws.read(&[column])?.column(0).collect(),
            None => parts.column(1).collect(),
        };
        answer.remarks.push(match (stored, standardised) {
            (Some(_), _) => format!("The priors in `{STORED_PRIOR}` were scaled."),
            (_, None) => format!("The priors of {} were scaled.", named(&self.priors)),
            (_, Some(names)) => format!(
                "The priors were scaled, but for any that depend on parameters{}.",
                if names.is_empty() {
                    String::new()
                } else {
                    format!(" and those of {}", named(&names))
                }
            ),
        });

        let threshold = Psis::threshold(log_prior.len());
        let weights = [("prior", log_prior), ("likelihood", parts.column(0).collect())].map(|(name, logs)| {
            let scaled = |power: f64| Psis::new(&logs.iter().map(|log| (power - 1.0) * log).collect::<Vec<_>>(), 1.0);
            let both = POWERS.map(scaled);
            if both.iter().any(|psis| psis.k.is_finite() && psis.k > threshold) {
                let message = format!("Pareto k is high for scaling the {name}, so its sensitivities are unreliable");
                answer.warnings.push(warning(&message, "take more draws"));
            }
            both.map(|psis| psis.weights)
        });

        let is_usual = |&column: &usize| {
            let name = variable_of(&draws.names()[column]);
            name != STORED_PRIOR && model.variables().iter().any(|variable| variable.name == name)
        };
        let mut columns = fit.fit.select(&self.variables)?;
        columns.retain(|column| !self.variables.is_empty() || is_usual(column));
        let mut rows = Vec::new();
        for columns in columns.chunks(draws.block_width()) {
            let block = draws.read(columns)?;
            rows.extend(work.each(columns.iter().enumerate().collect(), |(at, &column)| {
                let mut sorted: Vec<_> = block.column(at).zip(0..).collect();
                sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                let slope = |both: &[Vec<f64>; 2]| {
                    both.iter().map(|weights| distance(&sorted, weights)).sum::<f64>()
                        / (POWERS[1] / POWERS[0]).log2()
                };
                Ok((fit.fit.label(column), weights.iter().map(slope).collect::<Vec<_>>()))
            })?);
        }
        let sensitive = |has_likelihood: bool| {
            let fits = |(_, row): &&(String, Vec<f64>)| {
                row[0] >= THRESHOLD && (row[1] >= THRESHOLD) == has_likelihood
            };
            rows.iter().filter(fits).map(|(name, _)| name).collect::<Vec<_>>()
        };
        let (conflicts, led) = (sensitive(true), sensitive(false));
        if !conflicts.is_empty() {
            answer.warnings.push(warning(
                &format!("the prior and the data may conflict over {}", named(&conflicts)),
                "check that these priors say what you know, and at the right scale",
            ));
        }
        if !led.is_empty() {
            answer.warnings.push(warning(
                &format!("the prior, more than the data, decides {}", named(&led)),
                "that is fine if you mean it; otherwise the data say little of them",
            ));
        }
        answer.remarks.extend(
            (conflicts.len() + led.len() == 0)
                .then(|| "Nothing is sensitive to the prior.".to_owned()),
        );
        answer.tables.push((
            "sensitivity",
            Table::new("variable", &[("prior", 3), ("likelihood", 3)], rows),
        ));
        Ok(answer)
    }

    /// Whether each column of the parameters is one of those named, or else not one of `but`.
    fn scaled_columns(
        &self,
        model: &CompiledModel,
        but: Option<&[String]>,
    ) -> Result<Vec<bool>, Error> {
        model.coordinates_of(&self.priors, "scale the prior of")?;
        let mut is_scaled = vec![false; model.column_count(Outputs::Parameters)];
        for variable in model.variables().iter().filter(|it| it.block == Block::Parameters) {
            let is_chosen = but
                .map_or(self.priors.contains(&variable.name), |but| !but.contains(&variable.name));
            is_scaled[variable.columns.clone()].fill(is_chosen);
        }
        Ok(is_scaled)
    }
}

/// The cumulative Jensen-Shannon distance (Nguyen and Vreeken 2015) between sorted draws, each with
/// its index, and the same under weights: the larger of those from below and from above.
fn distance(sorted: &[(f64, usize)], weights: &[f64]) -> f64 {
    let (mut weighted, mut sums) = (0.0_f64, [[0.0_f64; 2]; 2]);
    for (count, pair) in sorted.windows(2).enumerate() {
        weighted += weights[pair[0].1];
        let (plain, width) = ((count + 1) as f64 / sorted.len() as f64, pair[1].0 - pair[0].0);
        for ([divergence, bound], [p, q]) in
            sums.iter_mut().zip([[plain, weighted], [1.0 - plain, 1.0 - weighted]])
        {
            let part = |x: f64| if x > 0.0 { x * (2.0 * x / (p + q)).log2() } else { 0.0 };
            *divergence += width * (part(p) + part(q));
            *bound += width * (p + q);
        }
    }
    let [below, above] = sums.map(|[divergence, bound]| (divergence.max(0.0) / bound).sqrt());
    below.max(above)
}

/// The standardised effects of non-centred hierarchies: containers that have a standard normal
/// prior, and that another parameter multiplies.
fn standardised(program: &Program) -> Vec<String> {
    let blocks = [&program.transformed_parameters, &program.model];
    let statements = || blocks.into_iter().flat_map(|block| walk::statements(block));
    let own = statements().filter_map(|stmt| match &stmt.kind {
        StmtKind::Tilde(tilde) => Some(&tilde.density),
        _ => None,
    });
    let inner =
        statements().flat_map(walk::expressions).flat_map(Expr::descendants).filter_map(|expr| {
            match &expr.kind {
                ExprKind::Call(call) => Some(call),
                _ => None,
            }
        });
    let calls: Vec<&Call> = own.chain(inner).collect();
    let literal = |expr: &Expr| program.sources.text(expr.span).parse::<f64>().ok();
    let is_standard = |call: &Call, id: VariableId| match (&call.callee, &call.arguments[..]) {
        (Callee::Builtin("std_normal_lpdf"), [variate]) => variate.reads(id),
        (Callee::Builtin("normal_lpdf"), [variate, mean, scale]) => {
            variate.reads(id) && [literal(mean), literal(scale)] == [Some(0.0), Some(1.0)]
        }
        _ => false,
    };
    let is_scaled = |call: &Call, id: VariableId| {
        matches!(call.callee, Callee::Builtin("multiply" | "elt_multiply" | "diag_pre_multiply"))
            && call.arguments.iter().any(|operand| operand.reads(id))
            && call
                .arguments
                .iter()
                .any(|operand| !operand.reads(id) && operand.level == Level::Parameter)
    };
    let ids = (0..program.variables.len() as u32).map(VariableId);
    let containers =
        ids.filter(|&id| program[id].block == Block::Parameters && !program[id].ty.is_scalar());
    let found = containers.filter(|&id| {
        calls.iter().any(|it| is_standard(it, id)) && calls.iter().any(|it| is_scaled(it, id))
    });
    found.map(|id| program[id].name.clone()).collect()
}
