//! Puts packets into a container.

use std::ffi::{c_char, c_int};
use std::ptr;

use av_sys::{
    AVCodecContext, AVCodecParameters, AVDictionary, AVFormatContext, AVIOContext, AVStream,
};

use super::Encoder;
use super::interleaver::{Interleaver, Role};
use crate::codec::Context;
use crate::io::{Channel, Io};
use crate::library::{av, major};
use crate::raw::{Borrowed, Dictionary, Fields, Owned, remove_entry};
use crate::time::{rational, tick_of_rate};
use crate::{Container, Error, Packet, Result, Time, Warning, log, side_data};

/// A fragment of an mp4 is built in memory, so it ends at this size even with no key frame.
const MOST_FRAGMENT_BYTES: &str = "16000000";

/// Further warnings are dropped until these have been taken.
const MOST_WARNINGS: usize = 1000;

pub(super) struct Muxer {
    // The context uses both `Io`s, so it is dropped first.
    pub context: Owned<AVFormatContext>,
    io: Io,
    /// An mp4's muxer reads the file back, to move its index to the front.
    read_back: Option<Io>,
    pub container: Container,
    pub interleaver: Interleaver,
    /// Whether an mp4's tags are stored under their own names, as phones store them.
    pub has_named_tags: bool,
    /// Each stream's last decoding time, in its ticks.
    last: Vec<Option<i64>>,
    /// The time of the first packet that was written.
    first: Option<Time>,
    pub warnings: Vec<Warning>,
}

impl Muxer {
    /// A muxer whose first stream is `encoder`'s.
    pub fn new(channel: Channel, encoder: &Encoder) -> Result<Self> {
        let container = encoder.container;
        let read_back = match &channel {
            Channel::File(file) if container.is_quicktime() && file.metadata()?.is_file() => {
                Channel::reading_back(file)
            }
            _ => None,
        };
        let read_back = read_back.map(Io::reading).transpose()?;
        let io = Io::writing(channel)?;
        // SAFETY: the context is new, `free_context` frees it, and both `Io`s outlive it.
        let context = unsafe {
            let mut context = ptr::null_mut();
            let name = container.muxer().as_ptr();
            let new = || {
                (av().avformat_alloc_output_context2)(&mut context, ptr::null(), name, ptr::null())
            };
            log::call(&format!("write {container}"), new)?;
            let context = Owned::new(context, free_context)?;
            context.set(AVFormatContext::pb, io.raw());
            if let Some(read_back) = &read_back {
                context.set(AVFormatContext::opaque, read_back.raw().cast());
                context.set(AVFormatContext::io_open, Some(open_again));
                context.set(AVFormatContext::io_close2, Some(leave_open));
            }
            context
        };
        let mut muxer = Self {
            context,
            interleaver: Interleaver::new(container, !io.can_seek()),
            io,
            read_back,
            container,
            has_named_tags: false,
            last: Vec::new(),
            first: None,
            warnings: Vec::new(),
        };
        muxer.add_video(encoder)?;
        let codec = muxer.stream(0).codec_name();
        if container.hides(&codec) {
            return Err(Error::ffmpeg(
                "write it",
                format!("{container} cannot hold {codec}"),
            ));
        }
        Ok(muxer)
    }

    /// Whether the container takes what `add` adds. FFmpeg's tables do not tell for every muxer, so
    /// this writes a trial header and discards it.
    pub fn try_out<T>(encoder: &Encoder, add: impl FnOnce(&mut Self) -> Result<T>) -> Result<()> {
        let mut trial = Self::new(Channel::Sink, encoder)?;
        add(&mut trial)?;
        trial.write_header()
    }

    pub fn can_seek(&self) -> bool {
        self.io.can_seek()
    }

    /// Adds an empty stream. The header must not have been written.
    pub fn add_stream(&mut self, role: Role) -> Result<Borrowed<'_, AVStream>> {
        self.last.push(None);
        self.interleaver.add_stream(role);
        // SAFETY: the context owns the new stream.
        unsafe { Borrowed::new((av().avformat_new_stream)(self.context.raw(), ptr::null())) }
            .ok_or_else(Error::out_of_memory)
    }

    /// Adds a stream for the packets of an open encoder.
    pub fn add_encoded(&mut self, role: Role, encoder: &Context) -> Result<Borrowed<'_, AVStream>> {
        let stream = self.add_stream(role)?;
        // SAFETY: the stream is new, and these fields are the user's to set before the header.
        unsafe {
            let copy = || {
                (av().avcodec_parameters_from_context)(
                    stream.get(AVStream::codecpar),
                    encoder.raw(),
                )
            };
            log::call("add a stream", copy)?;
            stream.set(AVStream::time_base, rational(encoder.tick()));
        }
        Ok(stream)
    }

    pub fn stream(&self, index: usize) -> Borrowed<'_, AVStream> {
        self.context.streams()[index]
    }

    fn add_video(&mut self, encoder: &Encoder) -> Result<()> {
        let is_quicktime = self.container.is_quicktime();
        let stream = self.add_encoded(Role::Video, &encoder.context)?;
        // SAFETY: the stream is new, and these fields are the user's to set before the header. The
        // side data is FFmpeg's own structs.
        unsafe {
            stream.set(AVStream::avg_frame_rate, rational(encoder.video.frame_rate));
            stream.set(
                AVStream::sample_aspect_ratio,
                encoder.context.get(AVCodecContext::sample_aspect_ratio),
            );
            // Apple's players refuse HEVC under FFmpeg's default tag.
            if let Some(parameters) = stream
                .child(AVStream::codecpar)
                .filter(|_| is_quicktime && stream.codec_name() == "hevc")
            {
                parameters.set(AVCodecParameters::codec_tag, u32::from_le_bytes(*b"hvc1"));
            }
            for data in encoder.video.hdr.side_data() {
                side_data::add_to_stream(stream, data.in_stream, &data.bytes)?;
            }
        }
        Ok(())
    }

    pub fn write_header(&mut self) -> Result<()> {
        let mut flags = match (self.can_seek(), &self.read_back) {
            (true, Some(_)) => "+faststart",
            (true, None) => "",
            // An mp4's index is written last, at a place that a pipe has long passed.
            (false, _) => "+frag_keyframe+delay_moov+default_base_moof",
        }
        .to_owned();
        flags.extend(self.has_named_tags.then_some("+use_metadata_tags"));
        let options = [
            Some(("movflags", flags.as_str())).filter(|_| !flags.is_empty()),
            Some(("frag_size", MOST_FRAGMENT_BYTES)).filter(|_| !self.can_seek()),
            // Without this, an mp4 gets no 360° or 3D tags, and in FFmpeg 5.1 no FLAC.
            Some(("strict", "experimental")).filter(|_| self.container == Container::Mp4),
        ];
        let mut options = Dictionary::new(options.into_iter().flatten())?;
        // SAFETY: the context has its streams and its `io`.
        self.call(|context| unsafe { (av().avformat_write_header)(context, &mut options.0) })?;
        if self.container.is_quicktime() && self.has_named_tags {
            // The muxer has now taken the date for the movie's header. It would later store it again
            // among the named tags, and FFmpeg 9 reads two copies as one joined value.
            // SAFETY: the dictionary is the context's, and the muxer keeps no pointer into it.
            unsafe {
                remove_entry(
                    self.context.place(AVFormatContext::metadata),
                    "creation_time",
                )
            }?;
        }
        Ok(())
    }

    /// Queues a packet for stream `index`, and writes those whose turn has come.
    pub fn write(&mut self, index: usize, mut packet: Packet) -> Result<()> {
        if packet.decoding_time() > packet.time() {
            let reason = "the encoder gave a frame that would be decoded after it is shown";
            return Err(Error::ffmpeg("write it", reason));
        }
        packet.set_stream(index);
        packet.retime(packet.tick, self.unapplied_delay(index));
        self.interleaver.push(packet);
        self.write_queued(false)
    }

    /// Matroska counts Opus's times from before its priming. FFmpeg 5.1 takes that off as it reads,
    /// but does not add it as it writes.
    fn unapplied_delay(&self, index: usize) -> Time {
        let stream = self.stream(index);
        let is_unapplied =
            major().number() == 59 && self.container.is_matroska() && stream.codec_name() == "opus";
        let tick =
            tick_of_rate(stream.parameter(AVCodecParameters::sample_rate)).filter(|_| is_unapplied);
        tick.map_or(Time::ZERO, |tick| {
            Time::new(
                stream.parameter(AVCodecParameters::initial_padding).into(),
                tick,
            )
        })
    }

    fn write_queued(&mut self, is_last: bool) -> Result<()> {
        while let Some(packet) = self.interleaver.pop(is_last) {
            let index = packet.stream();
            let time = self.interleaver.time_of(&packet);
            // The first packet decides how far FFmpeg moves all times to make them positive. If an
            // encoder's silence at -21 ms comes only later, its time cannot be stored.
            if time < Time::ZERO.min(*self.first.get_or_insert(time))
                && index != 0
                && !self.container.is_quicktime()
            {
                continue;
            }
            match self.write_now(packet) {
                // A muxer parses some kinds of audio, and refuses a damaged packet.
                Err(Error::Ffmpeg { reason, .. }) if index != 0 => {
                    self.warn(Warning::damage(
                        time,
                        format!(
                            "a packet of {} is left out: {reason}",
                            self.stream(index).name()
                        ),
                    ));
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// A muxer refuses a decoding time that goes back, so that is moved on.
    pub fn write_now(&mut self, mut packet: Packet) -> Result<()> {
        let index = packet.stream();
        packet.retime(self.stream(index).tick(), Time::ZERO);
        // TrueHD has more packets to a second than Matroska has ticks, and subtitles may start together.
        let may_repeat =
            self.container.is_matroska() || self.interleaver.role(index) == Role::Subtitles;
        let [shown, decoded, duration] = packet.ticks();
        let decoded = self.last[index].map_or(decoded, |last| {
            decoded.max(last.saturating_add((!may_repeat).into()))
        });
        self.last[index] = Some(decoded);
        packet.set_ticks([shown.max(decoded), decoded, duration]);
        // SAFETY: the packet is alive, and the header is written.
        self.call(|context| unsafe { (av().av_write_frame)(context, packet.raw.raw()) })
    }

    pub fn warn(&mut self, warning: Warning) {
        if self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(warning);
        }
    }

    /// Writes all that is queued.
    pub fn flush(&mut self) -> Result<()> {
        self.write_queued(true)
    }

    /// Writes the index. The header must have been written.
    pub fn finish(mut self) -> Result<()> {
        // SAFETY: the header is written, and this is the last call.
        let outcome = self.call(|context| unsafe { (av().av_write_trailer)(context) });
        match &mut self.read_back {
            Some(read_back) => read_back.explain(outcome),
            None => outcome,
        }
    }

    fn call(&mut self, work: impl FnOnce(*mut AVFormatContext) -> c_int) -> Result<()> {
        let outcome = log::call("write it", || work(self.context.raw()));
        self.io.explain(outcome).map(drop)
    }
}

unsafe extern "C" fn free_context(context: *mut *mut AVFormatContext) {
    // SAFETY: the caller gives up a live context.
    unsafe { (av().avformat_free_context)(*context) }
}

/// An mp4's muxer opens nothing but its own file, to read it.
unsafe extern "C" fn open_again(
    context: *mut AVFormatContext,
    opened: *mut *mut AVIOContext,
    _: *const c_char,
    _: c_int,
    _: *mut *mut AVDictionary,
) -> c_int {
    // SAFETY: FFmpeg passes our context, whose `opaque` is the live reader, and a place for it.
    unsafe { *opened = (*AVFormatContext::opaque.of(context, major())).cast() };
    0
}

unsafe extern "C" fn leave_open(_: *mut AVFormatContext, _: *mut AVIOContext) -> c_int {
    0
}
