//! The launches that fill the slots of a batch from warps.

use std::ops::Deref;

use super::SlotQueue;
use crate::gpu::kernel::abi::pixels::Frame;
use crate::gpu::kernel::abi::warp::{EMBEDDED_RECORDS, MatrixList, WarpSource};
use crate::gpu::kernel::{EMBEDDED_PARAMS_BYTES, LARGE_PARAMS_BYTES, WarpJobs, WarpRecipe};
use crate::gpu::machine::{Launcher, Machine};
use crate::plan::{Pass, SourceKind};
use crate::{FrameDesc, Result, Warp};

/// The warp kernel for one kind of source.
pub(crate) struct WarpKernel<M: Machine> {
    recipe: WarpRecipe,
    kernel: M::Kernel,
}

impl<M: Machine> WarpKernel<M> {
    /// The warps and sources that the smallest parameters hold.
    pub const FEW_RECORDS: usize = EMBEDDED_RECORDS;

    /// The kernel compiled for `pass`, with parameters of up to `params_bytes`, or else the embedded one.
    pub fn new(machine: &M, pass: &Pass, params_bytes: usize) -> Result<Self> {
        let recipe = WarpRecipe::new(pass, params_bytes.max(EMBEDDED_PARAMS_BYTES));
        if let Some(kernel) = machine.compiled(&recipe.variant, WarpRecipe::SHARED_BYTES)? {
            return Ok(Self { recipe, kernel });
        }
        let recipe = WarpRecipe::new(pass, EMBEDDED_PARAMS_BYTES);
        let kernel = machine.embedded(&recipe.variant)?;
        Ok(Self { recipe, kernel })
    }
}

/// One call's warps.
#[derive(Clone, Copy)]
pub(crate) enum Warps<'a> {
    /// They have been checked.
    Host(&'a [Warp]),
    /// The addresses of `count` matrices of so many `rows`, and of their sources' indices. There must be a source.
    Device {
        matrices: u64,
        rows: usize,
        sources: Option<u64>,
        count: usize,
    },
}

impl Warps<'_> {
    /// For each of `source_count` sources, whether a warp may name it.
    pub fn named_sources(self, source_count: usize) -> Vec<bool> {
        match self {
            Self::Host(warps) => super::named(source_count, warps.iter().map(|warp| warp.source)),
            Self::Device { .. } => vec![true; source_count],
        }
    }
}

impl<'a, Sources: Fn(usize) -> (&'a FrameDesc, Frame)> SlotQueue<'a, Sources> {
    /// Queues the warps of this queue's sources. `kernel_for` gives a kernel from its kind of source, and
    /// the most records that the call may need.
    pub fn run_warps<M: Machine, K: Deref<Target = WarpKernel<M>>>(
        &self,
        launcher: &impl Launcher<M>,
        kernel_for: impl Fn(SourceKind, usize) -> Result<K>,
        warps: Warps<'_>,
        first_slot: Frame,
    ) -> Result<()> {
        let records = match warps {
            Warps::Host(warps) => self.group.len() + warps.len(),
            Warps::Device { .. } => self.group.len(),
        };
        let mut memory = [0; LARGE_PARAMS_BYTES];
        for (first_of_kind, kind) in self.kinds() {
            let WarpKernel { recipe, kernel } = &*kernel_for(kind, records)?;
            let launch = |config, params: &[u8]| launcher.launch(kernel, None, config, params);
            let mut jobs = WarpJobs::new(recipe, first_slot, &mut memory);
            let (matrices, rows, sources, count) = match warps {
                Warps::Host(warps) => {
                    for (slot, warp) in warps.iter().enumerate() {
                        let Some((frame, picture)) = self.source_of_kind(warp.source, kind) else {
                            continue;
                        };
                        if jobs.is_full() {
                            jobs.flush(launch)?;
                        }
                        let to_source = warp.to_source(slot, picture.to_stored())?;
                        jobs.push(
                            slot,
                            &to_source,
                            warp.source,
                            &WarpSource::new(frame, picture),
                        );
                    }
                    jobs.flush(launch)?;
                    continue;
                }
                Warps::Device {
                    matrices,
                    rows,
                    sources,
                    count,
                } => (matrices, rows, sources, count),
            };
            let listed = |index| match self.source_of_kind(index, kind) {
                Some((frame, picture)) => WarpSource::new(frame, picture),
                None => WarpSource::default(),
            };
            let most_sources = recipe.variant.capacity;
            for first_source in self.group.clone().step_by(most_sources) {
                let end_source = self.group.end.min(first_source + most_sources);
                // A grid has at most 65,535 blocks along y.
                for first in (0..count).step_by(u16::MAX.into()) {
                    let list = MatrixList {
                        matrices,
                        sources: sources.unwrap_or(0),
                        rows: rows as u32,
                        first_matrix: first as u32,
                        first_source: first_source as u32,
                        end_source: end_source as u32,
                        source_count: self.source_count as u32,
                        pads_strays: (first_of_kind == 0 && first_source == 0).into(),
                    };
                    let count = u16::try_from(count - first).unwrap_or(u16::MAX);
                    jobs.launch_from_device(
                        list,
                        count,
                        (first_source..end_source).map(listed),
                        launch,
                    )?;
                }
            }
        }
        Ok(())
    }
}
