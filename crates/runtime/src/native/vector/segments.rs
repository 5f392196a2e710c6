//! Cuts a loop's rows into segments within which some tables of indexes are simple.
//!
//! Where a table stays the same, its gathers become broadcasts and its scatters sums. Where it
//! counts up, both become plain vector accesses.

use std::ops::Range;

use super::shape::Table;

/// How a table behaves within each segment.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Run {
    Constant = 0,
    Consecutive = 1,
}

/// A table's cells for the loop's rows, and the kind of run of which it has the fewest.
#[derive(Clone, Copy)]
pub(super) struct Runs<'a> {
    pub table: Table,
    pub run: Run,
    pub count: usize,
    cells: &'a [i32],
}

impl<'a> Runs<'a> {
    pub fn new(table: Table, cells: &'a [i32]) -> Self {
        let [constant, consecutive] = [Run::Constant, Run::Consecutive].map(|run| {
            let runs = Self { table, run, count: 0, cells };
            Self { count: 1 + runs.breaks().filter(|&broken| broken).count(), ..runs }
        });
        std::cmp::min_by_key(constant, consecutive, |runs| runs.count)
    }

    /// For each row but the first, whether a run starts there.
    fn breaks(&self) -> impl Iterator<Item = bool> {
        let step = self.run as i32;
        let following = self.cells.iter().skip(1);
        following.zip(self.cells).map(move |(next, cell)| next.wrapping_sub(*cell) != step)
    }
}

#[derive(Clone)]
pub(super) struct Segments<'a> {
    rows: Range<usize>,
    /// For each row, whether a segment ends with it.
    ends: Vec<bool>,
    /// The tables that are simple within segments, in the order of their shifts.
    pub simple: Vec<Runs<'a>>,
    /// If each segment is a panel: where each row is among the panels, which gives a last shift.
    packed: Option<Vec<i32>>,
}

impl<'a> Segments<'a> {
    /// Segments that start at the first row and at the given ones.
    pub fn new(rows: Range<usize>, starts: impl Iterator<Item = usize>) -> Self {
        let mut ends = vec![false; rows.len()];
        for start in
            starts.chain([rows.end]).filter(|start| (rows.start + 1..=rows.end).contains(start))
        {
            ends[start - 1 - rows.start] = true;
        }
        Self { rows, ends, simple: Vec::new(), packed: None }
    }

    /// The same, cut further so that one more table is simple.
    pub fn with(&self, runs: Runs<'a>) -> Self {
        let mut finer = self.clone();
        finer.ends.iter_mut().zip(runs.breaks()).for_each(|(end, broken)| *end |= broken);
        finer.simple.push(runs);
        finer
    }

    /// The same, cut into panels of at most `height` rows that lie `stride` cells apart.
    pub fn in_panels(&self, height: usize, stride: usize) -> Self {
        let starts = self.iter().flat_map(|rows| rows.step_by(height));
        let cut = Self::new(self.rows.clone(), starts);
        let cells = cut.iter().zip((0..i32::MAX).step_by(stride));
        let packed = cells.flat_map(|(rows, first)| first..first + rows.len() as i32).collect();
        Self { simple: self.simple.clone(), packed: Some(packed), ..cut }
    }

    /// How many shifts a record has.
    pub fn shifts(&self) -> usize {
        self.simple.len() + usize::from(self.packed.is_some())
    }

    /// Counts a table as simple if it is so without any more cuts, and tells whether it was.
    pub fn include(&mut self, runs: Runs<'a>) -> bool {
        let simple = self.ends.iter().zip(runs.breaks()).all(|(&end, broken)| end || !broken);
        self.simple.extend(simple.then_some(runs));
        simple
    }

    /// The rows of each segment.
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.ends.split_inclusive(|&end| end).scan(self.rows.start, |start, segment| {
            *start += segment.len();
            Some(*start - segment.len()..*start)
        })
    }

    /// A simple table's entry for a row.
    pub fn entry(&self, runs: &Runs<'_>, row: usize) -> i32 {
        runs.cells[row - self.rows.start]
    }

    /// The records that [`canfield_simd::Rows::Segments`] describes, for segments or parts of them.
    pub fn records(&self, parts: impl IntoIterator<Item = Range<usize>>) -> Vec<i32> {
        let mut records = Vec::new();
        for Range { start, end } in parts {
            let shift = |runs: &Runs<'_>| {
                self.entry(runs, start).wrapping_sub(runs.run as i32 * start as i32)
            };
            records.extend(
                [start as i32, end as i32].into_iter().chain(self.simple.iter().map(shift)),
            );
            records.extend(self.packed.iter().map(|it| it[start - self.rows.start] - start as i32));
        }
        records
    }

    /// For each row, and for the end: how many integers of the records are for earlier segments.
    pub fn positions(&self) -> Vec<i32> {
        let record = 2 + self.shifts() as i32;
        let later = self.ends.iter().scan(0, |position, &end| {
            *position += record * i32::from(end);
            Some(*position)
        });
        [0].into_iter().chain(later).collect()
    }
}
