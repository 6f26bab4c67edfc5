//! Colours are carried to an output, or else converted to what its reader assumes.

use std::io::Cursor;

use moxcms::{ColorProfile, Layout};
use png::{ColorType, chunk};

use crate::samples::{
    PRESS_CYAN, Page, adobe_rgb, assert_near, exif, flat_png, noisy_jpeg, png_of, png_of_pixel,
    png_with, press_profile, tiff_of, with_segment,
};
use crate::support::{Folder, clip, stderr};

const LINEAR: (chunk::ChunkType, &[u8]) = (chunk::gAMA, &100_000u32.to_be_bytes());

impl Folder {
    pub fn png_info(&self, name: &str) -> png::Info<'static> {
        let decoder = png::Decoder::new(Cursor::new(self.read(name)));
        decoder.read_info().unwrap().info().clone()
    }

    #[track_caller]
    pub fn succeed_with_no_warning(&self, arguments: &str) {
        let message = stderr(&self.succeed(arguments));
        assert!(!message.contains("warning"), "{arguments}: {message}");
    }
}

#[test]
fn a_pngs_colour_chunks_reach_a_png() {
    let wide = [31270u32, 32900, 70800, 29200, 17000, 79700, 13100, 4600].map(u32::to_be_bytes);
    let chunks = [
        LINEAR,
        (chunk::cHRM, wide.as_flattened()),
        (chunk::sRGB, &[1]),
        (chunk::cICP, &[9, 8, 0, 1]),
        (chunk::cLLI, &[0, 1, 0, 0, 0, 0, 1, 0]),
        (chunk::pHYs, &[0, 0, 0x2e, 0x23, 0, 0, 0x2e, 0x23, 1]),
    ];
    let folder = Folder::with("in", png_with(&chunks));
    folder.succeed_with_no_warning("-i in --vf scale=4:4 -o out.png -o t%d.png");
    for file in ["out.png", "t1.png"].map(|name| folder.read(name)) {
        for (name, body) in chunks {
            let chunk = [&name.0, body].concat();
            assert!(
                file.windows(chunk.len()).any(|found| found == chunk),
                "{name:?}"
            );
        }
    }
}

#[test]
fn a_narrow_range_png_becomes_full_range() {
    let folder = Folder::with(
        "in",
        png_of(ColorType::Rgb, 235, None, &[(chunk::cICP, &[1, 13, 0, 0])]),
    );
    folder.succeed("-i in -o out.png");
    assert_eq!(
        image::open(folder.path("out.png")).unwrap().as_bytes(),
        [255; 192]
    );
    let points = folder.png_info("out.png").coding_independent_code_points;
    assert!(points.unwrap().is_video_full_range_image);
}

#[test]
fn a_profile_and_a_gamma_go_when_the_tags_change() {
    let profile = ColorProfile::new_adobe_rgb().encode().unwrap();
    let folder = Folder::with("in", png_of(ColorType::Rgb, 55, Some(&profile), &[LINEAR]));
    folder.succeed("-i in --vf scale=in_transfer=srgb -o out.png");
    let info = folder.png_info("out.png");
    assert_eq!((info.icc_profile, info.gama_chunk), (None, None));
    assert_eq!(
        info.coding_independent_code_points
            .unwrap()
            .transfer_function,
        13
    );
}

/// 8x8 pixels of (200, 80, 50).
fn orange(profile: Option<&[u8]>, chunks: &[(chunk::ChunkType, &[u8])]) -> Vec<u8> {
    png_of_pixel(ColorType::Rgb, &[200, 80, 50], profile, chunks)
}

/// That orange in sRGB, if it is in Adobe RGB, and if it is in Display P3.
const ADOBE_ORANGE: [u8; 3] = [230, 79, 44];
const P3_ORANGE: [u8; 3] = [216, 70, 37];
const DISPLAY_P3: (chunk::ChunkType, &[u8]) = (chunk::cICP, &[12, 13, 0, 1]);

impl Folder {
    /// The last pixel of an output, as a reader that assumes the usual colours sees it.
    #[track_caller]
    fn last_pixel(&self, name: &str) -> Vec<u8> {
        if name.ends_with(".npy") {
            let planes = self.read(name);
            let floats = planes.as_chunks().0.iter().rev().step_by(64).take(3).rev();
            return floats
                .map(|&bytes| (255.0 * f32::from_le_bytes(bytes)).round() as u8)
                .collect();
        }
        self.succeed(&format!("-i {name} --vf format=rgb24 -o seen.raw"));
        self.read("seen.raw").last_chunk::<3>().unwrap().to_vec()
    }
}

#[test]
fn colours_that_an_output_cannot_describe_are_converted() {
    let p3 = [31270u32, 32900, 68000, 32000, 26500, 69000, 15000, 6000].map(u32::to_be_bytes);
    let linear_gray = ColorProfile::new_gray_with_gamma(1.0).encode().unwrap();
    let mut named_srgb = ColorProfile::new_srgb();
    let line = Some(moxcms::ToneReprCurve::Parametric(vec![1.0]));
    (named_srgb.red_trc, named_srgb.green_trc) = (line.clone(), line.clone());
    (named_srgb.blue_trc, named_srgb.cicp) = (line, None);
    let named_srgb = named_srgb.encode().unwrap();
    let deep = Page::new([8, 8], 2, &[16; 3], &[200, 200, 80, 80, 50, 50].repeat(64));
    let all = &["a.jpg", "a.y4m", "a.npy"][..];
    let profiled = &["a.y4m", "a.npy"][..];
    for (file, names, wanted) in [
        (orange(Some(&adobe_rgb()), &[]), profiled, ADOBE_ORANGE),
        (
            tiff_of(&[deep.with_profile(&adobe_rgb())]),
            profiled,
            ADOBE_ORANGE,
        ),
        (orange(None, &[DISPLAY_P3]), all, P3_ORANGE),
        (
            orange(None, &[(chunk::cHRM, p3.as_flattened())]),
            all,
            P3_ORANGE,
        ),
        (png_with(&[LINEAR]), all, [128; 3]),
        (
            png_of(ColorType::Rgb, 55, Some(&named_srgb), &[]),
            profiled,
            [128; 3],
        ),
        (
            png_with(&[(chunk::cICP, &[1, 8, 0, 1])]),
            &all[..2],
            [128; 3],
        ),
        (
            png_of(ColorType::Grayscale, 55, Some(&linear_gray), &[]),
            profiled,
            [128; 3],
        ),
        (
            orange(Some(&ColorProfile::new_srgb().encode().unwrap()), &[]),
            all,
            [200, 80, 50],
        ),
        (
            orange(None, &[(chunk::gAMA, &45_455u32.to_be_bytes())]),
            all,
            [200, 80, 50],
        ),
    ] {
        let folder = Folder::with("in", file);
        for name in names {
            folder.succeed_with_no_warning(&format!("-i in -o {name}"));
            assert_near(&folder.last_pixel(name), &wanted, 2);
        }
    }
}

#[test]
fn a_profile_is_applied_only_if_it_cannot_be_kept_and_nothing_overrides_it() {
    let folder = Folder::with("in", orange(Some(&adobe_rgb()), &[]));
    for (chain, name, wanted, is_kept) in [
        ("null", "a.jpg", [200, 80, 50], true),
        ("null", "a.png", [200, 80, 50], true),
        ("format=gray", "a.png", [120; 3], false),
        ("scale=out_primaries=bt709", "a.png", ADOBE_ORANGE, false),
        (
            "scale=in_primaries=p3:out_primaries=bt709",
            "a.png",
            P3_ORANGE,
            false,
        ),
    ] {
        folder.succeed_with_no_warning(&format!("-i in --vf {chain} -o {name} -o a.raw"));
        assert_near(&folder.last_pixel(name), &wanted, 1);
        assert_eq!(folder.profile(name).is_some(), is_kept, "{chain}");
    }
    folder.succeed("-i in -o a.raw");
    assert_eq!(folder.read("a.raw")[..3], [200, 80, 50]);

    folder.write("in", orange(Some(&adobe_rgb()[..140]), &[]));
    folder.fail("-i in -o a.npy", 1, "its ICC profile cannot be applied");
    folder.succeed("-i in --vf setparams=color_primaries=bt709 -o a.npy");
    assert_eq!(folder.last_pixel("a.npy"), [200, 80, 50]);
}

#[test]
fn wide_primaries_that_the_chain_names_are_kept_and_unknown_ones_are_refused() {
    let folder = Folder::with("in", orange(None, &[DISPLAY_P3]));
    folder.fail(
        "-i in --vf scale=out_primaries=p3 -o a.jpg",
        0,
        "no tag for its primaries",
    );
    assert_near(&folder.last_pixel("a.jpg"), &[200, 80, 50], 1);
    // These are the primaries of CIE XYZ.
    folder.write("in", orange(None, &[(chunk::cICP, &[10, 13, 0, 1])]));
    folder.fail("-i in -o a.jpg", 1, "no tags for the input's colours");
}

#[test]
fn each_picture_of_a_stream_is_converted_from_its_own_colours() {
    let plain = orange(None, &[]);
    let adobe = orange(Some(&adobe_rgb()), &[]);
    let p3 = orange(None, &[DISPLAY_P3]);
    for (stream, wanted) in [
        ([&plain, &adobe], ADOBE_ORANGE),
        ([&plain, &p3], P3_ORANGE),
        ([&adobe, &plain], [200, 80, 50]),
        ([&p3, &plain], [200, 80, 50]),
    ] {
        let folder = Folder::with("in", [&stream[0][..], stream[1]].concat());
        folder.succeed_with_no_warning("-i in -o a.y4m -o a.npy");
        assert_near(&folder.last_pixel("a.y4m"), &wanted, 2);
        assert_near(&folder.last_pixel("a.npy"), &wanted, 1);
    }
}

#[test]
fn numbered_pictures_each_have_their_own_size_format_and_profile() {
    let turned = with_segment(&noisy_jpeg(), 0xe1, &[b"Exif\0\0", &exif(6)[..]].concat());
    let clear = png_of(ColorType::Rgba, 55, None, &[]);
    let stream = [
        flat_png(9),
        orange(Some(&adobe_rgb()), &[]),
        orange(None, &[]),
        turned,
        clear,
    ];
    let folder = Folder::with("in", stream.concat());
    folder.succeed_with_no_warning("-i in --vf scale=16:-1 -o t%d.png");
    for (number, height, channels) in [(1, 16, 1), (2, 16, 3), (3, 16, 3), (4, 24, 3), (5, 16, 4)] {
        let name = format!("t{number}.png");
        let made = folder.image(&name);
        assert_eq!(
            (made.height(), made.color().channel_count()),
            (height, channels),
            "{name}"
        );
        assert_eq!(folder.profile(&name).is_some(), number == 2, "{name}");
    }
    // A chain that does not fit a later picture is no wrong call.
    folder.write("in", [noisy_jpeg(), flat_png(9)].concat());
    folder.fail(
        "-i in --vf crop=20:20 -o t%d.png",
        1,
        "cannot filter the frame",
    );
}

#[test]
fn hdr_video_is_tone_mapped_in_a_png_but_an_hdr_png_stays_as_it_is() {
    // PQ's white, which is 148 of 255 as it is coded.
    let samples = [[573_u16; 64], [512; 64], [512; 64]].concat();
    let frame = Vec::from_iter(samples.into_iter().flat_map(u16::to_le_bytes));
    let folder = Folder::with("in", clip("W8 H8 C444p10", [frame]));
    let as_hdr = "--vf setparams=color_trc=smpte2084:colorspace=bt2020nc";
    folder.fail(&format!("-i in {as_hdr} -o sdr.png"), 0, "is tone mapped");
    folder.succeed(&format!("-i in {as_hdr},scale=out_transfer=pq -o hdr.png"));
    folder.succeed("-i hdr.png -o again.png");
    for (name, gray, transfer) in [
        ("sdr.png", 213, 13),
        ("hdr.png", 148, 16),
        ("again.png", 148, 16),
    ] {
        assert_eq!(folder.image(name).to_rgb8()[(4, 4)].0, [gray; 3], "{name}");
        let points = folder.png_info(name).coding_independent_code_points;
        assert_eq!(points.unwrap().transfer_function, transfer, "{name}");
    }
}

#[test]
fn a_gray_profile_beside_alpha_shows_the_same_gray() {
    let linear = ColorProfile::new_gray_with_gamma(1.0).encode().unwrap();
    let folder = Folder::with(
        "in",
        png_of(ColorType::GrayscaleAlpha, 55, Some(&linear), &[]),
    );
    folder.succeed_with_no_warning("-i in -o out.png");
    let profile =
        ColorProfile::new_from_slice(&folder.png_info("out.png").icc_profile.unwrap()).unwrap();
    let to_srgb = profile.create_transform_8bit(
        Layout::Rgb,
        &ColorProfile::new_srgb(),
        Layout::Rgb,
        Default::default(),
    );
    let pixels = image::open(folder.path("out.png")).unwrap();
    let mut shown = [0; 3];
    to_srgb
        .unwrap()
        .transform(&pixels.as_bytes()[..3], &mut shown)
        .unwrap();
    // sRGB's code for 55/255 of white's light is 128.
    assert!(
        shown.iter().all(|code| code.abs_diff(128) <= 1),
        "{shown:?}"
    );
}

#[test]
fn cmyk_is_converted_through_its_profile() {
    // 8x8 pixels of cyan ink, from libjpeg-turbo.
    let cyan = include_bytes!("data/cmyk.jpg");
    let jpeg =
        |profile: &[u8]| with_segment(cyan, 0xe2, &[b"ICC_PROFILE\0\x01\x01", profile].concat());
    let tiff = |depth, inks: &[u8]| {
        tiff_of(&[Page::new([1, 1], 5, &[depth; 4], inks).with_profile(&press_profile())])
    };
    for (file, wanted) in [
        (cyan.to_vec(), [0, 255, 255]),
        (jpeg(&press_profile()), PRESS_CYAN),
        (tiff(8, &[255, 0, 0, 0]), PRESS_CYAN),
        (tiff(16, &[255, 255, 0, 0, 0, 0, 0, 0]), PRESS_CYAN),
        (tiff(8, &[0; 4]), [255; 3]),
        (tiff(8, &[255; 4]), [0; 3]),
    ] {
        let folder = Folder::with("in", file);
        folder.succeed_with_no_warning("-i in -o out.png");
        assert_near(&folder.image("out.png").to_rgb8().as_raw()[..3], &wanted, 3);
        assert_eq!(folder.profile("out.png"), None);
    }
    let folder = Folder::with("in", jpeg(&press_profile()[..130]));
    folder.fail("-i in -o out.raw", 0, "CMYK profile is damaged");
    assert_eq!(folder.read("out.raw")[..3], [0, 255, 255]);
}

#[test]
fn a_second_exif_segment_does_not_undo_the_turn() {
    let exif = |tag: &[u8], value| {
        [
            b"Exif\0\0MM\0\x2a\0\0\0\x08\0\x01",
            tag,
            b"\0\x03\0\0\0\x01\0",
            &[value],
            &[0; 6],
        ]
        .concat()
    };
    let turn = exif(b"\x01\x12", 6);
    let upright = exif(b"\x01\x12", 1);
    let other = exif(b"\x01\x28", 2);
    for [first, second] in [[&turn, &other], [&other, &turn], [&turn, &upright]] {
        let file = with_segment(&with_segment(&noisy_jpeg(), 0xe1, second), 0xe1, first);
        let folder = Folder::with("in", file);
        folder.succeed("-i in -o out.png");
        assert_eq!(folder.png_info("out.png").size(), (32, 48));
    }
}

#[test]
fn y4m_between_hd_and_sd_gets_the_matrix_that_its_reader_will_guess() {
    let folder = Folder::new();
    for (from, to, matrix, other) in [
        ("1280x720", "640:360", "bt601", "bt709"),
        ("640x360", "1280:720", "bt709", "bt601"),
    ] {
        let call = format!("-i pattern:{from} --vf scale={to}");
        folder.fail(
            &format!("{call} -o out.y4m"),
            0,
            &format!("is converted to {matrix}"),
        );
        folder.succeed(&format!("{call}:out_color_matrix={matrix} -o wanted.y4m"));
        assert!(
            folder.read("out.y4m") == folder.read("wanted.y4m"),
            "{from}"
        );
        folder.fail(
            &format!("{call}:out_color_matrix={other} -o -"),
            0,
            &format!("will be read as {matrix}"),
        );
    }
    for chain in [
        "null",
        "scale=640:360:out_color_matrix=bt601",
        "scale=640:360,format=gray",
    ] {
        folder.succeed_with_no_warning(&format!("-i pattern:1280x720 --vf {chain} -o -"));
    }
}

/// The specification gives tRNS's gray at the picture's own depth. Pillow compares it with the gray
/// after that is widened to 8 bits, and so leaves these pixels opaque.
#[test]
fn a_transparent_gray_is_given_at_the_pngs_own_depth() {
    for (depth, row, gray) in [
        (png::BitDepth::Two, 0b0100_0000, 85),
        (png::BitDepth::Four, 0b0001_0000, 17),
    ] {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, 2, 1);
        encoder.set_depth(depth);
        encoder.set_trns(&[0, 1][..]);
        let mut writer = encoder.write_header().unwrap();
        writer.write_image_data(&[row]).unwrap();
        writer.finish().unwrap();
        let folder = Folder::with("in", file);
        folder.succeed("-i in -o out.raw");
        assert_eq!(folder.read("out.raw"), [gray, gray, gray, 0, 0, 0, 0, 255]);
    }
}

#[test]
fn only_a_png_with_alpha_has_a_tag_for_it() {
    for (color, has_alpha) in [(ColorType::Rgb, false), (ColorType::Rgba, true)] {
        let folder = Folder::with("in", png_of(color, 55, None, &[]));
        let plan = folder.succeed("-i in --explain").stdout;
        let plan = String::from_utf8(plan).unwrap().to_lowercase();
        assert_eq!(plan.contains("straight"), has_alpha, "{plan}");
    }
}

#[test]
fn colour_after_a_gray_first_frame_is_refused_with_a_cure() {
    let folder = Folder::with("in", [flat_png(9), orange(None, &[])].concat());
    for (output, cure) in [("a.y4m", "format=yuv444p"), ("a.raw", "format=rgb24")] {
        folder.fail(&format!("-i in -o {output}"), 1, cure);
        for chain in [cure, "format=gray"] {
            folder.succeed_with_no_warning(&format!("-i in --vf {chain} -o {output}"));
        }
    }
    folder.succeed_with_no_warning("-i in -o one.png -o t%d.jpg -o a.npy");
    assert_eq!(folder.last_pixel("a.npy"), [200, 80, 50]);
}

#[test]
fn alpha_after_an_opaque_first_frame_is_flattened() {
    let pictures = [ColorType::Rgb, ColorType::Rgba].map(|color| png_of(color, 51, None, &[]));
    let folder = Folder::with("in", pictures.concat());
    folder.succeed_with_no_warning("-i in -o a.raw");
    assert_eq!(folder.read("a.raw")[192..], [214; 192]);
    folder.succeed("-i in --vf format=rgba -o a.raw");
    assert_eq!(folder.read("a.raw")[256..], [51; 256]);
}

#[test]
fn gray_floats_keep_their_format_through_a_profile() {
    let linear = ColorProfile::new_gray_with_gamma(1.0).encode().unwrap();
    let page = Page::new([1, 1], 1, &[32], &0.2f32.to_le_bytes()).with(339, &[3]);
    let folder = Folder::with("in", tiff_of(&[page.with_profile(&linear)]));
    folder.succeed("-i in -o a.npy");
    let file = folder.read("a.npy");
    assert!(String::from_utf8_lossy(&file).contains("(1, 1, 1, 1)"));
    let gray = f32::from_le_bytes(*file.last_chunk().unwrap());
    assert!((gray - 0.4845).abs() < 0.002, "{gray}");
}
