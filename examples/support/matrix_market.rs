//! Reads a square, real Matrix Market file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use nalgebra_sparse::CooMatrix;
use nalgebra_sparse::io::load_coo_from_matrix_market_file;

/// The entries of the file, with a symmetric file's other triangle filled in.
pub fn read(path: &Path) -> Result<CooMatrix<f64>> {
    let name = path.display();
    let matrix = load_coo_from_matrix_market_file(path).with_context(|| format!("{name} cannot be read"))?;
    ensure!(matrix.nrows() == matrix.ncols(), "{name} is {}x{}, but it must be square", matrix.nrows(), matrix.ncols());
    Ok(matrix)
}
