//! A frame that owns its memory.

use std::fmt;

use super::borrowed::check_packed;
use crate::{Error, FrameDesc, HostFrameMut, HostFrameRef, Rect, Result};

/// A frame whose rows and planes follow each other with no gap, as in a raw file.
/// Threads may share it.
#[derive(Clone, PartialEq, Eq)]
pub struct HostFrame {
    desc: FrameDesc,
    bytes: Vec<u8>,
}

impl HostFrame {
    /// A frame of zero bytes. It is an error, not an abort, if the memory cannot be had.
    pub fn new(desc: &FrameDesc) -> Result<Self> {
        let bytes = zeroed_bytes(desc.packed_bytes())?;
        Ok(Self { desc: *desc, bytes })
    }

    /// Takes over `bytes`, which must be [`FrameDesc::packed_bytes`] long.
    pub fn from_packed(desc: &FrameDesc, bytes: Vec<u8>) -> Result<Self> {
        check_packed(desc, &bytes)?;
        Ok(Self { desc: *desc, bytes })
    }

    /// The frame's description.
    pub fn desc(&self) -> &FrameDesc {
        &self.desc
    }

    /// Makes `crop` the visible part of the frame.
    pub fn set_crop(&mut self, crop: Rect) -> Result<()> {
        self.desc = self.desc.with_crop(crop)?;
        Ok(())
    }

    /// All the planes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// All the planes, to write.
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Gives up the frame for its memory.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The frame as a filter's source.
    pub fn view(&self) -> HostFrameRef<'_> {
        HostFrameRef::split(&self.desc, &self.bytes)
    }

    /// The frame as a filter's output.
    pub fn view_mut(&mut self) -> HostFrameMut<'_> {
        HostFrameMut::split(&self.desc, &mut self.bytes)
    }
}

pub(crate) fn zeroed_bytes(length: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(length).map_err(|()| Error::HostMemory(length))
}

impl fmt::Debug for HostFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut frame = f.debug_struct("HostFrame");
        frame.field("desc", &self.desc).finish_non_exhaustive()
    }
}
