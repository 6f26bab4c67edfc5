//! What a caller asks for of one file, and the frame that it gets.

use cuda_core::PlaneShape;
use cuda_filters::{FrameDesc, PixelFormat, Rect, Region};

use crate::abi::RUN;
use crate::markers::Markers;
use crate::{Header, Refusal};

/// A file's bytes, and the part of its picture that is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub(crate) file: &'a [u8],
    edges: Option<[f32; 4]>,
}

impl<'a> Input<'a> {
    /// The whole picture.
    pub fn new(file: &'a [u8]) -> Self {
        Self { file, edges: None }
    }

    /// Only the rectangle `[left, top, right, bottom]` of the upright picture. Blocks that it does
    /// not depend on are checked, but not decoded.
    ///
    /// The edges are those of a [`Region`]. They are rounded outward and cut to the picture, and
    /// at least the nearest pixel is kept. That leaves every pixel that the region reads.
    #[must_use]
    pub fn with_crop(self, edges: [f32; 4]) -> Self {
        Self {
            edges: Some(edges),
            ..self
        }
    }

    /// This input up to its end marker. A gain map or a motion photo's video may follow that.
    pub(crate) fn without_trailer(self) -> Self {
        const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
        let scan = Markers::read(self.file).map_or(&[][..], |markers| markers.rest);
        let end = memchr::memmem::find(scan, &END_OF_IMAGE);
        let trailer_bytes = end.map_or(0, |end| scan.len() - end - END_OF_IMAGE.len());
        let file = &self.file[..self.file.len() - trailer_bytes];
        Self { file, ..self }
    }

    fn crop(&self, header: &Header) -> Rect {
        let size = header.upright_size();
        let Some([left, top, right, bottom]) = self.edges else {
            return size.into();
        };
        // These casts give 0 for a negative edge, and for one that is not a number.
        let x = (left.floor() as u32).min(size.width - 1);
        let y = (top.floor() as u32).min(size.height - 1);
        let right = (right.ceil() as u32).clamp(x + 1, size.width);
        let bottom = (bottom.ceil() as u32).clamp(y + 1, size.height);
        Rect::new(x, y, right - x, bottom - y)
    }
}

/// A picture of a [`Batch`](crate::Batch) that has a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Picture {
    header: Header,
    crop: Rect,
    desc: FrameDesc,
}

impl Picture {
    pub(crate) fn new(input: &Input<'_>, header: Header) -> Result<Self, Refusal> {
        let crop = input.crop(&header);
        let stored = header.stored(crop);
        let desc = FrameDesc::new(PixelFormat::RGB24, stored.width, stored.height)
            .map_err(|_| Refusal::TooLarge(header.size()))?;
        Ok(Self {
            header,
            crop,
            desc: desc.with_turn(header.turn()),
        })
    }

    /// The header of the whole picture.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The part of the upright picture that the frame holds.
    pub fn crop(&self) -> Rect {
        self.crop
    }

    /// The frame's description: the crop in `rgb24`, as it is stored, with the turn that sets it
    /// upright.
    pub fn desc(&self) -> &FrameDesc {
        &self.desc
    }

    /// Moves a region of the whole upright picture to where it lies in the frame.
    pub fn in_frame(&self, mut region: Region) -> Region {
        let [left, top, right, bottom] = region.edges;
        let x = self.crop.x as f32;
        let y = self.crop.y as f32;
        region.edges = [left - x, top - y, right - x, bottom - y];
        region
    }

    /// The frame's rows. The kernels write whole runs, and filters are fastest at this alignment.
    pub(crate) fn shape(&self) -> PlaneShape {
        let size = self.desc.size();
        PlaneShape {
            pitch_bytes: (3 * size.width.next_multiple_of(RUN) as usize).next_multiple_of(16),
            row_bytes: 3 * size.width as usize,
            rows: size.height as usize,
        }
    }
}
