//! PNG and JPEG.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngDecoder, PngEncoder};
use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageEncoder};
use png::{BitDepth, ColorType as PngType};

use crate::samples::{adobe_rgb, exif};
use crate::support::{Folder, clip, noise, plain_clip, stderr};

fn decoded(file: &[u8]) -> DynamicImage {
    image::load_from_memory(file).unwrap()
}

/// A 24x16 JPEG of noise.
fn jpeg(exif: Vec<u8>) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = JpegEncoder::new(&mut file);
    encoder.set_exif_metadata(exif).unwrap();
    encoder
        .write_image(&noise(1, 24 * 16 * 3), 24, 16, ColorType::Rgb8.into())
        .unwrap();
    file
}

#[test]
fn png_of_every_type_and_depth_keeps_its_pixels() {
    for (color, depths) in [
        (PngType::Grayscale, &[1, 2, 4, 8, 16][..]),
        (PngType::Indexed, &[1, 2, 4, 8]),
        (PngType::GrayscaleAlpha, &[8, 16]),
        (PngType::Rgb, &[8, 16]),
        (PngType::Rgba, &[8, 16]),
    ] {
        for &depth in depths {
            let mut file = Vec::new();
            let mut encoder = png::Encoder::new(&mut file, 7, 5);
            encoder.set_color(color);
            encoder.set_depth(BitDepth::from_u8(depth).unwrap());
            if color == PngType::Indexed {
                encoder.set_palette(noise(1, 3 << depth));
                encoder.set_trns(noise(2, 1 << depth));
            }
            let row_bytes = (7 * color.samples() * usize::from(depth)).div_ceil(8);
            let mut writer = encoder.write_header().unwrap();
            writer.write_image_data(&noise(3, 5 * row_bytes)).unwrap();
            writer.finish().unwrap();

            let folder = Folder::with("in", &file);
            folder.succeed("-i in --vf hflip -o out.PNG");
            let made = decoded(&folder.read("out.PNG"));
            let wanted = decoded(&file).fliph();
            assert_eq!(
                made.into_rgba16(),
                wanted.into_rgba16(),
                "{color:?} {depth}"
            );
        }
    }
}

#[test]
fn exif_orientation_comes_before_the_chain() {
    for orientation in 1..=8 {
        let folder = Folder::with("in", jpeg(exif(orientation)));
        folder.succeed("-i in --vf crop=iw/2:ih:1:0 -o out.png");
        let mut upright = decoded(&folder.read("in"));
        upright.apply_orientation(Orientation::from_exif(orientation).unwrap());
        let wanted = upright.crop_imm(1, 0, upright.width() / 2, upright.height());
        assert_eq!(
            decoded(&folder.read("out.png")),
            wanted,
            "orientation {orientation}"
        );
    }
}

#[test]
fn a_cut_off_picture_is_an_error() {
    let folder = Folder::new();
    folder.succeed("-i pattern:64x64 -o card.png");
    // The end marker in the EXIF data stands for a thumbnail's.
    let photo = jpeg([exif(1), vec![0xff, 0xd9]].concat());
    for file in [&folder.read("card.png"), &photo] {
        for length in [3, 30, file.len() - 100] {
            folder.write("in", &file[..length]);
            folder.fail("-i in -o out.png", 1, "cannot read");
            assert_eq!(folder.names(), ["card.png", "in"]);
        }
    }
    folder.write("in", [&photo[..], b"a phone's video clip"].concat());
    folder.succeed("-i in -o out.png");
}

#[test]
fn video_becomes_a_full_range_picture_of_its_first_frame() {
    let flat = |luma| [[luma; 64], [100; 64], [160; 64]].concat();
    let folder = Folder::with("in", clip("W8 H8 C444", [flat(120), flat(16)]));
    let output = folder.succeed("-i in --vf scale=in_color_matrix=bt709 -o a.png");
    assert!(stderr(&output).contains("first frame"));
    assert_eq!(
        decoded(&folder.read("a.png")).as_bytes(),
        [[178, 110, 62]; 64].concat()
    );

    folder.write("in", clip("W2 H1 Cmono XCOLORRANGE=LIMITED", [[16, 235]]));
    folder.succeed("-i in -o a.png");
    assert_eq!(decoded(&folder.read("a.png")).as_bytes(), [0, 255]);
}

#[test]
fn a_picture_takes_the_nearest_type_that_it_holds() {
    let folder = Folder::new();
    for (format, name, color) in [
        ("nv12", "a.png", ColorType::Rgb8),
        ("p010le", "a.png", ColorType::Rgb16),
        ("yuva420p", "a.png", ColorType::Rgba8),
        ("gray10le", "a.png", ColorType::L16),
        ("rgba64le", "a.jpg", ColorType::Rgb8),
        ("gray16le", "a.jpeg", ColorType::L8),
    ] {
        folder.succeed(&format!("-i pattern:64x64 --in-format {format} -o {name}"));
        let picture = decoded(&folder.read(name));
        assert_eq!(picture.color(), color, "{format}");
        let white_bar = picture.into_luma8()[(2, 2)][0];
        assert!(white_bar.abs_diff(191) <= 2, "{format}: {white_bar}");
    }
}

#[test]
fn a_colour_profile_stays_with_the_colours_that_it_is_for() {
    let profile = adobe_rgb();
    let mut file = Vec::new();
    let mut encoder = PngEncoder::new(&mut file);
    encoder.set_icc_profile(profile.clone()).unwrap();
    encoder
        .write_image(&[1, 2, 3], 1, 1, ColorType::Rgb8.into())
        .unwrap();
    let folder = Folder::with("in", file);
    folder.succeed("-i in -o rgb.png --vf format=gray -o gray.png");
    let profile_of = |name| {
        PngDecoder::new(Cursor::new(folder.read(name)))
            .unwrap()
            .icc_profile()
            .unwrap()
    };
    assert_eq!(
        [profile_of("rgb.png"), profile_of("gray.png")],
        [Some(profile), None]
    );
}

#[test]
fn a_flat_png_is_about_as_small_as_deflate_can_make_it() {
    let folder = Folder::new();
    folder.succeed("-i pattern:1280x720 --in-format rgb24 --vf crop=iw:180:0:0 -o bars.png");
    let made = folder.read("bars.png");
    let mut best = Vec::new();
    let encoder =
        PngEncoder::new_with_quality(&mut best, CompressionType::Best, FilterType::Adaptive);
    decoded(&made).write_with_encoder(encoder).unwrap();
    assert!(
        made.len() <= 2 * best.len(),
        "{} bytes, not {}",
        made.len(),
        best.len()
    );
}

#[test]
fn numbered_pictures_get_their_folders() {
    let folder = Folder::with("50%.y4m", plain_clip(2));
    folder.succeed("-i 50%.y4m -o a/b/t%d.jpg -o c%d/t.jpg -o {name}/t%d.jpg");
    assert_eq!(folder.names(), ["50%", "50%.y4m", "a", "c1", "c2"]);
    for name in ["c2/t.jpg", "50%/t2.jpg"] {
        assert_eq!(folder.read(name), folder.read("a/b/t2.jpg"), "{name}");
    }
}

#[test]
fn a_url_is_not_taken_for_folders() {
    let folder = Folder::with("in.y4m", plain_clip(2));
    for name in ["%d.jpg", "{name}.jpg", "a.jpg"] {
        folder.fail(&format!("-i in.y4m -o s3://bucket/{name}"), 2, "not a URL");
    }
    assert_eq!(folder.names(), ["in.y4m"]);
}
