//! How a reader's video is decoded: by one decoder on the reader's thread, or ahead by several.

use std::sync::Arc;

use cuda_core::Stream;

use super::ahead::{Arrangement, ReadAhead, Request, Shown, Wanted};
use super::bitstream::Bitstream;
use super::decoder::{Failure, Received, Setup};
use super::demuxer::Read;
use super::source::Source;
use super::track::Track;
use super::video::{Picture, VideoDecoder};
use crate::{Result, Time};

pub(super) struct Decoding {
    pub track: Arc<Track>,
    way: Way,
}

enum Way {
    Alone(Box<Alone>),
    Ahead(Box<ReadAhead>),
}

struct Alone {
    decoder: VideoDecoder,
    /// It follows the packets, in case several decoders take over. `None` if they cannot.
    bitstream: Option<Bitstream>,
    /// The last packet's, until it is received.
    failure: Option<Failure>,
}

impl Decoding {
    pub fn new(source: &Source, stream: Option<&Stream>) -> Result<Self> {
        let track = Arc::new(Track::new(&source.demuxer)?);
        let alone = Alone {
            decoder: VideoDecoder::new(track.clone(), stream, Setup::ALONE)?,
            // Reading a pipe or a live stream ahead would hold its frames up.
            bitstream: Bitstream::new(&track).filter(|_| source.demuxer.input.can_seek()),
            failure: None,
        };
        let way = Way::Alone(Box::new(alone));
        Ok(Self { track, way })
    }

    /// Goes on with several decoders, if that gains anything. The decoder must need a packet.
    pub fn spread(
        self,
        request: &Request,
        stream: Option<&Stream>,
        wanted: Option<Wanted>,
    ) -> Self {
        let Way::Alone(mut alone) = self.way else {
            return self;
        };
        let bitstream = alone.bitstream.take();
        let arrange = |bitstream| {
            Some((
                Arrangement::new(request, &alone.decoder, stream)?,
                bitstream,
            ))
        };
        let way = match bitstream.and_then(arrange) {
            Some((arrangement, bitstream)) => {
                let ahead = ReadAhead::new(arrangement, alone.decoder, bitstream, wanted);
                Way::Ahead(Box::new(ahead))
            }
            None => Way::Alone(alone),
        };
        Self { way, ..self }
    }

    /// Whether it has one decoder, and [`Self::spread`] has not been tried.
    pub fn may_spread(&self) -> bool {
        matches!(&self.way, Way::Alone(alone) if alone.bitstream.is_some())
    }

    /// Forgets all packets and frames, for a seek.
    pub fn reset(&mut self, source: &Source, stream: Option<&Stream>) -> Result<()> {
        match &mut self.way {
            Way::Alone(alone) => {
                alone.decoder.reset();
                alone.failure = None;
            }
            Way::Ahead(_) => *self = Self::new(source, stream)?,
        }
        Ok(())
    }

    pub fn name(&self) -> String {
        match &self.way {
            Way::Alone(alone) => alone.decoder.name(),
            Way::Ahead(ahead) => ahead.name.clone(),
        }
    }

    /// The next read. A packet of the video goes to its decoder, and so does the end. The part that is
    /// wanted ends at `end`.
    pub fn feed(&mut self, source: &mut Source, end: Option<Time>) -> Result<Shown> {
        let alone = match &mut self.way {
            Way::Alone(alone) => alone,
            Way::Ahead(ahead) => return ahead.read(source, end),
        };
        let (shown, packet) = match source.read()? {
            Read::Packet(packet) if source.demuxer.is_video(&packet) => {
                if let Some(bitstream) = &mut alone.bitstream {
                    bitstream.read(&packet);
                }
                (Shown::Video(packet.time()), Some(packet))
            }
            Read::End => (Shown::Other(Read::End), None),
            other => return Ok(Shown::Other(other)),
        };
        alone.failure = alone.decoder.send(packet)?;
        Ok(shown)
    }

    pub fn receive(&mut self, source: &mut Source, end: Option<Time>) -> Result<Received<Picture>> {
        match &mut self.way {
            Way::Alone(alone) => match alone.failure.take() {
                Some(failure) => Ok(Received::Failure(failure)),
                None => alone.decoder.receive(),
            },
            Way::Ahead(ahead) => ahead.receive(source, end),
        }
    }

    /// Says that no more frames are wanted.
    pub fn stop(&mut self) {
        if let Way::Ahead(ahead) = &mut self.way {
            ahead.stop_decoding();
        }
    }

    /// The next read, after [`Self::stop`].
    pub fn skip(&mut self, source: &mut Source) -> Result<Shown> {
        if let Way::Ahead(ahead) = &mut self.way {
            return ahead.read(source, None);
        }
        Ok(match source.read()? {
            Read::Packet(packet) if source.demuxer.is_video(&packet) => Shown::Video(packet.time()),
            other => Shown::Other(other),
        })
    }

    /// What the decoder has logged since its last frame.
    pub fn take_complaint(&self) -> Option<String> {
        match &self.way {
            Way::Alone(alone) => alone.decoder.take_complaint(),
            Way::Ahead(_) => None,
        }
    }
}
