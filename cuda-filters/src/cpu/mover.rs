//! Crops, turns and flips that leave every pixel's bytes as they are.

use std::ops::Range;

use super::rows::{Rows, Share};
use super::tile::Tile;
use super::vectors::{Line, Vectors};
use super::word::Word;
use crate::MAX_PLANES;
use crate::describe::Channel;
use crate::plan::{Axis, Geometry, Part};

const CACHE_LINE: isize = 64;

/// Moves the pixels of one part's planes.
pub(super) struct Mover {
    /// Each source plane, and the output plane that it goes to.
    planes: Vec<(usize, usize)>,
    pixel_bytes: usize,
    /// The bits of a 16-bit word that are its sample, if there are others to clear.
    kept_bits: Option<u16>,
    /// Along the source's x and y.
    walks: [Walk; 2],
    swap: bool,
}

/// Output sample `i` is source sample `start + i * stride`, where the stride is 1 or -1.
#[derive(Clone, Copy)]
struct Walk {
    start: isize,
    stride: isize,
}

impl Walk {
    fn new(axis: &Axis) -> Self {
        let first = axis.picture.start;
        let stride = axis.stride.signum() as isize;
        Self {
            start: axis.nearest(first) as isize - first as isize * stride,
            stride,
        }
    }

    #[inline(always)]
    fn at(self, i: usize) -> usize {
        (self.start + i as isize * self.stride) as usize
    }

    /// The source samples of `outputs`, which is not empty.
    #[inline(always)]
    fn reach(self, outputs: &Range<usize>) -> Range<usize> {
        let low = self.at(outputs.start).min(self.at(outputs.end - 1));
        low..low + outputs.len()
    }
}

impl Mover {
    /// The mover for `part`, if each of its planes is made of a source plane's very pixels.
    pub fn new(part: &Part, geometry: &Geometry, word: Word) -> Option<Self> {
        let [input] = &part.inputs[..] else {
            return None;
        };
        if !geometry.only_moves() || !part.color.copies_codes {
            return None;
        }
        let outputs = &part.output.channels;
        let pixel_bytes = part.output.pixel_bytes as usize;
        let mut planes = Vec::new();
        for (output, gains) in outputs.iter().zip(&part.color.mix) {
            let from = &input.channels[gains.iter().position(|&gain| gain != 0.0)?];
            if *output
                != (Channel {
                    plane: output.plane,
                    ..*from
                })
            {
                return None;
            }
            planes.push((from.plane, output.plane));
        }
        planes.dedup();
        let bits = word.locate(&outputs[0]).1;
        let has_spare_bits = word == Word::U16 && outputs[0].depth < 16;
        part.output.fills_its_pixels().then(|| Self {
            planes,
            pixel_bytes,
            kept_bits: has_spare_bits.then_some((bits.mask << bits.shift) as u16),
            walks: part.axes(geometry, &input.grid).each_ref().map(Walk::new),
            swap: geometry.swap,
        })
    }

    /// Writes `tile`, which is not empty, of each plane.
    pub fn write(
        &self,
        vectors: impl Vectors,
        source: &[Rows<'_>; MAX_PLANES],
        tile: &Tile,
        share: &mut Share<'_>,
    ) {
        vectors.run(
            #[inline(always)]
            || self.write_planes(vectors, source, tile, share),
        );
    }

    #[inline(always)]
    fn write_planes(
        &self,
        vectors: impl Vectors,
        source: &[Rows<'_>; MAX_PLANES],
        tile: &Tile,
        share: &mut Share<'_>,
    ) {
        for &(from, to) in &self.planes {
            let source = source[from];
            let output = share.rest(to, tile.rows.start);
            let mut output = Output {
                bytes: output.bytes,
                pitch: output.pitch_bytes,
                tile,
            };
            match self.pixel_bytes {
                1 => self.write_plane::<1, 16>(vectors, source, &mut output),
                2 => self.write_plane::<2, 8>(vectors, source, &mut output),
                3 => self.write_plane::<3, 4>(vectors, source, &mut output),
                4 => self.write_plane::<4, 4>(vectors, source, &mut output),
                6 => self.write_plane::<6, 2>(vectors, source, &mut output),
                8 => self.write_plane::<8, 2>(vectors, source, &mut output),
                bytes => unreachable!("no format has pixels of {bytes} bytes"),
            }
            if let Some(kept) = self.kept_bits {
                for y in tile.rows.clone() {
                    let row = output.row(y, self.pixel_bytes);
                    for word in row.as_chunks_mut().0 {
                        *word = (u16::from_le_bytes(*word) & kept).to_le_bytes();
                    }
                }
            }
        }
    }

    /// For pixels of `BYTES`, of which `N` fit in a [`Line`].
    #[inline(always)]
    fn write_plane<const BYTES: usize, const N: usize>(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        output: &mut Output<'_>,
    ) {
        let Tile { columns, rows } = output.tile;
        if !self.swap {
            self.copy_rows::<BYTES>(source, output);
        } else if rows.len() >= N && columns.len() >= 2 * N {
            self.turn_squares::<BYTES, N>(vectors, source, output);
        } else {
            self.turn_pixels::<BYTES>(source, output);
        }
    }

    #[inline(always)]
    fn copy_rows<const BYTES: usize>(&self, source: Rows<'_>, output: &mut Output<'_>) {
        let [across, down] = self.walks;
        let reach = across.reach(&output.tile.columns);
        for y in output.tile.rows.clone() {
            let from = &source.onward(down.at(y)).as_chunks::<BYTES>().0[reach.clone()];
            let to = output.row(y, BYTES).as_chunks_mut().0;
            if across.stride > 0 {
                to.copy_from_slice(from);
            } else {
                for (to, from) in to.iter_mut().zip(from.iter().rev()) {
                    *to = *from;
                }
            }
        }
    }

    #[inline(always)]
    fn turn_pixels<const BYTES: usize>(&self, source: Rows<'_>, output: &mut Output<'_>) {
        let [across, down] = self.walks;
        let Tile { columns, rows } = output.tile;
        for y in rows.clone() {
            let column = across.at(y) * BYTES;
            let pixels = output.row(y, BYTES).as_chunks_mut::<BYTES>().0;
            for (pixel, x) in pixels.iter_mut().zip(columns.clone()) {
                let at = down.at(x) * source.pitch_bytes + column;
                pixel.copy_from_slice(&source.bytes[at..at + BYTES]);
            }
        }
    }

    /// Transposes pairs of squares of `N` pixels a side. The last ones overlap the others.
    #[inline(always)]
    fn turn_squares<const BYTES: usize, const N: usize>(
        &self,
        vectors: impl Vectors,
        source: Rows<'_>,
        output: &mut Output<'_>,
    ) {
        let [across, down] = self.walks;
        let Tile { columns, rows } = output.tile;
        let stride = size_of::<Line>() / N;
        let from_stride = down.stride * source.pitch_bytes as isize;
        let to_stride = across.stride * output.pitch as isize;
        for left in columns.clone().step_by(2 * N) {
            let left = left.min(columns.end - 2 * N);
            let first_row = down.at(left) * source.pitch_bytes;
            for top in rows.clone().step_by(N) {
                let top = top.min(rows.end - N);
                // The output row that shows the squares' first source column.
                let y = if across.stride > 0 { top } else { top + N - 1 };
                let mut squares = [[Line::default(); 2]; N];
                let mut at = first_row + across.at(y) * BYTES;
                for i in 0..2 * N {
                    let pixels = &source.bytes[at..][..N * BYTES];
                    vectors.prefetch(pixels, 2 * CACHE_LINE * across.stride);
                    respace::<BYTES>(pixels, BYTES, &mut squares[i % N][i / N], stride, N);
                    at = at.wrapping_add_signed(from_stride);
                }
                let mut at = (y - rows.start) * output.pitch + left * BYTES;
                for lines in vectors.transpose(squares) {
                    let pixels = &mut output.bytes[at..][..2 * N * BYTES];
                    vectors.prefetch(pixels, CACHE_LINE);
                    respace::<BYTES>(lines.as_flattened(), stride, pixels, BYTES, 2 * N);
                    at = at.wrapping_add_signed(to_stride);
                }
            }
        }
    }
}

/// Copies `count` pixels that lie `from_stride` bytes apart, to lie `to_stride` apart.
#[inline(always)]
fn respace<const BYTES: usize>(
    from: &[u8],
    from_stride: usize,
    to: &mut [u8],
    to_stride: usize,
    count: usize,
) {
    if from_stride == to_stride {
        return to.copy_from_slice(from);
    }
    // The longer stride is one move, and the next pixel covers what it writes too much.
    let stride = from_stride.max(to_stride);
    for i in 0..count - 1 {
        to[i * to_stride..][..stride].copy_from_slice(&from[i * from_stride..][..stride]);
    }
    let last = count - 1;
    to[last * to_stride..][..BYTES].copy_from_slice(&from[last * from_stride..][..BYTES]);
}

/// A plane from a tile's first row on.
struct Output<'a> {
    bytes: &'a mut [u8],
    pitch: usize,
    tile: &'a Tile,
}

impl Output<'_> {
    /// The tile's part of row `y`.
    #[inline(always)]
    fn row(&mut self, y: usize, pixel_bytes: usize) -> &mut [u8] {
        let Tile { columns, rows } = self.tile;
        let row = &mut self.bytes[(y - rows.start) * self.pitch..];
        &mut row[columns.start * pixel_bytes..columns.end * pixel_bytes]
    }
}
