//! Views, copies and fills.

use syclone::{Buffer, Complex, Device, ErrorKind, Layout, Matrix, Queue, Result, Scalar};

use crate::support::{Dense, Suite, assert_fails, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for [f32, Complex<f64>]: copies_follow_strides, fills_follow_strides, slices_follow_strides);
    cases!(suite: derived_views_match_indices, wild_shapes_stay_inside, odd_sized_elements, copies_cross_devices);
}

fn copies_follow_strides<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 48, |scene| {
        let (m, n) = (scene.size(70), scene.size(70));
        let (a, mut b) = (scene.matrix::<T>(m, n)?, scene.matrix::<T>(m, n)?);
        syclone::copy(queue, a.matrix(), &mut b.matrix_mut())?;
        b.expect(queue, &a.values, 0)?;
        let (x, mut y) = (scene.vector::<T>(m)?, scene.vector::<T>(m)?);
        syclone::copy(queue, x.vector(), &mut y.vector_mut())?;
        y.expect(queue, &x.values, 0)
    })
}

fn fills_follow_strides<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let (m, n, value) = (scene.size(40), scene.size(40), scene.coefficient::<T>());
        let (mut a, mut x) = (scene.matrix::<T>(m, n)?, scene.vector::<T>(m)?);
        syclone::fill(queue, T::from_c64(value), &mut a.matrix_mut())?;
        syclone::fill(queue, T::from_c64(value), &mut x.vector_mut())?;
        a.expect(queue, &Dense::from_fn(m, n, |_, _| value), 0)?;
        x.expect(queue, &Dense::from_fn(m, 1, |_, _| value), 0)
    })
}

fn slices_follow_strides<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let listed = |a: &Dense| a.values.iter().map(|&x| T::from_c64(x)).collect::<Vec<_>>();
        let (m, n) = (scene.size(20), scene.size(20));
        let (mut a, new) = (scene.matrix::<T>(m, n)?, scene.dense::<T>(m, n));
        let (view, values) = scene.maybe_conj(&a);
        assert_eq!(view.to_col_major_vec(queue)?, listed(&values));
        assert_eq!(view.to_row_major_vec(queue)?, listed(&values.t()));
        a.matrix_mut().copy_from_row_major(queue, &listed(&new.t()))?;
        a.expect(queue, &new, 0)
    })
}

/// Applies random slices, steps and reversals to a view and to a plain list of indices alike.
fn derived_views_match_indices(queue: &Queue) -> Result<()> {
    let all: Vec<u32> = (0..120).collect();
    let buffer = Buffer::from_slice(queue, &all)?;
    scenes(queue, 128, |scene| {
        let layout = scene.one_of(&[Layout::ColMajor, Layout::RowMajor]);
        let at = |i: usize, j: usize| if layout == Layout::ColMajor { i + 10 * j } else { 12 * i + j } as u32;
        let (top, left) = (scene.below(10), scene.below(12));
        let block = buffer.as_matrix([10, 12], layout)?.block(top.., left..)?;
        let (mut view, mut expected): (_, Vec<_>) = match scene.below(4) {
            0 => (buffer.view(), all.clone()),
            1 => (block.t().col(0)?, (left..12).map(|j| at(top, j)).collect()),
            2 => (block.col(0)?, (top..10).map(|i| at(i, left)).collect()),
            _ => (block.diagonal()?, (top..10).zip(left..12).map(|(i, j)| at(i, j)).collect()),
        };
        for _ in 0..4 {
            let (start, step) = (scene.below(expected.len() / 3 + 1), scene.one_of(&[1, 1, 1, 2, 3, usize::MAX]));
            view = view.split_at(start)?.1.step_by(step)?;
            expected = expected.into_iter().skip(start).step_by(step).collect();
            if scene.flag() {
                view = view.rev();
                expected.reverse();
            }
            assert_eq!(view.to_vec(queue)?, expected);
        }
        Ok(())
    })
}

/// Each shape is either refused, or reaches only elements that a wide-integer calculation puts inside the buffer.
fn wild_shapes_stay_inside(queue: &Queue) -> Result<()> {
    const WILD: [usize; 13] =
        [0, 1, 2, 3, 7, 20, 21, 1 << 31, (1 << 32) + 1, 1 << 61, 1 << 63, usize::MAX - 1, usize::MAX];
    let buffer = Buffer::from_slice(queue, &(0..20).collect::<Vec<u32>>())?;
    for (rows, cols, ld) in WILD.into_iter().flat_map(|r| WILD.into_iter().flat_map(move |c| WILD.map(|ld| (r, c, ld))))
    {
        let needed = (cols as u128).saturating_sub(1) * ld as u128 + rows as u128;
        match buffer.as_strided_matrix([rows, cols], Layout::ColMajor, ld) {
            Ok(a) if rows == 0 || cols == 0 => assert!(a.t().block(.., ..)?.to_row_major_vec(queue)?.is_empty()),
            Ok(a) => {
                assert!(ld >= rows && needed <= 20);
                assert_eq!(a.to_col_major_vec(queue)?.last().map(|&last| u128::from(last) + 1), Some(needed));
            }
            Err(error) => assert!(ld < rows || needed > 20 || cols > 1 << 60, "{error}"),
        }
        assert_eq!(buffer.slice(rows..=cols).is_ok(), cols < 20 && rows <= cols + 1);
    }
    assert_fails(Matrix::<f64>::zeros(queue, [1 << 40, 1 << 40]), ErrorKind::InvalidArgument, "addressed");
    assert_fails(Buffer::<()>::zeros(queue, 3), ErrorKind::InvalidArgument, "size");
    Ok(())
}

fn odd_sized_elements(queue: &Queue) -> Result<()> {
    let mut x = Buffer::from_slice(queue, &[[1u16, 2, 3], [4, 5, 6], [7, 8, 9]])?;
    syclone::fill(queue, [0, 10, 20], &mut x.step_by_mut(2)?.slice_mut(1..)?)?;
    assert_eq!(x.rev().to_vec(queue)?, [[0, 10, 20], [4, 5, 6], [1, 2, 3]]);
    Ok(())
}

fn copies_cross_devices(queue: &Queue) -> Result<()> {
    let mut others = Device::all()?;
    others.extend(queue.device().with_private_context());
    for other in others {
        let there = Queue::new(&other)?;
        let a = Matrix::from_row_major(queue, [2, 3], &[1, 2, 3, 4, 5, 6])?;
        let (mut b, mut back) = (Matrix::zeros(&there, [3, 3])?, Buffer::zeros(queue, 3)?);
        syclone::copy(queue, &a, &mut b.block_mut(1.., ..)?)?;
        syclone::copy(queue, b.row(2)?.rev(), &mut back)?;
        assert_eq!(b.to_row_major_vec(&there)?, [0, 0, 0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(back.to_vec(queue)?, [6, 5, 4]);
        if other != *queue.device() {
            assert_fails(back.to_vec(&there), ErrorKind::WrongDevice, queue.device().name());
        }
    }
    Ok(())
}
