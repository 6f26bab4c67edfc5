//! Plans how a source's frames reach one output: its chain, and what the output needs besides.

mod colors;
mod defaults;
mod kind;
mod losses;

pub use kind::Kind;
pub use losses::Loss;

use av::{Encoder, Settings};
use cuda_filters::{Backend, Chain, Convert, Converter, FrameDesc, Matrix, Op, Plan, Ratio};

use self::colors::names;
use self::defaults::Rules;
use crate::error::{Error, Result};
use crate::formats::y4m::{self, Header};
use crate::metadata::Metadata;
use crate::pacer::{Fps, Pacer};
use crate::source::{FrameInfo, Source};

/// How the frames of one source reach one kind of output. Threads may share it.
///
/// A chain alone can give what the output cannot hold, or what its readers would misread. So a route
/// adds what is needed: it deinterlaces, tone maps, makes samples square, applies an ICC profile, and
/// converts to a format and to colours that the output has. What the chain names is left alone.
#[derive(Clone, Debug)]
pub struct Route {
    rules: Rules,
    /// The first frame once any profile has been applied, and what is then done to it.
    first: FrameInfo,
    ops: Vec<Op>,
    plan: Plan,
    adds_tone_map: bool,
    adds_deinterlace: bool,
    added_matrix: Option<Matrix>,
    frame_choice: FrameChoice,
    /// Whether each frame is a picture that gets a file of its own, with its own size and colours.
    plans_each_frame: bool,
    /// The stream of the output's encoder, if that is on a GPU.
    pub(crate) encoder_stream: Option<cuda_core::Stream>,
}

/// Which frames an output gets.
#[derive(Clone, Copy, Debug)]
struct FrameChoice {
    fps: Option<Fps>,
    /// The output's frames a second, as y4m writes it.
    stated_rate: [u64; 2],
    frame_limit: Option<u64>,
}

impl Route {
    /// Plans `chain` for the source's first frame. `fps` drops and repeats frames before the chain.
    /// It needs neither a GPU nor FFmpeg. A video's route is complete once it [has its encoder](Self::open_encoder).
    pub fn new(source: &Source, kind: Kind, mut chain: Chain, fps: Option<Fps>) -> Result<Self> {
        // Viewers show a picture's samples as square, whatever its density says.
        if kind.needs_square_samples() && !source.is_pictures() {
            chain = chain.with_square_samples();
        }
        let rules = Rules {
            chain,
            kind,
            needs_progressive: kind.needs_progressive(),
        };
        let first = match rules.applies_profile(source.first()) {
            true => source.first().in_srgb()?,
            false => source.first().clone(),
        };
        // y4m has one rate, and the frames of a video or an animation may come at any times.
        let even = (kind == Kind::Y4m && source.has_own_times()).then_some(Fps::EVEN);
        let new_rate = fps
            .and_then(Fps::rate)
            .filter(|&rate| rate != source.rate());
        let frame_choice = FrameChoice {
            fps: fps.or(even),
            stated_rate: new_rate.map_or(source.stated_rate, y4m::stated_rate),
            frame_limit: None,
        };
        Ok(Self {
            plans_each_frame: source.is_pictures() && kind.is_still(),
            ..Self::plan_first(rules, first, frame_choice)?
        })
    }

    /// The route of one picture to a file of its own. `picture` has not had its profile applied.
    pub(crate) fn of_picture(picture: &FrameInfo, kind: Kind, chain: Chain) -> Result<Self> {
        let rules = Rules {
            chain,
            kind,
            needs_progressive: kind.needs_progressive(),
        };
        let first = match rules.applies_profile(picture) {
            true => picture.in_srgb()?,
            false => picture.clone(),
        };
        let frame_choice = FrameChoice {
            fps: None,
            stated_rate: y4m::DEFAULT_RATE,
            frame_limit: Some(1),
        };
        Ok(Self {
            plans_each_frame: true,
            ..Self::plan_first(rules, first, frame_choice)?
        })
    }

    fn plan_first(rules: Rules, first: FrameInfo, frame_choice: FrameChoice) -> Result<Self> {
        let steps = rules.steps(&first).map_err(Error::Chain)?;
        if let Some(format) = steps.named_format {
            rules.kind.check_named_format(format)?;
        }
        let plan = Plan::new(&first.desc, &steps.ops);
        let mut plan = plan.map_err(|error| match steps.adds_usual_colors {
            true => Error::UntaggedColors(error),
            false => Error::Chain(error),
        })?;
        let mut ops = steps.ops;
        let added_matrix = colors::matrix_for_y4m(&plan, &ops).filter(|_| rules.kind == Kind::Y4m);
        if let Some(matrix) = added_matrix {
            ops.push(Op::Convert(Convert::default().with_matrix(matrix)));
            plan = Plan::new(&first.desc, &ops)?;
        }
        Ok(Self {
            rules,
            first,
            ops,
            plan,
            adds_tone_map: steps.adds_tone_map,
            adds_deinterlace: steps.adds_deinterlace,
            added_matrix,
            frame_choice,
            plans_each_frame: false,
            encoder_stream: None,
        })
    }

    /// This route for an output that takes at most so many frames. They are counted after `fps`.
    #[must_use]
    pub fn with_frame_limit(mut self, frames: Option<u64>) -> Self {
        self.frame_choice.frame_limit = frames;
        self
    }

    /// Opens the encoder of a route to a video, and makes the route end in the frames that the
    /// encoder takes. Call it once. Other kinds of output have no encoder. Blocks.
    pub fn open_encoder(
        &mut self,
        source: &Source,
        settings: &Settings,
    ) -> Result<Option<Encoder>> {
        let Kind::Video(container) = self.kind() else {
            return Ok(None);
        };
        let encoder = Encoder::new(container, &self.video(source)?, settings)?;
        if encoder.deinterlacing().is_some() {
            let rules = Rules {
                needs_progressive: true,
                ..self.rules.clone()
            };
            *self = Self::plan_first(rules, self.first.clone(), self.frame_choice)?;
        }
        self.adds_tone_map |= self.plan.output().tags().is_hdr() && !encoder.desc().tags().is_hdr();
        self.encoder_stream = settings.stream().cloned();
        self.ops.push(encoder.conversion());
        self.plan = Plan::new(&self.first.desc, &self.ops).map_err(Error::Chain)?;
        Ok(Some(encoder))
    }

    /// What an encoder is told of the frames that this route makes.
    fn video(&self, source: &Source) -> Result<av::Video> {
        let tick = match self.frame_choice.fps {
            Some(_) => self.rate().inverse(),
            None => source.tick(),
        };
        let mut video = av::Video::new(self.plan.output(), tick).with_frame_rate(Some(self.rate()));
        let own = self.rules.own_ops(&self.first.desc)?;
        let names_transfer = names(&own, |convert| convert.transfer.is_some());
        // The metadata holds for the source's own transfer, which a chain may have had to tag.
        let tags = video.desc.tags();
        if tags.transfer == self.first.desc.tags().transfer || tags.is_hdr() && !names_transfer {
            video = video.with_hdr(source.hdr());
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
        if own.iter().any(reframes) {
            video = video.reframed();
        }
        Ok(video)
    }

    /// The kind of output.
    pub fn kind(&self) -> Kind {
        self.rules.kind
    }

    /// What is done to the first frame.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The output's frames a second.
    pub fn rate(&self) -> Ratio {
        y4m::known_rate(self.frame_choice.stated_rate)
    }

    /// The most frames that the output takes.
    pub fn frame_limit(&self) -> Option<u64> {
        self.frame_choice.frame_limit
    }

    /// What drops and repeats the source's frames for this output, unless it gets each one once.
    pub fn pacer(&self) -> Option<Pacer> {
        (self.frame_choice.fps).map(|fps| Pacer::new(fps, self.rate()))
    }

    /// Whether HDR is tone mapped without the chain asking.
    pub fn adds_tone_map(&self) -> bool {
        self.adds_tone_map
    }

    /// Whether fields are deinterlaced without the chain asking.
    pub fn adds_deinterlace(&self) -> bool {
        self.adds_deinterlace
    }

    /// The matrix that y4m is converted to without the chain asking, because its readers assume it.
    pub fn added_matrix(&self) -> Option<Matrix> {
        self.added_matrix
    }

    /// The tags that the output has no place for, so that its reader will assume others.
    pub fn losses(&self) -> Result<Vec<Loss>> {
        Ok(match self.kind() {
            Kind::Y4m => losses::of_y4m(self.y4m_header())?,
            Kind::Jpeg if self.kept_metadata().icc_profile.is_none() => {
                Vec::from_iter(losses::of_untagged_file(self.plan.output()))
            }
            _ => Vec::new(),
        })
    }

    /// Whether a frame must be [converted to sRGB](crate::Frame::to_srgb) before it takes this route.
    pub fn applies_profile(&self, frame: &FrameInfo) -> bool {
        self.rules.applies_profile(frame)
    }

    /// Checks a later frame, once any profile has been applied. A picture that gets a file of its
    /// own may need another route, which is then given. Other frames are fitted to the first.
    pub fn for_later_frame(&self, frame: &FrameInfo) -> Result<Option<Self>> {
        if self.plans_each_frame && *frame != self.first {
            return Ok(Some(Self {
                plans_each_frame: true,
                ..Self::plan_first(self.rules.clone(), frame.clone(), self.frame_choice)?
            }));
        }
        if frame.desc != self.first.desc {
            losses::check_later_frame(&self.rules, self.plan.output(), &frame.desc)?;
        }
        Ok(None)
    }

    /// A converter that takes frames of any description along this route.
    pub fn converter(&self, backend: Backend) -> Converter {
        let rules = self.rules.clone();
        if !self.plans_each_frame {
            let first = self.plan.clone();
            let first_ops = self.ops.clone();
            let ops_for = move |desc: &FrameDesc| match desc == first.source() {
                true => Ok(first_ops.clone()),
                false => rules.ops_to_match(&first, desc),
            };
            return Converter::from_fn(ops_for, backend);
        }
        let metadata = self.first.metadata.clone();
        let ops_for =
            move |desc: &FrameDesc| Ok(rules.steps(&FrameInfo::new(*desc, metadata.clone()))?.ops);
        Converter::from_fn(ops_for, backend)
    }

    /// Whether the [converter](Self::converter) of another route to the same output does for this
    /// one too. A picture's description decides its operations, but for these two facts.
    pub(crate) fn converts_like(&self, other: &Self) -> bool {
        let facts = |Metadata {
                         icc_profile,
                         is_from_png,
                         ..
                     }: &Metadata| (icc_profile.is_some(), *is_from_png);
        facts(&self.first.metadata) == facts(&other.first.metadata)
    }

    /// The operations on the first frame.
    pub(crate) fn ops(&self) -> &[Op] {
        &self.ops
    }

    pub(crate) fn y4m_header(&self) -> Header {
        Header {
            desc: *self.plan.output(),
            rate: self.frame_choice.stated_rate,
        }
    }

    /// What a PNG or a JPEG at the end of this route keeps of its source's metadata.
    pub(crate) fn kept_metadata(&self) -> Metadata {
        losses::kept_metadata(&self.plan, &self.first.metadata)
    }

    /// The description of a PNG or a JPEG. Square samples that a chain stretches are meant to stay
    /// stretched, so only an anamorphic input gives an anamorphic picture.
    pub(crate) fn picture_desc(&self) -> FrameDesc {
        let output = self.plan.output();
        let is_kept = self.plan.source().is_anamorphic() && output.is_anamorphic();
        output.with_sample_aspect(output.sample_aspect().filter(|_| is_kept))
    }
}
