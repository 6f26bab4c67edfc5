//! Host sources for a device output, on the fake driver. It runs a copy only when the host waits
//! for it, so a pinned buffer that is refilled too early gives wrong bytes.

use cuda_core::{DeviceBuffer, DeviceRef, Stream};
use fake_driver::FakeDriver;

use super::GOOD;
use crate::gpu::Staging;
use crate::{
    DeviceFrame, FrameDesc, FrameRef, HostFrame, HostFrameRef, HostPlane, PixelFormat as F, Region,
    RegionFilter, Result, Slots,
};

fn noise(format: F, width: u32, height: u32) -> Result<HostFrame> {
    let mut frame = HostFrame::new(&FrameDesc::new(format, width, height)?)?;
    fastrand::fill(frame.as_bytes_mut());
    Ok(frame)
}

fn count(calls: &[String], name: &str) -> usize {
    calls.iter().filter(|call| call.starts_with(name)).count()
}

/// Uploads `frames`, and queues a copy of each one's bytes where a kernel would read them.
fn upload_and_copy(
    staging: &mut Staging,
    stream: &Stream,
    frames: &[HostFrameRef<'_>],
) -> Result<Vec<DeviceBuffer<u8>>> {
    let mut copies = Vec::new();
    staging.upload(stream, stream, frames, |uploads| {
        for (frame, upload) in frames.iter().zip(uploads) {
            let bytes = frame.desc().packed_bytes();
            assert_eq!(upload.planes[0] % 16, 0);
            // SAFETY: an upload is a packed frame, valid for the work that is queued here.
            let uploaded = unsafe { DeviceRef::<u8>::from_raw(stream, upload.planes[0], bytes) }?;
            let mut copy = DeviceBuffer::zeroed(stream, bytes)?;
            stream.copy(uploaded, copy.view_mut(stream)?)?;
            copies.push(copy);
        }
        Ok(())
    })?;
    Ok(copies)
}

#[test]
fn uploads_keep_their_bytes_while_the_memory_is_reused_on_two_streams() -> Result<()> {
    let fake = FakeDriver::new();
    let streams = [Stream::new(&fake.context())?, Stream::new(&fake.context())?];
    let mut staging = Staging::default();
    let mut queued = Vec::new();
    // Each round takes three pinned buffers, so the later rounds must wait for some.
    for stream in streams.iter().cycle().take(5) {
        let frames = [
            noise(F::NV12, 33, 21)?,
            noise(F::GRAY, 3001, 3000)?,
            noise(F::RGB24, 5, 5)?,
        ];
        let copies = upload_and_copy(
            &mut staging,
            stream,
            &frames.each_ref().map(HostFrame::view),
        )?;
        queued.extend(frames.into_iter().zip(copies).map(|pair| (pair, stream)));
    }
    assert_eq!(count(&fake.take_calls(), "cuMemHostAlloc"), 8);
    for ((frame, copy), stream) in queued.into_iter().rev() {
        assert!(copy.to_vec(stream)? == frame.as_bytes(), "{frame:?}");
    }
    Ok(())
}

#[test]
fn row_padding_is_left_behind() -> Result<()> {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context())?;
    let luma: &[u8] = &[1, 2, 3, 0, 0, 4, 5, 6, 0, 0, 7, 8, 9];
    let chroma: &[u8] = &[10, 11, 12, 13, 0, 14, 15, 16, 17, 0];
    let planes = [HostPlane::new(luma, 5), HostPlane::new(chroma, 5)];
    let frame = HostFrameRef::from_planes(&FrameDesc::new(F::NV12, 3, 3)?, planes)?;
    let copies = upload_and_copy(&mut Staging::default(), stream, &[frame])?;
    assert_eq!(copies[0].to_vec(stream)?, Vec::from_iter(1..=17));
    Ok(())
}

#[test]
fn host_and_device_sources_share_a_launch_and_later_runs_take_no_new_memory() -> Result<()> {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context())?;
    let filter = RegionFilter::new(&Slots::new(F::RGBPF16, 8, 8))?;
    let photo = noise(F::NV12, 64, 48)?;
    let unused = HostFrame::new(&FrameDesc::new(F::NV12, 64, 48)?)?;
    let frame = DeviceFrame::new(stream, photo.desc())?;
    let sources: [FrameRef<'_>; 3] = [
        photo.view().into(),
        frame.view(stream)?.into(),
        unused.view().into(),
    ];
    let regions = [GOOD, Region::new(1, GOOD.edges)];
    let mut batch = DeviceBuffer::<u16>::zeroed(stream, 2 * 3 * 8 * 8)?;
    filter.run(stream, &sources, &regions, batch.view_mut(stream)?)?;
    stream.synchronize()?;

    fake.take_calls();
    filter.run(stream, &sources, &regions, batch.view_mut(stream)?)?;
    let calls = fake.take_calls();
    assert_eq!(count(&calls, "cuMemcpyHtoDAsync"), 1, "{calls:?}");
    assert_eq!(count(&calls, "cuLaunchKernel"), 1, "{calls:?}");
    for name in ["cuMemAlloc", "cuMemHostAlloc", "cuStreamSynchronize"] {
        assert_eq!(count(&calls, name), 0, "{calls:?}");
    }
    Ok(())
}

#[test]
fn more_sources_than_the_device_memory_holds_are_taken_in_turns() -> Result<()> {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context())?;
    let filter = RegionFilter::new(&Slots::new(F::GRAY, 8, 8))?;
    let photo = HostFrame::new(&FrameDesc::new(F::GRAY, 4096, 4096)?)?;
    let regions = Vec::from_iter((0..9).map(|source| Region::new(source, GOOD.edges)));
    let mut batch = DeviceBuffer::<u8>::zeroed(stream, 9 * 8 * 8)?;
    fake.take_calls();
    filter.run(
        stream,
        &[photo.view(); 9],
        &regions,
        batch.view_mut(stream)?,
    )?;

    let jobs = fake
        .take_launches()
        .into_iter()
        .map(|launch| launch.grid[1]);
    assert_eq!(Vec::from_iter(jobs), [4, 4, 1]);
    let calls = fake.take_calls();
    assert_eq!(count(&calls, "cuMemAlloc"), 1);
    assert_eq!(count(&calls, "cuMemHostAlloc"), 8);
    Ok(())
}

#[test]
fn each_stream_keeps_its_own_memory_and_waits_for_no_other() -> Result<()> {
    let fake = FakeDriver::new();
    let streams = [Stream::new(&fake.context())?, Stream::new(&fake.context())?];
    let filter = RegionFilter::new(&Slots::new(F::GRAY, 8, 8))?;
    let photo = HostFrame::new(&FrameDesc::new(F::GRAY, 64, 64)?)?;
    let mut batches = streams
        .each_ref()
        .map(|stream| DeviceBuffer::<u8>::zeroed(stream, 8 * 8).unwrap());
    for _ in 0..2 {
        fake.take_calls();
        for (stream, batch) in streams.iter().zip(&mut batches) {
            filter.run(stream, &[photo.view()], &[GOOD], batch.view_mut(stream)?)?;
        }
    }
    let calls = fake.take_calls();
    assert_eq!(count(&calls, "cuLaunchKernel"), 2, "{calls:?}");
    for name in ["cuMemAlloc", "cuStreamWaitEvent"] {
        assert_eq!(count(&calls, name), 0, "{calls:?}");
    }
    Ok(())
}
