//! Decodes one run of chosen frames.
//!
//! If anything goes wrong, it tries once more with no shortcut: in software, skipping nothing, and
//! from an earlier entry point. Only then does it blame the file.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use av_sys::AVFrame;
use cuda_core::Stream;

use super::index::Index;
use super::packets::{Packets, numbered};
use super::plan::Recipient;
use super::{Frames, IndexedVideo};
use crate::decode::bitstream::Bitstream;
use crate::decode::decoder::{Failure, Received, SETTLING_FRAMES, is_about_references};
use crate::decode::pool::{Lease, Work};
use crate::decode::video::Picture;
use crate::raw::Fields;
use crate::{Error, Frame, Packet, Result, Time};

/// The time that is given to a packet that has no frame of its own.
const NOT_SHOWN: i64 = -1;

/// FFmpeg flags a join in a transport stream up to so many packets before it.
const JOIN_PACKETS: usize = 2;

pub struct Wish {
    pub frame: usize,
    pub recipient: Box<dyn Recipient>,
}

pub struct Picker {
    video: Arc<IndexedVideo>,
    wishes: BTreeMap<usize, Box<dyn Recipient>>,
    /// The last frame that has been wished for.
    last_frame: usize,
    /// The entry point that the wishes were planned from.
    start: usize,
    /// `None` until the first packet is needed.
    attempt: Option<Attempt>,
    is_careful: bool,
    failure: Option<Arc<Error>>,
}

/// How far a decoder has come.
struct Attempt {
    packets: Packets,
    /// `None` for a video whose frames are counted.
    index: Option<(Arc<Index>, Bitstream)>,
    first_packet: usize,
    next_packet: usize,
    /// The last packet that is needed for the wishes so far.
    last_packet: usize,
    /// Damage before this packet does no harm, since the wanted frames start afresh from there.
    first_needed: usize,
    /// Until this packet, a missing reference is one from before the run, and no damage.
    settled_packet: usize,
    frame_count: usize,
}

/// What the decoder is given next.
enum Feed {
    Packet(Packet),
    End,
    /// Nothing, until it is known whether more frames are wanted.
    Pause,
}

impl Picker {
    pub fn new(video: &Arc<IndexedVideo>, start: usize) -> Self {
        Self {
            video: video.clone(),
            wishes: BTreeMap::new(),
            last_frame: 0,
            start,
            attempt: None,
            is_careful: false,
            failure: None,
        }
    }

    fn goes_on(&self, lease: &Lease) -> bool {
        !lease.is_cancelled() && self.wishes.values().any(|it| it.is_wanted())
    }

    fn begin(&self, lease: &Lease) -> Result<Attempt> {
        let index = match &self.video.frames {
            Frames::Indexed(index, bitstream) if self.is_careful => {
                let checked = self
                    .video
                    .checked_index(index, &mut || self.goes_on(lease))?;
                Some((checked, bitstream.clone()))
            }
            Frames::Indexed(index, bitstream) => Some((index.clone(), bitstream.clone())),
            Frames::Counted(_) => None,
        };
        let mut first_packet = self.start;
        let mut first_needed = self.start;
        if let Some((index, _)) = index.as_ref().filter(|_| self.is_careful) {
            let frames = self.wishes.keys();
            first_needed = frames
                .map(|&it| index.entry_point_for(it).packet)
                .min()
                .unwrap_or(0);
            first_packet = index.entry_point_by(first_needed.saturating_sub(1)).packet;
        }
        let is_direct = index.as_ref().is_some_and(|(index, _)| index.is_direct);
        Ok(Attempt {
            packets: self.video.packets(is_direct)?,
            index,
            first_packet,
            next_packet: first_packet,
            last_packet: 0,
            first_needed,
            settled_packet: 0,
            frame_count: 0,
        })
    }

    /// Decodes until no wish is left, or until it must pause.
    fn decode(&mut self, is_last: bool, lease: &mut Lease, stream: Option<&Stream>) -> Result<()> {
        if !self.goes_on(lease) {
            self.wishes.clear();
            return Ok(());
        }
        let mut attempt = self.attempt.take().map_or_else(|| self.begin(lease), Ok)?;
        if let Some((index, _)) = &attempt.index {
            let packets = self.wishes.keys().map(|&frame| index.packet_of(frame));
            attempt.last_packet = packets.max().unwrap_or(0);
        }
        while !self.wishes.is_empty() {
            if !self.goes_on(lease) {
                self.wishes.clear();
                break;
            }
            let failure = match lease.decoder()?.receive()? {
                Received::Frame(picture) => {
                    self.accept(picture, &mut attempt, lease, stream)?;
                    None
                }
                Received::NeedsPacket => match self.next_feed(&mut attempt, is_last)? {
                    Feed::Packet(packet) => lease.send(Some(packet))?,
                    Feed::End => lease.send(None)?,
                    Feed::Pause => break,
                },
                Received::Failure(failure) => Some(failure),
                Received::End => {
                    let complaint = lease.decoder()?.take_complaint();
                    return Err(self.damage(
                        complaint.unwrap_or("the decoder gives no picture for it".to_owned()),
                    ));
                }
            };
            if let Some(Failure { reason, is_fatal }) = failure
                && (is_fatal || attempt.is_harmed_by(&reason))
            {
                return Err(self.damage(reason));
            }
        }
        self.attempt = Some(attempt);
        Ok(())
    }

    fn next_feed(&self, attempt: &mut Attempt, is_last: bool) -> Result<Feed> {
        let Some((index, bitstream)) = &mut attempt.index else {
            return Ok(attempt.packets.read_next().map_or(Feed::End, Feed::Packet));
        };
        let number = attempt.next_packet;
        let frame = index.frame_of(number);
        // A later wish may be for any frame after the last, so such a frame cannot yet be skipped.
        let is_undecided = number > attempt.last_packet || frame > Some(self.last_frame);
        if !is_last && is_undecided && number > attempt.first_packet {
            return Ok(Feed::Pause);
        }
        if number > attempt.last_packet {
            return Ok(Feed::End);
        }
        // Where two recordings are joined, the container flags the last packets of the first. Software
        // can tell whether those are whole.
        let may_be_join =
            self.is_careful && index.entry_point_by(number + JOIN_PACKETS).packet >= number;
        if index.packets[number].is_damaged && number > attempt.first_needed && !may_be_join {
            return Err(self.damage("the file has lost part of the video before it".to_owned()));
        }
        let mut packet = attempt.packets.read(&index.packets, number)?;
        let kind = bitstream.read(&packet);
        if number == attempt.first_packet {
            if !kind.is_entry_point && number > 0 {
                return Err(self.damage("its key frame cannot start a decoder".to_owned()));
            }
            let prefix = &index.entry_point_by(number).prefix;
            packet = bitstream.first_packet(packet, prefix, &self.video.track)?;
            if packet.starts_at_recovery_point || !kind.is_entry_point {
                attempt.settled_packet = number + 2 * SETTLING_FRAMES as usize;
            }
        }
        if !kind.is_entry_point {
            packet.set_flags(0);
        }
        let mut packet = numbered(packet, frame.map_or(NOT_SHOWN, |frame| frame as i64));
        let is_wanted = frame
            .is_some_and(|it| self.wishes.contains_key(&it) || it > self.last_frame && !is_last);
        if !is_wanted && !self.is_careful {
            bitstream.mark_unwanted(&mut packet, kind);
        }
        attempt.next_packet += 1;
        Ok(Feed::Packet(packet))
    }

    fn accept(
        &mut self,
        mut picture: Picture,
        attempt: &mut Attempt,
        lease: &Lease,
        stream: Option<&Stream>,
    ) -> Result<()> {
        let number = match attempt.index {
            Some(_) => usize::try_from(picture.raw.get(AVFrame::pts)).ok(),
            None => Some(attempt.frame_count),
        };
        attempt.frame_count += 1;
        // Frames that are shown before the entry point belong to the run before, and may be flagged.
        let is_own = attempt.index.as_ref().is_some_and(|(index, _)| {
            number.is_some() && number >= index.frame_of(attempt.first_needed)
        });
        let number = number.filter(|number| self.wishes.contains_key(number));
        picture
            .complaint
            .take_if(|complaint| !attempt.is_harmed_by(complaint));
        let damage =
            match is_own && (number.is_some() || attempt.next_packet > attempt.settled_packet) {
                true => picture.take_damage(),
                false => picture.complaint.take(),
            };
        if let Some(cause) = damage {
            return Err(self.damage(cause));
        }
        let Some(number) = number else {
            return Ok(());
        };
        let frame = match self.known_damage(number) {
            Some(error) => Err(Arc::new(error)),
            None => Ok(self.frame(picture, number, lease)?),
        };
        if let Some(recipient) = self.wishes.remove(&number) {
            recipient.receive(frame, stream);
        }
        Ok(())
    }

    fn frame(&self, picture: Picture, number: usize, lease: &Lease) -> Result<Frame> {
        let video = &self.video;
        let mut frame = Frame::new(picture, &video.track, &lease.dropped, video.hdr)?;
        let time = video.times[number];
        let end: Time = video
            .times
            .get(number + 1)
            .copied()
            .unwrap_or(video.duration());
        frame.set_times(time, end.with_tick(time.tick) - time);
        Ok(frame)
    }

    /// The damage that was found in a frame when the video's frames were counted.
    fn known_damage(&self, number: usize) -> Option<Error> {
        let Frames::Counted(damaged) = &self.video.frames else {
            return None;
        };
        let place = damaged.binary_search_by_key(&number, |it| it.0).ok()?;
        let cause = damaged[place].1.to_string();
        Some(Error::DamagedFrame { number, cause })
    }

    fn damage(&self, cause: String) -> Error {
        let number = self
            .wishes
            .keys()
            .next()
            .copied()
            .unwrap_or(self.last_frame);
        Error::DamagedFrame { number, cause }
    }
}

impl Attempt {
    /// Whether what the decoder has just said may touch a wanted frame.
    fn is_harmed_by(&self, complaint: &str) -> bool {
        let is_settling = self.next_packet <= self.settled_packet;
        self.index.is_some()
            && self.next_packet > self.first_needed
            && !(is_settling && is_about_references(complaint))
    }
}

impl Work for Picker {
    type Step = Wish;

    fn advance(
        &mut self,
        wishes: Vec<Wish>,
        is_last: bool,
        lease: &mut Lease,
        stream: Option<&Stream>,
    ) {
        for Wish { frame, recipient } in wishes {
            self.last_frame = self.last_frame.max(frame);
            self.wishes.insert(frame, recipient);
        }
        if matches!(self.video.frames, Frames::Indexed(..)) {
            lease.stop_at_damage();
        }
        while self.failure.is_none() {
            match self.decode(is_last, lease, stream) {
                Ok(()) => break,
                Err(Error::Cancelled) => self.wishes.clear(),
                Err(error) if self.is_careful => self.failure = Some(Arc::new(error)),
                Err(_) => {
                    self.is_careful = true;
                    lease.start_again_in_software();
                }
            }
        }
        if let Some(error) = &self.failure {
            for recipient in mem::take(&mut self.wishes).into_values() {
                recipient.receive(Err(error.clone()), stream);
            }
        }
        if !self.is_careful {
            lease.allow_reuse();
        }
    }

    fn is_awaited(&self) -> bool {
        // A run that has not begun, or has failed, has nothing worth pausing for.
        self.attempt.is_none() || self.wishes.values().any(|it| it.is_awaited())
    }
}
