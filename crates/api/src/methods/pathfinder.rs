//! Pathfinder: several paths, whose draws are pooled by importance resampling.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use canfield_infer::{Halt, Rng, Stream};
use canfield_infer::{Normal, OptimizerSettings, Path, Point, Step, resample};
use rand::RngExt;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::output::target;
use super::start::{DRAWS, MAX_DRAWS, NO_PARAMETERS};
use super::trust::log_density;
use super::{Event, JobContext, RowMethod, Start, Trust};
use crate::options::{Limit, POSITIVE, Rules, options};
use crate::run::lock;
use crate::{Density, Derivatives, Error, MAX_CHAINS, Model, Request, parallel};

options! {
    /// Draw from normal approximations along several optimisation paths (Pathfinder).
    ///
    /// The paths are pooled by importance resampling. A Pareto k says whether to trust the result.
    pub struct Pathfinder {
        /// Where the paths start.
        start: Start;
        /// The number of paths.
        num_paths: u32 = 4 => aliases(&["paths"]), limit(Limit::Range(1, MAX_CHAINS));
        /// The draws from each path's best approximation.
        num_draws: u32 = 1000 => shorthand("draws", None), limit(DRAWS);
        /// The draws that resampling keeps.
        num_psis_draws: u32 = 1000 => shorthand("draws", None), limit(DRAWS);
        /// Resample the draws of all paths by their importance weights.
        psis_resample: bool = true => aliases(&["resample"]);
        /// Evaluate the log density at each draw (resampling and Pareto k need it).
        calculate_lp: bool = true;
        /// The most iterations of a path.
        max_lbfgs_iters: u32 = 1000 => aliases(&["iterations"]), limit(POSITIVE);
        /// Paths to run at once.
        threads: Option<usize> = None => limit(POSITIVE), otherwise("one for each core");
        /// When each path stops. Correlations are fitted in twice as many directions as it remembers.
        optimizer: OptimizerSettings;
        /// The draws for each estimate of the ELBO.
        num_elbo_draws: u32 = 25 => limit(DRAWS);
    }
}

/// How [`Pathfinder`] went.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PathfinderReport {
    /// The paths that found an approximation. A warning names each of the others.
    pub paths: Vec<PathReport>,
    /// How good their pooled draws are, if the log density was calculated.
    pub trust: Option<Trust>,
}

/// How one path went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PathReport {
    /// Its id, as in the column `path__`.
    pub id: u32,
    /// The steps that it took.
    pub iterations: u32,
    /// The step whose approximation was the best.
    pub best_iteration: u32,
    /// The ELBO of that.
    pub elbo: f64,
}

/// A path with its draws, each kept as a seed.
struct PathDraws {
    id: u32,
    path: Path,
    seeds: Vec<u64>,
    /// The log densities of the approximation and of the target.
    densities: Vec<[f64; 2]>,
}

impl RowMethod for Pathfinder {
    type Report = PathfinderReport;
    const NAME: &str = "pathfinder";
    const STATISTICS: &[&str] = &["lp_approx__", "lp__", "path__"];

    fn supply(&mut self, request: Request) {
        self.start.inits = request.inits;
    }

    fn metadata(report: PathfinderReport) -> Json {
        json!(report)
    }

    fn check(&self, model: &Model, rules: &mut Rules) {
        rules.require(model.dimension() > 0, NO_PARAMETERS);
        self.start.check(self.num_paths, rules);
        rules.require(
            self.num_draws.saturating_mul(self.num_paths) <= MAX_DRAWS,
            format_args!("`num_draws` times `num_paths` must be at most {MAX_DRAWS}"),
        );
    }

    fn stream(&self, run: &mut JobContext) -> Result<PathfinderReport, Error> {
        run.seed(self.start.seed, self.start.id);
        let paths = self.successful_paths(run)?;
        let log_ratios: Vec<_> =
            paths.iter().flat_map(|one| &one.densities).map(|[q, p]| p - q).collect();
        let weighed = self.calculate_lp.then(|| Trust::weigh(&log_ratios, run));
        let picks = match weighed.as_ref().filter(|_| self.psis_resample) {
            Some((_, psis)) => {
                let mut rng = Stream::Sampler.rng(self.start.seed, self.start.id + self.num_paths);
                resample(&psis.weights, self.num_psis_draws as usize, &mut rng)
            }
            None => (0..log_ratios.len()).collect(),
        };
        let [mut white, mut position] = [(); 2].map(|()| vec![0.0; run.model.dimension()]);
        for pick in picks {
            let (one, at) =
                (&paths[pick / self.num_draws as usize], pick % self.num_draws as usize);
            one.path.normal.draw(one.seeds[at], &mut white, &mut position);
            let [log_q, log_p] = one.densities[at];
            run.row(&[log_q, log_p, one.id.into()], &position)?;
        }
        let report = |&PathDraws {
                          id,
                          path: Path { elbo, best_iteration, iterations, .. },
                          ..
                      }: &PathDraws| {
            PathReport { id, iterations, best_iteration, elbo }
        };
        Ok(PathfinderReport {
            paths: paths.iter().map(report).collect(),
            trust: weighed.map(|(trust, _)| trust),
        })
    }
}

impl Pathfinder {
    /// A path that finds no start or no approximation is a warning, unless none is left.
    fn successful_paths(&self, run: &mut JobContext) -> Result<Vec<PathDraws>, Error> {
        let (mut paths, mut last_failure) = (Vec::new(), None);
        for (outcome, id) in self.all_paths(run)?.into_iter().zip(self.start.id..) {
            match outcome {
                Ok(one) => paths.push(one),
                Err(error @ (Error::Method(_) | Error::Start { .. })) => {
                    run.warn(format!("path {id} failed: {error}"));
                    last_failure = Some(error);
                }
                Err(error) => return Err(error),
            }
        }
        last_failure.filter(|_| paths.is_empty()).map_or(Ok(paths), Err)
    }

    fn all_paths(&self, run: &mut JobContext) -> Result<Vec<Result<PathDraws, Error>>, Error> {
        let density = Density { jacobian: true, propto: false };
        let (model, cancel, sink) = (run.model, &run.cancel, Mutex::new(&mut *run.sink));
        model.prepare(density)?;
        let tell = |event: &Event| lock(&sink).event(event);
        let (paths, threads) =
            (0..self.num_paths as usize, self.threads.unwrap_or_else(parallel::cores));
        parallel::map(paths.collect(), threads, |index| {
            self.run_path(index, &mut target(model, density, cancel)?, &tell)
        })
    }

    fn run_path(
        &self,
        index: usize,
        target: &mut Derivatives,
        tell: &dyn Fn(&Event) -> Result<(), Error>,
    ) -> Result<PathDraws, Error> {
        let (id, mut failure) = (self.start.id + index as u32, None);
        let (mut position, mut rng) = self.start.find(index, &mut target.evaluator)?;
        let mut observe = |step: &Step| {
            failure = tell(&Event::Stepped { id, step: *step }).err();
            if failure.is_some() { Err(Halt) } else { Ok(()) }
        };
        let (limit, draws) = (self.max_lbfgs_iters, self.num_elbo_draws);
        let path = canfield_infer::pathfinder(
            target,
            &position,
            self.optimizer,
            limit,
            draws,
            &mut rng,
            &mut observe,
        )
        .map_err(|error| failure.unwrap_or_else(|| target.failure(error)))?;
        let seeds: Vec<u64> = (0..self.num_draws).map(|_| rng.random()).collect();
        let (mut white, height) = (position.clone(), path.normal.log_height());
        let densities = seeds.iter().map(|&seed| {
            let log_q = height + path.normal.draw(seed, &mut white, &mut position);
            Ok([log_q, log_density(self.calculate_lp.then_some(target), &position)?])
        });
        let densities = densities.collect::<Result<_, Error>>()?;
        Ok(PathDraws { id, path, seeds, densities })
    }
}

/// A start for a chain: a draw from the path that begins at `start`, or `start` if none has a
/// density. Paths are not pooled, because chains that start together cannot show that they disagree.
pub(crate) fn draw_from_one_path(
    model: &Model,
    start: Vec<f64>,
    cancel: Arc<AtomicBool>,
    rng: &mut Rng,
) -> Result<Vec<f64>, Error> {
    let Pathfinder { optimizer, max_lbfgs_iters: limit, num_elbo_draws: draws, .. } =
        Pathfinder::default();
    let mut target = target(model, Density::default(), &cancel)?;
    let path =
        canfield_infer::pathfinder(&mut target, &start, optimizer, limit, draws, rng, &mut |_| {
            Ok(())
        });
    let point = path.and_then(|path| {
        let (mut white, mut position) = (start.clone(), start.clone());
        path.normal.draw(rng.random(), &mut white, &mut position);
        Point::new(&mut target, &position)
    });
    match point.map_err(|error| target.failure(error)) {
        Err(Error::Method(_)) => Ok(start),
        outcome => outcome.map(|point| point.position),
    }
}
