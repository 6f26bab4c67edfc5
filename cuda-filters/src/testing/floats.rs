//! Floats that do not run from 0 to 1: photos from 0 to 255, depth maps and the like.

use itertools::iproduct;

use super::batches::{of_each, slot};
use super::defaults::run_chain;
use super::{Backend, Batch, Job, Memory, Picture, apply};
use crate::{Color, FrameDesc, PixelFormat as F, Resampler, Standardize, Turn};

/// Each kind of float into each, far above 1 and far below it, on every kernel that reads floats.
pub fn unclipped_floats() -> Vec<Job> {
    let sources = [F::RGBF32LE, F::RGBPF16, F::GRAYBF16LE];
    let outputs = [F::GRAYF32LE, F::BGRF16LE, F::RGBPBF16];
    let mut jobs = Vec::new();
    for (source, output) in iproduct!(sources, outputs) {
        let job = Job::new(source, 96, 60).output(output).magnitude(16384.0);
        jobs.extend([job.scale(61, 70), job.scale(12, 7)]);
    }
    let photo = Job::new(F::RGBF32LE, 50, 40).magnitude(256.0);
    jobs.extend([
        photo.turn(Turn::Clock).pad([60, 60], [4, 2], Color::WHITE),
        photo.scale(31, 24).visible(5, 3, 40, 31),
        photo
            .scale(31, 24)
            .output(F::RGBPF16)
            .standardize(Standardize::IMAGENET),
    ]);
    for (format, power) in iproduct!([F::GRAYF32LE, F::GRAYBF16LE], [-60, 100]) {
        let job = Job::new(format, 96, 60).magnitude(2_f64.powi(power));
        jobs.extend([
            job.scale(130, 41).resampler(Resampler::LANCZOS),
            job.scale(12, 7),
        ]);
    }
    jobs
}

/// Floats of several sizes share a batch with bytes, which are still clipped.
pub fn unclipped_regions() -> Vec<Batch> {
    let sources = [
        Job::new(F::RGBF32LE, 90, 70).magnitude(256.0),
        Job::new(F::GRAYF16LE, 64, 48).magnitude(16384.0),
        Job::new(F::RGBPBF16, 30, 20).magnitude(2.0),
        Job::new(F::RGB24, 30, 20),
    ];
    let batch = |format| Batch::new(slot(format, 36, 32), &sources, of_each(&sources));
    [F::RGBPF32, F::RGBF16LE, F::GRAYBF16LE].map(batch).into()
}

/// A depth map marks its holes with infinities or NaNs, and those must not spread.
pub fn moved_floats_keep_every_value(backend: &mut Backend<'_>) {
    let (width, height) = (37, 21);
    let depth = |x: usize, y: usize| match (x + width * y) % 97 {
        0 => f64::NAN,
        31 => f64::INFINITY,
        62 => f64::NEG_INFINITY,
        step => (step as f64 - 20.0) * 2_f64.powi(x as i32 % 16 - 8),
    };
    let turns = [None, Some(Turn::Hflip), Some(Turn::Clock)];
    for (format, turn) in iproduct!([F::GRAYF32LE, F::GRAYF16LE, F::GRAYBF16LE], turns) {
        let job = Job {
            turn,
            ..Job::new(format, width as u32, height as u32)
        };
        let source = Picture::from_fn(&job.desc(), |_, x, y| depth(x, y));
        let made = &apply(&job.plan(), &source, Memory::ALIGNED, backend).0[&'y'];
        for (x, y) in iproduct!(0..made.width, 0..made.height) {
            let wanted = match turn {
                None => depth(x, y),
                Some(Turn::Hflip) => depth(width - 1 - x, y),
                Some(_) => depth(y, height - 1 - x),
            };
            let got = made.at(x, y);
            assert!(
                got == wanted || got.is_nan() && wanted.is_nan(),
                "{format}, {turn:?}: ({x}, {y}) is {got}, not {wanted}"
            );
        }
    }
}

/// An error counts against the values nearby, and not against the picture's largest.
pub fn a_huge_float_spoils_nothing_far_away(backend: &mut Backend<'_>) {
    let desc = FrameDesc::new(F::GRAYF32LE, 96, 96).unwrap();
    let source = Picture::from_fn(&desc, |_, x, y| if x + y == 0 { 1e30 } else { -3.0 });
    for chain in ["scale=64:64", "scale=12:12"] {
        let made = &run_chain(chain, &desc, &source, backend).0[&'y'];
        assert!(made.at(0, 0) > 1e27, "{chain}");
        for (x, y) in iproduct!(0..made.width, 0..made.height).filter(|&(x, y)| x.max(y) > 2) {
            let got = made.at(x, y);
            assert!((got + 3.0).abs() < 1e-5, "{chain}: ({x}, {y}) is {got}");
        }
    }
}

pub fn floats_are_clipped_by_integers_and_by_a_change_of_transfer(backend: &mut Backend<'_>) {
    let desc = FrameDesc::new(F::RGBPF16, 8, 8).unwrap();
    let source = Picture::flat(&desc, [200; 3]);
    for (chain, wanted) in [
        ("scale=6:6,scale=4:4", 200.0),
        ("scale=in_transfer=linear:out_transfer=linear", 200.0),
        ("scale=in_transfer=linear:out_transfer=srgb", 1.0),
        ("scale=in_primaries=p3:out_primaries=bt709", 1.0),
        ("format=rgb48le,format=rgbpf16", 1.0),
    ] {
        let got = run_chain(chain, &desc, &source, backend).0[&'g'].at(2, 2);
        assert!((got / wanted - 1.0).abs() < 0.0015, "{chain} gave {got}");
    }
}

/// That is what a cast gives in NumPy and PyTorch. The largest half would pass for a true value.
pub fn a_float_past_the_largest_half_is_infinite(backend: &mut Backend<'_>) {
    let desc = FrameDesc::new(F::GRAYF32LE, 4, 1).unwrap();
    let source = Picture::from_fn(&desc, |_, x, _| [65504.0, 70000.0, -1e9, 255.0][x]);
    let made = run_chain("format=grayf16le", &desc, &source, backend);
    let wanted = [65504.0, f64::INFINITY, f64::NEG_INFINITY, 255.0];
    assert_eq!(made.0[&'y'].values, wanted);
}
