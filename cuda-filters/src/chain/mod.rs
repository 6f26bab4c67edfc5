//! FFmpeg's filter chains, parsed into the typed operations.

mod color;
mod crop;
mod error;
mod expr;
mod format;
mod functions;
mod names;
mod options;
mod pad;
mod scale;
mod step;
mod syntax;
#[cfg(test)]
mod tests;
mod variables;

pub use error::ChainError;

use std::str::FromStr;

use crate::{ColorTags, Error, FrameDesc, Op, Plan, Result};
use step::Step;

/// A chain of filters in the syntax of FFmpeg's `-vf`. Threads may share it.
///
/// Parsing checks names, values and the grammar of expressions. Sizes depend on the source, so
/// [`ops`](Self::ops) and [`plan`](Self::plan) work them out. The default chain does nothing.
///
/// ```
/// use cuda_filters::{Chain, FrameDesc, PixelFormat, Size};
///
/// let chain: Chain = "scale_cuda='min(1280,iw)':-2,transpose_cuda=clock".parse()?;
/// let plan = chain.plan(&FrameDesc::new(PixelFormat::NV12, 3840, 2160)?)?;
/// assert_eq!(plan.output().size(), Size::new(720, 1280));
/// # Ok::<(), cuda_filters::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Chain {
    steps: Vec<Step>,
}

impl Chain {
    /// The operations that this chain stands for on frames like `source`.
    pub fn ops(&self, source: &FrameDesc) -> Result<Vec<Op>> {
        let mut picture = Op::Assume(ColorTags::default()).describe(source)?;
        let mut ops = Vec::new();
        for step in &self.steps {
            for op in step.ops(&picture)? {
                picture = op.describe(&picture)?;
                ops.push(op);
            }
        }
        Ok(ops)
    }

    /// Plans this chain for frames like `source`.
    pub fn plan(&self, source: &FrameDesc) -> Result<Plan> {
        Plan::new(source, &self.ops(source)?)
    }
}

impl FromStr for Chain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let filters = syntax::filters(text)?;
        let steps = filters.iter().map(Step::parse).collect::<Result<_, _>>()?;
        Ok(Self { steps })
    }
}
