//! Builds straight-line code, sharing equal operations and fusing products into sums.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::kernel::{Array, Binary, Carry, Id, Node, Reduction, Scalar, Steps};
use crate::{Lanes, Mask, Target};

/// Collects the operations on [`Lanes`] and [`Mask`]s that become one part of a kernel.
pub struct Block {
    target: Target,
    nodes: RefCell<Vec<Node>>,
    known: RefCell<FxHashMap<Node, Id>>,
}

impl Block {
    /// Starts code for a target.
    pub fn new(target: Target) -> Self {
        Self { target, nodes: RefCell::new(vec![Node::Active]), known: RefCell::default() }
    }

    /// The code that has been built.
    pub fn finish(&self) -> Steps {
        let mut steps = Steps(self.nodes.take());
        let uses = steps.uses();
        for id in 0..steps.0.len() {
            let product = |term: Id| match steps.0[term] {
                Node::Binary(Binary::Mul, a, b) if uses[term] == 1 => Some((a, b)),
                _ => None,
            };
            let fused = match steps.0[id] {
                Node::Binary(op @ (Binary::Add | Binary::Sub), x, y) => {
                    let subtract = op == Binary::Sub;
                    let fuse = |(a, b), c, negate_product, negate_c| Node::Fused {
                        a,
                        b,
                        c,
                        negate_product,
                        negate_c,
                    };
                    let second = product(y).map(|factors| fuse(factors, x, subtract, false));
                    second.or_else(|| product(x).map(|factors| fuse(factors, y, false, subtract)))
                }
                Node::Add { carry, value, factor: None, negate } => product(value)
                    .map(|(a, b)| Node::Add { carry, value: a, factor: Some(b), negate }),
                _ => None,
            };
            if let Some(fused) = fused {
                steps.0[id] = fused;
            }
        }
        steps
    }

    pub(crate) fn target(&self) -> Target {
        self.target
    }

    pub(crate) fn node(&self, id: Id) -> Node {
        self.nodes.borrow()[id].clone()
    }

    fn push(&self, node: Node) -> Id {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(node);
        nodes.len() - 1
    }

    fn share(&self, node: Node) -> Id {
        *self.known.borrow_mut().entry(node).or_insert_with_key(|node| self.push(node.clone()))
    }

    pub(crate) fn lanes(&self, node: Node) -> Lanes<'_> {
        Lanes { block: self, id: self.share(node) }
    }

    pub(crate) fn mask(&self, node: Node) -> Mask<'_> {
        Mask { block: self, id: self.share(node) }
    }
}

/// Values.
impl Block {
    /// A number in every lane.
    pub fn constant(&self, x: f64) -> Lanes<'_> {
        self.lanes(Node::Constant(x.to_bits()))
    }

    /// The real in one of the kernel's words, in every lane.
    pub fn argument(&self, word: usize) -> Lanes<'_> {
        self.lanes(Node::Argument(word))
    }

    /// Each lane's row.
    pub fn row(&self) -> Lanes<'_> {
        self.lanes(Node::Row)
    }

    /// The present value of a carried vector.
    pub fn carried(&self, carry: Carry) -> Lanes<'_> {
        Lanes { block: self, id: self.push(Node::Carried(carry)) }
    }

    /// An array's cell at each row. It is `stable` if the kernel never writes those cells.
    pub fn load(&self, array: Array, stable: bool) -> Lanes<'_> {
        let node = Node::Load { array, stable };
        Lanes { block: self, id: if stable { self.share(node) } else { self.push(node) } }
    }

    /// An array's first cell, which the kernel never writes, in every lane.
    pub fn broadcast(&self, array: Array) -> Lanes<'_> {
        self.lanes(Node::Broadcast(array))
    }

    /// An array's cell at each lane's index. The array must have a cell at index zero.
    pub fn gather(&self, array: Array, index: Lanes<'_>) -> Lanes<'_> {
        Lanes { block: self, id: self.push(Node::Gather { array, index: index.id }) }
    }

    /// Applies a function to one lane after another. Where the last argument is NaN, so is the
    /// result, at no cost.
    pub fn each_lane<'b>(&'b self, function: fn(&[f64]) -> f64, args: &[Lanes<'b>]) -> Lanes<'b> {
        let last = args[args.len() - 1];
        (!last.is_nan()).patch(last, Scalar(function), args)
    }
}

/// Effects.
impl Block {
    /// Writes an array's cell at each row.
    pub fn store(&self, array: Array, value: Lanes<'_>) {
        self.push(Node::Store { array, value: value.id });
    }

    /// Hints that an array's cell at each row will soon be read. There need be no such cell.
    pub fn prefetch(&self, array: Array) {
        self.push(Node::Prefetch(array));
    }

    /// Writes an array of reals at each lane's index, or combines the value with what is there, in
    /// which case lanes may share an index.
    pub fn scatter(
        &self,
        array: Array,
        index: Lanes<'_>,
        value: Lanes<'_>,
        combine: Option<Reduction>,
    ) {
        self.push(Node::Scatter { array, index: index.id, value: value.id, combine });
    }

    /// Replaces a carried vector.
    pub fn set(&self, carry: Carry, value: Lanes<'_>) {
        self.push(Node::Set(carry, value.id));
    }

    /// Adds to a carried vector.
    pub fn add(&self, carry: Carry, value: Lanes<'_>) {
        let (value, negate) = value.unsigned();
        self.push(Node::Add { carry, value, factor: None, negate });
    }

    /// Stops the kernel with a status other than zero, unless the mask holds for every row.
    pub fn require(&self, mask: Mask<'_>, status: u32) {
        self.push(Node::Require { mask: mask.id, status });
    }

    /// Adds the sum of all the lanes to an array's first cell.
    pub fn total(&self, array: Array, value: Lanes<'_>) {
        self.push(Node::Total { array, value: value.id });
    }

    /// Reduces all the lanes to a real, and puts it in one of the kernel's words.
    pub fn output(&self, word: usize, value: Lanes<'_>, reduction: Reduction) {
        self.push(Node::Output { word, value: value.id, reduction });
    }
}
