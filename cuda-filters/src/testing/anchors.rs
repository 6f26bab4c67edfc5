//! Holds the reference itself against values from outside the project.

use std::collections::BTreeMap;

use super::formats::Storage;
use super::guarded::Guarded;
use super::non_linear::{HLG, PQ, SDR, SRGB};
use super::reference::{Expected, expected};
use super::{Job, Memory, Picture};
use crate::{FrameDesc, Matrix, PixelFormat as F, Range, Resampler, Size, ToneMap, Turn};

fn rounded(picture: &BTreeMap<char, Expected>, name: char) -> Vec<u32> {
    let values = picture[&name].exact.values.iter();
    values.map(|value| value.round() as u32).collect()
}

fn converted(job: Job, color: [u32; 3]) -> Vec<u32> {
    let output = expected(&job, &Picture::flat(&job.desc(), color));
    let names = Storage::of(job.output).colors().chars();
    names.map(|name| rounded(&output, name)[0]).collect()
}

/// The first two are from ITU-R BT.2408, and the third is from BT.2087's matrix.
#[test]
fn light_has_its_standard_codes() {
    let from = |space| Job::new(F::GBRP10LE, 2, 2).in_space(space);
    assert_eq!(converted(from(SRGB).out_space(PQ), [1023; 3]), [594; 3]);
    assert_eq!(converted(from(SRGB).out_space(HLG), [1023; 3]), [767; 3]);
    let linear = |(primaries, _)| (primaries, crate::Transfer::LINEAR);
    let to_wide = from(linear(SDR)).out_space(linear(PQ));
    assert_eq!(converted(to_wide, [1023, 0, 0]), [642, 71, 17]);
}

/// White, from a peak of 1000 nits. BT.2390's is libplacebo's, and the others are FFmpeg's.
#[test]
fn tone_maps_agree_with_other_programs() {
    let job = Job::new(F::RGB48LE, 2, 2).in_space(PQ).out_space(SDR);
    for (map, code) in [
        (ToneMap::Bt2390, 215),
        (ToneMap::Mobius, 217),
        (ToneMap::Reinhard, 206),
        (ToneMap::Hable, 172),
    ] {
        let job = job.output(F::RGB24).tone_map(map);
        assert_eq!(converted(job, [38055; 3]), [code; 3], "{map:?}");
    }
}

#[test]
fn colour_bars_have_their_standard_codes() {
    let (red, green, blue) = ([255, 0, 0], [0, 255, 0], [0, 0, 255]);
    for (format, matrix, rgb, yuv) in [
        (F::YUV444P, Matrix::Bt601, red, [81, 90, 240]),
        (F::YUV444P, Matrix::Bt601, green, [145, 54, 34]),
        (F::YUV444P, Matrix::Bt601, blue, [41, 240, 110]),
        (F::YUV444P, Matrix::Bt709, red, [63, 102, 240]),
        (F::YUV444P, Matrix::Bt709, green, [173, 42, 26]),
        (F::YUV444P, Matrix::Bt709, blue, [32, 240, 118]),
        (F::P010LE, Matrix::Bt709, [255; 3], [940, 512, 512]),
        (F::P010LE, Matrix::Bt709, [0; 3], [64, 512, 512]),
        (F::P010LE, Matrix::Bt2020, red, [294, 387, 960]),
        (F::P010LE, Matrix::Bt2020, green, [658, 189, 100]),
    ] {
        let job = Job::new(F::RGB24, 2, 2).output(format).out_matrix(matrix);
        assert_eq!(converted(job, rgb), yuv, "{rgb:?} in {matrix:?}");
    }
    let jpeg = Job::new(F::RGB24, 2, 2)
        .output(F::NV12)
        .out_range(Range::Full);
    assert_eq!(converted(jpeg, red), [76, 85, 255]);
}

#[test]
fn high_definition_yuv_becomes_the_rgb_that_ffmpeg_gives() {
    let job = Job::new(F::YUV420P, 1280, 2).output(F::RGB24);
    assert_eq!(converted(job, [120, 100, 160]), [178, 110, 62]);
}

#[test]
fn a_doubled_step_has_the_values_that_zimg_gives() {
    let doubled = |resampler, low: f64, high: f64| {
        let job = Job::new(F::GRAY, 8, 1).scale(16, 1).resampler(resampler);
        let step = Picture::from_fn(&job.desc(), |_, x, _| if x < 4 { low } else { high });
        rounded(&expected(&job, &step), 'y')[4..12].to_vec()
    };
    assert_eq!(
        doubled(Resampler::BICUBIC, 50.0, 200.0),
        [50, 46, 39, 80, 170, 211, 204, 200]
    );
    assert_eq!(
        doubled(Resampler::BILINEAR, 0.0, 100.0),
        [0, 0, 0, 25, 75, 100, 100, 100]
    );
}

#[test]
fn a_clockwise_turn_puts_the_left_column_on_top() {
    let job = Job::new(F::GRAY, 3, 2).turn(Turn::Clock);
    let source = Picture::from_fn(&job.desc(), |_, x, y| (1 + x + 3 * y) as f64);
    assert_eq!(rounded(&expected(&job, &source), 'y'), [4, 1, 5, 2, 6, 3]);
}

#[test]
fn formats_have_their_documented_bytes() {
    let cases: [(F, &[u8]); 7] = [
        (F::NV21, &[1, 1, 3, 2]),
        (F::UYVY422, &[2, 1, 3, 1]),
        (F::P010LE, &[0x40, 0, 0x40, 0, 0x80, 0, 0xC0, 0]),
        (F::YUV420P10LE, &[1, 0, 1, 0, 2, 0, 3, 0]),
        (F::GBRP, &[2, 2, 3, 3, 1, 1]),
        (F::XBGR, &[0, 3, 2, 1, 0, 3, 2, 1]),
        (F::X2RGB10LE, &[3, 8, 0x10, 0, 3, 8, 0x10, 0]),
    ];
    for (format, bytes) in cases {
        let desc = FrameDesc::new(format, 2, 1).unwrap();
        let frame = Guarded::source(&desc, &Picture::flat(&desc, [1, 2, 3]), Memory::TIGHT);
        let planes: Vec<&[u8]> = frame.view().planes().map(|plane| plane.bytes).collect();
        assert_eq!(planes.concat(), bytes, "{format}");
    }
}

#[test]
fn the_format_table_agrees_on_plane_sizes() {
    for &format in F::ALL {
        let planes = FrameDesc::new(format, 13, 7).unwrap().planes();
        let sizes: Vec<_> = planes.map(|plane| [plane.row_bytes, plane.rows]).collect();
        assert_eq!(
            sizes,
            Storage::of(format).planes(Size::new(13, 7)),
            "{format}"
        );
    }
}
