//! Inference over a log density: samplers, optimisers and normal approximations.
//!
//! This crate knows nothing of Stan or of files. A [`Chain`] is a state machine: its draws depend
//! only on the density, its [`Settings`], its start and its generator, and its [`ChainState`] can be
//! saved at any iteration. A transition allocates nothing.
//!
//! The NUTS kernel knows one scale for each coordinate and no more. A metric that mixes coordinates
//! is a change of variables wrapped around the density, and adaptation looks on from outside.
//!
//! [`optimize`] finds a mode. [`Laplace`], [`pathfinder`] and [`Advi`] each give a [`Normal`], whose
//! draws the caller weighs against the density. A [`Marginal`] integrates some coordinates out.

#![forbid(unsafe_code)]

mod adapt;
mod advi;
mod alternation;
mod batch_means;
mod bfmi;
mod chain;
mod density;
mod divergences;
mod hessian;
mod improper;
mod kernel;
mod marginal;
mod metric;
mod normal;
mod nuts;
mod objective;
mod optimize;
mod packed;
mod pathfinder;
mod pattern;
mod point;
mod preconditioner;
mod propagation;
mod random;
mod reparameterise;
mod riemannian;
mod search;
mod settings;
mod stan_step_size;
mod standard_errors;
mod state;
mod sweep;
pub mod tuning;
mod vector;
mod window;
mod wrapped;

pub use advi::{Advi, AdviSettings, Checkpoint, Family};
pub use alternation::Alternation;
pub use chain::{Chain, ChainState};
pub use density::{
    Costs, Density, Discrete, Error, Halt, HigherDerivatives, SecondOrder, is_viable,
};
pub use divergences::Divergences;
pub use hessian::Hessian;
pub use improper::Wandering;
pub use marginal::{Joint, Marginal, Reach, Split};
pub use metric::{LowRank, Metric, MetricKind};
pub use normal::{Laplace, LowRankNormal, Normal, TriangularNormal, resample};
pub use nuts::{MAX_DEPTH, Transition};
pub use objective::Objective;
pub use optimize::{Optimizer, OptimizerResult, OptimizerSettings, Step, Termination, optimize};
pub use pathfinder::{Path, pathfinder};
pub use pattern::Pattern;
pub use point::Point;
pub use propagation::{Cavity, Estimate, Round, Sites, Tilted};
pub use random::{Rng, Stream, random_start};
pub use reparameterise::{Bijection, Hierarchical, Learned, Parameters, Reparameterised};
pub use riemannian::Faults;
pub use search::{OtherMode, SearchResult, Starts, is_negligible, search};
pub use settings::{Adaptation, Settings, Windows};
pub use stan_step_size::stan_step_size;
pub use standard_errors::{Slopes, standard_errors};
pub use sweep::{Sweep, Terms, Unknown};
pub use window::Window;
pub use wrapped::Wrapped;
