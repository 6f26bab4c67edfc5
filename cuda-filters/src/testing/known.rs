//! Kinds of fault that scalers are known for, each with a small input and its right answer.

use itertools::iproduct;

use super::check::check_picture;
use super::tables::RESAMPLERS;
use super::{Backend, Job, Memory, Picture, apply, check};
use crate::{
    Error, FrameDesc, Matrix, Op, PixelFormat as F, Plan, Ratio, Rect, Resampler, Size, Turn,
};

#[track_caller]
fn run(job: Job, picture: &Picture, backend: &mut Backend<'_>) -> Picture {
    apply(&job.plan(), picture, Memory::ALIGNED, backend)
}

/// The luma that `job` makes from a picture whose samples depend on their column.
fn run_columns(job: Job, code: impl Fn(usize) -> u32, backend: &mut Backend<'_>) -> Vec<u32> {
    let source = Picture::from_fn(&job.desc(), |_, x, _| code(x).into());
    run(job, &source, backend).codes('y')
}

#[track_caller]
fn assert_flat(job: Job, from: [u32; 3], to: [u32; 3], backend: &mut Backend<'_>) {
    let output = run(job, &Picture::flat(&job.desc(), from), backend);
    output.assert_is(&Picture::flat(job.plan().output(), to), &format!("{job:?}"));
}

pub fn stray_bits_are_ignored(backend: &mut Backend<'_>) {
    let memory = Memory {
        stray_bits: true,
        ..Memory::ALIGNED
    };
    for format in [F::P010LE, F::YUV420P10LE, F::GRAY12LE] {
        let job = Job::new(format, 70, 40);
        for job in [
            job,
            job.turn(Turn::Clock),
            job.scale(35, 20),
            job.output(F::NV12),
        ] {
            check(&job, memory, backend);
        }
    }
}

pub fn every_width_is_written_to_its_edge(backend: &mut Backend<'_>) {
    let color = [100, 90, 200];
    let sizes = (1..=67).map(|width| (width, 6)).chain([(270, 480)]);
    for (format, (width, height)) in iproduct!([F::NV12, F::YUV420P], sizes) {
        assert_flat(
            Job::new(format, 90, 50).scale(width, height),
            color,
            color,
            backend,
        );
        assert_flat(Job::new(format, width, height), color, color, backend);
    }
}

pub fn odd_chroma_converts_to_rgb(backend: &mut Backend<'_>) {
    let job = Job::new(F::YUV420P, 1333, 750)
        .in_matrix(Matrix::Bt709)
        .output(F::RGB24);
    let chroma = job.desc().planes().last().unwrap();
    assert_eq!((chroma.row_bytes, chroma.rows), (667, 375));
    assert_eq!(job.desc().packed_bytes(), 1_500_000);
    assert_flat(job, [120, 100, 160], [178, 110, 62], backend);
}

pub fn odd_frames_repack_and_come_back(backend: &mut Backend<'_>) {
    let there = Job::new(F::YUV420P, 321, 241).output(F::NV12);
    let source = Picture::noise(&there.desc(), 1);
    let between = run(there, &source, backend);
    assert_eq!((between.0[&'u'].width, between.0[&'u'].height), (161, 121));
    between.assert_is(&source, "nv12");
    let back = Job::new(F::NV12, 321, 241).output(F::YUV420P);
    run(back, &between, backend).assert_is(&source, "yuv420p");
}

pub fn odd_planes_round_up(backend: &mut Backend<'_>) {
    let job = Job::new(F::YUV420P, 5, 3);
    assert_eq!(job.desc().packed_bytes(), 15 + 6 + 6);
    let source = Picture::noise(&job.desc(), 1);
    apply(&job.plan(), &source, Memory::TIGHT, backend).assert_is(&source, "a copy");
}

pub fn steps_enlarge_to_known_values(backend: &mut Backend<'_>) {
    let mut doubled = |resampler, low, high| {
        let job = Job::new(F::GRAY, 8, 1).scale(16, 1).resampler(resampler);
        run_columns(job, |x| if x < 4 { low } else { high }, backend)
    };
    assert_eq!(
        doubled(Resampler::BILINEAR, 0, 100)[6..10],
        [0, 25, 75, 100]
    );
    assert_eq!(
        doubled(Resampler::BICUBIC, 50, 200)[4..12],
        [50, 46, 39, 80, 170, 211, 204, 200]
    );
    assert_eq!(
        doubled(Resampler::BICUBIC, 0, 255)[4..12],
        [0, 0, 0, 52, 203, 255, 255, 255]
    );
}

fn nearest_columns(from: u32, to: u32, backend: &mut Backend<'_>) -> Vec<u32> {
    let job = Job::new(F::GRAY, from, 1)
        .scale(to, 1)
        .resampler(Resampler::NEAREST);
    run_columns(job, |x| x as u32, backend)
}

/// In `f32`, the sixth position falls just short of 13.
pub fn nearest_uses_exact_positions(backend: &mut Backend<'_>) {
    assert_eq!(
        nearest_columns(26, 11, backend),
        [1, 3, 5, 8, 10, 13, 15, 17, 20, 22, 24]
    );
}

pub fn nearest_holds_at_every_ratio(backend: &mut Backend<'_>) {
    assert_eq!(
        nearest_columns(40, 8, backend),
        [2, 7, 12, 17, 22, 27, 32, 37]
    );
    for from in (1..=25).flat_map(|ratio| [8 * ratio - 1, 8 * ratio, 8 * ratio + 1]) {
        let under_centres = Vec::from_iter((0..8).map(|i| (2 * i + 1) * from / 16));
        assert_eq!(
            nearest_columns(from, 8, backend),
            under_centres,
            "{from} to 8"
        );
        check(
            &Job::new(F::GRAY, from, from).scale(8, 8),
            Memory::ALIGNED,
            backend,
        );
    }
}

pub fn same_size_copies_and_flat_stays_flat(backend: &mut Backend<'_>) {
    for resampler in RESAMPLERS {
        let job = Job::new(F::GRAY, 8, 8).resampler(resampler);
        let source = Picture::noise(&job.desc(), 1);
        run(job.scale(8, 8), &source, backend).assert_is(&source, "the same size");
        for (width, height) in [(8, 8), (16, 16), (16, 4), (1, 1)] {
            assert_flat(job.scale(width, height), [77; 3], [77; 3], backend);
        }
    }
    // Rounding errors all lean one way in the long sum of a flat picture.
    for (width, height) in [(32768, 1), (1, 32768)] {
        let job = Job::new(F::GRAY16LE, width, height).scale(1, 1);
        assert_flat(job, [65533; 3], [65533; 3], backend);
    }
}

/// In a picture near black or white, the errors of a sum all lean one way.
pub fn sixteen_bits_hold_near_black_and_white(backend: &mut Backend<'_>) {
    let deep = |width, height| Job::new(F::P016LE, width, height).scale(48, 36);
    for (job, white) in [
        (deep(101, 75).resampler(Resampler::LANCZOS), 65535),
        (deep(430, 320), 65535),
        (deep(90, 70).output(F::RGB48LE), 65535),
        (
            Job::new(F::NV12, 430, 320).scale(48, 36).output(F::P016LE),
            255,
        ),
    ] {
        for darkest in [0, white - 15] {
            let code = |_, x, y| (darkest + (x * x + 3 * y * y) % 13) as f64;
            let source = Picture::from_fn(&job.desc(), code);
            check_picture(&job, &source, &[Memory::ALIGNED], backend);
        }
    }
}

/// Where rows are alike, nothing averages away what was rounded between the two axes.
pub fn dark_stripes_go_to_the_nearer_code(backend: &mut Backend<'_>) {
    let mut random = fastrand::Rng::with_seed(1);
    let columns = Vec::from_iter((0..1920).map(|_| 0.07 + 0.17 * random.f64()));
    for (format, white) in [(F::NV12, 255.0), (F::P010LE, 1023.0), (F::P016LE, 65535.0)] {
        let resamplers = [Resampler::BILINEAR, Resampler::BICUBIC];
        for (resampler, output) in iproduct!(resamplers, [F::NV12, F::YUV420P9LE, F::P010LE]) {
            let job = Job::new(format, 1920, 24).scale(640, 16);
            let job = job.resampler(resampler).output(output);
            let source = Picture::from_fn(&job.desc(), |_, x, _| (white * columns[x]).round());
            check_picture(&job, &source, &[Memory::ALIGNED], backend);
        }
    }
}

pub fn ten_bits_round_or_dither_to_eight(backend: &mut Backend<'_>) {
    let job = Job::new(F::P010LE, 64, 64).output(F::NV12);
    let tie = run_columns(job, |_| 514, backend);
    assert!(tie == [128; 4096] || tie == [129; 4096], "{tie:?}");
    assert_flat(job, [1023; 3], [255; 3], backend);
    let dithered = run_columns(job.dither(), |_| 514, backend);
    let count = |code| dithered.iter().filter(|&&other| other == code).count();
    assert_eq!((count(128), count(129)), (2048, 2048));
}

pub fn pitch_changes_no_pixel(backend: &mut Backend<'_>) {
    let job = Job::new(F::RGB24, 300, 225);
    assert_eq!(job.desc().packed_bytes(), 202_500);
    let source = Picture::noise(&job.desc(), 1);
    for pitch in [900, 901, 1024] {
        let memory = Memory::new(1, pitch - 900, 0);
        apply(&job.plan(), &source, memory, backend).assert_is(&source, &format!("pitch {pitch}"));
        check(&job.scale(150, 112), memory, backend);
    }
}

pub fn crops_start_at_any_address(backend: &mut Backend<'_>) {
    for left in [1, 2, 3, 0] {
        let job = Job::new(F::GRAY, 64, 8).crop(left, 0, 16, 8);
        let rows = Vec::from_iter(left..left + 16).repeat(8);
        assert_eq!(run_columns(job, |x| x as u32, backend), rows);
    }
}

pub fn taps_stay_inside_the_crop(backend: &mut Backend<'_>) {
    let frame = Job::new(F::NV12, 64, 64);
    for ((left, top), resampler) in iproduct!([(8, 6), (1, 1)], RESAMPLERS) {
        let is_inside = |at: usize, start: u32| (start..start + 32).contains(&(at as u32));
        let code = |_, x, y| {
            if is_inside(x, left) && is_inside(y, top) {
                100.0
            } else {
                255.0
            }
        };
        let job = frame
            .crop(left, top, 32, 32)
            .scale(20, 20)
            .resampler(resampler);
        let output = run(job, &Picture::from_fn(&frame.desc(), code), backend);
        assert_eq!(output.codes('y'), [100; 400], "{job:?}");
    }
    let overhanging = Plan::new(&frame.desc(), &[Op::Crop(Rect::new(33, 0, 32, 32))]);
    assert!(matches!(overhanging, Err(Error::Crop { .. })));
}

pub fn odd_crops_move_chroma_half_a_sample(backend: &mut Backend<'_>) {
    let job = Job::new(F::NV12, 16, 16)
        .crop(1, 1, 8, 8)
        .resampler(Resampler::BILINEAR);
    let ramps = Picture::from_fn(&job.desc(), |name, x, y| {
        (10 * if name == 'v' { y } else { x }) as f64
    });
    let output = run(job, &ramps, backend);
    assert_eq!(output.codes('y')[..3], [10, 20, 30]);
    assert_eq!(output.codes('u'), [5, 15, 25, 35].repeat(4));
    assert_eq!(
        output.codes('v'),
        [[5; 4], [15; 4], [25; 4], [35; 4]].concat()
    );
}

pub fn turns_have_known_results(backend: &mut Backend<'_>) {
    for (turn, codes) in [
        (Turn::Clock, [4, 1, 5, 2, 6, 3]),
        (Turn::Cclock, [3, 6, 2, 5, 1, 4]),
        (Turn::CclockFlip, [1, 4, 2, 5, 3, 6]),
        (Turn::ClockFlip, [6, 3, 5, 2, 4, 1]),
        (Turn::Hflip, [3, 2, 1, 6, 5, 4]),
        (Turn::Vflip, [4, 5, 6, 1, 2, 3]),
        (Turn::Reversal, [6, 5, 4, 3, 2, 1]),
    ] {
        let job = Job::new(F::GRAY, 3, 2).turn(turn);
        let source = Picture::from_fn(&job.desc(), |_, x, y| (1 + x + 3 * y) as f64);
        assert_eq!(run(job, &source, backend).codes('y'), codes, "{turn:?}");
        assert_flat(
            Job::new(F::NV12, 6, 4).turn(turn),
            [1, 2, 3],
            [1, 2, 3],
            backend,
        );
    }
}

/// A flip in place does not compile: see [`HostFrameMut`](crate::HostFrameMut).
pub fn odd_frames_flip_exactly(backend: &mut Backend<'_>) {
    let job = Job::new(F::RGB24, 113, 113).turn(Turn::Hflip);
    let source = Picture::noise(&job.desc(), 1);
    let flipped = Picture::from_fn(&job.desc(), |name, x, y| source.0[&name].at(112 - x, y));
    run(job, &source, backend).assert_is(&flipped, "hflip");
}

pub fn tall_frames_turn_or_are_refused(backend: &mut Backend<'_>) {
    assert_flat(
        Job::new(F::GRAY, 4, 32768).turn(Turn::CclockFlip),
        [20; 3],
        [20; 3],
        backend,
    );
    let too_tall = FrameDesc::new(F::GRAY, 4, 1_108_992);
    assert!(matches!(
        too_tall,
        Err(Error::Side {
            value: 1_108_992,
            ..
        })
    ));
}

pub fn sample_aspect_follows_the_pixels(backend: &mut Backend<'_>) {
    let desc = FrameDesc::new(F::GRAY, 720, 480)
        .unwrap()
        .with_sample_aspect(Ratio::new(32, 27));
    for (op, size, aspect) in [
        (Op::scale(1280, 720), Size::new(1280, 720), Ratio::new(1, 1)),
        (Op::scale(360, 360), Size::new(360, 360), Ratio::new(16, 9)),
        (
            Op::Turn(Turn::Clock),
            Size::new(480, 720),
            Ratio::new(27, 32),
        ),
    ] {
        let plan = Plan::new(&desc, &[op]).unwrap();
        assert_eq!(
            (plan.output().size(), plan.output().sample_aspect()),
            (size, aspect)
        );
        let output = apply(
            &plan,
            &Picture::flat(&desc, [77; 3]),
            Memory::ALIGNED,
            backend,
        );
        output.assert_is(&Picture::flat(plan.output(), [77; 3]), &format!("{op:?}"));
    }
}

/// No back end ever sees an empty frame; the smallest one works.
pub fn empty_frames_are_refused(backend: &mut Backend<'_>) {
    assert!(matches!(
        FrameDesc::new(F::NV12, 0, 0),
        Err(Error::Side { value: 0, .. })
    ));
    let smallest = Job::new(F::NV12, 1, 1);
    let emptied = Plan::new(&smallest.desc(), &[Op::scale(0, 0)]);
    assert!(matches!(emptied, Err(Error::Side { value: 0, .. })));
    assert_flat(smallest, [1, 2, 3], [1, 2, 3], backend);
}

/// The rows of a frame that is said to be interlaced only after a crop to an odd row.
pub fn a_field_order_is_that_of_the_rows_as_they_are(backend: &mut Backend<'_>) {
    let desc = FrameDesc::new(F::GRAY, 4, 9).unwrap();
    let combed = Picture::from_fn(&desc, |_, _, y| [50.0, 200.0][y % 2]);
    for (order, kept) in [("tff", 200), ("bff", 50)] {
        let chain = format!("crop=4:8:0:1,setfield={order},vflip,deinterlace");
        let plan = chain.parse::<crate::Chain>().unwrap().plan(&desc).unwrap();
        let made = apply(&plan, &combed, Memory::TIGHT, backend);
        assert_eq!(made.codes('y'), [kept; 32], "{chain}");
    }
}

/// Clear pixels are black, as most programs save them. A clear pad that is written before the
/// flatten shows the background too.
pub fn white_on_white_has_no_fringe(backend: &mut Backend<'_>) {
    let desc = FrameDesc::new(F::RGBA, 16, 16).unwrap();
    let square = Picture::from_fn(&desc, |_, x, y| 255.0 * f64::from(x > 4 && y > 6));
    let chain = "scale=7:7:lanczos,pad=9:9:1:1:red@0,flatten=white,format=rgb24";
    let plan = chain.parse::<crate::Chain>().unwrap().plan(&desc).unwrap();
    let white = Picture::flat(plan.output(), [255; 3]);
    apply(&plan, &square, Memory::TIGHT, backend).assert_is(&white, chain);
}
