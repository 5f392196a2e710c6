//! Encodes the few x86-64 instructions that kernels need.
//!
//! The layouts of the REX, VEX and EVEX prefixes are those of the Intel manual, volume 2, chapter 2.

use rustc_hash::FxHashMap;

/// A general register, by its number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Gpr(pub u8);

pub(super) const RAX: Gpr = Gpr(0);
pub(super) const RCX: Gpr = Gpr(1);
pub(super) const RDX: Gpr = Gpr(2);
pub(super) const RSP: Gpr = Gpr(4);
pub(super) const RBP: Gpr = Gpr(5);
pub(super) const RSI: Gpr = Gpr(6);
pub(super) const RDI: Gpr = Gpr(7);
pub(super) const R11: Gpr = Gpr(11);

/// The operand of an instruction that may be in memory.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    /// A register, of whichever kind the instruction takes.
    Register(u8),
    /// `base + index · scale + offset`.
    Memory { base: Gpr, index: Option<(Gpr, i32)>, offset: i32 },
    /// The constant at this position in the pool that follows the code.
    Pool(usize),
}

impl Operand {
    pub fn at(base: Gpr, offset: i32) -> Self {
        Self::Memory { base, index: None, offset }
    }

    /// The memory this many bytes further on.
    pub fn plus(self, bytes: i32) -> Self {
        let Self::Memory { base, index, offset } = self else { unreachable!("not an address") };
        Self::Memory { base, index, offset: offset + bytes }
    }

    /// The bits that extend the index's and the base's register numbers.
    fn extensions(self) -> (u8, u8) {
        match self {
            Self::Register(number) => (number >> 4, number >> 3 & 1),
            Self::Memory { base, index, .. } => {
                (index.map_or(0, |(index, _)| index.0 >> 3), base.0 >> 3)
            }
            Self::Pool(_) => (0, 0),
        }
    }
}

impl From<Gpr> for Operand {
    fn from(register: Gpr) -> Self {
        Self::Register(register.0)
    }
}

/// The opcode of a vector or mask instruction.
#[derive(Clone, Copy)]
pub(super) struct Opcode {
    /// The implied prefix: none, 66, F3 or F2.
    prefix: u8,
    /// The implied escape: 0F, 0F38 or 0F3A, from 1.
    map: u8,
    byte: u8,
    /// The W bit under VEX, and under EVEX.
    wide: [u8; 2],
}

impl Opcode {
    /// An instruction on packed doubles.
    pub const fn packed(map: u8, byte: u8) -> Self {
        Self { prefix: 1, map, byte, wide: [0, 1] }
    }

    /// An instruction on one double.
    pub const fn single(byte: u8) -> Self {
        Self { prefix: 3, ..Self::packed(1, byte) }
    }

    /// A fused multiply and add.
    pub const fn fused(byte: u8) -> Self {
        Self { wide: [1, 1], ..Self::packed(2, byte) }
    }

    /// An instruction on packed 32-bit integers.
    const fn narrow(byte: u8) -> Self {
        Self { prefix: 2, map: 1, byte, wide: [0, 0] }
    }

    pub const MOVE: Self = Self::packed(1, 0x10);
    pub const STORE: Self = Self::packed(1, 0x11);
    pub const MOVE_SINGLE: Self = Self::single(0x10);
    pub const STORE_SINGLE: Self = Self::single(0x11);
    pub const ADD_SINGLE: Self = Self::single(0x58);
    pub const MAX_SINGLE: Self = Self::single(0x5f);
    pub const UNPACK_HIGH: Self = Self::packed(1, 0x15);
    pub const LOAD_HIGH: Self = Self::packed(1, 0x16);
    pub const BROADCAST: Self = Self::packed(2, 0x19);
    pub const BROADCAST_INT: Self = Self { wide: [0, 0], ..Self::packed(2, 0x18) };
    pub const INSERT_PAIR: Self = Self::packed(3, 0x18);
    pub const EXTRACT_PAIR: Self = Self::packed(3, 0x19);
    pub const EXTRACT_FOUR: Self = Self::packed(3, 0x1b);
    pub const FROM_INTS: Self = Self::narrow(0xe6);
    pub const TO_INTS: Self = Self::packed(1, 0xe6);
    pub const STORE_INTS: Self = Self::narrow(0x7f);
    pub const COMPARE: Self = Self::packed(1, 0xc2);
    pub const SHIFT: Self = Self::packed(1, 0x73);

    // AVX2 only.
    pub const BLEND_BY_SIGNS: Self = Self::packed(3, 0x4b);
    pub const TEST_SIGNS: Self = Self::packed(2, 0x0f);
    pub const SIGNS: Self = Self::packed(1, 0x50);
    pub const MASKED_LOAD_INTS: Self = Self::packed(2, 0x2c);
    pub const MASKED_LOAD: Self = Self::packed(2, 0x2d);
    pub const MASKED_STORE_INTS: Self = Self::packed(2, 0x2e);
    pub const MASKED_STORE: Self = Self::packed(2, 0x2f);

    // AVX-512 only.
    pub const BLEND: Self = Self::packed(2, 0x65);
    pub const MOVE_MASK: Self = Self::packed(1, 0x90);
    pub const STORE_MASK: Self = Self::packed(1, 0x91);
    pub const MASK_BITS: Self = Self::packed(1, 0x93);
    pub const TEST_MASKS: Self = Self::packed(1, 0x99);
}

/// Everything about a vector instruction but its opcode and registers.
#[derive(Clone, Copy, Default)]
pub(super) struct Form {
    pub evex: bool,
    /// The vectors have `16 << size` bytes.
    pub size: u8,
    /// The mask register that limits the write, or zero.
    pub mask: u8,
    /// Lanes outside the mask become zero, instead of staying as they were.
    pub zeroing: bool,
    /// The operand in memory is one real for all the lanes.
    pub broadcast: bool,
    pub immediate: Option<u8>,
}

impl Form {
    pub fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    pub fn sized(self, size: u8) -> Self {
        Self { size, ..self }
    }
}

/// The opcodes of instructions between a general register and another operand.
#[derive(Clone, Copy)]
pub(super) enum General {
    Load = 0x8b,
    Store = 0x89,
    LoadInt = 0x63,
    Address = 0x8d,
    Subtract = 0x2b,
    Compare = 0x3b,
}

/// The conditions for a jump.
#[derive(Clone, Copy)]
pub(super) enum When {
    Below = 2,
    NoCarry = 3,
    Zero = 4,
    GreaterEq = 13,
    LessEq = 14,
    Greater = 15,
}

/// A place in the code at which a 32-bit distance or size is still to be written.
#[derive(Clone, Copy)]
pub(super) struct Hole(usize);

#[derive(Default)]
pub(super) struct Assembler {
    code: Vec<u8>,
    pool: Vec<u8>,
    pooled: FxHashMap<Vec<u8>, usize>,
    /// Each reference to the pool: its hole, the end of its instruction, and its position there.
    references: Vec<(Hole, usize, usize)>,
}

impl Assembler {
    pub fn position(&self) -> usize {
        self.code.len()
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code.extend_from_slice(bytes);
    }

    /// An operand that holds some bytes.
    pub fn constant(&mut self, bytes: &[u8]) -> Operand {
        Operand::Pool(*self.pooled.entry(bytes.to_vec()).or_insert_with(|| {
            let start = self.pool.len().next_multiple_of(bytes.len().next_power_of_two());
            self.pool.resize(start, 0);
            self.pool.extend_from_slice(bytes);
            start
        }))
    }

    /// A vector instruction: `register` and `source` are the first and, if any, second operands.
    pub fn vector(&mut self, opcode: Opcode, form: Form, register: u8, source: u8, last: Operand) {
        let (index, base) = last.extensions();
        let extensions = !((register >> 3 & 1) << 2 | index << 1 | base) << 5;
        let middle = opcode.wide[usize::from(form.evex)] << 7 | (!source & 15) << 3 | opcode.prefix;
        if form.evex {
            let high = |number: u8| !number >> 4 & 1;
            let (zeroing, broadcast) = (u8::from(form.zeroing), u8::from(form.broadcast));
            let options =
                zeroing << 7 | form.size << 5 | broadcast << 4 | high(source) << 3 | form.mask;
            self.bytes(&[0x62, extensions | high(register) << 4 | opcode.map, middle | 4, options]);
        } else {
            self.bytes(&[0xc4, extensions | opcode.map, middle | form.size << 2]);
        }
        self.bytes(&[opcode.byte]);
        self.operands(register, last, form.immediate);
    }

    /// A 64-bit instruction on a general register.
    pub fn general(&mut self, opcode: General, register: Gpr, other: impl Into<Operand>) {
        self.legacy(true, &[opcode as u8], register.0, other.into());
    }

    /// Writes the low 32 bits of a register.
    pub fn store_int(&mut self, register: Gpr, to: Operand) {
        self.legacy(false, &[General::Store as u8], register.0, to);
    }

    /// `prefetcht0`.
    pub fn prefetch(&mut self, cell: Operand) {
        self.legacy(false, &[0x0f, 0x18], 1, cell);
    }

    pub fn load_constant(&mut self, register: Gpr, value: usize) {
        self.bytes(&[0x48 | register.0 >> 3, 0xb8 | register.0 & 7]);
        self.bytes(&(value as u64).to_le_bytes());
    }

    pub fn push(&mut self, register: Gpr) {
        self.bytes(&[0x40 | register.0 >> 3, 0x50 | register.0 & 7]);
    }

    pub fn pop(&mut self, register: Gpr) {
        self.bytes(&[0x40 | register.0 >> 3, 0x58 | register.0 & 7]);
    }

    pub fn call(&mut self, register: Gpr) {
        self.legacy(false, &[0xff], 2, register.into());
    }

    /// Clears the upper parts of the vector registers, without which older code runs slowly.
    pub fn leave_vector_code(&mut self) {
        self.bytes(&[0xc5, 0xf8, 0x77]);
    }

    /// Aligns the stack pointer to a cache line, then lowers it by what the hole is filled with.
    pub fn open_frame(&mut self) -> Hole {
        self.bytes(&[0x48, 0x83, 0xe4, 0xc0, 0x48, 0x81, 0xec]);
        self.hole()
    }

    /// Jumps, always or on a condition, to wherever the hole is bound.
    pub fn jump(&mut self, when: Option<When>) -> Hole {
        match when {
            Some(when) => self.bytes(&[0x0f, 0x80 | when as u8]),
            None => self.bytes(&[0xe9]),
        }
        self.hole()
    }

    pub fn jump_back(&mut self, when: Option<When>, target: usize) {
        let hole = self.jump(when);
        self.fill(hole, target as i32 - self.position() as i32);
    }

    /// Makes a jump arrive here.
    pub fn bind(&mut self, jump: Hole) {
        self.fill(jump, (self.position() - jump.0 - 4) as i32);
    }

    pub fn fill(&mut self, hole: Hole, value: i32) {
        self.code[hole.0..][..4].copy_from_slice(&value.to_le_bytes());
    }

    /// The code, then its constants.
    pub fn finish(mut self) -> Vec<u8> {
        const TRAP: u8 = 0xcc;
        let pool = (self.position() + 1).next_multiple_of(64);
        self.code.resize(pool, TRAP);
        for (hole, end, position) in std::mem::take(&mut self.references) {
            self.fill(hole, (pool + position - end) as i32);
        }
        self.code.append(&mut self.pool);
        self.code
    }

    fn hole(&mut self) -> Hole {
        self.bytes(&[0; 4]);
        Hole(self.position() - 4)
    }

    fn legacy(&mut self, wide: bool, opcode: &[u8], register: u8, other: Operand) {
        let (index, base) = other.extensions();
        self.bytes(&[0x40 | u8::from(wide) << 3 | (register >> 3) << 2 | index << 1 | base]);
        self.bytes(opcode);
        self.operands(register, other, None);
    }

    /// Offsets always take 32 bits, because EVEX scales shorter ones by rules of its own.
    fn operands(&mut self, register: u8, other: Operand, immediate: Option<u8>) {
        const NO_INDEX: (Gpr, i32) = (RSP, 1);
        let register = (register & 7) << 3;
        match other {
            Operand::Register(number) => self.bytes(&[0xc0 | register | number & 7]),
            Operand::Memory { base, index, offset } => {
                let (index, scale) = index.unwrap_or(NO_INDEX);
                let scaled = (scale.ilog2() as u8) << 6 | (index.0 & 7) << 3 | base.0 & 7;
                self.bytes(&[0x84 | register, scaled]);
                self.bytes(&offset.to_le_bytes());
            }
            Operand::Pool(position) => {
                self.bytes(&[0x05 | register]);
                let hole = self.hole();
                let end = self.position() + usize::from(immediate.is_some());
                self.references.push((hole, end, position));
            }
        }
        self.code.extend(immediate);
    }
}
