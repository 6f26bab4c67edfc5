//! Makes JPEGs for the tests, and edits their bytes.

use libjpeg_turbo_rs::{Encoder, HuffmanTableDef, PixelFormat, Subsampling};

pub const START_OF_FRAME: u8 = 0xc0;
pub const START_OF_SCAN: u8 = 0xda;

/// How a file's components are sampled.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Gray,
    Color(Subsampling),
}

pub const S444: Kind = Kind::Color(Subsampling::S444);
pub const S420: Kind = Kind::Color(Subsampling::S420);
pub const KINDS: [Kind; 5] = [
    Kind::Gray,
    S444,
    Kind::Color(Subsampling::S422),
    S420,
    Kind::Color(Subsampling::S440),
];

/// RGB pixels to encode.
pub struct Photo {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
}

impl Photo {
    /// Ramps with sharp edges that differ in each channel, and noise of up to `grain` either way.
    pub fn new(width: usize, height: usize, grain: i32) -> Self {
        let mut random = fastrand::Rng::with_seed((width * 1000 + height) as u64);
        Self::from_fn(width, height, |x, y, channel| {
            let ramp = (x * (2 + channel) + y * (5 - 2 * channel) + 90 * channel) % 256;
            (ramp as i32 + random.i32(-grain..=grain)).clamp(0, 255) as u8
        })
    }

    pub fn from_fn(
        width: usize,
        height: usize,
        mut sample: impl FnMut(usize, usize, usize) -> u8,
    ) -> Self {
        let indices = 0..width * height * 3;
        let samples = indices.map(|index| sample(index / 3 % width, index / 3 / width, index % 3));
        Self {
            width,
            height,
            pixels: samples.collect(),
        }
    }

    pub fn encoder(&self, kind: Kind) -> Encoder<'_> {
        let encoder = Encoder::new(&self.pixels, self.width, self.height, PixelFormat::Rgb);
        match kind {
            Kind::Gray => encoder.grayscale_from_color(true),
            Kind::Color(subsampling) => encoder.subsampling(subsampling),
        }
        .quality(90)
    }

    pub fn encode(&self, kind: Kind) -> Vec<u8> {
        self.encoder(kind).encode().unwrap()
    }

    /// A file whose luma and chroma have the same Huffman codes. A thread that starts in the middle
    /// of its scan has no way to learn which block of an MCU it is in.
    pub fn encode_with_one_code(&self) -> Vec<u8> {
        let encoder = self.encoder(S420);
        let with_tables = |encoder, index| with_codes_of_length(encoder, index, 8);
        (0..2).fold(encoder, with_tables).encode().unwrap()
    }
}

/// Replaces a pair of tables by ones with a short code for a zero DC difference and for the end of a
/// block. Every other code has `length` bits.
pub fn with_codes_of_length(encoder: Encoder<'_>, index: usize, length: usize) -> Encoder<'_> {
    let table = |values: Vec<u8>| {
        let mut bits = [0; 17];
        bits[2] = 1;
        bits[length] = values.len() as u8 - 1;
        HuffmanTableDef { bits, values }
    };
    let is_ac_symbol =
        |symbol: &u8| matches!(symbol, 0 | 0xf0) || (1..=10).contains(&(symbol & 15));
    encoder
        .huffman_dc_table(index, table((0..12).collect()))
        .huffman_ac_table(index, table((0..=255).filter(is_ac_symbol).collect()))
}

/// Where the body of the first segment with this marker starts.
pub fn body_of(file: &[u8], marker: u8) -> usize {
    let mut start = 2;
    while file[start + 1] != marker {
        start += 2 + usize::from(u16::from_be_bytes([file[start + 2], file[start + 3]]));
    }
    start + 4
}

/// Where the first scan's data starts.
pub fn scan_of(file: &[u8]) -> usize {
    let header = body_of(file, START_OF_SCAN);
    header + 4 + 2 * usize::from(file[header])
}

/// The file with `bytes` in place of as many of its own.
pub fn patched(file: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    [&file[..at], bytes, &file[at + bytes.len()..]].concat()
}

pub fn inserted(file: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    [&file[..at], bytes, &file[at..]].concat()
}

pub fn with_size(file: &[u8], width: u16, height: u16) -> Vec<u8> {
    let size = [height.to_be_bytes(), width.to_be_bytes()].concat();
    patched(file, body_of(file, START_OF_FRAME) + 1, &size)
}

/// The file with one more segment, before all its others.
pub fn with_segment(file: &[u8], marker: u8, body: &[u8]) -> Vec<u8> {
    let length = (body.len() as u16 + 2).to_be_bytes();
    inserted(file, 2, &[&[0xff, marker], &length, body].concat())
}

pub fn with_orientation(file: &[u8], orientation: u8) -> Vec<u8> {
    let header = b"Exif\0\0MM\0*\0\0\0\x08\0\x01";
    let entry = [1, 18, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0];
    with_segment(file, 0xe1, &[&header[..], &entry].concat())
}
