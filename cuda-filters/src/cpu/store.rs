//! Applies the colour step and writes the output's words, a strip at a time.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::rows::Band;
use super::tile::{LANES, Lanes, STRIP, Strip, Tile, pieces};
use super::vectors::Vectors;
use super::word::Word;
use crate::plan::{ColorStep, Part, dither_threshold};

/// Adding this to a float from 0 to 2²³ leaves the nearest integer in the sum's low bits.
const ROUNDER: f32 = (1 << 23) as f32;

/// The side of the dither's pattern.
const PATTERN: usize = 8;

/// Writes the channels of one part.
pub(super) struct Store {
    word: Word,
    pixel_bytes: usize,
    units: Vec<Unit>,
    color: ColorStep,
    /// The dither's rows, each long enough to start a strip at any column of the pattern.
    thresholds: Box<[[f32; STRIP + PATTERN]; PATTERN]>,
}

/// Up to four bytes of a pixel that are written together: all of it, or else one word.
struct Unit {
    plane: usize,
    offset: usize,
    bytes: usize,
    /// Each channel's number in the colour step, and its lowest bit in the unit.
    channels: Vec<(usize, u32)>,
}

impl Store {
    pub fn new(part: &Part, word: Word) -> Self {
        let (channels, pixel_bytes) = (&part.output.channels, part.output.pixel_bytes as usize);
        let bytes = if part.output.fills_its_pixels() && pixel_bytes <= 4 {
            pixel_bytes
        } else {
            word.bytes()
        };
        let mut units: Vec<Unit> = Vec::new();
        for (o, channel) in channels.iter().enumerate() {
            let (plane, offset) = (channel.plane, channel.bit as usize / 8 / bytes * bytes);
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
        let thresholds = std::array::from_fn(|y| std::array::from_fn(|x| dither_threshold(x, y)));
        Self {
            word,
            pixel_bytes,
            units,
            color: part.color.clone(),
            thresholds: Box::new(thresholds),
        }
    }

    /// Writes `tile` from the resampled `values` of each input channel, or with none, in the
    /// canvas's colour.
    pub fn write(
        &self,
        vectors: impl Vectors,
        values: Option<&[Vec<Lanes>]>,
        tile: &Tile,
        band: &mut Band<'_>,
    ) {
        vectors.run(
            #[inline(always)]
            || self.write_strips(vectors, values, tile, band),
        );
    }

    #[inline(always)]
    fn write_strips(
        &self,
        vectors: impl Vectors,
        values: Option<&[Vec<Lanes>]>,
        tile: &Tile,
        band: &mut Band<'_>,
    ) {
        for unit in &self.units {
            for y in tile.rows.clone() {
                let row = band.rest(unit.plane, y).bytes;
                for (strip, columns) in pieces(tile.columns.clone(), STRIP).enumerate() {
                    let block = (y - tile.rows.start) * tile.row_blocks() + strip * STRIP / LANES;
                    let mut numbers = [0; STRIP];
                    for &(o, shift) in &unit.channels {
                        let mixed = match values {
                            Some(values) => {
                                self.mixed(vectors, o, values, block, [columns.start, y])
                            }
                            None => [self.color.fill[o]; STRIP],
                        };
                        let codes = self.encoded(vectors, o, mixed);
                        for i in 0..STRIP {
                            numbers[i] |= codes[i] << shift;
                        }
                    }
                    let output = &mut row[columns.start * self.pixel_bytes + unit.offset..];
                    vectors.prefetch(output, (tile.columns.len() * self.pixel_bytes) as isize);
                    match unit.bytes {
                        1 => self.put::<1>(&numbers, columns.len(), output),
                        2 => self.put::<2>(&numbers, columns.len(), output),
                        3 => self.put::<3>(&numbers, columns.len(), output),
                        _ => self.put::<4>(&numbers, columns.len(), output),
                    }
                }
            }
        }
    }

    /// Channel `o` from 0 to 1, for the strip at (`x`, `y`), whose values start at `block`.
    #[inline(always)]
    fn mixed(
        &self,
        vectors: impl Vectors,
        o: usize,
        values: &[Vec<Lanes>],
        block: usize,
        [x, y]: [usize; 2],
    ) -> Strip {
        let color = &self.color;
        let mut strip = [color.offset[o]; STRIP];
        if color.dither[o] != 0.0 {
            let thresholds = &self.thresholds[y % PATTERN][x % PATTERN..][..STRIP];
            for i in 0..STRIP {
                strip[i] = vectors.mul_add(color.dither[o], thresholds[i], strip[i]);
            }
        }
        for (values, &share) in values.iter().zip(&color.mix[o]) {
            if share != 0.0 {
                let values: &[f32] = bytemuck::cast_slice(&values[block..][..STRIP / LANES]);
                for i in 0..STRIP {
                    strip[i] = vectors.mul_add(share, values[i], strip[i]);
                }
            }
        }
        // Unlike `clamp`, this takes NaN to zero.
        for value in &mut strip {
            *value = if *value > 0.0 { *value } else { 0.0 };
            *value = if *value < 1.0 { *value } else { 1.0 };
        }
        strip
    }

    /// The bits that store values of channel `o`.
    #[inline(always)]
    fn encoded(&self, vectors: impl Vectors, o: usize, mut strip: Strip) -> [u32; STRIP] {
        let (scale, bias, mut codes) = (self.color.scale[o], self.color.bias[o], [0; STRIP]);
        for value in &mut strip {
            *value = vectors.mul_add(*value, scale, bias);
        }
        match self.word {
            Word::F32 => codes = bytemuck::cast(strip),
            Word::F16 => {
                let (floats, mut halves) = (strip, [f16::ZERO; STRIP]);
                halves.convert_from_f32_slice(&floats);
                for i in 0..STRIP {
                    codes[i] = halves[i].to_bits().into();
                }
            }
            Word::U8 | Word::U16 | Word::U32 => {
                for i in 0..STRIP {
                    codes[i] = (strip[i] + ROUNDER).to_bits() & 0xFFFF;
                }
            }
        }
        codes
    }

    /// Writes the low `BYTES` of the first `count` numbers, one to a pixel.
    #[inline(always)]
    fn put<const BYTES: usize>(&self, numbers: &[u32; STRIP], count: usize, output: &mut [u8]) {
        if self.pixel_bytes == BYTES && count == STRIP {
            let output = &mut output[..STRIP * BYTES];
            for i in 0..STRIP {
                output[i * BYTES..][..BYTES].copy_from_slice(&numbers[i].to_le_bytes()[..BYTES]);
            }
        } else {
            let numbers = *numbers;
            for (pixel, number) in output.chunks_mut(self.pixel_bytes).zip(&numbers[..count]) {
                pixel[..BYTES].copy_from_slice(&number.to_le_bytes()[..BYTES]);
            }
        }
    }
}
