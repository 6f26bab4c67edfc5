//! Finds the JPEG XL files that FFmpeg cannot be given: those that would hang it, and animations
//! (ISO/IEC 18181-1, annex D), of which it gives only the first frame before 6.1.

use super::boxes::Fields;

const CODESTREAM: &[u8] = b"\xff\x0a";
const CONTAINER: &[u8] = b"\0\0\0\x0cJXL \r\n\x87\n";
const BOX_HEADER_BYTES: usize = 8;

pub fn is_jxl(start: &[u8]) -> bool {
    // FFmpeg goes by the signature box's header alone.
    start.starts_with(CODESTREAM) || start.starts_with(&CONTAINER[..BOX_HEADER_BYTES])
}

/// Whether a whole `file` ends inside its signature or a box's header, before its last coded data.
/// FFmpeg's decoder loops for ever on such a file.
pub fn is_cut_in_jxl_header(file: &[u8]) -> bool {
    if file.starts_with(CODESTREAM) {
        return false;
    }
    let mut rest = file;
    while let Some((&[a, b, c, d, ref name @ ..], body)) =
        rest.split_first_chunk::<BOX_HEADER_BYTES>()
    {
        // A length of 1 says that one of 64 bits follows.
        let (length, body) = match (u32::from_be_bytes([a, b, c, d]), body.split_first_chunk()) {
            (1, Some((long, body))) => (u64::from_be_bytes(*long), body),
            (1, None) => return true,
            (length, _) => (length.into(), body),
        };
        // The top bit of a part's index marks the last part.
        let is_last = name == b"jxlc" || name == b"jxlp" && body.first() >= Some(&0x80);
        if is_last || !(BOX_HEADER_BYTES as u64..=rest.len() as u64).contains(&length) {
            return file.len() < CONTAINER.len();
        }
        rest = &rest[length as usize..];
    }
    true
}

/// `None` if this `start` of the file is too short to tell.
pub fn is_animated_jxl(start: &[u8]) -> Option<bool> {
    let in_box = || {
        Fields(start).boxes().find_map(|(name, body)| match &name {
            b"jxlc" => Some(body.0),
            b"jxlp" => body.0.get(4..),
            _ => None,
        })
    };
    let bytes = (start.strip_prefix(CODESTREAM)).or_else(|| in_box()?.strip_prefix(CODESTREAM))?;
    let mut bits = Bits { bytes, place: 0 };
    bits.skip_size()?;
    // The flags say that all is as by default, and that there are extra fields.
    if bits.flag()? || !bits.flag()? {
        return Some(false);
    }
    let _orientation = bits.number(3)?;
    if bits.flag()? {
        bits.skip_size()?;
    }
    if bits.flag()? {
        bits.skip_preview_size()?;
    }
    bits.flag()
}

/// Reads bits, from the lowest of each byte.
struct Bits<'a> {
    bytes: &'a [u8],
    place: usize,
}

impl Bits<'_> {
    fn flag(&mut self) -> Option<bool> {
        let bit = self.bytes.get(self.place / 8)? >> (self.place % 8) & 1;
        self.place += 1;
        Some(bit == 1)
    }

    fn number(&mut self, bits: usize) -> Option<usize> {
        (0..bits)
            .map(|bit| Some(usize::from(self.flag()?) << bit))
            .sum()
    }

    fn skip_size(&mut self) -> Option<()> {
        match self.flag()? {
            true => self.skip_sides(&[5]),
            false => self.skip_sides(&[9, 13, 18, 30]),
        }
    }

    fn skip_preview_size(&mut self) -> Option<()> {
        match self.flag()? {
            true => self.skip_sides(&[0, 0, 5, 9]),
            false => self.skip_sides(&[6, 8, 10, 12]),
        }
    }

    /// Skips a height, a ratio, and a width if the ratio is none. Each side first chooses its `lengths`.
    fn skip_sides(&mut self, lengths: &[usize]) -> Option<()> {
        let skip_side = |bits: &mut Self| {
            let choice = bits.number(lengths.len().ilog2() as usize)?;
            bits.number(lengths[choice])
        };
        skip_side(self)?;
        if self.number(3)? == 0 {
            skip_side(self)?;
        }
        Some(())
    }
}
