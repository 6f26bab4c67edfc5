//! Regions of pictures of any sizes into one batch, on either back end.

#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use cuda_core::{Context, DeviceMut, DeviceRef, Overlap, Pod, Stream};

use crate::cache::Cache;
use crate::gpu::{Gpu, OnStream, RegionRows, SlotKernel, SlotQueue, first_slot};
use crate::plan::{Pass, SourceKind};
use crate::{
    DeviceFrameRef, Error, FrameDesc, HostFrameRef, KernelKind, Region, Result, Slots, cpu,
};

/// The contexts that a filter keeps kernels for, and the kinds of source in each.
const KEPT_CONTEXTS: usize = 16;
const KEPT_KINDS: usize = 64;

/// A list of regions for a GPU. A slice of [`Region`]s converts into one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RegionList<'a> {
    /// Regions that the host knows. It refuses the list if one has no source or no valid rectangle.
    Host(&'a [Region]),
    /// Regions in device memory, such as a detector's boxes. The kernel reads them after the work
    /// that is already on the stream. Whatever the host would refuse fills its slot with padding.
    Device {
        /// Five floats for each region: its source's index, and its left, top, right and bottom.
        boxes: DeviceRef<'a, f32>,
        /// A byte for each region, whose two low bits are its [`Flip`](crate::Flip). With `None`,
        /// no region is flipped.
        flips: Option<DeviceRef<'a, u8>>,
    },
}

impl<'a, List: AsRef<[Region]> + ?Sized> From<&'a List> for RegionList<'a> {
    fn from(regions: &'a List) -> Self {
        Self::Host(regions.as_ref())
    }
}

/// Fills the slots of a batch from regions of sources of any sizes, formats and tags. Region `n`
/// fills slot `n`, and is antialiased by its own ratio. Threads and streams may share a filter.
///
/// Host frames are filtered on the CPU, and device frames on their own GPU. An interlaced source is
/// taken as one picture, and samples are taken as square.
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

/// What a filter keeps for one context.
struct OnGpu {
    gpu: Gpu,
    kernels: Cache<SourceKind, Arc<SlotKernel<Gpu>>>,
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
        self.check_element::<T>()?;
        let batch = bytemuck::cast_slice_mut(batch);
        self.slot.check_slots(batch.len(), regions.len())?;
        Slots::check(regions, sources.len())?;
        let pass_for = |source: &HostFrameRef<'_>| {
            let kind = SourceKind::of(source.desc(), &self.slots);
            self.passes
                .get_or_make(&kind, || self.slots.pass(kind).map(Arc::new))
        };
        let passes: Vec<_> = sources.iter().map(pass_for).collect::<Result<_>>()?;
        cpu::fill_slots(&self.slot, regions.len(), batch, |index| {
            let region = &regions[index];
            let (pass, source) = (&*passes[region.source], sources[region.source]);
            Ok((
                pass,
                vec![
                    self.slots
                        .geometry(pass, index, region, source.desc().crop())?,
                ],
                source,
            ))
        })
    }

    /// A batch may be longer than its slots, so its length would not show a wrong type.
    fn check_element<T>(&self) -> Result<()> {
        let format = self.slot.format();
        let sample_bytes = format.word_bytes() as usize;
        // An array of samples, such as a pixel, has their alignment.
        if [1, sample_bytes].contains(&align_of::<T>()) {
            return Ok(());
        }
        Err(Error::WrongElement {
            element: std::any::type_name::<T>(),
            format,
            sample_bytes,
        })
    }

    /// Compiles the kernel for sources of this format and these tags, of any size, and says which
    /// it is. Blocks. [`Self::run`] does this when it first meets them: call it to take that time
    /// now, or before a graph capture.
    pub fn prepare(&self, context: &Context, source: &FrameDesc) -> Result<KernelKind> {
        let on_gpu = self.on_gpu(context)?;
        let [small, large] =
            SourceKind::at_any_size(source, &self.slots).map(|kind| self.kernel(&on_gpu, kind));
        small.and(large).map(|kernel| kernel.kind())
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
    /// Once it has met the sources' formats and tags, it does not compile, allocate or wait,
    /// whatever their sizes and the regions.
    pub fn run<'a, T: Pod>(
        &self,
        stream: &Stream,
        sources: &[DeviceFrameRef<'_>],
        regions: impl Into<RegionList<'a>>,
        batch: DeviceMut<'_, T>,
    ) -> Result<()> {
        self.check_element::<T>()?;
        let regions = regions.into();
        let count = regions.checked_count(stream, sources.len())?;
        let Some(first_slot) = first_slot(stream, &self.slot, count, batch)? else {
            return Ok(());
        };
        sources
            .iter()
            .try_for_each(|source| source.addresses(stream).map(drop))?;
        let source = |index: usize| {
            (
                sources[index].desc(),
                sources[index].addresses_on_any_stream(),
            )
        };
        let queue = SlotQueue::new(&self.slots, sources.len(), source, first_slot);

        let on_gpu = self.on_gpu(stream.context())?;
        for (index, kind) in queue.kinds() {
            if on_gpu.kernels.get(&kind).is_none() {
                self.prepare(stream.context(), sources[index].desc())?;
            }
        }
        let kernel_for = |kind| self.kernel(&on_gpu, kind);
        // SAFETY: the streams of the sources, the list and the batch are checked above, and the
        // slots are disjoint parts of the batch. All of them are borrowed for the whole of this
        // call. Each source takes the kernel for its own format, and is read only inside its rows.
        let launcher = unsafe { OnStream::new(stream, self.overlap) };
        match regions {
            RegionList::Host(regions) => queue.run(&launcher, kernel_for, regions),
            RegionList::Device { boxes, flips } => {
                let rows = RegionRows {
                    boxes: boxes.address(),
                    flips: flips.map(|flips| flips.address()),
                    count,
                };
                queue.run_from_device(&launcher, kernel_for, rows)
            }
        }
    }

    fn on_gpu(&self, context: &Context) -> Result<Arc<OnGpu>> {
        self.gpus.get_or_make(context, || {
            Ok(Arc::new(OnGpu {
                gpu: Gpu::new(context)?,
                kernels: Cache::new(KEPT_KINDS),
            }))
        })
    }

    fn kernel(
        &self,
        OnGpu { gpu, kernels }: &OnGpu,
        kind: SourceKind,
    ) -> Result<Arc<SlotKernel<Gpu>>> {
        kernels.get_or_make(&kind, || {
            SlotKernel::new(gpu, &self.slots, kind, gpu.list_bytes()).map(Arc::new)
        })
    }
}

impl RegionList<'_> {
    /// How many regions there are, if the list will do for so many `sources` on `stream`.
    fn checked_count(&self, stream: &Stream, sources: usize) -> Result<usize> {
        let (boxes, flips) = match *self {
            Self::Host(regions) => return Slots::check(regions, sources).map(|()| regions.len()),
            Self::Device { boxes, flips } => (boxes, flips),
        };
        if boxes.stream() != stream || flips.is_some_and(|flips| flips.stream() != stream) {
            return Err(cuda_core::Error::WrongStream.into());
        }
        let regions = boxes.len().div_ceil(5);
        let flip_count = flips.map_or(regions, |flips| flips.len());
        for (what, given, needed) in [
            ("floats", boxes.len(), 5 * regions),
            ("flips", flip_count, regions),
        ] {
            if given != needed {
                return Err(Error::RegionListLength {
                    what,
                    regions,
                    needed,
                    given,
                });
            }
        }
        if boxes.address() % align_of::<f32>() as u64 != 0 {
            return Err(Error::OutOfRange {
                name: "the address of the boxes",
                value: boxes.address() as f64,
                allowed: "a multiple of 4",
            });
        }
        if regions > 0 && sources == 0 {
            return Err(Error::RegionSource {
                index: 0,
                frame: 0,
                frames: 0,
            });
        }
        Ok(regions)
    }
}

impl fmt::Debug for RegionFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegionFilter")
            .field("slots", &self.slots)
            .finish_non_exhaustive()
    }
}
