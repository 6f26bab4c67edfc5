//! One trip of the picture through memory, as the back ends see it.

use half::{bf16, f16};

use super::color::Conversion;
use super::fold::MergedOps;
use super::geometry::Field;
use super::notes::Meaning;
use super::transfer::Space;
use super::{Axis, ColorProgram, Geometry, Grid, Steps, TransferGamut};
use crate::describe::{Channel, Component, Encoding};
use crate::{
    ChromaSiting, Family, FieldOrder, FrameDesc, Interpolation, PixelFormat, Result, Size,
};

/// The most channels that a format has.
pub(crate) const MAX_CHANNELS: usize = 4;

/// A crop, scale, turn, conversion and pad from one frame to another.
#[derive(Clone, Debug)]
pub(crate) struct Pass {
    pub source: FrameDesc,
    pub output: FrameDesc,
    /// One for the frame, or one for each of its fields.
    pub geometries: Vec<Geometry>,
    /// One for each of the output's layouts, so one or two.
    pub parts: Vec<Part>,
}

/// Channels of one frame that lie on one grid, with one pixel size.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layout {
    pub grid: Grid,
    pub encoding: Encoding,
    pub pixel_bytes: u32,
    /// Never empty; ordered by plane, then by bit.
    pub channels: Vec<Channel>,
}

/// How the output channels on one grid are made: each input channel is resampled onto that grid,
/// and the colour program mixes the results.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub output: Layout,
    /// The source channels that count, in at most two layouts. None, if the output is constant.
    pub inputs: Vec<Layout>,
    /// It numbers the input channels through all the layouts.
    pub color: ColorProgram,
}

impl Pass {
    /// `final_size` is the size at the end of the whole plan, which picks a default matrix. `usual` is
    /// the usual space for the plan's source, which holds through all its passes.
    pub(super) fn new(
        source: &FrameDesc,
        merged: &MergedOps,
        final_size: Size,
        usual: Space,
    ) -> Result<Self> {
        let (from, to) = (source.format(), merged.output.format());
        let mut source_tags = merged.source_tags(source);
        let source_space = usual.under(&source_tags);
        if merged.wanted.names_color_space() {
            source_tags = source_space.written_into(source_tags);
        }
        let source_meaning = Meaning::of(&source_tags, from.family(), source.size());
        let source_tags = source_meaning.written_into(source_tags, from.family());
        let kept = match (merged.left_family, from.family(), to.family()) {
            (false, ..) => source_tags,
            // Gray from YUV is the luma as it stands, so its matrix is the source's.
            (true, Family::Yuv, Family::Gray) => source_tags
                .across_families()
                .with_matrix(source_meaning.matrix),
            (true, ..) => source_tags.across_families(),
        };
        let kept = kept.with_siting(source_meaning.siting);
        let output_tags = merged
            .wanted
            .converted_from(kept, merged.background.is_some());
        let output_meaning = Meaning::of(&output_tags, to.family(), final_size);
        let fields = merged.assumed_fields.unwrap_or(source.field_order());
        let source = source.with_tags(source_tags).with_field_order(fields);
        let output = merged
            .output
            .with_tags(output_meaning.written_into(output_tags, to.family()));

        let transfer_gamut = if merged.wanted.names_color_space() {
            let output_space = source_space.under(&output_tags);
            let peak_nits = merged.peak_nits.or(source_tags.peak_nits);
            let spaces = [source_space, output_space];
            TransferGamut::between(spaces, merged.tone_map, peak_nits, to.depth())?
        } else {
            None
        };
        let is_unscaled = !merged.is_scaled() && !merged.deinterlaces;
        let blends = (!is_unscaled || to.subsampling() != [1, 1])
            && merged.resampler.interpolation != Interpolation::Nearest;
        let conversion = Conversion::new(
            (from, source_meaning),
            (to, output_meaning),
            merged,
            Steps::new(
                &source,
                &output,
                transfer_gamut,
                merged.background_in(&output_tags),
                blends,
            ),
            is_unscaled,
        );
        let source_layouts = Layout::all_of(from, source_meaning.siting);
        let parts: Vec<Part> = Layout::all_of(to, output_meaning.siting)
            .into_iter()
            .map(|layout| Part::new(layout, &source_layouts, &conversion))
            .collect();

        let is_resited = merged.wanted.siting.is_some() && to.subsampling() != [1, 1];
        let whole_frame = Geometry {
            spans: merged.spans,
            swap: merged.swap,
            field: None,
            resampler: merged.resampler,
            subsampling: if parts.iter().any(Part::reads_chroma) {
                from.subsampling()
            } else {
                [1, 1]
            },
            keeps_chroma: !is_resited && parts.iter().all(|part| part.keeps_its_grid(merged.swap)),
        };
        let of_field = |source, output| Geometry {
            field: Some(Field { source, output }),
            ..whole_frame
        };
        let geometries = if fields == FieldOrder::Progressive {
            vec![whole_frame]
        } else if merged.deinterlaces {
            vec![of_field((fields == FieldOrder::BottomFirst).into(), None)]
        } else {
            let crossed = u32::from(fields != output.field_order());
            vec![of_field(crossed, Some(0)), of_field(1 - crossed, Some(1))]
        };
        geometries.iter().try_for_each(Geometry::check)?;
        Ok(Self {
            source,
            output,
            geometries,
            parts,
        })
    }

    /// This pass into full-range RGB, followed by a 3x4 colour matrix.
    pub fn recolored(&self, matrix: &[[f32; 4]; 3]) -> Self {
        let mut pass = self.clone();
        for part in &mut pass.parts {
            part.color = part.color.recolored(&part.output.channels, matrix);
        }
        pass
    }

    /// Whether colours are multiplied by alpha before they are resampled.
    pub fn premultiplies(&self) -> bool {
        self.parts.iter().any(|part| part.color.premultiplies())
    }
}

impl Layout {
    /// The format's channels: those on the luma grid, then any on a coarser one.
    fn all_of(format: PixelFormat, siting: ChromaSiting) -> Vec<Self> {
        let chroma = Grid {
            subsampling: format.subsampling(),
            site: siting.sites(),
        };
        let mut layouts: Vec<Self> = Vec::new();
        let mut channels: Vec<Channel> = format.channels().collect();
        channels.sort_by_key(|channel| channel.is_chroma && chroma.subsampling != [1, 1]);
        for channel in channels {
            let is_coarse = channel.is_chroma && chroma.subsampling != [1, 1];
            let grid = if is_coarse { chroma } else { Grid::LUMA };
            match layouts.last_mut() {
                Some(last) if last.grid == grid && last.pixel_bytes == channel.pixel_bytes => {
                    last.channels.push(channel);
                }
                _ => layouts.push(Self {
                    grid,
                    encoding: format.encoding(),
                    pixel_bytes: channel.pixel_bytes,
                    channels: vec![channel],
                }),
            }
        }
        layouts
    }

    /// Whether no other layout has bytes in these pixels. In packed 4:2:2, one does.
    pub fn fills_its_pixels(&self) -> bool {
        let bytes: u32 = self
            .channels
            .iter()
            .map(|channel| channel.depth.div_ceil(8))
            .sum();
        bytes >= self.pixel_bytes * self.planes().len() as u32
    }

    /// The planes that hold the channels, each once.
    pub fn planes(&self) -> Vec<usize> {
        let mut planes: Vec<usize> = self.channels.iter().map(|channel| channel.plane).collect();
        planes.dedup();
        planes
    }
}

impl Part {
    fn new(output: Layout, source: &[Layout], conversion: &Conversion) -> Self {
        let counts = |input: &Channel| {
            output
                .channels
                .iter()
                .any(|made| conversion.reads(input, made))
        };
        let mut inputs = source.to_vec();
        inputs
            .iter_mut()
            .for_each(|layout| layout.channels.retain(counts));
        inputs.retain(|layout| !layout.channels.is_empty());
        let read: Vec<Channel> = inputs
            .iter()
            .flat_map(|layout| layout.channels.clone())
            .collect();
        let color = conversion.program(&read, &output.channels);
        Self {
            output,
            inputs,
            color,
        }
    }

    /// The maps from `input` to this part, along the source's x and y.
    pub fn axes(&self, geometry: &Geometry, input: &Grid) -> [Axis; 2] {
        [0, 1].map(|direction| Axis::new(geometry, direction, input, &self.output.grid))
    }

    /// The padding, as each output channel's value before it is encoded.
    pub fn padding_units(&self) -> [f32; MAX_CHANNELS] {
        let color = &self.color;
        let mut units = [0.0; MAX_CHANNELS];
        for (o, unit) in units[..self.output.channels.len()].iter_mut().enumerate() {
            let bits = color.fill[o];
            let stored = match self.output.encoding {
                Encoding::Integer => bits as f32,
                Encoding::Half => f16::from_bits(bits as u16).into(),
                Encoding::BFloat => bf16::from_bits(bits as u16).into(),
                Encoding::Float => f32::from_bits(bits),
            };
            *unit = (stored - color.bias[o]) / color.scale[o];
        }
        units
    }

    /// The number of the input channel that is alpha, if it reads one.
    pub fn alpha_channel(&self) -> Option<usize> {
        let mut channels = self.inputs.iter().flat_map(|input| &input.channels);
        channels.position(|channel| channel.component == Component::Alpha)
    }

    fn reads_chroma(&self) -> bool {
        self.inputs.iter().any(|input| input.grid != Grid::LUMA)
    }

    /// Whether every input has the output's subsampling, once it is turned.
    fn keeps_its_grid(&self, swap: bool) -> bool {
        let [across, down] = self.output.grid.subsampling;
        let wanted = if swap { [down, across] } else { [across, down] };
        self.inputs
            .iter()
            .all(|input| input.grid.subsampling == wanted)
    }
}
