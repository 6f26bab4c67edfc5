//! Plans how a source's frames reach one output: its chain, and what the output needs besides.

mod cadence;
mod colors;
mod converters;
mod defaults;
mod fields;
mod kind;
mod losses;

pub(crate) use cadence::{Doubling, divided};
pub use kind::Kind;
pub use losses::Loss;

use std::fmt;

use av::{Encoder, Settings};
use cuda_filters::pipeline::{Stage, StagedChain, Tile};
use cuda_filters::{
    Convert, Deinterlacer, FieldOrder, FrameDesc, Matrix, Op, Plan, Ratio, Warning,
};

use self::cadence::Cadence;
use self::colors::names;
use self::defaults::{Leg, Rules, all_ops};
use crate::error::{Error, Result};
use crate::filters::Filters;
use crate::formats::y4m::{self, Header};
use crate::metadata::Metadata;
use crate::pacer::Pacer;
use crate::source::{FrameInfo, Source};

/// How the frames of one source reach one kind of output. Threads may share it.
///
/// A chain alone can give what the output cannot hold, or what its readers would misread. So a route
/// adds what is needed: it deinterlaces, tone maps, makes samples square, applies an ICC profile, and
/// converts to a format and to colours that the output has. What the chain names is left alone.
#[derive(Clone, Debug)]
pub struct Route {
    rules: Rules,
    /// The first frame, once any profile has been applied.
    first: FrameInfo,
    /// What is done to it before each overlay or `tile`, and after the last of those.
    earlier: Vec<Leg>,
    last: Leg,
    adds_tone_map: bool,
    added_matrix: Option<Matrix>,
    cadence: Cadence,
    /// The stream of the output's encoder, if that is on a GPU.
    pub(crate) encoder_stream: Option<cuda_core::Stream>,
}

impl Route {
    /// Plans `filters` for the source's first frame. It needs neither a GPU nor FFmpeg. A video's
    /// route is complete once it [has its encoder](Self::open_encoder).
    pub fn new(source: &Source, kind: Kind, filters: Filters) -> Result<Self> {
        let cadence = Cadence::new(source, kind, &filters);
        let mut chain = filters.chain;
        // Viewers show a picture's samples as square, whatever its density says.
        if kind.needs_square_samples() && !source.is_pictures() {
            chain = chain.with_square_samples();
        }
        let plans_each_frame = source.is_pictures() && kind.is_still() && chain.tile().is_none();
        let rules = Rules::new(chain, kind, plans_each_frame);
        let first = rules.with_profile_applied(source.first())?;
        let mut route = Self::plan_first(rules, first, cadence)?;
        if route.adds_tone_map {
            route.move_tone_map_first()?;
        }
        Ok(route)
    }

    /// Plans again with the default tone map before the stages. After them, it would dim a logo and a
    /// sheet's background, and would band if the chain had already cut the frames to 8 bits.
    fn move_tone_map_first(&mut self) -> Result<()> {
        let names_transfer = |op: &Op| matches!(op, Op::Assume(tags) if tags.transfer.is_some());
        let is_retagged = (self.legs().skip(1)).any(|leg| leg.ops.iter().any(names_transfer));
        // Separate pictures share their stages, though only some of them may need a tone map.
        if self.earlier.is_empty() || is_retagged || self.rules.plans_each_frame {
            return Ok(());
        }
        let rules = Rules {
            tone_maps_first: true,
            ..self.rules.clone()
        };
        *self = Self::plan_first(rules, self.first.clone(), self.cadence)?;
        Ok(())
    }

    /// The route of one picture to a file of its own. `picture` has not had its profile applied.
    pub(crate) fn of_picture(picture: &FrameInfo, kind: Kind, chain: StagedChain) -> Result<Self> {
        let rules = Rules::new(chain, kind, true);
        let first = rules.with_profile_applied(picture)?;
        Self::plan_first(rules, first, Cadence::ONE_PICTURE)
    }

    fn plan_first(rules: Rules, first: FrameInfo, cadence: Cadence) -> Result<Self> {
        if (rules.chain.bwdif()).is_some_and(|bwdif| bwdif.field_order(&first.desc).is_some()) {
            Deinterlacer::check(&first.desc).map_err(Error::Chain)?;
        }
        let (earlier, staged) = rules.earlier_legs(&first.desc).map_err(Error::Chain)?;
        let steps = (rules.last_steps(&first, &staged, &earlier)).map_err(Error::Chain)?;
        if let Some(format) = steps.named_format {
            rules.kind.check_named_format(format)?;
        }
        let plan = Plan::new(&staged, &steps.ops);
        let mut plan = plan.map_err(|error| match steps.adds_usual_colors {
            true => Error::UntaggedColors(error),
            false => Error::Chain(error),
        })?;
        let mut ops = steps.ops;
        let added_matrix =
            colors::matrix_for_y4m(&first.desc, plan.output(), &all_ops(&earlier, &ops));
        let added_matrix = added_matrix.filter(|_| rules.kind == Kind::Y4m);
        if let Some(matrix) = added_matrix {
            ops.push(Op::Convert(Convert::default().with_matrix(matrix)));
            plan = Plan::new(&staged, &ops)?;
        }
        Ok(Self {
            adds_tone_map: steps.adds_tone_map || rules.tone_maps_first,
            rules,
            first,
            earlier,
            last: Leg {
                ops,
                plan,
                adds_deinterlace: steps.adds_deinterlace,
            },
            added_matrix,
            cadence,
            encoder_stream: None,
        })
    }

    /// This route for an output that takes at most so many frames. They are counted after `fps` and `tile`.
    #[must_use]
    pub fn with_frame_limit(mut self, frames: Option<u64>) -> Self {
        self.cadence.frame_limit = frames;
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
            *self = Self::plan_first(rules, self.first.clone(), self.cadence)?;
        }
        if self.plan().output().tags().is_hdr() && !encoder.desc().tags().is_hdr() {
            self.move_tone_map_first()?;
            self.adds_tone_map = true;
        }
        self.encoder_stream = settings.stream().cloned();
        self.last.ops.push(encoder.conversion());
        self.last.plan = Plan::new(self.plan().source(), &self.last.ops).map_err(Error::Chain)?;
        Ok(Some(encoder))
    }

    /// What an encoder is told of the frames that this route makes.
    fn video(&self, source: &Source) -> Result<av::Video> {
        let tick = self.cadence.tick;
        let mut video =
            av::Video::new(self.plan().output(), tick).with_frame_rate(Some(self.rate()));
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

    /// The first frame, once any profile has been applied.
    pub fn source(&self) -> &FrameDesc {
        &self.first.desc
    }

    /// What is done last to the first frame, after any overlay or `tile`. It ends in the output's frames.
    pub fn plan(&self) -> &Plan {
        &self.last.plan
    }

    /// What the user should know about the result.
    pub fn warnings(&self) -> Vec<Warning> {
        self.legs().flat_map(|leg| leg.plan.warnings()).collect()
    }

    /// About how many bytes the filters read and write for each frame of the source.
    pub fn bytes_per_frame(&self) -> u64 {
        let mut bytes = 0;
        if self.field_order(&self.first).is_some() {
            bytes += 4 * self.first.desc.packed_bytes() as u64;
        }
        let mut frames_per_run = 1;
        for (index, Leg { plan, .. }) in self.legs().enumerate() {
            let each_pass = plan.source().packed_bytes() + plan.output().packed_bytes();
            bytes += each_pass as u64 * plan.pass_count() as u64 / frames_per_run;
            if let Some(Stage::Tile(tile)) = self.rules.chain.stages().get(index) {
                frames_per_run = tile.frames_per_sheet().into();
            }
        }
        bytes << u32::from(self.doubling().is_some())
    }

    /// The chain's `tile`. The output's frames are then its sheets.
    pub fn tile(&self) -> Option<Tile> {
        self.rules.chain.tile()
    }

    /// The output's frames a second.
    pub fn rate(&self) -> Ratio {
        y4m::known_rate(self.cadence.stated_rate)
    }

    /// The most frames that the output takes.
    pub fn frame_limit(&self) -> Option<u64> {
        self.cadence.frame_limit
    }

    /// What drops and repeats the source's frames for this output, unless it gets each one once.
    pub fn pacer(&self) -> Option<Pacer> {
        self.cadence.pacer()
    }

    /// Whether HDR is tone mapped without the chain asking.
    pub fn adds_tone_map(&self) -> bool {
        self.adds_tone_map
    }

    /// Whether fields are deinterlaced without the chain asking.
    pub fn adds_deinterlace(&self) -> bool {
        self.legs().any(|leg| leg.adds_deinterlace)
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
                Vec::from_iter(losses::of_untagged_file(self.plan().output()))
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
        if self.rules.plans_each_frame && *frame != self.first {
            return Self::plan_first(self.rules.clone(), frame.clone(), self.cadence).map(Some);
        }
        if frame.desc != self.first.desc {
            losses::check_later_frame(&self.rules, self.first_plan().output(), &frame.desc)?;
        }
        Ok(None)
    }

    /// The order of a frame's fields, if the adaptive deinterlacer takes it. `frame` is as it was read.
    pub(crate) fn field_order(&self, frame: &FrameInfo) -> Option<FieldOrder> {
        // A frame that cannot be planned is reported when it is sent.
        let desc = self.rules.with_profile_applied(frame).ok()?.desc;
        if let Some(bwdif) = self.rules.chain.bwdif() {
            return bwdif.field_order(&desc);
        }
        let needs_progressive = match desc == self.first.desc {
            true => self.rules.needs_progressive,
            false => self.rules.later_need_progressive(self.first_plan()),
        };
        self.rules
            .chain_ops(0, &desc, needs_progressive)
            .ok()?
            .adaptive_order
    }

    /// Whether the chain has a deinterlacer, or the `first` frame gets the adaptive one by default.
    pub(crate) fn expects_fields(&self, first: &FrameInfo) -> bool {
        self.rules.chain.bwdif().is_some() || self.field_order(first).is_some()
    }

    pub(crate) fn doubling(&self) -> Option<Doubling> {
        self.cadence.doubling
    }

    /// The operations on the first frame, if one converter does all that is done to it.
    pub(crate) fn only_ops(&self) -> Option<&[Op]> {
        let is_plain = self.earlier.is_empty() && self.rules.chain.bwdif().is_none();
        is_plain.then_some(&self.last.ops)
    }

    /// The plan that reads the source's frames.
    fn first_plan(&self) -> &Plan {
        &self.earlier.first().unwrap_or(&self.last).plan
    }

    fn legs(&self) -> impl Iterator<Item = &Leg> {
        self.earlier.iter().chain([&self.last])
    }

    pub(crate) fn y4m_header(&self) -> Header {
        Header {
            desc: *self.plan().output(),
            rate: self.cadence.stated_rate,
        }
    }

    /// What a PNG or a JPEG at the end of this route keeps of its source's metadata.
    pub(crate) fn kept_metadata(&self) -> Metadata {
        losses::kept_metadata(self.source(), self.plan().output(), &self.first.metadata)
    }

    /// The description of a PNG or a JPEG. Square samples that a chain stretches are meant to stay
    /// stretched, so only an anamorphic input gives an anamorphic picture.
    pub(crate) fn picture_desc(&self) -> FrameDesc {
        let output = self.plan().output();
        let is_kept = self.source().is_anamorphic() && output.is_anamorphic();
        output.with_sample_aspect(output.sample_aspect().filter(|_| is_kept))
    }
}

impl fmt::Display for Route {
    /// Explains what is done to the first frame.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(order) = self.field_order(&self.first) {
            let each = self.doubling().map_or("frame", |_| "field");
            writeln!(
                f,
                "deinterlace: adaptive, {order:?}, a frame for each {each}"
            )?;
        }
        for (stage, Leg { plan, .. }) in self.rules.chain.stages().iter().zip(&self.earlier) {
            writeln!(f, "{plan}")?;
            match stage {
                Stage::Overlay(overlay) => {
                    // It was worked out when the route was planned.
                    let [x, y] = overlay.corner(plan.output()).unwrap_or_default();
                    writeln!(f, "overlay: {} at ({x}, {y})", overlay.picture().desc())?;
                }
                Stage::Tile(tile) => writeln!(f, "tile: {} cells of {}", tile.cells, tile.layout)?,
            }
        }
        self.plan().fmt(f)
    }
}
