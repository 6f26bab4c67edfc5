//! FFmpeg's filter chains, parsed into the typed operations.

mod color;
mod crop;
mod error;
mod expr;
mod filters;
mod foreign;
mod format;
mod functions;
mod names;
mod options;
mod pad;
mod scale;
mod set;
mod syntax;
#[cfg(test)]
mod tests;
mod tonemap;
mod variables;

pub use error::ChainError;

use std::str::FromStr;

use crate::{ColorTags, Error, FrameDesc, Op, Plan, Result, Warning};
use filters::Parsed;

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
    filters: Vec<Parsed>,
}

impl Chain {
    /// Parses a chain in which the caller has filters of its own, such as `fps`. `take` is shown
    /// each filter's name and arguments, and says whether the caller does that one. An argument is
    /// its name, unless it is given by position, and its value.
    pub fn parse_with<E: From<Error>>(
        text: &str,
        mut take: impl FnMut(&str, &[(Option<&str>, &str)]) -> Result<bool, E>,
    ) -> Result<Self, E> {
        let (mut filters, mut faults) = (Vec::new(), Vec::new());
        for filter in syntax::filters(text).map_err(Error::from)? {
            let arguments = filter.arguments.iter();
            let arguments = Vec::from_iter(
                arguments.map(|given| (given.name.as_deref(), given.value.as_str())),
            );
            if !take(&filter.name, &arguments)? {
                match Parsed::parse(&filter) {
                    Ok(parsed) => filters.push(parsed),
                    Err(fault) => faults.push(fault),
                }
            }
        }
        match faults.len() {
            0 => Ok(Self { filters }),
            1 => Err(Error::from(faults.remove(0)).into()),
            _ => Err(Error::from(ChainError::Several(faults)).into()),
        }
    }

    /// The operations that this chain stands for on frames like `source`.
    pub fn ops(&self, source: &FrameDesc) -> Result<Vec<Op>> {
        let mut picture = Op::Assume(ColorTags::default()).describe(source)?;
        let mut ops = Vec::new();
        for filter in &self.filters {
            for op in filter.ops(&picture)? {
                picture = op.describe(&picture)?;
                ops.push(op);
            }
        }
        Ok(ops)
    }

    /// Plans this chain for frames like `source`.
    pub fn plan(&self, source: &FrameDesc) -> Result<Plan> {
        Ok(Plan::new(source, &self.ops(source)?)?.with_chain_warnings(self.warnings()))
    }

    /// The options that were accepted, but are only approximated. A [plan](Self::plan) of the
    /// chain has these among its own.
    pub fn warnings(&self) -> Vec<Warning> {
        let warnings = self.filters.iter().flat_map(Parsed::warnings);
        warnings.copied().collect()
    }
}

impl FromIterator<Op> for Chain {
    /// The chain that does just these operations, to frames of any size.
    fn from_iter<I: IntoIterator<Item = Op>>(ops: I) -> Self {
        Self {
            filters: vec![Parsed::Fixed(ops.into_iter().collect())],
        }
    }
}

impl FromStr for Chain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_with(text, |_, _| Ok(false))
    }
}
