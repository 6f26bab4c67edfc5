//! Decodes one run on a thread of the pool, and tells the reader all that happens.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use av_sys::AVFrame;
use cuda_core::Stream;

use crate::decode::decoder::{Failure, Received, SETTLING_FRAMES, is_about_references};
use crate::decode::pool::{Lease, Work};
use crate::decode::video::Picture;
use crate::device::FramePool;
use crate::raw::Fields;
use crate::{Error, Packet, Result};

pub struct Step {
    pub packet: Packet,
    /// It counts the video's packets.
    pub number: u64,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Wanted,
    /// It is decoded only for the frames that refer to it.
    Reference,
    /// Its frame belongs to the run before, and cannot be decoded in this one.
    Leading,
}

pub enum Event {
    Frame(Picture),
    Failure(Failure),
    /// The packet of this number has been decoded, and the frames that it brought out have been sent.
    Decoded(u64),
    /// The run's last event.
    End(Result<()>),
}

pub struct RunDecoder {
    /// `None` once the run has ended.
    events: Option<Sender<Event>>,
    frames: Arc<FramePool>,
    /// The times of the frames that are not wanted, and may still come out.
    unwanted: BTreeSet<i64>,
    /// For so many more packets, a missing reference is one from before the run, and no damage.
    settling_packets: u64,
}

impl RunDecoder {
    pub fn new(events: Sender<Event>, frames: &Arc<FramePool>) -> Self {
        Self {
            events: Some(events),
            frames: frames.clone(),
            unwanted: BTreeSet::new(),
            settling_packets: 0,
        }
    }

    fn tell(&self, event: Event) -> Result<()> {
        let sent = self.events.as_ref().map(|events| events.send(event));
        sent.and_then(Result::ok).ok_or(Error::Cancelled)
    }

    fn decode(&mut self, steps: Vec<Step>, is_last: bool, lease: &mut Lease) -> Result<()> {
        // A decoder that was taken over in mid-stream may have frames ready.
        self.take_frames(lease, Role::Wanted)?;
        for Step {
            packet,
            number,
            role,
        } in steps
        {
            if packet.starts_at_recovery_point {
                self.settling_packets = 2 * SETTLING_FRAMES;
            }
            let [time, ..] = packet.ticks();
            match role {
                Role::Wanted => self.unwanted.remove(&time),
                Role::Reference | Role::Leading => self.unwanted.insert(time),
            };
            let failure = lease.send(Some(packet))?;
            self.tell_failure(failure, role)?;
            self.take_frames(lease, role)?;
            self.settling_packets = self.settling_packets.saturating_sub(1);
            self.tell(Event::Decoded(number))?;
        }
        if !is_last {
            return Ok(());
        }
        // If software takes over at the end, it must be told of the end too.
        loop {
            let failure = lease.send(None)?;
            self.tell_failure(failure, Role::Wanted)?;
            if self.take_frames(lease, Role::Wanted)? {
                break;
            }
        }
        let complaint = lease.decoder()?.take_complaint();
        let failure = complaint.map(|reason| Failure {
            reason,
            is_fatal: false,
        });
        self.tell_failure(failure, Role::Wanted)
    }

    /// Sends on the frames that are ready, and says whether the decoder has ended.
    fn take_frames(&mut self, lease: &mut Lease, role: Role) -> Result<bool> {
        loop {
            let decoder = lease.decoder()?;
            match decoder.receive()? {
                Received::Frame(mut picture) => {
                    let time = picture.raw.get(AVFrame::pts);
                    self.unwanted = self.unwanted.split_off(&time);
                    picture.complaint.take_if(|it| self.is_settling(it));
                    if !self.unwanted.contains(&time) {
                        decoder.move_into(&self.frames, &mut picture);
                        self.tell(Event::Frame(picture))?;
                    } else if let Some(reason) = picture.take_damage() {
                        let is_fatal = false;
                        self.tell_failure(Some(Failure { reason, is_fatal }), role)?;
                    }
                }
                Received::Failure(failure) => self.tell_failure(Some(failure), role)?,
                Received::NeedsPacket => return Ok(false),
                Received::End => return Ok(true),
            }
        }
    }

    fn is_settling(&self, complaint: &str) -> bool {
        self.settling_packets > 0 && is_about_references(complaint)
    }

    fn tell_failure(&self, failure: Option<Failure>, role: Role) -> Result<()> {
        match failure {
            Some(failure) if failure.is_fatal => {
                self.tell(Event::Failure(failure))?;
                Err(Error::Cancelled)
            }
            Some(failure) if role != Role::Leading && !self.is_settling(&failure.reason) => {
                self.tell(Event::Failure(failure))
            }
            _ => Ok(()),
        }
    }
}

impl Work for RunDecoder {
    type Step = Step;

    fn advance(&mut self, steps: Vec<Step>, is_last: bool, lease: &mut Lease, _: Option<&Stream>) {
        if self.events.is_none() || lease.is_cancelled() {
            return;
        }
        let outcome = self.decode(steps, is_last, lease);
        if outcome.is_ok() && is_last {
            lease.allow_reuse();
        }
        if outcome.is_err() || is_last {
            let _ = self.tell(Event::End(outcome));
            self.events = None;
        }
    }
}
