//! The extra data that frames and streams carry. Up to FFmpeg 6.0 a stream holds its own, and from
//! 6.1 on its parameters do.

use std::ffi::c_int;
use std::slice;

use av_sys::{AVCodecParameters, AVFrame, AVFrameSideData, AVPacketSideData, AVStream};
use bytemuck::{Pod, bytes_of, pod_read_unaligned};

use crate::library::{av, major};
use crate::raw::{Borrowed, Fields};
use crate::{Error, Result};

/// The `T` at the start of `size` bytes, which must be readable. `None` if they are too few.
unsafe fn value_at<T: Pod>(bytes: *mut u8, size: usize) -> Option<T> {
    // SAFETY: the caller vouches for the bytes.
    let read = || pod_read_unaligned(unsafe { slice::from_raw_parts(bytes, size_of::<T>()) });
    (!bytes.is_null() && size >= size_of::<T>()).then(read)
}

/// Copies `value` to `place`, which must have room unless it is null for want of memory.
unsafe fn put_at<T: Pod>(place: Option<*mut u8>, value: &T) -> Result<()> {
    let place = place
        .filter(|place| !place.is_null())
        .ok_or_else(Error::out_of_memory)?;
    // SAFETY: the caller vouches for the room.
    unsafe { place.copy_from_nonoverlapping(bytes_of(value).as_ptr(), size_of::<T>()) };
    Ok(())
}

pub(crate) fn of_frame<T: Pod>(frame: &impl Fields<AVFrame>, kind: c_int) -> Option<T> {
    // SAFETY: the frame is alive, and owns the data that it gives.
    unsafe {
        let found = Borrowed::new((av().av_frame_get_side_data)(frame.raw(), kind))?;
        value_at(
            found.get(AVFrameSideData::data),
            found.get(AVFrameSideData::size),
        )
    }
}

/// Data of no fixed size, such as a profile.
pub(crate) fn bytes_of_frame(frame: &impl Fields<AVFrame>, kind: c_int) -> Option<&[u8]> {
    // SAFETY: the frame owns the data that it gives, and is borrowed for as long as that is.
    unsafe {
        let found = Borrowed::new((av().av_frame_get_side_data)(frame.raw(), kind))?;
        let bytes = found.get(AVFrameSideData::data);
        (!bytes.is_null()).then(|| slice::from_raw_parts(bytes, found.get(AVFrameSideData::size)))
    }
}

/// Nothing else may be using the frame.
pub(crate) unsafe fn add_to_frame<T: Pod>(
    frame: &impl Fields<AVFrame>,
    kind: c_int,
    value: &T,
) -> Result<()> {
    // SAFETY: the caller has the frame alone, and FFmpeg makes room of that size.
    unsafe {
        let added = Borrowed::new((av().av_frame_new_side_data)(
            frame.raw(),
            kind,
            size_of::<T>(),
        ));
        put_at(added.map(|added| added.get(AVFrameSideData::data)), value)
    }
}

pub(crate) fn of_stream<T: Pod>(stream: Borrowed<'_, AVStream>, kind: c_int) -> Option<T> {
    // SAFETY: the stream is alive, and owns the data that it gives. Its parameters have the list in
    // just those versions that have the function.
    unsafe {
        let Some(get) = av().av_packet_side_data_get else {
            let mut size = 0;
            return value_at(
                av().av_stream_get_side_data?(stream.raw(), kind, &mut size),
                size,
            );
        };
        let parameters = stream.child(AVStream::codecpar)?;
        let list = parameters.try_get(AVCodecParameters::coded_side_data)?;
        let found = Borrowed::new(get(
            list,
            parameters.try_get(AVCodecParameters::nb_coded_side_data)?,
            kind,
        ))?;
        value_at(
            found.get(AVPacketSideData::data),
            found.get(AVPacketSideData::size),
        )
    }
}

/// The stream must be an output's, whose header is not yet written.
pub(crate) unsafe fn add_to_stream<T: Pod>(
    stream: Borrowed<'_, AVStream>,
    kind: c_int,
    value: &T,
) -> Result<()> {
    let parameters = stream.get(AVStream::codecpar);
    // SAFETY: as in `of_stream`, and FFmpeg makes room of that size.
    let room = || unsafe {
        let Some(add) = av().av_packet_side_data_new else {
            return Some(av().av_stream_new_side_data?(
                stream.raw(),
                kind,
                size_of::<T>(),
            ));
        };
        let list = AVCodecParameters::coded_side_data.of(parameters, major())?;
        let count = AVCodecParameters::nb_coded_side_data.of(parameters, major())?;
        Some(Borrowed::new(add(list, count, kind, size_of::<T>(), 0))?.get(AVPacketSideData::data))
    };
    // SAFETY: the room is for a `T`.
    unsafe { put_at(room(), value) }
}
