//! Builds the frames of an animated PNG, GIF or WebP. Each is a patch that is drawn over the last.

use cuda_filters::{HostFrame, Op, PixelFormat, Size};

use super::pixels;
use crate::error::Result;

/// What becomes of a patch's area once its frame has been shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Disposal {
    Keep,
    /// It becomes transparent. Like browsers, this ignores the file's background colour.
    Clear,
    /// It goes back to what it was before the patch.
    Restore,
}

#[derive(Clone, Copy)]
pub struct Placement {
    /// The patch's top left corner. What overhangs the canvas is cut off.
    pub corner: [u32; 2],
    /// Whether the canvas shows through the patch, or is replaced by it.
    pub blends: bool,
    pub disposal: Disposal,
}

pub struct Canvas {
    /// It is RGBA, with no tag on its alpha, so that a format with none just drops that.
    frame: HostFrame,
    shown: PixelFormat,
}

impl Canvas {
    /// A transparent canvas, whose frames are given in the format `shown`.
    pub fn new(shown: PixelFormat, width: u32, height: u32) -> Result<Self> {
        let desc = pixels::desc(pixels::format(4, shown.depth()), width, height)?;
        let frame = HostFrame::new(&desc.with_tags(Default::default()))?;
        Ok(Self { frame, shown })
    }

    /// Draws a patch, and gives the frame that is then shown.
    pub fn draw(&mut self, patch: &HostFrame, placement: Placement) -> Result<HostFrame> {
        let format = self.frame.desc().format();
        let size = self.frame.desc().size();
        let mut patch = pixels::filtered(patch.view(), &[Op::format(format)])?;
        // The patch takes the pixels that it covers, to restore them.
        self.for_each_pixel(&mut patch, placement, |below, above| {
            let [old, new] = [&*below, &*above].map(pixels::read);
            let drawn = match placement.blends {
                true => blend(new, old, pixels::largest_value(format)),
                false => new,
            };
            pixels::write(below, drawn);
            pixels::write(above, old);
        });
        let shown = pixels::filtered(self.frame.view(), &[Op::format(self.shown)])?;
        match placement.disposal {
            Disposal::Keep => {}
            Disposal::Clear => self.for_each_pixel(&mut patch, placement, |below, _| below.fill(0)),
            Disposal::Restore => self.for_each_pixel(&mut patch, placement, |below, old| {
                below.copy_from_slice(old);
            }),
        }
        pixels::described(shown, pixels::desc(self.shown, size.width, size.height)?)
    }

    /// Gives `work` each pixel of the canvas that `patch` covers, and the patch's pixel there.
    fn for_each_pixel(
        &mut self,
        patch: &mut HostFrame,
        placement: Placement,
        mut work: impl FnMut(&mut [u8], &mut [u8]),
    ) {
        let pixel_bytes = 4 * pixels::sample_bytes(patch);
        let row_bytes = |size: Size| size.width as usize * pixel_bytes;
        let [pitch, patch_pitch] = [&self.frame, &*patch].map(|one| row_bytes(one.desc().size()));
        let [x, y] = placement.corner.map(|place| place as usize);
        let rows = self.frame.as_bytes_mut().chunks_exact_mut(pitch).skip(y);
        for (row, patch_row) in rows.zip(patch.as_bytes_mut().chunks_exact_mut(patch_pitch)) {
            let covered = row.chunks_exact_mut(pixel_bytes).skip(x);
            for (below, above) in covered.zip(patch_row.chunks_exact_mut(pixel_bytes)) {
                work(below, above);
            }
        }
    }
}

/// One pixel with straight alpha over another.
fn blend(above: [u32; 4], below: [u32; 4], opaque: u32) -> [u32; 4] {
    match above[3] {
        0 => below,
        alpha if alpha == opaque => above,
        alpha => {
            let [upper, lower] = [alpha * opaque, below[3] * (opaque - alpha)].map(u64::from);
            let total = upper + lower;
            let rounded = |sum: u64, divisor: u64| ((sum + divisor / 2) / divisor) as u32;
            std::array::from_fn(|channel| match channel {
                3 => rounded(total, opaque.into()),
                _ => {
                    let [above, below] = [above[channel], below[channel]].map(u64::from);
                    rounded(above * upper + below * lower, total)
                }
            })
        }
    }
}
