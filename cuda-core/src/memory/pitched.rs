//! Owned device memory for one plane, with rows aligned for textures and wide loads.

use crate::{Attribute, DeviceBuffer, Error, Plane, PlaneMut, PlaneShape, Result, Stream};

/// Rows start on a cache line, or on the texture pitch alignment if that is larger.
const CACHE_LINE_BYTES: usize = 128;

/// A 2D array of bytes that a [`Texture`](crate::Texture) can sample. It orders streams, and is
/// shared and freed, as a [`DeviceBuffer`] is.
#[derive(Debug)]
pub struct PitchedBuffer {
    bytes: DeviceBuffer<u8>,
    offset_bytes: usize,
    shape: PlaneShape,
}

impl PitchedBuffer {
    /// Allocates `rows` zeroed rows of `row_bytes`, at home on `stream`. Does not wait for the GPU.
    pub fn zeroed(stream: &Stream, row_bytes: usize, rows: usize) -> Result<Self> {
        let device = stream.context().device();
        let alignment = |attribute| Ok(CACHE_LINE_BYTES.max(device.attribute(attribute)? as usize));
        let start_alignment = alignment(Attribute::TextureAlignment)?;
        let too_large = || {
            Error::InvalidArgument(format!(
                "{rows} rows of {row_bytes} bytes exceed the address space"
            ))
        };
        let pitch_bytes = row_bytes
            .checked_next_multiple_of(alignment(Attribute::TexturePitchAlignment)?)
            .ok_or_else(too_large)?;
        // An allocation need not be aligned for a texture, so there is room to move the start.
        let len = pitch_bytes
            .checked_mul(rows)
            .and_then(|len| len.checked_add(start_alignment));
        let bytes = DeviceBuffer::zeroed(stream, len.ok_or_else(too_large)?)?;
        let address = bytes.view(stream)?.address();
        let offset_bytes = (address.next_multiple_of(start_alignment as u64) - address) as usize;
        Ok(Self {
            bytes,
            offset_bytes,
            shape: PlaneShape {
                pitch_bytes,
                row_bytes,
                rows,
            },
        })
    }

    /// The size and spacing of the rows.
    pub fn shape(&self) -> PlaneShape {
        self.shape
    }

    /// The rows, for reading on `stream`: see [`DeviceBuffer::view`].
    pub fn plane<'a>(&'a self, stream: &'a Stream) -> Result<Plane<'a>> {
        self.bytes
            .view(stream)?
            .plane(self.offset_bytes, self.shape)
    }

    /// The rows, for writing on `stream`: see [`DeviceBuffer::view_mut`].
    pub fn plane_mut<'a>(&'a mut self, stream: &'a Stream) -> Result<PlaneMut<'a>> {
        self.bytes
            .view_mut(stream)?
            .plane(self.offset_bytes, self.shape)
    }
}
