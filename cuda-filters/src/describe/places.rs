//! Where regions of different sizes lie in one output.

use std::ops::Range;

use super::MAX_SCALED;
use crate::{Error, FrameDesc, MAX_PLANES, Patches, PixelFormat, Rect, Result, Size};

/// The pixels of an output that one region fills: a packed frame, or a rectangle of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// From the start of the output to the start of the frame.
    pub offset_bytes: usize,
    /// The frame's size.
    pub frame: Size,
    /// The part of the frame that the region fills, as it would a slot of that size.
    pub rect: Rect,
    /// The size and the corner that [`Self::with_picture`] gave.
    pub picture: Option<(Size, [i32; 2])>,
    /// The frame of each patch that [`Self::with_time`] gave.
    pub time: Option<u32>,
}

impl Place {
    /// All of a frame of this size, at the start of the output.
    pub const fn new(frame: Size) -> Self {
        Self {
            offset_bytes: 0,
            frame,
            rect: Rect::new(0, 0, frame.width, frame.height),
            picture: None,
            time: None,
        }
    }

    /// This place in a frame that starts `offset_bytes` into the output.
    #[must_use]
    pub const fn at(self, offset_bytes: usize) -> Self {
        Self {
            offset_bytes,
            ..self
        }
    }

    /// Only this rectangle of the frame. In a format with subsampled chroma, each of its edges must
    /// lie between two chroma samples or on the frame's edge.
    #[must_use]
    pub const fn with_rect(self, rect: Rect) -> Self {
        Self { rect, ..self }
    }

    /// The region is scaled to just `size`, whatever the slots' fit, and its top left corner lies at
    /// `corner` of the rectangle. What overhangs the rectangle is cut off, and the rest is padding.
    /// Each number is at most 2¹⁸, either way.
    #[must_use]
    pub const fn with_picture(self, size: Size, corner: [i32; 2]) -> Self {
        Self {
            picture: Some((size, corner)),
            ..self
        }
    }

    /// Only this frame of each of the [patches](Places::in_patches), counted from 0. Places of
    /// different times may share an offset. In one list, every place has a time or none has.
    #[must_use]
    pub const fn with_time(self, time: u32) -> Self {
        Self {
            time: Some(time),
            ..self
        }
    }

    /// The byte of a row, and the row, at which the rectangle starts in each plane.
    pub(crate) fn plane_corners(&self, format: PixelFormat) -> [[usize; 2]; MAX_PLANES] {
        let mut corners = [[0; 2]; MAX_PLANES];
        for (plane, corner) in corners[..format.plane_count()].iter_mut().enumerate() {
            let (group_bytes, [columns, rows]) = format.plane_group(plane);
            let byte = self.rect.x / columns * group_bytes;
            *corner = [byte as usize, (self.rect.y / rows) as usize];
        }
        corners
    }

    /// The description of the whole frame, with no tags.
    pub(crate) fn frame_desc(&self, format: PixelFormat) -> Result<FrameDesc> {
        FrameDesc::new(format, self.frame.width, self.frame.height)
    }

    /// Whether no edge of the rectangle, which is inside the frame, cuts through a chroma sample.
    pub(crate) fn is_on_chroma_grid(&self, format: PixelFormat) -> bool {
        (0..2).all(|d| {
            let step = format.subsampling()[d];
            let first = self.rect.corner()[d];
            let end = first + self.rect.size().sides()[d];
            first.is_multiple_of(step) && (end.is_multiple_of(step) || end == self.frame.sides()[d])
        })
    }

    /// The bytes of the output that the frame takes. It is an error if the place is not valid.
    fn frame_bytes(
        &self,
        index: usize,
        format: PixelFormat,
        patches: Option<Patches>,
    ) -> Result<Range<usize>> {
        let mut length = self.frame_desc(format)?.packed_bytes();
        self.check_picture()?;
        self.check_patches(index, patches)?;
        if let Some(patches) = patches {
            length = patches.bytes_for(length)?;
        }
        if !(self.rect.is_inside(self.frame) && self.is_on_chroma_grid(format)) {
            return Err(Error::PlaceRect {
                index,
                rect: self.rect,
                frame: self.frame,
                format,
            });
        }
        // No output is as long as the largest offset, so a run refuses a frame that ends there.
        Ok(self.offset_bytes..self.offset_bytes.saturating_add(length))
    }

    pub(crate) fn check_picture(&self) -> Result<()> {
        let Some((size, corner)) = self.picture else {
            return Ok(());
        };
        for (side, edge) in size.sides().into_iter().zip(corner) {
            if !(1..=MAX_SCALED).contains(&side) {
                return Err(Error::OutOfRange {
                    name: "a side of a scaled picture",
                    value: side.into(),
                    allowed: "from 1 to 262144",
                });
            }
            if edge.unsigned_abs() > MAX_SCALED {
                return Err(Error::OutOfRange {
                    name: "the corner of a scaled picture",
                    value: edge.into(),
                    allowed: "from -262144 to 262144",
                });
            }
        }
        Ok(())
    }

    fn check_patches(&self, index: usize, patches: Option<Patches>) -> Result<()> {
        let frames = patches.map_or(0, |patches| patches.frames);
        if self.time.is_some_and(|time| time >= frames) {
            return Err(Error::PlaceTime { index, frames });
        }
        match patches {
            Some(patches) if self.rect != self.frame.into() || !patches.divides(self.frame) => {
                Err(Error::PlaceOffPatches {
                    index,
                    frame: self.frame,
                    patch: patches.size,
                    merge: patches.merge,
                })
            }
            _ => Ok(()),
        }
    }
}

/// A place for each region of a list, checked so that no two overlap. Making one allocates, and
/// running with it does not. Threads may share it.
///
/// ```
/// use cuda_filters::{PixelFormat, Place, Places, Rect, Size};
///
/// let sizes = [Size::new(448, 336), Size::new(28, 56)];
/// let ragged = Places::packed(PixelFormat::RGBPF32, sizes)?;
/// assert_eq!(ragged.as_slice()[1].offset_bytes, 3 * 336 * 448 * 4);
///
/// let screen = Place::new(Size::new(1920, 1080));
/// let halves = [0, 960].map(|x| screen.with_rect(Rect::new(x, 0, 960, 1080)));
/// let mosaic = Places::new(PixelFormat::NV12, halves)?;
/// assert_eq!(mosaic.output_bytes(), 1920 * 1080 * 3 / 2);
/// # Ok::<(), cuda_filters::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Places {
    format: PixelFormat,
    patches: Option<Patches>,
    places: Vec<Place>,
    /// The indices of the places, by their frames' offsets and then from the top down.
    in_memory_order: Vec<usize>,
    output_bytes: usize,
}

impl Places {
    /// Checks places in frames of `format`. Places with one offset and one size of frame share that
    /// frame. It is an error if two of its rectangles overlap, or if any other frames do.
    pub fn new(format: PixelFormat, places: impl IntoIterator<Item = Place>) -> Result<Self> {
        Self::checked(format, None, Vec::from_iter(places))
    }

    /// Checks places whose frames are stored as `patches`, in a format of RGB or gray. Each place is
    /// all of its frame, which is a whole number of blocks.
    pub fn in_patches(
        format: PixelFormat,
        patches: Patches,
        places: impl IntoIterator<Item = Place>,
    ) -> Result<Self> {
        patches.check(format)?;
        let places = Vec::from_iter(places);
        let is_unlike_first = |place: &Place| place.time.is_some() != places[0].time.is_some();
        if let Some(index) = places.iter().position(is_unlike_first) {
            return Err(Error::PlaceTime {
                index,
                frames: patches.frames,
            });
        }
        Self::checked(format, Some(patches), places)
    }

    fn checked(format: PixelFormat, patches: Option<Patches>, places: Vec<Place>) -> Result<Self> {
        let frame_bytes =
            |(index, place): (usize, &Place)| place.frame_bytes(index, format, patches);
        let bytes = places.iter().enumerate().map(frame_bytes);
        let bytes = bytes.collect::<Result<Vec<_>>>()?;
        let mut in_memory_order = Vec::from_iter(0..places.len());
        in_memory_order.sort_by_key(|&index| (places[index].offset_bytes, places[index].rect.y));
        let checked = Self {
            format,
            patches,
            places,
            in_memory_order,
            output_bytes: bytes.iter().map(|bytes| bytes.end).max().unwrap_or(0),
        };
        let mut previous: Option<usize> = None;
        for indices in checked.frames() {
            if let Some(other) =
                previous.filter(|&other| bytes[other].end > bytes[indices[0]].start)
            {
                return Err(overlap(other, indices[0]));
            }
            checked.check_rects(indices)?;
            previous = Some(indices[0]);
        }
        Ok(checked)
    }

    /// Packed frames of these sizes, one after another with no gaps.
    pub fn packed(format: PixelFormat, sizes: impl IntoIterator<Item = Size>) -> Result<Self> {
        let mut places = Vec::new();
        let mut offset_bytes = 0;
        for (index, size) in sizes.into_iter().enumerate() {
            let place = Place::new(size).at(offset_bytes);
            offset_bytes = place.frame_bytes(index, format, None)?.end;
            places.push(place);
        }
        Self::new(format, places)
    }

    /// The format of the frames.
    pub fn format(&self) -> PixelFormat {
        self.format
    }

    /// How the frames are cut into patches, if they are.
    pub fn patches(&self) -> Option<Patches> {
        self.patches
    }

    /// The places, in the order of their regions.
    pub fn as_slice(&self) -> &[Place] {
        &self.places
    }

    /// The least length of an output: up to the end of the last frame.
    pub fn output_bytes(&self) -> usize {
        self.output_bytes
    }

    /// The indices of each frame's places. The frames are in the order of their offsets.
    pub(crate) fn frames(&self) -> impl Iterator<Item = &[usize]> {
        let frame = |index: usize| (self.places[index].offset_bytes, self.places[index].frame);
        self.in_memory_order
            .chunk_by(move |&one, &next| frame(one) == frame(next))
    }

    /// Refuses rectangles of one frame that overlap. `indices` run from the top down.
    fn check_rects(&self, indices: &[usize]) -> Result<()> {
        for (position, &index) in indices.iter().enumerate() {
            let rect = self.places[index].rect;
            let shares_rows = |other: &&usize| self.places[**other].rect.y < rect.y + rect.height;
            let collides = |other: &&usize| {
                let other = &self.places[**other];
                other.rect.overlaps(rect) && other.time == self.places[index].time
            };
            let later = indices[position + 1..].iter();
            if let Some(&other) = later.take_while(shares_rows).find(collides) {
                return Err(overlap(index, other));
            }
        }
        Ok(())
    }
}

fn overlap(one: usize, other: usize) -> Error {
    Error::PlacesOverlap {
        first: one.min(other),
        second: one.max(other),
    }
}
