//! The user's functions: inlined, called, or handed to a higher-order built-in.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use canfield_check::tree::{Expr, FunctionArgument, FunctionId, VariableId};
use canfield_ir::{self as ir, Buffer, Builder, Int};
use canfield_library::{Argument, Function, Parameter, Signature, Tensor, Type, Value, message};
use rustc_hash::FxHashMap;

use super::control::Flags;
use super::{Lowerer, Marking, Target, Treatment};
use crate::CallSites;
use crate::analysis::{Plan, reach_callback};
use crate::parts::{self, Carrier, Merge};

/// The most calls of recursive or large functions that are inlined in one program, and the size in
/// registers at which that stops. They bound the code for calls that branch or do not end.
const MOST_UNFOLDED: usize = 128;
const LARGEST_UNFOLDING: usize = 100_000;

/// The call whose body is being lowered, or the program's own blocks.
#[derive(Default)]
pub(super) struct CallContext<'p, 'b> {
    /// Whether `~` and `_lupdf` drop constants here.
    pub drop_constants: bool,
    /// Whether any argument depends on parameters.
    pub varies: bool,
    pub flags: Flags,
    /// Its number among the call sites, if those are kept.
    pub call: u32,
    /// The depth of the body's own statements, which is zero outside functions.
    depth: usize,
    /// How many inlined calls are open, this one included.
    inlined: usize,
    /// What is returned from under a branch or loop.
    merged: Option<Merge<'p, 'b>>,
    /// What is returned, if the only `return` that can run is under no branch or loop.
    direct: Option<Value<'b>>,
}

impl CallContext<'_, '_> {
    pub fn is_outermost(&self) -> bool {
        self.depth == 0
    }
}

/// A function, with all that its code depends on besides its arguments' values.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Instance {
    function: FunctionId,
    drop_constants: bool,
    varying: Vec<bool>,
}

/// The functions of one IR program, for the calls that are not inlined.
#[derive(Clone, Default)]
pub(super) struct Subroutines {
    built: Rc<RefCell<FxHashMap<Instance, ir::FunctionId>>>,
    /// The function behind each program that this one is a callback of, or is itself.
    callbacks: Vec<FunctionId>,
    /// Where the calls that are inlined are recorded, if anywhere.
    pub call_sites: Option<CallSites>,
}

impl<'p, 'b> Lowerer<'p, 'b> {
    pub fn call_user(
        &mut self,
        function: FunctionId,
        arguments: Vec<Argument<'b>>,
        unnormalized: bool,
    ) -> Option<Value<'b>> {
        let adds_terms = self.program[function].name.ends_with("_lp");
        let instance = Instance {
            function,
            drop_constants: self.context.drop_constants && (unnormalized || adds_terms),
            varying: arguments.iter().map(|argument| argument.varies).collect(),
        };
        let values: Vec<_> = arguments.into_iter().map(|argument| argument.value).collect();
        if self.plan.inlined(function) {
            self.inline(&instance, &values)
        } else if self.may_unfold(function) {
            self.unfold(&instance, &values)
        } else if let Some(has_met) = &mut self.dry_run {
            let function = &self.program[function];
            *has_met |= reach_callback(self.program, &function.body);
            function.returns.as_ref().map(|ty| parts::placeholder(self.b, ty))
        } else {
            self.call_subroutine(&instance, &values)
        }
    }

    /// Whether a recursive or large function may be inlined here, where the data may rule out most
    /// of it. The data must have decided every branch since any open call of it began, so that the
    /// unfolding ends where a recursion does.
    fn may_unfold(&self, function: FunctionId) -> bool {
        let last = self.unfolding.iter().rfind(|call| call.0 == function);
        self.unfolded < MOST_UNFOLDED
            && self.b.size() < LARGEST_UNFOLDING
            && last.is_none_or(|call| call.1 == self.branches())
    }

    /// How many branches and loops enclose the code that is being built.
    fn branches(&self) -> usize {
        self.depth - self.context.inlined
    }

    /// Inlines a function whose variables its caller may have too.
    fn unfold(&mut self, instance: &Instance, arguments: &[Value<'b>]) -> Option<Value<'b>> {
        let (variables, fixed) = (self.variables.clone(), self.fixed.clone());
        self.unfolded += 1;
        self.unfolding.push((instance.function, self.branches()));
        let result = self.inline(instance, arguments);
        self.unfolding.pop();
        (self.variables, self.fixed) = (variables, fixed);
        result
    }

    fn inline(&mut self, instance: &Instance, arguments: &[Value<'b>]) -> Option<Value<'b>> {
        let function = &self.program[instance.function];
        for ((&id, value), &varies) in
            function.arguments.iter().zip(arguments).zip(&instance.varying)
        {
            // A function cannot assign to its caller's variables, so views of them stay valid.
            self.bind(id, value.map_parts(Tensor::stored));
            self.note_variation(id, varies);
        }
        let context = CallContext {
            drop_constants: instance.drop_constants,
            varies: instance.varying.contains(&true),
            flags: Flags { in_function: Some(self.b.cell(1_i64)), ..Flags::default() },
            call: self
                .subroutines
                .call_sites
                .as_ref()
                .map_or(0, |call_sites| call_sites.enter(self.b.site())),
            depth: self.depth + 1,
            inlined: self.context.inlined + 1,
            merged: function.returns.as_ref().map(|ty| Merge::new(self.b, ty)),
            direct: None,
        };
        let (caller, changing) =
            (std::mem::replace(&mut self.context, context), self.changing.clone());
        self.nested(|this| this.sequence(vec![&function.body]));
        self.changing = changing;
        let context = std::mem::replace(&mut self.context, caller);
        context.direct.or_else(|| context.merged.map(|merged| merged.read()))
    }

    /// Records whether an argument or loop variable depends on parameters.
    pub(super) fn note_variation(&mut self, variable: VariableId, varies: bool) {
        if varies {
            self.fixed.remove(&variable);
        } else {
            self.fixed.insert(variable);
        }
    }

    /// Makes an expression the result of the function that is being lowered.
    pub(super) fn give_result(&mut self, result: &'p Expr) {
        let value = self.expression(result);
        match &mut self.context.merged {
            Some(merged) if merged.is_used() || self.depth > self.context.depth => {
                merged.write(&value);
            }
            _ => self.context.direct = Some(value),
        }
    }

    /// Calls a function of the IR. It takes the offset and sizes of every tensor in one buffer,
    /// then the tensors' buffers, the target if it uses that, and a carrier for its result.
    fn call_subroutine(&mut self, instance: &Instance, values: &[Value<'b>]) -> Option<Value<'b>> {
        let b = self.b;
        let callee = self.subroutine(instance);
        let tensors: Vec<_> = values.iter().flat_map(Value::parts).collect();
        let slices: Vec<_> = tensors.iter().map(|tensor| tensor.slice()).collect();
        let extents = tensors.iter().zip(&slices).flat_map(|(tensor, slice)| {
            std::iter::once(b.int(slice.offset)).chain(tensor.dims().iter().copied())
        });
        let extents: Vec<_> = extents.collect();
        let header = b.alloc(ir::Type::Int, extents.len() as i64);
        (0_i64..).zip(extents).for_each(|(at, extent)| b.store(header, at, extent));

        let returns = self.program[instance.function].returns.as_ref();
        let result = returns.map(|ty| Carrier::local(b, ty));
        let mut buffers = vec![header];
        buffers.extend(slices.iter().map(|slice| slice.buffer));
        buffers.extend(self.shared_target(instance.function));
        buffers.extend(result.iter().flat_map(Carrier::buffers));
        b.call(callee, buffers);
        result.map(|carrier| carrier.read(b, |_| None))
    }

    fn subroutine(&mut self, instance: &Instance) -> ir::FunctionId {
        if let Some(&known) = self.subroutines.built.borrow().get(instance) {
            return known;
        }
        let (b, function) = (self.b, &self.program[instance.function]);
        let id = b.declare();
        self.subroutines.built.borrow_mut().insert(instance.clone(), id);
        b.define(id, || {
            let header = b.input(ir::Type::Int);
            let mut extents = (0_i64..).map(|at| b.load_int(header, at));
            let types = function.arguments.iter().map(|&argument| &self.program[argument].ty);
            let values: Vec<_> = types.map(|ty| received(b, ty, &mut extents)).collect();
            let cell = self.shared_target(instance.function).map(|_| b.output(ir::Type::Real));
            let result = function.returns.as_ref().map(|ty| Carrier::output(b, ty));

            let mut callee = Lowerer::new(b, self.plan, None);
            callee.target = Target { cell, ..self.target };
            callee.subroutines = self.subroutines.clone();
            callee.depth = self.depth;
            callee.unfolded = MOST_UNFOLDED;
            if let Some((value, carrier)) = callee.inline(instance, &values).zip(result) {
                carrier.write(b, &value);
            }
        });
        id
    }

    /// The target's cell, if a function may use it.
    fn shared_target(&self, function: FunctionId) -> Option<Buffer> {
        let name = &self.program[function].name;
        self.target.cell.filter(|_| name.ends_with("_lp") || name.ends_with("_jacobian"))
    }

    /// A function as the argument of a higher-order built-in.
    pub(super) fn function_argument(&self, given: &FunctionArgument) -> Argument<'b> {
        let function = &self.program[given.function];
        let parameter =
            |&id: &VariableId| Parameter { ty: self.program[id].ty.clone(), data_only: false };
        let signature = Signature {
            parameters: function.arguments.iter().map(parameter).collect(),
            returns: function.returns.clone().expect("a function that is passed has a result"),
        };
        let callback = Callback {
            plan: self.plan.clone(),
            given: *given,
            drop_constants: self.context.drop_constants,
            home: self.b,
            treatment: self.treatment.clone(),
            marking: self.marking,
            subroutines: self.subroutines.clone(),
            depth: self.depth,
        };
        let value = Value::Function(Rc::new(callback));
        Argument { value, ty: Type::Function(Box::new(signature)), varies: false }
    }
}

/// An argument of a subroutine, as the next few of its buffers and extents.
fn received<'b>(
    b: &'b Builder,
    ty: &Type,
    extents: &mut impl Iterator<Item = Int<'b>>,
) -> Value<'b> {
    let mut tensors = parts::kinds(ty).into_iter().map(|(ty, rank)| {
        let extents: Vec<_> = extents.take(1 + rank).collect();
        Tensor::dense(b.input(ty), extents[0], &extents[1..])
    });
    parts::loaded(parts::assemble(ty, &mut tensors))
}

/// A user's function in the hands of a built-in.
struct Callback<'b> {
    plan: Arc<Plan>,
    given: FunctionArgument,
    drop_constants: bool,
    /// The builder of the program that passes it.
    home: &'b Builder,
    treatment: Treatment,
    marking: Option<Marking>,
    subroutines: Subroutines,
    depth: usize,
}

impl Function for Callback<'_> {
    fn call<'c>(&self, b: &'c Builder, arguments: Vec<Argument<'c>>) -> Value<'c> {
        let FunctionArgument { function, unnormalized, .. } = self.given;
        let mut lowerer = Lowerer::new(b, &self.plan, None);
        lowerer.context.drop_constants = self.drop_constants;
        lowerer.depth = self.depth;
        lowerer.subroutines = self.subroutines.clone();
        let declared = &self.plan.program[function];
        if std::ptr::eq(b, self.home) {
            (lowerer.treatment, lowerer.marking) = (self.treatment.clone(), self.marking);
        } else {
            // Each callback is a program of its own, so one that contains itself has no end.
            let again = self.subroutines.callbacks.contains(&function);
            if let (true, Some(ty)) = (again, &declared.returns) {
                lowerer.at(declared.span, |this| {
                    this.guard(b.int(0_i64), || {
                        message![
                            "a solver that runs this function cannot be started from inside it"
                        ]
                    });
                });
                return parts::placeholder(b, ty);
            }
            lowerer.subroutines.built = Rc::default();
            lowerer.subroutines.callbacks.push(function);
        }
        let result = lowerer.call_user(function, arguments, unnormalized);
        result.expect("a function that is passed has a result")
    }
}
