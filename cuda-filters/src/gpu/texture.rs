//! A frame's planes as textures, for a user's own kernel.

use cuda_core::{ChannelType, Sampler, TexelFormat, Texture};

use crate::describe::Encoding;
use crate::{DeviceFrameRef, Error, PixelFormat, Result};

impl<'a> DeviceFrameRef<'a> {
    /// A texture for each plane, in the format's order. Does not block.
    ///
    /// A texel is one pixel of its plane, with the channels in memory order: `nv12` gives a texture
    /// of one byte and one of two, and `p010le` the same in 16 bits. Packed 4:2:2 has four bytes
    /// for each pair of pixels, and 10-bit packed RGB one 32-bit integer. CUDA has
    /// no bfloat16 texels, so those are 16-bit integers too. Textures cover the whole
    /// stored frame, whatever its crop rectangle.
    ///
    /// The planes must be aligned as [`Texture::new`] says; those of a
    /// [`DeviceFrame`](crate::DeviceFrame) are. CUDA has no texels of three channels, so `rgb24`
    /// and its kin are refused.
    pub fn textures(&self, sampler: Sampler) -> Result<Vec<Texture<'a>>> {
        let texture = |(index, plane)| {
            Ok(Texture::new(
                plane,
                texel_format(self.desc().format(), index)?,
                sampler,
            )?)
        };
        self.planes().enumerate().map(texture).collect()
    }
}

fn texel_format(format: PixelFormat, plane: usize) -> Result<TexelFormat> {
    let channel_type = match (format.encoding(), format.word_bytes()) {
        (Encoding::Half, _) => ChannelType::F16,
        (Encoding::Float, _) => ChannelType::F32,
        (Encoding::Integer, 1) => ChannelType::U8,
        (Encoding::Integer, 2) | (Encoding::BFloat, _) => ChannelType::U16,
        (Encoding::Integer, _) => ChannelType::U32,
    };
    let (texel_bytes, _) = format.plane_group(plane);
    match texel_bytes / format.word_bytes() {
        3 => Err(Error::NoTexture(format)),
        channels => Ok(TexelFormat {
            channel_type,
            channels,
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texels_are_pixels() {
        for (format, plane, channel_type, channels) in [
            (PixelFormat::NV12, 0, ChannelType::U8, 1),
            (PixelFormat::NV12, 1, ChannelType::U8, 2),
            (PixelFormat::P010LE, 1, ChannelType::U16, 2),
            (PixelFormat::BGRA, 0, ChannelType::U8, 4),
            (PixelFormat::YUYV422, 0, ChannelType::U8, 4),
            (PixelFormat::X2RGB10LE, 0, ChannelType::U32, 1),
            (PixelFormat::RGBPF16, 2, ChannelType::F16, 1),
        ] {
            assert_eq!(
                texel_format(format, plane).unwrap(),
                TexelFormat {
                    channel_type,
                    channels
                },
                "{format}"
            );
        }
        let refusal = texel_format(PixelFormat::RGB24, 0).unwrap_err().to_string();
        assert!(
            refusal.contains("rgb24") && refusal.contains("rgba"),
            "{refusal}"
        );
    }
}
