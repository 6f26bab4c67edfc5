//! The frames between an output's stages, which stay where the filtering is done.

use std::sync::{Arc, Mutex};

use cuda_core::Stream;

use crate::cache::lock;
use crate::{DeviceFrame, Error, FrameDesc, FrameMut, FrameRef, HostFrame, Result};

#[derive(Debug)]
enum OwnedFrame {
    Host(HostFrame),
    Device(DeviceFrame),
}

/// The frames of one step that are not in use. There are never more than were in use at once.
#[derive(Clone, Debug, Default)]
pub(super) struct ScratchPool(Arc<Mutex<Vec<OwnedFrame>>>);

/// A frame that goes back to its pool when it is dropped. Work that is queued on it may still be running.
#[derive(Debug)]
pub(super) struct Scratch {
    /// `None` only during the drop.
    frame: Option<OwnedFrame>,
    pool: ScratchPool,
}

impl ScratchPool {
    /// A frame whose samples are yet to be written: on the GPU if there is a `stream`.
    pub fn take(&self, desc: &FrameDesc, stream: Option<&Stream>) -> Result<Scratch> {
        let idle = lock(&self.0).pop();
        let frame = match (idle, stream) {
            (Some(OwnedFrame::Host(frame)), None) if frame.desc() == desc => {
                OwnedFrame::Host(frame)
            }
            (Some(OwnedFrame::Device(frame)), Some(_)) if frame.desc() == desc => {
                OwnedFrame::Device(frame)
            }
            (_, None) => OwnedFrame::Host(HostFrame::new(desc)?),
            (_, Some(stream)) => OwnedFrame::Device(DeviceFrame::new(stream, desc)?),
        };
        Ok(Scratch {
            frame: Some(frame),
            pool: self.clone(),
        })
    }
}

impl Scratch {
    /// The frame, for reading. One on a GPU needs a `stream`.
    pub fn view<'a>(&'a self, stream: Option<&'a Stream>) -> Result<FrameRef<'a>> {
        match (&self.frame, stream) {
            (Some(OwnedFrame::Host(frame)), _) => Ok(frame.view().into()),
            (Some(OwnedFrame::Device(frame)), Some(stream)) => Ok(frame.view(stream)?.into()),
            _ => Err(Error::MixedMemory),
        }
    }

    /// The frame, for writing. One on a GPU needs a `stream`.
    pub fn view_mut<'a>(&'a mut self, stream: Option<&'a Stream>) -> Result<FrameMut<'a>> {
        match (&mut self.frame, stream) {
            (Some(OwnedFrame::Host(frame)), _) => Ok(frame.view_mut().into()),
            (Some(OwnedFrame::Device(frame)), Some(stream)) => Ok(frame.view_mut(stream)?.into()),
            _ => Err(Error::MixedMemory),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        lock(&self.pool.0).extend(self.frame.take());
    }
}

/// A picture that never changes, such as a logo. It is uploaded when it is first read on a GPU.
#[derive(Debug)]
pub(super) struct Still {
    host: Arc<HostFrame>,
    device: Mutex<Option<Arc<DeviceFrame>>>,
}

impl Still {
    pub fn new(host: Arc<HostFrame>) -> Self {
        Self {
            host,
            device: Mutex::default(),
        }
    }

    /// Lends `work` the picture: on the GPU if there is a `stream`.
    pub fn read<T>(
        &self,
        stream: Option<&Stream>,
        work: impl FnOnce(FrameRef<'_>) -> Result<T>,
    ) -> Result<T> {
        match stream {
            None => work(self.host.view().into()),
            Some(stream) => work(self.uploaded(stream)?.view(stream)?.into()),
        }
    }

    fn uploaded(&self, stream: &Stream) -> Result<Arc<DeviceFrame>> {
        let mut device = lock(&self.device);
        if let Some(frame) = &*device {
            return Ok(frame.clone());
        }
        let mut frame = DeviceFrame::new(stream, self.host.desc())?;
        frame.upload(stream, self.host.view())?;
        Ok(device.insert(Arc::new(frame)).clone())
    }
}
