//! Fits a picture inside a canvas of another shape, with bars on two sides.

use crate::{FrameDesc, Ratio, Size};

impl FrameDesc {
    /// The visible, upright picture's width over its height as it is displayed. Samples whose aspect
    /// ratio is unknown count as square.
    pub fn display_aspect(&self) -> f64 {
        let Size { width, height } = self.crop().size();
        let sample_aspect = self.sample_aspect().map_or(1.0, Ratio::value);
        let as_stored = f64::from(width) / f64::from(height) * sample_aspect;
        let is_on_its_side = self.turn().is_some_and(|turn| turn.orientation().swap);
        if is_on_its_side {
            as_stored.recip()
        } else {
            as_stored
        }
    }

    /// The largest size inside `canvas` at which this frame is displayed in its own shape. A side that
    /// shrinks is whole chroma samples of the canvas, and none shrinks by less than half a pixel.
    pub fn size_inside(&self, canvas: &Self) -> Size {
        let shrunk = |side: u32, share: f64, step: u32| {
            let exact = f64::from(side) * share;
            if exact.round() >= f64::from(side) {
                return side;
            }
            let steps = (exact / f64::from(step)).round() as u32;
            (steps.max(1) * step).min(side)
        };
        let Size { width, height } = canvas.crop().size();
        let [across, down] = canvas.format().subsampling();
        let share_of_width = self.display_aspect() / canvas.display_aspect();
        Size::new(
            shrunk(width, share_of_width, across),
            shrunk(height, share_of_width.recip(), down),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PixelFormat as F, Rect, Result, Turn};

    #[test]
    fn a_picture_keeps_its_shape_in_whole_chroma_samples() -> Result<()> {
        let wide = FrameDesc::new(F::NV12, 1920, 1080)?;
        let anamorphic = FrameDesc::new(F::NV12, 720, 480)?.with_sample_aspect(Ratio::new(32, 27));
        let tall = FrameDesc::new(F::NV12, 1080, 1920)?;
        let sliver = FrameDesc::new(F::NV12, 2, 2000)?;
        for (picture, format, canvas, fitted) in [
            (wide, F::RGB24, [400, 400], [400, 225]),
            (wide, F::NV12, [404, 404], [404, 228]),
            (wide, F::NV12, [854, 480], [854, 480]),
            (anamorphic, F::NV12, [1280, 720], [1280, 720]),
            (tall, F::YUV411P, [720, 480], [272, 480]),
            (
                wide.with_turn(Some(Turn::Clock)),
                F::NV12,
                [640, 640],
                [360, 640],
            ),
            (
                wide.with_crop(Rect::new(8, 0, 500, 1000))?,
                F::NV12,
                [640, 640],
                [320, 640],
            ),
            (sliver, F::NV12, [64, 64], [2, 64]),
        ] {
            let canvas = FrameDesc::new(format, canvas[0], canvas[1])?;
            let size = picture.size_inside(&canvas);
            assert_eq!([size.width, size.height], fitted, "{picture} in {canvas}");
        }
        Ok(())
    }
}
