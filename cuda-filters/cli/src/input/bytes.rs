//! A file or standard input, read straight into frames.

use std::fs::File;
use std::io::{self, BufReader, Chain, Cursor, ErrorKind, Read};
use std::path::Path;

use anyhow::Result;
use same_file::Handle;

use super::pictures::{self, START_BYTES};
use super::wide::WideFile;

pub struct Bytes {
    /// The first bytes, read ahead, and then the rest. Large reads go past the buffer.
    pub reader: BufReader<Chain<Cursor<Vec<u8>>, WideFile>>,
}

impl Bytes {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(File::open(path)?)
    }

    pub fn stdin() -> Result<Self> {
        Self::new(Handle::stdin()?.as_file().try_clone()?)
    }

    fn new(file: File) -> Result<Self> {
        let mut start = Vec::new();
        (&file).take(START_BYTES as u64).read_to_end(&mut start)?;
        let reader = BufReader::new(Cursor::new(start).chain(WideFile(file)));
        Ok(Self { reader })
    }

    /// Makes the [start](Self::start) so many bytes long, if the input has them. Nothing may have been read.
    pub fn extend_start(&mut self, length: usize) -> io::Result<()> {
        let (start, rest) = self.reader.get_mut().get_mut();
        let missing = length.saturating_sub(start.get_ref().len());
        rest.take(missing as u64)
            .read_to_end(start.get_mut())
            .map(drop)
    }

    /// Whether it is read as pictures. This may extend the start, so nothing may have been read.
    pub fn is_picture(&mut self) -> io::Result<bool> {
        let (start, rest) = self.reader.get_mut().get_mut();
        let is_video = pictures::is_video_with_heif_brand(start.get_mut(), rest)?;
        Ok(!is_video && pictures::is_picture(self.start()))
    }

    pub fn start(&self) -> &[u8] {
        self.reader.get_ref().get_ref().0.get_ref()
    }

    pub fn file(&self) -> &File {
        &self.reader.get_ref().get_ref().1.0
    }

    /// The file's length, unless it is a pipe or a device.
    pub fn length(&self) -> Result<Option<u64>> {
        let metadata = self.file().metadata()?;
        Ok(metadata.is_file().then_some(metadata.len()))
    }

    /// Reads until `frame` is full or the input ends, and counts the bytes.
    pub fn fill(&mut self, frame: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < frame.len() {
            match self.reader.read(&mut frame[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}
