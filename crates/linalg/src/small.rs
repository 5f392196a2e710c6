//! The Cholesky factorisation `UᵀU` of a small matrix, and its adjoint.
//!
//! Every column is padded to two vectors, so that no loop has a remainder. With the adjoint, the
//! factorisation by panels takes 1.2 times as long at order 8, and 1.5 times at 16.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::columns::LANES;

/// The largest order that these functions take.
pub const SMALL_ORDER: usize = 2 * LANES;

type Line = [f64; SMALL_ORDER];
type Square = [Line; SMALL_ORDER];

const ZEROS: Square = [[0.0; SMALL_ORDER]; SMALL_ORDER];

/// Writes to `u` the upper factor of the matrix whose upper triangle is in `a`. Returns false,
/// leaving `u` unspecified, if that is not positive definite.
#[must_use]
pub fn small_cholesky(a: &[f64], n: usize, u: &mut [f64]) -> bool {
    let mut rows = ZEROS;
    for_upper(n, |i, j| rows[i][j] = a[j * n + i]);
    // The rows are scaled afterwards, so that none waits for the square root of the last.
    dispatch!(Level::new(), simd => for i in 1..n {
        let terms = (0..i).map(|k| (-rows[k][i] / rows[k][k], &rows[k]));
        rows[i] = combination(simd, &rows[i], terms);
    });
    let mut scales = ZEROS[0];
    (0..n).for_each(|i| scales[i] = rows[i][i].sqrt().recip());
    u.fill(0.0);
    for_upper(n, |i, j| u[j * n + i] = rows[i][j] * scales[i]);
    (0..n).all(|i| rows[i][i] > 0.0)
}

/// Adds to the upper triangle of `out` the adjoint of what was factorised, given the factor `u` and
/// its adjoint `seed`. It is `U⁻¹ S U⁻ᵀ` with half the diagonal, where the symmetric `S` has the
/// upper triangle of `seed Uᵀ` (Murray 2016).
pub fn small_cholesky_adjoint(u: &[f64], n: usize, seed: &[f64], out: &mut [f64]) {
    let (mut columns, mut turned) = (ZEROS, ZEROS);
    for_upper(n, |i, j| columns[j][i] = seed[j * n + i]);
    dispatch!(Level::new(), simd => {
        for j in 0..n {
            let terms = (j..n).map(|k| (u[k * n + j], &columns[k]));
            columns[j] = combination(simd, &ZEROS[0], terms);
        }
        for_upper(n, |i, j| columns[i][j] = columns[j][i]);
        divide(simd, u, n, &mut columns);
        for_upper(n, |i, j| (turned[i][j], turned[j][i]) = (columns[j][i], columns[i][j]));
        divide(simd, u, n, &mut turned);
    });
    for_upper(n, |i, j| out[j * n + i] += if i == j { 0.5 } else { 1.0 } * turned[j][i]);
}

#[inline(always)]
fn for_upper(n: usize, mut visit: impl FnMut(usize, usize)) {
    assert!(n <= SMALL_ORDER, "the matrix is not small");
    for j in 0..n {
        for i in 0..=j {
            visit(i, j);
        }
    }
}

/// Multiplies on the right by `U⁻ᵀ`.
#[inline(always)]
fn divide<S: Simd>(simd: S, u: &[f64], n: usize, columns: &mut Square) {
    for j in (0..n).rev() {
        let inverse = u[j * n + j].recip();
        let terms = (j + 1..n).rev().map(|k| (-u[k * n + j], &columns[k]));
        columns[j] = combination(simd, &columns[j], terms).map(|x| x * inverse);
    }
}

/// `start` plus each line times its weight.
#[inline(always)]
fn combination<'a, S: Simd>(
    simd: S,
    start: &Line,
    terms: impl Iterator<Item = (f64, &'a Line)>,
) -> Line {
    let mut low = f64x8::from_slice(simd, &start[..LANES]);
    let mut high = f64x8::from_slice(simd, &start[LANES..]);
    for (weight, line) in terms {
        low = f64x8::from_slice(simd, &line[..LANES]).mul_add(weight, low);
        high = f64x8::from_slice(simd, &line[LANES..]).mul_add(weight, high);
    }
    let mut sum = ZEROS[0];
    low.store_slice(&mut sum[..LANES]);
    high.store_slice(&mut sum[LANES..]);
    sum
}
