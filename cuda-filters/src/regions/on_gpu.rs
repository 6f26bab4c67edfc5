//! Queues a filter's regions on a GPU, and uploads the sources that are on the host.

use std::ops::Range;
use std::sync::Arc;

use cuda_core::{Context, Stream};

use super::source::{Location, RegionSource};
use super::{KEPT_KINDS, RegionFilter};
use crate::cache::Cache;
use crate::gpu::{
    FrameAddresses, Gpu, KernelKey, OnStream, SlotKernel, SlotQueue, Staging, WarpKernel, Warps,
    Work,
};
use crate::plan::SourceKind;
use crate::pool::Pool;
use crate::{FrameDesc, Result};

/// A kind of source usually has up to five kernels: one for plain slots, and one with and one
/// without a transpose for turned slots and for places.
const KEPT_KERNELS: usize = 5 * KEPT_KINDS;

/// Each call in progress has a [`Staging`] of its own, and this many are kept between calls.
const KEPT_STAGINGS: usize = 4;

/// What a filter keeps for one context.
pub(super) struct OnGpu {
    pub gpu: Gpu,
    kernels: Cache<KernelKey, Arc<SlotKernel<Gpu>>>,
    /// By the kind of source, and the size of their parameters.
    warp_kernels: Cache<(SourceKind, usize), Arc<WarpKernel<Gpu>>>,
    /// By the handle of the stream that uses each. A shared one would make streams wait for each other.
    stagings: Pool<(usize, Staging)>,
}

/// What one call queues.
#[derive(Clone, Copy)]
pub(super) enum Call<'a> {
    Regions(Work<'a>),
    /// With the batch's first slot.
    Warps(Warps<'a>, FrameAddresses),
}

impl OnGpu {
    fn new(gpu: Gpu) -> Arc<Self> {
        Arc::new(Self {
            gpu,
            kernels: Cache::new(KEPT_KERNELS),
            warp_kernels: Cache::new(KEPT_KINDS),
            stagings: Pool::new(KEPT_STAGINGS),
        })
    }

    fn with_staging(
        &self,
        stream: &Stream,
        work: impl FnOnce(&mut Staging) -> Result<()>,
    ) -> Result<()> {
        let handle = stream.raw().addr();
        let idle = self.stagings.take(|idle| idle.0 == handle);
        let mut staging = idle.map(|idle| idle.1).unwrap_or_default();
        let outcome = work(&mut staging);
        self.stagings.put((handle, staging));
        outcome
    }
}

impl RegionFilter {
    pub(super) fn on_gpu(&self, context: &Context) -> Result<Arc<OnGpu>> {
        self.gpus
            .get_or_make(context, || Ok(OnGpu::new(Gpu::new(context)?)))
    }

    /// Makes this new filter work in `context` as on a machine with no NVRTC.
    #[cfg(test)]
    pub(crate) fn hide_compiler(&self, context: &Context) -> Result<()> {
        let make = || Ok(OnGpu::new(Gpu::new(context)?.without_compiler()));
        self.gpus.get_or_make(context, make).map(drop)
    }

    /// The kernel for `key`, whose kind is `source`'s. A new one is made for the other sizes of
    /// such a source too, since an untagged source's size picks its matrix.
    pub(super) fn kernel(
        &self,
        OnGpu { gpu, kernels, .. }: &OnGpu,
        key: KernelKey,
        source: &FrameDesc,
    ) -> Result<Arc<SlotKernel<Gpu>>> {
        if let Some(kernel) = kernels.get(&key) {
            return Ok(kernel);
        }
        let made = |key: KernelKey| {
            kernels.get_or_make(&key, || {
                SlotKernel::new(gpu, self.pass(key.kind)?, key, gpu.list_bytes()).map(Arc::new)
            })
        };
        for kind in SourceKind::at_any_size(source, &self.slots) {
            made(key.with_kind(kind))?;
        }
        made(key)
    }

    /// Queues the share of `call` that reads the sources of `queue`.
    fn launch<'a>(
        &self,
        on_gpu: &OnGpu,
        launcher: &OnStream<'_>,
        queue: &SlotQueue<'a, impl Fn(usize) -> (&'a FrameDesc, FrameAddresses)>,
        call: Call<'_>,
    ) -> Result<()> {
        let gpu = &on_gpu.gpu;
        let region_kernel = |key, source: &FrameDesc| self.kernel(on_gpu, key, source);
        let warp_kernel = |kind, records| {
            // The driver copies all the parameters on each launch, so a short list takes small ones.
            let params_bytes = if records <= WarpKernel::<Gpu>::FEW_RECORDS {
                0
            } else {
                gpu.list_bytes()
            };
            let make = || WarpKernel::new(gpu, &*self.pass(kind)?, params_bytes).map(Arc::new);
            on_gpu.warp_kernels.get_or_make(&(kind, params_bytes), make)
        };
        match call {
            Call::Regions(work) => queue.run(launcher, region_kernel, work),
            Call::Warps(warps, first_slot) => {
                queue.run_warps(launcher, warp_kernel, warps, first_slot)
            }
        }
    }

    /// Queues `call` on `stream`, unless a source is refused.
    ///
    /// # Safety
    ///
    /// `call`'s addresses must come from views on `stream` that are alive during the call, and its
    /// output's from a mutable one. That output must hold every slot or place, with none overlapping.
    /// Regions and warps on the host must have been checked for `sources`.
    pub(super) unsafe fn queue(
        &self,
        stream: &Stream,
        sources: &[impl RegionSource],
        call: Call<'_>,
    ) -> Result<()> {
        let mut has_host_sources = false;
        for source in sources {
            match source.location() {
                Location::Host(_) => has_host_sources = true,
                Location::Device(frame) => drop(frame.addresses(stream)?),
            }
        }
        let source = |index: usize| {
            let location = sources[index].location();
            let addresses = match location {
                Location::Host(_) => FrameAddresses::default(),
                Location::Device(frame) => frame.addresses_on_any_stream(),
            };
            (location.desc(), addresses)
        };
        let all = SlotQueue::new(&self.slots, sources.len(), 0..sources.len(), source);
        // A source whose tags cannot be converted must be refused before the first launch.
        for (_, kind) in all.kinds() {
            self.pass(kind)?;
        }

        let on_gpu = self.on_gpu(stream.context())?;
        // SAFETY: the caller vouches for the list and the output. The device sources are on `stream`
        // and are borrowed for all of this call, and each host source that a region may name is read
        // from its upload. Each source takes the kernel for its own format.
        let launcher = unsafe { OnStream::new(stream, self.overlap) };
        if !has_host_sources {
            return self.launch(&on_gpu, &launcher, &all, call);
        }
        if stream.is_capturing()? {
            return Err(cuda_core::Error::Capturing.into());
        }

        let is_named = match call {
            Call::Regions(work) => work.named_sources(sources.len()),
            Call::Warps(warps, _) => warps.named_sources(sources.len()),
        };
        let to_upload = |index: usize| {
            sources[index]
                .location()
                .on_host()
                .filter(|_| is_named[index])
        };
        let bytes = (0..sources.len())
            .map(|index| to_upload(index).map_or(0, |frame| Staging::bytes_for(frame.desc())));
        on_gpu.with_staging(stream, |staging| {
            for group in groups(bytes, Staging::DEVICE_BYTES) {
                let (indices, frames): (Vec<_>, Vec<_>) = group
                    .clone()
                    .filter_map(|index| Some((index, to_upload(index)?)))
                    .unzip();
                staging.upload(on_gpu.gpu.home(), stream, &frames, |uploads| {
                    let source = |index: usize| match indices.binary_search(&index) {
                        Ok(upload) => (source(index).0, uploads[upload]),
                        Err(_) => source(index),
                    };
                    let queue = SlotQueue::new(&self.slots, sources.len(), group, source);
                    self.launch(&on_gpu, &launcher, &queue, call)
                })?;
            }
            Ok(())
        })
    }
}

/// Cuts the sources, which each upload so many `bytes`, into runs that upload at most `most_bytes`.
/// A larger source is the only upload of its run.
fn groups(bytes: impl Iterator<Item = usize>, most_bytes: usize) -> Vec<Range<usize>> {
    let mut groups: Vec<Range<usize>> = Vec::new();
    let mut group_bytes = 0;
    for (index, own) in bytes.enumerate() {
        let fits = own == 0 || group_bytes == 0 || group_bytes + own <= most_bytes;
        match groups.last_mut().filter(|_| fits) {
            Some(last) => {
                last.end += 1;
                group_bytes += own;
            }
            None => {
                groups.push(index..index + 1);
                group_bytes = own;
            }
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::groups;

    #[test]
    fn a_group_uploads_no_more_than_the_limit_or_one_source() {
        let bytes = [0, 4, 6, 0, 1, 30, 0, 5, 5, 1];
        assert_eq!(
            groups(bytes.into_iter(), 10),
            [0..4, 4..5, 5..7, 7..9, 9..10]
        );
    }
}
