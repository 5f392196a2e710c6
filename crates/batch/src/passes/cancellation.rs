//! Tells where regrouping a sum would lose digits that the program keeps.
//!
//! `t[n] - t0` is exact however large the times are, but their sum less `N * t0` is not. The values
//! of parameters are unknown here, so the data must show the danger: numbers that differ from each
//! other far less than from zero are there to have something subtracted.

use canfield_ir::{Fold, Op};
use rustc_hash::FxHashMap;

use super::partition::Partitions;
use crate::graph::{Graph, Id, Kind};

/// A regrouping may work with numbers that are this many times the size of what the program is left
/// with. Of sixteen digits, twelve then remain.
pub(super) const MOST_CANCELLED: f64 = 1e4;

/// Numbers that differ by a smaller share may be one number, worked out in two ways. R's polynomial
/// contrasts are, by up to a fifth of this.
const ROUNDING: f64 = 1e-13;

/// How many pairs of rows are compared in a column.
const SAMPLE: usize = 1024;

/// The nodes in which data far from zero is a term, found on demand.
#[derive(Default)]
pub(super) struct Offsets(FxHashMap<Id, bool>);

impl Offsets {
    /// Whether a node is linear in a column of data that lies far from zero.
    pub fn within(&mut self, graph: &Graph, id: Id) -> bool {
        if let Some(&known) = self.0.get(&id) {
            return known;
        }
        let found = match &graph[id].kind {
            _ if graph[id].len == 1 => false,
            Kind::Constant(numbers) => {
                // Partners are scattered, so that neither order nor period makes rows look alike.
                let len = numbers.0.len();
                let partner = |row: usize| (row + 1).wrapping_mul(0x9E37_79B9) / 128 % len;
                are_close(&numbers.0, partner) == Some(true)
            }
            Kind::Op(Op::Div, args) => self.within(graph, args[0]),
            kind @ (Kind::Op(Op::Add | Op::Sub | Op::Neg | Op::Mul, _)
            | Kind::Gather(..)
            | Kind::Reduce(Fold::Sum, _)) => {
                kind.children().into_iter().any(|child| self.within(graph, child))
            }
            _ => false,
        };
        self.0.insert(id, found);
        found
    }

    /// Whether the operands of a sum or difference of several rows may be treated apart.
    pub fn can_part(&mut self, graph: &Graph, partitions: &mut Partitions, pair: [Id; 2]) -> bool {
        if pair.iter().any(|&id| self.within(graph, id)) {
            return false;
        }
        let pair = pair.map(|id| match graph.operation(id) {
            Some((Op::Neg, &[negated])) => negated,
            _ => id,
        });
        // What is computed row by row has been rounded at its full size already.
        let is_rounded = |id: Id| {
            graph[id].len > 1
                && !matches!(graph[id].kind, Kind::Constant(_) | Kind::Gather(..) | Kind::Input)
        };
        if pair.into_iter().any(is_rounded) {
            return true;
        }
        [pair, [pair[1], pair[0]]].into_iter().any(|[data, other]| {
            let Some(numbers) = graph.numbers(data).filter(|_| graph[data].len > 1) else {
                return false;
            };
            // Each group of rows may have an offset of its own.
            graph[other].len == 1
                || partitions.of(graph, other).is_some_and(|partition| {
                    let classes = partition.classes();
                    let first = |row| classes.representatives.get(classes.of_rows.get(row));
                    are_close(&numbers.0, first) == Some(false)
                })
        })
    }
}

/// Whether a good share of rows differ from their partners in the later digits only, unless none
/// differs. Zeros say nothing, since they often stand for missing data. Nor does rounding error,
/// unless there is no other difference.
fn are_close(numbers: &[f64], partner: impl Fn(usize) -> usize) -> Option<bool> {
    let (mut differs, mut has_rounding, mut compared, mut close) = (false, false, 0, 0);
    for row in (0..numbers.len()).step_by(numbers.len().div_ceil(SAMPLE) | 1) {
        let (x, y) = (numbers[row], numbers[partner(row)]);
        differs |= x != y;
        if x != y && x != 0.0 && y != 0.0 {
            let share = (x - y).abs() / x.abs();
            has_rounding |= share < ROUNDING;
            compared += usize::from(share >= ROUNDING);
            close += usize::from((ROUNDING..1.0 / MOST_CANCELLED).contains(&share));
        }
    }
    differs.then_some(4 * close > compared || (has_rounding && compared == 0))
}

/// Whether numbers can be multiplied by others like them, or squared, and neither overflow nor
/// underflow. Those that are tiny beside the largest do not matter.
pub(super) fn is_moderate(numbers: &[f64]) -> bool {
    const LARGEST: f64 = 1e100;
    numbers.iter().all(|x| x.abs() < LARGEST)
        && (numbers.iter().any(|x| x.abs() > 1.0 / LARGEST) || numbers.iter().all(|&x| x == 0.0))
}
