//! The routines that a back end may lack, made of others.

use crate::error::Result;
use crate::lower::run as lower;
use crate::lower::temporaries::{cast_of, matrices};
use crate::op::blas::{Op, Routine, Structure};
use crate::op::vm::{Array, Cast, Function, Map, Source};
use crate::op::{Coef, Layout, Matrix, Outcome, Ptr, Uplo};
use crate::runtime::Submission;
use crate::scalar::DType;

pub(super) fn run(submission: &mut Submission<'_>, op: &Op) -> Result<Outcome> {
    let (dtype, batch) = (op.dtype, op.batch);
    let all = |a: &Matrix| Array::of_matrix(dtype, a);
    match op.routine {
        Routine::Axpy { alpha, x, y } => {
            let (extents, [x, y]) = ([y.len, 1, 1], [x, y].map(|x| Array::of_vector(dtype, &x)));
            lower(submission, &Map::linear(extents, (alpha, x.into()), (Coef::ONE, y.into()), y).into())
        }
        Routine::Scal { alpha, real, x } => {
            let (function, factor) = if real { (Function::Scale, dtype.real()) } else { (Function::Mul, dtype) };
            let all = Array::of_vector(dtype, &x);
            lower(
                submission,
                &Map::new(function, [x.len, 1, 1], [Source::of_coef(factor, alpha), all.into()], all).into(),
            )
        }
        Routine::Geam { alpha, a, beta, b, c } => {
            let sum = Map::linear([c.rows, c.cols, batch], (alpha, all(&a).into()), (beta, all(&b).into()), all(&c));
            lower(submission, &sum.into())
        }
        Routine::MoveInPlace { alpha, a, b } => {
            let copy = matrices(submission, dtype, [b.rows, b.cols, batch], b.layout)?;
            lower(submission, &Routine::Geam { alpha, a, beta: Coef::ZERO, b: copy, c: copy }.batched(dtype, batch))?;
            lower(submission, &crate::op::Op::Copy(crate::op::Copy::matrices(dtype.size(), batch, &copy, &b)))
        }
        Routine::Gemm { alpha, a, b, beta, c, triangle: Some(uplo) } => {
            triangle_of_product(submission, op, uplo, [alpha, beta], [a, b, c])
        }
        Routine::RankK { alpha, a, b: None, beta, c }
            if batch > 1 && matches!(c.structure, Structure::Symmetric(_)) =>
        {
            let product = Routine::Gemm { alpha, a, b: a.t(), beta, c: c.matrix, triangle: c.structure.uplo() };
            lower(submission, &product.batched(dtype, batch))
        }
        Routine::HalfGemm { input, alpha, a, b, beta, c } => {
            let mut single =
                |from, a| if from == DType::F32 { Ok(a) } else { cast_of(submission, [from, DType::F32], batch, a) };
            let (a, b, sum) = (single(input, a)?, single(input, b)?, single(dtype, c)?);
            lower(submission, &Routine::gemm(alpha, a, b, beta, sum).batched(DType::F32, batch))?;
            let back = Cast { extents: [c.rows, c.cols, batch], from: Array::of_matrix(DType::F32, &sum), to: all(&c) };
            if dtype == DType::F32 { Ok(()) } else { lower(submission, &back.into()) }
        }
        Routine::GemmBias { inputs, offsets, alpha, a, b, beta, c, bias } => {
            gemm_bias(submission, [alpha, beta], [(a, inputs[0], offsets[0]), (b, inputs[1], offsets[1])], c, bias)
        }
        _ => return Ok(Outcome::Declined),
    }?;
    Ok(Outcome::Done)
}

/// Goes along the diagonal. Each block on it passes through a temporary, and the rectangle beside it is a plain product.
fn triangle_of_product(
    submission: &mut Submission<'_>,
    &Op { dtype, batch, .. }: &Op,
    uplo: Uplo,
    [alpha, beta]: [Coef; 2],
    [a, b, c]: [Matrix; 3],
) -> Result<()> {
    // Wide enough to run at full speed, and narrow enough that the halves computed in vain are a small part.
    let (n, k) = (c.rows, a.cols);
    let width = n.div_ceil(8).next_multiple_of(128).max(512).min(n);
    let square = matrices(submission, dtype, [width, width, batch], Layout::ColMajor)?;
    let block = |a: &Matrix, rows, cols| a.block(dtype.size(), rows, cols);
    for start in (0..n).step_by(width) {
        let (here, len) = (start..n.min(start + width), width.min(n - start));
        let (columns, product) = (block(&b, 0..k, here.clone()), block(&square, 0..len, 0..len));
        let diagonal = Routine::gemm(Coef::ONE, block(&a, here.clone(), 0..k), columns, Coef::ZERO, product);
        lower(submission, &diagonal.batched(dtype, batch))?;
        let [product, target] = [product, block(&c, here.clone(), here.clone())].map(|a| Array::of_matrix(dtype, &a));
        let update = Map::linear([len, len, batch], (alpha, product.into()), (beta, target.into()), target);
        lower(submission, &Map { triangle: Some(uplo), ..update }.into())?;
        let rows = if uplo == Uplo::Upper { 0..start } else { here.end..n };
        let beside = Routine::gemm(alpha, block(&a, rows.clone(), 0..k), columns, beta, block(&c, rows, here));
        lower(submission, &beside.batched(dtype, batch))?;
    }
    Ok(())
}

/// Works in `f64`, in which the sums of 8-bit products are exact.
fn gemm_bias(
    submission: &mut Submission<'_>,
    coefs: [Coef; 2],
    inputs: [(Matrix, DType, i16); 2],
    c: Matrix,
    (bias, [down, across]): (Ptr, [isize; 2]),
) -> Result<()> {
    use DType::{F32, F64, I32};
    let all = |a: &Matrix| Array::of_matrix(F64, a);
    let extents = |a: &Matrix| [a.rows, a.cols, 1];
    let [a, b] = inputs.map(|(a, dtype, offset)| {
        let wide = cast_of(submission, [dtype, F64], 1, a)?;
        let shift = Map::new(
            Function::Sub,
            extents(&a),
            [all(&wide).into(), Source::Value(f64::from(offset).into())],
            all(&wide),
        );
        if offset == 0 { Ok(wide) } else { lower(submission, &shift.into()).map(|()| wide) }
    });
    let [alpha, beta] = coefs.map(|coef| match coef {
        Coef::Device(at) => cast_of(submission, [F32, F64], 1, Matrix::packed(at, [1, 1], Layout::ColMajor))
            .map(|wide| Coef::Device(wide.at)),
        host => Ok(host),
    });
    let (old, sum) = (cast_of(submission, [I32, F64], 1, c)?, matrices(submission, F64, extents(&c), c.layout)?);
    let bias = Array { first: bias, strides: [down, across, 0], dtype: I32, conj: false };
    let steps = [
        Cast { extents: extents(&c), from: bias, to: all(&sum) }.into(),
        Map::linear(extents(&c), (beta?, all(&old).into()), (Coef::ONE, all(&sum).into()), all(&sum)).into(),
        Routine::gemm(alpha?, a?, b?, Coef::ONE, sum).of(F64),
        Map::new(Function::Round, extents(&c), [all(&sum).into(), Source::UNUSED], all(&sum)).into(),
        Cast { extents: extents(&c), from: all(&sum), to: Array::of_matrix(I32, &c) }.into(),
    ];
    steps.iter().try_for_each(|step| lower(submission, step))
}
