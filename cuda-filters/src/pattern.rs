//! The test card.

use std::f64::consts::PI;
use std::ops::Range;

use rayon::prelude::*;

use crate::{
    Backend, Convert, Converter, FrameDesc, HostFrame, Matrix, Op, PixelFormat, Result, Size,
};

/// The card is drawn in RGB and converted in bands. All of it in RGB could be past the limit of a frame.
const BAND_ROWS: u32 = 512;

/// The rows above and below a band that filtering its chroma may reach.
const MARGIN_ROWS: u32 = 16;

/// White, yellow, cyan, green, magenta, red and blue at 75%, and black.
const BARS: [[u8; 3]; 8] = [
    [191, 191, 191],
    [191, 191, 0],
    [0, 191, 191],
    [0, 191, 0],
    [191, 0, 191],
    [191, 0, 0],
    [0, 0, 191],
    [0, 0, 0],
];

impl HostFrame {
    /// A test card: colour bars in the top quarter, and a zone plate below them. Blocks.
    ///
    /// The plate's rings narrow until, at the ends of its longer axis, they are as fine as the
    /// frame can hold. A scaler that aliases shows rings round other centres.
    ///
    /// ```
    /// use cuda_filters::{FrameDesc, HostFrame, PixelFormat};
    ///
    /// let card = HostFrame::test_card(&FrameDesc::new(PixelFormat::RGB24, 8, 8)?)?;
    /// assert_eq!(card.as_bytes()[3..6], [191, 191, 0]);
    /// # Ok::<(), cuda_filters::Error>(())
    /// ```
    pub fn test_card(desc: &FrameDesc) -> Result<Self> {
        let size = desc.size();
        let convert = Convert {
            range: desc.tags().range,
            // Left to a plan, the matrix would go by the size of a band.
            matrix: desc
                .tags()
                .matrix
                .or(Some(Matrix::usual(desc.format().family(), size))),
            siting: desc.tags().siting,
            ..Convert::to(desc.format())
        };
        let converter = Converter::new(&[Op::Convert(convert)], Backend::Cpu);
        let mut card = Self::new(desc)?;
        for top in (0..size.height).step_by(BAND_ROWS as usize) {
            let first = top.saturating_sub(MARGIN_ROWS);
            let end = size.height.min(top + BAND_ROWS + MARGIN_ROWS);
            let drawn = draw(first..end, size)?;
            let band = converter.convert(drawn.view())?;
            paste(&band, first, top, &mut card);
        }
        Ok(card)
    }
}

/// Some rows of a card of this `size`, in RGB.
fn draw(rows: Range<u32>, size: Size) -> Result<HostFrame> {
    let desc = FrameDesc::new(PixelFormat::RGB24, size.width, rows.end - rows.start)?;
    let mut drawn = HostFrame::new(&desc)?;
    let lines = drawn.as_bytes_mut().par_chunks_mut(3 * size.width as usize);
    lines.zip(rows).for_each(|(line, y)| {
        for (x, pixel) in (0..).zip(line.chunks_mut(3)) {
            pixel.copy_from_slice(&color_at(x, y, size));
        }
    });
    Ok(drawn)
}

/// Copies `band`, which starts at the card's row `first`, onto the card from its row `top` down.
fn paste(band: &HostFrame, first: u32, top: u32, card: &mut HostFrame) {
    let format = card.desc().format();
    let band = band.view();
    let mut card = card.view_mut();
    for (index, (from, to)) in band.planes().zip(card.planes_mut()).enumerate() {
        let (_, [_, down]) = format.plane_group(index);
        let offset = |row: u32| (row / down) as usize * from.pitch_bytes;
        let rows = &from.bytes[offset(top - first)..];
        to.bytes[offset(top)..][..rows.len()].copy_from_slice(rows);
    }
}

fn color_at(x: u32, y: u32, Size { width, height }: Size) -> [u8; 3] {
    let bar_rows = height / 4;
    if y < bar_rows {
        return BARS[x as usize * BARS.len() / width as usize];
    }
    let plate_rows = height - bar_rows;
    let from_centre = |index, length| f64::from(index) + 0.5 - f64::from(length) / 2.0;
    let (across, down) = (from_centre(x, width), from_centre(y - bar_rows, plate_rows));
    // The phase's slope is 2πr / length, which is π, the Nyquist limit, at r = length / 2.
    let phase = PI * (across * across + down * down) / f64::from(width.max(plate_rows));
    [(127.5 + 127.5 * phase.cos()).round() as u8; 3]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bars_have_the_usual_codes_and_the_rings_a_white_centre() {
        let desc = FrameDesc::new(PixelFormat::YUV420P, 1280, 720).unwrap();
        let card = HostFrame::test_card(&desc).unwrap();
        let luma = |x: usize, y: usize| card.as_bytes()[y * 1280 + x];
        let bars = Vec::from_iter((0..8).map(|bar| luma(160 * bar + 80, 90)));
        assert_eq!(bars, [180, 168, 145, 133, 63, 51, 28, 16]);
        // The first dark ring has a radius of √1280.
        assert_eq!([luma(640, 450), luma(640 + 35, 450)], [235, 16]);
    }

    #[test]
    fn every_format_has_a_card_of_any_size() {
        for &format in PixelFormat::ALL {
            for (width, height) in [(1, 1), (7, 3), (2, 9)] {
                let desc = FrameDesc::new(format, width, height).unwrap();
                assert_eq!(HostFrame::test_card(&desc).unwrap().desc(), &desc);
            }
        }
    }
}
