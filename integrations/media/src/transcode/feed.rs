//! The reading thread: it takes each item from the source, and sends each output what is due to it.

use std::sync::Arc;

use av::{Packet, Time};
use cuda_filters::pipeline::{Feeder, InputFrame};
use cuda_filters::{Backend, Converter};

use super::destination::Message;
use super::schedule::{Due, Schedule, Showings};
use crate::error::{Error, Result};
use crate::pacer::Pacer;
use crate::route::Route;
use crate::source::{Frame, FrameInfo, Item, Source, Timing, Warning};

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

/// A frame that has been read, in the forms that the outputs have asked for so far.
struct ReadFrame {
    as_read: (InputFrame, FrameInfo),
    /// A picture or a video's frame, which may have a profile to apply.
    decoded: Option<Arc<Frame>>,
    in_srgb: Option<(InputFrame, FrameInfo)>,
}

/// One output, as the reading thread sees it.
struct Output {
    schedule: Schedule,
    first_route: Arc<Route>,
    /// The latest frame that was sent, and its route.
    latest: Option<(FrameInfo, Arc<Route>)>,
    /// For separate pictures that the output's own converter would get wrong: at most three.
    other_converters: Vec<(Arc<Route>, Arc<Converter>)>,
}

pub struct Feed<'a, 'pipeline> {
    feeder: &'a mut Feeder<'pipeline, Message>,
    outputs: Vec<Output>,
    /// The last frame, while a pacer may still choose it.
    previous: Option<ReadFrame>,
    /// Whether the source may leave frames out.
    skips_frames: bool,
}

impl<'a, 'pipeline> Feed<'a, 'pipeline> {
    pub fn new(feeder: &'a mut Feeder<'pipeline, Message>, routes: &[Route]) -> Self {
        let outputs = routes.iter().map(|route| Output {
            schedule: Schedule::new(route),
            first_route: Arc::new(route.clone()),
            latest: None,
            other_converters: Vec::new(),
        });
        Self {
            feeder,
            outputs: outputs.collect(),
            previous: None,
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
        // An output of one frame that has no `fps` takes only the first.
        let routes = self.outputs.iter().map(|output| &output.first_route);
        let routes =
            routes.filter(|route| route.frame_limit() != Some(1) || route.pacer().is_some());
        let pacers: Option<Vec<Pacer>> = routes
            .map(|route| route.pacer().filter(is_sparse))
            .collect();
        if let Some(pacers) = pacers.filter(|pacers| !pacers.is_empty()) {
            let is_wanted = move |time, next| pacers.iter().any(|it| it.may_take(time, next));
            self.skips_frames = source.skip_frames(is_wanted);
        }
    }

    /// Sends the last frame to the outputs that waited for the next, and counts the longest output's frames.
    pub fn finish(mut self) -> u64 {
        if let Some(mut last) = self.previous.take() {
            for index in 0..self.outputs.len() {
                if let Some(showings) = self.outputs[index].schedule.finish() {
                    self.send_frame(index, &mut last, showings);
                }
            }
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
            self.offer(ReadFrame::new(frame, source.first(), None), timing);
            on_event(Event::Frame);
            return Ok(true);
        }
        match source.next().transpose()? {
            Some(Item::Frame(frame)) => {
                let decoded = Arc::<Frame>::from(frame);
                let frame = self.feeder.borrow(decoded.clone());
                let timing = decoded.timing();
                let frame = ReadFrame::new(frame, decoded.info(), Some(decoded.clone()));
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

    fn offer(&mut self, mut frame: ReadFrame, timing: Timing) {
        let mut previous = self.previous.take();
        for index in 0..self.outputs.len() {
            match (self.outputs[index].schedule.offer(timing), &mut previous) {
                (Some(Due::Current(showings)), _) => self.send_frame(index, &mut frame, showings),
                (Some(Due::Previous(showings)), Some(previous)) => {
                    self.send_frame(index, previous, showings)
                }
                _ => {}
            }
        }
        let is_needed = self
            .outputs
            .iter()
            .any(|output| output.schedule.needs_previous());
        self.previous = is_needed.then_some(frame);
    }

    fn send_frame(&mut self, index: usize, frame: &mut ReadFrame, showings: Showings) {
        if let Err(cause) = self.try_send_frame(index, frame, showings) {
            // The output fails in its own time, once it has written the frames before this one.
            let error = cause.in_filter(showings.first.time);
            self.feeder.send(index, Message::Failure(error));
        }
        let output = &self.outputs[index];
        if let Some(end) = output
            .schedule
            .end
            .filter(|_| output.first_route.kind().is_video())
        {
            self.feeder.send(index, Message::End(end));
        }
    }

    fn try_send_frame(
        &mut self,
        index: usize,
        frame: &mut ReadFrame,
        showings: Showings,
    ) -> Result<()> {
        let output = &mut self.outputs[index];
        let (frame, info) = match output.first_route.applies_profile(&frame.as_read.1) {
            true => frame.in_srgb(self.feeder)?,
            false => &mut frame.as_read,
        };
        let route = match &output.latest {
            Some((latest, route)) if latest == info => route.clone(),
            _ => {
                let own_route = output.first_route.for_later_frame(info)?;
                let route = own_route.map_or_else(|| output.first_route.clone(), Arc::new);
                self.feeder
                    .substitute(index, output.other_converter(&route));
                output.latest = Some((info.clone(), route.clone()));
                route
            }
        };
        self.feeder
            .send_frame(index, frame, Message::Frame(route, showings));
        Ok(())
    }

    fn send_packet(&mut self, packet: Arc<Packet>) {
        for (index, output) in self.outputs.iter().enumerate() {
            if output.first_route.kind().is_video() {
                self.feeder.send(index, Message::Packet(packet.clone()));
            }
        }
    }
}

impl ReadFrame {
    fn new(frame: InputFrame, info: &FrameInfo, decoded: Option<Arc<Frame>>) -> Self {
        Self {
            as_read: (frame, info.clone()),
            decoded,
            in_srgb: None,
        }
    }

    /// The frame with its profile applied. That is done once, for all the outputs that need it.
    fn in_srgb(&mut self, feeder: &Feeder<'_, Message>) -> Result<&mut (InputFrame, FrameInfo)> {
        if let Some(converted) = self.in_srgb.take() {
            return Ok(self.in_srgb.insert(converted));
        }
        let decoded = self.decoded.as_ref();
        let converted = decoded
            .ok_or(Error::Misuse("packed frames have no profile"))?
            .to_srgb()?;
        let info = converted.info().clone();
        Ok(self
            .in_srgb
            .insert((feeder.borrow(Arc::new(converted)), info)))
    }
}

impl Output {
    /// The converter for a picture's own `route`, unless the output's own will do.
    fn other_converter(&mut self, route: &Arc<Route>) -> Option<Arc<Converter>> {
        if route.converts_like(&self.first_route) {
            return None;
        }
        let known = self
            .other_converters
            .iter()
            .find(|(known, _)| route.converts_like(known));
        if let Some((_, converter)) = known {
            return Some(converter.clone());
        }
        let converter = Arc::new(route.converter(Backend::InPlace).with_varied_sizes());
        self.other_converters
            .push((route.clone(), converter.clone()));
        Some(converter)
    }
}
