//! Reads OpenEXR, which holds linear light with premultiplied alpha.

use cuda_filters::{Family, HostFrame, Op, PixelFormat, Primaries, Size, Transfer};

use super::boxes::Fields;
use super::picture::Picture;
use super::{ffmpeg, pixels};
use crate::error::{Result, damaged, ensure, unsupported};

/// x and y of red, green, blue and white.
const CHROMATICITIES: [(Primaries, [f32; 8]); 3] = [
    (
        Primaries::BT709,
        [0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329],
    ),
    (
        Primaries::DISPLAY_P3,
        [0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329],
    ),
    (
        Primaries::BT2020,
        [0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329],
    ),
];

/// How far rounding may have moved a chromaticity, or a colour that was multiplied by its alpha.
const ROUNDING: f32 = 0.002;

pub fn decode(file: Vec<u8>) -> Result<Picture> {
    // The file does not say where it ends. Another would have the same signature and version.
    let has_second_file = file.windows(8).skip(1).any(|bytes| file.starts_with(bytes));
    ensure!(
        !has_second_file,
        unsupported!("OpenEXR files that follow each other are not supported")
    );
    let primaries = primaries(&file)?;
    let mut picture = match ffmpeg::decode_unclipped("exr", file)? {
        (colors, Some(alpha)) => with_alpha(colors, &alpha)?,
        (integers, None) if integers.desc().format().has_alpha() => {
            let to_rgba = Op::format(PixelFormat::RGBA64LE);
            let mut rgba = pixels::filtered(integers.view(), &[to_rgba])?;
            pixels::unpremultiply(&mut rgba);
            Picture::new(rgba)
        }
        (colors, None) => Picture::new(colors),
    };
    let desc = *picture.frame.desc();
    let tags = desc.tags().with_primaries(primaries);
    let desc = desc.with_tags(tags.with_transfer(Transfer::LINEAR));
    picture.frame = pixels::described(picture.frame, desc)?;
    Ok(picture)
}

/// No format has both floats and alpha, so this makes 16-bit RGBA. An opaque picture that would be
/// clipped by that keeps its floats, and does without its alpha.
fn with_alpha(colors: HostFrame, alpha: &HostFrame) -> Result<Picture> {
    let (format, channels) = match colors.desc().format().family() {
        Family::Gray => (PixelFormat::GRAYF32LE, 1),
        _ => (PixelFormat::RGBF32LE, 3),
    };
    let lights = pixels::filtered(colors.view(), &[Op::format(format)])?;
    let alphas = pixels::filtered(alpha.view(), &[Op::format(PixelFormat::GRAYF32LE)])?;
    let size = colors.desc().size();
    let desc = pixels::desc(PixelFormat::RGBA64LE, size.width, size.height)?;
    let mut rgba = HostFrame::new(&desc.with_sample_aspect(colors.desc().sample_aspect()))?;
    let mut is_clipped = false;
    let mut is_opaque = true;
    let sources = (lights.as_bytes().as_chunks().0.chunks_exact(channels))
        .zip(alphas.as_bytes().as_chunks().0);
    for (pixel, (lights, &alpha)) in rgba.as_bytes_mut().chunks_exact_mut(8).zip(sources) {
        let alpha = f32::from_le_bytes(alpha).clamp(0.0, 1.0);
        is_opaque &= alpha == 1.0;
        let [red, green, blue] = [0, 1, 2].map(|channel| {
            let light = f32::from_le_bytes(lights[channel % channels]);
            is_clipped |= light < -ROUNDING || light > alpha + ROUNDING;
            if alpha > 0.0 { light / alpha } else { light }
        });
        let quantize = |value: f32| (value.clamp(0.0, 1.0) * f32::from(u16::MAX)).round() as u32;
        pixels::write(pixel, [red, green, blue, alpha].map(quantize));
    }
    let mut picture = Picture::new(if is_clipped && is_opaque {
        colors
    } else {
        rgba
    });
    if is_clipped && !is_opaque {
        let warning = "an OpenEXR with transparency has colours outside 0 to 1, which are clipped";
        picture.warnings.push(warning);
    }
    Ok(picture)
}

/// The size of the display window, which is the frame that FFmpeg gives.
pub fn declared_size(file: &[u8]) -> Option<Size> {
    let corners = attribute(file, b"displayWindow")?.as_chunks().0;
    let [left, top, right, bottom] = corners.first_chunk()?.map(i32::from_le_bytes);
    let width = right.abs_diff(left).saturating_add(1);
    let height = bottom.abs_diff(top).saturating_add(1);
    Some(Size::new(width, height))
}

fn primaries(file: &[u8]) -> Result<Primaries> {
    let Some(value) = attribute(file, b"chromaticities") else {
        return Ok(Primaries::BT709);
    };
    let given = value.as_chunks().0.first_chunk::<8>();
    let given = given.ok_or_else(|| damaged!("it is damaged: its chromaticities are too short"))?;
    let given = given.map(f32::from_le_bytes);
    let is_near = |known: &[f32; 8]| {
        (known.iter().zip(given)).all(|(known, given)| (known - given).abs() <= ROUNDING)
    };
    let found = CHROMATICITIES.iter().find(|known| is_near(&known.1));
    found.map(|known| known.0).ok_or_else(|| {
        unsupported!(
            "an OpenEXR with the chromaticities {given:?} is not supported, only with those of \
             BT.709, Display P3 or BT.2020"
        )
    })
}

/// The value of an attribute in the first header.
fn attribute<'a>(file: &'a [u8], wanted: &[u8]) -> Option<&'a [u8]> {
    let mut fields = Fields(file).after(8).ok()?;
    loop {
        let name = text(&mut fields).filter(|name| !name.is_empty())?;
        let _type = text(&mut fields)?;
        let length = fields.small(4).ok()?.swap_bytes();
        let value = fields.take(length as usize).ok()?;
        if name == wanted {
            return Some(value);
        }
    }
}

/// Reads a text and the zero that ends it.
fn text<'a>(fields: &mut Fields<'a>) -> Option<&'a [u8]> {
    let length = fields.0.iter().position(|&byte| byte == 0)?;
    fields.take(length + 1).ok()?.get(..length)
}
