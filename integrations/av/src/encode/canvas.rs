//! The frame that an encoder is given next: in host memory, or from a pool on the GPU.

use std::ffi::c_int;

use av_sys::{
    AV_FRAME_DATA_CONTENT_LIGHT_LEVEL, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA, AVBufferRef,
    AVFrame,
};
use cuda_core::Stream;
use cuda_filters::{FrameDesc, FrameMut};

use crate::device::{self, Device, new_frame};
use crate::library::av;
use crate::raw::{Fields, Owned};
use crate::{Hdr, Result, log, side_data, tags};

pub(super) struct Canvas {
    frame: Option<Owned<AVFrame>>,
    pool: Option<(Owned<AVBufferRef>, Stream)>,
    pub desc: FrameDesc,
    /// FFmpeg's number for the format of `desc`.
    format: c_int,
    hdr: Hdr,
}

impl Canvas {
    pub fn new(desc: &FrameDesc, format: c_int, hdr: Hdr, device: Option<&Device>) -> Result<Self> {
        let pool = device.map(|device| device.pool(desc).map(|pool| (pool, device.stream.clone())));
        Ok(Self {
            frame: None,
            pool: pool.transpose()?,
            desc: *desc,
            format,
            hdr,
        })
    }

    /// A new reference to the pool, for a codec to own.
    pub fn share_pool(&self) -> Option<*mut AVBufferRef> {
        // SAFETY: our reference is alive.
        self.pool
            .as_ref()
            .map(|(pool, _)| unsafe { (av().av_buffer_ref)(pool.raw()) })
    }

    /// The frame, for writing. If the encoder still holds the last one, it is a new one.
    pub fn view_mut(&mut self) -> Result<FrameMut<'_>> {
        self.wait()?;
        // SAFETY: the frame is alive.
        let is_free =
            |frame: &Owned<AVFrame>| unsafe { (av().av_frame_is_writable)(frame.raw()) } != 0;
        let kept = self.frame.take().filter(is_free);
        let is_new = kept.is_none();
        let frame = kept.map_or_else(|| self.allocate(), Ok)?;
        let stream = self.pool.as_ref().map(|(_, stream)| stream);
        // SAFETY: the frame was made for the description, and is shared with no other. It is let go of
        // only after a wait for the stream.
        unsafe { device::view_mut(self.frame.insert(frame), &self.desc, stream, is_new) }
    }

    fn allocate(&self) -> Result<Owned<AVFrame>> {
        let (frame, size) = (new_frame()?, self.desc.size());
        // SAFETY: the frame is new, and its buffers are made from what is set here.
        unsafe {
            frame.set(AVFrame::format, self.format);
            frame.set(AVFrame::width, size.width as c_int);
            frame.set(AVFrame::height, size.height as c_int);
            log::call("make a frame", || match &self.pool {
                Some((pool, _)) => (av().av_hwframe_get_buffer)(pool.raw(), frame.raw(), 0),
                None => (av().av_frame_get_buffer)(frame.raw(), 0),
            })?;
            tags::tag(&frame, &self.desc);
            if let Some(display) = self.hdr.raw_display() {
                side_data::add_to_frame(
                    &frame,
                    AV_FRAME_DATA_MASTERING_DISPLAY_METADATA,
                    &display,
                )?;
            }
            if let Some(light) = self.hdr.raw_light() {
                side_data::add_to_frame(&frame, AV_FRAME_DATA_CONTENT_LIGHT_LEVEL, &light)?;
            }
        }
        Ok(frame)
    }

    /// Lends `work` the finished frame, with the time `ticks`. A frame on the GPU is downloaded
    /// first, unless it may `stay_on_gpu`.
    pub fn lend<T>(
        &mut self,
        ticks: i64,
        stay_on_gpu: bool,
        work: impl FnOnce(&Owned<AVFrame>) -> Result<T>,
    ) -> Result<T> {
        self.wait()?;
        let Some(frame) = &self.frame else {
            self.view_mut()?;
            return self.lend(ticks, stay_on_gpu, work);
        };
        // SAFETY: an encoder holds frames of its own, which share only the samples with this one.
        unsafe { frame.set(AVFrame::pts, ticks) };
        if self.pool.is_none() || stay_on_gpu {
            return work(frame);
        }
        let copy = new_frame()?;
        // SAFETY: the copy is empty, so FFmpeg makes its buffers.
        unsafe {
            log::call("download a frame", || {
                (av().av_hwframe_transfer_data)(copy.raw(), frame.raw(), 0)
            })?;
            log::call("download a frame", || {
                (av().av_frame_copy_props)(copy.raw(), frame.raw())
            })?;
        }
        work(&copy)
    }

    fn wait(&self) -> Result<()> {
        Ok(self
            .pool
            .iter()
            .try_for_each(|(_, stream)| stream.synchronize())?)
    }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        // If the wait fails, the context is ruined, and nothing writes the frame any more.
        let _ = self.wait();
    }
}
