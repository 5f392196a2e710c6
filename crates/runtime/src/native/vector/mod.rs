//! Runs independent loops as vector kernels.
//!
//! `shape` finds what varies in a loop, `body` builds a kernel for it, and `choice` weighs the ways
//! to cut its rows into `segments`. A large loop has its data packed into `panels`, and is divided
//! into `chunks`, which a `parallel` runs. This module makes the call.

mod body;
mod choice;
mod chunks;
mod operations;
mod panels;
mod parallel;
mod products;
mod segments;
mod shape;

use canfield_ir::{Inst, Op, Reg, Type, Value};
use canfield_simd::{CompileError, Entry, Rows};
use cranelift_codegen::ir::{self, InstBuilder};

use super::Exit;
use super::layout::cell_size;
use super::memory::TRUSTED;
use super::translate::Translator;
use body::Word;
pub(super) use choice::Extent;
use choice::{Choice, choose};
use chunks::{Chunk, Division};
use parallel::{ParallelLoop, Task};
use segments::Segments;
use shape::Shape;

impl<'a> Translator<'a> {
    /// Translates an independent loop to a call of a kernel, if that is possible and pays.
    pub(super) fn vectorise(
        &mut self,
        row: Reg,
        extent: Extent,
        body: &'a [Inst],
    ) -> Result<bool, CompileError> {
        let Some(target) = self.linker.options.vectors else { return Ok(false) };
        let shape = Shape::new(self.function, self.layout, self.def_use, row, body);
        let first_status = self.linker.exits.len() as u32 + 1;
        let Some(Choice { plan, segments, panels, division }) =
            choose(&shape, extent, target, first_status)
        else {
            return Ok(false);
        };
        self.linker.exits.extend(plan.checks.iter().map(|&(site, severity)| Exit {
            site,
            severity,
            message: "",
        }));
        let entry = self.linker.machine.compile_kernel(&plan.kernel, target)?;

        let after = extent.fixed().is_none().then(|| self.b.create_block());
        if let Some(after) = after {
            let (any, inside) =
                (self.compute(Op::IntLess, &[extent.start, extent.end]), self.b.create_block());
            self.b.ins().brif(any, inside, &[], after, &[]);
            self.continue_in(inside);
        }
        self.block(shape.hoisted.iter().copied())?;
        let rows = match division {
            Some(_) => [self.int(0); Rows::WORDS],
            None => self.rows(extent, segments.as_ref()),
        };
        let mut words = rows.map(Some).to_vec();
        let panels = panels.zip(segments.as_ref()).map(|(panels, segments)| {
            let len = panels.len() * segments.iter().count();
            let first = self.linker.keep_aligned(len, |cells| panels.pack(segments, cells));
            self.int(first as i64)
        });
        words.extend(plan.words.iter().map(|word| self.argument(word, panels)));
        if let Some(division) = division {
            let parallel = self.parallel(entry, &plan.words, &division, segments.as_ref());
            // Rust may not read a word that was never written.
            self.serve(
                parallel,
                &words.into_iter().map(|word| word.unwrap_or(rows[0])).collect::<Vec<_>>(),
            );
        } else {
            let words = self.sparse_words(&words);
            let status = self.call_kernel(entry, words);
            if !plan.checks.is_empty() {
                self.fail_if(status, status);
            }
        }
        for (position, word) in (Rows::WORDS..).zip(&plan.words) {
            if let Word::Result { buffer, index, fold } = *word {
                let result = self.word(position);
                self.accumulate(buffer, index, result, fold, None);
            }
        }
        if let Some(after) = after {
            self.b.ins().jump(after, &[]);
            self.continue_in(after);
        }
        Ok(true)
    }

    /// The words that give a kernel its rows.
    fn rows(
        &mut self,
        extent: Extent,
        segments: Option<&Segments<'_>>,
    ) -> [ir::Value; Rows::WORDS] {
        let Some(segments) = segments else {
            return [self.value(extent.start), self.value(extent.end)];
        };
        let records = self.linker.keep_ints(segments.records(segments.iter()));
        if extent.fixed().is_some() {
            return [records.start, records.end].map(|record| self.pointer(record));
        }
        let positions = self.linker.keep_ints(segments.positions());
        [extent.start, extent.end].map(|row| {
            let (positions, records) = (self.pointer(positions.start), self.pointer(records.start));
            let row = self.value(row);
            let position = self.advance(positions, row, cell_size(Type::Int));
            let position = self.b.ins().sload32(TRUSTED, position, 0);
            self.advance(records, position, cell_size(Type::Int))
        })
    }

    /// The service that runs a kernel in chunks.
    fn parallel(
        &mut self,
        entry: Entry,
        words: &[Word],
        division: &Division,
        segments: Option<&Segments<'_>>,
    ) -> ParallelLoop {
        let (mut results, mut windows) = (Vec::new(), Vec::new());
        for (position, word) in (Rows::WORDS..).zip(words) {
            match *word {
                Word::Result { fold, .. } => results.push((position, fold)),
                Word::Window { buffer, index } => {
                    let own = division.windows.iter().filter(|(key, _)| *key == (buffer, index));
                    windows.extend(own.map(|(_, cells)| (position, cells)));
                }
                _ => {}
            }
        }
        let task = |(at, chunk): (usize, &Chunk)| {
            let rows = segments.map_or([chunk[0].start, chunk[0].end], |segments| {
                let records = self.linker.keep_ints(segments.records(chunk.iter().cloned()));
                [records.start, records.end].map(|record| record.expose_provenance())
            });
            let windows = windows.iter().map(|&(position, cells)| (position, cells[at].clone()));
            Task { rows: rows.map(|word| word as u64), windows: windows.collect() }
        };
        let tasks = division.chunks.iter().enumerate().map(task).collect();
        ParallelLoop {
            entry,
            words: Rows::WORDS + words.len(),
            results,
            tasks,
            workspace: self.linker.workspace(),
        }
    }

    fn argument(&mut self, word: &Word, panels: Option<ir::Value>) -> Option<ir::Value> {
        Some(match *word {
            Word::Scalar(value) if self.function.type_of(value) == Type::Int => {
                self.compute(Op::ToReal, &[value])
            }
            Word::Scalar(value) => self.value(value),
            Word::Reciprocal(value) => self.compute(Op::Div, &[Value::Real(1.0), value]),
            Word::Window { buffer, .. } => self.pointer_to(buffer, Value::Int(0)),
            Word::Frame => self.frame,
            Word::Panels => panels?,
            Word::Cell { buffer, ref terms } => {
                let (first, size) = (
                    self.pointer_to(buffer, Value::Int(0)),
                    cell_size(self.function.buffer(buffer).ty),
                );
                terms.iter().fold(first, |cell, &term| {
                    let term = self.value(term);
                    self.advance(cell, term, size)
                })
            }
            Word::Result { .. } => return None,
        })
    }
}
