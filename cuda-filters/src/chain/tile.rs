//! `tile`, which puts successive frames side by side on sheets.

use super::ChainError;
use super::color::color;
use super::names::sides;
use super::options::{Options, Signature, number};
use crate::{Color, FieldOrder, FrameDesc, Result, Size};

pub(super) const OPTIONS: Signature = &[
    &["layout"],
    &["nb_frames"],
    &["margin"],
    &["padding"],
    &["color"],
    &["overlap"],
    &["init_padding"],
];

/// The most cells on a sheet.
const MOST_CELLS: u64 = 1 << 16;

/// FFmpeg's limit for the margin and the padding.
const WIDEST_GAP: u32 = 1024;

/// The options of `tile`. A sheet's cells are filled by rows, each with one frame.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tile {
    /// The columns and the rows.
    pub layout: Size,
    /// How many cells of a sheet are filled.
    pub cells: u32,
    /// The pixels round the cells.
    pub margin: u32,
    /// The pixels between two cells.
    pub padding: u32,
    /// The colour of the margin, the padding and the empty cells.
    pub color: Color,
    /// How many of a sheet's last cells the next sheet starts with.
    pub overlap: u32,
    /// How many empty cells the first sheet starts with.
    pub init_padding: u32,
}

impl Tile {
    pub(super) fn parse(options: &Options) -> Result<Self, ChainError> {
        let layout = options.parsed("layout", layout)?.unwrap_or(Size::new(6, 5));
        let up_to = |option, most| {
            let given = options.parsed(option, |text| whole_number(text, most));
            given.map(Option::unwrap_or_default)
        };
        let all_cells = layout.width * layout.height;
        let cells = match up_to("nb_frames", all_cells)? {
            0 => all_cells,
            cells => cells,
        };
        Ok(Self {
            layout,
            cells,
            margin: up_to("margin", WIDEST_GAP)?,
            padding: up_to("padding", WIDEST_GAP)?,
            color: options.parsed("color", color)?.unwrap_or(Color::BLACK),
            overlap: up_to("overlap", cells - 1)?,
            init_padding: up_to("init_padding", cells - 1)?,
        })
    }

    /// How many frames each sheet after the first takes.
    pub fn frames_per_sheet(&self) -> u32 {
        self.cells - self.overlap
    }

    /// The sheet for cells like `cell`.
    pub fn sheet(&self, cell: &FrameDesc) -> Result<FrameDesc> {
        let length = |count: u32, side: u32| {
            let filled = u64::from(count) * u64::from(side + self.padding);
            filled - u64::from(self.padding) + u64::from(2 * self.margin)
        };
        let width = length(self.layout.width, cell.size().width);
        let height = length(self.layout.height, cell.size().height);
        let sheet = cell.reshaped(cell.format(), Size::checked(width, height)?)?;
        Ok(sheet.with_field_order(FieldOrder::Progressive))
    }

    /// The top left corner of a cell, on a sheet that is within the limits.
    pub(crate) fn corner(&self, index: u32, cell: Size) -> [i32; 2] {
        let start = |place: u32, side: u32| (self.margin + place * (side + self.padding)) as i32;
        let columns = self.layout.width;
        [
            start(index % columns, cell.width),
            start(index / columns, cell.height),
        ]
    }
}

fn layout(text: &str) -> Result<Size, String> {
    let advice = || format!("write COLUMNSxROWS, such as 10x10, for at most {MOST_CELLS} cells");
    let [columns, rows] = sides(text).map_err(|_| advice())?;
    if !(1..=MOST_CELLS).contains(&columns.saturating_mul(rows)) {
        return Err(advice());
    }
    Ok(Size::new(columns as u32, rows as u32))
}

fn whole_number(text: &str, most: u32) -> Result<u32, String> {
    let value = number(text)?;
    let whole = value as u32;
    if f64::from(whole) != value || whole > most {
        return Err(format!("write a whole number from 0 to {most}"));
    }
    Ok(whole)
}
