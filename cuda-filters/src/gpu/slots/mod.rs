//! The launches that fill the slots of a batch, or the places of an output, from regions.

mod device_list;
mod output;
mod warps;

use std::ops::{Deref, Range};
use std::sync::Arc;

pub(crate) use self::device_list::RegionRows;
pub(crate) use self::output::{PlacedOutput, SlotOutput, first_slot};
pub(crate) use self::warps::{WarpKernel, Warps};
use super::job_kernel::{Job, JobKernel};
use super::kernel::abi::jobs::{self as abi, ListShape, PatchShape};
use super::kernel::abi::pixels::Frame;
use super::kernel::{KernelKind, LARGE_PARAMS_BYTES};
use super::machine::{Launcher, Machine};
use crate::describe::Orientation;
use crate::plan::{Pass, SourceKind, SourcePicture};
use crate::{FrameDesc, Places, Region, Result, Slots, Turn};

/// Which of a filter's kernels a launch takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelKey {
    pub kind: SourceKind,
    /// Whether the stored frame's x becomes the output's y.
    swaps: bool,
    list: ListShape,
}

impl KernelKey {
    /// The kernels that fill slots from unturned regions of a source that has this turn: from a
    /// list on the host, and from one in device memory. They differ only for a mirrored source.
    pub fn for_source(kind: SourceKind, turn: Option<Turn>) -> [Self; 2] {
        let swaps = Orientation::of(turn).swap;
        [swaps, turn.is_some()].map(|has_turns| Self::for_slots(kind, swaps, has_turns))
    }

    fn for_slots(kind: SourceKind, swaps: bool, has_turns: bool) -> Self {
        let listing = if has_turns {
            abi::TURNED_SLOTS
        } else {
            abi::SLOTS
        };
        let list = ListShape {
            listing,
            ..ListShape::default()
        };
        Self { kind, swaps, list }
    }

    fn for_places(kind: SourceKind, swaps: bool, places: &Places) -> Self {
        let has_times = places.as_slice().iter().any(|place| place.time.is_some());
        let patches = places.patches().map(|patches| PatchShape {
            size: patches.size.sides(),
            merge: patches.merge,
            frames: patches.frames,
            copies: if has_times { 1 } else { patches.frames },
        });
        let list = ListShape {
            listing: abi::PLACES,
            has_colors: 0,
            patches: patches.unwrap_or_default(),
        };
        Self { kind, swaps, list }
    }

    fn writing(mut self, output: SlotOutput) -> Self {
        self.list.has_colors = output.colors.is_some().into();
        self
    }

    pub fn with_kind(self, kind: SourceKind) -> Self {
        Self { kind, ..self }
    }
}

/// The kernel for one [`KernelKey`].
pub(crate) struct SlotKernel<M: Machine> {
    pass: Arc<Pass>,
    kernel: JobKernel<M>,
}

impl<M: Machine> SlotKernel<M> {
    /// `pass` is that of the key's kind of source.
    pub fn new(machine: &M, pass: Arc<Pass>, key: KernelKey, params_bytes: usize) -> Result<Self> {
        let mut geometry = pass.geometries[0];
        if key.swaps {
            geometry.swap = true;
            geometry.spans.reverse();
        }
        Ok(Self {
            kernel: JobKernel::for_list(machine, &pass, &geometry, params_bytes, key.list)?,
            pass,
        })
    }

    pub fn kind(&self) -> KernelKind {
        self.kernel.kind()
    }
}

/// One call's regions and output. Regions on the host, and their places, have been checked.
#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    Slots {
        regions: &'a [Region],
        output: SlotOutput,
    },
    /// There must be a source.
    Rows {
        rows: RegionRows,
        output: SlotOutput,
    },
    Places {
        regions: &'a [Region],
        places: &'a Places,
        output: PlacedOutput,
    },
}

impl Work<'_> {
    /// For each of `source_count` sources, whether a region may name it.
    pub fn named_sources(&self, source_count: usize) -> Vec<bool> {
        let (Self::Slots { regions, .. } | Self::Places { regions, .. }) = self else {
            return vec![true; source_count];
        };
        named(source_count, regions.iter().map(|region| region.source))
    }
}

/// For each of `source_count` sources, whether it is among `indices`.
fn named(source_count: usize, indices: impl Iterator<Item = usize>) -> Vec<bool> {
    let mut is_named = vec![false; source_count];
    for index in indices {
        is_named[index] = true;
    }
    is_named
}

/// Some of one call's sources. Those of one kind share launches.
pub(crate) struct SlotQueue<'a, Sources> {
    slots: &'a Slots,
    /// All the sources that the regions may name.
    source_count: usize,
    /// The sources whose regions this queue makes.
    group: Range<usize>,
    /// Gives a source's description and addresses, from its index.
    source: Sources,
    /// Whether the sources are of several kinds. If not, none needs to be asked for its kind again.
    is_mixed: bool,
    has_turned_sources: bool,
}

impl<'a, Sources: Fn(usize) -> (&'a FrameDesc, Frame)> SlotQueue<'a, Sources> {
    pub fn new(
        slots: &'a Slots,
        source_count: usize,
        group: Range<usize>,
        source: Sources,
    ) -> Self {
        let mut first_kind = None;
        let mut is_mixed = false;
        let mut has_turned_sources = false;
        for desc in group.clone().map(|index| source(index).0) {
            let kind = SourceKind::of(desc, slots);
            is_mixed |= *first_kind.get_or_insert(kind) != kind;
            has_turned_sources |= desc.turn().is_some();
        }
        Self {
            slots,
            source_count,
            group,
            source,
            is_mixed,
            has_turned_sources,
        }
    }

    /// Each kind of source, once, with the index of its first source.
    pub fn kinds(&self) -> impl Iterator<Item = (usize, SourceKind)> + use<'_, 'a, Sources> {
        let kind = |index: usize| SourceKind::of((self.source)(index).0, self.slots);
        // Sources mostly come in runs of one kind, and only the first of a run can be a new kind.
        let mut last = None;
        let asked = if self.is_mixed { usize::MAX } else { 1 };
        self.group.clone().take(asked).filter_map(move |index| {
            let own = kind(index);
            let is_new = last.replace(own) != Some(own)
                && (self.group.start..index).all(|earlier| kind(earlier) != own);
            is_new.then_some((index, own))
        })
    }

    /// Queues the regions of this queue's sources. `kernel_for` gives a kernel from its key and
    /// one of the sources that need it.
    pub fn run<M: Machine, K: Deref<Target = SlotKernel<M>>>(
        &self,
        launcher: &impl Launcher<M>,
        kernel_for: impl Fn(KernelKey, &FrameDesc) -> Result<K>,
        work: Work<'_>,
    ) -> Result<()> {
        for (first_of_kind, kind) in self.kinds() {
            let kernel_for = |key| kernel_for(key, (self.source)(first_of_kind).0);
            match work {
                Work::Slots { regions, output } => {
                    for swaps in self.swaps_in(regions, kind) {
                        let key = KernelKey::for_slots(kind, swaps, swaps).writing(output);
                        self.fill_slots(launcher, &*kernel_for(key)?, key, regions, output)?;
                    }
                }
                Work::Places {
                    regions,
                    places,
                    output,
                } => {
                    for swaps in self.swaps_in(regions, kind) {
                        let key = KernelKey::for_places(kind, swaps, places);
                        let kernel = &*kernel_for(key)?;
                        self.fill_places(launcher, kernel, key, regions, places, output)?;
                    }
                }
                Work::Rows { rows, output } => {
                    for share in self.shares_of(rows, kind, first_of_kind == 0) {
                        let kernel = &*kernel_for(share.key(rows).writing(output))?;
                        self.fill_from_device(launcher, kernel, share, rows, output)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The values of [`KernelKey::swaps`] that the regions of one kind of source need.
    fn swaps_in(&self, regions: &[Region], kind: SourceKind) -> impl Iterator<Item = bool> {
        let has_turns =
            self.has_turned_sources || regions.iter().any(|region| region.turn.is_some());
        [false, true].into_iter().filter(move |&swaps| {
            if has_turns {
                self.regions_of(regions, kind, swaps).next().is_some()
            } else {
                !swaps
            }
        })
    }

    /// The regions that one kernel makes: each one's index, and its source.
    #[inline]
    fn regions_of(
        &self,
        regions: &[Region],
        kind: SourceKind,
        swaps: bool,
    ) -> impl Iterator<Item = (usize, Frame, SourcePicture)> {
        let mut last = None;
        regions
            .iter()
            .enumerate()
            .filter_map(move |(index, region)| {
                // A source's regions mostly follow each other.
                if last.is_none_or(|(source, _)| source != region.source) {
                    last = Some((region.source, self.source_of_kind(region.source, kind)));
                }
                let (frame, picture) = last?.1?;
                (picture.swaps_for(region) == swaps).then_some((index, frame, picture))
            })
    }

    fn fill_slots<M: Machine>(
        &self,
        launcher: &impl Launcher<M>,
        SlotKernel { pass, kernel }: &SlotKernel<M>,
        key: KernelKey,
        regions: &[Region],
        output: SlotOutput,
    ) -> Result<()> {
        let slot_bytes = pass.output.packed_bytes() as u64;
        let own = self.regions_of(regions, key.kind, key.swaps);
        let jobs = own.map(|(slot, source, picture)| {
            Ok(Job {
                geometry: self.slots.geometry(pass, slot, &regions[slot], picture)?,
                source,
                picture: picture.crop,
                output: output.first_slot.shifted(slot as u64 * slot_bytes),
            })
        });
        kernel.run_with_colors::<LARGE_PARAMS_BYTES>(launcher, jobs, output.color_list())
    }

    fn fill_places<M: Machine>(
        &self,
        launcher: &impl Launcher<M>,
        SlotKernel { pass, kernel }: &SlotKernel<M>,
        key: KernelKey,
        regions: &[Region],
        places: &Places,
        output: PlacedOutput,
    ) -> Result<()> {
        let own = self.regions_of(regions, key.kind, key.swaps);
        let jobs = own.map(|(index, source, picture)| {
            let place = &places.as_slice()[index];
            let slots = self.slots.for_place(place);
            Ok(Job {
                geometry: slots.geometry(pass, index, &regions[index], picture)?,
                source,
                picture: picture.crop,
                output: output.at(places, place)?,
            })
        });
        kernel.run_placed(launcher, jobs)
    }

    /// `None` if the source is of another kind, or is not one of this queue's.
    #[inline]
    fn source_of_kind(&self, index: usize, kind: SourceKind) -> Option<(Frame, SourcePicture)> {
        if !self.group.contains(&index) {
            return None;
        }
        let (desc, frame) = (self.source)(index);
        let is_of_kind = !self.is_mixed || SourceKind::of(desc, self.slots) == kind;
        is_of_kind.then_some((frame, SourcePicture::of(desc)))
    }
}
