//! The host's time to queue one empty kernel that is given an input and an output buffer: through
//! the raw driver, through cuda-core and through cudarc. It needs a GPU.

use std::error::Error;
use std::ffi::c_void;
use std::ptr;
use std::time::{Duration, Instant};

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use cuda_core::sys::CUresult;
use cuda_core::{Context, Device, DeviceBuffer, LaunchConfig, Stream};
use cudarc::driver::{CudaContext, PushKernelArg};

type Group<'a> = BenchmarkGroup<'a, WallTime>;
type Outcome = Result<(), Box<dyn Error>>;

const PTX: &str = "
.version 8.0
.target sm_50
.address_size 64
.visible .entry one_struct(.param .align 8 .b8 pointers[16]) { ret; }
.visible .entry two_pointers(.param .u64 input, .param .u64 output) { ret; }
";

/// Fewer launches than the driver's queue holds, so that none waits for the GPU.
const BURST: u64 = 256;

/// Times `launch` in bursts. The waits between them are not timed.
fn measure(group: &mut Group<'_>, name: &str, wait: impl Fn(), mut launch: impl FnMut()) {
    group.bench_function(name, |bencher| {
        bencher.iter_custom(|count| {
            let mut total = Duration::ZERO;
            for done in (0..count).step_by(BURST as usize) {
                let start = Instant::now();
                (0..BURST.min(count - done)).for_each(|_| launch());
                total += start.elapsed();
                wait();
            }
            total
        });
    });
}

fn raw_and_cuda_core(group: &mut Group<'_>) -> Outcome {
    let context = Context::primary(&Device::new(0)?)?;
    let stream = Stream::new(&context)?;
    let kernel = context.load_ptx(PTX)?.kernel::<[u64; 2]>("one_struct")?;
    let input = DeviceBuffer::<u8>::zeroed(&stream, 256)?;
    let mut output = DeviceBuffer::<u8>::zeroed(&stream, 256)?;
    let wait = || stream.synchronize().unwrap();

    let Ok(raw_launch) = context.driver().functions().cuLaunchKernel else {
        return Err("the driver has no cuLaunchKernel".into());
    };
    let function = kernel.raw().cast();
    let queue = stream.raw().cast();
    let mut addresses = [
        input.view(&stream)?.address(),
        output.view(&stream)?.address(),
    ];
    let raw = || {
        let mut parameters = [addresses.as_mut_ptr().cast::<c_void>()];
        let parameters = parameters.as_mut_ptr();
        let extra = ptr::null_mut();
        // SAFETY: the handles are alive, and the kernel takes 16 bytes and does nothing.
        let status =
            unsafe { raw_launch(function, 1, 1, 1, 32, 1, 1, 0, queue, parameters, extra) };
        assert_eq!(status, CUresult::CUDA_SUCCESS);
    };
    context.with_current(|| measure(group, "cuLaunchKernel", wait, raw))?;

    let mut safe = || {
        let addresses = [
            input.view(&stream).unwrap().address(),
            output.view_mut(&stream).unwrap().address(),
        ];
        // SAFETY: the kernel takes 16 bytes and does nothing.
        unsafe { stream.launch(&kernel, LaunchConfig::linear(32, 32), &addresses) }.unwrap();
    };
    context.with_current(|| measure(group, "cuda-core, context current", wait, &mut safe))?;
    measure(group, "cuda-core, context pushed", wait, safe);
    Ok(())
}

/// This leaves the context current on the thread, so it runs last.
fn cudarc(group: &mut Group<'_>) -> Outcome {
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let kernel = context
        .load_module(PTX.into())?
        .load_function("two_pointers")?;
    let config = cudarc::driver::LaunchConfig {
        grid_dim: (1, 1, 1),
        block_dim: (32, 1, 1),
        shared_mem_bytes: 0,
    };
    let mut run = |name| -> Outcome {
        let input = stream.alloc_zeros::<u8>(256)?;
        let mut output = stream.alloc_zeros::<u8>(256)?;
        let launch = || {
            let mut builder = stream.launch_builder(&kernel);
            // SAFETY: the kernel takes two pointers and does nothing.
            unsafe { builder.arg(&input).arg(&mut output).launch(config) }.unwrap();
        };
        measure(group, name, || stream.synchronize().unwrap(), launch);
        Ok(())
    };
    run("cudarc")?;
    // SAFETY: there is one stream, so nothing needs ordering.
    unsafe { context.disable_event_tracking() };
    run("cudarc, tracking off")
}

fn main() -> Outcome {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .nresamples(10_000)
        .configure_from_args();
    let mut group = criterion.benchmark_group("launch");
    group.sampling_mode(SamplingMode::Flat);
    raw_and_cuda_core(&mut group)?;
    cudarc(&mut group)?;
    group.finish();
    Ok(())
}
