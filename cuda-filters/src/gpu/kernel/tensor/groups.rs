//! What strips and bands have in common.

use std::ops::Range;

/// Where a strip or a band starts to read.
#[derive(Clone, Copy, Default)]
pub struct GroupStart {
    /// The source sample of its first matrix's first column.
    pub first_sample: i32,
    /// The same for the kernel: a column or a row of a slab, or a place in the ring.
    pub in_shared: u32,
}

/// The least range that holds all of these.
pub fn hull<T: Copy + Ord>(ranges: &[Option<Range<T>>]) -> Option<Range<T>> {
    let ranges = ranges.iter().flatten().cloned();
    ranges.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
}
