//! Jobs and batches that convert the transfer or gamut, take alpha as opacity, or flatten.

use itertools::iproduct;

use super::batches::{of_each, slot};
use super::{Batch, Job};
use crate::{
    AlphaMode, Color, Edge, FieldOrder, Matrix, PixelFormat as F, Primaries, Range, Resampler,
    Standardize, ToneMap, Transfer, Turn,
};

pub const PQ: (Primaries, Transfer) = (Primaries::BT2020, Transfer::PQ);
pub const HLG: (Primaries, Transfer) = (Primaries::BT2020, Transfer::HLG);
pub const SDR: (Primaries, Transfer) = (Primaries::BT709, Transfer::BT709);
pub const SRGB: (Primaries, Transfer) = (Primaries::BT709, Transfer::SRGB);
const P3: (Primaries, Transfer) = (Primaries::DISPLAY_P3, Transfer::SRGB);
const BLUE: Color = Color::rgb(0x30, 0x60, 0xC0);

/// HDR video of this size, tone mapped to HD television's colours.
pub fn tone_mapped(space: (Primaries, Transfer), width: u32, height: u32) -> Job {
    Job::new(F::P010LE, width, height)
        .in_matrix(Matrix::Bt2020)
        .in_space(space)
        .output(F::NV12)
        .out_matrix(Matrix::Bt709)
        .out_space(SDR)
}

/// Every curve and peak, with the geometry and the formats that go with HDR video.
pub fn tone_maps() -> Vec<Job> {
    let pq = tone_mapped(PQ, 96, 64);
    let hlg = tone_mapped(HLG, 96, 64);
    let mut jobs = vec![
        hlg.scale(48, 32).turn(Turn::Clock),
        pq.scale(130, 90).resampler(Resampler::LANCZOS),
        pq.crop(3, 5, 71, 50).pad([100, 60], [8, 4], BLUE),
        pq.scale(62, 44).dither().out_range(Range::Full),
        pq.fields(FieldOrder::TopFirst).scale(48, 48),
        hlg.fields(FieldOrder::BottomFirst)
            .deinterlaces()
            .turn(Turn::Cclock),
        hlg.scale(56, 40)
            .output(F::RGBPF16)
            .out_space(SRGB)
            .standardize(Standardize::IMAGENET),
        hlg.output(F::GRAY),
        tone_mapped(PQ, 640, 360).scale(20, 12),
        pq.scale(48, 32).visible(5, 3, 80, 51),
    ];
    for (job, output) in iproduct!([pq, hlg], [F::NV12, F::YUV420P10LE, F::RGB24]) {
        jobs.extend([job.output(output), job.output(output).scale(62, 44)]);
    }
    let maps = [
        ToneMap::Bt2390,
        ToneMap::Hable,
        ToneMap::Reinhard,
        ToneMap::Mobius,
        ToneMap::Clip,
    ];
    for (map, peak) in iproduct!(maps, [150, 600, 10_000]) {
        let job = Job::new(F::RGB48LE, 48, 32).in_space(PQ).out_space(SDR);
        jobs.push(job.tone_map(map).peak_nits(peak));
    }
    jobs
}

/// Each transfer function and each set of primaries, as a source and as an output.
pub fn transfer_conversions() -> Vec<Job> {
    let linear = (Primaries::BT709, Transfer::LINEAR);
    let pal = (Primaries::BT470BG, Transfer(5));
    let ntsc = (Primaries::SMPTE170M, Transfer::BT709);
    let conversions = [
        (F::RGB24, P3, SRGB),
        (F::RGB24, SRGB, P3),
        (F::RGB48LE, SRGB, linear),
        (F::RGB48LE, linear, ntsc),
        (F::GBRP10LE, SDR, PQ),
        (F::GBRP12LE, HLG, PQ),
        (F::GBRP12LE, PQ, HLG),
        (F::RGB48LE, PQ, (Primaries::DISPLAY_P3, Transfer::PQ)),
        (F::YUV420P, ntsc, SDR),
        (F::YUYV422, pal, SDR),
        (F::RGBPF32, SDR, pal),
    ];
    let jobs = conversions.into_iter().flat_map(|(output, from, to)| {
        let job = Job::new(F::RGB48LE, 48, 32).output(output);
        let job = job.in_space(from).out_space(to).peak_nits(4000);
        [job, job.scale(42, 28)]
    });
    let others = [F::RGBPF32, F::GRAY, F::BGR0, F::RGBA, F::YUVA420P].map(|source| {
        Job::new(source, 48, 32)
            .in_space(SRGB)
            .out_space(PQ)
            .scale(40, 30)
    });
    jobs.chain(others).collect()
}

/// Alpha as opacity: straight, premultiplied, and flattened.
pub fn opacities() -> Vec<Job> {
    let formats = [
        F::RGBA,
        F::ARGB,
        F::RGBA64LE,
        F::GBRAP,
        F::YUVA444P,
        F::VUYA,
        F::RGB10A2LE,
    ];
    let straight = |format| Job::new(format, 50, 40).alpha(AlphaMode::Straight);
    let rgba = straight(F::RGBA);
    let premultiplied = straight(F::RGBA).alpha(AlphaMode::Premultiplied);
    let mut jobs = vec![
        rgba,
        rgba.scale(31, 24).resampler(Resampler::NEAREST),
        rgba.scale(80, 70).resampler(Resampler::LANCZOS),
        rgba.crop(3, 5, 41, 30)
            .scale(20, 33)
            .turn(Turn::Clock)
            .pad([40, 30], [2, 4], BLUE),
        rgba.scale(31, 24).output(F::RGB24),
        rgba.output(F::YUVA420P),
        rgba.fields(FieldOrder::BottomFirst).deinterlaces(),
        rgba.fields(FieldOrder::TopFirst).scale(31, 24),
        rgba.scale(31, 24).visible(5, 3, 40, 31),
        rgba.scale(31, 24).in_space(P3).out_space(SRGB),
        rgba.in_space(P3).out_space(SRGB).background(BLUE),
        Job::new(F::RGBA, 400, 6)
            .alpha(AlphaMode::Straight)
            .scale(4, 400),
        straight(F::YUVA420P).scale(31, 24),
        premultiplied
            .scale(31, 24)
            .pad([40, 30], [2, 4], Color([255, 128, 0, 100])),
        premultiplied.in_space(P3).out_space(SRGB),
    ];
    jobs.extend(formats.map(|format| straight(format).scale(37, 30)));
    let sources = [
        rgba,
        premultiplied,
        Job::new(F::YUVA420P, 50, 40),
        Job::new(F::RGBA64LE, 50, 40),
    ];
    for (source, output) in iproduct!(sources, [F::BGRA, F::NV12, F::RGB48LE]) {
        let job = source.background(BLUE).output(output);
        jobs.extend([job, job.scale(37, 30)]);
    }
    // With no background, only tagged alpha is flattened.
    let sources = [
        rgba,
        premultiplied,
        straight(F::YUVA420P),
        Job::new(F::RGBA, 50, 40),
    ];
    for (source, output) in iproduct!(sources, [F::BGR0, F::NV12, F::GRAY, F::RGBPF16]) {
        jobs.extend([source.output(output), source.output(output).scale(37, 30)]);
    }
    let deep = straight(F::RGBA64LE).output(F::RGB48LE);
    jobs.extend([
        deep.in_space(PQ),
        deep.in_space(HLG),
        deep.in_space(PQ).out_space(SRGB),
    ]);
    jobs
}

/// The planar formats whose alpha has more than 8 bits.
pub(super) const DEEP_ALPHA_FORMATS: [F; 11] = [
    F::YUVA420P10LE,
    F::YUVA420P16LE,
    F::YUVA422P10LE,
    F::YUVA422P12LE,
    F::YUVA422P16LE,
    F::YUVA444P10LE,
    F::YUVA444P12LE,
    F::YUVA444P16LE,
    F::GBRAP10LE,
    F::GBRAP12LE,
    F::GBRAP16LE,
];

/// Each of those formats scaled, as a source and as an output, with untagged and with tagged alpha.
pub fn deep_alpha_planes() -> Vec<Job> {
    let jobs = |format| {
        let untagged = [
            Job::new(format, 50, 40).scale(37, 30),
            Job::new(format, 50, 40).scale(62, 44).output(F::RGB24),
            Job::new(F::RGBA64LE, 50, 40).scale(37, 30).output(format),
        ];
        let straight = untagged.map(|job| job.alpha(AlphaMode::Straight));
        let premultiplied = untagged.map(|job| job.alpha(AlphaMode::Premultiplied));
        [untagged, straight, premultiplied].concat()
    };
    DEEP_ALPHA_FORMATS.into_iter().flat_map(jobs).collect()
}

/// Each of those formats into a model's batch, with untagged and with tagged alpha.
pub fn deep_alpha_regions() -> Vec<Batch> {
    let batch = |format| {
        let untagged = Job::new(format, 61, 45);
        let sources = [untagged, untagged.alpha(AlphaMode::Straight)];
        Batch::new(slot(F::RGBPF32, 36, 32), &sources, of_each(&sources))
    };
    DEEP_ALPHA_FORMATS.map(batch).into()
}

/// Sources of several transfers, gamuts and kinds of alpha, into one batch.
pub fn non_linear_regions() -> Vec<Batch> {
    let sources = [
        tone_mapped(PQ, 90, 70).peak_nits(4000),
        tone_mapped(PQ, 64, 48),
        tone_mapped(HLG, 50, 80),
        Job::new(F::RGB24, 40, 33).in_space(P3),
        Job::new(F::RGB24, 40, 33).in_space(SRGB),
        Job::new(F::RGBA, 61, 45)
            .in_space(SRGB)
            .alpha(AlphaMode::Straight),
    ];
    let tensor = slot(F::RGBPF16, 36, 32).standardize(Standardize::IMAGENET);
    let slots = [
        tensor
            .resampler(Resampler::BILINEAR.with_edge(Edge::Drop))
            .background(Color::WHITE),
        slot(F::NV12, 36, 32).tone_map(ToneMap::Hable),
        slot(F::RGBA, 36, 32),
        slot(F::RGB24, 36, 32),
    ];
    let batch = |slot: Job| Batch::new(slot.out_space(SRGB), &sources, of_each(&sources));
    slots.map(batch).into()
}
