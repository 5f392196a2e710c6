//! Emits the instructions for each node that computes.

use smallvec::SmallVec;

use super::encode::{Form, General, Gpr, Opcode, Operand, RAX, RCX, RDI, RDX, RSI, When};
use super::registers::{File, Home, Stretch};
use super::{ACTIVE_LANES, CLOBBERED_PINS, Emitter, LIMIT, PINNED, ROW, WORDS, stack, word};
use crate::convention::{SLOT, each_lane};
use crate::kernel::{
    ACTIVE, Binary, Carry, Cell, Id, Logic, Node, Reduction, Relation, Scalar, Steps, Unary,
};

impl Emitter {
    /// Emits straight-line code for a vector that is full, or `partial`.
    pub(super) fn steps(&mut self, steps: &Steps, partial: bool) {
        let mut stretch = Stretch::new(self, &steps.0, partial);
        for (id, node) in steps.0.iter().enumerate() {
            if stretch.begin(id) {
                let home = stretch.home(node);
                stretch.homes[id] = home.unwrap_or(Home::None);
                let result = if home.is_some() { None } else { stretch.node(node) };
                stretch.end(id, result);
            }
        }
    }
}

pub(super) fn opcode(op: Binary) -> Opcode {
    match op {
        Binary::Add => Opcode::packed(1, 0x58),
        Binary::Mul => Opcode::packed(1, 0x59),
        Binary::Sub => Opcode::packed(1, 0x5c),
        Binary::Min => Opcode::packed(1, 0x5d),
        Binary::Div => Opcode::packed(1, 0x5e),
        Binary::Max => Opcode::packed(1, 0x5f),
        Binary::Scale => Opcode::packed(2, 0x2c),
        Binary::Bits(logic) => Opcode::packed(1, 0x54 + logic as u8),
    }
}

pub(super) const AND: Binary = Binary::Bits(Logic::And);

/// The orders of operands in a fused instruction, named as in the manual.
const FUSED_132: u8 = 0x98;
const FUSED_213: u8 = 0xa8;
const FUSED_231: u8 = 0xb8;
/// What is added to those for a change of sign.
const NEGATE_ADDEND: u8 = 2;
const NEGATE_PRODUCT: u8 = 4;

impl Stretch<'_> {
    /// The values that a node's instructions read.
    pub(super) fn needs(&self, node: &Node) -> SmallVec<[Id; 4]> {
        let mut needs = node.operands();
        if let Node::Gather { index, .. } | Node::Scatter { index, .. } = *node
            && self.index_table(index).is_some()
        {
            needs.remove(0);
        }
        let masked = node.is_effect() || matches!(node, Node::Load { .. } | Node::Gather { .. });
        if (masked && self.partial) || matches!(node, Node::Require { .. } | Node::Patch { .. }) {
            needs.push(ACTIVE);
        }
        needs
    }

    /// Where a node's result already is, if no instruction need make it.
    fn home(&mut self, node: &Node) -> Option<Home> {
        Some(match *node {
            Node::Active if self.partial => Home::Whole(stack(ACTIVE_LANES)),
            Node::Active => Home::Whole(self.out.asm.constant(&[u8::MAX; 32])),
            Node::Constant(bits) => Home::Uniform(self.out.asm.constant(&bits.to_le_bytes())),
            Node::Argument(position) => Home::argument(position),
            Node::Broadcast(array) if array.pointer.cell == Cell::Real => Home::First(array),
            Node::Load { array, stable: true }
                if array.pointer.cell == Cell::Real && !self.partial =>
            {
                Home::Rows(array)
            }
            _ => return None,
        })
    }

    /// Emits a node, and returns the register that has its result, if it has one.
    fn node(&mut self, node: &Node) -> Option<u8> {
        match *node {
            Node::Store { array, value } => self.store(array, value),
            Node::Prefetch(array) => self.prefetch(array),
            Node::Scatter { array, index, value, combine } => {
                self.scatter(array, index, value, combine)
            }
            Node::Set(carry, value) => self.set(carry, value),
            Node::Add { carry, value, factor, negate } => self.add(carry, value, factor, negate),
            Node::Require { mask, status } => {
                self.test(mask);
                let jump = self.out.asm.jump(Some(When::NoCarry));
                self.out.exits.push((jump, status));
            }
            Node::Total { array, value } => self.total(array, value),
            Node::Output { word: position, value, reduction } => {
                let reduced = self.reduce(value, reduction);
                self.emit(Opcode::STORE_SINGLE, self.pair(), reduced, 0, word(position));
            }
            _ => return Some(self.value(node)),
        }
        None
    }

    fn value(&mut self, node: &Node) -> u8 {
        match *node {
            Node::Row => self.row(),
            Node::Carried(carry) => {
                self.finish(Opcode::MOVE, self.out.full, 0, self.out.carried[carry.0])
            }
            Node::Load { array, .. } => self.load(array),
            Node::Broadcast(array) => self.broadcast_int(array),
            Node::Gather { array, index } => self.gather(array, index),
            Node::Unary(op, a) => self.unary(op, a),
            Node::Binary(op, a, b) => self.binary(op, a, b, 0),
            Node::MulWhere { mask, a, b } => {
                let mask = self.register(mask);
                if self.out.full.evex {
                    return self.binary(Binary::Mul, a, b, mask);
                }
                let (product, (b, form)) = (self.take(a), self.operand(b));
                self.emit(opcode(Binary::Mul), form, product, product, b);
                self.emit(opcode(AND), form, product, product, Operand::Register(mask));
                product
            }
            Node::Fused { a, b, c, negate_product, negate_c } => self.fused(
                [a, b, c],
                NEGATE_PRODUCT * u8::from(negate_product) + NEGATE_ADDEND * u8::from(negate_c),
            ),
            Node::Compare { relation, negated, a, b } => self.compare(relation, negated, a, b),
            Node::Logic(logic, p, q) => self.logic(logic, p, q),
            Node::Select { mask, then, otherwise } => {
                let (mask, otherwise, (then, form)) =
                    (self.register(mask), self.register(otherwise), self.operand(then));
                if form.evex {
                    self.finish(Opcode::BLEND, Form { mask, ..form }, otherwise, then)
                } else {
                    self.finish(Opcode::BLEND_BY_SIGNS, form.with(mask << 4), otherwise, then)
                }
            }
            Node::Patch { mask, otherwise, function, ref args } => {
                self.patch(mask, otherwise, function, args)
            }
            _ => unreachable!("{node:?} has a home, or no result"),
        }
    }

    pub(super) fn emit(
        &mut self,
        opcode: Opcode,
        form: Form,
        register: u8,
        source: u8,
        last: Operand,
    ) {
        self.out.asm.vector(opcode, form, register, source, last);
    }

    /// Emits a node's last instruction, whose first operand is a vector for the result.
    pub(super) fn finish(&mut self, opcode: Opcode, form: Form, source: u8, last: Operand) -> u8 {
        let result = self.destination(File::Vector);
        self.emit(opcode, form, result, source, last);
        result
    }

    /// The form of an instruction on one real or two.
    pub(super) fn pair(&self) -> Form {
        self.out.full.sized(0)
    }

    fn unary(&mut self, op: Unary, a: Id) -> u8 {
        const DOWN_QUIETLY: u8 = 0b1001;
        const NAN_IF_NEGATIVE: u8 = 0b1100;
        let (a, form) = (Operand::Register(self.register(a)), self.out.full);
        match op {
            Unary::Sqrt => self.finish(Opcode::packed(1, 0x51), form, 0, a),
            Unary::Floor => self.finish(Opcode::packed(3, 0x09), form.with(DOWN_QUIETLY), 0, a),
            Unary::Exponent => self.finish(Opcode::packed(2, 0x42), form, 0, a),
            Unary::Significand => {
                self.finish(Opcode::packed(3, 0x26), form.with(NAN_IF_NEGATIVE), 0, a)
            }
            Unary::ShiftUp | Unary::ShiftDown => {
                // The direction takes the place of the first operand.
                let (direction, result) =
                    (if op == Unary::ShiftUp { 6 } else { 2 }, self.destination(File::Vector));
                self.emit(Opcode::SHIFT, form.with(52), direction, result, a);
                result
            }
        }
    }

    /// An operation whose result is zero outside a mask register, unless that is zero.
    fn binary(&mut self, op: Binary, a: Id, b: Id, mask: u8) -> u8 {
        let commutes = matches!(op, Binary::Add | Binary::Mul);
        let (a, b) = if commutes && !self.is_placed(a) { (b, a) } else { (a, b) };
        let (a, (b, form)) = (self.register(a), self.operand(b));
        self.finish(opcode(op), Form { mask, zeroing: mask != 0, ..form }, a, b)
    }

    /// The instruction overwrites an operand: at best one that is spent, else one that has to be
    /// loaded anyway.
    fn fused(&mut self, [a, b, c]: [Id; 3], signs: u8) -> u8 {
        let merit = |id| (self.is_spent(id), !self.is_placed(id));
        let (a, b) = if merit(b) > merit(a) { (b, a) } else { (a, b) };
        let (order, [first, second, last]) = if merit(c) >= merit(a) {
            (FUSED_231, if self.is_placed(a) { [c, a, b] } else { [c, b, a] })
        } else if self.is_placed(b) {
            (FUSED_213, [a, b, c])
        } else {
            (FUSED_132, [a, c, b])
        };
        let (first, second, (last, form)) =
            (self.take(first), self.register(second), self.operand(last));
        self.emit(Opcode::fused(order + signs), form, first, second, last);
        first
    }

    fn compare(&mut self, relation: Relation, negated: bool, a: Id, b: Id) -> u8 {
        let (a, (b, form)) = (self.register(a), self.operand(b));
        let result = self.destination(self.file(ACTIVE));
        self.emit(Opcode::COMPARE, form.with(relation as u8 + 4 * u8::from(negated)), result, a, b);
        result
    }

    fn logic(&mut self, logic: Logic, p: Id, q: Id) -> u8 {
        if !self.out.full.evex {
            return self.binary(Binary::Bits(logic), p, q, 0);
        }
        let (p, q, result) = (self.register(p), self.register(q), self.destination(File::Mask));
        self.emit_logic(logic, result, p, q);
        result
    }

    fn emit_logic(&mut self, logic: Logic, result: u8, p: u8, q: u8) {
        let opcode = Opcode::packed(1, [0x41, 0x42, 0x45, 0x47][logic as usize]);
        self.emit(opcode, Form::default().sized(1), result, p, Operand::Register(q));
    }

    /// Sets the zero flag if no active lane is in the mask, and the carry flag if all are.
    fn test(&mut self, mask: Id) -> (u8, u8) {
        let (mask, active) = (self.register(mask), self.register(ACTIVE));
        match self.file(ACTIVE) {
            File::Mask => {
                self.emit(Opcode::TEST_MASKS, Form::default(), mask, 0, Operand::Register(active))
            }
            File::Vector => {
                self.emit(Opcode::TEST_SIGNS, self.out.full, mask, 0, Operand::Register(active))
            }
        }
        (mask, active)
    }

    /// The register of the active lanes, unless all are.
    pub(super) fn active(&mut self) -> Option<u8> {
        self.partial.then(|| self.register(ACTIVE))
    }

    /// Changes a carried vector in a register, wherever it lives.
    fn update(&mut self, carry: Carry, change: impl FnOnce(&mut Self, u8)) {
        match self.out.carried[carry.0] {
            Operand::Register(number) => change(self, number),
            place => {
                let number = self.temporary(File::Vector);
                self.restore(File::Vector, number, place);
                change(self, number);
                self.save(File::Vector, number, place);
            }
        }
    }

    /// Replaces the active lanes of a register.
    fn merge(&mut self, into: u8, from: u8) {
        let (full, from) = (self.out.full, Operand::Register(from));
        match self.active() {
            Some(active) if !full.evex => {
                self.emit(Opcode::BLEND_BY_SIGNS, full.with(active << 4), into, into, from)
            }
            mask => {
                self.emit(Opcode::MOVE, Form { mask: mask.unwrap_or(0), ..full }, into, 0, from)
            }
        }
    }

    fn set(&mut self, carry: Carry, value: Id) {
        let value = self.register(value);
        self.update(carry, |this, carried| this.merge(carried, value));
    }

    fn add(&mut self, carry: Carry, value: Id, factor: Option<Id>, negate: bool) {
        let fused = Opcode::fused(FUSED_231 + NEGATE_PRODUCT * u8::from(negate));
        self.update(carry, |this, carried| {
            let (mut sum, mut mask) = (carried, this.active().unwrap_or(0));
            if this.partial && !this.out.full.evex {
                (sum, mask) = (this.temporary(File::Vector), 0);
                this.restore(File::Vector, sum, Operand::Register(carried));
            }
            let (opcode, source, last) = match factor {
                Some(factor) if this.is_placed(value) => (fused, this.register(value), factor),
                Some(factor) => (fused, this.register(factor), value),
                None => (opcode(if negate { Binary::Sub } else { Binary::Add }), sum, value),
            };
            let (last, form) = this.operand(last);
            this.emit(opcode, Form { mask, ..form }, sum, source, last);
            if sum != carried {
                this.merge(carried, sum);
            }
        });
    }

    /// Combines the lanes by halves, into the lowest lane of the register that it returns.
    pub(super) fn reduce(&mut self, value: Id, reduction: Reduction) -> u8 {
        let combine = opcode(if reduction == Reduction::Sum { Binary::Add } else { Binary::Max });
        let (low, high, full) = (self.take(value), self.temporary(File::Vector), self.out.full);
        for size in (1..=full.size).rev() {
            let extract = if size == 2 { Opcode::EXTRACT_FOUR } else { Opcode::EXTRACT_PAIR };
            self.emit(extract, full.sized(size).with(1), low, 0, Operand::Register(high));
            self.emit(combine, full.sized(size - 1), low, low, Operand::Register(high));
        }
        self.emit(Opcode::UNPACK_HIGH, self.pair(), high, low, Operand::Register(low));
        self.emit(combine, self.pair(), low, low, Operand::Register(high));
        low
    }

    /// Calls a scalar function for the active lanes of a mask, if there are any. The path that does
    /// so leaves every register as it found it, but for the result's.
    fn patch(&mut self, mask: Id, otherwise: Id, function: Scalar, args: &[Id]) -> u8 {
        let (result, spare) = (self.temporary(File::Vector), self.temporary(File::Vector));
        self.copy(otherwise, result);
        let (mask, active) = self.test(mask);
        let skip = self.out.asm.jump(Some(When::Zero));

        let occupied = self.occupied();
        let general =
            [WORDS, ROW, LIMIT].into_iter().chain(PINNED.into_iter().take(CLOBBERED_PINS));
        let area = self.out.call_area(2 + (args.len() + occupied.len()) as i32);
        let slot = |position: usize| stack(area + SLOT * position as i32);
        let general: Vec<(Gpr, Operand)> =
            general.zip((0..).map(|at| slot(0).plus(8 * at))).collect();
        let kept: Vec<_> = occupied.into_iter().zip((2 + args.len()..).map(slot)).collect();
        general
            .iter()
            .for_each(|&(register, place)| self.out.asm.general(General::Store, register, place));
        kept.iter().for_each(|&((file, number), place)| self.save(file, number, place));
        self.save(File::Vector, result, slot(1));
        for (position, &arg) in (2..).zip(args) {
            self.copy(arg, spare);
            self.save(File::Vector, spare, slot(position));
        }

        if self.out.full.evex {
            self.emit_logic(Logic::And, 0, mask, active);
            self.emit(Opcode::MASK_BITS, Form::default(), RCX.0, 0, Operand::Register(0));
        } else {
            self.emit(opcode(AND), self.out.full, spare, mask, Operand::Register(active));
            self.emit(Opcode::SIGNS, self.out.full, RCX.0, 0, Operand::Register(spare));
        }
        let asm = &mut self.out.asm;
        asm.load_constant(RDI, (function.0 as *const ()).expose_provenance());
        asm.general(General::Address, RSI, slot(1));
        asm.load_constant(RDX, args.len());
        asm.load_constant(RAX, (each_lane as *const ()).expose_provenance());
        asm.leave_vector_code();
        asm.call(RAX);

        general.iter().for_each(|&(register, place)| asm.general(General::Load, register, place));
        kept.iter().for_each(|&((file, number), place)| self.restore(file, number, place));
        self.restore(File::Vector, result, slot(1));
        self.out.asm.bind(skip);
        result
    }
}

impl Emitter {
    /// Consecutive slots that are free during a call.
    fn call_area(&mut self, slots: i32) -> i32 {
        let area = self.call_area.filter(|&(_, len)| len >= slots);
        let area = area.unwrap_or_else(|| (self.extend_frame(slots + 8), slots + 8));
        self.call_area.insert(area).0
    }
}
