//! The faster ways of solving equations and of working on small matrices, against closed forms and the plain way.

use std::sync::Arc;

use canfield::{Density, ModelOptions};
use canfield_ir::{Kind, Program, walk};
use canfield_lower::Bound;
use canfield_runtime::Host;

use crate::support::{
    assert_close, data, engines, error, gradient, log_density, model, model_with, program,
};
use crate::twins::assert_twins;

fn text(functions: &str, body: &str, size: usize) -> String {
    format!("functions {{ {functions} }} parameters {{ vector[{size}] p; }} model {{ {body} }}")
}

fn point(size: usize) -> Vec<f64> {
    (0..size).map(|at| 0.6 + 0.4 * (at as f64).sin()).collect()
}

fn batched(text: &str) -> Program {
    let host = &mut Host::default();
    let bound = Bound::new(Arc::new(program(text).checked().clone()), &data(""), host);
    canfield_batch::batch(&bound.expect("no data is needed").density(Density::default()))
        .expect("a batch")
}

/// The name and the dimensions of each routine that the batched gradient of a program invokes.
fn routines(text: &str) -> Vec<(String, Vec<canfield_ir::Value>)> {
    let mut found = Vec::new();
    walk(&canfield_diff::gradient(&batched(text)).entry().body, &mut |inst| {
        if let Kind::Invoke(call) = &inst.kind {
            let name =
                format!("{:?}", call.routine).chars().take_while(|c| c.is_alphabetic()).collect();
            found.push((name, call.dims.clone()));
        }
    });
    found
}

#[track_caller]
fn assert_invokes(text: &str, name: &str) {
    let routines = routines(text);
    assert!(routines.iter().any(|routine| routine.0 == name), "{routines:?}");
}

const DECAY: &str = "vector decay(real t, vector y, vector k, vector c, array[] int group, int n) {
    return [-k[group[n]] * y[1], exp(c[n]) - k[group[n]] * y[2]]';
}";

#[test]
fn sensitivities_are_found_only_for_the_elements_that_are_read() {
    let solved =
        "for (n in 1:3) target += prod(ode_bdf(decay, [1, 0]', 0, {n}, p, p, {9, 4, 9}, n)[1]);";
    let exact = "for (n in 1:3) {
        real k = p[{9, 4, 9}[n]];
        target += exp(-k * n) * exp(p[n]) / k * (1 - exp(-k * n));
    }";
    assert_twins(DECAY, solved, exact, &point(9), 1e-6);
    // Two elements, each with its value, two derivatives and one lane that fills a vector.
    assert_eq!(routines(&text(DECAY, solved, 9))[0].1[2], 8.into());
}

#[test]
fn an_index_out_of_range_fails_only_where_it_is_read() {
    let functions =
        "vector f(real t, vector y, vector k, int n) { return t > 1 ? -k[n] * y : -k[1] * y; }";
    let solve = |end| {
        format!("target += ode_rk45(f, [1]', 0, {{{end}}}, p, num_elements(p) + (p[1] < 9))[1, 1];")
    };
    assert_twins(functions, &solve(0.5), "target += exp(-0.5 * p[1]);", &point(3), 1e-5);
    let found = error(&text(functions, &solve(2.0), 3), "").to_string();
    assert!(found.contains('4') && found.contains('3'), "{found}");
}

#[test]
fn loops_over_tables_and_whole_powers_fold_away() {
    let functions = "vector f(real t, vector y, vector k, array[] int kinds, array[] real powers) {
        vector[size(kinds)] rates = zeros_vector(size(kinds));
        for (i in 1:size(kinds)) {
          if (kinds[i] == 0) continue;
          for (j in 1:9) {
            if (j > kinds[i]) break;
            rates[i] += k[j] ^ powers[j];
          }
        }
        return -sum(rates) * y ^ 3;
    }";
    let solved = "target += ode_bdf(f, [1]', 0, {2}, p, {2, 0, 5, 1}, {0, 3, -2, 8, 1.5})[1, 1];";
    let exact = "target += inv_sqrt(1 + 4 * (3 + 2 * p[2]^3 + p[3]^-2 + p[4]^8 + p[5]^1.5));";
    assert_twins(functions, solved, exact, &point(6), 1e-6);
}

/// Each subject has its own number of doses and of times, and a lag, a start and a last time that vary.
const DOSES: &str = "vector dosed(real t, vector y, real k, real lag, array[] real starts) {
    real input = 0;
    for (start in starts) if (t > start + lag) input += 1;
    return input - exp(k) * y;
}";

fn subjects(states: &str) -> String {
    format!(
        "for (n in 1:19) {{
          array[1 + n % 2] real starts = linspaced_array(1 + n % 2, 0.5, 0.6 + 0.01 * n);
          array[1 + n % 3] real ts = append_array({{2.0, 2.5}}[1:(n % 3)], {{3 + p[2]}});
          real k = 0.1 * n * p[1];
          array[size(ts)] vector[1] y;
          {states}
          for (i in 1:size(ts)) target += sin(n + i * y[i, 1]);
        }}"
    )
}

#[test]
fn subjects_side_by_side_have_the_derivatives_of_the_closed_form() {
    let exact = subjects(
        "for (i in 1:size(ts)) {
          y[i, 1] = p[3] * exp(-exp(k) * (ts[i] - 0.1 * p[4]));
          for (start in starts) y[i, 1] -= expm1(-exp(k) * (ts[i] - start - p[5])) / exp(k);
        }",
    );
    for method in ["rk45", "ckrk", "bdf"] {
        let solved = subjects(&format!(
            "y = ode_{method}_tol(dosed, p[3:3], 0.1 * p[4], ts, 1e-9, 1e-9, 9999, k, p[5], starts);"
        ));
        assert_twins(DOSES, &solved, &exact, &point(5), 1e-6);
        if method != "bdf" {
            assert_invokes(&text(DOSES, &solved, 5), "Ensemble");
        }
    }
}

const PREDATION: &str = r#"vector f(real t, vector y, real a, real b) {
    if (a > 50) reject("too fast");
    return [y[1] * (a - y[2]), y[2] * (b * y[1] - 1)]';
}"#;

#[test]
fn subjects_side_by_side_take_the_steps_of_one_by_one() {
    let body = "for (n in 1:21) target += sum(ode_rk45(f, [1, 2]', 0, {1, 1, 2.0 + n}, p[n], p[22])[:, 2]);";
    let text = text(PREDATION, body, 22);
    assert_invokes(&text, "Ensemble");
    let at = |options| gradient(&model_with(&text, "", options), Density::default(), &point(22));
    let [plain, others @ ..] = engines().map(at);
    for (value, slopes) in others {
        assert_close(&[value], &[plain.0], 1e-9);
        assert_close(&slopes, &plain.1, 1e-9);
    }
}

#[test]
fn one_subject_that_fails_rejects_the_point() {
    for (steps, rate, expected) in [(9999, 60.0, "too fast"), (40, 30.0, "max_num_steps")] {
        let body = format!(
            "for (n in 1:9) target += ode_ckrk_tol(f, [1, 2]', 0, {{3}}, 1e-6, 1e-6, {steps}, p[n], 1)[1, 1];"
        );
        let model = model_with(&text(PREDATION, &body, 9), "", ModelOptions::default());
        let (mut point, mut slopes) = (point(9), [0.0; 9]);
        let mut evaluator = model.evaluator(Density::default()).expect("an evaluator");
        assert!(evaluator.gradient(&point, &mut slopes).is_ok());
        point[8] = rate;
        let found =
            evaluator.explained_gradient(&point, &mut slopes).expect_err("a rejection").to_string();
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn many_parameters_take_the_adjoint_method() {
    // The second element is on a far larger scale than the first, and its weight a far smaller one.
    let functions = "vector f(real t, vector y, matrix a, vector k) {
        real rate = mean(a * k);
        return [-rate * y[1], 1e6 * y[1] - rate * y[2]]';
    }";
    let body = |states: &str| {
        format!(
            "array[3] real ts = {{1, 1, 1 + p[1]}};
            matrix[2, 45] a = to_matrix(p[5:94], 2, 45) / 20;
            array[3] vector[2] y;
            {states}
            target += y[1, 1] * y[3, 2] / 1e6 + sin(y[2, 2] / 1e6);"
        )
    };
    let exact = body(
        "for (i in 1:3) y[i] = exp(-mean(a * p[4:48]) * (ts[i] - p[2] / 9)) * [p[3], 1e6 * p[3] * (ts[i] - p[2] / 9)]';",
    );
    for method in ["ckrk", "adams", "bdf"] {
        let solved = body(&format!(
            "y = ode_{method}_tol(f, [p[3], 0]', p[2] / 9, ts, 1e-9, 1e-9, 9999, a, p[4:48]);"
        ));
        let texts = [&solved, &exact].map(|body| text(functions, body, 94));
        assert_invokes(&texts[0], "Backward");
        for options in engines() {
            let [found, expected] = texts.each_ref().map(|text| {
                gradient(&model_with(text, "", options.clone()), Density::default(), &point(94))
            });
            assert_close(&found.1, &expected.1, 1e-6);
        }
    }
}

#[test]
fn small_systems_in_loops_agree_with_the_routine() {
    // With an identity beside it, the same system is too large for loops. Zeros make rows change places.
    let functions = "matrix padded(matrix a) {
        matrix[5, 5] wide = identity_matrix(5);
        wide[1:rows(a), 1:rows(a)] = a;
        return wide;
    }";
    let body = |a: &str| {
        format!(
            "for (n in 1:3) for (shift in 0:2) {{
              matrix[n, n] a = to_matrix(p[(shift + 1):(shift + n * n)], n, n) + (n < 3) * identity_matrix(n);
              int k = rows({a});
              target += log_determinant({a}) + sin(({a} \\ p[3:(k + 2)])[n]) + (p[3:(k + 2)]' / {a})[1] + inverse({a})[n, 1];
            }}"
        )
    };
    let point = [0.0, 0.0, 0.7, 0.0, -1.3, 0.4, 0.9, 0.2, -0.5, 1.1, 0.3];
    assert_twins(functions, &body("a"), &body("padded(a)"), &point, 1e-10);
}

#[test]
fn exponentials_of_many_rows_are_one_call() {
    let solved =
        "for (n in 1:11) target += matrix_exp([[-p[n], n * p[12]], [-n * p[12], -p[n]]])[1, 2];";
    let exact = "for (n in 1:11) target += exp(-p[n]) * sin(n * p[12]);";
    assert_twins("", solved, exact, &point(12), 1e-11);
    let body = &batched(&text("", solved, 12)).functions[0].body;
    assert!(
        body.iter()
            .any(|inst| matches!(&inst.kind, Kind::Invoke(call) if call.routine.parts() == 11))
    );
}

#[test]
fn solves_from_dose_to_dose_run_side_by_side() {
    let doses = |step: &str| {
        format!(
            "for (n in 1:9) {{
              vector[1] y = [p[10]]';
              for (dose in 1:(2 + n % 3)) {{
                array[1 + (n + dose) % 2] real starts = rep_array(dose - 0.5, 1 + (n + dose) % 2);
                y[1] += sin(dose * p[11]);
                {step}
                target += n * square(y[1]);
              }}
            }}"
        )
    };
    let solved = doses(
        "y = ode_rk45_tol(dosed, y, dose - 1, {dose}, 1e-9, 1e-9, 9999, p[n], p[12] / 9, starts)[1];",
    );
    let exact = doses(
        "y = y * exp(-exp(p[n])) - size(starts) * expm1(-exp(p[n]) * (0.5 - p[12] / 9)) / exp(p[n]);",
    );
    assert_twins(DOSES, &solved, &exact, &point(12), 1e-6);
    assert_invokes(&text(DOSES, &solved, 12), "Ensemble");
}

/// The explanation of the line that holds some text, once all the engines have agreed.
fn how(body: &str, size: usize, line: &str) -> String {
    let text = text("", body, size);
    log_density(&text, "", &point(size));
    let number = 1 + text.lines().position(|found| found.contains(line)).expect("the line");
    let lines = model(&text, "").explain(&point(size)).expect("an explanation").lines;
    lines.into_iter().find(|found| found.line == number).expect("its explanation").how
}

#[test]
fn each_element_of_a_kalman_filter_is_a_column() {
    // The series differ in length, and in what is observed at each time.
    let body = "matrix[2, 2] A = to_matrix(p[1:4], 2, 2) / 2;
        for (s in 1:20) {
          vector[2] a = p[5:6] * s / 20;
          matrix[2, 2] P = identity_matrix(2);
          for (t in 1:(14 + s % 2)) {
            a = A * a;
            P = A * P * A' + diag_matrix(p[7:8]);
            int seen = (s + t) % 5 == 0 ? 1 : 2;
            matrix[seen, seen] F = add_diag(P[1:seen, 1:seen], p[9]);
            vector[seen] v = sin(s * t) - a[1:seen];
            matrix[2, seen] G = P[:, 1:seen] / F;
            target += -log_determinant(F) - v' * (F \\ v);
            a += G * v;
            P -= G * P[1:seen];
          }
        }";
    let how = how(body, 9, "P = A * P * A'");
    assert!(how.starts_with("recurrence of 290 rows"), "{how}");
}

#[test]
fn many_small_factorisations_run_across_rows() {
    let body = |scale: &str| {
        format!(
            "for (s in 1:24) {{
              matrix[7, 7] C = add_diag({scale} * p[1:7] * p[1:7]', p[8]);
              target += multi_normal_lpdf(sin(s * p[2:8]) | p[1:7], C);
              target += log_determinant(C[1:4, 4:7] + identity_matrix(4)) + sum(C[1:5, 1:5] \\ p[1:5]);
            }}"
        )
    };
    let invoked = |scale| {
        let text = text("", &body(scale), 8);
        log_density(&text, "", &point(8));
        routines(&text).iter().any(|routine| routine.0 == "Cholesky")
    };
    // One matrix that all the rows share is factorised once instead.
    assert_eq!(["s", "2"].map(invoked), [false, true]);
}

#[test]
fn a_solver_that_the_data_rules_out_in_each_round_is_not_compiled() {
    let functions = "vector fall(real t, vector y, real k) { return -k * y; }
        real left(int kind, real k) {
            if (kind == 1) return exp(-k);
            if (kind == 2) return square(exp(-k / 2));
            return ode_rk45_tol(fall, [1]', 0, {1}, 1e-10, 1e-10, 1000, k)[1, 1];
        }";
    for (kinds, needs_solver) in [("2, 1, 2", false), ("2, 3, 1", true)] {
        let body = format!(
            "for (n in 1:3) {{ if (p[n] < 0) continue; target += n * left({{{kinds}}}[n], p[n]); }}"
        );
        let model = model(&text(functions, &body, 3), "");
        let (value, slopes) = gradient(&model, Density::default(), &[0.5, 1.0, -1.0]);
        let [first, second] = [(-0.5_f64).exp(), 2.0 * (-1.0_f64).exp()];
        assert_close(
            &[&[value], &slopes[..]].concat(),
            &[first + second, -first, -second, 0.0],
            1e-8,
        );
        let tree = Arc::new(model.program().checked().clone());
        let bound = Bound::new(tree, &data(""), &mut Host::default()).unwrap();
        let lowered = bound.density(Density::default());
        let is_solver = |kind: &Kind| matches!(kind, Kind::Invoke(_));
        assert_eq!(canfield_ir::contains(&lowered.entry().body, &is_solver), needs_solver);
    }
}
