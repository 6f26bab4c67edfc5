//! Keeping values until the GPU has finished with them.

use std::sync::Arc;

use cuda_core::{Context, DeviceBuffer, Error, InFlight, Result, Stream};
use fake_driver::{FakeDriver, Live};

use crate::guest::capture_and_replay;
use crate::rig::{Rig, on_fake_and_gpu, with_fake};

/// The driver's statuses for a fault in a kernel, which ruins the context, and for a lesser failure.
const ILLEGAL_ADDRESS: u32 = 700;
const OUT_OF_MEMORY: u32 = 2;

on_fake_and_gpu! {
    values_come_back_in_order_once_their_work_is_done,
    dropping_waits_for_the_work_and_frees_the_values,
    a_capture_stays_intact_and_its_value_is_leaked,
}

fn values_come_back_in_order_once_their_work_is_done(rig @ Rig { a, .. }: &Rig) -> Result<()> {
    let in_flight = InFlight::new();
    for value in 0..3 {
        rig.delay(a)?;
        in_flight.keep(a, value)?;
    }
    assert_eq!(in_flight.reap(), []);
    assert!(!in_flight.is_empty());
    in_flight.wait(a, 0)?;
    assert_eq!(in_flight.reap(), [0, 1, 2]);
    assert!(in_flight.is_empty());
    Ok(())
}

fn dropping_waits_for_the_work_and_frees_the_values(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let value = Arc::new(());
    let in_flight = InFlight::new();
    for stream in [a, b, a] {
        rig.delay(stream)?;
        in_flight.keep(stream, value.clone())?;
    }
    drop(in_flight);
    assert!(a.is_idle()? && b.is_idle()?);
    assert_eq!(Arc::strong_count(&value), 1);
    Ok(())
}

fn a_capture_stays_intact_and_its_value_is_leaked(rig @ Rig { a, b, .. }: &Rig) -> Result<()> {
    let earlier = Arc::new(());
    let captured = Arc::new(());
    let in_flight = InFlight::new();
    in_flight.keep(b, earlier.clone())?;
    in_flight.keep(a, earlier.clone())?;
    let nodes = capture_and_replay(a, || {
        rig.delay(a)?;
        let kept = in_flight.keep(a, captured.clone());
        assert!(matches!(kept, Err(Error::Capturing)));
        assert!(matches!(in_flight.wait(a, 0), Err(Error::Capturing)));
        assert!(in_flight.reap().is_empty());
        Ok(())
    })?;
    assert_eq!(nodes, 1);
    b.synchronize()?;
    assert_eq!(in_flight.reap().len(), 2);
    drop(in_flight);
    assert_eq!(Arc::strong_count(&captured), 2);
    Ok(())
}

#[test]
fn a_wait_goes_no_further_than_its_bound_or_its_stream() {
    with_fake(|fake, rig @ Rig { a, b, .. }| {
        let in_flight = InFlight::new();
        for (stream, value) in [(b, "b1"), (a, "a1"), (a, "a2"), (a, "a3")] {
            rig.delay(stream)?;
            in_flight.keep(stream, value)?;
        }
        fake.take_calls();
        in_flight.wait(a, 3)?;
        assert!(fake.take_calls().is_empty());
        in_flight.wait(a, 1)?;
        assert_eq!(in_flight.reap(), ["a1", "a2"]);
        Ok(())
    });
}

#[test]
fn events_are_reused_and_go_with_their_stream() {
    with_fake(|fake, rig @ Rig { context, a, .. }| {
        let in_flight = InFlight::new();
        for value in 0..20 {
            let brief = Stream::new(context)?;
            rig.delay(&brief)?;
            in_flight.keep(&brief, value)?;
            drop(brief);
            assert_eq!(in_flight.reap(), [value]);
        }
        for value in 0..20 {
            in_flight.keep(a, value)?;
            assert_eq!(in_flight.reap(), [value]);
        }
        assert_eq!(fake.live().events, 1);
        Ok(())
    });
}

#[test]
fn it_serves_two_contexts() -> Result<()> {
    let fake = FakeDriver::new();
    fake.set_device_count(2);
    let in_flight = InFlight::new();
    for device in [0, 1, 0] {
        let stream = Stream::new(&Context::primary(&fake.driver().device(device)?)?)?;
        in_flight.keep(&stream, device)?;
        assert_eq!(in_flight.reap(), [device]);
    }
    drop(in_flight);
    assert_eq!(fake.live(), Live::default());
    Ok(())
}

#[test]
fn a_value_that_cannot_be_tracked_is_leaked() {
    for function in ["cuStreamIsCapturing", "cuEventCreate", "cuEventRecord"] {
        with_fake(|fake, Rig { a, .. }| {
            let value = Arc::new(());
            let in_flight = InFlight::new();
            fake.fail_function(function, OUT_OF_MEMORY);
            assert!(in_flight.keep(a, value.clone()).is_err(), "{function}");
            fake.fail_function(function, 0);
            drop(in_flight);
            assert_eq!(Arc::strong_count(&value), 2, "{function}");
            Ok(())
        });
    }
}

#[test]
fn a_value_whose_work_cannot_be_awaited_is_leaked() {
    with_fake(|fake, rig @ Rig { context, a, .. }| {
        let value = Arc::new(());
        let in_flight = InFlight::new();
        rig.delay(a)?;
        in_flight.keep(a, value.clone())?;
        fake.fail_function("cuEventQuery", OUT_OF_MEMORY);
        fake.fail_function("cuEventSynchronize", OUT_OF_MEMORY);
        assert!(in_flight.wait(a, 0).is_err());
        assert!(in_flight.reap().is_empty());
        drop(in_flight);
        assert_eq!(Arc::strong_count(&value), 2);
        assert!(context.take_drop_error().is_some());
        Ok(())
    });
}

#[test]
fn dropping_during_a_capture_leaks() {
    with_fake(|_, rig @ Rig { context, a, .. }| {
        let value = Arc::new(());
        let in_flight = InFlight::new();
        rig.delay(a)?;
        in_flight.keep(a, value.clone())?;
        capture_and_replay(a, || {
            drop(in_flight);
            Ok(())
        })?;
        assert_eq!(Arc::strong_count(&value), 2);
        assert!(matches!(context.take_drop_error(), Some(Error::Capturing)));
        Ok(())
    });
}

#[test]
fn a_ruined_context_gives_its_values_back() -> Result<()> {
    let fake = FakeDriver::new();
    let stream = Stream::new(&fake.context())?;
    let _unfinished = DeviceBuffer::<u8>::zeroed(&stream, 100)?;
    let in_flight = InFlight::new();
    in_flight.keep(&stream, 7)?;
    assert_eq!(in_flight.reap(), []);
    fake.ruin_contexts(ILLEGAL_ADDRESS);
    assert_eq!(in_flight.reap(), [7]);
    Ok(())
}
