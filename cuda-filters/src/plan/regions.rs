//! Plans regions: one pass for each kind of source, and a geometry for each region.
//! `kernels/common/device_list.cuh` repeats the geometry for lists in device memory. Both count in whole
//! numbers, so they agree exactly.
//!
//! The GPU makes a small region in 0.3 µs, and the host must keep up. The code that runs for each
//! region is therefore inlined, and avoids `array::map`, which the compiler leaves as a call.
//!
//! A turned region is worked out as an unturned one: along the axes of the upright source, into a
//! slot that is transposed if the region is. Its spans are then moved to the stored frame.

use super::mapping::AxisMap;
use super::notes::Meaning;
use super::{Geometry, Mapping, Pass, SUBPIXELS, Span, fold};
use crate::describe::{Fill, MAX_SCALED, Orientation, upright_picture};
use crate::{
    ColorTags, Convert, Error, Family, Fit, Fitting, Flip, FrameDesc, Interpolation,
    MAX_REGION_EDGE, MAX_SIDE, Op, PixelFormat, Place, Rect, Region, Result, Size, Slots, Turn,
};

/// A source's format and the tags that affect its pixels. Sources of one kind share a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SourceKind {
    format: PixelFormat,
    tags: ColorTags,
}

impl SourceKind {
    #[inline]
    pub fn of(source: &FrameDesc, slots: &Slots) -> Self {
        Self::at_size(source, slots, source.size())
    }

    /// The kinds of small and of large sources with these tags. They differ if the size picks the
    /// matrix.
    pub fn at_any_size(source: &FrameDesc, slots: &Slots) -> [Self; 2] {
        [1, MAX_SIDE].map(|side| Self::at_size(source, slots, Size::new(side, side)))
    }

    #[inline]
    fn at_size(source: &FrameDesc, slots: &Slots, size: Size) -> Self {
        let format = source.format();
        let family = format.family();
        let tags = source.tags();
        // Tags that change no pixel are left out, so that more sources share a launch.
        let counted = if slots.convert.tags_for(&tags).names_color_space() {
            tags
        } else {
            ColorTags {
                alpha: tags.alpha,
                ..ColorTags::default()
            }
        };
        Self {
            format,
            tags: Meaning::of(&tags, family, size).written_into(counted, family),
        }
    }
}

/// Where a source's picture lies in its stored frame, and the turn that sets it upright.
#[derive(Clone, Copy)]
pub(crate) struct SourcePicture {
    pub crop: Rect,
    pub turn: Option<Turn>,
}

impl SourcePicture {
    #[inline]
    pub fn of(source: &FrameDesc) -> Self {
        Self {
            crop: source.crop(),
            turn: source.turn(),
        }
    }

    /// Whether the stored frame's x becomes the slot's y, once both turns are done.
    #[inline]
    pub fn swaps_for(self, region: &Region) -> bool {
        Orientation::of(self.turn).swap != Orientation::of(region.turn).swap
    }

    /// Spans along the upright picture's x and y, as spans along the stored frame's.
    fn stored_spans(self, upright: [Span; 2], interpolation: Interpolation) -> [Span; 2] {
        let Some(turn) = self.turn.map(Turn::orientation) else {
            return upright;
        };
        // Nearest takes the later sample when a centre lies on the edge between two. Along a mirrored
        // axis, the upright picture's later sample is the stored frame's earlier one.
        let tie_shift = i64::from(interpolation == Interpolation::Nearest);
        let stored = |d: usize| {
            let upright_axis = d ^ usize::from(turn.swap);
            let span = upright[upright_axis];
            let first = self.crop.corner()[d];
            if !turn.flip[upright_axis] {
                return Span {
                    origin: first + span.origin,
                    ..span
                };
            }
            Span {
                origin: first + self.crop.size().sides()[d] - span.origin - span.length,
                shifts: [-span.shifts[1] - tie_shift, -span.shifts[0] - tie_shift],
                flip: !span.flip,
                ..span
            }
        };
        [stored(0), stored(1)]
    }
}

/// A region that is scaled and placed along one axis.
#[derive(Clone, Copy)]
struct Scaled {
    /// In [`SUBPIXELS`].
    edges: [i64; 2],
    flip: bool,
    /// The samples that it is scaled to.
    length: u32,
    /// Where the first of them lies in the slot. It is negative for a centre crop.
    corner: i64,
}

impl Slots {
    /// The frame that one slot holds, with every tag that applies to its format filled in.
    /// It is an error if a size or another value of the slots is out of range.
    pub fn desc(&self) -> Result<FrameDesc> {
        let any_source = FrameDesc::new(self.format, 1, 1)?;
        let slot = self.pass(SourceKind::of(&any_source, self))?.output;
        // A slot keeps its own source's primaries and transfer unless the conversion names them.
        // The batch as a whole can be tagged only with those that are named.
        Ok(slot.with_tags(ColorTags {
            primaries: self.convert.primaries,
            transfer: self.convert.transfer,
            ..slot.tags()
        }))
    }

    /// The map from a slot to the source of the region that fills it, in the coordinates of the
    /// region's edges. It is an error if a filter would refuse the region.
    pub fn mapping(&self, region: &Region) -> Result<Mapping> {
        self.mapping_in(region, [0, 0])
    }

    /// As [`Self::mapping`], from the frame in which the region fills `place`.
    pub fn mapping_at(&self, region: &Region, place: &Place) -> Result<Mapping> {
        place.check_picture()?;
        self.for_place(place)
            .mapping_in(region, place.rect.corner())
    }

    fn mapping_in(&self, region: &Region, corner: [u32; 2]) -> Result<Mapping> {
        self.check_sizes()?;
        let swap = Orientation::of(region.turn).swap;
        let (slots, unturned) = self.before_turn(region);
        let scaled = slots.scaled(0, &unturned)?;
        let axis_map = |d: usize| {
            let axis = scaled[d];
            let offset = i64::from(corner[d ^ usize::from(swap)]);
            AxisMap::new(axis.edges, axis.flip, axis.length, axis.corner + offset)
        };
        Ok(Mapping::from_axes([0, 1].map(axis_map), swap))
    }

    /// These slots as one place has them, for a geometry. The pass must come from the original
    /// slots, whose size picks the default matrix.
    pub(crate) fn for_place(&self, place: &Place) -> Self {
        Self {
            size: place.rect.size(),
            picture: place.picture,
            ..*self
        }
    }

    /// These slots with their x and y swapped, for a geometry.
    pub(crate) fn transposed(&self) -> Self {
        let swapped = |size: Size| Size::new(size.height, size.width);
        Self {
            size: swapped(self.size),
            picture: self.picture.map(|(size, [x, y])| (swapped(size), [y, x])),
            ..*self
        }
    }

    /// The slots and the unturned region that give `region`'s picture, or its transpose.
    fn before_turn(&self, region: &Region) -> (Self, Region) {
        let turn = Orientation::of(region.turn);
        let mirrors = |d: usize| {
            let in_slot = d ^ usize::from(turn.swap);
            turn.flip[in_slot] != region.flip.axes()[in_slot]
        };
        let flip = match [mirrors(0), mirrors(1)] {
            [false, false] => Flip::None,
            [true, false] => Flip::Horizontal,
            [false, true] => Flip::Vertical,
            [true, true] => Flip::Both,
        };
        let slots = if turn.swap { self.transposed() } else { *self };
        (slots, region.with_turn(None).with_flip(flip))
    }

    /// Refuses a list with a region that has no source among `sources`, or no valid rectangle.
    pub(crate) fn check(regions: &[Region], sources: usize) -> Result<()> {
        regions.iter().enumerate().try_for_each(|(index, region)| {
            if region.source >= sources {
                return Err(Error::RegionSource {
                    index,
                    frame: region.source,
                    frames: sources,
                });
            }
            edges_of(index, region).map(drop)
        })
    }

    /// The pass that makes slots from one kind of source. Each region replaces its geometry's spans.
    pub(crate) fn pass(&self, kind: SourceKind) -> Result<Pass> {
        self.check_sizes()?;
        self.check_pad_samples()?;
        // The source is a stand-in. Its size only has to differ from the slots', to make the pass scale.
        let side = if self.size == Size::new(1, 1) { 2 } else { 1 };
        let source = FrameDesc::new(kind.format, side, side)?.with_tags(kind.tags);
        let mut ops = vec![
            Op::Scale(self.size.into(), self.resampler),
            Op::Convert(self.conversion()),
        ];
        ops.extend(self.standardize.map(Op::Standardize));
        let mut merged = fold::merge(&source, &ops)?.swap_remove(0);
        merged.fill = self.fill;
        let mut pass = Pass::new(&source, &merged, self.size, merged.usual_space(&source))?;
        // A region is resampled even if it has the slots' size.
        pass.geometries[0].keeps_chroma = false;
        // Any region may leave padding, so the pass must count as padded.
        pass.geometries[0].spans[0].shown = 0;
        Ok(pass)
    }

    /// The geometry of the region at `index` of its list. Its pass is that of the source's kind.
    #[inline]
    pub(crate) fn geometry(
        &self,
        pass: &Pass,
        index: usize,
        region: &Region,
        source: SourcePicture,
    ) -> Result<Geometry> {
        if source.turn.is_some() || region.turn.is_some() {
            return self.turned_geometry(pass, index, region, source);
        }
        Ok(Geometry {
            spans: self.spans(index, region, source.crop)?,
            ..pass.geometries[0]
        })
    }

    fn turned_geometry(
        &self,
        pass: &Pass,
        index: usize,
        region: &Region,
        source: SourcePicture,
    ) -> Result<Geometry> {
        let (slots, unturned) = self.before_turn(region);
        let picture = upright_picture(source.crop, source.turn);
        let upright = slots.spans(index, &unturned, picture)?;
        Ok(Geometry {
            spans: source.stored_spans(upright, self.resampler.interpolation),
            swap: source.swaps_for(region),
            ..pass.geometries[0]
        })
    }

    /// The spans of a region with no turn, in a source that shows `picture`.
    #[inline(always)]
    fn spans(&self, index: usize, region: &Region, picture: Rect) -> Result<[Span; 2]> {
        let scaled = self.scaled(index, region)?;
        let corner = picture.corner();
        let sides = picture.size().sides();
        let span =
            |d: usize| scaled[d].span([corner[d], corner[d] + sides[d]], self.size.sides()[d]);
        Ok([span(0), span(1)])
    }

    /// How a region's proportions are treated, and the size that it is fitted to.
    #[inline]
    pub(crate) fn fitting(&self) -> (Fitting, Size) {
        match self.fit {
            Fit::Stretch => (Fitting::Stretch, self.size),
            Fit::Letterbox | Fit::LetterboxTopLeft => (Fitting::Fit, self.size),
            Fit::CenterCrop => (Fitting::Fill, self.size),
            Fit::ResizeAndCenterCrop(side) => (Fitting::Fill, Size::new(side, side)),
        }
    }

    fn check_sizes(&self) -> Result<()> {
        let sizes = [self.size, self.fitting().1];
        sizes
            .iter()
            .try_for_each(|size| Size::checked(size.width.into(), size.height.into()).map(drop))
    }

    fn check_pad_samples(&self) -> Result<()> {
        let Fill::Samples(samples) = self.fill else {
            return Ok(());
        };
        let mut channels = self.format.channels().zip(samples);
        let fit = channels.all(|(channel, sample)| u32::from(sample) <= channel.largest_value());
        if self.format.is_float() || !fit {
            return Err(Error::PadSamples {
                samples,
                format: self.format,
            });
        }
        Ok(())
    }

    /// Refuses an output `frame` whose readers would take the slots' samples for other colours. They
    /// go by its tags, and for a matrix that nobody has named, by its size.
    pub(crate) fn check_tags_of(&self, frame: &FrameDesc) -> Result<()> {
        let family = self.format.family();
        let named = self.convert.tags();
        let written = Meaning::of(&named, family, self.size);
        let read = Meaning::of(&frame.tags().or(named), family, frame.size());
        let is_subsampled = self.format.subsampling() != [1, 1];
        if read.range != written.range {
            Err(Error::PlacesTags("range"))
        } else if family == Family::Yuv && read.matrix != written.matrix {
            Err(Error::PlacesTags("matrix"))
        } else if is_subsampled && read.siting != written.siting {
            Err(Error::PlacesTags("chroma siting"))
        } else {
            Ok(())
        }
    }

    /// The conversion with every tag named, so that all the slots of a batch have the same.
    fn conversion(&self) -> Convert {
        let family = self.format.family();
        let usual = Meaning::of(&self.convert.tags(), family, self.size);
        let is_yuv = family == Family::Yuv;
        Convert {
            format: Some(self.format),
            range: Some(usual.range),
            matrix: is_yuv.then_some(usual.matrix).or(self.convert.matrix),
            siting: is_yuv.then_some(usual.siting),
            ..self.convert
        }
    }

    #[inline]
    fn scaled(&self, index: usize, region: &Region) -> Result<[Scaled; 2]> {
        let edges = edges_of(index, region)?;
        let extent = |d: usize| (edges[d][1] - edges[d][0]) as u128;
        let lengths = match self.picture {
            Some((size, _)) => size.sides(),
            None => self.scaled_size([extent(0), extent(1)]),
        };
        let along = |d: usize| Scaled {
            edges: edges[d],
            flip: region.flip.axes()[d],
            length: lengths[d],
            corner: match self.picture {
                Some((_, corner)) => corner[d].into(),
                None => self.corner(lengths[d], self.size.sides()[d]),
            },
        };
        Ok([along(0), along(1)])
    }

    #[inline]
    fn scaled_size(&self, region: [u128; 2]) -> [u32; 2] {
        let (fitting, target) = self.fitting();
        let mut size = target.sides();
        if fitting != Fitting::Stretch {
            // One side gets the target's length, and the other follows from the proportions.
            let is_wider = region[0] * u128::from(size[1]) >= region[1] * u128::from(size[0]);
            let follower = usize::from(is_wider == (fitting == Fitting::Fit));
            let leader = 1 - follower;
            let length = self
                .rounding
                .side(u128::from(size[leader]) * region[follower], region[leader]);
            size[follower] = length.min(MAX_SCALED.into()) as u32;
        }
        size
    }

    /// Where a side that is scaled to `length` starts on a slot's side of `canvas`.
    #[inline]
    fn corner(&self, length: u32, canvas: u32) -> i64 {
        match canvas.checked_sub(length) {
            Some(_) if self.fit == Fit::LetterboxTopLeft => 0,
            Some(room) => (room / 2).into(),
            None => -i64::from(self.rounding.offset(length - canvas)),
        }
    }
}

/// A region's two edges along x and along y, to the nearest of [`SUBPIXELS`].
#[inline]
fn edges_of(index: usize, region: &Region) -> Result<[[i64; 2]; 2]> {
    let is_near = region
        .edges
        .iter()
        .all(|edge| edge.abs() <= MAX_REGION_EDGE as f32);
    let edge = |i: usize| (region.edges[i] * SUBPIXELS as f32).round_ties_even() as i64;
    let (left, top, right, bottom) = (edge(0), edge(1), edge(2), edge(3));
    if !(is_near && left < right && top < bottom) {
        return Err(Error::RegionEdges {
            index,
            region: *region,
        });
    }
    Ok([[left, right], [top, bottom]])
}

impl Scaled {
    /// The span, for a source whose picture lies between `picture`, and a slot's side of `canvas`.
    #[inline]
    fn span(self, picture: [u32; 2], canvas: u32) -> Span {
        let [start, end] = self.edges;
        let length = i64::from(self.length);
        // The scaled samples that have their centres in the picture, and lie in the slot.
        let low = self.centres_before(picture[0]);
        let high = self.centres_before(picture[1]);
        let [low, high] = if self.flip {
            [length - high, length - low]
        } else {
            [low, high]
        };
        let in_slot = |sample: i64| (sample + self.corner).clamp(0, canvas.into());
        let (first, last) = (in_slot(low), in_slot(high));
        if first == last {
            return Span {
                shown: 0,
                canvas,
                ..Span::copying(picture[0], 1)
            };
        }
        let in_picture = |edge: i64| edge.clamp(picture[0].into(), picture[1].into());
        let window = [
            in_picture(start.div_euclid(SUBPIXELS)),
            in_picture((end + SUBPIXELS - 1).div_euclid(SUBPIXELS)),
        ];
        Span {
            origin: window[0] as u32,
            length: (window[1] - window[0]) as u32,
            shifts: [start - window[0] * SUBPIXELS, end - window[1] * SUBPIXELS],
            scaled: self.length,
            flip: self.flip,
            skip: (first - self.corner) as u32,
            shown: (last - first) as u32,
            offset: first as u32,
            canvas,
        }
    }

    /// How many scaled samples have their centres before this pixel edge of the source.
    #[inline]
    fn centres_before(self, edge: u32) -> i64 {
        let [start, end] = self.edges;
        let distance = (i64::from(edge) * SUBPIXELS).clamp(start, end) - start;
        let whole = end - start;
        match distance {
            0 => 0,
            _ if distance == whole => self.length.into(),
            _ => (2 * i64::from(self.length) * distance + whole - 1) / (2 * whole),
        }
    }
}
