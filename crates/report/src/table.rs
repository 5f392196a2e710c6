//! Named rows of numbers, as aligned text, CSV or JSON.

use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use crate::words::{counted, fixed, list, printable};

/// A longer name does not widen the other rows.
const WIDEST_CELL: usize = 200;

/// An abridged table shows so many elements of a variable that it has no room for.
const LEADING: usize = 3;

/// Named rows of numbers. It displays rounded and aligned; CSV and JSON keep every digit.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// What a row stands for, which heads the names in CSV and JSON.
    pub(crate) subject: &'static str,
    pub(crate) headings: Vec<String>,
    pub(crate) rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Row {
    pub name: String,
    pub values: Vec<f64>,
    pub rounded: Vec<String>,
}

impl Row {
    pub fn new(name: &str, cells: impl IntoIterator<Item = (f64, String)>) -> Self {
        let (values, rounded) = cells.into_iter().unzip();
        Self { name: printable(name), values, rounded }
    }
}

impl Table {
    /// The most rows that the table at the end of a run shows, which fill a screen or two.
    pub const BRIEF: usize = 60;
    /// The most that one shows when it was asked for, unless all were.
    pub const LONG: usize = 1000;

    /// `subject` is what a row stands for. Each column has a heading, and the decimals that text shows.
    pub fn new(
        subject: &'static str,
        columns: &[(&str, usize)],
        rows: impl IntoIterator<Item = (String, Vec<f64>)>,
    ) -> Self {
        let row = |(name, values): (String, Vec<f64>)| {
            Row::new(
                &name,
                values
                    .into_iter()
                    .zip(columns)
                    .map(|(value, column)| (value, fixed(value, column.1))),
            )
        };
        let headings = columns.iter().map(|(heading, _)| (*heading).to_owned()).collect();
        Self { subject, headings, rows: rows.into_iter().map(row).collect() }
    }

    /// The table as text of at most so many rows, with a line on any that are left out.
    pub fn abridged(&self, most: usize) -> String {
        let names: Vec<_> = self.rows.iter().map(|row| &row.name[..]).collect();
        let (shown, rest) = abridge(&names, most);
        let rows = shown.into_iter().map(|at| self.rows[at].clone()).collect();
        format!("{}{rest}", Self { subject: self.subject, headings: self.headings.clone(), rows })
    }

    /// The same table, less the columns with these headings.
    #[must_use]
    pub fn without(mut self, headings: &[&str]) -> Self {
        while let Some(at) = self.headings.iter().position(|own| headings.contains(&&own[..])) {
            self.headings.remove(at);
            for row in &mut self.rows {
                row.values.remove(at);
                row.rounded.remove(at);
            }
        }
        self
    }

    /// The heading of each column of numbers.
    pub fn headings(&self) -> &[String] {
        &self.headings
    }

    /// Each row's name and numbers.
    pub fn rows(&self) -> impl Iterator<Item = (&str, &[f64])> {
        self.rows.iter().map(|row| (&row.name[..], &row.values[..]))
    }

    /// A line of headings and a line for each row. An undefined number is an empty cell.
    pub fn to_csv(&self) -> String {
        let number = |&value: &f64| match json_number(value) {
            Value::Null => String::new(),
            Value::String(infinity) => infinity,
            finite => finite.to_string(),
        };
        let mut text = format!("{},{}\n", self.subject, self.headings.join(","));
        for (name, values) in self.rows() {
            let numbers: Vec<_> = values.iter().map(number).collect();
            text += &format!("{},{}\n", csv_text(name), numbers.join(","));
        }
        text
    }

    /// An array with an object for each row. An undefined number is `null`, and infinity is `"Inf"`.
    pub fn to_json(&self) -> String {
        let object = |(name, values): (&str, &[f64])| {
            let numbers = (self.headings.iter().zip(values))
                .map(|(heading, &value)| format!(", \"{heading}\": {}", json_number(value)));
            format!("\n  {{\"{}\": {}{}}}", self.subject, json!(name), numbers.collect::<String>())
        };
        format!("[{}\n]\n", self.rows().map(object).collect::<Vec<_>>().join(","))
    }
}

/// The places of at most so many names, and a line on any others.
///
/// Each variable has its first few elements. Whole variables fill the room that is left, in
/// their order, so the parameters have the first claim.
pub(crate) fn abridge(names: &[impl AsRef<str>], most: usize) -> (Vec<usize>, String) {
    let places: Vec<_> = (0..names.len()).collect();
    if names.len() <= most {
        return (places, String::new());
    }
    let variable = |at: usize| names[at].as_ref().split('[').next().unwrap_or_default();
    let variables: Vec<_> = places.chunk_by(|&a, &b| variable(a) == variable(b)).collect();
    let leading: usize = variables.iter().map(|all| all.len().min(LEADING)).sum();
    let (mut spare, mut shown, mut cut) = (most.saturating_sub(leading), Vec::new(), Vec::new());
    for all in variables {
        let left = spare.checked_sub(all.len().saturating_sub(LEADING));
        spare = left.unwrap_or(spare);
        let count = left.map_or(LEADING, |_| all.len()).min(most - shown.len());
        shown.extend_from_slice(&all[..count]);
        cut.extend((count < all.len()).then(|| variable(all[0])));
    }
    let rest = counted(names.len() - shown.len(), "more row");
    (shown, format!("... and {rest} of {}\n", list(&cut, 6, |name| name.to_string())))
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows.iter().map(|row| (&row.name[..], &row.rounded));
        let lines: Vec<_> = [("", &self.headings)].into_iter().chain(rows).collect();
        let mut widths = vec![0; 1 + self.headings.len()];
        for &(name, cells) in &lines {
            let cells = [name].into_iter().chain(cells.iter().map(String::as_str));
            for (width, cell) in widths.iter_mut().zip(cells) {
                *width = cell.chars().count().clamp(*width, WIDEST_CELL);
            }
        }
        for (name, cells) in lines {
            write!(f, "{name:width$}", width = widths[0])?;
            for (cell, width) in cells.iter().zip(&widths[1..]) {
                write!(f, "  {cell:>width$}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

fn json_number(value: f64) -> Value {
    match value {
        f64::INFINITY => json!("Inf"),
        f64::NEG_INFINITY => json!("-Inf"),
        _ => json!(value),
    }
}

/// A cell that a spreadsheet reads as this text. An apostrophe stops it from passing for a formula.
fn csv_text(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    if text.contains([',', ';', '"']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}
