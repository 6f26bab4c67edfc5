//! Reads a regular file on several threads. One thread copies from the page cache more slowly than
//! a GPU takes frames.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use positioned_io::ReadAt;
use rayon::prelude::*;

const PART_BYTES: usize = 2 << 20;

/// A file whose large reads are split into parts.
pub struct WideFile(pub File);

impl Read for WideFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = &mut self.0;
        if buffer.len() <= PART_BYTES {
            return file.read(buffer);
        }
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return file.read(buffer);
        }
        let start = file.stream_position()?;
        let left = metadata.len().saturating_sub(start);
        let count = left.min(buffer.len() as u64);
        let parts = buffer[..count as usize].par_chunks_mut(PART_BYTES);
        parts.enumerate().try_for_each(|(index, part)| {
            file.read_exact_at(start + (index * PART_BYTES) as u64, part)
        })?;
        file.seek(SeekFrom::Start(start + count))?;
        Ok(count as usize)
    }
}
