//! Conversions with ndarray's and faer's host matrices.

use crate::error::Result;
use crate::op::Layout;
use crate::runtime::Queue;
use crate::scalar::Element;
use crate::view::{MappedMatrix, MappedMatrixMut, Matrix, MatrixRef};

impl<T: Element> Matrix<T> {
    /// Uploads a host matrix that is not one contiguous run.
    fn gather(queue: &Queue, [rows, cols]: [usize; 2], element: impl Fn(usize, usize) -> T) -> Result<Self> {
        // A broadcast view can be far larger than any memory, which this finds out first.
        let mut matrix = Self::zeros(queue, [rows, cols])?;
        let values: Vec<T> = (0..rows * cols).map(|at| element(at % rows, at / rows)).collect();
        matrix.copy_from_col_major(queue, &values)?;
        Ok(matrix)
    }
}

#[cfg(feature = "ndarray")]
mod with_ndarray {
    use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView2, ArrayViewMut2, Ix2, ShapeBuilder, StrideShape};

    use super::*;
    use crate::error::Error;
    use crate::runtime::Buffer;
    use crate::view::VectorRef;

    impl<T: Element> Buffer<T> {
        /// A copy of an ndarray vector with any stride.
        ///
        /// # Errors
        ///
        /// If memory runs out.
        pub fn from_ndarray(queue: &Queue, x: &ArrayRef1<T>) -> Result<Self> {
            match x.as_slice() {
                Some(values) => Self::from_slice(queue, values),
                None => Matrix::gather(queue, [x.len(), 1], |i, _| x[i]).map(Matrix::into_buffer),
            }
        }
    }

    impl<T: Element> VectorRef<'_, T> {
        /// Waits for the elements, and returns them as an ndarray vector.
        ///
        /// # Errors
        ///
        /// As for [`to_vec`](Self::to_vec).
        pub fn to_ndarray(&self, queue: &Queue) -> Result<Array1<T>> {
            self.to_vec(queue).map(Array1::from)
        }
    }

    impl<T: Element> Matrix<T> {
        /// A copy of an ndarray matrix with any strides. A contiguous one keeps its layout.
        ///
        /// ```
        /// use syclone::{Device, Matrix, Queue};
        ///
        /// let queue = Queue::new(&Device::preferred()?)?;
        /// let host = ndarray::array![[1.0, 2.0], [3.0, 4.0]];
        /// assert_eq!(Matrix::from_ndarray(&queue, &host)?.t().to_ndarray(&queue)?, host.t());
        /// # Ok::<(), syclone::Error>(())
        /// ```
        ///
        /// # Errors
        ///
        /// If memory runs out.
        pub fn from_ndarray(queue: &Queue, a: &ArrayRef2<T>) -> Result<Self> {
            match (a.as_slice(), a.t().to_slice()) {
                (Some(rows), _) => Self::from_row_major(queue, a.dim().into(), rows),
                (_, Some(columns)) => Self::from_col_major(queue, a.dim().into(), columns),
                _ => Self::gather(queue, a.dim().into(), |i, j| a[(i, j)]),
            }
        }
    }

    fn shape(shape: [usize; 2], layout: Layout) -> StrideShape<Ix2> {
        shape.set_f(layout == Layout::ColMajor).into()
    }

    impl<T: Element> MatrixRef<'_, T> {
        /// Waits for the elements, and returns them as an ndarray matrix in the same layout.
        ///
        /// # Errors
        ///
        /// As for [`to_row_major_vec`](Self::to_row_major_vec).
        pub fn to_ndarray(&self, queue: &Queue) -> Result<Array2<T>> {
            let lines = if self.layout() == Layout::ColMajor { self.t() } else { *self };
            Array2::from_shape_vec(shape(self.shape(), self.layout()), lines.to_row_major_vec(queue)?)
                .map_err(Error::external)
        }
    }

    impl<T: Element> MappedMatrix<'_, T> {
        /// The elements as an ndarray view, without a copy.
        pub fn as_ndarray(&self) -> ArrayView2<'_, T> {
            ArrayView2::from_shape(shape(self.shape(), self.layout()), self).expect("an owned matrix is packed")
        }
    }

    impl<T: Element> MappedMatrixMut<'_, T> {
        /// The elements as a mutable ndarray view, without a copy.
        pub fn as_ndarray_mut(&mut self) -> ArrayViewMut2<'_, T> {
            ArrayViewMut2::from_shape(shape(self.shape(), self.layout()), self).expect("an owned matrix is packed")
        }
    }
}

#[cfg(feature = "faer")]
mod with_faer {
    use faer::{Mat, MatMut, MatRef};

    use super::*;

    impl<T: Element> Matrix<T> {
        /// A column-major copy of a faer matrix with any strides.
        ///
        /// ```
        /// use syclone::{Device, Matrix, Queue};
        ///
        /// let queue = Queue::new(&Device::preferred()?)?;
        /// let host = faer::mat![[1.0, 2.0], [3.0, 4.0]];
        /// assert_eq!(Matrix::from_faer(&queue, host.as_ref())?.t().to_faer(&queue)?, host.transpose());
        /// # Ok::<(), syclone::Error>(())
        /// ```
        ///
        /// # Errors
        ///
        /// If memory runs out.
        pub fn from_faer(queue: &Queue, a: MatRef<'_, T>) -> Result<Self> {
            // faer pads its columns, so its matrices are seldom one run.
            Self::gather(queue, a.shape().into(), |i, j| a[(i, j)])
        }
    }

    impl<T: Element> MatrixRef<'_, T> {
        /// Waits for the elements, and returns them as a faer matrix.
        ///
        /// # Errors
        ///
        /// As for [`to_col_major_vec`](Self::to_col_major_vec).
        pub fn to_faer(&self, queue: &Queue) -> Result<Mat<T>> {
            let values = self.to_col_major_vec(queue)?;
            Ok(MatRef::from_column_major_slice(&values, self.rows(), self.cols()).cloned())
        }
    }

    impl<T: Element> MappedMatrix<'_, T> {
        /// The elements as a faer view, without a copy.
        pub fn as_faer(&self) -> MatRef<'_, T> {
            let [rows, cols] = self.shape();
            match self.layout() {
                Layout::ColMajor => MatRef::from_column_major_slice(self, rows, cols),
                Layout::RowMajor => MatRef::from_row_major_slice(self, rows, cols),
            }
        }
    }

    impl<T: Element> MappedMatrixMut<'_, T> {
        /// The elements as a mutable faer view, without a copy.
        pub fn as_faer_mut(&mut self) -> MatMut<'_, T> {
            let [rows, cols] = self.shape();
            match self.layout() {
                Layout::ColMajor => MatMut::from_column_major_slice_mut(self, rows, cols),
                Layout::RowMajor => MatMut::from_row_major_slice_mut(self, rows, cols),
            }
        }
    }
}
