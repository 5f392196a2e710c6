//! Runs a body on several vectors at once, node by node.
//!
//! A body is mostly one long chain of operations that wait for one another, and the processor cannot
//! look far enough ahead to find the next vector's by itself.

use crate::Target;
use crate::kernel::{Binary, Id, Kernel, Logic, Node, Rows, Steps};

/// A longer loop would overflow the cache of decoded instructions.
const MOST_NODES: usize = 1500;

/// The loops that share a kernel's rows, each taking what the one before has left.
pub(crate) struct Loops {
    /// The steps for several vectors at once, and how many that is.
    pub interleaved: Option<(Steps, usize)>,
    /// Whether a full vector may be left after that, and whether a partial one may.
    pub has_full: bool,
    pub has_partial: bool,
}

impl Kernel {
    /// How many rows a round of its fastest loop takes.
    pub fn rows_at_once(&self, target: Target) -> usize {
        // Four fill the pipelines, but would spill from the 16 registers of AVX2.
        let (lanes, most) = (target.lanes(), if target == Target::Avx2 { 3 } else { 4 });
        let fitting = MOST_NODES / self.body.live().count().max(1);
        lanes * (self.usual_rows / lanes).min(fitting).clamp(1, most)
    }
}

impl Loops {
    pub fn new(kernel: &Kernel, target: Target) -> Self {
        let (lanes, copies) = (target.lanes(), kernel.rows_at_once(target) / target.lanes());
        let count = if let Rows::Range { count } = kernel.rows { count } else { None };
        let left = count.map(|count| if copies > 1 { count % (copies * lanes) } else { count });
        Self {
            interleaved: (copies > 1)
                .then(|| (interleave(&kernel.body, copies, lanes as i32), copies)),
            has_full: left.is_none_or(|left| left >= lanes),
            has_partial: count.is_none_or(|count| count % lanes != 0),
        }
    }
}

/// The steps for `copies` consecutive full vectors.
fn interleave(steps: &Steps, copies: usize, lanes: i32) -> Steps {
    let mut interleaver = Interleaver {
        nodes: vec![Node::Active],
        renamed: vec![vec![0; steps.0.len()]; copies],
        lanes,
    };
    // What depends on a carried vector must wait until the copy before has finished with that.
    let mut waits = vec![false; steps.0.len()];
    let mut waiting = Vec::new();
    for (id, node) in steps.live() {
        waits[id] = matches!(node, Node::Carried(_)) || node.operands().iter().any(|&it| waits[it]);
        match node {
            Node::Active => {}
            Node::Constant(_) | Node::Argument(_) | Node::Broadcast(_) => {
                let shared = interleaver.push(node.clone());
                interleaver.renamed.iter_mut().for_each(|renamed| renamed[id] = shared);
            }
            _ if waits[id] => waiting.push((id, node)),
            &Node::Add { carry, value, factor, negate } => {
                // One sum for all the copies touches the carried vector once, wherever that lives.
                let value = interleaver.sum(value, factor);
                interleaver.push(Node::Add { carry, value, factor: None, negate });
            }
            &Node::Require { mask, status } => {
                let mask = interleaver.all(mask);
                interleaver.push(Node::Require { mask, status });
            }
            _ => (0..copies).for_each(|copy| interleaver.copy(copy, id, node)),
        }
    }
    for copy in 0..copies {
        waiting.iter().for_each(|&(id, node)| interleaver.copy(copy, id, node));
    }
    Steps(interleaver.nodes)
}

struct Interleaver {
    nodes: Vec<Node>,
    /// For each copy, what each of the original nodes has become.
    renamed: Vec<Vec<Id>>,
    lanes: i32,
}

impl Interleaver {
    fn push(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The sum over the copies of a value, times a factor if there is one.
    fn sum(&mut self, value: Id, factor: Option<Id>) -> Id {
        let mut sum = None;
        for copy in 0..self.renamed.len() {
            let (a, b) = (self.renamed[copy][value], factor.map(|id| self.renamed[copy][id]));
            sum = Some(match (sum, b) {
                (None, None) => a,
                (None, Some(b)) => self.push(Node::Binary(Binary::Mul, a, b)),
                (Some(c), None) => self.push(Node::Binary(Binary::Add, c, a)),
                (Some(c), Some(b)) => {
                    self.push(Node::Fused { a, b, c, negate_product: false, negate_c: false })
                }
            });
        }
        sum.expect("there are copies")
    }

    /// The lanes in which a mask holds in every copy, so that one branch tests them all.
    fn all(&mut self, mask: Id) -> Id {
        (1..self.renamed.len()).fold(self.renamed[0][mask], |all, copy| {
            self.push(Node::Logic(Logic::And, all, self.renamed[copy][mask]))
        })
    }

    fn copy(&mut self, copy: usize, id: Id, node: &Node) {
        let (mut node, rows) = (node.clone(), copy as i32 * self.lanes);
        node.operands_mut().into_iter().for_each(|operand| *operand = self.renamed[copy][*operand]);
        match &mut node {
            Node::Load { array, .. } | Node::Store { array, .. } | Node::Prefetch(array) => {
                array.offset += rows * array.pointer.cell.size()
            }
            Node::Row => {
                let (first, rows) =
                    (self.push(Node::Row), self.push(Node::Constant(f64::from(rows).to_bits())));
                node = Node::Binary(Binary::Add, first, rows);
            }
            _ => {}
        }
        self.renamed[copy][id] = self.push(node);
    }
}
