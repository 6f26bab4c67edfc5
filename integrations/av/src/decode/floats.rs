//! Copies FFmpeg's planar floats, and its floats with alpha, into formats of cuframe's. libswscale
//! would clip them to 0 and 1.

use std::slice;

use av_sys::AVFrame;
use cuda_filters::{FrameDesc, HostFrame, PixelFormat};

use crate::Result;
use crate::raw::{Fields, Owned};
use crate::tags::format_name;
use crate::time::ratio;

/// Where a channel's samples lie: in which plane, from which word of a row, and how many words apart.
type Place = [usize; 3];

const RGB: &[Place] = &[[2, 0, 1], [0, 0, 1], [1, 0, 1]];

/// The colours of a frame of such floats, and its alpha as gray. `None` for any other frame.
pub(super) fn split(frame: &Owned<AVFrame>) -> Result<Option<(HostFrame, Option<HostFrame>)>> {
    let name = format_name(frame.get(AVFrame::format));
    let (layout, gray, rgb) = match name.rsplit_once('f') {
        Some((layout, "16le")) => (layout, PixelFormat::GRAYF16LE, PixelFormat::RGBF16LE),
        Some((layout, "32le")) => (layout, PixelFormat::GRAYF32LE, PixelFormat::RGBF32LE),
        _ => return Ok(None),
    };
    let (format, colors, alpha): (_, &[Place], _) = match layout {
        "gbrp" => (rgb, RGB, None),
        "gbrap" => (rgb, RGB, Some([3, 0, 1])),
        "ya" => (gray, &[[0, 0, 2]], Some([0, 1, 2])),
        _ => return Ok(None),
    };
    // SAFETY: the places and the formats' words are those of the frame's format.
    unsafe {
        let alpha = alpha.map(|place| copy(frame, gray, &[place])).transpose()?;
        Ok(Some((copy(frame, format, colors)?, alpha)))
    }
}

/// # Safety
/// The frame must be in host memory, and have words of this `format`'s size at these `places`.
unsafe fn copy(frame: &Owned<AVFrame>, format: PixelFormat, places: &[Place]) -> Result<HostFrame> {
    let [width, height] = [AVFrame::width, AVFrame::height].map(|side| frame.get(side) as u32);
    let aspect = ratio(frame.get(AVFrame::sample_aspect_ratio));
    let desc = FrameDesc::new(format, width, height)?.with_sample_aspect(aspect);
    let mut copy = HostFrame::new(&desc)?;
    let planes = frame.get(AVFrame::data);
    let pitches = frame.get(AVFrame::linesize);
    let width = width as usize;
    let word_bytes = format.word_bytes() as usize;
    let rows = (copy.as_bytes_mut()).chunks_exact_mut(width * places.len() * word_bytes);
    for (y, row) in rows.enumerate() {
        for (channel, &[plane, first, step]) in places.iter().enumerate() {
            // SAFETY: the plane has this row, with `step` words for each pixel.
            let source = unsafe {
                let start = planes[plane].offset(y as isize * pitches[plane] as isize);
                slice::from_raw_parts(start, width * step * word_bytes)
            };
            let from = source.chunks_exact(word_bytes).skip(first).step_by(step);
            let to = row.chunks_exact_mut(word_bytes).skip(channel);
            for (to, from) in to.step_by(places.len()).zip(from) {
                to.copy_from_slice(from);
            }
        }
    }
    Ok(copy)
}
