//! Takes host frames to device memory through pinned buffers. Both kinds of memory are bounded,
//! and are reused from call to call.
//!
//! The buffers order their own use with events: a pinned one is refilled only after its last copy,
//! and the device one is rewritten only after the kernels that read it, on whatever stream.

use std::collections::VecDeque;

use cuda_core::{DeviceBuffer, DeviceMut, HostRows, PinnedBuffer, PlaneShape, Stream};

use super::kernel::abi::pixels::{CHUNK, Frame};
use crate::{FrameDesc, HostFrameRef, Result};

/// The size of a pinned buffer, and the most that there are. The host fills one while the GPU
/// copies the others.
const PINNED_BYTES: usize = 4 << 20;
const PINNED_BUFFERS: usize = 8;

/// The memory for one call at a time.
#[derive(Default)]
pub(crate) struct Staging {
    /// The buffer that was copied from longest ago is first.
    pinned: VecDeque<PinnedBuffer<u8>>,
    device: Option<DeviceBuffer<u8>>,
}

impl Staging {
    /// The most device memory that is kept. A call uploads that much at a time, or one frame.
    pub const DEVICE_BYTES: usize = 64 << 20;

    /// The device memory that a frame takes. Each frame starts at an aligned address.
    pub fn bytes_for(desc: &FrameDesc) -> usize {
        desc.packed_bytes().next_multiple_of(CHUNK as usize)
    }

    /// Queues copies of `frames` on `stream`, and then calls `read` with their addresses. They stay
    /// valid for the work that `read` queues on `stream`. New device memory is at home on `home`.
    ///
    /// The frames have been read when this returns. It waits if all the pinned buffers are in use.
    pub fn upload(
        &mut self,
        home: &Stream,
        stream: &Stream,
        frames: &[HostFrameRef<'_>],
        read: impl FnOnce(&[Frame]) -> Result<()>,
    ) -> Result<()> {
        if frames.is_empty() {
            return read(&[]);
        }
        let bytes: usize = frames
            .iter()
            .map(|frame| Self::bytes_for(frame.desc()))
            .sum();
        let mut device = match self.device.take().filter(|device| device.len() >= bytes) {
            Some(device) => device,
            None => {
                let roomy = bytes.next_power_of_two().min(Self::DEVICE_BYTES);
                DeviceBuffer::zeroed(home, roomy.max(bytes))?
            }
        };
        let mut writer = Writer {
            pinned: &mut self.pinned,
            target: device.view_mut_away(stream)?,
            sent_bytes: 0,
            filled_bytes: 0,
        };
        let addresses = frames.iter().map(|frame| writer.write_frame(frame));
        let addresses = addresses.collect::<Result<Vec<_>>>()?;
        writer.send()?;
        read(&addresses)?;
        self.device = Some(device).filter(|device| device.len() <= Self::DEVICE_BYTES);
        Ok(())
    }
}

/// Appends bytes to device memory, through the last of the pinned buffers.
struct Writer<'a> {
    pinned: &'a mut VecDeque<PinnedBuffer<u8>>,
    target: DeviceMut<'a, u8>,
    /// The bytes whose copies are queued, and those that wait in the last pinned buffer.
    sent_bytes: usize,
    filled_bytes: usize,
}

impl Writer<'_> {
    /// Appends a frame without its row padding, and returns its addresses.
    fn write_frame(&mut self, frame: &HostFrameRef<'_>) -> Result<Frame> {
        let desc = frame.desc();
        let address = self.target.address() + (self.sent_bytes + self.filled_bytes) as u64;
        for (plane, size) in frame.planes().zip(desc.planes()) {
            if plane.pitch_bytes == size.row_bytes {
                self.write(plane.bytes)?;
                continue;
            }
            for row in plane.bytes.chunks(plane.pitch_bytes) {
                self.write(&row[..size.row_bytes])?;
            }
        }
        self.write(&[0; CHUNK as usize][..Staging::bytes_for(desc) - desc.packed_bytes()])?;
        Ok(Frame::packed(desc, address))
    }

    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.filled_bytes == 0 {
                self.take_next_buffer()?;
            }
            let last = self.pinned.len() - 1;
            let room = &mut self.pinned[last].as_mut_slice()?[self.filled_bytes..];
            let (now, later) = bytes.split_at(bytes.len().min(room.len()));
            room[..now.len()].copy_from_slice(now);
            self.filled_bytes += now.len();
            bytes = later;
            if self.filled_bytes == PINNED_BYTES {
                self.send()?;
            }
        }
        Ok(())
    }

    /// Makes the oldest buffer the last. A new one is added instead, if the oldest is still being
    /// copied and there are not yet too many.
    fn take_next_buffer(&mut self) -> Result<()> {
        let oldest = self.pinned.front();
        let is_oldest_free = oldest.map_or(Ok(false), PinnedBuffer::is_ready)?;
        if is_oldest_free || self.pinned.len() == PINNED_BUFFERS {
            self.pinned.rotate_left(1);
        } else {
            let context = self.target.stream().context();
            self.pinned
                .push_back(PinnedBuffer::zeroed(context, PINNED_BYTES)?);
        }
        Ok(())
    }

    /// Queues the copy of the bytes that wait in the last buffer.
    fn send(&mut self) -> Result<()> {
        let bytes = std::mem::take(&mut self.filled_bytes);
        let Some(buffer) = self.pinned.back_mut().filter(|_| bytes > 0) else {
            return Ok(());
        };
        let stream = self.target.stream();
        let shape = PlaneShape::packed(bytes, 1);
        let target = self.target.reborrow().plane(self.sent_bytes, shape)?;
        let rows = HostRows {
            offset_bytes: 0,
            pitch_bytes: bytes,
        };
        self.sent_bytes += bytes;
        Ok(stream.upload_plane_async(buffer, rows, target)?)
    }
}
