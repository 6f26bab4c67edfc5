//! A thread's working memory. It is kept between frames, since fresh pages would take as long as
//! filtering a small photo.

use std::cell::Cell;

use super::resample::Scratch;
use super::tile::Lanes;
use crate::plan::MAX_CHANNELS;

/// The most that a thread keeps. Only a steep shrink of a very large picture needs more.
const KEPT_BYTES: usize = 4 << 20;

#[derive(Default)]
struct Memory {
    scratch: Scratch,
    values: [Vec<Lanes>; MAX_CHANNELS],
}

thread_local! {
    static KEPT: Cell<Option<Box<Memory>>> = const { Cell::new(None) };
}

/// Lends `work` the thread's scratch, and at least `lanes` of values for each of `channels`. They
/// hold whatever was last in them.
pub(super) fn with_memory(
    channels: usize,
    lanes: usize,
    work: impl FnOnce(&mut Scratch, &mut [Vec<Lanes>]),
) {
    // A thread that is ending may have dropped `KEPT` already, and then keeps nothing.
    let mut memory = KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let Memory { scratch, values } = &mut *memory;
    for values in &mut values[..channels] {
        values.resize(lanes.max(values.len()), Lanes::default());
    }
    work(scratch, &mut values[..channels]);
    let lanes = values.iter().map(Vec::len).sum::<usize>();
    if scratch.grown_bytes() + lanes * size_of::<Lanes>() <= KEPT_BYTES {
        _ = KEPT.try_with(|kept| kept.set(Some(memory)));
    }
}
