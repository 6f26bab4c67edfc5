//! Compiles a kernel for the first GPU, launches it and checks the result.

use std::process::ExitCode;

use cuda_core::{Context, Device, DeviceBuffer, LaunchConfig, Program, Result, Stream};

/// The kernel's parameter. It matches the struct in saxpy.cu.
#[repr(C)]
struct Saxpy {
    x: u64,
    y: u64,
    a: f32,
    len: u32,
}

const LEN: u32 = 100_000;

fn run() -> Result<()> {
    let device = Device::new(0)?;
    let context = Context::primary(&device)?;
    let stream = Stream::new(&context)?;
    let module = context.load_program(&Program::new("saxpy.cu", include_str!("saxpy.cu")))?;
    let kernel = module.kernel::<Saxpy>("saxpy")?;

    let ramp: Vec<f32> = (0..LEN).map(|i| i as f32).collect();
    let x = DeviceBuffer::from_slice(&stream, &ramp)?;
    let mut y = DeviceBuffer::from_slice(&stream, &ramp)?;

    let x_view = x.view(&stream)?;
    let y_view = y.view_mut(&stream)?;
    let parameters = Saxpy {
        x: x_view.address(),
        y: y_view.address(),
        a: 2.0,
        len: LEN,
    };
    // SAFETY: the layouts match, and each thread touches one element inside views of this stream.
    unsafe { stream.launch(&kernel, LaunchConfig::linear(LEN, 256), &parameters) }?;

    let result = y.to_vec(&stream)?;
    assert!(result.iter().zip(&ramp).all(|(y, x)| *y == 3.0 * x));
    println!(
        "{} computed {LEN} values: {:?} ...",
        device.name()?,
        &result[..4]
    );
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
