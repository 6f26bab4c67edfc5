//! The extra data that frames and streams carry. Up to FFmpeg 6.0 a stream holds its own, and from
//! 6.1 on its parameters do.

use std::ffi::c_int;

use av_sys::{
    AVCodecContext, AVCodecParameters, AVFrame, AVFrameSideData, AVPacketSideData, AVStream,
};
use bytemuck::{Pod, pod_read_unaligned};

use crate::codec::Context;
use crate::library::{av, major};
use crate::raw::{Borrowed, Fields, slice_at};
use crate::{Error, Result};

/// One of FFmpeg's structs that holds for a whole video, with its kind in a frame and in a stream.
pub(crate) struct SideData {
    pub in_frame: c_int,
    pub in_stream: c_int,
    pub bytes: Vec<u8>,
}

/// The `T` at the start of `bytes`. `None` if they are too few.
fn value_in<T: Pod>(bytes: &[u8]) -> Option<T> {
    bytes.get(..size_of::<T>()).map(pod_read_unaligned)
}

/// Copies `bytes` to `place`, which must have room unless it is null for want of memory.
unsafe fn put_at(place: Option<*mut u8>, bytes: &[u8]) -> Result<()> {
    let place = place
        .filter(|place| !place.is_null())
        .ok_or_else(Error::out_of_memory)?;
    // SAFETY: the caller vouches for the room.
    unsafe { place.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    Ok(())
}

pub(crate) fn of_frame<T: Pod>(frame: &impl Fields<AVFrame>, kind: c_int) -> Option<T> {
    value_in(bytes_of_frame(frame, kind)?)
}

pub(crate) fn bytes_of_frame(frame: &impl Fields<AVFrame>, kind: c_int) -> Option<&[u8]> {
    // SAFETY: the frame owns the data that it gives, and is borrowed for as long as that is.
    unsafe {
        let found = Borrowed::new((av().av_frame_get_side_data)(frame.raw(), kind))?;
        Some(slice_at(
            found.get(AVFrameSideData::data),
            found.get(AVFrameSideData::size),
        ))
    }
}

/// Gives a frame `bytes` in place of any data of this kind. With no bytes, it then has none.
///
/// # Safety
///
/// Nothing else may be using the frame, and the bytes must be what FFmpeg expects of this kind.
pub(crate) unsafe fn set_on_frame(
    frame: &impl Fields<AVFrame>,
    kind: c_int,
    bytes: &[u8],
) -> Result<()> {
    // SAFETY: the caller has the frame alone, and FFmpeg makes room of that size.
    unsafe {
        (av().av_frame_remove_side_data)(frame.raw(), kind);
        if bytes.is_empty() {
            return Ok(());
        }
        let added = Borrowed::new((av().av_frame_new_side_data)(
            frame.raw(),
            kind,
            bytes.len(),
        ));
        put_at(added.map(|added| added.get(AVFrameSideData::data)), bytes)
    }
}

/// Tells an encoder of data that all its frames will have. FFmpeg before 7 has no place for that.
///
/// # Safety
///
/// The context must not be open yet, and the bytes must be what FFmpeg expects of this kind.
pub(crate) unsafe fn add_to_encoder(context: &Context, kind: c_int, bytes: &[u8]) -> Result<()> {
    let list = AVCodecContext::decoded_side_data.of(context.raw(), major());
    let count = AVCodecContext::nb_decoded_side_data.of(context.raw(), major());
    let (Some(add), Some(list), Some(count)) = (av().av_frame_side_data_new, list, count) else {
        return Ok(());
    };
    // SAFETY: the list is the user's to fill, and FFmpeg makes room of that size.
    unsafe {
        let added = Borrowed::new(add(list, count, kind, bytes.len(), 0));
        put_at(added.map(|added| added.get(AVFrameSideData::data)), bytes)
    }
}

pub(crate) fn of_stream<T: Pod>(stream: Borrowed<'_, AVStream>, kind: c_int) -> Option<T> {
    value_in(bytes_of_stream(stream, kind)?)
}

pub(crate) fn bytes_of_stream(stream: Borrowed<'_, AVStream>, kind: c_int) -> Option<&[u8]> {
    // SAFETY: the stream is alive, and owns the data that it gives. Its parameters have the list in
    // just those versions that have the function.
    unsafe {
        let Some(get) = av().av_packet_side_data_get else {
            let mut size = 0;
            let bytes = av().av_stream_get_side_data?(stream.raw(), kind, &mut size);
            return (!bytes.is_null()).then(|| slice_at(bytes, size));
        };
        let parameters = stream.child(AVStream::codecpar)?;
        let list = parameters.try_get(AVCodecParameters::coded_side_data)?;
        let count = parameters.try_get(AVCodecParameters::nb_coded_side_data)?;
        let found = Borrowed::new(get(list, count, kind))?;
        Some(slice_at(
            found.get(AVPacketSideData::data),
            found.get(AVPacketSideData::size),
        ))
    }
}

/// # Safety
///
/// The stream must be an output's, whose header is not yet written, and the bytes must be what
/// FFmpeg expects of this kind.
pub(crate) unsafe fn add_to_stream(
    stream: Borrowed<'_, AVStream>,
    kind: c_int,
    bytes: &[u8],
) -> Result<()> {
    let parameters = stream.get(AVStream::codecpar);
    // SAFETY: as in `bytes_of_stream`, and FFmpeg makes room of that size.
    let room = || unsafe {
        let Some(add) = av().av_packet_side_data_new else {
            return Some(av().av_stream_new_side_data?(
                stream.raw(),
                kind,
                bytes.len(),
            ));
        };
        let list = AVCodecParameters::coded_side_data.of(parameters, major())?;
        let count = AVCodecParameters::nb_coded_side_data.of(parameters, major())?;
        Some(Borrowed::new(add(list, count, kind, bytes.len(), 0))?.get(AVPacketSideData::data))
    };
    // SAFETY: the room is for these bytes.
    unsafe { put_at(room(), bytes) }
}
