//! The ways to open a reader.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use av_sys::{AVFormatContext, AVInputFormat};

use super::input::{Address, Contents, Input};
use super::{Demuxer, Download, Reader};
use crate::io::{Channel, Memory};
use crate::raw::{Borrowed, Fields, c_string, lookup, text};
use crate::{Ffmpeg, Result};

/// A list that names none of FFmpeg's protocols. An empty one would allow them all.
const NO_PROTOCOL: &str = "none";

/// FFmpeg's demuxers of pictures, beside those whose names end in `_pipe`.
const PICTURE_DEMUXERS: [&str; 4] = ["image2", "apng", "gif", "webp_anim"];

/// One of these is among the brands of every AVIF and HEIC.
const HEIF_BRANDS: [&str; 3] = ["mif1", "mif2", "msf1"];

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

    /// Reads a whole file that is in memory. It can seek, and can refer to nothing else.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        let channel = Channel::Memory(Cursor::new(Memory(Arc::new(bytes))));
        Self::from_channel(Vec::new(), Some(channel), Some(NO_PROTOCOL))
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

    /// As [`Self::from_url`], for a caller that has looked at the first bytes. It keeps the connection
    /// if that can go back to the start, so a server that answers only once is enough.
    pub fn from_download(mut download: Download) -> Result<Self> {
        if !download.rewind() {
            return Self::from_url(&download.into_url());
        }
        let address = Address {
            name: c_string(download.url())?,
            protocols: None,
            contents: None,
        };
        Demuxer::new(Input::from_download(address, download)?).map(Self::new)
    }

    fn from_channel(
        name: Vec<u8>,
        channel: Option<Channel>,
        protocols: Option<&'static str>,
    ) -> Result<Self> {
        Ffmpeg::load()?;
        let contents = match &channel {
            Some(Channel::File(file)) => Some(Contents::File(file.try_clone()?)),
            Some(Channel::Memory(memory)) => Some(Contents::Memory(memory.get_ref().clone())),
            _ => None,
        };
        let address = Address {
            name: c_string(name)?,
            protocols,
            contents,
        };
        Demuxer::new(Input::open(address, channel)?).map(Self::new)
    }

    /// Whether the input is a kind of picture whose tiles, alpha, orientation or later frames FFmpeg
    /// may miss.
    pub fn is_picture(&self) -> bool {
        let context = self.demuxer().context();
        // SAFETY: an open context's format is a constant, and so is the C string of its name.
        let name = unsafe {
            let format = Borrowed::new(context.get(AVFormatContext::iformat));
            format.map_or_else(String::new, |format| text(format.get(AVInputFormat::name)))
        };
        let metadata = context.metadata();
        let brands = lookup(&metadata, "compatible_brands").unwrap_or_default();
        name.ends_with("_pipe")
            || PICTURE_DEMUXERS.contains(&name.as_str())
            || HEIF_BRANDS.iter().any(|brand| brands.contains(brand))
    }
}
