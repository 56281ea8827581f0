//! Sparse matrices, and the views of them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::compressed::{Compressed, Index, Rows, check_range, position};
use crate::error::{Result, ensure, error};
use crate::lower::Call;
use crate::op::blas::Structure;
use crate::op::sparse::{Analysis, Csr};
use crate::op::{Diag, Uplo};
use crate::runtime::{Allocation, Buffer, Device, Queue};
use crate::scalar::Scalar;

/// Canonical compressed rows on a device.
pub(super) struct Stored<T, I> {
    shape: [usize; 2],
    offsets: Buffer<I>,
    columns: Buffer<I>,
    values: Buffer<T>,
    longest_row: usize,
    is_stencil: bool,
    zero_pivot: Option<usize>,
    analysis: Arc<Analysis>,
    /// Each solve writes this, which orders the uses of the analysis and keeps it until the last is over.
    solves: Arc<Allocation>,
}

impl<T: Scalar, I: Index> Stored<T, I> {
    fn upload(queue: &Queue, shape: [usize; 2], rows: Rows<'_, T, I>) -> Result<Self> {
        let analysis = Arc::<Analysis>::default();
        Ok(Self {
            shape,
            offsets: Buffer::from_slice(queue, rows.offsets)?,
            columns: Buffer::from_slice(queue, rows.columns)?,
            values: Buffer::from_slice(queue, rows.values)?,
            longest_row: rows.spans().map(|span| span.len()).max().unwrap_or(0),
            is_stencil: rows.is_stencil(),
            zero_pivot: rows.first_zero_pivot(),
            solves: Arc::new(Allocation::keeping(queue.session().clone(), Box::new(analysis.clone()))),
            analysis,
        })
    }

    fn download(&self, queue: &Queue) -> Result<Compressed<T, I>> {
        Ok(Compressed {
            offsets: self.offsets.to_vec(queue)?,
            columns: self.columns.to_vec(queue)?,
            values: self.values.to_vec(queue)?,
        })
    }

    pub fn bind<'a>(&'a self, call: &mut Call<'a>) -> Csr {
        let [offsets, columns] = [&self.offsets, &self.columns].map(|indices| indices.view().bind(call).at);
        let ([rows, cols], values) = (self.shape, self.values.view().bind(call));
        Csr {
            rows,
            cols,
            entries: values.len,
            longest_row: self.longest_row,
            is_stencil: self.is_stencil,
            index: I::DTYPE,
            offsets,
            columns,
            values: values.at,
        }
    }

    pub fn bind_analysis<'a>(&'a self, call: &mut Call<'a>) -> Result<Arc<Analysis>> {
        if let Some(pivot) = self.zero_pivot {
            return Err(error!(Singular, "the matrix is singular: pivot {pivot} (counting from 0) is zero")
                .at_pivot(Some(pivot), None));
        }
        // This write has only a shared borrow.
        self.solves.mark_aliased();
        call.bind(&self.solves, 0..0, true);
        Ok(self.analysis.clone())
    }
}

/// A sparse matrix on one device, with `i32` or `i64` indices that count from 0.
///
/// Its structure is checked when it is made, and neither that nor its values can change afterwards. Whichever format
/// it is made from, it is kept as sorted compressed rows.
pub struct SparseMatrix<T, I = i32> {
    stored: Stored<T, I>,
    /// By [`SparseRef::key`].
    views: [OnceLock<Box<Stored<T, I>>>; 36],
}

impl<T: Scalar, I: Index> SparseMatrix<T, I> {
    fn new(queue: &Queue, shape: [usize; 2], rows: Rows<'_, T, I>) -> Result<Self> {
        Ok(Self { stored: Stored::upload(queue, shape, rows)?, views: std::array::from_fn(|_| OnceLock::new()) })
    }

    /// A matrix of `[rows, cols]` whose row `i` has the entries from `offsets[i]` up to `offsets[i + 1]`.
    ///
    /// A row's columns may come in any order, and entries at the same place are added.
    ///
    /// # Errors
    ///
    /// If the lengths disagree, the offsets do not rise from 0 to the number of entries, a column is out of range,
    /// memory runs out, or a graph is being recorded.
    #[doc(alias = "csr")]
    pub fn from_csr(queue: &Queue, shape: [usize; 2], offsets: &[I], columns: &[I], values: &[T]) -> Result<Self> {
        let make = || match Rows::checked(shape, offsets, columns, values)? {
            rows if rows.is_canonical() => Self::new(queue, shape, rows),
            rows => Self::new(queue, shape, Compressed::new(shape, rows.entries())?.rows()),
        };
        make().map_err(|error| error.renamed("SparseMatrix::from_csr"))
    }

    /// A matrix of `[rows, cols]` from triplets in any order. Entries at the same place are added.
    ///
    /// # Errors
    ///
    /// If the lengths differ, an index is out of range, memory runs out, or a graph is being recorded.
    #[doc(alias = "coo", alias = "triplets")]
    pub fn from_coo(queue: &Queue, shape: [usize; 2], rows: &[I], columns: &[I], values: &[T]) -> Result<Self> {
        let make = || {
            let (i, j, v) = (rows.len(), columns.len(), values.len());
            ensure!(i == v && j == v, "there are {i} rows, {j} columns and {v} values, but they must be equal");
            check_range("rows", rows, shape[0]).and(check_range("columns", columns, shape[1]))?;
            let entries = (0..v).map(|at| (position(rows[at]), position(columns[at]), values[at]));
            Self::new(queue, shape, Compressed::new(shape, entries)?.rows())
        };
        make().map_err(|error| error.renamed("SparseMatrix::from_coo"))
    }

    /// Waits, and gives the offsets, the columns and the values of the sorted compressed rows.
    ///
    /// # Errors
    ///
    /// As for [`Buffer::to_vec`].
    pub fn to_csr(&self, queue: &Queue) -> Result<(Vec<I>, Vec<I>, Vec<T>)> {
        self.stored.download(queue).map(|Compressed { offsets, columns, values }| (offsets, columns, values))
    }

    /// `[rows, cols]`.
    pub fn shape(&self) -> [usize; 2] {
        self.stored.shape
    }

    /// The number of entries that are stored.
    pub fn nnz(&self) -> usize {
        self.stored.values.len()
    }

    /// The device that the matrix belongs to.
    pub fn device(&self) -> &Device {
        self.stored.values.device()
    }

    /// All of it, as a view.
    pub fn view(&self) -> SparseRef<'_, T, I> {
        self.with(Structure::General)
    }

    fn with(&self, structure: Structure) -> SparseRef<'_, T, I> {
        SparseRef { matrix: self, structure, transposed: false, conj: false }
    }

    /// The transpose.
    pub fn t(&self) -> SparseRef<'_, T, I> {
        self.view().t()
    }

    /// The conjugate transpose.
    pub fn adjoint(&self) -> SparseRef<'_, T, I> {
        self.view().adjoint()
    }

    /// The symmetric matrix that has this triangle. Entries outside it are ignored. Only a square one can be used.
    pub fn symmetric(&self, uplo: Uplo) -> SparseRef<'_, T, I> {
        self.with(Structure::Symmetric(uplo))
    }

    /// As [`symmetric`](Self::symmetric), for a Hermitian matrix. The diagonal's imaginary parts are ignored.
    pub fn hermitian(&self, uplo: Uplo) -> SparseRef<'_, T, I> {
        self.with(Structure::hermitian(T::DTYPE, uplo))
    }

    /// This triangle alone. Only a square one can be used.
    pub fn triangular(&self, uplo: Uplo, diag: Diag) -> SparseRef<'_, T, I> {
        self.with(Structure::Triangular(uplo, diag))
    }
}

/// A [`SparseMatrix`], possibly transposed or conjugated, or with a structure.
///
/// At its first use a view is written out as a matrix of its own, which is kept until the matrix drops. So every view
/// is as fast as a plain matrix and gives the same bits each time, at the price of that memory.
pub struct SparseRef<'a, T, I = i32> {
    matrix: &'a SparseMatrix<T, I>,
    /// Of the matrix, before it is transposed.
    structure: Structure,
    transposed: bool,
    conj: bool,
}

impl<T, I> Clone for SparseRef<'_, T, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, I> Copy for SparseRef<'_, T, I> {}

impl<'a, T: Scalar, I: Index> From<&'a SparseMatrix<T, I>> for SparseRef<'a, T, I> {
    fn from(matrix: &'a SparseMatrix<T, I>) -> Self {
        matrix.view()
    }
}

impl<'a, T: Scalar, I: Index> SparseRef<'a, T, I> {
    /// `[rows, cols]`.
    pub fn shape(&self) -> [usize; 2] {
        let [m, n] = self.matrix.shape();
        if self.transposed { [n, m] } else { [m, n] }
    }

    /// The transpose.
    #[must_use]
    pub fn t(self) -> Self {
        match self.structure {
            Structure::Symmetric(_) => self,
            Structure::Hermitian(_) => self.conj(),
            Structure::General | Structure::Triangular(..) => Self { transposed: !self.transposed, ..self },
        }
    }

    /// The complex conjugate. A real matrix is its own.
    #[must_use]
    pub fn conj(self) -> Self {
        Self { conj: !self.conj && T::DTYPE.is_complex(), ..self }
    }

    /// The conjugate transpose.
    #[must_use]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// The triangle that a triangular view fills.
    pub(super) fn triangle(&self) -> Option<Uplo> {
        let Structure::Triangular(uplo, _) = self.structure else { return None };
        Some(if self.transposed { uplo.flipped() } else { uplo })
    }

    /// A number for each distinct view. The plain one has 0.
    fn key(&self) -> usize {
        let structure = match self.structure {
            Structure::General => 0,
            Structure::Symmetric(uplo) => 1 + uplo as usize,
            Structure::Hermitian(uplo) => 3 + uplo as usize,
            Structure::Triangular(uplo, diag) => 5 + uplo as usize + 2 * diag as usize,
        };
        4 * structure + 2 * usize::from(self.transposed) + usize::from(self.conj)
    }

    /// The view as plain rows.
    pub(super) fn spelled_out(self, queue: &Queue) -> Result<&'a Stored<T, I>> {
        let (stored, kept) = (&self.matrix.stored, &self.matrix.views[self.key()]);
        match kept.get() {
            Some(rows) => Ok(rows),
            None if self.key() == 0 => Ok(stored),
            None => self.derive(queue).map(|rows| &**kept.get_or_init(|| Box::new(rows))),
        }
    }

    #[cold]
    fn derive(self, queue: &Queue) -> Result<Stored<T, I>> {
        let (stored, [m, n]) = (&self.matrix.stored, self.matrix.shape());
        ensure!(
            self.structure == Structure::General || m == n,
            "the matrix is {m}x{n}, but this view needs a square one"
        );
        stored.values.storage.allocation.check_session(queue.session())?;
        // Another queue keeps the copies out of a recording, and from behind this queue's work.
        let queue = Queue::new(queue.device())?;
        let conjugate_if = |conj: bool, value: T| if conj { T::from_c64(value.to_c64().conj()) } else { value };
        let source = stored.download(&queue)?;
        let entries = source.rows().entries().flat_map(|(i, j, value)| match self.structure {
            structure if structure.uplo() == Some(if i < j { Uplo::Lower } else { Uplo::Upper }) && i != j => [None; 2],
            Structure::Triangular(_, Diag::Unit) if i == j => [None; 2],
            Structure::Hermitian(_) if i == j => [Some((i, j, T::from_c64(value.to_c64().re.into()))), None],
            Structure::Symmetric(_) | Structure::Hermitian(_) if i != j => {
                [Some((i, j, value)), Some((j, i, conjugate_if(self.structure.is_hermitian(), value)))]
            }
            _ => [Some((i, j, value)), None],
        });
        let ones = if matches!(self.structure, Structure::Triangular(_, Diag::Unit)) { 0..n } else { 0..0 };
        let entries = entries.flatten().chain(ones.map(|i| (i, i, T::one()))).map(|(i, j, value)| {
            let (i, j) = if self.transposed { (j, i) } else { (i, j) };
            (i, j, conjugate_if(self.conj, value))
        });
        Stored::upload(&queue, self.shape(), Compressed::new(self.shape(), entries)?.rows())
    }
}

impl<T: Scalar, I: Index> fmt::Debug for SparseMatrix<T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [m, n] = self.shape();
        write!(f, "SparseMatrix({m}x{n} with {} entries on {})", self.nnz(), self.device())
    }
}

impl<T: Scalar, I: Index> fmt::Debug for SparseRef<'_, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { matrix, structure, transposed, conj } = self;
        write!(f, "{structure:?} view of {matrix:?}, transposed: {transposed}, conjugated: {conj}")
    }
}
