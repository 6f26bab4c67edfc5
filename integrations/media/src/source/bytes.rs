//! An input's bytes, whose start can be looked at before anything is read.

use std::fs::File;
use std::io::{self, BufReader, Chain, Cursor, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;

use av::{Download, Reader};

use super::wide::WideFile;
use crate::pictures::{self, START_BYTES};

/// How an HLS playlist starts.
const PLAYLIST_START: &[u8] = b"#EXTM3U";

pub enum Origin {
    /// With its path, if it was opened by one.
    File(WideFile, Option<PathBuf>),
    Memory(Cursor<Memory>),
    Reader(Box<dyn Read + Send>),
    Download(Download),
}

pub struct Memory(pub Arc<dyn AsRef<[u8]> + Send + Sync>);

impl AsRef<[u8]> for Memory {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

impl Origin {
    pub fn file(file: File, path: Option<PathBuf>) -> Self {
        Self::File(WideFile(file), path)
    }

    fn length(&self) -> io::Result<Option<u64>> {
        Ok(match self {
            Self::File(file, _) => {
                let metadata = file.0.metadata()?;
                metadata.is_file().then_some(metadata.len())
            }
            Self::Memory(memory) => Some(memory.get_ref().as_ref().len() as u64),
            Self::Reader(_) | Self::Download(_) => None,
        })
    }
}

impl Read for Origin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file, _) => file.read(buffer),
            Self::Memory(memory) => memory.read(buffer),
            Self::Reader(reader) => reader.read(buffer),
            Self::Download(download) => download.read(buffer),
        }
    }
}

pub struct Bytes {
    /// The first bytes, read ahead, and then the rest. Large reads go past the buffer.
    pub reader: BufReader<Chain<Cursor<Vec<u8>>, Origin>>,
    /// The length of a regular file or of memory.
    pub length: Option<u64>,
}

impl Bytes {
    pub fn new(origin: Origin) -> io::Result<Self> {
        let mut bytes = Self {
            length: origin.length()?,
            reader: BufReader::new(Cursor::default().chain(origin)),
        };
        bytes.extend_start(START_BYTES)?;
        Ok(bytes)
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

    pub fn is_pipe(&self) -> bool {
        let origin = self.reader.get_ref().get_ref().1;
        self.length.is_none() && !matches!(origin, Origin::Download(_))
    }

    /// Hands all the bytes to FFmpeg. Nothing may have been read.
    pub fn into_video_reader(self) -> av::Result<Reader> {
        let is_playlist = self.start().starts_with(PLAYLIST_START);
        let (start, origin) = self.reader.into_inner().into_inner();
        match origin {
            Origin::File(_, Some(path)) if self.length.is_some() => Reader::open(path),
            Origin::File(file, None) if self.length.is_some() => Reader::from_file(file.0),
            Origin::Memory(memory) => Reader::from_bytes(memory.into_inner()),
            // FFmpeg updates a playlist's cookies only if it has made the connection itself.
            Origin::Download(download) if is_playlist => Reader::from_url(&download.into_url()),
            Origin::Download(download) => Reader::from_download(download),
            pipe => Reader::from_pipe(start.chain(pipe)),
        }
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
