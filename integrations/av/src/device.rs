//! Frames in FFmpeg's memory as cuframe's views, and FFmpeg on one of cuframe's streams.

use std::ffi::c_int;
use std::slice;
use std::sync::Mutex;

use av_sys::{
    AV_HWDEVICE_TYPE_CUDA, AVBufferRef, AVCUDADeviceContext, AVFrame, AVHWDeviceContext,
    AVHWFramesContext,
};
use cuda_core::Stream;
use cuda_filters::{
    DeviceFrameMut, DeviceFrameRef, FrameDesc, FrameMut, FrameRef, HostFrameMut, HostFrameRef,
    HostPlane,
};

use crate::library::av;
use crate::raw::{Borrowed, Fields, Owned};
use crate::tags::{NO_FORMAT, format_number, format_of};
use crate::{Error, Result, lock, log};

/// FFmpeg's CUDA device. All that FFmpeg queues through it goes on one stream, so it is ordered with
/// cuframe's work there.
pub(crate) struct Device {
    reference: Owned<AVBufferRef>,
    pub stream: Stream,
}

impl Device {
    pub fn new(stream: &Stream) -> Result<Self> {
        // SAFETY: the reference is new, and holds a device context whose `hwctx` is CUDA's. FFmpeg
        // does not destroy a context or a stream that it is given, and the device keeps a clone of
        // the stream until the last frame has let go of it.
        unsafe {
            let reference = Owned::new(
                (av().av_hwdevice_ctx_alloc)(AV_HWDEVICE_TYPE_CUDA),
                av().av_buffer_unref,
            )
            .map_err(|_| Error::ffmpeg("use the GPU", "it was built without CUDA"))?;
            let device = contents::<AVHWDeviceContext>(&reference)?;
            device.set(
                AVHWDeviceContext::user_opaque,
                Box::into_raw(Box::new(stream.clone())).cast(),
            );
            device.set(AVHWDeviceContext::free, Some(drop_stream));
            let cuda = device
                .get(AVHWDeviceContext::hwctx)
                .cast::<AVCUDADeviceContext>();
            let cuda = Borrowed::new(cuda).ok_or_else(Error::out_of_memory)?;
            cuda.set(AVCUDADeviceContext::cuda_ctx, stream.context().raw());
            cuda.set(AVCUDADeviceContext::stream, stream.raw());
            log::call("use the GPU", || {
                (av().av_hwdevice_ctx_init)(reference.raw())
            })?;
            Ok(Self {
                reference,
                stream: stream.clone(),
            })
        }
    }

    /// A new reference, for a codec to own. It is null if memory has run out.
    pub fn share(&self) -> *mut AVBufferRef {
        // SAFETY: our reference is alive.
        unsafe { (av().av_buffer_ref)(self.reference.raw()) }
    }

    /// A pool of device frames like `desc`.
    pub fn pool(&self, desc: &FrameDesc) -> Result<Owned<AVBufferRef>> {
        let number = |name| format_number(name).unwrap_or(NO_FORMAT);
        // SAFETY: the reference is new, and holds a pool that is not yet initialised.
        unsafe {
            let reference = Owned::new(
                (av().av_hwframe_ctx_alloc)(self.reference.raw()),
                av().av_buffer_unref,
            )?;
            let pool = contents::<AVHWFramesContext>(&reference)?;
            pool.set(AVHWFramesContext::format, number("cuda"));
            pool.set(AVHWFramesContext::sw_format, number(desc.format().name()));
            pool.set(AVHWFramesContext::width, desc.size().width as c_int);
            pool.set(AVHWFramesContext::height, desc.size().height as c_int);
            log::call("make frames on the GPU", || {
                (av().av_hwframe_ctx_init)(reference.raw())
            })?;
            Ok(reference)
        }
    }
}

/// Device memory for copies of frames, which it keeps for the next once they are dropped. Threads
/// may share it.
#[derive(Default)]
pub(crate) struct FramePool(Mutex<Option<(FrameDesc, Owned<AVBufferRef>)>>);

impl FramePool {
    /// A copy of a frame that `device` has made. Blocks until it is written.
    pub fn copy(&self, frame: &Owned<AVFrame>, device: &Device) -> Result<Owned<AVFrame>> {
        let format = format_on_device(frame).and_then(format_of);
        let unknown = || Error::ffmpeg("copy a frame on the GPU", "its format is unknown");
        let desc = FrameDesc::new(
            format.ok_or_else(unknown)?,
            frame.get(AVFrame::width) as u32,
            frame.get(AVFrame::height) as u32,
        )?;
        let mut latest = lock(&self.0);
        let (_, pool) = match latest.take().filter(|(made_for, _)| *made_for == desc) {
            Some(pool) => latest.insert(pool),
            None => latest.insert((desc, device.pool(&desc)?)),
        };
        let mut copy = frame_from(pool)?;
        drop(latest);
        copy_frame(frame, &mut copy)?;
        device.stream.synchronize()?;
        Ok(copy)
    }
}

/// What a reference holds, which must be a `T`.
unsafe fn contents<T>(reference: &impl Fields<AVBufferRef>) -> Result<Borrowed<'_, T>> {
    // SAFETY: the caller vouches for the type, and the reference keeps it alive.
    unsafe { Borrowed::new(reference.get(AVBufferRef::data).cast()) }
        .ok_or_else(Error::out_of_memory)
}

unsafe extern "C" fn drop_stream(device: *mut AVHWDeviceContext) {
    // SAFETY: FFmpeg calls this once, for a device that `Device::new` gave a boxed stream.
    unsafe {
        if let Some(device) = Borrowed::new(device) {
            drop(Box::from_raw(
                device.get(AVHWDeviceContext::user_opaque).cast::<Stream>(),
            ));
        }
    }
}

/// Copies a frame's samples and properties from the GPU to `copy`. If that has no buffers, it gets
/// them in host memory.
pub(crate) fn copy_frame(frame: &Owned<AVFrame>, copy: &mut Owned<AVFrame>) -> Result<()> {
    let action = "copy a frame from the GPU";
    // SAFETY: both frames are alive, and FFmpeg checks that their memory suits the copy.
    unsafe {
        log::call_to_copy(action, || {
            (av().av_hwframe_transfer_data)(copy.raw(), frame.raw(), 0)
        })?;
        log::call(action, || {
            (av().av_frame_copy_props)(copy.raw(), frame.raw())
        })
        .map(drop)
    }
}

/// A new frame from a [pool](Device::pool).
pub(crate) fn frame_from(pool: &Owned<AVBufferRef>) -> Result<Owned<AVFrame>> {
    let frame = new_frame()?;
    // SAFETY: the frame is empty, and the reference is to an initialised pool.
    let get = || unsafe { (av().av_hwframe_get_buffer)(pool.raw(), frame.raw(), 0) };
    log::call("make a frame on the GPU", get)?;
    Ok(frame)
}

pub(crate) fn new_frame() -> Result<Owned<AVFrame>> {
    // SAFETY: the frame is new, and that function frees it.
    unsafe { Owned::new((av().av_frame_alloc)(), av().av_frame_free) }
}

/// The format of a frame's samples, if they are in device memory.
pub(crate) fn format_on_device(frame: &impl Fields<AVFrame>) -> Option<c_int> {
    let reference = frame.child(AVFrame::hw_frames_ctx)?;
    // SAFETY: that field refers to a pool.
    let pool = unsafe { contents::<AVHWFramesContext>(&reference) }.ok()?;
    Some(pool.get(AVHWFramesContext::sw_format))
}

/// Each plane's address, pitch and length, for a frame like `desc` that has no negative pitch.
fn planes(
    frame: &impl Fields<AVFrame>,
    desc: &FrameDesc,
) -> impl Iterator<Item = (*mut u8, usize, usize)> {
    let places = frame
        .get(AVFrame::data)
        .into_iter()
        .zip(frame.get(AVFrame::linesize));
    places.zip(desc.planes()).map(|((first, pitch), size)| {
        let pitch = pitch as usize;
        (first, pitch, pitch * (size.rows - 1) + size.row_bytes)
    })
}

fn device_planes(frame: &impl Fields<AVFrame>, desc: &FrameDesc) -> Vec<(u64, usize)> {
    planes(frame, desc)
        .map(|(first, pitch, _)| (first.addr() as u64, pitch))
        .collect()
}

/// A view of a frame that `desc` describes, and that has no negative pitch. With a `stream`, the
/// frame must be from a [`Device`] whose writes that stream follows, and be kept until the view's work is done.
pub(crate) unsafe fn view<'a>(
    frame: &'a Owned<AVFrame>,
    desc: &FrameDesc,
    stream: Option<&'a Stream>,
) -> cuda_filters::Result<FrameRef<'a>> {
    // SAFETY: the caller vouches for the planes, which nothing writes while the frame is borrowed.
    unsafe {
        let plane = |(first, pitch, length): (*mut u8, _, _)| {
            HostPlane::new(slice::from_raw_parts(first, length), pitch)
        };
        Ok(match stream {
            Some(stream) => {
                DeviceFrameRef::from_raw(stream, desc, &device_planes(frame, desc))?.into()
            }
            None => HostFrameRef::from_planes(desc, planes(frame, desc).map(plane))?.into(),
        })
    }
}

/// As [`view`], for a frame that shares its memory with no other. On the host it is cleared first if
/// it `is_new`, as FFmpeg leaves new memory as it finds it.
pub(crate) unsafe fn view_mut<'a>(
    frame: &'a mut Owned<AVFrame>,
    desc: &FrameDesc,
    stream: Option<&'a Stream>,
    is_new: bool,
) -> Result<FrameMut<'a>> {
    // SAFETY: the caller vouches for the planes, which do not overlap.
    unsafe {
        let plane = |(first, pitch, length): (*mut u8, _, _)| {
            if is_new {
                first.write_bytes(0, length);
            }
            HostPlane::new(slice::from_raw_parts_mut(first, length), pitch)
        };
        Ok(match stream {
            Some(stream) => {
                DeviceFrameMut::from_raw(stream, desc, &device_planes(frame, desc))?.into()
            }
            None => HostFrameMut::from_planes(desc, planes(frame, desc).map(plane))?.into(),
        })
    }
}
