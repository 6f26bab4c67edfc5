//! Rarer layouts of TIFF, PNG and JPEG, which the decoders would misread if left to themselves.

use png::chunk;

use crate::samples::{Page, exif, flat_jpeg, tiff_of, with_index};
use crate::support::{Folder, noise, stderr};

#[track_caller]
fn raw(file: Vec<u8>) -> Vec<u8> {
    let folder = Folder::with("in", file);
    folder.succeed("-i in -o out.raw");
    folder.read("out.raw")
}

/// A file whose page has `count` tiles of 16x16, each of `length` bytes.
fn tiled(page: Page, count: u16, length: u16) -> Vec<u8> {
    let places = Vec::from_iter((0..count).map(|tile| 8 + tile * length));
    let page = page.with(322, &[16]).with(323, &[16]).with(324, &places);
    let mut file = tiff_of(&[page.with(325, &vec![length; count.into()])]);
    // These two tags, of strips, become private ones.
    for tag in [[0x11, 1, 4, 0], [0x17, 1, 3, 0]] {
        let place = file.windows(4).rposition(|found| found == tag).unwrap();
        file[place + 1] = 0xf0;
    }
    file
}

#[test]
fn a_tiffs_tiles_may_be_planar_or_have_an_unused_channel() {
    // Four tiles of four channels, of which 19x21 and three channels show.
    let samples = noise(1, 4 * 4 * 256);
    let page = Page::new([19, 21], 2, &[8; 4], &samples).with(338, &[0]);
    let mut planar = Vec::new();
    let mut interleaved = Vec::new();
    for y in 0..21 {
        for x in 0..19 {
            let pixel = (y / 16 * 2 + x / 16) * 256 + y % 16 * 16 + x % 16;
            planar.extend([0, 1, 2].map(|channel| samples[channel * 1024 + pixel]));
            interleaved.extend_from_slice(&samples[4 * pixel..][..3]);
        }
    }
    assert_eq!(raw(tiled(page.clone(), 4, 1024)), interleaved);
    assert_eq!(raw(tiled(page.with(284, &[2]), 16, 256)), planar);
    let page = Page::new([19, 21], 2, &[8; 3], &samples).with(284, &[2]);
    assert_eq!(raw(tiled(page, 12, 256)), planar);
}

#[test]
fn a_tiffs_bits_may_be_in_reverse_order() {
    let page = |depth, samples: &[u8]| Page::new([2, 1], 1, &[depth], samples).with(266, &[2]);
    assert_eq!(raw(tiff_of(&[page(1, &[1])])), [255, 0]);
    assert_eq!(raw(tiff_of(&[page(16, &[1, 2, 4, 8])])), [128, 64, 32, 16]);
    // The order applies to the compressed bytes, here PackBits, and to one page only.
    let packed = page(8, &[0x80, 1, 2]).with(259, &[32773]);
    let plain = page(8, &[1, 2]).with(266, &[1]);
    assert_eq!(raw(tiff_of(&[packed, plain])), [128, 64, 1, 2]);
}

#[test]
fn a_tiff_with_a_palette_gets_its_pages_and_orientation() {
    let palette =
        Vec::from_iter((0..768).map(|place: u16| (place % 256 + place / 256) % 256 * 257));
    let page = |indices: &[u8]| Page::new([2, 1], 3, &[8], indices).with(320, &palette);
    let folder = Folder::with(
        "in",
        tiff_of(&[page(&[10, 20]), page(&[30, 40]).with(274, &[2])]),
    );
    folder.succeed("-i in -o out.raw");
    assert_eq!(
        folder.read("out.raw"),
        [10, 11, 12, 20, 21, 22, 40, 41, 42, 30, 31, 32]
    );
}

#[test]
fn a_tiffs_extra_channel_goes_with_any_colours() {
    let pixel = |colors, samples: &[u8], extra| {
        Page::new([1, 1], colors, &vec![8; samples.len()], samples).with(338, &[extra])
    };
    let palette = Vec::from_iter((0..768).map(|place: u16| place / 4 * 257));
    let two_bits = Page::new([2, 1], 3, &[2], &[0b0111_0000]).with(320, &palette[..12]);
    let predicted = Page::new([2, 1], 2, &[8; 4], &[1, 2, 3, 4, 10, 10, 10, 10]);
    for (page, wanted) in [
        (
            pixel(3, &[8, 9], 2).with(320, &palette),
            &[2, 66, 130, 9][..],
        ),
        (pixel(3, &[8, 9], 0).with(320, &palette), &[2, 66, 130]),
        (two_bits, &[0, 1, 2, 0, 1, 2]),
        (pixel(0, &[55, 9], 2), &[200, 200, 200, 9]),
        (pixel(0, &[11, 51], 1), &[200, 200, 200, 51]),
        (pixel(5, &[51, 11, 0, 0, 51], 1), &[0, 200, 255, 51]),
        (
            predicted.with(338, &[0]).with(317, &[2]),
            &[1, 2, 3, 11, 12, 13],
        ),
    ] {
        assert_eq!(raw(tiff_of(&[page])), wanted);
    }
}

#[test]
fn a_tiffs_rare_coding_is_refused_by_name() {
    let page = |colors, depths: &[u16]| Page::new([2, 2], colors, depths, &[0; 16]);
    for (page, words) in [
        (page(6, &[8; 3]).with(259, &[6]), "old-style JPEG"),
        (page(2, &[8; 3]).with(259, &[50001]), "WebP compression"),
        (page(1, &[8]).with(259, &[999]), "compression number 999"),
        (page(6, &[8; 4]).with(338, &[2]), "YCbCr with alpha"),
        (page(1, &[8; 3]).with(338, &[0, 2]), "first extra channel"),
        (page(1, &[12]).with(266, &[2]), "FillOrder 2"),
        (page(3, &[16]), "16-bit palette"),
        (page(3, &[8]).with(320, &[0; 6]), "palette has 6 values"),
        (
            page(0, &[8; 2]).with(338, &[2]).with(259, &[34925]),
            "inverted gray",
        ),
    ] {
        Folder::with("in", tiff_of(&[page])).fail("-i in -o out.png", 1, words);
    }
}

/// A PNG of two gray pixels, whose chunks `write` gives.
fn gray_png(depth: png::BitDepth, write: impl Fn(&mut png::Writer<&mut Vec<u8>>)) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 2, 1);
    encoder.set_depth(depth);
    let mut writer = encoder.write_header().unwrap();
    write(&mut writer);
    writer.finish().unwrap();
    file
}

#[test]
fn a_pngs_orientation_may_follow_its_pixels() {
    let file = gray_png(png::BitDepth::Eight, |writer| {
        writer.write_image_data(&[1, 2]).unwrap();
        writer.write_chunk(chunk::eXIf, &exif(2)).unwrap();
    });
    assert_eq!(raw(file), [2, 1]);
}

#[test]
fn the_unused_bits_of_a_pngs_transparent_gray_are_ignored() {
    let file = gray_png(png::BitDepth::Two, |writer| {
        writer.write_chunk(chunk::tRNS, &[0xff, 0xfd]).unwrap();
        writer.write_image_data(&[0b0111_0000]).unwrap();
    });
    assert_eq!(raw(file), [85, 85, 85, 0, 255, 255, 255, 255]);
}

#[test]
fn a_jpegs_second_view_is_warned_of_but_its_preview_is_not() {
    let second = flat_jpeg(90);
    // These are the types of a stereo pair, a preview, and two that gain maps have.
    for (kind, is_view) in [
        (0x2_0002_u32, true),
        (0x1_0001, false),
        (0x5_0000, false),
        (0, false),
    ] {
        let mut first = with_index(&flat_jpeg(40), b"MM", &[second.len()]);
        // The second picture's entry starts with its type.
        first[64..68].copy_from_slice(&kind.to_be_bytes());
        let folder = Folder::with("in", [first, second.clone()].concat());
        let message = stderr(&folder.succeed("-i in -o out.raw"));
        assert_eq!(message.contains("several views"), is_view, "{message}");
        assert_eq!(folder.read("out.raw"), [40; 64]);
    }
}
