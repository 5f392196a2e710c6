//! What a program's data shows: sizes, data that does not fit, and where the gradient's time goes.

use std::io::{BufRead, Read, Write, stdin, stdout};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{process, thread};

use canfield_api::{DataSources, Error, Model, Problem, Program};
use canfield_check::tree::{Role, Variable};
use canfield_model::Size;
use canfield_syntax::{Diagnostic, Span};
use gen_lsp_types::{InlayHint, Label};
use serde::{Deserialize, Serialize};

use crate::analysis::Analysis;
use crate::signatures::plain;

/// The data of `name.stan` is the first file that is called `name` with one of these extensions.
const EXTENSIONS: [&str; 5] = ["data.json", "json", "data.R", "data.csv", "csv"];

/// Longer than any but the largest programs take to compile, and short enough for an endless loop.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// The unconstrained value of every parameter when the gradient is timed, as in `canfield explain`.
const POINT: f64 = 0.1;

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub files: Vec<(String, String)>,
    pub data: PathBuf,
}

/// Each is sent as soon as it is known, since a later one may take long or never come.
#[derive(Serialize, Deserialize)]
pub enum Finding {
    Sizes(Vec<Size>),
    /// A message, and its place as `file:line`.
    Misfit(String, Option<String>),
    /// All at once, since an editor may ask for its hints at any moment.
    Costs(Vec<Cost>),
    Done,
}

#[derive(Serialize, Deserialize)]
pub struct Cost {
    file: String,
    /// From 1.
    line: usize,
    share: f64,
    how: String,
    gradient: Duration,
}

#[derive(Default)]
pub struct Inspection {
    /// The data file that has been given to an inspector, and when it was written.
    pub data: Option<(PathBuf, SystemTime)>,
    pub findings: Vec<Finding>,
}

/// The data file beside a program, and when it was written.
pub fn data_beside(program: &str) -> Option<(PathBuf, SystemTime)> {
    let program = Some(Path::new(program)).filter(|path| path.is_absolute())?;
    EXTENSIONS.iter().map(|extension| program.with_extension(extension)).find_map(|path| {
        let written = path.metadata().ok().filter(|found| found.is_file())?.modified().ok()?;
        Some((path, written))
    })
}

/// Does the task on the first line of standard input, and writes each finding as a line of JSON.
///
/// It ends the process if the input closes or the time is up, so it never outlives the server.
pub fn inspect() -> Result<(), Error> {
    let line = stdin().lock().lines().next().and_then(Result::ok).unwrap_or_default();
    let task = serde_json::from_str(&line).map_err(|error| Error::Options(error.to_string()))?;
    thread::spawn(|| stdin().read_to_end(&mut Vec::new()).map(|_| process::exit(0)));
    thread::spawn(|| {
        thread::sleep(TIME_LIMIT);
        process::exit(0)
    });
    let send = |finding: Finding| drop(writeln!(stdout(), "{}", serde_json::json!(finding)));
    let misfit = |problem: Problem| send(Finding::Misfit(problem.message, problem.location));
    match examine(task, send) {
        // A program may well reject the one point at which it was tried.
        Ok(()) | Err(Error::Rejected(_)) => {}
        Err(Error::Data(problems)) => problems.into_iter().for_each(misfit),
        Err(Error::Fatal(problem)) => misfit(problem),
        Err(other) => send(Finding::Misfit(other.to_string(), None)),
    }
    send(Finding::Done);
    Ok(())
}

fn examine(Task { files, data }: Task, send: impl Fn(Finding)) -> Result<(), Error> {
    let program = Program::from_files(files)?;
    let mut sources = DataSources::new(&program);
    sources.file(&data)?;
    let model = Model::new(&program, &sources.gather().data, 1)?;
    send(Finding::Sizes(model.sizes()));
    let explanation = model.explain(&vec![POINT; model.dimension()])?;
    let gradient = explanation.time;
    let cost = |canfield_api::LineCost { file, line, share, how, .. }| Cost {
        file,
        line,
        share,
        how,
        gradient,
    };
    send(Finding::Costs(explanation.lines.into_iter().map(cost).collect()));
    Ok(())
}

impl Finding {
    /// What stands in for those that an inspector never sent.
    pub fn unfinished() -> Self {
        let limit = TIME_LIMIT.as_secs();
        Self::Misfit(format!("the program took over {limit} s, or too much memory, to try"), None)
    }
}

impl Analysis {
    fn data_name(&self) -> String {
        let path = self.inspection.data.as_ref().and_then(|(path, _)| path.file_name());
        path.unwrap_or_default().to_string_lossy().into_owned()
    }

    fn costs(&self) -> impl Iterator<Item = &Cost> {
        self.inspection.findings.iter().flat_map(|finding| match finding {
            Finding::Costs(costs) => &costs[..],
            _ => &[],
        })
    }

    /// They are warnings, since the program may be meant for other data too.
    pub fn data_diagnostics(&self) -> Vec<Diagnostic> {
        let locate = |location: &String| {
            let (file, line) = location.rsplit_once(':')?;
            self.line(file, line.parse::<usize>().ok()?.checked_sub(1)?)
        };
        let misfits = self.inspection.findings.iter().filter_map(|finding| {
            let Finding::Misfit(message, location) = finding else { return None };
            let span = location.as_ref().and_then(locate).or_else(|| self.line(self.name(), 0))?;
            Some(Diagnostic::warning(span, format!("with {}: {message}", self.data_name())))
        });
        misfits.collect()
    }

    /// A sentence on a variable's size or value. For a local, it gives those of its sizes' variables.
    pub fn size_of(&self, variable: &Variable) -> Option<String> {
        let Some(Finding::Sizes(sizes)) = self.inspection.findings.first() else { return None };
        let known = |name: &str| sizes.iter().find(|size| size.name == name);
        let value = |size: &Size| Some(format!("`{}` is {}", size.name, size.value?));
        let facts = match (variable.role, known(&variable.name)) {
            (Role::Global, Some(size)) if size.dims.is_empty() => value(size)?,
            (Role::Global, Some(Size { dims, .. })) => {
                let dims: Vec<_> = dims.iter().map(usize::to_string).collect();
                format!("its size is {}", dims.join(" × "))
            }
            _ if variable.block == canfield_api::Block::Functions => return None,
            _ => {
                let declaration = self.declaration(variable);
                let words = declaration.split(|at: char| !at.is_alphanumeric() && at != '_');
                let mut facts: Vec<_> = words.filter_map(known).filter_map(value).collect();
                facts.dedup();
                Some(facts.join(", ")).filter(|facts| !facts.is_empty())?
            }
        };
        Some(format!("With {}, {facts}.", plain(&self.data_name())))
    }

    /// A sentence on the cost of the line that a span starts on.
    pub fn cost_at(&self, span: Span) -> Option<String> {
        let (file, line) = (self.file_of(span), self.range(span).start.line as usize + 1);
        let Cost { share, gradient, how, .. } =
            self.costs().find(|cost| cost.file == file && cost.line == line)?;
        Some(format!(
            "This line takes {:.0}% of a gradient's {gradient:.1?} ({how}).",
            100.0 * share
        ))
    }

    /// Each line's share of the gradient's time, to show at its end.
    pub fn cost_hints(&self, file: &str) -> Vec<InlayHint> {
        let hint = |cost: &Cost| {
            Some(InlayHint {
                position: self.range(self.line(file, cost.line - 1)?).end,
                label: Label::String(format!(
                    "{:.0}% of the gradient, {}",
                    100.0 * cost.share,
                    cost.how
                )),
                kind: None,
                text_edits: None,
                tooltip: None,
                padding_left: Some(true),
                padding_right: None,
                data: None,
            })
        };
        self.costs().filter(|cost| cost.file == file).filter_map(hint).collect()
    }
}
