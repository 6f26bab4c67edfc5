//! Multiplies a source's colours by its alpha, so that they count by their opacity when resampled.

use std::ops::Range;

use rayon::prelude::*;

use super::rows::Rows;
use super::word::{Bits, Word};
use crate::describe::{Channel, Encoding};
use crate::host::zeroed_bytes;
use crate::plan::{Axis, Layout, MAX_CHANNELS};
use crate::{HostPlane, MAX_PLANES, Result};

/// A premultiplied pixel: three colours and alpha, in the source's order, as `f32`.
type Pixel = [[u8; size_of::<f32>()]; MAX_CHANNELS];

/// Makes one plane of premultiplied pixels from the window of a source.
pub(super) struct Premultiplier {
    /// Each channel's plane, its word's first byte in a pixel, and its bits of that word.
    channels: Vec<(usize, usize, Bits)>,
    alpha_channel: usize,
    pixel_bytes: usize,
    /// The columns and the rows.
    window: [Range<u32>; 2],
}

impl Premultiplier {
    /// The premultiplier for `layout`, which has all four channels. Also gives the layout of the plane
    /// that it makes, and `axes` as they lie in that plane.
    pub fn new(
        layout: &Layout,
        alpha_channel: usize,
        word: Word,
        axes: &[Axis; 2],
    ) -> (Self, Layout, [Axis; 2]) {
        let place = |channel: &Channel| {
            let (index, bits) = word.locate(channel);
            (channel.plane, index * word.bytes(), bits)
        };
        let premultiplier = Self {
            channels: layout.channels.iter().map(place).collect(),
            alpha_channel,
            pixel_bytes: layout.pixel_bytes as usize,
            window: axes.each_ref().map(|axis| axis.window.clone()),
        };
        let pixel_bytes = size_of::<Pixel>() as u32;
        let as_float = |(channel, index): (&Channel, u32)| Channel {
            plane: 0,
            pixel_bytes,
            bit: 32 * index,
            depth: 32,
            ..*channel
        };
        let premultiplied = Layout {
            grid: layout.grid,
            encoding: Encoding::Float,
            pixel_bytes,
            channels: layout.channels.iter().zip(0..).map(as_float).collect(),
        };
        (
            premultiplier,
            premultiplied,
            axes.each_ref().map(Axis::within_window),
        )
    }

    pub fn premultiplied(&self, source: &[Rows<'_>; MAX_PLANES]) -> Result<HostPlane<Vec<u8>>> {
        let [columns, rows] = &self.window;
        let pitch = size_of::<Pixel>() * columns.len();
        let mut bytes = zeroed_bytes(pitch * rows.len())?;
        let made_rows = bytes.par_chunks_mut(pitch).zip(rows.clone());
        made_rows.for_each(|(row, y)| {
            let pixels: &mut [Pixel] = bytemuck::cast_slice_mut(row);
            let samples = |channel: usize| {
                let (plane, byte, bits) = self.channels[channel];
                let first = columns.start as usize * self.pixel_bytes + byte;
                let words = source[plane].onward(y as usize)[first..].chunks(self.pixel_bytes);
                words.map(move |word| bits.read(word))
            };
            for (pixel, alpha) in pixels.iter_mut().zip(samples(self.alpha_channel)) {
                pixel[self.alpha_channel] = alpha.to_le_bytes();
            }
            for channel in (0..MAX_CHANNELS).filter(|&channel| channel != self.alpha_channel) {
                for (pixel, color) in pixels.iter_mut().zip(samples(channel)) {
                    let alpha = f32::from_le_bytes(pixel[self.alpha_channel]);
                    pixel[channel] = (color * alpha).to_le_bytes();
                }
            }
        });
        Ok(HostPlane::new(bytes, pitch))
    }
}
