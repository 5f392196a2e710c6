//! Packs the columns of data that a loop reads into panels, as a matrix product does (Goto and van
//! de Geijn 2008).
//!
//! A panel holds a few rows of each column in turn, so the loop reads one stream of memory. The
//! processor fetches that ahead, which it cannot do for dozens of streams.

use std::ops::Range;

use canfield_ir::{Buffer, Constants, Kind, Storage, walk};
use rustc_hash::FxHashMap;

use super::segments::Segments;
use super::shape::{Shape, Stride};

/// Fewer streams are quicker than one, on Zen 5. Fewer cells stay in the second cache.
const LEAST_COLUMNS: usize = 16;
const LEAST_CELLS: usize = 1 << 16;

/// The most room that panels may take for each row, where short segments leave some part empty.
const MOST_ROOM: f64 = 1.25;

pub(super) struct Panels<'a> {
    /// The buffer of each column, the cell of its row 0, and its numbers in the loop's rows.
    columns: Vec<(Buffer, i64, &'a [f64])>,
    /// The rows of a panel.
    pub height: usize,
}

impl<'a> Panels<'a> {
    /// The panels for a loop, if it is worth it, and its segments cut so that each is one panel.
    pub fn new(
        shape: &Shape<'a>,
        rows: &Range<usize>,
        segments: Option<&Segments<'a>>,
        height: usize,
    ) -> Option<(Self, Segments<'a>)> {
        let is_worth = |columns: usize| {
            (columns >= LEAST_COLUMNS && columns * rows.len() >= LEAST_CELLS).then_some(())
        };
        let mut columns: Vec<_> =
            shape.rest.iter().filter_map(|inst| column(shape, rows, &inst.kind)).collect();
        is_worth(columns.len())?;
        // A column that is also read elsewhere would take up the cache twice.
        let mut reads = FxHashMap::<Buffer, usize>::default();
        walk(&shape.function.body, &mut |inst| {
            inst.kind.cells(|buffer, _| *reads.entry(buffer).or_default() += 1);
        });
        columns.retain(|(buffer, ..)| reads[buffer] == 1);
        is_worth(columns.len())?;

        let whole =
            segments.cloned().unwrap_or_else(|| Segments::new(rows.clone(), [].into_iter()));
        let room = height * whole.iter().map(|rows| rows.len().div_ceil(height)).sum::<usize>();
        i32::try_from(room * columns.len()).ok()?;
        (room as f64 <= MOST_ROOM * rows.len() as f64).then(|| {
            let segments = whole.in_panels(height, height * columns.len());
            (Self { columns, height }, segments)
        })
    }

    /// Where a column starts in each panel, in cells, if it is packed.
    pub fn start(&self, buffer: Buffer, first: i64) -> Option<usize> {
        let place = self.columns.iter().position(|column| (column.0, column.1) == (buffer, first));
        place.map(|place| place * self.height)
    }

    /// The cells of one panel.
    pub fn len(&self) -> usize {
        self.height * self.columns.len()
    }

    /// Writes a panel for each segment.
    pub fn pack(&self, segments: &Segments<'_>, cells: &mut [f64]) {
        let mut first = 0;
        for (rows, panel) in segments.iter().zip(cells.chunks_mut(self.len())) {
            for (part, (.., numbers)) in panel.chunks_mut(self.height).zip(&self.columns) {
                part[..rows.len()].copy_from_slice(&numbers[first..][..rows.len()]);
            }
            first += rows.len();
        }
    }
}

/// The constant reals that an instruction loads, if it takes the next for each row.
fn column<'a>(
    shape: &Shape<'a>,
    rows: &Range<usize>,
    kind: &Kind,
) -> Option<(Buffer, i64, &'a [f64])> {
    let &Kind::Load { buffer, index, .. } = kind else { return None };
    let Storage::Constant(Constants::Real(reals)) = &shape.function.buffer(buffer).storage else {
        return None;
    };
    let index = shape.index(index);
    (matches!(shape.stride(&index), Stride::Unit) && index.uniform.is_empty()).then_some(())?;
    let first = usize::try_from(index.constant.checked_add(rows.start as i64)?).ok()?;
    Some((buffer, index.constant, reals.get(first..)?.get(..rows.len())?))
}
