//! Merges operations into groups, each of which one pass can do.

use super::Span;
use super::transfer::Space;
use crate::describe::Fill;
use crate::{
    Color, ColorTags, Convert, Dither, Error, Family, FieldOrder, FrameDesc, Matrix, Op,
    PixelFormat, Rect, Resampler, Result, Rounding, Size, Standardize, ToneMap, Transfer, Turn,
};

/// The operations of one pass, as a single crop, scale, turn, conversion and pad.
#[derive(Clone, Debug)]
pub(super) struct MergedOps {
    source_format: PixelFormat,
    /// Tags that overrule the source's.
    assumed: ColorTags,
    /// A field order that overrules the source's.
    pub assumed_fields: Option<FieldOrder>,
    /// Whether only the source's earlier field is read.
    pub deinterlaces: bool,
    /// Along the source's x and y.
    pub spans: [Span; 2],
    pub swap: bool,
    pub resampler: Resampler,
    /// The output's shape. Its tags are not final.
    pub output: FrameDesc,
    /// The output's tags, as far as a conversion named them.
    pub wanted: ColorTags,
    /// Whether a conversion left the source's family, and so dropped its range and matrix.
    pub left_family: bool,
    pub tone_map: ToneMap,
    pub peak_nits: Option<u16>,
    pub background: Option<Color>,
    /// Whether nobody named the background.
    has_usual_background: bool,
    pub dither: Dither,
    pub fill: Fill,
    pub standardize: Option<Standardize>,
}

/// `ops` on `source`, merged into as few groups as can be: at least one.
pub(super) fn merge(source: &FrameDesc, ops: &[Op]) -> Result<Vec<MergedOps>> {
    let visible = source.visible()?;
    let mut described = vec![visible];
    for op in ops {
        described.push(op.describe(&described[described.len() - 1])?);
    }
    let operations = || ops.iter().zip(described.windows(2));
    let scales = operations()
        .any(|(op, sides)| matches!(op, Op::Scale(..)) && sides[0].size() != sides[1].size());

    let mut groups = Vec::new();
    let mut merged = MergedOps::new(source.crop(), &visible);
    for (op, sides) in operations() {
        let input = &sides[0];
        let output = &sides[1];
        let mut folded = merged.clone();
        let is_whole = folded.apply(op, input, output)?
            && folded.pad_is_on_grid()
            && (scales || !merged.crop_would_resample(op, &folded));
        if !is_whole {
            groups.push(merged);
            folded = MergedOps::new(input.crop(), input);
            folded.apply(op, input, output)?;
        }
        merged = folded;
    }
    for op in ops {
        if let Op::Standardize(next) = op {
            merged.standardize = Some(
                merged
                    .standardize
                    .map_or(*next, |first| chained(&first, next)),
            );
        }
    }
    let has_zeros = |merged: &MergedOps| merged.fill == Fill::Zeros;
    if groups.iter().any(has_zeros) {
        return Err(Error::ZerosBeforeLastPass);
    }
    if merged.standardize.is_some() && !merged.output.format().is_float() {
        return Err(Error::StandardizeNeedsFloat(merged.output.format()));
    }
    groups.push(merged);
    Ok(groups)
}

fn chained(first: &Standardize, next: &Standardize) -> Standardize {
    Standardize {
        mean: [0, 1, 2].map(|c| first.mean[c] + next.mean[c] * first.std[c]),
        std: [0, 1, 2].map(|c| first.std[c] * next.std[c]),
    }
}

impl MergedOps {
    /// The group that only copies `window` into a frame like `output`.
    fn new(window: Rect, output: &FrameDesc) -> Self {
        Self {
            source_format: output.format(),
            assumed: ColorTags::default(),
            assumed_fields: None,
            deinterlaces: false,
            spans: [
                Span::copying(window.x, window.width),
                Span::copying(window.y, window.height),
            ],
            swap: false,
            resampler: Resampler::default(),
            output: *output,
            wanted: ColorTags::default(),
            left_family: false,
            tone_map: ToneMap::default(),
            peak_nits: None,
            background: None,
            has_usual_background: false,
            dither: Dither::None,
            fill: Fill::Color(Color::BLACK),
            standardize: None,
        }
    }

    /// The tags that this group reads `source` with.
    pub fn source_tags(&self, source: &FrameDesc) -> ColorTags {
        self.assumed.or(source.tags())
    }

    /// The usual primaries and transfer for `source`, as this group reads it.
    pub fn usual_space(&self, source: &FrameDesc) -> Space {
        Space::usual(&self.source_tags(source), source.format().family())
    }

    /// The background, in the codes of an output with these `tags`. The usual white is 203 nits in
    /// PQ and HLG too (ITU-R BT.2408), where the largest code would be a glare.
    pub fn background_in(&self, tags: &ColorTags) -> Option<Color> {
        let is_usual_white = self.has_usual_background && self.background == Some(Color::WHITE);
        match tags.transfer.filter(|_| is_usual_white) {
            Some(Transfer::PQ) => Some(Color::rgb(148, 148, 148)),
            Some(Transfer::HLG) => Some(Color::rgb(191, 191, 191)),
            _ => self.background,
        }
    }

    /// Adds `op`, which turns `input` into `output`, and says whether one pass can still do it all.
    /// An empty group takes any operation.
    fn apply(&mut self, op: &Op, input: &FrameDesc, output: &FrameDesc) -> Result<bool> {
        let fits = match *op {
            Op::Crop(crop) => self.crop(crop),
            Op::CropCenter(kept) => self.crop(input.size().middle(kept, Rounding::Nearest)),
            Op::CropCenterRounded(kept, rounding) => self.crop(input.size().middle(kept, rounding)),
            Op::Scale(_, resampler) => self.scale(output.size(), resampler),
            Op::Turn(turn) => self.turn(turn),
            Op::Convert(convert) => self.convert(&convert, input, output),
            Op::Assume(tags) => self.assume(tags),
            Op::AssumeFieldOrder(order) => self.assume_fields(order),
            Op::Deinterlace => {
                self.deinterlaces |= input.field_order() != FieldOrder::Progressive;
                true
            }
            Op::Pad(pad) => self.pad(pad.picture(input)?, pad.size, pad.fill()),
            Op::Standardize(_) | Op::AssumeSampleAspect(_) => true,
        };
        self.output = *output;
        Ok(fits)
    }

    /// The spans along the output's x and y.
    fn output_spans(&mut self) -> [&mut Span; 2] {
        let [x, y] = &mut self.spans;
        if self.swap { [y, x] } else { [x, y] }
    }

    pub fn is_scaled(&self) -> bool {
        self.spans.iter().any(Span::is_scaled)
    }

    fn is_padded(&self) -> bool {
        self.spans.iter().any(Span::is_padded)
    }

    fn crop(&mut self, crop: Rect) -> bool {
        let is_scaled = self.is_scaled();
        let ranges = crop.corner().into_iter().zip(crop.size().sides());
        for (span, (start, length)) in self.output_spans().into_iter().zip(ranges) {
            let first = start.max(span.offset);
            let end = (start + length).min(span.offset + span.shown);
            if first >= end {
                return false;
            }
            let skip = span.skip + first - span.offset;
            let shown = end - first;
            *span = Span {
                skip,
                shown,
                offset: first - start,
                canvas: length,
                ..*span
            };
            if !is_scaled {
                // Before any scale a crop narrows the window, so that no tap leaves it.
                let origin = span.origin
                    + if span.flip {
                        span.length - skip - shown
                    } else {
                        skip
                    };
                *span = Span {
                    origin,
                    length: shown,
                    scaled: shown,
                    skip: 0,
                    ..*span
                };
            }
        }
        true
    }

    /// Whether `op` crops on the chroma grid, but folded behind a flip would start off it. Such a
    /// crop gets a pass of its own, where it moves samples byte for byte.
    fn crop_would_resample(&self, op: &Op, folded: &Self) -> bool {
        let crop = match *op {
            Op::Crop(crop) => crop,
            Op::CropCenter(kept) => self.output.size().middle(kept, Rounding::Nearest),
            Op::CropCenterRounded(kept, rounding) => self.output.size().middle(kept, rounding),
            _ => return false,
        };
        let on_grid = |[x, y]: [u32; 2], format: PixelFormat| {
            let [across, down] = format.subsampling();
            x % across == 0 && y % down == 0
        };
        let starts_on_grid =
            |merged: &Self| on_grid(merged.spans.map(|span| span.origin), merged.source_format);
        self.output.format().subsampling() == self.source_format.subsampling()
            && on_grid(crop.corner(), self.output.format())
            && starts_on_grid(self)
            && !starts_on_grid(folded)
    }

    fn scale(&mut self, size: Size, resampler: Resampler) -> bool {
        let was_scaled = self.is_scaled();
        if !was_scaled {
            self.resampler = resampler;
        }
        if size == self.output.size() {
            return true;
        }
        if was_scaled || self.is_padded() {
            return false;
        }
        for (span, length) in self.output_spans().into_iter().zip(size.sides()) {
            (span.scaled, span.shown, span.canvas) = (length, length, length);
        }
        true
    }

    fn turn(&mut self, turn: Turn) -> bool {
        let orientation = turn.orientation();
        self.swap ^= orientation.swap;
        for (span, flip) in self.output_spans().into_iter().zip(orientation.flip) {
            if flip {
                span.flip = !span.flip;
                span.skip = span.scaled - span.skip - span.shown;
                span.offset = span.canvas - span.offset - span.shown;
            }
        }
        true
    }

    fn convert(&mut self, convert: &Convert, input: &FrameDesc, output: &FrameDesc) -> bool {
        let between = self.output.format();
        let format = output.format();
        let space = |tags: ColorTags| (tags.primaries, tags.transfer);
        let changes_space = space(output.tags()) != space(self.output.tags());
        // A transfer or gamut conversion may clip, so two of them cannot be merged into one pass.
        // An SDR pad colour or background must be converted with the picture, so it ends a pass too.
        // On HDR, those colours are meant for the output.
        let has_own_colors = self.background.is_some()
            || self.is_padded()
                && matches!(self.fill, Fill::Color(Color([r, g, b, _])) if r | g | b != 0);
        let must_come_later = changes_space
            && (self.wanted.names_color_space() || has_own_colors && !self.output.tags().is_hdr());
        if changes_space {
            (self.tone_map, self.peak_nits) = (convert.tone_map, convert.peak_nits);
        }
        if let Some(background) = convert
            .background_for(input)
            .filter(|_| between.has_alpha())
        {
            if self.background.is_none() {
                self.background = Some(background);
                self.has_usual_background = convert.background.is_none();
            }
            if let Fill::Color(color) = &mut self.fill {
                *color = color.over(background);
            }
        }
        if format.family() != between.family() {
            self.left_family = true;
            self.wanted = self.wanted.across_families();
        }
        if (between.family(), format.family()) == (Family::Rgb, Family::Gray) {
            // Without this, YUV that goes through RGB in the same pass would keep its own luma.
            self.wanted.matrix = Some(Matrix::Bt601);
        }
        self.wanted = convert.tags_for(&input.tags()).or(self.wanted);
        if convert.dither != Dither::None {
            self.dither = convert.dither;
        }
        !must_come_later && !loses_what_both_have(between, self.source_format, format)
    }

    /// `tags` describe the picture as it is now, which after a conversion is not the source.
    fn assume(&mut self, tags: ColorTags) -> bool {
        let now = self.output.tags();
        if tags.or(now) == now {
            return true;
        }
        self.assumed = tags.or(self.assumed);
        let describes_levels =
            tags.range.is_some() || tags.matrix.is_some() || tags.siting.is_some();
        let describes_space = tags.names_color_space() || tags.peak_nits.is_some();
        let is_converted = self.left_family
            || self.wanted != ColorTags::default()
            || self.output.format() != self.source_format;
        !(describes_levels && is_converted
            || describes_space && self.wanted.names_color_space()
            || tags.alpha.is_some() && self.background.is_some())
    }

    /// `order` describes the rows as they are now. It says something of the source's only while
    /// they are the source's own, in their order.
    fn assume_fields(&mut self, order: FieldOrder) -> bool {
        if order == self.output.field_order() {
            return true;
        }
        let rows = self.spans[1];
        self.assumed_fields = Some(order.shifted(rows.origin));
        !(self.swap || self.deinterlaces || rows.flip || rows.is_scaled() || rows.is_padded())
    }

    fn pad(&mut self, picture: Rect, canvas: Size, fill: Fill) -> bool {
        if canvas == picture.size() {
            return true;
        }
        let is_one_color = !self.is_padded() || self.fill == fill;
        self.fill = fill;
        let places = picture.corner().into_iter().zip(canvas.sides());
        for (span, (offset, canvas)) in self.output_spans().into_iter().zip(places) {
            (span.offset, span.canvas) = (span.offset + offset, canvas);
        }
        is_one_color
    }

    fn pad_is_on_grid(&mut self) -> bool {
        let footprints = self.output.format().subsampling();
        self.output_spans()
            .into_iter()
            .zip(footprints)
            .all(|(span, footprint)| span.offset % footprint == 0)
    }
}

/// Whether going through `between` loses colour, alpha, depth, chroma detail or values outside 0..1
/// that both ends could hold. The user asked for that loss, so the two conversions must not fold into one.
fn loses_what_both_have(between: PixelFormat, source: PixelFormat, output: PixelFormat) -> bool {
    let capacity = |format: PixelFormat| {
        let [across, down] = format.subsampling().map(|footprint| 4 / footprint);
        let color = u32::from(format.family() != Family::Gray);
        [
            color * across,
            color * down,
            u32::from(format.has_alpha()),
            format.depth(),
            u32::from(format.is_float()),
        ]
    };
    let [between, source, output] = [between, source, output].map(capacity);
    (0..between.len()).any(|i| between[i] < source[i].min(output[i]))
}
