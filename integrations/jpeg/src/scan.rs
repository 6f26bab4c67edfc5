//! Copies a scan without its stuffed zeros and restart markers, and cuts it into chunks.

use crate::Refusal;
use crate::abi::{CHUNK_BYTES, Chunk, OVERREAD_BYTES};
use crate::baseline::Baseline;

const FIRST_RESTART_MARKER: u8 = 0xd0;

/// The bytes that a copy of the scan needs at most. The kernels load 16 bytes at a time.
pub fn room_bytes(file: &Baseline<'_>) -> usize {
    (file.scan.len() + OVERREAD_BYTES as usize).next_multiple_of(16)
}

/// The chunks that the scan has at most. Each interval may end in a short one.
pub fn room_chunks(file: &Baseline<'_>) -> usize {
    file.scan.len() / CHUNK_BYTES as usize + file.interval_count() as usize
}

/// Fills the front of `bytes` and of `chunks`, and returns the number of chunks. `first_chunk` is
/// the index in the batch of `chunks[0]`.
pub fn copy(
    file: &Baseline<'_>,
    first_chunk: u32,
    bytes: &mut [u8],
    chunks: &mut [Chunk],
) -> Result<u32, Refusal> {
    let mut rest = file.scan;
    let mut end = 0;
    let mut chunk_count = 0;
    for interval in 0..file.interval_count() {
        if interval > 0 {
            skip_restart_marker(&mut rest, interval - 1)?;
        }
        let start = end;
        end += copy_interval(&mut rest, &mut bytes[start as usize..]);
        if end == start {
            return Err(Refusal::Damaged("a part of its scan is empty"));
        }
        let first_of_interval = first_chunk + chunk_count;
        for start in (start..end).step_by(CHUNK_BYTES as usize) {
            chunks[chunk_count as usize] = Chunk {
                start,
                interval_end: end,
                interval,
                first_of_interval,
            };
            chunk_count += 1;
        }
    }
    Ok(chunk_count)
}

/// Copies up to the next marker or the end of the file, and returns the copy's length.
fn copy_interval(rest: &mut &[u8], target: &mut [u8]) -> u32 {
    let mut length = 0;
    loop {
        let plain = memchr::memchr(0xff, rest).unwrap_or(rest.len());
        target[length..length + plain].copy_from_slice(&rest[..plain]);
        length += plain;
        *rest = &rest[plain..];
        let [0xff, 0, after @ ..] = *rest else {
            return length as u32;
        };
        target[length] = 0xff;
        length += 1;
        *rest = after;
    }
}

/// Moves past the marker that must follow the interval of this number.
fn skip_restart_marker(rest: &mut &[u8], interval: u32) -> Result<(), Refusal> {
    // A marker may start with any number of these.
    while let [0xff, after @ ..] = *rest {
        *rest = after;
    }
    if rest.split_off_first() != Some(&(FIRST_RESTART_MARKER + (interval % 8) as u8)) {
        return Err(Refusal::Damaged("a restart marker is missing"));
    }
    Ok(())
}
