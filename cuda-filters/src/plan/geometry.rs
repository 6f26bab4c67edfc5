//! Where a pass reads and where it writes, in whole luma samples. A geometry is a small value
//! that is made without allocating, so it can change on every frame.

use std::ops::Range;

use crate::{Error, Interpolation, Rect, Resampler, Result, Size};

/// A region's edges count in this many parts of a pixel. Every `f32` from 8 up is a whole number
/// of them.
pub(crate) const SUBPIXELS: i64 = 1 << 20;

/// One direction of a pass. A window of the source is scaled, perhaps flipped, and a part of the
/// result is put on the output canvas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    /// The window's first sample. No tap leaves the window.
    pub origin: u32,
    /// The window's length.
    pub length: u32,
    /// How far each edge of what is scaled lies past that edge of the window, in [`SUBPIXELS`].
    /// Both are zero, except in a region whose edges are fractional or overhang the picture.
    pub shifts: [i64; 2],
    /// The length after scaling.
    pub scaled: u32,
    pub flip: bool,
    /// The samples dropped from the start of the scaled, flipped picture.
    pub skip: u32,
    /// The samples kept after those.
    pub shown: u32,
    /// Where they start on the canvas. Except in a region, it is a multiple of the subsampling there.
    pub offset: u32,
    /// The output's length.
    pub canvas: u32,
}

impl Span {
    /// The span that copies `length` samples from `origin` on.
    pub fn copying(origin: u32, length: u32) -> Self {
        Self {
            origin,
            length,
            shifts: [0, 0],
            scaled: length,
            flip: false,
            skip: 0,
            shown: length,
            offset: 0,
            canvas: length,
        }
    }

    /// The window in a plane with `subsampling`: every sample that it touches.
    pub fn window(&self, subsampling: u32) -> Range<u32> {
        self.origin / subsampling..(self.origin + self.length).div_ceil(subsampling)
    }

    /// The two edges of what is scaled, in [`SUBPIXELS`].
    #[inline]
    pub fn edges(&self) -> [i64; 2] {
        let edge = |sample: u32, shift: i64| i64::from(sample) * SUBPIXELS + shift;
        [
            edge(self.origin, self.shifts[0]),
            edge(self.origin + self.length, self.shifts[1]),
        ]
    }

    /// The source samples to an output sample.
    #[inline]
    pub fn ratio(&self) -> f64 {
        let [start, end] = self.edges();
        (end - start) as f64 / (i64::from(self.scaled) * SUBPIXELS) as f64
    }

    pub fn is_scaled(&self) -> bool {
        self.scaled != self.length || self.shifts != [0, 0]
    }

    pub fn is_padded(&self) -> bool {
        self.shown != self.canvas
    }
}

/// Where a plane's samples lie among the luma samples, in the frame's own x and y.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub subsampling: [u32; 2],
    /// -1 on a footprint's first luma sample, 0 in its middle, 1 on its last.
    pub site: [i32; 2],
}

impl Grid {
    pub const LUMA: Self = Self {
        subsampling: [1, 1],
        site: [0, 0],
    };

    /// Where `sample` lies among the luma samples along x (`d` 0) or y (1). Here the centres of
    /// samples lie on whole numbers.
    pub fn to_luma(self, d: usize, sample: f64) -> f64 {
        let subsampling = f64::from(self.subsampling[d]);
        sample * subsampling + (subsampling - 1.0) * f64::from(self.site[d] + 1) / 2.0
    }

    /// The reverse of [`Self::to_luma`].
    pub fn to_own(self, d: usize, position: f64) -> f64 {
        (position - self.to_luma(d, 0.0)) / f64::from(self.subsampling[d])
    }

    /// The samples that any pixel of `rect` lies in, along x and y.
    pub fn touched_by(self, rect: Rect) -> [Range<u32>; 2] {
        [0, 1].map(|d| {
            let first = rect.corner()[d];
            let end = first + rect.size().sides()[d];
            first / self.subsampling[d]..end.div_ceil(self.subsampling[d])
        })
    }
}

/// One field of an interlaced pass: the first row, 0 or 1, of every plane on each side.
/// Back ends see a field as planes of every second row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub source: u32,
    /// `None` if the field is deinterlaced, and so makes all the output's rows.
    pub output: Option<u32>,
}

/// The crop, scale, turn and pad of one pass over a frame or a field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Geometry {
    /// Along the source's x and y.
    pub spans: [Span; 2],
    /// Whether the source's x becomes the output's y.
    pub swap: bool,
    pub field: Option<Field>,
    pub resampler: Resampler,
    /// The source's chroma subsampling.
    pub(super) subsampling: [u32; 2],
    /// Whether the conversion lets chroma stay as it is.
    pub(super) keeps_chroma: bool,
}

impl Geometry {
    /// Whether samples only change places, with none made from its neighbours.
    #[inline]
    pub fn only_moves(&self) -> bool {
        let on_grid = |(span, footprint): (&Span, u32)| {
            !span.is_scaled() && span.shown == span.scaled && span.origin % footprint == 0
        };
        self.keeps_chroma
            && self.spans.iter().zip(self.subsampling).all(on_grid)
            && [1, self.subsampling[1]]
                .into_iter()
                .all(|footprint| self.rows_keep_their_field(footprint))
    }

    /// The resampler that is really applied.
    pub fn effective_resampler(&self) -> Resampler {
        if self.only_moves() {
            Resampler::NEAREST
        } else {
            self.resampler
        }
    }

    /// The first row of the field that is read, if only a field is.
    pub fn source_field(&self) -> Option<u32> {
        self.field.map(|field| field.source)
    }

    /// The first row of the field that is written, if only a field is.
    pub fn output_field(&self) -> Option<u32> {
        self.field.and_then(|field| field.output)
    }

    pub fn ignores_siting(&self) -> bool {
        self.resampler.interpolation == Interpolation::Nearest
    }

    pub fn is_padded(&self) -> bool {
        self.spans.iter().any(Span::is_padded)
    }

    /// The source samples to an output sample, along the source's x and y.
    #[inline]
    pub fn ratios(&self) -> [f64; 2] {
        [self.spans[0].ratio(), self.spans[1].ratio()]
    }

    /// The rectangle of the source that is read.
    pub fn window(&self) -> Rect {
        let [x, y] = &self.spans;
        Rect::new(x.origin, y.origin, x.length, y.length)
    }

    /// This geometry, planned for frames that show `planned`, for one that shows `visible`.
    /// The whole picture is still scaled to the same output; a crop keeps its offset and size.
    pub fn following(&self, planned: Rect, visible: Rect) -> Result<Self> {
        let mut window = self.window();
        if window == planned {
            window = visible;
        } else {
            let (x, y) = (window.x - planned.x, window.y - planned.y);
            Rect { x, y, ..window }.check_crop_of(visible.size())?;
            (window.x, window.y) = (visible.x + x, visible.y + y);
        }
        self.reading(window)
    }

    /// This geometry with another window scaled to the same output.
    fn reading(&self, window: Rect) -> Result<Self> {
        let mut moved = *self;
        let Size { width, height } = window.size();
        (moved.spans[0].origin, moved.spans[0].length) = (window.x, width);
        (moved.spans[1].origin, moved.spans[1].length) = (window.y, height);
        moved.check()?;
        Ok(moved)
    }

    pub(super) fn check(&self) -> Result<()> {
        let rows = &self.spans[1];
        if self.field.is_some() && rows.window(self.subsampling[1]).len() < 2 {
            return Err(Error::InterlacedTooShort(rows.length));
        }
        Ok(())
    }

    /// Whether moving the rows of a plane with `subsampling` pairs the fields as planned.
    fn rows_keep_their_field(&self, subsampling: u32) -> bool {
        let span = &self.spans[1];
        let window = self.spans[1].window(subsampling);
        let first_shown = if span.flip {
            window.end - 1
        } else {
            window.start
        };
        self.field.is_none_or(|field| {
            let crossing = (first_shown + span.offset / subsampling) % 2;
            field.output == Some(field.source ^ crossing)
        })
    }
}
