//! Regions of pictures of any sizes into one output, on either back end.

mod list;
mod on_cpu;
mod on_gpu;
mod output;
mod source;
#[cfg(test)]
mod tests;
mod warps;

use std::fmt;
use std::sync::Arc;

use cuda_core::{Context, DeviceMut, DeviceRef, Overlap, Pod, Stream};

pub use self::list::RegionList;
use self::on_cpu::HostRegions;
use self::on_gpu::{Call, OnGpu};
pub use self::output::RegionOutput;
use self::output::{Element, Memory};
pub use self::source::RegionSource;
pub use self::warps::WarpList;
use crate::cache::{Cache, KEPT_CONTEXTS};
use crate::gpu::{KernelKey, PlacedOutput, SlotOutput, Work, first_slot};
use crate::plan::{Pass, SourceKind};
use crate::{
    Error, Family, FrameDesc, HostFrameRef, KernelKind, Places, Range, Region, Result, Slots,
};

/// How many kinds of source a filter keeps passes for.
const KEPT_KINDS: usize = 64;

/// Fills the slots of a batch from regions of sources of any sizes, formats and tags. Region `n`
/// fills slot `n`, and is antialiased by its own ratio. Threads and streams may share a filter.
///
/// The work is done where the output lies: on the CPU for host memory, and on its own GPU for device
/// memory. A source that [has a turn](FrameDesc::with_turn) is set upright in the same pass. An
/// interlaced source is taken as one picture, and samples are taken as square.
///
/// ```
/// use cuda_filters::{Fit, FrameDesc, HostFrame, PixelFormat, Region, RegionFilter, Slots};
///
/// let slots = Slots::new(PixelFormat::RGBPF32, 224, 224).with_fit(Fit::ResizeAndCenterCrop(256));
/// let filter = RegionFilter::new(&slots)?;
///
/// let photo = HostFrame::test_card(&FrameDesc::new(PixelFormat::RGB24, 640, 480)?)?;
/// let frame = HostFrame::test_card(&FrameDesc::new(PixelFormat::NV12, 1280, 720)?)?;
/// let regions = [Region::whole(0, photo.desc()), Region::new(1, [100.5, 20.0, 400.0, 330.25])];
/// let mut batch = vec![0_f32; regions.len() * 3 * 224 * 224];
/// filter.run_on_cpu(&[photo.view(), frame.view()], &regions, &mut batch)?;
/// # Ok::<(), cuda_filters::Error>(())
/// ```
pub struct RegionFilter {
    slots: Slots,
    slot: FrameDesc,
    overlap: Overlap,
    passes: Cache<SourceKind, Arc<Pass>>,
    gpus: Cache<Context, Arc<OnGpu>>,
}

impl RegionFilter {
    /// Checks `slots`. It needs no GPU, and compiles nothing yet.
    pub fn new(slots: &Slots) -> Result<Self> {
        Ok(Self {
            slots: *slots,
            slot: slots.desc()?,
            overlap: Overlap::Programmatic,
            passes: Cache::new(KEPT_KINDS),
            gpus: Cache::new(KEPT_CONTEXTS),
        })
    }

    /// As [`Converter::with_overlap`](crate::Converter::with_overlap).
    #[must_use]
    pub fn with_overlap(self, overlap: Overlap) -> Self {
        Self { overlap, ..self }
    }

    /// The slots that it fills. [`Slots::mapping`] takes places in one back to its source.
    pub fn slots(&self) -> &Slots {
        &self.slots
    }

    /// The frame that one slot holds.
    pub fn slot(&self) -> &FrameDesc {
        &self.slot
    }

    /// Fills the first slots of `batch` on the threads of the current [rayon] pool, and leaves the
    /// rest as they are. Blocks. If any region is refused, nothing is written.
    pub fn run_on_cpu<T: Pod>(
        &self,
        sources: &[HostFrameRef<'_>],
        regions: &[Region],
        batch: &mut [T],
    ) -> Result<()> {
        let batch = self.host_batch(batch, regions.len())?;
        HostRegions::new(self, sources, regions)?.fill_slots(None, batch)
    }

    /// As [`Self::run_on_cpu`], with a colour matrix for each region. A matrix's rows make red, green
    /// and blue from those three, which run from 0 to 1, and a constant. That comes before clipping
    /// and standardising, and leaves padding as it is. The slots must hold full-range RGB.
    pub fn run_on_cpu_with_colors<T: Pod>(
        &self,
        sources: &[HostFrameRef<'_>],
        regions: &[Region],
        colors: &[[[f32; 4]; 3]],
        batch: &mut [T],
    ) -> Result<()> {
        self.check_colors(regions.len(), colors.as_flattened().as_flattened().len())?;
        let batch = self.host_batch(batch, regions.len())?;
        HostRegions::new(self, sources, regions)?.fill_slots(Some(colors), batch)
    }

    /// The bytes of `batch`, if it holds `count` slots.
    fn host_batch<'a, T: Pod>(&self, batch: &'a mut [T], count: usize) -> Result<&'a mut [u8]> {
        Element::of::<T>().check(self.slot.format())?;
        let batch = bytemuck::cast_slice_mut(batch);
        self.slot.check_slots(batch.len(), count)?;
        Ok(batch)
    }

    fn check_colors(&self, regions: usize, floats: usize) -> Result<()> {
        let format = self.slot.format();
        if format.family() != Family::Rgb || self.slot.tags().range != Some(Range::Full) {
            return Err(Error::ColorsNeedRgb(format));
        }
        list::check_length("floats of colour matrices", regions, 12 * regions, floats)
    }

    /// Compiles the kernel for sources of this format, these tags and this turn, of any size, and
    /// says which it is. Blocks. [`Self::run`] does this when it first meets them: call it to take
    /// that time now, or before a graph capture.
    ///
    /// Regions that are given a quarter turn, a [`RegionList::DeviceTurned`] and
    /// [`Self::run_placed`] each have kernels of their own. Their first run compiles those.
    pub fn prepare(&self, context: &Context, source: &FrameDesc) -> Result<KernelKind> {
        let on_gpu = self.on_gpu(context)?;
        let kind = SourceKind::of(source, &self.slots);
        let [for_host_list, for_device_list] = KernelKey::for_source(kind, source.turn());
        self.kernel(&on_gpu, for_device_list, source)?;
        Ok(self.kernel(&on_gpu, for_host_list, source)?.kind())
    }

    /// Why the embedded portable kernel stands in for a faster one, once a kernel has been asked
    /// for: NVRTC is missing, or does not know the GPU. The results are as right.
    pub fn missing_compiler(&self) -> Option<cuda_core::Error> {
        self.gpus
            .find_map(|on_gpu| on_gpu.gpu.missing_compiler().cloned())
    }

    /// Queues the regions on `stream`. They fill the first slots of `batch`, and the rest are left
    /// as they are. If any region is refused, nothing is queued.
    ///
    /// Once it has met the sources' formats, tags and turns, a run on device sources does not
    /// compile, allocate or wait, whatever their sizes and the regions' edges and flips.
    ///
    /// Host sources are uploaded through pinned memory, and may be changed once this returns. Such
    /// a run waits while 32 MiB of uploads are unfinished, and cannot be captured in a graph.
    pub fn run<'a, T: Pod>(
        &self,
        stream: &Stream,
        sources: &[impl RegionSource],
        regions: impl Into<RegionList<'a>>,
        batch: DeviceMut<'_, T>,
    ) -> Result<()> {
        self.fill_slots(stream, sources, regions.into(), None, batch)
    }

    /// As [`Self::run`], with twelve floats for each region: the rows of its
    /// [colour matrix](Self::run_on_cpu_with_colors). It has kernels of its own.
    pub fn run_with_colors<'a, T: Pod>(
        &self,
        stream: &Stream,
        sources: &[impl RegionSource],
        regions: impl Into<RegionList<'a>>,
        colors: DeviceRef<'_, f32>,
        batch: DeviceMut<'_, T>,
    ) -> Result<()> {
        self.fill_slots(stream, sources, regions.into(), Some(colors), batch)
    }

    fn fill_slots<T: Pod>(
        &self,
        stream: &Stream,
        sources: &[impl RegionSource],
        regions: RegionList<'_>,
        colors: Option<DeviceRef<'_, f32>>,
        batch: DeviceMut<'_, T>,
    ) -> Result<()> {
        Element::of::<T>().check(self.slot.format())?;
        let count = regions.checked_count(stream, sources.len())?;
        if let Some(colors) = colors {
            self.check_colors(count, colors.len())?;
            list::check_readable("the address of the colour matrices", colors, stream)?;
        }
        let Some(first_slot) = first_slot(stream, &self.slot, count, batch)? else {
            return Ok(());
        };
        let output = SlotOutput {
            first_slot,
            colors: colors.map(|colors| colors.address()),
        };
        // SAFETY: the lists and the batch are on `stream`, and are borrowed for all of this call. The
        // regions are checked, and each has a slot in the batch, and a matrix if any has.
        unsafe { self.queue(stream, sources, Call::Regions(regions.work(count, output))) }
    }

    /// Fills place `n` of `output` from region `n`, as it would a slot of that place's size. The
    /// rest of the output is left as it is. If anything is refused, nothing is written or queued.
    ///
    /// A host output needs host sources, and is filled as by [`Self::run_on_cpu`]. A device output
    /// is filled as by [`Self::run`], on the stream of its view.
    ///
    /// ```
    /// use cuda_filters::{FrameDesc, HostFrame, PixelFormat, Places, Region, RegionFilter, Size, Slots};
    ///
    /// let filter = RegionFilter::new(&Slots::new(PixelFormat::RGBPF32, 224, 224))?;
    /// let photo = HostFrame::test_card(&FrameDesc::new(PixelFormat::RGB24, 640, 480)?)?;
    /// let regions = [Region::whole(0, photo.desc()), Region::new(0, [0.0, 0.0, 100.0, 200.0])];
    /// let places = Places::packed(PixelFormat::RGBPF32, [Size::new(448, 336), Size::new(28, 56)])?;
    /// let mut floats = vec![0_f32; places.output_bytes() / 4];
    /// filter.run_placed(&[photo.view()], &regions, &places, &mut floats)?;
    /// # Ok::<(), cuda_filters::Error>(())
    /// ```
    pub fn run_placed<'a>(
        &self,
        sources: &[impl RegionSource],
        regions: &[Region],
        places: &Places,
        output: impl Into<RegionOutput<'a>>,
    ) -> Result<()> {
        self.check_places(places, regions.len())?;
        Slots::check(regions, sources.len())?;
        let on_gpu = |stream, output| {
            let work = Work::Places {
                regions,
                places,
                output,
            };
            // SAFETY: the output is on `stream`, and is borrowed for all of this call. The regions
            // are checked, and their places lie apart from each other in the output.
            unsafe { self.queue(stream, sources, Call::Regions(work)) }
        };
        match output.into().holding(places, &self.slots)? {
            Memory::DeviceBytes(bytes) => {
                on_gpu(bytes.stream(), PlacedOutput::Packed(bytes.address()))
            }
            Memory::DeviceFrame(frame) => {
                let addresses = frame.as_ref().addresses(frame.stream())?;
                on_gpu(frame.stream(), PlacedOutput::Frame(addresses))
            }
            Memory::HostBytes(bytes) => {
                let sources = source::all_on_host(sources)?;
                HostRegions::new(self, &sources, regions)?.fill_packed_frames(places, bytes)
            }
            Memory::HostFrame(frame) => {
                let sources = source::all_on_host(sources)?;
                let all = Vec::from_iter(0..regions.len());
                HostRegions::new(self, &sources, regions)?.fill_frame(places, &all, frame)
            }
        }
    }

    fn check_places(&self, places: &Places, regions: usize) -> Result<()> {
        if places.format() != self.slot.format() {
            return Err(Error::PlacesFormat {
                places: places.format(),
                slots: self.slot.format(),
            });
        }
        list::check_length("places", regions, regions, places.as_slice().len())
    }

    fn pass(&self, kind: SourceKind) -> Result<Arc<Pass>> {
        self.passes
            .get_or_make(&kind, || self.slots.pass(kind).map(Arc::new))
    }
}

impl fmt::Debug for RegionFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegionFilter")
            .field("slots", &self.slots)
            .finish_non_exhaustive()
    }
}
