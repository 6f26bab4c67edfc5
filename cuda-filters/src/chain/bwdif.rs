//! `bwdif`, `yadif` and their `_cuda` names, which all run the [`Deinterlacer`](crate::Deinterlacer).

use super::ChainError;
use super::options::{Choices, Options, Signature};
use crate::{FieldOrder, FrameDesc};

pub(super) const NAMES: [&str; 4] = ["bwdif", "bwdif_cuda", "yadif", "yadif_cuda"];
pub(super) const OPTIONS: Signature = &[&["mode"], &["parity"], &["deint"]];

/// Whether each mode makes a frame of each field. The deinterlacer has no spatial check to turn off.
const MODES: Choices<bool> = &[
    (0, &["send_frame"], false),
    (1, &["send_field"], true),
    (2, &["send_frame_nospatial"], false),
    (3, &["send_field_nospatial"], true),
];

const PARITIES: Choices<Option<FieldOrder>> = &[
    (-1, &["auto"], None),
    (0, &["tff"], Some(FieldOrder::TopFirst)),
    (1, &["bff"], Some(FieldOrder::BottomFirst)),
];

const FLAGGED_ONLY: Choices<bool> = &[(0, &["all"], false), (1, &["interlaced"], true)];

/// The options of `bwdif` or `yadif`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bwdif {
    is_field_rate: bool,
    parity: Option<FieldOrder>,
    takes_flagged_only: bool,
    /// What a `setfield` before it says in place of the frames' own flags.
    assumed_order: Option<FieldOrder>,
}

impl Bwdif {
    pub(super) fn parse(
        options: &Options,
        assumed_order: Option<FieldOrder>,
    ) -> Result<Self, ChainError> {
        // In FFmpeg, only `bwdif` itself doubles the rate by default.
        let is_field_rate = match options.get("mode") {
            Some(_) => options.choice("mode", MODES)?,
            None => options.filter() == "bwdif",
        };
        Ok(Self {
            is_field_rate,
            parity: options.choice("parity", PARITIES)?,
            takes_flagged_only: options.choice("deint", FLAGGED_ONLY)?,
            assumed_order,
        })
    }

    /// Whether each field becomes a frame, which doubles the rate.
    pub fn is_field_rate(&self) -> bool {
        self.is_field_rate
    }

    /// The order of the fields in the visible rows of `source`, or `None` if the frame is left alone.
    pub fn field_order(&self, source: &FrameDesc) -> Option<FieldOrder> {
        let own = source.field_order().shifted(source.crop().y);
        match self.assumed_order.unwrap_or(own) {
            FieldOrder::Progressive if self.takes_flagged_only => None,
            FieldOrder::Progressive => self.parity.or(Some(FieldOrder::TopFirst)),
            flagged => self.parity.or(Some(flagged)),
        }
    }
}
