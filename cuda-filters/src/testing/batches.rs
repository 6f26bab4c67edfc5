//! Batches of regions worth running on every back end, small enough for a kernel that runs on the host.

use fastrand::Rng;
use itertools::iproduct;

pub use super::defaults::regions_of_large_frames;
pub use super::floats::unclipped_regions;
pub use super::non_linear::{deep_alpha_regions, non_linear_regions};
use super::random::Draw;
use super::tables::RESAMPLERS;
pub use super::turned_batches::{random_turned_batches, turned_regions, turned_sources};
use super::{Batch, Job, Memory};
use crate::{
    ChromaSiting, Color, Edge, Fit, Flip, Matrix, PixelFormat as F, Range, Region, Resampler,
    Rounding, Standardize,
};

pub(super) const FLIPS: [Flip; 4] = [Flip::None, Flip::Horizontal, Flip::Vertical, Flip::Both];
const FITS: [Fit; 6] = [
    Fit::Stretch,
    Fit::Letterbox,
    Fit::LetterboxTopLeft,
    Fit::CenterCrop,
    Fit::ResizeAndCenterCrop(37),
    Fit::ResizeAndCenterCrop(21),
];
const ROUNDINGS: [Rounding; 3] = [
    Rounding::Nearest,
    Rounding::Torchvision,
    Rounding::Transformers,
];

/// A slot with blue padding.
pub(super) fn slot(format: F, width: u32, height: u32) -> Job {
    Job::new(format, width, height).pad([width, height], [0, 0], Color([0x30, 0x60, 0xC0, 0x80]))
}

/// Regions of the first source, with each flip in turn.
fn flipped(rectangles: &[[f32; 4]]) -> Vec<Region> {
    let region = |(&edges, flip)| Region::new(0, edges).with_flip(flip);
    rectangles
        .iter()
        .zip(FLIPS.into_iter().cycle())
        .map(region)
        .collect()
}

/// Every source whole, and a part of each.
pub(super) fn of_each(sources: &[Job]) -> Vec<Region> {
    let regions = |(index, source): (usize, &Job)| {
        let whole = Region::whole(index, &source.desc());
        let [left, top, right, bottom] = whole.edges;
        let part = [left + 2.25, top + 1.5, right * 0.7, bottom * 0.9];
        [whole, Region::new(index, part).with_flip(FLIPS[index % 4])]
    };
    sources.iter().enumerate().flat_map(regions).collect()
}

/// Photos and frames of several sizes into standardised tensors, in every kind of memory.
pub fn model_inputs() -> Vec<Batch> {
    let memories = [Memory::TIGHT, Memory::ALIGNED, Memory::ODD];
    let batch = |(format, resampler, memory): (F, Resampler, Memory)| {
        let sources = [(301, 250), (97, 160), (40, 33)]
            .map(|(width, height)| Job::new(format, width, height));
        let slot = slot(F::RGBPF16, 56, 56)
            .standardize(Standardize::IMAGENET)
            .resampler(resampler.with_edge(Edge::Drop));
        Batch {
            memory,
            ..Batch::new(slot, &sources, of_each(&sources))
        }
    };
    iproduct!(
        [F::RGB24, F::NV12],
        [Resampler::BILINEAR, Resampler::BICUBIC],
        memories
    )
    .map(batch)
    .collect()
}

pub fn every_source_format() -> Vec<Batch> {
    let batch = |&format: &F| {
        let sources = [Job::new(format, 75, 41)];
        Batch {
            memory: Memory::ODD,
            ..Batch::new(slot(F::RGBA, 30, 20), &sources, of_each(&sources))
        }
    };
    F::ALL.iter().map(batch).collect()
}

/// The letterboxes start inside chroma samples.
pub fn every_slot_format() -> Vec<Batch> {
    let batch = |&format: &F| {
        let regions = flipped(&[[0.0, 0.0, 60.0, 40.0], [9.5, 1.0, 35.0, 39.5]]);
        let batch = Batch::new(slot(format, 33, 29), &[Job::new(F::NV12, 60, 40)], regions);
        Batch {
            fit: Fit::Letterbox,
            ..batch
        }
    };
    F::ALL.iter().map(batch).collect()
}

pub fn every_fit() -> Vec<Batch> {
    let sources = [(64, 48), (50, 77), (90, 31), (32, 32), (71, 32)]
        .map(|(width, height)| Job::new(F::RGB24, width, height));
    let batch = |(fit, rounding)| Batch {
        fit,
        rounding,
        ..Batch::new(
            slot(F::BGRPF32, 32, 32).resampler(Resampler::BILINEAR),
            &sources,
            of_each(&sources),
        )
    };
    iproduct!(FITS, ROUNDINGS).map(batch).collect()
}

pub fn every_curve() -> Vec<Batch> {
    let others = [
        Resampler::AREA,
        Resampler::BILINEAR.aliased(),
        Resampler::BICUBIC.aliased(),
    ];
    let regions = flipped(&[
        [0.0, 0.0, 150.0, 100.0],
        [10.3, 20.6, 19.1, 31.2],
        [3.0, 5.0, 43.0, 29.0],
        [0.5, 40.0, 149.5, 43.0],
    ]);
    let batch = |(resampler, edge, output): (Resampler, Edge, F)| {
        let slot = slot(output, 40, 24).resampler(resampler.with_edge(edge));
        Batch::new(slot, &[Job::new(F::YUV420P, 150, 100)], regions.clone())
    };
    iproduct!(
        RESAMPLERS.into_iter().chain(others),
        [Edge::Mirror, Edge::Drop],
        [F::NV12, F::RGBF32LE]
    )
    .map(batch)
    .collect()
}

/// Regions that leave the visible picture on each side, on all sides, and altogether.
pub fn overhanging_regions() -> Vec<Batch> {
    let regions = flipped(&[
        [-20.0, 10.0, 40.0, 50.0],
        [30.0, -15.5, 70.0, 30.0],
        [50.25, 20.0, 130.0, 44.0],
        [20.0, 40.0, 60.0, 100.75],
        [-100.0, -100.0, 200.0, 200.0],
        [100.0, 0.0, 140.0, 40.0],
        [-9.0, -9.0, 0.0, 0.0],
        // The first and the last pixel have their centres just on the picture's edges.
        [5.0, 3.0, 87.0, 69.0],
    ]);
    let source = |format| Job::new(format, 96, 80).visible(6, 4, 80, 64);
    let tensor = slot(F::RGBPF16, 41, 33).standardize(Standardize::IMAGENET);
    let slots = [
        tensor,
        tensor.pads_with_zeros(),
        slot(F::NV12, 41, 33).dither(),
    ];
    let batch = |(format, slot, fit)| Batch {
        fit,
        ..Batch::new(slot, &[source(format)], regions.clone())
    };
    iproduct!([F::NV12, F::BGRA], slots, [Fit::Stretch, Fit::Letterbox])
        .map(batch)
        .collect()
}

/// Specks, slivers, the largest regions allowed, and strips or bands that shared memory cannot hold.
pub fn extreme_regions() -> Vec<Batch> {
    let odd_shapes = flipped(&[
        [7.0, 9.0, 7.001, 9.001],
        [0.0, 0.0, 0.000002, 0.000002],
        [39.999, 0.0, 40.0, 30.0],
        [0.0, 11.5, 40.0, 11.501],
        [-65536.0, -65536.0, 65536.0, 65536.0],
        // One pixel of a stretched slot has its centre in the picture.
        [-10490.0, -10490.0, 9510.0, 7510.0],
    ]);
    let mut batches = Vec::new();
    for (fit, edge) in iproduct!(
        [Fit::Stretch, Fit::Letterbox, Fit::CenterCrop],
        [Edge::Mirror, Edge::Drop]
    ) {
        let slot = slot(F::RGBPF32, 20, 18).resampler(Resampler::BICUBIC.with_edge(edge));
        batches.push(Batch {
            fit,
            ..Batch::new(slot, &[Job::new(F::NV12, 40, 30)], odd_shapes.clone())
        });
    }
    // The middle pixel of its slot has its centre in the picture, and nearly all its taps outside.
    let huge = Region::new(0, [-65000.0, -65000.0, 65030.0, 65020.0]);
    for (resampler, (format, side)) in iproduct!(
        [Resampler::AREA, Resampler::LANCZOS, Resampler::NEAREST],
        [(F::RGB48LE, 7), (F::RGBPF32, 1), (F::YUV411P, 1)]
    ) {
        let slot = slot(format, side, side).resampler(resampler);
        let regions = odd_shapes.iter().copied().chain([huge]);
        batches.push(Batch::new(slot, &[Job::new(F::NV12, 40, 30)], regions));
    }
    for (format, [width, height]) in iproduct!(
        [F::NV12, F::RGB24, F::P010LE],
        [[6000, 20], [20, 6000], [900, 700]]
    ) {
        let sources = [Job::new(format, width, height)];
        batches.push(Batch::new(
            slot(F::RGB24, 18, 17),
            &sources,
            of_each(&sources),
        ));
    }
    batches
}

/// Each source keeps its own format and tags, and an untagged matrix goes by its own size.
pub fn mixed_sources() -> Vec<Batch> {
    let nv12 = Job::new(F::NV12, 64, 40);
    let sources = [
        nv12,
        Job::new(F::RGB24, 33, 50),
        nv12.in_range(Range::Full),
        Job::new(F::NV12, 1280, 8),
        nv12.in_matrix(Matrix::Bt2020)
            .in_siting(ChromaSiting::TopLeft),
        Job::new(F::GRAY, 20, 20),
        Job::new(F::RGB48LE, 30, 20),
        nv12,
    ];
    let mut regions = of_each(&sources);
    Rng::with_seed(1).shuffle(&mut regions);
    [F::RGBPBF16, F::YUV420P]
        .map(|format| Batch::new(slot(format, 24, 20), &sources, regions.clone()))
        .to_vec()
}

pub fn random_batches() -> Vec<Batch> {
    (0..100)
        .map(|seed| random_batch(&mut Draw(Rng::with_seed(seed))))
        .collect()
}

pub(super) fn random_batch(draw: &mut Draw) -> Batch {
    let size = draw.size(70);
    let mut slot = slot(draw.format(), size.width, size.height).resampler(draw.resampler());
    slot.source = draw.format();
    draw.add_color(&mut slot);
    let sources = [(); 2].map(|()| {
        let size = draw.size(200);
        Job {
            size,
            visible: draw.chance(30).then(|| draw.rect(size)),
            pad: None,
            ..slot
        }
    });
    let regions = [(); 4].map(|()| {
        let source = draw.0.usize(..sources.len());
        let size = sources[source].size;
        let [[left, right], [top, bottom]] = [size.width, size.height].map(|side| {
            let first = draw.0.f32();
            let second = draw.0.f32();
            // Up to a fifth of the picture's side lies outside it.
            [first.min(second), first.max(second) + 0.01]
                .map(|share| (1.4 * share - 0.2) * side as f32)
        });
        Region::new(source, [left, top, right, bottom]).with_flip(draw.one_of(&FLIPS))
    });
    Batch {
        fit: draw.one_of(&FITS),
        rounding: draw.one_of(&ROUNDINGS),
        memory: draw.memory(),
        ..Batch::new(slot, &sources, regions)
    }
}
