//! A container that FFmpeg has opened for reading.

use std::ffi::{CString, c_int};
use std::fs::File;
use std::io::{Cursor, Seek};
use std::ptr;
use std::sync::Arc;

use av_sys::{AVERROR_EOF, AVFormatContext, AVIOContext, AVInputFormat};
use cuda_filters::Ratio;

use super::download::Download;
use super::patience::{self, Patience};
use crate::io::{Channel, Edges, Io, Memory};
use crate::library::av;
use crate::log::{self, Watch};
use crate::raw::{Borrowed, Dictionary, Fields, Owned, text};
use crate::{Error, Packet, Result};

/// All that is needed to open an input again.
pub(super) struct Address {
    pub name: CString,
    /// What else FFmpeg may open, such as the segments of a playlist. `None` is anything.
    pub protocols: Option<&'static str>,
    /// `None` for a URL or a pipe.
    pub contents: Option<Contents>,
}

/// Bytes that can be read again.
pub(super) enum Contents {
    File(File),
    Memory(Memory),
}

pub(super) struct Input {
    // The fields are dropped in this order: the watch's key is the context's address, and the
    // context uses `io`, the download and `patience`.
    watch: Watch,
    pub context: Owned<AVFormatContext>,
    /// `None` for a URL.
    io: Option<Io>,
    /// The connection to a URL, if that was made before the context.
    _download: Option<Download>,
    patience: Arc<Patience>,
    address: Arc<Address>,
}

impl Input {
    /// With no channel, the address's name is a URL.
    pub fn open(address: impl Into<Arc<Address>>, channel: Option<Channel>) -> Result<Self> {
        Self::start(address.into(), channel.map(Io::reading).transpose()?, None)
    }

    /// Reads the address's URL through a connection that is open, and is at its first byte.
    pub fn from_download(address: Address, download: Download) -> Result<Self> {
        Self::start(address.into(), None, Some(download))
    }

    fn start(
        address: Arc<Address>,
        mut io: Option<Io>,
        download: Option<Download>,
    ) -> Result<Self> {
        let patience = download
            .as_ref()
            .map(Download::patience)
            .unwrap_or_default();
        let bytes = (io.as_ref().map(Io::raw)).or(download.as_ref().map(Download::raw));
        let options = match address.protocols {
            Some(list) => vec![("protocol_whitelist", list.to_owned())],
            None => Patience::options(address.name.as_bytes()),
        };
        let mut options =
            Dictionary::new(options.iter().map(|(key, value)| (*key, value.as_str())))?;
        // SAFETY: the context is new, and FFmpeg frees it if it cannot be opened. It leaves `bytes`
        // to us, and their owner and `patience` outlive it.
        let context = unsafe {
            let mut context = (av().avformat_alloc_context)();
            let new = Borrowed::new(context).ok_or_else(Error::out_of_memory)?;
            new.set(AVFormatContext::pb, bytes.unwrap_or(ptr::null_mut()));
            patience.watch(&new.member(AVFormatContext::interrupt_callback));
            let name = address.name.as_ptr();
            let open =
                || (av().avformat_open_input)(&mut context, name, ptr::null(), &mut options.0);
            log::call("open it", open).and_then(|_| Owned::new(context, av().avformat_close_input))
        };
        let context = explain(&mut io, context);
        let context = context.map_err(|error| with_true_cause(error, io.as_ref()))?;
        Ok(Self {
            watch: Watch::new(context.raw()),
            context,
            io,
            _download: download,
            patience,
            address,
        })
    }

    /// The same file or URL from its start. This input must not be read afterwards.
    pub fn reopen(&self) -> Result<Self> {
        let channel = match &self.address.contents {
            Some(Contents::File(file)) => {
                let mut file = file.try_clone()?;
                file.rewind()?;
                Some(Channel::File(file))
            }
            Some(Contents::Memory(memory)) => Some(Channel::Memory(Cursor::new(memory.clone()))),
            None => None,
        };
        Self::open(self.address.clone(), channel)
    }

    /// Reads ahead, to learn what the header does not say of the streams.
    pub fn probe(&mut self) -> Result<()> {
        // SAFETY: the context is open.
        let find =
            || unsafe { (av().avformat_find_stream_info)(self.context.raw(), ptr::null_mut()) };
        let found = log::call("find its streams", find);
        explain(&mut self.io, found).map(drop)
    }

    /// The next packet of any stream, or else FFmpeg's status. The packet's tick is not set.
    pub fn read(&mut self) -> Result<Result<Packet, c_int>> {
        let packet = Packet::empty(Ratio::ONE)?;
        // SAFETY: the context is open, and the packet is empty.
        let read = || unsafe { (av().av_read_frame)(self.context.raw(), packet.raw.raw()) };
        let (status, _) = match self.io {
            Some(_) => log::catching(read),
            None => self.patience.waiting_for(|| log::catching(read)),
        };
        explain(&mut self.io, Ok(()))?;
        if status < 0 && (self.patience.has_run_out() || self.channel_status() == -libc::ETIMEDOUT)
        {
            return Err(patience::timed_out().into());
        }
        Ok(if status < 0 { Err(status) } else { Ok(packet) })
    }

    /// Seeks as `avformat_seek_file` does, and says whether it could.
    pub fn seek(&mut self, stream: c_int, target: i64, latest: i64, flags: c_int) -> Result<bool> {
        // SAFETY: the context is open, and FFmpeg checks the stream's index.
        let seek = || unsafe {
            (av().avformat_seek_file)(self.context.raw(), stream, i64::MIN, target, latest, flags)
        };
        let (status, _) = log::catching(seek);
        self.watch.take();
        explain(&mut self.io, Ok(status >= 0))
    }

    /// The first error that the demuxer has logged since the last call.
    pub fn take_complaint(&self) -> Option<String> {
        self.watch.take()
    }

    fn format(&self) -> Option<Borrowed<'static, AVInputFormat>> {
        // SAFETY: an open context's format is a constant.
        unsafe { Borrowed::new(self.context.get(AVFormatContext::iformat)) }
    }

    /// Whether FFmpeg's demuxer has one of these names.
    pub fn is_one_of(&self, names: &[&str]) -> bool {
        // SAFETY: a format's name is a constant C string.
        let own = self
            .format()
            .map(|format| unsafe { text(format.get(AVInputFormat::name)) });
        own.is_some_and(|own| own.split(',').any(|name| names.contains(&name)))
    }

    /// Whether it only lists other files, which have the packets.
    pub fn is_playlist(&self) -> bool {
        self.is_one_of(&["hls", "dash", "concat"])
    }

    /// Whether it is a regular file or memory, which costs little to read twice.
    pub fn is_local(&self) -> bool {
        self.io.as_ref().is_some_and(Io::can_seek)
    }

    /// A live stream has no duration.
    pub fn can_seek(&self) -> bool {
        let has_duration = self.context.get(AVFormatContext::duration) > 0;
        match self.bytes().filter(|_| !self.is_playlist()) {
            Some(bytes) => bytes.get(AVIOContext::seekable) != 0,
            None => has_duration && (self.io.is_none() || self.is_local()),
        }
    }

    fn bytes(&self) -> Option<Borrowed<'_, AVIOContext>> {
        self.context.child(AVFormatContext::pb)
    }

    pub fn is_at_last_byte(&self) -> bool {
        let is_at_end = self
            .bytes()
            .is_some_and(|bytes| bytes.get(AVIOContext::eof_reached) != 0);
        is_at_end && !self.is_playlist()
    }

    /// Whether the bytes ended with an error, as when a server closes the connection too early.
    pub fn has_broken_off(&self) -> bool {
        ![0, AVERROR_EOF].contains(&self.channel_status())
    }

    fn channel_status(&self) -> c_int {
        self.bytes()
            .map_or(0, |bytes| bytes.get(AVIOContext::error))
    }

    /// The first bytes of a file, and the last of a file or of a pipe that has ended. A URL has none.
    pub fn edges(&self) -> Edges {
        self.io.as_ref().map(Io::edges).unwrap_or_default()
    }

    /// How long it is. That of a pipe is known once it has ended.
    pub fn length_bytes(&self) -> Option<i64> {
        let bytes = self.bytes()?;
        // SAFETY: the context owns its bytes.
        match unsafe { (av().avio_size)(bytes.raw()) } {
            length @ 1.. => Some(length),
            _ => self.is_at_last_byte().then(|| bytes.get(AVIOContext::pos)),
        }
    }
}

/// For an mp4 with no index, FFmpeg logs that it has no `moov` box, and its status says only that the
/// data is invalid.
fn with_true_cause(error: Error, io: Option<&Io>) -> Error {
    let Error::Ffmpeg { action, reason } = &error else {
        return error;
    };
    let is_mp4 = || io.is_some_and(|io| io.edges().head.get(4..8) == Some(b"ftyp"));
    let cause = if reason == "moov atom not found" {
        "it is an mp4 or mov with no index, so it is cut off or was never finished"
    } else if !log::is_captured() && is_mp4() {
        "it is an mp4 or mov whose index is missing or damaged, as when it is cut off or was never finished"
    } else {
        return error;
    };
    Error::ffmpeg(action, cause)
}

fn explain<T>(io: &mut Option<Io>, outcome: Result<T>) -> Result<T> {
    match io {
        Some(io) => io.explain(outcome),
        None => outcome,
    }
}
