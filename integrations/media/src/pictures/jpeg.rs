//! Decodes a JPEG to libjpeg-turbo's pixels, and refuses one whose pixels would have to be made up.

use std::fmt::Display;

use cuda_filters::{HostFrame, PixelFormat};
use libjpeg_turbo_rs::{Decoder, JpegError};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::jpeg_file::JpegFile;
use super::jpeg_runs::has_overlong_run;
use super::picture::Picture;
use super::{pixels, profile};
use crate::error::{Error, Result, damaged, ensure, too_large, unsupported};

/// The four inks of CMYK take the room of RGBA.
const INKS: PixelFormat = PixelFormat::RGBA;

struct Decoded {
    frame: HostFrame,
    icc_profile: Option<Vec<u8>>,
}

pub fn decode(file: &JpegFile) -> Result<Picture> {
    if let Some(kind) = file.refused_kind {
        return Err(unsupported!(
            "{kind} is not supported: convert it to PNG first"
        ));
    }
    ensure!(file.has_end_marker || file.has_all_scans(), cut_short(file));
    let mut decoded = match file.has_rare_layout {
        true => decode_by_zune(file)?,
        false => decode_by_libjpeg(file)?,
    };
    let mut picture = if decoded.frame.desc().format() == INKS {
        // In a JPEG, 255 is no ink.
        let inks = decoded.frame.as_bytes_mut();
        inks.iter_mut().for_each(|ink| *ink = !*ink);
        profile::from_cmyk(&decoded.frame, decoded.icc_profile)?
    } else {
        Picture::new(decoded.frame).with_profile(decoded.icc_profile)?
    };
    picture.turn = file.turn();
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

fn decode_by_libjpeg(file: &JpegFile) -> Result<Decoded> {
    let failure = |error| libjpeg_failure(file, error);
    // By default, it refuses a scan that ends early or has a bad code, and skips stray bytes in headers.
    let decoder = Decoder::new(&file.bytes).map_err(failure)?;
    let header = decoder.header();
    let format = match header.components.len() {
        1 => PixelFormat::GRAY,
        3 => PixelFormat::RGB24,
        4 => INKS,
        count => {
            return Err(unsupported!(
                "a JPEG with {count} components is not supported"
            ));
        }
    };
    let mut frame = pixels::blank(format, header.width.into(), header.height.into())?;
    let info = (decoder.decode_image_into(frame.as_bytes_mut())).map_err(failure)?;
    check_runs(file)?;
    let icc_profile = info.icc_profile;
    Ok(Decoded { frame, icc_profile })
}

/// The fallback for [rare layouts](JpegFile::has_rare_layout). Its RGB is not exactly libjpeg-turbo's.
fn decode_by_zune(file: &JpegFile) -> Result<Decoded> {
    let failure = |error| damage(file, error);
    // Headers often break the standard in harmless ways, so only the scans are read strictly.
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&file.bytes), options);
    decoder.decode_headers().map_err(failure)?;
    let (format, space) = match decoder.input_colorspace() {
        Some(ColorSpace::CMYK | ColorSpace::YCCK) => (INKS, ColorSpace::CMYK),
        _ => (PixelFormat::RGB24, ColorSpace::RGB),
    };
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(space));
    let size = file.size.ok_or_else(|| damaged!("the JPEG has no size"))?;
    let mut frame = pixels::blank(format, size.width, size.height)?;
    decoder.decode_into(frame.as_bytes_mut()).map_err(failure)?;
    let icc_profile = decoder.icc_profile();
    Ok(Decoded { frame, icc_profile })
}

/// Refuses the damage that libjpeg-turbo decodes without a word.
pub fn check_runs(file: &JpegFile) -> Result<()> {
    ensure!(
        !has_overlong_run(&file.bytes)?,
        damage(file, "a run of coefficients passes the end of its block")
    );
    Ok(())
}

pub fn libjpeg_failure(file: &JpegFile, error: JpegError) -> Error {
    match error {
        JpegError::AllocationFailed { bytes, .. } => {
            too_large!("cannot decode the JPEG: out of host memory for {bytes} bytes")
        }
        JpegError::Unsupported(feature) => unsupported!("cannot decode the JPEG: {feature}"),
        error => damage(file, error),
    }
}

fn damage(file: &JpegFile, cause: impl Display) -> Error {
    match file.has_end_marker {
        true => damaged!("cannot decode the JPEG: {cause}"),
        false => cut_short(file),
    }
}

/// Only the input's last picture counts as cut off. After any other, there would be more frames.
fn cut_short(file: &JpegFile) -> Error {
    if file.runs_into_next {
        damaged!("the JPEG is damaged: the next one starts before it ends")
    } else {
        Error::PictureCutOff("JPEG")
    }
}
