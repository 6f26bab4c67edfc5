//! Finds a frame in a buffer: its stored size, its crop rectangle, its fields and its planes.

use anyhow::{Context, Result, ensure};
use cuda_filters::{
    FieldOrder, FrameDesc, HostFrameMut, HostFrameRef, HostPlane, MAX_PLANES, Rect,
};
use gst_video::prelude::*;
use gst_video::{VideoBufferFlags, VideoCropMeta, VideoFrameRef, VideoInterlaceMode, VideoMeta};

use crate::conversion::Conversion;
use crate::describe::FixedCaps;

/// Each plane's offset in its buffer and its pitch, in bytes.
pub type Planes = [(usize, usize); MAX_PLANES];

/// Describes an input. With a crop meta, the caps have the visible size and the video meta the stored.
pub fn source(buffer: &gst::BufferRef, video: &FixedCaps) -> Result<FrameDesc> {
    let usual = &video.desc;
    let visible = video.desc.size();
    let stored = buffer.meta::<VideoMeta>();
    let (width, height) = stored.map_or((visible.width, visible.height), |meta| {
        (meta.width(), meta.height())
    });
    let crop = buffer.meta::<VideoCropMeta>().map(|meta| meta.rect());
    let crop = crop.map_or(visible.into(), |(x, y, w, h)| Rect::new(x, y, w, h));

    let flags = buffer.video_flags();
    let is_interlaced = match video.info.interlace_mode() {
        VideoInterlaceMode::Mixed => flags.contains(VideoBufferFlags::INTERLACED),
        mode => mode != VideoInterlaceMode::Progressive,
    };
    let field_order = match (is_interlaced, flags.contains(VideoBufferFlags::TFF)) {
        (false, _) => FieldOrder::Progressive,
        (true, false) if usual.field_order() != FieldOrder::TopFirst => FieldOrder::BottomFirst,
        (true, _) => FieldOrder::TopFirst,
    };
    Ok(FrameDesc::new(usual.format(), width, height)?
        .with_crop(crop)?
        .with_tags(usual.tags())
        .with_sample_aspect(usual.sample_aspect())
        .with_field_order(field_order))
}

/// Where the planes of a frame like `desc` lie: as the buffer's video meta says, or else at the `usual`
/// offsets and strides. GStreamer trusts a meta, so this checks that each plane is inside the buffer.
pub fn planes(
    buffer: &gst::BufferRef,
    video: &FixedCaps,
    desc: &FrameDesc,
    usual: (&[usize], &[i32]),
) -> Result<Planes> {
    let meta = buffer.meta::<VideoMeta>();
    if let Some(meta) = &meta {
        let format = meta.format();
        let width = meta.width();
        let height = meta.height();
        let info = &video.info;
        ensure!(
            format == info.format() && width >= info.width() && height >= info.height(),
            "its video meta says {width}x{height} {format}, but the caps say {}x{} {}",
            info.width(),
            info.height(),
            info.format()
        );
    }
    let (offsets, strides) = meta.as_ref().map_or(usual, |it| (it.offset(), it.stride()));
    let buffer_bytes = buffer.size();
    // With a meta, only the memory in which a plane starts is mapped for it.
    let may_be_split = meta.is_some() && buffer.n_memory() > 1;
    let mut planes = Planes::default();
    for (index, size) in desc.planes().enumerate() {
        let place = offsets.get(index).zip(strides.get(index));
        let (&offset, &stride) = place.with_context(|| format!("it has no plane {index}"))?;
        let pitch = usize::try_from(stride).unwrap_or(0);
        ensure!(
            pitch >= size.row_bytes,
            "plane {index} has a stride of {stride} bytes, but rows of {}",
            size.row_bytes
        );
        let extent = pitch.saturating_mul(size.rows - 1);
        let end = offset.saturating_add(extent).saturating_add(size.row_bytes);
        ensure!(
            end <= buffer_bytes,
            "plane {index} ends at byte {end}, but the buffer has {buffer_bytes}"
        );
        let is_split = may_be_split
            && (buffer.find_memory(offset..end)).is_none_or(|(memories, _)| memories.len() > 1);
        ensure!(!is_split, "plane {index} lies in more than one memory");
        planes[index] = (offset, pitch);
    }
    Ok(planes)
}

/// Filters a frame in system memory, on the CPU. Blocks.
pub fn filter_on_host(
    conversion: &Conversion,
    source: &FrameDesc,
    input: &gst::BufferRef,
    output: &mut gst::BufferRef,
) -> Result<()> {
    let check = |buffer: &gst::BufferRef, video: &FixedCaps, desc| {
        let usual = (video.info.offset(), video.info.stride());
        planes(buffer, video, desc, usual)
    };
    check(input, &conversion.input, source).context("the input is damaged")?;
    check(output, &conversion.output, &conversion.output.desc)
        .context("downstream's buffer will not do")?;
    let input = VideoFrameRef::from_buffer_ref_readable(input, &conversion.input.info)
        .context("cannot map the input")?;
    let mut output = VideoFrameRef::from_buffer_ref_writable(output, &conversion.output.info)
        .context("cannot map the output")?;

    // Mapping may change the strides, as with the surfaces of VA-API.
    let pitches = |strides: &[i32]| {
        let pitch = |index| usize::try_from(*strides.get(index)?).ok();
        let pitches: [_; MAX_PLANES] = std::array::from_fn(pitch);
        pitches.into_iter().flatten()
    };
    let from = pitches(input.plane_stride());
    let to = pitches(output.plane_stride());
    let from = input.planes_data().into_iter().zip(from);
    let to = output.planes_data_mut().into_iter().zip(to);
    let from = from.map(|(bytes, pitch)| HostPlane::new(bytes, pitch));
    let to = to.map(|(bytes, pitch)| HostPlane::new(bytes, pitch));
    Ok(conversion.converter.run(
        HostFrameRef::from_planes(source, from)?,
        HostFrameMut::from_planes(&conversion.output.desc, to)?,
    )?)
}

/// Says in the output's flags which of its fields comes first.
pub fn flag_fields(
    conversion: &Conversion,
    source: &FrameDesc,
    output: &mut gst::BufferRef,
) -> Result<()> {
    if source.field_order() != FieldOrder::Progressive {
        match conversion.field_order(source)? {
            FieldOrder::TopFirst => output.set_video_flags(VideoBufferFlags::TFF),
            _ => output.unset_video_flags(VideoBufferFlags::TFF),
        }
    }
    Ok(())
}
