//! What a program rejects in one chain, traced to its line and to the bound that it stands for.

use std::time::{Duration, Instant};

use super::Rejection;
use super::modes::rounded;
use crate::{Error, Evaluator, Problem, bracketed};

/// Tracing a rejection to its line replays it in the interpreter. That may take this long in each
/// chain, and this share of the chain's time on top.
const TRACING_ALLOWANCE: Duration = Duration::from_millis(50);
const TRACING_SHARE: f64 = 0.02;
/// How far one replay may overrun that. A solver that runs out of steps can take many seconds.
const TRACING_OVERRUN: Duration = Duration::from_millis(400);
/// After so many rejections by one line, only every second is traced, then every fourth, and so on.
const TRACED_IN_A_ROW: usize = 8;

/// Enough to find a bound to the last bit, and to tell one at zero from any other.
const BISECTIONS: usize = 70;
/// A wall further out is where arithmetic overflows, in any units.
const LARGEST_BOUND: f64 = 1e25;

pub(super) struct RejectionLog {
    pub counts: Vec<Rejection>,
    /// The latest point that was rejected in this iteration, or nothing.
    latest: Vec<f64>,
    /// The lines that have rejected proposals, the latest last.
    walls: Vec<Wall>,
    began: Instant,
    tracing: Duration,
}

/// A line that rejects proposals.
struct Wall {
    problem: Problem,
    /// One of them.
    point: Vec<f64>,
    /// How many in a row have been put down to it.
    streak: usize,
}

impl RejectionLog {
    pub fn new(dimension: usize) -> Self {
        let (latest, began) = (Vec::with_capacity(dimension), Instant::now());
        Self { counts: Vec::new(), latest, walls: Vec::new(), began, tracing: Duration::ZERO }
    }

    pub fn note(&mut self, point: &[f64]) {
        self.latest.clear();
        self.latest.extend(point);
    }

    /// For a rejected point that was an overshoot, which smaller steps made good.
    pub fn forget_latest(&mut self) {
        self.latest.clear();
    }

    /// Counts the rejection behind a divergence, if there was one.
    pub fn count_latest(&mut self, evaluator: &mut Evaluator) {
        if !self.latest.is_empty() {
            let reason = self.trace(evaluator);
            self.count(false, reason);
        }
    }

    /// Why the latest point was rejected. The longer one line is to blame, the more often that is
    /// taken for granted.
    fn trace(&mut self, evaluator: &mut Evaluator) -> Option<Error> {
        if let Some(wall) = self.walls.last_mut() {
            wall.streak += 1;
            if !wall
                .streak
                .is_multiple_of(wall.streak.div_ceil(TRACED_IN_A_ROW).next_power_of_two())
            {
                return Some(Error::Rejected(wall.problem.clone()));
            }
        }
        let now = Instant::now();
        let allowed = TRACING_ALLOWANCE + (now - self.began).mul_f64(TRACING_SHARE);
        let left = allowed.checked_sub(self.tracing)?;
        let reason = evaluator.explain_by(&self.latest, now + left + TRACING_OVERRUN);
        self.tracing += now.elapsed();
        if let Some(Error::Rejected(problem)) = &reason
            && self.walls.last().is_none_or(|wall| wall.problem.location != problem.location)
        {
            self.walls.retain(|wall| wall.problem.location != problem.location);
            let point = self.latest.clone();
            self.walls.push(Wall { problem: problem.clone(), point, streak: 1 });
        }
        reason
    }

    /// Forgets the rejections so far.
    pub fn forget_all(&mut self) {
        self.counts.clear();
        self.walls.clear();
    }

    /// Finds the bounds that would have spared the chain its rejections, given two typical points.
    pub fn suggest_bounds(&mut self, evaluator: &mut Evaluator, typical: [&[f64]; 2]) {
        // Beside one point alone, a wall that other parameters move would pass for a bound.
        if typical[0] == typical[1] {
            return;
        }
        let deadline = Instant::now() + TRACING_OVERRUN;
        let walls = self.walls.iter().filter(|wall| wall.point.len() == typical[0].len());
        for Wall { problem, point, .. } in walls {
            let bound = missing_bound(evaluator, point, typical, || Instant::now() > deadline);
            let first = Some(problem.clone());
            Rejection { in_outputs: false, first, count: 0, bound }.add_to(&mut self.counts);
        }
    }

    pub fn count(&mut self, in_outputs: bool, reason: Option<Error>) {
        let first = if let Some(Error::Rejected(problem)) = reason { Some(problem) } else { None };
        Rejection { in_outputs, first, count: 1, bound: None }.add_to(&mut self.counts);
    }
}

/// The declaration that would keep a chain from a `rejected` point, if one parameter has a wall in
/// the same place beside each of two `accepted` points. It gives up once `is_late`.
fn missing_bound(
    evaluator: &mut Evaluator,
    rejected: &[f64],
    accepted: [&[f64]; 2],
    is_late: impl Fn() -> bool,
) -> Option<String> {
    let mut gradient = vec![0.0; rejected.len()];
    let mut accepts = |point: &[f64]| {
        (!is_late()).then(|| evaluator.gradient(point, &mut gradient).is_ok_and(f64::is_finite))
    };
    // The shortest prefix of the rejected point that spoils an accepted one ends with the culprit.
    let (mut harmless, mut harmful) = (0, rejected.len());
    while harmful - harmless > 1 {
        let middle = harmless.midpoint(harmful);
        let is_harmless = accepts(&[&rejected[..middle], &accepted[0][middle..]].concat())?;
        *if is_harmless { &mut harmless } else { &mut harmful } = middle;
    }
    let (at, mut walls) = (harmless, Vec::new());
    for from in accepted {
        let (mut point, mut inside, mut outside) = (from.to_vec(), from[at], rejected[at]);
        for _ in 0..BISECTIONS {
            point[at] = inside.midpoint(outside);
            *if accepts(&point)? { &mut inside } else { &mut outside } = point[at];
        }
        point[at] = inside;
        walls.push((outside != rejected[at]).then_some(point)?);
    }
    let model = evaluator.model();
    let column = model.column_of(at);
    let [first, second, inside] =
        [&walls[0][..], &walls[1], accepted[0]].map(|point| model.parameters_at(point)[column]);
    let precision = 1e-9 * (inside - first).abs();
    let bound = rounded(if first.abs() < precision { 0.0 } else { first }, 8);
    let name = bracketed(&model.column_names(crate::Outputs::Parameters)[column]);
    let side = if first < inside { "lower" } else { "upper" };
    ((first - second).abs() <= precision && first.abs() < LARGEST_BOUND)
        .then(|| format!("`{name}` cannot pass {bound}, so declare it with `<{side}={bound}>`"))
}
