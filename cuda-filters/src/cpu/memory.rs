//! A thread's working memory. It is kept between frames, since fresh pages would take as long as
//! filtering a small photo.

use std::cell::RefCell;

use super::resample::Scratch;
use super::tile::Lanes;
use crate::plan::MAX_CHANNELS;

/// The most that a thread keeps. Only extreme ratios need more.
const KEPT_BYTES: usize = 4 << 20;

#[derive(Default)]
struct Memory {
    scratch: Scratch,
    values: [Vec<Lanes>; MAX_CHANNELS],
}

thread_local! {
    static MEMORY: RefCell<Box<Memory>> = RefCell::default();
}

/// Lends `work` the thread's scratch, and at least `lanes` of values for each of `channels`. They
/// hold whatever was last in them. `work` must not call rayon, which could ask for them again.
pub(super) fn with_memory(
    channels: usize,
    lanes: usize,
    work: impl FnOnce(&mut Scratch, &mut [Vec<Lanes>]),
) {
    MEMORY.with_borrow_mut(|memory| {
        let Memory { scratch, values } = &mut **memory;
        for values in &mut values[..channels] {
            values.resize(lanes.max(values.len()), Lanes::default());
        }
        work(scratch, &mut values[..channels]);
        let lanes = scratch.columns.len() + values.iter().map(Vec::len).sum::<usize>();
        if lanes * size_of::<Lanes>() > KEPT_BYTES {
            **memory = Memory::default();
        }
    });
}
