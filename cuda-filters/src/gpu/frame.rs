//! A frame that owns its device memory, and copies between any device frame and the host.

use cuda_core::{HostRows, PinnedBuffer, PitchedBuffer, Stream};

use super::view::packed_planes;
use crate::{
    DeviceFrameMut, DeviceFrameRef, Error, FrameDesc, HostFrameMut, HostFrameRef, Rect, Result,
};

/// A frame in device memory, with rows aligned for the fastest kernels and for textures.
///
/// It may be used on any stream of its context: work on it is ordered as for a
/// [`DeviceBuffer`](cuda_core::DeviceBuffer). Threads may share it.
#[derive(Debug)]
pub struct DeviceFrame {
    desc: FrameDesc,
    planes: Vec<PitchedBuffer>,
}

impl DeviceFrame {
    /// A frame of zero bytes, at home on `stream`. Does not wait for the GPU.
    pub fn new(stream: &Stream, desc: &FrameDesc) -> Result<Self> {
        let planes = desc
            .planes()
            .map(|size| PitchedBuffer::zeroed(stream, size.row_bytes, size.rows));
        Ok(Self {
            desc: *desc,
            planes: planes.collect::<cuda_core::Result<_>>()?,
        })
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

    /// The frame, for reading on `stream`.
    pub fn view<'a>(&'a self, stream: &'a Stream) -> Result<DeviceFrameRef<'a>> {
        DeviceFrameRef::try_from_planes(
            &self.desc,
            self.planes.iter().map(|plane| plane.plane(stream)),
        )
    }

    /// The frame, for writing on `stream`.
    pub fn view_mut<'a>(&'a mut self, stream: &'a Stream) -> Result<DeviceFrameMut<'a>> {
        DeviceFrameMut::try_from_planes(
            &self.desc,
            self.planes.iter_mut().map(|plane| plane.plane_mut(stream)),
        )
    }

    /// Copies a host frame of the same format and size into this one. Blocks.
    pub fn upload(&mut self, stream: &Stream, source: HostFrameRef<'_>) -> Result<()> {
        self.view_mut(stream)?.upload(source)
    }

    /// Copies this frame into a host frame of the same format and size. Blocks.
    pub fn download(&self, stream: &Stream, target: HostFrameMut<'_>) -> Result<()> {
        self.view(stream)?.download(target)
    }

    /// Queues a copy of the packed frame that fills `source` into this one. Does not block.
    pub fn upload_async(&mut self, stream: &Stream, source: &mut PinnedBuffer<u8>) -> Result<()> {
        self.view_mut(stream)?.upload_async(source)
    }

    /// Queues a copy of this frame, packed, that fills `target`. Does not block.
    pub fn download_async(&self, stream: &Stream, target: &mut PinnedBuffer<u8>) -> Result<()> {
        self.view(stream)?.download_async(target)
    }
}

impl DeviceFrameRef<'_> {
    /// Copies the frame into a host frame of the same format and size. Blocks.
    pub fn download(self, mut target: HostFrameMut<'_>) -> Result<()> {
        target.desc().check_against(self.desc(), "target")?;
        for (plane, host) in self.planes().zip(target.planes_mut()) {
            let rows = HostRows {
                offset_bytes: 0,
                pitch_bytes: host.pitch_bytes,
            };
            plane.stream().download_plane(plane, host.bytes, rows)?;
        }
        Ok(())
    }

    /// Queues a copy of the frame, packed, that fills `target`. Does not block.
    pub fn download_async(self, target: &mut PinnedBuffer<u8>) -> Result<()> {
        for (plane, rows) in self.planes().zip(packed_rows(self.desc(), target)?) {
            plane.stream().download_plane_async(plane, target, rows)?;
        }
        Ok(())
    }
}

impl DeviceFrameMut<'_> {
    /// Copies a host frame of the same format and size into the frame. Blocks.
    pub fn upload(self, source: HostFrameRef<'_>) -> Result<()> {
        source.desc().check_against(self.desc(), "source")?;
        for (plane, host) in self.into_planes().zip(source.planes()) {
            let rows = HostRows {
                offset_bytes: 0,
                pitch_bytes: host.pitch_bytes,
            };
            plane.stream().upload_plane(host.bytes, rows, plane)?;
        }
        Ok(())
    }

    /// Queues a copy of the packed frame that fills `source` into the frame. Does not block.
    pub fn upload_async(self, source: &mut PinnedBuffer<u8>) -> Result<()> {
        for (rows, plane) in packed_rows(self.desc(), source)?.zip(self.into_planes()) {
            plane.stream().upload_plane_async(source, rows, plane)?;
        }
        Ok(())
    }
}

/// Where each plane lies in `buffer`, which must hold exactly one packed frame.
fn packed_rows(
    desc: &FrameDesc,
    buffer: &PinnedBuffer<u8>,
) -> Result<impl Iterator<Item = HostRows> + use<>> {
    if buffer.len() != desc.packed_bytes() {
        return Err(Error::PackedLength {
            given: buffer.len(),
            needed: desc.packed_bytes(),
        });
    }
    Ok(packed_planes(desc).map(|(offset_bytes, shape)| HostRows {
        offset_bytes,
        pitch_bytes: shape.pitch_bytes,
    }))
}
