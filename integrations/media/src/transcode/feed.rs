//! The reading thread: it takes each item from the source, and sends each output what is due to it.

use std::sync::Arc;

use av::{Packet, Time};
use cuda_filters::pipeline::Feeder;

use super::destination::Message;
use super::dispatch::{Dispatcher, ReadFrame, SharedFrame};
use super::schedule::Schedule;
use crate::error::Result;
use crate::pacer::Pacer;
use crate::route::Route;
use crate::source::{Frame, Item, Source, Timing, Warning};

/// What a [`Transcoder`](crate::Transcoder) tells its caller while it runs.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// One more frame has been read.
    Frame,
    /// About so many frames after it were not decoded, as no output takes them.
    Skipped(u64),
    /// The source has a warning.
    Warning(Warning),
}

struct Output {
    schedule: Schedule<SharedFrame>,
    dispatcher: Dispatcher,
}

pub struct Feed<'a, 'pipeline> {
    feeder: &'a mut Feeder<'pipeline, Message>,
    outputs: Vec<Output>,
    /// Whether the source may leave frames out.
    skips_frames: bool,
}

impl<'a, 'pipeline> Feed<'a, 'pipeline> {
    pub fn new(feeder: &'a mut Feeder<'pipeline, Message>, routes: &[Route]) -> Self {
        let outputs = routes.iter().enumerate().map(|(index, route)| Output {
            schedule: Schedule::new(route),
            dispatcher: Dispatcher::new(index, route),
        });
        Self {
            feeder,
            outputs: outputs.collect(),
            skips_frames: false,
        }
    }

    /// Reads until the source ends or fails, an output fails, or all have had their frames.
    pub fn read(&mut self, source: &mut Source, mut on_event: impl FnMut(Event)) -> Result<()> {
        self.skip_unwanted_frames(source);
        while !self.feeder.has_failed() && self.read_item(source, &mut on_event)? {
            // The audio that goes with the last frames may lie further on.
            if let Some(end) = self.end_of_all()
                && !source.end_other_streams_at(end)
            {
                break;
            }
        }
        Ok(())
    }

    /// Spares the source the frames that `fps` drops from every output, if those are at least half.
    fn skip_unwanted_frames(&mut self, source: &mut Source) {
        let is_sparse = |pacer: &Pacer| pacer.interval().value() * source.rate().value() >= 1.99;
        let mut pacers = Vec::new();
        let mut needs_neighbours = false;
        for route in self
            .outputs
            .iter()
            .map(|output| &output.dispatcher.first_route)
        {
            let is_deinterlaced = route.expects_fields(source.first());
            needs_neighbours |= is_deinterlaced;
            let takes_only_first =
                route.frame_limit() == Some(1) && route.tile().is_none() && !is_deinterlaced;
            match route.pacer() {
                Some(pacer) if is_sparse(&pacer) => pacers.push(pacer),
                None if takes_only_first => {}
                _ => return,
            }
        }
        if pacers.is_empty() {
            return;
        }
        // Fields may still start in mid-stream. A frame from seconds away would show through them.
        for output in &mut self.outputs {
            output.schedule.has_neighbours = needs_neighbours;
        }
        let interval = Time::new(1, source.rate().inverse());
        self.skips_frames = source.skip_frames(move |mut time, mut next| {
            // The deinterlacer reads the frame on each side. Two intervals allow for uneven times.
            if needs_neighbours {
                let step = (next - time).max(interval);
                time = time - step - step;
                next = next + step + step;
            }
            pacers.iter().any(|pacer| pacer.may_take(time, next))
        });
    }

    /// Sends the outputs what waited for a next frame, and counts the longest output's frames.
    pub fn finish(mut self) -> u64 {
        for Output {
            schedule,
            dispatcher,
        } in &mut self.outputs
        {
            schedule.finish(&mut |due| dispatcher.send(self.feeder, due));
        }
        let counts = self.outputs.iter().map(|output| output.schedule.frames);
        counts.max().unwrap_or(0)
    }

    /// Says whether there was an item.
    fn read_item(&mut self, source: &mut Source, on_event: &mut impl FnMut(Event)) -> Result<bool> {
        if source.is_packed() {
            let Some((frame, timing)) = self.feeder.fill(|bytes| source.read_packed(bytes))? else {
                return Ok(false);
            };
            self.offer(ReadFrame::shared(frame, source.first(), None), timing);
            on_event(Event::Frame);
            return Ok(true);
        }
        match source.next().transpose()? {
            Some(Item::Frame(frame)) => {
                let decoded = Arc::<Frame>::from(frame);
                let frame = self.feeder.borrow(decoded.clone());
                let timing = decoded.timing();
                let frame = ReadFrame::shared(frame, decoded.info(), Some(decoded.clone()));
                self.offer(frame, timing);
                on_event(Event::Frame);
                let intervals = timing.duration.with_tick(source.rate().inverse()).ticks;
                if self.skips_frames && intervals > 1 {
                    on_event(Event::Skipped(intervals as u64 - 1));
                }
            }
            Some(Item::Packet(packet)) => self.send_packet(Arc::new(packet)),
            Some(Item::Warning(warning)) => on_event(Event::Warning(warning)),
            None => return Ok(false),
        }
        Ok(true)
    }

    /// When the last output ends, once all have had their frames.
    fn end_of_all(&self) -> Option<Time> {
        let mut ends = self.outputs.iter().map(|output| output.schedule.end);
        ends.try_fold(Time::ZERO, |latest, end| Some(latest.max(end?)))
    }

    fn offer(&mut self, frame: SharedFrame, timing: Timing) {
        for Output {
            schedule,
            dispatcher,
        } in &mut self.outputs
        {
            let order = dispatcher.field_order(&frame);
            let mut send = |due| dispatcher.send(self.feeder, due);
            schedule.offer(frame.clone(), timing, order, &mut send);
        }
    }

    fn send_packet(&mut self, packet: Arc<Packet>) {
        for (index, output) in self.outputs.iter().enumerate() {
            if output.dispatcher.first_route.kind().is_video() {
                self.feeder.send(index, Message::Packet(packet.clone()));
            }
        }
    }
}
