//! What the program adds to a chain, so that a picture or a tensor looks as its source did.

use image::RgbaImage;
use png::{ColorType, chunk};

use crate::samples::{png_of, png_with};
use crate::support::{FRAME_BYTES, Folder, clip, stderr};

const AS_HDR10: &str = "setparams=color_trc=smpte2084:colorspace=bt2020nc";

impl Folder {
    pub fn picture(&self, name: &str) -> RgbaImage {
        image::load_from_memory(&self.read(name)).unwrap().into()
    }
}

/// A frame of PQ's white, which is 203 nits.
fn hdr_white() -> Folder {
    let samples = [[573_u16; 256], [512; 256], [512; 256]].concat();
    let frame = Vec::from_iter(samples.into_iter().flat_map(u16::to_le_bytes));
    Folder::with("in.y4m", clip("W16 H16 F25:1 Ip C444p10", [frame]))
}

#[test]
fn hdr_is_tone_mapped_where_the_output_cannot_hold_it() {
    let folder = hdr_white();
    // BT.2390 takes that white to 134 nits, which is 213 in sRGB and 215 in BT.709. Untouched, it is 148.
    for (chain, name, gray, is_told) in [
        ("null", "out.jpg", 213, true),
        ("format=rgb24", "out.png", 213, true),
        ("tonemap_cuda", "out.jpg", 215, false),
        ("null", "out.png", 213, true),
        ("scale=out_transfer=pq", "out.png", 148, false),
        ("scale=out_transfer=pq", "out.jpg", 148, false),
    ] {
        let said = stderr(&folder.succeed(&format!("-i in.y4m --vf {AS_HDR10},{chain} -o {name}")));
        assert_eq!(
            folder.picture(name)[(8, 8)].0,
            [gray, gray, gray, 255],
            "{chain} to {name}"
        );
        assert_eq!(said.contains("is tone mapped"), is_told, "{said}");
    }
    folder.succeed(&format!("-i in.y4m --vf {AS_HDR10} -o out.npy"));
    let last = f32::from_le_bytes(*folder.read("out.npy").last_chunk().unwrap());
    assert_eq!((255.0 * last).round(), 213.0);
}

#[test]
fn an_approximated_option_is_warned_of() {
    let said = stderr(&hdr_white().succeed("-i in.y4m --vf tonemap_cuda=desat=2 -o out.y4m"));
    assert!(said.contains("warning: tonemap_cuda's desat"), "{said}");
}

#[test]
fn pictures_of_a_stream_stay_sdr_or_hdr_as_the_first_was() {
    let [srgb, pq] =
        [[1, 13, 0, 1], [9, 16, 0, 1]].map(|points| png_with(&[(chunk::cICP, &points)]));
    // Code 55 is 7.8 nits in sRGB, which is 71 in PQ. In PQ it is 3.1 nits, which is 33 in sRGB.
    for (stream, wanted) in [([&srgb[..], &pq], 33), ([&pq[..], &srgb], 71)] {
        let folder = Folder::with("in.png", stream.concat());
        folder.succeed("-i in.png -o out.raw");
        let made = folder.read("out.raw");
        assert_eq!([made[0], made[made.len() - 1]], [55, wanted]);
    }
}

#[test]
fn a_conversion_starts_from_a_pictures_own_colours() {
    let folder = Folder::with(
        "in.png",
        png_with(&[(chunk::gAMA, &100_000u32.to_be_bytes())]),
    );
    let said = stderr(&folder.succeed("-i in.png --vf scale=out_primaries=p3 -o out.png"));
    // The gray 55 is linear light there, which is 128 in sRGB.
    assert_eq!(folder.picture("out.png")[(0, 0)][0], 128, "{said}");
    assert!(!said.contains("warning"), "{said}");
}

#[test]
fn a_pngs_clear_pixels_leave_no_fringe() {
    let square = RgbaImage::from_fn(16, 16, |x, y| [255 * u8::from(x > 4 && y > 6); 4].into());
    let folder = Folder::new();
    square.save(folder.path("in.png")).unwrap();
    folder.succeed("-i in.png --vf scale=7:7 -o out.png");
    let made = folder.picture("out.png");
    assert!(made.pixels().any(|pixel| (1..255).contains(&pixel[3])));
    assert!(made.pixels().all(|pixel| pixel[3] == 0 || pixel[0] == 255));
}

#[test]
fn only_alpha_that_is_opacity_goes_on_white_in_a_jpeg() {
    let folder = Folder::with("in.png", png_of(ColorType::Rgba, 51, None, &[]));
    folder.write("in.raw", [51; 256]);
    for (input, gray) in [
        ("in.png", 214),
        ("in.png --vf flatten=black", 10),
        ("in.raw --in-format bgra --in-size 8x8", 51),
    ] {
        folder.succeed(&format!("-i {input} -o out.jpg"));
        assert_eq!(folder.picture("out.jpg")[(4, 4)][0], gray, "{input}");
    }
}

#[test]
fn pictures_and_tensors_are_deinterlaced() {
    let combed = [
        [[40; 16], [200; 16]].concat().repeat(8),
        vec![128; FRAME_BYTES - 256],
    ]
    .concat();
    let folder = Folder::with("in.y4m", clip("W16 H16 F25:1 It C420mpeg2", [combed]));
    for (arguments, is_told) in [
        ("-o out.png", true),
        ("-o out.npy", true),
        ("-o out.y4m", false),
        ("--vf deinterlace -o out.png", false),
    ] {
        let said = stderr(&folder.succeed(&format!("-i in.y4m {arguments}")));
        assert_eq!(
            said.contains("is deinterlaced"),
            is_told,
            "{arguments}: {said}"
        );
    }
}

#[test]
fn the_added_tone_map_comes_before_the_picture_has_eight_bits() {
    let arguments =
        format!("-i in.y4m --vf {AS_HDR10},scale=out_primaries=bt709 -o out.jpg --explain");
    let said = stderr(&hdr_white().succeed(&arguments));
    assert!(
        said.contains("pass 2: 16x16 yuv444p10le to 16x16 rgb24"),
        "{said}"
    );
}

#[test]
fn a_wrong_fps_hides_no_other_fault() {
    for words in ["fps cannot be x", "'w3fdif': use deinterlace"] {
        hdr_white().fail("-i in.y4m --vf w3fdif,fps=x -o out.y4m", 2, words);
    }
}
