//! The schedule that LU, Cholesky and QR share.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use crate::cpu::Field;

/// The most columns in a panel.
pub(super) const WIDEST: usize = 128;

/// A right-looking factorisation. Each panel and each block reaches from the panel's first row to the last row.
pub(super) trait Steps<T>: Sync {
    /// What a panel's updates need besides the panel.
    type Factors: Send + Sync;

    fn factor(&self, panel: MatMut<'_, T>) -> Self::Factors;

    /// Updates `block`, which starts `offset` columns after the panel does.
    fn update(&self, factors: &Self::Factors, panel: MatRef<'_, T>, offset: usize, block: MatMut<'_, T>);
}

/// Calls `visit` on blocks of about `width` columns, each with the index of its first.
pub(super) fn in_blocks<T: Field>(
    (start, a): (usize, MatMut<'_, T>),
    width: usize,
    threads: Par,
    visit: &(dyn Fn(usize, MatMut<'_, T>) + Sync),
) {
    if threads == Par::Seq || a.ncols() <= width {
        return visit(start, a);
    }
    let half = a.ncols().div_ceil(width) / 2 * width;
    let (left, right) = a.split_at_col_mut(half);
    rayon::join(
        || in_blocks((start, left), width, threads, visit),
        || in_blocks((start + half, right), width, threads, visit),
    );
}

/// The width of the panels. They are factored by one thread, so the more threads wait, the narrower they should be.
pub(super) fn panel_width(columns: usize, threads: Par) -> usize {
    if columns >= 256 * threads.degree() { WIDEST } else { WIDEST / 2 }
}

/// Factors `a`, and gives `keep` each panel's place and factors until it returns false.
///
/// The next panel is updated first, and factored while the other threads update the rest.
pub(super) fn sweep<T: Field, S: Steps<T>>(
    steps: &S,
    mut a: MatMut<'_, T>,
    threads: Par,
    mut keep: impl FnMut(usize, &S::Factors) -> bool,
) {
    let (depth, width) = (a.nrows().min(a.ncols()), panel_width(a.ncols(), threads));
    let mut factors = steps.factor(a.rb_mut().subcols_mut(0, width.min(depth)));
    for start in (0..depth).step_by(width) {
        let (own, next) = (width.min(depth - start), width.min(depth.saturating_sub(start + width)));
        if !keep(start, &factors) || start + own == a.ncols() {
            return;
        }
        let (panel, rest) = a.rb_mut().get_mut(start.., start..).split_at_col_mut(own);
        let (panel, (mut ahead, rest)) = (panel.rb(), rest.split_at_col_mut(next));
        let update = |offset: usize, block: MatMut<'_, T>| steps.update(&factors, panel, offset, block);
        let look_ahead = || {
            (next > 0).then(|| {
                in_blocks((own, ahead.rb_mut()), width / 2, threads, &update);
                steps.factor(ahead.get_mut(own.., ..))
            })
        };
        let share = (rest.ncols() / (2 * threads.degree())).next_multiple_of(12).clamp(48, 192);
        let others = || in_blocks((own + next, rest), share, threads, &update);
        let (following, ()) =
            if threads == Par::Seq { (look_ahead(), others()) } else { rayon::join(look_ahead, others) };
        let Some(following) = following else { return };
        factors = following;
    }
}
