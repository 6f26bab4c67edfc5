//! A buffer orders the streams that use it, and keeps only its home alive.

use std::ffi::c_void;
use std::sync::{Arc, Barrier};
use std::{ptr, thread};

use cuda_core::{Context, DeviceBuffer, Error, Result, Stream};
use fake_driver::FakeDriver;

use crate::guest::capture_and_replay;
use crate::rig::{Rig, assert_flat, on_fake_and_gpu, raw, with_fake};

on_fake_and_gpu! {
    a_hosts_stream_may_be_destroyed_before_a_buffer_that_it_read,
    a_second_wrapper_is_followed_after_the_first_is_dropped,
    a_new_wrapper_needs_no_event_after_the_old_one_is_dropped,
    a_stream_and_a_buffer_may_be_dropped_by_two_threads_at_once,
    a_hosts_stream_may_be_destroyed_before_a_buffer_that_it_wrote_away,
    a_write_away_follows_earlier_reads_and_writes,
    every_kind_of_view_follows_a_write_away,
    a_write_follows_a_read_at_home_after_a_write_away,
    a_free_follows_a_write_away,
    a_write_away_can_be_captured,
}

const LEN: usize = 10_000;
const UNKNOWN: u32 = 999;

/// A stream that a host application made. Dropping it destroys the stream.
struct HostStream {
    context: Context,
    handle: *mut c_void,
}

impl HostStream {
    fn new(context: &Context) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        let create = || unsafe { raw!(context.driver(), cuStreamCreate(&mut handle, 1)) };
        context.with_current(create)?;
        Ok(Self {
            context: context.clone(),
            handle: handle.cast(),
        })
    }

    fn wrap(&self) -> Result<Stream> {
        // SAFETY: each test drops its wrappers before `self`, and makes none a buffer's home.
        unsafe { Stream::from_raw(&self.context, self.handle, None) }
    }
}

impl Drop for HostStream {
    fn drop(&mut self) {
        let driver = self.context.driver();
        // SAFETY: the stream's wrappers are gone.
        let destroy = || unsafe { raw!(driver, cuStreamDestroy_v2(self.handle.cast())) };
        self.context.with_current(destroy).unwrap();
    }
}

fn a_hosts_stream_may_be_destroyed_before_a_buffer_that_it_read(rig: &Rig) -> Result<()> {
    let host = HostStream::new(&rig.context)?;
    let owner = Arc::new(());
    let table = DeviceBuffer::from_slice(&rig.a, &[1u8; LEN])?;
    // SAFETY: the wrapper is dropped before the host's stream.
    let stream = unsafe { Stream::from_raw(&rig.context, host.handle, Some(owner.clone())) }?;
    assert_flat(&table.to_vec(&stream)?, 1);
    drop(stream);
    assert_eq!(Arc::strong_count(&owner), 1);
    drop(host);
    drop(table);
    Ok(())
}

fn a_second_wrapper_is_followed_after_the_first_is_dropped(rig: &Rig) -> Result<()> {
    let host = HostStream::new(&rig.context)?;
    let a = &rig.a;
    let first = host.wrap()?;
    let second = &host.wrap()?;
    let mut source = DeviceBuffer::from_slice(a, &[1u8; LEN])?;
    let mut copy = DeviceBuffer::zeroed(&rig.b, LEN)?;
    source.view(&first)?;
    let view = source.view(second)?;
    drop(first);
    rig.delay(second)?;
    second.copy(view, copy.view_mut_away(second)?)?;
    a.fill(source.view_mut(a)?, 2)?;
    a.synchronize()?;
    assert_flat(&copy.to_vec(second)?, 1);
    Ok(())
}

fn a_new_wrapper_needs_no_event_after_the_old_one_is_dropped(rig: &Rig) -> Result<()> {
    let host = HostStream::new(&rig.context)?;
    let a = &rig.a;
    let mut source = DeviceBuffer::zeroed(a, LEN)?;
    let mut copy = DeviceBuffer::zeroed(a, LEN)?;
    rig.delay(a)?;
    a.fill(source.view_mut(a)?, 1u8)?;
    source.view(&host.wrap()?)?;
    copy.view_mut_away(&host.wrap()?)?;
    let stream = &host.wrap()?;
    capture_and_replay(stream, || {
        stream.copy(source.view(stream)?, copy.view_mut_away(stream)?)
    })?;
    assert_flat(&copy.to_vec(a)?, 1);
    Ok(())
}

fn a_stream_and_a_buffer_may_be_dropped_by_two_threads_at_once(rig: &Rig) -> Result<()> {
    let mut copy = DeviceBuffer::zeroed(&rig.b, LEN)?;
    for value in 0..=255u8 {
        let host = HostStream::new(&rig.context)?;
        let start = &Barrier::new(2);
        let stream = host.wrap()?;
        let source = DeviceBuffer::from_slice(&rig.a, &[value; LEN])?;
        stream.copy(source.view(&stream)?, copy.view_mut_away(&stream)?)?;
        thread::scope(|scope| {
            let other = scope.spawn(move || {
                start.wait();
                drop(source);
                rig.a.synchronize()
            });
            start.wait();
            drop((stream, host));
            other.join().unwrap()
        })?;
        assert_flat(&copy.to_vec(&rig.b)?, value);
    }
    Ok(())
}

fn a_hosts_stream_may_be_destroyed_before_a_buffer_that_it_wrote_away(rig: &Rig) -> Result<()> {
    let host = HostStream::new(&rig.context)?;
    let stream = host.wrap()?;
    let mut buffer = DeviceBuffer::zeroed(&rig.a, LEN)?;
    rig.delay(&stream)?;
    stream.fill(buffer.view_mut_away(&stream)?, 2u8)?;
    assert_eq!(*buffer.home(), rig.a);
    drop((stream, host));
    assert_flat(&buffer.to_vec(&rig.a)?, 2);
    Ok(())
}

fn a_write_away_follows_earlier_reads_and_writes(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let away = &Stream::new(&rig.context)?;
    for earlier in [a, b] {
        let mut buffer = DeviceBuffer::from_slice(a, &[1u8; LEN])?;
        let mut copy = DeviceBuffer::zeroed(earlier, LEN)?;
        rig.delay(earlier)?;
        earlier.copy(buffer.view(earlier)?, copy.view_mut(earlier)?)?;
        away.fill(buffer.view_mut_away(away)?, 2)?;
        away.synchronize()?;
        assert_flat(&copy.to_vec(earlier)?, 1);

        rig.delay(earlier)?;
        earlier.fill(buffer.view_mut(earlier)?, 3)?;
        away.fill(buffer.view_mut_away(away)?, 4)?;
        away.synchronize()?;
        earlier.synchronize()?;
        assert_flat(&buffer.to_vec(away)?, 4);
    }
    Ok(())
}

fn every_kind_of_view_follows_a_write_away(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let away = &Stream::new(&rig.context)?;
    let written_away = || {
        let mut buffer = DeviceBuffer::from_slice(a, &[1u8; LEN])?;
        rig.delay(away)?;
        away.fill(buffer.view_mut_away(away)?, 2)?;
        Ok(buffer)
    };
    for later in [a, b, away] {
        assert_flat(&written_away()?.to_vec(later)?, 2);

        let mut buffer = written_away()?;
        assert_flat(&buffer.view_mut_away(later)?.as_ref().to_vec()?, 2);
        assert_eq!(buffer.home(), a);

        let mut buffer = written_away()?;
        assert_flat(&buffer.view_mut(later)?.as_ref().to_vec()?, 2);
        assert_eq!(buffer.home(), later);
    }
    Ok(())
}

fn a_write_follows_a_read_at_home_after_a_write_away(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let mut buffer = DeviceBuffer::zeroed(a, LEN)?;
    let mut copy = DeviceBuffer::zeroed(a, LEN)?;
    b.fill(buffer.view_mut_away(b)?, 1u8)?;
    rig.delay(a)?;
    a.copy(buffer.view(a)?, copy.view_mut(a)?)?;
    b.fill(buffer.view_mut_away(b)?, 2)?;
    b.synchronize()?;
    assert_flat(&copy.to_vec(a)?, 1);
    Ok(())
}

fn a_free_follows_a_write_away(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let mut buffer = DeviceBuffer::zeroed(a, LEN)?;
    rig.delay(b)?;
    b.fill(buffer.view_mut_away(b)?, 0x11u8)?;
    drop(buffer);
    let successor = DeviceBuffer::from_slice(a, &[0x22u8; LEN])?;
    b.synchronize()?;
    assert_flat(&successor.to_vec(a)?, 0x22);
    Ok(())
}

fn a_write_away_can_be_captured(Rig { a, b, .. }: &Rig) -> Result<()> {
    let mut scratch = DeviceBuffer::zeroed(a, LEN)?;
    let mut unprepared = DeviceBuffer::<u8>::zeroed(a, LEN)?;
    let mut output = DeviceBuffer::zeroed(b, LEN)?;
    scratch.view_mut_away(b)?;
    let nodes = capture_and_replay(b, || {
        assert!(matches!(unprepared.view_mut_away(b), Err(Error::Capturing)));
        b.fill(scratch.view_mut_away(b)?, 5u8)?;
        b.copy(scratch.view(b)?, output.view_mut(b)?)?;
        b.fill(scratch.view_mut_away(b)?, 6)
    })?;
    assert_eq!(nodes, 3);
    assert_flat(&output.to_vec(a)?, 5);
    assert_flat(&scratch.to_vec(a)?, 6);
    Ok(())
}

#[test]
fn repeated_views_make_no_driver_call_and_no_allocation() {
    with_fake(|fake, Rig { a, b, .. }| {
        let table = DeviceBuffer::from_slice(a, &[1u8])?;
        let mut scratch = DeviceBuffer::<u8>::zeroed(a, 1)?;
        let first = allocation_counter::measure(|| assert!(scratch.view_mut_away(b).is_ok()));
        fake.take_calls();
        let later = allocation_counter::measure(|| {
            for _ in 0..3 {
                table.view(b).unwrap();
                scratch.view(b).unwrap();
                scratch.view_mut_away(b).unwrap();
            }
        });
        assert_eq!((first.count_total, later.count_total), (0, 0));
        assert_eq!(fake.take_calls(), [""; 0]);
        Ok(())
    });
}

#[test]
fn a_stream_of_another_context_cannot_write_away() -> Result<()> {
    let fake = FakeDriver::new();
    fake.set_device_count(2);
    let other = Stream::new(&Context::primary(&fake.driver().device(1)?)?)?;
    let mut buffer = DeviceBuffer::<u8>::zeroed(&Stream::new(&fake.context())?, 1)?;
    let outcome = buffer.view_mut_away(&other);
    assert!(matches!(outcome, Err(Error::WrongContext)));
    Ok(())
}

#[test]
fn a_buffer_is_withheld_and_leaked_if_a_dropped_stream_could_not_be_awaited() -> Result<()> {
    let fake = FakeDriver::new();
    let home = &Stream::new(&fake.context())?;
    let mut read = DeviceBuffer::from_slice(home, &[1u8])?;
    let mut written = DeviceBuffer::zeroed(home, 1)?;
    let lost = Stream::new(home.context())?;
    lost.copy(read.view(&lost)?, written.view_mut_away(&lost)?)?;
    fake.fail_function("cuStreamSynchronize", UNKNOWN);
    drop(lost);
    fake.fail_function("cuStreamSynchronize", 0);

    assert_eq!(read.to_vec(home)?, [1]);
    for outcome in [
        read.view_mut(home).map(drop),
        written.view(home).map(drop),
        written.view_mut_away(home).map(drop),
    ] {
        assert!(matches!(outcome, Err(Error::CompletionUnknown)));
    }
    drop((read, written));
    assert_eq!(fake.live().device_allocations, 2);
    Ok(())
}

#[test]
fn a_wrapper_dropped_during_a_capture_loses_nothing_while_another_lives() -> Result<()> {
    let fake = FakeDriver::new();
    let host = HostStream::new(&fake.context())?;
    let home = &Stream::new(&host.context)?;
    let kept = &host.wrap()?;
    let mut buffer = DeviceBuffer::zeroed(home, LEN)?;
    buffer.view_mut_away(kept)?;
    capture_and_replay(kept, || {
        let brief = &host.wrap()?;
        brief.fill(buffer.view_mut_away(brief)?, 1u8)
    })?;
    assert_flat(&buffer.to_vec(home)?, 1);
    drop(buffer);
    assert_eq!(fake.live().device_allocations, 0);
    Ok(())
}
