//! Finishes pixels: runs the colour program on a segment of resampled values.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::tile::{LANES, Lanes, SEGMENT, Segment};
use super::vectors::Vectors;
use super::word::Word;
use crate::plan::{ColorProgram, MAX_CHANNELS, Part, dither_threshold};

/// Adding this to a float from 0 to 2²³ leaves the nearest integer in the sum's low bits.
const ROUNDER: f32 = (1 << 23) as f32;

/// The side of the dither's pattern.
const PATTERN: usize = 8;

/// The bits that store a segment of one channel.
type Codes = [u32; SEGMENT];

/// The colour program of one part.
pub(super) struct Finisher {
    word: Word,
    channel_count: usize,
    color: ColorProgram,
    /// The dither's rows, each long enough to start a segment at any column of the pattern.
    thresholds: Box<[[f32; SEGMENT + PATTERN]; PATTERN]>,
}

impl Finisher {
    pub fn new(part: &Part, word: Word) -> Self {
        let thresholds = std::array::from_fn(|y| std::array::from_fn(|x| dither_threshold(x, y)));
        Self {
            word,
            channel_count: part.output.channels.len(),
            color: part.color.clone(),
            thresholds: Box::new(thresholds),
        }
    }

    /// Makes every output channel of the segment at (`x`, `y`) from every input channel. Their
    /// values start at `first` in `values`.
    #[inline(always)]
    pub fn finish(
        &self,
        vectors: impl Vectors,
        values: &[Vec<Lanes>],
        first: usize,
        [x, y]: [usize; 2],
        codes: &mut [Codes; MAX_CHANNELS],
    ) {
        for (o, codes) in codes[..self.channel_count].iter_mut().enumerate() {
            let mut units = self.mixed(vectors, o, values, first);
            if self.color.dither[o] != 0.0 {
                let thresholds = &self.thresholds[y % PATTERN][x % PATTERN..][..SEGMENT];
                for i in 0..SEGMENT {
                    units[i] = vectors.mul_add(self.color.dither[o], thresholds[i], units[i]);
                }
            }
            self.encode(vectors, o, units, codes);
        }
    }

    /// Output channel `o`, on a scale from 0 to 1.
    #[inline(always)]
    fn mixed(
        &self,
        vectors: impl Vectors,
        o: usize,
        values: &[Vec<Lanes>],
        first: usize,
    ) -> Segment {
        let mut units = [self.color.offset[o]; SEGMENT];
        for (values, &gain) in values.iter().zip(&self.color.mix[o]) {
            if gain != 0.0 {
                let values: &[f32] = bytemuck::cast_slice(&values[first..][..SEGMENT / LANES]);
                for i in 0..SEGMENT {
                    units[i] = vectors.mul_add(gain, values[i], units[i]);
                }
            }
        }
        units
    }

    #[inline(always)]
    fn encode(&self, vectors: impl Vectors, o: usize, mut values: Segment, codes: &mut Codes) {
        let (scale, bias) = (self.color.scale[o], self.color.bias[o]);
        for value in &mut values {
            // Unlike `clamp`, this takes NaN to zero.
            *value = if *value > 0.0 { *value } else { 0.0 };
            *value = if *value < 1.0 { *value } else { 1.0 };
            *value = vectors.mul_add(*value, scale, bias);
        }
        match self.word {
            Word::F32 => *codes = bytemuck::cast(values),
            Word::F16 => {
                let (floats, mut halves) = (values, [f16::ZERO; SEGMENT]);
                halves.convert_from_f32_slice(&floats);
                for i in 0..SEGMENT {
                    codes[i] = halves[i].to_bits().into();
                }
            }
            Word::BF16 => {
                for i in 0..SEGMENT {
                    codes[i] = bf16::from_f32(values[i]).to_bits().into();
                }
            }
            Word::U8 | Word::U16 | Word::U32 => {
                for i in 0..SEGMENT {
                    codes[i] = (values[i] + ROUNDER).to_bits() & 0xFFFF;
                }
            }
        }
    }
}
