//! Large loops on several threads.

use canfield_ir::{Constants, Fold, Input, Output, Program, Severity};
use canfield_runtime::Host;

use crate::harness::{agree, executables, independent, ints, program};

const PEOPLE: i32 = 3001;
const ITEMS: i32 = 7;
const CELLS: usize = (2 + PEOPLE + ITEMS) as usize;

/// An item-response likelihood whose rows give the person and the item of each response.
fn likelihood(response: fn(i32) -> (i32, i32)) -> Program {
    program(|b, theta, gradient| {
        let responses = (0..PEOPLE * ITEMS).map(response);
        let person = ints(b, responses.clone().map(|(person, _)| person));
        let item = ints(b, responses.map(|(_, item)| PEOPLE + item));
        independent(b, (PEOPLE * ITEMS) as usize, |row| {
            let [person, item] = [person, item].map(|table| b.load_int(table, row) + 2);
            let logit = b.load_real(theta, person) - b.load_real(theta, item);
            b.check(logit.lt(10.0), Severity::Reject, Vec::new);
            b.accumulate(gradient, 0, (logit.exp() + 1.0).lgamma() - logit.log1p_exp());
            b.fold(Fold::Max, gradient, 1, logit.log_phi() + 1.0);
            b.accumulate(gradient, person, -logit.inv_logit());
            b.accumulate(gradient, item, logit.inv_logit());
        });
    })
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let by_item = |row| (row % PEOPLE, row / PEOPLE);
    let by_person = |row| (row / ITEMS, row % ITEMS);
    let shuffled = |row| (row * 7919 % 101, row * row % ITEMS);
    let drifting = |row| (row * 7919 % 101, (row / 5000 + row * row % 3) % ITEMS);
    for program in [by_item, by_person, shuffled, drifting].map(likelihood) {
        let mut theta: Vec<_> = (0..CELLS).map(|at| (at as f64).sin()).collect();
        agree(&program, &theta, CELLS);
        let (_, executable) = executables(&program, [CELLS; 2]).remove(0);
        let run = |threads, theta: &[f64]| {
            let (mut instance, mut gradient) = (executable.instance(), vec![0.0; CELLS]);
            instance.set_threads(threads);
            for _ in 0..5 {
                let outputs = &mut [Output::Real(&mut gradient)];
                instance.run(&[Input::Real(theta)], outputs, &mut Host::default()).ok()?;
            }
            Some(gradient)
        };
        assert!(run(1, &theta).is_some_and(|alone| run(3, &theta) == Some(alone)));
        theta[90] = 20.0;
        assert_eq!(run(3, &theta), None);
    }
}

/// So many columns are packed. Groups end in the middle of a panel, and so do chunks.
#[test]
fn a_wide_regression_reads_each_row_of_each_column() {
    const COLUMNS: i64 = 19;
    for (rows, size) in [(3601, 3601), (12_007, 331), (3999, 7)] {
        let program = program(|b, theta, gradient| {
            let group = ints(b, (0..rows).map(|row| row / size));
            independent(b, rows as usize, |row| {
                let group = b.load_int(group, row) + COLUMNS;
                let column = |k: i64| {
                    let cells = (0..i64::from(rows) + k).map(|at| ((at * (k + 2)) as f64).sin());
                    b.load_real(b.constants(&Constants::Real(cells.collect())), row + k)
                };
                let x: Vec<_> = (0..COLUMNS).map(column).collect();
                let terms = x.iter().zip(0_i64..).map(|(&x, k)| x * b.load_real(theta, k));
                let slope = terms.fold(b.load_real(theta, group), |sum, x| sum + x).inv_logit();
                x.iter().zip(0_i64..).for_each(|(&x, k)| b.accumulate(gradient, k, slope * x));
                b.accumulate(gradient, group, slope);
            });
        });
        let theta: Vec<_> =
            (0..=COLUMNS as i32 + rows / size).map(|at| f64::from(at).cos()).collect();
        agree(&program, &theta, theta.len());
    }
}
