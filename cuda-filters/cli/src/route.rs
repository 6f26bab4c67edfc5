//! The operations that take the input's frames to one output.

use anyhow::{Result, anyhow};
use av::{Encoder, Video};
use cuda_filters::{Chain, ColorTags, Convert, FieldOrder, FrameDesc, Op, Plan, Ratio, Size};

use crate::args::Rung;
use crate::backend::Site;
use crate::input::{Input, Source};
use crate::output::Kind;
use crate::report::wrong_call;

#[derive(Clone)]
pub struct Route {
    pub chain: Chain,
    pub kind: Kind,
    /// Whether HDR is tone mapped without the chain asking.
    pub adds_tone_map: bool,
    /// The first frame, and what is done to it.
    pub source: Source,
    pub ops: Vec<Op>,
    pub plan: Plan,
    /// The output's frames a second.
    pub rate: Ratio,
}

impl Route {
    /// Plans a rung for the input's first frame. An encoded output gets its encoder too.
    pub fn new(
        input: &Input,
        rung: &Rung,
        kind: Kind,
        site: &Site<'_>,
    ) -> Result<(Self, Option<Encoder>)> {
        let (source, rate) = (
            input.source,
            rung.fps.and_then(|fps| fps.rate).unwrap_or(input.rate()),
        );
        let plan = |ops: &[Op]| Plan::new(&source.desc, ops).map_err(wrong_call);
        let mut ops = upright_chain(&source, &rung.chain).map_err(wrong_call)?;
        let names = |is_named: fn(&Convert) -> bool| {
            ops.iter()
                .any(|op| matches!(op, Op::Convert(convert) if is_named(convert)))
        };
        let names_format = names(|convert| convert.format.is_some());
        let names_transfer = names(|convert| convert.transfer.is_some());
        let made = |ops: &[Op]| described(&source.desc, ops).map_err(wrong_call);
        // So NVDEC's `nv12` gives the same file as software's `yuv420p`.
        if !names_format && source.coded_format != source.desc.format() {
            ops.push(Op::format(source.coded_format));
        }
        let picture = made(&ops)?;
        let to_held = kind.conversion(picture.format(), names_format)?;
        let held = described(&picture, to_held.as_slice())
            .map_err(wrong_call)?
            .format();
        let adds_tone_map = picture.tags().is_hdr() && kind.needs_sdr(held) && !names_transfer;
        if adds_tone_map {
            ops.push(Op::Convert(Convert::default().with_srgb()));
        }
        ops.extend(kind.flattening(&picture));
        ops.extend(to_held);

        let mut encoder = None;
        if let Kind::Video(container) = kind {
            let tick = if rung.fps.is_some() {
                rate.inverse()
            } else {
                input.tick()
            };
            let mut video = Video::new(plan(&ops)?.output(), tick).with_frame_rate(Some(rate));
            // The metadata holds for the source's own light, which a chain may have had to tag.
            let tags = video.desc.tags();
            if tags.transfer == source.desc.tags().transfer || tags.is_hdr() && !names_transfer {
                video = video.with_hdr(input.hdr());
            }
            let settings = site
                .gpu()?
                .into_iter()
                .fold(rung.settings.clone(), av::Settings::with_gpu);
            let opened =
                Encoder::new(container, &video, &settings).map_err(|error| match error {
                    av::Error::NoEncoder(_) | av::Error::UnknownOption { .. } => wrong_call(error),
                    error => with_size_advice(error, &video.desc),
                })?;
            ops.push(encoder.insert(opened).conversion());
        }
        let route = Self {
            chain: rung.chain.clone(),
            kind,
            adds_tone_map,
            source,
            plan: plan(&ops)?,
            ops,
            rate,
        };
        Ok((route, encoder))
    }

    /// The operations for a later frame. Whatever it is like, the output stays as it was planned.
    pub fn ops_for(&self, source: &Source) -> Result<Vec<Op>> {
        if *source == self.source {
            return Ok(self.ops.clone());
        }
        let mut ops = upright_chain(source, &self.chain)?;
        ops.extend(self.kind.flattening(&described(&source.desc, &ops)?));
        Ok(self.plan.ops_for(&source.desc, &ops)?)
    }
}

/// Most encoders take only whole chroma samples, in each field.
fn with_size_advice(error: av::Error, desc: &FrameDesc) -> anyhow::Error {
    let [across, down] = desc.format().subsampling();
    let down = down
        * if desc.field_order() == FieldOrder::Progressive {
            1
        } else {
            2
        };
    let Size { width, height } = desc.size();
    if width % across == 0 && height % down == 0 {
        return error.into();
    }
    anyhow!(
        "{error}; end the chain with crop={}:{}",
        width / across * across,
        height / down * down
    )
}

/// Sets a frame upright, and applies the chain. Fields are the rows as they are stored, so a
/// `setfield` at the chain's start, and any `deinterlace`, come before the turn.
fn upright_chain(source: &Source, chain: &Chain) -> cuda_filters::Result<Vec<Op>> {
    let Some(turn) = source.turn.map(Op::Turn) else {
        return chain.ops(&source.desc);
    };
    let mut own = chain.ops(&described(&source.desc, &[Op::Deinterlace, turn])?)?;
    let is_tag = |op: &&Op| matches!(op, Op::Assume(_) | Op::AssumeFieldOrder(_));
    let mut ops = Vec::from_iter(own.drain(..own.iter().take_while(is_tag).count()));
    ops.extend(own.iter().find(|&&op| op == Op::Deinterlace));
    ops.push(turn);
    ops.extend(own);
    Ok(ops)
}

fn described(source: &FrameDesc, ops: &[Op]) -> cuda_filters::Result<FrameDesc> {
    let visible = Op::Assume(ColorTags::default()).describe(source)?;
    ops.iter().try_fold(visible, |desc, op| op.describe(&desc))
}
