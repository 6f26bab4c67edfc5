//! AVIF and HEIC. Most are put together here, from images that FFmpeg codes without loss.

use image::{DynamicImage, RgbImage, imageops};

use super::{SIDE, boxed, converted, words};
use crate::samples::{adobe_rgb, assert_near};
use crate::support::{Folder, noise};

const ALPHA: &[u8] = b"\0\0\0\0urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0";

/// An item type, its configuration box, and FFmpeg's options for it, which lose nothing.
type Codec = (&'static [u8; 4], &'static [u8; 4], &'static str);
const AV1: Codec = (
    b"av01",
    b"av1C",
    "libaom-av1 -cpu-used 8 -aom-params lossless=1",
);
const HEVC: Codec = (
    b"hvc1",
    b"hvcC",
    "libx265 -x265-params lossless=1:log-level=0",
);

fn size(width: u32, height: u32) -> Vec<u8> {
    boxed(b"ispe", &words(&[0, width as i32, height as i32]))
}

/// The primaries, transfer and matrix, in full range.
fn nclx([primaries, transfer, matrix]: [u8; 3]) -> Vec<u8> {
    boxed(
        b"colr",
        &[&b"nclx"[..], &[0, primaries, 0, transfer, 0, matrix, 0x80]].concat(),
    )
}

#[derive(Clone)]
struct Item {
    kind: [u8; 4],
    data: Vec<u8>,
    /// All are marked as essential.
    properties: Vec<Vec<u8>>,
    /// The kind of each reference, and the numbers of the items, from 1.
    references: Vec<([u8; 4], Vec<u8>)>,
}

impl Item {
    fn derived(kind: &[u8; 4], data: &[u8], inputs: &[u8]) -> Self {
        Self {
            kind: *kind,
            data: data.to_vec(),
            properties: Vec::new(),
            references: vec![(*b"dimg", inputs.to_vec())],
        }
    }

    /// Two by two tiles, of which 100x70 show.
    fn grid(tiles: &[u8; 4]) -> Self {
        Self::derived(b"grid", &[0, 0, 1, 1, 0, 100, 0, 70], tiles).with(size(100, 70))
    }

    /// A square whose planes are `samples`.
    fn coded((kind, configuration, options): Codec, format: &str, samples: &[u8]) -> Self {
        let folder = Folder::with("in.raw", samples);
        let input =
            format!("-f rawvideo -s {SIDE}x{SIDE} -pix_fmt {format} -color_range pc -i in.raw");
        folder.ffmpeg(&format!("{input} -color_range pc -c:v {options} out.mp4"));
        let file = folder.read("out.mp4");
        let find = |name: &[u8; 4]| {
            let start = file.windows(4).position(|found| found == name).unwrap() - 4;
            &file[start..][..u32::from_be_bytes(*file[start..].first_chunk().unwrap()) as usize]
        };
        Self {
            kind: *kind,
            data: find(b"mdat")[8..].to_vec(),
            properties: vec![find(configuration).to_vec(), size(SIDE, SIDE)],
            references: Vec::new(),
        }
    }

    /// The codec takes its planes for YUV, and only the file says that they are green, blue and red.
    fn rgb(codec: Codec, picture: &RgbImage) -> Self {
        let planes =
            [1, 2, 0].map(|channel| Vec::from_iter(picture.pixels().map(|one| one[channel])));
        Self::coded(codec, "yuv444p", &planes.concat()).with(nclx([1, 13, 0]))
    }

    fn alpha(codec: Codec, samples: &[u8], owner: u8) -> Self {
        let alpha = Self::coded(codec, "gray", samples).with(boxed(b"auxC", ALPHA));
        alpha.referring(b"auxl", owner)
    }

    fn with(mut self, property: Vec<u8>) -> Self {
        self.properties.push(property);
        self
    }

    fn referring(mut self, kind: &[u8; 4], target: u8) -> Self {
        self.references.push((*kind, vec![target]));
        self
    }
}

/// A HEIF whose first item is the primary one. The data comes before the headers.
fn heif(items: &[Item]) -> Vec<u8> {
    let start = boxed(b"ftyp", b"mif1\0\0\0\0mif1");
    let [
        mut data,
        mut kinds,
        mut places,
        mut properties,
        mut associations,
        mut references,
    ] = std::array::from_fn(|_| Vec::<u8>::new());
    let mut indices = 0x81..;
    for (id, item) in (1..).zip(items) {
        kinds.extend(boxed(
            b"infe",
            &[&[2, 0, 0, 0, 0, id, 0, 0][..], &item.kind, &[0]].concat(),
        ));
        places.extend([0, id, 0, 0, 0, 1]);
        places.extend(words(&[
            (start.len() + 8 + data.len()) as i32,
            item.data.len() as i32,
        ]));
        data.extend(&item.data);
        properties.extend(item.properties.concat());
        associations.extend([0, id, item.properties.len() as u8]);
        associations.extend(indices.by_ref().take(item.properties.len()));
        for (kind, targets) in &item.references {
            let numbers = [&[id, targets.len() as u8], &targets[..]].concat();
            references.extend(boxed(
                kind,
                &Vec::from_iter(numbers.iter().flat_map(|&n| [0, n])),
            ));
        }
    }
    let count = items.len() as u8;
    let full = |name, head: &[u8], body: &[u8]| boxed(name, &[&[0; 4], head, body].concat());
    let all_properties = [
        boxed(b"ipco", &properties),
        full(b"ipma", &[0, 0, 0, count], &associations),
    ];
    let meta = [
        full(b"pitm", &[0, 1], &[]),
        full(b"iinf", &[0, count], &kinds),
        full(b"iloc", &[0x44, 0, 0, count], &places),
        full(b"iref", &[], &references),
        boxed(b"iprp", &all_properties.concat()),
    ];
    [
        start,
        boxed(b"mdat", &data),
        full(b"meta", &[], &meta.concat()),
    ]
    .concat()
}

fn square(seed: u64) -> RgbImage {
    RgbImage::from_raw(SIDE, SIDE, noise(seed, 3 * 64 * 64)).unwrap()
}

fn with_alpha(colors: &RgbImage, alpha: &[u8]) -> DynamicImage {
    let mut rgba = DynamicImage::from(colors.clone()).into_rgba8();
    (rgba.pixels_mut().zip(alpha)).for_each(|(pixel, &alpha)| pixel[3] = alpha);
    rgba.into()
}

#[track_caller]
fn assert_shows(items: &[Item], wanted: &DynamicImage) {
    let made = converted(heif(items)).image("out.png");
    assert_eq!(
        (made.width(), made.color()),
        (wanted.width(), wanted.color())
    );
    assert_near(made.as_bytes(), wanted.as_bytes(), 0);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_heif_is_cropped_turned_and_mirrored_with_its_alpha() {
    let opacity = noise(2, 64 * 64);
    for codec in [AV1, HEVC] {
        let colors = Item::rgb(codec, &square(1));
        let alpha = Item::alpha(codec, &opacity, 1);
        let whole = with_alpha(&square(1), &opacity);
        assert_shows(&[colors.clone(), alpha.clone()], &whole);
        let kept = whole.crop_imm(7, 20, 41, 30);
        let clap = boxed(b"clap", &words(&[41, 1, 30, 1, -9, 2, 3, 1]));
        let [irot, imir] = [b"irot", b"imir"].map(|name| |value| boxed(name, &[value]));
        for (transforms, wanted) in [
            (vec![irot(1)], kept.rotate270()),
            (vec![irot(2), imir(0)], kept.rotate180().flipv()),
            (vec![irot(3), imir(1)], kept.rotate90().fliph()),
        ] {
            let all = || [clap.clone()].into_iter().chain(transforms.clone());
            let [own, own_alpha] =
                [&colors, &alpha].map(|item| all().fold(item.clone(), Item::with));
            assert_shows(&[own.clone(), own_alpha], &wanted);
            assert_shows(&[own, alpha.clone()], &wanted);
            let derived = all().fold(Item::derived(b"iden", &[], &[2]), Item::with);
            let mut of_second = alpha.clone();
            of_second.references[0].1 = vec![2];
            assert_shows(&[derived, colors.clone(), of_second], &wanted);
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_heifs_tiles_are_put_together_with_their_alpha() {
    for codec in [AV1, HEVC] {
        let mut whole = DynamicImage::new_rgba8(100, 70);
        let mut tiles = vec![];
        let mut alphas = vec![];
        for tile in 0..4 {
            let colors = square(tile.into());
            let opacity = noise((9 + tile).into(), 64 * 64);
            let [x, y] = [tile % 2, tile / 2].map(|place| 64 * i64::from(place));
            imageops::replace(&mut whole, &with_alpha(&colors, &opacity), x, y);
            tiles.push(Item::rgb(codec, &colors));
            alphas.push(Item::alpha(codec, &opacity, 2 + tile));
        }
        let grid = [
            &[Item::grid(&[2, 3, 4, 5]).with(boxed(b"irot", &[3]))],
            &tiles[..],
        ]
        .concat();
        assert_shows(&grid, &whole.rotate90().into_rgb8().into());
        // Each tile has its alpha, and then the alpha is a grid too.
        assert_shows(&[&grid[..], &alphas].concat(), &whole.rotate90());
        alphas.iter_mut().for_each(|alpha| alpha.references.clear());
        let alpha_grid = Item::grid(&[6, 7, 8, 9]).with(boxed(b"auxC", ALPHA));
        alphas.push(alpha_grid.referring(b"auxl", 1));
        assert_shows(&[grid, alphas].concat(), &whole.rotate90());
    }
}

/// Both are 96x80, and red on the left, green at the top right and blue at the bottom right. libheif
/// wrote the first, in tiles of 64x64 and on its side, and libavif the second.
#[test]
#[ignore = "needs FFmpeg"]
fn files_of_other_programs_are_read() {
    let files = [
        &include_bytes!("../../data/tiled.heic")[..],
        include_bytes!("../../data/animated.avif"),
    ];
    for file in files {
        let made = converted(file).image("out.png").into_rgb8();
        assert_eq!(made.dimensions(), (96, 80));
        let corners = [(4, 75), (90, 4), (90, 75)].map(|(x, y)| made.get_pixel(x, y).0);
        let wanted = [[200, 30, 30], [30, 200, 30], [30, 30, 200]];
        assert_near(corners.as_flattened(), wanted.as_flattened(), 4);
    }
    // The blue of its three frames has less and less alpha. They last 0.1, 0.3 and 0.2 seconds.
    let folder = Folder::with("in", files[1]);
    folder.succeed("-i in --vf fps=10,crop=1:1:90:75 -o out.raw");
    let alpha = Vec::from_iter(folder.read("out.raw").chunks(4).map(|pixel| pixel[3]));
    assert_near(&alpha, &[128, 88, 88, 88, 48, 48], 2);
    folder.succeed("-i in -o out.mp4");
    assert_eq!(folder.times("out.mp4", "v"), [0, 100, 400]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_heifs_colours_are_those_that_it_states() {
    let planes = [vec![120; 64 * 64], vec![100; 32 * 32], vec![160; 32 * 32]].concat();
    let flat = Item::coded(HEVC, "yuv420p", &planes);
    let first_pixel =
        |items: &[Item]| converted(heif(items)).image("out.png").as_bytes()[..3].to_vec();
    assert_near(
        &first_pixel(std::slice::from_ref(&flat)),
        &[165, 107, 70],
        1,
    );
    assert_near(
        &first_pixel(&[flat.clone().with(nclx([1, 13, 1]))]),
        &[170, 110, 68],
        1,
    );
    let premultiplied = [
        flat.clone().referring(b"prem", 2),
        Item::alpha(HEVC, &[204; 4096], 1),
    ];
    assert_near(&first_pixel(&premultiplied), &[206, 134, 88], 1);

    let profile = adobe_rgb();
    let with_profile = flat.with(boxed(b"colr", &[b"prof", &profile[..]].concat()));
    let folder = converted(heif(&[with_profile.with(nclx([1, 13, 6]))]));
    assert_eq!(folder.profile("out.png"), Some(profile));
    assert!(
        !folder
            .read("out.png")
            .windows(4)
            .any(|name| name == b"cICP")
    );

    // PQ's code for 203 nits.
    let white = Item::coded(AV1, "gray10le", &594u16.to_le_bytes().repeat(64 * 64));
    let folder = Folder::with("in", heif(&[white.with(nclx([9, 16, 9]))]));
    folder.succeed("-i in -o out.jpg");
    assert_near(&folder.image("out.jpg").as_bytes()[..1], &[213], 4);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_heifs_pictures_are_frames_but_its_thumbnails_and_depth_maps_are_not() {
    let [first, second] = [1, 2].map(|seed| Item::rgb(AV1, &square(seed)));
    let depth = boxed(b"auxC", b"\0\0\0\0urn:mpeg:hevc:2015:auxid:2\0");
    let thumbnail = second.clone().referring(b"thmb", 1);
    let depth_map = second.clone().with(depth).referring(b"auxl", 1);
    let file = heif(&[first, thumbnail, depth_map, second]);
    let folder = Folder::with("in", file.repeat(2));
    folder.succeed("-i in -o out.raw");
    let wanted = [1, 2, 1, 2].map(|seed| square(seed).into_raw());
    assert_near(&folder.read("out.raw"), &wanted.concat(), 0);
}

#[test]
#[ignore = "needs FFmpeg"]
fn what_a_heif_cannot_give_rightly_is_refused_by_name() {
    let image = Item::rgb(AV1, &square(1));
    let one = |item: Item| heif(&[item]);
    let mut halved = image.clone();
    halved.data.truncate(image.data.len() / 2);
    let whole = one(image.clone());
    for (file, words) in [
        (
            heif(&[Item::derived(b"iovl", &[0; 20], &[2]), image.clone()]),
            "an overlay",
        ),
        (
            one(Item {
                kind: *b"vvc1",
                ..image.clone()
            }),
            "type 'vvc1'",
        ),
        (
            one(image.clone().with(boxed(b"iscl", &[0; 12]))),
            "property 'iscl'",
        ),
        (
            one(image.clone().with(nclx([1, 13, 8]))),
            "colour matrix, 8",
        ),
        (one(image.clone().with(size(65, 64))), "only 64x64 is coded"),
        (
            one(image
                .clone()
                .with(boxed(b"clap", &words(&[9, 1, 9, 1, 60, 1, 0, 1])))),
            "its crop",
        ),
        (
            one(Item::derived(b"iden", &[], &[1])),
            "derived from itself",
        ),
        (
            heif(&[
                Item::derived(b"grid", &[0, 0, 1, 1, 0, 99, 0, 99], &[2]),
                image,
            ]),
            "has 1 tiles",
        ),
        (one(halved), "FFmpeg cannot decode"),
        (whole[..whole.len() - 9].to_vec(), "cut off"),
    ] {
        Folder::with("in", file).fail("-i in -o out.png", 1, words);
    }
}
