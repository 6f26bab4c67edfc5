//! Allocations, copies, fills and pools.

use std::fmt::Debug;

use cuda_core::{
    DeviceBuffer, Error, HostRows, MemoryPool, PinnedBuffer, PitchedBuffer, PlaneShape, Pod, Result,
};

use crate::rig::{Rig, assert_fails, assert_flat, on_fake_and_gpu};

on_fake_and_gpu! {
    new_memory_is_zeroed,
    slices_and_pinned_buffers_round_trip,
    fills_cover_the_view_and_no_more,
    planes_copy_at_any_pitch_and_offset,
    a_plane_fill_leaves_the_padding,
    empty_buffers_work,
    wrong_sizes_and_streams_are_errors,
    running_out_of_memory_leaves_the_context_usable,
    a_pool_counts_its_memory_and_may_go_before_its_buffers,
}

fn ramp(len: usize) -> Vec<u8> {
    (0..len).map(|i| (i % 251) as u8).collect()
}

fn new_memory_is_zeroed(Rig { context, a, .. }: &Rig) -> Result<()> {
    // The pool hands this memory out again.
    drop(DeviceBuffer::from_slice(a, &[7u32; 1000])?);
    assert_flat(&DeviceBuffer::<u32>::zeroed(a, 1000)?.to_vec(a)?, 0);
    assert_flat(PinnedBuffer::<u32>::zeroed(context, 1000)?.as_slice()?, 0);
    Ok(())
}

fn slices_and_pinned_buffers_round_trip(Rig { context, a, .. }: &Rig) -> Result<()> {
    let values = ramp(100_003);
    let mut first = DeviceBuffer::zeroed(a, values.len())?;
    let mut second = DeviceBuffer::zeroed(a, values.len())?;
    let mut source = PinnedBuffer::from_slice(context, &values)?;
    let mut target = PinnedBuffer::zeroed(context, values.len())?;
    a.upload_async(&mut source, first.view_mut(a)?)?;
    a.copy(first.view(a)?, second.view_mut(a)?)?;
    a.download_async(second.view(a)?, &mut target)?;
    assert!(target.as_slice()? == values);
    assert!(target.is_ready()?);

    a.upload(&[1, 2, 3], second.view_mut(a)?.slice(11..14)?)?;
    assert_eq!(second.view(a)?.slice(10..15)?.to_vec()?, [10, 1, 2, 3, 14]);
    Ok(())
}

fn fills_cover_the_view_and_no_more(rig: &Rig) -> Result<()> {
    fn check<T: Pod + PartialEq + Debug>(Rig { a, .. }: &Rig, value: T) -> Result<()> {
        let mut buffer = DeviceBuffer::<T>::zeroed(a, 39)?;
        a.fill(buffer.view_mut(a)?.slice(1..38)?, value)?;
        let values = buffer.to_vec(a)?;
        assert_flat(&values[1..38], value);
        assert_flat(&[values[0], values[38]], T::zeroed());
        Ok(())
    }
    check(rig, 0xA5u8)?;
    check(rig, 0x0102u16)?;
    check(rig, -1.5f32)?;
    check(rig, u32::MAX)?;
    check(rig, 0x0102_0304_0506_0708u64)?;
    check(rig, [1u8, 2, 3])
}

fn planes_copy_at_any_pitch_and_offset(Rig { context, a, .. }: &Rig) -> Result<()> {
    let row_bytes = 900;
    let rows = 225;
    let pixels = ramp(row_bytes * rows);
    let host_rows = |offset_bytes, pitch_bytes| HostRows {
        offset_bytes,
        pitch_bytes,
    };
    for (offset, pitch_bytes) in [(0, 900), (1, 901), (3, 1024)] {
        let shape = PlaneShape {
            pitch_bytes,
            row_bytes,
            rows,
        };
        let len = offset + shape.extent_bytes()?;
        let mut expected = vec![0xA5; len];
        for (row, pixels) in expected[offset..]
            .chunks_mut(pitch_bytes)
            .zip(pixels.chunks(row_bytes))
        {
            row[..row_bytes].copy_from_slice(pixels);
        }

        let mut pitched = PitchedBuffer::zeroed(a, row_bytes, rows)?;
        let mut loose = DeviceBuffer::from_slice(a, &vec![0xA5u8; len])?;
        a.upload_plane(&pixels, host_rows(0, row_bytes), pitched.plane_mut(a)?)?;
        a.copy_plane(pitched.plane(a)?, loose.view_mut(a)?.plane(offset, shape)?)?;
        assert!(loose.to_vec(a)? == expected, "pitch {pitch_bytes}");

        let mut pinned = PinnedBuffer::from_slice(context, &vec![0xA5u8; len])?;
        let layout = host_rows(offset, pitch_bytes);
        a.download_plane_async(pitched.plane(a)?, &mut pinned, layout)?;
        assert!(pinned.as_slice()? == expected, "pitch {pitch_bytes}");

        let mut packed = vec![0u8; pixels.len()];
        a.fill_plane(pitched.plane_mut(a)?, 0)?;
        a.upload_plane_async(&mut pinned, layout, pitched.plane_mut(a)?)?;
        a.download_plane(pitched.plane(a)?, &mut packed, host_rows(0, row_bytes))?;
        assert!(packed == pixels, "pitch {pitch_bytes}");
    }
    Ok(())
}

fn a_plane_fill_leaves_the_padding(Rig { a, .. }: &Rig) -> Result<()> {
    let mut buffer = DeviceBuffer::<u8>::zeroed(a, 15)?;
    let plane = buffer.view_mut(a)?.plane(0, PlaneShape::packed(5, 3))?;
    a.fill_plane(plane.region(1, 1, 3, 2)?, 9)?;
    let expected = [[0; 5], [0, 9, 9, 9, 0], [0, 9, 9, 9, 0]];
    assert_eq!(buffer.to_vec(a)?, expected.as_flattened());
    Ok(())
}

fn empty_buffers_work(Rig { context, a, b, .. }: &Rig) -> Result<()> {
    let source = DeviceBuffer::<u32>::from_slice(a, &[])?;
    let mut target = DeviceBuffer::zeroed(a, 0)?;
    let mut pinned = PinnedBuffer::zeroed(context, 0)?;
    b.copy(source.view(b)?, target.view_mut(b)?)?;
    b.fill(target.view_mut(b)?, 1)?;
    b.download_async(target.view(b)?, &mut pinned)?;
    assert_eq!(pinned.as_slice()?, []);
    assert_eq!(target.to_vec(a)?, []);
    a.fill_plane(PitchedBuffer::zeroed(a, 0, 0)?.plane_mut(a)?, 1)
}

fn wrong_sizes_and_streams_are_errors(Rig { context, a, b, .. }: &Rig) -> Result<()> {
    let mut buffer = DeviceBuffer::from_slice(a, &[5u32; 8])?;
    assert_fails(a.upload(&[0; 9], buffer.view_mut(a)?), &["8", "9"]);
    assert_fails(buffer.view(a)?.slice(4..9), &["4..9", "8"]);
    assert_fails(buffer.view(a)?.plane(1, PlaneShape::packed(16, 2)), &["32"]);
    assert_fails(
        DeviceBuffer::<u64>::zeroed(a, usize::MAX / 4),
        &["address space"],
    );
    assert_fails(
        PinnedBuffer::<u64>::zeroed(context, usize::MAX / 4),
        &["address space"],
    );
    assert_fails(
        PitchedBuffer::zeroed(a, 1 << 40, 1 << 40),
        &["address space"],
    );
    assert!(matches!(
        b.fill(buffer.view_mut(a)?, 0),
        Err(Error::WrongStream)
    ));
    assert_flat(&buffer.to_vec(a)?, 5);
    Ok(())
}

fn running_out_of_memory_leaves_the_context_usable(Rig { context, a, .. }: &Rig) -> Result<()> {
    let too_much = context.memory_info()?.total_bytes + (1 << 30);
    let error = DeviceBuffer::<u8>::zeroed(a, too_much).unwrap_err();
    assert!(error.is_out_of_memory() && !error.is_fatal(), "{error}");
    assert_eq!(DeviceBuffer::from_slice(a, &[1u8])?.to_vec(a)?, [1]);
    Ok(())
}

fn a_pool_counts_its_memory_and_may_go_before_its_buffers(
    Rig { context, a, .. }: &Rig,
) -> Result<()> {
    let pool = MemoryPool::new(context, u64::MAX)?;
    let buffer = DeviceBuffer::<u8>::zeroed_in(&pool, a, 1 << 20)?;
    let usage = pool.usage()?;
    assert_eq!(usage.used_bytes, 1 << 20);
    assert!(usage.reserved_bytes >= usage.used_bytes);

    drop(buffer);
    a.synchronize()?;
    pool.trim(0)?;
    let usage = pool.usage()?;
    assert_eq!((usage.used_bytes, usage.reserved_bytes), (0, 0));

    let mut survivor = DeviceBuffer::zeroed_in(&pool, a, 100)?;
    drop(pool);
    a.fill(survivor.view_mut(a)?, 3u8)?;
    assert_flat(&survivor.to_vec(a)?, 3);
    Ok(())
}
