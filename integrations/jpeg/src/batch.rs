//! The memory of one batch in flight, and its results.

use cuda_core::{DeviceBuffer, HostRows, PinnedBuffer, PlaneShape, Pod, Stream};
use cuda_filters::DeviceFrameRef;

use crate::abi::Report;
use crate::layout::{Addresses, Layout};
use crate::plan::{Place, Plan};
use crate::{Error, Picture, Refusal, Result};

/// The frames of one call to [`Decoder::decode`](crate::Decoder::decode), and the memory that
/// decoding them takes. Threads may share it.
///
/// Keep one for each batch in flight, and use it again, always in one context. Each of its buffers
/// grows to at most a quarter more than any batch so far has needed, and is freed when it is dropped.
/// It keeps the stream of its last call alive. Dropping it blocks until its copies are done.
#[derive(Debug, Default)]
pub struct Batch {
    pictures: Vec<Result<(Picture, Place), Refusal>>,
    /// Its elements are words only for the sake of their alignment.
    staging: Option<PinnedBuffer<u64>>,
    reports: Option<PinnedBuffer<Report>>,
    upload: Option<DeviceBuffer<u8>>,
    scratch: Option<DeviceBuffer<u8>>,
    frames: Option<DeviceBuffer<u8>>,
}

impl Batch {
    /// An empty batch, with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// For each input: its picture, or why its headers or markers were refused. Does not block, so
    /// it does not tell of damage that only the kernels find.
    pub fn pictures(&self) -> impl ExactSizeIterator<Item = Result<Picture, Refusal>> {
        let entries = self.pictures.iter();
        entries.map(|entry| entry.map(|(picture, _)| picture))
    }

    /// The frame of input `index`, for work on any stream of the context. That work follows the
    /// decoding. Does not block.
    ///
    /// The frame is black if [`Self::outcomes`] will refuse its picture.
    pub fn frame<'a>(&'a self, stream: &'a Stream, index: usize) -> Result<DeviceFrameRef<'a>> {
        let count = self.pictures.len();
        match (self.pictures.get(index), &self.frames) {
            (Some(Ok((picture, place))), Some(frames)) => {
                let plane = frames.view(stream)?.plane(place.frame_at, place.shape)?;
                Ok(DeviceFrameRef::from_planes(picture.desc(), [plane])?)
            }
            (Some(&Err(refusal)), _) => Err(Error::Refused { index, refusal }),
            _ => Err(Error::NoSuchPicture { index, count }),
        }
    }

    /// Whether the decoding is done, so that [`Self::outcomes`] will not block.
    pub fn is_done(&self) -> Result<bool> {
        let reports = self.reports.as_ref();
        Ok(reports.map_or(Ok(true), PinnedBuffer::is_ready)?)
    }

    /// For each input: whether its frame holds its pixels, or why not. Blocks until the decoding is
    /// done, but not for work that was queued after it.
    pub fn outcomes(&self) -> Result<Vec<Result<(), Refusal>>> {
        let reports = match &self.reports {
            Some(reports) => reports.as_slice()?,
            None => &[],
        };
        let entries = self.pictures.iter();
        Ok(entries
            .map(|entry| entry.and_then(|(_, place)| reports[place.report].outcome()))
            .collect())
    }

    /// The device memory that it holds.
    pub fn device_bytes(&self) -> usize {
        let buffers = [&self.upload, &self.scratch, &self.frames];
        buffers.into_iter().flatten().map(DeviceBuffer::len).sum()
    }

    /// The pinned host memory that it holds.
    pub fn pinned_bytes(&self) -> usize {
        let words = self.staging.as_ref().map_or(0, PinnedBuffer::len);
        let reports = self.reports.as_ref().map_or(0, PinnedBuffer::len);
        words * size_of::<u64>() + reports * size_of::<Report>()
    }

    pub(crate) fn set_pictures(&mut self, pictures: Vec<Result<(Picture, Place), Refusal>>) {
        self.pictures = pictures;
    }

    /// Makes room for `plan`, and writes its upload to pinned memory.
    pub(crate) fn stage(&mut self, stream: &Stream, plan: &mut Plan<'_>) -> Result<Staged<'_>> {
        let layout = plan.layout();
        let words = layout.upload_bytes.div_ceil(size_of::<u64>());
        let report_count = layout.reports.bytes.len() / size_of::<Report>();
        let staged = Staged {
            staging: pinned_room(&mut self.staging, stream, words)?,
            reports: pinned_room(&mut self.reports, stream, report_count)?,
            upload: device_room(&mut self.upload, stream, layout.upload_bytes)?,
            scratch: device_room(&mut self.scratch, stream, layout.scratch_bytes)?,
            frames: device_room(&mut self.frames, stream, layout.frame_bytes)?,
            layout,
        };
        plan.write(bytemuck::cast_slice_mut(staged.staging.as_mut_slice()?));
        Ok(staged)
    }
}

/// A batch's buffers, each large enough for `layout`.
pub struct Staged<'a> {
    pub layout: Layout,
    staging: &'a mut PinnedBuffer<u64>,
    reports: &'a mut PinnedBuffer<Report>,
    upload: &'a mut DeviceBuffer<u8>,
    scratch: &'a mut DeviceBuffer<u8>,
    frames: &'a mut DeviceBuffer<u8>,
}

impl Staged<'_> {
    /// Queues the upload, and binds all three device buffers to `stream` for writing.
    pub fn upload(&mut self, stream: &Stream) -> Result<Addresses> {
        let upload = self.upload.view_mut(stream)?;
        let addresses = Addresses {
            upload: upload.address(),
            scratch: self.scratch.view_mut(stream)?.address(),
            frames: self.frames.view_mut(stream)?.address(),
        };
        let (shape, rows) = one_row(self.layout.upload_bytes);
        stream.upload_plane_async(self.staging, rows, upload.plane(0, shape)?)?;
        Ok(addresses)
    }

    pub fn download_reports(&mut self, stream: &Stream) -> Result<()> {
        let bytes = &self.layout.reports.bytes;
        let (shape, rows) = one_row(bytes.len());
        let source = self.scratch.view(stream)?.plane(bytes.start, shape)?;
        Ok(stream.download_plane_async(source, self.reports, rows)?)
    }
}

/// The two sides of a copy that uses only the first `bytes` of a pinned buffer.
fn one_row(bytes: usize) -> (PlaneShape, HostRows) {
    let rows = HostRows {
        offset_bytes: 0,
        pitch_bytes: bytes,
    };
    (PlaneShape::packed(bytes, 1), rows)
}

/// Leaves room to spare, so that batches of about one size soon stop allocating.
fn with_headroom(len: usize) -> usize {
    len + len / 4
}

fn pinned_room<'a, T: Pod>(
    slot: &'a mut Option<PinnedBuffer<T>>,
    stream: &Stream,
    len: usize,
) -> Result<&'a mut PinnedBuffer<T>> {
    let buffer = match slot.take().filter(|buffer| buffer.len() >= len) {
        Some(buffer) => buffer,
        None => PinnedBuffer::zeroed(stream.context(), with_headroom(len))?,
    };
    Ok(slot.insert(buffer))
}

fn device_room<'a>(
    slot: &'a mut Option<DeviceBuffer<u8>>,
    stream: &Stream,
    len: usize,
) -> Result<&'a mut DeviceBuffer<u8>> {
    let buffer = match slot.take().filter(|buffer| buffer.len() >= len) {
        Some(buffer) => buffer,
        None => DeviceBuffer::zeroed(stream, with_headroom(len))?,
    };
    Ok(slot.insert(buffer))
}
