//! Copies and fills between layouts, in each element size that has a kernel of its own.

use std::fmt::Debug;

use syclone::{Buffer, Element, Layout, Queue, Result};

use crate::support::{Suite, cases};

pub fn register(suite: &mut Suite) {
    cases!(suite: blocks_are_copied_transposed_and_filled);
}

fn between_layouts<T: Element + PartialEq + Debug>(queue: &Queue, value: impl Fn(usize) -> T) -> Result<()> {
    const LEN: usize = 6400;
    let source: Vec<_> = (0..LEN).map(&value).collect();
    let from = Buffer::from_slice(queue, &source)?;
    for (shape @ [rows, cols], start, ld) in [([45, 70], 1, 73), ([64, 32], 16, 80), ([3, 9], 2, 10), ([33, 8], 0, 34)]
    {
        for layout in [Layout::RowMajor, Layout::ColMajor] {
            let (mut copied, mut filled) = (vec![value(7); LEN], vec![value(7); LEN]);
            let mut to = Buffer::from_slice(queue, &copied)?;
            for (row, col) in (0..rows).flat_map(|row| (0..cols).map(move |col| (row, col))) {
                let at = start + if layout == Layout::RowMajor { row * ld + col } else { col * ld + row };
                (copied[at], filled[at]) = (source[row * 96 + col], value(300));
            }
            let block = from.as_strided_matrix(shape, Layout::RowMajor, 96)?;
            syclone::copy(queue, block, &mut to.slice_mut(start..)?.as_strided_matrix_mut(shape, layout, ld)?)?;
            assert!(to.to_vec(queue)? == copied, "{shape:?} {layout:?} of {} bytes", size_of::<T>());
            syclone::fill(queue, value(300), &mut to.slice_mut(start..)?.as_strided_matrix_mut(shape, layout, ld)?)?;
            assert!(to.to_vec(queue)? == filled, "{shape:?} {layout:?} of {} bytes", size_of::<T>());
        }
    }
    Ok(())
}

fn blocks_are_copied_transposed_and_filled(queue: &Queue) -> Result<()> {
    between_layouts(queue, |index| (index % 251) as u8)?;
    between_layouts(queue, |index| index as u16)?;
    between_layouts(queue, |index| index as f32)?;
    between_layouts(queue, |index| index as f64)?;
    between_layouts(queue, |index| [index as u64, !index as u64])
}
