//! Adds to a chain what its output needs by default: deinterlacing, a tone map, a format that the
//! output holds, and colours that it can describe.

use cuda_filters::{Chain, Family, FieldOrder, FrameDesc, Op, PixelFormat, Plan, Result};

use super::colors::{self, names};
use super::kind::Kind;
use crate::source::FrameInfo;

/// A chain's operations for one frame, with what was added to them.
#[derive(Clone, Debug)]
pub struct Steps {
    pub ops: Vec<Op>,
    /// The format that the chain ends in, if it names one.
    pub named_format: Option<PixelFormat>,
    pub adds_deinterlace: bool,
    pub adds_tone_map: bool,
    /// Whether the primaries or the transfer function become those that the output's reader assumes.
    pub adds_usual_colors: bool,
}

/// The rules for one output.
#[derive(Clone, Debug)]
pub struct Rules {
    pub chain: Chain,
    pub kind: Kind,
    /// Whether the output cannot flag fields.
    pub needs_progressive: bool,
}

impl Rules {
    /// What is done to a frame that decides the output's size and format, as far as any encoder.
    pub fn steps(&self, frame: &FrameInfo) -> Result<Steps> {
        let (mut ops, adds_deinterlace) = self.chain_ops(&frame.desc, self.needs_progressive)?;
        let names_format = names(&ops, |convert| convert.format.is_some());
        let names_transfer = names(&ops, |convert| convert.transfer.is_some());
        // NVDEC's `nv12` must give the same file as software's `yuv420p`.
        if !names_format && frame.coded_format != frame.desc.format() {
            ops.push(Op::format(frame.coded_format));
        }
        let picture = frame.desc.after(&ops)?;
        let to_held = self.kind.conversion(picture.format(), names_format);
        let held = picture.after(to_held.as_slice())?.format();
        let tone_map = self.kind.tone_map(held, frame.metadata.is_from_png);
        let tone_map = tone_map.filter(|_| picture.tags().is_hdr() && !names_transfer);
        let to_usual = colors::to_usual(self.kind, &ops, &picture, &frame.metadata);
        ops.extend(tone_map.map(Op::Convert).or(to_usual));
        ops.extend(to_held);
        Ok(Steps {
            ops,
            named_format: names_format.then_some(picture.format()),
            adds_deinterlace,
            adds_tone_map: tone_map.is_some(),
            adds_usual_colors: to_usual.is_some(),
        })
    }

    /// The operations for a `later` frame. Whatever that is like, the output stays as the `first` plan made it.
    pub fn ops_to_match(&self, first: &Plan, later: &FrameDesc) -> Result<Vec<Op>> {
        // Raw frames have no flags, and are left as they are.
        let needs_progressive =
            first.output().field_order() == FieldOrder::Progressive && self.kind != Kind::Raw;
        let (mut ops, _) = self.chain_ops(later, needs_progressive)?;
        let mut tags = later.after(&ops)?.tags();
        // Video that loses its tags is still what it was.
        if later.format().family() == Family::Yuv {
            let first = first.source().tags();
            tags.primaries = tags.primaries.or(first.primaries);
            tags.transfer = tags.transfer.or(first.transfer);
        }
        ops.extend(colors::to_match(self.kind, tags, first.output()));
        first.ops_for(later, &ops)
    }

    /// Whether a frame is converted to sRGB through its profile before the chain sees it.
    pub fn applies_profile(&self, frame: &FrameInfo) -> bool {
        let FrameInfo { desc, metadata, .. } = frame;
        // A chain that does not fit the frame is reported when the frame is planned.
        metadata.has_unusual_colors()
            && (self.own_ops(desc))
                .is_ok_and(|own| colors::needs_profile_applied(self.kind, &own, desc, metadata))
    }

    /// The chain's own operations on a frame that is deinterlaced first.
    pub fn own_ops(&self, source: &FrameDesc) -> Result<Vec<Op>> {
        self.chain.ops(&source.after(&[Op::Deinterlace])?)
    }

    /// The chain's operations, and whether a `deinterlace` had to be added to them.
    fn chain_ops(&self, source: &FrameDesc, needs_progressive: bool) -> Result<(Vec<Op>, bool)> {
        if !needs_progressive {
            return Ok((self.chain.ops(source)?, false));
        }
        let mut ops = self.own_ops(source)?;
        let is_interlaced = |desc: FrameDesc| desc.field_order() != FieldOrder::Progressive;
        // A `setfield` at the chain's start says what the stored frame really is.
        let is_tag = |op: &&Op| matches!(op, Op::Assume(_) | Op::AssumeFieldOrder(_));
        let (tags, rest) = ops.split_at(ops.iter().take_while(is_tag).count());
        let handles_fields = |op: &Op| matches!(op, Op::Deinterlace | Op::AssumeFieldOrder(_));
        let adds_first =
            !rest.iter().any(handles_fields) && is_interlaced(source.with_turn(None).after(tags)?);
        if adds_first {
            ops.insert(tags.len(), Op::Deinterlace);
        }
        // A `setfield` further on may have made fields again.
        let adds_last = is_interlaced(source.after(&ops)?);
        ops.extend(adds_last.then_some(Op::Deinterlace));
        Ok((ops, adds_first || adds_last))
    }
}
