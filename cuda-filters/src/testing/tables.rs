//! Jobs worth running on every back end, small enough for a kernel that runs on the host.

use itertools::iproduct;

use super::Job;
pub use super::floats::unclipped_floats;
pub use super::non_linear::{deep_alpha_planes, opacities, tone_maps, transfer_conversions};
use crate::{
    ChromaSiting, Color, Edge, FieldOrder, Interpolation, Matrix, PixelFormat as F, Range,
    Resampler, Standardize, Turn,
};

pub const RESAMPLERS: [Resampler; 4] = [
    Resampler::NEAREST,
    Resampler::BILINEAR,
    Resampler::BICUBIC,
    Resampler::LANCZOS,
];
pub(super) const RANGES: [Range; 2] = [Range::Limited, Range::Full];
pub(super) const MATRICES: [Matrix; 5] = [
    Matrix::Bt601,
    Matrix::Bt709,
    Matrix::Bt2020,
    Matrix::Fcc,
    Matrix::Smpte240m,
];
pub(super) const SITINGS: [ChromaSiting; 6] = [
    ChromaSiting::Left,
    ChromaSiting::Center,
    ChromaSiting::TopLeft,
    ChromaSiting::Top,
    ChromaSiting::BottomLeft,
    ChromaSiting::Bottom,
];
const COMMON: [F; 4] = [F::NV12, F::YUV420P, F::P010LE, F::BGRA];
const BLUE: Color = Color::rgb(0x30, 0x60, 0xC0);

/// The usual formats, scaled, turned and converted.
pub fn common_jobs() -> Vec<Job> {
    let mut jobs = vec![
        Job::new(F::YUV420P, 427, 241).scale(213, 121),
        Job::new(F::NV12, 160, 90)
            .scale(80, 44)
            .resampler(Resampler::BILINEAR.aliased()),
    ];
    for (format, resampler, (width, height)) in
        iproduct!(COMMON, RESAMPLERS, [(80, 44), (106, 60), (250, 142)])
    {
        jobs.push(
            Job::new(format, 160, 88)
                .scale(width, height)
                .resampler(resampler),
        );
    }
    jobs.extend(
        iproduct!(COMMON, Turn::ALL).map(|(format, turn)| Job::new(format, 162, 90).turn(turn)),
    );
    for turn in Turn::ALL {
        let job = Job::new(F::NV12, 160, 180).scale(80, 90).turn(turn);
        jobs.extend([job, job.turn_first()]);
    }
    for (source, output) in [(F::P010LE, F::NV12), (F::NV12, F::YUV420P)] {
        let job = Job::new(source, 160, 88).output(output);
        jobs.extend([job, job.scale(80, 44), job.scale(80, 44).turn(Turn::Clock)]);
    }
    jobs
}

/// Each format scaled, turned, mirrored at an odd size, read and written.
pub fn every_format() -> Vec<Job> {
    let jobs = |&format: &F| {
        let job = Job::new(format, 50, 30);
        [
            job.scale(42, 26),
            job.turn(Turn::Clock),
            Job::new(format, 37, 21).turn(Turn::Reversal),
            job.scale(66, 38).output(F::NV12),
            Job::new(F::YUV420P10LE, 50, 30).output(format),
        ]
    };
    F::ALL.iter().flat_map(jobs).collect()
}

/// Ranges, matrices, depths and sitings.
pub fn colour_conversions() -> Vec<Job> {
    let of = |format| Job::new(format, 48, 32);
    let mut jobs = Vec::new();
    for (range, matrix) in iproduct!(RANGES, MATRICES) {
        jobs.push(
            of(F::NV12)
                .in_range(range)
                .in_matrix(matrix)
                .output(F::RGB24),
        );
        jobs.push(
            of(F::BGRA)
                .output(F::NV12)
                .out_range(range)
                .out_matrix(matrix),
        );
    }
    let depths = [
        (F::NV12, F::P010LE),
        (F::P010LE, F::NV12),
        (F::YUV420P, F::P016LE),
        (F::NV12, F::GRAY),
    ];
    for ((source, output), from, to) in iproduct!(depths, RANGES, RANGES) {
        jobs.push(of(source).in_range(from).output(output).out_range(to));
    }
    for (from, to) in iproduct!(MATRICES, MATRICES) {
        jobs.push(of(F::YUV420P).scale(40, 26).in_matrix(from).out_matrix(to));
    }
    for siting in SITINGS {
        jobs.push(of(F::YUV420P).in_siting(siting).scale(24, 16));
        jobs.push(
            of(F::YUV420P)
                .in_siting(ChromaSiting::Center)
                .out_siting(siting),
        );
    }
    jobs.extend(Turn::ALL.map(|turn| of(F::YUV420P).turn(turn).out_siting(ChromaSiting::Left)));
    // The untagged matrix goes by the size.
    for (width, height) in [(1280, 4), (1278, 4), (4, 576), (4, 578)] {
        jobs.push(Job::new(F::NV12, width, height).output(F::RGB24));
        jobs.push(of(F::RGB24).scale(width, height).output(F::NV12));
    }
    // That is the visible size: a decoder stores 576 rows in a taller surface.
    jobs.push(
        Job::new(F::NV12, 4, 608)
            .visible(0, 0, 4, 576)
            .output(F::RGB24),
    );
    jobs
}

/// Tiny and odd sizes, crops off the chroma grid, steep ratios and unusual curves.
pub fn awkward_geometry() -> Vec<Job> {
    let mut jobs = vec![
        Job::new(F::NV12, 192, 112)
            .visible(0, 0, 192, 108)
            .scale(128, 72),
        Job::new(F::YUV420P, 2048, 20)
            .scale(8, 20)
            .resampler(Resampler::LANCZOS),
        Job::new(F::YUV420P, 20, 2048)
            .scale(20, 6)
            .resampler(Resampler::LANCZOS),
        Job::new(F::RGB24, 300, 225).scale(199, 133),
        Job::new(F::YUV411P, 37, 22).turn(Turn::Cclock),
    ];
    let widths = [1, 2, 3, 5, 15, 17, 31, 33, 63, 67, 129, 270];
    jobs.extend(widths.map(|width| Job::new(F::NV12, width, 11).scale(width * 2 / 3 + 1, 7)));
    for ((width, height), turn) in
        iproduct!([(1, 1), (5, 3), (113, 113)], [Turn::Clock, Turn::Hflip])
    {
        jobs.push(Job::new(F::YUV420P, width, height).turn(turn));
    }
    for ((width, height), resampler) in iproduct!([(8, 8), (16, 4), (1, 1), (300, 200)], RESAMPLERS)
    {
        jobs.push(
            Job::new(F::GRAY, 8, 8)
                .scale(width, height)
                .resampler(resampler),
        );
    }
    for (x, y) in [(8, 6), (1, 1), (3, 0), (32, 34)] {
        let job = Job::new(F::NV12, 64, 64).crop(x, y, 32, 30);
        jobs.extend([job, job.scale(20, 20), job.turn(Turn::ClockFlip)]);
    }
    let cubics = [0.0, 0.75, 1.0].map(|c| Interpolation::Bicubic { c });
    let sincs = [1.0, 2.5, 4.0, 10.0].map(|radius| Interpolation::Lanczos { radius });
    for curve in cubics.into_iter().chain(sincs) {
        jobs.push(
            Job::new(F::NV12, 96, 64)
                .scale(60, 44)
                .resampler(Resampler::new(curve)),
        );
    }
    jobs
}

/// Parts of a scaled picture, whose taps reach outside that part.
pub fn crops_after_scales() -> Vec<Job> {
    let cases = iproduct!(
        [F::NV12, F::BGRA],
        [(0, 0), (8, 6), (7, 3)],
        [None, Some(Turn::Clock), Some(Turn::Reversal)]
    );
    let job = |(format, (x, y), turn)| Job {
        turn,
        ..Job::new(format, 96, 80).scale(60, 64).keep(x, y, 41, 38)
    };
    cases.map(job).collect()
}

/// Pictures on a canvas.
pub fn padded_pictures() -> Vec<Job> {
    let mut jobs = vec![
        Job::new(F::YUYV422, 21, 9).pad([37, 20], [4, 3], BLUE),
        Job::new(F::YUVA420P, 21, 9).pad([21, 90], [0, 70], Color([9, 200, 90, 77])),
        Job::new(F::GRAY, 1, 1).pad([300, 3], [299, 2], BLUE),
    ];
    for (format, color) in iproduct!(COMMON, [Color::BLACK, BLUE]) {
        let job = Job::new(format, 70, 44).pad([96, 80], [8, 6], color);
        jobs.extend(
            [job, job.scale(51, 30)]
                .into_iter()
                .flat_map(|job| [job, job.turn(Turn::Clock)]),
        );
    }
    jobs
}

/// Packed 4:2:2 outputs, whose luma and chroma are written apart, over several tiles.
pub fn packed_pairs() -> Vec<Job> {
    let mut jobs = Vec::new();
    for output in [F::YUYV422, F::UYVY422, F::YVYU422] {
        let deep = Job::new(F::P210LE, 601, 20).output(output);
        jobs.extend([
            Job::new(F::YUYV422, 601, 20).output(output),
            Job::new(F::YUV440P, 20, 300)
                .turn(Turn::Clock)
                .output(output),
            deep.dither(),
            deep.scale(333, 14).dither(),
            deep.scale(400, 12).fields(FieldOrder::TopFirst),
            deep.scale(14, 301).turn(Turn::Clock),
        ]);
    }
    jobs
}

/// Letterboxed and standardised floats.
pub fn tensors() -> Vec<Job> {
    let mut jobs = Vec::new();
    for output in [F::RGBPF32, F::RGBPF16] {
        let job = Job::new(F::NV12, 192, 108)
            .scale(64, 36)
            .resampler(Resampler::BILINEAR);
        let letterbox = job
            .output(output)
            .pad([64, 64], [0, 14], Color::rgb(114, 114, 114));
        jobs.extend([letterbox, letterbox.standardize(Standardize::IMAGENET)]);
        jobs.push(job.resampler(Resampler::BILINEAR.aliased()).output(output));
        for source in [F::NV12, F::P010LE, F::RGB24, output] {
            let job = Job::new(source, 160, 90)
                .crop(33, 21, 75, 45)
                .output(output);
            let job = job.standardize(Standardize::IMAGENET);
            jobs.extend([job, job.scale(56, 56)]);
        }
    }
    for &output in F::ALL.iter().filter(|format| format.is_float()) {
        let job = Job::new(F::NV12, 96, 54)
            .output(output)
            .standardize(Standardize::IMAGENET);
        jobs.push(job.pad([100, 60], [2, 3], BLUE));
        jobs.push(
            job.scale(40, 22)
                .pad([40, 40], [0, 9], BLUE)
                .pads_with_zeros(),
        );
    }
    jobs
}

/// Fields scaled apart, and moved so that they change places.
pub fn interlaced_fields() -> Vec<Job> {
    let mut jobs = Vec::new();
    for (format, order) in iproduct!(
        [F::NV12, F::YUV422P10LE, F::BGRA],
        [FieldOrder::TopFirst, FieldOrder::BottomFirst]
    ) {
        let job = Job::new(format, 48, 40).fields(order);
        jobs.extend(RESAMPLERS.map(|resampler| job.scale(40, 27).resampler(resampler)));
        jobs.extend([1, 2, 4].map(|y| job.crop(0, y, 48, 30)));
        jobs.extend([
            job.scale(48, 90).turn(Turn::Vflip),
            job.scale(48, 1),
            job.scale(30, 30).keep(2, 3, 20, 20),
            job.turn(Turn::Vflip),
            job.crop(0, 0, 48, 38).turn(Turn::Reversal),
            job.pad([48, 50], [0, 2], BLUE),
            job.output(F::YUV420P).dither(),
        ]);
    }
    jobs
}

/// Ordered dither, into every kind of word.
pub fn dithered_outputs() -> Vec<Job> {
    let jobs = |output| {
        let job = Job::new(F::P016LE, 80, 64).output(output).dither();
        [
            job,
            job.turn(Turn::Clock),
            job.scale(70, 60).pad([90, 70], [6, 2], BLUE),
        ]
    };
    let outputs = [
        F::NV12,
        F::YUV420P10LE,
        F::YUV420P16LE,
        F::RGB24,
        F::RGB10A2LE,
        F::RGBPF32,
    ];
    outputs.into_iter().flat_map(jobs).collect()
}

/// The area curve, and each curve without the taps beyond the crop, at every kind of ratio.
pub fn areas_and_dropped_edges() -> Vec<Job> {
    let curves = RESAMPLERS.into_iter().chain([Resampler::AREA]);
    let resamplers = curves
        .map(|curve| curve.with_edge(Edge::Drop))
        .chain([Resampler::AREA]);
    let mut jobs = Vec::new();
    for resampler in resamplers {
        let of = |format| Job::new(format, 131, 90).resampler(resampler);
        jobs.extend([
            of(F::NV12).scale(50, 45),
            of(F::NV12).output(F::RGB24),
            of(F::RGB24)
                .crop(9, 7, 61, 40)
                .scale(150, 97)
                .turn(Turn::Clock),
            of(F::YUV420P).scale(3, 2).output(F::RGBPF32),
            of(F::RGBPF32).scale(70, 50).keep(9, 0, 50, 50),
            of(F::P010LE).scale(60, 50).fields(FieldOrder::TopFirst),
            of(F::NV12).scale(40, 30).visible(5, 3, 2, 77),
            // The last chroma sample has its centre outside the picture.
            of(F::YUV444P)
                .scale(129, 89)
                .output(F::YUV411P)
                .out_siting(ChromaSiting::Center),
            of(F::RGB24)
                .scale(130, 89)
                .output(F::NV12)
                .out_siting(ChromaSiting::Bottom),
        ]);
    }
    jobs
}

/// Frames with a crop rectangle, on the chroma grid and off it.
pub fn crop_rectangles() -> Vec<Job> {
    let mut jobs = Vec::new();
    let rectangles = [
        (8, 6, 64, 48),
        (7, 3, 64, 48),
        (0, 0, 96, 80),
        (50, 40, 40, 30),
    ];
    for (format, (x, y, width, height)) in iproduct!([F::NV12, F::BGRA], rectangles) {
        let job = Job::new(format, 96, 80).visible(x, y, width, height);
        jobs.extend([
            job,
            job.turn(Turn::Clock),
            job.scale(40, 30),
            job.scale(40, 30).keep(4, 2, 20, 20),
            job.crop(2, 4, 30, 20),
            job.fields(FieldOrder::TopFirst),
        ]);
    }
    jobs
}

/// Thumbnails: of each format, and then with each axis as the steep one, through every other step.
pub fn steep_ratios() -> Vec<Job> {
    let thumbnail = |&format: &F| Job::new(format, 45, 170).scale(14, 6);
    let mut jobs = Vec::from_iter(F::ALL.iter().map(thumbnail));
    for [width, height, x, y] in [[610, 560, 21, 18], [610, 60, 21, 42]] {
        let scaled = |format| Job::new(format, width, height).scale(x, y);
        let job = scaled(F::NV12);
        jobs.extend([
            job.resampler(Resampler::NEAREST),
            job.crop(7, 5, width - 20, height - 9).turn(Turn::Clock),
            job.turn(Turn::Reversal).pad([50, 60], [6, 10], BLUE),
            job.turn(Turn::Clock)
                .pad([50, 60], [6, 10], BLUE)
                .output(F::BGRA),
            job.fields(FieldOrder::BottomFirst),
            job.output(F::RGBPF16).standardize(Standardize::IMAGENET),
            scaled(F::P010LE).output(F::YUV420P).dither(),
            scaled(F::GRAY).output(F::YUYV422),
            scaled(F::X2RGB10LE).output(F::NV12),
            scaled(F::RGBPF32).resampler(Resampler::LANCZOS),
        ]);
    }
    jobs
}

/// Thumbnails that the tensor-core resampler cuts into thin bands. The last two jobs shrink less, and
/// the last of all has no ring.
pub fn thin_bands() -> Vec<Job> {
    let scaled = |format| Job::new(format, 500, 560).scale(34, 37);
    let job = scaled(F::NV12);
    vec![
        job.resampler(Resampler::LANCZOS),
        job.crop(7, 5, 480, 551).turn(Turn::Vflip),
        job.pad([50, 70], [6, 14], BLUE),
        job.fields(FieldOrder::BottomFirst),
        job.output(F::YUV420P).dither(),
        job.output(F::RGBPF16).standardize(Standardize::IMAGENET),
        scaled(F::YUYV422),
        scaled(F::BGRA),
        Job::new(F::GRAY, 300, 560).scale(400, 37),
        Job::new(F::GRAY, 1300, 900).scale(140, 101),
        Job::new(F::NV12, 300, 380).scale(400, 37).output(F::RGB24),
    ]
}

/// The longest sums and the steepest enlargements that the limits allow, at 16 bits.
pub fn extreme_ratios() -> Vec<Job> {
    let jobs = |(from, to): ([u32; 2], [u32; 2])| {
        let job = Job::new(F::GRAY16LE, from[0], from[1]).scale(to[0], to[1]);
        [job.resampler(Resampler::LANCZOS), job.turn(Turn::Clock)]
    };
    let crossed = [[600, 2], [2, 600]];
    let lines = [[32768, 2], [2, 32768]].map(|line| [(line, [1, 1]), ([1, 1], line)]);
    let pairs = [(crossed[0], crossed[1]), (crossed[1], crossed[0])]
        .into_iter()
        .chain(lines.concat());
    let tall = Job::new(F::P016LE, 3000, 14)
        .crop(3, 5, 2990, 8)
        .scale(5, 60);
    let colored = [
        tall,
        tall.output(F::RGB48LE),
        tall.fields(FieldOrder::TopFirst),
    ];
    let steep = Job::new(F::NV12, 900, 500)
        .scale(18, 12)
        .resampler(Resampler::BILINEAR);
    let thumbnails = [
        steep.turn(Turn::Clock),
        steep
            .turn(Turn::Reversal)
            .pad([40, 30], [6, 10], Color::BLACK)
            .output(F::RGB48LE),
    ];
    pairs
        .flat_map(jobs)
        .chain(colored)
        .chain(thumbnails)
        .collect()
}

/// One field of each order, onto a progressive frame.
pub fn deinterlaced_fields() -> Vec<Job> {
    let mut jobs = Vec::new();
    for order in [FieldOrder::TopFirst, FieldOrder::BottomFirst] {
        let job = Job::new(F::NV12, 64, 50).fields(order).deinterlaces();
        jobs.extend([
            job,
            job.turn(Turn::Clock),
            job.turn(Turn::Vflip).dither().output(F::RGB24),
            job.crop(3, 5, 50, 41).pad([60, 50], [4, 6], BLUE),
            job.scale(40, 12).resampler(Resampler::AREA),
            job.scale(32, 25).resampler(Resampler::NEAREST),
            job.scale(4, 3)
                .resampler(Resampler::LANCZOS.with_edge(Edge::Drop)),
            job.scale(32, 20).visible(2, 3, 51, 40),
            Job::new(F::YUV420P, 9, 3).fields(order).deinterlaces(),
        ]);
    }
    jobs.push(Job::new(F::NV12, 64, 50).deinterlaces());
    jobs
}
