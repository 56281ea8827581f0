//! The one table that chooses between our kernels and the vendor's. `cargo bench -- gpu` measures both sides.

use super::Executor;
use crate::backend::Kernels;

/// The longest vector that our kernel reduces, or updates with strides, sooner than cuBLAS.
const SHORT_VECTOR: usize = 8192;
/// The most elements that it copies, or updates without strides, in about the time of a launch.
const SHORT_PASS: usize = 1 << 20;
/// The most terms in each sum, and in all of them, for which our matrix-vector product is the sooner.
const SHORT_ROW: usize = 1024;
const FEW_TERMS: usize = 1 << 20;
/// The same in a graph, which pays cuBLAS's cost on the host only once.
const SHORT_RECORDED_ROW: usize = 512;
const FEW_RECORDED_TERMS: usize = 160_000;
/// The largest order at which it is the sooner for a symmetric or Hermitian matrix, which it reads twice.
const SMALL_MIRRORED_ORDER: usize = 2048;
/// About as many of its warps as a card holds. Sharing the rows among more makes it slower.
pub(super) const WARPS_AT_ONCE: usize = 2800;
/// The most that our rank update rewrites sooner.
const SMALL_MATRIX: usize = 1 << 18;
const SMALL_UPDATE_BYTES: usize = 3 << 20;
/// The most multiply-adds in one product for which that holds, and the longest sum in it.
const SMALL_PRODUCT: usize = 256 * 256 * 256;
const SHORT_SUM: usize = 256;
/// In a graph cuBLAS's cost on the host is paid only once, which is most of what we gain on the larger of those.
const SMALL_RECORDED_PRODUCT: usize = 64 * 64 * 64;
/// The largest extent of a batch's members.
pub(super) const TINY_MEMBER: usize = 16;
/// The most right-hand sides for which our kernel has been seen to solve sooner: for each member, or for all together.
const FEW_COLUMNS: usize = 32;
const FEW_COLUMNS_IN_ALL: usize = 1024;
/// The orders at which our LU of the widest type does so much work on padding that it loses, once a batch fills the card.
const PADDED_WIDE_LU: std::ops::RangeInclusive<usize> = 17..=28;
const FULL_BATCH: usize = 2048;
/// The most short transforms that our kernel runs side by side, in the time of one.
const FEW_TRANSFORMS: usize = 128;
/// The longest that it finishes in the time of a launch.
const SHORT_TRANSFORM: usize = 512;

impl Executor {
    fn prefers_ours(&self, measured_faster: bool) -> bool {
        match self.options.kernels {
            Kernels::Fastest => measured_faster,
            Kernels::Ours => true,
            Kernels::Vendor => false,
        }
    }

    pub(super) fn takes_vector(&self, len: usize) -> bool {
        self.prefers_ours(len <= SHORT_VECTOR)
    }

    pub(super) fn takes_copy(&self, len: usize) -> bool {
        self.prefers_ours(len <= SHORT_PASS)
    }

    /// Our gain on a short update is all on the host, so a graph has none of it, and cuBLAS's kernel replays sooner.
    pub(super) fn takes_update(&self, len: usize, is_contiguous: bool) -> bool {
        self.prefers_ours(len <= if is_contiguous { SHORT_PASS } else { SHORT_VECTOR } && !self.is_recording())
    }

    /// For a product with a vector that is `rows` sums of `terms`. cuBLAS lacks the form that `only_conjugates`.
    pub(super) fn takes_rows(&self, rows: usize, terms: usize, only_conjugates: bool) -> bool {
        let (longest, most) = match self.is_recording() && !only_conjugates {
            true => (SHORT_RECORDED_ROW, FEW_RECORDED_TERMS),
            false => (SHORT_ROW, FEW_TERMS),
        };
        // A row takes as long as a whole number of its threads' turns.
        self.prefers_ours(terms <= longest && rows.saturating_mul(terms.next_multiple_of(32)) <= most)
    }

    /// For a product of a symmetric or Hermitian matrix and a vector. cuBLAS is many times slower if it `is_packed`.
    pub(super) fn takes_mirrored(&self, order: usize, is_packed: bool) -> bool {
        self.prefers_ours(order <= SMALL_MIRRORED_ORDER || is_packed)
    }

    /// For an update of `elements` of `size` bytes. cuBLAS is many times slower on a packed triangle, and `is_awkward`
    /// means that or a form that it lacks.
    pub(super) fn takes_rank_update(&self, elements: usize, size: usize, is_awkward: bool) -> bool {
        self.prefers_ours(elements <= SMALL_MATRIX && elements * size <= SMALL_UPDATE_BYTES || is_awkward)
    }

    /// For `batch` products of `[m, n, k]`, whose elements have `size` bytes.
    pub(super) fn takes_product(&self, [m, n, k]: [usize; 3], batch: usize, size: usize) -> bool {
        let most = if self.is_recording() { SMALL_RECORDED_PRODUCT } else { SMALL_PRODUCT };
        // Thin extents are padded to a whole tile, and wider elements take longer.
        let work =
            [m.next_multiple_of(16), n.next_multiple_of(16), k.next_multiple_of(64), batch, (size / 8).max(1).pow(3)];
        let is_small = work.into_iter().fold(1, usize::saturating_mul) <= most && k <= SHORT_SUM;
        self.prefers_ours(is_small || m.max(n).max(k) <= if size <= 8 { TINY_MEMBER } else { TINY_MEMBER / 2 })
    }

    /// For `batch` transforms that fit our kernel. Unless it saves launches, its gain is all on the host.
    pub(super) fn takes_transform(&self, len: usize, batch: usize, saves_launches: bool) -> bool {
        self.prefers_ours(batch <= FEW_TRANSFORMS && (saves_launches || len <= SHORT_TRANSFORM && !self.is_recording()))
    }

    /// For `batch` square, column-major LUs that fit our kernels, whose elements have `size` bytes.
    pub(super) fn takes_lu(&self, order: usize, batch: usize, size: usize) -> bool {
        self.prefers_ours(size <= 8 || batch < FULL_BATCH || !PADDED_WIDE_LU.contains(&order))
    }

    /// For `batch` matrices that fit our kernels: to factor them, or to solve for `columns` right-hand sides each.
    pub(super) fn takes_system(&self, columns: usize, batch: usize) -> bool {
        self.prefers_ours(columns <= FEW_COLUMNS || columns.saturating_mul(batch) <= FEW_COLUMNS_IN_ALL)
    }
}
