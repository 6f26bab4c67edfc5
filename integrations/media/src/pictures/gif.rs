//! Finds where a GIF ends, and decodes its frames.

use std::io::Cursor;

use cuda_filters::{PixelFormat, Ratio, Size};
use gif::{ColorOutput, DecodeOptions, DisposalMethod};

use super::canvas::{Canvas, Disposal, Placement};
use super::picture::{Frames, Picture, delay};
use super::rest::Rest;
use super::{gather, pixels};
use crate::error::{Error, Result, damaged, ensure};

const HEADER_BYTES: usize = 13;
const EXTENSION: u8 = b'!';
const IMAGE: u8 = b',';
const TRAILER: u8 = b';';
const GRAPHIC_CONTROL: u8 = 0xf9;

#[derive(Default)]
pub struct GifFile {
    bytes: Vec<u8>,
    /// The screen's size, or more if the first frame overhangs that, as in browsers.
    size: [u32; 2],
    durations: Vec<Option<Ratio>>,
    /// Whether any pixel may ever be transparent.
    has_alpha: bool,
    ending: Ending,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Ending {
    /// At its trailer, or between two blocks.
    Whole,
    #[default]
    CutOff,
    /// At a byte that starts no block.
    Damaged,
}

impl GifFile {
    /// Reads no further than the GIF's end.
    pub fn read(rest: &mut Rest) -> Result<Self> {
        let mut file = Self::default();
        let Some(header) = file.take::<HEADER_BYTES>(rest)? else {
            return Ok(file);
        };
        file.size = [number(&header, 6), number(&header, 8)];
        let mut is_whole = file.take_palette(rest, header[10])?;
        // The body of the last graphic control extension, which is for the next image.
        let mut control = [0; 4];
        while is_whole {
            is_whole = match gather::byte(rest)? {
                Some(EXTENSION) => file.take_extension(rest, &mut control)?,
                Some(IMAGE) => file.take_image(rest, std::mem::take(&mut control))?,
                // Some encoders end a block twice.
                Some(0) => true,
                None | Some(TRAILER) => return file.ended(Ending::Whole),
                Some(byte) => {
                    rest.give_back(&[byte])?;
                    return file.ended(Ending::Damaged);
                }
            };
        }
        Ok(file)
    }

    fn ended(mut self, ending: Ending) -> Result<Self> {
        gather::append(&mut self.bytes, &[TRAILER])?;
        Ok(Self { ending, ..self })
    }

    fn take<const COUNT: usize>(&mut self, rest: &mut Rest) -> Result<Option<[u8; COUNT]>> {
        let is_whole = gather::exactly(rest, COUNT, &mut self.bytes)?;
        Ok(self.bytes.last_chunk().copied().filter(|_| is_whole))
    }

    /// Like the three below, this says whether all of it was there.
    fn take_palette(&mut self, rest: &mut Rest, flags: u8) -> Result<bool> {
        let colors = if flags & 0x80 == 0 {
            0
        } else {
            2 << (flags & 7)
        };
        gather::exactly(rest, 3 * colors, &mut self.bytes)
    }

    fn take_sub_blocks(&mut self, rest: &mut Rest) -> Result<bool> {
        while let Some([length]) = self.take(rest)? {
            if length == 0 {
                return Ok(true);
            }
            gather::exactly(rest, length.into(), &mut self.bytes)?;
        }
        Ok(false)
    }

    fn take_extension(&mut self, rest: &mut Rest, control: &mut [u8; 4]) -> Result<bool> {
        gather::append(&mut self.bytes, &[EXTENSION])?;
        let start = self.bytes.len();
        let is_whole = self.take::<1>(rest)?.is_some() && self.take_sub_blocks(rest)?;
        if let [GRAPHIC_CONTROL, 4, a, b, c, d, ..] = self.bytes[start..] {
            *control = [a, b, c, d];
        }
        Ok(is_whole)
    }

    fn take_image(&mut self, rest: &mut Rest, control: [u8; 4]) -> Result<bool> {
        gather::append(&mut self.bytes, &[IMAGE])?;
        let Some(header) = self.take::<9>(rest)? else {
            return Ok(false);
        };
        let [left, top, width, height] = [0, 2, 4, 6].map(|place| number(&header, place));
        let disposal = DisposalMethod::from_u8(control[0] >> 2 & 7);
        self.has_alpha |= disposal == Some(DisposalMethod::Background);
        if self.durations.is_empty() {
            self.size = [
                self.size[0].max(left + width),
                self.size[1].max(top + height),
            ];
            let has_transparent_index = control[0] & 1 != 0;
            self.has_alpha |= has_transparent_index
                || [width, height] != self.size
                || disposal == Some(DisposalMethod::Previous);
        }
        let is_whole = self.take_palette(rest, header[8])?
            && self.take::<1>(rest)?.is_some()
            && self.take_sub_blocks(rest)?;
        if is_whole {
            // Browsers and FFmpeg take a hundredth of a second as no delay.
            let hundredths = Some(number(&control, 1)).filter(|&hundredths| hundredths > 1);
            let duration = delay(hundredths.unwrap_or(0).into(), 100);
            self.durations.push(duration);
        }
        Ok(is_whole)
    }

    pub(super) fn frames(self) -> Result<Frames> {
        let mut durations = self.durations;
        let ending = self.ending;
        let mut whole_frames = durations.len();
        ensure!(
            whole_frames > 0 || ending != Ending::CutOff,
            Error::PictureCutOff("GIF")
        );
        ensure!(whole_frames > 0, damaged!("the GIF has no frames"));
        match ending {
            // One more frame stands for the error.
            Ending::CutOff => durations.push(None),
            _ if whole_frames == 1 => durations = vec![None],
            _ => {}
        }
        let failure = |error: gif::DecodingError| damaged!("cannot decode the GIF: {error}");
        let mut options = DecodeOptions::new();
        options.set_color_output(ColorOutput::RGBA);
        let mut decoder = (options.read_info(Cursor::new(self.bytes))).map_err(failure)?;
        let shown = pixels::format(3 + usize::from(self.has_alpha), 8);
        let size = Size::new(self.size[0], self.size[1]);
        let mut canvas = None;
        let frames = Frames::new(durations, move || {
            let canvas = match &mut canvas {
                Some(canvas) => canvas,
                None => canvas.insert(Canvas::new(shown, size.width, size.height)?),
            };
            whole_frames = whole_frames
                .checked_sub(1)
                .ok_or(Error::PictureCutOff("GIF"))?;
            let frame = decoder.next_frame_info().map_err(failure)?;
            let frame = frame.ok_or(Error::PictureCutOff("GIF"))?;
            let placement = Placement {
                corner: [frame.left, frame.top].map(u32::from),
                blends: true,
                disposal: match frame.dispose {
                    DisposalMethod::Any | DisposalMethod::Keep => Disposal::Keep,
                    DisposalMethod::Background => Disposal::Clear,
                    DisposalMethod::Previous => Disposal::Restore,
                },
            };
            let [width, height] = [frame.width, frame.height].map(u32::from);
            // A frame with no pixels only passes the time.
            let mut patch = pixels::blank(PixelFormat::RGBA, width.max(1), height.max(1))?;
            if width > 0 && height > 0 {
                (decoder.read_into_buffer(patch.as_bytes_mut())).map_err(failure)?;
            }
            let mut picture = Picture::new(canvas.draw(&patch, placement)?);
            if ending == Ending::Damaged {
                let warning = "the GIF is damaged, so its last frames may be missing";
                picture.warnings.push(warning);
            }
            picture.with_profile(decoder.icc_profile().map(<[u8]>::to_vec))
        });
        Ok(frames.with_declared_size(Some(size)))
    }
}

fn number(bytes: &[u8], place: usize) -> u32 {
    u16::from_le_bytes([bytes[place], bytes[place + 1]]).into()
}
