//! Puts layers on a canvas, on either back end: logos, subtitles, and the cells of a mosaic.

mod grid;
mod layer;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use cuda_core::{Context, Overlap};

pub(crate) use self::grid::LEAST_GRID_CELLS;
pub use self::layer::Layer;
use self::layer::Placed;
use crate::cache::{Cache, KEPT_CONTEXTS};
use crate::gpu::{BlendKernel, Gpu, OnStream};
use crate::plan::{BlendKind, Pass, Target};
use crate::{
    Converter, DeviceFrame, DeviceFrameMut, Error, FrameDesc, FrameMut, FrameRef, HostFrame,
    Places, RegionFilter, Resampler, Result, Size, cpu,
};

/// How many pairs of a layer's and a canvas's colours a compositor keeps its passes and kernels for.
const KEPT_KINDS: usize = 32;

/// The most layers that are written together. Each is checked against all those before it.
const LONGEST_RUN: usize = 1024;

/// Puts [`Layer`]s of any formats, sizes and tags on a canvas, in place. Each takes the canvas's
/// colours, and touches only the samples under it. Threads and streams may share a compositor.
///
/// ```
/// use cuda_filters::{Compositor, FrameDesc, HostFrame, Layer, PixelFormat, Size};
///
/// let mut screen = HostFrame::test_card(&FrameDesc::new(PixelFormat::NV12, 640, 360)?)?;
/// let camera = HostFrame::test_card(&FrameDesc::new(PixelFormat::YUYV422, 640, 480)?)?;
/// let logo = HostFrame::test_card(&FrameDesc::new(PixelFormat::RGBA, 64, 32)?)?;
/// let layers = [
///     Layer::new(camera.view()).at(20, 20).with_size(Size::new(160, 120)),
///     Layer::new(logo.view()).at(571, 5).with_opacity(0.8),
/// ];
/// Compositor::new().run(screen.view_mut(), &layers)?;
/// # Ok::<(), cuda_filters::Error>(())
/// ```
pub struct Compositor {
    resampler: Resampler,
    overlap: Overlap,
    /// They write opaque layers, and make scaled copies of the others.
    filters: Cache<Target, Arc<RegionFilter>>,
    /// By the size of their cells.
    grids: Cache<(Target, Size), Arc<Converter>>,
    passes: Cache<BlendKind, Arc<Pass>>,
    gpus: Cache<Context, Arc<OnGpu>>,
}

/// What a compositor keeps for one context.
struct OnGpu {
    gpu: Gpu,
    kernels: Cache<BlendKind, Arc<BlendKernel<Gpu>>>,
}

impl Compositor {
    /// A compositor that scales by antialiased bicubic. It needs no GPU, and compiles nothing yet.
    pub fn new() -> Self {
        Self {
            resampler: Resampler::default(),
            overlap: Overlap::Programmatic,
            filters: Cache::new(KEPT_KINDS),
            grids: Cache::new(KEPT_KINDS),
            passes: Cache::new(KEPT_KINDS),
            gpus: Cache::new(KEPT_CONTEXTS),
        }
    }

    /// This compositor with another resampler for the layers that it scales.
    #[must_use]
    pub fn with_resampler(self, resampler: Resampler) -> Self {
        Self {
            resampler,
            overlap: self.overlap,
            ..Self::new()
        }
    }

    /// As [`Converter::with_overlap`](crate::Converter::with_overlap).
    #[must_use]
    pub fn with_overlap(self, overlap: Overlap) -> Self {
        Self {
            resampler: self.resampler,
            overlap,
            ..Self::new()
        }
    }

    /// Why embedded kernels stand in for faster ones, once a kernel has been asked for: NVRTC is
    /// missing, or does not know the GPU. The results are as right.
    pub fn missing_compiler(&self) -> Option<cuda_core::Error> {
        let for_blends = self
            .gpus
            .find_map(|on_gpu| on_gpu.gpu.missing_compiler().cloned());
        let for_regions = || self.filters.find_map(|filter| filter.missing_compiler());
        let for_grids = || {
            self.grids
                .find_map(|converter| converter.missing_compiler())
        };
        for_blends.or_else(for_regions).or_else(for_grids)
    }

    /// Puts `layers` on `canvas`, the bottom one first. If a layer is refused, the canvas is left as it is.
    ///
    /// A host canvas needs host layers. It is filled on the threads of the current [rayon] pool, and
    /// this blocks. For a device canvas the work is queued on its stream, and host layers are uploaded.
    /// The first layer of each format and set of tags then compiles a kernel.
    pub fn run<'a>(&self, canvas: impl Into<FrameMut<'a>>, layers: &[Layer<'_>]) -> Result<()> {
        let mut canvas = canvas.into();
        let desc = *canvas.desc();
        let layers = self.checked(&canvas, layers)?;
        let mut rest = &layers[..];
        while let Some(first) = rest.first() {
            let (opaque, others) = rest.split_at(opaque_run(&desc, rest));
            if opaque.is_empty() {
                self.blend(canvas.reborrow(), first)?;
                rest = &others[1..];
            } else {
                self.replace(canvas.reborrow(), opaque)?;
                rest = others;
            }
        }
        Ok(())
    }

    /// The layers of which something shows.
    fn checked<'a>(&self, canvas: &FrameMut<'_>, layers: &[Layer<'a>]) -> Result<Vec<Placed<'a>>> {
        let desc = canvas.desc();
        if desc.turn().is_some() {
            return Err(Error::TurnedCanvas);
        }
        self.resampler.interpolation.check()?;
        let mut shown = Vec::with_capacity(layers.len());
        let mut last_source = None;
        for (index, layer) in layers.iter().enumerate() {
            match (layer.source(), canvas) {
                (FrameRef::Device(_), FrameMut::Host(_)) => {
                    return Err(Error::DeviceSourceForHost(index));
                }
                (FrameRef::Device(source), FrameMut::Device(canvas)) => {
                    source.addresses(canvas.stream())?;
                }
                (FrameRef::Host(_), _) => {}
            }
            // Planning refuses colours that cannot be converted.
            let source = layer.source().desc();
            if last_source.replace(source) != Some(source) {
                self.pass(BlendKind::of(desc, source))?;
            }
            shown.extend(layer.placed_on(desc)?);
        }
        Ok(shown)
    }

    /// Writes the layers of an [`opaque_run`], with one launch for each format and set of tags.
    fn replace(&self, canvas: FrameMut<'_>, layers: &[Placed<'_>]) -> Result<()> {
        let desc = *canvas.desc();
        let target = Target::on_canvas(&desc, layers[0].source.desc());
        let canvas = match canvas {
            FrameMut::Device(canvas) if grid::is_grid(layers) => {
                return self.fill_grid(canvas, target, layers);
            }
            canvas => canvas,
        };
        let sources = Vec::from_iter(layers.iter().map(|layer| layer.source));
        let regions = Vec::from_iter(
            layers
                .iter()
                .zip(0..)
                .map(|(layer, index)| layer.region(index)),
        );
        let places = Places::new(
            desc.format(),
            layers.iter().map(|layer| layer.place_on(&desc)),
        )?;
        self.filter(target)?
            .run_placed(&sources, &regions, &places, canvas)
    }

    fn blend(&self, canvas: FrameMut<'_>, layer: &Placed<'_>) -> Result<()> {
        if !layer.needs_copy() {
            return self.blend_unscaled(canvas, layer);
        }
        let source = layer.source.desc();
        let target = Target::for_copy_of(source);
        let size = layer.covered.size();
        let desc = FrameDesc::new(target.format(), size.width, size.height)?;
        // The copy is read as the source would be, whatever its own size would suggest.
        let desc = desc.with_tags(target.tags().or(source.tags()));
        let places = Places::new(target.format(), [layer.place_in_copy()])?;
        let filter = self.filter(target)?;
        let fill = |copy: FrameMut<'_>| {
            filter.run_placed(&[layer.source], &[layer.region(0)], &places, copy)
        };
        if let FrameMut::Device(frame) = &canvas {
            let stream = frame.stream();
            let mut copy = DeviceFrame::new(stream, &desc)?;
            fill(copy.view_mut(stream)?.into())?;
            return self.blend_unscaled(canvas, &layer.with_copy(copy.view(stream)?.into()));
        }
        let mut copy = HostFrame::new(&desc)?;
        fill(copy.view_mut().into())?;
        self.blend_unscaled(canvas, &layer.with_copy(copy.view().into()))
    }

    fn blend_unscaled(&self, canvas: FrameMut<'_>, layer: &Placed<'_>) -> Result<()> {
        match (canvas, layer.source) {
            (FrameMut::Device(canvas), _) => self.blend_on_gpu(canvas, layer),
            (FrameMut::Host(mut canvas), FrameRef::Host(source)) => {
                let kind = BlendKind::of(canvas.desc(), source.desc());
                let geometry = layer.geometry(canvas.desc());
                cpu::blend(kind, &*self.pass(kind)?, &geometry, source, &mut canvas);
                Ok(())
            }
            (FrameMut::Host(_), FrameRef::Device(_)) => Err(Error::MixedMemory),
        }
    }

    fn blend_on_gpu(&self, canvas: DeviceFrameMut<'_>, layer: &Placed<'_>) -> Result<()> {
        let stream = canvas.stream();
        let on_gpu = self.gpus.get_or_make(stream.context(), || {
            Ok(Arc::new(OnGpu {
                gpu: Gpu::new(stream.context())?,
                kernels: Cache::new(KEPT_KINDS),
            }))
        })?;
        let kind = BlendKind::of(canvas.desc(), layer.source.desc());
        let load = || Ok(Arc::new(BlendKernel::new(kind, &*self.pass(kind)?)));
        let kernel = on_gpu.kernels.get_or_make(&kind, load)?;
        let mut uploaded;
        let source = match layer.source {
            FrameRef::Device(source) => source,
            FrameRef::Host(source) => {
                uploaded = DeviceFrame::new(stream, source.desc())?;
                uploaded.upload(stream, source)?;
                uploaded.view(stream)?
            }
        };
        // SAFETY: both frames are on `stream` and are borrowed for all of this call, the canvas
        // mutably. The kernel is that of their formats, and the geometry lies inside both.
        let launcher = unsafe { OnStream::new(stream, self.overlap) };
        let geometry = layer.geometry(canvas.desc());
        kernel.run(
            &on_gpu.gpu,
            &launcher,
            &geometry,
            source.addresses(stream)?,
            canvas.as_ref().addresses(stream)?,
        )
    }

    fn filter(&self, target: Target) -> Result<Arc<RegionFilter>> {
        self.filters.get_or_make(&target, || {
            let filter = RegionFilter::new(&target.slots().with_resampler(self.resampler))?;
            Ok(Arc::new(filter.with_overlap(self.overlap)))
        })
    }

    fn pass(&self, kind: BlendKind) -> Result<Arc<Pass>> {
        self.passes.get_or_make(&kind, || kind.pass().map(Arc::new))
    }
}

/// How many of the first `layers` can be written together: they replace the canvas's samples, do not
/// overlap, and either all need their transfer or gamut converted or none does.
fn opaque_run(canvas: &FrameDesc, layers: &[Placed<'_>]) -> usize {
    let target = |layer: &Placed<'_>| Target::on_canvas(canvas, layer.source.desc());
    let first_target = target(&layers[0]);
    let joins = |&(index, layer): &(usize, &Placed<'_>)| {
        layer.replaces_samples_of(canvas)
            && (layer.source.desc() == layers[0].source.desc() || target(layer) == first_target)
            && !layers[..index]
                .iter()
                .any(|below| below.covered.overlaps(layer.covered))
    };
    layers
        .iter()
        .take(LONGEST_RUN)
        .enumerate()
        .take_while(joins)
        .count()
}

impl Default for Compositor {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Compositor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compositor")
            .field("resampler", &self.resampler)
            .finish_non_exhaustive()
    }
}
