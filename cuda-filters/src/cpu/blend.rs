//! Blends a layer onto a canvas in place, with no scaling. `kernels/blend.cu` does the same on a GPU.

use std::ops::Range;

use rayon::prelude::*;

use super::gather::{Channels, Gathered, Input, RowWriter};
use super::rows::{Share, shares};
use super::word::Word;
use crate::describe::Component;
use crate::plan::{ALPHA, BlendGeometry, BlendKind, Grid, MAX_CHANNELS, Part, Pass};
use crate::{HostFrameMut, HostFrameRef};

/// The rows that a thread takes at a time.
const SHARE_ROWS: usize = 16;

/// The most taps along an axis: those of a 4:1:1 canvas's chroma.
const MOST_TAPS: usize = 8;

/// `pass` is that of `kind`.
pub(crate) fn blend(
    kind: BlendKind,
    pass: &Pass,
    geometry: &BlendGeometry,
    layer: HostFrameRef<'_>,
    canvas: &mut HostFrameMut<'_>,
) {
    for part in &pass.parts {
        let [columns, rows] = part
            .output
            .grid
            .touched_by(geometry.covered)
            .map(|range| range.start as usize..range.end as usize);
        let mut inputs = Input::all_of(part, layer, geometry.picture);
        // Luma needs no chroma unless the matrix changes.
        if let Some(stage) = &part.color.non_linear {
            let is_used = |i: usize| stage.mix.iter().any(|gains| gains[i] != 0.0);
            inputs.retain(|input| input.numbers.clone().any(is_used));
        }
        let across = |input: &Input<'_>| {
            let taps = |x| Taps::new(geometry, part.output.grid, input.grid, 0, x);
            Vec::from_iter(columns.clone().map(taps))
        };
        let blender = Blender {
            part,
            geometry,
            is_canvas_straight: kind.is_canvas_straight,
            word: Word::of(pass.output.format()),
            across: inputs.iter().map(across).collect(),
            inputs,
            columns,
        };
        let writer = RowWriter::new(part, pass.output.format());
        let shares = shares(
            canvas,
            &pass.geometries[0],
            &part.output.planes(),
            rows.end,
            SHARE_ROWS,
        );
        shares.into_par_iter().for_each(|mut share| {
            for y in share.rows.start.max(rows.start)..share.rows.end {
                blender.blend_row(&writer, y, &mut share);
            }
        });
    }
}

/// The samples of an input under one sample of the canvas, along one axis. The curve is a triangle,
/// which is widened where the canvas's grid is the coarser.
struct Taps {
    first: i64,
    count: usize,
    weights: [f32; MOST_TAPS],
}

impl Taps {
    fn new(geometry: &BlendGeometry, output: Grid, input: Grid, d: usize, sample: usize) -> Self {
        let widening = (output.subsampling[d] / input.subsampling[d]).max(1);
        let centre = input.to_own(
            d,
            output.to_luma(d, sample as f64) + f64::from(geometry.to_layer[d]),
        );
        let first = centre.floor() - f64::from(widening) + 1.0;
        let step = f64::from(widening).recip();
        let weight = |n: usize| ((1.0 - (first + n as f64 - centre).abs() * step) * step) as f32;
        Self {
            first: first as i64,
            // If the centre lies on a sample, the last tap has no weight.
            count: 2 * widening as usize - usize::from(centre == centre.floor()),
            weights: std::array::from_fn(weight),
        }
    }

    /// Calls `add` with each tap and its weight, where these taps run across.
    #[inline(always)]
    fn for_each(&self, down: &Self, mut add: impl FnMut([i64; 2], f32)) {
        for (y, row_weight) in (down.first..).zip(&down.weights[..down.count]) {
            for (x, weight) in (self.first..).zip(&self.weights[..self.count]) {
                add([x, y], row_weight * weight);
            }
        }
    }
}

struct Blender<'a> {
    part: &'a Part,
    geometry: &'a BlendGeometry,
    is_canvas_straight: bool,
    word: Word,
    inputs: Vec<Input<'a>>,
    /// The canvas's samples under the layer.
    columns: Range<usize>,
    /// For each input, the taps of each of those columns.
    across: Vec<Vec<Taps>>,
}

impl Blender<'_> {
    fn blend_row(&self, writer: &RowWriter<'_>, y: usize, share: &mut Share<'_>) {
        let grid = self.part.output.grid;
        let down = self
            .inputs
            .iter()
            .map(|input| Taps::new(self.geometry, grid, input.grid, 1, y));
        let down = Vec::from_iter(down);
        // Alpha is always in the first input.
        let alpha_channel = self.part.alpha_channel().zip(self.part.color.non_linear);
        let alpha_channel = alpha_channel.map(|(k, non_linear)| (k, non_linear.mix[ALPHA][k]));
        if let Some((k, _)) = alpha_channel
            && (down[0].first..)
                .take(down[0].count)
                .all(|row| self.inputs[0].is_zero_in_row(k, row))
        {
            return;
        }
        let row_opacity = self.geometry.opacity * self.coverage(1, y);
        writer.write(self.columns.clone(), y, share, |x, share| {
            let column = x - self.columns.start;
            let mut alpha = 1.0;
            if let Some((k, scale)) = alpha_channel {
                let mut sum = 0.0;
                self.across[0][column].for_each(&down[0], |tap, weight| {
                    sum += weight * self.inputs[0].sample(k, tap)
                });
                alpha = sum * scale;
            }
            if alpha == 0.0 {
                return None;
            }
            let mut values = [0.0; MAX_CHANNELS];
            for (i, input) in self.inputs.iter().enumerate() {
                self.across[i][column].for_each(&down[i], |tap, weight| {
                    input.add_tap(&mut values, tap, weight)
                });
            }
            let opacity = row_opacity * self.coverage(0, x);
            Some(self.over(values, self.canvas_at(x, y, share), opacity, alpha))
        });
    }

    /// The share of a sample's visible pixels that the layer covers, along one axis.
    fn coverage(&self, d: usize, sample: usize) -> f32 {
        let subsampling = self.part.output.grid.subsampling[d];
        let first = sample as u32 * subsampling;
        let pixels_in = |rect: crate::Rect| {
            let start = rect.corner()[d];
            let end = start + rect.size().sides()[d];
            (end.min(first + subsampling) - start.max(first)) as f32
        };
        pixels_in(self.geometry.covered) / pixels_in(self.geometry.visible)
    }

    /// Each of the part's channels on the canvas, from 0 to 1.
    fn canvas_at(&self, x: usize, y: usize, share: &mut Share<'_>) -> Channels {
        let layout = &self.part.output;
        let mut units = [0.0; MAX_CHANNELS];
        for (c, channel) in layout.channels.iter().enumerate() {
            let (index, bits) = self.word.locate(channel);
            let start = x * layout.pixel_bytes as usize + index * self.word.bytes();
            units[c] =
                bits.read(&share.rest(channel.plane, y).bytes[start..]) / self.part.color.scale[c];
        }
        units
    }

    /// How the layer's pixel is mixed with the canvas's. The colour program flattens the layer onto black.
    fn over(&self, values: Channels, canvas: Channels, opacity: f32, alpha: f32) -> Gathered {
        let channels = &self.part.output.channels;
        let canvas_alpha = channels
            .iter()
            .position(|channel| channel.component == Component::Alpha);
        let canvas_alpha = canvas_alpha.map_or(1.0, |c| canvas[c]);
        let hidden = opacity * alpha;
        let blended_alpha = hidden + canvas_alpha * (1.0 - hidden);
        let mut kept = 1.0 - hidden;
        let mut scale = 1.0;
        if self.is_canvas_straight {
            kept *= canvas_alpha;
            scale /= blended_alpha.max(super::finish::LEAST_ALPHA);
        }
        let mut pixel = Gathered {
            values,
            gains: [0.0; MAX_CHANNELS],
            behind: canvas,
        };
        for (c, channel) in channels.iter().enumerate() {
            let black = self.part.color.offset[c];
            match channel.component {
                Component::Color(_) => {
                    pixel.gains[c] = opacity * scale;
                    pixel.behind[c] =
                        black + ((canvas[c] - black) * kept - black * opacity) * scale;
                }
                Component::Alpha => pixel.behind[c] = blended_alpha,
                Component::Padding => {}
            }
        }
        pixel
    }
}
