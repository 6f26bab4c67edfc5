//! The launches that fill the slots of a batch from regions.

use std::ops::Deref;

use cuda_core::{DeviceMut, Pod, Stream};

use super::job_kernel::{Job, JobKernel};
use super::kernel::abi::jobs::{self as abi, BOX_FLOATS, DeviceList};
use super::kernel::abi::pixels::Frame;
use super::kernel::{Jobs, KernelKind, LARGE_PARAMS_BYTES};
use super::machine::{Launcher, Machine};
use crate::plan::{Pass, SourceKind};
use crate::{DeviceFrameMut, Fit, Fitting, FrameDesc, Rect, Region, Result, Slots};

/// The kernel that makes slots from one kind of source.
pub(crate) struct SlotKernel<M: Machine> {
    pass: Pass,
    kernel: JobKernel<M>,
}

impl<M: Machine> SlotKernel<M> {
    pub fn new(machine: &M, slots: &Slots, kind: SourceKind, params_bytes: usize) -> Result<Self> {
        let pass = slots.pass(kind)?;
        Ok(Self {
            kernel: JobKernel::fastest(machine, &pass, &pass.geometries[0], params_bytes)?,
            pass,
        })
    }

    pub fn kind(&self) -> KernelKind {
        self.kernel.kind()
    }
}

/// The addresses of a list of `count` regions in device memory.
#[derive(Clone, Copy)]
pub(crate) struct RegionRows {
    pub boxes: u64,
    pub flips: Option<u64>,
    pub count: usize,
}

/// One call's sources and batch. Sources of one kind share launches.
pub(crate) struct SlotQueue<'a, Sources> {
    slots: &'a Slots,
    source_count: usize,
    /// Gives a source's description and addresses, from its index.
    source: Sources,
    /// Whether the sources are of several kinds. If not, none needs to be asked for its kind again.
    is_mixed: bool,
    first_slot: Frame,
}

impl<'a, Sources: Fn(usize) -> (&'a FrameDesc, Frame)> SlotQueue<'a, Sources> {
    pub fn new(slots: &'a Slots, source_count: usize, source: Sources, first_slot: Frame) -> Self {
        let mut kinds = (0..source_count).map(|index| SourceKind::of(source(index).0, slots));
        let first = kinds.next();
        let is_mixed = kinds.any(|kind| Some(kind) != first);
        Self {
            slots,
            source_count,
            source,
            is_mixed,
            first_slot,
        }
    }

    /// Each kind of source, once, with the index of its first source.
    pub fn kinds(&self) -> impl Iterator<Item = (usize, SourceKind)> + use<'_, 'a, Sources> {
        let kind = |index: usize| SourceKind::of((self.source)(index).0, self.slots);
        // Sources mostly come in runs of one kind, and only the first of a run can be a new kind.
        let mut last = None;
        let asked = if self.is_mixed { usize::MAX } else { 1 };
        (0..self.source_count).take(asked).filter_map(move |index| {
            let own = kind(index);
            let is_new =
                last.replace(own) != Some(own) && (0..index).all(|earlier| kind(earlier) != own);
            is_new.then_some((index, own))
        })
    }

    /// Queues `regions`, which have been checked. `kernel_for` gives the kernel for a kind of source.
    pub fn run<M: Machine, K: Deref<Target = SlotKernel<M>>>(
        &self,
        launcher: &impl Launcher<M>,
        kernel_for: impl Fn(SourceKind) -> Result<K>,
        regions: &[Region],
    ) -> Result<()> {
        for (_, kind) in self.kinds() {
            let SlotKernel { pass, kernel } = &*kernel_for(kind)?;
            let (slot_bytes, mut last) = (pass.output.packed_bytes() as u64, None);
            let jobs = regions.iter().enumerate().filter_map(|(slot, region)| {
                // A source's regions mostly follow each other.
                if last.is_none_or(|(index, _)| index != region.source) {
                    last = Some((region.source, self.source_of_kind(region.source, kind)));
                }
                let (source, picture) = last?.1?;
                let output = self.first_slot.shifted(slot as u64 * slot_bytes);
                let geometry = self.slots.geometry(pass, slot, region, picture);
                Some(geometry.map(|geometry| Job {
                    geometry,
                    source,
                    picture,
                    output,
                }))
            });
            kernel.run::<LARGE_PARAMS_BYTES>(launcher, jobs)?;
        }
        Ok(())
    }

    /// As [`Self::run`], for regions that only the GPU sees. There must be a source.
    ///
    /// Each launch has blocks for all the regions, and makes those whose sources it was given. One
    /// launch is enough, unless there are several kinds of source or more than its parameters hold.
    pub fn run_from_device<M: Machine, K: Deref<Target = SlotKernel<M>>>(
        &self,
        launcher: &impl Launcher<M>,
        kernel_for: impl Fn(SourceKind) -> Result<K>,
        rows: RegionRows,
    ) -> Result<()> {
        let mut memory = [0; LARGE_PARAMS_BYTES];
        for (first_of_kind, kind) in self.kinds() {
            let SlotKernel { pass, kernel } = &*kernel_for(kind)?;
            let (mut jobs, most_sources) = (
                Jobs::new(&kernel.recipe, &mut memory),
                kernel.recipe.most_sources(),
            );
            for first_source in (0..self.source_count).step_by(most_sources) {
                let sources = first_source..self.source_count.min(first_source + most_sources);
                // A grid has at most 65,535 blocks along y.
                for first in (0..rows.count).step_by(u16::MAX.into()) {
                    let list = DeviceList {
                        boxes: rows.boxes + (first * size_of::<[f32; BOX_FLOATS]>()) as u64,
                        flips: rows.flips.map_or(0, |flips| flips + first as u64),
                        first_source: sources.start as u32,
                        end_source: sources.end as u32,
                        source_count: self.source_count as u32,
                        pads_strays: (first_of_kind == 0 && first_source == 0).into(),
                        ..fit_of(self.slots)
                    };
                    let first_slot = self
                        .first_slot
                        .shifted((first * pass.output.packed_bytes()) as u64);
                    let count = u16::try_from(rows.count - first).unwrap_or(u16::MAX);
                    jobs.take_from_device(
                        list,
                        count,
                        first_slot,
                        sources
                            .clone()
                            .map(|index| self.source_of_kind(index, kind)),
                    );
                    kernel.flush(launcher, &mut jobs)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn source_of_kind(&self, index: usize, kind: SourceKind) -> Option<(Frame, Rect)> {
        let (desc, frame) = (self.source)(index);
        (!self.is_mixed || SourceKind::of(desc, self.slots) == kind).then_some((frame, desc.crop()))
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

/// The first of `count` packed frames like `slot` in `tensor`, or `None` if `count` is zero.
/// It is an error if they do not fit, or the tensor is on another stream.
pub(crate) fn first_slot<T: Pod>(
    stream: &Stream,
    slot: &FrameDesc,
    count: usize,
    tensor: DeviceMut<'_, T>,
) -> Result<Option<Frame>> {
    let tensor = tensor.into_bytes();
    slot.check_slots(tensor.len(), count)?;
    if count == 0 {
        return Ok(None);
    }
    let first = DeviceFrameMut::from_packed(slot, tensor.slice(..slot.packed_bytes())?)?;
    first.as_ref().addresses(stream).map(Some)
}
