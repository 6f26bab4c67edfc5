//! Decides what becomes of colours that an output cannot describe: they are converted to those that
//! its reader assumes. Raw frames are only numbers, and keep theirs.

use cuda_filters::{ColorTags, Convert, Family, FrameDesc, Matrix, Op, Plan, Primaries, Transfer};

use super::kind::Kind;
use crate::metadata::{Metadata, space_of};

/// Whether a reader that assumes BT.709 would show these primaries wrongly.
pub fn is_wide(primaries: Option<Primaries>) -> bool {
    primaries.is_some_and(Primaries::is_wide)
}

pub fn is_unusual(transfer: Option<Transfer>) -> bool {
    transfer.is_some_and(Transfer::is_unusual)
}

/// Whether any conversion among `ops` names what `is_named` looks for.
pub fn names(ops: &[Op], is_named: fn(&Convert) -> bool) -> bool {
    ops.iter()
        .any(|op| matches!(op, Op::Convert(convert) if is_named(convert)))
}

/// Whether a frame whose `metadata` has unusual colours must be converted to sRGB, before a chain
/// whose operations are `own`. A frame that `is_mixed` with other pictures cannot keep its profile.
pub fn needs_profile_applied(
    kind: Kind,
    own: &[Op],
    source: &FrameDesc,
    metadata: &Metadata,
    is_mixed: bool,
) -> bool {
    let tags = source.tags();
    let is_overridden = tags.primaries.is_some() && tags.transfer.is_some()
        || own.iter().any(
            |op| matches!(op, Op::Assume(tags) if tags.primaries.is_some() || tags.transfer.is_some()),
        );
    if is_overridden {
        return false;
    }
    let last_format = own.iter().rev().find_map(|op| match op {
        Op::Convert(convert) => convert.format,
        _ => None,
    });
    let [was_gray, is_gray] = [source.format(), last_format.unwrap_or(source.format())]
        .map(|format| format.family() == Family::Gray);
    let is_carried = match (kind, &metadata.icc_profile) {
        (Kind::Raw, _) => true,
        _ if is_mixed => false,
        (Kind::Png | Kind::Jpeg, Some(profile)) => !is_gray || space_of(profile) == b"GRAY",
        (Kind::Png, None) => !is_gray || was_gray,
        _ => false,
    };
    !is_carried
        || names(own, |convert| {
            convert.primaries.is_some() || convert.transfer.is_some()
        })
}

/// The conversion to add after a chain whose operations are `own` and which makes an SDR `picture`,
/// if this `kind` has no tags for its colours. What the chain names is left alone.
pub fn to_usual(kind: Kind, own: &[Op], picture: &FrameDesc, metadata: &Metadata) -> Option<Op> {
    let tags = picture.tags();
    let is_gray = picture.format().family() == Family::Gray;
    let (loses_primaries, loses_transfer) = match kind {
        Kind::Jpeg if metadata.icc_profile.is_some() && !is_gray => (false, false),
        Kind::Jpeg | Kind::Y4m => (true, true),
        // Few viewers read a PNG's tags, and linear light looks very dark without them.
        Kind::Png => (false, !metadata.is_from_png),
        // Linear light is as good as any to compute with.
        Kind::Npy => (true, false),
        Kind::Raw | Kind::Video(_) => (false, false),
    };
    let mut convert = Convert::default();
    if loses_primaries && is_wide(tags.primaries) && !names(own, |own| own.primaries.is_some()) {
        convert.primaries = Some(Primaries::BT709);
        if kind == Kind::Y4m && !names(own, |own| own.matrix.is_some()) {
            convert.matrix = guessed_matrix(picture);
        }
    }
    if loses_transfer && is_unusual(tags.transfer) && !names(own, |own| own.transfer.is_some()) {
        convert.transfer = Some(usual_transfer(picture, kind));
    }
    (convert != Convert::default() && !tags.is_hdr()).then_some(Op::Convert(convert))
}

/// The matrix that a reader assumes for untagged frames of this size and format.
fn guessed_matrix(desc: &FrameDesc) -> Option<Matrix> {
    let untagged = Plan::new(&desc.with_tags(ColorTags::default()).with_turn(None), &[]).ok()?;
    untagged.output().tags().matrix
}

/// The matrix that y4m must be converted to, if YUV goes between HD and SD from `source` to `output`.
/// y4m has no tag for it, so its reader goes by the size. `own` are the chain's operations.
pub fn matrix_for_y4m(source: &FrameDesc, output: &FrameDesc, own: &[Op]) -> Option<Matrix> {
    let guess = guessed_matrix(output)?;
    let is_yuv = [source, output]
        .iter()
        .all(|desc| desc.format().family() == Family::Yuv);
    let is_misread = guessed_matrix(source) != Some(guess) && output.tags().matrix != Some(guess);
    let is_meant = output.tags().is_hdr() || names(own, |own| own.matrix.is_some());
    (is_yuv && is_misread && !is_meant).then_some(guess)
}

/// The conversion that gives a later SDR `picture` the colours that an SDR output began with.
pub fn to_match(kind: Kind, picture: ColorTags, output: &FrameDesc) -> Option<Op> {
    let wanted = output.tags();
    let mut convert = Convert::default();
    if picture.primaries != wanted.primaries
        && (is_wide(picture.primaries) || is_wide(wanted.primaries))
    {
        convert.primaries = wanted.primaries.or(Some(Primaries::BT709));
    }
    if picture.transfer != wanted.transfer
        && (is_unusual(picture.transfer) || is_unusual(wanted.transfer))
    {
        convert.transfer = wanted.transfer.or(Some(usual_transfer(output, kind)));
    }
    let is_sdr = !picture.is_hdr() && !wanted.is_hdr();
    (convert != Convert::default() && is_sdr && kind != Kind::Raw).then_some(Op::Convert(convert))
}

fn usual_transfer(picture: &FrameDesc, kind: Kind) -> Transfer {
    match picture.format().family() {
        Family::Yuv if !kind.is_still() => Transfer::BT709,
        _ => Transfer::SRGB,
    }
}
