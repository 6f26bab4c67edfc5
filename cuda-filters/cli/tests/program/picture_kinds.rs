//! WebP, TIFF and GIF, which need no FFmpeg.

use image::metadata::Orientation;
use image::{DynamicImage, RgbaImage};

use crate::samples::{Page, adobe_rgb, exif, lossless_chunk, riff_chunk, tiff_of, webp_of};
use crate::support::{Folder, noise};

const SIZE: [u8; 2] = [5, 3];

fn pixels() -> Vec<u8> {
    noise(1, 5 * 3 * 4)
}

fn rgba_page() -> Page {
    Page::new([5, 3], 2, &[8; 4], &pixels()).with(338, &[2])
}

#[track_caller]
fn raw(file: Vec<u8>) -> Vec<u8> {
    let folder = Folder::with("in", file);
    folder.succeed("-i in -o out.raw");
    folder.read("out.raw")
}

#[test]
fn a_webp_and_a_tiff_get_their_orientation_alpha_and_profile() {
    for orientation in 1..=8 {
        let webp = |prefix: &[u8]| {
            let exif = riff_chunk(b"EXIF", &[prefix, &exif(orientation)].concat());
            let profile = riff_chunk(b"ICCP", &adobe_rgb());
            webp_of(
                0x38,
                SIZE,
                &[profile, lossless_chunk(&pixels(), 5, 3), exif],
            )
        };
        let page = rgba_page().with(274, &[orientation.into()]);
        let mut wanted = DynamicImage::from(RgbaImage::from_raw(5, 3, pixels()).unwrap());
        wanted.apply_orientation(Orientation::from_exif(orientation).unwrap());
        for file in [
            webp(b""),
            webp(b"Exif\0\0"),
            tiff_of(&[page.with_profile(&adobe_rgb())]),
        ] {
            let folder = Folder::with("in", file);
            folder.succeed("-i in -o out.png");
            assert_eq!(folder.image("out.png"), wanted, "orientation {orientation}");
            // A profile has the time at which it was made.
            assert_eq!(
                folder.profile("out.png").unwrap()[128..],
                adobe_rgb()[128..]
            );
        }
    }
}

#[test]
fn a_lossy_webp_gets_its_alpha_whatever_its_flags_say() {
    // 16x16, from libwebp.
    let plain = include_bytes!("data/lossy.webp");
    let alpha = noise(2, 256);
    let colors = raw(plain.to_vec());
    let chunks = [
        riff_chunk(b"ALPH", &[&[0], &alpha[..]].concat()),
        plain[12..].to_vec(),
    ];
    let pixels = colors.chunks(3).zip(alpha);
    let wanted = Vec::from_iter(pixels.flat_map(|(color, alpha)| [color, &[alpha]].concat()));
    assert_eq!(raw(webp_of(0x10, [16, 16], &chunks)), wanted);
    // These flags promise alpha, EXIF and XMP.
    assert_eq!(raw(webp_of(0x1c, [16, 16], &chunks[1..])), colors);
}

#[test]
fn a_gif_keeps_its_profile() {
    let mut encoder = gif::Encoder::new(Vec::new(), 1, 1, &[9; 6]).unwrap();
    let name = gif::AnyExtension(0xff);
    let profile = adobe_rgb();
    (encoder.write_raw_extension(name, &[b"ICCRGBG1012", &profile])).unwrap();
    let frame = gif::Frame::from_indexed_pixels(1, 1, [0], None);
    encoder.write_frame(&frame).unwrap();
    let folder = Folder::with("in", encoder.into_inner().unwrap());
    folder.succeed("-i in -o out.png");
    assert_eq!(folder.profile("out.png"), Some(profile));
}

#[test]
fn a_tiffs_samples_are_read_in_every_layout() {
    let row = |colors, depths: &[u16], samples: &[u8]| Page::new([2, 1], colors, depths, samples);
    let floats = [-1.5f32, 300.0].map(f32::to_le_bytes).concat();
    // Two tiles of 16x16, of which 17x1 show.
    let tiles = [[1; 256], [2; 256]].concat();
    let mut tiled = tiff_of(&[Page::new([17, 1], 1, &[8], &tiles)
        .with(322, &[16])
        .with(323, &[16])
        .with(324, &[8, 264])
        .with(325, &[256, 256])]);
    // These two tags, of strips, become private ones.
    for tag in [[0x11, 1, 4, 0], [0x17, 1, 3, 0]] {
        let place = tiled.windows(4).position(|found| found == tag).unwrap();
        tiled[place + 1] = 0xf0;
    }
    assert_eq!(raw(tiled), [&[1; 16][..], &[2]].concat());
    for (page, wanted) in [
        (row(0, &[1], &[0x80]), &[0, 255][..]),
        (row(1, &[4], &[0x1f]), &[17, 255]),
        (row(1, &[16], &[1, 2, 3, 4]), &[1, 2, 3, 4]),
        (row(1, &[32], &floats).with(339, &[3]), &floats),
        (
            row(1, &[8; 2], &[1, 2, 3, 4]).with(338, &[2]),
            &[1, 1, 1, 2, 3, 3, 3, 4],
        ),
        // The fourth channel is said to be no alpha, and then to be premultiplied.
        (
            row(2, &[8; 4], &[1, 2, 3, 4, 5, 6, 7, 8]).with(338, &[0]),
            &[1, 2, 3, 5, 6, 7],
        ),
        (
            row(2, &[8; 4], &[10, 20, 51, 51, 0, 0, 0, 0]).with(338, &[1]),
            &[50, 100, 255, 51, 0, 0, 0, 0],
        ),
        (
            row(5, &[8; 5], &[255, 0, 0, 0, 9, 0, 0, 0, 55, 7]).with(338, &[2]),
            &[0, 255, 255, 9, 200, 200, 200, 7],
        ),
    ] {
        assert_eq!(raw(tiff_of(&[page])), wanted);
    }
}

#[test]
fn each_page_of_a_tiff_is_a_frame_but_a_preview_is_not() {
    let page = |gray| Page::new([1, 1], 1, &[8], &[gray]);
    let file = tiff_of(&[page(1), page(2).with(254, &[1]), page(3), page(4)]);
    assert_eq!(raw(file.clone()), [1, 3, 4]);
    // The same pages from Pillow, which leaves a file's header before each.
    assert_eq!(raw(include_bytes!("data/pages.tif").to_vec()), [1, 3, 4]);
    let folder = Folder::with("in", &file);
    folder.succeed("-i in --seek 0.08 -o out.raw");
    assert_eq!(folder.read("out.raw"), [4]);
    folder.write("in", &file[..file.len() - 20]);
    folder.fail("-i in -o out.raw", 1, "the TIFF is cut off");
    assert_eq!(folder.read("out.raw"), [1, 3]);
}

#[test]
fn what_a_tiff_cannot_give_rightly_is_refused_by_name() {
    let gray = || Page::new([1, 1], 1, &[8], &[0; 8]);
    for (pages, words) in [
        (
            vec![gray().with_bytes(50706, 1, &[1, 4, 0, 0])],
            "a camera's raw file",
        ),
        (
            vec![gray().with(254, &[1]).with(330, &[8])],
            "a camera's raw file",
        ),
        (vec![gray(), gray().with(254, &[4])], "a transparency mask"),
        (
            vec![gray().with(258, &[16]).with(339, &[2])],
            "16-bit signed integers",
        ),
        (vec![Page::new([1, 1], 1, &[8; 3], &[0; 3])], "3 bands"),
        (vec![Page::new([1, 1], 8, &[8; 3], &[0; 3])], "CIELab"),
        (
            vec![Page::new([1, 1], 5, &[8; 4], &[0; 4]).with(332, &[2])],
            "other inks",
        ),
        (vec![Page::new([40_000, 1], 1, &[8], &[0])], "32768"),
    ] {
        Folder::with("in", tiff_of(&pages)).fail("-i in -o out.png", 1, words);
    }
    Folder::with("in", tiff_of(&[gray()]).repeat(2)).fail(
        "-i in -o out.raw",
        1,
        "follow each other",
    );
}

#[test]
fn a_heic_that_declares_a_huge_picture_is_refused_without_ffmpeg() {
    let mut file = include_bytes!("data/tiled.heic").to_vec();
    // This box holds the grid, whose size is its second word.
    let grid = file.windows(4).position(|name| name == b"idat").unwrap() + 4;
    file[grid + 4..][..4].copy_from_slice(&[20_000_u16.to_be_bytes(); 2].concat());
    let error = media::decode_picture(&file).unwrap_err().to_string();
    assert!(error.contains("20000x20000 is over the limit"), "{error}");
}
