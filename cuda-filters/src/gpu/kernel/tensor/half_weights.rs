//! An axis's weights as f16, and how far that moves them.

use std::collections::HashMap;
use std::ops::Range;

use half::f16;

use crate::gpu::kernel::abi::pixels::SIDE;
use crate::plan::{Axis, Weights};

/// A weight as an f16, and what that leaves of it.
pub type Split = [f16; 2];

pub struct HalfWeights {
    /// For each output sample, its first source sample and which of `distinct` it uses.
    rows: Vec<(u32, usize)>,
    /// The first is empty, for padding.
    distinct: Vec<Vec<Split>>,
    /// The output samples in a strip or a band.
    pub group_size: u32,
    /// The most that a row's absolute weights sum to.
    pub gain: f64,
    /// The most that a row's absolute rounding errors sum to.
    pub error: f64,
    /// The most that a rounded row's sum is away from one.
    pub drift: f64,
    /// The most source samples in an output sample.
    pub taps: usize,
}

impl HalfWeights {
    pub fn new(axis: &Axis) -> Self {
        let exact = Weights::new(axis);
        let mut made = Self {
            rows: Vec::with_capacity(axis.count as usize),
            distinct: vec![Vec::new()],
            group_size: SIDE,
            gain: 1.0,
            error: 0.0,
            drift: 0.0,
            taps: exact.most_taps(),
        };
        // Rows with equal weights share them, so their address tells them apart.
        let mut known = HashMap::new();
        for i in 0..axis.count as usize {
            let (first, weights) = exact.row(i);
            let index = if weights.is_empty() {
                0
            } else {
                *known
                    .entry(weights.as_ptr())
                    .or_insert_with(|| made.add(weights))
            };
            made.rows.push((first, index));
        }
        made
    }

    /// Rounds from the largest weight down and carries the error, so that the sum stays one.
    fn add(&mut self, weights: &[f64]) -> usize {
        let mut by_size: Vec<usize> = (0..weights.len()).collect();
        by_size.sort_unstable_by(|&a, &b| weights[b].abs().total_cmp(&weights[a].abs()));
        let mut rounded = vec![Split::default(); weights.len()];
        let mut carry = 0.0;
        let mut gain = 0.0;
        let mut error = 0.0;
        for tap in by_size {
            let high = f16::from_f32((weights[tap] + carry) as f32);
            let rest = weights[tap] - f64::from(high.to_f32());
            rounded[tap] = [high, f16::from_f32(rest as f32)];
            (carry, gain, error) = (carry + rest, gain + weights[tap].abs(), error + rest.abs());
        }
        self.gain = self.gain.max(gain);
        self.error = self.error.max(error);
        self.drift = self.drift.max(carry.abs());
        self.distinct.push(rounded);
        self.distinct.len() - 1
    }

    /// Whether every output sample is one source sample.
    pub fn only_picks(&self) -> bool {
        self.taps <= 1
    }

    /// The f16s that each weight takes, if a sum of `most` is good enough. Exact weights take one.
    pub fn pieces(&self, most: u32) -> u32 {
        let mut splits = self.distinct.iter().flatten();
        if splits.all(|&[_, low]| low == f16::ZERO) {
            1
        } else {
            most
        }
    }

    /// The strips or bands that cover the axis.
    pub fn group_count(&self) -> u32 {
        (self.rows.len() as u32).div_ceil(self.group_size)
    }

    /// For output sample `i` of a strip or a band: its first source sample, the index of its weights,
    /// and those weights. Samples with the same index have equal weights. Padding has none, nor have
    /// samples past the end of the group or of the axis.
    pub fn row(&self, group: u32, i: u32) -> (u32, usize, &[Split]) {
        let row = self.rows.get((group * self.group_size + i) as usize);
        let row = row.filter(|_| i < self.group_size);
        let (first, index) = row.copied().unwrap_or_default();
        (first, index, &self.distinct[index])
    }

    /// The source samples that a strip or a band reads, if any.
    pub fn reads(&self, group: u32) -> Option<Range<u32>> {
        let rows = (0..self.group_size).map(|i| self.row(group, i));
        let reads = rows
            .filter(|(.., weights)| !weights.is_empty())
            .map(|(first, _, weights)| first..first + weights.len() as u32);
        reads.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
    }
}
