//! Routines on matrices.

use super::{Lowering, ONE, ZERO, agree, triangular};
use crate::blas::call::{Call, Factor, Product, Triangular, Update};
use crate::blas::operand::{Matrix, Stack};
use crate::blas::options::{Diagonal, Side, Triangle};
use crate::error::{Error, Result};

/// cuBLAS cannot see the addresses in a batch, and may take them to be multiples of this.
const BATCH_ALIGN: usize = 16;

fn same_shape(a: Matrix, b: Matrix) -> Result<()> {
    agree(a.shape() == b.shape(), a, b, "the shapes must be equal")
}

fn can_multiply(a: Matrix, b: Matrix) -> Result<()> {
    agree(a.cols == b.rows, a, b, "the first needs a column for each row of the second")
}

fn same_rows(a: Matrix, c: Matrix) -> Result<()> {
    agree(a.rows == c.rows, a, c, "they need the same number of rows")
}

fn fits_product([a, b, c]: [Matrix; 3]) -> Result<()> {
    can_multiply(a, b)?;
    same_rows(a, c)?;
    agree(b.cols == c.cols, b, c, "they need the same number of columns")
}

/// The side on which the square matrix `a` stands, once `b` is column-major.
fn stored_side(side: Side, a: Matrix, b: Matrix) -> Result<Side> {
    a.side()?;
    if side == Side::Left { can_multiply(a, b) } else { can_multiply(b, a) }?;
    Ok(if b.by_rows { side.flipped() } else { side })
}

/// How the triangular matrix `a` is read, once `b` is column-major.
fn stored_triangular(triangle: Triangle, diagonal: Diagonal, a: Matrix, b: Matrix) -> Triangular {
    let (triangle, a) = if b.by_rows { (triangle.flipped(), a.t()) } else { (triangle, a) };
    triangular(triangle, diagonal, a)
}

impl Lowering<'_> {
    /// `b`, or a copy of it, in the order of `other`. Some routines have one `Op` for both.
    fn ordered_like(&mut self, b: Matrix, other: Matrix) -> Result<Matrix> {
        if b.by_rows == other.by_rows {
            return Ok(b);
        }
        let copy = self.temporary(b.shape(), other.by_rows);
        self.geam(ONE, b, ZERO, b, copy).map(|()| copy)
    }

    pub(in crate::blas) fn geam(
        &mut self,
        alpha: Factor,
        a: Matrix,
        beta: Factor,
        b: Matrix,
        c: Matrix,
    ) -> Result<()> {
        same_shape(a, c)?;
        same_shape(b, c)?;
        if c.is_empty() {
            return Ok(());
        }
        let ([a, b], [m, n]) =
            (if c.by_rows { [a.t(), b.t()] } else { [a, b] }, c.stored().shape());
        let call = Call::Geam { ops: [a.op(), b.op()], m, n, a: a.array, b: b.array, c: c.array };
        self.target.make([alpha, beta], call)
    }

    /// The arguments for `c = alpha a b + ..`; `None` if `c` is empty.
    fn product(&mut self, alpha: Factor, all: [Matrix; 3]) -> Result<Option<(Factor, Product)>> {
        fits_product(all)?;
        let [a, b, c] = all;
        if c.is_empty() {
            return Ok(None);
        }
        let (alpha, a, b) = match a.cols {
            0 => (ONE, self.zeros(c.rows)?, self.zeros(c.cols)?.t()),
            _ => (alpha, a, b),
        };
        let [a, b] = if c.by_rows { [b.t(), a.t()] } else { [a, b] };
        let (ops, sizes) = ([a.op(), b.op()], [a.rows, b.cols, a.cols]);
        Ok(Some((alpha, Product { ops, sizes, arrays: [a.array, b.array, c.array] })))
    }

    pub(in crate::blas) fn gemm(
        &mut self,
        alpha: Factor,
        a: Matrix,
        b: Matrix,
        beta: Factor,
        c: Matrix,
    ) -> Result<()> {
        let Some((alpha, product)) = self.product(alpha, [a, b, c])? else { return Ok(()) };
        self.target.make([alpha, beta], Call::Gemm(product))
    }

    pub(in crate::blas) fn gemm_strided_batched(
        &mut self,
        alpha: Factor,
        a: Stack,
        b: Stack,
        beta: Factor,
        c: Stack,
    ) -> Result<()> {
        for input in [a, b] {
            let rule = "an input needs as many planes as the output, or else one";
            agree(input.count == c.count || input.count == 1, input, c, rule)?;
        }
        let planes = [a.first, b.first, c.first];
        // Where there are no planes, their shape may be larger than any memory.
        if c.count == 0 {
            return fits_product(planes);
        }
        let Some((alpha, first)) = self.product(alpha, planes)? else { return Ok(()) };
        let [a, b] = if c.first.by_rows { [b, a] } else { [a, b] };
        let call = match c.count {
            1 => Call::Gemm(first),
            count => Call::GemmStrided { first, strides: [a.stride, b.stride, c.stride], count },
        };
        self.target.make([alpha, beta], call)
    }

    /// Products that are alike become one call.
    pub(in crate::blas) fn gemm_batched(
        &mut self,
        alpha: Factor,
        triples: impl Iterator<Item = Result<[Matrix; 3]>>,
        beta: Factor,
    ) -> Result<()> {
        let form = |product: &Product| {
            (product.ops.map(|op| op as u8), product.sizes, product.arrays.map(|array| array.step))
        };
        let mut batch = Vec::new();
        for (number, triple) in triples.enumerate() {
            let blame =
                |error: Error| Error::new(error.kind(), format!("in product {number}, {error}"));
            let triple = triple.map_err(blame)?;
            let Some((alpha, product)) = self.product(alpha, triple).map_err(blame)? else {
                continue;
            };
            let is_aligned = product.arrays.iter().all(|array| array.at.addr() % BATCH_ALIGN == 0);
            if is_aligned && triple[0].cols > 0 {
                batch.push(product);
            } else {
                self.target.make([alpha, beta], Call::Gemm(product))?;
            }
        }
        batch.sort_by_key(form);
        batch.chunk_by(|a, b| form(a) == form(b)).try_for_each(|alike| {
            let call = match *alike {
                [only] => Call::Gemm(only),
                _ => Call::GemmBatched(alike.to_vec()),
            };
            self.target.make([alpha, beta], call)
        })
    }

    #[allow(clippy::too_many_arguments, reason = "the routine has them")]
    pub(in crate::blas) fn symm(
        &mut self,
        side: Side,
        triangle: Triangle,
        alpha: Factor,
        a: Matrix,
        b: Matrix,
        beta: Factor,
        c: Matrix,
    ) -> Result<()> {
        same_shape(b, c)?;
        let (side, fill, [m, n]) = (stored_side(side, a, c)?, a.fill(triangle), c.stored().shape());
        if c.is_empty() {
            return Ok(());
        }
        let b = self.ordered_like(b, c)?.array;
        self.target.make([alpha, beta], Call::Symm { side, fill, m, n, a: a.array, b, c: c.array })
    }

    fn update(
        &mut self,
        (kind, triangle): (Update, Triangle),
        [alpha, beta]: [Factor; 2],
        [a, b, c]: [Matrix; 3],
    ) -> Result<()> {
        let (fill, n) = (c.fill(triangle), c.side()?);
        same_shape(a, b)?;
        same_rows(a, c)?;
        if n == 0 {
            return Ok(());
        }
        let (alpha, a, b) = match a.cols {
            0 => self.zeros(n).map(|zeros| (ONE, zeros, zeros))?,
            _ => (alpha, a, self.ordered_like(b, a)?),
        };
        let [a, b] = if c.by_rows { [b, a] } else { [a, b] };
        let (op, k) = (a.op(), a.cols);
        let call = Call::Update { kind, fill, op, n, k, a: a.array, b: b.array, c: c.array };
        self.target.make([alpha, beta], call)
    }

    pub(in crate::blas) fn syrk(
        &mut self,
        triangle: Triangle,
        alpha: Factor,
        a: Matrix,
        beta: Factor,
        c: Matrix,
    ) -> Result<()> {
        self.update((Update::Syrk, triangle), [alpha, beta], [a, a, c])
    }

    pub(in crate::blas) fn syr2k(
        &mut self,
        triangle: Triangle,
        alpha: Factor,
        a: Matrix,
        b: Matrix,
        beta: Factor,
        c: Matrix,
    ) -> Result<()> {
        self.update((Update::Syr2k, triangle), [alpha, beta], [a, b, c])
    }

    pub(in crate::blas) fn syrkx(
        &mut self,
        triangle: Triangle,
        alpha: Factor,
        a: Matrix,
        b: Matrix,
        beta: Factor,
        c: Matrix,
    ) -> Result<()> {
        self.update((Update::Syrkx, triangle), [alpha, beta], [a, b, c])
    }

    #[allow(clippy::too_many_arguments, reason = "the routine has them")]
    pub(in crate::blas) fn trmm(
        &mut self,
        side: Side,
        triangle: Triangle,
        diagonal: Diagonal,
        alpha: Factor,
        a: Matrix,
        b: Matrix,
        c: Matrix,
    ) -> Result<()> {
        same_shape(b, c)?;
        let (side, [m, n]) = (stored_side(side, a, c)?, c.stored().shape());
        if c.is_empty() {
            return Ok(());
        }
        let (a, b) = (stored_triangular(triangle, diagonal, a, c), self.ordered_like(b, c)?.array);
        self.make(alpha, Call::Trmm { side, a, m, n, b, c: c.array })
    }

    pub(in crate::blas) fn trsm(
        &mut self,
        side: Side,
        triangle: Triangle,
        diagonal: Diagonal,
        alpha: Factor,
        a: Matrix,
        b: Matrix,
    ) -> Result<()> {
        let (side, [m, n]) = (stored_side(side, a, b)?, b.stored().shape());
        let a = stored_triangular(triangle, diagonal, a, b);
        self.unless_empty(m.min(n), alpha, Call::Trsm { side, a, m, n, b: b.array })
    }
}
