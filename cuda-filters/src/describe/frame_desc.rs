//! The description of a frame: everything about it but its samples and their addresses.

use std::fmt;

use crate::{ColorTags, Error, Op, PixelFormat, Ratio, Rect, Result, Size, Turn};

/// The most bytes that a frame may take, without row padding.
pub const MAX_FRAME_BYTES: u64 = 1 << 31;

/// Whether a frame is one picture or two interlaced fields. The top field holds row 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FieldOrder {
    /// One picture.
    #[default]
    Progressive,
    /// Two fields, the top one earlier.
    TopFirst,
    /// Two fields, the bottom one earlier.
    BottomFirst,
}

impl FieldOrder {
    /// The order once the rows have moved by `rows`.
    pub(crate) fn shifted(self, rows: u32) -> Self {
        match (self, rows % 2) {
            (Self::TopFirst, 1) => Self::BottomFirst,
            (Self::BottomFirst, 1) => Self::TopFirst,
            _ => self,
        }
    }
}

/// The extent of one plane, without row padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlaneSize {
    /// The bytes in a row.
    pub row_bytes: usize,
    /// The rows.
    pub rows: usize,
}

/// A frame's format, size, crop rectangle, tags and orientation. A value is always within the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameDesc {
    format: PixelFormat,
    size: Size,
    crop: Rect,
    tags: ColorTags,
    sample_aspect: Option<Ratio>,
    field_order: FieldOrder,
    turn: Option<Turn>,
}

impl FrameDesc {
    /// An untagged, progressive frame, all of it visible. Chroma sizes round up.
    pub fn new(format: PixelFormat, width: u32, height: u32) -> Result<Self> {
        let size = Size::checked(width.into(), height.into())?;
        let desc = Self {
            format,
            size,
            crop: size.into(),
            tags: ColorTags::default(),
            sample_aspect: None,
            field_order: FieldOrder::Progressive,
            turn: None,
        };
        let bytes = desc
            .planes()
            .map(|plane| plane.row_bytes as u64 * plane.rows as u64)
            .sum();
        if bytes > MAX_FRAME_BYTES {
            return Err(Error::FrameTooLarge {
                format,
                size,
                bytes,
            });
        }
        Ok(desc)
    }

    /// This description with only `crop` visible, as when 1080 rows are coded as 1088.
    /// Nothing outside it affects a filter's output.
    /// It may differ from one frame to the next.
    pub fn with_crop(self, crop: Rect) -> Result<Self> {
        crop.check_crop_of(self.size)?;
        Ok(Self { crop, ..self })
    }

    /// This description with other colour tags.
    #[must_use]
    pub fn with_tags(self, tags: ColorTags) -> Self {
        Self { tags, ..self }
    }

    /// This description with another sample aspect ratio; `None` is unknown.
    #[must_use]
    pub fn with_sample_aspect(self, sample_aspect: Option<Ratio>) -> Self {
        Self {
            sample_aspect,
            ..self
        }
    }

    /// This description with another field order.
    #[must_use]
    pub fn with_field_order(self, field_order: FieldOrder) -> Self {
        Self {
            field_order,
            ..self
        }
    }

    /// This description for a frame that `turn` sets upright, as a phone's portrait video is stored
    /// on its side. A filter does that turn in the same pass, and its operations see the upright
    /// picture. The size, the crop rectangle and the fields are still those of the stored frame.
    ///
    /// ```
    /// use cuda_filters::{Chain, FrameDesc, PixelFormat, Size, Turn};
    ///
    /// let portrait = FrameDesc::new(PixelFormat::NV12, 1920, 1080)?.with_turn(Some(Turn::Clock));
    /// let plan = "scale=540:-2".parse::<Chain>()?.plan(&portrait)?;
    /// assert_eq!(plan.output().size(), Size::new(540, 960));
    /// assert_eq!(plan.output().turn(), None);
    /// # Ok::<(), cuda_filters::Error>(())
    /// ```
    #[must_use]
    pub fn with_turn(self, turn: Option<Turn>) -> Self {
        Self { turn, ..self }
    }

    /// The pixel format.
    pub fn format(&self) -> PixelFormat {
        self.format
    }

    /// The size of the stored frame.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The visible part of the frame: all of it, unless [`Self::with_crop`] said otherwise.
    pub fn crop(&self) -> Rect {
        self.crop
    }

    /// The colour tags.
    pub fn tags(&self) -> ColorTags {
        self.tags
    }

    /// A sample's width over its height, if known.
    pub fn sample_aspect(&self) -> Option<Ratio> {
        self.sample_aspect
    }

    /// Whether the frame is interlaced, and which field comes first.
    pub fn field_order(&self) -> FieldOrder {
        self.field_order
    }

    /// The turn that sets the frame upright, if it is not stored so.
    pub fn turn(&self) -> Option<Turn> {
        self.turn
    }

    /// What `ops` make of the visible, upright picture. Tags that they leave to their defaults are
    /// `None`; a [`Plan`](crate::Plan) fills them in.
    pub fn after(&self, ops: &[Op]) -> Result<Self> {
        let ops = self.ops_on_stored(ops);
        ops.iter()
            .try_fold(self.visible()?, |picture, op| op.describe(&picture))
    }

    /// `ops`, which are meant for the upright picture, with the turn that sets it upright.
    ///
    /// Fields and chroma siting belong to the rows as they are stored. So any tags that `ops` start
    /// by assuming, and any deinterlacing, come before the turn.
    pub(crate) fn ops_on_stored(&self, ops: &[Op]) -> Vec<Op> {
        let Some(turn) = self.turn else {
            return ops.to_vec();
        };
        let is_tag = |op: &&Op| matches!(op, Op::Assume(_) | Op::AssumeFieldOrder(_));
        let (tags, rest) = ops.split_at(ops.iter().take_while(is_tag).count());
        let deinterlace = rest.contains(&Op::Deinterlace).then_some(Op::Deinterlace);
        [tags, deinterlace.as_slice(), &[Op::Turn(turn)], rest].concat()
    }

    /// The part inside the crop rectangle as a frame of its own, as it is stored.
    pub(crate) fn visible(&self) -> Result<Self> {
        let visible = self.reshaped(self.format, self.crop.size())?;
        Ok(visible.with_field_order(self.field_order.shifted(self.crop.y)))
    }

    /// The extent of each plane.
    pub fn planes(&self) -> impl ExactSizeIterator<Item = PlaneSize> + use<> {
        let Self { format, size, .. } = *self;
        (0..format.plane_count()).map(move |plane| {
            let (group_bytes, [columns, rows]) = format.plane_group(plane);
            PlaneSize {
                row_bytes: (size.width.div_ceil(columns) * group_bytes) as usize,
                rows: size.height.div_ceil(rows) as usize,
            }
        })
    }

    /// The bytes in a frame whose rows and planes follow each other with no gap, as in a raw file.
    pub fn packed_bytes(&self) -> usize {
        self.planes()
            .map(|plane| plane.row_bytes * plane.rows)
            .sum()
    }

    /// A wholly visible, unturned frame of another format or size, with this one's tags.
    pub(crate) fn reshaped(&self, format: PixelFormat, size: Size) -> Result<Self> {
        let Self { crop, .. } = Self::new(format, size.width, size.height)?;
        Ok(Self {
            format,
            size,
            crop,
            turn: None,
            ..*self
        })
    }

    /// Refuses a tensor of `given` bytes that cannot hold `count` packed frames like this one.
    pub(crate) fn check_slots(&self, given: usize, count: usize) -> Result<()> {
        let each = self.packed_bytes();
        if given / each < count {
            return Err(Error::TensorTooSmall {
                given,
                boxes: count,
                each,
            });
        }
        Ok(())
    }

    /// Refuses a frame whose memory is not laid out as `planned` says.
    pub(crate) fn check_against(&self, planned: &Self, role: &'static str) -> Result<()> {
        if self.size == planned.size && self.format == planned.format {
            return Ok(());
        }
        Err(Error::WrongFrame {
            role,
            format: self.format,
            size: self.size,
            planned: planned.format,
            planned_size: planned.size,
        })
    }
}

impl fmt::Display for FrameDesc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.size, self.format)
    }
}
