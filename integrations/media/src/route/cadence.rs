//! Works out an output's rate from its source's, and from its `fps`, its deinterlacer and its `tile`.

use cuda_filters::Ratio;

use super::kind::Kind;
use crate::filters::Filters;
use crate::formats::y4m;
use crate::pacer::{Fps, Pacer};
use crate::source::Source;

/// Where a frame becomes two, one for each field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubling {
    BeforePacer,
    AfterPacer,
}

/// Which frames an output gets, and how often.
#[derive(Clone, Copy, Debug)]
pub struct Cadence {
    /// What drops and repeats frames, and the rate that it makes.
    pacing: Option<(Fps, Ratio)>,
    pub doubling: Option<Doubling>,
    /// The seconds in a tick of the output's times.
    pub tick: Ratio,
    /// The output's frames a second, as y4m writes it.
    pub stated_rate: [u64; 2],
    pub frame_limit: Option<u64>,
}

impl Cadence {
    /// That of a picture with a file of its own.
    pub const ONE_PICTURE: Self = Self {
        pacing: None,
        doubling: None,
        tick: Ratio::ONE,
        stated_rate: y4m::DEFAULT_RATE,
        frame_limit: Some(1),
    };

    pub fn new(source: &Source, kind: Kind, filters: &Filters) -> Self {
        let is_field_rate = (filters.chain.bwdif()).is_some_and(|bwdif| bwdif.is_field_rate());
        let doubling = is_field_rate.then_some(match filters.fps_comes_first {
            true => Doubling::AfterPacer,
            false => Doubling::BeforePacer,
        });
        let mut rate = source.rate();
        let mut tick = source.tick();
        if doubling == Some(Doubling::BeforePacer) {
            rate = times(rate, 2);
            tick = divided(tick, 2);
        }
        // y4m has one rate, and the frames of a video or an animation may come at any times.
        let even = (kind == Kind::Y4m && source.has_own_times()).then_some(Fps::EVEN);
        let pacing = (filters.fps.or(even)).map(|fps| (fps, fps.rate().unwrap_or(rate)));
        if let Some((_, paced)) = pacing {
            rate = paced;
            tick = paced.inverse();
        }
        if doubling == Some(Doubling::AfterPacer) {
            rate = times(rate, 2);
            tick = divided(tick, 2);
        }
        if let Some(tile) = filters.chain.tile() {
            rate = divided(rate, tile.frames_per_sheet());
        }
        let stated_rate = match rate == source.rate() {
            true => source.stated_rate,
            false => y4m::stated_rate(rate),
        };
        Self {
            pacing,
            doubling,
            tick,
            stated_rate,
            frame_limit: None,
        }
    }

    pub fn pacer(&self) -> Option<Pacer> {
        self.pacing.map(|(fps, rate)| Pacer::new(fps, rate))
    }
}

/// `factor` is not zero.
fn times(ratio: Ratio, factor: u32) -> Ratio {
    let numerator = u64::from(ratio.numerator()) * u64::from(factor);
    Ratio::new(numerator, ratio.denominator().into()).unwrap_or(ratio)
}

/// `divisor` is not zero.
pub fn divided(ratio: Ratio, divisor: u32) -> Ratio {
    times(ratio.inverse(), divisor).inverse()
}
