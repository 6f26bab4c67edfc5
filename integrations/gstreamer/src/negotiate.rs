//! Says which caps the element can make of others, and chooses among those that downstream takes.

use anyhow::{Context, Result};
use cuda_filters::{ChromaSiting, Convert, Family, FieldOrder, FrameDesc, Op, PixelFormat, Plan};
use cuda_filters::{Range, Size};
use gst_video::{
    VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoTransferFunction,
};

use crate::describe::{FixedCaps, color_tags};
use crate::settings::Settings;
use crate::{conversion, formats, shape};

const HDR_METADATA: [&str; 2] = ["mastering-display-info", "content-light-level"];

/// `caps` with all that the element can change left open. It is the same in both directions.
pub fn reachable(caps: &gst::Caps) -> gst::Caps {
    if caps.is_any() {
        return caps.clone();
    }
    let mut reachable = gst::Caps::new_empty();
    for (fields, features) in caps.iter_with_features() {
        let mut fields = fields.to_owned();
        fields.remove_fields(["format", "colorimetry", "chroma-site", "field-order"]);
        fields.remove_fields(HDR_METADATA);
        fields.set("width", formats::any_side());
        fields.set("height", formats::any_side());
        if fields.has_field("pixel-aspect-ratio") {
            fields.set("pixel-aspect-ratio", shape::any_aspect());
        }
        reachable.merge_structure_full(fields, Some(features.to_owned()));
    }
    reachable
}

/// The output among `offers` that changes the input least.
pub fn fixate(input: &gst::Caps, offers: &gst::Caps, settings: &Settings) -> Result<gst::Caps> {
    let input = FixedCaps::new(input)?;
    let (mut offer, features, format) = nearest_format(input.desc.format(), offers)
        .with_context(|| format!("no format of {offers} is supported"))?;
    let size = shape::fixate(&mut offer, &conversion::turned(&input.desc, settings)?);
    fixate_colors(&mut offer, &input, format, size, settings)?;
    offer.fixate();
    let mut caps = gst::Caps::builder_full()
        .structure_with_features(offer, features)
        .build();

    let output = FixedCaps::new(&caps)?.desc;
    let ops = conversion::ops(&input.desc, &output, settings)?;
    let made = *Plan::new(&input.desc, &ops)?.output();
    let fields = caps.make_mut();
    if input.field("field-order").is_some() {
        match made.field_order() {
            FieldOrder::TopFirst => fields.set("field-order", "top-field-first"),
            FieldOrder::BottomFirst => fields.set("field-order", "bottom-field-first"),
            FieldOrder::Progressive => {}
        }
    }
    if output.tags().transfer == input.desc.tags().transfer {
        for name in HDR_METADATA {
            let is_open = !fields.iter().any(|fields| fields.has_field(name));
            if let Some(value) = input.field(name).filter(|_| is_open) {
                fields.set_value(name, value.clone());
            }
        }
    }
    Ok(caps)
}

/// The offered format that loses least of `own`, with the first offer that has it.
fn nearest_format(
    own: PixelFormat,
    offers: &gst::Caps,
) -> Option<(gst::Structure, gst::CapsFeatures, PixelFormat)> {
    let mut choices = Vec::new();
    for (offer, features) in offers.iter_with_features() {
        for name in strings(offer, "format") {
            choices.extend(formats::named(&name).map(|format| (format, name, offer, features)));
        }
    }
    let offered = || choices.iter().map(|choice| choice.0);
    let nearest = own.nearest_of(offered().filter(|&format| format == own).chain(offered()));
    let (format, name, offer, features) = choices.into_iter().find(|it| it.0 == nearest)?;
    let mut offer = offer.to_owned();
    offer.set("format", name);
    Some((offer, features.to_owned(), format))
}

/// Writes the colorimetry and the chroma site out, since what GStreamer takes for missing ones
/// depends on the format and the size.
fn fixate_colors(
    offer: &mut gst::StructureRef,
    input: &FixedCaps,
    format: PixelFormat,
    size: Size,
    settings: &Settings,
) -> Result<()> {
    // Whatever takes 8-bit RGB, such as a window or pngenc, shows it as sRGB whatever its caps say.
    let is_shown_as_sdr = format.family() == Family::Rgb && format.depth() == 8;
    let convert = if settings.tone_map().is_some() || is_shown_as_sdr {
        Convert::hdr_to_sdr(format)
    } else {
        Convert::to(format)
    };
    let ops = [Op::scale(size.width, size.height), Op::Convert(convert)];
    let plan = Plan::new(&input.desc, &ops)?;
    let natural = *plan.output();
    // Caps that nothing else changes are left as they are, for those who compare them.
    let is_same_layout = format == input.desc.format() && size == input.desc.size();
    let stays_missing = |offer: &gst::StructureRef, name| {
        is_same_layout && input.field(name).is_none() && !offer.has_field(name)
    };

    if !stays_missing(offer, "colorimetry") {
        let wanted = colorimetry(&natural, &input.info.colorimetry(), plan.converts_light());
        let own = input.field("colorimetry").and_then(|own| own.get().ok());
        let spelling = own
            .filter(|own: &String| own.parse().is_ok_and(|own: VideoColorimetry| own == wanted))
            .unwrap_or_else(|| wanted.to_string());
        let distance = |name: &String| {
            let Ok(other) = name.parse::<VideoColorimetry>() else {
                return [true; 3];
            };
            let is_rgb = |it: &VideoColorimetry| it.matrix() == VideoColorMatrix::Rgb;
            let changes_hdr = color_tags(&other).is_hdr() != natural.tags().is_hdr();
            [
                changes_hdr,
                is_rgb(&other) != is_rgb(&wanted),
                other != wanted,
            ]
        };
        let offered = strings(offer, "colorimetry").into_iter();
        offer.set(
            "colorimetry",
            offered.min_by_key(distance).unwrap_or(spelling),
        );
    }

    if format.subsampling() != [1, 1] && !stays_missing(offer, "chroma-site") {
        let own = input.field("chroma-site").and_then(|own| own.get().ok());
        let wanted = match natural.tags().siting {
            Some(ChromaSiting::Left) | None => "mpeg2",
            // Any other siting came from the input's caps, so their spelling is reused.
            Some(_) => own.unwrap_or("mpeg2"),
        };
        if offer.has_field("chroma-site") {
            offer.fixate_field_str("chroma-site", wanted);
        } else {
            offer.set("chroma-site", wanted);
        }
    }
    Ok(())
}

/// The colorimetry of `frame`. Unless it is tone mapped, its primaries and transfer are the input's
/// `own`, which may have no number in H.273.
fn colorimetry(frame: &FrameDesc, own: &VideoColorimetry, is_mapped: bool) -> VideoColorimetry {
    let tags = frame.tags();
    let range = match tags.range {
        Some(Range::Limited) => VideoColorRange::Range16_235,
        _ => VideoColorRange::Range0_255,
    };
    let matrix = match (frame.format().family(), tags.matrix) {
        (Family::Rgb, _) => VideoColorMatrix::Rgb,
        (_, Some(matrix)) => VideoColorMatrix::from_iso(matrix.h273(tags.primaries).into()),
        (_, None) => own.matrix(),
    };
    let (transfer, primaries) = match (tags.transfer, tags.primaries) {
        (Some(transfer), Some(primaries)) if is_mapped => (
            VideoTransferFunction::from_iso(transfer.0.into()),
            VideoColorPrimaries::from_iso(primaries.0.into()),
        ),
        _ => (own.transfer(), own.primaries()),
    };
    VideoColorimetry::new(range, matrix, transfer, primaries)
}

/// The values of a field that is a string or a list of them.
fn strings(fields: &gst::StructureRef, name: &str) -> Vec<String> {
    match fields.get::<gst::ListRef>(name) {
        Ok(list) => list.iter().filter_map(|value| value.get().ok()).collect(),
        Err(_) => Vec::from_iter(fields.get(name).ok()),
    }
}
