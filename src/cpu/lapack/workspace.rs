//! Memory that each thread keeps from one call to the next.

use std::cell::RefCell;

use faer::{MatMut, MatRef};

use crate::cpu::Field;

/// A larger block is not kept: its work dwarfs the cost of allocating it again.
const KEEP_BYTES: usize = 16 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Workspace(Vec<u64>);

impl Workspace {
    pub fn new() -> Self {
        Self(SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default())
    }

    /// Elements whose values are unspecified.
    pub fn slice<T: Field>(&mut self, len: usize) -> &mut [T] {
        let bytes = len * size_of::<T>();
        self.0.resize(self.0.len().max(bytes.div_ceil(size_of::<u64>()) + 1), 0);
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(&mut self.0)[..bytes])
    }

    pub fn matrix<T: Field>(&mut self, rows: usize, cols: usize) -> MatMut<'_, T> {
        MatMut::from_column_major_slice_mut(self.slice(rows * cols), rows, cols)
    }

    /// What was last put in [`matrix`](Self::matrix), which had this shape.
    pub fn written<T: Field>(&self, rows: usize, cols: usize) -> MatRef<'_, T> {
        let bytes = &bytemuck::cast_slice::<_, u8>(&self.0)[..rows * cols * size_of::<T>()];
        MatRef::from_column_major_slice(bytemuck::cast_slice(bytes), rows, cols)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if (1..=KEEP_BYTES).contains(&size_of_val(&self.0[..])) {
            let _ = SPARE.try_with(|spare| spare.borrow_mut().push(std::mem::take(&mut self.0)));
        }
    }
}
