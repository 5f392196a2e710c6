//! What the front end's rewritings compute, and the files that it reads.

use std::fs;

use canfield::{Program, format_file};

use crate::support::{assert_close, log_density, printed};

#[test]
fn operators_bind_as_in_stan() {
    let statement = r#"print(-2 ^ 2, " ", 2 ^ 3 ^ 2, " ", 2 ^ -1 * 4, " ", 7 - 2 - 1, " ", 2 * 7 %/% 2,
        " ", 1 || 0 && 0, " ", 0 ? 1 : 0 ? 2 : 3, " ", !0 + 1);"#;
    assert_eq!(printed("", statement), "-4 512 2 4 6 1 3 2");
}

#[test]
fn an_old_program_and_its_upgrade_have_one_density() {
    let old = include_str!("../../../check/tests/programs/old.stan");
    let upgraded = include_str!("../../../check/tests/programs/upgraded.stan");
    let data = r#"{"offset": 2, "offset_": 2, "scale": [1.5, 2], "counts": [[1, 2], [3, 4]]}"#;
    assert_close(&[log_density(old, data, &[0.7])], &[log_density(upgraded, data, &[0.7])], 1e-14);
}

#[test]
fn old_forms_keep_their_meanings() {
    let statements = r#"real a[2, 2]; a[:][1] <- {1, 2};
        print(a[2, 1], " ", if_else(0.5, 1, 2) / 2, " ", fabs(-1) / 2, " ", !0.0);"#;
    assert_eq!(printed("", statements), "2 0.5 0.5 1");
    let model =
        "parameters { real x; } model { lp__ <- lp__ - x * x + 1; increment_log_prob(get_lp()); }";
    assert_close(&[log_density(model, "", &[2.0])], &[-6.0], 1e-15);
}

#[test]
fn an_update_draws_its_index_once() {
    let statements = "array[4] int n = {0, 10, 20, 30};
        for (i in 1:50) n[discrete_range_rng(1, 4)] += 1;
        print(sum(n));";
    assert_eq!(printed("", statements), "110");
}

#[test]
fn long_chains_are_computed() {
    let sum = " + x".repeat(5000);
    let branches: String =
        (0..5000).map(|i| format!("if (k <= {i}) target += {i} * x; else ")).collect();
    let text = format!(
        "data {{ int k; }} parameters {{ real x; }} model {{ target += 1{sum}; {branches}; }}"
    );
    assert_close(&[log_density(&text, r#"{"k": 4000}"#, &[0.5])], &[4501.0], 1e-12);
}

#[test]
fn includes_are_found_on_the_paths_and_beside_their_files() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    };
    let main = write("m.stan", "data {\n#include parts/a.stan\n#include /c.stan\n}");
    write("parts/a.stan", "#include b.stan\n#include parts/d.stan");
    write("parts/b.stan", "int b;");
    write("parts/d.stan", "int d;");
    write("shared/c.stan", "int c;");
    let missing = Program::from_file(&main, &[]).unwrap_err().to_string();
    assert!(missing.contains("cannot include `/c.stan`"), "{missing}");
    let program = Program::from_file(&main, &[folder.path().join("shared")]).unwrap();
    assert_eq!(program.checked().data.len(), 3);

    let cycle = Program::from_file(write("loop.stan", "#include ./parts/../loop.stan"), &[]);
    assert!(cycle.unwrap_err().to_string().contains("includes itself"));
}

#[test]
fn latin_1_comments_are_read_and_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.stan");
    fs::write(&path, b"# caf\xe9 \xef\xbf\xbd \xb5\r\nmodel{}").unwrap();
    Program::from_file(&path, &[]).unwrap();
    let upgraded = format_file(&path, &[], true).unwrap().formatted;
    assert_eq!(upgraded, b"// caf\xe9 \xef\xbf\xbd \xb5\r\nmodel {\r\n}\r\n");
}

#[test]
fn heavy_transformed_data_may_have_sizes_that_it_computes() {
    let text = "transformed data {
          int n = 0;
          for (i in 1:1000000) n += i % 250000 == 0;
          matrix[n, 2] m;
          array[n - 4] int none;
          for (i in 1:n) m[i] = [i, -i];
          row_vector[n] second = m[:, 2]';
        }
        generated quantities { row_vector[n] x = second; int count = size(none); }";
    assert_eq!(crate::support::generated(text), [-1.0, -2.0, -3.0, -4.0, 0.0]);
}
