//! The ways to open a reader.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use super::{Demuxer, Reader};
use crate::io::{Channel, Io};
use crate::raw::c_string;
use crate::{Ffmpeg, Result};

/// A list that names none of FFmpeg's protocols. An empty one would allow them all.
const NO_PROTOCOL: &str = "none";

impl Reader {
    /// Opens a file. It may refer to other files, as a playlist does, but never to the network.
    /// Blocks while the first packets are looked at.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = [b"file:", path.as_ref().as_os_str().as_encoded_bytes()].concat();
        Self::from_channel(name, Channel::File(File::open(path)?), "file")
    }

    /// Reads a file that is already open, from its start. It can refer to nothing else.
    pub fn from_file(mut file: File) -> Result<Self> {
        if file.metadata()?.is_file() {
            file.rewind()?;
        }
        Self::from_channel(Vec::new(), Channel::File(file), NO_PROTOCOL)
    }

    /// Reads bytes that come only once. An mp4 or a mov must then have its index at the front.
    pub fn from_pipe(pipe: impl Read + Send + 'static) -> Result<Self> {
        Self::from_channel(Vec::new(), Channel::Pipe(Box::new(pipe)), NO_PROTOCOL)
    }

    /// Opens a URL of any of FFmpeg's protocols, such as `https` or `rtsp`.
    pub fn from_url(url: &str) -> Result<Self> {
        Ffmpeg::load()?;
        Demuxer::open(&c_string(url)?, None, None).map(Self::new)
    }

    fn from_channel(name: Vec<u8>, channel: Channel, protocols: &str) -> Result<Self> {
        Ffmpeg::load()?;
        Demuxer::open(
            &c_string(name)?,
            Some(Io::reading(channel)?),
            Some(protocols),
        )
        .map(Self::new)
    }
}
