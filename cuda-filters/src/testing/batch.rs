//! Regions of some sources, and the check of the slots that they fill.

use std::ops::Range;

use super::formats::Storage;
use super::guarded::Guarded;
use super::{Case, Job, Memory};
use crate::{
    ChromaSiting, Color, Fit, Flip, HostFrameRef, Rect, Region, Result, Rounding, Size, Slots, Turn,
};

/// Fills the first slots of a batch from regions of sources.
pub type RegionBackend<'a> =
    dyn FnMut(&Slots, &[HostFrameRef<'_>], &[Region], &mut [u8]) -> Result<()> + 'a;

const UNTOUCHED: u8 = 0x5a;

/// What a `RegionFilter` is asked for, as plain values that the reference reads for itself.
#[derive(Clone, Debug)]
pub struct Batch {
    /// Its size is a slot's. It also gives the resampler, all about the output, and the colour of
    /// the padding.
    pub slot: Job,
    pub fit: Fit,
    pub rounding: Rounding,
    /// Each gives a source's format, size, visible rectangle and tags.
    pub sources: Vec<Job>,
    pub regions: Vec<Region>,
    pub memory: Memory,
}

impl Batch {
    pub fn new(slot: Job, sources: &[Job], regions: impl IntoIterator<Item = Region>) -> Self {
        Self {
            slot,
            fit: Fit::Stretch,
            rounding: Rounding::Nearest,
            sources: sources.to_vec(),
            regions: regions.into_iter().collect(),
            memory: Memory::TIGHT,
        }
    }

    pub fn slots(&self) -> Slots {
        let slot = &self.slot;
        let mut slots = Slots::new(slot.output, slot.size.width, slot.size.height)
            .with_fit(self.fit)
            .with_rounding(self.rounding)
            .with_resampler(slot.resampler)
            .with_convert(slot.convert())
            .with_pad_color(self.pad_color());
        if slot.pads_with_zeros {
            slots = slots.with_pad_zeros();
        }
        slot.standardize
            .map_or(slots, |statistics| slots.with_standardize(statistics))
    }

    /// Runs the batch on noise. Panics unless every slot is within the reference's tolerance, and
    /// the slot after the last is untouched. A region that the host would refuse must be all padding.
    pub fn check(&self, backend: &mut RegionBackend<'_>) {
        let noise = |(source, seed): (&Job, u64)| source.plain_noise(seed);
        let pictures = Vec::from_iter(self.sources.iter().zip(0..).map(noise));
        let frame =
            |(source, picture): (&Job, _)| Guarded::source(&source.desc(), picture, self.memory);
        let frames = Vec::from_iter(self.sources.iter().zip(&pictures).map(frame));
        let views = Vec::from_iter(frames.iter().map(Guarded::view));

        let (slots, before) = (self.slots(), self.memory.output.misalignment);
        let slot_bytes = slots.desc().unwrap().packed_bytes();
        let mut bytes = vec![UNTOUCHED; before + (self.regions.len() + 1) * slot_bytes];
        backend(&slots, &views, &self.regions, &mut bytes[before..])
            .unwrap_or_else(|error| panic!("{error}\n{self:?}"));

        let mut made = bytes[before..].chunks(slot_bytes);
        for (region, slot) in self.regions.iter().zip(made.by_ref()) {
            let picture = pictures.get(region.source).unwrap_or(&pictures[0]).clone();
            Case {
                job: self.job(region),
                picture,
            }
            .assert_made(slot);
        }
        let mut outside = bytes[..before].iter().chain(made.flatten());
        assert!(
            outside.all(|&byte| byte == UNTOUCHED),
            "a byte outside the slots was written\n{self:?}"
        );
    }

    fn pad_color(&self) -> Color {
        self.slot.pad.map_or(Color::BLACK, |(.., color)| color)
    }

    /// The job that makes a region's slot, as `docs/pixels.md` defines it.
    fn job(&self, region: &Region) -> Job {
        let source = self.sources.get(region.source);
        let edges = region
            .edges
            .map(|edge| (f64::from(edge) * 1048576.0).round_ties_even() / 1048576.0);
        let is_valid = edges.iter().all(|edge| edge.abs() <= 65536.0)
            && edges[0] < edges[2]
            && edges[1] < edges[3];
        let Some(source) = source.filter(|_| is_valid) else {
            return self.all_padding();
        };
        let (visible, slot) = (source.visible_rect(), self.slot.size);
        let scaled = self.scaled_size([edges[2] - edges[0], edges[3] - edges[1]]);
        let (turn, flips) = match region.flip {
            Flip::None => (None, [false, false]),
            Flip::Horizontal => (Some(Turn::Hflip), [true, false]),
            Flip::Vertical => (Some(Turn::Vflip), [false, true]),
            Flip::Both => (Some(Turn::Reversal), [true, true]),
        };
        let pictures = [
            visible.x..visible.x + visible.width,
            visible.y..visible.y + visible.height,
        ];
        let [Some(x), Some(y)] = [0, 1].map(|d| {
            let line = Line {
                edges: [edges[d], edges[d + 2]],
                flips: flips[d],
                scaled: scaled[d],
            };
            let canvas = [slot.width, slot.height][d];
            line.place(&pictures[d], canvas, self.corner(scaled[d], canvas))
        }) else {
            return self.all_padding();
        };
        let rect = |x: &Range<u32>, y: &Range<u32>| {
            Rect::new(x.start, y.start, x.end - x.start, y.end - y.start)
        };
        let window = rect(&x.window, &y.window);
        Job {
            crop: Some(Rect {
                x: window.x - visible.x,
                y: window.y - visible.y,
                ..window
            }),
            edges: Some(edges),
            scale: Some(Size::new(scaled[0] as u32, scaled[1] as u32)),
            turn,
            keep: Some(rect(&x.kept, &y.kept)),
            pad: Some((slot, [x.corner, y.corner], self.pad_color())),
            ..self.colors_from(source)
        }
    }

    fn all_padding(&self) -> Job {
        Job {
            keep: Some(Rect::new(0, 0, 0, 0)),
            pad: Some((self.slot.size, [0, 0], self.pad_color())),
            ..self.colors_from(&self.sources[0])
        }
    }

    /// A slot's tags are the usual ones for its own format and size, whatever the source's.
    fn colors_from(&self, source: &Job) -> Job {
        let (slot, has_chroma) = (&self.slot, Storage::of(self.slot.output).has('u'));
        let usual_range = if has_chroma {
            crate::Range::Limited
        } else {
            crate::Range::Full
        };
        Job {
            source: source.source,
            size: source.size,
            magnitude: source.magnitude,
            visible: source.visible,
            in_range: source.in_range,
            in_matrix: source.in_matrix,
            in_siting: source.in_siting,
            in_light: source.in_light,
            peak_nits: source.peak_nits,
            alpha: source.alpha,
            out_range: slot.out_range.or(Some(usual_range)),
            out_matrix: slot
                .out_matrix
                .or(has_chroma.then(|| super::reference::usual_matrix(slot.size))),
            out_siting: slot.out_siting.or(Some(ChromaSiting::Left)),
            ..*slot
        }
    }

    fn scaled_size(&self, region: [f64; 2]) -> [f64; 2] {
        let target = match self.fit {
            Fit::ResizeAndCenterCrop(side) => [side; 2],
            _ => [self.slot.size.width, self.slot.size.height],
        }
        .map(f64::from);
        let width_shrinks_more = target[0] * region[1] <= target[1] * region[0];
        let leader = match self.fit {
            Fit::Stretch => return target,
            Fit::Letterbox | Fit::LetterboxTopLeft => usize::from(!width_shrinks_more),
            _ => usize::from(width_shrinks_more),
        };
        let half = if self.rounding == Rounding::Nearest {
            0.5
        } else {
            0.0
        };
        region.map(|length| {
            (target[leader] * length / region[leader] + half)
                .floor()
                .clamp(1.0, 262_144.0)
        })
    }

    /// Where the first of `scaled` samples lies on a slot's side.
    fn corner(&self, scaled: f64, canvas: u32) -> f64 {
        let half_room = (f64::from(canvas) - scaled) / 2.0;
        match (self.fit, self.rounding) {
            (Fit::LetterboxTopLeft, _) => 0.0,
            (_, Rounding::Torchvision) if half_room < 0.0 => half_room.round_ties_even(),
            _ => half_room.trunc(),
        }
    }
}

/// A region along one axis.
struct Line {
    edges: [f64; 2],
    flips: bool,
    scaled: f64,
}

struct Placed {
    /// The source pixels that may be read.
    window: Range<u32>,
    /// The scaled pixels that are shown, and where the first of them lies in the slot.
    kept: Range<u32>,
    corner: u32,
}

impl Line {
    /// `None` if no pixel of the slot has its centre in the picture.
    fn place(&self, picture: &Range<u32>, canvas: u32, corner: f64) -> Option<Placed> {
        let [start, end] = self.edges;
        let [low, high] = [picture.start, picture.end].map(f64::from);
        let is_shown = |&pixel: &u32| {
            let along = f64::from(pixel) - corner + 0.5;
            let from_start = if self.flips {
                self.scaled - along
            } else {
                along
            };
            let centre = start + from_start * (end - start) / self.scaled;
            (0.0..self.scaled).contains(&along) && (low..high).contains(&centre)
        };
        let (first, last) = ((0..canvas).find(is_shown)?, (0..canvas).rfind(is_shown)?);
        let in_scaled = |pixel: u32| (f64::from(pixel) - corner) as u32;
        Some(Placed {
            window: start.floor().max(low) as u32..end.ceil().min(high) as u32,
            kept: in_scaled(first)..in_scaled(last + 1),
            corner: first,
        })
    }
}
