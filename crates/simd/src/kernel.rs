//! What a kernel is: straight-line code over vectors, and the rows that it runs on.

use std::hash::{Hash, Hasher};

use smallvec::{SmallVec, smallvec};

/// A loop over rows that do not depend on one another.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// How the rows are given.
    pub rows: Rows,
    /// About how many rows a range or a segment has.
    pub usual_rows: usize,
    /// The first value, in every lane, of each vector that is carried from row to row.
    pub carried: Vec<f64>,
    /// Runs for each vector of rows.
    pub body: Steps,
    /// Runs after each segment.
    pub after_segment: Steps,
    /// Runs last.
    pub after: Steps,
}

/// How a kernel finds its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// From word 0 up to word 1, which is not less.
    Range {
        /// How many that is, if it is known.
        count: Option<usize>,
    },
    /// In segments, of which there is at least one. Word 0 points to the first one's record and word 1
    /// just past the last one's. A record is an `i32` for the segment's first row, one for the row
    /// after its last, and one for each shift.
    Segments {
        /// The number of shifts in a record.
        shifts: usize,
    },
}

impl Rows {
    /// The words that are set aside for giving the rows.
    pub const WORDS: usize = 2;

    /// The bytes of a record that come before a shift.
    pub(crate) fn shift_offset(shift: usize) -> i32 {
        4 * (2 + shift as i32)
    }
}

/// The type of the cells in memory. In a lane, an integer is the real of the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// An `f64`.
    Real,
    /// An `i32`.
    Int,
}

impl Cell {
    /// Its size in bytes.
    pub fn size(self) -> i32 {
        match self {
            Self::Real => 8,
            Self::Int => 4,
        }
    }
}

/// Where a pointer comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// The word at this position.
    Word(usize),
    /// It is always this address.
    Fixed(usize),
}

/// A pointer to cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    /// Its value, before any shift.
    pub base: Base,
    /// What it points to.
    pub cell: Cell,
    /// Which of the present segment's shifts, in cells, is added to it.
    pub shift: Option<usize>,
}

/// An array in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    /// A pointer, which many arrays may share.
    pub pointer: Pointer,
    /// How many bytes after the pointer the array starts.
    pub offset: i32,
}

/// A function of reals that runs lane by lane.
#[derive(Clone, Copy, Debug)]
pub struct Scalar(pub fn(&[f64]) -> f64);

/// Equal functions may be taken for different ones, which only costs some sharing.
impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0 as usize).hash(state);
    }
}

/// The position of a node, which stands for its result.
pub(crate) type Id = usize;

/// The mask of the lanes that hold rows. It is the first node of all steps.
pub(crate) const ACTIVE: Id = 0;

/// Straight-line code, made by a [`crate::Block`].
#[derive(Clone, Debug)]
pub struct Steps(pub(crate) Vec<Node>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Sqrt,
    Floor,
    /// Moves the low twelve bits to the top.
    ShiftUp,
    /// Moves the top twelve bits to the bottom.
    ShiftDown,
    /// The binary exponent. AVX-512 only.
    Exponent,
    /// The significand, from 1 up to 2; NaN for a negative number. AVX-512 only.
    Significand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// The first operand if it is less, else the second.
    Min,
    /// The first operand if it is greater, else the second.
    Max,
    /// The first operand times two to the second. AVX-512 only.
    Scale,
    Bits(Logic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Logic {
    And,
    /// The second operand without the first.
    AndNot,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Relation {
    Equal,
    Less,
    LessEq,
    Unordered,
}

/// How several numbers become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// Their sum, in an order that depends only on the target.
    Sum,
    /// The largest. A scatter ignores NaN, and an output must not have any.
    Max,
}

/// A vector that keeps its value from row to row: a position in [`Kernel::carried`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carry(pub usize);

/// An operation on vectors. Effects apply to the active lanes only.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Active,
    Constant(u64),
    Argument(usize),
    Row,
    Carried(Carry),
    /// An array's cell at each row. If `stable`, the kernel does not change it.
    Load {
        array: Array,
        stable: bool,
    },
    /// An array's first cell, in every lane.
    Broadcast(Array),
    Gather {
        array: Array,
        index: Id,
    },
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// The product where the mask holds, and zero elsewhere.
    MulWhere {
        mask: Id,
        a: Id,
        b: Id,
    },
    /// `±a·b ± c`, rounded once.
    Fused {
        a: Id,
        b: Id,
        c: Id,
        negate_product: bool,
        negate_c: bool,
    },
    Compare {
        relation: Relation,
        negated: bool,
        a: Id,
        b: Id,
    },
    Logic(Logic, Id, Id),
    Select {
        mask: Id,
        then: Id,
        otherwise: Id,
    },
    /// A scalar function's value where the mask holds.
    Patch {
        mask: Id,
        otherwise: Id,
        function: Scalar,
        args: Vec<Id>,
    },

    Store {
        array: Array,
        value: Id,
    },
    /// Asks for an array's cell at the row to be brought into the cache. It need not exist.
    Prefetch(Array),
    Scatter {
        array: Array,
        index: Id,
        value: Id,
        combine: Option<Reduction>,
    },
    Set(Carry, Id),
    /// Adds or subtracts a value, times a factor if there is one.
    Add {
        carry: Carry,
        value: Id,
        factor: Option<Id>,
        negate: bool,
    },
    Require {
        mask: Id,
        status: u32,
    },
    /// Adds the sum of the lanes to an array's first cell.
    Total {
        array: Array,
        value: Id,
    },
    Output {
        word: usize,
        value: Id,
        reduction: Reduction,
    },
}

impl Node {
    pub fn is_effect(&self) -> bool {
        use Node::{Add, Output, Prefetch, Require, Scatter, Set, Store, Total};
        matches!(
            self,
            Store { .. }
                | Prefetch(_)
                | Scatter { .. }
                | Set(..)
                | Add { .. }
                | Require { .. }
                | Total { .. }
                | Output { .. }
        )
    }

    pub fn is_mask(&self) -> bool {
        matches!(self, Self::Active | Self::Compare { .. } | Self::Logic(..))
    }

    pub fn array(&self) -> Option<Array> {
        match *self {
            Self::Load { array, .. }
            | Self::Broadcast(array)
            | Self::Prefetch(array)
            | Self::Gather { array, .. }
            | Self::Store { array, .. }
            | Self::Scatter { array, .. }
            | Self::Total { array, .. } => Some(array),
            _ => None,
        }
    }

    pub fn operands(&self) -> SmallVec<[Id; 4]> {
        self.clone().operands_mut().into_iter().map(|operand| *operand).collect()
    }

    pub fn operands_mut(&mut self) -> SmallVec<[&mut Id; 4]> {
        match self {
            Self::Active
            | Self::Constant(_)
            | Self::Argument(_)
            | Self::Row
            | Self::Carried(_)
            | Self::Load { .. }
            | Self::Broadcast(_)
            | Self::Prefetch(_) => smallvec![],
            Self::Gather { index: a, .. }
            | Self::Unary(_, a)
            | Self::Store { value: a, .. }
            | Self::Set(_, a)
            | Self::Add { value: a, factor: None, .. }
            | Self::Require { mask: a, .. }
            | Self::Total { value: a, .. }
            | Self::Output { value: a, .. } => smallvec![a],
            Self::Binary(_, a, b)
            | Self::Compare { a, b, .. }
            | Self::Logic(_, a, b)
            | Self::Scatter { index: a, value: b, .. }
            | Self::Add { value: a, factor: Some(b), .. } => smallvec![a, b],
            Self::MulWhere { mask: a, a: b, b: c }
            | Self::Fused { a, b, c, .. }
            | Self::Select { mask: a, then: b, otherwise: c } => smallvec![a, b, c],
            Self::Patch { mask, otherwise, args, .. } => {
                [mask, otherwise].into_iter().chain(args).collect()
            }
        }
    }
}

impl Steps {
    /// How often each node's result is used by the nodes that matter.
    pub(crate) fn uses(&self) -> Vec<u32> {
        let mut uses = vec![0; self.0.len()];
        for (id, node) in self.0.iter().enumerate().rev() {
            if node.is_effect() || uses[id] > 0 {
                node.operands().into_iter().for_each(|operand| uses[operand] += 1);
            }
        }
        uses
    }

    /// The nodes that matter, in order.
    pub(crate) fn live(&self) -> impl Iterator<Item = (Id, &Node)> {
        let uses = self.uses();
        self.0.iter().enumerate().filter(move |&(id, node)| node.is_effect() || uses[id] > 0)
    }

    /// A rough count of the processor cycles that one run takes.
    pub fn cycles(&self, lanes: usize) -> f64 {
        let lanes = lanes as f64;
        let cycles = |node: &Node| match node {
            Node::Constant(_) | Node::Argument(_) | Node::Active => 0.0,
            Node::Gather { .. } => 0.8 * lanes,
            Node::Scatter { .. } => 1.5 * lanes,
            Node::Unary(Unary::Sqrt, _) | Node::Binary(Binary::Div, ..) => 4.0,
            Node::Total { .. } | Node::Output { .. } => 3.0,
            _ => 0.4,
        };
        self.live().map(|(_, node)| cycles(node)).sum()
    }
}
