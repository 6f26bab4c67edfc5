//! FFmpeg's filter chains, parsed into the typed operations.

mod bwdif;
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
mod overlay;
mod pad;
mod scale;
mod set;
mod square;
mod staged;
mod syntax;
mod tag_names;
#[cfg(test)]
mod tests;
mod tile;
mod tonemap;
mod variables;

pub use bwdif::Bwdif;
pub use error::ChainError;
pub use overlay::Overlay;
pub use staged::{Stage, StagedChain};
pub use tile::Tile;

use std::str::FromStr;

use crate::{ColorTags, Error, FrameDesc, Op, PixelFormat, Plan, Result, Warning};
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
    /// The plan whose output every frame must end in.
    fixed: Option<Plan>,
    has_square_samples: bool,
}

impl Chain {
    /// This chain for an output that cannot change, such as an encoder's. Frames like `first` come
    /// out in the size and format of `output`, stretched if need be, and in those of its range,
    /// matrix and siting that are tagged. Other frames are [made to match](Plan::ops_for) them.
    ///
    /// ```
    /// use cuda_filters::{Chain, FrameDesc, PixelFormat};
    ///
    /// let chain: Chain = "scale=-2:360".parse()?;
    /// let first = FrameDesc::new(PixelFormat::NV12, 1280, 720)?;
    /// let output = *chain.plan(&first)?.output();
    /// let chain = chain.with_fixed_output(&first, &output)?;
    /// let later = FrameDesc::new(PixelFormat::YUV444P, 640, 480)?;
    /// assert_eq!(*chain.plan(&later)?.output(), output);
    /// # Ok::<(), cuda_filters::Error>(())
    /// ```
    pub fn with_fixed_output(self, first: &FrameDesc, output: &FrameDesc) -> Result<Self> {
        let plan = Plan::new(first, &self.own_ops(first)?)?.ending_in(output)?;
        Ok(Self {
            fixed: Some(plan),
            ..self
        })
    }

    /// This chain for an output whose readers take its samples to be square, such as a picture or a
    /// tensor. For anamorphic video, a scale that keeps the proportions keeps those that are shown.
    /// With no scale, one is added at the end, which keeps the height. A chain whose scale gives both
    /// sides is left as it is.
    ///
    /// ```
    /// use cuda_filters::{Chain, FrameDesc, PixelFormat, Ratio, Size};
    ///
    /// let dvd = FrameDesc::new(PixelFormat::NV12, 720, 480)?.with_sample_aspect(Ratio::new(32, 27));
    /// let chain = "scale=320:-2".parse::<Chain>()?.with_square_samples();
    /// assert_eq!(chain.plan(&dvd)?.output().size(), Size::new(320, 180));
    /// # Ok::<(), cuda_filters::Error>(())
    /// ```
    #[must_use]
    pub fn with_square_samples(self) -> Self {
        Self {
            has_square_samples: true,
            ..self
        }
    }

    /// The format and the tags that this chain gives frames of any size, for a host that settles
    /// those before it knows the size. A tag that is left to its default is `None`.
    pub fn colors(&self, format: PixelFormat, tags: ColorTags) -> Result<(PixelFormat, ColorTags)> {
        let mut picture = FrameDesc::new(format, 1, 1)?.with_tags(tags);
        for filter in &self.filters {
            for op in filter.color_ops(&picture) {
                picture = op.describe(&picture)?;
            }
        }
        let picture = self.fixed.as_ref().map_or(&picture, Plan::output);
        Ok((picture.format(), picture.tags()))
    }

    /// The operations that this chain stands for on frames like `source`.
    pub fn ops(&self, source: &FrameDesc) -> Result<Vec<Op>> {
        match &self.fixed {
            Some(first) if first.source() == source => Ok(first.ops().to_vec()),
            Some(first) => first.ops_for(source, &self.own_ops(source)?),
            None => self.own_ops(source),
        }
    }

    fn own_ops(&self, source: &FrameDesc) -> Result<Vec<Op>> {
        // Fields cannot take a quarter turn. The plan refuses them, unless the chain deinterlaces.
        let deinterlace = source.turn().map(|_| Op::Deinterlace);
        let picture = source.after(deinterlace.as_slice())?;
        if self.has_square_samples {
            return self.ops_for_square_samples(&picture);
        }
        self.evaluate(&picture, |_, op| op)
    }

    /// Works out each filter's operations from the picture that the filters before it leave.
    /// `change` is given each operation with its index, and may put another in its place.
    fn evaluate(&self, picture: &FrameDesc, change: impl Fn(usize, Op) -> Op) -> Result<Vec<Op>> {
        let mut picture = *picture;
        let mut ops = Vec::new();
        for filter in &self.filters {
            for op in filter.ops(&picture)? {
                let op = change(ops.len(), op);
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
            ..Self::default()
        }
    }
}

impl FromStr for Chain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut chain = Self::default();
        let mut faults = Vec::new();
        for filter in syntax::filters(text)? {
            match Parsed::parse(&filter) {
                Ok(parsed) => chain.filters.push(parsed),
                Err(fault) => faults.push(fault),
            }
        }
        ChainError::of_all(faults)?;
        Ok(chain)
    }
}
