//! Small pictures to give the program.

use image::codecs::jpeg::JpegEncoder;
use image::{ColorType, ImageEncoder};
use png::chunk::ChunkType;

use crate::support::noise;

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

/// 8x8, with every sample the same.
pub fn png_of(
    color: png::ColorType,
    sample: u8,
    profile: Option<&[u8]>,
    chunks: &[(ChunkType, &[u8])],
) -> Vec<u8> {
    let (mut file, mut info) = (Vec::new(), png::Info::with_size(8, 8));
    (info.color_type, info.icc_profile) = (color, profile.map(Into::into));
    let mut writer = png::Encoder::with_info(&mut file, info)
        .unwrap()
        .write_header()
        .unwrap();
    for &(name, body) in chunks {
        writer.write_chunk(name, body).unwrap();
    }
    writer
        .write_image_data(&vec![sample; 64 * color.samples()])
        .unwrap();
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
