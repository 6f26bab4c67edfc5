//! Tensors to and from other libraries through DLPack, with no copy. Needs the feature `dlpack`.
//!
//! A frame's tensor has the shape of its [`TensorLayout`](crate::TensorLayout). Elements are the
//! format's words: `uint8`, `uint16`, `uint32`, `float16`, `bfloat16` or `float32`. Leading axes of
//! length one may come and go. Rows and planes may have gaps between them, unless the planes' rows
//! differ in length, as in `yuv420p`. A frame that has no such shape can lie packed in any tensor:
//! see [`memory`].
//!
//! DLPack carries no stream. The producer of a tensor orders its own work before a stream that the
//! consumer names: in Python, that is `tensor.__dlpack__(stream=...)` with [`stream_number`].

mod layout;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::fmt::Display;
use std::ptr;

use cuda_core::{DeviceBuffer, DeviceMut, DeviceRef, Pod, Stream};
/// The DLPack crate, in the version that this one works with.
pub use dlpark;
use dlpark::ffi::DLDevice;
use dlpark::metadata::Dynamic;
use dlpark::versioned::Dlpack;
use dlpark::{Managed, ManagedTensorBase, TensorRef, legacy};

use self::layout::Layout;
use crate::{DeviceFrameMut, DeviceFrameRef, Error, FrameDesc, Result};

/// The number that names `stream` in Python's `tensor.__dlpack__(stream=...)`, which makes that
/// stream wait for the tensor's producer.
///
/// It is the stream's handle, except for the legacy default stream. That one's handle may be null,
/// but DLPack forbids 0 and calls it 1.
pub fn stream_number(stream: &Stream) -> usize {
    match stream.raw().addr() {
        0 => 1,
        handle => handle,
    }
}

/// Borrows a tensor as a frame to read. Does not block.
///
/// # Safety
///
/// The tensor's elements are accessible in the stream's context until the work queued through the
/// frame is done, which may be after this borrow ends. Writes to them are ordered with that work.
pub unsafe fn frame<'a, M: ManagedTensorBase>(
    stream: &'a Stream,
    desc: &FrameDesc,
    tensor: &'a Managed<M>,
) -> Result<DeviceFrameRef<'a>> {
    let tensor = tensor.validate().map_err(refusal)?;
    let planes = Layout::of(desc)?.planes(&tensor, address_of(&tensor, stream)?)?;
    // SAFETY: the planes' rows are the tensor's elements, for which the caller vouches.
    unsafe { DeviceFrameRef::from_raw(stream, desc, &planes) }
}

/// Borrows a tensor as a frame to write, unless it is marked read-only. Does not block.
///
/// # Safety
///
/// As for [`frame`], and other reads of the elements are ordered with that work too.
pub unsafe fn frame_mut<'a, M: ManagedTensorBase>(
    stream: &'a Stream,
    desc: &FrameDesc,
    tensor: &'a mut Managed<M>,
) -> Result<DeviceFrameMut<'a>> {
    let tensor = tensor.validate_mut().map_err(refusal)?;
    let planes = Layout::of(desc)?.planes(&tensor, address_of(&tensor, stream)?)?;
    // SAFETY: the planes' rows are the tensor's elements, for which the caller vouches, and
    // `planes` has checked that they do not overlap.
    unsafe { DeviceFrameMut::from_raw(stream, desc, &planes) }
}

/// Borrows the bytes of a contiguous tensor of any shape and type, to read. Does not block.
///
/// # Safety
///
/// As for [`frame`].
pub unsafe fn memory<'a, M: ManagedTensorBase>(
    stream: &'a Stream,
    tensor: &'a Managed<M>,
) -> Result<DeviceRef<'a, u8>> {
    let (address, len) = bytes_of(&tensor.validate().map_err(refusal)?, stream)?;
    // SAFETY: these bytes are the tensor's elements, for which the caller vouches.
    Ok(unsafe { DeviceRef::from_raw(stream, address, len) }?)
}

/// Borrows the bytes of a contiguous tensor to write, such as the batch that a
/// [`RegionFilter`](crate::RegionFilter) fills, unless it is marked read-only. Does not block.
///
/// # Safety
///
/// As for [`frame_mut`].
pub unsafe fn memory_mut<'a, M: ManagedTensorBase>(
    stream: &'a Stream,
    tensor: &'a mut Managed<M>,
) -> Result<DeviceMut<'a, u8>> {
    let tensor = tensor.validate_mut().map_err(refusal)?;
    let (address, len) = bytes_of(&tensor, stream)?;
    // SAFETY: these bytes are the tensor's elements, for which the caller vouches.
    Ok(unsafe { DeviceMut::from_raw(stream, address, len) }?)
}

/// Gives away a buffer of packed frames, as a tensor whose first axis counts them: NCHW for
/// `rgbpf16` and `rgbpf32`. Does not wait for the GPU.
///
/// Work queued next on `consumer` sees every write to the buffer. Deleting the tensor frees the
/// buffer after the work on that stream, so work on any other must be finished by then. The tensor
/// keeps a clone of `consumer`, so a borrowed stream must stay valid until it is deleted.
///
/// ```no_run
/// # use cuda_filters::{cuda_core::*, *};
/// # fn f(converter: &Converter, stream: &Stream, source: DeviceFrameRef<'_>) -> cuda_filters::Result<()> {
/// let desc = *converter.plan(source.desc())?.output();
/// let mut buffer = DeviceBuffer::<u8>::zeroed(stream, desc.packed_bytes())?;
/// converter.run(source, DeviceFrameMut::from_packed(&desc, buffer.view_mut(stream)?)?)?;
/// let tensor = dlpack::export(stream, &desc, buffer)?;
/// # Ok(()) }
/// ```
pub fn export<T: Pod + Send>(
    consumer: &Stream,
    desc: &FrameDesc,
    buffer: DeviceBuffer<T>,
) -> Result<Dlpack> {
    export_as(consumer, desc, buffer)
}

/// As [`export`], but the tensor is a `DLManagedTensor`, which has no version. That is what a
/// consumer expects if it calls `__dlpack__` with no `max_version`, or one below 1.0.
pub fn export_legacy<T: Pod + Send>(
    consumer: &Stream,
    desc: &FrameDesc,
    buffer: DeviceBuffer<T>,
) -> Result<legacy::Dlpack> {
    export_as(consumer, desc, buffer)
}

fn export_as<M: ManagedTensorBase, T: Pod + Send>(
    consumer: &Stream,
    desc: &FrameDesc,
    mut buffer: DeviceBuffer<T>,
) -> Result<Managed<M>> {
    let layout = Layout::of(desc)?;
    let bytes = buffer.view_mut(consumer)?.into_bytes();
    let address = bytes.address();
    let len = bytes.len();
    let frame_bytes = desc.packed_bytes();
    if len % frame_bytes != 0 {
        return Err(refusal(format_args!(
            "{len} bytes are not a whole number of frames of {frame_bytes} bytes"
        )));
    }
    let shape = [&[len / frame_bytes], layout.shape()].concat();
    let mut tensor = Dynamic::compact(shape)
        .initialize_as::<M>(Box::new(buffer))
        .map_err(refusal)?;
    tensor
        .set_data(ptr::without_provenance_mut(address as usize))
        .set_dtype(layout.data_type())
        .set_device(device_of(consumer));
    // SAFETY: the tensor owns the buffer, which is writable and exactly as large as the shape.
    Ok(unsafe { tensor.finish() })
}

fn device_of(stream: &Stream) -> DLDevice {
    DLDevice::cuda(stream.context().device().ordinal() as i32)
}

/// Where the first element lies, if that is on the stream's GPU.
fn address_of(tensor: &TensorRef<'_>, stream: &Stream) -> Result<u64> {
    let [(kind, id), needed] = [tensor.device(), device_of(stream)].map(<(u32, i32)>::from);
    if (kind, id) != needed {
        return Err(refusal(format_args!(
            "it is on device {id} of type {kind}, but the stream is on device {} of type {}, CUDA",
            needed.1, needed.0
        )));
    }
    if tensor.data_ptr().is_null() && tensor.num_elements() > 0 {
        return Err(refusal("its data pointer is null"));
    }
    let address = (tensor.data_ptr().addr() as u64).checked_add(tensor.byte_offset());
    address.ok_or_else(|| refusal("its addresses overflow"))
}

fn bytes_of(tensor: &TensorRef<'_>, stream: &Stream) -> Result<(u64, usize)> {
    if !is_contiguous(tensor) {
        return Err(refusal(format_args!(
            "its shape {:?} with the strides {:?} is not contiguous",
            tensor.shape(),
            tensor.strides().unwrap_or_default()
        )));
    }
    Ok((address_of(tensor, stream)?, tensor.num_bytes()))
}

/// Whether the elements lie in row-major order with no gaps.
///
/// The stride of an axis of one element is never used, so it may be anything: older PyTorch gives a
/// batch of one the stride 1. dlpark's own check refuses that.
fn is_contiguous(tensor: &TensorRef<'_>) -> bool {
    let Some(strides) = tensor.strides().filter(|_| tensor.num_elements() > 0) else {
        return true;
    };
    let mut inner_elements = 1i64;
    for (&length, &stride) in tensor.shape().iter().zip(strides).rev() {
        if length > 1 && stride != inner_elements {
            return false;
        }
        let Some(elements) = inner_elements.checked_mul(length) else {
            return false;
        };
        inner_elements = elements;
    }
    true
}

fn refusal(reason: impl Display) -> Error {
    Error::Dlpack(reason.to_string())
}
