//! Tells a picture's kind from its first bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Enough to tell a file's kind. No picture is shorter.
pub const START_BYTES: usize = 18;

pub const JPEG_START: &[u8] = b"\xff\xd8\xff";
pub const PNG_START: &[u8] = b"\x89PNG";
/// The lengths of the versions of a BMP's second header. The last may point to a profile.
const BMP_HEADER_BYTES: [u8; 7] = [12, 40, 52, 56, 64, 108, 124];
pub const BMP_FIRST_HEADER_BYTES: usize = 14;

const HEIF_BRANDS: [&[u8; 4]; 16] = [
    b"avif", b"avis", b"avio", b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm",
    b"hevs", b"mif1", b"mif2", b"mif3", b"msf1", b"avci",
];

const EXTENSIONS: [&str; 23] = [
    "jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "gif", "webp", "tif", "tiff", "avif",
    "heic", "heif", "hif", "bmp", "dpx", "exr", "jp2", "j2k", "j2c", "psd", "qoi",
];

/// Whether a file in a folder is meant as a picture that is read here. Its extension decides, in
/// any case, so a damaged `a.jpg` counts and a camera's raw `a.nef` does not. Only a file with no
/// extension is opened, and its first bytes decide.
pub fn is_picture_file(path: &Path) -> bool {
    if let Some(extension) = path.extension() {
        return EXTENSIONS
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known));
    }
    let mut start = [0; START_BYTES];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && is_picture(&start)
}

/// Whether a file is one of the kinds of picture that are read here. `start` is its first 18 bytes or more.
pub fn is_picture(start: &[u8]) -> bool {
    Kind::of(start).is_some()
}

#[derive(Clone, Copy)]
pub enum Kind {
    Jpeg,
    Png,
    Gif,
    Webp,
    Tiff,
    Heif,
    Other(OtherKind),
}

impl Kind {
    /// The kind of a file with this `start`, if it is a picture that is read here.
    pub fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            _ if start.starts_with(JPEG_START) => Self::Jpeg,
            _ if start.starts_with(PNG_START) => Self::Png,
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Self::Gif,
            [
                b'R',
                b'I',
                b'F',
                b'F',
                _,
                _,
                _,
                _,
                b'W',
                b'E',
                b'B',
                b'P',
                ..,
            ] => Self::Webp,
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Self::Tiff,
            _ if is_heif(start) => Self::Heif,
            _ => Self::Other(OtherKind::of(start)?),
        })
    }
}

/// The kinds whose pixels FFmpeg decodes.
#[derive(Clone, Copy)]
pub enum OtherKind {
    Bmp,
    Dpx,
    Exr,
    Jpeg2000,
    /// JPEG 2000 with no boxes around it.
    Codestream,
    Psd,
    Qoi,
}

impl OtherKind {
    pub fn of(start: &[u8]) -> Option<Self> {
        let is_bmp_header = |bytes: &[u8]| matches!(bytes, [length, 0, 0, 0, ..] if BMP_HEADER_BYTES.contains(length));
        Some(match start.first_chunk::<4>()? {
            [b'B', b'M', ..] if is_bmp_header(start.get(BMP_FIRST_HEADER_BYTES..)?) => Self::Bmp,
            b"SDPX" | b"XPDS" => Self::Dpx,
            b"v/1\x01" => Self::Exr,
            b"\xff\x4f\xff\x51" => Self::Codestream,
            b"8BPS" => Self::Psd,
            b"qoif" => Self::Qoi,
            _ if start.starts_with(b"\0\0\0\x0cjP  \r\n\x87\n") => Self::Jpeg2000,
            _ => return None,
        })
    }
}

pub fn is_heif(start: &[u8]) -> bool {
    matches!(start.as_chunks().0, [_, name, brand, ..] if name == b"ftyp" && HEIF_BRANDS.contains(&brand))
}
