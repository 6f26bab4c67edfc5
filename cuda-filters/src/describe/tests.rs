//! The format table's reach, sizing rules and ratios.

use crate::{Error, Fitting, PixelFormat, Ratio, Side, Size, Sizing};

const FULL_HD: Size = Size::new(1920, 1080);

#[test]
fn the_formats_that_people_bring_are_all_there() {
    let cuda_filters = "yuv420p yuv422p yuv444p yuv420p10 yuv422p10 yuv444p10 yuv444p16 \
        yuv444p10msb yuv444p12msb nv12 nv16 p010 p210 p012 p212 p016 p216 bgr0 rgb0 bgra rgba";
    let cudaconvertscale = "yv12 nv21 yuv420p12 yuv422p12 yuv444p12 vuya argb abgr rgb24 bgr24 \
        rgb10a2 bgr10a2 rgbp bgrp gbrp gbrap gbrp10 gbrp12 gbrp16";
    let y4m = "yuv411p yuva444p yuv420p9 yuv422p9 yuv444p9 yuv420p14 yuv422p14 yuv444p14 \
        yuv420p16 yuv422p16 gray gray9 gray10 gray12 gray16";
    let others =
        "yuyv422 uyvy422 nv24 p410 p412 p416 yuva420p rgb48 rgba64 x2rgb10 rgbpf16 rgbpf32";
    for name in [cuda_filters, cudaconvertscale, y4m, others]
        .join(" ")
        .split(' ')
    {
        let format: PixelFormat = name.parse().unwrap();
        assert_eq!(format.name().trim_end_matches("le"), name);
    }
}

#[test]
fn each_format_is_found_by_its_own_name() {
    for &format in PixelFormat::ALL {
        assert_eq!(format.name().parse::<PixelFormat>().unwrap(), format);
    }
    assert_eq!("gray8".parse::<PixelFormat>().unwrap(), PixelFormat::GRAY);
    let message = "p010be".parse::<PixelFormat>().unwrap_err().to_string();
    assert!(
        message.contains("'p010be'") && message.contains("p010le"),
        "{message}"
    );
}

#[test]
fn sizes_round_as_ffmpegs_do() {
    use Side::{Exact, Proportional, Same};
    let sides = |width, height| Sizing::new(width, height, Fitting::Stretch);
    for (sizing, width, height) in [
        (Sizing::width(853), 853, 480),
        (Sizing::height(480), 854, 480),
        (Sizing::width(1), 1, 2),
        (sides(Proportional(16), Exact(700)), 1248, 700),
        (sides(Same, Exact(540)), 1920, 540),
        (sides(Proportional(1), Proportional(1)), 1920, 1080),
        (Sizing::fit(1000, 1000), 1000, 563),
        (Sizing::fill(1000, 1000), 1778, 1000),
        (Sizing::fit(1000, 1000).divisible_by(16), 992, 560),
        (Sizing::fill(1000, 1000).divisible_by(16), 1776, 1008),
    ] {
        let size = sizing.resolve(FULL_HD, None).unwrap();
        assert_eq!(size, Size::new(width, height), "{sizing:?}");
    }
}

#[test]
fn the_sample_aspect_counts_only_when_samples_become_square() {
    let anamorphic = |sizing: Sizing| {
        sizing
            .resolve(Size::new(720, 480), Ratio::new(32, 27))
            .unwrap()
    };
    assert_eq!(anamorphic(Sizing::height(480)), Size::new(720, 480));
    assert_eq!(
        anamorphic(Sizing::height(480).square_samples()),
        Size::new(854, 480)
    );
    assert_eq!(
        anamorphic(Sizing::fit(1280, 720).square_samples()),
        Size::new(1280, 720)
    );
}

#[test]
fn impossible_sizes_are_errors() {
    let widest = Ratio::new(i32::MAX as u64, 1);
    for sizing in [
        Sizing::fill(u32::MAX, u32::MAX).square_samples(),
        Sizing::fit(8, 8).divisible_by(16),
        Sizing::height(32768),
    ] {
        assert!(
            matches!(sizing.resolve(FULL_HD, widest), Err(Error::Side { .. })),
            "{sizing:?}"
        );
    }
    let by_zero = Sizing::fit(8, 8).divisible_by(0).resolve(FULL_HD, None);
    assert!(matches!(by_zero, Err(Error::OutOfRange { .. })));
}

#[test]
fn ratios_are_in_lowest_terms_that_fit_a_file() {
    assert_eq!(Ratio::new(64, 54).unwrap().to_string(), "32:27");
    assert_eq!(Ratio::new(0, 1).or(Ratio::new(1, 0)), None);
    let huge = Ratio::new(u64::MAX, u64::MAX / 3 - 1).unwrap();
    assert!(huge.numerator() <= i32::MAX as u32 && (huge.value() - 3.0).abs() < 1e-6);
}
