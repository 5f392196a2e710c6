//! Each way of doing less work applies where it should, and changes nothing but rounding.

use canfield::{Density, Derivatives, Explanation};

use crate::support::{
    assert_close, draw, engines, gradient, log_density, model, model_with, recording,
};

/// Data for every program here: 120 rows in 6 groups, with a predictor that repeats and one that
/// does not.
const DATA: &str = "transformed data {
    int N = 120;
    array[N] int g, hit, count;
    vector[N] x, level, y;
    for (n in 1:N) {
        g[n] = 1 + (n * n + n %/% 7) % 6;  hit[n] = n % 3 == 0;  count[n] = 1 + n % 4;
        x[n] = sin(n);  level[n] = n % 5;  y[n] = cos(3 * n) + g[n];
    }
}
parameters { vector[6] a; real b; real<lower=0> s; }";

const POINT: [f64; 8] = [0.3, -0.8, 1.1, 0.2, -0.4, 0.9, 0.6, -0.2];

fn text(statements: &str) -> String {
    format!("{DATA}\nmodel {{\n{statements}\n}}")
}

/// Explains a model block, once all the engines have agreed on it.
#[track_caller]
fn explained(statements: &str) -> Explanation {
    log_density(&text(statements), "", &POINT);
    model(&text(statements), "").explain(&POINT).unwrap()
}

#[track_caller]
fn runs_as(statements: &str, expected: &str) {
    let explanation = explained(statements);
    let how = &explanation.lines.last().unwrap().how;
    assert!(how.starts_with(expected), "{how}");
    assert!(explanation.lines.iter().all(|line| (0.0..=1.0).contains(&line.share)));
}

#[test]
fn a_loop_compiles_to_the_same_code_as_a_vector_statement() {
    let code = |statements| model(&text(statements), "").gradient_text().lines().count();
    assert_eq!(
        code("hit ~ bernoulli_logit(a[g] + b * x);"),
        code("for (n in 1:N) { real eta = a[g[n]] + b * x[n]; hit[n] ~ bernoulli_logit(eta); }"),
    );
}

#[test]
fn gaussian_likelihoods_collapse() {
    runs_as("y ~ normal(a[1] + b * x, s);", "collapsed: 120 rows to 3 ");
    runs_as(
        "for (n in 1:N) y[n] ~ normal(a[g[n]] + b * x[n], s * exp(a[g[n]]));",
        "collapsed: 120 rows to 18 ",
    );
    runs_as("for (n in 1:N) target += count[n] * normal_lpdf(y[n] | b * x[n], s);", "collapsed");
}

#[test]
fn a_collapsed_likelihood_keeps_small_residuals_of_large_data() {
    // Raw moments would lose all of a residual of 1e-9 of the data.
    let text = text("1e9 + y ~ normal(1e9 * b + a[1] * x, s);");
    let point = [0.3, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0];
    let [plain, .., batched] = engines()
        .map(|options| gradient(&model_with(&text, "", options), Density::default(), &point).0);
    assert_close(&[batched], &[plain], 1e-6);
}

#[test]
fn rounding_error_in_a_contrast_is_not_taken_for_a_distant_origin() {
    let contrast = "(level[n] == 1 ? 0.7 : -0.3) * (1 + 1e-14 * sin(n))";
    runs_as(&format!("for (n in 1:N) y[n] ~ normal(a[1] + b * ({contrast}), s);"), "collapsed");
}

#[test]
fn equal_rows_are_computed_once() {
    runs_as("hit ~ bernoulli_logit(b * level);", "vectorised: 120 rows run as 10");
}

#[test]
fn branches_and_ragged_loops_are_vectorised() {
    runs_as(
        "for (n in 1:N) { if (b * x[n] > 0.1) target += log(b * x[n]); else target += exp(b * x[n]); }",
        "vectorised",
    );
    runs_as(
        "for (n in 1:N) for (k in 1:count[n]) target += log1p_exp(a[k] * x[n]);",
        "vectorised: 300 rows",
    );
}

#[test]
fn what_follows_a_costly_branch_is_copied_to_each_side() {
    let statements = "for (n in 1:N) {
        real p;
        if (hit[n]) p = Phi(b * x[n]); else p = Phi(s * x[n] + a[1]);
        target += log1p(p * s); }";
    runs_as(statements, "vectorised: 120 rows run as 80");
}

#[test]
fn a_short_carrying_loop_is_not_a_recurrence() {
    runs_as(
        "for (n in 1:N) target += log_sum_exp(cumulative_sum(head(a, count[n]) * x[n]));",
        "vectorised",
    );
}

#[test]
fn recurrences_keep_their_order() {
    runs_as(
        "real h = s; for (n in 1:N) { h = sqrt(b * h + square(x[n])); target += h; }",
        "recurrence",
    );
    let across_groups = "vector[6] h = a; for (n in 1:N) { h[g[n]] = tanh(h[g[n]] * b + x[n]); target += h[g[n]]; }";
    runs_as(across_groups, "recurrence");
}

/// Asserts that only the first of two lines stays scalar.
#[track_caller]
fn is_a_region(statements: &str) {
    let lines = explained(&format!("{statements}\ny ~ normal(a[1] + b * x, s);")).lines;
    let [.., region, likelihood] = &lines[..] else { panic!("{statements}") };
    assert!(region.how.starts_with("scalar: "), "{statements}: {}", region.how);
    assert!(likelihood.how.starts_with("collapsed"), "{statements}: {}", likelihood.how);
}

#[test]
fn only_the_statements_that_cannot_be_traced_stay_scalar() {
    is_a_region("real h = s; while (h < 10) h *= 1 + b; target += h;");
    is_a_region("if (s > 1e6) print(s, a);");
    is_a_region("target += a[1 + (b > 0)];");
    is_a_region("target += sort_asc(a)[2] * sort_indices_desc(a)[1];");
    is_a_region("vector[6] v = a; v[2 + (b > 0)] = s; target += dot_self(v);");
    is_a_region("vector[2 + (b > 0)] v = head(a, 2 + (b > 0)); target += log_sum_exp(v);");
    is_a_region("if (b > 0) target += log_determinant(add_diag(a * a', s));");
    is_a_region("if (b > 1) target += x[N + 1];");
}

#[test]
fn a_region_runs_for_each_row() {
    is_a_region("for (n in 1:N) target += x[n] * a[1 + (b * x[n] > 0) + count[n]];");
    is_a_region(
        "for (n in 1:N) { real h = s + square(x[n]); while (h < 3) h *= 1 + b; target += log(h); }",
    );
    is_a_region(
        "real h = s; for (n in 1:N) { h = sqrt(h + square(x[n])); while (h > 1) h *= b; target += h; }",
    );
    is_a_region(
        "vector[N] v = b * x; for (n in 1:N) { int k = 1 + (v[n] > 0); v[k] += 0.01 * v[n]; } target += dot_self(v);",
    );
}

#[test]
fn a_region_runs_only_if_the_checks_before_it_held() {
    let text =
        text("if (b < 0) reject(\"negative\"); real h = b; while (h < 10) h *= 2; target += h;");
    let mut evaluator = model(&text, "").evaluator(Density::default()).unwrap();
    let point = POINT.map(|x| -x);
    assert_eq!(evaluator.gradient(&point, &mut [0.0; 8]), Err(canfield::Failure::Rejected));
}

#[test]
fn a_point_that_fails_prints_what_the_program_does() {
    let text = text(
        "real h = b; for (n in 1:20) h = sin(h + s); print(\"before \", h < 2);
        target += log_determinant(cholesky_decompose(diag_matrix(rep_vector(b, 20))));
        print(\"after\");",
    );
    let (options, lines) = recording(canfield::ModelOptions::default());
    let mut evaluator = model_with(&text, "", options).evaluator(Density::default()).unwrap();
    assert!(evaluator.gradient(&POINT, &mut [0.0; 8]).is_ok());
    assert!(evaluator.gradient(&POINT.map(|x| -x), &mut [0.0; 8]).is_err());
    assert_eq!(*lines.lock().unwrap(), ["before 1", "after", "before 1"]);
}

#[test]
fn recursion_is_unfolded_if_the_data_decides_it_and_is_a_region_otherwise() {
    let functions = "functions {
        vector sums(vector v, int order) { if (order == 0) return v; vector[rows(v)] w = sums(0.1 * v, order - 1); return cumulative_sum(w) + v; }
        real halved(real v) { return v < 0.1 ? v : v + halved(v / 2); }
    }";
    let last_line = |statements: &str| {
        let text = format!("{functions}{}", text(statements));
        log_density(&text, "", &POINT);
        model(&text, "").explain(&POINT).unwrap().lines
    };
    let has_region =
        |lines: &[canfield::LineCost]| lines.iter().any(|line| line.how.starts_with("scalar: "));
    assert!(!has_region(&last_line("y ~ normal(sums(b * x, 3), s);")));
    let lines = last_line("target += halved(s);\ny ~ normal(a[1] + b * x, s);");
    assert!(has_region(&lines) && lines.last().unwrap().how.starts_with("collapsed"));
}

#[test]
fn long_convolutions_stay_whole() {
    let start = "int T = 300; vector[T] e = exp(b * sin(linspaced_vector(T, 1, 90))); vector[T] w = 0.002 * s * reverse(e);\n";
    for statements in [
        "for (t in 1:T) target += log(dot_product(head(e, t), tail(w, t)));",
        "for (t in 2:T) { real sum = 0; for (u in 1:t - 1) sum += e[u] * w[t - u]; target += log(sum); }",
        "for (t in 1:T) target += log(dot_self(e[t:T]));",
        "for (t in 2:T) e[t] *= dot_product(head(e, t - 1), tail(w, t - 1)) + 1; target += sum(log(e));",
        "matrix[T, 2] E = append_col(e, w); for (t in 2:T) E[t] += tail(w, t - 1)' * E[:t - 1]; target += sum(log(E));",
    ] {
        let lines = explained(&format!("{start}{statements}")).lines;
        assert_eq!(lines.last().unwrap().how, "vectorised: dot products", "{statements}");
    }
    runs_as(
        &format!("{start}for (t in 1:T) target += log(sum(e[:t])) * sum(w[t:]);"),
        "recurrence of 300 rows",
    );
}

#[test]
fn many_columns_collapse_too() {
    let start = "matrix[N, 45] X; for (n in 1:N) for (k in 1:45) X[n, k] = sin(n * k + k * k);\n}\nparameters";
    for product in ["X * v", "(v' * X')'"] {
        let text = text(&format!("vector[45] v = b * linspaced_vector(45, 0, 1) + a[2];\ny ~ normal(a[1] + {product}, s);")).replace("}\nparameters", start);
        log_density(&text, "", &POINT);
        let lines = model(&text, "").explain(&POINT).unwrap().lines;
        assert!(
            lines.last().unwrap().how.starts_with("collapsed"),
            "{}",
            lines.last().unwrap().how
        );
    }
}

#[test]
fn nested_windows_of_log_sum_exp_are_running_totals() {
    for window in ["n:N", "1:n", "2 * (n %/% 3) + 1:N"] {
        // The scale is such that a sum with one shift for all windows would underflow.
        let statements = format!(
            "vector[N] eta = b * x + 20 * s * reverse(linspaced_vector(N, 1, N)) .* (x + 3); for (n in 1:N) target += eta[n] - log_sum_exp(eta[{window}]);"
        );
        runs_as(&statements, "recurrence of 120 rows");
    }
}

#[test]
fn a_covariance_that_each_row_builds_is_factorised_once() {
    let text = text(
        "for (n in 1:12) segment(x, 10 * n - 9, 10) ~ multi_normal(b * y[:10], add_diag(b * y[:10] * y[:10]', s));",
    );
    log_density(&text, "", &POINT);
    assert!(model(&text, "").gradient_text().contains("System<12, 10>"));
}

#[test]
fn ragged_sparse_rows_are_padded() {
    let statements = "vector[N] eta = rep_vector(0, N);
        for (n in 1:N) for (k in 1:3 + hit[n]) eta[n] += y[1 + n * k % N] * a[1 + (g[n] + k) % 6];";
    runs_as(
        &format!("{statements} hit ~ bernoulli_logit(eta);"),
        "vectorised: 400 rows run as 120",
    );
}

#[test]
fn a_variable_that_a_branch_sets_before_reading_carries_nothing() {
    runs_as(
        "real h; for (n in 1:N) if (b * x[n] > -0.3) { h = exp(b * x[n]); if (h > 1) h *= s; target += h; }",
        "vectorised",
    );
}

#[test]
fn calls_that_share_a_matrix_become_one() {
    let text = text(
        "vector[N] v = b * x; matrix[41, 41] S = add_diag(v[:41] * v[:41]', s);
        for (n in 1:5) { vector[41] part = segment(v, 10 * n, 41); S * part ~ multi_normal(part, S); }",
    );
    log_density(&text, "", &POINT);
    let code = model(&text, "").gradient_text();
    assert!(code.contains("System<5, 41>") && code.contains("Product<5, 41, 41>"));
}

/// The gradient's code, once all the engines have agreed on a program with more transformed data.
#[track_caller]
fn code_with(data: &str, statements: &str) -> String {
    let text = text(statements).replace("}\nparameters", &format!("{data}\n}}\nparameters"));
    log_density(&text, "", &POINT);
    model(&text, "").gradient_text()
}

#[test]
fn the_states_of_ragged_series_advance_in_one_loop() {
    let code = code_with(
        "",
        "for (j in 1:6) { real mean = 0; real variance = s;
            for (n in 1:N) if (g[n] <= j + 2) {
                real gain = variance / (variance + exp(a[j] + 0.1 * mean));
                target += gain * x[n];
                mean += gain * (y[n] - mean);  variance = (1 - gain) * variance + b;
            }
        }",
    );
    // One loop in the rounds of each sweep.
    assert_eq!(code.lines().filter(|line| line.starts_with("    for ")).count(), 2, "{code}");
}

#[test]
fn the_dot_products_of_several_series_run_once_each() {
    let text = text(
        "vector[N] w = exp(b * y);
        for (j in 1:6) {
            vector[N] e = exp(a[j] * x);
            for (t in 2:N) e[t] *= 0.002 * s * dot_product(head(e, t - 1), tail(w, t - 1)) + 1;
            target += sum(log(e));
        }",
    );
    assert!(model(&text, "").gradient_text().contains("Dots"));
    let [plain, .., batched] = engines()
        .map(|options| gradient(&model_with(&text, "", options), Density::default(), &POINT).1);
    assert_close(&batched, &plain, 1e-10);
}

#[test]
fn dot_products_have_second_derivatives() {
    let text = text(
        "vector[N] e = exp(b * x); vector[N] w = 0.002 * s * reverse(e);
        for (t in 2:N) e[t] *= dot_product(head(e, t - 1), tail(w, t - 1)) + 1;
        target += sum(log(e));",
    );
    assert!(model(&text, "").gradient_text().contains("Dots"));
    let [plain, .., batched] = engines().map(|options| {
        let (model, mut product) = (model_with(&text, "", options), [0.0; 8]);
        let mut derivatives = Derivatives::new(&model, Density::default()).unwrap();
        derivatives.hessian_product(&POINT, &[1.0; 8], &mut product).unwrap();
        product
    });
    assert_close(&batched, &plain, 1e-10);
}

#[test]
fn a_tall_matrix_joins_the_loop_of_its_likelihood() {
    let data = "matrix[520, 41] X; array[520] int z;
        for (n in 1:520) { z[n] = n % 3 == 0; for (k in 1:41) X[n, k] = sin(n * k + k * k); }";
    let code = code_with(data, "z ~ bernoulli_logit(X * (b * linspaced_vector(41, 0, 1) + a[2]));");
    assert!(!code.contains("invoke") && code.matches(" in 0..520 ").count() == 1, "{code}");
}

#[test]
fn the_indicators_of_a_factor_become_one_column() {
    let data = "matrix[300, 8] X = rep_matrix(0, 300, 8); array[300] int z;
        for (n in 1:300) { z[n] = n % 3 == 0; X[n, 1] = sin(n); if (n % 7) X[n, 1 + n % 7] = cos(n); }";
    let code =
        code_with(data, "z ~ bernoulli_logit(X * append_row(b, append_row(log(a + 1), s)));");
    let columns =
        code.lines().filter(|line| line.contains("Real [") && line.contains(" 300 in all"));
    // The outcome, the dense column and the bundle.
    assert!((2..=3).contains(&columns.count()), "{code}");
}

#[test]
fn standard_draws_are_those_of_the_scalar_code() {
    for statements in [
        "for (n in 1:N) { v[n] = lognormal_rng(a[g[n]], s); k[n] = bernoulli_logit_rng(b * v[n]); }",
        "for (n in 1:N) v[n] = exp(normal_rng(b * x[n], s)); k = poisson_rng(v); v[1] = normal_rng(0, 1);",
        "for (n in 1:N) v[n] = log(exponential_rng(s)); for (n in 1:N) k[n] = v[n] > 0 ? bernoulli_rng(0.5) : 2;",
    ] {
        let text =
            format!("{DATA} generated quantities {{ vector[N] v; array[N] int k; {statements} }}");
        assert!(draw(&model(&text, ""), &POINT).unwrap().iter().all(|x| x.is_finite()));
    }
}

#[test]
fn a_note_names_the_line_of_scalar_code() {
    let note = |statements| model(&text(statements), "").scalar_note(&POINT);
    assert_eq!(note("hit ~ bernoulli_logit(a[g] + b * x);"), None);
    let found = note("real h = s; while (h < 10) h *= 1 + 1e-5 * b; target += h;").unwrap();
    assert!(found.contains("scalar code, above all at test.stan:12."), "{found}");
}
