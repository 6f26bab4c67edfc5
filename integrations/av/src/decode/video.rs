//! Decodes one video: on NVDEC if that turns out to work, and else in software.

use std::collections::VecDeque;

use av_sys::{AV_PKT_DATA_DOVI_CONF, AVFrame};
use cuda_core::Stream;
use cuda_filters::PixelFormat;

use super::decoder::{Decoder, Failure, Received};
use super::repack::Repacker;
use super::{Demuxer, Warning};
use crate::device::{Device, format_on_device};
use crate::hdr::check_dolby_vision;
use crate::raw::Owned;
use crate::tags::format_of;
use crate::{Packet, Result, side_data};

/// NVDEC is given up if it has made no frame of this many packets.
const MOST_TRIAL_PACKETS: usize = 600;

pub(super) struct VideoDecoder {
    decoder: Decoder,
    /// `Some` while the decoder has NVDEC.
    device: Option<Device>,
    /// The packets that NVDEC has had, until it has made a frame. Software starts again from them.
    trial: Option<Vec<Packet>>,
    /// Packets to give the decoder before any new ones.
    replayed: VecDeque<Packet>,
    repacker: Repacker,
    /// Why there is a GPU and yet the frames are from software, until the user is told.
    excuse: Option<String>,
    was_on_gpu: bool,
}

impl VideoDecoder {
    pub fn new(demuxer: &Demuxer, stream: Option<&Stream>) -> Result<Self> {
        let video = demuxer.video();
        check_dolby_vision(side_data::of_stream(video, AV_PKT_DATA_DOVI_CONF))?;
        let on_nvdec = |stream| {
            // FFmpeg's copy of NVDEC's surface would leave out the last row of chroma.
            if video.height() % 2 == 1 {
                return Err("its height is odd".to_owned());
            }
            let device = Device::new(stream).map_err(|error| error.to_string())?;
            let decoder = Decoder::on_nvdec(video, &device).map_err(|error| error.to_string())?;
            let lacking = || format!("this FFmpeg does not take {} to NVDEC", video.codec_name());
            Ok::<_, String>((decoder.ok_or_else(lacking)?, device))
        };
        let (decoder, device, excuse) = match stream.map(on_nvdec).transpose() {
            Ok(Some((decoder, device))) => (decoder, Some(device), None),
            other => (Decoder::in_software(video)?, None, other.err()),
        };
        Ok(Self {
            decoder,
            trial: device.as_ref().map(|_| Vec::new()),
            device,
            replayed: VecDeque::new(),
            repacker: Repacker::new(),
            excuse,
            was_on_gpu: false,
        })
    }

    pub fn name(&self) -> String {
        let place = if self.was_on_gpu {
            "on NVDEC"
        } else {
            "in software"
        };
        format!("{} {place}", self.decoder.name)
    }

    pub fn stream(&self) -> Option<&Stream> {
        self.device.as_ref().map(|device| &device.stream)
    }

    pub fn software_format(&self) -> Option<PixelFormat> {
        format_of(self.decoder.software_format())
    }

    /// As [`Decoder::send`].
    pub fn send(&mut self, demuxer: &Demuxer, packet: Option<Packet>) -> Result<Option<Failure>> {
        let failure = self.decoder.send(packet.as_ref());
        let Some(trial) = &mut self.trial else {
            return Ok(failure);
        };
        trial.extend(packet);
        match failure {
            Some(failure) if failure.is_fatal => {
                self.give_up_nvdec(demuxer, Some(failure.reason))?
            }
            _ if trial.len() > MOST_TRIAL_PACKETS => self.give_up_nvdec(demuxer, None)?,
            failure => return Ok(failure),
        }
        Ok(None)
    }

    /// A frame in host memory has a format that cuframe reads, and no negative pitch.
    pub fn receive(&mut self, demuxer: &Demuxer) -> Result<Received> {
        loop {
            let is_on_trial = self.trial.as_ref().is_some_and(|trial| !trial.is_empty());
            match self.decoder.receive()? {
                Received::Frame(frame) if format_on_device(&frame).is_some() => {
                    (self.trial, self.was_on_gpu) = (None, true);
                    return Ok(Received::Frame(frame));
                }
                // FFmpeg has fallen back by itself, but with few threads, so it is opened again.
                Received::Frame(_) | Received::End if is_on_trial => {
                    self.give_up_nvdec(demuxer, None)?
                }
                Received::Failure(failure) if is_on_trial && failure.is_fatal => {
                    self.give_up_nvdec(demuxer, Some(failure.reason))?;
                }
                Received::Frame(frame) => return self.accept_from_software(demuxer, frame),
                Received::NeedsPacket if !self.replayed.is_empty() => {
                    if let Some(failure) = self.decoder.send(self.replayed.pop_front().as_ref()) {
                        return Ok(Received::Failure(failure));
                    }
                }
                other => return Ok(other),
            }
        }
    }

    fn accept_from_software(
        &mut self,
        demuxer: &Demuxer,
        frame: Owned<AVFrame>,
    ) -> Result<Received> {
        if std::mem::take(&mut self.was_on_gpu) {
            self.excuse = Some(refusal(demuxer, self.decoder.take_complaint()));
        }
        self.repacker.readable(frame).map(Received::Frame)
    }

    fn give_up_nvdec(&mut self, demuxer: &Demuxer, reason: Option<String>) -> Result<()> {
        self.excuse = Some(refusal(
            demuxer,
            reason.or_else(|| self.decoder.take_complaint()),
        ));
        self.decoder = Decoder::in_software(demuxer.video())?;
        self.device = None;
        self.replayed
            .extend(self.trial.take().into_iter().flatten());
        Ok(())
    }

    pub fn reset(&mut self) {
        self.decoder.reset();
        self.trial.iter_mut().for_each(Vec::clear);
        self.replayed.clear();
    }

    pub fn take_complaint(&self) -> Option<String> {
        self.decoder.take_complaint()
    }

    pub fn take_excuse(&mut self) -> Option<Warning> {
        self.excuse
            .take()
            .map(|reason| Warning::SoftwareDecoding { reason })
    }
}

fn refusal(demuxer: &Demuxer, complaint: Option<String>) -> String {
    let cause = complaint
        .map(|complaint| format!(" ({complaint})"))
        .unwrap_or_default();
    format!(
        "NVDEC does not take this {} video{cause}",
        demuxer.video().codec_name()
    )
}
