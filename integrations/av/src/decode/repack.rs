//! Has libswscale rewrite the few frames that cuframe cannot read as they are: those with a palette
//! or another rare format, and those stored from the bottom up.

use std::ffi::c_int;
use std::ptr;

use av_sys::{AVFrame, SWS_ACCURATE_RND, SWS_BICUBIC, SwsContext};
use cuda_filters::{FrameDesc, PixelFormat};

use crate::device::{new_frame, view_mut};
use crate::library::av;
use crate::raw::{Fields, Owned};
use crate::tags::{NO_FORMAT, format_name, format_number, format_of};
use crate::{Error, Result, log};

pub(super) struct Repacker(*mut SwsContext);

// SAFETY: a context may be used by one thread after another.
unsafe impl Send for Repacker {}

impl Repacker {
    pub fn new() -> Self {
        Self(ptr::null_mut())
    }

    /// A host frame as it is, or else a copy in the format of cuframe's that loses least.
    pub fn readable(&mut self, frame: Owned<AVFrame>) -> Result<Owned<AVFrame>> {
        let format = frame.get(AVFrame::format);
        let pitches = frame.get(AVFrame::linesize);
        let is_known = format_of(format).is_some();
        if is_known && pitches.iter().all(|&pitch| pitch >= 0) {
            return Ok(frame);
        }
        let action = &format!("convert {}", format_name(format));
        let width = frame.get(AVFrame::width);
        let height = frame.get(AVFrame::height);
        let mut copy = new_frame()?;
        let nearest = if is_known {
            format
        } else {
            nearest_format(format)
        };
        // SAFETY: the copy is new, and gets buffers of the size and format that the context is for.
        unsafe {
            copy.set(AVFrame::format, nearest);
            copy.set(AVFrame::width, width);
            copy.set(AVFrame::height, height);
            log::call(action, || (av().av_frame_get_buffer)(copy.raw(), 0))?;
            // This clears the rows' padding, which a view covers too.
            let known =
                format_of(nearest).ok_or_else(|| Error::ffmpeg(action, "no format will do"))?;
            let layout = FrameDesc::new(known, width as u32, height as u32)?;
            view_mut(&mut copy, &layout, None, true)?;
            log::call(action, || {
                (av().av_frame_copy_props)(copy.raw(), frame.raw())
            })?;
            let flags = SWS_BICUBIC | SWS_ACCURATE_RND;
            let none = ptr::null_mut();
            let context = || {
                (av().sws_getCachedContext)(
                    self.0,
                    width,
                    height,
                    format,
                    width,
                    height,
                    nearest,
                    flags,
                    none,
                    none,
                    ptr::null(),
                )
            };
            let complaint;
            (self.0, complaint) = log::catching(context);
            if self.0.is_null() {
                return Err(Error::ffmpeg(action, complaint.unwrap_or_default()));
            }
            let from = frame.get(AVFrame::data);
            let to = copy.get(AVFrame::data);
            let to_pitches = copy.get(AVFrame::linesize);
            log::call(action, || {
                (av().sws_scale)(
                    self.0,
                    from.as_ptr().cast(),
                    pitches.as_ptr(),
                    0,
                    height,
                    to.as_ptr(),
                    to_pitches.as_ptr(),
                )
            })?;
        }
        Ok(copy)
    }
}

fn nearest_format(format: c_int) -> c_int {
    // The planar and plain packed formats are those that every libswscale can write.
    let is_written = |format: &&PixelFormat| {
        ["yuv", "gbr", "gray", "rgb24", "rgba", "rgb48"]
            .iter()
            .any(|start| format.name().starts_with(start))
            && !format.is_float()
    };
    let known = PixelFormat::ALL
        .iter()
        .filter(is_written)
        .filter_map(|format| format_number(format.name()));
    let list = Vec::from_iter(known.chain([NO_FORMAT]));
    // SAFETY: the list has its end mark.
    unsafe { (av().avcodec_find_best_pix_fmt_of_list)(list.as_ptr(), format, 1, ptr::null_mut()) }
}

impl Drop for Repacker {
    fn drop(&mut self) {
        // SAFETY: the context is our own, or null.
        unsafe { (av().sws_freeContext)(self.0) }
    }
}
