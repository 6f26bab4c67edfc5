//! Rectangles of several pictures, and the slots of the batch that they fill.

use std::fmt;

use super::Fill;
use crate::{
    Color, Convert, FrameDesc, PixelFormat, Rect, Resampler, Rounding, Size, Standardize, Turn,
};

/// How far a region's edges may lie from a frame's top left corner, either way, in pixels.
pub const MAX_REGION_EDGE: u32 = 65_536;

/// The most that a region's side is scaled to. Only a very thin region that must cover its slot
/// reaches this limit, and then loses its proportions.
pub(crate) const MAX_SCALED: u32 = 1 << 18;

/// A rectangle of one source, which fills one slot of a batch.
///
/// Edges are in luma samples from the stored frame's top left corner, so the first pixel runs from
/// 0 to 1. If the source [has a turn](FrameDesc::with_turn), they count from the top left corner of
/// its visible picture, set upright. They may be fractional, and may overhang the visible picture.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Region {
    /// The source's index.
    pub source: usize,
    /// Left, top, right and bottom.
    pub edges: [f32; 4],
    /// How the rectangle is turned, if it is.
    pub turn: Option<Turn>,
    /// How the rectangle is mirrored, after any turn.
    pub flip: Flip,
}

/// How a region is mirrored. In a list in device memory, it is a byte of this value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Flip {
    /// It is not.
    #[default]
    None = 0,
    /// Left and right change places.
    Horizontal = 1,
    /// Top and bottom change places.
    Vertical = 2,
    /// Both do, which is a half turn.
    Both = 3,
}

impl Flip {
    /// Whether x is mirrored, and whether y is.
    pub(crate) fn axes(self) -> [bool; 2] {
        [1, 2].map(|bit| self as u8 & bit != 0)
    }
}

impl Region {
    /// The rectangle `[left, top, right, bottom]` of the source of index `source`.
    pub const fn new(source: usize, edges: [f32; 4]) -> Self {
        Self {
            source,
            edges,
            turn: None,
            flip: Flip::None,
        }
    }

    /// All of the visible, upright picture of the source of index `source`, which `desc` describes.
    pub fn whole(source: usize, desc: &FrameDesc) -> Self {
        let Rect {
            x,
            y,
            width,
            height,
        } = upright_picture(desc.crop(), desc.turn());
        Self::new(
            source,
            [x, y, x + width, y + height].map(|edge| edge as f32),
        )
    }

    /// This region, turned. It is fitted to its slot as it lies after the turn.
    #[must_use]
    pub const fn with_turn(self, turn: Option<Turn>) -> Self {
        Self { turn, ..self }
    }

    /// This region, mirrored after any turn.
    #[must_use]
    pub const fn with_flip(self, flip: Flip) -> Self {
        Self { flip, ..self }
    }
}

/// A source's picture in the coordinates of its regions, from its crop rectangle and its turn.
#[inline]
pub(crate) fn upright_picture(crop: Rect, turn: Option<Turn>) -> Rect {
    match turn {
        None => crop,
        Some(turn) if turn.orientation().swap => Rect::new(0, 0, crop.height, crop.width),
        Some(_) => crop.size().into(),
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [left, top, right, bottom] = self.edges;
        write!(f, "from ({left}, {top}) to ({right}, {bottom})")
    }
}

/// How a region of any proportions fills its slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fit {
    /// It is scaled to the slot's size, whatever that does to its proportions.
    #[default]
    Stretch,
    /// It keeps its proportions and lies whole in the slot's middle, with padding on two sides.
    Letterbox,
    /// As [`Self::Letterbox`], but in the slot's top left corner.
    LetterboxTopLeft,
    /// It keeps its proportions and just covers the slot, which takes its middle.
    CenterCrop,
    /// Its shorter side is scaled to this many pixels, and the slot takes its middle: torchvision's
    /// `Resize(256)` and `CenterCrop(224)`. A slot that is larger than that is padded.
    ResizeAndCenterCrop(u32),
}

/// The slots of a batch, and how regions fill them. A batch is packed frames, one after another,
/// so planar floats make an NCHW tensor and interleaved ones an NHWC tensor.
///
/// ```
/// use cuda_filters::{Color, Fit, PixelFormat, Region, Slots};
///
/// let slots = Slots::new(PixelFormat::RGBPF16, 640, 640)
///     .with_fit(Fit::Letterbox)
///     .with_pad_color(Color::rgb(114, 114, 114));
/// let mapping = slots.mapping(&Region::new(0, [0.0, 0.0, 1920.0, 1080.0]))?;
/// assert_eq!(mapping.to_source([320.0, 140.0]), [960.0, 0.0]);
/// # Ok::<(), cuda_filters::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slots {
    pub(crate) format: PixelFormat,
    pub(crate) size: Size,
    pub(crate) convert: Convert,
    pub(crate) fit: Fit,
    /// A [place's own](crate::Place::with_picture) size and corner, which replace the fit.
    pub(crate) picture: Option<(Size, [i32; 2])>,
    pub(crate) rounding: Rounding,
    pub(crate) resampler: Resampler,
    pub(crate) fill: Fill,
    pub(crate) standardize: Option<Standardize>,
}

impl Slots {
    /// Slots that regions are stretched to, by antialiased bicubic, with black where they overhang.
    pub fn new(format: PixelFormat, width: u32, height: u32) -> Self {
        Self {
            format,
            size: Size::new(width, height),
            convert: Convert::default(),
            fit: Fit::Stretch,
            picture: None,
            rounding: Rounding::Nearest,
            resampler: Resampler::default(),
            fill: Fill::Color(Color::BLACK),
            standardize: None,
        }
    }

    /// These slots with another way to fill them.
    #[must_use]
    pub fn with_fit(self, fit: Fit) -> Self {
        Self { fit, ..self }
    }

    /// These slots with sizes and offsets rounded as another library does.
    #[must_use]
    pub fn with_rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// These slots with another resampler.
    #[must_use]
    pub fn with_resampler(self, resampler: Resampler) -> Self {
        Self { resampler, ..self }
    }

    /// These slots with all that `convert` names. A range, matrix or siting that it leaves out is
    /// the usual one for the slots' format and size, whatever the sources'. If it names primaries
    /// and a transfer, each source is converted to those from its own.
    #[must_use]
    pub fn with_convert(self, convert: Convert) -> Self {
        Self {
            format: convert.format.unwrap_or(self.format),
            convert,
            ..self
        }
    }

    /// These slots with padding of this colour, which is standardised like the picture.
    #[must_use]
    pub fn with_pad_color(self, color: Color) -> Self {
        Self {
            fill: Fill::Color(color),
            ..self
        }
    }

    /// These slots with padding that is stored as zeros, even if the picture is standardised.
    #[must_use]
    pub fn with_pad_zeros(self) -> Self {
        Self {
            fill: Fill::Zeros,
            ..self
        }
    }

    /// These slots with padding that is stored as just these sample values, one for each channel
    /// in memory order: a mask's label, for example. The format must hold integers.
    #[must_use]
    pub fn with_pad_samples(self, samples: [u16; 4]) -> Self {
        Self {
            fill: Fill::Samples(samples),
            ..self
        }
    }

    /// These slots with standardised values. The format must hold floats.
    #[must_use]
    pub fn with_standardize(self, standardize: Standardize) -> Self {
        Self {
            standardize: Some(standardize),
            ..self
        }
    }
}
