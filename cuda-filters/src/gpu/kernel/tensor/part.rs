//! One part of a pass: its use of registers and shared memory, its tiles and their rounds.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::across::Across;
use super::codes;
use super::down::Down;
use super::half_weights::SIDE;
use super::input::{Input, InputShape, Round, WeightsShape};
use super::part_weights::{MAX_STEPS, PartWeights};
use super::tables::{Role, Tables};
use crate::FrameDesc;
use crate::gpu::kernel::abi::{self, CHUNK, MAX_INPUTS, PartLayout, Region, WARP, padded};
use crate::gpu::kernel::{conflict_free_pitch, turned};
use crate::plan::Layout;

/// A slab this small may as well take all of a tile's first patch, which saves it rounds.
const SMALL_SLAB_BYTES: u32 = 12 << 10;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct PartShape {
    layout: PartLayout,
    groups: [u32; 2],
    patch_size: [u32; 2],
    patch_pitch: u32,
    has_bytes: u32,
    inputs: [InputShape; MAX_INPUTS],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Tile {
    inputs: [Region; MAX_INPUTS],
    part: u32,
    first_strip: u32,
    first_round: u32,
    rounds: u32,
}

/// What all the parts of a launch share.
#[derive(Clone, Copy)]
pub struct Block {
    pub warps: u32,
    pub slabs: u32,
    /// The most that a round should stage.
    pub slab_bytes: u32,
    /// The most matrices that a warp should keep in registers.
    pub held: u32,
}

/// A part cut into patches.
pub struct TiledPart<'a> {
    source: &'a PartWeights<'a>,
    groups: [u32; 2],
    block: Block,
    inputs: Vec<Input<'a>>,
    pub shared_bytes: u32,
    /// About how many a thread needs.
    pub registers: u32,
}

impl<'a> TiledPart<'a> {
    /// `None` if a strip or a band spans too much.
    pub fn new(
        source: &'a PartWeights<'a>,
        frame: &FrameDesc,
        groups: [u32; 2],
        block: Block,
    ) -> Option<Self> {
        let input = |(layout, [across, down]): (&'a Layout, &[_; 2])| {
            let row_bytes = frame.planes().nth(layout.channels[0].plane)?.row_bytes as u32;
            let across = Across::new(across, groups[0], layout.pixel_bytes, row_bytes);
            let down = Down::new(down, groups[1], source.is_flipped);
            let shape = InputShape {
                across: WeightsShape {
                    steps: across.steps,
                    pieces: source.precision.across,
                    are_held: 0,
                },
                down: WeightsShape {
                    steps: down.steps,
                    pieces: source.precision.down,
                    are_held: 0,
                },
                pitch: across.pitch,
                ring_slots: down.ring_slots,
                ring_pieces: source.precision.ring,
                is_centred: source.precision.is_centred.into(),
                ..InputShape::default()
            };
            // A thread stages each chunk of a row.
            let fits = across.steps.max(down.steps) <= MAX_STEPS
                && across.pitch <= block.warps * WARP * CHUNK;
            fits.then_some(Input {
                layout,
                row_bytes,
                across,
                down,
                shape,
            })
        };
        let inputs = source
            .part
            .inputs
            .iter()
            .zip(&source.weights)
            .map(input)
            .collect::<Option<_>>()?;
        let mut tiled = Self {
            source,
            groups,
            block,
            inputs,
            shared_bytes: 0,
            registers: 0,
        };
        tiled.place_in_shared_memory();
        tiled.place_in_registers();
        Some(tiled)
    }

    /// The patch comes first, and after it each input's slabs and ring.
    fn place_in_shared_memory(&mut self) {
        let (block, shape) = (self.block, self.shape());
        let patch_rows = shape.patch_size[1] * self.source.part.output.planes().len() as u32;
        let mut used = (patch_rows * shape.patch_pitch).next_multiple_of(WARP * CHUNK);
        let staged_each: u32 = self
            .inputs
            .iter()
            .map(|input| input.blocks_each() * input.block_bytes())
            .sum();
        let teams = (block.warps / self.groups[0]).max(1);
        for input in &mut self.inputs {
            let least = input
                .blocks_each()
                .div_ceil(staged_each.div_ceil(block.slab_bytes));
            let fits =
                |blocks: u32, bytes: u32| (blocks * input.block_bytes() <= bytes).then_some(blocks);
            let whole_ring = fits(input.down.ring_slots, SMALL_SLAB_BYTES);
            let for_all_teams = fits(
                least.next_multiple_of(teams).min(input.down.ring_slots),
                block.slab_bytes,
            );
            let blocks = whole_ring.or(for_all_teams).unwrap_or(least);
            (input.shape.first_slab, input.shape.slab_rows) = (used, blocks * SIDE);
            used += block.slabs * blocks * input.block_bytes();
            input.shape.ring_at = used;
            let fragments =
                input.down.ring_slots * self.groups[0] * input.layout.channels.len() as u32;
            used += fragments * input.shape.ring_pieces * WARP * CHUNK;
        }
        self.shared_bytes = used;
    }

    /// A strip's weights are used in every round and a band's in one, so strips come first.
    fn place_in_registers(&mut self) {
        let own_strips = self.groups[0].div_ceil(self.block.warps);
        let mut held = 0;
        let mut hold = |weights: &mut WeightsShape, copies: u32| {
            if held + copies * weights.matrices() <= self.block.held {
                held += copies * weights.matrices();
                weights.are_held = 1;
            }
        };
        self.inputs
            .iter_mut()
            .for_each(|input| hold(&mut input.shape.across, own_strips));
        self.inputs
            .iter_mut()
            .for_each(|input| hold(&mut input.shape.down, 1));
        let channels: usize = self
            .inputs
            .iter()
            .map(|input| input.layout.channels.len())
            .sum();
        // Fitted to what the compiler takes when it is left free.
        self.registers = 36 + 16 * self.inputs.len() as u32 + 8 * channels as u32 + 4 * held;
        self.registers += 8 * u32::from(self.source.precision.is_centred);
    }

    pub fn shape(&self) -> PartShape {
        let output = &self.source.part.output;
        let patch_size = turned(self.groups, self.source.swap).map(|groups| groups * SIDE);
        PartShape {
            layout: self.source.part.into(),
            groups: self.groups,
            patch_size,
            patch_pitch: conflict_free_pitch(
                patch_size[0] * output.pixel_bytes,
                output.pixel_bytes,
            ),
            has_bytes: codes::has_bytes(output).into(),
            inputs: padded(self.inputs.iter().map(|input| input.shape)),
        }
    }

    /// The part's parameters, with its weights added to `tables`. A tile that starts early asks for
    /// its first `prefetched_bytes`.
    pub fn params(&self, tables: &mut Tables, prefetched_bytes: u32) -> abi::Part {
        let PartWeights {
            part,
            swap,
            picture,
            canvas,
            ..
        } = *self.source;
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
        let inputs = self
            .inputs
            .iter()
            .zip(&self.source.weights)
            .map(|(input, weights)| abi::Input {
                first_group: [
                    tables.add(
                        &weights[0],
                        &input.across.windows,
                        input.shape.across,
                        across,
                    ),
                    tables.add(&weights[1], &input.down.windows, input.shape.down, down),
                ],
                row_bytes: input.row_bytes,
                prefetched_rows: prefetched_bytes
                    / self.inputs.len() as u32
                    / (input.block_bytes() / SIDE),
            });
        abi::Part {
            color: (&codes::color_step(part)).into(),
            picture,
            canvas: turned(canvas, swap),
            inputs: padded(inputs),
        }
    }

    /// The columns and rows of patches.
    pub fn patch_counts(&self) -> [u32; 2] {
        [0, 1].map(|d| self.source.canvas[d].div_ceil(self.groups[d] * SIDE))
    }

    /// For each row of patches in the order of the march, the bytes that one reads and writes.
    pub fn patch_costs(&self) -> Vec<u32> {
        let [read, written] = self.source.patch_bytes(self.groups);
        let reads = |patch: usize| {
            self.inputs
                .iter()
                .any(|input| input.down.blocks[patch].is_some())
        };
        (0..self.patch_counts()[1] as usize)
            .map(|patch| written + if reads(patch) { read } else { 0 })
            .collect()
    }

    /// The row of tiles that marches through `patches`. Its rounds are added to `rounds`.
    pub fn tiles(
        &self,
        index: u32,
        patches: Range<usize>,
        rounds: &mut Vec<[Round; MAX_INPUTS]>,
    ) -> Vec<Tile> {
        let first_round = rounds.len() as u32;
        let rows = Vec::from_iter(
            self.inputs
                .iter()
                .map(|input| input.down.rows(patches.clone())),
        );
        rounds.extend(self.rounds(patches, &rows));
        let tile = |column: u32| {
            let regions = self.inputs.iter().zip(&rows).map(|(input, rows)| {
                let bytes = &input.across.staged[column as usize];
                Region {
                    first_byte: bytes.start,
                    bytes: bytes.len() as u32,
                    first_row: rows.start,
                    rows: rows.len() as u32,
                }
            });
            Tile {
                inputs: padded(regions),
                part: index,
                first_strip: column * self.groups[0],
                first_round,
                rounds: rounds.len() as u32 - first_round,
            }
        };
        (0..self.patch_counts()[0]).map(tile).collect()
    }

    /// A patch takes as many slabs as its new blocks fill, and at least one. Each slab is staged as
    /// many rounds before it is filtered as there are slabs.
    fn rounds(&self, patches: Range<usize>, rows: &[Range<u32>]) -> Vec<[Round; MAX_INPUTS]> {
        let nothing = vec![(vec![0..0; self.inputs.len()], -1); self.block.slabs as usize];
        let mut slabs = nothing.clone();
        let mut new_blocks = Vec::from_iter(
            self.inputs
                .iter()
                .map(|input| input.down.new_blocks(patches.clone())),
        );
        for patch in patches {
            let mut waiting = Vec::from_iter(new_blocks.iter_mut().flat_map(Iterator::next));
            let row = if self.source.is_flipped {
                self.patch_counts()[1] - 1 - patch as u32
            } else {
                patch as u32
            };
            let mut is_complete = false;
            while !is_complete {
                let blocks = self
                    .inputs
                    .iter()
                    .zip(&mut waiting)
                    .map(|(input, waiting)| input.take_slab(waiting))
                    .collect();
                is_complete = waiting.iter().all(Range::is_empty);
                slabs.push((
                    blocks,
                    if is_complete {
                        (row * self.groups[1]).cast_signed()
                    } else {
                        -1
                    },
                ));
            }
        }
        let ahead = slabs[nothing.len()..].iter().chain(&nothing);
        let rounds = slabs
            .iter()
            .zip(ahead)
            .map(|((filtered, first_band), (staged, _))| {
                let inputs = self.inputs.iter().enumerate();
                let mut round: [Round; MAX_INPUTS] = padded(
                    inputs.map(|(i, input)| input.round(&filtered[i], &staged[i], &rows[i])),
                );
                round[0].first_band = *first_band;
                round
            });
        rounds.collect()
    }
}
