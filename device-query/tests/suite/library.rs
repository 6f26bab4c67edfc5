//! `DeviceInfo`, on the fake driver.

use cuda_core::{Context, DeviceBuffer, Stream};
use device_query::{ComputeCapability, DeviceInfo, FeatureSet, Result};
use fake_driver::{FakeDriver, Live};

fn info_of(major: u32, minor: u32, multiprocessors: u32) -> Result<DeviceInfo> {
    let fake = FakeDriver::new();
    fake.set_compute_capability(0, ComputeCapability::new(major, minor));
    fake.set_attribute(0, 16, multiprocessors);
    DeviceInfo::current_in(&fake.driver())
}

#[test]
fn cores_are_known_or_left_out() -> Result<()> {
    for (major, minor, multiprocessors, architecture, cores) in [
        (8, 0, 108, Some("Ampere"), Some(6912)),
        (8, 6, 82, Some("Ampere"), Some(10_496)),
        (12, 0, 170, Some("Blackwell"), Some(21_760)),
        (99, 0, 170, None, None),
    ] {
        let info = info_of(major, minor, multiprocessors)?;
        assert_eq!((info.architecture, info.cores), (architecture, cores));
        assert_eq!(
            info.peak_bandwidth_bytes_per_second.is_some(),
            cores.is_some()
        );
    }
    Ok(())
}

#[test]
fn support_and_compatibility_follow_the_compute_capability() -> Result<()> {
    let kepler = info_of(3, 2, 1)?;
    assert!(kepler.supports(FeatureSet::WARP_SHUFFLE_FUNCTIONS));
    assert!(kepler.supports(FeatureSet::COMPUTE_32));
    assert!(!kepler.supports(FeatureSet::DYNAMIC_PARALLELISM));
    assert!(!kepler.is_compatible());
    assert!(info_of(5, 0, 1)?.is_compatible());
    assert!(info_of(10, 0, 1)?.supports(FeatureSet::compute(8, 9)));
    Ok(())
}

#[test]
fn only_the_memory_queries_open_a_context() -> Result<()> {
    let fake = FakeDriver::new();
    fake.set_memory(0, 1000);
    let info = DeviceInfo::current_in(&fake.driver())?;
    assert!(
        !fake
            .take_calls()
            .iter()
            .any(|call| call.contains("PrimaryCtx"))
    );

    let buffer = DeviceBuffer::<u8>::zeroed(&Stream::new(&fake.context())?, 300)?;
    assert_eq!((info.free_memory()?, info.total_memory()?), (700, 1000));
    drop(buffer);
    assert_eq!(info.free_memory()?, 1000);
    assert_eq!(fake.live(), Live::default());
    Ok(())
}

#[test]
fn the_default_device_is_the_current_one_and_stays_current() -> Result<()> {
    let fake = FakeDriver::new();
    fake.set_device_count(2);
    fake.set_memory(0, 1000);
    let first = DeviceInfo::current_in(&fake.driver())?;
    assert_eq!(first.ordinal, 0);
    Context::primary(&fake.driver().device(1)?)?.with_current(|| {
        assert_eq!(DeviceInfo::current_in(&fake.driver())?.name, "Fake GPU 1");
        assert_eq!(first.total_memory()?, 1000);
        assert_eq!(fake.context_stack(), [1]);
        Ok(())
    })?
}

#[test]
fn a_refused_query_is_an_error_unless_the_caller_takes_what_there_is() -> Result<()> {
    let fake = FakeDriver::new();
    let device = fake.driver().device(0)?;
    assert_eq!(DeviceInfo::best_effort(&device), DeviceInfo::of(&device)?);
    fake.fail_function("cuDeviceGetUuid_v2", 801);
    let error = DeviceInfo::of(&device).unwrap_err();
    assert!(error.to_string().contains("cuDeviceGetUuid"), "{error}");
    let info = DeviceInfo::best_effort(&device);
    assert_eq!(info.unknown_fields, ["uuid"]);
    assert_eq!(info.compute.multiprocessors, 132);
    Ok(())
}
