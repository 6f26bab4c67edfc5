//! Tables of layers on canvases, and the check of what they leave there.

use itertools::iproduct;

use super::case::compare_frame;
use super::guarded::Guarded;
use super::non_linear::{HLG, PQ, SRGB};
use super::reference::{self, Spot, usual_matrix};
use super::{Batch, Job, Memory, Picture};
use crate::{
    AlphaMode, ChromaSiting, Color, Family, HostFrameMut, Layer, Matrix, PixelFormat as F, Place,
    Primaries, Range, Rect, Region, Resampler, Result, Size, Transfer, Turn,
};

/// Puts a layer on a canvas.
pub type LayerBackend<'a> = dyn Fn(HostFrameMut<'_>, Layer<'_>) -> Result<()> + Sync + 'a;

/// One layer that is blended onto one canvas. Each job gives only a frame's description.
#[derive(Clone, Copy, Debug)]
pub struct LayerCase {
    canvas: Job,
    layer: Job,
    turn: Option<Turn>,
    crop: Option<Rect>,
    corner: [i32; 2],
    size: Option<Size>,
    opacity: f32,
    memory: Memory,
}

impl LayerCase {
    fn new(canvas: Job, layer: Job, corner: [i32; 2]) -> Self {
        Self {
            canvas,
            layer,
            turn: None,
            crop: None,
            corner,
            size: None,
            opacity: 1.0,
            memory: Memory::ODD,
        }
    }

    /// Runs the case on noise. Panics unless every sample of the canvas is within the reference's tolerance.
    pub fn check(&self, backend: &LayerBackend<'_>) {
        let under = self.canvas.plain_noise(1);
        let source = Guarded::source(&self.canvas.desc(), &under, Memory::TIGHT);
        let mut canvas = Guarded::copy_of(source.view(), self.memory.output);
        let picture = self.layer_noise();
        let frame = Guarded::source(
            &self.layer.desc().with_turn(self.turn),
            &picture,
            self.memory,
        );
        let mut layer = Layer::new(frame.view())
            .at(self.corner[0], self.corner[1])
            .with_opacity(self.opacity);
        layer = self.crop.map_or(layer, |crop| layer.with_crop(crop));
        layer = self.size.map_or(layer, |size| layer.with_size(size));
        backend(canvas.view_mut(), layer).unwrap_or_else(|error| panic!("{error}\n{self:?}"));

        let visible = self.layer.visible_rect();
        let crop = self.crop.unwrap_or(visible.size().into());
        let origin = self.canvas.visible_rect();
        let mut spot = Spot {
            picture: Rect::new(
                visible.x + crop.x,
                visible.y + crop.y,
                crop.width,
                crop.height,
            ),
            corner: [0, 1].map(|d| i64::from(self.corner[d]) + i64::from([origin.x, origin.y][d])),
            opacity: self.opacity.into(),
        };
        let mut layer = self.layer;
        layer.alpha = layer
            .alpha
            .or(layer.source.has_alpha().then_some(AlphaMode::Straight));
        let (layer, picture) = match self.size {
            Some(size) => self.scaled(layer, &picture, size, &mut spot),
            None => (layer, picture),
        };
        let job = self.flattening(layer);
        let expected = reference::blended(&job, &picture, &spot, &self.canvas, &under);
        if let Err(fault) = compare_frame(&job, &canvas, expected) {
            panic!("{fault}\n{self:?}");
        }
    }

    /// Noise whose alpha is clear in some rows and columns, and opaque in others.
    fn layer_noise(&self) -> Picture {
        let mut picture = self.layer.plain_noise(2);
        if let Some(alpha) = picture.0.get_mut(&'a') {
            let opaque = alpha.values.iter().copied().fold(0.0, f64::max);
            for (index, value) in alpha.values.iter_mut().enumerate() {
                match (index % alpha.width / 3, index / alpha.width / 3) {
                    (1, _) | (_, 1) => *value = 0.0,
                    (2, _) => *value = opaque,
                    _ => {}
                }
            }
        }
        picture
    }

    /// The layer's exact copy of `size`, with 16 bits and no subsampling. `spot` then has the part that shows.
    fn scaled(&self, layer: Job, picture: &Picture, size: Size, spot: &mut Spot) -> (Job, Picture) {
        let format = match (layer.source.family(), layer.source.has_alpha()) {
            (Family::Yuv, true) => F::YUVA444P16LE,
            (Family::Yuv, false) => F::YUV444P16LE,
            (_, true) => F::RGBA64LE,
            (_, false) => F::RGB48LE,
        };
        let matrix = layer.in_matrix.unwrap_or(usual_matrix(layer.size));
        let batch = Batch {
            source_turns: vec![self.turn],
            ..Batch::new(Job::new(format, 1, 1).out_matrix(matrix), &[layer], [])
        };
        let Rect {
            x,
            y,
            width,
            height,
        } = spot.picture;
        let region = match self.turn {
            Some(_) => Region::whole(0, &batch.source_desc(0)),
            None => Region::new(0, [x, y, x + width, y + height].map(|edge| edge as f32)),
        };
        let copy = reference::expected(&batch.job(&region, &Place::new(size)), picture);
        let visible = self.canvas.visible_rect();
        let [columns, rows] = [
            (0, size.width, visible.width),
            (1, size.height, visible.height),
        ]
        .map(|(d, side, room)| {
            let first = (-self.corner[d]).max(0);
            spot.corner[d] += i64::from(first);
            first as u32..side.min((room as i32 - self.corner[d]) as u32)
        });
        spot.picture = Rect::new(
            columns.start,
            rows.start,
            columns.len() as u32,
            rows.len() as u32,
        );
        let copy = Picture(
            copy.into_iter()
                .map(|(name, expected)| (name, expected.exact))
                .collect(),
        );
        let layer = Job {
            source: format,
            size,
            visible: None,
            ..layer.in_matrix(matrix)
        };
        (layer, copy)
    }

    /// The job that flattens `layer` onto black, in the canvas's colours.
    fn flattening(&self, layer: Job) -> Job {
        let canvas = &self.canvas;
        let is_yuv = |job: &Job| job.source.family() == Family::Yuv;
        let space = |job: &Job| {
            let usual = if is_yuv(job) {
                (Primaries::BT709, Transfer::BT709)
            } else {
                SRGB
            };
            job.in_space.unwrap_or(usual)
        };
        // In these tables, only a space that is wide or HDR is named.
        let converts = layer.in_space != canvas.in_space;
        Job {
            edges: Some([0.0; 4]),
            resampler: Resampler::BILINEAR,
            output: canvas.source,
            out_range: canvas.in_range.or(Some(if is_yuv(canvas) {
                Range::Limited
            } else {
                Range::Full
            })),
            out_matrix: canvas
                .in_matrix
                .or(is_yuv(canvas).then(|| usual_matrix(canvas.size))),
            out_siting: canvas.in_siting,
            in_space: Some(space(&layer)),
            out_space: converts.then(|| space(canvas)),
            background: Some(Color::BLACK),
            ..layer
        }
    }
}

fn canvas(format: F) -> Job {
    Job::new(format, 51, 37)
}

fn layer(format: F) -> Job {
    Job::new(format, 38, 23)
}

/// Layers that the blend takes as they are.
pub fn unscaled() -> Vec<LayerCase> {
    let mut cases = Vec::new();
    let corners = [[4, 6], [7, 3], [-5, 20], [30, -9]];
    let canvases = [F::NV12, F::P010LE, F::YUYV422, F::RGBA, F::RGBPF16];
    let layers = [
        layer(F::RGBA),
        layer(F::YUVA420P).alpha(AlphaMode::Premultiplied),
    ];
    for (index, (format, layer)) in iproduct!(canvases, layers).enumerate() {
        for corner in [corners[index % 4], corners[(index + 1) % 4]] {
            cases.push(LayerCase::new(canvas(format), layer, corner));
        }
    }
    // These are wide and aligned, so that a GPU takes whole words, and some columns are left over.
    for (canvas, layer, corner) in [
        (F::YUV420P, Job::new(F::YUVA420P, 544, 6), [0, 0]),
        (
            F::P010LE,
            Job::new(F::YUVA420P, 570, 5).in_matrix(Matrix::Bt709),
            [-8, 1],
        ),
        (F::NV12, Job::new(F::BGRA, 530, 4), [16, 3]),
        (F::RGBA, Job::new(F::YUVA422P10LE, 520, 3), [8, 2]),
    ] {
        cases.push(LayerCase {
            memory: Memory::ALIGNED,
            opacity: 0.9,
            ..LayerCase::new(Job::new(canvas, 555, 7), layer, corner)
        });
    }
    let hdr = |format, space| canvas(format).in_space(space).in_matrix(Matrix::Bt2020);
    for (canvas, layer, opacity) in [
        (
            canvas(F::YUV420P).visible(3, 1, 40, 31),
            layer(F::YUVA420P),
            1.0,
        ),
        (
            canvas(F::YUV411P).in_siting(ChromaSiting::Center),
            layer(F::NV12),
            1.0,
        ),
        (
            canvas(F::YUVA420P).in_range(Range::Full),
            layer(F::GRAY),
            0.25,
        ),
        (
            canvas(F::YUV444P16LE),
            layer(F::RGBA64LE).visible(1, 2, 30, 20),
            0.9,
        ),
        (
            canvas(F::BGRA).alpha(AlphaMode::Premultiplied),
            layer(F::YUVA444P10LE),
            0.5,
        ),
        (canvas(F::X2RGB10LE), layer(F::RGBPF32), 0.75),
        (
            canvas(F::BGR0),
            layer(F::VUYA).in_matrix(Matrix::Bt709),
            1.0,
        ),
        (canvas(F::GRAY), layer(F::ARGB), 1.0),
        (hdr(F::P010LE, PQ), layer(F::RGBA), 1.0),
        (hdr(F::YUV420P10LE, HLG), layer(F::YUVA420P), 0.8),
        (canvas(F::NV12), layer(F::RGB48LE).in_space(PQ), 0.5),
    ] {
        cases.push(LayerCase {
            opacity,
            crop: (opacity == 1.0).then_some(Rect::new(3, 1, 26, 19)),
            memory: Memory::ALIGNED,
            ..LayerCase::new(canvas, layer, [21, 15])
        });
    }
    cases
}

/// Layers that are scaled or turned first.
pub fn scaled() -> Vec<LayerCase> {
    let case = |format, layer, corner, (width, height)| LayerCase {
        size: Some(Size::new(width, height)),
        ..LayerCase::new(canvas(format), layer, corner)
    };
    vec![
        case(F::NV12, layer(F::RGBA), [5, 3], (17, 9)),
        case(
            F::RGB24,
            layer(F::BGRA).alpha(AlphaMode::Premultiplied),
            [-20, -7],
            (90, 50),
        ),
        case(F::YUV420P, layer(F::NV12), [9, 11], (20, 14)),
        LayerCase {
            crop: Some(Rect::new(5, 2, 30, 17)),
            opacity: 0.6,
            ..case(F::P010LE, layer(F::YUVA420P), [40, 2], (21, 30))
        },
        LayerCase {
            turn: Some(Turn::Clock),
            ..case(F::NV12, layer(F::RGBA), [2, -3], (23, 38))
        },
    ]
}
