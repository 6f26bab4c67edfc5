//! Decodes an image item. It is one coded image, a grid of them, or another image transformed.

use std::sync::{Mutex, PoisonError};

use cuda_filters::{FrameDesc, HostFrame, Size};
use rayon::prelude::*;

use super::items::{Id, Items};
use super::properties::Properties;
use crate::error::{Result, damaged, ensure, unsupported};
use crate::pictures::boxes::Fields;
use crate::pictures::{ffmpeg, pixels};

/// So many images may each be derived from the next. It ends a loop of them too.
const MOST_DERIVATIONS: usize = 8;

pub struct Image<'a> {
    /// The coded images, row by row.
    tiles: Vec<Id>,
    columns: usize,
    /// With those of the images that it is derived from.
    pub properties: Properties<'a>,
    /// The item, and those that it is derived from.
    lineage: Vec<Id>,
}

impl<'a> Image<'a> {
    pub fn of(items: &Items<'a>, id: Id) -> Result<Self> {
        Self::derived(items, id, MOST_DERIVATIONS)
    }

    fn derived(items: &Items<'a>, id: Id, steps_left: usize) -> Result<Self> {
        ensure!(
            steps_left > 0,
            damaged!("it is damaged: an image is derived from itself")
        );
        let kind = items.kind(id)?;
        let inputs = items.targets(b"dimg", id);
        let mut image = match (&kind, inputs) {
            // The first input of a tone-mapped image is its base, and the second is a gain map.
            (b"tmap", &[base, ..]) => return Self::derived(items, base, steps_left - 1),
            (b"iden", &[input]) => {
                let mut image = Self::derived(items, input, steps_left - 1)?;
                image.inherit(items.properties(id)?);
                image
            }
            (b"grid", &[first, ..]) => {
                let (columns, size) = grid(&items.data(id)?, inputs.len())?;
                let mut image = Self::tiled(inputs, columns, coded(items, first)?);
                ensure!(
                    image.properties.transforms.is_empty(),
                    unsupported!("{TRANSFORMED_TILES}")
                );
                image.properties.size = Some(size);
                image.inherit(items.properties(id)?);
                image
            }
            _ => Self::tiled(&[id], 1, coded(items, id)?),
        };
        image.lineage.insert(0, id);
        Ok(image)
    }

    fn tiled(tiles: &[Id], columns: usize, properties: Properties<'a>) -> Self {
        Self {
            tiles: tiles.to_vec(),
            columns,
            properties,
            lineage: Vec::new(),
        }
    }

    /// Takes on the properties of an image that is derived from this one.
    fn inherit(&mut self, derived: Properties<'a>) {
        let own = &mut self.properties;
        own.code_points = derived.code_points.or(own.code_points);
        own.icc_profile = derived.icc_profile.or(own.icc_profile);
        own.sample_aspect = derived.sample_aspect.or(own.sample_aspect);
        own.brightest_nits = derived.brightest_nits.max(own.brightest_nits);
        own.transforms.extend(derived.transforms);
    }

    /// Its alpha, and whether its colours are multiplied by that. Each tile may have its own.
    pub fn alpha(&self, items: &Items<'a>) -> Result<Option<(Self, bool)>> {
        let is_premultiplied = |id| !items.targets(b"prem", id).is_empty();
        for &id in &self.lineage {
            if let Some(alpha) = items.alpha_of(id)? {
                let mut alpha = Self::of(items, alpha)?;
                let owner = Self::of(items, id)?.properties.transforms;
                let transforms = &mut alpha.properties.transforms;
                // Older encoders give the transforms only to the colours.
                let done = if transforms.is_empty() {
                    0
                } else {
                    owner.len()
                };
                transforms.extend(self.properties.transforms.iter().skip(done));
                return Ok(Some((alpha, is_premultiplied(id))));
            }
        }
        let tiles = self
            .tiles
            .iter()
            .filter_map(|&tile| items.alpha_of(tile).transpose());
        let tiles = tiles.collect::<Result<Vec<_>>>()?;
        let Some(&first) = tiles.first() else {
            return Ok(None);
        };
        ensure!(
            tiles.len() == self.tiles.len(),
            unsupported!("a grid with alpha in only some tiles is not supported")
        );
        let properties = Properties {
            size: self.properties.size,
            transforms: self.properties.transforms.clone(),
            ..coded(items, first)?
        };
        let alpha = Self::tiled(&tiles, self.columns, properties);
        Ok(Some((alpha, is_premultiplied(self.tiles[0]))))
    }

    /// All its tiles in one frame, as they are coded. The frame may be larger than the image.
    pub fn decode(&self, items: &Items<'a>) -> Result<HostFrame> {
        let decode = |id| {
            let properties = coded(items, id)?;
            ensure!(
                self.tiles.len() == 1 || properties.transforms.is_empty(),
                unsupported!("{TRANSFORMED_TILES}")
            );
            let Some(coding) = properties.coding else {
                return Err(damaged!(
                    "it is damaged: an image has no decoder configuration"
                ));
            };
            ffmpeg::decode(coding.codec, coding.packet(&items.data(id)?, true)?)
        };
        let first = decode(self.tiles[0])?;
        if self.tiles.len() == 1 {
            return Ok(first);
        }
        let whole = Mutex::new(HostFrame::new(&self.whole_desc(first.desc())?)?);
        let place = |index: usize, tile: &HostFrame| -> Result<()> {
            let [one, other] = [tile, &first].map(HostFrame::desc);
            ensure!(
                (one.format(), one.size()) == (other.format(), other.size()),
                damaged!("it is damaged: its tiles differ in size or format")
            );
            let mut whole = crate::lock(&whole);
            paste(
                tile,
                [index % self.columns, index / self.columns],
                &mut whole,
            );
            Ok(())
        };
        place(0, &first)?;
        let others = self.tiles.par_iter().enumerate().skip(1);
        others.try_for_each(|(index, &id)| place(index, &decode(id)?))?;
        Ok(whole.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// The description of the grid of these tiles.
    fn whole_desc(&self, tile: &FrameDesc) -> Result<FrameDesc> {
        let format = tile.format();
        let Size { width, height } = tile.size();
        let columns = self.columns as u32;
        let rows = (self.tiles.len() / self.columns) as u32;
        let [across, down] = format.subsampling();
        ensure!(
            (columns == 1 || width % across == 0) && (rows == 1 || height % down == 0),
            unsupported!("a grid of {width}x{height} tiles in {format} is not supported")
        );
        let shown = self.properties.size.unwrap_or(tile.size());
        ensure!(
            width * (columns - 1) < shown.width && height * (rows - 1) < shown.height,
            damaged!("it is damaged: it has more tiles than its size needs")
        );
        Ok(pixels::desc(format, width * columns, height * rows)?.with_tags(tile.tags()))
    }
}

const TRANSFORMED_TILES: &str = "a grid of tiles that are each cropped or turned is not supported";

/// The properties of an item that must be a coded image.
fn coded<'a>(items: &Items<'a>, id: Id) -> Result<Properties<'a>> {
    match &items.kind(id)? {
        b"av01" | b"hvc1" => items.properties(id),
        b"iovl" => Err(unsupported!(
            "an overlay of several images is not supported"
        )),
        kind => Err(unsupported!(
            "an image of type '{}' is not supported, only HEVC and AV1",
            kind.escape_ascii()
        )),
    }
}

/// The columns and the size of a grid that has so many tiles.
fn grid(data: &[u8], tiles: usize) -> Result<(usize, Size)> {
    let mut fields = Fields(data).after(1)?;
    let side_bytes = if fields.small(1)? & 1 == 0 { 2 } else { 4 };
    let rows = fields.small(1)? as usize + 1;
    let columns = fields.small(1)? as usize + 1;
    ensure!(
        rows * columns == tiles,
        damaged!("it is damaged: its {columns}x{rows} grid has {tiles} tiles")
    );
    let size = Size::checked(fields.number(side_bytes)?, fields.number(side_bytes)?)?;
    Ok((columns, size))
}

/// Copies a tile to its column and row of a grid in the same format.
fn paste(tile: &HostFrame, [column, row]: [usize; 2], whole: &mut HostFrame) {
    let tile = tile.view();
    let mut whole = whole.view_mut();
    for ((size, from), to) in tile
        .desc()
        .planes()
        .zip(tile.planes())
        .zip(whole.planes_mut())
    {
        let lines = to.bytes.chunks_mut(to.pitch_bytes).skip(row * size.rows);
        for (line, from) in lines.zip(from.bytes.chunks(from.pitch_bytes)) {
            line[column * size.row_bytes..][..size.row_bytes].copy_from_slice(from);
        }
    }
}
