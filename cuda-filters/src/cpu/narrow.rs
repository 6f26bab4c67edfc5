//! Resampling along the rows first, for a picture that gets much narrower and much taller.
//! The usual order would make something as wide as the source and as tall as the output.

use rayon::prelude::*;

use super::rows::Rows;
use super::sums;
use super::taps::Taps;
use super::word::Bits;
use crate::plan::Axis;
use crate::{Error, Result};

/// A plane with the source's rows and the output's columns, in `f32` words.
pub(super) struct Narrowed {
    across: Taps,
    bits: Bits,
    pixel_words: usize,
    /// The source row that is this plane's first.
    first_row: usize,
    words: Vec<[u8; 4]>,
}

impl Narrowed {
    /// Whether the usual order's intermediate picture would outweigh both ends.
    pub fn is_needed([x, y]: &[Axis; 2]) -> bool {
        let (source, output) = (
            x.window.len() * y.window.len(),
            x.picture.len() * y.picture.len(),
        );
        x.window.len() * y.picture.len() / 4 > source + output
    }

    pub fn new([x, y]: &[Axis; 2], bits: Bits, pixel_words: usize) -> Result<Self> {
        let length = y.window.len() * x.count as usize * pixel_words;
        Ok(Self {
            across: Taps::new(x),
            bits,
            pixel_words,
            first_row: y.window.start as usize,
            words: bytemuck::try_zeroed_vec(length).map_err(|()| Error::HostMemory(4 * length))?,
        })
    }

    pub fn fill(&mut self, source: Rows<'_>) {
        let (across, bits, pixel_words) = (&self.across, self.bits, self.pixel_words);
        let rows = self.words.par_chunks_mut(across.count() * pixel_words);
        rows.enumerate().for_each(|(y, row)| {
            let source = source.onward(self.first_row + y);
            for (i, word) in row.iter_mut().enumerate() {
                let (first, weights) = across.of(i / pixel_words);
                let size = bits.word.bytes();
                let words = &source[(first * pixel_words + i % pixel_words) * size..];
                *word = sums::of_words(words, pixel_words * size, bits, weights).to_le_bytes();
            }
        });
    }

    pub fn rows(&self) -> Rows<'_> {
        let pitch = 4 * self.across.count() * self.pixel_words;
        Rows::new(self.words.as_flattened(), pitch)
    }
}
