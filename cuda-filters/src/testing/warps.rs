//! Tables of warps, and the check of the slots that they fill.

use fastrand::Rng;

use super::batches::slot;
use super::case::assert_frame_is;
use super::guarded::Guarded;
use super::non_linear::{PQ, SRGB};
use super::upright::{Steps, Stored};
use super::{Batch, Job, Memory, in_parallel, reference};
use crate::{
    AlphaMode, ChromaSiting, Color, HostFrameRef, PixelFormat as F, Resampler, Result, Slots,
    Standardize, Turn, Warp,
};

/// Fills the first slots of a batch from warps of sources.
pub type WarpBackend<'a> =
    dyn Fn(&Slots, &[HostFrameRef<'_>], &[Warp], &mut [u8]) -> Result<()> + Sync + 'a;

const UNTOUCHED: u8 = 0x5a;

/// Runs every table on noise. Panics unless each slot is within the reference's tolerance.
pub fn check_all(backend: &WarpBackend<'_>) {
    let batches = batches();
    in_parallel(&Vec::from_iter(batches.iter().zip(0..)), |(batch, seed)| {
        check(batch, &random_warps(batch.sources.len(), seed), backend);
    });
}

fn check(batch: &Batch, warps: &[Warp], backend: &WarpBackend<'_>) {
    let (pictures, frames) = batch.noise();
    let views = Vec::from_iter(frames.iter().map(Guarded::view));
    let slots = batch.slots();
    let before = batch.memory.output.misalignment;
    let slot_bytes = slots.desc().unwrap().packed_bytes();
    let end = before + warps.len() * slot_bytes;
    let mut bytes = vec![UNTOUCHED; end + 64];
    backend(&slots, &views, warps, &mut bytes[before..])
        .unwrap_or_else(|error| panic!("{error}\n{batch:?}"));
    assert!(
        bytes[..before]
            .iter()
            .chain(&bytes[end..])
            .all(|&byte| byte == UNTOUCHED)
    );

    for (warp, made) in warps.iter().zip(bytes[before..].chunks(slot_bytes)) {
        let source = &batch.sources[warp.source];
        let stored = Stored {
            visible: source.visible_rect(),
            turn: Steps::of(batch.source_turns[warp.source]),
        };
        let to_source = |position| {
            let edges = solved(&warp.matrix, position).map(|centre| [centre + 0.5; 2]);
            stored.in_frame(edges).map(|[edge, _]| edge - 0.5)
        };
        let job = Job {
            edges: Some([0.0; 4]),
            scale: Some(batch.slot.size),
            pad: None,
            ..batch.colors_from(source)
        };
        let expected =
            reference::warped(&job, &pictures[warp.source], &to_source, batch.pad_color());
        assert_frame_is(&job, made, expected);
    }
}

/// The point that `matrix` takes to `position`, by Cramer's rule.
fn solved(matrix: &[[f64; 3]; 3], position: [f64; 2]) -> [f64; 2] {
    let [[a, b, e], [c, d, f]] =
        [0, 1].map(|r| [0, 1, 2].map(|k| matrix[r][k] - position[r] * matrix[2][k]));
    [
        (b * f - e * d) / (a * d - b * c),
        (e * c - a * f) / (a * d - b * c),
    ]
}

/// Turns, shears and perspectives that enlarge, shrink, or do both. Most show an edge of the picture.
/// Their numbers are exact in `f32`.
fn random_warps(sources: usize, seed: u64) -> Vec<Warp> {
    let mut random = Rng::with_seed(seed);
    let mut around = |size: f64| (2.0 * random.f64() - 1.0) * size;
    let scales = [
        [1.0, 1.0],
        [2.5, 1.7],
        [0.4, 0.3],
        [1.6, 0.25],
        [0.7, 0.9],
        [-0.5, 0.5],
    ];
    let warp = |(index, [across, down]): (usize, [f64; 2])| {
        let (sine, cosine) = around(3.2).sin_cos();
        let tilt = if index % 2 == 1 { 0.006 } else { 0.0 };
        let row = |x: f64, y: f64, shift: f64| [x, y, shift - 14.0 * (x + y)];
        let matrix = [
            row(across * cosine, across * sine, 9.0 + around(4.0)),
            row(-down * sine, down * cosine, 6.0 + around(4.0)),
            [around(tilt), around(tilt), 1.0],
        ];
        Warp::perspective(
            index % sources,
            matrix.map(|row| row.map(|entry| f64::from(entry as f32))),
        )
    };
    scales.into_iter().enumerate().map(warp).collect()
}

fn batches() -> Vec<Batch> {
    let source = |format| Job::new(format, 37, 29);
    let slot = |format| slot(format, 19, 13).pad([19, 13], [0, 0], Color::rgb(200, 30, 114));
    let tensor = slot(F::RGBPF32).resampler(Resampler::BILINEAR);
    let mut batches = Vec::new();
    for resampler in [
        Resampler::NEAREST,
        Resampler::BILINEAR,
        Resampler::BILINEAR.aliased(),
        Resampler::BICUBIC,
        Resampler::BICUBIC.aliased(),
        Resampler::LANCZOS,
    ] {
        batches.push(Batch::new(
            tensor.resampler(resampler),
            &[source(F::RGB24), source(F::NV12)],
            [],
        ));
    }
    let standardized = slot(F::BGRPF16).standardize(Standardize::IMAGENET);
    for (source, slot) in [
        (
            source(F::YUYV422).in_siting(ChromaSiting::Center),
            slot(F::RGB24),
        ),
        (source(F::YUV411P).visible(5, 3, 27, 22), slot(F::GRAY)),
        (source(F::P010LE).visible(3, 1, 30, 25), standardized),
        (source(F::NV24), standardized.pads_with_zeros()),
        (source(F::GRAY16LE), slot(F::RGBBF16LE)),
        (source(F::RGBPF16).magnitude(256.0), tensor),
        (source(F::BGRA), slot(F::RGBA).dither()),
        (source(F::RGBA).alpha(AlphaMode::Straight), tensor),
        (source(F::P010LE).in_space(PQ), tensor.out_space(SRGB)),
    ] {
        batches.push(Batch {
            memory: Memory::ODD,
            ..Batch::new(slot, &[source], [])
        });
    }
    for turns in Turn::ALL.chunks(4) {
        let sources = vec![source(F::NV12).visible(2, 4, 33, 24); turns.len()];
        batches.push(Batch {
            source_turns: turns.iter().copied().map(Some).collect(),
            ..Batch::new(tensor, &sources, [])
        });
    }
    batches
}
