//! Decodes a JPEG, and refuses one whose pixels would have to be made up.

use anyhow::{Context, Result, anyhow, bail, ensure};
use cuda_filters::{FrameDesc, HostFrame, PixelFormat};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::jpeg_file::JpegFile;
use super::{CutOff, Picture};
use crate::metadata::{Metadata, space_of};

pub fn decode(file: &JpegFile) -> Result<Picture> {
    if let Some(kind) = file.refused_kind {
        bail!("{kind} is not supported: convert it to PNG first");
    }
    ensure!(file.has_end_marker || file.has_all_scans(), cut_short(file));
    let failure = |error: DecodeErrors| {
        let cause = error.to_string();
        if file.has_end_marker || cause.contains("allocate") {
            anyhow!("cannot decode the JPEG: {}", cause.trim().trim_matches('"'))
        } else {
            cut_short(file)
        }
    };
    // Headers often break the standard in harmless ways, so only the scans are read strictly.
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&file.bytes), options);
    decoder.decode_headers().map_err(failure)?;
    let (format, space) = match decoder.input_colorspace() {
        Some(ColorSpace::Luma) => (PixelFormat::GRAY, ColorSpace::Luma),
        _ => (PixelFormat::RGB24, ColorSpace::RGB),
    };
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(space));

    let info = decoder.info().context("the JPEG has no size")?;
    let desc = FrameDesc::new(format, info.width.into(), info.height.into())?;
    let mut frame = HostFrame::new(&desc.with_sample_aspect(Some(file.density.sample_aspect())))?;
    decoder.decode_into(frame.as_bytes_mut()).map_err(failure)?;

    let (mut icc_profile, mut warnings) = (decoder.icc_profile(), Vec::new());
    if icc_profile
        .take_if(|profile| space_of(profile) == b"CMYK")
        .is_some()
    {
        warnings.push("its CMYK profile is not applied, so its colours are only roughly right");
    }
    // The standard lets an encoder leave scans out, though hardly any does.
    if !file.has_all_scans() {
        warnings.push("the JPEG lacks some of its scans, so detail or colour is missing");
    }
    Ok(Picture {
        frame,
        orientation: file.orientation,
        metadata: Metadata {
            icc_profile,
            color_chunks: Vec::new(),
            samples_per_metre: file.density.samples_per_metre(),
        },
        warnings,
    })
}

/// Only the input's last picture counts as cut off. After any other, there would be more frames.
fn cut_short(file: &JpegFile) -> anyhow::Error {
    if file.runs_into_next {
        anyhow!("the JPEG is damaged: the next one starts before it ends")
    } else {
        CutOff("JPEG").into()
    }
}
