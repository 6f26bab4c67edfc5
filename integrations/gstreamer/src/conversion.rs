//! The operations that take one pad's caps to the other's, and the converter that does them.

use std::sync::Arc;

use anyhow::Result;
use cuda_filters::{
    Backend, ChromaSiting, ColorTags, Convert, Converter, Family, FieldOrder, FrameDesc, Mapping,
    Op, Pad, Plan, Primaries, Sizing, Transfer,
};

use crate::describe::FixedCaps;
use crate::formats::Memory;
use crate::settings::Settings;

/// What the element does for one pair of caps and one set of properties. Threads may share it.
#[derive(Clone)]
pub struct Conversion {
    pub input: FixedCaps,
    pub output: FixedCaps,
    pub settings: Settings,
    pub memory: Memory,
    pub converter: Arc<Converter>,
    /// From the output's picture to the input's.
    pub mapping: Mapping,
    /// Whether a frame with no crop rectangle comes out as it went in.
    pub changes_nothing: bool,
    ops: Vec<Op>,
}

impl Conversion {
    /// It keeps the converter of the `previous` conversion if the operations are the same, as they often are
    /// when only the input's size has changed.
    pub fn new(
        input: FixedCaps,
        output: FixedCaps,
        settings: Settings,
        previous: Option<&Self>,
    ) -> Result<Self> {
        let ops = ops(&input.desc, &output.desc, &settings)?;
        let plan = Plan::new(&input.desc, &ops)?;
        gst::debug!(crate::LOG, "{plan}");
        for warning in plan.warnings() {
            gst::warning!(crate::LOG, "{warning}");
        }
        Ok(Self {
            memory: Memory::of(&input.caps),
            converter: match previous {
                Some(previous) if previous.ops == ops => previous.converter.clone(),
                _ => Arc::new(Converter::new(&ops, Backend::InPlace)),
            },
            mapping: plan.mapping(),
            changes_nothing: plan.is_copy(),
            input,
            output,
            settings,
            ops,
        })
    }

    /// Whether the picture fills the output, the same way up.
    pub fn only_scales(&self) -> bool {
        let turns_or_pads = |op: &Op| matches!(op, Op::Turn(_) | Op::Pad(_));
        !self.ops.iter().any(turns_or_pads)
    }

    /// Which field comes first in what the conversion makes of `source`. A flip or a crop may swap them.
    pub fn field_order(&self, source: &FrameDesc) -> Result<FieldOrder> {
        Ok(source.after(&self.ops)?.field_order())
    }
}

/// `source` as the settings turn it.
pub fn turned(source: &FrameDesc, settings: &Settings) -> Result<FrameDesc> {
    let turn = settings.turn().map(Op::Turn);
    Ok(source.after(turn.as_slice())?)
}

pub fn ops(source: &FrameDesc, output: &FrameDesc, settings: &Settings) -> Result<Vec<Op>> {
    let canvas = output.size();
    let picture = if settings.add_borders {
        turned(source, settings)?.size_inside(output)
    } else {
        canvas
    };
    let mut ops = Vec::from_iter(settings.turn().map(Op::Turn));
    let sizing = Sizing::exact(picture.width, picture.height);
    ops.push(Op::Scale(sizing, settings.resampler()));
    ops.push(Op::Convert(color_conversion(
        source.tags(),
        output,
        settings,
    )));
    if picture != canvas {
        ops.push(Op::Pad(Pad::new(canvas.width, canvas.height)));
    }
    Ok(ops)
}

fn color_conversion(from: ColorTags, output: &FrameDesc, settings: &Settings) -> Convert {
    let format = output.format();
    let to = output.tags();
    let mut convert = Convert::to(format);
    convert.range = to.range;
    convert.matrix = to.matrix.filter(|_| format.family() == Family::Yuv);
    // A conversion that names the siting resamples chroma in a flip, which otherwise only moves bytes.
    let siting = |tags: ColorTags| tags.siting.unwrap_or(ChromaSiting::Left);
    if format.subsampling() != [1, 1] && siting(to) != siting(from) {
        convert.siting = Some(siting(to));
    }
    if converts_transfer_or_gamut(from, to) {
        convert.primaries = to.primaries;
        convert.transfer = to.transfer;
        convert.tone_map = settings.tone_map().unwrap_or_default();
        convert.peak_nits = settings.peak_nits();
    }
    convert
}

/// Whether the picture would look plainly wrong under the other tags, and can be converted to them.
/// BT.601, BT.709 and sRGB are so alike that GStreamer's own converters treat them as one, and
/// pipelines rely on that.
fn converts_transfer_or_gamut(from: ColorTags, to: ColorTags) -> bool {
    let is_unusual = |transfer: Transfer| transfer.is_unusual() && transfer.is_convertible();
    let is_wide = |primaries: Primaries| primaries.is_wide() && primaries.is_convertible();
    let transfers = from.transfer.zip(to.transfer);
    let primaries = from.primaries.zip(to.primaries);
    transfers.is_some_and(|(a, b)| a != b && (is_unusual(a) || is_unusual(b)))
        || primaries.is_some_and(|(a, b)| a != b && (is_wide(a) || is_wide(b)))
}
