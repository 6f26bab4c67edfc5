//! One part of a pass: its weights, its tiles, and its use of shared memory.

use bytemuck::{Pod, Zeroable};

use super::cuts::Cuts;
use super::half_weights::{HalfWeights, SIDE};
use super::precision::Precision;
use super::tables::{Role, Tables};
use crate::FrameDesc;
use crate::gpu::kernel::abi::{
    self, CHUNK, MAX_INPUTS, PartLayout, Picture, Region, Sweep, WARP, padded,
};
use crate::gpu::kernel::{conflict_free_pitch, turned};
use crate::plan::{Geometry, Grid, Layout, Part};

/// The kernel unrolls its steps, and past so many it would take long to compile.
const MAX_STEPS: u32 = 64;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct PartShape {
    layout: PartLayout,
    groups: [u32; 2],
    steps: [[u32; 2]; MAX_INPUTS],
    output_pitch: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Tile {
    inputs: [Region; MAX_INPUTS],
    output: Region,
    part: u32,
    rounds: u32,
    first_group: [u32; 2],
}

/// What is known of a part before its tiles are chosen. Pairs are along the source's x and y.
pub struct PartWeights<'a> {
    pub part: &'a Part,
    pub swap: bool,
    /// The output samples.
    pub canvas: [u32; 2],
    picture: Picture,
    /// For each input, the source samples to an output sample.
    pub ratios: Vec<[f64; 2]>,
    pub weights: Vec<[HalfWeights; 2]>,
}

impl<'a> PartWeights<'a> {
    /// `None` if a strip or a band would span too many source samples.
    pub fn new(part: &'a Part, geometry: &Geometry) -> Option<Self> {
        let axes: Vec<_> = part
            .inputs
            .iter()
            .map(|input| part.axes(geometry, &input.grid))
            .collect();
        let ratios: Vec<_> = axes
            .iter()
            .map(|axes| axes.each_ref().map(|axis| axis.ratio()))
            .collect();
        if ratios
            .iter()
            .flatten()
            .any(|&ratio| ratio > f64::from(MAX_STEPS))
        {
            return None;
        }
        let output = part.axes(geometry, &Grid::LUMA);
        Some(Self {
            part,
            swap: geometry.swap,
            canvas: output.each_ref().map(|axis| axis.count),
            picture: Picture::new(turned(output.each_ref(), geometry.swap)),
            ratios,
            weights: axes
                .iter()
                .map(|axes| axes.each_ref().map(HalfWeights::new))
                .collect(),
        })
    }

    /// The columns and rows of tiles, with `groups` strips and bands in each.
    pub fn tile_counts(&self, groups: [u32; 2]) -> [u32; 2] {
        [0, 1].map(|d| self.canvas[d].div_ceil(groups[d] * SIDE))
    }
}

/// What all the parts of a launch share.
#[derive(Clone, Copy)]
pub struct Block {
    pub warps: u32,
    pub precision: Precision,
    /// The shared memory that slabs should take, and the most that a block can have in all.
    pub slab_bytes: u32,
    pub shared_bytes: u32,
}

/// A part cut into tiles.
pub struct TiledPart<'a> {
    source: &'a PartWeights<'a>,
    groups: [u32; 2],
    precision: Precision,
    /// For each input, across and down.
    cuts: Vec<[Cuts; 2]>,
    inputs: Vec<abi::Input>,
    output_pitch: u32,
    pub shared_bytes: u32,
}

impl<'a> TiledPart<'a> {
    /// `None` if the tiles do not fit the block.
    pub fn new(
        source: &'a PartWeights<'a>,
        frame: &FrameDesc,
        groups: [u32; 2],
        block: Block,
    ) -> Option<Self> {
        let output = &source.part.output;
        let output_row_bytes = turned(groups, source.swap)[0] * SIDE * output.pixel_bytes;
        let mut tiled = Self {
            source,
            groups,
            precision: block.precision,
            cuts: Vec::new(),
            inputs: Vec::new(),
            output_pitch: conflict_free_pitch(output_row_bytes, output.pixel_bytes),
            shared_bytes: 0,
        };
        for (layout, [across, down]) in source.part.inputs.iter().zip(&source.weights) {
            let row_bytes = frame.planes().nth(layout.channels[0].plane)?.row_bytes as u32;
            let cuts = [
                Cuts::across(across, groups[0], layout.pixel_bytes, row_bytes),
                Cuts::down(down, groups[1]),
            ];
            if cuts.iter().any(|cuts| cuts.steps > MAX_STEPS) {
                return None;
            }
            tiled.inputs.push(abi::Input {
                pitch: conflict_free_pitch(
                    cuts[0].most_touched(layout.pixel_bytes),
                    layout.pixel_bytes,
                ),
                sweep: Sweep::new(cuts[0].most_staged(), block.warps * WARP)?,
                ..abi::Input::default()
            });
            tiled.cuts.push(cuts);
        }
        // The fewest rounds whose slabs are small enough, or failing that, one block a round.
        let most_rounds = tiled
            .cuts
            .iter()
            .map(|[_, down]| down.most_blocks())
            .fold(1, u32::max);
        for rounds in 1..=most_rounds {
            if tiled.lay_out(rounds) <= block.slab_bytes && tiled.shared_bytes <= block.shared_bytes
            {
                break;
            }
        }
        (tiled.shared_bytes <= block.shared_bytes).then_some(tiled)
    }

    /// Places the slabs, and after them the filtered rows. Returns the bytes that the slabs take.
    fn lay_out(&mut self, rounds: u32) -> u32 {
        let (part, matrices_each) = (
            self.source.part,
            if self.precision == Precision::Split {
                2
            } else {
                1
            },
        );
        let planes = |layout: &Layout| layout.planes().len() as u32;
        let mut used = 0;
        for ((input, layout), [_, down]) in self.inputs.iter_mut().zip(&part.inputs).zip(&self.cuts)
        {
            input.slab_blocks = down.most_blocks().div_ceil(rounds);
            let slab_bytes = input.slab_blocks * SIDE * input.pitch * planes(layout);
            input.slab_at = [used, used + slab_bytes];
            used += slab_bytes * rounds.min(2);
        }
        let slab_bytes = used;
        used = used.max(
            turned(self.groups, self.source.swap)[1]
                * SIDE
                * self.output_pitch
                * planes(&part.output),
        );
        for ((input, layout), [_, down]) in self.inputs.iter_mut().zip(&part.inputs).zip(&self.cuts)
        {
            input.filtered_at = used;
            used += down.most_blocks()
                * self.groups[0]
                * layout.channels.len() as u32
                * matrices_each
                * WARP
                * CHUNK;
        }
        self.shared_bytes = used;
        slab_bytes
    }

    pub fn note(&self) -> String {
        format!(
            "[g{:?} s{:?} b{:?}] ",
            self.groups,
            self.shape().steps[..self.cuts.len()].concat(),
            self.inputs
                .iter()
                .zip(&self.cuts)
                .map(|(i, c)| (i.slab_blocks, c[1].most_blocks()))
                .collect::<Vec<_>>()
        )
        .replace(", ", ",")
    }
    pub fn shape(&self) -> PartShape {
        PartShape {
            layout: self.source.part.into(),
            groups: self.groups,
            steps: padded(
                self.cuts
                    .iter()
                    .map(|cuts| cuts.each_ref().map(|cuts| cuts.steps)),
            ),
            output_pitch: self.output_pitch,
        }
    }

    /// The part's parameters, with its weights added to `tables`.
    pub fn params(&self, tables: &mut Tables) -> abi::Part {
        let PartWeights {
            part,
            swap,
            picture,
            ..
        } = *self.source;
        let roles = [
            Role {
                is_left_operand: true,
                makes_runs: !swap,
                reads_runs: true,
            },
            Role {
                is_left_operand: !swap,
                makes_runs: swap,
                reads_runs: false,
            },
        ];
        let inputs = self
            .inputs
            .iter()
            .zip(&self.cuts)
            .zip(&self.source.weights)
            .map(|((input, cuts), weights)| {
                let add = |d: usize| {
                    tables.add(
                        &weights[d],
                        &cuts[d].windows,
                        cuts[d].steps,
                        roles[d],
                        self.precision,
                    )
                };
                abi::Input {
                    first_group: [0, 1].map(add),
                    ..*input
                }
            });
        // The kernel's resampled codes are centred on zero.
        let mut color = abi::ColorStep::from(&part.color);
        for (offset, mix) in color.offset.iter_mut().zip(color.mix) {
            let channels = part.inputs.iter().flat_map(|input| &input.channels);
            let centres = channels
                .zip(mix)
                .map(|(channel, share)| f64::from(share) * f64::from(1 << (channel.depth - 1)));
            *offset = (f64::from(*offset) + centres.sum::<f64>()) as f32;
        }
        abi::Part {
            color,
            picture,
            inputs: padded(inputs),
        }
    }

    /// The tiles, each with how far down the output it starts, from 0 to 1 along the source's y.
    pub fn tiles(&self, index: u32) -> impl Iterator<Item = (f32, Tile)> {
        let [columns, rows] = self.source.tile_counts(self.groups);
        (0..rows).flat_map(move |y| {
            let depth = (y * self.groups[1] * SIDE) as f32 / self.source.canvas[1] as f32;
            (0..columns).map(move |x| (depth, self.tile(index, [x, y])))
        })
    }

    fn tile(&self, index: u32, at: [u32; 2]) -> Tile {
        let PartWeights {
            part, swap, canvas, ..
        } = *self.source;
        let first_group = [0, 1].map(|d| at[d] * self.groups[d]);
        let [corner, size] =
            [first_group, self.groups].map(|groups| turned(groups.map(|n| n * SIDE), swap));
        let output = Region::of_output(corner, size, turned(canvas, swap), part.output.pixel_bytes);
        let mut tile = Tile {
            output,
            part: index,
            first_group,
            ..Tile::zeroed()
        };
        for (([across, down], input), region) in
            self.cuts.iter().zip(&self.inputs).zip(&mut tile.inputs)
        {
            let (bytes, rows) = (&across.staged[at[0] as usize], &down.staged[at[1] as usize]);
            if !bytes.is_empty() && !rows.is_empty() {
                *region = Region {
                    first_byte: bytes.start,
                    bytes: bytes.len() as u32,
                    first_row: rows.start,
                    rows: rows.len() as u32,
                };
                tile.rounds = tile
                    .rounds
                    .max(down.blocks(at[1] as usize).div_ceil(input.slab_blocks));
            }
        }
        tile
    }
}
