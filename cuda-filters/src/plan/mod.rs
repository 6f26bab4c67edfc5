//! Turns a description and a list of operations into passes that any back end can run.
//! Planning is pure: it needs no device and reads no pixels.

mod axis;
mod changes;
mod color;
mod explain;
mod fields;
mod fold;
mod geometry;
mod later;
mod layers;
mod mapping;
mod matrix;
mod non_linear;
mod notes;
mod pass;
mod regions;
#[cfg(test)]
mod tests;
mod tone;
mod transfer;
mod warps;
mod weights;

pub(crate) use axis::{Axis, MOST_OUTSIDE};
pub(crate) use color::{ColorProgram, dither_threshold};
pub(crate) use fields::FieldPlan;
pub(crate) use geometry::{Geometry, Grid, SUBPIXELS, Span};
pub(crate) use layers::{BlendGeometry, BlendKind, Target};
pub use mapping::Mapping;
pub(crate) use non_linear::{ALPHA, NonLinear, Steps};
pub use notes::{Assumption, Warning};
pub(crate) use pass::{Layout, MAX_CHANNELS, Part, Pass};
pub(crate) use regions::{SourceKind, SourcePicture};
pub(crate) use tone::{COARSE_TONE_TERMS, Tone};
pub(crate) use transfer::{
    HLG_CEILING, PQ_C, PQ_CEILING, PQ_M1, PQ_M2, TransferCurve, TransferGamut,
};
pub(crate) use weights::Weights;

use std::sync::Arc;

use crate::{FrameDesc, Op, Result};

/// Operations, checked and folded into passes. A plan is cheap to clone, threads may share it, and
/// [`Display`](std::fmt::Display) explains it.
///
/// ```
/// use cuda_filters::{FrameDesc, Op, PixelFormat, Plan, Size, Turn};
///
/// let source = FrameDesc::new(PixelFormat::P010LE, 3840, 2160)?;
/// let ops = [Op::scale(1920, 1080), Op::Turn(Turn::Clock), Op::format(PixelFormat::NV12)];
/// let plan = Plan::new(&source, &ops)?;
/// assert_eq!(plan.output().size(), Size::new(1080, 1920));
/// assert_eq!(plan.pass_count(), 1);
/// # Ok::<(), cuda_filters::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    source: FrameDesc,
    ops: Arc<[Op]>,
    /// Never empty. Each pass reads what the one before it wrote.
    passes: Arc<[Pass]>,
    assumptions: Vec<Assumption>,
    /// What the chain that gave the operations has to say.
    chain_warnings: Vec<Warning>,
}

impl Plan {
    /// Plans `ops` for frames like `source`. With no operations, the plan copies the visible picture
    /// and sets it upright.
    pub fn new(source: &FrameDesc, ops: &[Op]) -> Result<Self> {
        let stored = &source.with_turn(None);
        let groups = fold::merge(stored, &source.ops_on_stored(ops))?;
        let assumptions = notes::assumptions(&groups[0], source);
        let final_size = groups[groups.len() - 1].output.size();
        let mut passes: Vec<Pass> = Vec::new();
        for merged in &groups {
            let input = passes.last().map_or(stored, |pass| &pass.output);
            passes.push(Pass::new(
                input,
                merged,
                final_size,
                groups[0].usual_space(source),
            )?);
        }
        Ok(Self {
            source: *source,
            ops: ops.into(),
            passes: passes.into(),
            assumptions,
            chain_warnings: Vec::new(),
        })
    }

    /// The frames that the plan reads.
    pub fn source(&self) -> &FrameDesc {
        &self.source
    }

    /// The frames that the plan writes, with every tag that applies to their format filled in.
    pub fn output(&self) -> &FrameDesc {
        &self.passes[self.passes.len() - 1].output
    }

    /// How often the picture goes through memory. On the GPU a pass is one launch, or two at a
    /// steep ratio, for a frame or for each field of interlaced video.
    pub fn pass_count(&self) -> usize {
        self.passes.len()
    }

    /// The tags that the source lacks, and the values taken for them.
    pub fn assumptions(&self) -> &[Assumption] {
        &self.assumptions
    }

    /// What the user should know about the result.
    pub fn warnings(&self) -> Vec<Warning> {
        let own = notes::warnings(&self.source, self.output());
        [&self.chain_warnings[..], &own].concat()
    }

    pub(crate) fn with_chain_warnings(self, chain_warnings: Vec<Warning>) -> Self {
        Self {
            chain_warnings,
            ..self
        }
    }

    pub(crate) fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// What each pass but the last writes.
    pub(crate) fn between(&self) -> impl Iterator<Item = &FrameDesc> {
        self.passes[1..].iter().map(|pass| &pass.source)
    }

    pub(crate) fn passes(&self) -> &[Pass] {
        &self.passes
    }
}
