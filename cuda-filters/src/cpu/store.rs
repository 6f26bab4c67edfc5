//! Writes finished pixels and padding as the output's words, a run of segments at a time.

use super::finish::{Codes, Finisher, RUN, RunCodes};
use super::rows::Share;
use super::tile::{LANES, Lanes, SEGMENT, Tile, stretches};
use super::vectors::Vectors;
use super::word::Word;
use crate::plan::{MAX_CHANNELS, Part};

/// Writes the channels of one part.
pub(super) struct Store {
    pixel_bytes: usize,
    units: Vec<Unit>,
    finisher: Finisher,
    fill: [u32; MAX_CHANNELS],
}

/// Up to four bytes of a pixel that are written together: all of it, or else one word.
struct Unit {
    plane: usize,
    offset: usize,
    bytes: usize,
    /// Each channel's number in the colour program, and its lowest bit in the unit.
    channels: Vec<(usize, u32)>,
}

impl Unit {
    /// The unit's bits for each pixel of one segment of a run.
    #[inline(always)]
    fn joined(&self, codes: &RunCodes, segment: usize) -> Codes {
        let mut numbers = [0; SEGMENT];
        for &(o, shift) in &self.channels {
            let codes = &codes.0[o][segment];
            for i in 0..SEGMENT {
                numbers[i] |= codes[i] << shift;
            }
        }
        numbers
    }
}

impl Store {
    pub fn new(part: &Part, word: Word) -> Self {
        let channels = &part.output.channels;
        let pixel_bytes = part.output.pixel_bytes as usize;
        let bytes = if part.output.fills_its_pixels() && pixel_bytes <= 4 {
            pixel_bytes
        } else {
            word.bytes()
        };
        let mut units: Vec<Unit> = Vec::new();
        for (o, channel) in channels.iter().enumerate() {
            let plane = channel.plane;
            let offset = channel.bit as usize / 8 / bytes * bytes;
            let entry = (o, channel.bit - 8 * offset as u32);
            match units.last_mut() {
                Some(unit) if (unit.plane, unit.offset) == (plane, offset) => {
                    unit.channels.push(entry)
                }
                _ => units.push(Unit {
                    plane,
                    offset,
                    bytes,
                    channels: vec![entry],
                }),
            }
        }
        Self {
            pixel_bytes,
            units,
            finisher: Finisher::new(part, word),
            fill: part.color.fill,
        }
    }

    /// Writes `tile` from the resampled `values` of each input channel, or with none, in the
    /// canvas's colour.
    pub fn write(
        &self,
        vectors: impl Vectors,
        values: Option<&[Vec<Lanes>]>,
        tile: &Tile,
        share: &mut Share<'_>,
    ) {
        if tile.columns.is_empty() || tile.rows.is_empty() {
            return;
        }
        vectors.run(
            #[inline(always)]
            || self.write_segments(vectors, values, tile, share),
        );
    }

    #[inline(always)]
    fn write_segments(
        &self,
        vectors: impl Vectors,
        values: Option<&[Vec<Lanes>]>,
        tile: &Tile,
        share: &mut Share<'_>,
    ) {
        let mut codes = RunCodes([[[0; SEGMENT]; RUN]; MAX_CHANNELS]);
        if values.is_none() {
            for (codes, code) in codes.0.iter_mut().zip(self.fill) {
                codes.as_flattened_mut().fill(code);
            }
        }
        let tile_bytes = tile.columns.len() * self.pixel_bytes;
        for y in tile.rows.clone() {
            for (run, columns) in stretches(tile.columns.clone(), RUN * SEGMENT).enumerate() {
                let count = columns.len();
                if let Some(values) = values {
                    let first =
                        (y - tile.rows.start) * tile.row_lanes() + run * RUN * SEGMENT / LANES;
                    let segments = count.div_ceil(SEGMENT);
                    self.finisher.finish(
                        vectors,
                        values,
                        first,
                        segments,
                        [columns.start, y],
                        &mut codes,
                    );
                }
                for unit in &self.units {
                    let row = share.rest(unit.plane, y).bytes;
                    let output = &mut row[columns.start * self.pixel_bytes + unit.offset..];
                    // The next tile's part of the row.
                    for offset in (0..count * self.pixel_bytes).step_by(SEGMENT * self.pixel_bytes)
                    {
                        vectors.prefetch(output, (tile_bytes + offset) as isize);
                    }
                    match unit.bytes {
                        1 => self.put_run::<1>(unit, &codes, count, output),
                        2 => self.put_run::<2>(unit, &codes, count, output),
                        3 => self.put_run::<3>(unit, &codes, count, output),
                        _ => self.put_run::<4>(unit, &codes, count, output),
                    }
                }
            }
        }
    }

    /// Writes `unit`, which has `BYTES`, for the first `count` pixels of a run.
    #[inline(always)]
    fn put_run<const BYTES: usize>(
        &self,
        unit: &Unit,
        codes: &RunCodes,
        count: usize,
        output: &mut [u8],
    ) {
        for segment in 0..count.div_ceil(SEGMENT) {
            let joined;
            let numbers = if let [(o, 0)] = unit.channels[..] {
                &codes.0[o][segment]
            } else {
                joined = unit.joined(codes, segment);
                &joined
            };
            let start = segment * SEGMENT;
            let output = &mut output[start * self.pixel_bytes..];
            self.put::<BYTES>(numbers, SEGMENT.min(count - start), output);
        }
    }

    /// Writes the low `BYTES` of the first `count` numbers, one to a pixel.
    #[inline(always)]
    fn put<const BYTES: usize>(&self, numbers: &[u32; SEGMENT], count: usize, output: &mut [u8]) {
        if self.pixel_bytes == BYTES && count == SEGMENT {
            let output = &mut output[..SEGMENT * BYTES];
            for i in 0..SEGMENT {
                output[i * BYTES..][..BYTES].copy_from_slice(&numbers[i].to_le_bytes()[..BYTES]);
            }
        } else if self.pixel_bytes == BYTES
            && BYTES == size_of::<u32>()
            && cfg!(target_endian = "little")
        {
            // A tensor's rows are short, so the end of each is worth a plain copy.
            output[..count * BYTES].copy_from_slice(bytemuck::cast_slice(&numbers[..count]));
        } else {
            let numbers = *numbers;
            for (pixel, number) in output.chunks_mut(self.pixel_bytes).zip(&numbers[..count]) {
                pixel[..BYTES].copy_from_slice(&number.to_le_bytes()[..BYTES]);
            }
        }
    }
}
