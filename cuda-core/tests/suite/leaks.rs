//! Long runs hold a bounded amount. The rig checks that nothing is left at the end.

use std::ops::Range;

use cuda_core::{DeviceBuffer, LaunchConfig, PitchedBuffer, Result, Sampler, Stream, Texture};
use fake_driver::FakeDriver;

use crate::guest::capture_and_replay;
use crate::rig::{Rig, on_fake_and_gpu, with_fake};
use crate::textures::GRAY;

on_fake_and_gpu!(frames_of_many_sizes_take_bounded_memory);

const UNKNOWN: u32 = 999;

fn frames_of_many_sizes_take_bounded_memory(Rig { context, a, b, .. }: &Rig) -> Result<()> {
    for frame in 0..10_000 {
        let image = PitchedBuffer::zeroed(a, 1 + frame % 1000, 16)?;
        Texture::new(image.plane(b)?, GRAY, Sampler::default())?;
        if frame % 10 == 0 {
            a.synchronize()?;
        }
    }
    a.synchronize()?;
    let usage = context.memory_pool()?.unwrap().usage()?;
    assert_eq!(usage.used_bytes, 0);
    assert!(usage.reserved_bytes <= 256 << 20, "{usage:?}");
    Ok(())
}

/// Loads a module of its own for each number, launches its kernel and drops it.
fn launch_new_modules(stream: &Stream, numbers: Range<u32>) -> Result<()> {
    for number in numbers {
        let module = stream.context().load_ptx(&format!("kernel {number}"))?;
        // SAFETY: the fake runs no code.
        unsafe { stream.launch(&module.kernel("kernel")?, LaunchConfig::linear(1, 1), &()) }?;
    }
    Ok(())
}

#[test]
fn unused_modules_are_unloaded_after_their_launches() {
    with_fake(|fake, Rig { context, a, .. }| {
        let load = |n: u32| context.load_ptx(&format!("kernel {n}"));
        let kept = load(0)?;
        for n in 1..1000 {
            launch_new_modules(a, n..n + 1)?;
            a.synchronize()?;
            assert!(fake.live().modules <= 131, "{:?}", fake.live());
        }
        fake.take_calls();
        assert_eq!(load(0)?.raw(), kept.raw());
        load(999)?;
        assert_eq!(fake.take_calls(), [""; 0]);
        Ok(())
    });
}

#[test]
fn unloading_modules_waits_for_no_stream() {
    with_fake(|fake, rig @ Rig { a, b, .. }| {
        rig.delay(b)?;
        launch_new_modules(a, 0..300)?;
        let calls = fake.take_calls();
        assert!(!calls.iter().any(|call| call.contains("Synchronize")));

        // Any stream may have launched them, so one busy stream keeps them all.
        a.synchronize()?;
        launch_new_modules(a, 300..301)?;
        assert_eq!(fake.live().modules, 302);

        b.synchronize()?;
        for n in 301..304 {
            launch_new_modules(a, n..n + 1)?;
            a.synchronize()?;
        }
        assert!(fake.live().modules <= 131, "{:?}", fake.live());
        Ok(())
    });
}

#[test]
fn unloading_modules_leaves_a_capture_alone() {
    // In the second case, unloading has begun before the capture does.
    for before in [0, 150] {
        with_fake(|fake, rig @ Rig { context, a, b, .. }| {
            launch_new_modules(a, 0..before)?;
            let nodes = capture_and_replay(b, || {
                launch_new_modules(a, before..200)?;
                rig.delay(b)
            })?;
            assert_eq!((nodes, fake.live().modules), (1, 201));
            assert!(context.take_drop_error().is_none());
            Ok(())
        });
    }
}

#[test]
fn unloading_modules_resumes_after_a_failure() {
    for call in ["cuEventCreate", "cuEventRecord", "cuEventQuery"] {
        with_fake(|fake, Rig { context, a, .. }| {
            fake.fail_function(call, UNKNOWN);
            launch_new_modules(a, 0..150)?;
            assert_eq!(fake.live().modules, 151);
            assert!(context.take_drop_error().is_some());

            fake.fail_function(call, 0);
            a.synchronize()?;
            launch_new_modules(a, 150..151)?;
            assert!(fake.live().modules <= 131, "{:?}", fake.live());
            Ok(())
        });
    }
}

#[test]
fn no_module_is_unloaded_after_a_stream_could_not_be_awaited() -> Result<()> {
    let fake = FakeDriver::new();
    let context = fake.context();
    let lost = Stream::new(&context)?;
    launch_new_modules(&lost, 0..10)?;
    fake.fail_function("cuStreamSynchronize", UNKNOWN);
    drop(lost);
    fake.fail_function("cuStreamSynchronize", 0);
    for n in 10..200 {
        launch_new_modules(&Stream::new(&context)?, n..n + 1)?;
    }
    drop(context);
    assert_eq!(fake.live().modules, 200);
    Ok(())
}

#[test]
fn a_table_lets_go_of_the_streams_that_read_it() {
    with_fake(|fake, Rig { context, a, .. }| {
        let table = DeviceBuffer::from_slice(a, &[1u8])?;
        for _ in 0..1000 {
            assert_eq!(table.to_vec(&Stream::new(context)?)?, [1]);
        }
        assert_eq!(fake.live().streams, 2);
        Ok(())
    });
}
