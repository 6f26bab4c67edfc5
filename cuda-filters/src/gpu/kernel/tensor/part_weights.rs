//! What is known of a part before its tiles are chosen.

use super::half_weights::HalfWeights;
use super::precision::Precision;
use crate::gpu::kernel::abi::pixels::SIDE;
use crate::gpu::kernel::abi::tiled::Picture;
use crate::gpu::kernel::turned;
use crate::plan::{Geometry, Grid, Layout, Part};

/// The most slices that a strip or a band may read. Past this, a slab would not fit in shared memory.
pub const MAX_SLICES: u32 = 64;

/// Pairs are along the source's x and y.
pub struct PartWeights<'a> {
    pub part: &'a Part,
    pub swap: bool,
    /// Whether the output runs up the source's columns.
    pub is_flipped: bool,
    /// The output samples.
    pub canvas: [u32; 2],
    pub picture: Picture,
    band_rows: u32,
    /// For each input, the source samples to an output sample.
    ratios: Vec<[f64; 2]>,
    pub weights: Vec<[HalfWeights; 2]>,
    pub precision: Precision,
}

impl<'a> PartWeights<'a> {
    /// `None` if a strip or a band would span too many source samples, or f16 will not do.
    pub fn new(part: &'a Part, geometry: &Geometry) -> Option<Self> {
        let axes: Vec<_> = part
            .inputs
            .iter()
            .map(|input| part.axes(geometry, &input.grid))
            .collect();
        let ratios: Vec<_> = axes
            .iter()
            .map(|axes| axes.each_ref().map(|axis| axis.ratio()))
            .collect();
        if ratios
            .iter()
            .flatten()
            .any(|&ratio| ratio > f64::from(MAX_SLICES))
        {
            return None;
        }
        let output = part.axes(geometry, &Grid::LUMA);
        let weights: Vec<_> = axes
            .iter()
            .map(|axes| axes.each_ref().map(HalfWeights::new))
            .collect();
        Some(Self {
            part,
            swap: geometry.swap,
            is_flipped: geometry.spans[1].flip,
            canvas: output.each_ref().map(|axis| axis.count),
            picture: Picture::new(turned(output.each_ref(), geometry.swap)),
            band_rows: SIDE,
            ratios,
            precision: Precision::needed(part, &weights)?,
            weights,
        })
    }

    /// Such a part takes its time in arithmetic, where the others wait for memory.
    pub fn converts_light(&self) -> bool {
        let non_linear = self.part.color.non_linear;
        non_linear.is_some_and(|non_linear| non_linear.steps.transfer_gamut.is_some())
    }

    /// The most source samples to an output sample.
    pub fn steepest(&self) -> f64 {
        self.ratios.iter().flatten().copied().fold(0.0, f64::max)
    }

    /// Whether the part shrinks no input's height to half or less.
    pub fn keeps_most_rows(&self) -> bool {
        self.steepest_down() < 2.0
    }

    /// The most source rows to an output row.
    pub fn steepest_down(&self) -> f64 {
        let downs = self.ratios.iter().map(|&[_, down]| down);
        downs.fold(0.0, f64::max)
    }

    /// The output rows in a band.
    pub fn band_rows(&self) -> u32 {
        self.band_rows
    }

    pub fn set_band_rows(&mut self, rows: u32) {
        self.band_rows = rows;
        for [_, down] in &mut self.weights {
            down.group_size = rows;
        }
    }

    /// The columns and rows of patches of so many strips and bands.
    pub fn patch_counts(&self, [strips, bands]: [u32; 2]) -> [u32; 2] {
        let [columns, rows] = self.canvas;
        [
            columns.div_ceil(strips * SIDE),
            rows.div_ceil(bands * self.band_rows),
        ]
    }

    pub fn channel_count(&self) -> u32 {
        let inputs = self.part.inputs.iter();
        inputs.map(|input| input.channels.len() as u32).sum()
    }

    /// About how many bytes of its widest source row so many strips cover.
    pub fn row_bytes(&self, strips: u32) -> u32 {
        let inputs = self.part.inputs.iter().zip(&self.ratios);
        let bytes = inputs
            .map(|(input, [across, _])| f64::from(input.pixel_bytes * strips * SIDE) * across);
        bytes.fold(0.0, f64::max) as u32
    }

    /// About how many bytes a patch of so many strips and whole bands reads, and how many it writes.
    pub fn patch_bytes(&self, groups: [u32; 2]) -> [u32; 2] {
        let bytes = |layout: &Layout| {
            layout.pixel_bytes * layout.planes().len() as u32 * groups[0] * groups[1] * SIDE * SIDE
        };
        let inputs = self.part.inputs.iter().zip(&self.ratios);
        let read: f64 = inputs
            .map(|(input, [across, down])| f64::from(bytes(input)) * across * down)
            .sum();
        [read as u32, bytes(&self.part.output)]
    }
}
