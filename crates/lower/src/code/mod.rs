//! The translation of statements and expressions.

mod assign;
mod call;
mod control;
mod declare;
mod expression;
mod function;
mod index;
mod interval;
mod literal;
mod loops;
mod outcomes;
mod print;
mod terms;
mod tilde;

use std::sync::Arc;

use canfield_check::Program;
use canfield_check::tree::{Accumulator, Expr, FunctionId, Stmt, StmtKind, VariableId};
use canfield_ir::{Block, Buffer, Builder, Int, Message, Real, Severity, Site};
use canfield_library::{Value, message};
use canfield_syntax::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::CallSites;
use crate::analysis::Plan;
use crate::missing::Gaps;
use crate::parts::{self, Known};
pub use declare::structure;
use function::{CallContext, Subroutines};
use interval::Intervals;
pub use outcomes::{Components, Omission, Treatment};
pub use terms::{Marking, Space};

/// The value of each variable that is known before the model runs.
pub type Constants = FxHashMap<VariableId, Vec<Known>>;

/// Where the terms of the log density go.
#[derive(Clone, Copy, Default)]
pub struct Target {
    /// The cell that holds their sum. Callbacks and data have none.
    pub cell: Option<Buffer>,
    /// Whether Jacobian adjustments are among them.
    pub jacobian: bool,
    /// Whether a sum that is no longer finite is a rejection, which names the statement at fault.
    pub watched: bool,
}

/// Builds one function of the IR.
pub struct Lowerer<'p, 'b> {
    pub b: &'b Builder,
    pub program: &'p Program,
    plan: &'p Arc<Plan>,
    constants: Option<&'p Constants>,
    /// The data that has missing entries, which cannot be read until it is bound.
    gaps: &'p [Gaps],
    pub treatment: Treatment,
    /// How densities are marked, if the log density is to be taken apart.
    pub marking: Option<Marking>,
    /// The statement or expression that is being lowered.
    place: Span,
    target: Target,
    variables: FxHashMap<VariableId, Value<'b>>,
    /// The arguments and loop variables in scope that depend on no parameter in this call.
    fixed: FxHashSet<VariableId>,
    /// The buffers of variables that may yet be assigned.
    changing: FxHashSet<Buffer>,
    /// The value of the last link of a chain of operators.
    previous: Option<Value<'b>>,
    context: CallContext<'p, 'b>,
    intervals: Intervals,
    subroutines: Subroutines,
    /// The open calls of recursive or large functions that are inlined, each with the branches around it.
    unfolding: Vec<(FunctionId, usize)>,
    /// How many such calls there have been.
    unfolded: usize,
    /// In a dry run, whose code is thrown away: whether it has met a built-in that takes a function.
    dry_run: Option<bool>,
    /// How many branches, loops and calls enclose the code that is being built.
    depth: usize,
}

/// The deepest nesting of branches, loops and inlined calls together.
const MAX_DEPTH: usize = 2_000;

impl<'p, 'b> Lowerer<'p, 'b> {
    /// Starts outside any function.
    pub fn new(b: &'b Builder, plan: &'p Arc<Plan>, constants: Option<&'p Constants>) -> Self {
        Self {
            b,
            program: &plan.program,
            plan,
            constants,
            gaps: &[],
            treatment: Treatment::default(),
            marking: None,
            place: Span::default(),
            target: Target::default(),
            variables: FxHashMap::default(),
            fixed: FxHashSet::default(),
            changing: FxHashSet::default(),
            previous: None,
            context: CallContext::default(),
            intervals: Intervals::default(),
            subroutines: Subroutines::default(),
            unfolding: Vec::new(),
            unfolded: 0,
            dry_run: None,
            depth: 0,
        }
    }

    /// Names the data that has missing entries.
    pub fn with_gaps(self, gaps: &'p [Gaps]) -> Self {
        Self { gaps, ..self }
    }

    /// Sends terms to `target`, less those that are constant if `drop_constants`.
    pub fn with_target(mut self, target: Target, drop_constants: bool) -> Self {
        self.target = target;
        self.context.drop_constants = drop_constants;
        self
    }

    /// Records the calls that are inlined, which changes what sites mean.
    pub fn with_call_sites(mut self, call_sites: Option<&CallSites>) -> Self {
        self.subroutines.call_sites = call_sites.cloned();
        self
    }

    /// Lowers a block of the program, and checks its variables against their constraints.
    pub fn block(&mut self, list: &'p [Stmt]) {
        self.sequence(vec![list]);
        self.changing.clear();
        for (declaration, span) in crate::globals(self.program, list) {
            self.at(span, |this| this.validate(declaration));
        }
    }

    /// Makes a variable's name stand for a value.
    pub fn bind(&mut self, variable: VariableId, value: Value<'b>) {
        self.variables.insert(variable, value);
    }

    /// What a variable's name has been made to stand for, if anything.
    pub fn binding(&self, variable: VariableId) -> Option<&Value<'b>> {
        self.variables.get(&variable)
    }

    /// A variable's value. If it is in memory, this is a view of its cells, even for a scalar.
    pub fn variable(&self, variable: VariableId) -> Value<'b> {
        self.variables.get(&variable).cloned().unwrap_or_else(|| {
            if let Some(gaps) = self.gaps.iter().find(|gaps| gaps.id == variable) {
                return gaps.guarded(self.b).into();
            }
            let known = &self.constants.expect("functions see only their own variables")[&variable];
            let mut tensors = known.iter().map(|part| part.tensor(self.b));
            parts::assemble(&self.program[variable].ty, &mut tensors)
        })
    }

    /// Attributes what `build` builds to a place in the source.
    pub fn at<R>(&mut self, span: Span, build: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.b.set_site(match self.subroutines.call_sites {
            Some(_) => CallSites::site(span, self.context.call),
            None => Site(span.start, span.end),
        });
        let place = std::mem::replace(&mut self.place, span);
        let result = build(self);
        self.place = place;
        self.b.set_site(outer);
        result
    }

    /// Lowers a statement that has no statements inside it and does not jump.
    fn simple_statement(&mut self, stmt: &'p Stmt) {
        match &stmt.kind {
            StmtKind::Declare(declaration) => self.declare(declaration),
            StmtKind::Assign(place, value) => self.assign(place, value),
            StmtKind::Increment(accumulator, terms) => self.increment(*accumulator, terms),
            StmtKind::Tilde(tilde) => self.tilde(tilde),
            StmtKind::Call(call) => drop(self.call(call, None)),
            StmtKind::Print(items) => self.print(items),
            StmtKind::Reject(items) => self.fail(Severity::Reject, items),
            StmtKind::FatalError(items) => self.fail(Severity::Fatal, items),
            _ => unreachable!("control flow is lowered as part of a sequence"),
        }
    }

    fn increment(&mut self, accumulator: Accumulator, terms: &'p Expr) {
        let terms = self.expression(terms);
        if accumulator == Accumulator::Target || self.target.jacobian {
            let terms = terms.tensor();
            terms.for_each(|index| {
                match self.marking.filter(|_| accumulator == Accumulator::Jacobian) {
                    Some(marking) => {
                        self.b.accumulate(marking.adjustments, 0_i64, terms.real(index))
                    }
                    None => self.add_term(terms.real(index)),
                }
            });
        }
    }

    fn add_term(&self, term: Real<'b>) {
        let cell = self.target_cell();
        self.b.accumulate(cell, 0_i64, term);
        self.watch_target();
    }

    /// Rejects a log density that is not finite, if that was asked for.
    pub fn watch_target(&self) {
        if self.target.watched {
            let sum = self.b.load_real(self.target_cell(), 0_i64);
            self.b.check(sum.is_finite(), Severity::Reject, || {
                message!["this makes the log density ", sum]
            });
        }
    }

    fn target_cell(&self) -> Buffer {
        self.target.cell.expect("the checker allows terms only where there is a target")
    }

    /// The cell for Jacobian adjustments, unless they are left out.
    fn jacobian_cell(&self) -> Option<Buffer> {
        let cell = self.marking.map(|marking| marking.adjustments).or(self.target.cell);
        cell.filter(|_| self.target.jacobian)
    }

    /// Ends the run unless a condition holds, on which later code may rely.
    fn guard(&self, condition: Int<'b>, message: impl FnOnce() -> Message) {
        self.b.guard(condition, Severity::Fatal, message);
    }

    /// The source of an expression, shortened to fit in a message.
    fn quote(&self, expr: &Expr) -> String {
        const MOST: usize = 40;
        let text = self.program.sources.text(expr.span);
        let line = text.lines().next().unwrap_or_default();
        let shown = &line[..line.floor_char_boundary(MOST)];
        format!("`{shown}{}`", if shown.len() < text.len() { "..." } else { "" })
    }

    /// Builds code that runs under a branch or in a loop.
    fn nested<R>(&mut self, build: impl FnOnce(&mut Self) -> R) -> R {
        self.depth += 1;
        let result = build(self);
        self.depth -= 1;
        result
    }

    /// Like [`Lowerer::nested`], collecting the instructions for the caller to place.
    fn in_new_block<R>(&mut self, build: impl FnOnce(&mut Self) -> R) -> (Block, R) {
        self.b.block(|| self.nested(build))
    }

    /// Whether the nesting is past its limit, in which case the code ends the run.
    fn too_deep(&self) -> bool {
        let too_deep = self.depth > MAX_DEPTH;
        self.guard(self.b.int(i64::from(!too_deep)), || {
            message![format!("branches, loops and calls are nested more than {MAX_DEPTH} deep")]
        });
        too_deep
    }

    /// The same value, cheap to read often and safe from later assignments.
    fn snapshot(&self, value: &Value<'b>) -> Value<'b> {
        value.map_parts(|part| match part.buffer() {
            Some(buffer) if self.changing.contains(&buffer) => part.copied(),
            _ => part.stored(),
        })
    }
}
