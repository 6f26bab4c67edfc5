//! Adds to a chain what its output needs by default: deinterlacing, a tone map, a format that the
//! output holds, and colours that it can describe.

use cuda_filters::pipeline::StagedChain;
use cuda_filters::{Family, FieldOrder, FrameDesc, Op, PixelFormat, Plan, Result};

use super::colors::{self, names};
use super::fields::ChainOps;
use super::kind::Kind;
use crate::source::FrameInfo;

/// What one converter does to the first frame.
#[derive(Clone, Debug)]
pub struct Leg {
    pub ops: Vec<Op>,
    pub plan: Plan,
    pub adds_deinterlace: bool,
}

/// The operations of `legs`, followed by `last`.
pub fn all_ops(legs: &[Leg], last: &[Op]) -> Vec<Op> {
    let earlier = legs.iter().flat_map(|leg| &leg.ops);
    earlier.chain(last).copied().collect()
}

/// The last converter's operations for one frame, with what was added to them.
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
    pub chain: StagedChain,
    pub kind: Kind,
    /// Whether the output cannot flag fields. A sheet never can.
    pub needs_progressive: bool,
    /// Whether each frame is a picture that gets a file of its own, with its own size and colours.
    pub plans_each_frame: bool,
    /// Whether the output's default tone map comes before the first overlay or `tile`, and not last.
    pub tone_maps_first: bool,
}

impl Rules {
    pub fn new(chain: StagedChain, kind: Kind, plans_each_frame: bool) -> Self {
        Self {
            needs_progressive: kind.needs_progressive() || chain.tile().is_some(),
            chain,
            kind,
            plans_each_frame,
            tone_maps_first: false,
        }
    }

    /// What is done to `source` before each stage, and what the last stage makes.
    pub fn earlier_legs(&self, source: &FrameDesc) -> Result<(Vec<Leg>, FrameDesc)> {
        let mut legs = Vec::new();
        let mut picture = *source;
        for (index, stage) in self.chain.stages().iter().enumerate() {
            let mut own = self.chain_ops(index, &picture, self.needs_progressive)?;
            if index == 0 && self.tone_maps_first {
                own.ops.push(Op::Convert(self.kind.early_tone_map()));
            }
            let plan = Plan::new(&picture, &own.ops)?;
            picture = stage.output(plan.output())?;
            legs.push(Leg {
                ops: own.ops,
                plan,
                adds_deinterlace: own.adds_deinterlace,
            });
        }
        Ok((legs, picture))
    }

    /// What is done last to a frame that decides the output's size and format, as far as any encoder.
    /// The `earlier` legs and their stages have made `staged` of it.
    pub fn last_steps(
        &self,
        frame: &FrameInfo,
        staged: &FrameDesc,
        earlier: &[Leg],
    ) -> Result<Steps> {
        let ChainOps {
            mut ops,
            adds_deinterlace,
            ..
        } = self.chain_ops(earlier.len(), staged, self.needs_progressive)?;
        let own = all_ops(earlier, &ops);
        let names_format = names(&own, |convert| convert.format.is_some());
        let names_transfer = names(&own, |convert| convert.transfer.is_some());
        // NVDEC's `nv12` must give the same file as software's `yuv420p`.
        if !names_format && frame.coded_format != frame.desc.format() {
            ops.push(Op::format(frame.coded_format));
        }
        let picture = staged.after(&ops)?;
        let to_held = self.kind.conversion(picture.format(), names_format);
        let held = picture.after(to_held.as_slice())?.format();
        let tone_map = self.kind.tone_map(held, frame.metadata.is_from_png);
        let tone_map = tone_map.filter(|_| picture.tags().is_hdr() && !names_transfer);
        let to_usual = colors::to_usual(self.kind, &own, &picture, &frame.metadata);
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

    /// Whether later frames must be progressive, on a leg whose `first` frame had this plan.
    pub fn later_need_progressive(&self, first: &Plan) -> bool {
        // Raw frames have no flags, and are left as they are.
        let has_flags = self.kind != Kind::Raw;
        self.needs_progressive
            || has_flags && first.output().field_order() == FieldOrder::Progressive
    }

    /// The operations of the plain chain at `index` for a `later` frame. Whatever that is like, the
    /// result stays as the `first` plan made it.
    pub fn ops_to_match(&self, index: usize, first: &Plan, later: &FrameDesc) -> Result<Vec<Op>> {
        let mut ops = self
            .chain_ops(index, later, self.later_need_progressive(first))?
            .ops;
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
        // A logo's colours, or those of a sheet's other cells, would be wrong under this frame's profile.
        let is_mixed = !self.chain.stages().is_empty();
        let is_needed =
            |own: Vec<Op>| colors::needs_profile_applied(self.kind, &own, desc, metadata, is_mixed);
        // A chain that does not fit the frame is reported when the frame is planned.
        metadata.has_unusual_colors() && self.own_ops(desc).is_ok_and(is_needed)
    }

    /// What a frame is once any profile has been applied.
    pub fn with_profile_applied(&self, frame: &FrameInfo) -> crate::Result<FrameInfo> {
        match self.applies_profile(frame) {
            true => frame.in_srgb(),
            false => Ok(frame.clone()),
        }
    }

    /// An outline of the whole chain's own operations, on a frame that is deinterlaced first.
    pub fn own_ops(&self, source: &FrameDesc) -> Result<Vec<Op>> {
        self.chain.outline(&source.after(&[Op::Deinterlace])?)
    }
}
