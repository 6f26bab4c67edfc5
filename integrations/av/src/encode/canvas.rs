//! The frame that an encoder is given next: in host memory, or from a pool on the GPU.

use std::ffi::c_int;

use av_sys::{AV_FRAME_DATA_A53_CC, AV_PICTURE_TYPE_I, AV_PICTURE_TYPE_NONE, AVBufferRef, AVFrame};
use cuda_core::{Event, Stream};
use cuda_filters::{FrameDesc, FrameMut};

use crate::device::{self, Device, copy_frame, frame_from, new_frame};
use crate::library::av;
use crate::raw::{Fields, Owned};
use crate::side_data::{self, SideData};
use crate::{Result, log, tags};

pub(super) struct Canvas {
    frame: Option<Owned<AVFrame>>,
    pool: Option<Pool>,
    /// Whether work that was queued on the frame may still be running.
    is_being_written: bool,
    pub desc: FrameDesc,
    /// FFmpeg's number for the format of `desc`.
    format: c_int,
    /// What every frame carries.
    pub side_data: Vec<SideData>,
}

struct Pool {
    frames: Owned<AVBufferRef>,
    stream: Stream,
    /// Marks the end of the work on the frame.
    written: Event,
}

/// What differs from frame to frame, besides the samples.
#[derive(Clone, Copy)]
pub(super) struct Marks<'a> {
    pub ticks: i64,
    pub is_key: bool,
    pub captions: &'a [u8],
}

impl Canvas {
    pub fn new(
        desc: &FrameDesc,
        format: c_int,
        side_data: Vec<SideData>,
        device: Option<&Device>,
    ) -> Result<Self> {
        let pool = device.map(|device| -> Result<Pool> {
            Ok(Pool {
                frames: device.pool(desc)?,
                stream: device.stream.clone(),
                written: Event::new(device.stream.context())?,
            })
        });
        Ok(Self {
            frame: None,
            pool: pool.transpose()?,
            is_being_written: false,
            desc: *desc,
            format,
            side_data,
        })
    }

    /// A new reference to the pool, for a codec to own.
    pub fn share_pool(&self) -> Option<*mut AVBufferRef> {
        // SAFETY: our reference is alive.
        self.pool
            .as_ref()
            .map(|pool| unsafe { (av().av_buffer_ref)(pool.frames.raw()) })
    }

    /// The frame, for writing. If the encoder still holds the last one, it is a new one. Does not wait:
    /// a frame that the encoder holds was waited for when it was lent.
    pub fn view_mut(&mut self) -> Result<FrameMut<'_>> {
        // SAFETY: the frame is alive.
        let is_free =
            |frame: &Owned<AVFrame>| unsafe { (av().av_frame_is_writable)(frame.raw()) } != 0;
        let kept = self.frame.take().filter(is_free);
        let is_new = kept.is_none();
        let frame = kept.map_or_else(|| self.allocate(), Ok)?;
        let stream = self.pool.as_ref().map(|pool| &pool.stream);
        self.is_being_written = true;
        // SAFETY: the frame was made for the description, and is shared with no other. It is let go of
        // only after a wait for the work on it.
        unsafe { device::view_mut(self.frame.insert(frame), &self.desc, stream, is_new) }
    }

    fn allocate(&self) -> Result<Owned<AVFrame>> {
        let frame = match &self.pool {
            Some(pool) => frame_from(&pool.frames)?,
            None => self.allocate_on_host()?,
        };
        // SAFETY: the frame is new, and the side data is FFmpeg's own structs.
        unsafe {
            tags::tag(&frame, &self.desc);
            for data in &self.side_data {
                side_data::set_on_frame(&frame, data.in_frame, &data.bytes)?;
            }
        }
        Ok(frame)
    }

    fn allocate_on_host(&self) -> Result<Owned<AVFrame>> {
        let frame = new_frame()?;
        // SAFETY: the frame is new, and its buffers are made from what is set here.
        unsafe {
            frame.set(AVFrame::format, self.format);
            frame.set(AVFrame::width, self.desc.size().width as c_int);
            frame.set(AVFrame::height, self.desc.size().height as c_int);
            log::call("make a frame", || {
                (av().av_frame_get_buffer)(frame.raw(), 0)
            })?;
        }
        Ok(frame)
    }

    /// Lends `work` the finished frame, with its `marks`. A frame on the GPU is downloaded first,
    /// unless it may `stay_on_gpu`.
    pub fn lend<T>(
        &mut self,
        marks: Marks<'_>,
        stay_on_gpu: bool,
        work: impl FnOnce(&Owned<AVFrame>) -> Result<T>,
    ) -> Result<T> {
        self.wait()?;
        let Some(frame) = &self.frame else {
            self.view_mut()?;
            return self.lend(marks, stay_on_gpu, work);
        };
        // SAFETY: an encoder holds frames of its own, which share only buffers with this one.
        unsafe {
            frame.set(AVFrame::pts, marks.ticks);
            frame.set(
                AVFrame::pict_type,
                if marks.is_key {
                    AV_PICTURE_TYPE_I
                } else {
                    AV_PICTURE_TYPE_NONE
                },
            );
            side_data::set_on_frame(frame, AV_FRAME_DATA_A53_CC, marks.captions)?;
        }
        if self.pool.is_none() || stay_on_gpu {
            return work(frame);
        }
        let mut copy = new_frame()?;
        copy_frame(frame, &mut copy)?;
        work(&copy)
    }

    /// Waits for the work on the frame, but for none that is queued on the stream meanwhile. A frame
    /// that is repeated is waited for once.
    fn wait(&mut self) -> Result<()> {
        if let Some(pool) = self.pool.as_ref().filter(|_| self.is_being_written) {
            pool.stream.record(&pool.written)?;
            pool.written.synchronize()?;
        }
        self.is_being_written = false;
        Ok(())
    }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        // If the wait fails, the context is ruined, and nothing writes the frame any more.
        let _ = self.wait();
    }
}
