//! Finishes pixels: runs the colour program on a segment of resampled values.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::light;
use super::math::{at_least, saturate};
use super::tile::{LANES, Lanes, SEGMENT, Segment};
use super::vectors::Vectors;
use super::word::Word;
use crate::plan::{ALPHA, ColorProgram, MAX_CHANNELS, Part, Shading, dither_threshold};

/// Adding this to a float from 0 to 2²³ leaves the nearest integer in the sum's low bits.
const ROUNDER: f32 = (1 << 23) as f32;

/// Colours are divided by at least this much alpha, so those of a clear pixel come out black.
const LEAST_ALPHA: f32 = 1e-9;

/// The side of the dither's pattern.
const PATTERN: usize = 8;

/// The bits that store a segment of one channel.
type Codes = [u32; SEGMENT];

/// A segment of each input channel.
type Inputs<'a> = [&'a Segment; MAX_CHANNELS];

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
        let mut inputs = [&[0.0; SEGMENT]; MAX_CHANNELS];
        for (input, values) in inputs.iter_mut().zip(values) {
            *input = &bytemuck::cast_slice(&values[first..][..SEGMENT / LANES])[0];
        }
        let (rgb, alpha);
        if let Some(shading) = &self.color.shading {
            (rgb, alpha) = shaded(vectors, shading, inputs);
            inputs = [&rgb[0], &rgb[1], &rgb[2], &alpha];
        }
        for (o, codes) in codes[..self.channel_count].iter_mut().enumerate() {
            let mut units = mixed(vectors, self.color.offset[o], &self.color.mix[o], inputs);
            if self.color.dither[o] != 0.0 {
                let thresholds = &self.thresholds[y % PATTERN][x % PATTERN..][..SEGMENT];
                for i in 0..SEGMENT {
                    units[i] = vectors.mul_add(self.color.dither[o], thresholds[i], units[i]);
                }
            }
            self.encode(vectors, o, units, codes);
        }
    }

    #[inline(always)]
    fn encode(&self, vectors: impl Vectors, o: usize, mut values: Segment, codes: &mut Codes) {
        let (scale, bias) = (self.color.scale[o], self.color.bias[o]);
        for value in &mut values {
            *value = vectors.mul_add(saturate(*value), scale, bias);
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

/// `offset`, plus each input times its gain.
#[inline(always)]
fn mixed(
    vectors: impl Vectors,
    offset: f32,
    gains: &[f32; MAX_CHANNELS],
    inputs: Inputs<'_>,
) -> Segment {
    let mut sums = [offset; SEGMENT];
    for (values, &gain) in inputs.iter().zip(gains) {
        if gain != 0.0 {
            for i in 0..SEGMENT {
                sums[i] = vectors.mul_add(gain, values[i], sums[i]);
            }
        }
    }
    sums
}

/// The red, green and blue of some pixels, and their alpha.
#[inline(always)]
fn shaded(vectors: impl Vectors, shading: &Shading, inputs: Inputs<'_>) -> (light::Rgb, Segment) {
    let Shading { mix, offset, steps } = shading;
    let mut rgb = [
        mixed(vectors, offset[0], &mix[0], inputs),
        mixed(vectors, offset[1], &mix[1], inputs),
        mixed(vectors, offset[2], &mix[2], inputs),
    ];
    let alpha = mixed(vectors, offset[ALPHA], &mix[ALPHA], inputs);
    if steps.divides {
        for channel in &mut rgb {
            for i in 0..SEGMENT {
                channel[i] /= at_least(alpha[i], LEAST_ALPHA);
            }
        }
    }
    if let Some(light) = &steps.light {
        light::convert(vectors, light, &mut rgb);
    }
    if steps.multiplies {
        for channel in &mut rgb {
            for i in 0..SEGMENT {
                channel[i] *= alpha[i];
            }
        }
    }
    (rgb, alpha)
}
