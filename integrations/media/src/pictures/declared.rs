//! Reads the size that a header declares, for the kinds whose pixels FFmpeg decodes.

use cuda_filters::Size;

use super::exr;
use super::kind::{BMP_FIRST_HEADER_BYTES, OtherKind};
use super::others::number;

/// The start of a JPEG 2000 codestream, and the marker of its size (ITU-T T.800, A.5.1).
const CODESTREAM_START: &[u8] = b"\xff\x4f\xff\x51";
/// The length of the oldest BMP header, whose sides have 16 bits.
const BMP_CORE_HEADER_BYTES: u32 = 12;

/// The size as it is stored, or `None` if the header is cut off or damaged.
pub fn size(kind: OtherKind, file: &[u8]) -> Option<Size> {
    let big = |place| Some(number(file, place, false)? as u32);
    let little = |place| Some(number(file, place, true)? as u32);
    Some(match kind {
        OtherKind::Bmp if little(BMP_FIRST_HEADER_BYTES)? == BMP_CORE_HEADER_BYTES => {
            Size::new(little(18)? & 0xffff, little(18)? >> 16)
        }
        // A negative height says that the top row comes first.
        OtherKind::Bmp => Size::new(little(18)?, little(22)?.cast_signed().unsigned_abs()),
        OtherKind::Dpx if file.starts_with(b"X") => Size::new(little(772)?, little(776)?),
        OtherKind::Dpx => Size::new(big(772)?, big(776)?),
        OtherKind::Exr => exr::declared_size(file)?,
        OtherKind::Jpeg2000 | OtherKind::Codestream => {
            let start = memchr::memmem::find(file, CODESTREAM_START)?;
            let width = big(start + 8)?.checked_sub(big(start + 16)?)?;
            let height = big(start + 12)?.checked_sub(big(start + 20)?)?;
            Size::new(width, height)
        }
        OtherKind::Psd => Size::new(big(18)?, big(14)?),
        OtherKind::Qoi => Size::new(big(4)?, big(8)?),
    })
}
