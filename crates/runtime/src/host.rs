//! What a running program gets from outside, and the failures that both back ends share.

use std::sync::atomic::{AtomicBool, Ordering};

use canfield_ir::{Constants, Failure, Input, Rng, Variate, has_room};

/// The most calls that may be under way at once.
pub const MAX_DEPTH: usize = 20_000;

const CANCELLED: &str = "the run was cancelled";

/// The world outside a program.
#[derive(Default)]
pub struct Host<'a> {
    /// The source of random draws. Without one, a draw is a fatal failure.
    pub rng: Option<&'a mut Rng>,
    /// Takes each printed line, without its line break.
    pub print: Option<&'a dyn Fn(&str)>,
    /// Stops the program soon after it is set.
    pub cancel: Option<&'a AtomicBool>,
}

impl Host<'_> {
    /// Fails if the run has been cancelled.
    #[inline]
    pub fn poll(&self) -> Result<(), Failure> {
        match self.cancel {
            Some(cancel) if cancel.load(Ordering::Relaxed) => Err(cancellation()),
            _ => Ok(()),
        }
    }

    pub(crate) fn draw(&mut self, variate: Variate, args: &[f64]) -> Result<f64, Failure> {
        match &mut self.rng {
            Some(rng) => Ok(variate.draw(rng, args)),
            None => Err(Failure::fatal("random numbers cannot be drawn here")),
        }
    }

    pub(crate) fn end_line(&self, line: &mut String) {
        if let Some(print) = self.print {
            print(line);
        }
        line.clear();
    }
}

/// Whether a program stopped because [`Host::cancel`] was set.
pub fn is_cancellation(failure: &Failure) -> bool {
    failure.message == CANCELLED
}

pub(crate) fn cancellation() -> Failure {
    Failure::fatal(CANCELLED)
}

pub(crate) fn too_deep() -> Failure {
    Failure::fatal(format!("function calls are nested more than {MAX_DEPTH} deep"))
}

pub(crate) fn special_panicked() -> Failure {
    Failure::fatal("internal error: a special function panicked")
}

/// Fails unless there is memory for a copy of some cells.
pub(crate) fn room_to_copy(cells: Input<'_>) -> Result<(), Failure> {
    let (len, bytes) = match cells {
        Input::Real(reals) => (reals.len(), size_of_val(reals)),
        Input::Int(ints) => (ints.len(), size_of_val(ints)),
    };
    if has_room(bytes) { Ok(()) } else { Err(Failure::out_of_memory(len)) }
}

/// A copy of some cells to share, if there is memory for it.
pub fn constants_of(cells: Input<'_>) -> Result<Constants, Failure> {
    room_to_copy(cells)?;
    Ok(match cells {
        Input::Real(reals) => Constants::Real(reals.into()),
        Input::Int(ints) => Constants::Int(ints.into()),
    })
}

pub(crate) fn cannot_grow(len: usize, wanted: usize) -> Failure {
    Failure::fatal(format!("{wanted} numbers do not fit in a buffer of {len}"))
}
