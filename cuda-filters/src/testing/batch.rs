//! Regions of some sources, and the check of the slots that they fill.

use std::ops::Range;

use super::formats::Storage;
use super::guarded::Guarded;
use super::upright::{Steps, Stored};
use super::{Case, Job, Memory, Picture};
use crate::{
    ChromaSiting, Color, Fit, Flip, FrameDesc, HostFrameRef, Interpolation, Patches, Place, Places,
    Rect, Region, Result, Rounding, Size, Slots, Turn,
};

/// Fills the first slots of a batch from regions of sources.
pub type RegionBackend<'a> =
    dyn FnMut(&Slots, &[HostFrameRef<'_>], &[Region], &mut [u8]) -> Result<()> + 'a;

/// Fills places in an output from regions of sources.
pub type PlaceBackend<'a> =
    dyn FnMut(&Slots, &[HostFrameRef<'_>], &[Region], &Places, &mut [u8]) -> Result<()> + 'a;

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
    /// The turn that sets each source upright.
    pub source_turns: Vec<Option<Turn>>,
    pub regions: Vec<Region>,
    pub memory: Memory,
    /// How the frames of places are stored.
    pub patches: Option<Patches>,
}

impl Batch {
    pub fn new(slot: Job, sources: &[Job], regions: impl IntoIterator<Item = Region>) -> Self {
        Self {
            slot,
            fit: Fit::Stretch,
            rounding: Rounding::Nearest,
            sources: sources.to_vec(),
            source_turns: vec![None; sources.len()],
            regions: regions.into_iter().collect(),
            memory: Memory::TIGHT,
            patches: None,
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
        let (pictures, frames) = self.noise();
        let views = Vec::from_iter(frames.iter().map(Guarded::view));

        let slots = self.slots();
        let before = self.memory.output.misalignment;
        let slot_bytes = slots.desc().unwrap().packed_bytes();
        let mut bytes = vec![UNTOUCHED; before + (self.regions.len() + 1) * slot_bytes];
        backend(&slots, &views, &self.regions, &mut bytes[before..])
            .unwrap_or_else(|error| panic!("{error}\n{self:?}"));

        let mut made = bytes[before..].chunks(slot_bytes);
        for (region, slot) in self.regions.iter().zip(made.by_ref()) {
            let picture = pictures.get(region.source).unwrap_or(&pictures[0]).clone();
            Case {
                job: self.job(region, &Place::new(self.slot.size)),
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

    /// As [`Self::check`], with each region at its place. Every byte outside the places must be untouched.
    pub fn check_placed(&self, places: &[Place], backend: &mut PlaceBackend<'_>) {
        let (pictures, frames) = self.noise();
        let views = Vec::from_iter(frames.iter().map(Guarded::view));

        let checked = match self.patches {
            Some(patches) => Places::in_patches(self.slot.output, patches, places.to_vec()),
            None => Places::new(self.slot.output, places.to_vec()),
        };
        let checked = checked.unwrap();
        let before = 64 + self.memory.output.misalignment;
        let mut bytes = vec![UNTOUCHED; before + checked.output_bytes() + 64];
        backend(
            &self.slots(),
            &views,
            &self.regions,
            &checked,
            &mut bytes[before..],
        )
        .unwrap_or_else(|error| panic!("{error}\n{self:?}"));

        for (region, place) in self.regions.iter().zip(places) {
            let case = Case {
                job: self.job(region, place),
                picture: pictures[region.source].clone(),
            };
            let output = &mut bytes[before..];
            let Some(patches) = self.patches else {
                case.assert_made(&self.take_place(place, output));
                continue;
            };
            for time in place.time.map_or(0..patches.frames, |time| time..time + 1) {
                case.assert_made(&self.take_patches(patches, place, time, output));
            }
        }
        assert!(
            bytes.iter().all(|&byte| byte == UNTOUCHED),
            "a byte outside the places was written\n{self:?}\n{places:?}"
        );
    }

    /// The description of the source of this index.
    pub fn source_desc(&self, index: usize) -> FrameDesc {
        self.sources[index]
            .desc()
            .with_turn(self.source_turns[index])
    }

    /// Noise for each source, and a frame that holds it.
    pub(super) fn noise(&self) -> (Vec<Picture>, Vec<Guarded>) {
        let noise = |(index, source): (usize, &Job)| {
            let picture = source.plain_noise(index as u64);
            let frame = Guarded::source(&self.source_desc(index), &picture, self.memory);
            (picture, frame)
        };
        self.sources.iter().enumerate().map(noise).unzip()
    }

    /// Cuts a place out of `output` as a packed frame, and leaves its bytes as if untouched.
    fn take_place(&self, place: &Place, output: &mut [u8]) -> Vec<u8> {
        let storage = Storage::of(self.slot.output);
        let planes = itertools::izip!(
            storage.planes(place.frame),
            storage.planes(Size::new(place.rect.x, place.rect.y)),
            storage.planes(place.rect.size())
        );
        let mut taken = Vec::new();
        let mut plane_start = place.offset_bytes;
        for ([pitch, frame_rows], [first_byte, first_row], [row_bytes, rows]) in planes {
            for row in first_row..first_row + rows {
                let row = &mut output[plane_start + row * pitch + first_byte..][..row_bytes];
                taken.extend_from_slice(row);
                row.fill(UNTOUCHED);
            }
            plane_start += pitch * frame_rows;
        }
        taken
    }

    /// As [`Self::take_place`], for one frame of each patch.
    fn take_patches(
        &self,
        patches: Patches,
        place: &Place,
        time: u32,
        output: &mut [u8],
    ) -> Vec<u8> {
        let planes = Storage::of(self.slot.output).planes(Size::new(1, 1));
        let pixel_bytes = planes[0][0];
        let Patches {
            size,
            merge,
            frames,
        } = patches;
        let Size { width, height } = place.frame;
        let blocks_across = width / size.width / merge;
        let mut taken = Vec::new();
        for (plane, y, x) in itertools::iproduct!(0..planes.len() as u32, 0..height, 0..width) {
            let column = x / size.width;
            let row = y / size.height;
            // Each axis of the array has its length, and the pixel's index along it.
            let axes = [
                (0, row / merge),
                (blocks_across, column / merge),
                (merge, row % merge),
                (merge, column % merge),
                (planes.len() as u32, plane),
                (frames, time),
                (size.height, y % size.height),
                (size.width, x % size.width),
            ];
            let index = axes
                .iter()
                .fold(0, |index, (length, own)| index * length + own);
            let start = place.offset_bytes + index as usize * pixel_bytes;
            let pixel = &mut output[start..][..pixel_bytes];
            taken.extend_from_slice(pixel);
            pixel.fill(UNTOUCHED);
        }
        taken
    }

    pub(super) fn pad_color(&self) -> Color {
        self.slot.pad.map_or(Color::BLACK, |(.., color)| color)
    }

    /// The job that makes a region's place, as `docs/pixels.md` defines it.
    pub(super) fn job(&self, region: &Region, place: &Place) -> Job {
        let slot = place.rect.size();
        let source = self.sources.get(region.source);
        let edges = region
            .edges
            .map(|edge| (f64::from(edge) * 1048576.0).round_ties_even() / 1048576.0);
        let is_valid = edges.iter().all(|edge| edge.abs() <= 65536.0)
            && edges[0] < edges[2]
            && edges[1] < edges[3];
        let Some(source) = source.filter(|_| is_valid) else {
            return self.all_padding(slot);
        };
        let stored = Stored {
            visible: source.visible_rect(),
            turn: Steps::of(self.source_turns[region.source]),
        };
        let turn = Steps::of(region.turn).then(Steps::of(match region.flip {
            Flip::None => None,
            Flip::Horizontal => Some(Turn::Hflip),
            Flip::Vertical => Some(Turn::Vflip),
            Flip::Both => Some(Turn::Reversal),
        }));
        // These pairs are along the slot's x and y.
        let edges = turn.swapped([[edges[0], edges[2]], [edges[1], edges[3]]]);
        let pictures = turn.swapped(stored.upright_picture());
        let scaled = match place.picture {
            Some((size, _)) => [size.width, size.height].map(f64::from),
            None => self.scaled_size(edges.map(|[start, end]| end - start), slot),
        };
        let [Some(x), Some(y)] = [0, 1].map(|d| {
            let line = Line {
                edges: edges[d],
                flips: turn.mirrors[d],
                scaled: scaled[d],
            };
            let canvas = [slot.width, slot.height][d];
            let corner = match place.picture {
                Some((_, corner)) => corner[d].into(),
                None => self.corner(scaled[d], canvas),
            };
            line.place(&pictures[d], canvas, corner)
        }) else {
            return self.all_padding(slot);
        };

        // Nearest takes the later sample of the upright picture when a centre lies between two.
        let is_nearest = self.slot.resampler.interpolation == Interpolation::Nearest;
        let nudge = if is_nearest && stored.turn != Steps::of(None) {
            1e-8
        } else {
            0.0
        };
        let nudged = edges.map(|pair| pair.map(|edge| edge + nudge));
        let [[left, right], [top, bottom]] = stored.in_frame(turn.swapped(nudged));
        let window = [&x, &y].map(|axis| [axis.window.start, axis.window.end].map(f64::from));
        let [columns, rows] = stored
            .in_frame(turn.swapped(window))
            .map(|[start, end]| start as u32..end as u32);
        let rect = |x: &Range<u32>, y: &Range<u32>| {
            Rect::new(x.start, y.start, x.end - x.start, y.end - y.start)
        };
        let window = rect(&columns, &rows);
        let both_turns = stored.turn.then(turn);
        let [width, height] = both_turns.swapped(scaled);
        Job {
            crop: Some(Rect {
                x: window.x - stored.visible.x,
                y: window.y - stored.visible.y,
                ..window
            }),
            edges: Some([left, top, right, bottom]),
            scale: Some(Size::new(width as u32, height as u32)),
            turn: Turn::ALL
                .into_iter()
                .find(|&turn| Steps::of(Some(turn)) == both_turns),
            keep: Some(rect(&x.kept, &y.kept)),
            pad: Some((slot, [x.corner, y.corner], self.pad_color())),
            ..self.colors_from(source)
        }
    }

    fn all_padding(&self, slot: Size) -> Job {
        Job {
            keep: Some(Rect::new(0, 0, 0, 0)),
            pad: Some((slot, [0, 0], self.pad_color())),
            ..self.colors_from(&self.sources[0])
        }
    }

    /// A slot's tags are the usual ones for its own format and size, whatever the source's.
    pub(super) fn colors_from(&self, source: &Job) -> Job {
        let slot = &self.slot;
        let has_chroma = Storage::of(self.slot.output).has('u');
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
            in_space: source.in_space,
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

    fn scaled_size(&self, region: [f64; 2], slot: Size) -> [f64; 2] {
        let target = match self.fit {
            Fit::ResizeAndCenterCrop(side) => [side; 2],
            _ => [slot.width, slot.height],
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
