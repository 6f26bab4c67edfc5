//! One part of a pass, cut into patches.

use super::across::Across;
use super::budget::Budget;
use super::down::Down;
use super::input::TiledInput;
use super::part_weights::{MAX_SLICES, PartWeights};
use crate::FrameDesc;
use crate::gpu::kernel::abi::padded;
use crate::gpu::kernel::abi::pixels::{CHUNK, SIDE, WARP};
use crate::gpu::kernel::abi::tensor::{InputShape, PartShape, Patch, Slabs, WeightsShape};
use crate::gpu::kernel::{centred, conflict_free_pitch, turned};
use crate::plan::Layout;

pub struct TiledPart<'a> {
    pub source: &'a PartWeights<'a>,
    /// The strips and bands in a patch.
    pub groups: [u32; 2],
    pub budget: Budget,
    pub inputs: Vec<TiledInput<'a>>,
    patch: Patch,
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
        budget: Budget,
    ) -> Option<Self> {
        let (output, precision) = (&source.part.output, source.precision);
        let input = |(layout, [across, down]): (&'a Layout, &[_; 2])| {
            let row_bytes = frame.planes().nth(layout.channels[0].plane)?.row_bytes as u32;
            let across = Across::new(across, groups[0], layout.pixel_bytes, row_bytes);
            let down = Down::new(down, groups[1], source.is_flipped);
            let weights = |slices, pieces| WeightsShape {
                slices,
                pieces,
                are_held: 0,
            };
            let shape = InputShape {
                across: weights(across.slices, precision.across),
                down: weights(down.most_slices, precision.down),
                slabs: Slabs {
                    pitch: across.pitch,
                    ..Slabs::default()
                },
                ring_at: 0,
                ring_slices: down.ring_slices,
                ring_pieces: precision.ring,
                is_centred: precision.is_centred.into(),
            };
            // A row may have no more chunks than the block has threads to stage them.
            let fits = across.slices.max(down.most_slices) <= MAX_SLICES
                && across.pitch <= budget.warps * WARP * CHUNK;
            fits.then_some(TiledInput {
                layout,
                row_bytes,
                across,
                down,
                shape,
            })
        };
        let inputs = source.part.inputs.iter().zip(&source.weights).map(input);
        let mut inputs: Vec<_> = inputs.collect::<Option<_>>()?;

        let [width, height] = turned(groups, source.swap).map(|groups| groups * SIDE);
        let pitch = conflict_free_pitch(width * output.pixel_bytes, output.pixel_bytes);
        let patch_bytes = height * pitch * output.planes().len() as u32;
        Some(Self {
            source,
            groups,
            budget,
            patch: Patch {
                width,
                height,
                pitch,
            },
            shared_bytes: budget.place_in_shared_memory(&mut inputs, groups[0], patch_bytes),
            registers: budget.place_in_registers(&mut inputs, groups[0], precision.is_centred),
            inputs,
        })
    }

    pub fn shape(&self) -> PartShape {
        PartShape {
            layout: centred::layout(self.source.part),
            strips: self.groups[0],
            bands: self.groups[1],
            patch: self.patch,
            inputs: padded(self.inputs.iter().map(|input| input.shape)),
        }
    }

    /// The columns and rows of patches.
    pub fn patch_counts(&self) -> [u32; 2] {
        [0, 1].map(|d| self.source.canvas[d].div_ceil(self.groups[d] * SIDE))
    }
}
