//! Geometry that is new on every call: batches for a model, and a crop that moves.

use std::iter;

use criterion::{Criterion, SamplingMode};
use cuda_core::{DeviceBuffer, Stream};
use cuda_filters::{
    Backend, Converter, DeviceFrameRef, Edge, FrameDesc, HostFrame, KernelKind, PixelFormat,
    Places, Rect, Region, RegionFilter, Resampler, Size, Slots, Standardize, Turn,
};
use fastrand::Rng;

use crate::timing::{POOL_BYTES, buffer_pool, frame_pool, measure, turn};
use crate::{Result, floor};

/// A batch of standardised f16 tensors, with edges dropped as torchvision's are.
#[derive(Clone)]
pub struct Batch {
    pub name: &'static str,
    sources: Vec<FrameDesc>,
    regions: Vec<Region>,
    slots: Slots,
    /// Each region's own size, if it has one.
    places: Option<Places>,
}

/// A rectangle of this size, anywhere in source `index`.
fn placed(random: &mut Rng, index: usize, source: &FrameDesc, [width, height]: [u32; 2]) -> Region {
    let (x, y) = (
        random.u32(..=source.size().width - width),
        random.u32(..=source.size().height - height),
    );
    Region::new(index, [x, y, x + width, y + height].map(|edge| edge as f32))
}

/// A crop of each source for training: 8% to 100% of its area, from 3:4 to 4:3.
fn random_crops(random: &mut Rng, sources: &[FrameDesc]) -> Vec<Region> {
    let crop = |(index, source): (usize, &FrameDesc)| {
        let size = source.size();
        let area = (0.08 + 0.92 * random.f64()) * f64::from(size.width * size.height);
        let aspect = 0.75 + 0.58 * random.f64();
        let [width, height] =
            [area * aspect, area / aspect].map(|square| square.sqrt().round() as u32);
        placed(
            random,
            index,
            source,
            [width.min(size.width), height.min(size.height)],
        )
    };
    sources.iter().enumerate().map(crop).collect()
}

pub fn batches() -> Result<Vec<Batch>> {
    let random = &mut Rng::with_seed(1);
    let mut photos = |count, widths: [u32; 2], heights: [u32; 2]| {
        let photo = |_| {
            FrameDesc::new(
                PixelFormat::RGB24,
                random.u32(widths[0]..=widths[1]),
                random.u32(heights[0]..=heights[1]),
            )
        };
        (0..count).map(photo).collect::<Result<Vec<_>, _>>()
    };
    let small = photos(256, [300, 700], [250, 600])?;
    let hd = photos(256, [1920; 2], [1080; 2])?;
    let large = photos(64, [1000, 4000], [1000, 3000])?;
    let frames = vec![FrameDesc::new(PixelFormat::NV12, 1920, 1080)?; 16];

    let whole = large
        .iter()
        .enumerate()
        .map(|(index, photo)| Region::whole(index, photo))
        .collect();
    let boxes = (0..512)
        .map(|n| {
            let size = [random.u32(32..=400), random.u32(32..=400)];
            placed(random, n / 32, &frames[0], size)
        })
        .collect();
    let batch = |name, regions, sources, side, resampler: Resampler| Batch {
        name,
        sources,
        regions,
        slots: Slots::new(PixelFormat::RGBPF16, side, side)
            .with_resampler(resampler.with_edge(Edge::Drop))
            .with_standardize(Standardize::IMAGENET),
        places: None,
    };
    let mut batches = vec![
        batch(
            "crops of 256 small photos",
            random_crops(random, &small),
            small,
            224,
            Resampler::BILINEAR,
        ),
        batch(
            "crops of 256 1080p photos",
            random_crops(random, &hd),
            hd,
            224,
            Resampler::BILINEAR,
        ),
        batch("64 whole photos", whole, large, 336, Resampler::BICUBIC),
        batch("512 detections", boxes, frames, 224, Resampler::BILINEAR),
    ];
    batches.extend([on_their_sides(&batches[2]), with_own_sizes(&batches[2])?]);
    Ok(batches)
}

/// The same whole photos, with every second one stored on its side.
fn on_their_sides(photos: &Batch) -> Batch {
    let mut batch = photos.clone();
    batch.name = "64 whole photos, half of them turned";
    for (index, source) in batch.sources.iter_mut().enumerate().step_by(2) {
        *source = source.with_turn(Some(Turn::Clock));
        batch.regions[index] = Region::whole(index, source);
    }
    batch
}

/// The same whole photos, each from 3 to 10 times smaller, with sides that are multiples of 28.
fn with_own_sizes(photos: &Batch) -> Result<Batch> {
    let size = |(source, ratio): (&FrameDesc, u32)| {
        let side = |stored: u32| (stored / ratio).next_multiple_of(28);
        Size::new(side(source.size().width), side(source.size().height))
    };
    let sizes = photos.sources.iter().zip((3..=10).cycle()).map(size);
    Ok(Batch {
        name: "64 whole photos, each to its own size",
        places: Some(Places::packed(PixelFormat::RGBPF16, sizes)?),
        ..photos.clone()
    })
}

impl Batch {
    /// The bytes inside the regions, and those of their slots.
    pub fn bytes(&self) -> Result<[usize; 2]> {
        let read = self.regions.iter().map(|region| {
            let [left, top, right, bottom] = region.edges;
            let source = &self.sources[region.source];
            let share = f64::from((right - left) * (bottom - top))
                / f64::from(source.size().width * source.size().height);
            share * source.packed_bytes() as f64
        });
        let slot_bytes = RegionFilter::new(&self.slots)?.slot().packed_bytes();
        let places = self.places.as_ref();
        let written = places.map_or(self.regions.len() * slot_bytes, Places::output_bytes);
        Ok([read.sum::<f64>() as usize, written])
    }

    /// Sets of sources that fill a pool. Their rows are packed, so most are not aligned.
    pub fn source_pool(&self, stream: &Stream) -> Result<Vec<Vec<DeviceBuffer<u8>>>> {
        let lengths = || self.sources.iter().map(FrameDesc::packed_bytes);
        let mut noise = vec![0; lengths().fold(0, usize::max)];
        fastrand::fill(&mut noise);
        let noise = DeviceBuffer::from_slice(stream, &noise)?;
        let source = |length| {
            let mut source = DeviceBuffer::zeroed(stream, length)?;
            stream.copy(
                noise.view(stream)?.slice(..length)?,
                source.view_mut(stream)?,
            )?;
            Ok(source)
        };
        let sets = POOL_BYTES.div_ceil(lengths().sum()).max(2);
        iter::repeat_with(|| lengths().map(source).collect())
            .take(sets)
            .collect()
    }

    pub fn filter(&self, stream: &Stream) -> Result<RegionFilter> {
        let filter = RegionFilter::new(&self.slots)?;
        let kernel = filter.prepare(stream.context(), &self.sources[0])?;
        anyhow::ensure!(kernel == KernelKind::Regions, "the {kernel} would run");
        Ok(filter)
    }

    /// All that a caller does for each batch.
    pub fn run(
        &self,
        stream: &Stream,
        filter: &RegionFilter,
        sources: &[DeviceBuffer<u8>],
        tensor: &mut DeviceBuffer<u8>,
    ) -> Result {
        let mut views = Vec::with_capacity(sources.len());
        for (desc, source) in iter::zip(&self.sources, sources) {
            views.push(DeviceFrameRef::from_packed(desc, source.view(stream)?)?);
        }
        let tensor = tensor.view_mut(stream)?;
        match &self.places {
            None => Ok(filter.run(stream, &views, &self.regions, tensor)?),
            Some(places) => Ok(filter.run_placed(&views, &self.regions, places, tensor)?),
        }
    }

    /// One step makes the batch from sources in ordinary host memory.
    fn with_uploads(&self, stream: &Stream) -> Result<impl FnMut(usize) -> Result> {
        let filter = self.filter(stream)?;
        let sources = self.sources.iter().map(HostFrame::test_card);
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        let mut tensors = buffer_pool(stream, self.bytes()?[1])?;
        Ok(move |number: usize| {
            let views = Vec::from_iter(sources.iter().map(HostFrame::view));
            let tensor = turn(&mut tensors, number, 1)[0].view_mut(stream)?;
            Ok(filter.run(stream, &views, &self.regions, tensor)?)
        })
    }
}

/// One step scales a 3200x1800 crop of a 4K frame to 1080p, and each step's crop is elsewhere.
pub fn moving_crop(stream: &Stream) -> Result<impl FnMut(usize) -> Result> {
    let converter = Converter::parse("scale=1920:1080", Backend::Auto)?;
    let source = FrameDesc::new(PixelFormat::NV12, 3840, 2160)?;
    let mut sources = frame_pool(stream, &source)?;
    let mut outputs = frame_pool(stream, converter.plan(&source)?.output())?;
    Ok(move |number: usize| {
        let crop = Rect::new(
            1 + (number * 7 % 640) as u32,
            (number * 5 % 360) as u32,
            3200,
            1800,
        );
        let source = turn(&mut sources, number, 1)[0]
            .view(stream)?
            .with_crop(crop)?;
        converter.run(source, turn(&mut outputs, number, 1)[0].view_mut(stream)?)?;
        converter
            .missing_compiler()
            .map_or(Ok(()), |cause| Err(cause.into()))
    })
}

pub fn add(criterion: &mut Criterion, stream: &Stream) -> Result {
    let batches = batches()?;
    for batch in &batches {
        let [read, written] = batch.bytes()?;
        let mut group = criterion.benchmark_group(format!("regions, {}", batch.name));
        group.sampling_mode(SamplingMode::Flat);
        measure(&mut group, "filter", stream, || {
            let filter = batch.filter(stream)?;
            let mut sources = batch.source_pool(stream)?;
            let mut tensors = buffer_pool(stream, written)?;
            Ok(move |number| {
                batch.run(
                    stream,
                    &filter,
                    &turn(&mut sources, number, 1)[0],
                    &mut turn(&mut tensors, number, 1)[0],
                )
            })
        });
        floor::add(&mut group, stream, read, written);
    }
    let mut group = criterion.benchmark_group(format!("regions, {}, uploaded", batches[0].name));
    group.sampling_mode(SamplingMode::Flat);
    measure(&mut group, "filter", stream, || {
        batches[0].with_uploads(stream)
    });
    group.finish();
    let mut group = criterion.benchmark_group("regions, a moving crop");
    group.sampling_mode(SamplingMode::Flat);
    measure(&mut group, "filter", stream, || moving_crop(stream));
    floor::add(&mut group, stream, 3200 * 1800 * 3 / 2, 1920 * 1080 * 3 / 2);
    Ok(())
}
