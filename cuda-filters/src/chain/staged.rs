//! Chains with filters that a converter cannot do alone, as they need other frames or another picture.

use std::mem;
use std::sync::Arc;

use super::bwdif::{self, Bwdif};
use super::filters::Parsed;
use super::options::{Computed, Options};
use super::overlay::{self, Overlay};
use super::syntax::{self, Filter};
use super::tile::{self, Tile};
use super::{Chain, ChainError};
use crate::{Error, FieldOrder, FrameDesc, HostFrame, Op, Pad, Result, Warning};

/// A filter that draws on a canvas, and so comes between two converters.
#[derive(Clone, Debug)]
pub enum Stage {
    /// Blends a picture onto each frame.
    Overlay(Overlay),
    /// Gathers frames on sheets.
    Tile(Tile),
}

impl Stage {
    /// What the stage makes of frames like `input`.
    pub fn output(&self, input: &FrameDesc) -> Result<FrameDesc> {
        match self {
            Self::Overlay(overlay) => overlay.corner(input).map(|_| *input),
            Self::Tile(tile) => tile.sheet(input),
        }
    }
}

/// A [`Chain`] that may also have `overlay`, `tile`, `bwdif` and `yadif`. Threads may share it.
///
/// It is cut into plain chains, with a stage between each two. Deinterlacing needs the source's own
/// rows, so it is done first wherever it stands, and the first chain takes its frames as progressive.
#[derive(Clone, Debug)]
pub struct StagedChain {
    bwdif: Option<Bwdif>,
    /// One more than there are stages.
    chains: Vec<Chain>,
    stages: Vec<Stage>,
}

impl StagedChain {
    /// Parses a chain in which the caller has filters of its own, such as `fps`.
    ///
    /// `take` is shown each filter's name and arguments, with the chain before it, and says whether
    /// the caller does that filter. An argument is its name, unless it is given by position, and its
    /// value. `read_picture` gives the upright picture in an overlay's file.
    pub fn parse_with<E: From<Error>>(
        text: &str,
        mut take: impl FnMut(&str, &[(Option<&str>, &str)], &Self) -> bool,
        mut read_picture: impl FnMut(&str) -> Result<HostFrame, E>,
    ) -> Result<Self, E> {
        let mut parsed = Self::default();
        let mut faults = Vec::new();
        for filter in syntax::filters(text).map_err(Error::from)? {
            let arguments = filter.arguments.iter();
            let arguments = arguments.map(|given| (given.name.as_deref(), given.value.as_str()));
            if take(&filter.name, &Vec::from_iter(arguments), &parsed) {
                continue;
            }
            match parse_overlay(&filter) {
                Some(Ok((file, corner))) if faults.is_empty() => {
                    let picture = Arc::new(read_picture(&file)?);
                    let overlay = Stage::Overlay(Overlay { picture, corner });
                    faults.extend(parsed.push_stage(overlay).err());
                }
                Some(outcome) => faults.extend(outcome.err()),
                None => faults.extend(parsed.push(&filter).err()),
            }
        }
        ChainError::of_all(faults).map_err(Error::from)?;
        Ok(parsed)
    }

    fn push(&mut self, filter: &Filter) -> Result<(), ChainError> {
        let refuse = |filter, rule| Err(ChainError::Misplaced { filter, rule });
        if let Some(name) = bwdif::NAMES.into_iter().find(|&name| name == filter.name) {
            let options = Options::new(name, bwdif::OPTIONS, &filter.arguments)?;
            if self.bwdif.is_some() {
                return refuse(name, "a chain can have only one bwdif or yadif");
            } else if self.tile().is_some() {
                return refuse(name, "it must come before tile");
            }
            self.bwdif = Some(Bwdif::parse(&options, self.take_assumed_order())?);
            let progressive = Op::AssumeFieldOrder(FieldOrder::Progressive);
            let first = &mut self.chains[0].filters;
            first.insert(0, Parsed::Fixed(vec![progressive]));
        } else if filter.name == "tile" {
            let tile = Tile::parse(&Options::new("tile", tile::OPTIONS, &filter.arguments)?)?;
            if self.tile().is_some() {
                return refuse("tile", "a chain can have only one");
            }
            self.push_stage(Stage::Tile(tile))?;
        } else {
            let parsed = Parsed::parse(filter).map_err(with_staged_names)?;
            self.chains[self.stages.len()].filters.push(parsed);
        }
        Ok(())
    }

    fn push_stage(&mut self, stage: Stage) -> Result<(), ChainError> {
        let standardizes = |filter: &Parsed| match filter {
            Parsed::Fixed(ops) => matches!(ops[..], [Op::Standardize(_)]),
            _ => false,
        };
        if self.chains[self.stages.len()]
            .filters
            .iter()
            .any(standardizes)
        {
            return Err(ChainError::Misplaced {
                filter: "standardize",
                rule: "it must come after overlay and tile",
            });
        }
        self.stages.push(stage);
        self.chains.push(Chain::default());
        Ok(())
    }

    /// Removes what the filters so far say of the field order, and gives the last of it.
    fn take_assumed_order(&mut self) -> Option<FieldOrder> {
        let mut assumed = None;
        for filter in self.chains.iter_mut().flat_map(|chain| &mut chain.filters) {
            if let Parsed::Fixed(ops) = filter {
                ops.retain(|op| {
                    if let Op::AssumeFieldOrder(order) = op {
                        assumed = Some(*order);
                    }
                    !matches!(op, Op::AssumeFieldOrder(_))
                });
            }
        }
        assumed
    }

    /// This chain with [square samples](Chain::with_square_samples), from before its first stage on.
    #[must_use]
    pub fn with_square_samples(mut self) -> Self {
        self.chains[0] = mem::take(&mut self.chains[0]).with_square_samples();
        self
    }

    /// Its `bwdif` or `yadif`.
    pub fn bwdif(&self) -> Option<Bwdif> {
        self.bwdif
    }

    /// Its `tile`.
    pub fn tile(&self) -> Option<Tile> {
        self.stages.iter().find_map(|stage| match stage {
            Stage::Tile(tile) => Some(*tile),
            Stage::Overlay(_) => None,
        })
    }

    /// Its overlays and its `tile`, in order.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The plain chain before each stage, and then the one after the last stage.
    pub fn chains(&self) -> &[Chain] {
        &self.chains
    }

    /// Operations that describe what the whole chain makes of `source`, but cannot make it: an
    /// overlay has none, and a pad stands in for `tile`.
    pub fn outline(&self, source: &FrameDesc) -> Result<Vec<Op>> {
        let mut ops = self.chains[0].ops(source)?;
        for (stage, chain) in self.stages.iter().zip(&self.chains[1..]) {
            let made = stage.output(&source.after(&ops)?)?;
            if let Stage::Tile(_) = stage {
                let sheet = Pad::new(made.size().width, made.size().height);
                ops.push(Op::Pad(sheet));
            }
            ops.extend(chain.ops(&made)?);
        }
        Ok(ops)
    }

    /// The options that were accepted, but are only approximated.
    pub fn warnings(&self) -> Vec<Warning> {
        self.chains.iter().flat_map(Chain::warnings).collect()
    }
}

/// Completes the list of filters that an unknown one is answered with.
fn with_staged_names(mut fault: ChainError) -> ChainError {
    if let ChainError::UnknownFilter { valid, .. } = &mut fault {
        valid.push_str(", overlay, tile, bwdif, yadif");
    }
    fault
}

/// `None` for another filter.
fn parse_overlay(filter: &Filter) -> Option<Result<(String, [Computed; 2]), ChainError>> {
    let name = overlay::NAMES
        .into_iter()
        .find(|&name| name == filter.name)?;
    let options = Options::new(name, overlay::OPTIONS, &filter.arguments);
    Some(options.and_then(|options| overlay::parse(&options)))
}

impl From<Chain> for StagedChain {
    fn from(chain: Chain) -> Self {
        Self {
            bwdif: None,
            chains: vec![chain],
            stages: Vec::new(),
        }
    }
}

impl Default for StagedChain {
    fn default() -> Self {
        Chain::default().into()
    }
}
