//! Converts colours through an ICC profile to sRGB.

use cuda_filters::{Convert, Family, FrameDesc, FrameRef, HostFrame, Op, PixelFormat, Plan, Range};
use moxcms::{
    Chromaticity, CmsError, ColorPrimaries, ColorProfile, DataColorSpace, Layout, ToneReprCurve,
    TransferCharacteristics, TransformOptions,
};
use rayon::prelude::*;

use super::picture::Picture;
use super::pixels;
use crate::error::{Error, Result};
use crate::metadata::{Metadata, rgb_twin, space_of};

/// One thread converts so many pixels at a time.
const BAND_PIXELS: usize = 1 << 14;

const SRGB: TransferCharacteristics = TransferCharacteristics::Srgb;
const SRGB_LUMINANCES: [f64; 3] = [0.2126, 0.7152, 0.0722];

/// The luminance of an L* of 50. No lighter ink counts as black.
const LIGHTEST_BLACK: f64 = 0.184;

/// The description of what [`to_srgb`] makes of such a frame: gray, RGB or RGBA, with no tags for
/// primaries and transfer. Floats keep their format.
pub fn srgb_desc(desc: &FrameDesc) -> Result<FrameDesc> {
    let channels = match desc.format() {
        format if format.has_alpha() => 4,
        format if format.family() == Family::Gray => 1,
        _ => 3,
    };
    let op = match desc.format() {
        format if format.is_float() => Op::format(format),
        _ => to_packed(channels, desc),
    };
    let packed = *Plan::new(&desc.with_turn(None), &[op])?.output();
    let mut tags = packed.tags();
    (tags.primaries, tags.transfer) = (None, None);
    Ok(packed.with_tags(tags).with_turn(desc.turn()))
}

/// Converts a frame to sRGB, from its ICC profile or else from a PNG's gamma and chromaticities.
pub fn to_srgb(frame: FrameRef<'_>, metadata: &Metadata) -> Result<HostFrame> {
    let profile = profile_of(metadata)?;
    let desc = srgb_desc(frame.desc())?;
    let layout = match desc.format().has_alpha() {
        true => Layout::Rgba,
        false => Layout::Rgb,
    };
    let source = pixels::filtered(
        frame.with_turn(None),
        &[to_packed(layout.channels(), &desc)],
    )?;
    let mut converted = HostFrame::new(source.desc())?;
    convert(&profile, &source, layout, &mut converted, layout)?;
    if desc.format() != converted.desc().format() {
        let to_format = Convert::to(desc.format()).with_range(Range::Full);
        converted = pixels::filtered(converted.view(), &[Op::Convert(to_format)])?;
    }
    pixels::described(converted, desc)
}

impl Picture {
    /// This picture in sRGB, if its ICC profile or a PNG's gamma and chromaticities describe other
    /// colours. Any other picture is left as it is.
    pub fn into_srgb(mut self) -> Result<Self> {
        if self.metadata.has_unusual_colors() {
            self.frame = to_srgb(self.frame.view().into(), &self.metadata)?;
            self.metadata = self.metadata.without_colors();
        }
        Ok(self)
    }
}

fn to_packed(channels: usize, desc: &FrameDesc) -> Op {
    let format = pixels::format(channels, desc.format().depth());
    Op::Convert(Convert::to(format).with_range(Range::Full))
}

/// An RGB profile of the colours that `metadata` describes.
fn profile_of(metadata: &Metadata) -> Result<ColorProfile> {
    if let Some(bytes) = &metadata.icc_profile {
        let twin = (space_of(bytes) == b"GRAY")
            .then(|| rgb_twin(bytes))
            .flatten();
        return ColorProfile::new_from_slice(twin.as_ref().unwrap_or(bytes)).map_err(failure);
    }
    let mut profile = ColorProfile::new_srgb();
    profile.cicp = None;
    if let Some(gamma) = metadata.gamma() {
        let curve = Some(ToneReprCurve::Parametric(vec![1.0 / gamma]));
        (profile.red_trc, profile.green_trc) = (curve.clone(), curve.clone());
        profile.blue_trc = curve;
    }
    if let Some(numbers) = metadata.chromaticities() {
        let [white, red, green, blue] =
            [0, 2, 4, 6].map(|x| Chromaticity::new(numbers[x], numbers[x + 1]));
        profile.update_rgb_colorimetry(white.to_xyyb(), ColorPrimaries { red, green, blue });
    }
    Ok(profile)
}

/// An sRGB picture of `inks`: an RGBA frame that holds cyan, magenta, yellow and black.
pub fn from_cmyk(inks: &HostFrame, profile: Option<Vec<u8>>) -> Result<Picture> {
    let format = inks.desc().format();
    let size = inks.desc().size();
    let rgb = pixels::format(3, format.depth());
    let mut picture = Picture::new(pixels::blank(rgb, size.width, size.height)?);
    let parsed = (profile.as_deref()).and_then(|bytes| ColorProfile::new_from_slice(bytes).ok());
    if let Some(press) = parsed.filter(|parsed| parsed.color_space == DataColorSpace::Cmyk) {
        convert(&press, inks, Layout::Rgba, &mut picture.frame, Layout::Rgb)?;
        compensate_black(&mut picture.frame, darkest_luminance(&press)?);
        return Ok(picture);
    }
    if profile.is_some() {
        let warning = "its CMYK profile is damaged, so its colours are only roughly right";
        picture.warnings.push(warning);
    }
    // With no profile, each ink takes away its share of the light, as in browsers.
    let sample_bytes = pixels::sample_bytes(inks);
    let most = pixels::largest_value(format);
    let lights = picture
        .frame
        .as_bytes_mut()
        .chunks_exact_mut(3 * sample_bytes);
    for (light, inks) in lights.zip(inks.as_bytes().chunks_exact(4 * sample_bytes)) {
        let left = pixels::read(inks).map(|ink| most - ink);
        for (sample, color) in light.chunks_exact_mut(sample_bytes).zip(left) {
            let value = (color * left[3] + most / 2) / most;
            sample.copy_from_slice(&value.to_le_bytes()[..sample_bytes]);
        }
    }
    Ok(picture)
}

/// The luminance of all four inks together, from 0 to 1.
fn darkest_luminance(press: &ColorProfile) -> Result<f64> {
    let mut inks = pixels::blank(PixelFormat::RGBA, 1, 1)?;
    inks.as_bytes_mut().fill(u8::MAX);
    let mut rgb = pixels::blank(PixelFormat::RGB24, 1, 1)?;
    convert(press, &inks, Layout::Rgba, &mut rgb, Layout::Rgb)?;
    let channels = rgb.as_bytes().iter().zip(SRGB_LUMINANCES);
    let light = channels.map(|(&sample, share)| share * SRGB.linearize(f64::from(sample) / 255.0));
    Ok(light.sum::<f64>().min(LIGHTEST_BLACK))
}

/// Black point compensation (ISO 18619): stretches the light of an sRGB frame so that `black` becomes
/// zero. Without it, print looks washed out on a screen.
fn compensate_black(frame: &mut HostFrame, black: f64) {
    let most = f64::from(pixels::largest_value(frame.desc().format()));
    let table = Vec::from_iter((0..=most as u32).map(|sample| {
        let light = (SRGB.linearize(f64::from(sample) / most) - black) / (1.0 - black);
        (SRGB.gamma(light.max(0.0)) * most).round() as u16
    }));
    let is_deep = pixels::sample_bytes(frame) == 2;
    let bytes = frame.as_bytes_mut();
    if is_deep {
        for word in bytes.as_chunks_mut().0 {
            *word = table[usize::from(u16::from_le_bytes(*word))].to_le_bytes();
        }
    } else {
        (bytes.iter_mut()).for_each(|sample| *sample = table[usize::from(*sample)] as u8);
    }
}

/// Converts between packed frames of one size, and of 8 or 16 bits.
fn convert(
    profile: &ColorProfile,
    source: &HostFrame,
    from: Layout,
    output: &mut HostFrame,
    to: Layout,
) -> Result<()> {
    let srgb = ColorProfile::new_srgb();
    let options = TransformOptions::default();
    let sample_bytes = pixels::sample_bytes(source);
    let band_bytes = |layout: Layout| BAND_PIXELS * layout.channels() * sample_bytes;
    let bands = (source.as_bytes().par_chunks(band_bytes(from)))
        .zip(output.as_bytes_mut().par_chunks_mut(band_bytes(to)));
    let run = || -> Result<(), CmsError> {
        if sample_bytes == 1 {
            let transform = profile.create_transform_8bit(from, &srgb, to, options)?;
            return bands.try_for_each(|(source, output)| transform.transform(source, output));
        }
        let transform = profile.create_transform_16bit(from, &srgb, to, options)?;
        bands.try_for_each(|(source, output)| {
            let words = source.as_chunks().0.iter().copied().map(u16::from_le_bytes);
            let mut converted = vec![0; output.len() / 2];
            transform.transform(&Vec::from_iter(words), &mut converted)?;
            for (bytes, word) in output.as_chunks_mut().0.iter_mut().zip(converted) {
                *bytes = word.to_le_bytes();
            }
            Ok(())
        })
    };
    run().map_err(failure)
}

fn failure(error: CmsError) -> Error {
    Error::Profile(error.to_string())
}
