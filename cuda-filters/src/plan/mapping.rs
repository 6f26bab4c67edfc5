//! Where a place in a plan's output lies in its source.

use super::{Geometry, Plan, SUBPIXELS, Span};
use crate::{Rect, Result, Turn};

/// Takes places in a plan's output back to its source frame, through every crop, scale, turn and
/// pad: to put a model's detections on the original picture, for example.
///
/// Places are `[x, y]` in luma samples from the frame's top left corner, so the centre of the first
/// pixel is `[0.5, 0.5]`. Nothing is clamped: a place on padding maps to one beyond the picture.
/// Places in a source that [has a turn](crate::FrameDesc::with_turn) count from the top left corner
/// of its visible picture, set upright, as a [`Region`](crate::Region)'s edges do.
///
/// ```
/// use cuda_filters::{FrameDesc, Op, Pad, PixelFormat, Plan};
///
/// let source = FrameDesc::new(PixelFormat::NV12, 1920, 1080)?;
/// let letterbox = [Op::scale(640, 360), Op::Pad(Pad::new(640, 640))];
/// let mapping = Plan::new(&source, &letterbox)?.mapping();
/// assert_eq!(mapping.to_source([320.0, 320.0]), [960.0, 540.0]);
/// assert_eq!(mapping.box_to_source([0.0, 140.0, 640.0, 500.0]), [0.0, 0.0, 1920.0, 1080.0]);
/// # Ok::<(), cuda_filters::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapping {
    /// To the source's x and y.
    axes: [AxisMap; 2],
    /// Whether the source's x comes from the output's y.
    swap: bool,
}

/// `source = start + stride * output`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct AxisMap {
    start: f64,
    stride: f64,
}

impl Plan {
    /// The map from the output to a source frame with the planned crop rectangle.
    pub fn mapping(&self) -> Mapping {
        self.mapping_from(&self.passes[0].geometries[0], self.source.crop())
    }

    /// The map from the output to a source frame whose crop rectangle is `crop`.
    /// It is an error if a filter would refuse such a frame.
    pub fn mapping_for(&self, crop: Rect) -> Result<Mapping> {
        crop.check_crop_of(self.source.size())?;
        let first = self.passes[0].geometries[0].following(self.source.crop(), crop)?;
        Ok(self.mapping_from(&first, crop))
    }

    fn mapping_from(&self, first: &Geometry, crop: Rect) -> Mapping {
        let later = self.passes[1..]
            .iter()
            .map(|pass| Mapping::of(&pass.geometries[0]));
        let to_stored = later.fold(Mapping::of(first), Mapping::followed_by);
        self.source.turn().map_or(to_stored, |turn| {
            Mapping::to_upright(crop, turn).followed_by(to_stored)
        })
    }
}

impl Mapping {
    /// The place in the source that a place in the output shows.
    pub fn to_source(&self, output: [f64; 2]) -> [f64; 2] {
        let output = self.turned(output);
        [0, 1].map(|i| self.axes[i].at(output[i]))
    }

    /// The place in the output that shows a place in the source.
    pub fn to_output(&self, source: [f64; 2]) -> [f64; 2] {
        self.turned([0, 1].map(|i| (source[i] - self.axes[i].start) / self.axes[i].stride))
    }

    /// [`Self::to_source`] for a box given as `[left, top, right, bottom]`. The result is in that
    /// order too, whatever the turn.
    pub fn box_to_source(&self, [left, top, right, bottom]: [f64; 4]) -> [f64; 4] {
        let ([x0, y0], [x1, y1]) = (self.to_source([left, top]), self.to_source([right, bottom]));
        [x0.min(x1), y0.min(y1), x0.max(x1), y0.max(y1)]
    }

    pub(super) fn from_axes(axes: [AxisMap; 2], swap: bool) -> Self {
        Self { axes, swap }
    }

    /// The map from a stored frame to the upright picture that `turn` makes of its `crop` rectangle.
    fn to_upright(crop: Rect, turn: Turn) -> Self {
        let orientation = turn.orientation();
        let axis_map = |i: usize| {
            let stored_axis = i ^ usize::from(orientation.swap);
            let side = crop.size().sides()[stored_axis];
            AxisMap::of(Span {
                flip: orientation.flip[i],
                offset: crop.corner()[stored_axis],
                ..Span::copying(0, side)
            })
        };
        Self {
            axes: [0, 1].map(axis_map),
            swap: orientation.swap,
        }
    }

    fn of(geometry: &Geometry) -> Self {
        Self {
            axes: geometry.spans.map(AxisMap::of),
            swap: geometry.swap,
        }
    }

    /// The map of this pass and then one that reads its output.
    fn followed_by(self, next: Self) -> Self {
        let inner = self.turned(next.axes);
        let axis_map = |i: usize| AxisMap {
            start: self.axes[i].at(inner[i].start),
            stride: self.axes[i].stride * inner[i].stride,
        };
        Self {
            axes: [0, 1].map(axis_map),
            swap: self.swap ^ next.swap,
        }
    }

    fn turned<T>(&self, [x, y]: [T; 2]) -> [T; 2] {
        if self.swap { [y, x] } else { [x, y] }
    }
}

impl AxisMap {
    fn of(span: Span) -> Self {
        let corner = i64::from(span.offset) - i64::from(span.skip);
        Self::new(span.edges(), span.flip, span.scaled, corner)
    }

    /// What lies between `edges`, scaled to `scaled` samples that start at `corner` of the output.
    pub fn new(edges: [i64; 2], flip: bool, scaled: u32, corner: i64) -> Self {
        let [start, end] = edges.map(|edge| edge as f64 / SUBPIXELS as f64);
        let (from, to) = if flip { (end, start) } else { (start, end) };
        let stride = (to - from) / f64::from(scaled);
        Self {
            start: from - stride * corner as f64,
            stride,
        }
    }

    fn at(self, output: f64) -> f64 {
        self.start + self.stride * output
    }
}
