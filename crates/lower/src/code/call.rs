//! Calls and operators.

use canfield_check::tree::{self, Callee, Expr};
use canfield_ir::{Int, Op};
use canfield_library::{Argument, Builtin, Call, Type, Value};

use super::Lowerer;
use crate::parts;

impl<'p, 'b> Lowerer<'p, 'b> {
    /// Lowers a call, which has a value if it has a type.
    pub(super) fn call(&mut self, call: &'p tree::Call, ty: Option<&Type>) -> Option<Value<'b>> {
        let arguments = self.arguments(&call.arguments);
        self.apply(&call.callee, arguments, call.unnormalized, ty)
    }

    pub(super) fn arguments(&mut self, list: &'p [Expr]) -> Vec<Argument<'b>> {
        let evaluate = |expr: &'p Expr| Argument {
            value: self.expression(expr),
            ty: expr.ty.clone(),
            varies: self.varies(expr),
        };
        list.iter().map(evaluate).collect()
    }

    /// Calls a function with arguments of the types that it takes.
    pub(super) fn apply(
        &mut self,
        callee: &Callee,
        mut arguments: Vec<Argument<'b>>,
        unnormalized: bool,
        ty: Option<&Type>,
    ) -> Option<Value<'b>> {
        let name = match callee {
            Callee::User(function) => return self.call_treated(*function, arguments, unnormalized),
            Callee::Builtin(name) => name,
            Callee::HigherOrder(..) if self.dry_run.is_some() => {
                self.dry_run = Some(true);
                return ty.map(|ty| parts::placeholder(self.b, ty));
            }
            Callee::HigherOrder(name, functions) => {
                for function in functions {
                    arguments.insert(function.position, self.function_argument(function));
                }
                name
            }
        };
        if let Some(result) = self.safe_arithmetic(name, &arguments) {
            return Some(result.into());
        }
        let returns = ty.expect("every built-in has a result").clone();
        let call = self.builtin_call(name, arguments, unnormalized, returns);
        let value = self.treated(&call, None).map(Value::from);
        Some(parts::loaded(value.unwrap_or_else(|| builtin(name).lower(&call))))
    }

    pub(super) fn builtin_call(
        &self,
        name: &'static str,
        arguments: Vec<Argument<'b>>,
        unnormalized: bool,
        returns: Type,
    ) -> Call<'b> {
        let drop_constants = unnormalized && self.context.drop_constants;
        Call { b: self.b, name, arguments, returns, drop_constants, jacobian: self.jacobian_cell() }
    }

    /// An operation on two `int`s, if it cannot overflow and so needs no check.
    fn safe_arithmetic(&mut self, name: &str, arguments: &[Argument<'b>]) -> Option<Int<'b>> {
        let [Argument { value: m, ty: Type::Int, .. }, Argument { value: n, ty: Type::Int, .. }] =
            arguments
        else {
            return None;
        };
        let (op, exact): (_, fn(i64, i64) -> i64) = match name {
            "add" => (Op::IntAdd, |m, n| m + n),
            "subtract" => (Op::IntSub, |m, n| m - n),
            "multiply" => (Op::IntMul, |m, n| m * n),
            _ => return None,
        };
        let (m, n) = (m.int(), n.int());
        let interval = self.intervals.of(m).combine(self.intervals.of(n), exact)?;
        let result = self.b.int(self.b.compute(op, &[m.value(), n.value()]));
        self.intervals.note(result, interval);
        Some(result)
    }
}

/// A built-in that the checker has found.
pub(super) fn builtin(name: &str) -> &'static Builtin {
    Builtin::named(name).expect("the checker takes its names from the library")
}
