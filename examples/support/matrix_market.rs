//! Reads a square, real Matrix Market file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use nalgebra_sparse::CooMatrix;
use nalgebra_sparse::io::load_coo_from_matrix_market_str;

/// The entries of the file, with a symmetric file's other triangle filled in.
pub fn read(path: &Path) -> Result<CooMatrix<f64>> {
    let name = path.display();
    let text = std::fs::read_to_string(path).with_context(|| format!("{name} cannot be read"))?.to_lowercase();
    // The parser takes no byte order mark or blank line, and no integer for a real.
    let lines: Vec<_> =
        text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let matrix = load_coo_from_matrix_market_str(&lines.join("\n").replacen("integer", "real", 1))
        .with_context(|| format!("{name} is not a whole Matrix Market file of real numbers"))?;
    ensure!(matrix.nrows() == matrix.ncols(), "{name} is {}x{}, but it must be square", matrix.nrows(), matrix.ncols());
    Ok(matrix)
}
