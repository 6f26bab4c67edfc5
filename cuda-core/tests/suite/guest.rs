//! Living in a host application: its contexts, streams, memory and graph captures.

use std::sync::Arc;
use std::{ptr, thread};

use cuda_core::sys::{CU_STREAM_PER_THREAD, CUcontext, CUstreamCaptureMode};
use cuda_core::{
    Context, DeviceBuffer, DeviceMut, Driver, Error, PinnedBuffer, PitchedBuffer, Result, Sampler,
    Stream, Texture,
};
use fake_driver::{FakeDriver, Live};

use crate::rig::{Rig, assert_flat, on_fake_and_gpu, raw};
use crate::textures::GRAY;

on_fake_and_gpu! {
    a_hosts_context_stream_and_memory_are_borrowed_and_left_intact,
    the_hosts_current_context_is_restored,
    the_default_stream_is_ordered_too,
    resources_work_and_drop_on_a_fresh_thread,
    captured_work_replays,
    what_would_spoil_a_capture_is_refused,
    housekeeping_waits_until_a_capture_is_over,
}

fn current_context(driver: Driver) -> CUcontext {
    let mut context = ptr::null_mut();
    // SAFETY: the pointer is to a local.
    unsafe { raw!(driver, cuCtxGetCurrent(&mut context)) };
    context
}

/// Captures what `work` queues on `stream`, as a host would, and replays it three times. Returns
/// the number of nodes in the graph.
pub fn capture_and_replay(stream: &Stream, work: impl FnOnce() -> Result<()>) -> Result<usize> {
    let driver = stream.context().driver();
    let queue = stream.raw().cast();
    let mut graph = ptr::null_mut();
    let mut instance = ptr::null_mut();
    let mut nodes = 0;
    let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
    stream.context().with_current(|| {
        // SAFETY: the stream is alive.
        unsafe { raw!(driver, cuStreamBeginCapture_v2(queue, mode)) };
        let outcome = work();
        // SAFETY: the pointers are to locals, and the caller's buffers outlive the replays.
        unsafe {
            raw!(driver, cuStreamEndCapture(queue, &mut graph));
            raw!(driver, cuGraphGetNodes(graph, ptr::null_mut(), &mut nodes));
            raw!(driver, cuGraphInstantiateWithFlags(&mut instance, graph, 0));
            for _ in 0..3 {
                raw!(driver, cuGraphLaunch(instance, queue));
            }
            raw!(driver, cuStreamSynchronize(queue));
            raw!(driver, cuGraphExecDestroy(instance));
            raw!(driver, cuGraphDestroy(graph));
        }
        outcome.map(|()| nodes)
    })?
}

fn a_hosts_context_stream_and_memory_are_borrowed_and_left_intact(rig: &Rig) -> Result<()> {
    let driver = rig.context.driver();
    let owner = Arc::new(());
    let mut context = ptr::null_mut();
    let mut stream = ptr::null_mut();
    let mut memory = 0;
    let mut result = [0u8; 64];
    // SAFETY: the pointers are to locals, and the host's handles outlive all that borrows them.
    unsafe {
        raw!(driver, cuCtxCreate_v2(&mut context, 0, 0));
        raw!(driver, cuStreamCreate(&mut stream, 1));
        raw!(driver, cuMemAlloc_v2(&mut memory, 64));
        {
            let context = Context::from_raw_in(&driver, context.cast(), Some(owner.clone()))?;
            assert_ne!(context, rig.context);
            assert_eq!(context.device(), rig.context.device());
            let stream = Stream::from_raw(&context, stream.cast(), Some(owner.clone()))?;
            let ours = DeviceBuffer::from_slice(&stream, &[9u8; 64])?;
            stream.copy(
                ours.view(&stream)?,
                DeviceMut::from_raw(&stream, memory, 64)?,
            )?;
            assert!(matches!(ours.view(&rig.a), Err(Error::WrongContext)));
            drop((context, stream));
            assert_eq!(Arc::strong_count(&owner), 3, "the buffer still needs both");
        }
        assert_eq!(Arc::strong_count(&owner), 1);
        assert_eq!(current_context(driver), context);
        raw!(
            driver,
            cuMemcpyDtoHAsync_v2(result.as_mut_ptr().cast(), memory, 64, stream)
        );
        raw!(driver, cuStreamSynchronize(stream));
        raw!(driver, cuMemFree_v2(memory));
        raw!(driver, cuStreamDestroy_v2(stream));
        raw!(driver, cuCtxDestroy_v2(context));
    }
    assert_flat(&result, 9);
    Ok(())
}

fn the_hosts_current_context_is_restored(Rig { context, a, .. }: &Rig) -> Result<()> {
    let driver = context.driver();
    let mut hosts = ptr::null_mut();
    let round_trip = || DeviceBuffer::from_slice(a, &[1u8])?.to_vec(a);
    assert_eq!(round_trip()?, [1]);
    assert!(current_context(driver).is_null());

    // SAFETY: the pointer is to a local.
    unsafe { raw!(driver, cuCtxCreate_v2(&mut hosts, 0, 0)) };
    assert_eq!(round_trip()?, [1]);
    assert_eq!(
        context.with_current(|| current_context(driver).cast())?,
        context.raw()
    );
    let unwind = || context.with_current(|| std::panic::resume_unwind(Box::new(())));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(unwind)).is_err());
    assert_eq!(current_context(driver), hosts);
    // SAFETY: nothing uses the context.
    unsafe { raw!(driver, cuCtxDestroy_v2(hosts)) };
    Ok(())
}

fn the_default_stream_is_ordered_too(rig @ Rig { context, a, .. }: &Rig) -> Result<()> {
    // SAFETY: the default streams last as long as the context.
    let borrow = |handle| unsafe { Stream::from_raw(context, handle, None) };
    let default = &borrow(CU_STREAM_PER_THREAD.cast())?;
    assert!(default.raw().is_null() && *default == borrow(ptr::null_mut())?);
    let mut pinned = PinnedBuffer::from_slice(context, &[1u8; 1000])?;
    let mut buffer = DeviceBuffer::zeroed(default, 1000)?;
    rig.delay(default)?;
    default.upload_async(&mut pinned, buffer.view_mut(default)?)?;
    pinned.as_mut_slice()?.fill(2);
    assert_flat(&buffer.to_vec(a)?, 1);
    Ok(())
}

fn resources_work_and_drop_on_a_fresh_thread(Rig { context, .. }: &Rig) -> Result<()> {
    let driver = context.driver();
    let stream = Stream::new(context)?;
    let buffer = DeviceBuffer::from_slice(&stream, &[8u8; 100])?;
    let mut pinned = PinnedBuffer::zeroed(context, 100)?;
    let elsewhere = thread::spawn(move || {
        stream.download_async(buffer.view(&stream)?, &mut pinned)?;
        assert_flat(pinned.as_slice()?, 8);
        drop((stream, buffer, pinned));
        assert!(current_context(driver).is_null());
        Ok(())
    });
    elsewhere.join().unwrap()
}

fn captured_work_replays(Rig { a, b, .. }: &Rig) -> Result<()> {
    let table = DeviceBuffer::from_slice(b, &[3u32; 100])?;
    let mut target = DeviceBuffer::zeroed(a, 100)?;
    let nodes = capture_and_replay(a, || {
        assert!(a.is_capturing()?);
        a.copy(table.view(a)?, target.view_mut(a)?)
    })?;
    assert_eq!(nodes, 1);
    assert_flat(&target.to_vec(a)?, 3);
    drop((table, target));
    assert_flat(&DeviceBuffer::<u32>::zeroed(a, 100)?.to_vec(b)?, 0);
    Ok(())
}

fn what_would_spoil_a_capture_is_refused(Rig { context, a, b, .. }: &Rig) -> Result<()> {
    let mut elsewhere = DeviceBuffer::<u8>::zeroed(b, 100)?;
    let mut here = DeviceBuffer::zeroed(a, 100)?;
    let mut pinned = PinnedBuffer::zeroed(context, 100)?;
    let image = PitchedBuffer::zeroed(a, 8, 8)?;
    let nodes = capture_and_replay(a, || {
        for outcome in [
            Texture::new(image.plane(a)?, GRAY, Sampler::default()).map(drop),
            elsewhere.view(a).map(drop),
            elsewhere.view_mut(a).map(drop),
            DeviceBuffer::<u8>::zeroed(a, 1).map(drop),
            a.upload(&[2; 100], here.view_mut(a)?),
            a.download_async(here.view(a)?, &mut pinned),
        ] {
            assert!(matches!(outcome, Err(Error::Capturing)), "{outcome:?}");
        }
        a.fill(here.view_mut(a)?, 1u8)
    })?;
    assert_eq!(nodes, 1);
    assert_flat(&here.to_vec(b)?, 1);
    assert_flat(&elsewhere.to_vec(a)?, 0);
    Ok(())
}

fn housekeeping_waits_until_a_capture_is_over(Rig { context, a, b, .. }: &Rig) -> Result<()> {
    // A table with many finished readers.
    let table = DeviceBuffer::from_slice(b, &[3u8; 100])?;
    for _ in 0..16 {
        table.view(&Stream::new(context)?)?;
    }
    let mut target = DeviceBuffer::zeroed(a, 100)?;
    capture_and_replay(a, || a.copy(table.view(a)?, target.view_mut(a)?))?;
    assert_flat(&target.to_vec(a)?, 3);
    Ok(())
}

#[test]
fn a_buffer_dropped_during_a_capture_is_leaked_for_the_graph() -> Result<()> {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context())?;
    let mut buffer = DeviceBuffer::zeroed(stream, 100)?;
    capture_and_replay(stream, move || stream.fill(buffer.view_mut(stream)?, 1u8))?;
    assert!(matches!(
        stream.context().take_drop_error(),
        Some(Error::Capturing)
    ));
    assert_eq!(fake.live().device_allocations, 1);
    Ok(())
}

#[test]
fn another_owner_of_the_primary_context_is_not_disturbed() -> Result<()> {
    let fake = FakeDriver::new();
    let driver = fake.driver();
    let mut context = ptr::null_mut();
    let mut memory = 0;
    // SAFETY: the pointers are to locals.
    unsafe {
        raw!(driver, cuDevicePrimaryCtxRetain(&mut context, 0));
        raw!(driver, cuCtxPushCurrent_v2(context));
        raw!(driver, cuMemAlloc_v2(&mut memory, 64));
    }
    let theirs = fake.live();
    DeviceBuffer::from_slice(&Stream::new(&fake.context())?, &[1u8])?;
    assert_eq!((fake.live(), current_context(driver)), (theirs, context));
    // SAFETY: the memory is the host's, and nothing uses it.
    unsafe { raw!(driver, cuMemFree_v2(memory)) };
    Ok(())
}

#[test]
fn two_contexts_and_a_buffer_drop_in_any_order() -> Result<()> {
    for order in [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ] {
        let fake = FakeDriver::new();
        fake.set_device_count(2);
        let mut first = Some(fake.context());
        let mut buffer = Some(DeviceBuffer::from_slice(
            &Stream::new(&fake.context())?,
            &[7u8],
        )?);
        let mut second = Some(Context::primary(&fake.driver().device(1)?)?);
        for step in order {
            match step {
                0 => drop(first.take()),
                1 => drop(buffer.take()),
                _ => drop(second.take()),
            }
            if let Some(buffer) = &buffer {
                let read = || buffer.to_vec(buffer.home());
                let values = match &second {
                    Some(other) => other.with_current(read)?,
                    None => read(),
                };
                assert_eq!(values?, [7]);
            }
        }
        assert_eq!(fake.live(), Live::default());
    }
    Ok(())
}
