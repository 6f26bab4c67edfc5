//! What a plan changes, for a host that passes frames through or carries metadata along with them.

use crate::{FieldOrder, FrameDesc, Op, Plan};

impl Plan {
    /// Whether the output is the source as it stands, so that the source may be passed on instead.
    pub fn is_copy(&self) -> bool {
        let Ok(copy) = Self::new(&self.source, &[]) else {
            return false;
        };
        let changes = |op: &Op, before: &FrameDesc, after: &FrameDesc| match op {
            Op::Standardize(_) => true,
            Op::Convert(convert) if convert.background.is_some() => true,
            _ => before != after,
        };
        // The copy's output has the assumed tags too, so a conversion to one of those is no change.
        !self.moves_pixels() && !self.any_step(copy.output(), changes)
    }

    /// Whether it crops, scales, turns, pads or deinterlaces. Positions in the source, such as those
    /// of regions of interest, then do not hold for the output.
    pub fn moves_pixels(&self) -> bool {
        let moves = |op: &Op, before: &FrameDesc, after: &FrameDesc| match op {
            Op::Turn(_) => true,
            Op::Deinterlace => before.field_order() != FieldOrder::Progressive,
            _ => before.size() != after.size(),
        };
        self.source.crop().size() != self.source.size() || self.any_step(&self.source, moves)
    }

    /// Whether it converts to another transfer or other primaries than the picture is tagged with.
    /// The source's HDR metadata and ICC profile then do not hold for the output.
    pub fn converts_light(&self) -> bool {
        let color_space = |desc: &FrameDesc| (desc.tags().transfer, desc.tags().primaries);
        self.any_step(&self.source, |op, before, after| {
            matches!(op, Op::Convert(_)) && color_space(before) != color_space(after)
        })
    }

    /// Whether `test` holds for some operation, with the picture before it and after it.
    fn any_step(
        &self,
        source: &FrameDesc,
        test: impl Fn(&Op, &FrameDesc, &FrameDesc) -> bool,
    ) -> bool {
        let mut before = source.with_turn(None);
        let ops = self.source.ops_on_stored(&self.ops);
        ops.iter().any(|op| match op.describe(&before) {
            Ok(after) => test(op, &std::mem::replace(&mut before, after), &after),
            Err(_) => true,
        })
    }
}
