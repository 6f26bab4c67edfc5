//! Texture objects: what they sample, what they refuse, and when they are destroyed.

use cuda_core::{
    AddressMode, ChannelType, Coordinates, DeviceBuffer, FilterMode, HostRows, Kernel,
    LaunchConfig, PitchedBuffer, Pod, ReadMode, Result, Sampler, Stream, TexelFormat, Texture,
};

use crate::rig::{Rig, assert_fails, on_fake_and_gpu, on_gpu, with_fake};

on_fake_and_gpu!(impossible_textures_are_refused);

/// The parameter of the `sample_*` kernels.
#[repr(C)]
pub struct Sample {
    texture: u64,
    result: u64,
    position: [f32; 2],
}

const fn texels(channel_type: ChannelType, channels: u32) -> TexelFormat {
    TexelFormat {
        channel_type,
        channels,
    }
}

pub const GRAY: TexelFormat = texels(ChannelType::U8, 1);

const ELEMENTS: Sampler = Sampler::new(FilterMode::Nearest).with_read(ReadMode::Element);

fn upload<T: Pod>(stream: &Stream, rows: [[T; 4]; 2]) -> Result<PitchedBuffer> {
    let layout = HostRows {
        offset_bytes: 0,
        pitch_bytes: size_of::<[T; 4]>(),
    };
    let mut image = PitchedBuffer::zeroed(stream, layout.pitch_bytes, 2)?;
    stream.upload_plane(rows.as_flattened(), layout, image.plane_mut(stream)?)?;
    Ok(image)
}

/// Queues the reading of one position, and drops the texture at once.
pub fn sample(
    kernel: &Kernel<Sample>,
    texture: Texture<'_>,
    position: [f32; 2],
) -> Result<DeviceBuffer<f32>> {
    let stream = texture.plane().stream();
    let mut result = DeviceBuffer::zeroed(stream, 1)?;
    let parameters = Sample {
        texture: texture.handle(),
        result: result.view_mut(stream)?.address(),
        position,
    };
    // SAFETY: the kernel takes a `Sample`, and writes one float to a view of this stream.
    unsafe { stream.launch(kernel, LaunchConfig::linear(1, 1), &parameters) }?;
    Ok(result)
}

fn impossible_textures_are_refused(Rig { a, .. }: &Rig) -> Result<()> {
    let image = PitchedBuffer::zeroed(a, 66, 4)?;
    let plane = image.plane(a)?;
    let plain = Sampler::default();
    let new = |format, sampler| Texture::new(plane, format, sampler);
    assert_fails(new(texels(ChannelType::U8, 3), plain), &["not 3"]);
    assert_fails(new(texels(ChannelType::F32, 1), plain), &["66 bytes"]);
    let filter = FilterMode::Linear;
    let address = AddressMode::Wrap;
    assert_fails(
        new(GRAY, Sampler::new(filter).with_read(ReadMode::Element)),
        &["NormalizedFloat"],
    );
    assert_fails(new(GRAY, plain.with_address(address)), &["Normalized"]);
    let cropped = |x, width| Texture::new(plane.region(x, 0, width, 4)?, GRAY, plain);
    assert_fails(cropped(1, 8), &["address", "multiple"]);
    assert_fails(cropped(0, 0), &["width is 0"]);
    cropped(0, 8).map(drop)
}

#[test]
#[ignore = "needs a GPU"]
fn textures_sample_as_their_modes_say() {
    on_gpu(|Rig { a, module, .. }| {
        let check = |kernel, image: &PitchedBuffer, format, sampler, position, expected: f32| {
            let texture = Texture::new(image.plane(a)?, format, sampler)?;
            let value = sample(&module.kernel(kernel)?, texture, position)?.to_vec(a)?[0];
            assert!(
                (value - expected).abs() < 1e-4,
                "{sampler:?} at {position:?} gave {value}"
            );
            Ok(())
        };
        let bytes = upload(a, [[0u8, 51, 102, 255], [10, 20, 30, 40]])?;
        check("sample_byte", &bytes, GRAY, ELEMENTS, [2.5, 1.5], 30.0)?;
        check("sample_byte", &bytes, GRAY, ELEMENTS, [9.0, -3.0], 255.0)?;
        check(
            "sample_float",
            &bytes,
            GRAY,
            Sampler::default(),
            [1.5, 0.5],
            0.2,
        )?;

        let shorts = upload(a, [[1u16, 2, 3, 4], [5, 6, 7, 60_000]])?;
        let pairs = texels(ChannelType::U16, 2);
        check(
            "sample_second_short",
            &shorts,
            pairs,
            ELEMENTS,
            [1.5, 1.5],
            60_000.0,
        )?;

        let floats = upload(a, [[1.0f32, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]])?;
        let float = texels(ChannelType::F32, 1);
        let linear = Sampler::new(FilterMode::Linear).with_read(ReadMode::Element);
        check("sample_float", &floats, float, linear, [1.0, 1.0], 3.5)?;
        for (address, expected) in [
            (AddressMode::Clamp, 4.0),
            (AddressMode::Border, 0.0),
            (AddressMode::Wrap, 2.0),
            (AddressMode::Mirror, 3.0),
        ] {
            let sampler = ELEMENTS
                .with_address(address)
                .with_coordinates(Coordinates::Normalized);
            check(
                "sample_float",
                &floats,
                float,
                sampler,
                [1.375, 0.25],
                expected,
            )?;
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn textures_and_their_memory_may_be_dropped_before_their_launches_run() {
    on_gpu(|rig @ Rig { a, b, module, .. }| {
        let kernel = module.kernel("sample_byte")?;
        rig.delay(b)?;
        let results = (1..=8).map(|value| {
            let mut image = PitchedBuffer::zeroed(a, 64, 64)?;
            a.fill_plane(image.plane_mut(a)?, value)?;
            sample(
                &kernel,
                Texture::new(image.plane(b)?, GRAY, ELEMENTS)?,
                [9.5; 2],
            )
        });
        for (result, value) in results.collect::<Result<Vec<_>>>()?.iter().zip(1u8..) {
            assert_eq!(result.to_vec(b)?, [f32::from(value)]);
        }
        Ok(())
    });
}

#[test]
fn a_dropped_texture_lives_until_its_launch_is_done() {
    with_fake(|fake, Rig { a, module, .. }| {
        fake.set_parameter_bytes(size_of::<Sample>());
        let kernel = module.kernel("sample_byte")?;
        let image = upload(a, [[0u8; 4]; 2])?;
        let texture = || Texture::new(image.plane(a)?, GRAY, ELEMENTS);
        for _ in 0..3 {
            sample(&kernel, texture()?, [0.5; 2])?;
        }
        assert_eq!(fake.live().textures, 3);
        a.synchronize()?;
        let _next = texture()?;
        assert_eq!(fake.live().textures, 1);
        assert_eq!(
            fake.take_textures(),
            ["4x2 format 1 channels 1 address 1 filter 0 flags 1"; 4]
        );
        Ok(())
    });
}
