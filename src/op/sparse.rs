//! Products and solves with a sparse matrix. Transposes and symmetry have been spelled out before this.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::vm::{Array, split_coef};
use super::{Coef, Layout, Ptr, Region, Uplo};
use crate::kernels::sparse::Product;
use crate::scalar::{DType, Scalar};

/// Compressed rows, counted from 0. The columns of each row are in range and strictly ascending.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Csr {
    pub rows: usize,
    pub cols: usize,
    pub entries: usize,
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only CUDA chooses a kernel by shape"))]
    pub longest_row: usize,
    /// Whether most rows are the row before, moved one column on.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only CUDA chooses a kernel by shape"))]
    pub is_stencil: bool,
    /// `I32` or `I64`.
    pub index: DType,
    pub offsets: Ptr,
    pub columns: Ptr,
    pub values: Ptr,
}

/// What a back end learns at its first solve with a matrix. It drops after the last solve is over.
#[derive(Default)]
pub(crate) struct Analysis(
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only cuSPARSE analyses"))]
    pub  Mutex<Option<Box<dyn Any + Send>>>,
);

impl fmt::Debug for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Analysis")
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Routine {
    /// `y = alpha a x + beta y`
    Product,
    /// `y = alpha a⁻¹ x` for one column, where `a` holds only this triangle and has no zero on its diagonal.
    Solve(Uplo, #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only cuSPARSE analyses"))] Arc<Analysis>),
}

#[derive(Clone, Debug)]
pub(crate) struct Op {
    pub routine: Routine,
    /// `alpha` and `beta`.
    pub factors: [Coef; 2],
    pub a: Csr,
    pub x: Array,
    pub y: Array,
    /// Of `x` and of `y`.
    pub columns: usize,
}

impl Op {
    /// Whether `y` starts where older versions of cuSPARSE need it to.
    pub fn has_aligned_output(&self, regions: &[Region]) -> bool {
        self.y.first.address(regions).is_multiple_of(16)
    }

    pub fn is_empty(&self) -> bool {
        self.a.rows == 0 || self.columns == 0
    }

    /// The layout that `x` and `y` share, if they do and `x` is not conjugated. A single column must be contiguous.
    pub fn dense_layout(&self) -> Option<Layout> {
        // An extent of 1 has a stride of 0.
        let along = |axis: usize| [self.x, self.y].iter().all(|array| matches!(array.strides[axis], 0 | 1));
        let by_rows = || (self.columns > 1 && along(1)).then_some(Layout::RowMajor);
        along(0).then_some(Layout::ColMajor).or_else(by_rows).filter(|_| !self.x.conj)
    }

    pub fn kernel<T: Scalar, I>(&self, regions: &[Region]) -> Product<T, I> {
        let factors = self.factors.map(|factor| split_coef::<T>(factor, regions));
        Product {
            y: self.y.first.pointer(regions),
            x: self.x.first.pointer(regions),
            offsets: self.a.offsets.pointer(regions),
            columns: self.a.columns.pointer(regions),
            values: self.a.values.pointer(regions),
            factors_at: factors.map(|factor| factor.0),
            factors: factors.map(|factor| factor.1),
            strides: [self.y, self.x].map(|array| [array.strides[0], array.strides[1]]),
            rows: self.a.rows,
            cols: self.columns,
            conjugate_x: self.x.conj,
        }
    }
}
