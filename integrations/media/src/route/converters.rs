//! Makes the converters and the stages that run a route.

use cuda_filters::pipeline::{Stage, Stages};
use cuda_filters::{Backend, Converter, FrameDesc};

use super::Route;
use super::defaults::{Leg, Rules};
use crate::error::Result;
use crate::metadata::Metadata;
use crate::source::FrameInfo;

impl Route {
    /// What comes before the [last converter](Self::converter): the deinterlacer, the overlays and
    /// `tile`. With `has_varied_sizes`, frames seldom have the same size twice.
    pub(crate) fn stages(&self, backend: &Backend, has_varied_sizes: bool) -> Result<Stages> {
        let mut stages = Stages::default();
        if self.field_order(&self.first).is_some() {
            stages.expect_fields();
        }
        let planned = self.rules.chain.stages().iter().zip(&self.earlier);
        for (index, (stage, leg)) in planned.enumerate() {
            let rules = self.rules.clone();
            let mut converter = match rules.plans_each_frame {
                true => Converter::from_fn(
                    move |desc| Ok(rules.chain_ops(index, desc, rules.needs_progressive)?.ops),
                    backend.clone(),
                ),
                false => matching(rules, index, leg.clone(), backend.clone()),
            };
            if has_varied_sizes {
                converter = converter.with_varied_sizes();
            }
            match stage {
                Stage::Overlay(overlay) => stages.push_overlay(converter, overlay.clone()),
                Stage::Tile(tile) => stages.push_tile(converter, *tile, leg.plan.output())?,
            }
        }
        Ok(stages)
    }

    /// The last converter. It takes frames of any description, after the [stages](Self::stages).
    pub(crate) fn converter(&self, backend: Backend) -> Converter {
        let rules = self.rules.clone();
        if !rules.plans_each_frame {
            return matching(rules, self.earlier.len(), self.last.clone(), backend);
        }
        let metadata = self.first.metadata.clone();
        let earlier = self.earlier.clone();
        let ops_for = move |desc: &FrameDesc| {
            let picture = FrameInfo::new(*desc, metadata.clone());
            Ok(rules.last_steps(&picture, desc, &earlier)?.ops)
        };
        Converter::from_fn(ops_for, backend)
    }

    /// Whether the [converter](Self::converter) of another route to the same output does for this
    /// one too. A picture's description decides its operations, but for these two facts.
    pub(crate) fn converts_like(&self, other: &Self) -> bool {
        let facts = |metadata: &Metadata| (metadata.icc_profile.is_some(), metadata.is_from_png);
        facts(&self.first.metadata) == facts(&other.first.metadata)
    }
}

/// A converter for the plain chain at `index`, which makes every frame end as the `first` did.
fn matching(rules: Rules, index: usize, first: Leg, backend: Backend) -> Converter {
    let ops_for = move |desc: &FrameDesc| match desc == first.plan.source() {
        true => Ok(first.ops.clone()),
        false => rules.ops_to_match(index, &first.plan, desc),
    };
    Converter::from_fn(ops_for, backend)
}
