//! Emits the instructions for each node that touches memory.
//!
//! Gathers and scatters go lane by lane, which is as fast as the instructions that are meant for
//! them, and on several processors much faster.

use super::encode::{Form, General, Opcode, Operand};
use super::registers::{File, Stretch};
use super::steps::{AND, opcode};
use super::{ACTIVE_INTS, INDEX, INDEXES, POINTER, ROW, TABLE, VALUES, stack};
use crate::kernel::{Array, Binary, Cell, Id, Node, Reduction};

impl Stretch<'_> {
    /// The form of an instruction on a 32-bit integer for each lane.
    fn half(&self) -> Form {
        self.out.full.sized(self.out.full.size - 1)
    }

    pub(super) fn row(&mut self) -> u8 {
        self.out.asm.store_int(ROW, stack(INDEXES));
        let first = self.spread_int(stack(INDEXES));
        let lanes: Vec<_> = (0..8).flat_map(|lane| f64::from(lane).to_le_bytes()).collect();
        let lanes = self.out.asm.constant(&lanes);
        self.emit(opcode(Binary::Add), self.out.full, first, first, lanes);
        first
    }

    pub(super) fn broadcast_int(&mut self, array: Array) -> u8 {
        let cell = self.out.cell(array, None, POINTER);
        self.spread_int(cell)
    }

    fn spread_int(&mut self, from: Operand) -> u8 {
        let result = self.temporary(File::Vector);
        self.emit(Opcode::BROADCAST_INT, self.half(), result, 0, from);
        self.emit(Opcode::FROM_INTS, self.out.full, result, 0, Operand::Register(result));
        result
    }

    pub(super) fn load(&mut self, array: Array) -> u8 {
        let (active, full) = (self.active(), self.out.full);
        let cells = self.out.cell(array, Some(ROW), POINTER);
        match (array.pointer.cell, active) {
            (Cell::Real, Some(active)) if !full.evex => {
                self.finish(Opcode::MASKED_LOAD, full, active, cells)
            }
            (Cell::Int, Some(_)) if !full.evex => {
                let result = self.active_ints();
                self.emit(Opcode::MASKED_LOAD_INTS, self.half(), result, result, cells);
                self.emit(Opcode::FROM_INTS, full, result, 0, Operand::Register(result));
                result
            }
            (cell, _) => {
                let opcode = if cell == Cell::Real { Opcode::MOVE } else { Opcode::FROM_INTS };
                self.finish(
                    opcode,
                    Form { mask: active.unwrap_or(0), zeroing: self.partial, ..full },
                    0,
                    cells,
                )
            }
        }
    }

    pub(super) fn prefetch(&mut self, array: Array) {
        let cell = self.out.cell(array, Some(ROW), POINTER);
        self.out.asm.prefetch(cell);
    }

    fn active_ints(&mut self) -> u8 {
        let mask = self.temporary(File::Vector);
        self.emit(Opcode::MOVE, self.half(), mask, 0, stack(ACTIVE_INTS));
        mask
    }

    pub(super) fn store(&mut self, array: Array, value: Id) {
        let (mut value, active) = (self.register(value), self.active());
        let (mut form, mut store, mut masked_store) =
            (self.out.full, Opcode::STORE, Opcode::MASKED_STORE);
        if array.pointer.cell == Cell::Int {
            let ints = self.temporary(File::Vector);
            self.emit(Opcode::TO_INTS, form, ints, 0, Operand::Register(value));
            (value, form, store, masked_store) =
                (ints, self.half(), Opcode::STORE_INTS, Opcode::MASKED_STORE_INTS);
        }
        let cells = self.out.cell(array, Some(ROW), POINTER);
        match active {
            Some(active) if !form.evex => {
                let mask =
                    if array.pointer.cell == Cell::Int { self.active_ints() } else { active };
                self.emit(masked_store, form, value, mask, cells);
            }
            _ => self.emit(store, Form { mask: active.unwrap_or(0), ..form }, value, 0, cells),
        }
    }

    /// The table from which a vector of indexes can be read as it is, if there is one.
    pub(super) fn index_table(&self, index: Id) -> Option<Array> {
        match self.nodes[index] {
            Node::Load { array, stable: true }
                if array.pointer.cell == Cell::Int && !self.partial =>
            {
                Some(array)
            }
            _ => None,
        }
    }

    /// The address of a vector of indexes, as integers. Idle lanes have zero.
    fn indexes(&mut self, index: Id) -> Operand {
        if let Some(table) = self.index_table(index) {
            return self.out.cell(table, Some(ROW), TABLE);
        }
        let (mut index, active, ints) =
            (self.register(index), self.active(), self.temporary(File::Vector));
        let mut form = self.out.full;
        match active {
            Some(mask) if form.evex => form = Form { mask, zeroing: true, ..form },
            Some(mask) => {
                self.emit(opcode(AND), form, ints, index, Operand::Register(mask));
                index = ints;
            }
            None => {}
        }
        self.emit(Opcode::TO_INTS, form, ints, 0, Operand::Register(index));
        self.emit(Opcode::STORE_INTS, self.half(), ints, 0, stack(INDEXES));
        stack(INDEXES)
    }

    fn load_index(&mut self, indexes: Operand, lane: i32) {
        self.out.asm.general(General::LoadInt, INDEX, indexes.plus(4 * lane));
    }

    pub(super) fn gather(&mut self, array: Array, index: Id) -> u8 {
        let indexes = self.indexes(index);
        let (result, pair) = (self.temporary(File::Vector), self.temporary(File::Vector));
        let cell = self.out.cell(array, Some(INDEX), POINTER);
        for lane in 0..self.out.lanes {
            self.load_index(indexes, lane);
            let into = if lane < 2 { result } else { pair };
            if array.pointer.cell == Cell::Int {
                self.out.asm.general(General::LoadInt, INDEX, cell);
                self.out.asm.store_int(INDEX, stack(VALUES + 4 * lane));
            } else if lane % 2 == 0 {
                self.emit(Opcode::MOVE_SINGLE, self.pair(), into, 0, cell);
            } else {
                self.emit(Opcode::LOAD_HIGH, self.pair(), into, into, cell);
                if into == pair {
                    let form = self.out.full.with(lane as u8 / 2);
                    self.emit(Opcode::INSERT_PAIR, form, result, result, Operand::Register(pair));
                }
            }
        }
        if array.pointer.cell == Cell::Int {
            self.emit(Opcode::FROM_INTS, self.out.full, result, 0, stack(VALUES));
        }
        result
    }

    pub(super) fn scatter(
        &mut self,
        array: Array,
        index: Id,
        value: Id,
        combine: Option<Reduction>,
    ) {
        let (value, indexes) = (self.register(value), self.indexes(index));
        let (extracted, spare) = (self.temporary(File::Vector), self.temporary(File::Vector));
        let cell = self.out.cell(array, Some(INDEX), POINTER);
        let mut skips = Vec::new();
        for lane in 0..self.out.lanes {
            if self.partial && lane > 0 {
                skips.push(self.out.skip_unless_active(lane));
            }
            self.load_index(indexes, lane);
            let mut term = if lane < 2 { value } else { extracted };
            if lane % 2 == 1 {
                self.emit(Opcode::UNPACK_HIGH, self.pair(), spare, term, Operand::Register(term));
                term = spare;
            } else if lane > 0 {
                self.emit(
                    Opcode::EXTRACT_PAIR,
                    self.out.full.with(lane as u8 / 2),
                    value,
                    0,
                    Operand::Register(extracted),
                );
            }
            self.write_single(term, spare, cell, combine);
        }
        skips.into_iter().for_each(|skip| self.out.asm.bind(skip));
    }

    pub(super) fn total(&mut self, array: Array, value: Id) {
        let sum = self.reduce(value, Reduction::Sum);
        let cell = self.out.cell(array, None, POINTER);
        self.write_single(sum, sum, cell, Some(Reduction::Sum));
    }

    /// Writes a register's lowest lane to a cell, or combines the two in the `spare` register first.
    fn write_single(&mut self, mut term: u8, spare: u8, cell: Operand, combine: Option<Reduction>) {
        if let Some(reduction) = combine {
            let opcode =
                if reduction == Reduction::Sum { Opcode::ADD_SINGLE } else { Opcode::MAX_SINGLE };
            self.emit(opcode, self.pair(), spare, term, cell);
            term = spare;
        }
        self.emit(Opcode::STORE_SINGLE, self.pair(), term, 0, cell);
    }
}
