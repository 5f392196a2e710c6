//! Control flow, calls, memory and failures.

use std::sync::atomic::{AtomicBool, Ordering};

use canfield_ir::{Input, Kind, Op, Output, Program, Severity, Site, Type, Value, Variate};
use canfield_runtime::{Host, MAX_DEPTH, interpret, is_cancellation};

use crate::harness::{agree, executables, program};

#[test]
fn a_failed_check_has_its_place_and_text() {
    let checked = program(|b, x, _| {
        let x = b.load_real(x, 0);
        b.set_site(Site(3, 9));
        b.emit(Kind::Explain(vec!["in f: ".into()]));
        b.check(x.gt(0.0), Severity::Reject, || vec!["x is ".into(), x.into()]);
    });
    assert_eq!(agree(&checked, &[1.0], 0).failure, None);
    let failure = agree(&checked, &[-0.25], 0).failure.unwrap();
    assert_eq!((failure.site, &*failure.message), (Some(Site(3, 9)), "in f: x is -0.25"));
}

#[test]
fn printing_and_drawing_happen_in_order() {
    let noisy = program(|b, _, _| {
        b.repeat(3, |i| {
            let count = b.draw(Variate::Binomial, &[b.real(4.0), b.real(1.0)]);
            b.emit(Kind::Write {
                message: vec![i.into(), ": ".into(), count.into()],
                end_line: false,
            });
            let message = vec![" ".into(), b.draw(Variate::Normal, &[]).into()];
            b.emit(Kind::Write { message, end_line: true });
        });
    });
    assert!(agree(&noisy, &[], 0).printed[2].starts_with("2: 4 "));
}

#[test]
fn operations_agree_at_awkward_values() {
    let ops = [Op::Min, Op::Max, Op::MulZ, Op::Less, Op::LessEq, Op::Equal, Op::IntDiv, Op::IntRem];
    let table = program(|b, input, output| {
        let reals = [0, 1].map(|at| b.load(input, at));
        let ints = reals.map(|x| b.compute(Op::ToInt, &[x]));
        let results = ops.map(|op| {
            b.compute(op, if op.signature().unwrap().0[0] == Type::Int { &ints } else { &reals })
        });
        let tests = [Op::IsFinite, Op::IsNan].map(|op| b.compute(op, &reals[..1]));
        for (at, result) in (0..).zip(results.into_iter().chain(tests)) {
            let is_int = b.type_of(result) == Type::Int;
            b.store(output, at, if is_int { b.compute(Op::ToReal, &[result]) } else { result });
        }
    });
    let awkward = [0.0, -1.0, 7.5, f64::NAN, f64::NEG_INFINITY];
    for (x, y) in awkward.into_iter().flat_map(|x| awkward.map(|y| (x, y))) {
        agree(&table, &[x, y], ops.len() + 2);
    }
}

/// Fills a list with the squares up to the input, by a function that grows it at every depth.
fn squares() -> Program {
    program(|b, input, output| {
        let function = b.declare();
        b.define(function, || {
            let (list, count) = (b.output(Type::Real), b.input(Type::Int));
            let n = b.load_int(count, 0);
            let square = b.cell(b.compute(Op::ToReal, &[(n * n).into()]));
            b.when(n.gt(0), || b.call(function, vec![list, b.cell(n - 1)]));
            b.reserve(list, n + 1);
            b.store(list, n, b.load(square, 0));
        });
        let (list, n) = (b.growable(Type::Real), b.int(b.compute(Op::ToInt, &[b.load(input, 0)])));
        b.call(function, vec![list, b.cell(n)]);
        b.store(output, 0, b.sum(n + 1, |i| b.load_real(list, i)));
    })
}

#[test]
fn a_recursive_function_grows_its_argument() {
    assert_eq!(agree(&squares(), &[100.0], 1).output, [338_350.0]);
}

#[test]
fn recursion_stops_at_the_limit() {
    assert_eq!(agree(&squares(), &[MAX_DEPTH as f64 - 1.0], 1).failure, None);
    let failure = agree(&squares(), &[MAX_DEPTH as f64], 1).failure.unwrap();
    assert!(failure.message.contains("nested more than"));
}

#[test]
fn the_value_stack_reverses_what_it_is_given() {
    let reverse = program(|b, input, output| {
        b.repeat(2000, |i| b.emit(Kind::Push(b.load(input, i))));
        b.repeat(2000, |i| {
            let result = b.register(Type::Real);
            b.emit(Kind::Pop { result });
            b.store(output, i, result);
        });
    });
    let input: Vec<_> = (0..2000).map(f64::from).collect();
    assert_eq!(agree(&reverse, &input, 2000).output[..2], [1999.0, 1998.0]);
}

#[test]
fn too_large_a_buffer_is_a_fatal_failure() {
    let greedy = program(|b, _, _| _ = b.alloc(Type::Real, 1_i64 << 61));
    assert_eq!(agree(&greedy, &[], 0).failure.unwrap().severity, Severity::Fatal);
}

#[test]
fn an_endless_loop_can_be_cancelled() {
    let endless = program(|b, _, _| {
        b.while_loop(
            || Value::Int(1),
            || b.emit(Kind::Write { message: Vec::new(), end_line: true }),
        );
    });
    let mut instance = executables(&endless, [0; 2])[0].1.instance();
    for native in [false, true] {
        let cancel = AtomicBool::new(false);
        let print = |_: &str| cancel.store(true, Ordering::Relaxed);
        let host = &mut Host { print: Some(&print), cancel: Some(&cancel), rng: None };
        let (inputs, outputs) = (&[Input::Real(&[])], &mut [Output::Real(&mut [])]);
        let outcome = match native {
            true => instance.run(inputs, outputs, host),
            false => interpret(&endless, inputs, outputs, host),
        };
        assert!(is_cancellation(&outcome.unwrap_err()));
    }
}
