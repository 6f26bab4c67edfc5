//! Warps of pictures into the slots of a batch, on either back end.

use cuda_core::{DeviceMut, DeviceRef, Pod, Stream};
use rayon::prelude::*;

use super::list::{check_length, check_readable};
use super::on_gpu::Call;
use super::output::Element;
use super::{RegionFilter, RegionSource};
use crate::gpu::{Warps, first_slot};
use crate::plan::SourcePicture;
use crate::{Error, HostFrameMut, HostFrameRef, Result, Warp, cpu};

/// A list of warps for a GPU. A slice of [`Warp`]s converts into one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum WarpList<'a> {
    /// Warps that the host knows, and checks.
    Host(&'a [Warp]),
    /// Matrices in device memory. The kernel reads them after the work that is already on the
    /// stream. Whatever the host would refuse fills its slot with padding.
    Device {
        /// The rows of each [matrix](Warp::matrix), three floats to a row.
        matrices: DeviceRef<'a, f32>,
        /// The rows in a matrix: 2 for affine warps, and 3 for perspective ones.
        rows: usize,
        /// Each matrix's source. With `None`, there is one source, or one for each matrix.
        sources: Option<DeviceRef<'a, i32>>,
    },
}

impl<'a, List: AsRef<[Warp]> + ?Sized> From<&'a List> for WarpList<'a> {
    fn from(warps: &'a List) -> Self {
        Self::Host(warps.as_ref())
    }
}

impl RegionFilter {
    /// Fills slot `n` of `batch` from warp `n`, on the threads of the current [rayon] pool. Blocks.
    ///
    /// The slots must hold RGB or gray. Their fit does not count, and all that lies outside a source's
    /// picture is their padding. It is an error if a matrix is singular or not finite, or is affine and
    /// [shrinks too much](crate::MAX_WARP_SHRINK). Nothing is then written.
    ///
    /// ```
    /// use cuda_filters::{FrameDesc, HostFrame, PixelFormat, RegionFilter, Slots, Warp};
    ///
    /// let filter = RegionFilter::new(&Slots::new(PixelFormat::RGBPF32, 112, 112))?;
    /// let frame = HostFrame::test_card(&FrameDesc::new(PixelFormat::NV12, 640, 360)?)?;
    /// let face = Warp::affine(0, [[0.48, 0.14, -120.0], [-0.14, 0.48, 10.0]]);
    /// let mut batch = vec![0_f32; 3 * 112 * 112];
    /// filter.warp_on_cpu(&[frame.view()], &[face], &mut batch)?;
    /// # Ok::<(), cuda_filters::Error>(())
    /// ```
    pub fn warp_on_cpu<T: Pod>(
        &self,
        sources: &[HostFrameRef<'_>],
        warps: &[Warp],
        batch: &mut [T],
    ) -> Result<()> {
        let batch = self.host_batch(batch, warps.len())?;
        self.slots.check_warps(warps, sources.len())?;
        let passes = self.passes_for(sources)?;
        let slots = batch.par_chunks_mut(self.slot.packed_bytes()).zip(warps);
        slots.enumerate().try_for_each(|(index, (bytes, warp))| {
            let source = sources[warp.source];
            let to_source = warp.to_source(index, SourcePicture::of(source.desc()).to_stored())?;
            let slot = HostFrameMut::from_packed(&self.slot, bytes)?;
            cpu::warp(&passes[warp.source], &to_source, source, slot);
            Ok(())
        })
    }

    /// Queues the warps of [`Self::warp_on_cpu`] on `stream`. Sources are taken as by [`Self::run`].
    /// The first of each format and set of tags compiles a kernel, and so does the first long list.
    pub fn warp<'a, T: Pod>(
        &self,
        stream: &Stream,
        sources: &[impl RegionSource],
        warps: impl Into<WarpList<'a>>,
        batch: DeviceMut<'_, T>,
    ) -> Result<()> {
        Element::of::<T>().check(self.slot.format())?;
        let (warps, count) = match warps.into() {
            WarpList::Host(warps) => {
                self.slots.check_warps(warps, sources.len())?;
                (Warps::Host(warps), warps.len())
            }
            WarpList::Device {
                matrices,
                rows,
                sources: indices,
            } => {
                self.slots.check_warps(&[], sources.len())?;
                let count = checked_count(stream, matrices, rows, indices, sources.len())?;
                let warps = Warps::Device {
                    matrices: matrices.address(),
                    rows,
                    sources: indices.map(|indices| indices.address()),
                    count,
                };
                (warps, count)
            }
        };
        let Some(first_slot) = first_slot(stream, &self.slot, count, batch)? else {
            return Ok(());
        };
        // SAFETY: the list and the batch are on `stream`, and are borrowed for all of this call. The
        // warps are checked, and the batch has a slot for each.
        unsafe { self.queue(stream, sources, Call::Warps(warps, first_slot)) }
    }
}

/// How many matrices there are, if they will do for so many `sources` on `stream`.
fn checked_count(
    stream: &Stream,
    matrices: DeviceRef<'_, f32>,
    rows: usize,
    indices: Option<DeviceRef<'_, i32>>,
    sources: usize,
) -> Result<usize> {
    if !(2..=3).contains(&rows) {
        return Err(Error::OutOfRange {
            name: "the number of rows in a matrix",
            value: rows as f64,
            allowed: "2 or 3",
        });
    }
    let count = matrices.len().div_ceil(3 * rows);
    check_readable("the address of the matrices", matrices, stream)?;
    check_length(
        "floats of matrices",
        count,
        3 * rows * count,
        matrices.len(),
    )?;
    match indices {
        Some(indices) => {
            check_readable("the address of the sources' indices", indices, stream)?;
            check_length("indices of sources", count, count, indices.len())?;
        }
        None if sources != 1 => check_length("sources", count, count, sources)?,
        None => {}
    }
    if count > 0 && sources == 0 {
        return Err(Error::WarpSource {
            index: 0,
            frame: 0,
            frames: 0,
        });
    }
    Ok(count)
}
