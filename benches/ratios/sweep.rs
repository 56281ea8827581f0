//! Every BLAS routine, small and large and in both layouts, beside another library's call for the same work.
//!
//! That library is column-major. For a row-major matrix it gets the transposed call, as from a C programmer. Where
//! it has none, which is for the conjugating routines of level 2, it gets the column-major one.

use std::cell::RefCell;
use std::time::Duration;

use libloading::Library;
use syclone::blas::{self, Band, Packed};
use syclone::{Buffer, Complex, Device, Diag, Layout, Queue, Scalar, Side, Uplo};

use crate::report::{Report, burst};
use crate::vendor::noise;
use crate::{Gpu, Result};

/// Diagonals on each side of a band.
const K: usize = 8;

/// Operands that stay near the identity, so that repeating a call neither overflows nor underflows.
struct Operands<T> {
    n: usize,
    /// The inputs: full, packed lower by columns, and band. Then two outputs, which also serve as vectors.
    inputs: [Buffer<T>; 3],
    outputs: [Buffer<T>; 2],
}

impl<T: Scalar> Operands<T> {
    fn new(queue: &Queue, n: usize, level: usize) -> Result<Self> {
        let (order, len) = if level == 1 { (1, n) } else { (n, n * n) };
        let near_identity = |len: usize, diagonal: &dyn Fn(usize) -> usize| {
            let mut values: Vec<T> = noise::<T>(len).into_iter().map(|x| x * T::from_c64(1e-12.into())).collect();
            (0..order).for_each(|j| values[diagonal(j)] = T::one());
            Buffer::from_slice(queue, &values)
        };
        let full = near_identity(order * order, &|j| j * (order + 1))?;
        let packed = near_identity(order * (order + 1) / 2, &|j| j * (2 * order - j + 1) / 2)?;
        let band = near_identity(order * (2 * K + 1), &|j| j * (K + 1))?;
        let output = || Buffer::from_slice(queue, &noise(len));
        Ok(Self { n, inputs: [full, packed, band], outputs: [output()?, output()?] })
    }
}

type Ours<T> = fn(&Queue, &mut Operands<T>, Layout) -> syclone::Result<()>;

/// A routine's level, its name after the type's letter, its arguments as in [`Peer::arguments`], and our call.
struct Routine<T>(usize, &'static str, &'static str, Ours<T>);

/// Row-major calls use the same memory, with the other triangle and from the other side.
macro_rules! routines {
    (|$q:ident, $one:ident, $uplo:ident, $a:ident, $p:ident, $h:ident, $g:ident, $x:ident, $y:ident, $b:ident, $c:ident|
     $($level:literal $name:literal $arguments:literal $uses:ident => $call:expr;)+) => {
        [$(Routine($level, $name, $arguments, #[allow(unused)] |$q, operands, layout| {
            let Operands { n, inputs: [full, packed, band], outputs: [first, second] } = operands;
            let (n, col_major, $one) = (*n, layout == Layout::ColMajor, Scalar::from_c64(1.0.into()));
            let $one = same_type($one, full);
            let $uplo = if col_major { Uplo::Lower } else { Uplo::Upper };
            let lines = |width: usize| band.slice(..width * n)?.as_matrix(if col_major { [width, n] } else { [n, width] }, layout);
            let $a = || full.as_matrix([n, n], layout);
            let $p = Packed::new(&*packed, $uplo, layout);
            let $h = || lines(K + 1).map(|lines| Band::new(lines, [n, n], K * usize::from(col_major), K * usize::from(!col_major)));
            let $g = || lines(2 * K + 1).map(|lines| Band::new(lines, [n, n], K, K));
            routines!(@$uses n, layout, $uplo, first, second, $x, $y, $b, $c);
            $call.map(drop)
        })),+]
    };
    (@vectors $n:ident, $layout:ident, $uplo:ident, $first:ident, $second:ident, $x:ident, $y:ident, $b:ident, $c:ident) => {
        let ($x, $y) = (&mut $first.slice_mut(..$n)?, &mut $second.slice_mut(..$n)?);
    };
    (@update $n:ident, $layout:ident, $uplo:ident, $first:ident, $second:ident, $x:ident, $y:ident, $b:ident, $c:ident) => {
        let ($x, $c) = ($first.slice(..$n)?, &mut $second.as_matrix_mut([$n, $n], $layout)?);
    };
    (@packed $n:ident, $layout:ident, $uplo:ident, $first:ident, $second:ident, $x:ident, $y:ident, $b:ident, $c:ident) => {
        let ($x, $c) = ($first.slice(..$n)?, Packed::new($second.slice_mut(..$n * ($n + 1) / 2)?, $uplo, $layout));
    };
    (@matrices $n:ident, $layout:ident, $uplo:ident, $first:ident, $second:ident, $x:ident, $y:ident, $b:ident, $c:ident) => {
        let ($b, $c) = ($first.as_matrix([$n, $n], $layout)?, &mut $second.as_matrix_mut([$n, $n], $layout)?);
    };
}

fn same_type<T>(value: T, _: &Buffer<T>) -> T {
    value
}

const PLAIN: Diag = Diag::NonUnit;

const REAL: &[Routine<f64>] = &routines! {
    |q, one, uplo, a, p, h, g, x, y, b, c|
    1 "asum" "nxr" vectors => blas::asum(q, x);
    1 "axpy" "n@xy" vectors => blas::axpy(q, one, x, y);
    1 "copy" "nxy" vectors => blas::copy(q, x, y);
    1 "dot" "nxyr" vectors => blas::dot(q, x, y);
    1 "amax" "nxr" vectors => blas::iamax(q, x);
    1 "amin" "nxr" vectors => blas::iamin(q, x);
    1 "nrm2" "nxr" vectors => blas::nrm2(q, x);
    1 "rot" "nxy68" vectors => blas::rot(q, x, y, 0.6, 0.8);
    1 "scal" "n-x" vectors => blas::scal(q, -one, x);
    1 "swap" "nxy" vectors => blas::swap(q, x, y);
    2 "gemv" "Tnn@ax@y" vectors => blas::gemv(q, one, a()?, x, one, y);
    2 "gbmv" "Tnnkk@gx@y" vectors => blas::gbmv(q, one, g()?, x, one, y);
    2 "symv" "Ln@ax@y" vectors => blas::symv(q, uplo, one, a()?, x, one, y);
    2 "sbmv" "Lnk@hx@y" vectors => blas::sbmv(q, one, h()?, x, one, y);
    2 "spmv" "Ln@px@y" vectors => blas::spmv(q, one, p, x, one, y);
    2 "trmv" "LTDnax" vectors => blas::trmv(q, uplo, PLAIN, a()?, x);
    2 "trsv" "LTDnax" vectors => blas::trsv(q, uplo, PLAIN, a()?, x);
    2 "tbmv" "LTDnkhx" vectors => blas::tbmv(q, PLAIN, h()?, x);
    2 "tbsv" "LTDnkhx" vectors => blas::tbsv(q, PLAIN, h()?, x);
    2 "tpmv" "LTDnpx" vectors => blas::tpmv(q, PLAIN, p, x);
    2 "tpsv" "LTDnpx" vectors => blas::tpsv(q, PLAIN, p, x);
    2 "ger" "nn@xxc" update => blas::ger(q, one, x, x, c);
    2 "syr" "Ln@xc" update => blas::syr(q, uplo, one, x, c);
    2 "syr2" "Ln@xxc" update => blas::syr2(q, uplo, one, x, x, c);
    2 "spr" "Ln@xo" packed => blas::spr(q, one, x, c);
    2 "spr2" "Ln@xxo" packed => blas::spr2(q, one, x, x, c);
    3 "gemm" "NNnnn@ab@c" matrices => blas::gemm(q, one, a()?, b, one, c);
    3 "symm" "SLnn@ab@c" matrices => blas::symm(q, side(uplo), uplo, one, a()?, b, one, c);
    3 "syrk" "LTnn@b@c" matrices => blas::syrk(q, uplo, one, b, one, c);
    3 "syr2k" "LTnn@ab@c" matrices => blas::syr2k(q, uplo, one, a()?, b, one, c);
    3 "trmm" "SLNDnn@acC" matrices => blas::trmm(q, side(uplo), uplo, PLAIN, one, a()?, c);
    3 "trsm" "SLNDnn@ac" matrices => blas::trsm(q, side(uplo), uplo, PLAIN, one, a()?, c);
    3 "geam" "NNnn@a@bc" matrices => blas::omatadd(q, one, a()?, one, b, c);
};

const COMPLEX: &[Routine<Complex<f64>>] = &routines! {
    |q, one, uplo, a, p, h, g, x, y, b, c|
    1 "dotc" "nxyr" vectors => blas::dotc(q, x, y);
    1 "dotu" "nxyr" vectors => blas::dotu(q, x, y);
    2 "hemv" "Ln@ax@y" vectors => blas::hemv(q, uplo, one, a()?, x, one, y);
    2 "hbmv" "Lnk@hx@y" vectors => blas::hbmv(q, one, h()?, x, one, y);
    2 "hpmv" "Ln@px@y" vectors => blas::hpmv(q, one, p, x, one, y);
    2 "geru" "nn@xxc" update => blas::geru(q, one, x, x, c);
    2 "gerc" "nn@xxc" update => blas::gerc(q, one, x, x, c);
    2 "her" "Ln@xc" update => blas::her(q, uplo, 1.0, x, c);
    2 "her2" "Ln@xxc" update => blas::her2(q, uplo, one, x, x, c);
    2 "hpr" "Ln@xo" packed => blas::hpr(q, 1.0, x, c);
    2 "hpr2" "Ln@xxo" packed => blas::hpr2(q, one, x, x, c);
    3 "hemm" "SLnn@ab@c" matrices => blas::hemm(q, side(uplo), uplo, one, a()?, b, one, c);
    3 "herk" "LHnn@b@c" matrices => blas::herk(q, uplo, 1.0, b, 1.0, c);
    3 "her2k" "LHnn@ab@c" matrices => blas::her2k(q, uplo, one, a()?, b, 1.0, c);
};

fn side(uplo: Uplo) -> Side {
    if uplo == Uplo::Lower { Side::Left } else { Side::Right }
}

/// The library to compare with. Both take only integers and pointers, so one signature serves for every routine.
struct Peer<'a> {
    name: &'static str,
    library: &'a Library,
    /// `None` for a Fortran library on the host.
    gpu: Option<&'a Gpu>,
    queue: Queue,
    /// For each level, the small and the large size. A third is drawn from those up to the large one.
    sizes: &'a [[usize; 2]],
    targets: [f64; 3],
}

#[repr(align(16))]
struct Number([f64; 2]);

impl Peer<'_> {
    fn address<T: Scalar>(&self, buffer: &Buffer<T>) -> Result<usize> {
        Ok(match self.gpu {
            Some(gpu) => gpu.address(buffer)? as usize,
            None => buffer.map()?.as_ptr() as usize,
        })
    }

    /// Spells out a routine's arguments. They are leaked, since Fortran takes each by reference.
    fn arguments<T: Scalar>(&self, letters: &str, operands: &Operands<T>, layout: Layout) -> Result<[usize; 16]> {
        let place = |value: [f64; 2]| std::ptr::from_mut(&mut Box::leak(Box::new(Number(value))).0) as usize;
        let int = |value: usize| if self.gpu.is_some() { value } else { place([f64::from_bits(value as u64), 0.0]) };
        let choice = |letter: u8, code: usize| int(if self.gpu.is_some() { code } else { letter.into() });
        let ([full, packed, band], [first, second], n) = (&operands.inputs, &operands.outputs, operands.n);
        let mut words: Vec<usize> = self.gpu.iter().map(|gpu| *gpu.blas.handle() as usize).collect();
        for letter in letters.bytes() {
            words.extend(match letter {
                b'T' if layout == Layout::RowMajor => vec![choice(b'T', 1)],
                b'H' if layout == Layout::RowMajor => vec![choice(b'C', 2)],
                b'N' | b'D' | b'T' | b'H' => vec![choice(b'N', 0)],
                b'L' | b'S' => vec![choice(b'L', 0)],
                b'n' => vec![int(n)],
                b'k' => vec![int(K)],
                b'@' | b'r' => vec![place([1.0, 0.0])],
                b'-' => vec![place([-1.0, 0.0])],
                b'6' | b'8' => vec![place([f64::from(letter - b'0') / 10.0, 0.0])],
                b'x' => vec![self.address(first)?, int(1)],
                b'y' => vec![self.address(second)?, int(1)],
                b'a' => vec![self.address(full)?, int(n)],
                b'b' => vec![self.address(first)?, int(n)],
                b'c' | b'C' => vec![self.address(second)?, int(n)],
                b'g' => vec![self.address(band)?, int(2 * K + 1)],
                b'h' => vec![self.address(band)?, int(K + 1)],
                b'p' => vec![self.address(packed)?],
                _ => vec![self.address(second)?],
            });
        }
        // Spare words stand for the lengths of Fortran's one-letter strings.
        Ok(std::array::from_fn(|index| words.get(index).copied().unwrap_or(1)))
    }

    /// The median time of each pair of contenders, ours first.
    fn medians(&self, pairs: &mut [[Box<dyn FnMut() -> f64 + '_>; 2]], is_one_thread: bool) -> Vec<Vec<f64>> {
        if self.gpu.is_some() || is_one_thread {
            return pairs.iter_mut().map(|[ours, theirs]| Report::medians(&mut [ours, theirs])).collect();
        }
        // OpenBLAS's threads spin for over 0.1 s after a call, and would take the cores from ours. So no turns are taken.
        let [ours, theirs] = [0, 1]
            .map(|side| pairs.iter_mut().flat_map(|pair| Report::medians(&mut [&mut pair[side]])).collect::<Vec<_>>());
        std::thread::sleep(Duration::from_millis(300));
        ours.into_iter().zip(theirs).map(|(ours, theirs)| vec![ours, theirs]).collect()
    }

    fn symbol(&self, name: &str) -> String {
        match self.gpu {
            Some(_) => {
                format!("cublas{}{}{}", name[..1].to_uppercase(), &name[1..], if name == "dgeam" { "" } else { "_v2" })
            }
            None => format!("{name}_"),
        }
    }

    fn sweep<T: Scalar>(&self, report: &mut Report, letter: &str, routines: &[Routine<T>]) -> Result {
        type W = usize;
        type Function = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> i32;
        let sizes = self.sizes.iter().zip(1..).flat_map(|(&[small, large], level)| {
            let [drawn] = crate::sizes::drawn(&format!("{} {letter} {level}", self.name), 2 * K + 1..=large);
            [small, large, drawn].into_iter().zip(self.targets).map(move |(n, target)| (level, n, target))
        });
        for (level, n, target) in sizes {
            let (queue, calls) = (&self.queue, if n.pow(level as u32) < 1 << 20 { 100 } else { 4 });
            let operands = &RefCell::new(Operands::<T>::new(queue, n, level)?);
            let (mut rows, mut pairs) = (Vec::new(), Vec::<[Box<dyn FnMut() -> f64>; 2]>::new());
            for &Routine(_, name, letters, ours) in routines.iter().filter(|routine| routine.0 == level) {
                let name = format!("{}{letter}{name}", if name.starts_with("am") { "i" } else { "" });
                // SAFETY: the routine reads a prefix of these words, which describe live operands.
                let function = *unsafe { self.library.get::<Function>(&self.symbol(&name)) }?;
                for (layout, suffix) in
                    [(Layout::ColMajor, ""), (Layout::RowMajor, ", row-major")].into_iter().take(level)
                {
                    let [a, b, c, d, e, f, g, h, i, j, k, l, m, o, p, r] =
                        self.arguments(letters, &operands.borrow(), layout)?;
                    // SAFETY: as above.
                    let raw = move || unsafe { function(a, b, c, d, e, f, g, h, i, j, k, l, m, o, p, r) };
                    let theirs = move || match self.gpu {
                        Some(gpu) => gpu.theirs(calls, || Some(raw()).filter(|&status| status == 0).ok_or(letters)),
                        None => burst(calls, || _ = raw(), || ()),
                    };
                    let call = move || ours(queue, &mut operands.borrow_mut(), layout).unwrap();
                    pairs.push([Box::new(move || burst(calls, call, || queue.wait().unwrap())), Box::new(theirs)]);
                    // This needs temporaries, whose cost is shown but has no target.
                    let is_composed = self.gpu.is_some() && n > 2048 && layout == Layout::RowMajor && name == "zhemv";
                    let note = if is_composed { ", through temporaries" } else { "" };
                    rows.push((format!("{name} {n}{suffix}{note}"), (!is_composed).then_some(target)));
                }
            }
            for ((name, target), times) in rows.iter().zip(self.medians(&mut pairs, level == 1 && n < 10_000)) {
                report.row(name, times[0], self.name, times[1], *target);
            }
        }
        Ok(())
    }

    fn run(&self, report: &mut Report) -> Result {
        self.sweep(report, "d", REAL).and_then(|()| self.sweep(report, "z", COMPLEX))
    }
}

pub fn gpu(report: &mut Report, gpu: &Gpu) -> Result {
    // SAFETY: the library is loaded already.
    let library = &unsafe { Library::new("libcublas.so") }?;
    let (sizes, targets) = (&[[1000, 30_000_000], [48, 6000], [48, 2500]], [1.0 / 1.07, 0.98, 0.91]);
    Peer { name: "cuBLAS", library, gpu: Some(gpu), queue: gpu.queue.clone(), sizes, targets }.run(report)
}

pub fn host(report: &mut Report, host: &Device) -> Result {
    let Some(library) = crate::vendor::openblas()? else { return Ok(()) };
    let (sizes, targets) = (&[[5000, 4_000_000], [150, 2000]], [0.5; 3]);
    Peer { name: "OpenBLAS", library, gpu: None, queue: Queue::new(host)?, sizes, targets }.run(report)
}
