//! One pass's worth of work, as plain values that the reference reads for itself.

use super::Picture;
use crate::{
    AlphaMode, ChromaSiting, Color, ColorTags, Convert, Dither, FieldOrder, FrameDesc, Matrix, Op,
    Pad, PixelFormat, Plan, Primaries, Range, Rect, Resampler, Size, Standardize, ToneMap,
    Transfer, Turn,
};

/// Deinterlace, crop, scale, turn, crop again, convert, pad and standardize, in that order.
/// What is `None` is left out, or left to its default.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub source: PixelFormat,
    pub size: Size,
    /// For floats that are not clipped: the source's noise runs from minus this power of two to plus
    /// it, and errors count against it. With `None` the noise runs from about 0 to 1.
    pub magnitude: Option<f64>,
    /// The source's crop rectangle.
    pub visible: Option<Rect>,
    pub fields: FieldOrder,
    pub in_range: Option<Range>,
    pub in_matrix: Option<Matrix>,
    pub in_siting: Option<ChromaSiting>,
    pub in_space: Option<(Primaries, Transfer)>,
    pub peak_nits: Option<u16>,
    pub alpha: Option<AlphaMode>,
    pub deinterlaces: bool,
    pub crop: Option<Rect>,
    /// For a region: the left, top, right and bottom of what is scaled. Only `crop` is read.
    pub edges: Option<[f64; 4]>,
    /// The size before the turn.
    pub scale: Option<Size>,
    pub resampler: Resampler,
    pub turn: Option<Turn>,
    /// Whether the turn is asked for before the scale, which makes the same picture.
    pub turn_first: bool,
    /// The part of the scaled and turned picture that is kept. Only with a change of size.
    pub keep: Option<Rect>,
    pub output: PixelFormat,
    pub out_range: Option<Range>,
    pub out_matrix: Option<Matrix>,
    pub out_siting: Option<ChromaSiting>,
    /// Only with `in_space`.
    pub out_space: Option<(Primaries, Transfer)>,
    pub tone_map: ToneMap,
    pub background: Option<Color>,
    pub dither: Dither,
    /// The canvas, the picture's corner on it, and its colour.
    pub pad: Option<(Size, [u32; 2], Color)>,
    /// Whether the padding is stored as zeros, whatever its colour.
    pub pads_with_zeros: bool,
    pub standardize: Option<Standardize>,
}

/// A method for each field that returns the job with that field set.
macro_rules! setters {
    ($($field:ident($($argument:ident: $kind:ty),*) = $value:expr;)+) => {
        $(pub fn $field(self, $($argument: $kind),*) -> Self {
            Self { $field: $value, ..self }
        })+
    };
}

impl Job {
    /// The job that copies an untagged frame.
    pub fn new(source: PixelFormat, width: u32, height: u32) -> Self {
        Self {
            source,
            size: Size::new(width, height),
            magnitude: None,
            visible: None,
            fields: FieldOrder::Progressive,
            in_range: None,
            in_matrix: None,
            in_siting: None,
            in_space: None,
            peak_nits: None,
            alpha: None,
            deinterlaces: false,
            crop: None,
            edges: None,
            scale: None,
            resampler: Resampler::BICUBIC,
            turn: None,
            turn_first: false,
            keep: None,
            output: source,
            out_range: None,
            out_matrix: None,
            out_siting: None,
            out_space: None,
            tone_map: ToneMap::Bt2390,
            background: None,
            dither: Dither::None,
            pad: None,
            pads_with_zeros: false,
            standardize: None,
        }
    }

    setters! {
        magnitude(largest: f64) = Some(largest);
        visible(x: u32, y: u32, width: u32, height: u32) = Some(Rect::new(x, y, width, height));
        fields(order: FieldOrder) = order;
        in_range(range: Range) = Some(range);
        in_matrix(matrix: Matrix) = Some(matrix);
        in_siting(siting: ChromaSiting) = Some(siting);
        in_space(space: (Primaries, Transfer)) = Some(space);
        peak_nits(nits: u16) = Some(nits);
        alpha(mode: AlphaMode) = Some(mode);
        deinterlaces() = true;
        crop(x: u32, y: u32, width: u32, height: u32) = Some(Rect::new(x, y, width, height));
        scale(width: u32, height: u32) = Some(Size::new(width, height));
        resampler(resampler: Resampler) = resampler;
        turn(turn: Turn) = Some(turn);
        turn_first() = true;
        keep(x: u32, y: u32, width: u32, height: u32) = Some(Rect::new(x, y, width, height));
        output(format: PixelFormat) = format;
        out_range(range: Range) = Some(range);
        out_matrix(matrix: Matrix) = Some(matrix);
        out_siting(siting: ChromaSiting) = Some(siting);
        out_space(space: (Primaries, Transfer)) = Some(space);
        tone_map(tone_map: ToneMap) = tone_map;
        background(color: Color) = Some(color);
        dither() = Dither::Ordered;
        pad(canvas: [u32; 2], corner: [u32; 2], color: Color) =
            Some((Size::new(canvas[0], canvas[1]), corner, color));
        pads_with_zeros() = true;
        standardize(statistics: Standardize) = Some(statistics);
    }

    /// The source.
    pub fn desc(&self) -> FrameDesc {
        let tags = ColorTags {
            range: self.in_range,
            matrix: self.in_matrix,
            siting: self.in_siting,
            primaries: self.in_space.map(|space| space.0),
            transfer: self.in_space.map(|space| space.1),
            peak_nits: self.peak_nits,
            alpha: self.alpha,
        };
        let desc = FrameDesc::new(self.source, self.size.width, self.size.height).unwrap();
        let desc = desc.with_tags(tags).with_field_order(self.fields);
        desc.with_crop(self.visible_rect()).unwrap()
    }

    /// A source of noise of the job's magnitude.
    pub(super) fn plain_noise(&self, seed: u64) -> Picture {
        let Some(largest) = self.magnitude else {
            return Picture::noise(&self.desc(), seed);
        };
        // Eight bits are exact in every format of floats.
        let mut random = fastrand::Rng::with_seed(seed);
        Picture::from_fn(&self.desc(), |_, _, _| {
            f64::from(random.i32(-256..=256)) / 256.0 * largest
        })
    }

    /// A source of noise. Most YUV noise is no colour at all, and is clipped when the transfer or the gamut is converted.
    /// So for such a job, the upper half has less chroma.
    pub(super) fn noise(&self, seed: u64) -> Picture {
        let mut picture = self.plain_noise(seed);
        let chroma = picture
            .0
            .iter_mut()
            .filter(|(name, _)| "uv".contains(**name));
        for (_, samples) in chroma.filter(|_| self.converts_light()) {
            let half = samples.values.len() / 2;
            let codes = f64::from(1 << self.source.depth());
            for code in &mut samples.values[..half] {
                *code = (*code / 8.0).floor() + codes * 7.0 / 16.0;
            }
        }
        picture
    }

    pub fn ops(&self) -> Vec<Op> {
        let scale = |size: Size| Some(Op::Scale(size.into(), self.resampler));
        let turn = self.turn.map(Op::Turn);
        let middle = if self.turn_first {
            [turn, scale(self.turned_size())]
        } else {
            [scale(self.scaled_size()), turn]
        };
        let pad = |(size, [x, y], color): (Size, [u32; 2], Color)| {
            let pad = Pad::new(size.width, size.height).at(x, y).with_color(color);
            Op::Pad(if self.pads_with_zeros {
                pad.with_zeros()
            } else {
                pad
            })
        };
        let ops = [
            self.deinterlaces.then_some(Op::Deinterlace),
            self.crop.map(Op::Crop),
            middle[0],
            middle[1],
            self.keep.map(Op::Crop),
            Some(Op::Convert(self.convert())),
            self.pad.map(pad),
            self.standardize.map(Op::Standardize),
        ];
        ops.into_iter().flatten().collect()
    }

    pub fn plan(&self) -> Plan {
        Plan::new(&self.desc(), &self.ops()).unwrap_or_else(|error| panic!("{error}\n{self:?}"))
    }

    pub(super) fn convert(&self) -> Convert {
        Convert {
            format: Some(self.output),
            range: self.out_range,
            matrix: self.out_matrix,
            siting: self.out_siting,
            dither: self.dither,
            primaries: self.out_space.map(|space| space.0),
            transfer: self.out_space.map(|space| space.1),
            tone_map: self.tone_map,
            peak_nits: None,
            background: self.background,
            hdr_to: None,
        }
    }

    /// The mean and the standard deviation of an output component. Gray takes the first.
    pub(super) fn statistics_of(&self, name: char) -> [f64; 2] {
        let i = "rgb".find(name).unwrap_or(0);
        self.standardize.map_or([0.0, 1.0], |statistics| {
            [statistics.mean[i], statistics.std[i]]
        })
    }

    pub(super) fn visible_rect(&self) -> Rect {
        self.visible.unwrap_or(self.size.into())
    }

    /// The size that is scaled.
    pub(super) fn cropped_size(&self) -> Size {
        self.crop.unwrap_or(self.visible_rect()).size()
    }

    pub(super) fn scaled_size(&self) -> Size {
        self.scale.unwrap_or(self.cropped_size())
    }

    /// Whether the output's rows run down the source's columns.
    pub(super) fn swaps(&self) -> bool {
        !matches!(
            self.turn,
            None | Some(Turn::Hflip | Turn::Vflip | Turn::Reversal)
        )
    }

    pub(super) fn turned_size(&self) -> Size {
        let size = self.scaled_size();
        if self.swaps() {
            Size::new(size.height, size.width)
        } else {
            size
        }
    }

    pub(super) fn kept(&self) -> Rect {
        self.keep.unwrap_or(self.turned_size().into())
    }

    pub(super) fn output_size(&self) -> Size {
        self.pad.map_or(self.kept().size(), |(canvas, ..)| canvas)
    }
}
