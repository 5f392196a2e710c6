//! Runs code whose results are wanted once, while the data is being bound.

use std::sync::{Arc, Mutex, PoisonError};

use canfield_ir::{
    self as ir, Builder, Constants, Failure, Invocation, Operands, Output, Program, Routine, Slice,
};
use canfield_library::Tensor;
use canfield_runtime::{Executable, Host, constants_of, interpret};

use crate::parts::Known;

/// Interpreting this many instructions takes about as long as compiling a block.
const WORTH_COMPILING: f64 = 3e5;

/// The guess at the rounds of a loop whose bounds are not constant. It is high, since interpreting
/// a long loop loses more than compiling a short one.
const UNKNOWN_ROUNDS: f64 = 30.0;

/// Takes the program out of a builder, without its dead code.
pub fn finish(b: &Builder) -> Program {
    let mut program = b.finish();
    ir::eliminate_dead_code(&mut program);
    program
}

/// Runs what a builder holds, and returns the values of some tensors at its end.
pub fn evaluate<'b>(
    b: &'b Builder,
    tensors: &[Tensor<'b>],
    host: &mut Host<'_>,
) -> Result<Vec<Known>, Failure> {
    let sizes: Vec<_> = tensors.iter().flat_map(|tensor| tensor.dims()).collect();
    let all_sizes = Tensor::alloc(b, ir::Type::Int, &[b.int(sizes.len() as i64)]);
    (0_i64..).zip(sizes).for_each(|(at, &size)| all_sizes.set(&[b.int(at)], size));
    let collector = Arc::new(Collector::default());
    b.invoke(Invocation {
        routine: collector.clone(),
        dims: Vec::new(),
        inputs: tensors.iter().chain([&all_sizes]).map(Tensor::slice).collect(),
        // An output, though it is empty, keeps the call from being dead code.
        outputs: vec![Slice::new(b.needing(b.output(ir::Type::Int), 0), 0_i64)],
    });
    run(&finish(b), host)?;

    let mut outputs = collector.replace(Vec::new());
    let all_sizes = outputs.pop().expect("the sizes are the last output");
    let mut sizes = all_sizes.as_input().ints().iter().map(|&size| size as usize);
    let known = |(tensor, numbers): (&Tensor, _)| Known {
        dims: sizes.by_ref().take(tensor.rank()).collect(),
        numbers,
    };
    Ok(tensors.iter().zip(outputs).map(known).collect())
}

/// Whether compiling a program is likely to pay even if it runs only once.
pub fn is_heavy(program: &Program) -> bool {
    ir::cost::instructions_run(program, UNKNOWN_ROUNDS) > WORTH_COMPILING
}

/// Runs a program that has no input, and one empty output.
#[expect(unsafe_code)]
fn run(program: &Program, host: &mut Host<'_>) -> Result<(), Failure> {
    let outputs = &mut [Output::Int(&mut [])];
    // SAFETY: lowering guards every access.
    let compiled = is_heavy(program).then(|| unsafe { Executable::compile(program) });
    let Some(Ok(executable)) = compiled else { return interpret(program, &[], outputs, host) };
    let mut rng_before = host.rng.as_deref().cloned();
    executable.instance().run(&[], outputs, host).map_err(|failure| {
        // Only the interpreter words a failure. What was printed is not printed again.
        let mut silent = Host { rng: rng_before.as_mut(), print: None, cancel: host.cancel };
        interpret(program, &[], outputs, &mut silent).err().unwrap_or(failure)
    })
}

/// Keeps a copy of its inputs, whose lengths may be known only when it runs.
#[derive(Debug, Default)]
struct Collector(Mutex<Vec<Constants>>);

impl Collector {
    fn replace(&self, copies: Vec<Constants>) -> Vec<Constants> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), copies)
    }
}

impl Routine for Collector {
    fn run(&self, operands: Operands<'_, '_>) -> Result<(), Failure> {
        self.replace(operands.inputs.iter().copied().map(constants_of).collect::<Result<_, _>>()?);
        Ok(())
    }
}
