//! How many pictures and boxes one call takes.

use std::hint::black_box;

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::error::wrong;

const MOST_PICTURES: usize = 1 << 20;
const MOST_BOXES: usize = 1 << 24;

/// More than a call and the library allocate to keep track of each picture, and of each box.
const PICTURE_BYTES: usize = 2048;
const BOX_BYTES: usize = 128;

/// Bookkeeping of fewer bytes than this is not checked, since the check would cost more than it saves.
const SMALL_BYTES: usize = 4 << 20;

/// Refuses counts that are over the limits, or whose bookkeeping would not fit in memory.
///
/// The bookkeeping is many small allocations, and Rust aborts the process if one fails. So their
/// total is asked for beforehand, in one allocation that may fail.
#[pyfunction]
pub fn check_counts(pictures: usize, boxes: usize) -> PyResult<()> {
    check_limit("images", pictures, MOST_PICTURES)?;
    check_limit("boxes", boxes, MOST_BOXES)?;
    let bytes = pictures * PICTURE_BYTES + boxes * BOX_BYTES;
    let mut room = Vec::<u8>::new();
    if bytes >= SMALL_BYTES && room.try_reserve_exact(bytes).is_err() {
        return Err(PyMemoryError::new_err(format!(
            "out of memory to keep track of {pictures} pictures and {boxes} boxes"
        )));
    }
    // The optimiser removes an allocation that nothing uses.
    black_box(room);
    Ok(())
}

/// As [`check_counts`], for warps or places, which have the limit and the bookkeeping of pictures.
#[pyfunction]
pub fn check_rows(name: &str, count: usize) -> PyResult<()> {
    check_limit(name, count, MOST_PICTURES)?;
    check_counts(count, 0)
}

fn check_limit(name: &str, count: usize, most: usize) -> PyResult<()> {
    if count > most {
        let reason = format_args!("there are {count}, but a call takes at most {most}");
        return Err(wrong(name, reason));
    }
    Ok(())
}
