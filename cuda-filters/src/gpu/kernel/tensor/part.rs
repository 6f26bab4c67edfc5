//! One part of a pass, cut into patches.

use super::across::Across;
use super::budget::Budget;
use super::down::Down;
use super::half_weights::HalfWeights;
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
    /// `None` if a strip or a band spans too much, or the part needs a ring that the budget lacks.
    pub fn new(
        source: &'a PartWeights<'a>,
        frame: &FrameDesc,
        groups: [u32; 2],
        budget: Budget,
    ) -> Option<Self> {
        let output = &source.part.output;
        let precision = source.precision;
        let mut inputs = cut_inputs(source, frame, groups, budget)?;
        if !budget.has_ring && !budget.suits_direct(source, &inputs, groups) {
            return None;
        }

        let size = [groups[0] * SIDE, groups[1] * source.band_rows()];
        let [width, height] = turned(size, source.swap);
        // A row may have no more chunks than the block has threads to store them.
        if width * output.pixel_bytes > budget.warps * WARP * CHUNK {
            return None;
        }
        let pitch = conflict_free_pitch(width * output.pixel_bytes, output.pixel_bytes);
        let plane_bytes = height.next_multiple_of(SIDE) * pitch;
        let patch_bytes = plane_bytes * output.planes().len() as u32;
        Some(Self {
            source,
            groups,
            budget,
            patch: Patch {
                width,
                height,
                pitch,
                plane_bytes,
            },
            shared_bytes: budget.place_in_shared_memory(&mut inputs, groups[0], patch_bytes),
            registers: budget.place_in_registers(&mut inputs, groups, precision.is_centred),
            inputs,
        })
    }

    pub fn shape(&self) -> PartShape {
        PartShape {
            layout: centred::layout(self.source.part),
            strips: self.groups[0],
            bands: self.groups[1],
            band_rows: self.source.band_rows(),
            patch: self.patch,
            inputs: padded(self.inputs.iter().map(|input| input.shape)),
        }
    }

    /// The columns and rows of patches.
    pub fn patch_counts(&self) -> [u32; 2] {
        self.source.patch_counts(self.groups)
    }
}

/// A part's inputs, with no place in shared memory yet. `None` if a strip or a band spans too much.
fn cut_inputs<'a>(
    source: &'a PartWeights<'a>,
    frame: &FrameDesc,
    groups: [u32; 2],
    budget: Budget,
) -> Option<Vec<TiledInput<'a>>> {
    let precision = source.precision;
    let input = |(layout, weights): (&'a Layout, &[HalfWeights; 2])| {
        let row_bytes = frame.planes().nth(layout.channels[0].plane)?.row_bytes as u32;
        let across = Across::new(&weights[0], groups[0], layout.pixel_bytes, row_bytes);
        let down = Down::new(&weights[1], groups[1], source.is_flipped, budget.has_ring);
        let shape_of = |d: usize, slices, most_pieces| WeightsShape {
            slices,
            pieces: weights[d].pieces(most_pieces),
            are_held: 0,
        };
        let shape = InputShape {
            across: shape_of(0, across.slices, precision.across),
            down: shape_of(1, down.most_slices, precision.down),
            slabs: Slabs {
                pitch: across.pitch,
                ..Slabs::default()
            },
            ring_at: 0,
            ring_places: down.ring.as_ref().map_or(0, |ring| ring.places),
            between_pieces: precision.between,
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
    source
        .part
        .inputs
        .iter()
        .zip(&source.weights)
        .map(input)
        .collect()
}
