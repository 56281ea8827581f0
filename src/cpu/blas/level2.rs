//! Products and updates of a matrix and vectors, a few stored columns at a time, for every storage and structure.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use num_complex::Complex;
use pulp::Simd;

use super::panel::{NarrowBand, Panel, Stored, WIDTH};
use crate::cpu::simd::{add_scaled, sweep, with_simd};
use crate::cpu::team::{each_piece, each_share, is_worth_sharing, part, shares_for, warm_shares_for};
use crate::cpu::threads::Shared;
use crate::cpu::{Field, HostMemory};
use crate::kernels::lanes::each_lane;
use crate::op::blas::{Shaped, Structure};
use crate::op::{Matrix, Uplo, Vector};

/// The elements of `x` side by side, conjugated on request. They are copied only if they have to be.
fn gather<'a, T: Field>(memory: HostMemory<'a>, x: &Vector, conj: bool) -> Cow<'a, [T]> {
    match x.inc == 1 && !conj {
        true => memory.slice(x.at, x.len).into(),
        false => memory.vector::<T>(x).iter().map(|x| x.conjugate_if(conj)).collect(),
    }
}

/// Lets `update` work on `x` as a slice, conjugated on request on the way in and on the way out.
fn update_gathered<T: Field>(memory: HostMemory<'_>, x: &Vector, conj: bool, update: impl FnOnce(&mut [T])) {
    if x.inc == 1 && !conj {
        return update(memory.slice_mut(x.at, x.len));
    }
    let mut values = gather::<T>(memory, x, conj).into_owned();
    update(&mut values);
    memory.vector_mut(x).iter_mut().zip(values).for_each(|(x, value)| *x = value.conjugate_if(conj));
}

/// Lends `len` elements of any value, from memory that this thread keeps for its next call.
fn with_scratch<T: Field>(len: usize, use_it: impl FnOnce(&mut [T])) {
    thread_local!(static KEPT: Cell<Vec<Complex<f64>>> = const { Cell::new(Vec::new()) });
    let mut kept = KEPT.try_with(Cell::take).unwrap_or_default();
    kept.resize(kept.len().max((len * size_of::<T>()).div_ceil(size_of::<Complex<f64>>())), Complex::ZERO);
    use_it(&mut bytemuck::cast_slice_mut(&mut kept)[..len]);
    _ = KEPT.try_with(|place| place.set(kept));
}

/// `alpha a x`, where `a` has the stored elements where they are, or mirrored in the diagonal, or both.
struct Product<'a, T> {
    a: Stored<'a>,
    transposed: bool,
    alpha: T,
    x: &'a [T],
}

impl<T: Field> Product<'_, T> {
    #[inline(always)]
    fn factors<const C: usize, const ADD: bool>(&self, first: usize) -> [T; C] {
        each_lane(
            #[inline(always)]
            |c| if ADD { self.alpha * self.x[first + c] } else { T::zero() },
        )
    }

    /// Adds the terms of `C` stored columns to `y`: those in place with `ADD`, and the mirrored ones with `DOT`.
    #[inline(always)]
    fn add_panel<S: Simd, const C: usize, const ADD: bool, const DOT: bool>(&self, simd: S, first: usize, y: &mut [T]) {
        let (panel, x, hermitian) = (Panel::<T, C>::new(&self.a, first), self.x, self.a.structure.is_hermitian());
        let conj = T::IS_COMPLEX && hermitian;
        let factors = self.factors::<C, ADD>(first);
        let mut dots = panel.body::<S, ADD, DOT>(simd, factors, y, x, conj);
        for (c, dot) in dots.iter_mut().enumerate() {
            let j = first + c;
            panel.edges(
                c,
                #[inline(always)]
                |i, a| {
                    if ADD {
                        y[i] += factors[c] * a;
                    }
                    if DOT {
                        *dot += a.conjugate_if(conj) * x[i];
                    }
                },
            );
            match self.a.structure {
                Structure::General if !DOT => continue,
                Structure::General => {}
                _ if self.a.has_unit_diagonal() => *dot += x[j],
                _ => *dot += if conj { x[j].scaled(panel.diagonal(c).real()) } else { panel.diagonal(c) * x[j] },
            }
            y[j] += self.alpha * *dot;
        }
    }

    /// As [`add_panel`](Self::add_panel), for a general matrix that stores all its elements.
    #[inline(always)]
    fn add_whole<S: Simd, const C: usize, const ADD: bool, const DOT: bool>(&self, simd: S, first: usize, y: &mut [T]) {
        let columns = self.a.whole_columns::<T, C>(first);
        let dots = sweep::<T, S, C, ADD, DOT>(simd, columns, self.factors::<C, ADD>(first), y, self.x, false);
        if DOT {
            y[first..first + C].iter_mut().zip(dots).for_each(|(y, dot)| *y += self.alpha * dot);
        }
    }

    #[inline(always)]
    fn add_panels<S: Simd, const ADD: bool, const DOT: bool>(&self, simd: S, mut columns: Range<usize>, y: &mut [T]) {
        macro_rules! in_panels {
            ($add:ident) => {{
                while columns.len() >= WIDTH {
                    self.$add::<S, WIDTH, ADD, DOT>(simd, columns.start, y);
                    columns.start += WIDTH;
                }
                for j in columns {
                    self.$add::<S, 1, ADD, DOT>(simd, j, y);
                }
            }};
        }
        if ADD != DOT && self.a.is_whole() { in_panels!(add_whole) } else { in_panels!(add_panel) }
    }

    fn add_columns(&self, columns: Range<usize>, y: &mut [T]) {
        with_simd!(simd => match self.a.structure {
            Structure::Symmetric(_) | Structure::Hermitian(_) => self.add_panels::<_, true, true>(simd, columns, y),
            _ if self.transposed => self.add_panels::<_, false, true>(simd, columns, y),
            _ => self.add_panels::<_, true, false>(simd, columns, y),
        })
    }

    /// The elements of `y` to which these columns add.
    fn reach(&self, columns: Range<usize>) -> Range<usize> {
        match columns.is_empty() || self.transposed {
            true => columns,
            false => self.a.columns.held(columns.start).start..self.a.columns.held(columns.end - 1).end,
        }
    }

    /// Adds the product to `y`, by way of a sum in `partials` for each of `shares` parts of the columns.
    ///
    /// The rounding depends on the parts, so they are the same whether or not other threads help.
    fn add_in_shares(&self, shares: usize, partials: &mut [T], y: &mut [T]) {
        let (len, threads) = (y.len(), if is_worth_sharing(self.a.work()) { shares } else { 1 });
        assert!(partials.len() == shares * len);
        // SAFETY: they are raw pointers.
        let pointers = unsafe { Shared::new([partials.as_mut_ptr(), y.as_mut_ptr()]) };
        each_share(threads, &|thread| {
            for share in (thread..shares).step_by(threads) {
                // SAFETY: the partial sum is in bounds, and no other thread has it.
                let partial = unsafe { std::slice::from_raw_parts_mut(pointers.get()[0].add(share * len), len) };
                partial[self.reach(self.a.share(share, shares))].fill(T::zero());
                self.add_columns(self.a.share(share, shares), partial);
            }
        });
        let partials = &*partials;
        // Each thread has to fetch what it adds from the others' caches, so even a few kilobytes are worth sharing.
        each_piece(0, threads.min(size_of_val(partials).div_ceil(8 << 10)), |piece, pieces| {
            let rows = part(len, piece, pieces);
            // SAFETY: the rows are in bounds, and no other piece has them.
            let y = unsafe { std::slice::from_raw_parts_mut(pointers.get()[1].add(rows.start), rows.len()) };
            for (share, partial) in partials.chunks(len).enumerate() {
                let reach = self.reach(self.a.share(share, shares));
                let both = reach.start.max(rows.start)..reach.end.min(rows.end);
                if !both.is_empty() {
                    y[both.start - rows.start..].iter_mut().zip(&partial[both]).for_each(|(y, &term)| *y += term);
                }
            }
        });
    }

    /// Adds the product with a general matrix to `y`, each piece of which one thread makes from a block of it.
    fn add_in_pieces(&self, shares: usize, y: &mut [T]) {
        // SAFETY: it is a raw pointer.
        let (len, first) = (y.len(), unsafe { Shared::new(y.as_mut_ptr()) });
        // Short pieces of columns would defeat the prefetcher, so those are cut no further than they have to be.
        each_piece(if self.transposed { self.a.len() } else { 0 }, shares, |piece, pieces| {
            let own = part(len, piece, pieces);
            let Some((a, inputs)) = self.a.block(own.clone(), self.transposed) else { return };
            // SAFETY: the elements are in bounds, and no other piece has them.
            let y = unsafe { std::slice::from_raw_parts_mut(first.get().add(own.start), own.len()) };
            Product { a, x: &self.x[inputs], ..*self }.add_columns(0..a.columns.cols, y);
        });
    }
}

/// How many of `shares` can have a partial sum of `len` elements, in less memory than half of the matrix takes.
fn summing_shares(a: &Stored<'_>, shares: usize, len: usize) -> usize {
    if shares == 1 { 1 } else { shares.min(a.len() / (2 * len.max(1))).max(1) }
}

// A conjugated matrix is handled by conjugating everything else instead.

pub(super) fn mv<T: Field>(memory: HostMemory<'_>, alpha: T, a: Shaped, x: &Vector, beta: T, y: &Vector) {
    let (a, transposed) = a.stored();
    let (conj, a) = (a.matrix.conj, Stored::new(memory, &a));
    let (alpha, beta, x) = (alpha.conjugate_if(conj), beta.conjugate_if(conj), gather::<T>(memory, x, conj));
    let product = Product { a, transposed, alpha, x: &x };
    update_gathered::<T>(memory, y, conj, |y| {
        if !beta.is_one() {
            y.iter_mut().for_each(|y| *y = if beta.is_zero() { beta } else { beta * *y });
        }
        let shares = warm_shares_for::<T>(a.work());
        let summing = summing_shares(&a, shares, y.len());
        let splits_output =
            if transposed { a.structure == Structure::General } else { a.is_whole() && summing < shares };
        match summing {
            _ if alpha.is_zero() => {}
            _ if shares > 1 && splits_output => product.add_in_pieces(shares_for::<T>(a.work()), y),
            1 => product.add_columns(0..a.columns.cols, y),
            shares => with_scratch(shares * y.len(), |partials| product.add_in_shares(shares, partials, y)),
        }
    });
}

/// A product with a triangle or with its inverse, in place.
struct Substitution<'a> {
    a: Stored<'a>,
    solve: bool,
    ascending: bool,
}

impl Substitution<'_> {
    #[inline(always)]
    fn on_diagonal<T: Field>(&self, x: T, diagonal: T) -> T {
        match (self.a.has_unit_diagonal(), self.solve) {
            (true, _) => x,
            (false, true) => x.over(diagonal),
            (false, false) => x * diagonal,
        }
    }

    /// An element at a time. A vector load of elements that have just been stored one by one would have to wait.
    #[inline(always)]
    fn run_by_rows<T: Field>(&self, band: &NarrowBand<'_, T>, x: &mut [T]) {
        let len = x.len();
        for done in 0..len {
            let i = if self.ascending { done } else { len - 1 - done };
            let (sum, diagonal) = band.row(i, x);
            x[i] = if self.solve {
                self.on_diagonal(x[i] - sum, diagonal)
            } else {
                self.on_diagonal(x[i], diagonal) + sum
            };
        }
    }

    #[inline(always)]
    fn panel<T: Field, S: Simd, const C: usize, const TRANSPOSED: bool>(&self, simd: S, first: usize, x: &mut [T]) {
        let (panel, mut terms) = (Panel::<T, C>::new(&self.a, first), [T::zero(); C]);
        if TRANSPOSED {
            terms = panel.body::<S, false, true>(simd, terms, &mut [], x, false);
        }
        macro_rules! steps {
            ($columns:expr) => {
                for c in $columns {
                    let on_diagonal = |x: T| self.on_diagonal(x, panel.diagonal(c));
                    let old = x[first + c];
                    if TRANSPOSED {
                        panel.edges(
                            c,
                            #[inline(always)]
                            |i, a| terms[c] += a * x[i],
                        );
                        x[first + c] =
                            if self.solve { on_diagonal(old - terms[c]) } else { on_diagonal(old) + terms[c] };
                    } else {
                        x[first + c] = on_diagonal(old);
                        terms[c] = if self.solve { -x[first + c] } else { old };
                        panel.edges(
                            c,
                            #[inline(always)]
                            |i, a| x[i] += terms[c] * a,
                        );
                    }
                }
            };
        }
        if self.ascending {
            steps!(0..C)
        } else {
            steps!((0..C).rev())
        }
        if !TRANSPOSED {
            panel.body::<S, true, false>(simd, terms, x, &[], false);
        }
    }

    #[inline(always)]
    fn run<T: Field, S: Simd, const TRANSPOSED: bool>(&self, simd: S, x: &mut [T]) {
        let (len, whole) = (x.len(), x.len() - x.len() % WIDTH);
        let first = |done: usize, width: usize| if self.ascending { done } else { len - done - width };
        for done in (0..whole).step_by(WIDTH) {
            self.panel::<T, S, WIDTH, TRANSPOSED>(simd, first(done, WIDTH), x);
        }
        for done in whole..len {
            self.panel::<T, S, 1, TRANSPOSED>(simd, first(done, 1), x);
        }
    }
}

pub(super) fn triangular<T: Field>(memory: HostMemory<'_>, solve: bool, a: Shaped, x: &Vector) {
    let (a, transposed) = a.stored();
    let (conj, a) = (a.matrix.conj, Stored::new(memory, &a));
    // The threads work on panels, which take a narrow band about four times as long as its rows take one thread.
    let least_shares = if a.narrow_band::<T>(transposed).is_some() { 5 } else { 2 };
    let shares = if solve { 1 } else { summing_shares(&a, warm_shares_for::<T>(a.len()), x.len) };
    update_gathered::<T>(memory, x, conj, |x| match shares {
        shares if shares < least_shares => {
            // Each step must see only elements that are still inputs, or in a solve only those that are finished.
            let steps =
                Substitution { a, solve, ascending: (a.structure.uplo() == Some(Uplo::Upper)) ^ transposed ^ solve };
            with_simd!(simd => match a.narrow_band(transposed) {
                Some(band) => steps.run_by_rows(&band, x),
                None if transposed => steps.run::<T, _, true>(simd, x),
                None => steps.run::<T, _, false>(simd, x),
            })
        }
        shares => with_scratch((shares + 1) * x.len(), |scratch| {
            let (old, partials) = scratch.split_at_mut(x.len());
            old.copy_from_slice(x);
            x.fill(T::zero());
            Product { a, transposed, alpha: T::one(), x: old }.add_in_shares(shares, partials, x);
        }),
    });
}

/// Adds to each stored column `j` the multiples of `vectors` that `factors(j)` gives.
fn update_columns<T: Field, const TERMS: usize>(
    memory: HostMemory<'_>,
    a: &Shaped,
    vectors: [&[T]; TERMS],
    factors: impl Fn(usize) -> [T; TERMS] + Sync,
) {
    let a = Stored::new(memory, a);
    each_piece(a.len(), shares_for::<T>(a.work()), |piece, pieces| {
        with_simd!(simd => for j in a.share(piece, pieces) {
            let (rows, values) = a.column_mut::<T>(j);
            add_scaled(simd, factors(j), each_lane(|term| &vectors[term][rows.clone()]), values);
            if T::IS_COMPLEX && a.structure.is_hermitian() {
                values[j - rows.start] = T::of_real(values[j - rows.start].real());
            }
        })
    });
}

pub(super) fn rank1<T: Field>(memory: HostMemory<'_>, alpha: T, vectors: [Vector; 2], conj: [bool; 2], a: Matrix) {
    let (a, transposed) = Shaped::full(a, Structure::General).stored();
    let [x, y] =
        (if transposed { [1, 0] } else { [0, 1] }).map(|which| gather::<T>(memory, &vectors[which], conj[which]));
    if !alpha.is_zero() {
        update_columns(memory, &a, [&x], |j| [alpha * y[j]]);
    }
}

pub(super) fn symmetric_rank<T: Field>(memory: HostMemory<'_>, alpha: T, x: &Vector, y: Option<&Vector>, a: Shaped) {
    let a = a.stored().0;
    let (conj, mirror) = (a.matrix.conj, |value: T| value.conjugate_if(a.structure.is_hermitian()));
    let (alpha, x) = (alpha.conjugate_if(conj), gather::<T>(memory, x, conj));
    match y.map(|y| gather::<T>(memory, y, conj)) {
        _ if alpha.is_zero() => {}
        Some(y) => update_columns(memory, &a, [&x, &y], |j| [alpha * mirror(y[j]), mirror(alpha * x[j])]),
        None => update_columns(memory, &a, [&x], |j| [alpha * mirror(x[j])]),
    }
}
