//! Parameters for `kernels/portable.cu` and `axis.cuh`, which explain the structs' fields.

use bytemuck::{Pod, Zeroable};
use cuda_core::{LaunchConfig, Program};

use super::abi::{ColorStep, Frame, MAX_INPUTS, MAX_PARTS, PartLayout, WARP, padded};
use super::{KernelKind, turned};
use crate::Interpolation;
use crate::plan::{self, Geometry, Grid, Pass};

/// `portable.cu`, compiled by `cargo xtask codegen`.
pub const PTX: &str = include_str!("../../../kernels/portable.ptx");

const WARPS: u32 = 4;
/// The most columns and rows that a warp makes.
const FULL_SHARE: [u32; 2] = [WARP, 8];
/// Past this ratio a warp makes fewer, or a whole frame would be left to a handful of warps.
const STEEP_RATIO: u32 = 32;
/// The size of the kernel's `Scratch`.
const SCRATCH_BYTES: u32 = 128 * 32 + 64 * 32 + 64 * 4;
const MAX_FRAMES: usize = 26;
const MAX_JOBS: usize = 64;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Spacing {
    shift: u32,
    site: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Curve {
    interpolation: u32,
    antialiases: u32,
    radius: f32,
    c: f32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PartShape {
    layout: PartLayout,
    inputs: [[Spacing; 2]; MAX_INPUTS],
    output: [Spacing; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Shape {
    swaps: u32,
    flips: [u32; 2],
    is_field: u32,
    is_padded: u32,
    curve: Curve,
    part_count: u32,
    parts: [PartShape; MAX_PARTS],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Job {
    spans: [[u16; 6]; 2],
    source: u8,
    output: u8,
    slot: u8,
    only_moves: u8,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Part {
    color: ColorStep,
    canvas: [u32; 2],
    first_tile_row: u32,
    unused: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Params {
    shape: Shape,
    source_field: u32,
    output_field: u32,
    share: [u32; 2],
    slot_bytes: u64,
    parts: [Part; MAX_PARTS],
    frames: [Frame; MAX_FRAMES],
    jobs: [Job; MAX_JOBS],
}

/// A launch of the portable kernel for one pass and field. Jobs are added to it, each with a
/// window of its own, without allocating.
#[derive(Clone)]
pub struct Jobs {
    params: Params,
    tiles: [u32; 2],
    frame_count: usize,
    job_count: usize,
}

impl Jobs {
    pub fn new(pass: &Pass, geometry: &Geometry) -> Self {
        let mut params = Params {
            shape: shape(pass, geometry),
            ..Params::zeroed()
        };
        if let Some(field) = geometry.field {
            (params.source_field, params.output_field) = (field.source, field.output);
        }
        for (part, made) in pass.parts.iter().zip(&mut params.parts) {
            made.color = (&part.color).into();
            made.canvas = part.axes(geometry, &Grid::LUMA).map(|axis| axis.count);
        }
        params.slot_bytes = pass.output.packed_bytes() as u64;
        Self {
            params,
            tiles: [0, 0],
            frame_count: 0,
            job_count: 0,
        }
    }

    /// Whether the launch has nothing to write, as when a field has no rows.
    pub fn is_empty(&self) -> bool {
        self.job_count == 0 || self.tiles[1] == 0
    }

    /// Whether one more job might not fit.
    pub fn is_full(&self) -> bool {
        self.job_count == MAX_JOBS || self.frame_count + 2 > MAX_FRAMES
    }

    pub fn clear(&mut self) {
        (self.frame_count, self.job_count) = (0, 0);
    }

    /// Adds a job to a launch that is not full. `geometry` differs from the launch's in its window
    /// only. An output that lies one packed frame past the last job's takes up no more room.
    pub fn push(&mut self, geometry: &Geometry, source: Frame, output: Frame) {
        let follows_on = self.params.jobs[..self.job_count].last().and_then(|last| {
            let (first, slot) = (&self.params.frames[usize::from(last.output)], last.slot + 1);
            (output == first.shifted(u64::from(slot) * self.params.slot_bytes))
                .then_some((last.output, slot))
        });
        let (output, slot) = follows_on.unwrap_or_else(|| (self.place(output), 0));
        let spans = geometry.spans.map(
            |plan::Span {
                 origin,
                 length,
                 scaled,
                 skip,
                 shown,
                 offset,
                 ..
             }| {
                [origin, length, scaled, skip, shown, offset].map(|samples| samples as u16)
            },
        );
        let job = Job {
            spans,
            source: self.place(source),
            output,
            slot,
            only_moves: geometry.only_moves().into(),
        };
        let most = if self.job_count == 0 {
            FULL_SHARE
        } else {
            self.params.share
        };
        self.cut_into_tiles(
            [0, 1].map(|d| most[d].min(share_of(&geometry.spans[d], FULL_SHARE[d]))),
        );
        self.params.jobs[self.job_count] = job;
        self.job_count += 1;
    }

    fn cut_into_tiles(&mut self, share: [u32; 2]) {
        if share == self.params.share {
            return;
        }
        (self.params.share, self.tiles) = (share, [0, 0]);
        for part in &mut self.params.parts {
            part.first_tile_row = self.tiles[1];
            self.tiles[0] = self.tiles[0].max(part.canvas[0].div_ceil(share[0]));
            self.tiles[1] += part.canvas[1].div_ceil(share[1] * WARPS);
        }
    }

    /// The frame's place in the parameters, which jobs share.
    fn place(&mut self, frame: Frame) -> u8 {
        let known = self.params.frames[..self.frame_count]
            .iter()
            .position(|known| *known == frame);
        known.unwrap_or_else(|| {
            self.params.frames[self.frame_count] = frame;
            self.frame_count += 1;
            self.frame_count - 1
        }) as u8
    }

    /// The kernel with this launch's shape compiled in.
    pub fn program(&self) -> Program {
        KernelKind::Portable.program(
            bytemuck::cast_slice(&[self.params.shape]),
            size_of::<Params>(),
        )
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    pub fn config(&self) -> LaunchConfig {
        LaunchConfig::new(
            [self.tiles[0], self.tiles[1], self.job_count as u32],
            [WARPS * WARP, 1, 1],
        )
        .with_shared_memory(WARPS * SCRATCH_BYTES)
    }
}

/// A warp's outputs along one axis. Each costs the square of the ratio.
fn share_of(span: &plan::Span, full: u32) -> u32 {
    let ratio = (span.length / span.scaled).max(STEEP_RATIO);
    (full * STEEP_RATIO.pow(2) / ratio.pow(2)).max(1)
}

fn shape(pass: &Pass, geometry: &Geometry) -> Shape {
    let spacings = |grid: &Grid| {
        [0, 1].map(|d| Spacing {
            shift: grid.subsampling[d].ilog2(),
            site: if geometry.ignores_siting() {
                0
            } else {
                grid.site[d] * (grid.subsampling[d] as i32 - 1)
            },
        })
    };
    let curve = geometry.resampler.interpolation;
    let (interpolation, c) = match curve {
        Interpolation::Nearest => (0, 0.0),
        Interpolation::Bilinear => (1, 0.0),
        Interpolation::Bicubic { c } => (2, c as f32),
        Interpolation::Lanczos { .. } => (3, 0.0),
    };
    Shape {
        swaps: geometry.swap.into(),
        flips: geometry.spans.map(|span| span.flip.into()),
        is_field: geometry.field.is_some().into(),
        is_padded: geometry.is_padded().into(),
        curve: Curve {
            interpolation,
            antialiases: geometry.resampler.antialias.into(),
            radius: curve.radius() as f32,
            c,
        },
        part_count: pass.parts.len() as u32,
        parts: padded(pass.parts.iter().map(|part| PartShape {
            layout: part.into(),
            inputs: padded(part.inputs.iter().map(|input| spacings(&input.grid))),
            output: turned(spacings(&part.output.grid), geometry.swap),
        })),
    }
}
