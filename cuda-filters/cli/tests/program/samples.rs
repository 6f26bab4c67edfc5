//! Small pictures to give the program.

use image::codecs::jpeg::JpegEncoder;
use image::{ColorType, DynamicImage, ImageDecoder, ImageEncoder};
use png::chunk::ChunkType;

use crate::support::{Folder, noise};

/// 48x32 pixels of noise in ten scans, from libjpeg-turbo.
pub const PROGRESSIVE: &[u8] = include_bytes!("data/progressive.jpg");

pub fn jpeg_of(samples: &[u8], width: u32, height: u32, color: ColorType) -> Vec<u8> {
    let mut file = Vec::new();
    let encoder = JpegEncoder::new_with_quality(&mut file, 100);
    encoder
        .write_image(samples, width, height, color.into())
        .unwrap();
    file
}

/// 8x8, in one gray.
pub fn flat_jpeg(gray: u8) -> Vec<u8> {
    jpeg_of(&[gray; 64], 8, 8, ColorType::L8)
}

/// 48x32.
pub fn noisy_jpeg() -> Vec<u8> {
    jpeg_of(&noise(1, 48 * 32 * 3), 48, 32, ColorType::Rgb8)
}

/// A JPEG with one more segment, straight after its start marker.
pub fn with_segment(jpeg: &[u8], marker: u8, body: &[u8]) -> Vec<u8> {
    let length = (body.len() as u16 + 2).to_be_bytes();
    [&jpeg[..2], &[0xff, marker], &length, body, &jpeg[2..]].concat()
}

/// A big-endian TIFF directory whose one entry is the orientation.
pub fn exif(orientation: u8) -> Vec<u8> {
    [
        &b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"[..],
        &[orientation],
        &[0; 6],
    ]
    .concat()
}

/// 8x8, with every sample the same.
pub fn png_of(
    color: png::ColorType,
    sample: u8,
    profile: Option<&[u8]>,
    chunks: &[(ChunkType, &[u8])],
) -> Vec<u8> {
    png_of_pixel(color, &vec![sample; color.samples()], profile, chunks)
}

/// 8x8, with every pixel the same.
pub fn png_of_pixel(
    color: png::ColorType,
    pixel: &[u8],
    profile: Option<&[u8]>,
    chunks: &[(ChunkType, &[u8])],
) -> Vec<u8> {
    let mut file = Vec::new();
    let mut info = png::Info::with_size(8, 8);
    (info.color_type, info.icc_profile) = (color, profile.map(Into::into));
    let mut writer = png::Encoder::with_info(&mut file, info)
        .unwrap()
        .write_header()
        .unwrap();
    for &(name, body) in chunks {
        writer.write_chunk(name, body).unwrap();
    }
    writer.write_image_data(&pixel.repeat(64)).unwrap();
    writer.finish().unwrap();
    file
}

pub fn flat_png(gray: u8) -> Vec<u8> {
    png_of(png::ColorType::Grayscale, gray, None, &[])
}

pub fn png_with(chunks: &[(ChunkType, &[u8])]) -> Vec<u8> {
    png_of(png::ColorType::Rgb, 55, None, chunks)
}

/// A JPEG with a Multi-Picture Format index, which lists pictures of these `lengths` straight after
/// it. `order` is `MM` for big-endian numbers, or `II`.
pub fn with_index(jpeg: &[u8], order: &[u8; 2], lengths: &[usize]) -> Vec<u8> {
    let count = lengths.len() + 1;
    // Each is a number and its bytes: TIFF's header, and a directory with the count and the list.
    let mut numbers = vec![(42, 2), (8, 4), (2, 2)];
    numbers.extend([(0xb001, 2), (4, 2), (1, 4), (count, 4)]);
    numbers.extend([(0xb002, 2), (7, 2), (16 * count, 4), (38, 4), (0, 4)]);
    let own_length = jpeg.len() + 46 + 16 * count;
    numbers.extend([0, own_length, 0, 0].map(|number| (number, 4)));
    // Places count from `order`, which is at byte 10.
    let mut place = own_length - 10;
    for &length in lengths {
        numbers.extend([0, length, place, 0].map(|number| (number, 4)));
        place += length;
    }
    let mut body = [&b"MPF\0"[..], order].concat();
    for (number, bytes) in numbers {
        match order {
            b"II" => body.extend(&(number as u32).to_le_bytes()[..bytes]),
            _ => body.extend(&(number as u32).to_be_bytes()[4 - bytes..]),
        }
    }
    with_segment(jpeg, 0xe2, &body)
}

pub fn adobe_rgb() -> Vec<u8> {
    moxcms::ColorProfile::new_adobe_rgb().encode().unwrap()
}

/// A profile for a press whose cyan is (55, -37, -50) in CIELAB. Its paper is white, and any other
/// mix of inks has an L* of 20.
pub fn press_profile() -> Vec<u8> {
    let corners = (0..16).flat_map(|inks| match inks {
        0 => [255, 128, 128],
        8 => [140, 91, 78],
        _ => [51, 128, 128],
    });
    let identity = (0..9).flat_map(|place| (u32::from(place % 4 == 0) << 16).to_be_bytes());
    let ramps = |count| (0..count).flat_map(|_| 0..=255);
    let mut table = b"mft1\0\0\0\0\x04\x03\x02\0".to_vec();
    table.extend(identity.chain(ramps(4)).chain(corners).chain(ramps(3)));
    let mut profile = vec![0; 128];
    profile[..4].copy_from_slice(&(144 + table.len() as u32).to_be_bytes());
    profile[8..24].copy_from_slice(b"\x02\x10\0\0prtrCMYKLab ");
    profile[36..40].copy_from_slice(b"acsp");
    profile.extend(b"\0\0\0\x01A2B0\0\0\0\x90");
    profile.extend((table.len() as u32).to_be_bytes());
    [profile, table].concat()
}

/// What Little CMS makes of that cyan in sRGB.
pub const PRESS_CYAN: [u8; 3] = [0, 146, 216];

/// A chunk of a WebP. A whole file is one too, named `RIFF`.
pub fn riff_chunk(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
    let length = (body.len() as u32).to_le_bytes();
    [&name[..], &length, body, &[0][..body.len() % 2]].concat()
}

/// The VP8L chunk of an RGBA picture.
pub fn lossless_chunk(rgba: &[u8], width: u32, height: u32) -> Vec<u8> {
    let mut file = Vec::new();
    let encoder = image_webp::WebPEncoder::new(&mut file);
    (encoder.encode(rgba, width, height, image_webp::ColorType::Rgba8)).unwrap();
    file.split_off(12)
}

/// A WebP in the extended format.
pub fn webp_of(flags: u8, [width, height]: [u8; 2], chunks: &[Vec<u8>]) -> Vec<u8> {
    let header = riff_chunk(
        b"VP8X",
        &[flags, 0, 0, 0, width - 1, 0, 0, height - 1, 0, 0],
    );
    riff_chunk(b"RIFF", &[b"WEBP", &header[..], &chunks.concat()].concat())
}

/// One page of a TIFF. Each tag is a number, a type and its values' little-endian bytes.
#[derive(Clone)]
pub struct Page(Vec<(u16, u16, Vec<u8>)>, Vec<u8>);

impl Page {
    /// `colors` is the PhotometricInterpretation, and the `samples` are one strip.
    pub fn new([width, height]: [u16; 2], colors: u16, depths: &[u16], samples: &[u8]) -> Self {
        (Self(Vec::new(), samples.to_vec()))
            .with(256, &[width])
            .with(257, &[height])
            .with(258, depths)
            .with(262, &[colors])
            .with(277, &[depths.len() as u16])
            .with(279, &[samples.len() as u16])
    }

    pub fn with(self, tag: u16, values: &[u16]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes());
        self.with_bytes(tag, 3, &Vec::from_iter(bytes))
    }

    pub fn with_profile(self, profile: &[u8]) -> Self {
        self.with_bytes(34675, 7, profile)
    }

    pub fn with_bytes(mut self, tag: u16, kind: u16, bytes: &[u8]) -> Self {
        self.0.retain(|entry| entry.0 != tag);
        self.0.push((tag, kind, bytes.to_vec()));
        self
    }
}

pub fn tiff_of(pages: &[Page]) -> Vec<u8> {
    let mut file = b"II*\0\0\0\0\0".to_vec();
    let mut link = 4;
    let end = |file: &Vec<u8>| (file.len() as u32).to_le_bytes();
    for page in pages {
        let Page(mut tags, samples) = page.clone().with_bytes(273, 4, &end(&file));
        file.extend(samples);
        tags.sort();
        let mut directory = (tags.len() as u16).to_le_bytes().to_vec();
        for (tag, kind, mut bytes) in tags {
            let count = bytes.len() / [1, 1, 1, 2, 4, 8, 1, 1][usize::from(kind)];
            if bytes.len() > 4 {
                let place = end(&file).to_vec();
                file.extend(std::mem::replace(&mut bytes, place));
            }
            bytes.resize(4, 0);
            directory.extend([tag, kind].map(u16::to_le_bytes).as_flattened());
            directory.extend((count as u32).to_le_bytes().into_iter().chain(bytes));
        }
        let place = end(&file);
        file[link..][..4].copy_from_slice(&place);
        file.extend(directory);
        link = file.len();
        file.extend([0; 4]);
    }
    file
}

impl Folder {
    pub fn image(&self, name: &str) -> DynamicImage {
        image::open(self.path(name)).unwrap()
    }

    pub fn profile(&self, name: &str) -> Option<Vec<u8>> {
        let reader = image::ImageReader::open(self.path(name)).unwrap();
        reader.into_decoder().unwrap().icc_profile().unwrap()
    }
}

#[track_caller]
pub fn assert_near(made: &[u8], wanted: &[u8], tolerance: u8) {
    assert_eq!(made.len(), wanted.len());
    for (place, (made, wanted)) in made.iter().zip(wanted).enumerate() {
        let is_near = made.abs_diff(*wanted) <= tolerance;
        assert!(is_near, "sample {place} is {made}, and not {wanted}");
    }
}
