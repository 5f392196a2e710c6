//! The interpreter: the plain meaning of each instruction.
//!
//! What remains to be done is kept on a stack of its own, so recursion in a program uses none of
//! the machine's.

mod cells;

use std::slice;
use std::sync::Arc;

use canfield_ir::{
    Buffer, Callbacks, Failure, Function, Input, Inst, Invocation, Kind, Operands, Output, Part,
    Program, Slice, Storage, Value, Word, Workspace,
};
use rustc_hash::FxHashMap;

use crate::host::{Host, MAX_DEPTH, too_deep};
use crate::text;
use cells::Cells;

/// Runs a program. A failure has its place and its full text.
pub fn interpret(
    program: &Program,
    inputs: &[Input<'_>],
    outputs: &mut [Output<'_>],
    host: &mut Host<'_>,
) -> Result<(), Failure> {
    run(program, inputs, outputs, &mut World::new(host))
}

fn run(
    program: &Program,
    inputs: &[Input<'_>],
    outputs: &mut [Output<'_>],
    world: &mut World<'_, '_>,
) -> Result<(), Failure> {
    let entry = program.entry();
    let mut inputs = inputs.iter().copied().map(Cells::Shared);
    let mut outputs = outputs.iter_mut().map(Cells::lend);
    let arguments = entry.arguments.iter().map(|&argument| match entry.buffer(argument).storage {
        Storage::Input => inputs.next(),
        _ => outputs.next(),
    });
    let mut memory: Vec<_> = arguments.collect::<Option<_>>().expect("every argument is given");
    let frame = Frame::new(entry, (0..memory.len()).collect(), &mut memory)?;
    let mut machine = Machine {
        program,
        memory,
        frame,
        callers: Vec::new(),
        next: entry.body.iter(),
        open: Vec::new(),
        stack: Vec::new(),
        explanation: String::new(),
    };
    machine.run(world)
}

/// What a program shares with the programs that its routines call back.
struct World<'w, 'h> {
    host: &'w mut Host<'h>,
    line: String,
    workspaces: FxHashMap<*const Invocation, Workspace>,
}

impl<'w, 'h> World<'w, 'h> {
    fn new(host: &'w mut Host<'h>) -> Self {
        Self { host, line: String::new(), workspaces: FxHashMap::default() }
    }
}

/// One call of a function.
struct Frame<'a> {
    function: &'a Function,
    registers: Vec<Word>,
    /// Each buffer's place in memory.
    places: Vec<usize>,
    /// Where its own buffers start in memory.
    first_local: usize,
}

impl<'a> Frame<'a> {
    fn new(
        function: &'a Function,
        arguments: Vec<usize>,
        memory: &mut Vec<Cells<'a>>,
    ) -> Result<Self, Failure> {
        let first_local = memory.len();
        let mut places: Vec<_> = (first_local..first_local + function.buffers.len()).collect();
        for info in &function.buffers {
            let mut cells = Cells::empty(info.ty);
            match &info.storage {
                Storage::Constant(constants) => cells = Cells::Shared(constants.as_input()),
                Storage::Fixed(len) => cells.reserve(*len)?,
                _ => {}
            }
            memory.push(cells);
        }
        for (argument, place) in function.arguments.iter().zip(arguments) {
            places[argument.index()] = place;
        }
        let registers = vec![Word::default(); function.registers.len()];
        Ok(Self { function, registers, places, first_local })
    }

    #[inline(always)]
    fn get(&self, value: Value) -> Word {
        match value {
            Value::Reg(reg) => self.registers[reg.index()],
            Value::Real(x) => x.into(),
            Value::Int(n) => n.into(),
        }
    }

    fn append(&self, line: &mut String, message: &[Part]) {
        let constant = |value| Value::constant(self.function.type_of(value), self.get(value));
        text::append(line, message, constant);
    }
}

/// An instruction one of whose blocks is running.
struct Open<'a> {
    inst: &'a Inst,
    /// The instructions after it.
    rest: slice::Iter<'a, Inst>,
    /// For a `While`: the block is its test.
    testing: bool,
}

struct Machine<'a> {
    program: &'a Program,
    memory: Vec<Cells<'a>>,
    frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    /// What remains of the innermost block.
    next: slice::Iter<'a, Inst>,
    open: Vec<Open<'a>>,
    stack: Vec<Word>,
    explanation: String,
}

impl<'a> Machine<'a> {
    fn run(&mut self, world: &mut World<'_, '_>) -> Result<(), Failure> {
        loop {
            while let Some(inst) = self.next.next() {
                if let Err(failure) = self.step(inst, world) {
                    return Err(Failure { site: failure.site.or(Some(inst.site)), ..failure });
                }
            }
            if self.open.is_empty() {
                return Ok(());
            }
            self.end_block();
            world.host.poll()?;
        }
    }

    fn start_block(&mut self, inst: &'a Inst, block: &'a [Inst]) {
        let rest = std::mem::replace(&mut self.next, block.iter());
        self.open.push(Open { inst, rest, testing: true });
    }

    /// Goes round the innermost open instruction again, or on past it.
    fn end_block(&mut self) {
        let Some(open) = self.open.last_mut() else { return };
        match &open.inst.kind {
            Kind::For { index, end, body, .. } => {
                let following = self.frame.registers[index.index()].int() + 1;
                if following < self.frame.get(*end).int() {
                    self.frame.registers[index.index()] = following.into();
                    self.next = body.iter();
                    return;
                }
            }
            Kind::While { test, condition, body }
                if !open.testing || self.frame.get(*condition).int() != 0 =>
            {
                open.testing = !open.testing;
                self.next = if open.testing { test.iter() } else { body.iter() };
                return;
            }
            Kind::Call { .. } => {
                self.memory.truncate(self.frame.first_local);
                self.frame = self.callers.pop().expect("an open call has a caller");
            }
            _ => {}
        }
        self.next = open.rest.clone();
        self.open.pop();
    }

    #[inline(always)]
    fn cells(&mut self, buffer: Buffer) -> &mut Cells<'a> {
        &mut self.memory[self.frame.places[buffer.index()]]
    }

    #[inline(always)]
    fn step(&mut self, inst: &'a Inst, world: &mut World<'_, '_>) -> Result<(), Failure> {
        let frame = &mut self.frame;
        match &inst.kind {
            Kind::Compute { result, op, args } => {
                frame.registers[result.index()] = op.eval(args.len(), |k| frame.get(args[k]));
            }
            Kind::Load { result, buffer, index } => {
                let index = frame.get(*index).int();
                self.frame.registers[result.index()] = self.cells(*buffer).get(index)?;
            }
            Kind::Store { buffer, index, value } => {
                let (index, value) = (frame.get(*index).int(), frame.get(*value));
                self.cells(*buffer).set(index, value)?;
            }
            Kind::Accumulate { buffer, index, value, fold } => {
                let op = fold.op(frame.function.buffer(*buffer).ty);
                let (index, value) = (frame.get(*index).int(), frame.get(*value));
                let cells = self.cells(*buffer);
                let terms = [cells.get(index)?, value];
                cells.set(index, op.eval(2, |k| terms[k]))?;
            }
            Kind::Reserve { buffer, len } => {
                let len = frame.get(*len).int().max(0) as usize;
                self.cells(*buffer).reserve(len)?;
            }
            Kind::Length { result, buffer } => {
                self.frame.registers[result.index()] = (self.cells(*buffer).len() as i64).into();
            }
            Kind::Clear { buffer } => self.cells(*buffer).clear(),
            Kind::For { index, start, end, body, .. } => {
                if frame.get(*start).int() < frame.get(*end).int() {
                    frame.registers[index.index()] = frame.get(*start);
                    self.start_block(inst, body);
                }
            }
            Kind::While { test, .. } => self.start_block(inst, test),
            Kind::If { condition, then, otherwise } => {
                let taken = if frame.get(*condition).int() != 0 { then } else { otherwise };
                self.start_block(inst, taken);
            }
            Kind::Check { condition, severity, message, .. } => {
                if frame.get(*condition).int() == 0 {
                    frame.append(&mut self.explanation, message);
                    let message = std::mem::take(&mut self.explanation).into();
                    return Err(Failure { severity: *severity, site: None, message });
                }
            }
            Kind::Explain(message) => frame.append(&mut self.explanation, message),
            Kind::Write { message, end_line } => {
                frame.append(&mut world.line, message);
                if *end_line {
                    world.host.end_line(&mut world.line);
                }
            }
            Kind::Draw { result, variate, args } => {
                let args: Vec<_> = args.iter().map(|&arg| frame.get(arg).real()).collect();
                frame.registers[result.index()] = world.host.draw(*variate, &args)?.into();
            }
            Kind::Call { function, arguments } => {
                if self.callers.len() == MAX_DEPTH {
                    return Err(too_deep());
                }
                let function = &self.program.functions[function.index()];
                let places = arguments.iter().map(|buffer| frame.places[buffer.index()]).collect();
                let callee = Frame::new(function, places, &mut self.memory)?;
                self.callers.push(std::mem::replace(frame, callee));
                self.start_block(inst, &function.body);
            }
            Kind::Invoke(invocation) => self.invoke(invocation, world)?,
            Kind::Push(value) => {
                self.stack
                    .try_reserve(1)
                    .map_err(|_| Failure::out_of_memory(2 * self.stack.len()))?;
                self.stack.push(frame.get(*value));
            }
            Kind::Pop { result } => {
                let empty = || Failure::fatal("internal error: the value stack is empty");
                frame.registers[result.index()] = self.stack.pop().ok_or_else(empty)?;
            }
        }
        Ok(())
    }

    /// Runs a routine on copies of its outputs, since these may share a buffer with its inputs.
    fn invoke(&mut self, call: &Invocation, world: &mut World<'_, '_>) -> Result<(), Failure> {
        let (frame, memory) = (&self.frame, &self.memory);
        let locate = |slice: &Slice| {
            let place = frame.places[slice.buffer.index()];
            let (offset, len) = (frame.get(slice.offset).int(), frame.get(slice.len).int());
            memory[place].range(offset, len).map(|range| (place, range))
        };
        let read: Vec<_> = call.inputs.iter().map(locate).collect::<Result<_, _>>()?;
        let written: Vec<_> = call.outputs.iter().map(locate).collect::<Result<_, _>>()?;
        let view =
            |(place, range): &(usize, std::ops::Range<usize>)| memory[*place].slice(range.clone());
        let mut copies: Vec<_> =
            written.iter().map(view).map(Cells::copy_of).collect::<Result<_, _>>()?;
        let mut workspace = world.workspaces.remove(&(&raw const *call)).unwrap_or_default();
        call.routine.run(Operands {
            dims: &call.dims.iter().map(|&dim| frame.get(dim).int()).collect::<Vec<_>>(),
            inputs: &read.iter().map(view).collect::<Vec<_>>(),
            outputs: &mut copies.iter_mut().map(Cells::write).collect::<Vec<_>>(),
            workspace: &mut workspace,
            callbacks: &mut Interpreted { programs: call.routine.callbacks(), world },
        })?;
        world.workspaces.insert(call, workspace);
        for ((place, range), copy) in written.into_iter().zip(copies) {
            self.memory[place].overwrite(range, copy.read());
        }
        Ok(())
    }
}

/// A routine's callbacks, interpreted.
struct Interpreted<'a, 'w, 'h> {
    programs: &'a [Arc<Program>],
    world: &'a mut World<'w, 'h>,
}

impl Callbacks for Interpreted<'_, '_, '_> {
    fn call(
        &mut self,
        which: usize,
        inputs: &[Input<'_>],
        outputs: &mut [Output<'_>],
    ) -> Result<(), Failure> {
        self.world.host.poll()?;
        run(&self.programs[which], inputs, outputs, self.world)
    }
}
