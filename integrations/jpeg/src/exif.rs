//! Finds the orientation in EXIF data, which is a TIFF header and its directories.

use cuda_filters::Turn;

const ORIENTATION: u32 = 274;
const ENTRY_BYTES: usize = 12;
/// The types of an entry's value.
const SHORT: u32 = 3;
const LONG: u32 = 4;

/// The orientation's number. Malformed data has none.
pub fn orientation(tiff: &[u8]) -> Option<u32> {
    let is_big_endian = match tiff.first_chunk()? {
        b"MM\0*" => true,
        b"II*\0" => false,
        _ => return None,
    };
    let number = |start: usize, length: usize| {
        let bytes = tiff.get(start..)?.get(..length)?.iter();
        let push = |number: u32, &byte: &u8| number << 8 | u32::from(byte);
        Some(match is_big_endian {
            true => bytes.fold(0, push),
            false => bytes.rev().fold(0, push),
        })
    };
    let directory = number(4, 4)? as usize;
    let entry_count = number(directory, 2)? as usize;
    let entry = (directory + 2..tiff.len())
        .step_by(ENTRY_BYTES)
        .take(entry_count)
        .find(|&entry| number(entry, 2) == Some(ORIENTATION))?;
    match number(entry + 2, 2)? {
        SHORT => number(entry + 8, 2),
        LONG => number(entry + 8, 4),
        _ => None,
    }
}

/// The turn that sets a picture of that orientation upright.
pub fn turn(orientation: u32) -> Option<Turn> {
    match orientation {
        2 => Some(Turn::Hflip),
        3 => Some(Turn::Reversal),
        4 => Some(Turn::Vflip),
        5 => Some(Turn::CclockFlip),
        6 => Some(Turn::Clock),
        7 => Some(Turn::ClockFlip),
        8 => Some(Turn::Cclock),
        _ => None,
    }
}
