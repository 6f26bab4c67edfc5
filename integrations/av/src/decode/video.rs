//! Decodes one video: on NVDEC as long as that gives the right frames, and else in software.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::Arc;

use av_sys::{AV_FRAME_FLAG_CORRUPT, AV_PKT_FLAG_DISCARD, AVFrame, AVPacket, AVStream};
use cuda_core::Stream;
use cuda_filters::PixelFormat;

use super::decoder::{Decoder, Failure, Received, Setup, has_alpha};
use super::history::History;
use super::repack::Repacker;
use super::track::Track;
use crate::device::{Device, FramePool, format_on_device};
use crate::raw::{Borrowed, Fields, Owned};
use crate::tags::format_of;
use crate::{Error, Packet, Result, Warning};

/// NVDEC is given up if it has made no frame of this many packets.
const MOST_TRIAL_PACKETS: usize = 600;

/// The codecs whose frames may change size at any time. FFmpeg decodes that wrongly on NVDEC.
const RESIZING: [&str; 3] = ["vp8", "vp9", "av1"];

/// A decoded frame, with what its decoder knew just then.
pub(super) struct Picture {
    /// In host memory it has a format that cuframe reads, and no negative pitch.
    pub raw: Owned<AVFrame>,
    /// The stream that has written it, if it is on the GPU.
    pub stream: Option<Stream>,
    /// The format that it would have if it were decoded in software.
    pub software_format: Option<PixelFormat>,
    /// What the decoder has logged since the last frame.
    pub complaint: Option<String>,
    /// It comes with the first frame after NVDEC has been given up.
    pub fallback: Option<Warning>,
}

impl Picture {
    pub fn size(&self) -> [c_int; 2] {
        size_of(&self.raw)
    }

    /// What is wrong with it: the complaint, or else the decoder's flags.
    pub fn take_damage(&mut self) -> Option<String> {
        let is_patched = self.raw.get(AVFrame::decode_error_flags) != 0
            || self.raw.get(AVFrame::flags) & AV_FRAME_FLAG_CORRUPT != 0;
        let patched = || is_patched.then(|| "part of a frame is made up".to_owned());
        self.complaint.take().or_else(patched)
    }
}

pub(super) struct VideoDecoder {
    pub track: Arc<Track>,
    setup: Setup,
    decoder: Decoder,
    /// `Some` while the decoder has NVDEC.
    device: Option<Device>,
    /// `Some` while software may have to take over: until NVDEC has made a frame, or to the end for
    /// a codec that resizes.
    history: Option<History>,
    /// The size of NVDEC's last frame, once it has made one.
    size_on_gpu: Option<[c_int; 2]>,
    /// Packets to give the decoder before any new ones, and how many of their frames to drop.
    replayed: VecDeque<Packet>,
    repeated_frames: usize,
    repacker: Repacker,
    /// Why there is a GPU and yet the frames are from software, until the user is told.
    fallback_reason: Option<String>,
}

impl VideoDecoder {
    pub fn new(track: Arc<Track>, stream: Option<&Stream>, setup: Setup) -> Result<Self> {
        let video = track.stream();
        let on_gpu = stream.map(|stream| on_nvdec(video, stream, setup));
        let (decoder, device, fallback_reason) = match on_gpu.transpose() {
            Ok(Some((decoder, device))) => (decoder, Some(device), None),
            other => (Decoder::in_software(video, setup)?, None, other.err()),
        };
        Ok(Self {
            track,
            setup,
            decoder,
            history: device.as_ref().map(|_| History::default()),
            device,
            size_on_gpu: None,
            replayed: VecDeque::new(),
            repeated_frames: 0,
            repacker: Repacker::new(),
            fallback_reason,
        })
    }

    pub fn name(&self) -> String {
        let place = if self.size_on_gpu.is_some() {
            "on NVDEC"
        } else {
            "in software"
        };
        format!("{} {place}", self.decoder.name)
    }

    /// Whether it has NVDEC, and has not given that up.
    pub fn has_nvdec(&self) -> bool {
        self.device.is_some()
    }

    /// Moves a picture of NVDEC's into `pool`, so that this decoder's own memory does not grow with
    /// the frames that wait. If the pool has no room, the picture stays where it is.
    pub fn move_into(&self, pool: &FramePool, picture: &mut Picture) {
        if let Some(Ok(copy)) = self.device.as_ref().map(|it| pool.copy(&picture.raw, it)) {
            picture.raw = copy;
        }
    }

    /// As [`Decoder::send`].
    pub fn send(&mut self, mut packet: Option<Packet>) -> Result<Option<Failure>> {
        if let Some(packet) = packet
            .as_mut()
            .filter(|it| it.may_stay_on_nvdec && self.has_nvdec())
        {
            packet.set_flags(packet.raw.get(AVPacket::flags) | AV_PKT_FLAG_DISCARD);
        }
        let failure = self.decoder.send(packet.as_ref());
        let Some(history) = &mut self.history else {
            return Ok(failure);
        };
        packet.into_iter().for_each(|packet| history.record(packet));
        let is_stuck = self.size_on_gpu.is_none() && history.shown_count() > MOST_TRIAL_PACKETS;
        match failure {
            Some(failure) if self.is_nvdecs(&failure) => {
                self.give_up_nvdec(Some(failure.reason))?
            }
            _ if is_stuck => self.give_up_nvdec(None)?,
            failure => return Ok(failure),
        }
        Ok(None)
    }

    /// Whether software should try in NVDEC's place. In mid-stream, a change of size may show as any
    /// failure, and software reports real damage again.
    fn is_nvdecs(&self, failure: &Failure) -> bool {
        self.history.is_some() && (failure.is_fatal || self.size_on_gpu.is_some())
    }

    pub fn receive(&mut self) -> Result<Received<Picture>> {
        Ok(match self.receive_raw()? {
            Received::Frame(raw) => Received::Frame(Picture {
                raw,
                stream: self.device.as_ref().map(|device| device.stream.clone()),
                software_format: format_of(self.decoder.software_format()),
                complaint: self.decoder.take_complaint(),
                fallback: (self.fallback_reason.take())
                    .map(|reason| Warning::SoftwareDecoding { reason }),
            }),
            Received::NeedsPacket => Received::NeedsPacket,
            Received::End => Received::End,
            Received::Failure(failure) => Received::Failure(failure),
        })
    }

    fn receive_raw(&mut self) -> Result<Received> {
        loop {
            match self.decoder.receive()? {
                Received::Frame(frame) if format_on_device(&frame).is_some() => {
                    match self.check_size(&frame) {
                        Ok(()) => return self.accept_from_nvdec(frame),
                        Err(reason) => self.give_up_nvdec(Some(reason.to_owned()))?,
                    }
                }
                // FFmpeg has fallen back by itself, but with few threads, so it is opened again.
                Received::Frame(_) if self.history.is_some() => self.give_up_nvdec(None)?,
                Received::End if self.is_on_trial() => self.give_up_nvdec(None)?,
                Received::Failure(failure) if self.is_nvdecs(&failure) => {
                    self.give_up_nvdec(Some(failure.reason))?;
                }
                Received::Frame(_) if self.repeated_frames > 0 => self.repeated_frames -= 1,
                Received::Frame(frame) => return self.accept_from_software(frame),
                Received::NeedsPacket if !self.replayed.is_empty() => {
                    if let Some(failure) = self.decoder.send(self.replayed.pop_front().as_ref()) {
                        return Ok(Received::Failure(failure));
                    }
                }
                other => return Ok(other),
            }
        }
    }

    /// Whether NVDEC has had packets, and has made no frame yet.
    fn is_on_trial(&self) -> bool {
        self.size_on_gpu.is_none() && self.history.as_ref().is_some_and(|it| it.shown_count() > 0)
    }

    /// At a change of size, FFmpeg makes a new decoder for VP9, which lacks the earlier frames. For
    /// AV1 it keeps the decoder, and looks for a smaller frame's chroma in the wrong rows.
    fn check_size(&mut self, frame: &Owned<AVFrame>) -> Result<(), &'static str> {
        let Some(history) = &mut self.history else {
            return Ok(());
        };
        let video = self.track.stream();
        let size = size_of(frame);
        let is_key = history.reach(frame.get(AVFrame::pts));
        let is_resized = match self.track.codec.as_str() {
            "av1" => size != video.size(),
            _ => !is_key && self.size_on_gpu.is_some_and(|last| size != last),
        };
        match (is_resized, size[1] % 2 == 1) {
            (true, _) => Err("its size changes"),
            (_, true) => Err(ODD_HEIGHT),
            _ => Ok(()),
        }
    }

    fn accept_from_nvdec(&mut self, frame: Owned<AVFrame>) -> Result<Received> {
        self.size_on_gpu = Some(size_of(&frame));
        self.history
            .take_if(|_| !RESIZING.contains(&self.track.codec.as_str()));
        self.history.iter_mut().for_each(History::count_frame);
        match &self.device {
            Some(device) => self
                .decoder
                .release_surface(frame, device)
                .map(Received::Frame),
            None => Ok(Received::Frame(frame)),
        }
    }

    fn accept_from_software(&mut self, frame: Owned<AVFrame>) -> Result<Received> {
        if self.size_on_gpu.take().is_some() {
            self.fallback_reason = Some(refusal(&self.track, self.decoder.take_complaint()));
        }
        self.repacker.readable(frame).map(Received::Frame)
    }

    fn give_up_nvdec(&mut self, reason: Option<String>) -> Result<()> {
        let reason = refusal(
            &self.track,
            reason.or_else(|| self.decoder.take_complaint()),
        );
        let Some(replay) = self.history.take().and_then(History::into_replay) else {
            let reason = format!(
                "{reason}, and its last key frame is too far back to start again in software"
            );
            return Err(Error::ffmpeg("decode it on the GPU", reason));
        };
        (self.replayed, self.repeated_frames) = replay;
        self.decoder = Decoder::in_software(self.track.stream(), self.setup)?;
        (self.device, self.size_on_gpu, self.fallback_reason) = (None, None, Some(reason));
        Ok(())
    }

    pub fn reset(&mut self) {
        self.decoder.reset();
        self.history = self.history.take().map(|_| History::default());
        self.replayed.clear();
        self.repeated_frames = 0;
    }

    pub fn take_complaint(&self) -> Option<String> {
        self.decoder.take_complaint()
    }
}

/// FFmpeg's copy of NVDEC's surface would leave out the last row of chroma.
const ODD_HEIGHT: &str = "its height is odd";

/// The error is the reason why not.
fn on_nvdec(
    video: Borrowed<'_, AVStream>,
    stream: &Stream,
    setup: Setup,
) -> Result<(Decoder, Device), String> {
    if video.size()[1] % 2 == 1 {
        return Err(ODD_HEIGHT.to_owned());
    }
    if has_alpha(video) {
        return Err("NVDEC would drop its alpha".to_owned());
    }
    let device = Device::new(stream).map_err(|error| error.to_string())?;
    let decoder = Decoder::on_nvdec(video, &device, setup).map_err(|error| error.to_string())?;
    let lacking = || format!("this FFmpeg does not take {} to NVDEC", video.codec_name());
    Ok((decoder.ok_or_else(lacking)?, device))
}

fn size_of(frame: &Owned<AVFrame>) -> [c_int; 2] {
    [frame.get(AVFrame::width), frame.get(AVFrame::height)]
}

fn refusal(track: &Track, complaint: Option<String>) -> String {
    let cause = complaint
        .map(|complaint| format!(" ({complaint})"))
        .unwrap_or_default();
    format!("NVDEC does not take this {} video{cause}", track.codec)
}
