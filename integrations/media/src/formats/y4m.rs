//! The y4m format: a header line, then for each frame a `FRAME` line and its packed planes.

use std::io::{BufRead, Read};

use cuda_filters::{
    ChromaSiting, ColorTags, FieldOrder, FrameDesc, PixelFormat, Range, Ratio, Size,
};

use crate::error::{Result, damaged, unsupported};

pub(crate) const MAGIC: &str = "YUV4MPEG2";
pub(crate) const FRAME_LINE: &[u8] = b"FRAME\n";
pub(crate) const DEFAULT_RATE: [u64; 2] = [25, 1];
const MAX_LINE_BYTES: u64 = 4096;

/// The values of the `C` tag. Of two that mean the same, the first is written.
#[rustfmt::skip]
const LAYOUTS: &[(&str, PixelFormat, Option<ChromaSiting>)] = &[
    ("420jpeg",  PixelFormat::YUV420P, Some(ChromaSiting::Center)),
    ("420",      PixelFormat::YUV420P, Some(ChromaSiting::Center)),
    ("420mpeg2", PixelFormat::YUV420P, Some(ChromaSiting::Left)),
    ("420paldv", PixelFormat::YUV420P, Some(ChromaSiting::TopLeft)),
    ("420p9",    PixelFormat::YUV420P9LE, None),
    ("420p10",   PixelFormat::YUV420P10LE, None),
    ("420p12",   PixelFormat::YUV420P12LE, None),
    ("420p14",   PixelFormat::YUV420P14LE, None),
    ("420p16",   PixelFormat::YUV420P16LE, None),
    ("411",      PixelFormat::YUV411P, None),
    ("422",      PixelFormat::YUV422P, None),
    ("422p9",    PixelFormat::YUV422P9LE, None),
    ("422p10",   PixelFormat::YUV422P10LE, None),
    ("422p12",   PixelFormat::YUV422P12LE, None),
    ("422p14",   PixelFormat::YUV422P14LE, None),
    ("422p16",   PixelFormat::YUV422P16LE, None),
    ("444",      PixelFormat::YUV444P, None),
    ("444p9",    PixelFormat::YUV444P9LE, None),
    ("444p10",   PixelFormat::YUV444P10LE, None),
    ("444p12",   PixelFormat::YUV444P12LE, None),
    ("444p14",   PixelFormat::YUV444P14LE, None),
    ("444p16",   PixelFormat::YUV444P16LE, None),
    ("444alpha", PixelFormat::YUVA444P, None),
    ("440",      PixelFormat::YUV440P, None),
    ("mono",     PixelFormat::GRAY, None),
    ("mono9",    PixelFormat::GRAY9LE, None),
    ("mono10",   PixelFormat::GRAY10LE, None),
    ("mono12",   PixelFormat::GRAY12LE, None),
    ("mono14",   PixelFormat::GRAY14LE, None),
    ("mono16",   PixelFormat::GRAY16LE, None),
];

/// What the first line says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header {
    /// Every frame.
    pub desc: FrameDesc,
    /// Frames a second, as a fraction.
    pub rate: [u64; 2],
}

/// The pixel formats that are written to y4m. Two more are only read: FFmpeg takes `Cmono14` for
/// 8 bits, and refuses `C440`.
pub fn formats() -> impl Iterator<Item = PixelFormat> {
    let formats = LAYOUTS.iter().map(|layout| layout.1);
    formats.filter(|format| ![PixelFormat::GRAY14LE, PixelFormat::YUV440P].contains(format))
}

/// A header's rate as a ratio. One that is too large or too small for that counts as the default.
pub(crate) fn known_rate(stated: [u64; 2]) -> Ratio {
    let mut rates = [stated, DEFAULT_RATE].into_iter();
    let rate = rates.find_map(|[frames, seconds]| Ratio::new(frames, seconds));
    rate.unwrap_or(Ratio::ONE)
}

pub(crate) fn stated_rate(rate: Ratio) -> [u64; 2] {
    [rate.numerator(), rate.denominator()].map(u64::from)
}

impl Header {
    pub(crate) fn at_default_rate(desc: FrameDesc) -> Self {
        Self {
            desc,
            rate: DEFAULT_RATE,
        }
    }

    /// Reads the first line of a file.
    pub fn read(reader: &mut impl BufRead) -> Result<Self> {
        let line = read_line(reader)?;
        let line = line.strip_suffix(b"\n").ok_or_else(|| {
            damaged!("the y4m header is cut off, or longer than {MAX_LINE_BYTES} bytes")
        })?;
        let line = String::from_utf8_lossy(line);
        let tags = line
            .strip_prefix(MAGIC)
            .ok_or_else(|| damaged!("this is not a y4m header"))?;
        let tag = |key| {
            tags.split_ascii_whitespace()
                .rev()
                .find_map(|word| word.strip_prefix(key))
        };

        let Size { width, height } =
            Size::checked(side("width", tag("W"))?, side("height", tag("H"))?)?;
        let (format, siting) = layout(tag("C").or(tag("XYSCSS=")))?;
        let mut colors = ColorTags::default();
        colors.siting = siting;
        colors.range = range(tag("XCOLORRANGE="))?;
        let aspect = fraction('A', tag("A"))?.and_then(|[across, down]| Ratio::new(across, down));
        let desc = FrameDesc::new(format, width, height)?
            .with_tags(colors)
            .with_sample_aspect(aspect)
            .with_field_order(field_order(tag("I"))?);
        let rate = fraction('F', tag("F"))?.unwrap_or(DEFAULT_RATE);
        Ok(Self { desc, rate })
    }

    /// The line to write. It leaves out `XYSCSS`, which repeats `C`: FFmpeg 5 refuses long headers.
    pub fn line(&self) -> Result<String> {
        let desc = &self.desc;
        let [frames, seconds] = self.rate;
        let Size { width, height } = desc.size();
        let fields = match desc.field_order() {
            FieldOrder::Progressive => 'p',
            FieldOrder::TopFirst => 't',
            FieldOrder::BottomFirst => 'b',
        };
        let aspect = desc
            .sample_aspect()
            .map_or("0:0".to_owned(), |aspect| aspect.to_string());
        let layouts = LAYOUTS.iter().filter(|layout| layout.1 == desc.format());
        let siting = desc.tags().siting.or(Some(ChromaSiting::Left));
        let (layout, ..) = layouts
            .min_by_key(|layout| layout.2 != siting)
            .ok_or_else(|| unsupported!("y4m cannot hold {}", desc.format()))?;
        let range = match desc.tags().range {
            Some(Range::Limited) => " XCOLORRANGE=LIMITED",
            Some(Range::Full) => " XCOLORRANGE=FULL",
            None => "",
        };
        Ok(format!(
            "{MAGIC} W{width} H{height} F{frames}:{seconds} I{fields} A{aspect} C{layout}{range}\n"
        ))
    }

    /// Reads the line before a frame, and says whether there was one.
    pub fn read_frame_line(&self, reader: &mut impl BufRead) -> Result<bool> {
        let line = read_line(reader)?;
        if line.is_empty() {
            return Ok(false);
        }
        // A line that is cut off stands for a frame that is.
        let is_too_long = line.len() as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n");
        if FRAME_LINE.starts_with(&line) || line.starts_with(b"FRAME ") && !is_too_long {
            return Ok(true);
        }
        let format = self.desc.format();
        let width = self.desc.size().width;
        let hint = if format.depth() > 8 && !width.is_multiple_of(format.subsampling()[0]) {
            " (FFmpeg 5 writes short chroma rows for odd widths above 8 bits: use -f rawvideo)"
        } else if !width.is_multiple_of(4 * format.subsampling()[0]) {
            " (GStreamer 1.22 pads rows of this width, which y4m does not allow)"
        } else {
            ""
        };
        let found = line[..line.len().min(12)].escape_ascii();
        Err(damaged!("expected a FRAME line, but found '{found}'{hint}"))
    }
}

fn read_line(reader: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
    Ok(line)
}

fn side(name: &str, tag: Option<&str>) -> Result<u64> {
    let text = tag.ok_or_else(|| damaged!("the y4m header has no {name}"))?;
    let limit = cuda_filters::MAX_SIDE;
    text.parse()
        .map_err(|_| damaged!("the y4m {name} is {text:?}, not a number from 1 to {limit}"))
}

/// `None` is unknown: the tag is missing, or a term is not positive.
fn fraction(key: char, tag: Option<&str>) -> Result<Option<[u64; 2]>> {
    let Some(text) = tag else { return Ok(None) };
    let terms = || {
        let (upper, lower) = text.split_once(':')?;
        Some([upper.parse::<i64>().ok()?, lower.parse().ok()?])
    };
    let terms = terms()
        .ok_or_else(|| damaged!("the y4m tag {key} is {text:?}, not a fraction such as 1:1"))?;
    Ok(terms
        .iter()
        .all(|&term| term > 0)
        .then(|| terms.map(i64::unsigned_abs)))
}

fn layout(tag: Option<&str>) -> Result<(PixelFormat, Option<ChromaSiting>)> {
    let Some(name) = tag else {
        return Ok((PixelFormat::YUV420P, None));
    };
    let found = LAYOUTS
        .iter()
        .find(|layout| layout.0.eq_ignore_ascii_case(name));
    found.map(|layout| (layout.1, layout.2)).ok_or_else(|| {
        let names = Vec::from_iter(LAYOUTS.iter().map(|layout| layout.0)).join(", ");
        damaged!("unknown y4m colour tag {name:?}; the tags are {names}")
    })
}

fn range(tag: Option<&str>) -> Result<Option<Range>> {
    Ok(match tag {
        None => None,
        Some("LIMITED") => Some(Range::Limited),
        Some("FULL") => Some(Range::Full),
        Some(other) => {
            return Err(damaged!(
                "the y4m tag XCOLORRANGE is {other:?}, not LIMITED or FULL"
            ));
        }
    })
}

fn field_order(tag: Option<&str>) -> Result<FieldOrder> {
    Ok(match tag {
        None | Some("p" | "?") => FieldOrder::Progressive,
        Some("t") => FieldOrder::TopFirst,
        Some("b") => FieldOrder::BottomFirst,
        Some("m") => {
            return Err(unsupported!(
                "the y4m tag Im mixes progressive and interlaced frames: deinterlace it first"
            ));
        }
        Some(other) => return Err(damaged!("the y4m tag I is {other:?}, not p, t, b or ?")),
    })
}
