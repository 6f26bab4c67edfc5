//! The operations that take the input's frames to one output.

use anyhow::{Result, anyhow};
use av::{Encoder, Video};
use cuda_filters::{
    Chain, ColorTags, Convert, Family, FieldOrder, FrameDesc, Matrix, Op, Plan, Ratio,
};

use crate::args::Rung;
use crate::backend::Site;
use crate::colors::{self, names};
use crate::input::{Input, Source};
use crate::metadata::Metadata;
use crate::output::Kind;
use crate::report::wrong_call;
use crate::{encoding, shape};

#[derive(Clone)]
pub struct Route {
    pub chain: Chain,
    pub kind: Kind,
    /// Whether HDR is tone mapped, and whether fields are deinterlaced, without the chain asking.
    pub adds_tone_map: bool,
    pub adds_deinterlace: bool,
    /// The matrix that y4m is converted to without the chain asking.
    pub added_matrix: Option<Matrix>,
    needs: Needs,
    /// The first frame once any profile has been applied, and what is then done to it.
    pub source: Source,
    pub metadata: Metadata,
    pub ops: Vec<Op>,
    pub plan: Plan,
    /// The output's frames a second.
    pub rate: Ratio,
}

/// What an output needs of its frames, whether or not the chain asks for it.
#[derive(Clone, Copy)]
struct Needs {
    progressive: bool,
    square_samples: bool,
}

impl Route {
    /// Plans a rung for the input's first frame. An encoded output gets its encoder too.
    pub fn new(
        input: &Input,
        rung: &Rung,
        kind: Kind,
        site: &Site<'_>,
    ) -> Result<(Self, Option<Encoder>)> {
        let mut route = Self::first(input, rung, kind, kind.needs_progressive())?;
        let Kind::Video(container) = kind else {
            return Ok((route, None));
        };
        let encoder = encoding::open(container, &route.video(input, rung)?, rung, site)?;
        if encoder.deinterlacing().is_some() {
            route = Self::first(input, rung, kind, true)?;
        }
        route.adds_tone_map |=
            route.plan.output().tags().is_hdr() && !encoder.desc().tags().is_hdr();
        route.ops.push(encoder.conversion());
        route.plan = Plan::new(&route.source.desc, &route.ops).map_err(wrong_call)?;
        Ok((route, Some(encoder)))
    }

    /// The route of the input's first frame, as far as any encoder.
    fn first(input: &Input, rung: &Rung, kind: Kind, progressive: bool) -> Result<Self> {
        let (mut source, mut metadata) = (input.source, input.metadata.clone());
        if applies_profile(&rung.chain, kind, &source, &metadata) {
            (source, metadata) = (source.in_srgb()?, metadata.without_colors());
        }
        let needs = Needs {
            progressive,
            // Viewers show a picture's samples as square, whatever its density says.
            square_samples: kind.needs_square_samples() && !input.is_pictures(),
        };
        let rate = rung.fps.and_then(|fps| fps.rate).unwrap_or(input.rate());
        Self::unencoded(&rung.chain, kind, needs, source, metadata, rate)
    }

    /// The route of a later picture that gets a file of its own.
    pub fn of_picture(&self, source: Source, metadata: Metadata) -> Result<Self> {
        // The call was right for the first picture, so a fault now is the input's.
        Self::unencoded(
            &self.chain,
            self.kind,
            self.needs,
            source,
            metadata,
            self.rate,
        )
        .map_err(|error| anyhow!("{error:#}"))
    }

    fn unencoded(
        chain: &Chain,
        kind: Kind,
        needs: Needs,
        source: Source,
        metadata: Metadata,
        rate: Ratio,
    ) -> Result<Self> {
        let (mut ops, adds_deinterlace) =
            upright_chain(&source, chain, needs).map_err(wrong_call)?;
        let names_format = names(&ops, |convert| convert.format.is_some());
        let names_transfer = names(&ops, |convert| convert.transfer.is_some());
        // So NVDEC's `nv12` gives the same file as software's `yuv420p`.
        if !names_format && source.coded_format != source.desc.format() {
            ops.push(Op::format(source.coded_format));
        }
        let picture = described(&source.desc, &ops).map_err(wrong_call)?;
        let to_held = kind.conversion(picture.format(), names_format)?;
        let held = described(&picture, to_held.as_slice())
            .map_err(wrong_call)?
            .format();
        let tone_map = kind
            .tone_map(held, metadata.is_from_png)
            .filter(|_| picture.tags().is_hdr() && !names_transfer);
        let to_usual = colors::to_usual(kind, &ops, &picture, &metadata);
        ops.extend(tone_map.map(Op::Convert).or(to_usual));
        ops.extend(to_held);
        let mut plan = Plan::new(&source.desc, &ops).map_err(|error| match to_usual {
            Some(_) => anyhow!(
                "the output has no tags for the input's colours, and {error}; setparams can name others"
            ),
            None => wrong_call(error),
        })?;
        let added_matrix = colors::matrix_for_y4m(&plan, &ops).filter(|_| kind == Kind::Y4m);
        if let Some(matrix) = added_matrix {
            ops.push(Op::Convert(Convert::default().with_matrix(matrix)));
            plan = Plan::new(&source.desc, &ops)?;
        }
        Ok(Self {
            added_matrix,
            chain: chain.clone(),
            kind,
            adds_tone_map: tone_map.is_some(),
            adds_deinterlace,
            needs,
            source,
            metadata,
            plan,
            ops,
            rate,
        })
    }

    /// Whether a frame is converted to sRGB through its profile before it takes this route.
    pub fn applies_profile(&self, source: &Source, metadata: &Metadata) -> bool {
        applies_profile(&self.chain, self.kind, source, metadata)
    }

    /// What an encoder is told of the frames that this route makes.
    fn video(&self, input: &Input, rung: &Rung) -> Result<Video> {
        let tick = if rung.fps.is_some() {
            self.rate.inverse()
        } else {
            input.tick()
        };
        let mut video = Video::new(self.plan.output(), tick).with_frame_rate(Some(self.rate));
        let own = self.chain.ops(&upright(&self.source)?)?;
        let names_transfer = names(&own, |convert| convert.transfer.is_some());
        // The metadata holds for the source's own transfer, which a chain may have had to tag.
        let tags = video.desc.tags();
        if tags.transfer == self.source.desc.tags().transfer || tags.is_hdr() && !names_transfer {
            video = video.with_hdr(input.hdr());
        }
        if !names(&own, |convert| convert.format.is_some()) {
            video = video.with_usual_format();
        }
        if names_transfer {
            video = video.with_fixed_transfer();
        }
        let reframes = |op: &Op| {
            matches!(
                op,
                Op::Crop(_) | Op::CropCenter(_) | Op::Pad(_) | Op::Turn(_)
            )
        };
        Ok(if own.iter().any(reframes) {
            video.reframed()
        } else {
            video
        })
    }

    /// The operations for a later frame. Whatever it is like, the output stays as it was planned.
    pub fn ops_for(&self, source: &Source) -> Result<Vec<Op>> {
        if *source == self.source {
            return Ok(self.ops.clone());
        }
        // Raw frames have no flags, and are left as they are.
        let is_progressive = self.plan.output().field_order() == FieldOrder::Progressive;
        let needs = Needs {
            progressive: is_progressive && self.kind != Kind::Raw,
            ..self.needs
        };
        let (mut ops, _) = upright_chain(source, &self.chain, needs)?;
        let mut tags = described(&source.desc, &ops)?.tags();
        // Video that loses its tags is still what it was.
        if source.desc.format().family() == Family::Yuv {
            let first = self.source.desc.tags();
            tags.primaries = tags.primaries.or(first.primaries);
            tags.transfer = tags.transfer.or(first.transfer);
        }
        ops.extend(colors::to_match(self.kind, tags, self.plan.output()));
        Ok(self.plan.ops_for(&source.desc, &ops)?)
    }
}

fn applies_profile(chain: &Chain, kind: Kind, source: &Source, metadata: &Metadata) -> bool {
    // A chain that does not fit the frame is reported when the frame is planned.
    let own = || upright(source).and_then(|upright| chain.ops(&upright));
    metadata.has_unusual_colors()
        && own().is_ok_and(|own| colors::needs_profile_applied(kind, &own, &source.desc, metadata))
}

/// A frame as a chain sees it, if it is deinterlaced first.
fn upright(source: &Source) -> cuda_filters::Result<FrameDesc> {
    let ops = Vec::from_iter(
        [Op::Deinterlace]
            .into_iter()
            .chain(source.turn.map(Op::Turn)),
    );
    described(&source.desc, &ops)
}

/// Sets a frame upright, and applies the chain. Says whether it had to add a `deinterlace` because
/// the output `needs` progressive frames.
///
/// Fields are the rows as they are stored. So a `setfield` at the chain's start, and any
/// `deinterlace`, come before the turn.
fn upright_chain(source: &Source, chain: &Chain, needs: Needs) -> Result<(Vec<Op>, bool)> {
    if source.turn.is_none() && !needs.progressive {
        return Ok((chain.ops(&source.desc)?, false));
    }
    let mut own = match needs.square_samples {
        true => shape::square_ops(chain, &upright(source)?)?,
        false => chain.ops(&upright(source)?)?,
    };
    let is_tag = |op: &&Op| matches!(op, Op::Assume(_) | Op::AssumeFieldOrder(_));
    let mut ops = Vec::from_iter(own.drain(..own.iter().take_while(is_tag).count()));
    let is_interlaced = |ops: &[Op]| {
        Ok::<_, cuda_filters::Error>(
            described(&source.desc, ops)?.field_order() != FieldOrder::Progressive,
        )
    };
    let is_asked = own.contains(&Op::Deinterlace);
    let is_retagged = own.iter().any(|op| matches!(op, Op::AssumeFieldOrder(_)));
    let adds_first = needs.progressive && !is_asked && !is_retagged && is_interlaced(&ops)?;
    ops.extend((adds_first || is_asked && source.turn.is_some()).then_some(Op::Deinterlace));
    ops.extend(source.turn.map(Op::Turn));
    ops.extend(own);
    // A `setfield` further on may have made fields again.
    let adds_last = needs.progressive && is_interlaced(&ops)?;
    ops.extend(adds_last.then_some(Op::Deinterlace));
    Ok((ops, adds_first || adds_last))
}

fn described(source: &FrameDesc, ops: &[Op]) -> cuda_filters::Result<FrameDesc> {
    let visible = Op::Assume(ColorTags::default()).describe(source)?;
    ops.iter().try_fold(visible, |desc, op| op.describe(&desc))
}
