//! Whole frames to a device and back.

use cuda_core::Stream;

use crate::{DeviceFrame, HostFrame};

pub(crate) fn upload(stream: &Stream, host: &HostFrame) -> DeviceFrame {
    let mut frame = DeviceFrame::new(stream, host.desc()).unwrap();
    frame.upload(stream, host.view()).unwrap();
    frame
}

/// The frame's bytes, packed.
pub(crate) fn download(stream: &Stream, frame: &DeviceFrame) -> Vec<u8> {
    let mut host = HostFrame::new(frame.desc()).unwrap();
    frame.download(stream, host.view_mut()).unwrap();
    host.into_bytes()
}
