//! Changes of variables that warmup learns.
//!
//! A new one is a [`Bijection`] with a variant of [`Parameters`]. [`Reparameterised`] does the rest,
//! and wraps any other such density.

mod hierarchical;
mod scores;
mod skew;
mod whitening;

use serde::{Deserialize, Serialize};

pub use self::hierarchical::Hierarchical;
use crate::{Costs, Density, Discrete, Halt, HigherDerivatives, Window, Wrapped};

/// A map from a chain's positions to those of an `inner` density. It starts as the identity.
pub trait Bijection {
    /// The image of a position, and the log Jacobian there.
    fn forward<'a>(&'a mut self, position: &'a [f64]) -> (&'a [f64], f64);

    /// The log density of `inner` at the image plus the log Jacobian, as in [`Density::evaluate`].
    fn evaluate(
        &mut self,
        inner: &mut impl Density,
        position: &[f64],
        gradient: &mut [f64],
    ) -> Result<f64, Halt>;

    /// See [`Density::reparameterise`]. If `inner` learns too, this maps the window forward, offers
    /// it to `inner`, fits itself to the outcome, and maps that back.
    fn learn(&mut self, inner: &mut impl Density, window: &mut Window) -> Result<bool, Halt>;

    /// Rough nanoseconds that it adds to each gradient.
    fn time(&self) -> f64;

    /// All that decides the present and future maps.
    fn save(&self) -> Parameters;

    /// Takes up what [`Bijection::save`] gave.
    fn restore(&mut self, parameters: Parameters);
}

/// What each kind of [`Bijection`] saves.
#[derive(Clone, Serialize, Deserialize)]
pub enum Parameters {
    /// Those of [`Hierarchical`].
    Hierarchical(skew::Skews, whitening::Choice),
}

/// What one [`Reparameterised`] density has learned.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Learned {
    parameters: Option<Parameters>,
    has_changed: bool,
}

/// A density in the coordinates that warmup has learned for it.
pub struct Reparameterised<D, B> {
    inner: D,
    make: Box<dyn Fn() -> Option<B> + Send>,
    bijection: Option<B>,
    /// Whether the coordinates have ever been other than those of `inner`.
    has_changed: bool,
}

impl<D, B> Reparameterised<D, B> {
    /// `make` gives the bijection, or None if the density has no use for one. It may compile code,
    /// so it is not called until warmup has draws to learn from.
    pub fn new(inner: D, make: impl Fn() -> Option<B> + Send + 'static) -> Self {
        Self { inner, make: Box::new(make), bijection: None, has_changed: false }
    }
}

fn forward<'a>(map: &'a mut Option<impl Bijection>, position: &'a [f64]) -> (&'a [f64], f64) {
    map.as_mut().map_or((position, 0.0), |map| map.forward(position))
}

impl<D: Density, B: Bijection> Density for Reparameterised<D, B> {
    #[inline]
    fn evaluate(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, Halt> {
        match &mut self.bijection {
            Some(bijection) => bijection.evaluate(&mut self.inner, position, gradient),
            None => self.inner.evaluate(position, gradient),
        }
    }

    fn costs(&self) -> Costs {
        let costs = self.inner.costs();
        Costs { gradient: costs.gradient + self.bijection.as_ref().map_or(0.0, B::time), ..costs }
    }

    fn discrete(&mut self) -> Option<&mut dyn Discrete> {
        self.inner.discrete()
    }

    fn resample(&mut self, position: &[f64]) -> Result<(), Halt> {
        self.inner.resample(forward(&mut self.bijection, position).0)
    }

    fn reparameterise(&mut self, window: &mut Window) -> Result<bool, Halt> {
        self.bijection = self.bijection.take().or_else(&self.make);
        let Some(bijection) = &mut self.bijection else { return self.inner.reparameterise(window) };
        let changed = bijection.learn(&mut self.inner, window)?;
        self.has_changed |= changed;
        Ok(changed)
    }

    fn higher_derivatives(&mut self) -> Option<&mut dyn HigherDerivatives> {
        self.inner.higher_derivatives().filter(|_| !self.has_changed)
    }
}

/// `D` may have no coordinates that are integrated out.
impl<D: Wrapped, B: Bijection> Wrapped for Reparameterised<D, B> {
    type Base = D::Base;

    fn base(&mut self) -> &mut D::Base {
        self.inner.base()
    }

    fn locate(&mut self, position: &[f64], point: &mut [f64]) -> f64 {
        let (image, log_jacobian) = forward(&mut self.bijection, position);
        log_jacobian + self.inner.locate(image, point)
    }

    fn untransformed(&mut self) -> Option<&mut dyn Density> {
        match self.inner.untransformed() {
            Some(_) => self.inner.untransformed(),
            None => self.has_changed.then_some(&mut self.inner),
        }
    }

    fn save(&self) -> Vec<Learned> {
        let (parameters, has_changed) = (self.bijection.as_ref().map(B::save), self.has_changed);
        [self.inner.save(), vec![Learned { parameters, has_changed }]].concat()
    }

    fn restore(&mut self, mut learned: Vec<Learned>) {
        let Learned { parameters, has_changed } = learned.pop().unwrap_or_default();
        self.inner.restore(learned);
        self.has_changed = has_changed;
        self.bijection = parameters.and_then(|parameters| {
            let mut bijection = (self.make)()?;
            bijection.restore(parameters);
            Some(bijection)
        });
    }
}
