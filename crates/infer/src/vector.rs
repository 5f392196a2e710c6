//! Vectors laid out for SIMD: aligned, and padded with zeros so that no loop needs a tail.

use std::ops::{Deref, DerefMut};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

/// The reals in a [`Block`]. The width is the same on every machine, and so is the order of sums.
pub(crate) const LANES: usize = 8;

/// One cache line of reals.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Block(pub [f64; LANES]);

impl Block {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: f64x8<S>) {
        value.store_array(&mut self.0);
    }
}

/// A vector of fixed length. Swapping two moves only pointers, which the kernel does in place of copying.
#[derive(Clone)]
pub(crate) struct Vector {
    blocks: Box<[Block]>,
    length: usize,
}

impl Vector {
    pub fn zeros(length: usize) -> Self {
        Self { blocks: vec![Block::default(); length.div_ceil(LANES)].into(), length }
    }

    #[inline(always)]
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Makes the padding zero again if a product with an infinity or a NaN has spoiled it.
    #[inline(always)]
    pub fn mend_padding(&mut self) {
        let used = self.length % LANES;
        if let Some(Block(last)) = self.blocks.last_mut()
            && used > 0
            && last[LANES - 1].is_nan()
        {
            last[used..].fill(0.0);
        }
    }

    /// Whoever writes through this keeps the padding zero.
    #[inline(always)]
    pub fn blocks_mut(&mut self) -> &mut [Block] {
        &mut self.blocks
    }
}

impl From<&[f64]> for Vector {
    fn from(values: &[f64]) -> Self {
        let mut vector = Self::zeros(values.len());
        vector.copy_from_slice(values);
        vector
    }
}

impl Deref for Vector {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &bytemuck::must_cast_slice(&self.blocks)[..self.length]
    }
}

impl DerefMut for Vector {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut bytemuck::must_cast_slice_mut(&mut self.blocks)[..self.length]
    }
}
