//! What the boxes of an image or a track say of it (ISO/IEC 23008-12, clause 6.5).

use cuda_filters::{Ratio, Rect, Size, Turn};

use crate::error::{Result, damaged, ensure, unsupported};
use crate::pictures::boxes::{Fields, Name};
use crate::pictures::gather;

/// The kinds of auxiliary image that are alpha. The others are depth maps, gain maps and mattes.
const ALPHA: [&[u8]; 2] = [
    b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha",
    b"urn:mpeg:hevc:2015:auxid:1",
];

const START_CODE: &[u8] = &[0, 0, 0, 1];

#[derive(Clone, Default)]
pub struct Properties<'a> {
    pub coding: Option<Coding>,
    /// The size before any transform.
    pub size: Option<Size>,
    pub code_points: Option<CodePoints>,
    pub icc_profile: Option<&'a [u8]>,
    pub sample_aspect: Option<Ratio>,
    pub brightest_nits: f64,
    pub is_alpha: bool,
    /// In the order in which they apply.
    pub transforms: Vec<Transform>,
}

/// The colours, by their numbers in ITU-T H.273.
#[derive(Clone, Copy)]
pub struct CodePoints {
    pub primaries: u8,
    pub transfer: u8,
    pub matrix: u8,
    pub is_full_range: bool,
}

#[derive(Clone, Copy)]
pub enum Transform {
    /// The clean aperture: its width and height, and how far its centre is from the picture's.
    Crop([f64; 4]),
    Turn(Turn),
}

impl<'a> Properties<'a> {
    /// Takes in one box. An image cannot be shown without one that `is_essential`.
    pub fn add(&mut self, name: Name, mut body: Fields<'a>, is_essential: bool) -> Result<()> {
        match &name {
            b"av1C" => self.coding = Some(Coding::av1(body)?),
            b"hvcC" => self.coding = Some(Coding::hevc(body)?),
            b"ispe" => {
                body.version_and_flags()?;
                self.size = Some(Size::checked(body.number(4)?, body.number(4)?)?);
            }
            b"colr" => match &body.name()? {
                b"nclx" => {
                    let mut point = || body.small(2).map(|point| point.min(255) as u8);
                    self.code_points = Some(CodePoints {
                        primaries: point()?,
                        transfer: point()?,
                        matrix: point()?,
                        is_full_range: body.small(1)? & 0x80 != 0,
                    });
                }
                b"prof" | b"rICC" => self.icc_profile = Some(body.0),
                _ => {}
            },
            b"pasp" => self.sample_aspect = Ratio::new(body.number(4)?, body.number(4)?),
            b"clli" => self.brightest_nits = body.small(2)?.into(),
            b"auxC" | b"auxi" => {
                let kind = body.after(4)?.0.split(|&byte| byte == 0).next();
                self.is_alpha = kind.is_some_and(|kind| ALPHA.contains(&kind));
            }
            b"clap" => {
                let mut fraction = || -> Result<f64> {
                    Ok(f64::from(body.small(4)? as i32) / f64::from(body.small(4)?))
                };
                let aperture = [fraction()?, fraction()?, fraction()?, fraction()?];
                self.transforms.push(Transform::Crop(aperture));
            }
            b"irot" => {
                let turns = [
                    None,
                    Some(Turn::Cclock),
                    Some(Turn::Reversal),
                    Some(Turn::Clock),
                ];
                let turn = turns[body.small(1)? as usize & 3];
                self.transforms.extend(turn.map(Transform::Turn));
            }
            b"imir" => {
                let turn = [Turn::Vflip, Turn::Hflip][body.small(1)? as usize & 1];
                self.transforms.push(Transform::Turn(turn));
            }
            // The decoder gives the first operating point, with all its layers.
            b"a1op" if body.0 == [0] => {}
            b"lsel" if body.0 == [0xff, 0xff] => {}
            b"pixi" | b"mdcv" | b"amve" | b"a1lx" | b"rloc" => {}
            _ if is_essential => {
                return Err(unsupported!(
                    "its property '{}' is not supported",
                    name.escape_ascii()
                ));
            }
            _ => {}
        }
        Ok(())
    }
}

/// The rectangle that a clean aperture keeps of a picture of this `size`.
pub fn rectangle([width, height, right, down]: [f64; 4], size: Size) -> Result<Rect> {
    let span = |kept: f64, offset: f64, whole: u32| {
        let kept = kept.round();
        let whole = f64::from(whole);
        let start = (offset + (whole - kept) / 2.0).floor();
        (kept >= 1.0 && start >= 0.0 && start + kept <= whole)
            .then_some([start as u32, kept as u32])
    };
    let spans = span(width, right, size.width).zip(span(height, down, size.height));
    let ([x, width], [y, height]) =
        spans.ok_or_else(|| damaged!("it is damaged: its crop lies outside it"))?;
    Ok(Rect::new(x, y, width, height))
}

/// How an image's data becomes a packet that a decoder takes with nothing else.
#[derive(Clone)]
pub struct Coding {
    /// FFmpeg's name for the codec.
    pub codec: &'static str,
    /// The parameter sets, or the sequence header.
    header: Vec<u8>,
    /// The size of the length before each of HEVC's NAL units.
    length_bytes: Option<usize>,
}

impl Coding {
    fn av1(body: Fields<'_>) -> Result<Self> {
        Ok(Self {
            codec: "av1",
            header: body.after(4)?.0.to_vec(),
            length_bytes: None,
        })
    }

    fn hevc(body: Fields<'_>) -> Result<Self> {
        let mut body = body.after(21)?;
        let mut header = Vec::new();
        let length_bytes = (body.small(1)? as usize & 3) + 1;
        for _ in 0..body.small(1)? {
            let _kind = body.small(1)?;
            for _ in 0..body.small(2)? {
                append_unit(&mut body, 2, &mut header)?;
            }
        }
        Ok(Self {
            codec: "hevc",
            header,
            length_bytes: Some(length_bytes),
        })
    }

    /// Only the first packet of a sequence needs the header.
    pub fn packet(&self, data: &[u8], has_header: bool) -> Result<Vec<u8>> {
        ensure!(
            !data.is_empty(),
            damaged!("it is damaged: an image has no data")
        );
        let mut packet = Vec::new();
        if has_header {
            gather::append(&mut packet, &self.header)?;
        }
        let mut data = Fields(data);
        match self.length_bytes {
            None => gather::append(&mut packet, data.0)?,
            Some(length_bytes) => {
                while !data.0.is_empty() {
                    append_unit(&mut data, length_bytes, &mut packet)?;
                }
            }
        }
        Ok(packet)
    }
}

/// Copies a NAL unit, with a start code in place of its length.
fn append_unit(data: &mut Fields<'_>, length_bytes: usize, packet: &mut Vec<u8>) -> Result<()> {
    let length = data.small(length_bytes)?;
    gather::append(packet, START_CODE)?;
    gather::append(packet, data.take(length as usize)?)
}
