//! Runs the IR.
//!
//! The [interpreter](interpret) checks every access and words every failure. It is the oracle for
//! the [`Executable`], which is the same program as machine code, without the words, and without
//! bounds on its accesses unless it is [checked](Options::checked).
//!
//! This crate knows nothing of Stan's syntax, or of what the programs that it runs compute.

mod host;
mod interpreter;
mod native;
mod text;

pub use host::{Host, MAX_DEPTH, constants_of, is_cancellation};
pub use interpreter::interpret;
pub use native::{Executable, Instance, Options};
pub use text::append as append_message;

pub use canfield_simd::{CompileError, Target};
