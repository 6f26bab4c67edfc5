//! The reader's end of the lanes: it chooses each output's frames, and where each output ends.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use anyhow::Result;
use av::{Packet, Time};

use crate::fps::Pacer;
use crate::input::{Frame, Input, Item};
use crate::report::Progress;

pub enum Delivery {
    /// A frame to show `count` times in a row, for `duration` each.
    Frame {
        frame: Arc<Frame>,
        time: Time,
        duration: Time,
        count: u64,
    },
    Packet(Arc<Packet>),
    /// The output has had its last frame, which ends at this time.
    End(Time),
}

/// Feeds one lane. A frame that `fps` drops is never filtered.
pub struct Feed {
    lane: SyncSender<Delivery>,
    pacer: Option<Pacer<Arc<Frame>>>,
    takes_packets: bool,
    limit: u64,
    pub sent: u64,
    /// When its last frame ends, once it has had all that it takes.
    end: Option<Time>,
    has_failed: bool,
}

impl Feed {
    /// `limit` is the most frames that the output takes.
    pub fn new(
        lane: SyncSender<Delivery>,
        pacer: Option<Pacer<Arc<Frame>>>,
        takes_packets: bool,
        limit: Option<u64>,
    ) -> Self {
        Self {
            lane,
            pacer,
            takes_packets,
            limit: limit.unwrap_or(u64::MAX),
            sent: 0,
            end: None,
            has_failed: false,
        }
    }

    fn offer(&mut self, frame: &Arc<Frame>) {
        match &mut self.pacer {
            _ if self.end.is_some() => {}
            Some(pacer) => {
                let due = pacer.offer(frame.clone(), frame.time, frame.duration);
                self.send_paced(due);
            }
            None => self.send_frame(frame.clone(), frame.time, frame.duration, 1),
        }
    }

    pub fn finish(&mut self) {
        let due = self.pacer.as_mut().and_then(Pacer::finish);
        self.send_paced(due);
    }

    fn send_paced(&mut self, due: Option<(Arc<Frame>, std::ops::Range<i64>)>) {
        if let Some(((frame, intervals), pacer)) = due.zip(self.pacer.as_ref()) {
            let [time, duration] =
                [intervals.start, 1].map(|ticks| Time::new(ticks, pacer.interval()));
            self.send_frame(
                frame,
                time,
                duration,
                intervals.end.abs_diff(intervals.start),
            );
        }
    }

    fn send_frame(&mut self, frame: Arc<Frame>, time: Time, duration: Time, count: u64) {
        let count = count.min(self.limit - self.sent);
        if count == 0 {
            return;
        }
        self.sent += count;
        self.send(Delivery::Frame {
            frame,
            time,
            duration,
            count,
        });
        if self.sent == self.limit {
            let end = time + Time::new(count as i64 * duration.ticks, duration.tick);
            (self.end, self.pacer) = (Some(end), None);
            self.send(Delivery::End(end));
        }
    }

    fn send_packet(&mut self, packet: &Arc<Packet>) {
        if self.takes_packets {
            self.send(Delivery::Packet(packet.clone()));
        }
    }

    fn send(&mut self, delivery: Delivery) {
        self.has_failed |= self.lane.send(delivery).is_err();
    }
}

/// Reads the input until it ends, a lane fails, or all have had their frames.
pub fn run(input: &mut Input, feeds: &mut [Feed], progress: &Progress) -> Result<()> {
    while !feeds.iter().any(|feed| feed.has_failed) {
        match input.next_item()? {
            Some(Item::Frame(frame)) => {
                let frame = Arc::from(frame);
                feeds.iter_mut().for_each(|feed| feed.offer(&frame));
                progress.count_frame();
            }
            Some(Item::Packet(packet)) => {
                let packet = Arc::new(packet);
                feeds.iter_mut().for_each(|feed| feed.send_packet(&packet));
            }
            Some(Item::Warning(warning)) => progress.warn(&input.name, &warning),
            Some(Item::PictureWarning(warning)) => progress.warn_of_picture(&input.name, warning),
            None => break,
        }
        // The sound that goes with the last frames may lie further on.
        let ends: Option<Vec<Time>> = feeds.iter().map(|feed| feed.end).collect();
        if let Some(end) = ends.and_then(|ends| ends.into_iter().max())
            && !input.end_other_streams_at(end)
        {
            break;
        }
    }
    Ok(())
}
