//! Failures that a real driver will not produce on demand.

use cuda_core::{
    Context, DeviceBuffer, DeviceRef, Driver, Error, PinnedBuffer, PitchedBuffer, Result, Sampler,
    Stream, Texture,
};
use fake_driver::{FakeDriver, Live};

use crate::rig::{SOURCE, assert_fails};
use crate::textures::{GRAY, Sample, sample};

const UNKNOWN: u32 = 999;
const ILLEGAL_ADDRESS: u32 = 700;
const MEMORY_POOLS_SUPPORTED: u32 = 115;

/// Makes, uses and drops one of everything, with work still queued at the end.
fn use_everything(driver: Driver) -> Result<()> {
    let context = Context::primary(&driver.device(0)?)?;
    let (a, b) = (&Stream::new(&context)?, &Stream::new(&context)?);
    let module = context.load_ptx(SOURCE)?;
    module.global("factors")?.write(a, &[1u32; 4])?;

    let mut pinned = PinnedBuffer::from_slice(&context, &[1u8, 2, 3])?;
    let mut buffer = DeviceBuffer::zeroed(a, 3)?;
    b.upload_async(&mut pinned, buffer.view_mut(b)?)?;
    assert_eq!(buffer.to_vec(a)?, [1, 2, 3]);
    a.download_async(buffer.view(a)?, &mut pinned)?;

    let image = PitchedBuffer::zeroed(a, 8, 8)?;
    let texture = Texture::new(image.plane(b)?, GRAY, Sampler::default())?;
    sample(&module.kernel("sample_float")?, texture, [0.5; 2]).map(drop)
}

/// What may be left when `call` fails in a destructor: the thing that it would have released, or
/// those whose work it would have shown to be done.
fn excusable_leaks(call: &str) -> Vec<Live> {
    let one = |count: fn(&mut Live) -> &mut usize| {
        let mut live = Live::default();
        *count(&mut live) = 1;
        live
    };
    let event = one(|live| &mut live.events);
    let stream = one(|live| &mut live.streams);
    let pool = one(|live| &mut live.pools);
    let buffer = one(|live| &mut live.device_allocations);
    let pinned = one(|live| &mut live.pinned_allocations);
    let module = one(|live| &mut live.modules);
    let texture = one(|live| &mut live.textures);
    let both = Live {
        textures: 1,
        ..module
    };
    match call {
        "cuDevicePrimaryCtxRelease_v2" => vec![one(|live| &mut live.contexts)],
        "cuEventDestroy_v2" => vec![event],
        "cuStreamDestroy_v2" => vec![stream],
        "cuMemPoolDestroy" => vec![pool],
        "cuModuleUnload" => vec![module],
        "cuTexObjectDestroy" => vec![texture],
        "cuMemFreeHost" | "cuEventSynchronize" => vec![pinned],
        "cuMemFreeAsync" | "cuMemFree_v2" => vec![buffer],
        "cuEventCreate" | "cuEventRecord" | "cuStreamWaitEvent" => vec![buffer],
        "cuStreamIsCapturing" | "cuStreamSynchronize" => vec![buffer, module, both],
        "cuCtxGetCurrent" | "cuCtxPushCurrent_v2" => {
            vec![event, stream, pool, buffer, pinned, module, texture, both]
        }
        _ => Vec::new(),
    }
}

#[test]
fn failing_each_call_in_turn_leaks_only_what_it_must() {
    for has_pools in [1, 0] {
        let start = || {
            let fake = FakeDriver::new();
            fake.set_attribute(0, MEMORY_POOLS_SUPPORTED, has_pools);
            fake.set_parameter_bytes(size_of::<Sample>());
            fake.driver();
            fake.take_calls();
            fake
        };
        let fake = start();
        use_everything(fake.driver()).unwrap();
        assert_eq!(fake.live(), Live::default());
        let calls = fake.take_calls();
        assert!(calls.len() > 100);

        for (index, call) in calls.iter().enumerate() {
            let fake = start();
            fake.fail_call(index, UNKNOWN);
            let outcome = use_everything(fake.driver());
            let live = fake.live();
            let case = format!("call {index}, {call}, gave {outcome:?} and left {live:?}");
            assert_eq!(fake.take_violations(), [""; 0], "{case}");
            let excused = outcome.is_ok() && excusable_leaks(call).contains(&live);
            assert!(live == Live::default() || excused, "{case}");
            if let Err(error) = outcome {
                assert!(error.to_string().starts_with(call), "{case}");
            }
            assert!(
                fake.context_stack().is_empty() || call == "cuCtxPopCurrent_v2",
                "{case}"
            );
        }
    }
}

#[test]
fn everything_drops_after_a_kernel_ruins_the_context() -> Result<()> {
    let fake = FakeDriver::new();
    let context = fake.context();
    let stream = Stream::new(&context)?;
    let buffer = DeviceBuffer::from_slice(&stream, &[1u8])?;
    let mut pinned = PinnedBuffer::zeroed(&context, 1)?;
    stream.download_async(buffer.view(&stream)?, &mut pinned)?;

    fake.ruin_contexts(ILLEGAL_ADDRESS);
    let error = pinned.as_slice().unwrap_err();
    assert!(
        error.is_fatal() && error.to_string().contains("restart"),
        "{error}"
    );
    drop((buffer, pinned, stream));
    assert!(context.take_drop_error().unwrap().is_fatal());
    assert!(context.take_drop_error().is_none());
    drop(context);
    assert_eq!(fake.live().contexts, 0);
    Ok(())
}

#[test]
fn pinned_memory_is_withheld_and_leaked_if_its_copy_cannot_be_awaited() -> Result<()> {
    let fake = FakeDriver::new();
    let stream = Stream::new(&fake.context())?;
    let buffer = DeviceBuffer::from_slice(&stream, &[1u8])?;
    let mut pinned = PinnedBuffer::zeroed(stream.context(), 1)?;
    fake.fail_function("cuEventRecord", UNKNOWN);
    fake.fail_function("cuStreamSynchronize", UNKNOWN);
    assert!(
        stream
            .download_async(buffer.view(&stream)?, &mut pinned)
            .is_err()
    );
    assert!(matches!(pinned.as_slice(), Err(Error::CompletionUnknown)));
    drop(pinned);
    assert_eq!(fake.live().pinned_allocations, 1);
    Ok(())
}

#[test]
fn a_view_too_large_for_the_host_is_an_error() -> Result<()> {
    let fake = FakeDriver::new();
    let stream = Stream::new(&fake.context())?;
    // SAFETY: no work is queued through the view.
    let view = unsafe { DeviceRef::<u8>::from_raw(&stream, 256, 1 << 60) }?;
    assert_fails(view.to_vec(), &["1152921504606846976 bytes", "host memory"]);
    Ok(())
}

#[test]
fn a_destructors_error_does_not_fail_a_later_call() -> Result<()> {
    let fake = FakeDriver::new();
    let stream = Stream::new(&fake.context())?;
    // Status 4 means that the driver is shutting down with the process.
    for (status, is_kept) in [(UNKNOWN, true), (4, false)] {
        fake.fail_function("cuMemFreeAsync", status);
        DeviceBuffer::<u8>::zeroed(&stream, 1)?;
        stream.synchronize()?;
        assert_eq!(stream.context().take_drop_error().is_some(), is_kept);
    }
    Ok(())
}
