//! Finishes pixels: runs the colour program on a run of resampled values.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::math::{ROUNDER, at_least, at_most};
use super::tile::{LANES, Lanes, SEGMENT, Segment};
use super::transfer;
use super::vectors::{Baseline, Vectors};
use super::word::Word;
use crate::plan::{ALPHA, ColorProgram, MAX_CHANNELS, NonLinear, Part, dither_threshold};

/// Colours are divided by at least this much alpha, so those of a clear pixel come out black.
pub(super) const LEAST_ALPHA: f32 = 1e-9;

/// The side of the dither's pattern.
const PATTERN: usize = 8;

/// The most segments of a row that are finished together. They share the work of choosing the loops.
pub(super) const RUN: usize = 8;

/// The bits that store a segment of one channel.
pub(super) type Codes = [u32; SEGMENT];

/// A run of each output channel, in cache lines of its own.
#[repr(align(64))]
pub(super) struct RunCodes(pub [[Codes; RUN]; MAX_CHANNELS]);

/// A segment of each input channel.
type Inputs<'a> = [&'a Segment; MAX_CHANNELS];

/// The colour program of one part.
pub(super) struct Finisher {
    word: Word,
    non_linear: Option<NonLinear>,
    outputs: Vec<Output>,
    /// The dither's rows, each long enough to start a run at any column of the pattern. Empty with no dither.
    thresholds: Vec<[f32; RUN * SEGMENT + PATTERN]>,
}

/// The steps that make one output channel, with its scale and bias folded into the rest.
struct Output {
    offset: f32,
    /// The index and the gain of each input whose gain is not zero. Index 4 is the dither.
    terms: Vec<(usize, f32)>,
    /// `None` if the value is not clamped.
    limits: Option<[f32; 2]>,
    /// What is added to the clamped value, and the bits of the sum that are kept.
    rounder: f32,
    mask: u32,
}

impl Output {
    fn new(color: &ColorProgram, o: usize, word: Word) -> Self {
        let scale = color.scale[o];
        let bias = color.bias[o];
        let gains = color.mix[o].into_iter().chain([color.dither[o]]);
        let terms = gains.map(|gain| gain * scale).enumerate();
        let (rounder, mask) = match word {
            Word::U8 | Word::U16 | Word::U32 => (ROUNDER, 0xFFFF),
            Word::F16 | Word::BF16 | Word::F32 => (0.0, u32::MAX),
        };
        Self {
            offset: color.offset[o].mul_add(scale, bias),
            terms: terms.filter(|&(_, gain)| gain != 0.0).collect(),
            limits: (!color.is_unclipped)
                .then_some([bias.min(bias + scale), bias.max(bias + scale)]),
            rounder,
            mask,
        }
    }

    /// Gives integer codes, or the bits of an `f32`. With the number of terms known, all the steps
    /// are one loop that stays in registers.
    #[inline(always)]
    fn make<const TERMS: usize>(
        &self,
        vectors: impl Vectors,
        inputs: &[&[Segment]],
        codes: &mut [Codes],
    ) {
        let runs: [_; TERMS] =
            std::array::from_fn(|t| (&inputs[self.terms[t].0][..codes.len()], self.terms[t].1));
        let Self {
            offset,
            limits,
            rounder,
            mask,
            ..
        } = *self;
        let terms_of = |segment: usize| -> [_; TERMS] {
            std::array::from_fn(|t| (&runs[t].0[segment], runs[t].1))
        };
        let Some([low, high]) = limits else {
            for (segment, codes) in codes.iter_mut().enumerate() {
                let terms = terms_of(segment);
                for (i, code) in codes.iter_mut().enumerate() {
                    *code = sum_at(vectors, offset, terms, i).to_bits();
                }
            }
            return;
        };
        for (segment, codes) in codes.iter_mut().enumerate() {
            let terms = terms_of(segment);
            for (i, code) in codes.iter_mut().enumerate() {
                let value = sum_at(vectors, offset, terms, i);
                *code = (at_most(at_least(value, low), high) + rounder).to_bits() & mask;
            }
        }
    }
}

/// `offset`, plus value `i` of each term times its gain.
#[inline(always)]
fn sum_at<const TERMS: usize>(
    vectors: impl Vectors,
    offset: f32,
    terms: [(&Segment, f32); TERMS],
    i: usize,
) -> f32 {
    let mut sum = offset;
    for (input, gain) in terms {
        sum = vectors.mul_add(gain, input[i], sum);
    }
    sum
}

impl Finisher {
    pub fn new(part: &Part, word: Word) -> Self {
        let rows = if part.color.is_dithered() { PATTERN } else { 0 };
        let thresholds = (0..rows).map(|y| std::array::from_fn(|x| dither_threshold(x, y)));
        let outputs = (0..part.output.channels.len()).map(|o| Output::new(&part.color, o, word));
        Self {
            word,
            non_linear: part.color.non_linear,
            outputs: outputs.collect(),
            thresholds: thresholds.collect(),
        }
    }

    /// Makes every output channel of `segments` segments from (`x`, `y`) on, from every input
    /// channel. Their values start at `first` in `values`.
    #[inline(always)]
    pub fn finish(
        &self,
        vectors: impl Vectors,
        values: &[Vec<Lanes>],
        first: usize,
        segments: usize,
        [x, y]: [usize; 2],
        codes: &mut RunCodes,
    ) {
        let mut inputs: [&[Segment]; MAX_CHANNELS + 1] = [&[[0.0; SEGMENT]; RUN]; MAX_CHANNELS + 1];
        for (input, values) in inputs.iter_mut().zip(values) {
            *input = bytemuck::cast_slice(&values[first..][..segments * SEGMENT / LANES]);
        }
        let mut converted;
        if let Some(non_linear) = &self.non_linear {
            converted = [[[0.0; SEGMENT]; RUN]; MAX_CHANNELS];
            let [red, green, blue, alpha] = &mut converted;
            for i in 0..segments {
                let segment = std::array::from_fn(|c| &inputs[c][i]);
                ([red[i], green[i], blue[i]], alpha[i]) =
                    after_non_linear(vectors, non_linear, segment);
            }
            inputs[..MAX_CHANNELS].copy_from_slice(&[red, green, blue, alpha]);
        }
        if let Some(row) = self.thresholds.get(y % PATTERN) {
            inputs[MAX_CHANNELS] = row[x % PATTERN..].as_chunks().0;
        }
        for (output, codes) in self.outputs.iter().zip(&mut codes.0) {
            let codes = &mut codes[..segments];
            match output.terms.len() {
                0 => output.make::<0>(vectors, &inputs, codes),
                1 => output.make::<1>(vectors, &inputs, codes),
                2 => output.make::<2>(vectors, &inputs, codes),
                3 => output.make::<3>(vectors, &inputs, codes),
                4 => output.make::<4>(vectors, &inputs, codes),
                _ => output.make::<5>(vectors, &inputs, codes),
            }
            for codes in codes {
                self.narrow_floats(codes);
            }
        }
    }

    /// Turns the bits of `f32`s into those of the output's floats, if those have 16.
    #[inline(always)]
    fn narrow_floats(&self, codes: &mut Codes) {
        if self.word == Word::F16 {
            let mut halves = [f16::ZERO; SEGMENT];
            halves.convert_from_f32_slice(bytemuck::cast_slice(codes));
            for i in 0..SEGMENT {
                codes[i] = halves[i].to_bits().into();
            }
        } else if self.word == Word::BF16 {
            for code in codes {
                *code = bf16::from_f32(f32::from_bits(*code)).to_bits().into();
            }
        }
    }
}

/// Each output channel of some pixels, from 0 to 1, before it is dithered and clamped.
pub(super) fn units(
    color: &ColorProgram,
    inputs: &[Segment; MAX_CHANNELS],
) -> [Segment; MAX_CHANNELS] {
    let mut inputs = inputs.each_ref();
    let (rgb, alpha);
    if let Some(non_linear) = &color.non_linear {
        (rgb, alpha) = after_non_linear(Baseline, non_linear, inputs);
        inputs = [&rgb[0], &rgb[1], &rgb[2], &alpha];
    }
    std::array::from_fn(|o| mixed(Baseline, color.offset[o], &color.mix[o], inputs))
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
fn after_non_linear(
    vectors: impl Vectors,
    non_linear: &NonLinear,
    inputs: Inputs<'_>,
) -> (transfer::Rgb, Segment) {
    let NonLinear { mix, offset, steps } = non_linear;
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
    if let Some(transfer_gamut) = &steps.transfer_gamut {
        transfer::convert(vectors, transfer_gamut, &mut rgb);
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
