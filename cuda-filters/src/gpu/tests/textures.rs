//! A frame's textures, as a user's kernel sees them.

use cuda_core::{DeviceBuffer, LaunchConfig, Program, Sampler};
use half::f16;

use super::on_gpu::stream;
use super::transfer::upload;
use crate::PixelFormat as F;
use crate::testing::{Case, Job};

#[repr(C)]
struct Dump {
    texture: u64,
    values: u64,
    width: u32,
    channels: u32,
}

/// What the default sampler makes of a stored word.
fn sampled(format: F, word: &[u8]) -> f32 {
    match *word {
        [byte] => f32::from(byte) / 255.0,
        [a, b] if format.is_float() => f16::from_le_bytes([a, b]).into(),
        [a, b] => f32::from(u16::from_le_bytes([a, b])) / 65535.0,
        _ => f32::from_le_bytes(word.try_into().unwrap()),
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_reads_every_sample_of_every_plane() {
    let stream = &stream();
    let program = Program::new("textures.cu", include_str!("textures.cu"));
    let module = stream.context().load_program(&program).unwrap();
    let kernel = module.kernel::<Dump>("dump").unwrap();
    // Each format with its bytes in a word, and the channels of each plane.
    for (format, word_bytes, planes) in [
        (F::NV12, 1, &[1, 2][..]),
        (F::YUV420P, 1, &[1, 1, 1]),
        (F::P010LE, 2, &[1, 2]),
        (F::BGRA, 1, &[4]),
        (F::RGBPF16, 2, &[1, 1, 1]),
        (F::RGBPF32, 4, &[1, 1, 1]),
    ] {
        let host = Case::new(Job::new(format, 75, 41), 1).source();
        let frame = upload(stream, &host);
        let textures = frame
            .view(stream)
            .unwrap()
            .textures(Sampler::default())
            .unwrap();
        assert_eq!(textures.len(), planes.len());

        for (texture, &channels, stored) in itertools::izip!(textures, planes, host.view().planes())
        {
            let rows = texture.plane().rows();
            let words = texture.plane().row_bytes() / word_bytes;
            let mut values = DeviceBuffer::<f32>::zeroed(stream, rows * words).unwrap();
            let target = values.view_mut(stream).unwrap();
            let dump = Dump {
                texture: texture.handle(),
                values: target.address(),
                width: words as u32 / channels,
                channels,
            };
            let config = LaunchConfig::new([rows as u32, 1, 1], [dump.width, 1, 1]);
            // SAFETY: the layouts match, and each thread writes its own texel's part of `target`.
            unsafe { stream.launch(&kernel, config, &dump) }.unwrap();
            drop(texture);

            let expected = stored
                .bytes
                .chunks(word_bytes)
                .map(|word| sampled(format, word));
            for (i, (got, expected)) in values
                .to_vec(stream)
                .unwrap()
                .into_iter()
                .zip(expected)
                .enumerate()
            {
                assert!(
                    (got - expected).abs() < 1e-6,
                    "{format}: word {i} is {got}, not {expected}"
                );
            }
        }
    }
}
