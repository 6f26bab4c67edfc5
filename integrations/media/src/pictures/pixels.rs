//! Makes the frames that pictures are decoded into: packed gray, RGB and RGBA.

use cuda_filters::{
    AlphaMode, Backend, ColorTags, Converter, FrameDesc, FrameRef, HostFrame, MAX_SIDE, Op,
    PixelFormat, Plan, Ratio,
};

use crate::error::{Result, ensure, too_large};

/// The library's own limit. A fuzzer gets a lower one, as it would spend its time on filling frames.
#[allow(unexpected_cfgs, reason = "cargo-fuzz sets it")]
pub const MOST_PIXELS: u64 = if cfg!(fuzzing) {
    1 << 18
} else {
    (MAX_SIDE as u64).pow(2)
};

/// The format of 1, 3 or 4 `channels` that holds samples of this `depth`.
pub fn format(channels: usize, depth: u32) -> PixelFormat {
    match (channels, depth > 8) {
        (1, false) => PixelFormat::GRAY,
        (1, true) => PixelFormat::GRAY16LE,
        (3, false) => PixelFormat::RGB24,
        (3, true) => PixelFormat::RGB48LE,
        (_, false) => PixelFormat::RGBA,
        (_, true) => PixelFormat::RGBA64LE,
    }
}

/// The description of a picture with square samples, and straight alpha if it has any.
pub fn desc(format: PixelFormat, width: u32, height: u32) -> Result<FrameDesc> {
    let mut tags = ColorTags::default();
    tags.alpha = format.has_alpha().then_some(AlphaMode::Straight);
    let desc = FrameDesc::new(format, width, height)?;
    let pixels = u64::from(width) * u64::from(height);
    ensure!(
        pixels <= MOST_PIXELS,
        too_large!("it has over {MOST_PIXELS} pixels")
    );
    Ok(desc.with_tags(tags).with_sample_aspect(Some(Ratio::ONE)))
}

/// A frame of zeros, with [that description](desc).
pub fn blank(format: PixelFormat, width: u32, height: u32) -> Result<HostFrame> {
    Ok(HostFrame::new(&desc(format, width, height)?)?)
}

/// The same bytes under another description.
pub fn described(frame: HostFrame, desc: FrameDesc) -> Result<HostFrame> {
    Ok(HostFrame::from_packed(&desc, frame.into_bytes())?)
}

/// What `ops` make of a frame.
pub fn filtered<'a>(source: impl Into<FrameRef<'a>>, ops: &[Op]) -> Result<HostFrame> {
    let source = source.into();
    let mut output = HostFrame::new(Plan::new(source.desc(), ops)?.output())?;
    Converter::new(ops, Backend::Cpu).run(source, output.view_mut())?;
    Ok(output)
}

/// A frame without the tags that a plan has filled in.
pub fn untagged(frame: HostFrame) -> Result<HostFrame> {
    let format = frame.desc().format();
    let size = frame.desc().size();
    described(frame, desc(format, size.width, size.height)?)
}

/// An RGBA frame of `colors`, and of a gray frame of the same size and depth as their `alpha`.
pub fn with_alpha(colors: &HostFrame, alpha: &HostFrame) -> Result<HostFrame> {
    let to_rgba = Op::format(format(4, colors.desc().format().depth()));
    let mut rgba = filtered(colors.view(), &[to_rgba])?;
    let sample_bytes = sample_bytes(alpha);
    let pixels = rgba.as_bytes_mut().chunks_exact_mut(4 * sample_bytes);
    for (pixel, alpha) in pixels.zip(alpha.as_bytes().chunks_exact(sample_bytes)) {
        pixel[3 * sample_bytes..].copy_from_slice(alpha);
    }
    let desc = *rgba.desc();
    described(
        rgba,
        desc.with_tags(desc.tags().with_alpha(AlphaMode::Straight)),
    )
}

/// Divides the colours of an RGBA frame by their alpha.
pub fn unpremultiply(rgba: &mut HostFrame) {
    let sample_bytes = sample_bytes(rgba);
    let most = largest_value(rgba.desc().format());
    for pixel in rgba.as_bytes_mut().chunks_exact_mut(4 * sample_bytes) {
        let [red, green, blue, alpha] = read(pixel);
        if alpha > 0 {
            let [red, green, blue] = [red, green, blue].map(|color| divided(color, alpha, most));
            write(pixel, [red, green, blue, alpha]);
        }
    }
}

/// Divides four inks by their `alpha`, which is a gray frame of the same size and depth.
pub fn unpremultiply_inks(inks: &mut HostFrame, alpha: &HostFrame) {
    let sample_bytes = sample_bytes(inks);
    let most = largest_value(inks.desc().format());
    let pixels = inks.as_bytes_mut().chunks_exact_mut(4 * sample_bytes);
    for (pixel, alpha) in pixels.zip(alpha.as_bytes().chunks_exact(sample_bytes)) {
        let alpha = (alpha.iter()).rfold(0, |high, &low| high << 8 | u32::from(low));
        if alpha > 0 {
            write(pixel, read(pixel).map(|ink| divided(ink, alpha, most)));
        }
    }
}

fn divided(color: u32, alpha: u32, most: u32) -> u32 {
    ((color * most + alpha / 2) / alpha).min(most)
}

/// Inverts the colours of an RGBA frame, and leaves its alpha.
pub fn invert(rgba: &mut HostFrame) {
    let sample_bytes = sample_bytes(rgba);
    for pixel in rgba.as_bytes_mut().chunks_exact_mut(4 * sample_bytes) {
        for byte in &mut pixel[..3 * sample_bytes] {
            *byte = !*byte;
        }
    }
}

pub fn largest_value(format: PixelFormat) -> u32 {
    (1 << format.depth()) - 1
}

pub fn sample_bytes(frame: &HostFrame) -> usize {
    frame.desc().format().word_bytes() as usize
}

/// The four samples of a pixel of four or eight bytes.
pub fn read(pixel: &[u8]) -> [u32; 4] {
    std::array::from_fn(|channel| match pixel.len() {
        4 => pixel[channel].into(),
        _ => u16::from_le_bytes([pixel[2 * channel], pixel[2 * channel + 1]]).into(),
    })
}

pub fn write(pixel: &mut [u8], samples: [u32; 4]) {
    match pixel.len() {
        4 => pixel.copy_from_slice(&samples.map(|sample| sample as u8)),
        _ => {
            let words = samples.map(|sample| (sample as u16).to_le_bytes());
            pixel.copy_from_slice(words.as_flattened());
        }
    }
}
