//! `overlay` and `tile`.

use image::{Rgb, RgbImage, Rgba, RgbaImage};
use png::chunk;

use crate::samples::png_with;
use crate::support::{Folder, clip, noise, stderr};

const RED: [u8; 4] = [255, 0, 0, 255];

impl Folder {
    pub fn write_flat(&self, name: &str, [width, height]: [u32; 2], color: [u8; 4]) {
        let picture = RgbaImage::from_pixel(width, height, Rgba(color));
        picture.save(self.path(name)).unwrap();
    }

    /// The left, top, right and bottom edges of the pure red in a picture.
    fn red_box(&self, name: &str) -> [u32; 4] {
        let picture = self.picture(name);
        let red = picture.enumerate_pixels().filter(|pixel| pixel.2.0 == RED);
        let places = Vec::from_iter(red.map(|(x, y, _)| [x, y]));
        let [left, top] = places[0];
        let [right, bottom] = places[places.len() - 1];
        [left, top, right + 1, bottom + 1]
    }
}

/// Gray frames of one pixel at 25 a second, which count up from 1.
fn counter(frames: u8) -> Folder {
    let header = "W1 H1 F25:1 Ip Cmono XCOLORRANGE=FULL";
    Folder::with("in.y4m", clip(header, (1..=frames).map(|number| [number])))
}

#[test]
fn an_overlay_is_blended_where_its_expressions_put_it() {
    let folder = Folder::new();
    let under = RgbImage::from_raw(20, 10, noise(1, 600)).unwrap();
    let logo = RgbaImage::from_raw(6, 4, noise(2, 96)).unwrap();
    under.save(folder.path("in.png")).unwrap();
    logo.save(folder.path("logo.png")).unwrap();
    for (place, left, top) in [
        ("x=W-w-1:y=3", 13, 3),
        ("x=(main_w-overlay_w)/2:y=main_h-overlay_h/2", 7, 8),
        ("x=-2.9:y=x+1", -2, -1),
        ("x=W", 20, 0),
    ] {
        folder.succeed(&format!(
            "-i in.png --vf overlay=file=logo.png:{place} -o out.png"
        ));
        for (x, y, made) in folder.picture("out.png").enumerate_pixels() {
            let over =
                logo.get_pixel_checked(x.wrapping_add_signed(-left), y.wrapping_add_signed(-top));
            let over = over.map_or([0.0; 4], |pixel| pixel.0.map(f64::from));
            for channel in 0..3 {
                let below = f64::from(under[(x, y)][channel]);
                let wanted = below + (over[channel] - below) * over[3] / 255.0;
                assert!(
                    (f64::from(made[channel]) - wanted).abs() < 1.0,
                    "{place} at {x}, {y}"
                );
            }
        }
    }
}

#[test]
fn each_filter_sees_what_the_overlays_before_it_have_made() {
    let folder = Folder::new();
    folder.write_flat("in.png", [40, 20], [0, 0, 0, 255]);
    folder.write_flat("red.png", [4, 2], RED);
    folder.write_flat("blue.png", [1, 2], [0, 0, 255, 255]);
    let chain = "scale=20:10,overlay=W-w:1:file=red.png,hflip,overlay_cuda=0:1:file=blue.png,vflip";
    folder.succeed(&format!("-i in.png --vf {chain} -o out.png"));
    assert_eq!(folder.red_box("out.png"), [1, 7, 4, 9]);
}

#[test]
fn a_logo_keeps_its_shape_on_anamorphic_video_and_its_place_when_the_size_changes() {
    let folder = Folder::with("in.y4m", clip("W8 H8 F25:1 Ip A2:1 C444", [[128; 192]]));
    folder.write_flat("red.png", [4, 4], RED);
    folder.succeed("-i in.y4m --vf format=rgb24,overlay=file=red.png:x=W-w -o out.png");
    assert_eq!(folder.red_box("out.png"), [12, 0, 16, 4]);

    folder.write_flat("f1.png", [8, 4], [9, 9, 9, 255]);
    folder.write_flat("f2.png", [32, 16], [9, 9, 9, 255]);
    folder.succeed("-i f%d.png --vf overlay=file=red.png:x=W-w -o out.raw");
    let frames = folder.read("out.raw");
    assert_eq!(frames[..128], frames[128..]);
    assert_eq!(frames[12..20], [[9, 9, 9, 255], RED].concat());
}

#[test]
fn separate_pictures_each_get_the_logo_in_their_own_corner() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("in")).unwrap();
    folder.write_flat("in/1.png", [8, 6], [0, 0, 0, 255]);
    let photo = RgbImage::from_pixel(12, 20, Rgb([0; 3]));
    photo.save(folder.path("in/2.jpg")).unwrap();
    folder.write_flat("red.png", [2, 2], RED);
    for (output, start) in [("out/{name}.png", "out/"), ("numbered%d.png", "numbered")] {
        folder.succeed(&format!(
            "-i in --vf overlay=W-w:H-h:file=red.png -o {output}"
        ));
        assert_eq!(folder.red_box(&format!("{start}1.png")), [6, 4, 8, 6]);
        assert_eq!(folder.red_box(&format!("{start}2.png")), [10, 18, 12, 20]);
    }
}

#[test]
fn the_profiles_of_a_logo_and_of_what_is_under_it_are_applied() {
    // The gray 55 is linear light there, which is 128 in sRGB.
    let linear = png_with(&[(chunk::gAMA, &100_000u32.to_be_bytes())]);
    let folder = Folder::with("in.png", &linear);
    folder.write("logo.png", linear);
    folder.succeed("-i in.png --vf overlay=file=logo.png:x=1 -o out.png");
    let made = folder.picture("out.png");
    assert_eq!([made[(0, 0)][0], made[(1, 0)][0]], [128, 128]);
}

#[test]
fn what_a_chain_names_before_a_stage_is_left_alone_after_it() {
    let frame = [[573_u16; 4], [512; 4], [512; 4]].concat();
    let frame = Vec::from_iter(frame.into_iter().flat_map(u16::to_le_bytes));
    let folder = Folder::with("in.y4m", clip("W2 H2 F25:1 Ip C444p10", [frame]));
    let hdr = "setparams=color_trc=smpte2084:colorspace=bt2020nc";
    // The frame is 203 nits. An empty cell has that too in PQ, and is plain white after the tone map.
    for (named, grays) in [("null", [212, 255]), ("scale=out_transfer=pq", [148; 2])] {
        folder.succeed(&format!(
            "-i in.y4m --vf {hdr},{named},tile=2x1:color=white -o out.png"
        ));
        let made = folder.picture("out.png");
        assert_eq!([made[(0, 0)][1], made[(3, 0)][1]], grays, "{named}");
    }
}

#[test]
fn no_output_replaces_an_overlays_file() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("in")).unwrap();
    folder.write_flat("in/logo.png", [8, 8], [0; 4]);
    folder.write_flat("logo.png", [2, 2], RED);
    let logo = folder.read("logo.png");
    for job in [
        "-i in/logo.png --vf overlay=file=logo.png -o ./logo.png",
        "-i in/logo.png --vf overlay=file=logo.png -o out.png --vf null -o logo.png",
        "-i in --vf overlay=file=logo.png -o {name}.png",
    ] {
        folder.fail(job, 2, "the same file as the input");
    }
    assert_eq!(folder.read("logo.png"), logo);
}

#[test]
fn sheets_follow_the_options_of_tile() {
    let folder = counter(7);
    for (chain, wanted, rate) in [
        ("tile=2x2", &[1, 2, 3, 4, 5, 6, 7, 0][..], "F25:4"),
        (
            "tile=2x2:3:color=white",
            &[1, 2, 3, 255, 4, 5, 6, 255, 7, 255, 255, 255],
            "F25:3",
        ),
        ("tile=3x1:overlap=1", &[1, 2, 3, 3, 4, 5, 5, 6, 7], "F25:2"),
        (
            "tile=4x1:overlap=2:init_padding=3",
            &[0, 0, 0, 1, 0, 1, 2, 3, 2, 3, 4, 5, 4, 5, 6, 7],
            "F25:2",
        ),
        ("fps=25/3,tile=2x1:padding=2,hflip", &[5, 0, 0, 2], "F25:6"),
        ("fps=50,tile=3x1 --frames 2", &[1, 1, 2, 2, 3, 3], "F50:3"),
        (
            "tile=1x1:margin=1 --frames 1",
            &[0, 0, 0, 0, 1, 0, 0, 0, 0],
            "F25:1",
        ),
    ] {
        folder.succeed(&format!(
            "-i in.y4m --vf {chain} -o out.raw --vf {} -o out.y4m",
            chain.split(' ').next().unwrap()
        ));
        assert_eq!(folder.read("out.raw"), wanted, "{chain}");
        assert!(
            String::from_utf8_lossy(&folder.read("out.y4m")).contains(rate),
            "{chain}"
        );
    }
}

#[test]
fn a_picture_gets_the_first_sheet_and_says_if_there_are_more() {
    for (frames, is_told) in [(4, false), (5, true)] {
        let frames = (1..=frames).map(|number| [number; 256]);
        let folder = Folder::with(
            "in.y4m",
            clip("W16 H16 F25:1 Cmono XCOLORRANGE=FULL", frames),
        );
        let said = stderr(&folder.succeed("-i in.y4m --vf tile=2x2 -o out.png"));
        assert_eq!(folder.picture("out.png")[(16, 16)][0], 4);
        assert_eq!(said.contains("gets the first sheet"), is_told, "{said}");
    }
}

#[test]
fn pictures_of_any_size_make_a_contact_sheet_with_a_logo() {
    let folder = Folder::new();
    folder.write_flat("f1.png", [8, 4], [10, 10, 10, 255]);
    folder.write_flat("f2.png", [16, 16], [20, 20, 20, 255]);
    folder.write_flat("red.png", [2, 1], RED);
    folder.succeed("-i f%d.png --vf tile=2x1,overlay=W-w:H-h:file=red.png -o out.png");
    let sheet = folder.picture("out.png");
    let top_row = Vec::from_iter((0..16).map(|x| sheet[(x, 0)][0]));
    assert_eq!(top_row, [&[10; 8][..], &[0; 2], &[20; 4], &[0; 2]].concat());
    assert_eq!(folder.red_box("out.png"), [14, 3, 16, 4]);
}

#[test]
fn a_stage_that_cannot_be_done_is_refused_by_name() {
    let folder = counter(2);
    folder.write_flat("red.png", [2, 1], RED);
    for (chain, status, words) in [
        ("overlay=1:1", 2, "needs a value for file"),
        ("overlay=red.png", 2, "needs a value for file"),
        ("tiles", 2, "overlay, tile, bwdif"),
        ("bwdif_cuframe", 2, "calls it bwdif"),
        ("overlay=file=red.png:x=t", 2, "main_w"),
        ("overlay=file=red.png:x=x", 2, "depends on itself"),
        (
            "overlay=file=absent.png",
            1,
            "cannot read the overlay absent.png",
        ),
        ("overlay=file=in.y4m", 1, "several frames"),
        ("tile=0x2", 2, "COLUMNSxROWS"),
        ("tile=300x300", 2, "at most 65536 cells"),
        ("tile=2x2:overlap=4", 2, "from 0 to 3"),
        ("scale=400:400,tile=100x1", 2, "32768"),
        ("tile,tile", 2, "only one"),
        ("tile,fps=1", 2, "fps must come before tile"),
        ("tile,yadif", 2, "must come before tile"),
        (
            "format=rgbpf32,standardize=0:1,tile",
            2,
            "must come after overlay and tile",
        ),
    ] {
        folder.fail(&format!("-i in.y4m --vf {chain} -o out.raw"), status, words);
    }
    folder.fail(
        "-i *.png --vf tile -o out/{name}.png",
        2,
        "tile and fps do not apply",
    );
}
