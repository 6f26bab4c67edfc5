//! Streams frames that have times and descriptions of their own. This thread reads, and each output
//! has a lane: a thread that filters and writes the frames that the output takes.

use std::panic::resume_unwind;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use anyhow::{Context, Result};
use av::Time;
use cuda_core::Stream;
use cuda_filters::{Backend, Converter, HostFrame, KernelKind};
use indicatif::ProgressBar;

use crate::feed::{self, Delivery, Feed};
use crate::fps::{Fps, Pacer};
use crate::input::{Frame, Input, Source};
use crate::output::check_later_frame;
use crate::report::{Progress, warn};
use crate::route::Route;
use crate::stream::{Shared, Streamed, lock};

/// The deliveries that wait for a lane. They are few, as each may hold a decoded frame.
const WAITING: usize = 3;

/// One output's filter.
pub struct Lane {
    route: Route,
    fps: Option<Fps>,
    /// The most frames that the output takes.
    limit: Option<u64>,
    gpu: Option<Stream>,
    /// The converter, and the frames that it is for.
    converter: (Converter, Source),
    /// Whether each frame is a picture that gets a file of its own, with its own size and colours.
    is_each_planned: bool,
}

impl Lane {
    pub fn new(route: Route, fps: Option<Fps>, limit: Option<u64>, gpu: Option<&Stream>) -> Self {
        // Frames for a GPU are there before a converter sees them.
        let converter = (Converter::new(&route.ops, Backend::Cpu), route.source);
        Self {
            route,
            fps,
            limit,
            gpu: gpu.cloned(),
            converter,
            is_each_planned: false,
        }
    }

    /// Compiles the kernels for the frames that now come, and says which they are.
    pub fn prepare(&self) -> Result<Vec<KernelKind>> {
        let (converter, source) = &self.converter;
        Ok(self.gpu.as_ref().map_or(Ok(Vec::new()), |stream| {
            converter.prepare(stream, &source.desc)
        })?)
    }

    pub fn missing_compiler(&self) -> Option<cuda_core::Error> {
        self.converter.0.missing_compiler()
    }

    fn run(
        mut self,
        deliveries: Receiver<Delivery>,
        output: &Shared,
        bar: &ProgressBar,
    ) -> Result<()> {
        let mut packed = None;
        for delivery in deliveries {
            match delivery {
                Delivery::Packet(packet) => lock(output).copy(&packet)?,
                Delivery::End(time) => lock(output)
                    .writer()
                    .into_iter()
                    .for_each(|writer| writer.end_at(time)),
                Delivery::Frame {
                    frame,
                    time,
                    duration,
                    count,
                } => {
                    let failure = || format!("cannot filter the frame at {time}");
                    self.filter(&frame, output, &mut packed)
                        .with_context(failure)?;
                    drop(frame);
                    for repeat in 0..count as i64 {
                        let time = time + Time::new(repeat * duration.ticks, duration.tick);
                        match &packed {
                            Some(packed) => lock(output).write(packed.as_bytes())?,
                            None => lock(output).encode(time, duration)?,
                        }
                    }
                }
            }
            let warnings = lock(output).take_warnings();
            warnings
                .iter()
                .for_each(|warning| bar.suspend(|| warn(warning)));
        }
        Ok(())
    }

    /// Filters into the output's encoder, or into `packed` if it has none.
    fn filter(
        &mut self,
        frame: &Frame,
        output: &Shared,
        packed: &mut Option<HostFrame>,
    ) -> Result<()> {
        let frame = match self.route.applies_profile(&frame.source, &frame.metadata) {
            true => frame.in_srgb()?,
            false => frame,
        };
        let is_as_planned =
            (&frame.source, &frame.metadata) == (&self.route.source, &self.route.metadata);
        if self.is_each_planned && !is_as_planned {
            self.route = self
                .route
                .of_picture(frame.source, frame.metadata.clone())?;
            self.converter = (Converter::new(&self.route.ops, Backend::Cpu), frame.source);
            self.prepare()?;
            lock(output).follow(&self.route);
            *packed = None;
        } else if frame.source != self.converter.1 {
            check_later_frame(&self.route, &frame.source.desc)?;
            self.converter = (
                Converter::new(&self.route.ops_for(&frame.source)?, Backend::Cpu),
                frame.source,
            );
            self.prepare()?;
        }
        let (converter, source) = (&self.converter.0, frame.view(self.gpu.as_ref())?);
        if let Some(writer) = lock(output).writer() {
            return Ok(converter.run(source, writer.frame()?)?);
        }
        let packed = match packed {
            Some(packed) => packed,
            None => packed.insert(HostFrame::new(self.route.plan.output())?),
        };
        Ok(converter.run(source, packed.view_mut())?)
    }
}

/// Streams the input down the lanes, until it ends, a lane fails, or all have had their frames.
pub fn run(
    input: &mut Input,
    lanes: Vec<Lane>,
    outputs: &[Shared],
    progress: &Progress,
) -> Result<Streamed> {
    thread::scope(|scope| {
        let (mut feeds, mut threads, bar) = (Vec::new(), Vec::new(), &progress.bar);
        for (mut lane, output) in lanes.into_iter().zip(outputs) {
            lane.is_each_planned = input.is_pictures() && lane.route.kind.is_still();
            let (sender, deliveries) = sync_channel(WAITING);
            let pacer = lane.fps.map(|fps| Pacer::new(fps, lane.route.rate));
            let takes_packets = lock(output).writer().is_some();
            feeds.push(Feed::new(sender, pacer, takes_packets, lane.limit));
            let thread =
                thread::Builder::new().spawn_scoped(scope, || lane.run(deliveries, output, bar));
            threads.push(thread.context("cannot start a thread")?);
        }
        let input_fault = feed::run(input, &mut feeds, progress).err();
        feeds.iter_mut().for_each(Feed::finish);
        let frames = feeds.into_iter().map(|feed| feed.sent).max().unwrap_or(0);
        let outcomes = Vec::from_iter(
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))),
        );
        outcomes.into_iter().collect::<Result<()>>()?;
        Ok(Streamed {
            frames,
            input_fault,
        })
    })
}
