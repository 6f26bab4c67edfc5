//! Missing libraries and missing symbols.

use std::env;

use cuda_core::{
    ComputeCapability, Device, DeviceBuffer, Driver, Nvrtc, Program, Result, Status, Stream,
};
use fake_driver::FakeDriver;

use crate::rig::{Add, SOURCE, assert_fails, child_running, output_of};

#[test]
fn without_cuda_every_call_is_an_error() {
    if env::var("CUFRAME_DRIVER").as_deref() != Ok("no-driver.so") {
        let mut child = child_running("loading::without_cuda_every_call_is_an_error");
        output_of(
            child
                .env("CUFRAME_DRIVER", "no-driver.so")
                .env("CUFRAME_NVRTC", "no-nvrtc.so"),
        );
        return;
    }
    for _ in 0..2 {
        assert_fails(Driver::load(), &["no-driver.so", "install"]);
        assert_fails(Device::new(0), &["no-driver.so"]);
        assert!(!Nvrtc::is_available());
        let compiled = Program::new("k.cu", "").compile_for(ComputeCapability::new(9, 0));
        assert!(compiled.as_ref().unwrap_err().is_compiler_unavailable());
        assert_fails(compiled, &["NVRTC", "no-nvrtc.so", "pip install"]);
    }
    let text = |code| Status::from_code(code).to_string();
    assert!(text(2).starts_with("CUDA_ERROR_OUT_OF_MEMORY (2): free"));
    assert_eq!(text(12_345), "status (12345)");
}

#[test]
fn a_library_without_cu_init_is_no_driver() {
    assert_fails(
        FakeDriver::without(&["cuInit"]).load(),
        &["libcuda.so.1", "cuInit"],
    );
}

#[test]
fn a_missing_symbol_fails_only_its_own_call() -> Result<()> {
    let fake = FakeDriver::without(&["cuDeviceGetUuid_v2", "cuFuncGetParamInfo"]);
    let stream = Stream::new(&fake.context())?;
    assert_eq!(
        DeviceBuffer::from_slice(&stream, &[1u8])?.to_vec(&stream)?,
        [1]
    );
    stream.context().load_ptx(SOURCE)?.kernel::<Add>("add")?;
    assert_fails(stream.context().device().uuid(), &["cuDeviceGetUuid_v2"]);
    Ok(())
}
