//! Netlib's LAPACK takes up the factors that we export. Without that library these cases are ignored.

use std::ffi::c_void;
use std::sync::LazyLock;

use libloading::Library;
use syclone::solver::{self, Pivots};
use syclone::{Buffer, DType, Device, Queue, Result, Scalar, Side, Uplo};

use super::{UPLOS, assert_orthonormal, assert_rebuilds, assert_solves};
use crate::support::{Dense, Suite, cases, scenes};

pub fn register(suite: &mut Suite) {
    cases!(suite if has_netlib for scalars: solves_with_our_factors, expands_our_reflectors);
}

static LAPACK: LazyLock<Option<Library>> = LazyLock::new(|| {
    let load = |name: &str| {
        let file = format!("lib{name}.so.3");
        let debian = format!("/usr/lib/{}-linux-gnu/{name}/{file}", std::env::consts::ARCH);
        // SAFETY: the libraries' initialisers do nothing that concerns us.
        [debian, file].into_iter().find_map(|path| unsafe { Library::new(path) }.ok())
    };
    // Otherwise LAPACK binds to OpenBLAS, whose reads past the end of a vector hit the simulator's guard pages.
    let _netlibs_blas = load("blas");
    load("lapack")
});

fn has_netlib(_: &Device) -> bool {
    LAPACK.is_some()
}

enum Argument<'a, T> {
    Letter(u8),
    Size(usize),
    Integers(&'a [i32]),
    Input(&'a Dense),
    Output(&'a mut Vec<T>),
}

use Argument::*;

/// Calls the first of `names` for a real `T`, and otherwise the second. `info` is added, and must come back as zero.
fn call<T: Scalar>(names: [&str; 2], arguments: &mut [Argument<'_, T>]) {
    type P = *mut c_void;
    let letter = match T::DTYPE {
        DType::F32 => 's',
        DType::F64 => 'd',
        DType::C32 => 'c',
        _ => 'z',
    };
    let (name, mut info) = (format!("{letter}{}_", names[usize::from(T::DTYPE.is_complex())]), 0i32);
    let (mut integers, mut inputs) = (Vec::<Vec<i32>>::new(), Vec::<Vec<T>>::new());
    let mut pointers: Vec<P> = Vec::new();
    for argument in arguments {
        pointers.push(match argument {
            Letter(letter) => std::ptr::from_mut(letter).cast(),
            Size(size) => integers.push_mut(vec![*size as i32]).as_mut_ptr().cast(),
            Integers(values) => integers.push_mut(values.to_vec()).as_mut_ptr().cast(),
            Input(values) => inputs.push_mut(values.typed()).as_mut_ptr().cast(),
            Output(values) => values.as_mut_ptr().cast(),
        });
    }
    pointers.push((&raw mut info).cast());
    // The spare ones serve as the hidden lengths of one-letter strings.
    let [a, b, c, d, e, f, g, h, i, j, k, l] =
        std::array::from_fn(|at| pointers.get(at).copied().unwrap_or(std::ptr::without_provenance_mut(1)));
    // SAFETY: each case passes the routine's own arguments, with arrays of the sizes that they state.
    unsafe {
        let routine =
            LAPACK.as_ref().unwrap().get::<unsafe extern "C" fn(P, P, P, P, P, P, P, P, P, P, P, P)>(&name).unwrap();
        routine(a, b, c, d, e, f, g, h, i, j, k, l);
    }
    assert_eq!(info, 0, "{name}");
}

fn letter<'a, T>(uplo: Uplo) -> Argument<'a, T> {
    Letter(if uplo == Uplo::Lower { b'L' } else { b'U' })
}

fn solves_with_our_factors<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 64, |scene| {
        let (kind, n, uplo) = (scene.below(4), 1 + scene.size(70), scene.one_of(&UPLOS));
        let (random, b) = (scene.general::<T>(n, n), scene.dense::<T>(n, 2));
        let whole = match kind {
            0 => random,
            1 => scene.definite::<T>(n),
            2 => (random.t() + random).rounded::<T>(),
            _ => scene.indefinite::<T>(n),
        };
        let mut a = scene.put_matrix::<T>(&if kind == 0 { whole.clone() } else { whole.only(uplo) })?;
        let (mut x, mut pivots, mut blocks) = (b.typed::<T>(), Pivots::new(queue, [n, n])?, Buffer::zeros(queue, n)?);
        let (status, names) = match kind {
            0 => (solver::getrf(queue, &mut a.matrix_mut(), &mut pivots)?, ["getrs"; 2]),
            1 => (solver::potrf(queue, uplo, &mut a.matrix_mut())?, ["potrs"; 2]),
            2 => (solver::sytrf(queue, uplo, &mut a.matrix_mut(), &mut blocks)?, ["sytrs"; 2]),
            _ => (solver::hetrf(queue, uplo, &mut a.matrix_mut(), &mut blocks)?, ["sytrs", "hetrs"]),
        };
        status.check()?;
        let (factors, swaps) = (a.fetch(queue)?, if kind == 0 { pivots.to_vec(queue)? } else { blocks.to_vec(queue)? });
        assert!(kind == 0 || factors.other_half(uplo) == a.values.other_half(uplo), "the other triangle has changed");
        let mut arguments =
            vec![if kind == 0 { Letter(b'N') } else { letter(uplo) }, Size(n), Size(2), Input(&factors), Size(n)];
        arguments.extend((kind != 1).then_some(Integers(&swaps)).into_iter().chain([Output(&mut x), Size(n)]));
        call(names, &mut arguments);
        assert_solves::<T>(&whole, &Dense::of(n, 2, &x), &b);
        Ok(())
    })
}

fn expands_our_reflectors<T: Scalar>(queue: &Queue) -> Result<()> {
    scenes(queue, 32, |scene| {
        let (kind, n, uplo) = (scene.below(4), 2 + scene.size(30), scene.one_of(&UPLOS));
        let mut a =
            scene.put_matrix::<T>(&if kind == 2 { scene.indefinite::<T>(n) } else { scene.awkward::<T>(n, n) })?;
        let (mut tau, mut taup) = (scene.vector::<T>(n - usize::from(kind == 2))?, scene.vector::<T>(n)?);
        let (mut d, mut e, mut work) =
            (Buffer::zeros(queue, n)?, Buffer::zeros(queue, n - 1)?, vec![T::zero(); 64 * n]);
        match kind {
            0 => solver::geqrf(queue, &mut a.matrix_mut(), &mut tau.vector_mut()),
            1 => solver::gerqf(queue, &mut a.matrix_mut(), &mut tau.vector_mut()),
            2 => solver::sytrd(queue, uplo, &mut a.matrix_mut(), &mut d, &mut e, &mut tau.vector_mut()),
            _ => {
                solver::gebrd(queue, &mut a.matrix_mut(), &mut d, &mut e, &mut taup.vector_mut(), &mut tau.vector_mut())
            }
        }?;
        let (factors, taus) = (a.fetch(queue)?, tau.fetch(queue)?);
        let mut q = factors.typed::<T>();
        let (names, mut arguments) = match kind {
            0 => (["orgqr", "ungqr"], vec![Size(n), Size(n), Size(n)]),
            1 => (["orgrq", "ungrq"], vec![Size(n), Size(n), Size(n)]),
            2 => (["orgtr", "ungtr"], vec![letter(uplo), Size(n)]),
            _ => (["orgbr", "ungbr"], vec![Letter(b'P'), Size(n), Size(n), Size(n)]),
        };
        arguments.extend([Output(&mut q), Size(n), Input(&taus), Output(&mut work), Size(64 * n)]);
        call(names, &mut arguments);
        let q = Dense::of(n, n, &q);
        assert_orthonormal::<T>(&q);
        match kind {
            0 => assert_rebuilds::<T>(&q * &factors.band(0..), &a.values),
            1 => assert_rebuilds::<T>(&factors.band(0..) * &q, &a.values),
            2 => assert_rebuilds::<T>(
                &(&q * &(factors.half(uplo).band(-1..=1) + factors.other_half(uplo.flipped()).band(-1..=1).t()))
                    * &q.adjoint(),
                &a.values,
            ),
            _ => {
                solver::orgbr(queue, Side::Right, [n, n], tau.vector(), &mut a.matrix_mut())?;
                assert_rebuilds::<T>(a.fetch(queue)?, &q);
            }
        }
        Ok(())
    })
}
