//! The reference: arithmetic on plain matrices of the widest type.

use std::ops::{Add, Index, IndexMut, Mul, Sub};

use ndarray::ArrayView2;

pub type C64 = syclone::Complex<f64>;

/// A column-major matrix. A vector is one column.
#[derive(Clone, Debug, PartialEq)]
pub struct Dense {
    pub rows: usize,
    pub cols: usize,
    pub values: Vec<C64>,
}

impl Dense {
    pub fn from_fn(rows: usize, cols: usize, mut value: impl FnMut(usize, usize) -> C64) -> Self {
        Self { rows, cols, values: (0..rows * cols).map(|at| value(at % rows, at / rows)).collect() }
    }

    pub fn scalar(value: C64) -> Self {
        Self::from_fn(1, 1, |_, _| value)
    }

    pub fn identity(n: usize) -> Self {
        Self::from_fn(n, n, |i, j| f64::from(i == j).into())
    }

    pub fn map(&self, mut change: impl FnMut(usize, usize, C64) -> C64) -> Self {
        Self::from_fn(self.rows, self.cols, |i, j| change(i, j, self[(i, j)]))
    }

    pub fn t(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |i, j| self[(j, i)])
    }

    pub fn conj(&self) -> Self {
        self.map(|_, _, x| x.conj())
    }

    pub fn adjoint(&self) -> Self {
        self.t().conj()
    }

    /// The largest magnitude, or NaN if there is one.
    pub fn max_abs(&self) -> f64 {
        self.values.iter().map(|x| x.norm()).fold(0.0, |most, x| if x > most || x.is_nan() { x } else { most })
    }
}

impl Index<(usize, usize)> for Dense {
    type Output = C64;

    fn index(&self, (i, j): (usize, usize)) -> &C64 {
        &self.values[i + j * self.rows]
    }
}

impl IndexMut<(usize, usize)> for Dense {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut C64 {
        &mut self.values[i + j * self.rows]
    }
}

impl Mul for &Dense {
    type Output = Dense;

    fn mul(self, other: Self) -> Dense {
        // The tests are built unoptimised, where a loop would be most of their time. syclone does not use this product.
        let [a, b] = [self, other].map(|x| ArrayView2::from_shape((x.cols, x.rows), &x.values).unwrap());
        let transposed = b.dot(&a);
        Dense::from_fn(self.rows, other.cols, |i, j| transposed[(j, i)])
    }
}

impl Mul<C64> for &Dense {
    type Output = Dense;

    fn mul(self, factor: C64) -> Dense {
        self.map(|_, _, x| x * factor)
    }
}

impl Add for Dense {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        assert_eq!((self.rows, self.cols), (other.rows, other.cols));
        self.map(|i, j, x| x + other[(i, j)])
    }
}

impl Sub for Dense {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + &other * C64::from(-1.0)
    }
}
