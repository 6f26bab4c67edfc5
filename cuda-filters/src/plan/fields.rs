//! Plans the making of a frame from one field and its neighbours in time.

use crate::{Error, Field, FieldOrder, FrameDesc, Result};

/// The frames that a field is deinterlaced from, of any kind of view, and how their words are read.
/// A missing neighbour is replaced by the other one, and with neither both are the current frame.
#[derive(Clone, Copy)]
pub(crate) struct FieldPlan<Frame> {
    pub earlier: Frame,
    pub current: Frame,
    pub later: Frame,
    pub word_bytes: u32,
    /// A sample is `word >> shift & largest`.
    pub shift: u32,
    pub largest: u32,
    /// The first row of the field, which is kept: 0 or 1.
    pub first_row: u32,
    /// Whether the field is the later one of its frame.
    pub is_second: bool,
    /// Whether the frame has no neighbour, so that nothing is known of motion.
    pub is_alone: bool,
}

impl<Frame: Copy> FieldPlan<Frame> {
    /// All the frames have the format and the size of `desc`, which is the current one's.
    pub fn new(
        desc: &FrameDesc,
        previous: Option<Frame>,
        current: Frame,
        next: Option<Frame>,
        field: Field,
    ) -> Result<Self> {
        let format = desc.format();
        let word_bytes = format.word_bytes();
        let channel = format.channels().next();
        let Some(channel) = channel.filter(|_| !format.is_float() && word_bytes <= 2) else {
            return Err(Error::DeinterlaceFormat(format));
        };
        let is_second = field == Field::Second;
        Ok(Self {
            earlier: previous.or(next).unwrap_or(current),
            current,
            later: next.or(previous).unwrap_or(current),
            word_bytes,
            shift: channel.bit % (8 * word_bytes),
            largest: channel.largest_value(),
            first_row: ((desc.field_order() == FieldOrder::BottomFirst) != is_second).into(),
            is_second,
            is_alone: previous.is_none() && next.is_none(),
        })
    }
}
