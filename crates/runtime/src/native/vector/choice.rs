//! Chooses how an independent loop runs, by counting cycles roughly.

use std::ops::Range;

use canfield_ir::Value;
use canfield_simd::{Rows, Target};

use super::body::{Plan, Request, plan};
use super::chunks::{Division, divide};
use super::panels::Panels;
use super::segments::{Runs, Segments};
use super::shape::Shape;

/// The cycles that it takes to call a kernel, and to start a segment.
const CALL: f64 = 20.0;
const SEGMENT: f64 = 8.0;

/// The most kernels that are built to choose among, besides the one without segments.
const MOST_TRIALS: usize = 6;

/// The bounds of a loop, and what its [`canfield_ir::Order`] says of them.
#[derive(Clone, Copy)]
pub(in crate::native) struct Extent {
    pub start: Value,
    pub end: Value,
    pub rows: usize,
    pub width: usize,
}

impl Extent {
    /// The rows, if they are the same every time.
    pub fn fixed(&self) -> Option<Range<usize>> {
        match (self.start, self.end) {
            (Value::Int(start @ 0..), Value::Int(end @ 0..)) => Some(start as usize..end as usize),
            _ => None,
        }
    }
}

pub(super) struct Choice<'a> {
    pub plan: Plan,
    pub segments: Option<Segments<'a>>,
    pub panels: Option<Panels<'a>>,
    /// The rows of each chunk and the windows that they need, if the loop is worth dividing.
    pub division: Option<Division>,
}

/// The best kernel for a loop, if any beats scalar code.
pub(super) fn choose<'a>(
    shape: &Shape<'a>,
    extent: Extent,
    target: Target,
    first_status: u32,
) -> Option<Choice<'a>> {
    let count = extent.fixed().map(|rows| rows.len());
    let (rows, width) =
        (extent.fixed().unwrap_or(0..extent.rows), count.unwrap_or(extent.width).max(1));
    if rows.end > i32::MAX as usize {
        return None;
    }
    let (lanes, entries) = (target.lanes(), (rows.len() as f64 / width as f64).max(1.0));
    let fixed = extent.fixed();
    let request = Request {
        target,
        fixed: fixed.as_ref(),
        rows: Rows::Range { count },
        width,
        segments: 1,
        simple: &[],
        panels: None,
        windows: None,
        first_status,
    };
    let mut best =
        Choice { plan: plan(shape, request)?, segments: None, panels: None, division: None };
    let mut least = entries * width.div_ceil(lanes) as f64 * best.plan.kernel.body.cycles(lanes);

    let runs = |table| Some(Runs::new(table, shape.cells(table, &rows)?));
    let mut candidates: Vec<_> = shape.tables().into_iter().filter_map(runs).collect();
    candidates.retain(|runs| 2 * runs.count <= rows.len());
    candidates.sort_by_key(|runs| std::cmp::Reverse(runs.count));
    let mut coarser =
        if candidates.is_empty() { None } else { entered_segments(shape, extent, rows) };
    for _ in 0..MOST_TRIALS {
        let (Some(before), Some(runs)) = (&coarser, candidates.pop()) else { break };
        let mut finer = before.with(runs);
        // The tables that need no further cut come along.
        candidates.retain(|&runs| !finer.include(runs));

        let Some(plan) = plan(shape, in_segments(request, &finer, entries)) else {
            continue;
        };
        let (vector, segment) =
            (plan.kernel.body.cycles(lanes), SEGMENT + plan.kernel.after_segment.cycles(lanes));
        let cycles =
            finer.iter().map(|rows| segment + vector * rows.len().div_ceil(lanes) as f64).sum();
        // A table that does not pay for its own cuts may still help the next one to.
        if cycles < 1.1 * least {
            coarser = Some(finer.clone());
        }
        if cycles < least {
            (best.plan, best.segments, least) = (plan, Some(finer), cycles);
        }
    }
    if let Some(rows) = &fixed {
        let height = best.plan.kernel.rows_at_once(target);
        if let Some((panels, segments)) = Panels::new(shape, rows, best.segments.as_ref(), height) {
            (best.panels, best.segments) = (Some(panels), Some(segments));
        }
        best.division = divide(shape, rows.clone(), best.segments.as_ref(), least);
    }
    if best.panels.is_some() || best.division.is_some() {
        let windows = best.division.as_ref().map(|division| &division.windows[..]);
        let (rows, panels) = (Rows::Range { count: None }, best.panels.as_ref());
        let request = Request { rows, panels, windows, ..request };
        best.plan = plan(
            shape,
            best.segments
                .as_ref()
                .map_or(request, |segments| in_segments(request, segments, entries)),
        )?;
    }
    let cycles = least / entries + CALL + best.plan.kernel.after.cycles(lanes);
    (cycles < width as f64 * shape.scalar_cycles()).then_some(best)
}

/// A request for the rows in segments, over all the times that the loop is entered.
fn in_segments<'a>(request: Request<'a>, segments: &'a Segments<'a>, entries: f64) -> Request<'a> {
    let (rows, simple) = (Rows::Segments { shifts: segments.shifts() }, &segments.simple[..]);
    Request {
        rows,
        simple,
        segments: (segments.iter().count() as f64 / entries).ceil() as usize,
        ..request
    }
}

/// Segments that end wherever the loop can start or stop, if that is known.
fn entered_segments<'a>(
    shape: &Shape<'a>,
    extent: Extent,
    rows: Range<usize>,
) -> Option<Segments<'a>> {
    let bounds =
        [shape.def_use.possible(extent.start)?, shape.def_use.possible(extent.end)?].concat();
    Some(Segments::new(rows, bounds.into_iter().map(|row| row as usize)))
}
