//! The ways to open a reader.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use super::input::{Address, Input};
use super::{Demuxer, Reader};
use crate::io::Channel;
use crate::raw::c_string;
use crate::{Ffmpeg, Result};

/// A list that names none of FFmpeg's protocols. An empty one would allow them all.
const NO_PROTOCOL: &str = "none";

impl Reader {
    /// Opens a file. It may refer to other files, as a playlist does, but never to the network.
    /// Blocks while the first packets are looked at.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = [b"file:", path.as_ref().as_os_str().as_encoded_bytes()].concat();
        Self::from_channel(name, Some(Channel::File(File::open(path)?)), Some("file"))
    }

    /// Reads a file that is already open, from its start. It can refer to nothing else.
    pub fn from_file(mut file: File) -> Result<Self> {
        if file.metadata()?.is_file() {
            file.rewind()?;
        }
        Self::from_channel(Vec::new(), Some(Channel::File(file)), Some(NO_PROTOCOL))
    }

    /// Reads bytes that come only once. An mp4 or a mov must then have its index at the front.
    pub fn from_pipe(pipe: impl Read + Send + 'static) -> Result<Self> {
        Self::from_channel(
            Vec::new(),
            Some(Channel::Pipe(Box::new(pipe))),
            Some(NO_PROTOCOL),
        )
    }

    /// Opens a URL of any of FFmpeg's protocols, such as `https` or `rtsp`. One that sends nothing
    /// for 30 seconds has failed.
    pub fn from_url(url: &str) -> Result<Self> {
        Self::from_channel(url.into(), None, None)
    }

    fn from_channel(
        name: Vec<u8>,
        channel: Option<Channel>,
        protocols: Option<&'static str>,
    ) -> Result<Self> {
        Ffmpeg::load()?;
        let file = match &channel {
            Some(Channel::File(file)) => Some(file.try_clone()?),
            _ => None,
        };
        let address = Address {
            name: c_string(name)?,
            protocols,
            file,
        };
        Demuxer::new(Input::open(address, channel)?).map(Self::new)
    }
}
