//! The channels of audio, and where each is played.

use std::ffi::c_int;

use av_sys::{AVChannelLayout, AVCodecContext};

use crate::codec::Context;
use crate::library::av;
use crate::raw::{Borrowed, Fields};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct AudioFormat {
    pub rate: c_int,
    pub layout: Layout,
}

impl AudioFormat {
    /// That of a decoder's last frame, or else of its stream.
    pub fn of(decoder: &Context) -> Self {
        Self {
            rate: decoder.get(AVCodecContext::sample_rate),
            layout: Layout::of(decoder.member(AVCodecContext::ch_layout)),
        }
    }

    /// The higher rate of the two, and the layout with more channels.
    pub fn widest(self, other: Self) -> Self {
        Self {
            rate: self.rate.max(other.rate),
            layout: std::cmp::max_by_key(other.layout, self.layout, |layout| {
                layout.channel_count()
            }),
        }
    }
}

/// The layouts of one to eight channels that AAC and Opus both have, as FFmpeg's masks: mono, stereo,
/// 3.0, quad, 5.0, 5.1, 6.1 and 7.1.
const USUAL_LAYOUTS: [u64; 8] = [0x4, 0x3, 0x7, 0x33, 0x37, 0x3f, 0x70f, 0x63f];

/// The two pairs of surround channels.
const BACK: u64 = 0x30;
const SIDE: u64 = 0x600;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    Mask(u64),
    /// So many channels with no places.
    Count(c_int),
}

impl Layout {
    /// Channels with no places are taken to be in the usual ones, if there are at most eight.
    pub fn of(layout: Borrowed<'_, AVChannelLayout>) -> Self {
        let count = layout.get(AVChannelLayout::nb_channels);
        // SAFETY: the layout is alive.
        let mask = unsafe { (av().av_channel_layout_subset)(layout.raw(), u64::MAX) };
        if mask != 0 && mask.count_ones() == count as u32 {
            return Self::Mask(mask);
        }
        let usual = USUAL_LAYOUTS.get((count as usize).wrapping_sub(1));
        usual.map_or(Self::Count(count), |&mask| Self::Mask(mask))
    }

    /// # Safety
    ///
    /// `layout` must own no memory, and nothing else may be using it.
    pub unsafe fn write_to(self, layout: Borrowed<'_, AVChannelLayout>) {
        // SAFETY: the caller vouches for the layout, and both functions fill it in.
        unsafe {
            match self {
                Self::Mask(mask) => _ = (av().av_channel_layout_from_mask)(layout.raw(), mask),
                Self::Count(count) => (av().av_channel_layout_default)(layout.raw(), count),
            }
        }
    }

    pub fn channel_count(self) -> u32 {
        match self {
            Self::Mask(mask) => mask.count_ones(),
            Self::Count(count) => count as u32,
        }
    }

    pub fn is_usual(self) -> bool {
        USUAL_LAYOUTS.map(Self::Mask).contains(&self)
    }

    /// The usual layouts that have a channel for each of its own, from the smallest on.
    fn roomy_layouts(self) -> Vec<Self> {
        let Self::Mask(own) = self else {
            return Vec::new();
        };
        // A lone pair of surround channels is the same pair by either name.
        let at_back = if own & (BACK | SIDE) == SIDE {
            own ^ SIDE | BACK
        } else {
            own
        };
        let at_side = if own & (BACK | SIDE) == BACK {
            own ^ BACK | SIDE
        } else {
            own
        };
        let has_room = |usual: &u64| at_back & !usual == 0 || at_side & !usual == 0;
        USUAL_LAYOUTS
            .into_iter()
            .filter(has_room)
            .map(Self::Mask)
            .collect()
    }

    /// The layouts to try, from the best on.
    pub fn choices(self, standard: &str, may_mix_down: bool) -> Vec<Self> {
        let mut choices = self.roomy_layouts();
        // AAC and Opus can store any layout, but in ways that few players read.
        let place = if ["aac", "opus"].contains(&standard) {
            choices.len()
        } else {
            0
        };
        choices.insert(place, self);
        if may_mix_down {
            choices.extend(USUAL_LAYOUTS.into_iter().rev().map(Self::Mask));
        }
        choices
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_channel_is_merged_with_another_unasked() {
        let first = |mask, standard| Layout::Mask(mask).choices(standard, false)[0];
        // 5.1 with side channels, 2.1, and 7.1 with wide ones.
        assert_eq!(first(0x60f, "opus"), Layout::Mask(0x3f));
        assert_eq!(first(0x60f, "flac"), Layout::Mask(0x60f));
        assert_eq!(first(0xb, "aac"), Layout::Mask(0x3f));
        assert_eq!(
            Layout::Mask(0xff).choices("opus", false),
            [Layout::Mask(0xff)]
        );
    }
}
