//! Animated PNG, GIF and WebP.

use png::{BitDepth, BlendOp, ColorType, DisposeOp};

use crate::samples::{assert_near, flat_png, lossless_chunk, riff_chunk, webp_of};
use crate::support::{Folder, stderr};

/// The colours of these letters. Every animation is one row of six pixels.
const LETTERS: &str = ".rgbh";
const COLORS: [[u8; 4]; 5] = [
    [0, 0, 0, 0],
    [255, 0, 0, 255],
    [0, 255, 0, 255],
    [0, 0, 255, 255],
    [0, 0, 255, 102],
];

#[derive(Clone, Copy)]
struct Patch {
    x: u8,
    letters: &'static str,
    hundredths: u8,
    disposal: DisposeOp,
    blending: BlendOp,
}

fn patch(x: u8, letters: &'static str, disposal: DisposeOp) -> Patch {
    Patch {
        x,
        letters,
        hundredths: 4,
        disposal,
        blending: BlendOp::Over,
    }
}

fn indices(letters: &str) -> impl Iterator<Item = u8> {
    letters
        .chars()
        .map(|letter| LETTERS.find(letter).unwrap() as u8)
}

fn rgba(letters: &str) -> Vec<u8> {
    Vec::from_iter(indices(letters).flat_map(|index| COLORS[usize::from(index)]))
}

fn apng_with(patches: &[Patch], depth: BitDepth, default_image: Option<&str>) -> Vec<u8> {
    let samples = |letters| {
        let bytes = rgba(letters).into_iter();
        Vec::from_iter(bytes.flat_map(|byte| vec![byte; depth as usize / 8]))
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 6, 1);
    encoder.set_color(ColorType::Rgba);
    encoder.set_depth(depth);
    encoder.set_animated(patches.len() as u32, 0).unwrap();
    encoder.set_sep_def_img(default_image.is_some()).unwrap();
    let mut writer = encoder.write_header().unwrap();
    if let Some(letters) = default_image {
        writer.write_image_data(&samples(letters)).unwrap();
    }
    for patch in patches {
        writer.reset_frame_position().unwrap();
        (writer.set_frame_dimension(patch.letters.len() as u32, 1)).unwrap();
        writer.set_frame_position(patch.x.into(), 0).unwrap();
        writer
            .set_frame_delay(patch.hundredths.into(), 100)
            .unwrap();
        writer.set_dispose_op(patch.disposal).unwrap();
        writer.set_blend_op(patch.blending).unwrap();
        writer.write_image_data(&samples(patch.letters)).unwrap();
    }
    writer.finish().unwrap();
    file
}

fn apng(patches: &[Patch]) -> Vec<u8> {
    apng_with(patches, BitDepth::Eight, None)
}

fn gif(patches: &[Patch]) -> Vec<u8> {
    let palette = COLORS.map(|[red, green, blue, _]| [red, green, blue]);
    let mut encoder = gif::Encoder::new(Vec::new(), 6, 1, palette.as_flattened()).unwrap();
    for patch in patches {
        let frame = gif::Frame {
            left: patch.x.into(),
            width: patch.letters.len() as u16,
            height: 1,
            delay: patch.hundredths.into(),
            dispose: gif::DisposalMethod::from_u8(patch.disposal as u8 + 1).unwrap(),
            transparent: patch.letters.contains('.').then_some(0),
            buffer: indices(patch.letters).collect(),
            ..Default::default()
        };
        encoder.write_frame(&frame).unwrap();
    }
    encoder.into_inner().unwrap()
}

fn webp(patches: &[Patch]) -> Vec<u8> {
    let mut chunks = vec![riff_chunk(b"ANIM", &[255, 255, 255, 255, 0, 0])];
    for patch in patches {
        let width = patch.letters.len() as u32;
        let numbers = [
            u32::from(patch.x / 2),
            0,
            width - 1,
            0,
            10 * u32::from(patch.hundredths),
        ];
        let mut body = Vec::from_iter(numbers.iter().flat_map(|n| n.to_le_bytes()[..3].to_vec()));
        body.push(patch.disposal as u8 + 2 * u8::from(patch.blending == BlendOp::Source));
        body.extend(lossless_chunk(&rgba(patch.letters), width, 1));
        chunks.push(riff_chunk(b"ANMF", &body));
    }
    webp_of(0x12, [6, 1], &chunks)
}

type Encode = fn(&[Patch]) -> Vec<u8>;
const ALL: [Encode; 3] = [apng, gif, webp];

/// The RGBA frames that the program reads.
#[track_caller]
fn frames(file: Vec<u8>, flags: &str) -> Vec<u8> {
    let folder = Folder::with("in", file);
    let message = stderr(&folder.succeed(&format!("-i in {flags} -o out.raw")));
    assert!(!message.contains("warning"), "{message}");
    folder.read("out.raw")
}

/// Red, green and blue, for so many hundredths of a second each.
fn timed(hundredths: [u8; 3]) -> Vec<Patch> {
    let patches = ["rrrrrr", "gggggg", "bbbbbb"].into_iter().zip(hundredths);
    Vec::from_iter(patches.map(|(letters, hundredths)| Patch {
        hundredths,
        ..patch(0, letters, DisposeOp::None)
    }))
}

/// Flat frames of these colours.
fn flat(letters: &str) -> Vec<u8> {
    Vec::from_iter(rgba(letters).chunks(4).flat_map(|color| color.repeat(6)))
}

#[test]
fn patches_are_drawn_kept_and_cleared() {
    let patches = [
        patch(0, "rrrrr.", DisposeOp::None),
        patch(2, "g.", DisposeOp::Background),
        patch(0, "b.....", DisposeOp::None),
    ];
    for encode in ALL {
        let made = frames(encode(&patches), "--vf null");
        assert_eq!(made, rgba(&["rrrrr.", "rrgrr.", "br..r."].concat()));
    }
}

#[test]
fn a_patch_may_be_taken_back() {
    let patches = [
        patch(0, "rrrrr.", DisposeOp::None),
        patch(3, "ggg", DisposeOp::Previous),
        patch(0, "b", DisposeOp::None),
    ];
    for encode in [apng, gif] {
        let made = frames(encode(&patches), "--vf null");
        assert_eq!(made, rgba(&["rrrrr.", "rrrggg", "brrrr."].concat()));
    }
}

#[test]
fn half_clear_patches_blend_or_replace() {
    let replacing = Patch {
        blending: BlendOp::Source,
        ..patch(4, "h.", DisposeOp::None)
    };
    let first = patch(0, "r.rrrr", DisposeOp::None);
    let patches = [first, patch(0, "hh", DisposeOp::None), replacing];
    let wanted = [&[153, 0, 102, 255][..], &rgba("hrrh.")].concat();
    for file in [
        apng(&patches),
        apng_with(&patches, BitDepth::Sixteen, None),
        webp(&patches),
    ] {
        assert_near(&frames(file, "--vf format=rgba")[48..], &wanted, 0);
    }
}

#[test]
fn a_default_image_outside_the_animation_is_no_frame() {
    let file = apng_with(&timed([4; 3]), BitDepth::Eight, Some("hhhhhh"));
    assert_eq!(frames(file, "--vf null"), flat("rgb"));
}

#[test]
fn frames_keep_their_own_times() {
    for encode in ALL {
        let uneven = || encode(&timed([10, 30, 20]));
        assert_eq!(frames(uneven(), "--vf fps=10,format=rgba"), flat("rgggbb"));
        // The green frame is still on screen when this part starts.
        let part = "--seek 0.2 --duration 0.3 --vf fps=10,format=rgba";
        assert_eq!(frames(uneven(), part), flat("ggb"));
        // No delay is a tenth of a second.
        let hurried = encode(&timed([0; 3]));
        assert_eq!(frames(hurried, "--vf fps=20,format=rgba"), flat("rrggbb"));

        let folder = Folder::with("in", encode(&timed([8, 24, 16])));
        let y4m = folder.succeed("-i in -o -").stdout;
        assert!(y4m.starts_with(b"YUV4MPEG2 W6 H1 F25:2 "));
        assert_eq!(y4m.windows(6).filter(|line| line == b"FRAME\n").count(), 6);
    }
}

#[test]
fn an_opaque_gif_has_no_alpha() {
    assert_eq!(
        frames(gif(&timed([4; 3])), "--frames 1"),
        [255, 0, 0].repeat(6)
    );
}

#[test]
fn an_animation_that_is_cut_off_gives_its_whole_frames_and_an_error() {
    for (encode, lost) in ALL.into_iter().zip([20, 3, 6]) {
        let file = encode(&timed([4; 3]));
        let folder = Folder::with("in", &file[..file.len() - lost]);
        folder.fail("-i in --vf format=rgba -o out.raw", 1, "is cut off");
        assert_eq!(folder.read("out.raw"), flat("rg"));
    }
}

#[test]
fn animations_may_follow_each_other_and_other_pictures() {
    let mut stream = ALL.map(|encode| encode(&timed([4; 3]))).concat();
    stream.extend(flat_png(0));
    stream.extend(gif(&timed([4; 3])));
    let folder = Folder::with("in", stream);
    folder.succeed("-i in --vf scale=1:1,format=rgb24 -o out.raw");
    let colors = [255, 0, 0, 0, 255, 0, 0, 0, 255];
    assert_eq!(
        folder.read("out.raw"),
        [&colors.repeat(3)[..], &[0; 3], &colors].concat()
    );
}
