//! Copies a transform's operands through temporaries where the plan cannot take them as they are.

use crate::error::Result;
use crate::op::fft::{Array, Domain, InputUse, Op, Plan};
use crate::op::{self, Axis, Copy, Outcome};
use crate::runtime::Submission;

/// `whole` holds `op`.
#[inline]
pub(super) fn run(submission: &mut Submission<'_>, whole: &op::Op, op: &Op) -> Result<()> {
    if is_plain(op) { offer(submission, whole) } else { run_any(submission, whole, op) }
}

/// A quick test for the commonest op that needs no copy: complex, unscaled, out of place and in the plan's layouts.
#[inline]
fn is_plain(op: &Op) -> bool {
    let (Plan { transform, needs, .. }, from) = (&*op.plan, op.from as usize);
    (!transform.is_real() && transform.lens[0] > 0 && needs.finds_work)
        && (op.scale == 1.0 && op.input_use != InputUse::InPlace && matches!(op.imaginary, [None, None]))
        && needs
            .strides
            .as_ref()
            .is_none_or(|taken| op.input.strides == taken[from] && op.output.strides == taken[1 - from])
}

#[inline(never)]
fn run_any(submission: &mut Submission<'_>, whole: &op::Op, op: &Op) -> Result<()> {
    let Plan { transform, needs, .. } = &*op.plan;
    if transform.lens[0] == 0 {
        return Ok(());
    }
    let (from, to) = (op.from, op.from.other());
    let fits = |array: &Array, imaginary: &Option<Array>, domain: Domain| {
        let is_aligned = || array.at.address(&submission.regions) & (transform.element_size(Domain::Spectrum) - 1) == 0;
        imaginary.is_none() && needs.strides.is_none_or(|taken| array.strides == taken[domain as usize] && is_aligned())
    };
    let [signal, spectrum] = if from == Domain::Signal { [&op.input, &op.output] } else { [&op.output, &op.input] };
    let in_place = op.input_use == InputUse::InPlace;
    let coincide = in_place && signal.at == spectrum.at && transform.rows_coincide([signal.strides, spectrum.strides]);
    // Scaling runs over an output's whole span, and a real transform may use its padding. In place, that is its own.
    let spoils_gaps = || {
        let touches_all = if transform.is_real() { !coincide } else { op.scale != 1.0 };
        touches_all && transform.span(to, op.output.strides) != transform.lens(to).iter().product::<usize>()
    };
    let spoils_input = transform.is_real() && from == Domain::Spectrum && needs.consumes_spectrum;

    let stage_output = !fits(&op.output, &op.imaginary[1], to) || (needs.strides.is_some() && spoils_gaps());
    let stage_input = !fits(&op.input, &op.imaginary[0], from)
        || (spoils_input && op.input_use == InputUse::Kept)
        || (in_place && !coincide && !stage_output);

    let lacks_work = op.work.is_none() && !needs.finds_work;
    if !(stage_input || stage_output || lacks_work) {
        return offer(submission, whole);
    }

    run_staged(submission, op, [stage_input, stage_output], lacks_work)
}

#[inline(never)]
fn run_staged(
    submission: &mut Submission<'_>,
    op: &Op,
    [stage_input, stage_output]: [bool; 2],
    lacks_work: bool,
) -> Result<()> {
    let (Plan { transform, needs, .. }, from, to) = (&*op.plan, op.from, op.from.other());
    let mut direct = Op { imaginary: [None; 2], ..op.clone() };
    if lacks_work {
        // A work area is part of the library's own route.
        let route = submission.route;
        direct.work = Some(submission.temporary(needs.work_bytes)?);
        submission.route = route;
    }
    if stage_output {
        direct.output = temporary(submission, &op.plan, to)?;
    }
    if stage_input {
        (direct.input, direct.input_use) = (temporary(submission, &op.plan, from)?, InputUse::Consumed);
        for (given, staged, size) in parts(op, 0, direct.input) {
            copy(submission, transform.lens(from), size, given, staged)?;
        }
    }
    let staged_output = direct.output;
    offer(submission, &op::Op::Fft(direct))?;
    if stage_output {
        for (given, staged, size) in parts(op, 1, staged_output) {
            copy(submission, transform.lens(to), size, staged, given)?;
        }
    }
    Ok(())
}

fn offer(submission: &mut Submission<'_>, op: &op::Op) -> Result<()> {
    if submission.offer(op)? == Outcome::Done { Ok(()) } else { super::host_route::run(submission, op) }
}

fn temporary(submission: &mut Submission<'_>, plan: &Plan, domain: Domain) -> Result<Array> {
    let Plan { transform, needs, .. } = plan;
    let strides = needs.strides.map_or_else(|| transform.packed(domain), |taken| taken[domain as usize]);
    // The span stops short of the last row's padding.
    let at = submission.temporary((transform.span(domain, strides) + 2) * transform.element_size(domain))?;
    Ok(Array { at, strides })
}

/// Pairs each part of the input (`side` 0) or the output (1) with its place in `staged`, and its element size.
fn parts(op: &Op, side: usize, staged: Array) -> impl Iterator<Item = (Array, Array, usize)> {
    let (given, domain) = [(op.input, op.from), (op.output, op.from.other())][side];
    let size = op.plan.transform.element_size(domain);
    let half = |skip| Array { at: staged.at.add(skip), strides: staged.strides.map(|stride| 2 * stride) };
    let parts = match op.imaginary[side] {
        None => [Some((given, staged, size)), None],
        Some(imaginary) => [Some((given, half(0), size / 2)), Some((imaginary, half(size / 2), size / 2))],
    };
    parts.into_iter().flatten()
}

fn copy(submission: &mut Submission<'_>, lens: [usize; 4], size: usize, from: Array, to: Array) -> Result<()> {
    let axes = [0, 1, 2, 3].map(|axis| Axis { len: lens[axis], from: from.strides[axis], to: to.strides[axis] });
    super::run(submission, &op::Op::Copy(Copy::new(size, &axes, from.at, to.at)))
}
