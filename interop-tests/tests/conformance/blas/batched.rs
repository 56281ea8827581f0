//! Strided batches and groups.

use syclone::{BatchMut, BatchRef, Diag, ErrorKind, Layout, Matrix, Queue, Result, Scalar, Side, blas};

use super::{dominant, from_side, splice, triangle};
use crate::support::{Dense, Placed, Scene, Suite, assert_fails, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite for scalars: vectors, matrices, many_tiny_products);
    cases!(suite: groups_differ_in_size_and_are_checked_first);
}

/// Matrices in one guarded buffer, with gaps between their lines and between one another.
struct Stack<T> {
    memory: Placed<T>,
    members: Vec<Dense>,
    shape: [usize; 2],
    layout: Layout,
    ld: usize,
    stride: usize,
}

impl<T: Scalar> Stack<T> {
    fn new(scene: &Scene<'_>, count: usize, shape: [usize; 2], shaping: fn(&Dense) -> Dense) -> Result<Self> {
        let layout = scene.layout();
        let [inner, outer] = if layout == Layout::ColMajor { shape } else { [shape[1], shape[0]] };
        let ld = inner + scene.below(3);
        let stride = ld * outer + scene.below(3);
        let filler = scene.dense::<T>(count * stride + 1, 1);
        let members =
            (0..count).map(|_| shaping(&scene.dense::<T>(shape[0], shape[1])).map(|_, _, x| T::from_c64(x).to_c64()));
        let memory = scene.put_matrix_in(&filler, Layout::ColMajor)?;
        let mut stack = Self { memory, members: members.collect(), shape, layout, ld, stride };
        stack.memory = scene.put_matrix_in(&stack.image(&stack.members), Layout::ColMajor)?;
        Ok(stack)
    }

    /// An input, which now and then has one member for all.
    fn input(scene: &Scene<'_>, count: usize, shape: [usize; 2], shaping: fn(&Dense) -> Dense) -> Result<Self> {
        Self::new(scene, scene.one_of(&[count, count, 1]), shape, shaping)
    }

    fn image(&self, members: &[Dense]) -> Dense {
        let mut image = self.memory.values.clone();
        let [down, across] = if self.layout == Layout::ColMajor { [1, self.ld] } else { [self.ld, 1] };
        for (index, member) in members.iter().enumerate() {
            member.map(|i, j, x| std::mem::replace(&mut image[(index * self.stride + i * down + j * across, 0)], x));
        }
        image
    }

    fn member(&self, index: usize) -> &Dense {
        &self.members[index % self.members.len()]
    }

    fn view(&self) -> BatchRef<'_, T> {
        let all = self.memory.matrix().col(0).unwrap();
        all.as_strided_batch(self.members.len(), self.shape, self.layout, self.ld, self.stride).unwrap()
    }

    fn view_mut(&mut self) -> BatchMut<'_, T> {
        let all = self.memory.matrix_mut().col_mut(0).unwrap();
        all.as_strided_batch_mut(self.members.len(), self.shape, self.layout, self.ld, self.stride).unwrap()
    }

    fn expect(&self, queue: &Queue, member: impl Fn(usize, &Dense) -> Dense) -> Result<()> {
        let members: Vec<_> = self.members.iter().enumerate().map(|(index, old)| member(index, old)).collect();
        self.memory.expect(queue, &self.image(&members), 48)
    }
}

/// Calls the strided form, or the grouped form with one group.
macro_rules! either {
    ($scene:ident, $strided:ident / $grouped:ident($($argument:expr),+; $output:expr)) => {
        match $scene.flag() {
            true => blas::$strided($scene.queue, $($argument,)+ &mut $output),
            false => blas::$grouped($scene.queue, [($($argument,)+ $output)]),
        }?
    };
}

fn vectors<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 48, |scene| {
        let ([m, n, count], alpha, beta) =
            ([12; 3].map(|most| scene.size(most)), scene.coefficient::<T>(), scene.coefficient::<T>());
        let (mut y, factor) = (Stack::<T>::new(scene, count, [m, 1], Dense::clone)?, T::from_c64(alpha));
        let which = scene.below(3);
        let x = Stack::<T>::input(scene, count, [if which == 2 { n } else { m }, 1], Dense::clone)?;
        if which == 0 {
            either!(scene, axpy_batch / axpy_grouped(factor, x.view(); y.view_mut()));
            y.expect(queue, |index, old| x.member(index) * alpha + old.clone())
        } else if which == 1 {
            either!(scene, copy_batch / copy_grouped(x.view(); y.view_mut()));
            y.expect(queue, |index, _| x.member(index).clone())
        } else {
            let a = Stack::<T>::input(scene, count, [m, n], Dense::clone)?;
            either!(scene, gemv_batch / gemv_grouped(factor, a.view().conj(), x.view(), T::from_c64(beta); y.view_mut()));
            y.expect(queue, |index, old| &(&a.member(index).conj() * x.member(index)) * alpha + old * beta)
        }
    })
}

fn matrices<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 128, |scene| {
        let ([m, n, k, count], which) = ([scene.one_of(&[8, 18]); 4].map(|most| scene.size(most)), scene.below(7));
        let (alpha, beta, side, uplo) =
            (scene.coefficient::<T>(), scene.coefficient::<T>(), scene.side(), scene.uplo());
        let (first, second, order) = (T::from_c64(alpha), T::from_c64(beta), if side == Side::Left { m } else { n });
        let input = |shape| Stack::<T>::input(scene, count, shape, Dense::clone);
        let mut c = Stack::<T>::new(scene, count, [m, if which == 2 { m } else { n }], Dense::clone)?;
        match which {
            0 | 1 => {
                let (a, b) = (input([k, m])?, input([k, n])?);
                either!(scene, gemm_batch / gemm_grouped(first, a.view().adjoint(), b.view(), second; c.view_mut()));
                c.expect(queue, |index, old| &(&a.member(index).adjoint() * b.member(index)) * alpha + old * beta)
            }
            2 => {
                let a = input([m, k])?;
                either!(scene, syrk_batch / syrk_grouped(uplo, first, a.view(), second; c.view_mut()));
                c.expect(queue, |index, old| {
                    splice(uplo, &(&(a.member(index) * &a.member(index).t()) * alpha + old * beta), old)
                })
            }
            3 => {
                // The right-hand sides are made from known solutions.
                let (a, solutions) = (Stack::<T>::input(scene, count, [order; 2], dominant)?, c.members.clone());
                let lower = |index| triangle(&a.member(index).conj(), uplo, Diag::NonUnit);
                c.members = solutions.iter().enumerate().map(|(index, x)| from_side(side, &lower(index), x)).collect();
                c.memory = scene.put_matrix_in(&c.image(&c.members), Layout::ColMajor)?;
                either!(scene, trsm_batch / trsm_grouped(side, uplo, Diag::NonUnit, first, a.view().conj(); c.view_mut()));
                c.expect(queue, |index, _| &solutions[index] * alpha)
            }
            4 => {
                let (a, x) = (input([m, n])?, input([order, 1])?);
                either!(scene, dgmm_batch / dgmm_grouped(side, a.view(), x.view(); c.view_mut()));
                c.expect(queue, |index, _| {
                    a.member(index).map(|i, j, a| a * x.member(index)[(if side == Side::Left { i } else { j }, 0)])
                })
            }
            5 => {
                let a = input([n, m])?;
                either!(scene, omatcopy_batch / omatcopy_grouped(first, a.view().t(); c.view_mut()));
                c.expect(queue, |index, _| &a.member(index).t() * alpha)
            }
            _ => {
                let (a, b) = (input([m, n])?, input([m, n])?);
                blas::omatadd_batch(queue, first, a.view(), second, b.view().conj(), &mut c.view_mut())?;
                c.expect(queue, |index, _| a.member(index) * alpha + &b.member(index).conj() * beta)
            }
        }
    })
}

/// Each of these sizes has a kernel of its own, so none is left to chance.
fn many_tiny_products<T: Scalar>(queue: &Queue) -> Result<()> {
    [4, 8, 16].into_iter().try_for_each(|most| many_products_up_to::<T>(queue, most))
}

fn many_products_up_to<T: Scalar>(queue: &Queue, most: usize) -> Result<()> {
    scenes(queue, 6, |scene| {
        let ([m, n, k], count) = ([most; 3].map(|most| most - scene.below(most / 2)), 256 + scene.below(40));
        let (alpha, beta) = (scene.value::<T>(), scene.coefficient::<T>());
        let (a, b) = (
            Stack::<T>::input(scene, count, [m, k], Dense::clone)?,
            Stack::<T>::input(scene, count, [k, n], Dense::clone)?,
        );
        let mut c = Stack::<T>::new(scene, count, [m, n], Dense::clone)?;
        blas::gemm_batch(queue, T::from_c64(alpha), a.view(), b.view().conj(), T::from_c64(beta), &mut c.view_mut())?;
        c.expect(queue, |index, old| &(a.member(index) * &b.member(index).conj()) * alpha + old * beta)
    })
}

fn groups_differ_in_size_and_are_checked_first(queue: &Queue) -> Result<()> {
    let [small, large] = [1, 2].map(|n| Matrix::from_col_major(queue, [n, n], &vec![1.0f32; n * n]).unwrap());
    let [mut c, mut d] = [1, 2].map(|n| Matrix::zeros(queue, [n, n]).unwrap());
    let mismatched =
        blas::gemm_grouped(queue, [(1.0, &small, &small, 1.0, &mut c), (1.0, &large, &small, 1.0, &mut d)]);
    assert_fails(mismatched, ErrorKind::InvalidArgument, "gemm_grouped: in group 1");
    blas::gemm_grouped(queue, [(3.0, &small, &small, 1.0, &mut c), (5.0, &large, &large, 1.0, &mut d)])?;
    assert_eq!((c.to_col_major_vec(queue)?, d.to_col_major_vec(queue)?), (vec![3.0], vec![10.0; 4]));
    Ok(())
}
