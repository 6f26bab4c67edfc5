//! Texture objects over pitched memory.
//!
//! A texture borrows its plane, so the memory's own ordering covers every launch that samples it.
//! The driver's object must outlive those launches too, so dropping a texture only retires it: it
//! is destroyed once an event shows that the stream has passed that point.

use std::ptr;
use std::sync::Mutex;

use cuda_sys::{
    CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC, CUaddress_mode, CUarray_format, CUfilter_mode,
    CUresourcetype, CUtexObject,
};

use crate::driver::call;
use crate::error::require;
use crate::sync::lock;
use crate::{Attribute, Context, Event, Plane, PlaneShape, Result, Stream};

/// The type of one channel of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChannelType {
    /// `unsigned char`.
    U8,
    /// `unsigned short`.
    U16,
    /// `unsigned int`, which can only be read as [`ReadMode::Element`].
    U32,
    /// A half-precision float, read as `float`.
    F16,
    /// `float`.
    F32,
}

/// How a plane's bytes form texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelFormat {
    /// The type of each channel.
    pub channel_type: ChannelType,
    /// 1, 2 or 4.
    pub channels: u32,
}

/// How a position between texel centres is read. Centres lie at half-integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FilterMode {
    /// The texel that holds the position.
    #[default]
    Nearest,
    /// A blend of four texels, with weights of 8 fractional bits. The result must be a float.
    Linear,
}

/// What lies outside the texture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AddressMode {
    /// The nearest edge texel.
    #[default]
    Clamp,
    /// Zero. Needs [`Coordinates::Normalized`].
    Border,
    /// The texture again. Needs [`Coordinates::Normalized`].
    Wrap,
    /// The texture's mirror image. Needs [`Coordinates::Normalized`].
    Mirror,
}

/// What a kernel gets for an integer channel. Float channels are read as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReadMode {
    /// A float from 0 to 1.
    #[default]
    NormalizedFloat,
    /// The stored integer.
    Element,
}

/// The unit of a kernel's coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coordinates {
    /// From 0 to the width or height.
    #[default]
    Texels,
    /// From 0 to 1.
    Normalized,
}

/// How a texture is sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sampler {
    /// Between texels.
    pub filter: FilterMode,
    /// Outside the texture, on both axes.
    pub address: AddressMode,
    /// For integer channels.
    pub read: ReadMode,
    /// The unit of coordinates.
    pub coordinates: Coordinates,
}

impl Sampler {
    /// A sampler with this filter, that clamps, reads floats from 0 to 1, and counts in texels.
    pub const fn new(filter: FilterMode) -> Self {
        Self {
            filter,
            address: AddressMode::Clamp,
            read: ReadMode::NormalizedFloat,
            coordinates: Coordinates::Texels,
        }
    }

    /// Sets what lies outside the texture.
    #[must_use]
    pub const fn with_address(self, address: AddressMode) -> Self {
        Self { address, ..self }
    }

    /// Sets what an integer channel is read as.
    #[must_use]
    pub const fn with_read(self, read: ReadMode) -> Self {
        Self { read, ..self }
    }

    /// Sets the unit of coordinates.
    #[must_use]
    pub const fn with_coordinates(self, coordinates: Coordinates) -> Self {
        Self {
            coordinates,
            ..self
        }
    }
}

/// A 2D texture over a plane, for kernels launched on that plane's stream. Threads may share it.
///
/// It may be dropped straight after a launch; dropping does not block. The memory cannot be
/// written or freed while it lives:
///
/// ```compile_fail,E0505
/// # use cuda_core::*;
/// # fn f(stream: &Stream, memory: PitchedBuffer, format: TexelFormat) -> Result<()> {
/// let texture = Texture::new(memory.plane(stream)?, format, Sampler::default())?;
/// drop(memory);
/// texture.handle();
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Texture<'a> {
    handle: CUtexObject,
    plane: Plane<'a>,
}

impl<'a> Texture<'a> {
    /// Makes a texture of the whole plane. Does not block.
    ///
    /// The plane's address and pitch must meet the device's texture alignments (commonly 512 and
    /// 32 bytes), as those of a [`PitchedBuffer`](crate::PitchedBuffer) do. To crop, offset the
    /// coordinates.
    pub fn new(plane: Plane<'a>, format: TexelFormat, sampler: Sampler) -> Result<Self> {
        let resource = describe_resource(plane, format)?;
        let sampling = describe_sampling(format.channel_type, sampler)?;
        let stream = plane.stream();
        let current = stream.enter()?;
        stream.require_no_capture()?;
        stream.retired_textures().destroy_finished(stream.context());
        let mut handle = 0;
        // SAFETY: the pointers are to locals, and the resource lies inside the plane.
        unsafe {
            call!(
                current,
                cuTexObjectCreate(&mut handle, &resource, &sampling, ptr::null())
            )
        }?;
        Ok(Self { handle, plane })
    }

    /// The `cudaTextureObject_t` to put in a kernel's parameters.
    pub fn handle(&self) -> u64 {
        self.handle
    }

    /// The plane that it samples.
    pub fn plane(&self) -> Plane<'a> {
        self.plane
    }
}

impl Drop for Texture<'_> {
    fn drop(&mut self) {
        let stream = self.plane.stream();
        stream.retired_textures().add(stream, self.handle);
    }
}

fn describe_resource(plane: Plane<'_>, format: TexelFormat) -> Result<CUDA_RESOURCE_DESC> {
    let TexelFormat {
        channel_type,
        channels,
    } = format;
    require!(
        matches!(channels, 1 | 2 | 4),
        "a texel has 1, 2 or 4 channels, not {channels}"
    );
    let (raw_format, channel_bytes) = match channel_type {
        ChannelType::U8 => (CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8, 1),
        ChannelType::U16 => (CUarray_format::CU_AD_FORMAT_UNSIGNED_INT16, 2),
        ChannelType::U32 => (CUarray_format::CU_AD_FORMAT_UNSIGNED_INT32, 4),
        ChannelType::F16 => (CUarray_format::CU_AD_FORMAT_HALF, 2),
        ChannelType::F32 => (CUarray_format::CU_AD_FORMAT_FLOAT, 4),
    };
    let PlaneShape {
        pitch_bytes,
        row_bytes,
        rows,
    } = plane.shape();
    let texel_bytes = channel_bytes * channels as usize;
    require!(
        row_bytes % texel_bytes == 0,
        "a row of {row_bytes} bytes is not a whole number of {texel_bytes}-byte texels"
    );
    let width = row_bytes / texel_bytes;

    let device = plane.stream().context().device();
    for (what, value, limit) in [
        ("width", width, Attribute::MaxTexture2dLinearWidth),
        ("height", rows, Attribute::MaxTexture2dLinearHeight),
        ("pitch", pitch_bytes, Attribute::MaxTexture2dLinearPitch),
    ] {
        let limit = device.attribute(limit)? as usize;
        require!(
            (1..=limit).contains(&value),
            "a texture's {what} is {value}, and must be from 1 to {limit}"
        );
    }
    for (what, value, alignment) in [
        ("address", plane.address(), Attribute::TextureAlignment),
        (
            "pitch",
            pitch_bytes as u64,
            Attribute::TexturePitchAlignment,
        ),
    ] {
        let alignment = u64::from(device.attribute(alignment)?);
        require!(
            value.is_multiple_of(alignment),
            "a texture's {what} is {value}, and must be a multiple of {alignment}"
        );
    }

    let mut resource = CUDA_RESOURCE_DESC {
        resType: CUresourcetype::CU_RESOURCE_TYPE_PITCH2D,
        ..Default::default()
    };
    resource.res.pitch2D.devPtr = plane.address();
    resource.res.pitch2D.format = raw_format;
    resource.res.pitch2D.numChannels = channels;
    resource.res.pitch2D.width = width;
    resource.res.pitch2D.height = rows;
    resource.res.pitch2D.pitchInBytes = pitch_bytes;
    Ok(resource)
}

fn describe_sampling(channel_type: ChannelType, sampler: Sampler) -> Result<CUDA_TEXTURE_DESC> {
    let Sampler {
        filter,
        address,
        read,
        coordinates,
    } = sampler;
    let is_float = matches!(channel_type, ChannelType::F16 | ChannelType::F32);
    let reads_integers = !is_float && read == ReadMode::Element;
    let normalized = coordinates == Coordinates::Normalized;
    // The driver would accept these and quietly do something else.
    require!(
        reads_integers || channel_type != ChannelType::U32,
        "32-bit integer texels can only be read as ReadMode::Element"
    );
    require!(
        !(reads_integers && filter == FilterMode::Linear),
        "linear filtering of integer texels needs ReadMode::NormalizedFloat"
    );
    require!(
        normalized || address == AddressMode::Clamp,
        "AddressMode::{address:?} needs Coordinates::Normalized"
    );
    let address = match address {
        AddressMode::Clamp => CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP,
        AddressMode::Border => CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER,
        AddressMode::Wrap => CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP,
        AddressMode::Mirror => CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR,
    };
    let flag = |wanted: bool, bit: u32| if wanted { bit } else { 0 };
    Ok(CUDA_TEXTURE_DESC {
        addressMode: [address; 3],
        filterMode: match filter {
            FilterMode::Nearest => CUfilter_mode::CU_TR_FILTER_MODE_POINT,
            FilterMode::Linear => CUfilter_mode::CU_TR_FILTER_MODE_LINEAR,
        },
        flags: flag(reads_integers, cuda_sys::CU_TRSF_READ_AS_INTEGER)
            | flag(normalized, cuda_sys::CU_TRSF_NORMALIZED_COORDINATES),
        ..Default::default()
    })
}

/// A stream's dropped textures, each with the event that follows its last launch. One without an
/// event stays until the stream itself has been waited for.
#[derive(Default)]
pub(crate) struct RetiredTextures(Mutex<Vec<(CUtexObject, Option<Event>)>>);

impl RetiredTextures {
    fn add(&self, stream: &Stream, texture: CUtexObject) {
        let mut passed = None;
        stream.context().clean_up(|_| {
            stream.require_no_capture()?;
            let event = Event::new(stream.context())?;
            stream.record(&event)?;
            passed = Some(event);
            Ok(())
        });
        lock(&self.0).push((texture, passed));
    }

    fn destroy_finished(&self, context: &Context) {
        self.destroy_if(context, |passed| {
            passed.is_some_and(|event| matches!(event.is_complete(), Ok(true)))
        });
    }

    /// The stream must be idle.
    pub(crate) fn destroy_all(&self, context: &Context) {
        self.destroy_if(context, |_| true);
    }

    fn destroy_if(&self, context: &Context, is_idle: impl Fn(Option<&Event>) -> bool) {
        for (texture, _) in lock(&self.0).extract_if(.., |(_, passed)| is_idle(passed.as_ref())) {
            // SAFETY: its launches are done, and it has left the list.
            context.clean_up(|current| unsafe { call!(current, cuTexObjectDestroy(texture)) });
        }
    }
}
