//! Keeps an output as it was first planned, when later frames have another size, format or tags.

use crate::{
    ColorTags, Convert, Family, FrameDesc, Op, Pad, Plan, Ratio, Resampler, Result, Size, Sizing,
};

/// Shapes that differ by less than this share are taken for the same, but for rounding.
const SAME_SHAPE: f64 = 0.02;

impl Plan {
    /// The operations that do `own` to a `later` frame of the same video, and still end in this
    /// plan's [output](Self::output): its size, format, range, matrix and siting, and SDR, PQ or HLG.
    /// A picture of another shape gets black bars.
    ///
    /// ```
    /// use cuda_filters::{FrameDesc, Op, PixelFormat, Plan};
    ///
    /// let first = Plan::new(&FrameDesc::new(PixelFormat::NV12, 1280, 720)?, &[])?;
    /// let later = FrameDesc::new(PixelFormat::P010LE, 640, 480)?;
    /// let plan = Plan::new(&later, &first.ops_for(&later, &[])?)?;
    /// assert_eq!(plan.output(), first.output());
    /// # Ok::<(), cuda_filters::Error>(())
    /// ```
    pub fn ops_for(&self, later: &FrameDesc, own: &[Op]) -> Result<Vec<Op>> {
        let mut ops = Vec::new();
        // Video that loses its tags is still what it was. That goes for an assumed matrix too,
        // which would otherwise change with the size.
        if later.format().family() == Family::Yuv {
            let tags = later.tags();
            let first = Self::new(&self.source.with_turn(None), &[])?
                .output()
                .tags();
            ops.push(Op::Assume(ColorTags {
                matrix: tags.matrix.or(first.matrix),
                primaries: tags.primaries.or(first.primaries),
                transfer: tags.transfer.or(first.transfer),
                ..ColorTags::default()
            }));
        }
        ops.extend(own);
        let made = later.after(&ops)?;
        let wanted = self.output();
        let size = fitted(&made, wanted);
        if made.size() != size {
            resize(&mut ops, size);
        }
        ops.extend(change_of_transfer(&made.tags(), wanted));
        ops.push(Op::convert_to(wanted));
        if size != wanted.size() {
            ops.push(Op::Pad(Pad::new(wanted.size().width, wanted.size().height)));
        }
        ops.push(Op::AssumeSampleAspect(wanted.sample_aspect()));
        Ok(ops)
    }

    /// This plan, changed to end in the size and format of `wanted`, and in those of its range,
    /// matrix and siting that are tagged.
    pub(crate) fn ending_in(&self, wanted: &FrameDesc) -> Result<Self> {
        let mut ops = self.ops.to_vec();
        let made = self.output();
        if made.size() != wanted.size() {
            // The output's sample aspect ratio then records the stretch, even if the source has none.
            if made.sample_aspect().is_none() {
                ops.insert(0, Op::AssumeSampleAspect(Some(Ratio::ONE)));
            }
            resize(&mut ops, wanted.size());
        }
        let has = made.tags();
        let asked = wanted.tags();
        let convert = Convert {
            format: Some(wanted.format()).filter(|&format| format != made.format()),
            range: asked.range.filter(|_| asked.range != has.range),
            matrix: asked.matrix.filter(|_| asked.matrix != has.matrix),
            siting: asked.siting.filter(|_| asked.siting != has.siting),
            ..Convert::default()
        };
        if convert != Convert::default() {
            ops.push(Op::Convert(convert));
        }
        Self::new(&self.source, &ops)
    }
}

/// What keeps an output SDR, PQ or HLG, as it began, when a frame is another of those.
fn change_of_transfer(made: &ColorTags, output: &FrameDesc) -> Option<Op> {
    let wanted = output.tags();
    let convert = Convert {
        transfer: wanted.transfer,
        primaries: wanted.primaries,
        ..Convert::hdr_to_sdr(output.format())
    };
    let differs = made.transfer != wanted.transfer && (made.is_hdr() || wanted.is_hdr());
    differs.then_some(Op::Convert(convert))
}

/// The size of `picture` on `canvas`: all of it, unless their shapes plainly differ.
fn fitted(picture: &FrameDesc, canvas: &FrameDesc) -> Size {
    let wider_by = picture.display_aspect() / canvas.display_aspect() - 1.0;
    if wider_by.abs() < SAME_SHAPE {
        canvas.size()
    } else {
        picture.size_inside(canvas)
    }
}

/// Makes `ops` end at `size`. If they end in a scale, that is changed, so the picture is resampled once.
fn resize(ops: &mut Vec<Op>, size: Size) {
    let sizing = Sizing::exact(size.width, size.height);
    match ops
        .iter_mut()
        .rfind(|op| !matches!(op, Op::Convert(_) | Op::Assume(_) | Op::Standardize(_)))
    {
        Some(Op::Scale(old, _)) => *old = sizing,
        _ => ops.push(Op::Scale(sizing, Resampler::default())),
    }
}
