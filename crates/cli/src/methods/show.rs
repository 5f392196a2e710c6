//! What a method's command prints.

use canfield_api::methods::Trust;
use canfield_api::{Draws, Error, Fit, Inference, Model, Outputs, Table, counted};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::console::{note, say};

/// Shows a table of the results, then any warnings.
pub fn results(
    model: &Model,
    Inference { fit, metadata, warnings, .. }: Inference,
) -> Result<(), Error> {
    let options = &metadata["options"];
    match metadata["method"].as_str() {
        Some("optimize") => optimum(model, &fit.draws, &metadata)?,
        Some("generate") => {
            let fit = Fit::new(fit.draws);
            let table = fit.abridged(&[])?;
            say(format!("{} with seed {}.\n\n{table}", fit.size(), options["seed"]));
        }
        _ => {
            let rows = fit.draws.rows().skip((options["mean_row"] == true).into());
            let draws =
                Draws::new(fit.draws.names().to_vec(), vec![rows.flatten().copied().collect()]);
            say(format!(
                "{} with seed {}.\n",
                counted(draws.length(), "approximate draw"),
                options["seed"]
            ));
            // These are about chains, and would look like a seal of approval.
            say(Fit::new(draws).abridged(&["mcse", "ess_bulk", "ess_tail", "r_hat"])?);
            let trust = metadata.get("trust").and_then(|trust| Trust::deserialize(trust).ok());
            trust.iter().map(describe_trust).for_each(say);
        }
    }
    warn(&warnings);
    Ok(())
}

/// It is an error if the last row is no optimum.
fn optimum(model: &Model, rows: &Draws, metadata: &Map<String, Json>) -> Result<(), Error> {
    let message = metadata["message"].as_str().unwrap_or_default();
    if metadata["converged"] != true {
        return Err(Error::NoMode(message.to_owned()));
    }
    let (row, names) = (rows.row(0, rows.length() - 1), model.column_names(Outputs::All));
    let steps = counted(metadata["iterations"].as_u64().unwrap_or_default() as usize, "iteration");
    let seed = &metadata["options"]["seed"];
    say(format!("The log density is {:.6} after {steps}, with seed {seed}.\n{message}.\n", row[0]));
    let errors = metadata["standard_errors"].as_array().into_iter().flatten();
    let errors: Vec<_> = errors.map(|error| error.as_f64().unwrap_or(f64::NAN)).collect();
    // Integers that are summed out have no estimate: the saved row holds one draw of them.
    let drawn = model.variables().iter().filter(|variable| !variable.integers.is_empty());
    let drawn: Vec<_> = drawn.map(|variable| variable.columns.clone()).collect();
    say(Table::of_estimates(
        &without(&drawn, &names),
        &without(&drawn, &row[row.len() - names.len()..]),
        &without(&drawn, &errors),
    ));
    Ok(())
}

fn without<T: Clone>(columns: &[std::ops::Range<usize>], row: &[T]) -> Vec<T> {
    let kept = |column: &usize| !columns.iter().any(|range| range.contains(column));
    (0..row.len()).filter(kept).map(|column| row[column].clone()).collect()
}

/// Shows a method's warnings.
pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(format!("warning: {}", warning.trim_end())));
}

/// A line about an approximation's quality.
pub fn describe_trust(trust: &Trust) -> String {
    let Trust { pareto_k, effective_draws, draws, .. } = trust;
    let verdict = if trust.is_reliable() {
        "passes, but cannot show a mode that was missed"
    } else {
        "fails"
    };
    format!(
        "Pareto k = {pareto_k:.2} ({verdict}). With importance weights, {draws} draws are worth {effective_draws:.0}."
    )
}
