//! Lays out each input's weights and its room in the scratch, and cuts its first step into tiles.

use std::ops::Range;

use crate::gpu::kernel::abi::pixels::{RUN, WARP};
use crate::gpu::kernel::abi::tiled::InputSetup;
use crate::gpu::kernel::abi::two_step::{GROUP, THREADS, Tile};
use crate::gpu::kernel::turned;
use crate::plan::{Axis, Layout, Weights};

/// The most terms that a thread should sum, in the first step and in the second.
const TAPS_EACH: u32 = 32;
const LINES_EACH: u32 = 8;

/// What the shape and the parameters say of an input.
pub struct AddedInput {
    pub shrinking_team: u32,
    pub finishing_team: u32,
    pub setup: InputSetup,
}

#[derive(Default)]
pub struct Tables {
    first_axis: usize,
    pub tiles: Vec<Tile>,
    pub groups: Vec<[u32; 2]>,
    pub weights: Vec<f32>,
    pub scratch_floats: u32,
}

impl Tables {
    pub fn new(first_axis: usize) -> Self {
        Self {
            first_axis,
            ..Self::default()
        }
    }

    /// Adds an input whose rows have `row_bytes`. `None` if the scratch outgrows a `u32`.
    pub fn add(
        &mut self,
        [part, input]: [u32; 2],
        layout: &Layout,
        row_bytes: u32,
        axes: &[Axis; 2],
    ) -> Option<AddedInput> {
        let is_down = self.first_axis == 1;
        let [shrunk, other] = turned(axes.each_ref(), is_down);
        let shrunk_weights = Weights::new(shrunk);
        let other_weights = Weights::new(other);
        let mut lines = other_weights.reads(other.picture.clone());
        lines.start -= lines.start % RUN;
        if is_down {
            // Whole runs are read faster.
            lines.end = lines
                .end
                .next_multiple_of(RUN)
                .min(row_bytes / layout.pixel_bytes);
        }

        let first_float = self.scratch_floats;
        let pitch = lines.len() as u32;
        let floats_each = pitch * layout.channels.len() as u32;
        let floats = floats_each.checked_mul(shrunk.picture.len() as u32)?;
        self.scratch_floats = first_float.checked_add(floats)?;
        let place = |output: u32| {
            let shown =
                output.clamp(shrunk.picture.start, shrunk.picture.end) - shrunk.picture.start;
            first_float + shown * floats_each
        };
        let shrunk_entries = self.groups.len() as u32;
        self.groups
            .extend((0..shrunk.count).map(|output| [place(output), pitch]));
        let other_entries = self.groups.len() as u32;
        self.add_line_weights(&other_weights, other.count, lines.start);

        let groups =
            Vec::from_iter(
                pieces(shrunk.picture.clone(), GROUP as u32).map(|outputs| Tile {
                    part,
                    input,
                    scratch: place(outputs.start),
                    scratch_pitch: pitch,
                    ..self.add_group_weights(&shrunk_weights, outputs)
                }),
            );
        let most_taps = groups.iter().map(|group| group.taps).fold(0, u32::max);
        let shrinking_team = team(most_taps, TAPS_EACH, THREADS);
        for group in groups {
            let own_lines = pieces(lines.clone(), THREADS / shrinking_team * RUN);
            self.tiles.extend(own_lines.map(|own| Tile {
                first_line: own.start,
                lines: own.len() as u32,
                scratch: group.scratch + own.start - lines.start,
                ..group
            }));
        }
        Some(AddedInput {
            shrinking_team,
            finishing_team: team(other_weights.most_taps() as u32, LINES_EACH, WARP),
            setup: InputSetup {
                first_group: turned([shrunk_entries, other_entries], is_down),
                ..InputSetup::default()
            },
        })
    }

    /// Adds the second step's weights for `count` outputs. The scratch starts at `first_line`.
    fn add_line_weights(&mut self, weights: &Weights, count: u32, first_line: u32) {
        for output in 0..count as usize {
            let (first, values) = weights.row(output);
            self.groups
                .push([first.saturating_sub(first_line), self.weights.len() as u32]);
            self.weights
                .extend(values.iter().map(|&weight| weight as f32));
        }
        self.groups.push([0, self.weights.len() as u32]);
    }

    /// Adds the first step's weights for a group of outputs, and says where they are.
    fn add_group_weights(&mut self, weights: &Weights, outputs: Range<u32>) -> Tile {
        let taps = weights.reads(outputs.clone());
        let start = self.weights.len().next_multiple_of(GROUP);
        self.weights.resize(start + taps.len() * GROUP, 0.0);
        for (i, output) in outputs.clone().enumerate() {
            let (first, values) = weights.row(output as usize);
            for (&weight, tap) in values.iter().zip((first - taps.start) as usize..) {
                self.weights[start + tap * GROUP + i] = weight as f32;
            }
        }
        Tile {
            first_tap: taps.start,
            taps: taps.len() as u32,
            weights: (start / GROUP) as u32,
            outputs: outputs.len() as u32,
            ..Tile::default()
        }
    }
}

/// How many threads share a sum of so many terms, so that none has more than `each` if that can be.
fn team(terms: u32, each: u32, most: u32) -> u32 {
    terms.div_ceil(each).next_power_of_two().min(most)
}

/// Cuts a range into pieces of `length`, and what is left.
fn pieces(whole: Range<u32>, length: u32) -> impl Iterator<Item = Range<u32>> {
    let starts = whole.clone().step_by(length as usize);
    starts.map(move |start| start..whole.end.min(start + length))
}
