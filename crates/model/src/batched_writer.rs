//! The code that writes a draw in two stages, the first of them in vector batches.

use std::sync::Arc;

use canfield_ir::{self as ir, Failure, Input, Output, Variate, cost};
use canfield_runtime::Host;

use crate::code::{Code, Runner};

/// A draw that takes fewer nanoseconds is not worth the time to batch.
const WORTH_BATCHING: f64 = 1000.0;

/// Nor is one that would keep more than this share of its time.
const MOST_OF_SCALAR: f64 = 0.85;

/// The nanoseconds for a standard draw, among many.
const NOISE_TIME: f64 = 3.0;

/// The code of [`canfield_batch::Writer`], which all threads share.
pub(crate) struct BatchedCode {
    early: Code,
    late: Code,
    noise: Arc<[Variate]>,
    /// How many cells of the point come before the noise.
    needed: usize,
    cells: usize,
}

impl BatchedCode {
    /// None unless it is predicted to beat the scalar code.
    pub fn new(scalar: &ir::Program, columns: usize, native: bool) -> Option<Self> {
        let time = Some(cost::time(scalar)).filter(|&time| time > WORTH_BATCHING)?;
        let canfield_batch::Writer { noise, early, late, cells } =
            canfield_batch::batch_writer(scalar, columns).ok()?;
        let drawing = NOISE_TIME * noise.len() as f64;
        (drawing + cost::time(&early) + cost::time(&late) < MOST_OF_SCALAR * time).then_some(())?;
        Some(Self {
            early: Code::new(early, native).ok()?,
            late: Code::new(late, native).ok()?,
            noise: noise.into(),
            needed: scalar.entry().buffer(scalar.entry().arguments[0]).needed?,
            cells,
        })
    }

    pub fn writer(&self) -> BatchedWriter {
        BatchedWriter {
            early: self.early.runner(),
            late: self.late.runner(),
            noise: self.noise.clone(),
            input: vec![0.0; self.needed + self.noise.len()],
            cells: vec![0.0; self.cells],
        }
    }
}

/// The same, with the scratch memory for one thread.
pub(crate) struct BatchedWriter {
    early: Runner,
    late: Runner,
    noise: Arc<[Variate]>,
    /// The point, then the noise.
    input: Vec<f64>,
    cells: Vec<f64>,
}

impl BatchedWriter {
    /// None if the early stage fails, in which case nothing has been written, drawn or printed.
    pub fn run(
        &mut self,
        point: &[f64],
        columns: &mut [f64],
        host: &mut Host<'_>,
    ) -> Option<Result<(), Failure>> {
        let needed = self.input.len() - self.noise.len();
        self.input[..needed].copy_from_slice(&point[..needed]);
        let mut rng = host.rng.as_deref().cloned();
        for (cell, variate) in self.input[needed..].iter_mut().zip(&*self.noise) {
            *cell = variate.draw(rng.as_mut()?, &[]);
        }
        let outputs = &mut [Output::Real(&mut [0.0]), Output::Real(&mut self.cells)];
        self.early.run(&self.input, outputs, host).ok()?;
        if let Some((kept, advanced)) = host.rng.as_deref_mut().zip(rng) {
            *kept = advanced;
        }
        columns.copy_from_slice(&self.cells[..columns.len()]);
        let inputs = [&self.input[..], &self.cells].map(Input::Real);
        Some(self.late.run_on(&inputs, &mut [Output::Real(columns)], host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_that_draws_nothing_needs_no_generator() {
        const ROWS: usize = 1000;
        let b = ir::Builder::new();
        let [x, powers] =
            [b.input(ir::Type::Real), b.output(ir::Type::Real)].map(|it| b.needing(it, ROWS));
        b.repeat(ROWS as i64, |at| b.store(powers, at, b.load_real(x, at).exp()));
        let mut writer = BatchedCode::new(&b.finish(), ROWS, true).unwrap().writer();
        let mut powers = [0.0; ROWS];
        writer.run(&[0.0; ROWS], &mut powers, &mut Host::default()).unwrap().unwrap();
        assert_eq!(powers, [1.0; ROWS]);
    }
}
