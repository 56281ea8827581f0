//! A matrix's memory, lent to the host.

use std::ops::{Deref, DerefMut};

use super::Matrix;
use crate::error::Result;
use crate::op::Layout;
use crate::runtime::{Mapped, MappedMut};
use crate::scalar::Element;

/// A guard over a matrix's elements, which dereferences to them in the matrix's layout.
pub struct MatrixGuard<G> {
    elements: G,
    shape: [usize; 2],
    layout: Layout,
}

/// See [`Matrix::map`].
pub type MappedMatrix<'a, T> = MatrixGuard<Mapped<'a, T>>;
/// See [`Matrix::map_mut`].
pub type MappedMatrixMut<'a, T> = MatrixGuard<MappedMut<'a, T>>;

impl<G> MatrixGuard<G> {
    /// `[rows, cols]`.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The order of the elements.
    pub fn layout(&self) -> Layout {
        self.layout
    }
}

impl<G: Deref> Deref for MatrixGuard<G> {
    type Target = G::Target;

    fn deref(&self) -> &G::Target {
        &self.elements
    }
}

impl<G: DerefMut> DerefMut for MatrixGuard<G> {
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.elements
    }
}

impl<T: Element> Matrix<T> {
    /// As [`Buffer::map`](crate::Buffer::map).
    ///
    /// # Errors
    ///
    /// If the host cannot reach the memory, or the device has failed.
    pub fn map(&self) -> Result<MappedMatrix<'_, T>> {
        Ok(MatrixGuard { shape: self.shape(), layout: self.layout(), elements: self.buffer.map()? })
    }

    /// As [`Buffer::map_mut`](crate::Buffer::map_mut).
    ///
    /// # Errors
    ///
    /// If the host cannot reach the memory, or the device has failed.
    pub fn map_mut(&mut self) -> Result<MappedMatrixMut<'_, T>> {
        Ok(MatrixGuard { shape: self.shape(), layout: self.layout(), elements: self.buffer.map_mut()? })
    }
}
