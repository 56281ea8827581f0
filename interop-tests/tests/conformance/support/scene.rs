//! Random operands at random offsets, strides and layouts, surrounded by guard values.

use std::cell::{Cell, RefCell};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use syclone::{Buffer, Layout, MatrixMut, MatrixRef, Queue, Result, Scalar, VectorMut, VectorRef};

use super::{C64, Dense};

const GUARD: C64 = C64::new(-777.25, 777.5);

/// The source of one case's choices. They all shrink towards zero, which means small, packed and column-major.
pub struct Scene<'a> {
    pub queue: &'a Queue,
    choices: RefCell<std::vec::IntoIter<u16>>,
    noise: Cell<u64>,
}

/// Runs `check` on `count` random scenes, and shrinks one that fails. `SYCLONE_TEST_SEED` gives other scenes.
pub fn scenes(queue: &Queue, count: u32, check: impl Fn(&Scene<'_>) -> Result<()>) -> Result<()> {
    let seed = interop_tests::rig::setting("SYCLONE_TEST_SEED").unwrap_or(0);
    let config = Config { cases: count, failure_persistence: None, max_shrink_iters: 256, ..Config::default() };
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, bytemuck::bytes_of(&[seed; 4]));
    let outcome =
        TestRunner::new_with_rng(config, rng).run(&(vec![any::<u16>(); 48], any::<u64>()), |(choices, noise)| {
            let scene = Scene { queue, choices: RefCell::new(choices.into_iter()), noise: Cell::new(noise) };
            // Shrinking a large scene takes minutes, so the error shows at once, as a panic would.
            let outcome = check(&scene).inspect_err(|error| eprintln!("a scene failed: {error}"));
            outcome.map_err(|error| TestCaseError::fail(format!("{error:?}")))
        });
    outcome.map_err(|failure| syclone::Error::external(failure.to_string()))
}

impl Scene<'_> {
    /// A number below `count`.
    pub fn below(&self, count: usize) -> usize {
        (usize::from(self.choices.borrow_mut().next().unwrap_or(0)) * count) >> 16
    }

    pub fn flag(&self) -> bool {
        self.below(2) == 1
    }

    pub fn one_of<V: Copy>(&self, options: &[V]) -> V {
        options[self.below(options.len())]
    }

    /// An extent of at most `most`. Empty and tiny ones are common.
    pub fn size(&self, most: usize) -> usize {
        let most = self.one_of(&[most.min(3), most, most, most]);
        self.below(most + 1)
    }

    /// A uniform number in [-1, 1), from a 64-bit linear congruential generator.
    fn real(&self) -> f64 {
        self.noise.set(self.noise.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        (self.noise.get() >> 11) as f64 / (1u64 << 52) as f64 - 1.0
    }

    /// A number that `T` holds exactly.
    pub fn value<T: Scalar>(&self) -> C64 {
        T::from_c64(C64::new(self.real(), self.real())).to_c64()
    }

    /// A coefficient, which is often zero or one.
    pub fn coefficient<T: Scalar>(&self) -> C64 {
        self.one_of(&[1.0.into(), 0.0.into(), self.value::<T>(), self.value::<T>(), self.value::<T>()])
    }

    pub fn dense<T: Scalar>(&self, rows: usize, cols: usize) -> Dense {
        Dense::from_fn(rows, cols, |_, _| self.value::<T>())
    }

    fn place<T: Scalar>(&self, values: &Dense, first: usize, strides: [isize; 2]) -> Result<Placed<T>> {
        let reach = |len: usize, stride: isize| len.saturating_sub(1) * stride.max(0) as usize;
        let len = first + reach(values.rows, strides[0]) + reach(values.cols, strides[1]) + 4;
        let mut placed = Placed {
            buffer: Buffer::zeros(self.queue, len)?,
            values: values.map(|_, _, x| T::from_c64(x).to_c64()),
            first,
            strides,
            layout: Layout::ColMajor,
        };
        let mut image = vec![T::from_c64(GUARD); len];
        placed.each_place(|at, value| image[at] = T::from_c64(value));
        placed.buffer.copy_from_slice(self.queue, &image)?;
        Ok(placed)
    }

    /// Puts one column on the device, with any increment.
    pub fn put_vector<T: Scalar>(&self, values: &Dense) -> Result<Placed<T>> {
        let inc: isize = self.one_of(&[1, 1, 2, 3, -1, -2]);
        let back = values.rows.saturating_sub(1) * inc.min(0).unsigned_abs();
        self.place(values, self.below(4) + back, [inc, 0])
    }

    /// Puts a matrix on the device, in either layout and with any padding.
    pub fn put_matrix<T: Scalar>(&self, values: &Dense) -> Result<Placed<T>> {
        self.put_matrix_in(values, self.layout())
    }

    pub fn layout(&self) -> Layout {
        self.one_of(&[Layout::ColMajor, Layout::RowMajor])
    }

    pub fn put_matrix_in<T: Scalar>(&self, values: &Dense, layout: Layout) -> Result<Placed<T>> {
        let pad = self.below(4);
        let strides = match layout {
            Layout::ColMajor => [1, (values.rows + pad) as isize],
            Layout::RowMajor => [(values.cols + pad) as isize, 1],
        };
        Ok(Placed { layout, ..self.place(values, self.below(4), strides)? })
    }

    pub fn vector<T: Scalar>(&self, len: usize) -> Result<Placed<T>> {
        self.put_vector(&self.dense::<T>(len, 1))
    }

    pub fn matrix<T: Scalar>(&self, rows: usize, cols: usize) -> Result<Placed<T>> {
        self.put_matrix(&self.dense::<T>(rows, cols))
    }

    /// A view of `a` that is conjugated half of the time, and its values.
    pub fn maybe_conj<'a, T: Scalar>(&self, a: &'a Placed<T>) -> (MatrixRef<'a, T>, Dense) {
        if self.flag() { (a.matrix().conj(), a.values.conj()) } else { (a.matrix(), a.values.clone()) }
    }
}

/// An operand inside a larger buffer, with the values that it was given.
pub struct Placed<T> {
    buffer: Buffer<T>,
    pub values: Dense,
    first: usize,
    strides: [isize; 2],
    layout: Layout,
}

impl<T: Scalar> Placed<T> {
    fn index(&self, i: usize, j: usize) -> usize {
        (self.first as isize + i as isize * self.strides[0] + j as isize * self.strides[1]) as usize
    }

    fn each_place(&self, mut visit: impl FnMut(usize, C64)) {
        (0..self.values.cols)
            .for_each(|j| (0..self.values.rows).for_each(|i| visit(self.index(i, j), self.values[(i, j)])));
    }

    fn vector_range(&self) -> std::ops::Range<usize> {
        let ends = [0, self.values.rows.saturating_sub(1)].map(|i| self.index(i, 0));
        ends[0].min(ends[1])..ends[0].max(ends[1]) + usize::from(self.values.rows > 0)
    }

    pub fn vector(&self) -> VectorRef<'_, T> {
        let x = self.buffer.slice(self.vector_range()).and_then(|x| x.step_by(self.strides[0].unsigned_abs())).unwrap();
        if self.strides[0] < 0 { x.rev() } else { x }
    }

    pub fn vector_mut(&mut self) -> VectorMut<'_, T> {
        let (range, inc) = (self.vector_range(), self.strides[0]);
        let x = self.buffer.slice_mut(range).and_then(|x| x.step_by_mut(inc.unsigned_abs())).unwrap();
        if inc < 0 { x.rev_mut() } else { x }
    }

    fn geometry(&self) -> ([usize; 2], usize) {
        ([self.values.rows, self.values.cols], self.strides[usize::from(self.layout == Layout::ColMajor)] as usize)
    }

    pub fn matrix(&self) -> MatrixRef<'_, T> {
        let (shape, ld) = self.geometry();
        self.buffer.slice(self.first..).and_then(|x| x.as_strided_matrix(shape, self.layout, ld)).unwrap()
    }

    pub fn matrix_mut(&mut self) -> MatrixMut<'_, T> {
        let (shape, ld) = self.geometry();
        self.buffer.slice_mut(self.first..).and_then(|x| x.as_strided_matrix_mut(shape, self.layout, ld)).unwrap()
    }

    /// The values now on the device, after checking that every guard is intact.
    #[track_caller]
    pub fn fetch(&self, queue: &Queue) -> Result<Dense> {
        let mut image = self.buffer.to_vec(queue)?;
        let found = self.values.map(|i, j, _| image[self.index(i, j)].to_c64());
        self.each_place(|at, _| image[at] = T::from_c64(GUARD));
        assert!(image.iter().all(|&x| x == T::from_c64(GUARD)), "something was written outside the operand");
        Ok(found)
    }

    /// Asserts that the device holds `expected`, to within `terms` roundings of its size, and that the guards hold.
    #[track_caller]
    pub fn expect(&self, queue: &Queue, expected: &Dense, terms: usize) -> Result<()> {
        self.fetch(queue)?.assert_near::<T>(expected, terms);
        Ok(())
    }
}

impl Dense {
    /// The machine epsilon of `T`, doubled for complex types.
    pub fn epsilon<T: Scalar>() -> f64 {
        let real = if T::DTYPE.real().size() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
        if T::DTYPE.is_complex() { 2.0 * real } else { real }
    }

    #[track_caller]
    pub fn assert_near<T: Scalar>(&self, expected: &Self, terms: usize) {
        let error = (self.clone() - expected.clone()).max_abs();
        let allowed = terms as f64 * Self::epsilon::<T>() * expected.max_abs().max(1.0);
        assert!(error <= allowed, "off by {error:e}, with {allowed:e} allowed\nfound {self:?}\nexpected {expected:?}");
    }
}
