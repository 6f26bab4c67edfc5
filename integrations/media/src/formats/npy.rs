//! The header of NumPy's `.npy` format, version 1.0.

use cuda_filters::{FrameDesc, PixelFormat, Size};

use crate::error::{Result, unsupported};

/// Magic, version and length take ten bytes. With them the header is a multiple of 64, and has
/// room for any frame count, so it can be written again at the end.
const TEXT_BYTES: u16 = 118;

/// Each format's NumPy type and its channels.
const TYPES: &[(PixelFormat, &str, u32)] = &[
    (PixelFormat::RGBPF32, "<f4", 3),
    (PixelFormat::RGBPF16, "<f2", 3),
    (PixelFormat::BGRPF32, "<f4", 3),
    (PixelFormat::BGRPF16, "<f2", 3),
    (PixelFormat::RGBF32LE, "<f4", 3),
    (PixelFormat::RGBF16LE, "<f2", 3),
    (PixelFormat::BGRF32LE, "<f4", 3),
    (PixelFormat::BGRF16LE, "<f2", 3),
    (PixelFormat::GRAYF32LE, "<f4", 1),
    (PixelFormat::GRAYF16LE, "<f2", 1),
    (PixelFormat::RGBP, "|u1", 3),
    (PixelFormat::BGRP, "|u1", 3),
    (PixelFormat::GRAY, "|u1", 1),
    (PixelFormat::GRAY16LE, "<u2", 1),
    (PixelFormat::RGB24, "|u1", 3),
    (PixelFormat::BGR24, "|u1", 3),
    (PixelFormat::RGBA, "|u1", 4),
    (PixelFormat::BGRA, "|u1", 4),
    (PixelFormat::RGB48LE, "<u2", 3),
    (PixelFormat::RGBA64LE, "<u2", 4),
];

pub fn formats() -> impl Iterator<Item = PixelFormat> {
    TYPES.iter().map(|row| row.0)
}

pub fn holds(format: PixelFormat) -> bool {
    formats().any(|held| held == format)
}

/// Planar frames are NCHW, and packed ones NHWC.
pub fn header(desc: &FrameDesc, frames: u64) -> Result<Vec<u8>> {
    let (format, Size { width, height }) = (desc.format(), desc.size());
    let row = TYPES.iter().find(|row| row.0 == format);
    let &(_, element, channels) = row.ok_or_else(|| unsupported!("npy cannot hold {format}"))?;
    let [outer, middle, inner] = if format.plane_count() == channels as usize {
        [channels, height, width]
    } else {
        [height, width, channels]
    };
    let text = format!(
        "{{'descr': '{element}', 'fortran_order': False, 'shape': ({frames}, {outer}, {middle}, {inner}), }}"
    );
    let text = format!("{text:0$}\n", usize::from(TEXT_BYTES) - 1);
    Ok([
        b"\x93NUMPY\x01\x00",
        &TEXT_BYTES.to_le_bytes()[..],
        text.as_bytes(),
    ]
    .concat())
}
