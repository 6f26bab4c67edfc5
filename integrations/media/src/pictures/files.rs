//! Splits a stream into the picture files that follow each other in it, as from `cat` or a camera.

use std::io::BufRead;
use std::mem;

use super::boxes;
use super::gif::GifFile;
use super::jpeg_file::JpegFile;
use super::kind::{JPEG_START, Kind, OtherKind, PNG_START, START_BYTES};
use super::picture::Frames;
use super::png::PngFile;
use super::rest::Rest;
use super::{declared, gather, heif, jpeg, tiff, webp};
use crate::error::Result;

const PADDING: &[u8] = b"\0\xff\r\n\t ";

/// A file's bytes, not yet decoded.
pub enum Coded {
    Jpeg(JpegFile),
    Png(PngFile),
    Gif(GifFile),
    Webp(Vec<u8>),
    Tiff(Vec<u8>),
    Heif(Vec<u8>),
    Other(OtherKind, Vec<u8>),
}

impl Coded {
    fn frames(self) -> Result<Frames> {
        Ok(match self {
            Coded::Jpeg(file) => {
                let size = file.upright_size();
                Frames::still(move || jpeg::decode(&file)).with_declared_size(size)
            }
            Coded::Png(file) => file.frames(),
            Coded::Gif(file) => file.frames()?,
            Coded::Webp(file) => webp::frames(file)?,
            Coded::Tiff(file) => tiff::frames(file)?,
            Coded::Heif(file) => heif::frames(file)?,
            Coded::Other(kind, mut file) => {
                let size = declared::size(kind, &file);
                Frames::still(move || kind.decode(mem::take(&mut file))).with_declared_size(size)
            }
        })
    }
}

pub struct Files<'a> {
    rest: Rest<'a>,
    /// The next file, if it had to be read to show that it is a frame.
    read_ahead: Option<Coded>,
    /// The lengths in bytes of the pictures that belong to the last one, as its gain map or its preview.
    attached: Vec<u64>,
    /// Whether the stream ended at pictures that lie in other data.
    pub has_left_some_out: bool,
}

impl<'a> Files<'a> {
    pub fn new(rest: Rest<'a>) -> Self {
        Self {
            rest,
            read_ahead: None,
            attached: Vec::new(),
            has_left_some_out: false,
        }
    }

    /// Reads the next file. Its pixels are not decoded yet.
    pub fn next(&mut self) -> Result<Option<Frames>> {
        self.next_coded()?.map(Coded::frames).transpose()
    }

    pub fn next_coded(&mut self) -> Result<Option<Coded>> {
        if !self.has_more()? {
            return Ok(None);
        }
        let coded = (self.read_ahead.take()).map_or_else(|| self.read_coded(), Ok)?;
        self.attached = match &coded {
            Coded::Jpeg(file) => file.attached.clone(),
            _ => Vec::new(),
        };
        Ok(Some(coded))
    }

    /// Whether there is another file. Blocks until that starts or the stream ends.
    pub fn has_more(&mut self) -> Result<bool> {
        while !self.has_left_some_out {
            if self.read_ahead.is_some() {
                return Ok(true);
            }
            let Some(is_after_other_data) = self.find_start()? else {
                break;
            };
            if !self.attached.is_empty() {
                let start = self.rest.position();
                let coded = self.read_coded()?;
                if self.take_attached(&coded, self.rest.position() - start)? {
                    continue;
                }
                self.read_ahead = Some(coded);
            }
            if !is_after_other_data {
                return Ok(true);
            }
            // It may well be the preview in a camera's trailer, and so no frame.
            self.has_left_some_out = true;
        }
        Ok(false)
    }

    /// Crosses a picture of `length` bytes off the last one's index, and says whether it was there.
    ///
    /// Editors keep an index and drop the pictures that it lists, so the next frame may start just
    /// where one of those did. That is why this goes by the length, and not by the place.
    fn take_attached(&mut self, coded: &Coded, length: u64) -> Result<bool> {
        if !matches!(coded, Coded::Jpeg(file) if file.attached.is_empty()) {
            return Ok(false);
        }
        // The listed length may take in padding after the picture.
        let longest = self.attached.iter().copied().max().unwrap_or(0);
        let mut padded = length;
        while padded < longest && self.skip_padding_byte()? {
            padded += 1;
        }
        let fits = |listed| (length..=padded).contains(listed);
        let found = self.attached.iter().position(fits);
        Ok(found.map(|found| self.attached.remove(found)).is_some())
    }

    /// Says whether there was one to skip. A JPEG's start marker begins like padding, but is none.
    fn skip_padding_byte(&mut self) -> Result<bool> {
        let mut next = Vec::new();
        gather::exactly(&mut self.rest, 2, &mut next)?;
        let is_padding =
            next != JPEG_START[..2] && next.first().is_some_and(|byte| PADDING.contains(byte));
        self.rest.give_back(&next[usize::from(is_padding)..])?;
        Ok(is_padding)
    }

    /// Goes to the start of the next picture, if there is one, and says whether more than padding
    /// came before it.
    fn find_start(&mut self) -> Result<Option<bool>> {
        loop {
            if Kind::of(&self.rest.peek(START_BYTES)?).is_some() {
                return Ok(Some(false));
            }
            // A HEIF starts with zeros, so a run of them is skipped only up to its last three.
            let waiting = self.rest.fill_buf()?;
            match waiting.iter().take_while(|&&byte| byte == 0).count() {
                zeros @ 4.. => self.rest.consume(zeros - 3),
                _ if self.skip_padding_byte()? => {}
                _ => break,
            }
        }
        // Other data is searched only for the kinds that cameras put there.
        let mut start = Vec::new();
        let mut has_other_data = false;
        while let Some(byte) = gather::byte(&mut self.rest)? {
            start.push(byte);
            if let [first, _, _, fourth] = start[..] {
                // Three bytes turn up by chance in a few megabytes of video, so there the fourth
                // must be one of the markers that JPEGs start with.
                let is_likely = !has_other_data || b"G\xe0\xe1\xdb\xfe".contains(&fourth);
                if matches!(Kind::of(&start), Some(Kind::Jpeg | Kind::Png)) && is_likely {
                    self.rest.give_back(&start)?;
                    return Ok(Some(has_other_data));
                }
                has_other_data |= !PADDING.contains(&first);
                start.remove(0);
            }
        }
        let is_cut_off = [JPEG_START, PNG_START]
            .iter()
            .any(|whole| start.starts_with(&whole[..2]));
        self.rest.give_back(&start)?;
        Ok((is_cut_off && !has_other_data).then_some(false))
    }

    /// Reads the picture whose start has been found.
    fn read_coded(&mut self) -> Result<Coded> {
        let rest = &mut self.rest;
        let start = rest.peek(START_BYTES)?;
        Ok(match Kind::of(&start) {
            Some(Kind::Gif) => Coded::Gif(GifFile::read(rest)?),
            Some(Kind::Webp) => Coded::Webp(webp::read(rest)?),
            // A TIFF does not say where it ends.
            Some(Kind::Tiff) => Coded::Tiff(gather::all(rest)?),
            Some(Kind::Heif) => Coded::Heif(boxes::read_file(rest)?),
            Some(Kind::Other(kind)) => Coded::Other(kind, kind.read(rest)?),
            // A PNG or a JPEG may be cut off within its signature.
            _ if start.starts_with(&PNG_START[..1]) => Coded::Png(PngFile::read(rest)?),
            _ => {
                let file = JpegFile::read(rest)?;
                if file.runs_into_next {
                    rest.give_back(&JPEG_START[..2])?;
                }
                Coded::Jpeg(file)
            }
        })
    }
}
