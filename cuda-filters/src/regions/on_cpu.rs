//! Makes a filter's regions on the CPU.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;

use super::{RegionFilter, output};
use crate::plan::{Geometry, Pass, SourceKind, SourcePicture};
use crate::{HostFrameMut, HostFrameRef, Places, Region, Result, Slots, cpu};

/// Sources in host memory, each with its pass, and checked regions of them.
pub(super) struct HostRegions<'a> {
    filter: &'a RegionFilter,
    sources: &'a [HostFrameRef<'a>],
    passes: Vec<Arc<Pass>>,
    regions: &'a [Region],
}

impl RegionFilter {
    pub(super) fn passes_for(&self, sources: &[HostFrameRef<'_>]) -> Result<Vec<Arc<Pass>>> {
        let kinds = sources
            .iter()
            .map(|source| SourceKind::of(source.desc(), &self.slots));
        kinds.map(|kind| self.pass(kind)).collect()
    }
}

impl<'a> HostRegions<'a> {
    pub fn new(
        filter: &'a RegionFilter,
        sources: &'a [HostFrameRef<'a>],
        regions: &'a [Region],
    ) -> Result<Self> {
        Slots::check(regions, sources.len())?;
        Ok(Self {
            filter,
            sources,
            passes: filter.passes_for(sources)?,
            regions,
        })
    }

    /// `batch` has a slot for each region, and `colors` a matrix.
    pub fn fill_slots(&self, colors: Option<&[[[f32; 4]; 3]]>, batch: &mut [u8]) -> Result<()> {
        cpu::fill_slots(&self.filter.slot, self.regions.len(), batch, |index| {
            let (pass, geometry, source) = self.job(&self.filter.slots, index)?;
            let pass = match colors {
                Some(colors) => Cow::Owned(pass.recolored(&colors[index])),
                None => Cow::Borrowed(pass),
            };
            Ok((pass, geometry, source))
        })
    }

    /// Threads take a frame each, and also share out the rows of each place.
    pub fn fill_packed_frames(&self, places: &Places, bytes: &mut [u8]) -> Result<()> {
        let frames = output::split_into_frames(bytes, places)?;
        let frames = Vec::from_iter(frames.into_iter().zip(places.frames()));
        frames.into_par_iter().try_for_each(|(bytes, indices)| {
            let Some(patches) = places.patches() else {
                let desc = places.as_slice()[indices[0]].frame_desc(places.format())?;
                return self.fill_frame(places, indices, HostFrameMut::from_packed(&desc, bytes)?);
            };
            indices.iter().try_for_each(|&index| {
                let place = &places.as_slice()[index];
                let (pass, geometry, source) =
                    self.job(&self.filter.slots.for_place(place), index)?;
                cpu::fill_patches(pass, geometry, source, place, patches, bytes)
            })
        })
    }

    /// Fills the places of these `indices`, which are rectangles of `frame`.
    pub fn fill_frame(
        &self,
        places: &Places,
        indices: &[usize],
        mut frame: HostFrameMut<'_>,
    ) -> Result<()> {
        indices.iter().try_for_each(|&index| {
            let place = &places.as_slice()[index];
            let (pass, geometry, source) = self.job(&self.filter.slots.for_place(place), index)?;
            cpu::fill_place(pass, geometry, source, place, &mut frame)
        })
    }

    fn job(&self, slots: &Slots, index: usize) -> Result<(&Pass, Geometry, HostFrameRef<'a>)> {
        let region = &self.regions[index];
        let pass = &*self.passes[region.source];
        let source = self.sources[region.source];
        let geometry = slots.geometry(pass, index, region, SourcePicture::of(source.desc()))?;
        Ok((pass, geometry, source))
    }
}
