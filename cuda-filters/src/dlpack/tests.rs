//! Shapes, strides, ownership and refusals on the fake driver, and pixels on a GPU.

use cuda_core::{Context, Device};
use dlpark::DlpackFlags;
use dlpark::ffi::DLDataType as Type;
use fake_driver::FakeDriver;

use super::*;
use crate::testing::{Case, Job};
use crate::{Backend, Converter, PixelFormat as F};

const BASE: u64 = 0x1000;

/// A tensor on GPU 0 that starts at [`BASE`]. No work is ever queued on it.
fn described(data_type: Type, shape: &[i64], strides: &[i64]) -> Dlpack {
    described_with(
        data_type,
        shape,
        strides,
        DLDevice::cuda(0),
        DlpackFlags::empty(),
    )
}

fn described_with(
    data_type: Type,
    shape: &[i64],
    strides: &[i64],
    device: DLDevice,
    flags: DlpackFlags,
) -> Dlpack {
    let mut tensor = Dynamic::new(shape, strides)
        .initialize(Box::new(()))
        .unwrap();
    tensor
        .set_data(ptr::without_provenance_mut(BASE as usize - 16))
        .set_byte_offset(16);
    tensor
        .set_dtype(data_type)
        .set_device(device)
        .set_flags(flags)
        .unwrap();
    // SAFETY: nothing reads or writes its elements.
    unsafe { tensor.finish() }
}

/// The offset and pitch of each plane of a 6x4 frame, which are the same for reading and writing.
fn planes_of(format: F, mut tensor: Dlpack) -> Result<Vec<(u64, usize)>> {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context())?;
    let desc = FrameDesc::new(format, 6, 4)?;
    let list = |frame: DeviceFrameRef<'_>| {
        Vec::from_iter(
            frame
                .planes()
                .map(|plane| (plane.address() - BASE, plane.pitch_bytes())),
        )
    };
    // SAFETY: no work is queued.
    unsafe {
        let read = list(frame(stream, &desc, &tensor)?);
        assert_eq!(list(frame_mut(stream, &desc, &mut tensor)?.as_ref()), read);
        Ok(read)
    }
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, words: &str) {
    let message = outcome.map(drop).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn strides_become_offsets_and_pitches() {
    let check = |format, data_type, shape: &[i64], strides: &[i64], planes: &[(u64, usize)]| {
        assert_eq!(
            planes_of(format, described(data_type, shape, strides)).unwrap(),
            planes
        );
    };
    check(F::RGB24, Type::U8, &[4, 6, 3], &[18, 3, 1], &[(0, 18)]);
    check(
        F::BGRA,
        Type::U8,
        &[1, 4, 6, 4],
        &[-7, 99, 4, 1],
        &[(0, 99)],
    );
    check(F::GRAY, Type::U8, &[4, 6], &[7, 1], &[(0, 7)]);
    check(F::NV12, Type::U8, &[6, 6], &[8, 1], &[(0, 8), (32, 8)]);
    check(
        F::YUV420P,
        Type::U8,
        &[6, 6],
        &[6, 1],
        &[(0, 6), (24, 3), (30, 3)],
    );
    check(F::P010LE, Type::U16, &[6, 6], &[6, 1], &[(0, 12), (48, 12)]);
    check(
        F::RGBPF16,
        Type::F16,
        &[3, 4, 6],
        &[50, 10, 1],
        &[(0, 20), (100, 20), (200, 20)],
    );
    check(
        F::RGBPF32,
        Type::F32,
        &[1, 3, 4, 6],
        &[72, 24, 6, 1],
        &[(0, 24), (96, 24), (192, 24)],
    );
}

#[test]
fn a_tensor_that_is_not_the_frame_is_refused() {
    let rgb = |data_type, shape: &[i64], strides: &[i64]| {
        planes_of(F::RGBPF32, described(data_type, shape, strides))
    };
    assert_refused(
        rgb(Type::F16, &[3, 4, 6], &[24, 6, 1]),
        "holds float16, but rgbpf32 needs float32",
    );
    assert_refused(
        rgb(Type::F32, &[4, 6, 3], &[18, 3, 1]),
        "a 6x4 rgbpf32 frame is [3, 4, 6]",
    );
    assert_refused(
        rgb(Type::F32, &[2, 3, 4, 6], &[72, 24, 6, 1]),
        "its shape is [2, 3, 4, 6]",
    );
    // Channels last, broadcast, upside down, overlapping, every other pixel, and past all memory.
    for strides in [
        [1, 18, 3],
        [0, 6, 1],
        [24, -6, 1],
        [23, 6, 1],
        [48, 12, 2],
        [i64::MAX, 6, 1],
        [1 << 61, 6, 1],
    ] {
        assert_refused(
            rgb(Type::F32, &[3, 4, 6], &strides),
            &format!("{strides:?}"),
        );
    }
    assert_refused(
        planes_of(F::RGB24, described(Type::U8, &[4, 6, 3], &[24, 4, 1])),
        "no gaps",
    );
    assert_refused(
        planes_of(F::YUV420P, described(Type::U8, &[6, 6], &[8, 1])),
        "[8, 1]",
    );
    assert_refused(
        planes_of(F::YUV411P, described(Type::U8, &[6, 6], &[6, 1])),
        "different lengths",
    );
}

#[test]
fn other_devices_and_writes_to_read_only_tensors_are_refused() {
    let gray = |device, flags| {
        planes_of(
            F::GRAY,
            described_with(Type::U8, &[4, 6], &[6, 1], device, flags),
        )
    };
    assert_refused(
        gray(DLDevice::CPU, DlpackFlags::empty()),
        "device 0 of type 1,",
    );
    assert_refused(
        gray(DLDevice::cuda(1), DlpackFlags::empty()),
        "device 1 of type 2,",
    );
    assert_refused(gray(DLDevice::cuda(0), DlpackFlags::READ_ONLY), "read-only");
}

#[test]
fn only_a_contiguous_tensor_is_plain_memory() -> Result<()> {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context())?;
    let [mut whole, mut sliced] =
        [[6, 1], [7, 1]].map(|strides| described(Type::F16, &[4, 6], &strides));
    // SAFETY: no work is queued.
    unsafe {
        let bytes = memory_mut(stream, &mut whole)?;
        assert_eq!((bytes.address(), bytes.len()), (BASE, 48));
        assert_refused(memory_mut(stream, &mut sliced), "not contiguous");
    }
    Ok(())
}

#[test]
fn the_stride_of_an_axis_of_one_element_does_not_count() -> Result<()> {
    let fake = FakeDriver::new();
    let stream = &Stream::new(&fake.context())?;
    let len_of = |shape: &[i64], strides: &[i64]| {
        let mut tensor = described(Type::U8, shape, strides);
        // SAFETY: no work is queued.
        unsafe {
            let len = memory(stream, &tensor)?.len();
            assert_eq!(memory_mut(stream, &mut tensor)?.len(), len);
            Ok(len)
        }
    };
    // The first is how older PyTorch exports a batch of one.
    assert_eq!(len_of(&[1, 3, 4, 6], &[1, 24, 6, 1])?, 72);
    assert_eq!(len_of(&[2, 1, 6, 1], &[6, -9, 1, 0])?, 12);
    assert_eq!(len_of(&[0, 6], &[99, 2])?, 0);
    assert_refused(len_of(&[1, 3, 4, 6], &[1, 25, 6, 1]), "not contiguous");
    assert_refused(len_of(&[4, 1], &[2, 1]), "not contiguous");
    assert_refused(len_of(&[1, 4], &[4, -1]), "not contiguous");
    Ok(())
}

#[test]
fn an_export_owns_its_buffer_and_follows_the_writes_to_it() -> Result<()> {
    let fake = FakeDriver::new();
    let producer = &Stream::new(&fake.context())?;
    let consumer = &Stream::new(&fake.context())?;
    for (format, data_type, shape) in [
        (F::RGBPF16, Type::F16, &[5, 3, 4, 6][..]),
        (F::RGB24, Type::U8, &[5, 4, 6, 3]),
        (F::P010LE, Type::U16, &[5, 6, 6]),
    ] {
        let desc = FrameDesc::new(format, 6, 4)?;
        let mut buffer = DeviceBuffer::zeroed(producer, 5 * desc.packed_bytes())?;
        producer.fill(buffer.view_mut(producer)?, 7u8)?;
        let tensor = export(consumer, &desc, buffer)?;

        let seen = tensor.validate_export().unwrap();
        assert_eq!((seen.dtype(), seen.shape()), (data_type, shape));
        // SAFETY: the tensor is ordered on this stream, and outlives the copy.
        let bytes = unsafe { memory(consumer, &tensor) }?.to_vec()?;
        assert_eq!(bytes, vec![7; 5 * desc.packed_bytes()]);
        std::thread::spawn(|| drop(tensor)).join().unwrap();
        assert_eq!(fake.live().device_allocations, 0);
    }
    let desc = FrameDesc::new(F::GRAY, 6, 4)?;
    let short = DeviceBuffer::<u8>::zeroed(producer, 25)?;
    assert_refused(
        export(consumer, &desc, short),
        "25 bytes are not a whole number",
    );
    Ok(())
}

#[test]
fn a_legacy_export_is_the_same_tensor() -> Result<()> {
    let fake = FakeDriver::new();
    let producer = &Stream::new(&fake.context())?;
    let consumer = &Stream::new(&fake.context())?;
    let desc = FrameDesc::new(F::RGBPF16, 6, 4)?;
    let mut buffer = DeviceBuffer::zeroed(producer, 2 * desc.packed_bytes())?;
    producer.fill(buffer.view_mut(producer)?, 7u8)?;
    let tensor: legacy::Dlpack = export_legacy(consumer, &desc, buffer)?;

    let seen = tensor.validate().unwrap();
    assert_eq!((seen.dtype(), seen.shape()), (Type::F16, &[2, 3, 4, 6][..]));
    assert_eq!(seen.strides(), Some(&[72, 24, 6, 1][..]));
    // SAFETY: the tensor is ordered on this stream, and outlives the copy.
    let bytes = unsafe { memory(consumer, &tensor) }?.to_vec()?;
    assert_eq!(bytes, vec![7; 2 * desc.packed_bytes()]);
    drop(tensor);
    assert_eq!(fake.live().device_allocations, 0);
    Ok(())
}

#[test]
fn the_default_streams_number_is_one_and_any_others_is_its_handle() -> Result<()> {
    let fake = FakeDriver::new();
    let context = fake.context();
    for handle in [ptr::null_mut(), cuda_core::sys::CU_STREAM_LEGACY.cast()] {
        // SAFETY: the default stream lasts as long as the context.
        let default = unsafe { Stream::from_raw(&context, handle, None) }?;
        assert_eq!(stream_number(&default), 1);
    }
    let stream = Stream::new(&context)?;
    assert_eq!(stream_number(&stream), stream.raw().addr());
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_filter_runs_from_one_tensor_to_another() -> Result<()> {
    let stream = &Stream::new(&Context::primary(&Device::new(0)?)?)?;
    let job = Job::new(F::NV12, 162, 90).scale(64, 37).output(F::RGBPF16);
    let plan = job.plan();
    let case = Case::new(job, 1);
    let source = DeviceBuffer::from_slice(stream, case.source().as_bytes())?;
    let output = DeviceBuffer::<u8>::zeroed(stream, plan.output().packed_bytes())?;
    let source = export(stream, plan.source(), source)?;
    let mut output = export(stream, plan.output(), output)?;
    let converter = Converter::new(&job.ops(), Backend::InPlace);
    // SAFETY: both tensors are used and freed on this stream alone.
    unsafe {
        converter.run(
            frame(stream, plan.source(), &source)?,
            frame_mut(stream, plan.output(), &mut output)?,
        )?;
        case.assert_made(&memory(stream, &output)?.to_vec()?);
    }
    Ok(())
}
