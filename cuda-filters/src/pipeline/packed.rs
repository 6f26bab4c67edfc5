//! The memory of a frame in flight: packed bytes on the host, and on a GPU a device frame beside them.

use cuda_core::{Event, HostRows, PinnedBuffer, Stream};

use crate::gpu::packed_planes;
use crate::host::zeroed_bytes;
use crate::{
    Converter, DeviceFrame, DeviceFrameRef, Error, FrameDesc, FrameRef, HostFrameMut, HostFrameRef,
    Result,
};

/// A frame that is used again and again. Its host memory only ever grows.
#[derive(Debug)]
pub(super) struct PackedFrame {
    desc: FrameDesc,
    memory: Memory,
}

#[derive(Debug)]
enum Memory {
    Host(Vec<u8>),
    Gpu(Mirrored),
}

/// A frame on both sides of the bus.
#[derive(Debug)]
struct Mirrored {
    pinned: PinnedBuffer<u8>,
    device: DeviceFrame,
    /// The stream that writes the device frame, and makes the copies.
    stream: Stream,
    /// Follows the latest upload.
    uploaded: Event,
}

impl PackedFrame {
    /// With a stream, the host memory is pinned.
    pub fn new(desc: &FrameDesc, stream: Option<Stream>) -> Result<Self> {
        let memory = match stream {
            None => Memory::Host(zeroed_bytes(desc.packed_bytes())?),
            Some(stream) => Memory::Gpu(Mirrored {
                device: DeviceFrame::new(&stream, desc)?,
                pinned: PinnedBuffer::zeroed(stream.context(), desc.packed_bytes())?,
                uploaded: Event::new(stream.context())?,
                stream,
            }),
        };
        Ok(Self {
            desc: *desc,
            memory,
        })
    }

    /// Makes it a frame like `desc`, whose samples are yet to be written.
    pub fn reshape(&mut self, desc: &FrameDesc) -> Result<()> {
        let length = desc.packed_bytes();
        match &mut self.memory {
            _ if self.desc == *desc => {}
            Memory::Host(bytes) if bytes.len() < length => *bytes = zeroed_bytes(length)?,
            Memory::Host(_) => {}
            Memory::Gpu(Mirrored {
                pinned,
                device,
                stream,
                ..
            }) => {
                if pinned.len() < length {
                    *pinned = PinnedBuffer::zeroed(stream.context(), length)?;
                }
                *device = DeviceFrame::new(stream, desc)?;
            }
        }
        self.desc = *desc;
        Ok(())
    }

    /// The host's bytes. Blocks until any download is done.
    pub fn bytes(&self) -> Result<&[u8]> {
        let bytes = match &self.memory {
            Memory::Host(bytes) => bytes,
            Memory::Gpu(mirrored) => mirrored.pinned.as_slice()?,
        };
        Ok(&bytes[..self.desc.packed_bytes()])
    }

    /// The host's bytes, for writing. Blocks until any upload is done.
    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        let bytes = match &mut self.memory {
            Memory::Host(bytes) => bytes,
            Memory::Gpu(mirrored) => mirrored.pinned.as_mut_slice()?,
        };
        Ok(&mut bytes[..self.desc.packed_bytes()])
    }

    /// Makes the host's bytes a copy of `source`. Blocks.
    pub fn copy_from(&mut self, source: FrameRef<'_>) -> Result<()> {
        let desc = source.desc();
        self.reshape(desc)?;
        let bytes = self.bytes_mut()?;
        let source = match source {
            FrameRef::Host(source) => source,
            FrameRef::Device(source) => {
                return source.download(HostFrameMut::from_packed(desc, bytes)?);
            }
        };
        for ((plane, size), place) in source.planes().zip(desc.planes()).zip(packed_rows(desc)) {
            let rows = bytes[place.offset_bytes..].chunks_exact_mut(size.row_bytes);
            for (index, row) in rows.take(size.rows).enumerate() {
                row.copy_from_slice(&plane.bytes[index * plane.pitch_bytes..][..size.row_bytes]);
            }
        }
        Ok(())
    }

    /// Queues a copy of the host's bytes to the GPU, if there is one.
    pub fn upload(&mut self) -> Result<()> {
        let Memory::Gpu(Mirrored {
            pinned,
            device,
            stream,
            uploaded,
        }) = &mut self.memory
        else {
            return Ok(());
        };
        for (plane, rows) in device
            .view_mut(stream)?
            .into_planes()
            .zip(packed_rows(&self.desc))
        {
            stream.upload_plane_async(pinned, rows, plane)?;
        }
        Ok(stream.record(uploaded)?)
    }

    /// Lends `work` this frame: on the host, or once it is uploaded, on the `reader`'s stream. Each
    /// stream waits only for the other's work on this one frame. `has_read` is the caller's own event.
    pub fn read<T>(
        &self,
        reader: Option<(&Stream, &Event)>,
        work: impl FnOnce(FrameRef<'_>) -> Result<T>,
    ) -> Result<T> {
        let (Memory::Gpu(mirrored), Some((reader, has_read))) = (&self.memory, reader) else {
            return work(HostFrameRef::from_packed(&self.desc, self.bytes()?)?.into());
        };
        let planes = mirrored.device.view(&mirrored.stream)?.planes();
        let planes = Vec::from_iter(planes.map(|plane| (plane.address(), plane.pitch_bytes())));
        reader.wait_for(&mirrored.uploaded)?;
        // SAFETY: the planes are the device frame's, and the reader now follows their upload. They are
        // written and freed only on the frame's own stream, which follows the reader from below on.
        let view = unsafe { DeviceFrameRef::from_raw(reader, &self.desc, &planes) }?;
        let outcome = work(view.into());
        let ordered = (reader.record(has_read)).and_then(|()| mirrored.stream.wait_for(has_read));
        if ordered.is_err() {
            reader.synchronize()?;
        }
        ordered?;
        outcome
    }

    /// Makes this frame what `converter` makes of `source`. On a GPU that is only queued.
    pub fn filter_from(&mut self, converter: &Converter, source: FrameRef<'_>) -> Result<()> {
        self.reshape(&converter.output_desc(source.desc())?)?;
        let desc = self.desc;
        match (&mut self.memory, source) {
            (Memory::Gpu(Mirrored { device, stream, .. }), _) => {
                converter.run(source, device.view_mut(stream)?)
            }
            (Memory::Host(_), FrameRef::Host(source)) => {
                converter.run_on_cpu(source, HostFrameMut::from_packed(&desc, self.bytes_mut()?)?)
            }
            (Memory::Host(_), FrameRef::Device(_)) => Err(Error::MixedMemory),
        }
    }

    /// Queues a copy of the device frame to the host's bytes, if there is a GPU.
    pub fn download(&mut self) -> Result<()> {
        if let Memory::Gpu(Mirrored {
            pinned,
            device,
            stream,
            ..
        }) = &mut self.memory
        {
            for (plane, rows) in device.view(stream)?.planes().zip(packed_rows(&self.desc)) {
                stream.download_plane_async(plane, pinned, rows)?;
            }
        }
        Ok(())
    }
}

/// Where each plane of a packed frame lies.
fn packed_rows(desc: &FrameDesc) -> impl Iterator<Item = HostRows> + use<> {
    packed_planes(desc).map(|(offset_bytes, shape)| HostRows {
        offset_bytes,
        pitch_bytes: shape.pitch_bytes,
    })
}
