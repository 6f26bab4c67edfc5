//! The launches for regions that only the GPU sees. The host cannot tell which source a region
//! names, so each launch has blocks for every region, and makes its own share of them.

use super::{KernelKey, SlotKernel, SlotOutput, SlotQueue};
use crate::describe::Orientation;
use crate::gpu::kernel::abi::jobs::{self as abi, BOX_FLOATS, DeviceList, FirstSlot};
use crate::gpu::kernel::abi::pixels::Frame;
use crate::gpu::kernel::{Jobs, LARGE_PARAMS_BYTES};
use crate::gpu::machine::{Launcher, Machine};
use crate::plan::SourceKind;
use crate::{Fit, Fitting, FrameDesc, Result, Slots, Turn};

/// The bit of a region's byte in device memory that transposes it.
const TRANSPOSE_BIT: u16 = 4;

/// The addresses of a list of `count` regions in device memory.
#[derive(Clone, Copy)]
pub(crate) struct RegionRows {
    pub boxes: u64,
    pub flips: Option<u64>,
    /// Whether the bytes at `flips` may also transpose their regions.
    pub has_transposes: bool,
    pub count: usize,
}

/// The regions that one kernel makes: those whose sources have one kind and one turn, and that are
/// all transposed or all not.
#[derive(Clone, Copy)]
pub(super) struct RowShare {
    kind: SourceKind,
    source_turn: Option<Turn>,
    transposes: bool,
    /// Whether it also pads the slots of the regions that name no source. One share of a call does.
    pads_strays: bool,
}

impl RowShare {
    pub fn key(self, rows: RegionRows) -> KernelKey {
        let swaps = Orientation::of(self.source_turn).swap != self.transposes;
        let has_turns = self.source_turn.is_some() || rows.has_transposes;
        KernelKey::for_slots(self.kind, swaps, has_turns)
    }
}

impl<'a, Sources: Fn(usize) -> (&'a FrameDesc, Frame)> SlotQueue<'a, Sources> {
    /// The shares for one kind of source. The first pads stray regions if `pads_strays` is set.
    pub(super) fn shares_of(
        &self,
        rows: RegionRows,
        kind: SourceKind,
        pads_strays: bool,
    ) -> impl Iterator<Item = RowShare> {
        let is_present = move |&turn: &Option<Turn>| {
            if !self.has_turned_sources {
                return turn.is_none();
            }
            let sources = self.group.clone();
            let mut sources = sources.filter_map(|index| self.source_of_kind(index, kind));
            sources.any(|(_, picture)| picture.turn == turn)
        };
        let source_turns = [None].into_iter().chain(Turn::ALL.map(Some));
        let turns = source_turns.filter(is_present).flat_map(move |turn| {
            let transposed = rows.has_transposes.then_some((turn, true));
            [(turn, false)].into_iter().chain(transposed)
        });
        turns
            .enumerate()
            .map(move |(index, (source_turn, transposes))| RowShare {
                kind,
                source_turn,
                transposes,
                pads_strays: pads_strays && index == 0,
            })
    }

    /// Queues one share. That takes one launch, unless there are more sources than its parameters hold.
    pub(super) fn fill_from_device<M: Machine>(
        &self,
        launcher: &impl Launcher<M>,
        SlotKernel { pass, kernel }: &SlotKernel<M>,
        share: RowShare,
        rows: RegionRows,
        output: SlotOutput,
    ) -> Result<()> {
        let source_turn = Orientation::of(share.source_turn);
        let fit = if share.transposes {
            fit_of(&self.slots.transposed())
        } else {
            fit_of(self.slots)
        };
        let listed = |index| {
            let (frame, picture) = self.source_of_kind(index, share.kind)?;
            (picture.turn == share.source_turn).then_some((frame, picture.crop))
        };
        let mut memory = [0; LARGE_PARAMS_BYTES];
        let mut jobs = Jobs::new(&kernel.recipe, &mut memory).with_colors(output.color_list());
        let most_sources = kernel.recipe.most_sources();
        for first_source in self.group.clone().step_by(most_sources) {
            let sources = first_source..self.group.end.min(first_source + most_sources);
            // A grid has at most 65,535 blocks along y.
            for first in (0..rows.count).step_by(u16::MAX.into()) {
                let list = DeviceList {
                    boxes: rows.boxes + (first * size_of::<[f32; BOX_FLOATS]>()) as u64,
                    flips: rows.flips.map_or(0, |flips| flips + first as u64),
                    first_source: sources.start as u32,
                    end_source: sources.end as u32,
                    source_count: self.source_count as u32,
                    pads_strays: (share.pads_strays && first_source == 0).into(),
                    ..fit
                };
                let first_slot = FirstSlot {
                    frame: output
                        .first_slot
                        .shifted((first * pass.output.packed_bytes()) as u64),
                    source_swaps: source_turn.swap.into(),
                    source_flips: u16::from(source_turn.flip[0])
                        | u16::from(source_turn.flip[1]) << 1,
                    transpose_bit: if rows.has_transposes {
                        TRANSPOSE_BIT
                    } else {
                        0
                    },
                    transposes: share.transposes.into(),
                };
                let count = u16::try_from(rows.count - first).unwrap_or(u16::MAX);
                jobs.take_from_device(list, count, &first_slot, sources.clone().map(listed));
                kernel.flush(launcher, &mut jobs)?;
            }
        }
        Ok(())
    }
}

/// How regions fill `slots`, for the kernel.
fn fit_of(slots: &Slots) -> DeviceList {
    let (fitting, target) = slots.fitting();
    DeviceList {
        slot_size: slots.size.sides(),
        fitting: match fitting {
            Fitting::Stretch => abi::STRETCH,
            Fitting::Fit => abi::FIT,
            Fitting::Fill => abi::FILL,
        },
        target: target.sides(),
        is_centred: (slots.fit != Fit::LetterboxTopLeft).into(),
        truncates_sides: slots.rounding.truncates_sides().into(),
        has_even_offsets: slots.rounding.has_even_offsets().into(),
        ..DeviceList::default()
    }
}
