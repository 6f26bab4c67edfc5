//! Resampling along the rows first, for a picture that gets much narrower and much taller.
//! The usual order would make something as wide as the source and as tall as the output.

use std::ops::Range;

use rayon::prelude::*;

use super::rows::Rows;
use super::sums;
use super::taps::Taps;
use super::word::Bits;
use crate::host::zeroed_bytes;
use crate::plan::Axis;
use crate::{HostPlane, Result};

/// Makes a plane with the source's rows and the output's columns, in `f32` words.
pub(super) struct Narrower {
    across: Taps,
    bits: Bits,
    pixel_words: usize,
    /// The source rows that it has.
    rows: Range<u32>,
}

impl Narrower {
    /// Whether the usual order's intermediate picture would outweigh both ends.
    pub fn is_needed([x, y]: &[Axis; 2]) -> bool {
        let source = x.window.len() * y.window.len();
        let output = x.picture.len() * y.picture.len();
        x.window.len() * y.picture.len() / 4 > source + output
    }

    pub fn new([x, y]: &[Axis; 2], bits: Bits, pixel_words: usize) -> Self {
        Self {
            across: Taps::new(x),
            bits,
            pixel_words,
            rows: y.window.clone(),
        }
    }

    pub fn narrowed(&self, source: Rows<'_>) -> Result<HostPlane<Vec<u8>>> {
        let across = &self.across;
        let bits = self.bits;
        let pixel_words = self.pixel_words;
        let pitch = size_of::<f32>() * across.count() * pixel_words;
        let mut bytes = zeroed_bytes(pitch * self.rows.len())?;
        bytes
            .par_chunks_mut(pitch)
            .enumerate()
            .for_each(|(y, row)| {
                let source = source.onward(self.rows.start as usize + y);
                for (i, word) in row.as_chunks_mut().0.iter_mut().enumerate() {
                    let (first, weights) = across.of(i / pixel_words);
                    let size = bits.word.bytes();
                    let words = &source[(first * pixel_words + i % pixel_words) * size..];
                    *word = sums::of_words(words, pixel_words * size, bits, weights).to_le_bytes();
                }
            });
        Ok(HostPlane::new(bytes, pitch))
    }
}
