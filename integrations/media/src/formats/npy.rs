//! The header of NumPy's `.npy` format, version 1.0.

use cuda_filters::{FrameDesc, PixelFormat, TensorLayout};

use crate::error::{Result, unsupported};

/// Magic, version and length take ten bytes. With them the header is a multiple of 64, and has
/// room for any frame count, so it can be written again at the end.
const TEXT_BYTES: u16 = 118;

/// Each format's NumPy type.
const TYPES: &[(PixelFormat, &str)] = &[
    (PixelFormat::RGBPF32, "<f4"),
    (PixelFormat::RGBPF16, "<f2"),
    (PixelFormat::BGRPF32, "<f4"),
    (PixelFormat::BGRPF16, "<f2"),
    (PixelFormat::RGBF32LE, "<f4"),
    (PixelFormat::RGBF16LE, "<f2"),
    (PixelFormat::BGRF32LE, "<f4"),
    (PixelFormat::BGRF16LE, "<f2"),
    (PixelFormat::GRAYF32LE, "<f4"),
    (PixelFormat::GRAYF16LE, "<f2"),
    (PixelFormat::RGBP, "|u1"),
    (PixelFormat::BGRP, "|u1"),
    (PixelFormat::GRAY, "|u1"),
    (PixelFormat::GRAY16LE, "<u2"),
    (PixelFormat::RGB24, "|u1"),
    (PixelFormat::BGR24, "|u1"),
    (PixelFormat::RGBA, "|u1"),
    (PixelFormat::BGRA, "|u1"),
    (PixelFormat::RGB48LE, "<u2"),
    (PixelFormat::RGBA64LE, "<u2"),
];

pub fn formats() -> impl Iterator<Item = PixelFormat> {
    TYPES.iter().map(|row| row.0)
}

pub fn holds(format: PixelFormat) -> bool {
    formats().any(|held| held == format)
}

/// Planar frames are NCHW, and packed ones NHWC.
pub fn header(desc: &FrameDesc, frames: u64) -> Result<Vec<u8>> {
    let format = desc.format();
    let row = TYPES.iter().find(|row| row.0 == format);
    let layout = TensorLayout::of(desc);
    let (Some((_, element)), Some([outer, middle, inner])) =
        (row, layout.as_ref().map(TensorLayout::shape))
    else {
        return Err(unsupported!("npy cannot hold {format}"));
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
