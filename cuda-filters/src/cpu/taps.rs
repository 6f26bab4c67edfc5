//! An axis's weights in single precision.

use std::ops::Range;

use crate::plan::{Axis, Weights};

/// For each output sample, the weights of a run of source samples. Padding has none.
pub(super) struct Taps {
    runs: Vec<Run>,
    values: Vec<f32>,
}

#[derive(Clone, Copy)]
struct Run {
    first: u32,
    start: u32,
    end: u32,
}

impl Taps {
    pub fn new(axis: &Axis) -> Self {
        let (weights, mut values) = (Weights::new(axis), Vec::new());
        let run = |i| {
            let ((first, row), start) = (weights.row(i), values.len() as u32);
            values.extend(row.iter().map(|&weight| weight as f32));
            let end = values.len() as u32;
            Run { first, start, end }
        };
        let runs = (0..axis.count as usize).map(run).collect();
        Self { runs, values }
    }

    /// The taps that copy `count` samples.
    pub fn identity(count: u32) -> Self {
        let (start, end) = (0, 1);
        Self {
            runs: (0..count).map(|first| Run { first, start, end }).collect(),
            values: vec![1.0],
        }
    }

    /// Whether `outputs` are source samples as they stand, and in their order.
    pub fn copies(&self, outputs: Range<usize>) -> bool {
        let runs = &self.runs[outputs];
        let mut places = runs.iter().zip(runs[0].first..);
        places.all(|(run, first)| run.first == first && run.end - run.start == 1)
    }

    /// How many output samples there are.
    pub fn count(&self) -> usize {
        self.runs.len()
    }

    /// Output sample `i`'s first source sample, and the weights from there on.
    #[inline(always)]
    pub fn of(&self, i: usize) -> (usize, &[f32]) {
        let Run { first, start, end } = self.runs[i];
        (first as usize, &self.values[start as usize..end as usize])
    }

    /// The source samples that `outputs` are made from. None of them is padding.
    #[inline(always)]
    pub fn reach(&self, outputs: Range<usize>) -> Range<usize> {
        let (mut low, mut high) = (u32::MAX, 0);
        for run in &self.runs[outputs] {
            (low, high) = (
                low.min(run.first),
                high.max(run.first + run.end - run.start),
            );
        }
        low as usize..high as usize
    }
}
