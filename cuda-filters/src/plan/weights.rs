//! The weights of one axis: a banded matrix from source samples to output samples.
//! Edges, siting, crop and flips are all in here, so the loops that apply it have no special cases.

use std::ops::{Range, RangeInclusive};

use super::Axis;
use crate::Interpolation;

/// For each output sample, the weights of a run of source samples inside the axis's window.
/// They sum to one. A padding sample has none.
#[derive(Clone, Debug)]
pub(crate) struct Weights {
    rows: Vec<Row>,
    values: Vec<f64>,
}

/// Rows with equal weights share them: at a simple ratio, only a few differ.
#[derive(Clone, Copy, Debug, Default)]
struct Row {
    first: u32,
    start: usize,
    taps: usize,
}

impl Weights {
    pub fn new(axis: &Axis) -> Self {
        let mut weights = Self {
            rows: vec![Row::default(); axis.count as usize],
            values: Vec::new(),
        };
        if axis.resampler.interpolation == Interpolation::Nearest {
            weights.values.push(1.0);
            for i in axis.picture.clone() {
                weights.rows[i as usize] = Row {
                    first: axis.nearest(i),
                    start: 0,
                    taps: 1,
                };
            }
            return weights;
        }
        let reach = axis.resampler.reach(axis.ratio());
        let mut by_phase = std::collections::HashMap::new();
        for i in axis.picture.clone() {
            let (under, past) = axis.centre(i);
            let taps = under + (past - reach).ceil() as i64..=under + (past + reach).floor() as i64;
            let is_interior = i64::from(axis.window.start) <= *taps.start()
                && *taps.end() < i64::from(axis.window.end);
            let mut make = || weights.push(axis, taps.clone(), |tap| (tap - under) as f64 - past);
            weights.rows[i as usize] = if is_interior {
                let (row, its_under) = *by_phase
                    .entry(past.to_bits())
                    .or_insert_with(|| (make(), under));
                Row {
                    first: (i64::from(row.first) + under - its_under) as u32,
                    ..row
                }
            } else {
                make()
            };
        }
        weights
    }

    /// Weighs `taps`, folds them into the window, and stores them without the zeros at either end.
    fn push(
        &mut self,
        axis: &Axis,
        taps: RangeInclusive<i64>,
        distance: impl Fn(i64) -> f64,
    ) -> Row {
        let kept = || {
            taps.clone()
                .filter_map(|tap| Some((tap, axis.sample_for(tap)?)))
        };
        let (low, high) = kept().fold((u32::MAX, 0), |(low, high), (_, sample)| {
            (low.min(sample), high.max(sample))
        });
        let mut folded = vec![0.0; (high - low + 1) as usize];
        let ratio = axis.ratio();
        for (tap, sample) in kept() {
            folded[(sample - low) as usize] += axis.resampler.weight(ratio, distance(tap));
        }
        let total: f64 = folded.iter().sum();
        let leading = folded.iter().take_while(|&&weight| weight == 0.0).count();
        let trailing = folded
            .iter()
            .rev()
            .take_while(|&&weight| weight == 0.0)
            .count();
        let kept = &folded[leading..folded.len() - trailing];
        let row = Row {
            first: low + leading as u32,
            start: self.values.len(),
            taps: kept.len(),
        };
        self.values.extend(kept.iter().map(|weight| weight / total));
        row
    }

    /// Output sample `i`'s first source sample, and the weights from there on.
    pub fn row(&self, i: usize) -> (u32, &[f64]) {
        let Row { first, start, taps } = self.rows[i];
        (first, &self.values[start..start + taps])
    }

    /// The source samples from the first to the last that these output samples are made from.
    pub fn reads(&self, outputs: Range<u32>) -> Range<u32> {
        let rows = outputs
            .map(|i| self.rows[i as usize])
            .filter(|row| row.taps > 0);
        let reads = rows.map(|row| row.first..row.first + row.taps as u32);
        reads
            .reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
            .unwrap_or_default()
    }

    /// The most source samples that one output sample is made from.
    pub fn most_taps(&self) -> usize {
        self.rows.iter().map(|row| row.taps).max().unwrap_or(0)
    }
}
