//! The CPU back end. Threads take bands of output rows, and make each band tile by tile:
//! resample down the columns, then along the rows, then mix the channels and store them.
//! Pixels that only change places are copied instead.

mod mover;
mod narrow;
mod part;
mod resample;
mod rows;
mod store;
mod sums;
mod taps;
#[cfg(test)]
mod tests;
mod tile;
mod vectors;
mod word;

use std::fmt;

use self::part::PartFilter;
use self::vectors::{Baseline, Vectors};
use crate::plan::{Geometry, Pass};
use crate::{HostFrame, HostFrameMut, HostFrameRef, Plan, Rect, Result};

/// Runs a [`Plan`] on host frames, on the threads of the current [rayon] pool: by default, one
/// for each core. A filter serves one caller at a time, and may move between threads.
/// On x86-64 it uses AVX-512 or AVX2 where the processor has them.
///
/// ```
/// use cuda_filters::{CpuFilter, FrameDesc, HostFrame, Op, PixelFormat, Plan, Turn};
///
/// let desc = FrameDesc::new(PixelFormat::GRAY, 3, 2)?;
/// let plan = Plan::new(&desc, &[Op::Turn(Turn::Clock)])?;
/// let source = HostFrame::from_packed(&desc, vec![1, 2, 3, 4, 5, 6])?;
/// let mut output = HostFrame::new(plan.output())?;
/// CpuFilter::new(&plan)?.run(source.view(), output.view_mut())?;
/// assert_eq!(output.as_bytes(), [4, 1, 5, 2, 6, 3]);
/// # Ok::<(), cuda_filters::Error>(())
/// ```
pub struct CpuFilter {
    plan: Plan,
    /// The crop rectangle of the source frames that the first pass is set up for.
    visible: Rect,
    /// For each pass, a filter for each part of each field.
    passes: Vec<Vec<PartFilter>>,
    /// What each pass but the last writes.
    between: Vec<HostFrame>,
}

impl CpuFilter {
    /// Computes the weights, and allocates the frames between passes.
    pub fn new(plan: &Plan) -> Result<Self> {
        let passes = plan.passes();
        let between = passes[1..].iter().map(|pass| HostFrame::new(&pass.source));
        let filters = passes.iter().map(|pass| filters(pass, &pass.geometries));
        Ok(Self {
            plan: plan.clone(),
            visible: plan.source().crop(),
            between: between.collect::<Result<_>>()?,
            passes: filters.collect::<Result<_>>()?,
        })
    }

    /// The plan that the filter runs.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Filters `source` into `output`, and returns when that is done. Row padding is not written.
    ///
    /// Both frames must have the plan's format and size; their tags are not read. If the source's
    /// crop rectangle is not the planned one, what it shows is scaled to the same output.
    pub fn run(&mut self, source: HostFrameRef<'_>, output: HostFrameMut<'_>) -> Result<()> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = pulp::x86::V4::try_new() {
            return self.run_with(avx512, source, output);
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = pulp::x86::V3::try_new() {
            return self.run_with(avx2, source, output);
        }
        self.run_with(Baseline, source, output)
    }

    fn run_with(
        &mut self,
        vectors: impl Vectors,
        source: HostFrameRef<'_>,
        mut output: HostFrameMut<'_>,
    ) -> Result<()> {
        source.desc().check_against(self.plan.source(), "source")?;
        output.desc().check_against(self.plan.output(), "output")?;
        self.follow(source.desc().crop())?;
        let (mut source, mut between) = (source, self.between.iter_mut());
        for pass in &mut self.passes {
            match between.next() {
                Some(frame) => {
                    run_pass(vectors, pass, &source, &mut frame.view_mut());
                    source = frame.view();
                }
                None => run_pass(vectors, pass, &source, &mut output),
            }
        }
        Ok(())
    }

    fn follow(&mut self, visible: Rect) -> Result<()> {
        if visible != self.visible {
            let (pass, planned) = (&self.plan.passes()[0], self.plan.source().crop());
            let geometries = pass.geometries.iter();
            let geometries = geometries.map(|geometry| geometry.following(planned, visible));
            self.passes[0] = filters(pass, &geometries.collect::<Result<Vec<_>>>()?)?;
            self.visible = visible;
        }
        Ok(())
    }
}

impl fmt::Debug for CpuFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut filter = f.debug_struct("CpuFilter");
        filter.field("plan", &self.plan).finish_non_exhaustive()
    }
}

fn filters(pass: &Pass, geometries: &[Geometry]) -> Result<Vec<PartFilter>> {
    let parts = |geometry| {
        let parts = pass.parts.iter();
        parts.map(move |part| PartFilter::new(pass, part, geometry))
    };
    geometries.iter().flat_map(parts).collect()
}

fn run_pass(
    vectors: impl Vectors,
    parts: &mut [PartFilter],
    source: &HostFrameRef<'_>,
    output: &mut HostFrameMut<'_>,
) {
    for part in parts {
        part.run(vectors, source, output);
    }
}
