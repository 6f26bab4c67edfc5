//! `--check`: tries each layer in turn, and stops at the first that fails.

use std::io::Write;

use cuda_core::{Context, Device, Driver, Error, Nvrtc, SelfTest};

use crate::Result;
use crate::survey::{missing_part, select};

pub fn run(out: &mut impl Write, only: Option<usize>) -> Result<()> {
    let driver = Driver::load().map_err(|error| failed(missing_part(&error))(error))?;
    writeln!(out, "ok  driver   CUDA {}", driver.version())?;
    for device in select(&driver, only).map_err(failed("device"))? {
        check_device(out, &device)?;
    }
    Ok(())
}

fn check_device(out: &mut impl Write, device: &Device) -> Result<()> {
    let name = device.name().map_err(failed("device"))?;
    let context = Context::primary(device).map_err(failed("device"))?;
    let ordinal = device.ordinal();
    let capability = context.compute_capability();
    writeln!(
        out,
        "ok  device   {ordinal}: {name}, compute capability {capability}"
    )?;

    let nvrtc = Nvrtc::load().map_err(failed("NVRTC"))?;
    writeln!(
        out,
        "ok  NVRTC    {} at {}",
        nvrtc.version(),
        nvrtc.path().display()
    )?;

    let target = nvrtc.target_for(capability).map_err(failed("compile"))?;
    let mut test = SelfTest::compile(&context).map_err(failed("compile"))?;
    writeln!(out, "ok  compile  {target}")?;

    test.launch().map_err(failed("launch"))?;
    writeln!(out, "ok  launch")?;

    test.copy().map_err(failed("copy"))?;
    Ok(writeln!(out, "ok  copy")?)
}

/// cuda-core's messages give the cause and the cure.
fn failed(step: &'static str) -> impl Fn(Error) -> String {
    move |error| format!("the {step} step failed: {error}")
}
