//! Carries the input's colour and shape to an output, and says what it has no place for.

use anyhow::{Result, bail};
use cuda_filters::{ChromaSiting, Family, FieldOrder, FrameDesc, Plan};
use png::chunk;

use super::Kind;
use crate::colors::{is_unusual, is_wide};
use crate::metadata::{Metadata, rgb_twin, space_of};
use crate::report::warn;
use crate::route::Route;
use crate::shape::is_anamorphic;

/// What the picture at the end of a `route` keeps of its source's metadata.
pub fn kept_metadata(route: &Route) -> Metadata {
    let (given, output) = (&route.metadata, route.plan.output());
    let mut kept = given.without_colors();
    let [before, after] = [route.plan.source(), output].map(|desc| {
        let tags = desc.tags();
        (tags.primaries, tags.transfer)
    });
    // Once the tags change, the rest is no longer true.
    if before != after {
        return kept;
    }
    let is_gray = output.format().family() == Family::Gray;
    if let Some(profile) = &given.icc_profile {
        kept.icc_profile = match (space_of(profile), is_gray) {
            (b"GRAY", true) | (b"RGB ", false) => Some(profile.clone()),
            (b"GRAY", false) => rgb_twin(profile),
            _ => None,
        };
    }
    kept.color_chunks.clone_from(&given.color_chunks);
    if is_gray {
        kept.color_chunks.retain(|found| found.0 != chunk::cHRM);
    }
    kept
}

/// Refuses a `later` frame whose colour would be lost only because the first was gray.
pub fn check_later_frame(route: &Route, later: &FrameDesc) -> Result<()> {
    let is_gray = |desc: &FrameDesc| desc.format().family() == Family::Gray;
    // What the chain itself drops is meant to go. Turns and fields have no bearing on that.
    let later = later.with_field_order(FieldOrder::Progressive);
    let keeps_color = || (route.chain.plan(&later)).is_ok_and(|plan| !is_gray(plan.output()));
    let held = route.plan.output();
    if is_gray(held) && keeps_color() {
        let cure = match (route.kind, held.format().depth() > 8) {
            (Kind::Y4m | Kind::Video(_), false) => "yuv444p",
            (Kind::Y4m | Kind::Video(_), true) => "yuv444p16le",
            (_, false) => "rgb24",
            (_, true) => "rgb48le",
        };
        bail!(
            "it has colour, and the first was gray: end the chain with format={cure} or format=gray"
        );
    }
    Ok(())
}

/// The description of a picture. Square samples that a chain stretches are meant to stay stretched,
/// so only an anamorphic input gives an anamorphic picture.
pub fn picture_desc(plan: &Plan) -> FrameDesc {
    let is_kept = is_anamorphic(plan.source()) && is_anamorphic(plan.output());
    let aspect = plan.output().sample_aspect().filter(|_| is_kept);
    plan.output().with_sample_aspect(aspect)
}

/// For a file with no tags for primaries and transfer, which its reader takes to be the usual ones.
/// Other colours reach it only if the chain names them, or as deep HDR in y4m.
pub fn warn_of_untagged_light(name: &str, desc: &FrameDesc) {
    let tags = desc.tags();
    let what = match (is_wide(tags.primaries), is_unusual(tags.transfer)) {
        (false, false) => return,
        (true, false) => "primaries",
        (false, true) => "transfer",
        (true, true) => "primaries and transfer",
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
