//! Reads a page's tags, and names their values.

use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::source::Decoder;

/// Values of PhotometricInterpretation. Those up to a palette are gray or RGB.
pub const WHITE_IS_ZERO: u32 = 0;
pub const BLACK_IS_ZERO: u32 = 1;
pub const RGB: u32 = 2;
pub const PALETTE: u32 = 3;
pub const YCBCR: u32 = 6;

/// Values of ExtraSamples.
pub const PREMULTIPLIED: u32 = 1;
pub const STRAIGHT: u32 = 2;

/// Values of Compression.
pub const HUFFMAN: u32 = 2;
pub const GROUP_3: u32 = 3;
pub const JPEG: u32 = 7;

/// A value of FillOrder.
pub const LOW_BIT_FIRST: u32 = 2;

/// Whether this value of ExtraSamples stands for alpha.
pub fn is_alpha(extra: Option<u32>) -> bool {
    matches!(extra, Some(PREMULTIPLIED | STRAIGHT))
}

/// A tag's first value.
pub fn number(decoder: &mut Decoder, tag: Tag) -> Option<u32> {
    decoder.find_tag_unsigned_vec(tag).ok()??.first().copied()
}

pub fn fractions(decoder: &mut Decoder, tag: Tag) -> Vec<f64> {
    let values = match decoder.get_tag(tag) {
        Ok(Value::List(values)) => values,
        other => Vec::from_iter(other),
    };
    Vec::from_iter(values.into_iter().map_while(|value| match value {
        Value::Rational(above, below @ 1..) => Some(f64::from(above) / f64::from(below)),
        _ => None,
    }))
}
