//! NaNs, zeros, extremes, precision, huge sizes and bad arguments.

use syclone::blas::{self, Band, Packed};
use syclone::{Batch, Buffer, Diag, ErrorKind, Layout, Matrix, Precision, Queue, Result, Scalar, Uplo, vm};

use crate::support::{C64, Suite, assert_fails, cases, is_real_cuda, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: zero_coefficients_and_nans, picks_take_the_first_nan, norms_keep_their_range);
    cases!(suite: precision_belongs_to_the_queue, sizes_are_checked, wild_batches_stay_inside);
    cases!(suite: a_strided_vector_may_end_its_buffer);
    cases!(suite if is_real_cuda: sizes_past_32_bits);
}

fn zero_coefficients_and_nans<T: Scalar>(queue: &Queue) -> Result<()> {
    let [zero, one, two, nan] = [0.0, 1.0, 2.0, f64::NAN].map(|x| T::from_c64(x.into()));
    let on_device = Buffer::from_slice(queue, &[zero])?;
    for n in [2, 70] {
        let stack = |value, cols| Batch::from_col_major(queue, 3, [n, cols], &vec![value; 3 * n * cols]);
        let all = |batch: &Batch<T>, value| {
            batch.to_col_major_vec(queue).map(|found| assert!(found.iter().all(|&x| x == value)))
        };
        let (zeros, none, mut c) = (stack(zero, n)?, stack(one, 0)?, stack(nan, n)?);
        blas::gemm(queue, one, zeros.member(0)?, zeros.member(0)?, zero, &mut c.member_mut(0)?)?;
        blas::gemm_batch(queue, one, zeros.slice(1..)?, zeros.slice(1..)?, &on_device, &mut c.slice_mut(1..)?)?;
        all(&c, zero)?;
        let mut c = stack(one, n)?;
        blas::gemm_batch(queue, one, &none, none.t(), two, &mut c)?;
        blas::gemm_batch(queue, zero, stack(nan, n)?, &zeros, one, &mut c)?;
        all(&c, two)?;

        let mut y = Buffer::from_slice(queue, &vec![nan; n])?;
        blas::scal(queue, zero, &mut y)?;
        blas::scal(queue, &on_device, &mut y)?;
        assert!(y.to_vec(queue)?.iter().all(|y| y.to_c64().is_nan()));
        blas::gemv(queue, one, zeros.member(0)?, zeros.member(0)?.col(0)?, zero, &mut y)?;
        assert_eq!(y.to_vec(queue)?, vec![zero; n]);
    }
    Ok(())
}

fn picks_take_the_first_nan<T: Scalar>(queue: &Queue) -> Result<()> {
    for n in [9, 30_000] {
        let mut values = vec![T::one(); n];
        for (index, value) in [(1, f64::INFINITY), (2, 0.0), (n / 2, f64::NAN), (n - 2, -f64::NAN)] {
            values[index] = T::from_c64(value.into());
        }
        let x = Buffer::from_slice(queue, &values)?;
        assert_eq!([blas::iamax(queue, &x)?, blas::iamin(queue, &x)?, blas::iamax(queue, x.rev())?], [n / 2, n / 2, 1]);
        assert!(blas::nrm2(queue, x.slice(2..)?)?.to_c64().is_nan());
    }
    Ok(())
}

fn norms_keep_their_range<T: Scalar>(queue: &Queue) -> Result<()> {
    let extreme = if size_of::<T::Real>() == 4 { 2f64.powi(100) } else { 2f64.powi(900) };
    for (scale, n) in [(extreme, 4), (extreme.recip(), 4), (extreme, 40_000), (extreme.recip(), 40_000)] {
        let x = Buffer::from_slice(queue, &vec![T::from_c64(C64::from(scale)); n])?;
        let ratio = blas::nrm2(queue, &x)?.to_c64().re / (scale * (n as f64).sqrt());
        assert!((ratio - 1.0).abs() < 1e-5, "{ratio} at {scale:e}");
    }
    Ok(())
}

fn precision_belongs_to_the_queue(queue: &Queue) -> Result<()> {
    const N: usize = 128;
    let diagonal =
        |value: f32| (0..N * N).map(move |at| if at % (N + 1) == 0 { value } else { 0.0 }).collect::<Vec<_>>();
    let [a, identity] = [1024.5, 1.0].map(|value| Matrix::from_col_major(queue, [N, N], &diagonal(value)).unwrap());
    let product = |queue: Queue| {
        let mut c = Matrix::zeros(&queue, [N, N])?;
        blas::gemm(&queue, 1.0, &a, &identity, 0.0, &mut c).and_then(|()| c.to_col_major_vec(&queue))
    };
    let loose = product(Queue::builder(queue.device()).precision(Precision::Tf32).build()?)?;
    assert!((loose[0] - 1024.5).abs() <= 0.5);
    // A new queue may inherit the dropped one's handle.
    assert!(product(Queue::new(queue.device())?)? == diagonal(1024.5));
    Ok(())
}

fn a_strided_vector_may_end_its_buffer(queue: &Queue) -> Result<()> {
    let (a, mut x) = (
        Matrix::from_row_major(queue, [2, 2], &[2.0f32, 0.0, 3.0, 4.0])?,
        Buffer::from_slice(queue, &[1.0, 7.0, 7.0, 5.0])?,
    );
    blas::trmv(queue, Uplo::Lower, Diag::NonUnit, &a, &mut x.step_by_mut(3)?)?;
    assert_eq!(x.to_vec(queue)?, [2.0, 7.0, 7.0, 23.0]);
    blas::trsv(queue, Uplo::Lower, Diag::NonUnit, &a, &mut x.step_by_mut(3)?)?;
    assert_eq!(x.to_vec(queue)?, [1.0, 7.0, 7.0, 5.0]);
    Ok(())
}

fn sizes_are_checked(queue: &Queue) -> Result<()> {
    let refused = |result, words| assert_fails(result, ErrorKind::InvalidArgument, words);
    let [a, b, mut c] = [[64, 32], [48, 16], [64, 16]].map(|shape| Matrix::<f32>::zeros(queue, shape).unwrap());
    let (x, mut y, mut stack) =
        (Buffer::zeros(queue, 32)?, Buffer::zeros(queue, 64)?, Batch::zeros(queue, 3, [64, 16])?);
    refused(
        blas::gemm(queue, 1.0, &a, &b, 0.0, &mut c),
        "gemm: a is 64x32 and b is 48x16, but a's columns must equal b's rows",
    );
    refused(blas::gemv(queue, 1.0, a.t(), &x, 0.0, &mut y), "x needs one for each column");
    refused(blas::axpy(queue, &x, &x, &mut y.slice_mut(..32)?), "alpha has 32 elements");
    refused(blas::trsv(queue, Uplo::Lower, Diag::Unit, &a, &mut y), "must be square");
    refused(
        blas::gbmv(queue, 1.0, Band::new(&a, [64, 32], usize::MAX, 1), &x, 0.0, &mut y),
        "the band is stored in 64x32",
    );
    refused(blas::tbmv(queue, Diag::Unit, Band::new(a.block(..3, ..)?, [32, 32], 1, 1), &mut y), "only one side");
    refused(blas::tpmv(queue, Diag::Unit, Packed::new(&x, Uplo::Lower, Layout::ColMajor), &mut y), "not n (n + 1) / 2");
    refused(blas::omatcopy_batch(queue, 1.0, Batch::zeros(queue, 2, [64, 16])?, &mut stack), "a has 2 members");
    refused(blas::dot(queue, &x, &y).map(drop), "dot: x has 32 elements and y has 64");
    blas::gemm(queue, 1.0, &a, b.block(..32, ..)?, 0.0, &mut c)
}

/// Each batch is either refused, or has distinct elements that a wide-integer calculation puts inside the buffer.
fn wild_batches_stay_inside(queue: &Queue) -> Result<()> {
    let mut buffer = Buffer::<f32>::zeros(queue, 64)?;
    scenes(queue, 1000, |scene| {
        let wild =
            || if scene.below(12) < 11 { scene.size(9) } else { scene.one_of(&[64, 1 << 32, 1 << 62, usize::MAX]) };
        let [count, rows, cols, ld, stride] = [wild(), wild(), wild(), wild(), wild()];
        let Ok(batch) = buffer.as_strided_batch(count, [rows, cols], Layout::ColMajor, ld, stride) else {
            return Ok(());
        };
        if [count, rows, cols].contains(&0) {
            return batch
                .t()
                .slice(count / 2..)?
                .block(cols / 2.., ..)?
                .to_col_major_vec(queue)
                .map(|all| assert!(all.is_empty()));
        }
        let place = |index: usize| {
            (index % rows) as u128
                + (index / rows % cols) as u128 * ld as u128
                + (index / rows / cols) as u128 * stride as u128
        };
        let places: std::collections::BTreeSet<_> = (0..count * rows * cols).map(place).collect();
        assert!(places.len() == count * rows * cols && places.last() < Some(&64));
        Ok(())
    })?;
    vm::fill(queue, 1.0, &mut buffer.as_strided_batch_mut(3, [2, 4], Layout::ColMajor, 8, 2)?)?;
    assert_eq!(vm::sum(queue, &buffer)?, 24.0, "members may lie side by side");
    Ok(())
}

/// This takes 17 GiB of device memory.
fn sizes_past_32_bits(queue: &Queue) -> Result<()> {
    const LONG: usize = (1 << 32) + 5;
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = ONE_AT_A_TIME.lock();
    let mut x = Buffer::<f32>::zeros(queue, LONG + 8)?;
    vm::add(queue, 1.0, vm::InPlace, &mut x.slice_mut(..LONG)?)?;
    x.slice_mut(LONG - 2..LONG)?.copy_from_slice(queue, &[-3.0, 0.5])?;
    blas::scal(queue, 2.0, &mut x)?;
    assert_eq!((blas::iamax(queue, &x)?, blas::iamin(queue, x.slice(..LONG)?)?), (LONG - 2, LONG - 1));
    assert!((blas::asum(queue, &x)? / (2.0 * LONG as f32) - 1.0).abs() < 1e-3);
    for far in [(1 << 31) + 1, LONG - 2] {
        let expected = if far == LONG - 2 { [2.0, 2.0, -6.0, 1.0] } else { [2.0; 4] };
        let (ones, mut c) = (Matrix::from_col_major(queue, [1, 1], &[1.0])?, Batch::zeros(queue, 2, [2, 1])?);
        blas::gemm_batch(queue, 1.0, x.as_strided_batch(2, [2, 1], Layout::ColMajor, 2, far)?, &ones, 0.0, &mut c)?;
        assert_eq!(c.to_col_major_vec(queue)?, expected);
        let (identity, mut d) =
            (Matrix::from_col_major(queue, [2, 2], &[1.0, 0.0, 0.0, 1.0])?, Matrix::zeros(queue, [2, 2])?);
        blas::gemm(queue, 1.0, x.as_strided_matrix([2, 2], Layout::ColMajor, far)?, &identity, 0.0, &mut d)?;
        assert_eq!(d.to_col_major_vec(queue)?, expected);
        assert_eq!(blas::dot(queue, x.step_by(far)?.slice(..2)?, x.slice(..2)?)?, 4.0 + 2.0 * expected[2]);
    }
    drop(x);
    queue.device().trim_memory()
}
