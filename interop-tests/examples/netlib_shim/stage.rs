//! Brings a caller's arrays to the device and back, gaps and all, so that the testers see any stray write.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use syclone::blas::{Band, Packed};
use syclone::{Buffer, Device, Layout, MatrixMut, MatrixRef, MemoryKind, Queue, Result, Scalar, Uplo, VectorMut};

static QUEUE: LazyLock<Queue> = LazyLock::new(|| {
    extern "C" fn report() {
        let calls = CALLS.lock().unwrap();
        let mut out = std::io::stderr();
        calls
            .iter()
            .for_each(|(name, count)| drop(writeln!(out, "syclone ran {name} {count} times on {}", QUEUE.device())));
    }
    // SAFETY: `report` only prints.
    unsafe { libc::atexit(report) };
    Device::preferred().and_then(|device| Queue::new(&device)).unwrap()
});
static CALLS: Mutex<BTreeMap<&str, u64>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// Pinned buffers, which the GPU reaches directly. With copies, the testers' 700,000 calls take minutes.
    static SPARE: std::cell::RefCell<Vec<Box<dyn std::any::Any>>> = const { std::cell::RefCell::new(Vec::new()) };
}

type WriteBack = Box<dyn FnOnce() -> Result<()>>;

pub struct Stage {
    pub queue: &'static Queue,
    pub layout: Layout,
    /// Whether the caller used CBLAS, which counts from 0.
    pub is_c: bool,
    arrays: std::cell::RefCell<Vec<WriteBack>>,
}

impl Stage {
    /// Runs `body`, and then copies each array back.
    pub fn run<Out>(name: &'static str, row_major: bool, is_c: bool, body: impl FnOnce(&Self) -> Result<Out>) -> Out {
        let layout = if row_major { Layout::RowMajor } else { Layout::ColMajor };
        let stage = Self { queue: &QUEUE, layout, is_c, arrays: Default::default() };
        *CALLS.lock().unwrap().entry(name).or_default() += 1;
        let out = body(&stage).unwrap();
        stage.arrays.take().into_iter().try_for_each(|write_back| write_back()).unwrap();
        out
    }

    /// # Safety
    ///
    /// `start` has `len` elements, which stay valid until [`run`](Self::run) returns.
    pub unsafe fn array<T: Scalar>(&self, start: *mut T, len: usize, is_output: bool) -> Result<VectorMut<'_, T>> {
        let (queue, start) = (self.queue, if len == 0 { std::ptr::dangling_mut() } else { start });
        let spare = SPARE.with_borrow_mut(|spare| spare.pop()).and_then(|spare| spare.downcast::<Buffer<T>>().ok());
        let buffer = match spare.filter(|spare| spare.len() >= len) {
            Some(spare) => spare,
            None => Box::new(Buffer::zeros_in(queue, len.max(4096), MemoryKind::Pinned)?),
        };
        let buffer = Box::into_raw(buffer);
        self.arrays.borrow_mut().push(Box::new(move || {
            // SAFETY: the view below borrowed the stage, so it has ended. The array is the caller's.
            let (buffer, array) = unsafe { (Box::from_raw(buffer), std::slice::from_raw_parts_mut(start, len)) };
            if is_output {
                buffer.slice(..len)?.copy_to_slice(queue, array)?;
            }
            SPARE.with_borrow_mut(|spare| spare.push(buffer));
            Ok(())
        }));
        // SAFETY: the caller's promise. The box lives until the body has returned, and this is its only view.
        let (mut view, array) = unsafe { ((*buffer).slice_mut(..len)?, std::slice::from_raw_parts(start, len)) };
        view.copy_from_slice(queue, array).map(|()| view)
    }

    /// # Safety
    ///
    /// As for [`array`](Self::array), for the elements that the arguments describe.
    pub unsafe fn vector<T: Scalar>(
        &self,
        start: *mut T,
        n: i32,
        inc: i32,
        is_output: bool,
    ) -> Result<VectorMut<'_, T>> {
        // The testers' one use of a zero increment copies an element onto another, again and again.
        let (n, step) = if inc == 0 { (n.min(1), 1) } else { (n, inc.unsigned_abs() as usize) };
        // SAFETY: the caller's promise.
        let x = unsafe { self.array(start, if n > 0 { (n as usize - 1) * step + 1 } else { 0 }, is_output) }?
            .step_by_mut(step)?;
        Ok(if inc < 0 { x.rev_mut() } else { x })
    }

    /// # Safety
    ///
    /// As for [`vector`](Self::vector).
    pub unsafe fn matrix<T: Scalar>(
        &self,
        start: *mut T,
        shape: [i32; 2],
        ld: i32,
        is_output: bool,
    ) -> Result<MatrixMut<'_, T>> {
        let (shape, ld) = (shape.map(|extent| extent as usize), ld as usize);
        let [inner, outer] = if self.layout == Layout::ColMajor { shape } else { [shape[1], shape[0]] };
        // SAFETY: the caller's promise.
        let all =
            unsafe { self.array(start, if shape.contains(&0) { 0 } else { (outer - 1) * ld + inner }, is_output) }?;
        all.as_strided_matrix_mut(shape, self.layout, ld)
    }

    /// # Safety
    ///
    /// As for [`vector`](Self::vector).
    pub unsafe fn input<T: Scalar>(&self, start: *mut T, shape: [i32; 2], ld: i32) -> Result<MatrixRef<'_, T>> {
        // SAFETY: the caller's promise.
        unsafe { self.matrix(start, shape, ld, false) }.map(MatrixMut::into_view)
    }

    /// # Safety
    ///
    /// As for [`vector`](Self::vector).
    pub unsafe fn band<T: Scalar>(
        &self,
        start: *mut T,
        [m, n]: [i32; 2],
        [kl, ku]: [i32; 2],
        ld: i32,
    ) -> Result<Band<MatrixRef<'_, T>>> {
        let stored = if self.layout == Layout::ColMajor { [kl + ku + 1, n] } else { [m, kl + ku + 1] };
        // SAFETY: the caller's promise.
        Ok(Band::new(unsafe { self.input(start, stored, ld) }?, [m as usize, n as usize], kl as usize, ku as usize))
    }

    /// # Safety
    ///
    /// As for [`vector`](Self::vector).
    pub unsafe fn packed<T: Scalar>(
        &self,
        start: *mut T,
        n: i32,
        uplo: Uplo,
        is_output: bool,
    ) -> Result<Packed<VectorMut<'_, T>>> {
        // SAFETY: the caller's promise.
        Ok(Packed::new(unsafe { self.array(start, (n * (n + 1) / 2) as usize, is_output) }?, uplo, self.layout))
    }
}

/// The diagonals below and above that a triangle with `k` beside the main one has.
pub fn one_side(uplo: Uplo, k: i32) -> [i32; 2] {
    if uplo == Uplo::Lower { [k, 0] } else { [0, k] }
}
