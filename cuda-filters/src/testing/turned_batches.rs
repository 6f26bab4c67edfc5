//! Batches with turned regions, and with sources that are not stored upright.

use fastrand::Rng;
use itertools::iproduct;

use super::batches::{FLIPS, random_batch, slot};
use super::random::Draw;
use super::{Batch, Job, Memory, Steps};
use crate::{ChromaSiting, Edge, Fit, PixelFormat as F, Region, Resampler, Rounding, Turn};

/// No turn, and each of the seven.
pub(super) fn all_turns() -> Vec<Option<Turn>> {
    Vec::from_iter([None].into_iter().chain(Turn::ALL.map(Some)))
}

/// Each turn of a region inside its picture and of one that overhangs, into slots that are not square.
pub fn turned_regions() -> Vec<Batch> {
    let rectangles = [[3.5, 2.0, 58.25, 31.0], [-9.0, 11.5, 25.0, 52.0]];
    let regions = iproduct!(rectangles, all_turns()).zip(FLIPS.into_iter().cycle().step_by(3));
    let regions =
        regions.map(|((edges, turn), flip)| Region::new(0, edges).with_turn(turn).with_flip(flip));
    let regions = Vec::from_iter(regions);
    let batch = |(source, output, fit): (F, F, Fit)| Batch {
        fit,
        rounding: Rounding::Torchvision,
        memory: Memory::ODD,
        ..Batch::new(
            slot(output, 37, 22),
            &[Job::new(source, 61, 40)],
            regions.clone(),
        )
    };
    [
        (F::RGB24, F::RGBPF16, Fit::Stretch),
        (F::NV12, F::RGBPF32, Fit::Letterbox),
        (F::NV12, F::NV12, Fit::LetterboxTopLeft),
        (F::YUYV422, F::YUYV422, Fit::CenterCrop),
        (F::RGB48LE, F::YUV411P, Fit::ResizeAndCenterCrop(29)),
    ]
    .map(batch)
    .to_vec()
}

/// A source with each turn and a crop rectangle off the chroma grid. Each gives its whole picture, a
/// part that overhangs, and a turned part.
pub fn turned_sources() -> Vec<Batch> {
    let turns = all_turns();
    let batch = |(source, slot, fit): (Job, Job, Fit)| {
        let mut batch = Batch::new(slot, &[source.visible(3, 5, 48, 24); 8], []);
        batch.fit = fit;
        batch.source_turns.clone_from(&turns);
        for index in 0..turns.len() {
            batch.regions.extend([
                Region::whole(index, &batch.source_desc(index)),
                Region::new(index, [-4.5, 7.25, 19.0, 55.0]).with_flip(FLIPS[index % 4]),
                Region::new(index, [5.0, 6.0, 21.5, 22.0]).with_turn(turns[(3 * index + 1) % 8]),
            ]);
        }
        batch
    };
    let nv12 = Job::new(F::NV12, 55, 34);
    let dropped = Resampler::BILINEAR.with_edge(Edge::Drop);
    [
        (
            nv12,
            slot(F::RGBPF16, 30, 19).resampler(dropped),
            Fit::Letterbox,
        ),
        (
            nv12.in_siting(ChromaSiting::TopLeft),
            slot(F::YUV420P, 21, 34),
            Fit::Stretch,
        ),
        (
            Job::new(F::YUV422P10LE, 55, 34),
            slot(F::RGB48LE, 18, 20),
            Fit::CenterCrop,
        ),
        // Every centre of a whole picture lies on the edge between two source pixels.
        (
            nv12,
            slot(F::RGB24, 12, 6).resampler(Resampler::NEAREST),
            Fit::Stretch,
        ),
    ]
    .map(batch)
    .to_vec()
}

pub fn random_turned_batches() -> Vec<Batch> {
    let batch = |seed| random_turned_batch(&mut Draw(Rng::with_seed(seed)));
    (1000..1040).map(batch).collect()
}

pub(super) fn random_turned_batch(draw: &mut Draw) -> Batch {
    let turns = all_turns();
    let mut batch = random_batch(draw);
    batch.source_turns.fill_with(|| draw.one_of(&turns));
    for region in &mut batch.regions {
        region.turn = draw.one_of(&turns);
        // The edges were drawn to suit the stored frame's sides.
        if Steps::of(batch.source_turns[region.source]).transposes {
            let [left, top, right, bottom] = region.edges;
            region.edges = [top, left, bottom, right];
        }
    }
    batch
}
