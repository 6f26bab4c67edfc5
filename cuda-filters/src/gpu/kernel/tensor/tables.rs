//! Lays weights out as the fragments that a warp holds: see `kernels/common/fragment.cuh`.

use std::collections::HashMap;

use half::f16;

use super::groups::GroupStart;
use super::half_weights::HalfWeights;
use super::part::TiledPart;
use super::part_weights::PartWeights;
use crate::gpu::kernel::abi::padded;
use crate::gpu::kernel::abi::pixels::{SIDE, WARP};
use crate::gpu::kernel::abi::tensor::WeightsShape;
use crate::gpu::kernel::abi::tiled::{self, InputSetup};
use crate::gpu::kernel::{centred, turned};

/// The f16s that a lane holds of one matrix.
const LANE_VALUES: usize = 8;
const MATRIX_VALUES: usize = LANE_VALUES * WARP as usize;

/// How the kernel uses an axis's matrices, whose rows are outputs and whose columns are sources.
#[derive(Clone, Copy)]
struct Role {
    is_left_operand: bool,
    /// Whether the axis runs along the output's rows, where a lane's four results must be a run.
    makes_runs: bool,
    /// Whether a lane brings a run of source samples.
    reads_runs: bool,
}

/// Where a strip or a band starts to read in shared memory, and where its weights start.
pub type Entry = [u32; 2];

/// The kernel's tables of strips and weights.
#[derive(Default)]
pub struct Tables {
    pub strips: Vec<Entry>,
    pub weights: Vec<f16>,
}

impl Tables {
    /// Adds a part's weights, and gives its parameters and the entries of each input's bands. A tile
    /// that starts early asks L2 for its first `prefetched_bytes`.
    pub fn add_part(
        &mut self,
        tiled: &TiledPart,
        prefetched_bytes: u32,
    ) -> (tiled::Part, Vec<Vec<Entry>>) {
        let PartWeights {
            part,
            swap,
            picture,
            canvas,
            ..
        } = *tiled.source;
        let across = Role {
            is_left_operand: true,
            makes_runs: !swap,
            reads_runs: true,
        };
        let down = Role {
            is_left_operand: !swap,
            makes_runs: swap,
            reads_runs: false,
        };
        let prefetched_each = prefetched_bytes / tiled.inputs.len().max(1) as u32;
        let inputs = tiled.inputs.iter().zip(&tiled.source.weights);
        let (setups, bands): (Vec<_>, _) = inputs
            .map(|(input, weights)| {
                let setup = InputSetup {
                    first_group: [self.strips.len() as u32, 0],
                    row_bytes: input.row_bytes,
                    prefetched_rows: prefetched_each / input.staged_bytes(1),
                };
                let strips = self.add(
                    &weights[0],
                    &input.across.starts,
                    input.shape.across,
                    across,
                );
                self.strips.extend(strips);
                (
                    setup,
                    self.add(&weights[1], &input.down.starts, input.shape.down, down),
                )
            })
            .unzip();
        let params = tiled::Part {
            color: centred::color(part),
            picture,
            canvas: turned(canvas, swap),
            inputs: padded(setups),
        };
        (params, bands)
    }

    /// Adds the weights of an axis's strips or bands, and gives their entries.
    /// Equal ones share their weights. At a simple ratio there are then so few that they stay in L1.
    fn add(
        &mut self,
        weights: &HalfWeights,
        starts: &[GroupStart],
        shape: WeightsShape,
        role: Role,
    ) -> Vec<Entry> {
        let mut entries = Vec::with_capacity(starts.len());
        let mut known = HashMap::new();
        for (group_start, group) in starts.iter().zip(0..) {
            let rows: [_; SIDE as usize] = std::array::from_fn(|i| {
                let (first, identity, values) = weights.row(group, i as u32);
                (
                    if values.is_empty() {
                        0
                    } else {
                        (first.cast_signed() - group_start.first_sample).cast_unsigned()
                    },
                    identity,
                    values,
                )
            });
            let key = rows.map(|(first, identity, _)| (first, identity as u32));
            let start = *known.entry(key).or_insert_with(|| {
                let start = self.weights.len();
                let pieces = shape.pieces as usize;
                self.weights.resize(
                    start + shape.slices as usize * pieces * MATRIX_VALUES,
                    f16::ZERO,
                );
                for ((first, _, values), output) in rows.into_iter().zip(0..) {
                    for (split, sample) in values.iter().zip(first..) {
                        let at = start
                            + (sample / SIDE) as usize * pieces * MATRIX_VALUES
                            + role.place(output, sample % SIDE);
                        for (matrix, &value) in split[..pieces].iter().enumerate() {
                            self.weights[at + matrix * MATRIX_VALUES] = value;
                        }
                    }
                }
                (start / LANE_VALUES) as u32
            });
            entries.push([group_start.in_shared, start]);
        }
        entries
    }
}

impl Role {
    /// Where in a matrix's fragment the weight from `sample` to `output` goes.
    fn place(self, output: u32, sample: u32) -> usize {
        // A lane has the indices 2t, 2t + 1, 2t + 8 and 2t + 9: these stand for 4t to 4t + 3.
        let index = |i: u32, in_runs: bool| {
            if in_runs {
                i / 4 * 2 + i % 2 + i / 2 % 2 * 8
            } else {
                i
            }
        };
        let (row, column) = (
            index(output, self.makes_runs),
            index(sample, self.reads_runs),
        );
        let lane = row % 8 * 4 + column % 8 / 2;
        let pair = if self.is_left_operand {
            row / 8 + column / 8 * 2
        } else {
            row / 8 * 2 + column / 8
        };
        lane as usize * LANE_VALUES + (pair * 2 + column % 2) as usize
    }
}
