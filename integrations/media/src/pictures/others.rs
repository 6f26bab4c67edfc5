//! The kinds whose pixels FFmpeg decodes, while it ignores or mistakes their colours, their
//! orientation or what their alpha means.

use cuda_filters::{Family, HostFrame, Matrix, Op, Range, Transfer, Turn};

use super::boxes::{self, Fields};
use super::kind::{BMP_FIRST_HEADER_BYTES, OtherKind, START_BYTES, is_picture};
use super::picture::{Picture, exif_turn};
use super::rest::Rest;
use super::{exr, ffmpeg, gather, pixels};
use crate::error::{Error, Result, damaged, ensure, unsupported};

/// The compression which says that masks give the channels' bits.
const BMP_BIT_FIELDS: usize = 3;

/// The numbers of Photoshop's image resources, and of its colour modes.
const PSD_PROFILE: u32 = 1039;
const PSD_EXIF: u32 = 1058;
const PSD_GRAY: u8 = 1;
const PSD_CMYK: u8 = 4;
const PSD_DUOTONE: u8 = 8;

/// JPEG 2000's markers for the start of a tile and the end of the codestream (ITU-T T.800, A.4).
const TILE_START: [u8; 2] = [0xff, 0x90];
const CODESTREAM_END: [u8; 2] = [0xff, 0xd9];
const TILE_HEADER_BYTES: usize = 12;

const QOI_HEADER_BYTES: usize = 14;
const QOI_END: &[u8] = &[0, 0, 0, 0, 0, 0, 0, 1];

impl OtherKind {
    /// Reads no further than the file's end, if the file says where that is.
    pub fn read(self, rest: &mut Rest) -> Result<Vec<u8>> {
        let start = rest.peek(20)?;
        let stated = match self {
            Self::Jpeg2000 => return boxes::read_file(rest),
            Self::Codestream => return read_codestream(rest),
            Self::Qoi => return read_qoi(rest),
            Self::Exr | Self::Psd => return gather::all(rest),
            Self::Bmp => number(&start, 2, true),
            Self::Dpx => number(&start, 16, start[0] == b'X'),
        };
        let mut file = Vec::new();
        gather::exactly(rest, stated.unwrap_or(0).max(start.len()), &mut file)?;
        // Some programs state too short a length.
        if !is_picture(&rest.peek(START_BYTES)?) {
            gather::exactly(rest, usize::MAX, &mut file)?;
        }
        Ok(file)
    }

    pub(super) fn decode(self, packet: Vec<u8>) -> Result<Picture> {
        let file = &packet[..];
        let mut profile = None;
        let mut turn = None;
        let codec = match self {
            Self::Bmp => {
                check_bmp_masks(file)?;
                profile = bmp_profile(file);
                "bmp"
            }
            Self::Dpx => {
                turn = dpx_turn(file);
                "dpx"
            }
            Self::Exr => return exr::decode(packet),
            Self::Jpeg2000 => {
                profile = jpeg2000_profile(file)?;
                "jpeg2000"
            }
            Self::Codestream => "jpeg2000",
            Self::Psd => {
                profile = psd_resource(file, PSD_PROFILE);
                turn = psd_resource(file, PSD_EXIF).and_then(exif_turn);
                ensure!(
                    profile.is_none() || file.get(25) != Some(&PSD_CMYK),
                    unsupported!(
                        "a CMYK PSD with a profile is not supported: save it as a TIFF first"
                    )
                );
                "psd"
            }
            Self::Qoi => "qoi",
        };
        let profile = profile.map(<[u8]>::to_vec);
        let mut frame = match self {
            Self::Psd => decode_psd(packet)?,
            _ => ffmpeg::decode(codec, packet)?,
        };
        // A DPX that calls itself linear holds ordinary video, as opposed to film's densities. In a
        // QOI the word means nothing, and Pillow writes it in all of them.
        let desc = *frame.desc();
        let mut tags = frame.desc().tags();
        if matches!(self, Self::Dpx | Self::Qoi)
            && tags
                .transfer
                .take_if(|given| *given == Transfer::LINEAR)
                .is_some()
        {
            frame = pixels::described(frame, desc.with_tags(tags))?;
        }
        // JPEG 2000's YCbCr is sYCC.
        if matches!(self, Self::Jpeg2000) && desc.format().family() == Family::Yuv {
            let tags = tags.with_range(Range::Full).with_matrix(Matrix::Bt601);
            frame = pixels::described(frame, desc.with_tags(tags))?;
        }
        Picture {
            turn,
            ..Picture::new(frame)
        }
        .with_profile(profile)
    }
}

fn read_codestream(rest: &mut Rest) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut length = 2;
    // The last tile need not give its length.
    while length > 0 {
        ensure!(
            gather::exactly(rest, length, &mut file)?,
            Error::PictureCutOff("JPEG 2000")
        );
        if rest.peek(2)? == CODESTREAM_END {
            break;
        }
        let header = rest.peek(TILE_HEADER_BYTES)?;
        length = match header[..] {
            _ if header.starts_with(&TILE_START) => number(&header, 6, false).unwrap_or(0),
            [0xff, _, high, low, ..] => 2 + usize::from(u16::from_be_bytes([high, low])),
            _ => 0,
        };
    }
    loop {
        gather::up_to(rest, CODESTREAM_END[1], &mut file)?;
        ensure!(
            gather::exactly(rest, 1, &mut file)?,
            Error::PictureCutOff("JPEG 2000")
        );
        if file.ends_with(&CODESTREAM_END) {
            return Ok(file);
        }
    }
}

fn read_qoi(rest: &mut Rest) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    gather::exactly(rest, QOI_HEADER_BYTES + 1, &mut file)?;
    loop {
        gather::up_to(rest, 1, &mut file)?;
        ensure!(
            gather::exactly(rest, 1, &mut file)?,
            Error::PictureCutOff("QOI")
        );
        if file.ends_with(QOI_END) {
            return Ok(file);
        }
    }
}

/// FFmpeg knows few masks, and ignores that of the alpha in pixels of 16 bits.
fn check_bmp_masks(file: &[u8]) -> Result<()> {
    let field = |place| number(file, place, true).unwrap_or(0);
    let header_bytes = field(BMP_FIRST_HEADER_BYTES);
    let depth = field(28) & 0xffff;
    if header_bytes < 40 || field(30) != BMP_BIT_FIELDS || !matches!(depth, 16 | 32) {
        return Ok(());
    }
    let [red, green, blue] = [54, 58, 62].map(field);
    let alpha = if header_bytes >= 56 { field(66) } else { 0 };
    let is_known = match (depth, [red, green, blue]) {
        (16, [0xf800, 0x7e0, 0x1f] | [0x7c00, 0x3e0, 0x1f] | [0xf00, 0xf0, 0xf]) => alpha == 0,
        (32, [0xff_0000, 0xff00, 0xff] | [0xff, 0xff00, 0xff_0000]) => {
            matches!(alpha, 0 | 0xff00_0000)
        }
        (32, [0xff00_0000, 0xff_0000, 0xff00] | [0xff00, 0xff_0000, 0xff00_0000]) => {
            matches!(alpha, 0 | 0xff)
        }
        _ => false,
    };
    ensure!(
        is_known,
        unsupported!(
            "a {depth}-bit BMP with the bit masks {red:#x}, {green:#x} and {blue:#x} for its colours \
         and {alpha:#x} for its alpha is not supported"
        )
    );
    Ok(())
}

fn bmp_profile(file: &[u8]) -> Option<&[u8]> {
    let header = file.get(BMP_FIRST_HEADER_BYTES..)?;
    if number(header, 0, true)? != 124 || header.get(56..60)? != b"DEBM" {
        return None;
    }
    let start = number(header, 112, true)?;
    let length = number(header, 116, true)?;
    header.get(start..)?.get(..length)
}

/// SMPTE 268M gives the direction of a row, and then that from row to row.
fn dpx_turn(file: &[u8]) -> Option<Turn> {
    let low_byte = if file[0] == b'X' { 768 } else { 769 };
    Some(match file.get(low_byte)? {
        1 => Turn::Hflip,
        2 => Turn::Vflip,
        3 => Turn::Reversal,
        4 => Turn::CclockFlip,
        5 => Turn::Clock,
        6 => Turn::Cclock,
        7 => Turn::ClockFlip,
        _ => return None,
    })
}

fn jpeg2000_profile(file: &[u8]) -> Result<Option<&[u8]>> {
    let header = Fields(file).child(b"jp2h");
    let colors = header
        .map_err(|error| damaged!("cannot decode the JPEG 2000: {error}"))?
        .find(b"colr");
    let (profile, is_cmyk) = match colors.map(|colors| colors.0) {
        Some([2 | 3, _, _, profile @ ..]) => (Some(profile), profile.get(16..20) == Some(b"CMYK")),
        Some([1, _, _, 0, 0, 0, space, ..]) => (None, matches!(space, 11..=13)),
        _ => (None, false),
    };
    ensure!(!is_cmyk, unsupported!("a CMYK JPEG 2000 is not supported"));
    Ok(profile)
}

/// Most versions of FFmpeg take a spare channel, such as a saved selection, for the alpha.
fn decode_psd(file: Vec<u8>) -> Result<HostFrame> {
    let is_transparent = psd_is_transparent(&file) == Some(true);
    let is_gray = matches!(file.get(25), Some(&(PSD_GRAY | PSD_DUOTONE)));
    let has_spare_channel = file.get(13) > Some(if is_gray { &1 } else { &3 });
    let frame = ffmpeg::decode("psd", file)?;
    let format = frame.desc().format();
    ensure!(
        format.has_alpha() || !(is_transparent && has_spare_channel),
        unsupported!(
            "this version of FFmpeg cannot read the transparency of this PSD: save it as a TIFF first"
        )
    );
    if is_transparent || !format.has_alpha() || !has_spare_channel {
        return Ok(frame);
    }
    let opaque = pixels::format(if is_gray { 1 } else { 3 }, format.depth());
    // Alpha with no tag is dropped, where tagged alpha would darken the colours.
    let desc = *frame.desc();
    let mut tags = frame.desc().tags();
    tags.alpha = None;
    let frame = pixels::described(frame, desc.with_tags(tags))?;
    pixels::filtered(frame.view(), &[Op::format(opaque)])
}

/// Whether the first spare channel is the picture's transparency. A negative count of layers says so.
fn psd_is_transparent(file: &[u8]) -> Option<bool> {
    let is_negative = |layers: &[u8]| layers.first().is_some_and(|&byte| byte >= 0x80);
    let mut fields = Fields(file).after(26).ok()?;
    let _palette = counted(&mut fields)?;
    let _resources = counted(&mut fields)?;
    let mut section = Fields(counted(&mut fields)?);
    if is_negative(counted(&mut section)?) {
        return Some(true);
    }
    // A file of over 8 bits has its layers in one of the blocks that follow the mask.
    let _mask = counted(&mut section)?;
    loop {
        let _signature = section.name().ok()?;
        let key = section.name().ok()?;
        let data = counted(&mut section)?;
        match &key {
            b"Mtrn" | b"Mt16" | b"Mt32" => return Some(true),
            b"Layr" | b"Lr16" | b"Lr32" if is_negative(data) => return Some(true),
            _ => section
                .take(data.len().next_multiple_of(4) - data.len())
                .ok()?,
        };
    }
}

fn psd_resource(file: &[u8], wanted: u32) -> Option<&[u8]> {
    let mut fields = Fields(file).after(26).ok()?;
    let _palette = counted(&mut fields)?;
    let mut resources = Fields(counted(&mut fields)?);
    loop {
        let _signature = resources.name().ok()?;
        let id = resources.small(2).ok()?;
        // The name with its length, and the data, are each padded to an even length.
        let name_bytes = resources.small(1).ok()? as usize;
        resources.take(name_bytes | 1).ok()?;
        let data = counted(&mut resources)?;
        if id == wanted {
            return Some(data);
        }
        resources.take(data.len() % 2).ok()?;
    }
}

/// The bytes that follow their own length.
fn counted<'a>(fields: &mut Fields<'a>) -> Option<&'a [u8]> {
    let length = fields.small(4).ok()?;
    fields.take(length as usize).ok()
}

/// The four bytes at `place`.
pub(super) fn number(bytes: &[u8], place: usize, is_little_endian: bool) -> Option<usize> {
    let bytes = *bytes.get(place..)?.first_chunk()?;
    let read = if is_little_endian {
        u32::from_le_bytes
    } else {
        u32::from_be_bytes
    };
    Some(read(bytes) as usize)
}
