//! FFmpeg's names for sizes, pixel formats and colour tags.

use super::ChainError;
use super::error::listed;
use super::options::Choices;
use crate::{
    ChromaSiting, ColorTags, FrameDesc, Matrix, PixelFormat, Range, Result, Size, Transfer,
};

pub(super) const RANGES: Choices<Option<Range>> = &[
    (0, &["auto", "unknown"], None),
    (1, &["limited", "tv", "mpeg"], Some(Range::Limited)),
    (2, &["full", "pc", "jpeg"], Some(Range::Full)),
];

pub(super) const MATRICES: Choices<Option<Matrix>> = &[
    (-1, &["auto"], None),
    (1, &["bt709"], Some(Matrix::Bt709)),
    (2, &["unknown"], None),
    (4, &["fcc"], Some(Matrix::Fcc)),
    (5, &["bt601", "bt470", "bt470bg"], Some(Matrix::Bt601)),
    (6, &["smpte170m"], Some(Matrix::Bt601)),
    (7, &["smpte240m"], Some(Matrix::Smpte240m)),
    (9, &["bt2020", "bt2020nc"], Some(Matrix::Bt2020)),
];

pub(super) const SITINGS: Choices<Option<ChromaSiting>> = &[
    (0, &["auto", "unknown"], None),
    (1, &["left"], Some(ChromaSiting::Left)),
    (2, &["center"], Some(ChromaSiting::Center)),
    (3, &["topleft"], Some(ChromaSiting::TopLeft)),
    (4, &["top"], Some(ChromaSiting::Top)),
    (5, &["bottomleft"], Some(ChromaSiting::BottomLeft)),
    (6, &["bottom"], Some(ChromaSiting::Bottom)),
];

pub(super) const TRANSFERS: Choices<Option<Transfer>> = &[
    (-1, &["auto"], None),
    (1, &["bt709"], Some(Transfer::BT709)),
    (8, &["linear"], Some(Transfer::LINEAR)),
    (13, &["iec61966-2-1", "srgb"], Some(Transfer::SRGB)),
    (16, &["smpte2084", "pq"], Some(Transfer::PQ)),
    (18, &["arib-std-b67", "hlg"], Some(Transfer::HLG)),
];

const SIZES: &[(&str, [u64; 2])] = &[
    ("ntsc", [720, 480]),
    ("pal", [720, 576]),
    ("qcif", [176, 144]),
    ("cif", [352, 288]),
    ("4cif", [704, 576]),
    ("qvga", [320, 240]),
    ("vga", [640, 480]),
    ("svga", [800, 600]),
    ("xga", [1024, 768]),
    ("nhd", [640, 360]),
    ("qhd", [960, 540]),
    ("hd480", [852, 480]),
    ("hd720", [1280, 720]),
    ("hd1080", [1920, 1080]),
    ("2k", [2048, 1080]),
    ("4k", [4096, 2160]),
    ("uhd2160", [3840, 2160]),
    ("uhd4320", [7680, 4320]),
];

/// A width and a height from `1280x720` or `hd720`. They may be past the limits.
pub(super) fn sides(text: &str) -> Result<[u64; 2], String> {
    let written = || {
        let (width, height) = text.split_once(['x', 'X'])?;
        Some([width.parse().ok()?, height.parse().ok()?])
    };
    let named = SIZES.iter().find(|(name, _)| *name == text);
    named.map(|size| size.1).or_else(written).ok_or_else(|| {
        let names = listed(SIZES.iter().map(|size| size.0));
        format!("write WIDTHxHEIGHT, such as 1280x720, or one of {names}")
    })
}

/// A format, and the range that its name implies: `yuvj420p` is `yuv420p` in full range.
pub(super) fn pixel_format(name: &str) -> Result<(PixelFormat, Option<Range>)> {
    let full_range = name
        .strip_prefix("yuvj")
        .and_then(|layout| format!("yuv{layout}").parse().ok());
    match full_range {
        Some(format) => Ok((format, Some(Range::Full))),
        None => Ok((name.parse()?, None)),
    }
}

impl FrameDesc {
    /// Describes frames by the words that FFmpeg's `-pix_fmt` and `-s` take.
    ///
    /// ```
    /// use cuda_filters::{FrameDesc, PixelFormat, Range, Size};
    ///
    /// let desc = FrameDesc::from_names("yuvj420p", "1280x720")?;
    /// assert_eq!((desc.format(), desc.size()), (PixelFormat::YUV420P, Size::new(1280, 720)));
    /// assert_eq!(desc.tags().range, Some(Range::Full));
    /// # Ok::<(), cuda_filters::Error>(())
    /// ```
    pub fn from_names(format: &str, size: &str) -> Result<Self> {
        let (format, range) = pixel_format(format)?;
        let [width, height] = sides(size).map_err(|reason| ChainError::Size {
            text: size.to_owned(),
            reason,
        })?;
        let Size { width, height } = Size::checked(width, height)?;
        let tags = ColorTags {
            range,
            ..ColorTags::default()
        };
        Ok(Self::new(format, width, height)?.with_tags(tags))
    }
}
