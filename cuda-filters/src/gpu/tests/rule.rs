//! Which kernel a plan must take: the rule of `docs/kernels.md`. Without this check, a kernel that
//! declined a job would pass its tests on a slower one.

use crate::KernelKind::{self, Basic, Mover, Portable, Regions, TensorCore, TwoStep};
use crate::plan::Part;
use crate::{PixelFormat as F, Plan};

/// The kernels that a plan of one pass may take.
pub(super) type Rule = fn(&Plan) -> &'static [KernelKind];

pub(super) fn assert_follows(rule: Rule, plan: &Plan, kernels: &[KernelKind]) {
    let expected = rule(plan);
    for kernel in kernels {
        assert!(
            plan.pass_count() > 1 || expected.contains(kernel),
            "the {kernel} ran, and not {expected:?}\n{plan}"
        );
    }
}

pub(super) fn fastest(plan: &Plan) -> &'static [KernelKind] {
    let pass = &plan.passes()[0];
    let output = plan.output().format();
    let geometry = &pass.geometries[0];
    let [across, down] = geometry.ratios();
    let ratio = across.max(down);
    let reads_floats = plan.source().format().is_float();
    // A tile of the mover reads pixels of one length, and the planes of nv24 have two.
    let mixes_layouts = pass.parts.iter().any(|part| part.inputs.len() > 1);
    // Dither leaves 0.005 of a code for all other errors. At 12 bits, a colour matrix can multiply
    // what the tensor cores cut off a sum to more than that.
    let mixes_dithered_colours = |part: &Part| {
        let mixes = |shares: &[f32; 4]| shares.iter().filter(|&&share| share != 0.0).count() > 1;
        part.color.is_dithered() && part.color.mix.iter().any(mixes)
    };
    // A non-linear stage multiplies it too, which only an output of 8 bits is sure to have room for.
    let is_non_linear_and_deep =
        output.depth() > 8 && !output.is_float() && pass.parts[0].color.non_linear.is_some();
    let may_need_f32 = is_non_linear_and_deep
        || output.depth() == 12 && pass.parts.iter().any(mixes_dithered_colours);
    match ratio {
        _ if pass.premultiplies() => in_f32(plan),
        4.0.. if reads_floats || ratio > 26.0 => &[TwoStep],
        _ if reads_floats => in_f32(plan),
        _ if geometry.only_moves() && !mixes_layouts => &[Mover],
        4.0.. if may_need_f32 => &[TensorCore, TwoStep],
        _ if may_need_f32 => &[TensorCore, Basic, Portable],
        _ if geometry.only_moves() => &[TensorCore],
        // Whether chroma has to be resampled depends on its siting.
        _ if [across, down] == [1.0, 1.0] => &[Mover, TensorCore],
        // Shared memory may not hold all that a patch of wide pixels reads.
        8.0.. => &[TensorCore, TwoStep],
        _ => &[TensorCore],
    }
}

pub(super) fn without_tables(plan: &Plan) -> &'static [KernelKind] {
    let source = plan.source().format();
    let output = plan.output().format();
    let has_small_codes = source.depth() <= 10 && (output.is_float() || output.depth() <= 10);
    if has_small_codes && !plan.passes()[0].premultiplies() {
        &[Regions]
    } else {
        &[Portable]
    }
}

pub(super) fn without_compiler(plan: &Plan) -> &'static [KernelKind] {
    let parts = &plan.passes()[0].parts;
    let is_non_linear = parts.iter().any(|part| part.color.non_linear.is_some());
    if is_non_linear || plan.source().format().is_float() {
        return &[Portable];
    }
    in_f32(plan)
}

/// For a plan that tensor cores do not take.
fn in_f32(plan: &Plan) -> &'static [KernelKind] {
    let formats = [plan.source(), plan.output()];
    let [across, down] = plan.passes()[0].geometries[0].ratios();
    let shares_bytes = |format: F| format.channels().any(|channel| channel.bit % 8 == 2);
    match across.max(down) {
        _ if formats.iter().any(|desc| shares_bytes(desc.format())) => &[Basic, Portable],
        // Shared memory may not hold all that one column reads.
        12.0.. => &[Basic, Portable],
        _ => &[Basic],
    }
}
