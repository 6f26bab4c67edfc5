//! The sheet that `tile` is filling. It keeps the cells, and draws them all at once when it is full.

use std::sync::Arc;

use cuda_core::Stream;

use super::scratch::{Scratch, ScratchPool, Still};
use super::stages::convert_into;
use crate::chain::Tile;
use crate::{
    Backend, Color, Compositor, Convert, Converter, FrameDesc, HostFrame, Layer, Op, PixelFormat,
    Resampler, Result, Sizing,
};

/// What all the sheets of an output have in common.
#[derive(Debug)]
pub(super) struct Sheets {
    tile: Tile,
    pub desc: FrameDesc,
    blank: Still,
    copier: Converter,
    canvases: ScratchPool,
}

/// The cells of the next sheet, in order. `None` is an empty one.
pub(super) type Cells = Vec<Option<Scratch>>;

impl Sheets {
    pub fn new(tile: Tile, cell: &FrameDesc) -> Result<Self> {
        let desc = tile.sheet(cell)?;
        Ok(Self {
            tile,
            desc,
            blank: Still::new(Arc::new(filled(&desc, tile.color)?)),
            copier: Converter::new(&[], Backend::InPlace),
            canvases: ScratchPool::default(),
        })
    }

    /// The cells that the first sheet starts with.
    pub fn first_cells(&self) -> Cells {
        (0..self.tile.init_padding).map(|_| None).collect()
    }

    /// Draws the sheet, and leaves only the cells that the next one starts with.
    pub fn draw(
        &self,
        cells: &mut Cells,
        compositor: &Compositor,
        stream: Option<&Stream>,
    ) -> Result<Scratch> {
        let mut sheet = self.canvases.take(&self.desc, stream)?;
        self.blank.read(stream, |blank| {
            convert_into(&self.copier, blank, sheet.view_mut(stream)?)
        })?;
        let mut layers = Vec::new();
        for (index, cell) in (0..self.tile.cells).zip(&*cells) {
            if let Some(cell) = cell {
                let cell = cell.view(stream)?;
                let [x, y] = self.tile.corner(index, cell.desc().size());
                layers.push(Layer::new(cell).at(x, y));
            }
        }
        compositor.run(sheet.view_mut(stream)?, &layers)?;
        drop(layers);
        cells.drain(..cells.len().saturating_sub(self.tile.overlap as usize));
        Ok(sheet)
    }
}

/// A frame of one colour. On HDR, white is 203 nits.
fn filled(desc: &FrameDesc, Color(color): Color) -> Result<HostFrame> {
    let swatch = HostFrame::from_packed(&FrameDesc::new(PixelFormat::RGBA, 1, 1)?, color.into())?;
    let tags = desc.tags();
    let to_hdr = Convert {
        transfer: tags.transfer,
        primaries: tags.primaries,
        ..Convert::default()
    };
    let sizing = Sizing::exact(desc.size().width, desc.size().height);
    let mut ops = vec![Op::Scale(sizing, Resampler::NEAREST)];
    ops.extend(tags.is_hdr().then_some(Op::Convert(to_hdr)));
    ops.push(Op::convert_to(desc));
    let made = Converter::new(&ops, Backend::Cpu).convert(swatch.view())?;
    HostFrame::from_packed(desc, made.into_bytes())
}
