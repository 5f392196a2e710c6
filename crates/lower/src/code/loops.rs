//! Loops.

use canfield_check::tree::{Callee, Expr, ExprKind, Stmt, VariableId};
use canfield_ir::{Int, Kind};
use canfield_library::{Type, Value, message};

use super::Lowerer;
use super::control::{Exits, Flags};
use super::interval::Interval;
use crate::analysis::{reach_callback, walk};
use crate::parts;

/// A counted loop of at most this many rounds idles through those that a jump skips. Unlike a
/// `while`, that can run in vector batches even if the jump depends on parameters.
const MOST_IDLE_ROUNDS: i64 = 256;

/// The most rounds that are unrolled to be rid of a solver. So many copies of a body are still far less
/// code than a solver's function with its derivatives.
const MOST_UNROLLED: i64 = 8;

/// A loop that is being built.
#[derive(Clone, Copy)]
struct Loop<'p> {
    body: &'p [Stmt],
    /// The jumps in the body that end the loop.
    stops: Exits,
    continues: bool,
}

impl<'p, 'b> Lowerer<'p, 'b> {
    pub(super) fn while_loop(&mut self, condition: &'p Expr, body: &'p [Stmt]) -> Exits {
        self.in_loop(body, |this, the_loop| {
            this.repeat_while(
                |this| this.then_flag(this.not_jumped(the_loop.stops), true, condition),
                |this| this.round(the_loop),
            )
        })
    }

    pub(super) fn for_loop(
        &mut self,
        variable: VariableId,
        [lower, upper]: [&'p Expr; 2],
        body: &'p [Stmt],
    ) -> Exits {
        let first = self.int(lower);
        let bind = |this: &mut Self, n: Int<'b>| this.bind(variable, n.into());
        self.in_loop(body, |this, the_loop| {
            if this.changes(upper, body) {
                // Stan evaluates the upper bound before every round.
                return this.count_while(the_loop, first, |this| this.int(upper), bind);
            }
            let last = this.int(upper);
            this.count(the_loop, first, last, bind)
        })
    }

    pub(super) fn for_each(
        &mut self,
        variable: VariableId,
        container: &'p Expr,
        body: &'p [Stmt],
    ) -> Exits {
        self.note_variation(variable, self.varies(container));
        let is_matrix = matches!(container.ty, Type::Matrix | Type::ComplexMatrix);
        let count = |all: &Value<'b>| match all.dims() {
            &[rows, columns] if is_matrix => rows * columns,
            dims => dims[0],
        };
        let first = self.b.int(0_i64);
        if !self.changes(container, body) {
            let mut all = self.expression(container);
            let last = count(&all) - 1;
            if is_matrix {
                all = all.map_parts(|part| part.transposed().flattened());
            }
            return self.in_loop(body, |this, the_loop| {
                this.count(the_loop, first, last, |this, i| {
                    let element: Value = all.map_parts(|part| part.pick(0, i).stored());
                    this.bind(variable, parts::loaded(element));
                })
            });
        }
        // Stan evaluates the container before every round, and copies one element.
        let last = |this: &mut Self| count(&this.expression(container)) - 1;
        let bind = |this: &mut Self, i: Int<'b>| {
            let all = this.expression(container);
            this.guard(i.lt(count(&all)), || message!["this loop's container has become shorter"]);
            let element: Value = all.map_parts(|part| match is_matrix {
                true => part.pick(0, i % part.dim(0)).pick(0, i / part.dim(0)),
                false => part.pick(0, i),
            });
            let element = parts::loaded(this.snapshot(&parts::loaded(element)));
            this.bind(variable, element);
        };
        self.in_loop(body, |this, the_loop| match container.kind {
            // A variable keeps its size.
            ExprKind::Variable(_) => {
                let last = last(this);
                this.count(the_loop, first, last, bind)
            }
            _ => this.count_while(the_loop, first, last, bind),
        })
    }

    /// Whether running `body` may change the value of an expression.
    fn changes(&self, expr: &Expr, body: &[Stmt]) -> bool {
        match &expr.kind {
            ExprKind::Variable(id) => self.plan.in_memory(*id) && walk::assigns(body, *id),
            ExprKind::Call(call)
                if let Callee::Builtin("size" | "num_elements" | "rows" | "cols" | "dims") =
                    call.callee
                    && let ExprKind::Variable(_) = call.arguments[0].kind =>
            {
                false
            }
            _ => expr.children().into_iter().any(|operand| self.changes(operand, body)),
        }
    }

    /// Gives `build` a loop with flags of its own.
    fn in_loop(
        &mut self,
        body: &'p [Stmt],
        build: impl FnOnce(&mut Self, Loop<'p>) -> Exits,
    ) -> Exits {
        let exits = Exits::of(body);
        let outer = self.context.flags;
        let in_loop = exits.contains(Exits::BREAK).then(|| self.b.cell(1_i64));
        self.context.flags = Flags { in_loop, in_round: None, ..outer };
        let stops = exits & (Exits::BREAK | Exits::RETURN);
        let exits = build(self, Loop { body, stops, continues: exits.contains(Exits::CONTINUE) });
        self.context.flags = outer;
        exits.of_loop()
    }

    fn round(&mut self, the_loop: Loop<'p>) -> Exits {
        self.context.flags.in_round = the_loop.continues.then(|| self.b.cell(1_i64));
        self.sequence(vec![the_loop.body])
    }

    /// Runs a round for each number from `first` to `last`, after `bind` has taken it.
    fn count(
        &mut self,
        the_loop: Loop<'p>,
        first: Int<'b>,
        last: Int<'b>,
        bind: impl Fn(&mut Self, Int<'b>),
    ) -> Exits {
        let rolled = |this: &mut Self| this.count_in_loop(the_loop, first, last, &bind);
        let Some((from, to)) = first.known().zip(last.known()) else { return rolled(self) };
        // A loop of one round is its body alone, with the number known.
        let unrolled = |this: &mut Self| {
            for n in from..=to {
                this.count_in_loop(the_loop, this.b.int(n), this.b.int(n), &bind);
            }
            Exits::FALL
        };
        // Where each round looks up which formula to use, the data may keep them all from a solver.
        let avoids_solver = (1..MOST_UNROLLED).contains(&(to - from))
            && the_loop.stops.is_empty()
            && self.dry_run.is_none()
            && reach_callback(self.program, the_loop.body)
            && self.meets_callback(rolled)
            && !self.meets_callback(unrolled);
        if avoids_solver { unrolled(self) } else { rolled(self) }
    }

    /// Like [`Lowerer::count`], with one copy of the body.
    fn count_in_loop(
        &mut self,
        the_loop: Loop<'p>,
        first: Int<'b>,
        last: Int<'b>,
        bind: impl FnOnce(&mut Self, Int<'b>),
    ) -> Exits {
        let interval = Interval(self.intervals.of(first).0, self.intervals.of(last).1);
        let bind = |this: &mut Self, n| {
            this.intervals.note(n, interval);
            bind(this, n);
        };
        if !the_loop.stops.is_empty() && interval.1 - interval.0 >= MOST_IDLE_ROUNDS {
            return self.count_while(the_loop, first, |_| last, bind);
        }
        let mut exits = Exits::FALL;
        self.b.for_range(first, last + 1, |n| {
            self.b.when(self.not_jumped(the_loop.stops), || {
                exits = self.nested(|this| {
                    bind(this, n);
                    this.round(the_loop)
                });
            });
        });
        exits
    }

    /// Whether `build` would hand a function to a built-in, by a dry run.
    fn meets_callback(&mut self, build: impl FnOnce(&mut Self) -> Exits) -> bool {
        let unfolded = self.unfolded;
        self.dry_run = Some(false);
        self.in_new_block(build);
        self.unfolded = unfolded;
        self.dry_run.take() == Some(true)
    }

    /// Like [`Lowerer::count`], as a `while` that evaluates `last` before each round.
    fn count_while(
        &mut self,
        the_loop: Loop<'p>,
        first: Int<'b>,
        last: impl Fn(&mut Self) -> Int<'b>,
        bind: impl FnOnce(&mut Self, Int<'b>),
    ) -> Exits {
        let b = self.b;
        // The cell holds the number before the round's, which fits 32 bits even after the last.
        let done = b.cell(first - 1);
        let test = |this: &mut Self| {
            b.choose(this.not_jumped(the_loop.stops), |running| match running {
                true => b.load_int(done, 0_i64).lt(last(this)),
                false => b.int(0_i64),
            })
        };
        self.repeat_while(test, |this| {
            let n = b.load_int(done, 0_i64) + 1;
            b.store(done, 0_i64, n);
            bind(this, n);
            this.round(the_loop)
        })
    }

    fn repeat_while(
        &mut self,
        test: impl FnOnce(&mut Self) -> Int<'b>,
        body: impl FnOnce(&mut Self) -> Exits,
    ) -> Exits {
        let (test, condition) = self.in_new_block(test);
        let (body, exits) = self.in_new_block(body);
        self.b.emit(Kind::While { test, condition: condition.value(), body });
        exits
    }
}
