//! FFmpeg's names for sizes and colour tags.

use super::ChainError;
use super::error::listed;
use super::options::Choices;
use crate::{
    AlphaMode, ChromaSiting, ColorTags, FrameDesc, Matrix, PixelFormat, Primaries, Range, Result,
    Size, Transfer,
};

pub(super) const RANGES: Choices<Option<Range>> = &[
    (-1, &["auto"], None),
    (0, &["unknown", "unspecified"], None),
    (1, &["limited", "tv", "mpeg"], Some(Range::Limited)),
    (2, &["full", "pc", "jpeg"], Some(Range::Full)),
];

pub(super) const MATRICES: Choices<Option<Matrix>> = &[
    (-1, &["auto"], None),
    (0, &["gbr"], None),
    (1, &["bt709"], Some(Matrix::Bt709)),
    (2, &["unknown"], None),
    (4, &["fcc"], Some(Matrix::Fcc)),
    (5, &["bt601", "bt470", "bt470bg"], Some(Matrix::Bt601)),
    (6, &["smpte170m"], Some(Matrix::Bt601)),
    (7, &["smpte240m"], Some(Matrix::Smpte240m)),
    (9, &["bt2020", "bt2020nc"], Some(Matrix::Bt2020)),
];

pub(super) const SITINGS: Choices<Option<ChromaSiting>> = &[
    (-1, &["auto"], None),
    (0, &["unknown", "unspecified"], None),
    (1, &["left"], Some(ChromaSiting::Left)),
    (2, &["center"], Some(ChromaSiting::Center)),
    (3, &["topleft"], Some(ChromaSiting::TopLeft)),
    (4, &["top"], Some(ChromaSiting::Top)),
    (5, &["bottomleft"], Some(ChromaSiting::BottomLeft)),
    (6, &["bottom"], Some(ChromaSiting::Bottom)),
];

pub(super) const PRIMARIES: Choices<Option<Primaries>> = &[
    (-1, &["auto"], None),
    (1, &["bt709"], Some(Primaries::BT709)),
    (2, &["unknown"], None),
    (4, &["bt470m"], Some(Primaries(4))),
    (5, &["bt470bg"], Some(Primaries::BT470BG)),
    (6, &["smpte170m"], Some(Primaries::SMPTE170M)),
    (7, &["smpte240m"], Some(Primaries(7))),
    (8, &["film"], Some(Primaries(8))),
    (9, &["bt2020"], Some(Primaries::BT2020)),
    (10, &["smpte428"], Some(Primaries(10))),
    (11, &["smpte431"], Some(Primaries(11))),
    (12, &["smpte432", "p3"], Some(Primaries::DISPLAY_P3)),
    (22, &["ebu3213", "jedec-p22"], Some(Primaries(22))),
];

pub(super) const TRANSFERS: Choices<Option<Transfer>> = &[
    (-1, &["auto"], None),
    (1, &["bt709"], Some(Transfer::BT709)),
    (2, &["unknown"], None),
    (4, &["bt470m", "gamma22"], Some(Transfer(4))),
    (5, &["bt470bg", "gamma28"], Some(Transfer(5))),
    (6, &["smpte170m"], Some(Transfer(6))),
    (7, &["smpte240m"], Some(Transfer(7))),
    (8, &["linear"], Some(Transfer::LINEAR)),
    (9, &["log100"], Some(Transfer(9))),
    (10, &["log316"], Some(Transfer(10))),
    (11, &["iec61966-2-4", "xvycc"], Some(Transfer(11))),
    (12, &["bt1361e"], Some(Transfer(12))),
    (13, &["iec61966-2-1", "srgb"], Some(Transfer::SRGB)),
    (14, &["bt2020-10", "bt2020"], Some(Transfer(14))),
    (15, &["bt2020-12"], Some(Transfer(15))),
    (16, &["smpte2084", "pq"], Some(Transfer::PQ)),
    (17, &["smpte428"], Some(Transfer(17))),
    (18, &["arib-std-b67", "hlg"], Some(Transfer::HLG)),
];

pub(super) const ALPHA_MODES: Choices<Option<AlphaMode>> = &[
    (-1, &["auto"], None),
    (0, &["unspecified", "unknown"], None),
    (1, &["premultiplied"], Some(AlphaMode::Premultiplied)),
    (2, &["straight"], Some(AlphaMode::Straight)),
];

#[rustfmt::skip]
const SIZES: &[(&str, [u64; 2])] = &[
    ("ntsc", [720, 480]), ("pal", [720, 576]), ("qntsc", [352, 240]), ("qpal", [352, 288]),
    ("sntsc", [640, 480]), ("spal", [768, 576]), ("film", [352, 240]), ("ntsc-film", [352, 240]),
    ("sqcif", [128, 96]), ("qcif", [176, 144]), ("cif", [352, 288]), ("4cif", [704, 576]),
    ("16cif", [1408, 1152]),
    ("cga", [320, 200]), ("ega", [640, 350]), ("qqvga", [160, 120]), ("hqvga", [240, 160]),
    ("qvga", [320, 240]), ("wqvga", [400, 240]), ("fwqvga", [432, 240]), ("hvga", [480, 320]),
    ("vga", [640, 480]), ("wvga", [852, 480]), ("svga", [800, 600]),
    ("xga", [1024, 768]), ("wxga", [1366, 768]), ("sxga", [1280, 1024]), ("wsxga", [1600, 1024]),
    ("uxga", [1600, 1200]), ("wuxga", [1920, 1200]), ("qxga", [2048, 1536]), ("woxga", [2560, 1600]),
    ("qsxga", [2560, 2048]), ("wqsxga", [3200, 2048]), ("wquxga", [3840, 2400]), ("hsxga", [5120, 4096]),
    ("whsxga", [6400, 4096]), ("whuxga", [7680, 4800]),
    ("nhd", [640, 360]), ("qhd", [960, 540]), ("hd480", [852, 480]), ("hd720", [1280, 720]),
    ("hd1080", [1920, 1080]), ("wqhd", [2560, 1440]), ("uhd2160", [3840, 2160]), ("uhd4320", [7680, 4320]),
    ("2k", [2048, 1080]), ("2kdci", [2048, 1080]), ("2kflat", [1998, 1080]), ("2kscope", [2048, 858]),
    ("4k", [4096, 2160]), ("4kdci", [4096, 2160]), ("4kflat", [3996, 2160]), ("4kscope", [4096, 1716]),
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
        let (format, range) = PixelFormat::parse_with_range(format)?;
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
