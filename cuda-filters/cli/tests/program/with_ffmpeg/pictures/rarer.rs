//! What FFmpeg's decoders lose or mistake in the rarer kinds, and videos that look like pictures.

use super::{converted, words};
use crate::samples::assert_near;
use crate::support::{Folder, noise, stderr};
use crate::with_ffmpeg::{CARD, H264, HEVC10, TONE, find};

/// An OpenEXR of 8x8 pixels, each with these green, blue, red and perhaps alpha.
fn exr(pixel: &[f32], words: &str) -> Vec<u8> {
    let planes = pixel
        .iter()
        .flat_map(|value| value.to_le_bytes().repeat(64));
    let folder = Folder::with("in.raw", Vec::from_iter(planes));
    let format = if pixel.len() == 4 {
        "gbrapf32le"
    } else {
        "gbrpf32le"
    };
    folder.ffmpeg(&format!(
        "-f rawvideo -s 8x8 -pix_fmt {format} -i in.raw -format {words} a.exr"
    ));
    folder.read("a.exr")
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_exrs_floats_are_kept_or_their_clipping_is_told() {
    for (words, one, half) in [
        ("half", &[0, 0x3c][..], &[0, 0x38][..]),
        ("float", &1f32.to_le_bytes(), &0.5f32.to_le_bytes()),
    ] {
        for pixel in [&[4.0, -0.5, 0.25][..], &[4.0, -0.5, 0.25, 1.0]] {
            let folder = converted(exr(pixel, words));
            folder.succeed_quietly("-i in --vf format=rgbf32le -o out.raw");
            let wanted = [0.25f32, 4.0, -0.5].map(f32::to_le_bytes);
            assert_eq!(folder.read("out.raw"), wanted.as_flattened().repeat(64));
        }
        // The alpha is changed afterwards, since only some versions of FFmpeg multiply by it.
        let mut file = exr(&[4.0, 0.0, 0.1, 1.0], words);
        for _ in 0..8 {
            let row = find(&file, &one.repeat(8), 0);
            file.splice(row..row + 8 * one.len(), half.repeat(8));
        }
        let folder = Folder::with("in", file);
        folder.fail("-i in -o out.png", 0, "outside 0 to 1, which are clipped");
        assert_near(
            &folder.image("out.png").to_rgba8()[(4, 4)].0,
            &[124, 255, 0, 128],
            1,
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_exrs_chromaticities_are_used_or_refused() {
    let with = |chromaticities: [f32; 8]| {
        // Linear (200, 80, 50).
        let mut file = exr(&[0.0802, 0.0319, 0.5776], "float");
        let mut attribute = b"chromaticities\0chromaticities\0\x20\0\0\0".to_vec();
        attribute.extend(chromaticities.map(f32::to_le_bytes).as_flattened());
        // The header is followed by the place of each row, and the first row follows those.
        let first_row = |&at: &usize| file[at..].starts_with(&(at as u64 + 64).to_le_bytes());
        let table = (0..file.len()).find(first_row).unwrap();
        for place in file[table..][..64].as_chunks_mut().0 {
            *place = (u64::from_le_bytes(*place) + attribute.len() as u64).to_le_bytes();
        }
        file.splice(8..8, attribute);
        Folder::with("in", file)
    };
    let p3 = with([0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329]);
    p3.succeed("-i in -o out.jpg");
    assert_near(&p3.image("out.jpg").as_bytes()[..3], &[216, 70, 37], 2);
    let aces = with([0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, 0.32168, 0.33767]);
    aces.fail("-i in -o out.jpg", 1, "the chromaticities [0.7347, ");
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_jpeg_2000s_ycbcr_is_full_range_bt601() {
    let folder = Folder::with(
        "in.raw",
        [112, 93, 191].map(|code| [code; 1280 * 8]).concat(),
    );
    folder.ffmpeg("-f rawvideo -s 1280x8 -pix_fmt yuv444p -i in.raw -c:v jpeg2000 -pred 1 a.jp2");
    let made = converted(folder.read("a.jp2")).image("out.png");
    assert_near(&made.as_bytes()[..3], &[200, 80, 50], 1);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_psds_spare_channel_is_alpha_only_if_its_count_of_layers_is_negative() {
    for (mode, pixel) in [(3, &[200, 80, 50, 9][..]), (1, &[200, 9])] {
        let psd = |layer_count: i32| {
            let header = words(&[1 << 16, 0, pixel.len() as i32, 1, 1, 8 << 16 | mode]);
            // Two of the header's fields have two bytes, and one has six.
            let header = [&b"8BPS"[..], &header[..8], &header[10..]].concat();
            let sections = words(&[0, 0, 12, 4, layer_count << 16, 0]);
            converted([&header[..], &sections, &[0, 0], pixel].concat()).image("out.png")
        };
        assert_eq!(psd(1).as_bytes(), &pixel[..pixel.len() - 1]);
        assert_eq!(psd(-1).to_rgba8()[(0, 0)][3], 9);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_bmps_masks_are_followed_or_refused() {
    let bmp = |depth: u32, [red, green, blue, alpha]: [u32; 4]| {
        let header = [74, 0, 70, 56, 1, 1, depth << 16 | 1, 3, 4, 0, 0, 0, 0];
        let numbers = header
            .into_iter()
            .chain([red, green, blue, alpha, red | alpha]);
        Vec::from_iter(
            b"BM"
                .iter()
                .copied()
                .chain(numbers.flat_map(u32::to_le_bytes)),
        )
    };
    for file in [
        bmp(16, [0xf800, 0x7e0, 0x1f, 0]),
        bmp(32, [0xff, 0xff00, 0xff_0000, 0xff << 24]),
    ] {
        let made = converted(file).image("out.png").to_rgba8();
        assert_eq!(made.as_raw(), &[255, 0, 0, 255]);
    }
    for file in [
        bmp(16, [0xf00, 0xf0, 0xf, 0xf000]),
        bmp(32, [0x3ff << 20, 0x3ff << 10, 0x3ff, 0]),
    ] {
        Folder::with("in", file).fail("-i in -o out.png", 1, "BMP with the bit masks");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_video_with_one_of_heifs_brands_is_read_as_a_video() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} {HEVC10} -t 0.4 hevc.mp4"));
    for (brand, options) in [
        ("mif1", format!("{CARD} {H264} -t 0.4")),
        ("hevc", format!("-i hevc.mp4 {TONE} -c:v copy -t 0.4")),
        (
            "msf1",
            "-i hevc.mp4 -c copy -movflags empty_moov".to_owned(),
        ),
        ("msf1", "-ss 0.2 -i hevc.mp4 -c copy".to_owned()),
    ] {
        folder.ffmpeg(&format!("{options} plain.mp4"));
        let mut file = folder.read("plain.mp4");
        let place = find(&file, b"ftyp", 0) + 4;
        file[place..][..4].copy_from_slice(brand.as_bytes());
        folder.write("branded.mp4", &file);
        folder.succeed("-i plain.mp4 -o plain.y4m");
        folder.succeed("-i branded.mp4 -o branded.y4m");
        assert!(
            folder.read("branded.y4m") == folder.read("plain.y4m"),
            "{options}"
        );
        if options.contains("empty_moov") {
            let piped = folder.piped(&file, "-o piped.y4m");
            assert!(piped.status.success(), "{}", stderr(&piped));
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_jpeg_2000_codestream_is_one_picture() {
    let samples = noise(1, 64 * 64);
    let folder = Folder::with("in.raw", &samples);
    folder.ffmpeg("-f rawvideo -s 64x64 -pix_fmt gray -i in.raw -c:v jpeg2000 -pred 1 -format j2k -tile_width 32 a.j2k");
    folder.succeed_quietly("-i a.j2k -o out.png");
    let file = folder.read("a.j2k");
    folder.write("two", file.repeat(2));
    folder.succeed_quietly("-i two -o out.raw");
    assert_near(&folder.read("out.raw"), &samples.repeat(2), 0);
    folder.write("cut", &file[..file.len() - 9]);
    folder.fail("-i cut -o out.png", 1, "the JPEG 2000 is cut off");
}
