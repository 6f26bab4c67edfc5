//! Carries the input's colour and shape to an output, and says what it has no place for.

use cuda_filters::{ChromaSiting, Family, FieldOrder, FrameDesc, Matrix, Op, PixelFormat, Plan};
use png::chunk;

use super::colors::{is_unusual, is_wide};
use super::defaults::Rules;
use super::kind::Kind;
use crate::error::{Error, Result};
use crate::formats::y4m::Header;
use crate::metadata::{Metadata, rgb_twin, space_of};

/// A tag that an output has no place for, so that its reader will show other colours.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Loss {
    /// The primaries are wide, and are read as BT.709's.
    Primaries,
    /// The transfer function is not sRGB's or ordinary video's, and is read as one of those.
    Transfer,
    /// Both of those.
    PrimariesAndTransfer,
    /// The chroma siting.
    Siting {
        /// What the frames have.
        actual: ChromaSiting,
        /// What a reader assumes.
        assumed: ChromaSiting,
    },
    /// The matrix.
    Matrix {
        /// What the frames have.
        actual: Matrix,
        /// What a reader assumes at their size.
        assumed: Matrix,
    },
}

/// What the picture `output` keeps of the metadata that is `given` with its `source`.
pub fn kept_metadata(source: &FrameDesc, output: &FrameDesc, given: &Metadata) -> Metadata {
    let mut kept = given.without_colors();
    let [before, after] = [source, output].map(|desc| {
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

/// Refuses a `later` frame whose colour would be lost only because the first converter's result is `held` as gray, as the first frame was.
pub fn check_later_frame(rules: &Rules, held: &FrameDesc, later: &FrameDesc) -> Result<()> {
    let is_gray = |desc: &FrameDesc| desc.format().family() == Family::Gray;
    // What the chain itself drops is meant to go. Turns and fields have no bearing on that.
    let later = later.with_field_order(FieldOrder::Progressive);
    let keeps_color = |ops: cuda_filters::Result<Vec<Op>>| {
        let made = ops.and_then(|ops| later.after(&ops));
        made.is_ok_and(|made| !is_gray(&made))
    };
    if is_gray(held)
        && keeps_color(rules.chain.chains()[0].ops(&later))
        && keeps_color(rules.chain.outline(&later))
    {
        let suggested = match (rules.kind, held.format().depth() > 8) {
            (Kind::Y4m | Kind::Video(_), false) => PixelFormat::YUV444P,
            (Kind::Y4m | Kind::Video(_), true) => PixelFormat::YUV444P16LE,
            (_, false) => PixelFormat::RGB24,
            (_, true) => PixelFormat::RGB48LE,
        };
        return Err(Error::ColorAfterGray { suggested });
    }
    Ok(())
}

/// For a file with no tags for primaries and transfer, which its reader takes to be the usual ones.
/// Other colours reach it only if the chain names them, or as deep HDR in y4m.
pub fn of_untagged_file(desc: &FrameDesc) -> Option<Loss> {
    let tags = desc.tags();
    match (is_wide(tags.primaries), is_unusual(tags.transfer)) {
        (false, false) => None,
        (true, false) => Some(Loss::Primaries),
        (false, true) => Some(Loss::Transfer),
        (true, true) => Some(Loss::PrimariesAndTransfer),
    }
}

/// Where a y4m header is read back as other frames than were meant.
pub fn of_y4m(header: Header) -> Result<Vec<Loss>> {
    let read_back = Header::read(&mut header.line()?.as_bytes())?;
    let read_tags = Plan::new(&read_back.desc, &[])?.output().tags();
    let format = header.desc.format();
    let tags = header.desc.tags();
    let mut losses = Vec::new();
    let [actual, assumed] = [tags, read_tags].map(|tags| tags.siting.unwrap_or(ChromaSiting::Left));
    if format.subsampling() != [1, 1] && actual != assumed {
        losses.push(Loss::Siting { actual, assumed });
    }
    if let Some((actual, assumed)) = tags.matrix.zip(read_tags.matrix)
        && format.family() == Family::Yuv
        && actual != assumed
    {
        losses.push(Loss::Matrix { actual, assumed });
    }
    losses.extend(of_untagged_file(&header.desc));
    Ok(losses)
}
