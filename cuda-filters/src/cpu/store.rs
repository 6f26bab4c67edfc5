//! Applies the colour step and writes the output's words.

use half::f16;

use super::resample::{Lanes, Tile};
use super::rows::Band;
use super::word::Word;
use crate::plan::{ColorStep, Layout, Part, dither_threshold};

/// Writes the channels of one part.
pub(super) struct Store {
    word: Word,
    layout: Layout,
    color: ColorStep,
}

impl Store {
    pub fn new(part: &Part, word: Word) -> Self {
        Self {
            word,
            layout: part.output.clone(),
            color: part.color.clone(),
        }
    }

    /// Writes `tile` from the resampled `values` of each input channel.
    pub fn picture(&self, values: &[Vec<Lanes>], tile: &Tile, band: &mut Band<'_>) {
        let color = &self.color;
        self.write(tile, band, |o, x, y| {
            let first = (y - tile.rows.start) * tile.row_blocks();
            let mut unit = color.offset[o] + color.dither[o] * dither_threshold(x, y);
            for (values, &share) in values.iter().zip(&color.mix[o]) {
                if share != 0.0 {
                    unit += share * values[first..].as_flattened()[x - tile.columns.start];
                }
            }
            if unit > 0.0 { unit.min(1.0) } else { 0.0 }
        });
    }

    /// Writes `tile` in the canvas's colour.
    pub fn padding(&self, tile: &Tile, band: &mut Band<'_>) {
        self.write(tile, band, |o, _, _| self.color.fill[o]);
    }

    fn write(&self, tile: &Tile, band: &mut Band<'_>, unit: impl Fn(usize, usize, usize) -> f32) {
        let size = self.word.bytes();
        for y in tile.rows.clone() {
            for (o, channel) in self.layout.channels.iter().enumerate() {
                let ((at, bits), row) = (self.word.locate(channel), band.onward(channel.plane, y));
                for x in tile.columns.clone() {
                    let value = unit(o, x, y) * self.color.scale[o] + self.color.bias[o];
                    let bytes = &mut row[x * channel.pixel_bytes as usize + at * size..][..size];
                    let word = match self.word {
                        Word::F16 => f16::from_f32(value).to_bits().into(),
                        Word::F32 => value.to_bits(),
                        Word::U32 if o > 0 => {
                            let earlier =
                                u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
                            earlier | ((value + 0.5) as u32) << bits.shift
                        }
                        _ => ((value + 0.5) as u32) << bits.shift,
                    };
                    bytes.copy_from_slice(&word.to_le_bytes()[..size]);
                }
            }
        }
    }
}
