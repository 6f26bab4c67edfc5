//! The file's bytes as the `tiff` crate sees them, changed where it would misread the real ones.

use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom};

use tiff::tags::{ByteOrder, Tag, Type};
use tiff::{TiffError, TiffResult};

use crate::error::{Error, damaged};

pub type Decoder = tiff::decoder::Decoder<Source>;

pub struct Source {
    file: Cursor<Vec<u8>>,
    /// Whether each byte is read with its bits in reverse order. The crate ignores FillOrder.
    pub reverses_bits: bool,
}

impl Source {
    pub fn new(file: Vec<u8>) -> Self {
        Self {
            file: Cursor::new(file),
            reverses_bits: false,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        self.file.get_ref()
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        if self.reverses_bits {
            for byte in &mut buffer[..length] {
                *byte = byte.reverse_bits();
            }
        }
        Ok(length)
    }
}

impl Seek for Source {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        self.file.seek(place)
    }
}

/// Overwrites the PhotometricInterpretation of the open `page` with `colors`, and opens it again.
pub fn relabel(decoder: &mut Decoder, page: usize, colors: u32) -> TiffResult<()> {
    let order = decoder.byte_order();
    let encoded = |number: u64, length: usize| match order {
        ByteOrder::LittleEndian => number.to_le_bytes()[..length].to_vec(),
        ByteOrder::BigEndian => number.to_be_bytes()[8 - length..].to_vec(),
    };
    let directory = decoder.ifd_pointer().map_or(0, |place| place.0 as usize);
    let file = decoder.inner().file.get_mut();
    // A directory starts with its length. An entry is a tag, a type, and words for a count and a value.
    let is_big_tiff = file[2..4].contains(&43);
    let (length_bytes, word_bytes) = if is_big_tiff { (8, 8) } else { (2, 4) };
    let tag = encoded(Tag::PhotometricInterpretation.to_u16().into(), 2);
    let new_entry = [
        encoded(Type::SHORT.to_u16().into(), 2),
        encoded(1, word_bytes),
        encoded(colors.into(), 2),
    ]
    .concat();
    let entries = file.get_mut(directory + length_bytes..).unwrap_or_default();
    let mut entries = entries.chunks_exact_mut(4 + 2 * word_bytes);
    if let Some(entry) = entries.find(|entry| entry.starts_with(&tag)) {
        entry[2..][..new_entry.len()].copy_from_slice(&new_entry);
    }
    decoder.seek_to_image(page)
}

pub fn failure(error: TiffError) -> Error {
    match error {
        TiffError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Error::PictureCutOff("TIFF")
        }
        error => damaged!("cannot decode the TIFF: {error}"),
    }
}
