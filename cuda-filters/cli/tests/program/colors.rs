//! Colour and shape are carried to an output, or their loss is warned of.

use std::io::Cursor;

use moxcms::{ColorProfile, Layout};
use png::{ColorType, Unit, chunk};

use crate::samples::{noisy_jpeg, png_of, png_with, with_segment};
use crate::support::{Folder, clip, stderr};

const LINEAR: (chunk::ChunkType, &[u8]) = (chunk::gAMA, &100_000u32.to_be_bytes());

impl Folder {
    fn png_info(&self, name: &str) -> png::Info<'static> {
        let decoder = png::Decoder::new(Cursor::new(self.read(name)));
        decoder.read_info().unwrap().info().clone()
    }

    /// The unit and the two densities in a JPEG's JFIF segment.
    fn jfif_density(&self, name: &str) -> (u8, [u16; 2]) {
        let file = self.read(name);
        (
            file[13],
            [14, 16].map(|at| u16::from_be_bytes([file[at], file[at + 1]])),
        )
    }

    #[track_caller]
    fn succeed_with_no_warning(&self, arguments: &str) {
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

#[test]
fn colours_that_an_output_cannot_describe_are_warned_of() {
    let tagged =
        |profile: ColorProfile| png_of(ColorType::Rgb, 55, Some(&profile.encode().unwrap()), &[]);
    let (linear, adobe) = (png_with(&[LINEAR]), tagged(ColorProfile::new_adobe_rgb()));
    let display_p3 = png_with(&[(chunk::cICP, &[12, 13, 0, 1])]);
    let mixed = [&adobe[..], &linear].concat();
    for (file, output, words) in [
        (&linear, "-o a.jpg", "cannot hold the input's gamma"),
        (&linear, "-o a.y4m", "cannot hold the input's gamma"),
        (&adobe, "-o a.y4m", "cannot hold the input's ICC profile"),
        (
            &adobe,
            "--vf format=gray -o a.png",
            "cannot hold the input's ICC profile",
        ),
        (&display_p3, "-o a.jpg", "no tag for its primaries"),
        (&display_p3, "-o a.y4m", "no tag for its primaries"),
        (&mixed, "-o t%d.png", "differ in profile or gamma"),
    ] {
        Folder::with("in", file).fail(&format!("-i in {output}"), 0, words);
    }
    Folder::with("in", adobe).succeed_with_no_warning("-i in -o a.jpg -o a.png -o a.npy");
    let usual_gamma = png_with(&[(chunk::gAMA, &45_455u32.to_be_bytes())]);
    for file in [usual_gamma, tagged(ColorProfile::new_srgb())] {
        Folder::with("in", file).succeed_with_no_warning("-i in -o a.jpg -o a.y4m");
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
    let (pixels, mut shown) = (image::open(folder.path("out.png")).unwrap(), [0; 3]);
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
fn a_cmyk_profile_is_warned_of() {
    // 8x8 pixels of cyan ink, from libjpeg-turbo.
    let cyan = include_bytes!("data/cmyk.jpg");
    let segment = [&b"ICC_PROFILE\0\x01\x01"[..], &[0; 16], b"CMYK", &[0; 108]].concat();
    let folder = Folder::with("in", with_segment(cyan, 0xe2, &segment));
    folder.fail("-i in -o out.raw", 0, "CMYK profile is not applied");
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
    let (turn, upright, other) = (
        exif(b"\x01\x12", 6),
        exif(b"\x01\x12", 1),
        exif(b"\x01\x28", 2),
    );
    for [first, second] in [[&turn, &other], [&other, &turn], [&turn, &upright]] {
        let file = with_segment(&with_segment(&noisy_jpeg(), 0xe1, second), 0xe1, first);
        let folder = Folder::with("in", file);
        folder.succeed("-i in -o out.png");
        assert_eq!(folder.png_info("out.png").size(), (32, 48));
    }
}

#[test]
fn an_anamorphic_frame_keeps_its_shape_in_a_picture() {
    let folder = Folder::with("in", clip("W54 H36 A32:27 Cmono", [[0; 54 * 36]]));
    folder.fail("-i in -o a.jpg -o a.png", 0, "scale=-1:ih:reset_sar=1");
    assert_eq!(folder.jfif_density("a.jpg"), (0, [27, 32]));
    let density = folder.png_info("a.png").pixel_dims.unwrap();
    assert_eq!(
        (density.unit, density.xppu, density.yppu),
        (Unit::Unspecified, 27, 32)
    );
    for name in ["in", "a.jpg", "a.png"] {
        folder.succeed_with_no_warning(&format!("-i {name} --vf scale=-1:ih:reset_sar=1 -o b.png"));
        assert_eq!(folder.png_info("b.png").size(), (64, 36), "{name}");
    }
}

#[test]
fn a_stretched_photo_keeps_square_samples_and_its_dots_per_inch() {
    let folder = Folder::with(
        "in",
        png_with(&[(chunk::pHYs, &[0, 0, 0x2e, 0x23, 0, 0, 0x2e, 0x23, 1])]),
    );
    folder.succeed_with_no_warning("-i in --vf scale=16:4 -o a.jpg");
    assert_eq!(folder.jfif_density("a.jpg"), (1, [300, 300]));
    folder.succeed("-i a.jpg -o a.png");
    assert_eq!(folder.png_info("a.png").pixel_dims.unwrap().xppu, 0x2e23);
}

#[test]
fn a_matrix_that_y4ms_reader_will_guess_wrong_is_warned_of() {
    let folder = Folder::new();
    folder.fail(
        "-i pattern:1280x720 --vf scale=640:360 -o -",
        0,
        "out_color_matrix=bt601",
    );
    folder.fail(
        "-i pattern:640x360 --vf scale=1280:720 -o -",
        0,
        "out_color_matrix=bt709",
    );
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
fn colour_or_alpha_that_the_first_picture_lacks_is_warned_of_with_a_cure() {
    use ColorType::{Grayscale, Rgb, Rgba};
    for (first, later, output, what, cure) in [
        (Grayscale, Rgb, "t%d.jpg", "colour", "rgb24"),
        (Grayscale, Rgb, "a.y4m", "colour", "yuv444p"),
        (Grayscale, Rgba, "a.raw", "colour and alpha", "rgba"),
        (Rgb, Rgba, "a.y4m", "alpha", "yuva444p"),
        (Rgb, Rgba, "t%d.png", "alpha", "rgba"),
    ] {
        let pictures = [first, later, first, later].map(|color| png_of(color, 55, None, &[]));
        let folder = Folder::with("in", pictures.concat());
        let message = stderr(&folder.succeed(&format!("-i in -o {output}")));
        let words =
            format!("its {what}, as the first had none: end the chain with format={cure}\n");
        assert_eq!(message.matches(&words).count(), 1, "{message}");
        for chain in [&format!("format={cure}"), "format=gray"] {
            let message = stderr(&folder.succeed(&format!("-i in --vf {chain} -o {output}")));
            assert!(!message.contains("loses"), "{chain}: {message}");
        }
    }
    let pictures = [Rgb, Rgba].map(|color| png_of(color, 55, None, &[]));
    let folder = Folder::with("in", pictures.concat());
    folder.succeed_with_no_warning("-i in -o one.png -o t%d.jpg -o a.npy");
    folder.succeed_with_no_warning("-i in --vf flatten -o t%d.png");
    folder.succeed("-i in --vf format=rgba -o a.raw");
    assert_eq!(folder.read("a.raw")[256..], [55; 256]);
}
