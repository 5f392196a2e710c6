//! The calls between functions, and which of them to inline.

use canfield_check::Program;
use canfield_check::tree::{Callee, Expr, ExprKind, Stmt, StmtKind};

use super::{statement_lists, walk};

/// The most statements and expressions that a function with several callers may grow to, its own
/// callees included, and still be inlined. Without a limit, a chain of functions that each call
/// the next twice would grow exponentially.
const BUDGET: usize = 10_000;

/// The size of some statements, and the function behind each of their calls.
#[derive(Default)]
struct Body {
    size: usize,
    callees: Vec<usize>,
    /// Whether it hands a function to a built-in.
    has_callback: bool,
}

/// Whether each function is inlined.
pub fn decide(program: &Program) -> Vec<bool> {
    let bodies: Vec<_> = statement_lists(program).map(Body::of).collect();
    let count = program.functions.len();
    let mut callers = vec![Vec::new(); count];
    for (caller, body) in bodies.iter().enumerate() {
        body.callees.iter().for_each(|&callee| callers[callee].push(caller));
    }

    // Callees are settled before their callers. Recursive functions are settled from the start,
    // which leaves no cycle.
    let recursive = |id: usize| program.functions[id].recursive;
    let unsettled = |body: &Body| body.callees.iter().filter(|&&id| !recursive(id)).count();
    let mut waiting: Vec<_> = bodies.iter().map(unsettled).collect();
    let mut sizes: Vec<_> = bodies.iter().map(|body| body.size).collect();
    let mut ready: Vec<_> = (0..count).filter(|&id| waiting[id] == 0).collect();
    let mut inlined = vec![false; count];
    while let Some(id) = ready.pop() {
        if id >= count || recursive(id) {
            continue;
        }
        inlined[id] = sizes[id] <= BUDGET || callers[id].len() == 1;
        for &caller in &callers[id] {
            sizes[caller] += if inlined[id] { sizes[id] } else { 0 };
            waiting[caller] -= 1;
            if waiting[caller] == 0 {
                ready.push(caller);
            }
        }
    }
    inlined
}

/// Whether some statements hand a function to a built-in, themselves or through their calls.
pub fn reach_callback(program: &Program, list: &[Stmt]) -> bool {
    let (mut waiting, mut is_seen) = (vec![list], vec![false; program.functions.len()]);
    while let Some(body) = waiting.pop().map(Body::of) {
        if body.has_callback {
            return true;
        }
        let new = body.callees.into_iter().filter(|&id| !std::mem::replace(&mut is_seen[id], true));
        waiting.extend(new.map(|id| &program.functions[id].body[..]));
    }
    false
}

impl Body {
    fn of(list: &[Stmt]) -> Self {
        let mut body = Self::default();
        for stmt in walk::statements(list) {
            body.size += 1;
            match &stmt.kind {
                StmtKind::Call(call) => body.calls(&call.callee),
                StmtKind::Tilde(tilde) => {
                    let cdfs = tilde.truncation.iter().flat_map(|t| t.lcdf.iter().chain(&t.lccdf));
                    cdfs.chain([&tilde.density.callee]).for_each(|callee| body.calls(callee));
                }
                _ => {}
            }
            for expr in walk::expressions(stmt).into_iter().flat_map(Expr::descendants) {
                body.size += 1;
                if let ExprKind::Call(call) = &expr.kind {
                    body.calls(&call.callee);
                }
            }
        }
        body
    }

    fn calls(&mut self, callee: &Callee) {
        match callee {
            Callee::Builtin(_) => {}
            Callee::User(id) => self.callees.push(id.0 as usize),
            Callee::HigherOrder(_, functions) => {
                self.has_callback = true;
                self.callees.extend(functions.iter().map(|given| given.function.0 as usize));
            }
        }
    }
}
