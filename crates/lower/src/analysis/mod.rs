//! What can be told about a program before it is lowered.

mod inlining;

use std::sync::Arc;

use canfield_check::Program;
use canfield_check::tree::{ExprKind, FunctionId, Place, Stmt, StmtKind, VariableId};
pub use canfield_check::walk;
pub use inlining::reach_callback;

/// A program, with the decisions that hold for every way of lowering it.
pub struct Plan {
    /// The typed tree.
    pub program: Arc<Program>,
    in_memory: Vec<bool>,
    inlined: Vec<bool>,
}

impl Plan {
    pub fn new(program: Arc<Program>) -> Self {
        let mut regions = Regions {
            declared_in: vec![0; program.variables.len()],
            in_memory: vec![false; program.variables.len()],
            count: 0,
        };
        statement_lists(&program).for_each(|list| regions.enter(list));
        Self { in_memory: regions.in_memory, inlined: inlining::decide(&program), program }
    }

    /// Whether a variable needs cells of its own.
    ///
    /// One that is only ever assigned whole, and never under a branch or loop that its declaration
    /// is outside of, does not: each assignment just makes its name stand for another value. That
    /// keeps sizes constant and saves the copy and the initial fill.
    pub fn in_memory(&self, variable: VariableId) -> bool {
        self.in_memory[variable.0 as usize]
    }

    /// Whether all calls of a function are replaced by its body.
    pub fn inlined(&self, function: FunctionId) -> bool {
        self.inlined[function.0 as usize]
    }
}

/// The body of each function, then each block.
fn statement_lists(program: &Program) -> impl Iterator<Item = &[Stmt]> {
    let blocks = [
        &program.transformed_data,
        &program.transformed_parameters,
        &program.model,
        &program.generated_quantities,
    ];
    program.functions.iter().map(|function| &function.body).chain(blocks).map(Vec::as_slice)
}

/// Numbers the stretches of straight-line code.
struct Regions {
    declared_in: Vec<u32>,
    in_memory: Vec<bool>,
    count: u32,
}

impl Regions {
    fn enter(&mut self, list: &[Stmt]) {
        self.count += 1;
        self.visit(list, self.count);
    }

    fn visit(&mut self, list: &[Stmt], region: u32) {
        for stmt in list {
            match &stmt.kind {
                StmtKind::Declare(declaration) => {
                    self.declared_in[declaration.variable.0 as usize] = region;
                }
                StmtKind::Assign(place, _) => self.assigned(place, region),
                StmtKind::Block(body) => self.visit(body, region),
                _ => walk::bodies(stmt).into_iter().for_each(|body| self.enter(body)),
            }
        }
    }

    fn assigned(&mut self, place: &Place, region: u32) {
        for one in place.leaves() {
            let id = walk::root(one).0 as usize;
            let whole = matches!(one.kind, ExprKind::Variable(_));
            self.in_memory[id] |= !whole || self.declared_in[id] != region;
        }
    }
}
