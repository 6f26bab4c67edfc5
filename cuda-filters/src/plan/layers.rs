//! Plans the colours and the geometry of a layer on a canvas.

use super::notes::Meaning;
use super::transfer::Space;
use super::{Pass, SourceKind};
use crate::{
    AlphaMode, Color, ColorTags, Convert, Family, FrameDesc, PixelFormat, Rect, Resampler, Result,
    Slots,
};

/// A format, and every tag that a layer needs to be converted into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    format: PixelFormat,
    tags: ColorTags,
}

impl Target {
    /// The colours of `canvas`. Between two kinds of ordinary SDR, such as sRGB and BT.709, coded values
    /// are kept, as everyone who draws a logo expects. Any other transfer or gamut is converted.
    pub fn on_canvas(canvas: &FrameDesc, layer: &FrameDesc) -> Self {
        let space = |desc: &FrameDesc| {
            Space::usual(&desc.tags(), desc.format().family()).under(&desc.tags())
        };
        let [from, to] = [layer, canvas].map(space);
        let is_ordinary = |space: Space| !space.primaries.is_wide() && !space.transfer.is_unusual();
        let mut target = Self::like(canvas, canvas.format());
        if from != to && !(is_ordinary(from) && is_ordinary(to)) {
            target.tags = to.written_into(target.tags);
        }
        target
    }

    /// The colours of `layer` itself, with 16 bits or floats and no subsampling, for a scaled copy of it.
    pub fn for_copy_of(layer: &FrameDesc) -> Self {
        let own = layer.format();
        let format = match (own.family(), own.has_alpha()) {
            (Family::Gray, _) if own.is_float() => PixelFormat::GRAYF32LE,
            _ if own.is_float() => PixelFormat::RGBPF32,
            (Family::Yuv, true) => PixelFormat::YUVA444P16LE,
            (Family::Yuv, false) => PixelFormat::YUV444P16LE,
            (Family::Rgb, true) => PixelFormat::GBRAP16LE,
            (Family::Rgb, false) => PixelFormat::GBRP16LE,
            (Family::Gray, _) => PixelFormat::GRAY16LE,
        };
        Self::like(layer, format)
    }

    /// `format`, with the range, matrix and siting of `frame`, which is of the same family.
    fn like(frame: &FrameDesc, format: PixelFormat) -> Self {
        let family = format.family();
        let meaning = Meaning::of(&frame.tags(), family, frame.size());
        Self {
            format,
            tags: meaning.written_into(ColorTags::default(), family),
        }
    }

    pub fn format(self) -> PixelFormat {
        self.format
    }

    pub fn tags(self) -> ColorTags {
        self.tags
    }

    /// Slots of these colours. Every tag is named, so their size means nothing.
    pub fn slots(self) -> Slots {
        Slots::new(self.format, 1, 1).with_convert(self.convert())
    }

    pub fn convert(self) -> Convert {
        Convert {
            format: Some(self.format),
            range: self.tags.range,
            matrix: self.tags.matrix,
            siting: self.tags.siting,
            primaries: self.tags.primaries,
            transfer: self.tags.transfer,
            ..Convert::default()
        }
    }
}

/// All that the colours of a blend depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BlendKind {
    layer: SourceKind,
    target: Target,
    /// Whether the canvas's colours count by its own alpha, and are not multiplied by it.
    pub is_canvas_straight: bool,
}

impl BlendKind {
    pub fn of(canvas: &FrameDesc, layer: &FrameDesc) -> Self {
        let target = Target::on_canvas(canvas, layer);
        let format = canvas.format();
        Self {
            layer: SourceKind::of(layer, &target.slots()),
            target,
            is_canvas_straight: format.has_alpha()
                && format.subsampling() == [1, 1]
                && canvas.tags().alpha != Some(AlphaMode::Premultiplied),
        }
    }

    /// The pass that flattens the layer onto black, in the canvas's colours. A blend then adds what
    /// shows of the canvas.
    pub fn pass(self) -> Result<Pass> {
        let onto_black = self.target.convert().with_background(Color::BLACK);
        let slots = self.target.slots().with_convert(onto_black);
        let mut pass = slots.with_resampler(Resampler::BILINEAR).pass(self.layer)?;
        for part in &mut pass.parts {
            part.color.skip_rgb(&part.output.channels);
        }
        Ok(pass)
    }
}

/// Where an unscaled layer lies on a canvas. All count in the pixels of the stored frames.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlendGeometry {
    /// The canvas's pixels under the layer. There are some, and they are all visible.
    pub covered: Rect,
    /// The canvas's crop rectangle.
    pub visible: Rect,
    /// The layer's pixels that may be read.
    pub picture: Rect,
    /// What is added to a pixel of the canvas to give the layer's pixel over it.
    pub to_layer: [i32; 2],
    pub opacity: f32,
}
