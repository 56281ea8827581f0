//! Small factorisations and their solves, batched and single, which go to our own kernels.

use std::cell::RefCell;

use cudarc::cublas::sys::{self as cublas, cublasOperation_t::CUBLAS_OP_N};
use cudarc::cusolver::DnHandle;
use cudarc::cusolver::sys::{self as cusolver, cublasFillMode_t::CUBLAS_FILL_MODE_LOWER as LOWER};
use cudarc::driver::sys::cuMemcpyDtoHAsync_v2;
use syclone::solver::{self, Form, Pivots};
use syclone::{Buffer, Complex, Layout, Matrix, Queue, Scalar, Uplo, vm};

use crate::report::{Report, burst};
use crate::sizes::drawn;
use crate::{Gpu, Result};

const BATCH_BYTES: usize = 256 << 20;
/// Random elements repeat after this many. It is prime, so that members do not repeat as soon.
const PATTERN: usize = 100_003;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Lu,
    Cholesky,
}

impl Kind {
    fn stem(self) -> &'static str {
        if self == Self::Lu { "getr" } else { "potr" }
    }
}

/// The arguments of the vendor's routines. For a batch, `a` and `b` are arrays of pointers.
#[derive(Clone, Copy)]
struct Raw {
    blas: cublas::cublasHandle_t,
    dense: cusolver::cusolverDnHandle_t,
    kind: Kind,
    n: i32,
    columns: i32,
    count: i32,
    a: *mut u8,
    b: *mut u8,
    pivots: *mut i32,
    info: *mut i32,
    workspace: *mut u8,
}

/// More elements of workspace than cuSOLVER asks for at these sizes.
const WORKSPACE: usize = 1 << 20;

/// Each method gives the vendor's status, and needs its pointers to name live operands of its sizes.
trait Vendor: Scalar {
    const NAME: &str;
    unsafe fn factor(raw: Raw) -> i32;
    unsafe fn solve(raw: Raw) -> i32;
}

macro_rules! vendors {
    ($($T:ty, $name:literal: $getrf:ident $potrf:ident $getrs:ident $potrs:ident, $getrfs:ident $potrfs:ident $getrss:ident $potrss:ident;)+) => {$(
        impl Vendor for $T {
            const NAME: &str = $name;

            unsafe fn factor(Raw { blas, dense, kind, n, count, a, pivots, info, workspace, .. }: Raw) -> i32 {
                // SAFETY: the caller's promise.
                unsafe {
                    match (kind, count) {
                        (Kind::Lu, 1) => cusolver::$getrf(dense, n, n, a.cast(), n, workspace.cast(), pivots, info) as i32,
                        (Kind::Lu, _) => cublas::$getrfs(blas, n, a.cast(), n, pivots, info, count) as i32,
                        (_, 1) => cusolver::$potrf(dense, LOWER, n, a.cast(), n, workspace.cast(), WORKSPACE as i32, info) as i32,
                        _ => cusolver::$potrfs(dense, LOWER, n, a.cast(), n, info, count) as i32,
                    }
                }
            }

            unsafe fn solve(Raw { blas, dense, kind, n, columns, count, a, b, pivots, info, .. }: Raw) -> i32 {
                let (plain, info) = (cusolver::cublasOperation_t::CUBLAS_OP_N, info.wrapping_add(1));
                // SAFETY: the caller's promise.
                unsafe {
                    match (kind, count) {
                        (Kind::Lu, 1) => cusolver::$getrs(dense, plain, n, columns, a.cast(), n, pivots, b.cast(), n, info) as i32,
                        (Kind::Lu, _) => {
                            cublas::$getrss(blas, CUBLAS_OP_N, n, columns, a.cast(), n, pivots, b.cast(), n, &mut 0, count) as i32
                        }
                        (_, 1) => cusolver::$potrs(dense, LOWER, n, columns, a.cast(), n, b.cast(), n, info) as i32,
                        _ => cusolver::$potrss(dense, LOWER, n, columns, a.cast(), n, b.cast(), n, info, count) as i32,
                    }
                }
            }
        }
    )+};
}

vendors! {
    f32, "f32": cusolverDnSgetrf cusolverDnSpotrf cusolverDnSgetrs cusolverDnSpotrs,
        cublasSgetrfBatched cusolverDnSpotrfBatched cublasSgetrsBatched cusolverDnSpotrsBatched;
    f64, "f64": cusolverDnDgetrf cusolverDnDpotrf cusolverDnDgetrs cusolverDnDpotrs,
        cublasDgetrfBatched cusolverDnDpotrfBatched cublasDgetrsBatched cusolverDnDpotrsBatched;
    Complex<f32>, "complex f32": cusolverDnCgetrf cusolverDnCpotrf cusolverDnCgetrs cusolverDnCpotrs,
        cublasCgetrfBatched cusolverDnCpotrfBatched cublasCgetrsBatched cusolverDnCpotrsBatched;
    Complex<f64>, "complex f64": cusolverDnZgetrf cusolverDnZpotrf cusolverDnZgetrs cusolverDnZpotrs,
        cublasZgetrfBatched cusolverDnZpotrfBatched cublasZgetrsBatched cusolverDnZpotrsBatched;
}

fn succeeded(status: i32) -> std::result::Result<(), i32> {
    if status == 0 { Ok(()) } else { Err(status) }
}

/// Memory for the largest case, which every case of one type shares.
struct Bench<'a, T> {
    gpu: &'a Gpu,
    dense: &'a DnHandle,
    random: Buffer<T>,
    given: Buffer<T>,
    a: RefCell<Buffer<T>>,
    b: RefCell<Buffer<T>>,
    workspace: Buffer<T>,
}

/// `count` systems of order `n`. The vendor's are always column-major.
#[derive(Clone, Copy)]
struct Case {
    kind: Kind,
    n: usize,
    columns: usize,
    count: usize,
    layout: Layout,
}

impl<'a, T: Vendor> Bench<'a, T> {
    const ELEMENTS: usize = BATCH_BYTES / size_of::<T>();

    fn new(gpu: &'a Gpu, dense: &'a DnHandle) -> Result<Self> {
        let (queue, new) = (&gpu.queue, || Buffer::zeros(&gpu.queue, Self::ELEMENTS));
        let mut parts = Buffer::<f64>::zeros(queue, 2 * PATTERN)?;
        gpu.randomize(&mut parts)?;
        let values: Vec<T> = parts.to_vec(queue)?.chunks(2).map(|z| T::from_c64(Complex::new(z[0], z[1]))).collect();
        let (pattern, mut random) = (Buffer::from_slice(queue, &values)?, new()?);
        for start in (0..Self::ELEMENTS).step_by(pattern.len()) {
            let len = pattern.len().min(Self::ELEMENTS - start);
            syclone::copy(queue, pattern.slice(..len)?, &mut random.slice_mut(start..start + len)?)?;
        }
        let workspace = Buffer::zeros(queue, WORKSPACE)?;
        Ok(Self { gpu, dense, random, given: new()?, a: new()?.into(), b: new()?.into(), workspace })
    }

    /// Makes the case's matrices, and the vendor's arguments with the memory that they point to.
    fn prepare(&mut self, Case { kind, n, columns, count, .. }: Case) -> Result<(Raw, impl Sized + use<T>)> {
        let (gpu, queue, len) = (self.gpu, &self.gpu.queue, count * n * n);
        let mut shift = Matrix::zeros(queue, [n, n])?;
        let weight = if kind == Kind::Cholesky { 2.0 * n as f64 } else { 0.0 };
        vm::fill(queue, T::from_c64(weight.into()), &mut shift.diagonal_mut()?)?;
        let random = self.random.slice(..len)?.as_batch(count, [n, n], Layout::ColMajor)?;
        vm::add(
            queue,
            random,
            &shift,
            &mut self.given.slice_mut(..len)?.as_batch_mut(count, [n, n], Layout::ColMajor)?,
        )?;

        let starts = [gpu.address(&self.a.borrow())?, gpu.address(&self.b.borrow())?];
        let members = |start: *mut T, step: usize| (0..count).map(move |index| start.wrapping_add(index * step) as u64);
        let arrays: Vec<_> = members(starts[0], n * n).chain(members(starts[1], n * columns)).collect();
        let (arrays, integers) =
            (Buffer::from_slice(queue, &arrays)?, Buffer::<i32>::zeros(queue, count * (n + 1) + 1)?);
        let (array, pivots) = (gpu.address(&arrays)?, gpu.address(&integers)?);
        let [a, b] =
            if count == 1 { starts.map(<*mut T>::cast) } else { [array.cast(), array.wrapping_add(count).cast()] };
        let (info, workspace) = (pivots.wrapping_add(count * n), gpu.address(&self.workspace)?.cast());
        let (blas, dense, [n, columns, count]) =
            (*gpu.blas.handle(), self.dense.cu(), [n, columns, count].map(|size| size as i32));
        Ok((Raw { blas, dense, kind, n, columns, count, a, b, pivots, info, workspace }, (arrays, integers)))
    }

    /// Restores `len` elements of an operand, so that each contender starts from the same values.
    fn restore(&self, from: &Buffer<T>, to: &RefCell<Buffer<T>>, len: usize) -> syclone::Result<()> {
        syclone::copy(&self.gpu.queue, from.slice(..len)?, &mut to.borrow_mut().slice_mut(..len)?)
    }

    fn factor(
        &self,
        Case { kind, n, count, layout, .. }: Case,
        pivots: &mut Pivots,
    ) -> syclone::Result<solver::Status> {
        let mut a = self.a.borrow_mut();
        let a = &mut a.slice_mut(..count * n * n)?.as_batch_mut(count, [n, n], layout)?;
        match kind {
            Kind::Lu => solver::getrf_batch(&self.gpu.queue, a, pivots),
            Kind::Cholesky => solver::potrf_batch(&self.gpu.queue, Uplo::Lower, a),
        }
    }

    fn solve(&self, Case { kind, n, columns, count, layout }: Case, pivots: &Pivots) -> syclone::Result<()> {
        let (a, mut b) = (self.a.borrow(), self.b.borrow_mut());
        let a = a.slice(..count * n * n)?.as_batch(count, [n, n], layout)?;
        let b = &mut b.slice_mut(..count * n * columns)?.as_batch_mut(count, [n, columns], layout)?;
        match kind {
            Kind::Lu => solver::getrs_batch(&self.gpu.queue, Form::Plain, a, pivots, b),
            Kind::Cholesky => solver::potrs_batch(&self.gpu.queue, Uplo::Lower, a, b),
        }
    }

    fn batch(&mut self, report: &mut Report, kind: Kind, n: usize, columns: usize, layout: Layout) -> Result {
        let (gpu, count) = (self.gpu, Self::ELEMENTS / (n * n).max(4));
        let case = Case { kind, n, columns, count, layout };
        let ((raw, _memory), mut pivots) = (self.prepare(case)?, Pivots::for_batch(&gpu.queue, count, [n, n])?);
        let name = |last: &str, columns: &str| {
            let layout = if layout == Layout::RowMajor { ", row-major" } else { "" };
            format!("{} {}{last} {n}{columns}, {count} at once{layout}", T::NAME, kind.stem())
        };
        let (vendor, has_target) =
            (if kind == Kind::Lu { "cuBLAS" } else { "cuSOLVER" }, !T::DTYPE.is_complex() && columns == 1);
        let (elements, swap_bytes) = if kind == Kind::Lu { (n * n, 4 * n) } else { (n * (n + 1) / 2, 0) };
        let bytes = |elements: usize| count * (elements * size_of::<T>() + swap_bytes);
        let fresh = |from, to, len| self.restore(from, to, len).and_then(|()| gpu.queue.wait()).unwrap();

        let fresh_a = || fresh(&self.given, &self.a, count * n * n);
        // Among millions of random members one may be singular, which is no reason to stop.
        let mut ours = || (fresh_a(), gpu.ours(1, |_| self.factor(case, &mut pivots)?.failures())).1;
        // SAFETY: `prepare` made these arguments, and their memory is live.
        let mut theirs = || (fresh_a(), gpu.theirs(1, || succeeded(unsafe { T::factor(raw) }))).1;
        if columns == 1 {
            let target = has_target.then_some(if kind == Kind::Lu { 2.0 } else { 4.0 });
            report.compare(&name("f", ""), &mut ours, &mut [(vendor, target, &mut theirs)]);
            // An LU of order 1 writes no element, only its swap and its status.
            let moved = if kind == Kind::Lu && n == 1 { bytes(1) + 4 * count } else { bytes(2 * elements) };
            report.allow_floor(gpu.time_to_move(1, moved)?);
        }
        // Each side needs its own pivots. In another layout the vendor then has other factors, which take as long.
        let _ = (theirs(), ours());

        let fresh_b = || fresh(&self.random, &self.b, count * n * columns);
        report.compare(
            &name("s", &if columns == 1 { String::new() } else { format!(" for {columns} columns") }),
            &mut || (fresh_b(), gpu.ours(1, |_| self.solve(case, &pivots))).1,
            &mut [(vendor, has_target.then_some(2.0), &mut || {
                // SAFETY: as above.
                (fresh_b(), gpu.theirs(1, || succeeded(unsafe { T::solve(raw) }))).1
            })],
        );
        report.allow_floor(gpu.time_to_move(1, bytes(elements + 2 * n * columns))?);
        Ok(())
    }

    fn single(&mut self, report: &mut Report, kind: Kind, n: usize, columns: usize) -> Result {
        let (gpu, case) = (self.gpu, Case { kind, n, columns, count: 1, layout: Layout::ColMajor });
        let ((raw, _memory), mut pivots) = (self.prepare(case)?, Pivots::new(&gpu.queue, [n, n])?);
        let fresh = || {
            let restored =
                self.restore(&self.given, &self.a, n * n).and(self.restore(&self.random, &self.b, n * columns));
            restored.and_then(|()| gpu.queue.wait()).unwrap()
        };
        // Both sides end with the status on the host and the solution on the device, which takes one wait.
        let mut ours = |queue: &Queue| {
            let status = self.factor(case, &mut pivots)?;
            self.solve(case, &pivots).and_then(|()| queue.wait()).and_then(|()| status.check())
        };
        // SAFETY: `prepare` made these arguments, and their memory is live. `info` outlives the wait.
        let theirs = || unsafe {
            let (status, mut info) = (T::factor(raw) | T::solve(raw), 0i32);
            cuMemcpyDtoHAsync_v2((&raw mut info).cast(), raw.info as u64, 4, gpu.stream.cu_stream());
            gpu.stream.synchronize().unwrap();
            succeeded(status | info)
        };
        let (stem, wide) = (kind.stem(), if columns == 1 { String::new() } else { format!(" for {columns} columns") });
        report.compare(
            &format!("{} {stem}f, {stem}s and the status, one system of {n}{wide}", T::NAME),
            &mut || (fresh(), burst(1, || ours(&gpu.queue).unwrap(), || ())).1,
            &mut [("cuSOLVER", (columns == 1).then_some(2.0), &mut || {
                (fresh(), burst(1, || theirs().unwrap(), || ())).1
            })],
        );
        Ok(())
    }
}

fn in_type<T: Vendor>(report: &mut Report, gpu: &Gpu, dense: &DnHandle, orders: &[usize]) -> Result {
    let mut bench = Bench::<T>::new(gpu, dense)?;
    for kind in [Kind::Lu, Kind::Cholesky] {
        orders.iter().try_for_each(|&n| bench.batch(report, kind, n, 1, Layout::ColMajor))?;
        if !T::DTYPE.is_complex() {
            bench.batch(report, kind, 14, 1, Layout::RowMajor)?;
            [3, 12, 32].into_iter().try_for_each(|n| bench.single(report, kind, n, 1))?;
        }
    }
    [(7, 7), (27, 6), (27, 27)]
        .into_iter()
        .try_for_each(|(n, columns)| bench.batch(report, Kind::Lu, n, columns, Layout::ColMajor))?;
    bench.single(report, Kind::Lu, 27, 1000)
}

pub fn run(report: &mut Report, gpu: &Gpu) -> Result {
    let (dense, mut orders) = (DnHandle::new(gpu.stream.clone())?, vec![1, 2, 3, 4, 5, 6, 7, 8, 11, 16, 26, 32]);
    orders.extend([drawn("systems", 9..=15), drawn("larger systems", 17..=31)].map(|[n]| n));
    orders.sort();
    orders.dedup();
    in_type::<f32>(report, gpu, &dense, &orders)?;
    in_type::<f64>(report, gpu, &dense, &orders)?;
    in_type::<Complex<f32>>(report, gpu, &dense, &[2, 3, 4, 5, 9, 17, 30])?;
    in_type::<Complex<f64>>(report, gpu, &dense, &[2, 3, 4, 5, 9, 17, 30])
}
