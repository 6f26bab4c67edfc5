//! Frames, the places of their channels, and the colour program: what all the kernels share.

use bytemuck::{Pod, Zeroable};

use super::non_linear::{NonLinear, Steps, used_gains};
use super::{BytesAt, Int, padded};
use crate::describe::Encoding;
use crate::{FrameDesc, plan};

pub const MAX_PLANES: usize = 4;
pub const MAX_CHANNELS: usize = 4;
pub const MAX_PARTS: usize = 2;
pub const MAX_INPUTS: usize = 2;
pub const WARP: u32 = 32;
/// The neighbouring pixels of a row that a thread reads or packs at once.
pub const RUN: u32 = 4;
/// The bytes that a thread copies at once.
pub const CHUNK: u32 = 16;
/// The side of the matrices that tensor cores multiply, and so of a cell and a slice.
pub const SIDE: u32 = 16;

/// The kinds of number that a sample can be.
pub const INTEGER: Int = 0;
pub const HALF: Int = 1;
pub const FLOAT: Int = 2;
pub const BFLOAT: Int = 3;
/// How many encodings there are.
#[expect(dead_code, reason = "only the kernels use it")]
pub const ENCODINGS: Int = 4;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Frame {
    pub planes: [BytesAt; MAX_PLANES],
    pub pitches: [u32; MAX_PLANES],
}

/// A sample is `depth` bits, from bit `bit` of a little-endian pixel of a plane.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Channel {
    pub plane: Int,
    pub bit: Int,
    pub depth: Int,
}

/// Channels that lie on one grid: interleaved in one plane, or each in a plane of its own.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Layout {
    pub encoding: Int,
    pub pixel_bytes: Int,
    /// For an output: in packed 4:2:2, luma and chroma are two layouts that share each pixel.
    pub has_every_other_byte: Int,
    pub plane_count: Int,
    pub channel_count: Int,
    pub channels: [Channel; MAX_CHANNELS],
}

/// A part makes the output's channels on one grid, so a pass has one or two. Its input channels
/// are numbered through all its inputs.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct PartLayout {
    pub input_count: Int,
    pub inputs: [Layout; MAX_INPUTS],
    pub output: Layout,
    pub steps: Steps,
    /// For each output channel, a bit for each input channel that goes into it. After a non-linear stage,
    /// the input channels are red, green, blue and alpha.
    pub mixes: [Int; MAX_CHANNELS],
    pub is_dithered: Int,
    /// Whether an output of floats keeps values outside 0..1.
    pub is_unclipped: Int,
    /// Whether samples stay floats until they are packed, when one instruction rounds two of them.
    /// That is for f16 and for bytes. A byte then runs from 0 to 255, and is clamped there too.
    pub rounds_late: Int,
}

/// `ColorProgram` in `src/plan/color.rs` explains the fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct ColorProgram {
    pub mix: [[f32; MAX_CHANNELS]; MAX_CHANNELS],
    pub offset: [f32; MAX_CHANNELS],
    pub dither: [f32; MAX_CHANNELS],
    pub scale: [f32; MAX_CHANNELS],
    pub bias: [f32; MAX_CHANNELS],
    pub fill: [u32; MAX_CHANNELS],
    pub non_linear: NonLinear,
}

impl Frame {
    /// The frame whose rows and planes follow each other with no gap, from `address` on.
    pub fn packed(desc: &FrameDesc, mut address: u64) -> Self {
        let mut frame = Self::default();
        for (plane, size) in desc.planes().enumerate() {
            frame.planes[plane] = address;
            frame.pitches[plane] = size.row_bytes as u32;
            address += (size.row_bytes * size.rows) as u64;
        }
        frame
    }

    /// The frame that lies `bytes` further on.
    #[inline]
    pub fn shifted(mut self, bytes: u64) -> Self {
        let planes = self.planes.iter_mut().zip(self.pitches);
        planes
            .filter(|(_, pitch)| *pitch > 0)
            .for_each(|(plane, _)| *plane += bytes);
        self
    }

    /// Every second row from `first_row` on, or with none, the whole frame.
    #[inline]
    pub fn field(mut self, first_row: Option<u32>) -> Self {
        let Some(first_row) = first_row else {
            return self;
        };
        for (plane, pitch) in self.planes.iter_mut().zip(&mut self.pitches) {
            *plane += u64::from(first_row * *pitch);
            *pitch *= 2;
        }
        self
    }
}

impl From<&plan::Layout> for Layout {
    fn from(layout: &plan::Layout) -> Self {
        Self {
            encoding: match layout.encoding {
                Encoding::Integer => INTEGER,
                Encoding::Half => HALF,
                Encoding::Float => FLOAT,
                Encoding::BFloat => BFLOAT,
            },
            pixel_bytes: layout.pixel_bytes,
            has_every_other_byte: (!layout.fills_its_pixels()).into(),
            plane_count: layout.planes().len() as u32,
            channel_count: layout.channels.len() as u32,
            channels: padded(layout.channels.iter().map(|channel| Channel {
                plane: channel.plane as u32,
                bit: channel.bit,
                depth: channel.depth,
            })),
        }
    }
}

impl From<&plan::Part> for PartLayout {
    fn from(part: &plan::Part) -> Self {
        Self {
            input_count: part.inputs.len() as u32,
            inputs: padded(part.inputs.iter().map(Layout::from)),
            output: Layout::from(&part.output),
            steps: part.into(),
            mixes: part.color.mix.map(used_gains),
            is_dithered: part.color.is_dithered().into(),
            is_unclipped: part.color.is_unclipped.into(),
            rounds_late: 0,
        }
    }
}

impl From<&plan::ColorProgram> for ColorProgram {
    fn from(color: &plan::ColorProgram) -> Self {
        let plan::ColorProgram {
            mix,
            offset,
            dither,
            scale,
            bias,
            fill,
            non_linear,
            ..
        } = *color;
        Self {
            mix,
            offset,
            dither,
            scale,
            bias,
            fill,
            non_linear: non_linear.map(NonLinear::from).unwrap_or_default(),
        }
    }
}
