//! Carries the input's colour and shape to an output, and warns of what it has no place for.

use anyhow::Result;
use cuda_filters::{
    Assumption, ChromaSiting, Family, FieldOrder, FrameDesc, PixelFormat, Plan, Primaries, Ratio,
    Transfer,
};
use png::chunk;

use super::Kind;
use crate::metadata::{Metadata, rgb_twin, space_of};
use crate::report::warn;
use crate::route::Route;

/// Samples that are within this share of square look square.
const NEARLY_SQUARE: f64 = 0.01;

/// What an output of this `kind` keeps of the input's metadata.
pub fn kept_metadata(name: &str, kind: Kind, plan: &Plan, given: &Metadata) -> Metadata {
    let mut kept = Metadata {
        samples_per_metre: given.samples_per_metre,
        ..Metadata::default()
    };
    let [before, after] = [plan.source(), plan.output()].map(|desc| {
        let tags = desc.tags();
        (tags.primaries, tags.transfer)
    });
    // Raw frames and tensors are only numbers.
    if matches!(kind, Kind::Raw | Kind::Npy) {
        return kept;
    }
    // Once the tags change, the rest is no longer true.
    if before != after {
        let is_guess = |assumption: &Assumption| matches!(assumption, Assumption::Primaries(_));
        let was_guessed = plan.assumptions().iter().any(is_guess);
        if let Some(what) = given.unusual_colors().filter(|_| was_guessed) {
            warn(format_args!(
                "{name} is converted as if the input were sRGB, as its {what} cannot be applied: \
                 say what it is with scale's in_primaries and in_transfer"
            ));
        }
        return kept;
    }
    let is_gray = plan.output().format().family() == Family::Gray;
    if let Some(profile) = given.icc_profile.as_ref().filter(|_| kind.is_still()) {
        kept.icc_profile = match (space_of(profile), is_gray) {
            (b"GRAY", true) | (b"RGB ", false) => Some(profile.clone()),
            (b"GRAY", false) => rgb_twin(profile),
            _ => None,
        };
    }
    if kind == Kind::Png {
        kept.color_chunks.clone_from(&given.color_chunks);
        if is_gray {
            kept.color_chunks.retain(|found| found.0 != chunk::cHRM);
        }
    }
    let is_lost = match given.icc_profile {
        Some(_) => kept.icc_profile.is_none(),
        None => kind != Kind::Png,
    };
    let is_told_by_tags = matches!(after, (Some(_), Some(_))) && kind != Kind::Jpeg;
    if let Some(what) = given
        .unusual_colors()
        .filter(|_| is_lost && !is_told_by_tags)
    {
        warn(format_args!(
            "{name} cannot hold the input's {what}, so its colours will look different"
        ));
    }
    kept
}

/// The warning for a `later` frame whose colour or alpha is lost only because the first had none.
pub fn loss_in_later_frame(kind: Kind, route: &Route, later: &FrameDesc) -> Option<String> {
    // What the chain itself drops is meant to go. Turns and fields have no bearing on that.
    let later = later.with_field_order(FieldOrder::Progressive);
    let plan = Plan::new(&later, &route.chain.ops(&later).ok()?).ok()?;
    let [first, made, held] =
        [&route.source.desc, plan.output(), route.plan.output()].map(FrameDesc::format);
    let has_color = |format: PixelFormat| format.family() != Family::Gray;
    let is_lost = |has: fn(PixelFormat) -> bool| has(made) && !has(first) && !has(held);
    let may_hold_alpha = matches!(kind, Kind::Png | Kind::Raw | Kind::Y4m);
    // After `flatten`, alpha is opaque and has no tag.
    let has_opacity = plan.output().tags().alpha.is_some();
    let is_alpha_lost = may_hold_alpha && has_opacity && is_lost(PixelFormat::has_alpha);
    let what = match (is_lost(has_color), is_alpha_lost) {
        (false, false) => return None,
        (true, false) => "colour",
        (false, true) => "alpha",
        (true, true) => "colour and alpha",
    };
    let cure = match (kind, is_alpha_lost, held.depth() > 8) {
        (Kind::Y4m, false, false) => "yuv444p",
        (Kind::Y4m, false, true) => "yuv444p16le",
        (Kind::Y4m, true, _) => "yuva444p",
        (_, false, false) => "rgb24",
        (_, false, true) => "rgb48le",
        (_, true, false) => "rgba",
        (_, true, true) => "rgba64le",
    };
    Some(format!(
        "a later frame loses its {what}, as the first had none: end the chain with format={cure}"
    ))
}

/// The description of a picture. Square samples that a chain stretches are meant to stay stretched,
/// so only an anamorphic input gives an anamorphic picture.
pub fn picture_desc(name: &str, plan: &Plan) -> FrameDesc {
    let uneven = |desc: &FrameDesc| desc.sample_aspect().filter(|&aspect| aspect != Ratio::ONE);
    let aspect = uneven(plan.source()).and(uneven(plan.output()));
    let aspect = aspect.filter(|aspect| (aspect.value() - 1.0).abs() > NEARLY_SQUARE);
    if let Some(aspect) = aspect {
        warn(format_args!(
            "{name} has samples of shape {aspect}, which most viewers ignore: end the chain with \
             scale=-1:ih:reset_sar=1 to make them square"
        ));
    }
    plan.output().with_sample_aspect(aspect)
}

/// For a file with no tags for primaries and transfer, which its reader takes to be the usual ones.
pub fn warn_of_untagged_light(name: &str, desc: &FrameDesc) {
    // By H.273's numbers: BT.709 and standard definition, and then sRGB and the curves of ordinary video.
    let primaries = desc.tags().primaries;
    let primaries = primaries.filter(|Primaries(number)| ![1, 5, 6, 7].contains(number));
    let transfer = desc.tags().transfer;
    let transfer =
        transfer.filter(|Transfer(number)| ![1, 4, 5, 6, 7, 13, 14, 15].contains(number));
    let what = match (primaries, transfer) {
        (None, None) => return,
        (Some(_), None) => "primaries",
        (None, Some(_)) => "transfer",
        (Some(_), Some(_)) => "primaries and transfer",
    };
    warn(format_args!(
        "{name} has no tag for its {what}, so its colours will look different"
    ));
}

/// Warns where a y4m header is `read_back` as other frames than were `meant`.
pub fn warn_of_y4m(name: &str, meant: &FrameDesc, read_back: &FrameDesc) -> Result<()> {
    let format = meant.format();
    let [tags, guessed] = [meant.tags(), Plan::new(read_back, &[])?.output().tags()];
    let [siting, tagged] = [tags, guessed].map(|tags| tags.siting.unwrap_or(ChromaSiting::Left));
    if format.subsampling() != [1, 1] && siting != tagged {
        warn(format_args!(
            "y4m has no tag for {format} with chroma siting {siting:?}, so {name} will be read as \
             {tagged:?}: out_chroma_loc=left avoids that"
        ));
    }
    if let Some((matrix, guess)) = tags.matrix.zip(guessed.matrix)
        && format.family() == Family::Yuv
        && matrix != guess
    {
        let [matrix, guess] = [matrix, guess].map(|matrix| format!("{matrix:?}").to_lowercase());
        warn(format_args!(
            "y4m has no tag for the matrix, which is {matrix}, and at this size {name} will be \
             read as {guess}: tell its reader, or convert with scale's out_color_matrix={guess}"
        ));
    }
    warn_of_untagged_light(name, meant);
    Ok(())
}
