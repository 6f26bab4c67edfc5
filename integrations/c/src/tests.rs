//! What C cannot test without a GPU: device frames, on the fake driver, and a panic.

use std::ffi::CStr;
use std::ptr;

use cuda_core::{DeviceBuffer, Stream};
use cuda_filters::Backend;
use fake_driver::{FakeDriver, Live};

use crate::*;

/// What options with the stream's handles give. They would be looked for in the installed driver.
fn site_on(stream: &Stream) -> Site {
    // SAFETY: each test frees what it makes before it drops the stream.
    let borrowed = unsafe { Stream::from_raw(stream.context(), stream.raw(), None) };
    Site {
        backend: Backend::Cpu,
        stream: Some(borrowed.unwrap()),
    }
}

fn converter_on(stream: &Stream, chain: &str) -> *mut Converter {
    let converter = Converter::new(chain.parse().unwrap(), site_on(stream), None);
    Box::into_raw(Box::new(converter))
}

fn device_frame(stream: &Stream, width: u32, height: u32) -> (Frame, DeviceBuffer<u8>) {
    let buffer = DeviceBuffer::zeroed(stream, (width * height * 3 / 2) as usize).unwrap();
    let address = buffer.view(stream).unwrap().address() as usize;
    let mut frame = Frame {
        struct_size: size_of::<Frame>(),
        format: c"nv12".as_ptr(),
        width,
        height,
        memory: CUFRAME_MEMORY_DEVICE,
        ..Frame::default()
    };
    let memory = ptr::without_provenance_mut(address);
    // SAFETY: the frame is whole.
    let status = unsafe { cuframe_pack(&mut frame, memory, ptr::null_mut()) };
    assert_eq!(status, CUFRAME_OK);
    (frame, buffer)
}

fn last_error() -> String {
    // SAFETY: it is a C string until the next failure.
    let message = unsafe { CStr::from_ptr(cuframe_last_error()) };
    message.to_string_lossy().into_owned()
}

#[test]
fn device_frames_are_only_queued_and_a_freed_converter_leaves_nothing() {
    let fake = FakeDriver::new();
    {
        let stream = Stream::new(&fake.context()).unwrap();
        let source = device_frame(&stream, 64, 48);
        let output = device_frame(&stream, 32, 24);
        let mut left = Vec::new();
        for _ in 0..3 {
            let converter = converter_on(&stream, "scale=32:24");
            // SAFETY: the buffers outlive the converter, and are at home on its stream.
            let run = || unsafe { cuframe_run(converter, &source.0, &output.0) };
            assert_eq!(run(), CUFRAME_OK, "{}", last_error());
            fake.take_calls();
            assert_eq!(run(), CUFRAME_OK, "{}", last_error());
            let calls = fake.take_work_calls();
            assert!(
                matches!(&calls[..], [call] if call.starts_with("cuLaunch")),
                "{calls:?}"
            );
            assert!(fake.context_stack().is_empty());
            // SAFETY: this is its last use.
            unsafe { cuframe_free(converter) };
            assert!(stream.is_idle().unwrap());
            left.push(fake.live());
        }
        assert_eq!(left[0], left[2]);
    }
    assert_eq!(fake.live(), Live::default());
}

#[test]
fn layers_and_fields_on_a_device_are_only_queued() {
    let fake = FakeDriver::new();
    {
        let stream = Stream::new(&fake.context()).unwrap();
        let source = device_frame(&stream, 64, 48);
        let output = device_frame(&stream, 64, 48);
        let compositor = Compositor::new(site_on(&stream), None);
        let deinterlacer = Deinterlacer::new(site_on(&stream));
        let layer = Layer {
            struct_size: size_of::<Layer>(),
            source: &source.0,
            transparency: 0.5,
            ..Layer::default()
        };
        let frame = &source.0;
        // SAFETY: the buffers outlive both objects, and are at home on their stream.
        let run = || unsafe {
            [
                cuframe_compositor_run(&compositor, &output.0, &layer, 1),
                cuframe_deinterlacer_run(&deinterlacer, frame, frame, frame, 1, &output.0),
            ]
        };
        assert_eq!(run(), [CUFRAME_OK; 2], "{}", last_error());
        fake.take_calls();
        assert_eq!(run(), [CUFRAME_OK; 2], "{}", last_error());
        let calls = fake.take_work_calls();
        let is_launch = |call: &String| call.starts_with("cuLaunch");
        assert!(calls.len() == 2 && calls.iter().all(is_launch), "{calls:?}");
        drop(deinterlacer);
        assert!(stream.is_idle().unwrap());
    }
    assert_eq!(fake.live(), Live::default());
}

#[test]
fn a_wrong_device_frame_and_a_lost_device_have_their_codes() {
    const ILLEGAL_ADDRESS: u32 = 700;
    let fake = FakeDriver::new();
    let stream = Stream::new(&fake.context()).unwrap();
    let source = device_frame(&stream, 64, 48);
    let output = device_frame(&stream, 64, 48);
    let converter = converter_on(&stream, "hflip");
    // SAFETY: the buffers outlive the converter, and a wrong frame is refused before it is read.
    let run = |source: &Frame| unsafe { cuframe_run(converter, source, &output.0) };
    for (pitch, words) in [(-64, "negative"), (63, "63"), (1 << 31, "2 GiB")] {
        let pitches = [pitch; 4];
        assert_eq!(
            run(&Frame {
                pitches,
                ..source.0
            }),
            CUFRAME_ERROR_INVALID_ARGUMENT
        );
        assert!(last_error().contains(words), "{}", last_error());
    }
    assert!(fake.take_launches().is_empty());
    fake.ruin_contexts(ILLEGAL_ADDRESS);
    assert_eq!(run(&source.0), CUFRAME_ERROR_DEVICE_LOST);
    // SAFETY: this is its last use.
    unsafe { cuframe_free(converter) };
}

#[test]
fn a_panic_becomes_an_error() {
    assert_eq!(guard(|| panic!("on purpose")), CUFRAME_ERROR_INTERNAL);
    assert_eq!(last_error(), "cuframe has a bug: on purpose");
}
