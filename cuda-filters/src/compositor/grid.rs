//! Mosaics whose cameras are all alike, and whose cells all have one size. A [`Converter`] makes those
//! with tables of weights, which on a GPU is over twice as fast as working weights out for each cell.

use std::sync::Arc;

use super::Compositor;
use super::layer::Placed;
use crate::plan::Target;
use crate::{Backend, Converter, DeviceFrameMut, FrameRef, Op, Result};

/// Fewer cells are more likely to be a picture-in-picture whose size changes, and each size has tables of its own.
pub(crate) const LEAST_GRID_CELLS: usize = 4;

/// Whether `layers` are whole device frames of one description, each scaled to one size and wholly visible.
pub(super) fn is_grid(layers: &[Placed<'_>]) -> bool {
    let is_like_first = |layer: &Placed<'_>| {
        matches!(layer.source, FrameRef::Device(_))
            && layer.is_whole()
            && layer.source.desc() == layers[0].source.desc()
            && layer.covered.size() == layers[0].covered.size()
    };
    layers.len() >= LEAST_GRID_CELLS && layers.iter().all(is_like_first)
}

impl Compositor {
    /// Writes the layers of an [`opaque_run`](super::opaque_run) that [`is_grid`].
    pub(super) fn fill_grid(
        &self,
        canvas: DeviceFrameMut<'_>,
        target: Target,
        layers: &[Placed<'_>],
    ) -> Result<()> {
        let size = layers[0].covered.size();
        let converter = self.grids.get_or_make(&(target, size), || {
            let ops = [
                Op::Scale(size.into(), self.resampler),
                Op::Convert(target.convert()),
            ];
            Ok(Arc::new(
                Converter::new(&ops, Backend::InPlace).with_overlap(self.overlap),
            ))
        })?;
        let pairs = layers.iter().map(|layer| {
            // SAFETY: the layers of an opaque run lie on the chroma grid and do not overlap, and nothing
            // else uses the canvas during this call.
            let cell = unsafe { canvas.rectangle(layer.covered) }?;
            Ok((layer.source, cell))
        });
        converter.run_batch(pairs.collect::<Result<Vec<_>>>()?)
    }
}
