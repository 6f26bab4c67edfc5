//! Boxes: rectangles of whole pixels that each take the place of the picture that a plan scales.

use super::{Pass, Plan};
use crate::{Error, FrameDesc, Rect, Result};

/// A rectangle in one of the frames given to [`BoxFilter::run`](crate::BoxFilter::run).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceBox {
    /// The frame's index.
    pub frame: usize,
    /// The rectangle, in the stored frame. It must lie inside the frame's crop rectangle.
    pub rect: Rect,
}

impl SourceBox {
    /// The box `rect` in the frame of index `frame`.
    pub const fn new(frame: usize, rect: Rect) -> Self {
        Self { frame, rect }
    }
}

impl Plan {
    /// The pass that makes boxes.
    pub(crate) fn only_pass(&self) -> Result<&Pass> {
        match self.passes() {
            [pass] => Ok(pass),
            passes => Err(Error::BoxesNeedOnePass(passes.len())),
        }
    }

    /// Refuses a list with a box that cannot be made. `desc_of` describes one of the `frames`.
    pub(crate) fn check_boxes(
        &self,
        boxes: &[SourceBox],
        frames: usize,
        desc_of: impl Fn(usize) -> Result<FrameDesc>,
    ) -> Result<()> {
        for (index, &SourceBox { frame, rect }) in boxes.iter().enumerate() {
            if frame >= frames {
                return Err(Error::BoxFrame {
                    index,
                    frame,
                    frames,
                });
            }
            let desc = desc_of(frame)?;
            desc.check_against(self.source(), "source")?;
            if !desc.crop().contains(rect) {
                return Err(Error::BoxOutside {
                    index,
                    rect,
                    picture: desc.crop(),
                });
            }
            for geometry in &self.passes[0].geometries {
                geometry.reading(rect)?;
            }
        }
        Ok(())
    }
}
