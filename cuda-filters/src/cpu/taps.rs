//! An axis's weights in single precision.

use std::ops::Range;

use crate::plan::{Axis, Weights};

/// For each output sample, the weights of a run of source samples. Padding has none.
pub(super) struct Taps {
    entries: Vec<Entry>,
    values: Vec<f32>,
}

#[derive(Clone, Copy)]
struct Entry {
    first: u32,
    start: u32,
    end: u32,
}

impl Taps {
    pub fn new(axis: &Axis) -> Self {
        let weights = Weights::new(axis);
        let mut values = Vec::new();
        let entry = |i| {
            let (first, row) = weights.row(i);
            let start = values.len() as u32;
            values.extend(row.iter().map(|&weight| weight as f32));
            let end = values.len() as u32;
            Entry { first, start, end }
        };
        let entries = (0..axis.count as usize).map(entry).collect();
        Self { entries, values }
    }

    /// The taps that copy `count` samples.
    pub fn identity(count: u32) -> Self {
        let (start, end) = (0, 1);
        Self {
            entries: (0..count)
                .map(|first| Entry { first, start, end })
                .collect(),
            values: vec![1.0],
        }
    }

    /// Whether `outputs` are source samples as they stand, and in their order.
    pub fn copies(&self, outputs: Range<usize>) -> bool {
        let entries = &self.entries[outputs];
        let mut places = entries.iter().zip(entries[0].first..);
        places.all(|(entry, first)| entry.first == first && entry.end - entry.start == 1)
    }

    /// How many output samples there are.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// Output sample `i`'s first source sample, and the weights from there on.
    #[inline(always)]
    pub fn of(&self, i: usize) -> (usize, &[f32]) {
        let Entry { first, start, end } = self.entries[i];
        (first as usize, &self.values[start as usize..end as usize])
    }

    /// The same for each of `outputs`.
    #[inline(always)]
    pub fn of_each(&self, outputs: Range<usize>) -> impl Iterator<Item = (usize, &[f32])> {
        let values = &self.values[..];
        let entries = self.entries[outputs].iter();
        entries.map(move |entry| {
            (
                entry.first as usize,
                &values[entry.start as usize..entry.end as usize],
            )
        })
    }

    /// The source samples that `outputs` are made from. None of them is padding.
    #[inline(always)]
    pub fn reach(&self, outputs: Range<usize>) -> Range<usize> {
        let (mut low, mut high) = (u32::MAX, 0);
        for entry in &self.entries[outputs] {
            (low, high) = (
                low.min(entry.first),
                high.max(entry.first + entry.end - entry.start),
            );
        }
        low as usize..high as usize
    }
}
