//! Holds the encoder to an independent decoder. These tests run on any processor.

use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, Mnemonic,
};

use super::encode::{Assembler, Form, General, Gpr, Opcode, Operand};
use crate::{Array, Base, Block, Carry, Cell, Kernel, Pointer, Reduction, Rows, Target};

fn decode(code: &[u8]) -> impl Iterator<Item = Instruction> {
    Decoder::new(64, code, DecoderOptions::NONE).into_iter()
}

/// The text of the one instruction that is emitted.
fn text(emit: impl FnOnce(&mut Assembler)) -> String {
    let (mut asm, mut text) = (Assembler::default(), String::new());
    emit(&mut asm);
    let (len, instruction) = (asm.position(), decode(&asm.finish()).next().unwrap());
    IntelFormatter::new().format(&instruction, &mut text);
    assert_eq!(instruction.len(), len, "{text}");
    text
}

const WIDE: Form =
    Form { evex: true, size: 2, mask: 0, zeroing: false, broadcast: false, immediate: None };
const NARROW: Form = Form { evex: false, size: 1, ..WIDE };

#[test]
fn every_vector_register_is_encoded_in_every_position() {
    for (form, name, count) in [(WIDE, "zmm", 32), (NARROW, "ymm", 16)] {
        for a in 0..count {
            let (b, c) = ((a + 5) % count, (a + 11) % count);
            let found =
                text(|asm| asm.vector(Opcode::fused(0xb8), form, a, b, Operand::Register(c)));
            assert_eq!(found, format!("vfmadd231pd {name}{a},{name}{b},{name}{c}"));
        }
    }
}

#[test]
fn every_general_register_is_encoded_in_every_position() {
    let names: Vec<_> =
        "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split(' ').collect();
    for (base, index) in (0..16).flat_map(|base| (0..16).map(move |index| (base, index))) {
        let (base_name, index_name) = (names[usize::from(base)], names[usize::from(index)]);
        let address = format!("[{base_name}+{index_name}*8-8]");
        let cell = Operand::Memory { base: Gpr(base), index: Some((Gpr(index), 8)), offset: -8 };
        if index_name != "rsp" {
            assert_eq!(
                text(|asm| asm.general(General::Load, Gpr(base), cell)),
                format!("mov {base_name},{address}")
            );
            assert_eq!(text(|asm| asm.prefetch(cell)), format!("prefetcht0 {address}"));
            assert_eq!(
                text(|asm| asm.vector(Opcode::MOVE, WIDE, 1, 0, cell)),
                format!("vmovupd zmm1,{address}")
            );
            assert_eq!(
                text(|asm| asm.vector(Opcode::STORE, NARROW, 9, 0, cell)),
                format!("vmovupd {address},ymm9")
            );
        }
    }
}

#[test]
fn masks_and_broadcasts_are_encoded() {
    let (form, cell) =
        (Form { mask: 5, zeroing: true, broadcast: true, ..WIDE }, Operand::at(Gpr(7), 8));
    let found = text(|asm| asm.vector(Opcode::packed(1, 0x59), form, 1, 2, cell));
    assert_eq!(found, "vmulpd zmm1{k5}{z},zmm2,[rdi+8]{1to8}");
}

/// A kernel with a node of every kind.
fn everything(target: Target) -> Kernel {
    let array =
        |cell, shift| Array { pointer: Pointer { base: Base::Word(3), cell, shift }, offset: 8 };
    let (reals, ints, carry) = (array(Cell::Real, Some(0)), array(Cell::Int, None), Carry(0));
    let [body, after_segment, after] = [(); 3].map(|()| Block::new(target));
    let index = body.gather(ints, body.load(ints, true)) + body.broadcast(ints) * body.row();
    let x = (body.load(reals, true) - body.argument(4)).lgamma().exp().sqrt().floor();
    body.require(!(x.is_finite() & x.gt(0.0)) | x.is_nan(), 1);
    body.scatter(reals, index, body.gather(reals, index).mul_or_zero(x), Some(Reduction::Sum));
    body.store(reals, x);
    body.prefetch(reals);
    body.store(ints, index);
    body.add(carry, x * x);
    body.set(carry, x);
    after_segment.total(reals, after_segment.carried(carry));
    after.output(5, after.carried(carry), Reduction::Max);
    let [body, after_segment, after] = [body, after_segment, after].map(|block| block.finish());
    Kernel {
        rows: Rows::Segments { shifts: 1 },
        usual_rows: 100,
        carried: vec![0.0],
        body,
        after_segment,
        after,
    }
}

#[test]
fn kernels_use_only_the_features_that_their_target_asks_for() {
    use CpuidFeature::{
        AVX, AVX2, AVX512DQ, AVX512F, AVX512VL, FMA, INTEL186, INTEL386, INTEL8086, SSE, X64,
    };
    for (target, own) in
        [(Target::Avx512, [AVX512F, AVX512DQ, AVX512VL]), (Target::Avx2, [AVX2, FMA, AVX])]
    {
        let allowed = [&own[..], &[INTEL8086, INTEL186, INTEL386, X64, SSE, AVX]].concat();
        let code = super::assemble(&everything(target), target);
        for instruction in decode(&code).take_while(|it| it.mnemonic() != Mnemonic::Int3) {
            let known = instruction.cpuid_features().iter().all(|it| allowed.contains(it));
            assert!(known && !instruction.is_invalid(), "{target:?}: {instruction}");
        }
    }
}
