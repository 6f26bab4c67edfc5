//! A picture to put on a canvas, and where it lands.

use crate::describe::upright_picture;
use crate::plan::BlendGeometry;
use crate::{AlphaMode, Error, FieldOrder, FrameDesc, FrameRef, Place, Rect, Region, Result, Size};

/// A picture for a [`Compositor`](crate::Compositor) to put on a canvas: by default all of it, at its own
/// size, in the top left corner. Its alpha is straight, unless it is [tagged](crate::ColorTags::alpha) as
/// premultiplied. A source that [has a turn](FrameDesc::with_turn) is set upright.
#[derive(Clone, Copy, Debug)]
pub struct Layer<'a> {
    source: FrameRef<'a>,
    crop: Option<Rect>,
    corner: [i32; 2],
    size: Option<Size>,
    opacity: f32,
}

impl<'a> Layer<'a> {
    /// A layer of a frame in host or device memory.
    pub fn new(source: impl Into<FrameRef<'a>>) -> Self {
        Self {
            source: source.into(),
            crop: None,
            corner: [0, 0],
            size: None,
            opacity: 1.0,
        }
    }

    /// Only this rectangle of the source's visible, upright picture.
    #[must_use]
    pub fn with_crop(self, crop: Rect) -> Self {
        Self {
            crop: Some(crop),
            ..self
        }
    }

    /// With its top left corner at this pixel of the canvas's visible picture. What lies outside is cut off.
    #[must_use]
    pub fn at(self, x: i32, y: i32) -> Self {
        Self {
            corner: [x, y],
            ..self
        }
    }

    /// Scaled to this size.
    #[must_use]
    pub fn with_size(self, size: Size) -> Self {
        Self {
            size: Some(size),
            ..self
        }
    }

    /// With its alpha multiplied by `opacity`, which is from 0 to 1.
    #[must_use]
    pub fn with_opacity(self, opacity: f32) -> Self {
        Self { opacity, ..self }
    }

    pub(super) fn source(&self) -> &FrameRef<'a> {
        &self.source
    }

    /// Checks the layer, and finds where it lands. `None` if nothing of it shows.
    pub(super) fn placed_on(&self, canvas: &FrameDesc) -> Result<Option<Placed<'a>>> {
        if !(0.0..=1.0).contains(&self.opacity) {
            return Err(Error::OutOfRange {
                name: "a layer's opacity",
                value: self.opacity.into(),
                allowed: "from 0 to 1",
            });
        }
        let desc = self.source.desc();
        let whole = upright_picture(desc.crop(), desc.turn());
        let crop = self.crop.unwrap_or(whole.size().into());
        crop.check_crop_of(whole.size())?;
        let size = self.size.unwrap_or(crop.size());
        Size::checked(size.width.into(), size.height.into())?;

        let visible = canvas.crop();
        let [columns, rows] = [0, 1].map(|d| {
            let start = i64::from(self.corner[d]);
            let end = start + i64::from(size.sides()[d]);
            start.max(0)..end.min(visible.size().sides()[d].into())
        });
        if columns.is_empty() || rows.is_empty() || self.opacity == 0.0 {
            return Ok(None);
        }
        let mut tags = desc.tags();
        if desc.format().has_alpha() {
            tags.alpha.get_or_insert(AlphaMode::Straight);
        }
        Ok(Some(Placed {
            source: self.source.with_tags(tags),
            picture: Rect::new(whole.x + crop.x, whole.y + crop.y, crop.width, crop.height),
            size,
            overhang: self.corner.map(|edge| edge.min(0)),
            covered: Rect::new(
                visible.x + columns.start as u32,
                visible.y + rows.start as u32,
                (columns.end - columns.start) as u32,
                (rows.end - rows.start) as u32,
            ),
            opacity: self.opacity,
        }))
    }
}

/// A checked layer, of which something shows.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    /// Any alpha is tagged.
    pub source: FrameRef<'a>,
    /// In the coordinates of a region's edges.
    picture: Rect,
    size: Size,
    /// From the corner of `covered` to that of the scaled picture.
    overhang: [i32; 2],
    /// The pixels of the stored canvas under it.
    pub covered: Rect,
    opacity: f32,
}

impl<'a> Placed<'a> {
    /// Whether it wholly replaces each sample that it touches.
    pub fn replaces_samples_of(&self, canvas: &FrameDesc) -> bool {
        let is_opaque = self.opacity == 1.0 && !self.source.desc().format().has_alpha();
        is_opaque && self.place_on(canvas).is_on_chroma_grid(canvas.format())
    }

    /// Whether all of an upright, progressive source shows.
    pub fn is_whole(&self) -> bool {
        let desc = self.source.desc();
        let is_plain = desc.turn().is_none() && desc.field_order() == FieldOrder::Progressive;
        is_plain && self.picture == desc.crop() && self.size == self.covered.size()
    }

    /// Whether it must be scaled or turned before it can be blended.
    pub fn needs_copy(&self) -> bool {
        self.size != self.picture.size() || self.source.desc().turn().is_some()
    }

    /// Its picture, where its source has this index.
    pub fn region(&self, source: usize) -> Region {
        let Rect {
            x,
            y,
            width,
            height,
        } = self.picture;
        Region::new(
            source,
            [x, y, x + width, y + height].map(|edge| edge as f32),
        )
    }

    pub fn place_on(&self, canvas: &FrameDesc) -> Place {
        let place = Place::new(canvas.size()).with_rect(self.covered);
        place.with_picture(self.size, self.overhang)
    }

    /// Its place in a copy that has just the pixels that show.
    pub fn place_in_copy(&self) -> Place {
        Place::new(self.covered.size()).with_picture(self.size, self.overhang)
    }

    /// The same layer, from such a copy.
    pub fn with_copy<'b>(&self, copy: FrameRef<'b>) -> Placed<'b> {
        Placed {
            source: copy,
            picture: self.covered.size().into(),
            size: self.covered.size(),
            overhang: [0, 0],
            covered: self.covered,
            opacity: self.opacity,
        }
    }

    /// For a layer that needs no copy.
    pub fn geometry(&self, canvas: &FrameDesc) -> BlendGeometry {
        let to_layer = |d: usize| {
            self.picture.corner()[d] as i32 - self.overhang[d] - self.covered.corner()[d] as i32
        };
        BlendGeometry {
            covered: self.covered,
            visible: canvas.crop(),
            picture: self.picture,
            to_layer: [to_layer(0), to_layer(1)],
            opacity: self.opacity,
        }
    }
}
