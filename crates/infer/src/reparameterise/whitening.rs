//! Learns a transport map for a model's latent field.
//!
//! Warmup fits the weights of a [`Transport`] to recent draws, and adopts them if they make the
//! posterior easier to cross by more than they cost.

use canfield_field::{Information, Transport, Weights};
use serde::{Deserialize, Serialize};

use super::scores::{Scores, virial};
use crate::adapt::step_cost;
use crate::tuning::coordinates::{
    CHEAP_STEP, FAR_VIRIAL, HARMLESS_INFLATION, LEAST_TRANSPORT_GAIN, MOST_DRAWS,
};
use crate::tuning::drift::{CLIMB, spread};
use crate::{Density, Halt, Window, is_viable};

/// The map from a chain's coordinates for the latent variables to the density's.
pub(super) struct Whitening {
    pub transport: Transport,
    pub choice: Choice,
}

/// What it has learned.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Choice {
    /// Without weights, the coordinates are the density's own.
    weights: Option<Weights>,
    /// The windows that have been offered since the weights last changed.
    quiet: u32,
}

impl Whitening {
    pub fn new(transport: Transport) -> Self {
        Self { transport, choice: Choice::default() }
    }

    pub fn forward<'a>(&'a mut self, position: &'a [f64]) -> (&'a [f64], f64) {
        match &self.choice.weights {
            Some(weights) => self.transport.forward(weights, position),
            None => (position, 0.0),
        }
    }

    #[inline]
    pub fn evaluate(
        &mut self,
        inner: &mut impl Density,
        position: &[f64],
        gradient: &mut [f64],
    ) -> Result<f64, Halt> {
        let Some(weights) = &self.choice.weights else { return inner.evaluate(position, gradient) };
        let (image, log_jacobian) = self.transport.forward(weights, position);
        let log_density = inner.evaluate(image, gradient)?;
        self.transport.pull_back(weights, gradient);
        Ok(log_density + log_jacobian)
    }

    /// Rough nanoseconds that it adds to a gradient.
    pub fn time(&self) -> f64 {
        self.choice.weights.as_ref().map_or(0.0, |_| self.transport.time())
    }

    /// See [`Density::reparameterise`]. New coordinates keep only the draws on which they were judged.
    pub fn learn(&mut self, inner: &mut dyn Density, window: &mut Window) -> Result<bool, Halt> {
        // Coordinates that keep their place are challenged less and less often.
        self.choice.quiet += 1;
        if !self.choice.quiet.is_power_of_two() {
            return Ok(false);
        }
        let present = window.thinned(MOST_DRAWS);
        let own = self.in_own_coordinates(&present, inner)?;
        let points: Vec<&[f64]> = own.draws().map(|draw| draw.0).collect();
        let weights = self.transport.fit(&points, Information::Observed);
        let refitted = weights.as_ref().and_then(|weights| self.whitened(&own, weights));
        let latent = self.transport.field().latent();
        if refitted.as_ref().is_some_and(|draws| virial(draws, latent) > FAR_VIRIAL) {
            let cautious = self.transport.fit(&points, Information::OuterProduct);
            for weights in [&weights, &cautious].into_iter().flatten() {
                if let Some(draws) = self.newton_step(inner, &own, weights)? {
                    (self.choice, *window) =
                        (Choice { weights: Some(weights.clone()), quiet: 0 }, draws);
                    return Ok(true);
                }
            }
        }
        let step = step_cost(inner.costs(), window.dimension(), 0) + CHEAP_STEP;
        let price = (self.transport.time() / step).ln_1p();
        let is_whitened = self.choice.weights.is_some();
        let to_beat = self.difficulty(&present) + if is_whitened { price } else { 0.0 };
        let rivals = [refitted.map(|draws| (weights, draws, price)), Some((None, own, 0.0))];
        let scored = rivals.into_iter().flatten().map(|(weights, draws, price)| {
            (self.difficulty(&draws) + price + LEAST_TRANSPORT_GAIN, weights, draws)
        });
        let best = scored.filter(|rival| rival.0 < to_beat).min_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, weights, draws)) = best else { return Ok(false) };
        (self.choice, *window) = (Choice { weights, quiet: 0 }, draws);
        Ok(true)
    }

    /// Draws that are far from the field's conditional mean, whitened and brought in to the usual distance,
    /// if the density is then far higher. A chain would take long to diffuse there, and meanwhile its
    /// draws say nothing of which coordinates are better.
    fn newton_step(
        &mut self,
        inner: &mut dyn Density,
        own: &Window,
        weights: &Weights,
    ) -> Result<Option<Window>, Halt> {
        let Some(draws) = self.whitened(own, weights) else { return Ok(None) };
        let (mut moved, mut gradient) = (Window::default(), vec![0.0; draws.dimension()]);
        for (position, _, before) in draws.draws() {
            let (radius, mut position) =
                (self.transport.radius(weights, position), position.to_vec());
            self.transport.field().latent().iter().for_each(|&at| position[at] /= radius.max(1.0));
            let (point, log_jacobian) = self.transport.forward(weights, &position);
            let log_density = inner.evaluate(point, &mut gradient)? + log_jacobian;
            self.transport.pull_back(weights, &mut gradient);
            if !is_viable(log_density, &gradient)
                || log_density < before + CLIMB * spread(position.len())
            {
                return Ok(None);
            }
            moved.push(&position, &gradient, log_density);
        }
        Ok(Some(moved))
    }

    fn in_own_coordinates(
        &mut self,
        draws: &Window,
        inner: &mut dyn Density,
    ) -> Result<Window, Halt> {
        let Some(weights) = &self.choice.weights else { return Ok(draws.clone()) };
        let (mut own, mut gradient) = (Window::default(), vec![0.0; draws.dimension()]);
        for (position, ..) in draws.draws() {
            let point = self.transport.forward(weights, position).0;
            let log_density = inner.evaluate(point, &mut gradient)?;
            own.push(point, &gradient, log_density);
        }
        Ok(own)
    }

    /// Draws in the coordinates that these weights give, unless those overflow somewhere.
    fn whitened(&mut self, own: &Window, weights: &Weights) -> Option<Window> {
        let (mut whitened, mut position) = (Window::default(), vec![0.0; own.dimension()]);
        for (point, gradient, log_density) in own.draws() {
            let log_density = log_density + self.transport.inverse(weights, point, &mut position);
            let mut gradient = gradient.to_vec();
            self.transport.pull_back(weights, &mut gradient);
            is_viable(log_density, &gradient).then_some(())?;
            whitened.push(&position, &gradient, log_density);
        }
        Some(whitened)
    }

    /// Roughly the log of the steps that an effective draw takes, up to a constant.
    ///
    /// The variance of a hyperparameter's gradient is its mean curvature with the other coordinates
    /// fixed. Its posterior is the same in all coordinates, so where the curvature is less it crosses
    /// that posterior in fewer moves. Unlike the spread of the draws, this shows even in a stuck
    /// chain. Each latent variable that is not independent and normal shortens the step, so a hundred
    /// such count for as much among thousands as they do alone. The widest ridge sets the length.
    fn difficulty(&self, draws: &Window) -> f64 {
        let hyperparameters = Scores::new(draws, self.transport.hyperparameters());
        let latent = Scores::new(draws, self.transport.field().latent());
        let length = (latent.inflation() / HARMLESS_INFLATION).ln_1p();
        hyperparameters.log_curvature() + 0.5 * (latent.dependence().ln_1p() + length)
    }
}
