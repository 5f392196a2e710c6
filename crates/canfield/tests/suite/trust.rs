//! Awkward posteriors: a default fit is right, or says that it is not.

use canfield::{
    ChainReport, Draw, Draws, Error, Finding, Metric, SampleOptions, Sampler, Settings, Sink,
    describe_rejections,
};

use crate::command_line::{Folder, assert_has};
use crate::support::{data, model};

/// Has next to no mass near 0, from where a chain needs about a thousand transitions to get out.
const TRAP: &str = "parameters { real x; }
    model { target += log_sum_exp(normal_lpdf(x | 0, 1) - 40, normal_lpdf(x | 12.7, 1)); }";

fn fit(text: &str, json: &str, options: SampleOptions) -> (Draws, Vec<ChainReport>) {
    let mut rows = vec![Vec::new(); options.chains as usize];
    let sampler = Sampler::new(&model(text, json), options).unwrap();
    let (names, reports) = (sampler.column_names(), sampler.run(&mut rows).unwrap());
    (Draws::new(names, rows), reports)
}

fn chains(chains: u32) -> SampleOptions {
    SampleOptions { chains, draws: 400, ..SampleOptions::default() }
}

fn findings(reports: &[ChainReport]) -> String {
    let all = Finding::of_records(reports.iter().map(|report| &report.record));
    all.iter().map(ToString::to_string).collect()
}

/// Each chain by itself must have about this mean and standard deviation.
#[track_caller]
fn assert_moments(draws: &Draws, name: &str, mean: f64, deviation: f64) {
    for chain in 0..draws.chains() {
        let trace = draws.trace(chain, draws.find(name).unwrap());
        let scores: Vec<f64> = trace.map(|x| (x - mean) / deviation).collect();
        let moment =
            |power| scores.iter().map(|z| z.powi(power)).sum::<f64>() / scores.len() as f64;
        let [first, second] = [1, 2].map(moment);
        assert!(first.abs() < 0.4 && (0.45..1.9).contains(&second), "{name}: {first}, {second}");
    }
}

#[test]
fn data_far_from_a_heavy_tailed_prior_is_found_in_any_units() {
    let text = "data { real unit; }
        transformed data { vector[50] y = unit * (800 + 10 * sin(linspaced_vector(50, 1, 50))); }
        parameters { real mu; real<lower=0> sigma; }
        model { mu ~ cauchy(0, unit); sigma ~ cauchy(0, unit); y ~ normal(mu, sigma); }";
    for unit in [1e-6, 1.0, 1e9] {
        let (draws, reports) = fit(text, &format!(r#"{{"unit": {unit:e}}}"#), chains(4));
        assert_moments(&draws, "mu", 800.0 * unit, 1.02 * unit);
        assert_eq!(findings(&reports), "");
    }
}

#[test]
fn a_frequency_is_found_from_its_prior() {
    let text = "transformed data {
          vector[60] t = linspaced_vector(60, 0, 5900);
          vector[60] y = 3e4 * sin(0.004 * t) + 2e3 * cos(square(t));
        }
        parameters { real a; real<lower=0> w; }
        model { a ~ normal(0, 1e5); w ~ normal(0, 0.005); y ~ normal(a * sin(w * t), 2e3); }";
    let (draws, _) = fit(text, "", chains(4));
    assert!(draws.column(draws.find("w").unwrap()).all(|w| (w - 0.004).abs() < 4e-5));
}

#[test]
fn a_low_mode_wins_by_its_volume() {
    // The narrow mode is higher by 40, and has a mass of `exp(-29)`.
    let text = "parameters { vector[15] x; }
        model { target += log_sum_exp(normal_lpdf(x | 1, 0.1) - 29, normal_lpdf(x | 60, 10)); }";
    let (draws, reports) = fit(text, "", chains(4));
    assert_moments(&draws, "x.1", 60.0, 10.0);
    assert_eq!(findings(&reports), "");
}

#[test]
fn one_chain_names_both_modes() {
    let text = "parameters { real x; }
        model { target += log_mix(0.3, normal_lpdf(x | -40, 0.01), normal_lpdf(x | 25, 2)); }";
    for seed in 0..4 {
        let (_, reports) = fit(text, "", SampleOptions { seed, ..chains(1) });
        assert_has(&findings(&reports), &["several modes", "near x = -40", "near x = 2"]);
    }
}

#[test]
fn modes_that_a_chain_moves_between_are_no_cause_for_alarm() {
    let text = "parameters { real x; }
        model { target += log_mix(0.5, normal_lpdf(x | -1.6, 1), normal_lpdf(x | 1.6, 1)); }";
    let (draws, reports) = fit(text, "", chains(4));
    assert_moments(&draws, "x", 0.0, 1.6f64.hypot(1.0));
    assert_eq!(findings(&reports), "");
}

#[test]
fn a_component_does_not_collapse_onto_rounded_data() {
    let text = "transformed data {
          vector[60] y;
          for (n in 1:60) y[n] = round((n > 30 ? 8 : 0) + 1.3 * inv_Phi(((n - 1) % 30 + 0.5) / 30));
        }
        parameters { ordered[2] mu; vector<lower=0>[2] s; }
        model {
          mu ~ normal(0, 10);
          s ~ exponential(0.5);
          for (v in y) target += log_mix(0.5, normal_lpdf(v | mu[1], s[1]), normal_lpdf(v | mu[2], s[2]));
        }";
    let (draws, _) = fit(text, "", chains(4));
    assert_moments(&draws, "mu.2", 8.0, 0.25);
}

#[test]
fn a_wall_is_cheap_and_its_bound_is_named() {
    let text = "parameters { vector[3] free; real edged; }
        model { free ~ std_normal();
          7 - edged ~ exponential(0.01); }";
    let (draws, reports) = fit(text, "", chains(2));
    assert_moments(&draws, "edged", -93.0, 100.0);
    assert_moments(&draws, "free.1", 0.0, 1.0);
    assert!(reports.iter().all(|report| report.gradients < 60_000), "{reports:?}");
    assert_has(&describe_rejections(&reports).concat(), &["test.stan:3", "`edged`", "<upper=7>"]);
}

#[test]
fn a_wall_does_not_hold_back_a_parameter_in_large_units() {
    let text = "parameters { vector[2] rate; } model { {0, 1} ~ poisson(rate / 2e5); }";
    let (draws, _) = fit(text, "", SampleOptions { draws: 2000, ..chains(2) });
    assert_moments(&draws, "rate.2", 4e5, 2e5 * 2f64.sqrt());
}

#[test]
fn a_slanted_wall_is_not_taken_for_a_bound() {
    let text = "parameters { real a, b; }
        model { a ~ std_normal(); b ~ std_normal(); if (a < b) reject(\"out of order\"); }";
    let (draws, reports) = fit(text, "", chains(2));
    let variance = 1.0 - std::f64::consts::FRAC_1_PI;
    assert_moments(&draws, "a", (1.0 - variance).sqrt(), variance.sqrt());
    assert!(!describe_rejections(&reports).concat().contains("declare"));
}

#[test]
fn one_draw_names_no_bound() {
    let text = "parameters { real a, b; }
        model { a ~ std_normal(); b ~ std_normal(); if (abs(a - b) > 0.01) reject(\"apart\"); }";
    let nuts = Settings { warmup: Some(0), adaptation: None, ..Settings::default() };
    let options = SampleOptions { nuts, draws: 1, init_radius: 0.0, ..chains(4) };
    let described = describe_rejections(&fit(text, "", options).1).concat();
    assert!(described.contains("apart") && !described.contains("declare"), "{described}");
}

#[test]
fn jumps_do_not_shrink_the_step() {
    // A staircase under a normal, whose variance is that of the normal and a twelfth of two stairs.
    let text = "parameters { real x, y; }
        model { target += -0.5 * square(round(x) / 1.5); y ~ std_normal(); }";
    let (draws, reports) = fit(text, "", chains(2));
    assert_moments(&draws, "x", 0.0, (2.25f64 + 1.0 / 12.0).sqrt());
    assert!(draws.column(draws.find("stepsize__").unwrap()).all(|step| step > 0.05));
    // Stan's warmup ends with a thousand steps a draw.
    assert!(reports.iter().all(|report| report.gradients < 300_000), "{reports:?}");
}

#[test]
fn a_start_is_found_where_few_points_are_feasible() {
    let identity_link = "transformed data {
          vector[40] x = linspaced_vector(40, 2e4, 9e4);
          array[40] int y;
          for (n in 1:40) y[n] = n % 3 == 0 || n > 30;
        }
        parameters { real a, b; }
        model { y ~ bernoulli(a + b * x); }";
    let forgotten =
        "parameters { real x; vector[12] s; } model { x ~ uniform(10, 11); s ~ gamma(3, 1); }";
    let correlations = "parameters { corr_matrix[40] R; } model { R ~ lkj_corr(1); }";
    for text in [identity_link, forgotten, correlations] {
        let nuts =
            Settings { adaptation: None, warmup: Some(0), max_depth: 1, ..Settings::default() };
        let (draws, _) = fit(text, "", SampleOptions { draws: 1, nuts, ..chains(2) });
        assert!(draws.column(0).all(f64::is_finite));
    }
}

#[test]
fn a_frozen_chain_stops_and_says_why() {
    let text =
        "parameters { real x; } model { x ~ std_normal(); target += 30 * sin(floor(1e13 * x)); }";
    let error = Sampler::new(&model(text, ""), chains(1)).unwrap().draws().unwrap_err();
    assert_has(&error.to_string(), &["chain 1", "froze", "rough"]);
}

#[test]
fn a_chain_that_escapes_keeps_no_draws_from_before() {
    let inits = vec![data(r#"{"x": 0}"#)];
    let options = SampleOptions { inits, draws: 1500, ..chains(12) };
    /// Counts the iterations, and cannot rewind.
    struct Counter(u32);
    impl Sink for Counter {
        fn draw(&mut self, _: &Draw) -> Result<(), Error> {
            self.0 += 1;
            Ok(())
        }
    }
    let mut counters: Vec<_> = (0..12).map(|_| Counter(0)).collect();
    let kept = Sampler::new(&model(TRAP, ""), options.clone()).unwrap().run(&mut counters).unwrap();
    assert!(counters.iter().all(|counter| counter.0 == 1500));
    assert_has(&findings(&kept), &["after its warmup"]);

    let (draws, reports) = fit(TRAP, "", options);
    assert_eq!((draws.length(), findings(&reports)), (1500, String::new()));
    for (chain, _) in kept.iter().enumerate().filter(|(_, report)| report.record.escaped) {
        assert!(draws.trace(chain, draws.find("x").unwrap()).all(|x| x > 7.0));
    }
}

#[test]
fn files_too_lose_the_draws_from_before_an_escape() {
    let folder = Folder::new();
    folder.write("trap.stan", TRAP);
    folder.write("init.json", r#"{"x": 0}"#);
    let sample =
        "sample trap.stan --init init.json --seed 0 --chains 12 --draws 1500 --save-warmup";
    folder.run(&format!("{sample} --sig-figs 17 -o text")).unwrap();
    folder.run(&format!("{sample} --format parquet -o table")).unwrap();
    let mut escapes = 0;
    for chain in 1..=12 {
        let name = format!("text/chain_{chain}.csv");
        let rows = folder.rows(&name);
        let is_out =
            |row: usize| rows[row].rsplit(',').next().unwrap().parse::<f64>().unwrap() > 7.0;
        assert_eq!((rows.len(), folder.read(&name).matches("Step size").count()), (1601, 1));
        escapes += usize::from(!is_out(100) && is_out(101));
    }
    assert!(escapes > 0);
    let table = |run| folder.run(&format!("summary {run} --format csv")).unwrap();
    assert_eq!(table("text"), table("table"));
}

#[test]
fn a_saved_metric_and_step_size_serve_another_run() {
    struct Tuning(Option<(f64, Metric)>);
    impl Sink for Tuning {
        fn warmed_up(&mut self, step_size: f64, metric: &Metric) -> Result<(), Error> {
            self.0 = Some((step_size, metric.saved()));
            Ok(())
        }
    }
    let ridge = "parameters { vector[3] x; } model { x ~ normal(0, 5); sum(x) ~ normal(0, 0.1); }";
    let groups = "parameters { real<lower=0> tau; vector[30] x; }
        model { tau ~ lognormal(0, 0.2); x ~ std_normal(); linspaced_vector(30, -2, 2) ~ normal(tau * x, 0.2); }";
    for text in [ridge, groups] {
        let mut tunings = [Tuning(None)];
        Sampler::new(&model(text, ""), chains(1)).unwrap().run(&mut tunings).unwrap();
        let [Tuning(Some((step_size, metric)))] = tunings else { panic!("there was no warmup") };
        let nuts =
            Settings { adaptation: None, warmup: Some(50), step_size, ..Settings::default() };
        let again =
            SampleOptions { nuts, initial_metrics: vec![metric], init_radius: 0.0, ..chains(1) };
        let (draws, reports) = fit(text, "", again);
        let acceptance = draws.column(draws.find("accept_stat__").unwrap()).sum::<f64>() / 400.0;
        assert!(
            reports[0].divergences.count() == 0 && (0.7..0.995).contains(&acceptance),
            "{acceptance}"
        );
    }
}
