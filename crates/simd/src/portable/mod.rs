//! Emits kernels through Cranelift, whose vectors have two lanes on every processor.
//!
//! They are tuned for NEON, with its 32 registers and up to four pipelines. Cranelift's optimiser is
//! off, so whatever need not be in a loop is kept out of it here.

mod access;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, F64X2, I32, I64, I64X2};
use cranelift_codegen::ir::{
    self, AbiParam, InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind, Value,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use rustc_hash::FxHashMap;

use crate::convention::{SLOT, each_lane};
use crate::interleave::Loops;
use crate::kernel::{
    Binary, Kernel, Logic, Node, Pointer, Reduction, Relation, Rows, Scalar, Steps, Unary,
};
use crate::{Code, CompileError, Target, kernel_convention};
use access::Indexes;

/// Arrays are aligned for their cells, but not for vectors.
const VALID: MemFlagsData = MemFlagsData::new().with_notrap();

const FIRST_LANE: [u64; 2] = [u64::MAX, 0];

/// A kernel as a Cranelift function, whose constants are placed with the code.
pub(crate) fn translate(
    kernel: &Kernel,
    isa: &dyn TargetIsa,
    code: &mut Code,
) -> Result<ir::Function, CompileError> {
    let (mut function, mut context) = (ir::Function::new(), FunctionBuilderContext::new());
    function.signature = Signature {
        params: vec![AbiParam::new(I64)],
        returns: vec![AbiParam::new(I32)],
        call_conv: kernel_convention(isa),
    };
    let mut b = FunctionBuilder::new(&mut function, &mut context);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let (words, row, record) = (b.block_params(entry)[0], b.declare_var(I64), b.declare_var(I64));
    let pool = b.ins().iconst(I64, 0);
    let mut emitter = Emitter {
        b,
        words,
        row,
        record,
        carried: Vec::new(),
        lanes: 2,
        pool,
        constants: Vec::new(),
        pointers: FxHashMap::default(),
        at_rows: FxHashMap::default(),
    };
    emitter.kernel(kernel);
    let Emitter { mut b, constants, .. } = emitter;
    b.seal_all_blocks();
    b.finalize(isa.frontend_config());

    let bytes: Vec<_> = constants.as_flattened().iter().flat_map(|it| it.to_ne_bytes()).collect();
    let address = code.place(&bytes)?.expose_provenance();
    let placeholder = function.dfg.value_def(pool).unwrap_inst();
    function.replace(placeholder).iconst(I64, address as i64);
    Ok(function)
}

/// Masks are vectors of reals whose bits are all ones or all zeros.
struct Emitter<'a> {
    b: FunctionBuilder<'a>,
    words: Value,
    row: Variable,
    record: Variable,
    carried: Vec<Variable>,
    /// How many lanes hold rows. With one, the other lane repeats it.
    lanes: u8,
    /// The address of the constants. Loading one takes an instruction, and building it up to five.
    pool: Value,
    constants: Vec<[u64; 2]>,
    /// The value of each pointer that the present steps use, and the same at the present row.
    pointers: FxHashMap<Pointer, Value>,
    at_rows: FxHashMap<Pointer, Value>,
}

/// Control.
impl Emitter<'_> {
    fn kernel(&mut self, kernel: &Kernel) {
        for initial in &kernel.carried {
            let (variable, initial) =
                (self.b.declare_var(F64X2), self.constant([initial.to_bits(); 2]));
            self.b.def_var(variable, initial);
            self.carried.push(variable);
        }
        let (start, stop) = (self.word(I64, 0), self.word(I64, 1));
        match kernel.rows {
            Rows::Range { .. } => self.rows(kernel, start, stop),
            Rows::Segments { shifts } => {
                self.b.def_var(self.record, start);
                self.while_below(self.record, stop, Rows::shift_offset(shifts).into(), |this| {
                    let record = this.b.use_var(this.record);
                    let [start, end] = [0, 4].map(|at| this.b.ins().sload32(VALID, record, at));
                    this.rows(kernel, start, end);
                    this.set_pointers(&kernel.after_segment);
                    this.steps(&kernel.after_segment);
                });
            }
        }
        self.set_pointers(&kernel.after);
        self.steps(&kernel.after);
        self.exit(0);
    }

    fn rows(&mut self, kernel: &Kernel, start: Value, end: Value) {
        self.set_pointers(&kernel.body);
        self.b.def_var(self.row, start);
        let Loops { interleaved, has_full, has_partial } = Loops::new(kernel, Target::Portable);
        let several = interleaved.as_ref().map(|(steps, copies)| (steps, 2 * *copies as i64));
        let (full, partial) = ((&kernel.body, 2), (&kernel.body, 1));
        let loops = [several, has_full.then_some(full), has_partial.then_some(partial)];
        for (steps, rows) in loops.into_iter().flatten() {
            let limit = self.b.ins().iadd_imm_s(end, 1 - rows);
            self.lanes = rows.min(2) as u8;
            self.while_below(self.row, limit, rows, |this| this.steps(steps));
        }
        self.lanes = 2;
    }

    fn while_below(
        &mut self,
        counter: Variable,
        limit: Value,
        step: i64,
        body: impl FnOnce(&mut Self),
    ) {
        let top = self.b.create_block();
        self.b.ins().jump(top, &[]);
        self.b.switch_to_block(top);
        let present = self.b.use_var(counter);
        let below = self.b.ins().icmp(IntCC::SignedLessThan, present, limit);
        self.when(below, |this, _| {
            body(this);
            let next = this.b.ins().iadd_imm_s(present, step);
            this.b.def_var(counter, next);
            this.b.ins().jump(top, &[]);
        });
    }

    /// Branches to code that ends its own block. That is given the block in which the rest goes on.
    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self, ir::Block)) {
        let (inside, after) = (self.b.create_block(), self.b.create_block());
        self.b.ins().brif(condition, inside, &[], after, &[]);
        self.b.switch_to_block(inside);
        then(self, after);
        self.b.switch_to_block(after);
    }

    /// The same, for the rare case that a mask holds in some lane.
    fn when_any(&mut self, mask: Value, then: impl FnOnce(&mut Self, ir::Block)) {
        let mask = self.cast(I64X2, mask);
        let any = self.b.ins().vany_true(mask);
        self.when(any, |this, after| {
            let inside = this.b.current_block().expect("a block was just begun");
            this.b.set_cold_block(inside);
            then(this, after);
        });
    }

    fn exit(&mut self, status: u32) {
        let status = self.b.ins().iconst(I32, i64::from(status));
        self.b.ins().return_(&[status]);
    }
}

/// Nodes.
impl Emitter<'_> {
    fn steps(&mut self, steps: &Steps) {
        self.at_rows.clear();
        // Where there is one row, masks must hold for its copy too, or it would take another path.
        let mut values = vec![self.constant([u64::MAX; 2]); steps.0.len()];
        for (id, node) in steps.live().filter(|(_, node)| **node != Node::Active) {
            let operands: Vec<_> = node.operands().into_iter().map(|id| values[id]).collect();
            if node.is_effect() {
                self.effect(steps, node, &operands);
            } else {
                values[id] = self.value(steps, node, &operands);
            }
        }
    }

    fn value(&mut self, steps: &Steps, node: &Node, x: &[Value]) -> Value {
        match *node {
            Node::Constant(bits) => self.constant([bits; 2]),
            Node::Argument(position) => {
                let argument = self.word(F64, position);
                self.b.ins().splat(F64X2, argument)
            }
            Node::Row => self.by_lane(|this, lane| {
                let first = this.b.use_var(this.row);
                let row = this.b.ins().iadd_imm_s(first, i64::from(lane));
                this.b.ins().fcvt_from_sint(F64, row)
            }),
            Node::Carried(carry) => self.b.use_var(self.carried[carry.0]),
            Node::Load { array, .. } => self.load(array),
            Node::Broadcast(array) => self.spread(array, (self.first(array), array.offset)),
            Node::Gather { array, index } => {
                self.gather(array, Indexes::new(&steps.0[index], x[0]))
            }
            Node::Unary(op, _) => self.unary(op, x[0]),
            Node::Binary(Binary::Min, bound, _) if is_plain(&steps.0[bound]) => {
                self.b.ins().fmin(x[0], x[1])
            }
            Node::Binary(Binary::Max, bound, _) if is_plain(&steps.0[bound]) => {
                self.b.ins().fmax(x[0], x[1])
            }
            Node::Binary(op, ..) => self.binary(op, x[0], x[1]),
            Node::MulWhere { .. } => {
                let product = self.b.ins().fmul(x[1], x[2]);
                self.b.ins().band(x[0], product)
            }
            Node::Fused { negate_product, negate_c, .. } => {
                let a = if negate_product { self.b.ins().fneg(x[0]) } else { x[0] };
                let c = if negate_c { self.b.ins().fneg(x[2]) } else { x[2] };
                self.b.ins().fma(a, x[1], c)
            }
            Node::Compare { relation, negated, .. } => {
                let holds = self.compare(relation, x[0], x[1]);
                if negated { self.b.ins().bnot(holds) } else { holds }
            }
            Node::Logic(logic, ..) => self.binary(Binary::Bits(logic), x[0], x[1]),
            Node::Select { .. } => self.b.ins().bitselect(x[0], x[1], x[2]),
            Node::Patch { function, .. } => self.patch(x[0], function, &x[1..]),
            _ => unreachable!("{node:?} has no result"),
        }
    }

    fn effect(&mut self, steps: &Steps, node: &Node, x: &[Value]) {
        match *node {
            Node::Store { array, .. } => self.store(array, x[0]),
            // Cranelift has no such instruction.
            Node::Prefetch(_) => {}
            Node::Scatter { array, index, combine, .. } => {
                self.scatter(array, Indexes::new(&steps.0[index], x[0]), x[1], combine);
            }
            Node::Set(carry, _) | Node::Add { carry, .. } => {
                let before = self.b.use_var(self.carried[carry.0]);
                let negate = matches!(node, Node::Add { negate: true, .. });
                let first = if negate { self.b.ins().fneg(x[0]) } else { x[0] };
                let mut after = match (node, x) {
                    (Node::Set(..), _) => first,
                    (_, &[_, factor]) => self.b.ins().fma(first, factor, before),
                    _ => self.b.ins().fadd(before, first),
                };
                if self.lanes == 1 {
                    let active = self.constant(FIRST_LANE);
                    after = self.b.ins().bitselect(active, after, before);
                }
                self.b.def_var(self.carried[carry.0], after);
            }
            Node::Require { status, .. } => {
                let mut broken = self.b.ins().bnot(x[0]);
                if self.lanes == 1 {
                    let active = self.constant(FIRST_LANE);
                    broken = self.b.ins().band(active, broken);
                }
                self.when_any(broken, |this, _| this.exit(status));
            }
            Node::Total { array, .. } => {
                let sum = self.reduce(x[0], Reduction::Sum);
                let cell = (self.first(array), array.offset);
                self.write(array, cell, sum, Some(Reduction::Sum));
            }
            Node::Output { word, reduction, .. } => {
                let reduced = self.reduce(x[0], reduction);
                self.b.ins().store(VALID, reduced, self.words, 8 * word as i32);
            }
            _ => unreachable!("{node:?} has no effect"),
        }
    }

    fn constant(&mut self, bits: [u64; 2]) -> Value {
        let position =
            self.constants.iter().position(|known| *known == bits).unwrap_or_else(|| {
                self.constants.push(bits);
                self.constants.len() - 1
            });
        self.b.ins().load(F64X2, VALID, self.pool, (position * size_of_val(&bits)) as i32)
    }

    fn cast(&mut self, to: ir::Type, value: Value) -> Value {
        self.b.ins().bitcast(to, MemFlagsData::new(), value)
    }

    fn unary(&mut self, op: Unary, x: Value) -> Value {
        match op {
            Unary::Sqrt => self.b.ins().sqrt(x),
            Unary::Floor => self.b.ins().floor(x),
            Unary::ShiftUp | Unary::ShiftDown => {
                let (bits, ins) = (self.cast(I64X2, x), self.b.ins());
                let shifted = if op == Unary::ShiftUp {
                    ins.ishl_imm_u(bits, 52)
                } else {
                    ins.ushr_imm_u(bits, 52)
                };
                self.cast(F64X2, shifted)
            }
            Unary::Exponent | Unary::Significand => unreachable!("{op:?} is for AVX-512"),
        }
    }

    fn binary(&mut self, op: Binary, x: Value, y: Value) -> Value {
        match op {
            Binary::Add => self.b.ins().fadd(x, y),
            Binary::Sub => self.b.ins().fsub(x, y),
            Binary::Mul => self.b.ins().fmul(x, y),
            Binary::Div => self.b.ins().fdiv(x, y),
            Binary::Min | Binary::Max => {
                let (low, high) = if op == Binary::Min { (x, y) } else { (y, x) };
                let x_wins = self.compare(Relation::Less, low, high);
                self.b.ins().bitselect(x_wins, x, y)
            }
            Binary::Bits(Logic::And) => self.b.ins().band(x, y),
            Binary::Bits(Logic::AndNot) => self.b.ins().band_not(y, x),
            Binary::Bits(Logic::Or) => self.b.ins().bor(x, y),
            Binary::Bits(Logic::Xor) => self.b.ins().bxor(x, y),
            Binary::Scale => unreachable!("{op:?} is for AVX-512"),
        }
    }

    fn compare(&mut self, relation: Relation, x: Value, y: Value) -> Value {
        let condition = match relation {
            Relation::Equal => FloatCC::Equal,
            Relation::Less => FloatCC::LessThan,
            Relation::LessEq => FloatCC::LessThanOrEqual,
            Relation::Unordered => FloatCC::Unordered,
        };
        let holds = self.b.ins().fcmp(condition, x, y);
        self.cast(F64X2, holds)
    }

    fn reduce(&mut self, x: Value, reduction: Reduction) -> Value {
        let [low, high] = [0, 1].map(|lane| self.b.ins().extractlane(x, lane));
        self.combine(reduction, low, high)
    }

    fn combine(&mut self, reduction: Reduction, term: Value, before: Value) -> Value {
        if reduction == Reduction::Sum {
            return self.b.ins().fadd(before, term);
        }
        let larger = self.b.ins().fcmp(FloatCC::LessThan, before, term);
        self.b.ins().select(larger, term, before)
    }

    /// The first of the `vectors`, but where the mask holds, a function of the others.
    fn patch(&mut self, mask: Value, function: Scalar, vectors: &[Value]) -> Value {
        let result = self.b.declare_var(F64X2);
        self.b.def_var(result, vectors[0]);
        self.when_any(mask, |this, after| {
            let mask = this.cast(I64X2, mask);
            let chosen = this.b.ins().vhigh_bits(I32, mask);
            let size = SLOT as u32 * vectors.len() as u32;
            let area = this.b.create_sized_stack_slot(StackSlotData::new(
                StackSlotKind::ExplicitSlot,
                size,
                4,
            ));
            let area = this.b.ins().stack_addr(I64, area, 0);
            for (offset, &vector) in (0..).step_by(SLOT as usize).zip(vectors) {
                this.b.ins().store(VALID, vector, area, offset);
            }
            let addresses = [each_lane as *const (), function.0 as *const ()];
            let [callee, function] =
                addresses.map(|it| this.b.ins().iconst(I64, it.expose_provenance() as i64));
            let arity = this.b.ins().iconst(I64, vectors.len() as i64 - 1);
            let params = [I64, I64, I64, I32].map(AbiParam::new).to_vec();
            let signature = Signature { params, ..Signature::new(this.b.func.signature.call_conv) };
            let signature = this.b.import_signature(signature);
            this.b.ins().call_indirect(signature, callee, &[function, area, arity, chosen]);
            let patched = this.b.ins().load(F64X2, VALID, area, 0);
            this.b.def_var(result, patched);
            this.b.ins().jump(after, &[]);
        });
        self.b.use_var(result)
    }
}

/// Whether a node is a constant other than zero and NaN. With such a first operand, our minimum and
/// maximum are those of IEEE 754, which take one instruction on ARM.
fn is_plain(node: &Node) -> bool {
    matches!(*node, Node::Constant(bits) if f64::from_bits(bits).abs() > 0.0)
}
