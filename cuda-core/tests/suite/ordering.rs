//! Safe code cannot race. Each test holds one stream back, so a missing dependency gives wrong data.

use std::{mem, thread};

use cuda_core::{DeviceBuffer, Event, PinnedBuffer, Result, Stream};

use crate::rig::{Rig, assert_fails, assert_flat, on_fake_and_gpu};

on_fake_and_gpu! {
    a_read_waits_for_a_write_on_another_stream,
    a_write_waits_for_a_write_on_another_stream,
    a_write_waits_for_every_reader,
    a_free_waits_for_a_reader,
    the_host_cannot_alter_an_upload,
    the_host_waits_for_a_download,
    copies_of_one_pinned_buffer_keep_their_order,
    a_pinned_buffer_may_be_dropped_during_its_upload,
    threads_read_their_own_values,
    events_order_and_time_streams,
}

const LEN: usize = 10_000;

fn a_read_waits_for_a_write_on_another_stream(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let mut buffer = DeviceBuffer::from_slice(a, &[1u8; LEN])?;
    rig.delay(a)?;
    a.fill(buffer.view_mut(a)?, 2)?;
    assert_flat(&buffer.to_vec(b)?, 2);
    Ok(())
}

fn a_write_waits_for_a_write_on_another_stream(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let mut buffer = DeviceBuffer::from_slice(a, &[1u8; LEN])?;
    rig.delay(a)?;
    a.fill(buffer.view_mut(a)?, 2)?;
    b.fill(buffer.view_mut(b)?, 3)?;
    b.synchronize()?;
    a.synchronize()?;
    assert_flat(&buffer.to_vec(b)?, 3);
    Ok(())
}

fn a_write_waits_for_every_reader(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let c = &Stream::new(&rig.context)?;
    let mut source = DeviceBuffer::from_slice(a, &[1u8; LEN])?;
    let mut slow = DeviceBuffer::zeroed(b, LEN)?;
    let mut quick = DeviceBuffer::zeroed(c, LEN)?;
    rig.delay(b)?;
    b.copy(source.view(b)?, slow.view_mut(b)?)?;
    c.copy(source.view(c)?, quick.view_mut(c)?)?;
    a.fill(source.view_mut(a)?, 2)?;
    a.synchronize()?;
    assert_flat(&slow.to_vec(b)?, 1);
    assert_flat(&quick.to_vec(c)?, 1);
    Ok(())
}

fn a_free_waits_for_a_reader(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let source = DeviceBuffer::from_slice(a, &[0x11u8; LEN])?;
    let mut copy = DeviceBuffer::zeroed(b, LEN)?;
    rig.delay(b)?;
    b.copy(source.view(b)?, copy.view_mut(b)?)?;
    drop(source);
    let _successor = DeviceBuffer::from_slice(a, &[0x22u8; LEN])?;
    assert_flat(&copy.to_vec(b)?, 0x11);
    Ok(())
}

fn the_host_cannot_alter_an_upload(rig @ Rig { a, .. }: &Rig) -> Result<()> {
    let mut pinned = PinnedBuffer::from_slice(&rig.context, &[1.0f32; LEN])?;
    let mut buffer = DeviceBuffer::zeroed(a, LEN)?;
    rig.delay(a)?;
    // Whatever the call returns, safety does not hang on its destructor.
    mem::forget(a.upload_async(&mut pinned, buffer.view_mut(a)?));
    pinned.as_mut_slice()?[LEN - 1] = 2.0;
    assert_flat(&buffer.to_vec(a)?, 1.0);
    Ok(())
}

fn the_host_waits_for_a_download(rig @ Rig { a, .. }: &Rig) -> Result<()> {
    let mut pinned = PinnedBuffer::zeroed(&rig.context, LEN)?;
    let buffer = DeviceBuffer::from_slice(a, &[4u8; LEN])?;
    rig.delay(a)?;
    a.download_async(buffer.view(a)?, &mut pinned)?;
    assert_flat(pinned.as_slice()?, 4);
    Ok(())
}

fn copies_of_one_pinned_buffer_keep_their_order(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let mut pinned = PinnedBuffer::zeroed(&rig.context, LEN)?;
    let source = DeviceBuffer::from_slice(a, &[5u8; LEN])?;
    let mut target = DeviceBuffer::zeroed(b, LEN)?;
    rig.delay(a)?;
    a.download_async(source.view(a)?, &mut pinned)?;
    b.upload_async(&mut pinned, target.view_mut(b)?)?;
    assert_flat(&target.to_vec(b)?, 5);
    Ok(())
}

fn a_pinned_buffer_may_be_dropped_during_its_upload(rig @ Rig { a, .. }: &Rig) -> Result<()> {
    let mut pinned = PinnedBuffer::from_slice(&rig.context, &[6u8; LEN])?;
    let mut buffer = DeviceBuffer::zeroed(a, LEN)?;
    rig.delay(a)?;
    a.upload_async(&mut pinned, buffer.view_mut(a)?)?;
    drop(pinned);
    let _successor = PinnedBuffer::from_slice(&rig.context, &[7u8; LEN])?;
    assert_flat(&buffer.to_vec(a)?, 6);
    Ok(())
}

fn threads_read_their_own_values(rig: &Rig) -> Result<()> {
    let work = |value: u8| {
        let writer = &Stream::new(&rig.context)?;
        let reader = &Stream::new(&rig.context)?;
        let mut buffer = DeviceBuffer::zeroed(writer, LEN)?;
        rig.delay(writer)?;
        writer.fill(buffer.view_mut(writer)?, value)?;
        assert_flat(&buffer.to_vec(reader)?, value);
        Ok(())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (1..=8).map(|n| scope.spawn(move || work(n))).collect();
        threads.into_iter().try_for_each(|t| t.join().unwrap())
    })
}

fn events_order_and_time_streams(rig @ Rig { context, a, b, .. }: &Rig) -> Result<()> {
    let (start, end) = (Event::timed(context)?, Event::timed(context)?);
    a.record(&start)?;
    rig.delay(a)?;
    a.record(&end)?;
    b.wait_for(&end)?;
    b.synchronize()?;
    assert!(end.is_complete()? && b.is_idle()?);
    assert!(!end.elapsed_since(&start)?.is_zero());
    assert_fails(start.elapsed_since(&end), &["after the end"]);
    Ok(())
}
