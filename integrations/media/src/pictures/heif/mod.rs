//! Reads AVIF and HEIC, which are both HEIF (ISO/IEC 23008-12). FFmpeg's decoders get only the coded
//! images, so tiles, alpha, crops and turns are the same with every version of it.

mod image;
mod items;
mod properties;
mod track;

use std::io::{self, Read};
use std::ops::Range;

use av::PictureDecoder;
use cuda_filters::{
    self as filters, ChromaSiting, CodePoints, ColorTags, Convert, Family, FrameDesc, HostFrame,
    Matrix, Op, PixelFormat, Primaries, Ratio, Rect, Transfer,
};

use self::image::Image;
use self::items::{Id, Items, piece};
use self::properties::{Coding, Properties, Transform, rectangle};
use self::track::Track;
use super::boxes::Header;
use super::kind::is_heif;
use super::picture::{Frames, Picture};
use super::{ffmpeg, pixels};
use crate::error::{Error, Result, damaged, ensure, unsupported};

/// How far into a file its tracks are looked for.
const MOST_BYTES_AHEAD: usize = 64 << 20;

/// Whether a file has one of HEIF's brands, but needs FFmpeg's demuxer. That would drop an alpha
/// track, so a file with one does not count. This moves bytes from `rest` to the file's `start`.
pub fn is_video_with_heif_brand(start: &mut Vec<u8>, rest: &mut impl Read) -> io::Result<bool> {
    if !is_heif(start) {
        return Ok(false);
    }
    let mut place = 0;
    let mut has_images = false;
    loop {
        read_up_to(place + Header::MOST_BYTES, start, rest)?;
        let header = start.get(place..).and_then(Header::parse);
        let Some(header) = header.filter(|header| place == 0 || header.name != *b"ftyp") else {
            return Ok(false);
        };
        let end = place.saturating_add(header.box_bytes.unwrap_or(usize::MAX));
        has_images |= header.name == *b"meta";
        if header.name == *b"moov" {
            read_up_to(end.min(MOST_BYTES_AHEAD), start, rest)?;
            let Ok(Some((colors, None))) = Track::find(start) else {
                return Ok(false);
            };
            return Ok(matches!(colors.video_feature(start), Ok(Some(_))));
        }
        if end > MOST_BYTES_AHEAD {
            return Ok(!has_images && header.name == *b"mdat" && header.box_bytes.is_some());
        }
        place = end;
    }
}

fn read_up_to(length: usize, start: &mut Vec<u8>, rest: &mut impl Read) -> io::Result<usize> {
    let missing = length.saturating_sub(start.len());
    rest.take(missing as u64).read_to_end(start)
}

pub(super) fn frames(file: Vec<u8>) -> Result<Frames> {
    ensure!(!is_cut_off(&file), Error::PictureCutOff("HEIF"));
    if let Some((colors, alpha)) = Track::find(&file)? {
        if let Some(feature) = colors.video_feature(&file)? {
            let beside = if alpha.is_some() { " and alpha" } else { "" };
            return Err(unsupported!(
                "an animation with {feature}{beside} is not supported"
            ));
        }
        let (mut animation, durations) = Animation::new(&file, colors, alpha)?;
        let size = colors.properties()?.size;
        let frames = Frames::new(durations, move || animation.next(&file));
        return Ok(frames.with_declared_size(size));
    }
    let items = Items::parse(&file)?;
    let pictures = items.pictures();
    let first = pictures.first().and_then(|&id| Image::of(&items, id).ok());
    let size = first.and_then(|image| image.properties.size);
    let mut pictures = pictures.into_iter();
    let frames = Frames::new(vec![None; pictures.len()], move || {
        decode(&file, pictures.next().unwrap_or_default())
    });
    Ok(frames.with_declared_size(size))
}

/// Whether the file ends before its headers do.
fn is_cut_off(mut file: &[u8]) -> bool {
    let mut has_headers = false;
    while let Some(header) = Header::parse(file) {
        let holds_headers = matches!(&header.name, b"meta" | b"moov");
        match file.get(header.box_bytes.unwrap_or(file.len())..) {
            Some(rest) => file = rest,
            None => return holds_headers || !has_headers,
        }
        has_headers |= holds_headers;
    }
    false
}

fn decode(file: &[u8], id: Id) -> Result<Picture> {
    let items = Items::parse(file)?;
    let image = Image::of(&items, id)?;
    let alpha = image.alpha(&items)?;
    let mut colors = colors(image.decode(&items)?, &image.properties)?;
    if let Some((alpha, is_premultiplied)) = alpha {
        colors = with_alpha(
            &colors,
            alpha.decode(&items)?,
            &alpha.properties,
            is_premultiplied,
        )?;
    }
    picture(colors, &image.properties)
}

struct Animation {
    colors: Sequence,
    alpha: Option<Sequence>,
}

impl Animation {
    fn new(
        file: &[u8],
        colors: Track<'_>,
        alpha: Option<Track<'_>>,
    ) -> Result<(Self, Vec<Option<Ratio>>)> {
        let animation = Self {
            colors: Sequence::new(file, colors)?,
            alpha: alpha.map(|alpha| Sequence::new(file, alpha)).transpose()?,
        };
        let durations = colors.durations(animation.colors.samples.len())?;
        Ok((animation, durations))
    }

    fn next(&mut self, file: &[u8]) -> Result<Picture> {
        let (track, alpha_track) = Track::find(file)?.ok_or_else(|| damaged!("it has no track"))?;
        let properties = track.properties()?;
        let mut colors = colors(self.colors.next(file)?, &properties)?;
        if let Some((alpha, alpha_track)) = self.alpha.as_mut().zip(alpha_track) {
            let alpha_properties = Properties {
                transforms: properties.transforms.clone(),
                ..alpha_track.properties()?
            };
            colors = with_alpha(
                &colors,
                alpha.next(file)?,
                &alpha_properties,
                track.refers(b"prem"),
            )?;
        }
        picture(colors, &properties)
    }
}

/// The decoder of one track.
struct Sequence {
    decoder: PictureDecoder,
    coding: Coding,
    samples: Vec<Range<u64>>,
    samples_sent: usize,
}

impl Sequence {
    fn new(file: &[u8], track: Track<'_>) -> Result<Self> {
        let coding = track.properties()?.coding;
        let coding = coding
            .ok_or_else(|| damaged!("it is damaged: a track has no decoder configuration"))?;
        Ok(Self {
            samples: track.samples(file.len())?,
            decoder: ffmpeg::decoder(coding.codec)?,
            coding,
            samples_sent: 0,
        })
    }

    fn next(&mut self, file: &[u8]) -> Result<HostFrame> {
        let frame = self.decoder.next_frame(|| {
            let Some(sample) = self.samples.get(self.samples_sent) else {
                return Ok(None);
            };
            // The decoder gives up the frames that it holds before the file is reported as cut off.
            let Ok(data) = piece(file, sample.start, Some(sample.end - sample.start)) else {
                return Ok(None);
            };
            self.samples_sent += 1;
            self.coding.packet(data, self.samples_sent == 1).map(Some)
        })?;
        let is_cut_off = self.samples_sent < self.samples.len();
        ensure!(frame.is_some() || !is_cut_off, Error::PictureCutOff("HEIF"));
        frame.ok_or_else(|| damaged!("it is damaged: a track has fewer frames than it lists"))
    }
}

/// A decoded image as gray or RGB, cropped and set upright. The file's tags override the codec's.
fn colors(coded: HostFrame, properties: &Properties<'_>) -> Result<HostFrame> {
    let mut format = coded.desc().format();
    let mut tags = coded.desc().tags();
    if let Some(points) = properties.code_points {
        tags.primaries = Primaries::from_h273(points.primaries).or(tags.primaries);
        tags.transfer = Transfer::from_h273(points.transfer).or(tags.transfer);
        tags.range = Some(match points.is_full_range {
            true => filters::Range::Full,
            false => filters::Range::Limited,
        });
        if points.matrix != CodePoints::UNSPECIFIED && format.family() != Family::Gray {
            tags.matrix = Matrix::from_h273(points.matrix);
            let unknown = || {
                unsupported!(
                    "its colour matrix, {} of H.273, is not supported",
                    points.matrix
                )
            };
            ensure!(
                tags.matrix.is_some() || points.matrix == CodePoints::IDENTITY,
                unknown()
            );
            format =
                same_planes(format, points.matrix == CodePoints::IDENTITY).ok_or_else(unknown)?;
        }
    }
    // These are the defaults of pictures, at any size.
    tags.matrix = tags.matrix.or(Some(Matrix::Bt601));
    tags.siting = tags.siting.or(Some(ChromaSiting::Center));
    tags = tags.with_hdr_metadata(properties.brightest_nits, 0.0);
    tags.peak_nits = tags.peak_nits.filter(|_| tags.is_hdr());
    if properties.icc_profile.is_some() && !tags.is_hdr() {
        (tags.primaries, tags.transfer) = (None, None);
    }
    let size = coded.desc().size();
    let desc = FrameDesc::new(format, size.width, size.height)?.with_tags(tags);
    let desc = desc.with_sample_aspect(properties.sample_aspect.or(Some(Ratio::ONE)));
    let channels = if format.family() == Family::Gray {
        1
    } else {
        3
    };
    let ops = upright(&desc, properties, pixels::format(channels, format.depth()))?;
    pixels::filtered(pixels::described(coded, desc)?.view(), &ops)
}

/// The format with the planes of `format`, taken as RGB or else as YUV.
fn same_planes(format: PixelFormat, is_rgb: bool) -> Option<PixelFormat> {
    match (format.family() == Family::Rgb, is_rgb) {
        (true, false) => format.name().replace("gbrp", "yuv444p").parse().ok(),
        (false, true) => format!("gbrp{}", format.name().strip_prefix("yuv444p")?)
            .parse()
            .ok(),
        _ => Some(format),
    }
}

/// The operations that take a coded image to what is shown, in full range and in this `format`.
fn upright(coded: &FrameDesc, properties: &Properties<'_>, format: PixelFormat) -> Result<Vec<Op>> {
    let size = properties.size.unwrap_or(coded.size());
    let shown = Rect::new(0, 0, size.width, size.height);
    ensure!(
        coded.crop().contains(shown),
        damaged!(
            "it is damaged: it is {size}, and only {} is coded",
            coded.size()
        )
    );
    let conversion = Convert::to(format).with_range(filters::Range::Full);
    let mut ops = vec![Op::Crop(shown), Op::Convert(conversion)];
    let mut desc = ops[0].describe(coded)?;
    for transform in &properties.transforms {
        let op = match *transform {
            Transform::Crop(aperture) => Op::Crop(rectangle(aperture, desc.size())?),
            Transform::Turn(turn) => Op::Turn(turn),
        };
        desc = op.describe(&desc)?;
        ops.push(op);
    }
    Ok(ops)
}

/// Joins upright `colors` and the decoded image of their alpha.
fn with_alpha(
    colors: &HostFrame,
    coded: HostFrame,
    properties: &Properties<'_>,
    is_premultiplied: bool,
) -> Result<HostFrame> {
    // Encoders of HEVC write alpha in full range whatever its tag says.
    let is_av1 = (properties.coding.as_ref()).is_some_and(|coding| coding.codec == "av1");
    let range = coded.desc().tags().range.filter(|_| is_av1);
    let tags = ColorTags::default().with_range(range.unwrap_or(filters::Range::Full));
    let desc = coded.desc().with_tags(tags);
    let whole = colors.desc();
    let mut ops = upright(&desc, properties, pixels::format(1, whole.format().depth()))?;
    ops.push(Op::scale(whole.size().width, whole.size().height));
    let alpha = pixels::filtered(pixels::described(coded, desc)?.view(), &ops)?;
    let mut rgba = pixels::with_alpha(colors, &alpha)?;
    if is_premultiplied {
        pixels::unpremultiply(&mut rgba);
    }
    Ok(rgba)
}

fn picture(frame: HostFrame, properties: &Properties<'_>) -> Result<Picture> {
    Picture::new(frame).with_profile(properties.icc_profile.map(<[u8]>::to_vec))
}
