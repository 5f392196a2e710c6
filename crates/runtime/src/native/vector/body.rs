//! Builds the kernel for the body of an independent loop.

use std::collections::VecDeque;
use std::ops::Range;

use canfield_ir::{Buffer, Fold, Inst, Kind, Op, Severity, Site, Storage, Type, Value};
use canfield_simd::{
    Array, Base, Block, Carry, Cell, Kernel, Lanes, Pointer, Reduction, Rows, Target,
};
use rustc_hash::FxHashMap;

use super::chunks::Window;
use super::operations::{Vector, apply};
use super::panels::Panels;
use super::products::Products;
use super::segments::{Run, Runs};
use super::shape::{Index, Shape, Stride};
use crate::native::layout::Place;

/// The bytes that an array may lie beyond its pointer, with room to spare in an `i32`.
const NEAR: usize = 1 << 30;

/// What one of a kernel's words is for, after those that give its rows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Word {
    /// A scalar, as a real.
    Scalar(Value),
    /// One over a real.
    Reciprocal(Value),
    /// The address of the function's frame.
    Frame,
    /// The address of the first panel.
    Panels,
    /// The address of the cell whose index is the sum of the terms.
    Cell { buffer: Buffer, terms: Vec<Value> },
    /// The address that a window's buffer would have, if the window were part of it.
    Window { buffer: Buffer, index: Value },
    /// What the kernel found to accumulate into a cell.
    Result { buffer: Buffer, index: Value, fold: Fold },
}

/// A kernel, and how to call it.
pub(super) struct Plan {
    pub kernel: Kernel,
    pub words: Vec<Word>,
    /// The checks, whose statuses count up from the one that was asked for.
    pub checks: Vec<(Site, Severity)>,
}

/// How to run a loop.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub target: Target,
    pub rows: Rows,
    /// The rows, if they are the same every time.
    pub fixed: Option<&'a Range<usize>>,
    /// The usual number of rows.
    pub width: usize,
    /// The usual number of segments that those are in.
    pub segments: usize,
    /// The tables that are simple within each segment.
    pub simple: &'a [Runs<'a>],
    /// The columns that are packed, if each segment is a panel.
    pub panels: Option<&'a Panels<'a>>,
    /// If the loop runs in chunks: the accumulations that go to private windows.
    pub windows: Option<&'a [Window]>,
    pub first_status: u32,
}

/// The kernel for a loop, if every instruction has a vector form.
pub(super) fn plan(shape: &Shape<'_>, request: Request<'_>) -> Option<Plan> {
    let [body, after_segment, after] = [(); 3].map(|()| Block::new(request.target));
    let mut builder = Builder {
        shape,
        request,
        body: &body,
        after_segment: &after_segment,
        after: &after,
        vectors: FxHashMap::default(),
        words: FxHashMap::default(),
        carried: Vec::new(),
        results: Vec::new(),
        sums: FxHashMap::default(),
        checks: Vec::new(),
        unfetched: VecDeque::new(),
        window: None,
    };
    builder.vectors.insert(shape.row.into(), Vector::Lanes(body.row()));
    shape.rest.iter().try_for_each(|inst| builder.inst(inst))?;
    builder.output_results();

    let Builder { words, carried, checks, .. } = builder;
    let mut words: Vec<_> = words.into_iter().collect();
    words.sort_unstable_by_key(|&(_, position)| position);
    let [body, after_segment, after] = [&body, &after_segment, &after].map(Block::finish);
    let kernel = Kernel {
        rows: request.rows,
        usual_rows: request.panels.map_or(request.width / request.segments, |it| it.height),
        carried,
        body,
        after_segment,
        after,
    };
    Some(Plan { kernel, words: words.into_iter().map(|(word, _)| word).collect(), checks })
}

fn reduction(fold: Fold) -> Reduction {
    match fold {
        Fold::Sum => Reduction::Sum,
        Fold::Max => Reduction::Max,
    }
}

/// The cells that an access touches in a vector of rows.
enum Access<'b> {
    /// The first of an array, for the whole loop.
    Same(Array),
    /// The first of an array, for one segment.
    SameInSegment(Array),
    Rows(Array),
    Indexed(Array, Lanes<'b>),
}

/// What the whole loop accumulates into one cell.
pub(super) struct Accumulator {
    word: usize,
    reduction: Reduction,
    pub carry: Carry,
    pub products: Products,
}

pub(super) struct Builder<'b> {
    pub shape: &'b Shape<'b>,
    pub request: Request<'b>,
    pub body: &'b Block,
    after_segment: &'b Block,
    pub after: &'b Block,
    vectors: FxHashMap<Value, Vector<'b>>,
    words: FxHashMap<Word, usize>,
    carried: Vec<f64>,
    pub results: Vec<Accumulator>,
    sums: FxHashMap<Array, Carry>,
    checks: Vec<(Site, Severity)>,
    /// The columns of the next panel. Each accumulation prefetches one, so that memory is busy
    /// while the gradient reads what the value has brought into the cache.
    unfetched: VecDeque<Array>,
    /// The word that stands in for the buffer of the present instruction, if any does, and the
    /// cells that it has in each chunk.
    window: Option<(usize, &'b [Range<usize>])>,
}

impl<'b> Builder<'b> {
    fn inst(&mut self, inst: &Inst) -> Option<()> {
        match inst.kind {
            Kind::Compute { result, op: Op::Div, ref args } if self.has_reciprocal(args[1]) => {
                let reciprocal = match args[1] {
                    Value::Real(x) => self.body.constant(x.recip()),
                    divisor => self.body.argument(self.word(Word::Reciprocal(divisor))),
                };
                let quotient = self.lanes(args[0]) * reciprocal;
                self.vectors.insert(result.into(), Vector::Lanes(quotient));
            }
            Kind::Compute { result, op, ref args } => {
                let op = self.shape.def_use.cheapest(op, args);
                let args: Vec<_> = args.iter().map(|&arg| self.vector(arg)).collect();
                self.vectors.insert(result.into(), apply(self.body, op, &args)?);
            }
            Kind::Load { result, buffer, index } => {
                let lanes = match self.access(buffer, index)? {
                    Access::Same(array) | Access::SameInSegment(array) => {
                        self.body.broadcast(array)
                    }
                    Access::Rows(array) => self.body.load(array, !self.shape.is_written(buffer)),
                    Access::Indexed(array, index) => self.body.gather(array, index),
                };
                self.vectors.insert(result.into(), Vector::Lanes(lanes));
            }
            Kind::Store { buffer, index, value } => {
                match (self.access(buffer, index)?, self.lanes(value)) {
                    (Access::Rows(array), value) => self.body.store(array, value),
                    (Access::Indexed(array, index), value) if self.shape.is_real(buffer) => {
                        self.body.scatter(array, index, value, None);
                    }
                    _ => return None,
                }
            }
            Kind::Accumulate { buffer, index, value, fold } if self.shape.is_real(buffer) => {
                let private = self
                    .request
                    .windows
                    .into_iter()
                    .flatten()
                    .find(|(key, _)| *key == (buffer, index));
                self.window = private
                    .map(|(_, cells)| (self.word(Word::Window { buffer, index }), &cells[..]));
                self.accumulate(buffer, index, value, fold)?;
                self.window = None;
                self.unfetched.pop_front().into_iter().for_each(|it| self.body.prefetch(it));
            }
            Kind::Check { condition, severity, .. } => {
                let status = self.request.first_status + self.checks.len() as u32;
                self.checks.push((inst.site, severity));
                self.body.require(self.vector(condition).mask(), status);
            }
            Kind::Explain(_) => {}
            _ => return None,
        }
        Some(())
    }

    /// Whether to divide by multiplying, which is several times as fast and rounds once more.
    fn has_reciprocal(&self, divisor: Value) -> bool {
        match divisor {
            Value::Real(x) => x.recip().is_normal(),
            _ => !self.shape.varies(divisor),
        }
    }

    fn vector(&mut self, value: Value) -> Vector<'b> {
        match (value, self.vectors.get(&value)) {
            (_, Some(&vector)) => vector,
            _ => Vector::Lanes(self.uniform(self.body, value)),
        }
    }

    pub fn lanes(&mut self, value: Value) -> Lanes<'b> {
        self.vector(value).lanes()
    }

    /// A value that is the same for every row, in any part of the kernel.
    pub fn uniform(&mut self, block: &'b Block, value: Value) -> Lanes<'b> {
        match value {
            Value::Real(x) => block.constant(x),
            Value::Int(n) => block.constant(n as f64),
            Value::Reg(_) => block.argument(self.word(Word::Scalar(value))),
        }
    }

    fn word(&mut self, word: Word) -> usize {
        let next = Rows::WORDS + self.words.len();
        *self.words.entry(word).or_insert(next)
    }

    pub fn carry(&mut self, initial: f64) -> Carry {
        self.carried.push(initial);
        Carry(self.carried.len() - 1)
    }

    fn access(&mut self, buffer: Buffer, whole: Value) -> Option<Access<'b>> {
        let index = self.shape.index(whole);
        let stride = self.shape.stride(&index);
        let simple = self.request.simple.iter().enumerate().find_map(|(shift, runs)| {
            matches!(stride, Stride::Table(table) if table == runs.table)
                .then_some((shift, runs.run))
        });
        Some(match (stride, simple) {
            (Stride::Zero, _) => Access::Same(self.array(buffer, &index, None)?),
            (Stride::Unit, _) if let Some(array) = self.packed(buffer, &index) => {
                Access::Rows(array)
            }
            (Stride::Unit, _) => Access::Rows(self.array(buffer, &index, None)?),
            (_, Some((shift, Run::Constant))) => {
                Access::SameInSegment(self.array(buffer, &index, Some(shift))?)
            }
            (_, Some((shift, Run::Consecutive))) => {
                Access::Rows(self.array(buffer, &index, Some(shift))?)
            }
            _ => {
                // Idle lanes read the array's first cell, so that must be inside the buffer.
                let inside = index.uniform.is_empty() && self.has_cell(buffer, index.constant);
                let (constant, varying) =
                    if inside { (index.constant, index.varying?) } else { (0, whole) };
                let start = Index { varying: None, uniform: Vec::new(), constant };
                Access::Indexed(self.array(buffer, &start, None)?, self.lanes(varying))
            }
        })
    }

    /// A column's place in the present panel, if it is packed.
    fn packed(&mut self, buffer: Buffer, index: &Index) -> Option<Array> {
        let start = self.request.panels?.start(buffer, index.constant)?;
        let (base, shift) = (Base::Word(self.word(Word::Panels)), Some(self.request.simple.len()));
        let pointer = Pointer { base, cell: Cell::Real, shift };
        let at = |cell: usize| Array { pointer, offset: cell as i32 * Cell::Real.size() };
        self.unfetched.push_back(at(start + self.request.panels?.len()));
        Some(at(start))
    }

    fn has_cell(&self, buffer: Buffer, index: i64) -> bool {
        match &self.shape.function.buffer(buffer).storage {
            Storage::Fixed(len) => (0..*len as i64).contains(&index),
            Storage::Constant(constants) => constants.get(index).is_some(),
            // These are long enough for the loop's own indexes, which tables never make negative.
            _ => index == 0,
        }
    }

    /// The array that starts at the part of an index that does not vary.
    fn array(&mut self, buffer: Buffer, index: &Index, shift: Option<usize>) -> Option<Array> {
        let info = self.shape.function.buffer(buffer);
        let cell = if info.ty == Type::Real { Cell::Real } else { Cell::Int };
        let plain = index.uniform.is_empty();
        let (base, start) = match self.shape.layout.place(buffer) {
            Place::Variables => return None,
            _ if let Some((window, _)) = self.window => (Base::Word(window), 0),
            Place::Frame(start) if plain && start < NEAR => {
                (Base::Word(self.word(Word::Frame)), start as i32)
            }
            Place::Constant(address) if plain => {
                // Nearby constants share a base, and so a register.
                (Base::Fixed(address - address % NEAR), (address % NEAR) as i32)
            }
            _ => (Base::Word(self.word(Word::Cell { buffer, terms: index.uniform.clone() })), 0),
        };
        let offset =
            i32::try_from(index.constant).ok()?.checked_mul(cell.size())?.checked_add(start)?;
        Some(Array { pointer: Pointer { base, cell, shift }, offset })
    }

    fn accumulate(&mut self, buffer: Buffer, index: Value, value: Value, fold: Fold) -> Option<()> {
        if !self.shape.varies(index) {
            let at = self.result(Word::Result { buffer, index, fold }, fold);
            let carry = self.results[at].carry;
            match fold {
                Fold::Sum => self.add_to_result(at, value),
                Fold::Max => self.body.set(carry, self.lanes(value).max(self.body.carried(carry))),
            }
            return Some(());
        }
        if let Some((entry, cells)) = self.few_cells(buffer, index).filter(|_| fold == Fold::Sum) {
            for (case, array) in cells {
                let term = entry.equals(case).select(self.lanes(value), 0.0);
                self.body.add(self.sum(self.after, array), term);
            }
            return Some(());
        }
        match (self.access(buffer, index)?, self.lanes(value), fold) {
            (Access::Rows(array), value, Fold::Sum) => {
                self.body.store(array, self.body.load(array, false) + value)
            }
            (Access::Rows(array), value, Fold::Max) => {
                self.body.store(array, value.max(self.body.load(array, false)))
            }
            (Access::Indexed(array, index), value, _) => {
                self.body.scatter(array, index, value, Some(reduction(fold)))
            }
            (Access::SameInSegment(array), value, Fold::Sum) => {
                self.body.add(self.sum(self.after_segment, array), value)
            }
            _ => return None,
        }
        Some(())
    }

    /// The position of the accumulator that leaves its result in a word.
    fn result(&mut self, word: Word, fold: Fold) -> usize {
        let word = self.word(word);
        self.results.iter().position(|result| result.word == word).unwrap_or_else(|| {
            let (reduction, carry) = (
                reduction(fold),
                self.carry(if fold == Fold::Sum { 0.0 } else { f64::NEG_INFINITY }),
            );
            self.results.push(Accumulator {
                word,
                reduction,
                carry,
                products: Products::default(),
            });
            self.results.len() - 1
        })
    }

    /// For an index that would be scattered, but whose table has only a few different entries: the
    /// entry in each row, and the cell for each that there is. A scatter to so few cells would spend
    /// its time waiting for its own stores.
    fn few_cells(
        &mut self,
        buffer: Buffer,
        index: Value,
    ) -> Option<(Lanes<'b>, Vec<(f64, Array)>)> {
        let index = self.shape.index(index);
        let Stride::Table(table) = self.shape.stride(&index) else { return None };
        let lanes = self.request.target.lanes();
        if self.request.simple.iter().any(|runs| runs.table == table) {
            return None;
        }
        let entries = self.shape.entries(
            table,
            self.request.fixed?,
            lanes.min(self.request.width / (4 * lanes)),
        )?;
        let cell = |entry: i32| {
            let index = Index { constant: index.constant + i64::from(entry), ..index.clone() };
            // Every chunk would add to every cell.
            if self.request.windows.is_some()
                && !self.window?.1.iter().all(|cells| cells.contains(&(index.constant as usize)))
            {
                return None;
            }
            Some((entry.into(), self.array(buffer, &index, None)?))
        };
        let cells = entries.into_iter().map(cell).collect::<Option<_>>()?;
        Some((self.lanes(index.varying?), cells))
    }

    /// The vector that a later part of the kernel adds to an array's first cell.
    fn sum(&mut self, part: &'b Block, array: Array) -> Carry {
        self.sums.get(&array).copied().unwrap_or_else(|| {
            let carry = self.carry(0.0);
            self.sums.insert(array, carry);
            part.total(array, part.carried(carry));
            part.set(carry, part.constant(0.0));
            carry
        })
    }

    fn output_results(&mut self) {
        for result in std::mem::take(&mut self.results) {
            let total = self.add_logs(self.after.carried(result.carry), &result.products);
            self.after.output(result.word, total, result.reduction);
        }
    }
}
