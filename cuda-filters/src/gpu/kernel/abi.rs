//! The structs of `kernels/pixels.cuh`, `tile.cuh`, `run.cuh` and `params.cuh`, which explain
//! their fields. The kernel tests run the real sources on these, so the two cannot drift apart.

use bytemuck::{Pod, Zeroable};

use crate::MAX_PLANES;
use crate::plan::{self, Axis, MAX_CHANNELS};

pub const MAX_PARTS: usize = 2;
pub const MAX_INPUTS: usize = 2;
pub const WARP: u32 = 32;
/// The pixels that a thread reads or packs at once.
pub const RUN: u32 = 4;
/// The bytes that a thread copies at once.
pub const CHUNK: u32 = 16;
/// The frames in one launch of a tiled kernel that is built for batches. Parameters may take 4 KB.
pub const BATCH: usize = 32;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Frame {
    pub planes: [u64; MAX_PLANES],
    pub pitches: [u32; MAX_PLANES],
}

impl Frame {
    /// The frame that lies `bytes` further on.
    pub fn shifted(mut self, bytes: u64) -> Self {
        let planes = self.planes.iter_mut().zip(self.pitches);
        planes
            .filter(|(_, pitch)| *pitch > 0)
            .for_each(|(plane, _)| *plane += bytes);
        self
    }

    /// Every second row, from `first_row` on.
    pub fn field(mut self, first_row: u32) -> Self {
        for (plane, pitch) in self.planes.iter_mut().zip(&mut self.pitches) {
            *plane += u64::from(first_row * *pitch);
            *pitch *= 2;
        }
        self
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct FramePair {
    pub source: Frame,
    pub output: Frame,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct Channel {
    plane: u32,
    bit: u32,
    depth: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct Layout {
    encoding: u32,
    pixel_bytes: u32,
    plane_count: u32,
    channel_count: u32,
    channels: [Channel; MAX_CHANNELS],
}

impl From<&plan::Layout> for Layout {
    fn from(layout: &plan::Layout) -> Self {
        Self {
            encoding: layout.encoding as u32,
            pixel_bytes: layout.pixel_bytes,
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

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct PartLayout {
    input_count: u32,
    inputs: [Layout; MAX_INPUTS],
    output: Layout,
    mixes: [u32; MAX_CHANNELS],
    is_dithered: u32,
}

impl From<&plan::Part> for PartLayout {
    fn from(part: &plan::Part) -> Self {
        let bits = |row: [f32; MAX_CHANNELS]| {
            (0..MAX_CHANNELS)
                .map(|i| u32::from(row[i] != 0.0) << i)
                .sum()
        };
        Self {
            input_count: part.inputs.len() as u32,
            inputs: padded(part.inputs.iter().map(Layout::from)),
            output: Layout::from(&part.output),
            mixes: part.color.mix.map(bits),
            is_dithered: u32::from(part.color.dither[0] != 0.0),
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct ColorStep {
    pub mix: [[f32; MAX_CHANNELS]; MAX_CHANNELS],
    pub offset: [f32; MAX_CHANNELS],
    dither: [f32; MAX_CHANNELS],
    fill: [f32; MAX_CHANNELS],
    scale: [f32; MAX_CHANNELS],
    bias: [f32; MAX_CHANNELS],
}

impl From<&plan::ColorStep> for ColorStep {
    fn from(step: &plan::ColorStep) -> Self {
        let plan::ColorStep {
            mix,
            offset,
            dither,
            fill,
            scale,
            bias,
            ..
        } = *step;
        Self {
            mix,
            offset,
            dither,
            fill,
            scale,
            bias,
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Region {
    pub first_byte: u32,
    pub bytes: u32,
    pub first_row: u32,
    pub rows: u32,
}

impl Region {
    /// The tile of `size` pixels at `corner`, as far as it lies on a canvas of `canvas` pixels.
    pub fn of_output(corner: [u32; 2], size: [u32; 2], canvas: [u32; 2], pixel_bytes: u32) -> Self {
        let [width, rows] = [0, 1].map(|d| size[d].min(canvas[d] - corner[d]));
        Self {
            first_byte: corner[0] * pixel_bytes,
            bytes: width * pixel_bytes,
            first_row: corner[1],
            rows,
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Picture {
    first: [u32; 2],
    count: [u32; 2],
}

impl Picture {
    /// From the axes along the output's x and y.
    pub fn new(axes: [&Axis; 2]) -> Self {
        Self {
            first: axes.map(|axis| axis.picture.start),
            count: axes.map(|axis| axis.picture.len() as u32),
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Input {
    pub first_group: [u32; 2],
    pub row_bytes: u32,
    pub prefetched_rows: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Part {
    pub color: ColorStep,
    pub picture: Picture,
    pub canvas: [u32; 2],
    pub inputs: [Input; MAX_INPUTS],
}

/// The start of `Params`: what stays the same from one launch to the next.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Setup {
    pub tiles: u64,
    pub rounds: u64,
    pub groups: u64,
    pub weights: u64,
    pub scratch: u64,
    pub scratch_floats: u64,
    pub early_blocks: u32,
    pub step: u32,
    pub parts: [Part; MAX_PARTS],
}

#[repr(C)]
pub struct Params<const FRAMES: usize> {
    setup: Setup,
    frames: [FramePair; FRAMES],
}

impl<const FRAMES: usize> Params<FRAMES> {
    pub fn new(setup: &Setup, frames: &[FramePair]) -> Self {
        Self {
            setup: *setup,
            frames: padded(frames.iter().copied()),
        }
    }
}

/// The items in an array, with zeros after them.
pub fn padded<T: Zeroable + Copy, const N: usize>(items: impl IntoIterator<Item = T>) -> [T; N] {
    let mut array = [T::zeroed(); N];
    for (index, item) in items.into_iter().enumerate() {
        array[index] = item;
    }
    array
}
