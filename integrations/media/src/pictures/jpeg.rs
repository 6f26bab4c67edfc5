//! Decodes a JPEG, and refuses one whose pixels would have to be made up.

use cuda_filters::PixelFormat;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::jpeg_file::JpegFile;
use super::picture::{Picture, turn_of};
use super::{pixels, profile};
use crate::error::{Error, Result, damaged, ensure, too_large, unsupported};

pub fn decode(file: &JpegFile) -> Result<Picture> {
    if let Some(kind) = file.refused_kind {
        return Err(unsupported!(
            "{kind} is not supported: convert it to PNG first"
        ));
    }
    ensure!(file.has_end_marker || file.has_all_scans(), cut_short(file));
    let failure = |error: DecodeErrors| {
        let cause = error.to_string();
        // The decoder has no error of its own for a failed allocation.
        if matches!(error, DecodeErrors::FormatStatic(text) if text.starts_with("Could not allocate"))
        {
            too_large!("cannot decode the JPEG: {}", cause.trim().trim_matches('"'))
        } else if file.has_end_marker {
            damaged!("cannot decode the JPEG: {}", cause.trim().trim_matches('"'))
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
        // The four inks take the room of RGBA.
        Some(ColorSpace::CMYK | ColorSpace::YCCK) => (PixelFormat::RGBA, ColorSpace::CMYK),
        _ => (PixelFormat::RGB24, ColorSpace::RGB),
    };
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(space));

    let info = decoder
        .info()
        .ok_or_else(|| damaged!("the JPEG has no size"))?;
    let mut frame = pixels::blank(format, info.width.into(), info.height.into())?;
    decoder.decode_into(frame.as_bytes_mut()).map_err(failure)?;

    let mut picture = if space == ColorSpace::CMYK {
        // In a JPEG, 255 is no ink.
        let inks = frame.as_bytes_mut();
        inks.iter_mut().for_each(|ink| *ink = !*ink);
        profile::from_cmyk(&frame, decoder.icc_profile())?
    } else {
        Picture::new(frame).with_profile(decoder.icc_profile())?
    };
    picture.turn = file.orientation.and_then(turn_of);
    // The standard lets an encoder leave scans out, though hardly any does.
    if !file.has_all_scans() {
        let warning = "the JPEG lacks some of its scans, so detail or colour is missing";
        picture.warnings.push(warning);
    }
    if file.has_other_views {
        let warning =
            "the JPEG has several views, as a stereo pair does, and only the first is read";
        picture.warnings.push(warning);
    }
    picture.with_density(file.density)
}

/// Only the input's last picture counts as cut off. After any other, there would be more frames.
fn cut_short(file: &JpegFile) -> Error {
    if file.runs_into_next {
        damaged!("the JPEG is damaged: the next one starts before it ends")
    } else {
        Error::PictureCutOff("JPEG")
    }
}
