//! Gathers one picture's bytes from a stream that may be endless. Running out of memory is an error.

use std::fs;
use std::io::{self, BufRead};
use std::path::Path;

use cuda_filters::MAX_FRAME_BYTES;

use crate::error::{Result, ensure, too_large};

/// The largest frame with no compression, and room for its headers.
const MAX_FILE_BYTES: u64 = MAX_FRAME_BYTES + MAX_FRAME_BYTES / 8;

pub fn byte(reader: &mut dyn BufRead) -> io::Result<Option<u8>> {
    let byte = reader.fill_buf()?.first().copied();
    reader.consume(byte.is_some().into());
    Ok(byte)
}

/// Reads a picture's file whole. One that is longer than any picture gives [`Error::TooLarge`](crate::Error::TooLarge), unread.
pub fn read_picture_file(path: &Path) -> Result<Vec<u8>> {
    check_length(fs::metadata(path)?.len())?;
    Ok(fs::read(path)?)
}

fn check_length(length: u64) -> Result<()> {
    ensure!(
        length <= MAX_FILE_BYTES,
        too_large!("a picture's file is longer than {MAX_FILE_BYTES} bytes")
    );
    Ok(())
}

pub fn append(file: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    let length = file.len() + bytes.len();
    check_length(length as u64)?;
    (file.try_reserve(bytes.len()).ok())
        .ok_or_else(|| too_large!("out of host memory for a file of over {length} bytes"))?;
    file.extend_from_slice(bytes);
    Ok(())
}

/// Appends `count` bytes, and says whether the stream had them all.
pub fn exactly(reader: &mut dyn BufRead, mut count: usize, file: &mut Vec<u8>) -> Result<bool> {
    while count > 0 {
        let waiting = reader.fill_buf()?;
        let taken = waiting.len().min(count);
        if taken == 0 {
            return Ok(false);
        }
        append(file, &waiting[..taken])?;
        reader.consume(taken);
        count -= taken;
    }
    Ok(true)
}

/// Appends the bytes before the next `stop`, or else all that the stream has.
pub fn up_to(reader: &mut dyn BufRead, stop: u8, file: &mut Vec<u8>) -> Result<()> {
    loop {
        let waiting = reader.fill_buf()?;
        let taken = memchr::memchr(stop, waiting).unwrap_or(waiting.len());
        if taken == 0 {
            return Ok(());
        }
        append(file, &waiting[..taken])?;
        reader.consume(taken);
    }
}

/// All that the stream has.
pub fn all(reader: &mut dyn BufRead) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    exactly(reader, usize::MAX, &mut file)?;
    Ok(file)
}
