//! Streams frames that have times and descriptions of their own. This thread reads, and each output
//! has a lane: a thread that filters and writes the frames that the output takes.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use anyhow::{Context, Result};
use av::{Packet, Time};
use cuda_core::Stream;
use cuda_filters::{Backend, Converter, HostFrame, KernelKind};
use indicatif::ProgressBar;

use crate::fps::{Fps, Pacer};
use crate::input::{Frame, Input, Item, Source};
use crate::output::loss_in_later_frame;
use crate::report::{Progress, warn};
use crate::route::Route;
use crate::stream::{Shared, Streamed, lock};

/// The deliveries that wait for a lane. They are few, as each may hold one of NVDEC's surfaces.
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
    /// Each warning is given once, however many frames earn it.
    warned: Vec<String>,
}

enum Delivery {
    /// A frame to show `count` times in a row, for `duration` each.
    Frame {
        frame: Arc<Frame>,
        time: Time,
        duration: Time,
        count: u64,
    },
    Packet(Arc<Packet>),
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
            warned: Vec::new(),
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
                Delivery::Frame {
                    frame,
                    time,
                    duration,
                    count,
                } => {
                    self.warn_of_loss(&frame.source, bar);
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
        }
        Ok(())
    }

    fn warn_of_loss(&mut self, source: &Source, bar: &ProgressBar) {
        if *source != self.converter.1
            && let Some(loss) = loss_in_later_frame(self.route.kind, &self.route, &source.desc)
            && !self.warned.contains(&loss)
        {
            bar.suspend(|| warn(&loss));
            self.warned.push(loss);
        }
    }

    /// Filters into the output's encoder, or into `packed` if it has none.
    fn filter(
        &mut self,
        frame: &Frame,
        output: &Shared,
        packed: &mut Option<HostFrame>,
    ) -> Result<()> {
        if frame.source != self.converter.1 {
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

/// The reader's end of a lane. It chooses the frames, so one that `fps` drops is never filtered.
struct Feed {
    lane: SyncSender<Delivery>,
    pacer: Option<Pacer<Arc<Frame>>>,
    takes_packets: bool,
    limit: u64,
    sent: u64,
    /// When its last frame ends, once it has had all that it takes.
    end: Option<Time>,
    has_failed: bool,
}

impl Feed {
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

    fn finish(&mut self) {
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
        if self.sent == self.limit {
            self.end = Some(time + Time::new(count as i64 * duration.ticks, duration.tick));
            self.pacer = None;
        }
        self.send(Delivery::Frame {
            frame,
            time,
            duration,
            count,
        });
    }

    fn send_packet(&mut self, packet: &Arc<Packet>) {
        if self.takes_packets
            && self
                .end
                .zip(packet.time())
                .is_none_or(|(end, time)| time < end)
        {
            self.send(Delivery::Packet(packet.clone()));
        }
    }

    fn send(&mut self, delivery: Delivery) {
        self.has_failed |= self.lane.send(delivery).is_err();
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
        for (lane, output) in lanes.into_iter().zip(outputs) {
            let (sender, deliveries) = sync_channel(WAITING);
            feeds.push(Feed {
                lane: sender,
                pacer: lane.fps.map(|fps| Pacer::new(fps, lane.route.rate)),
                takes_packets: lock(output).writer().is_some(),
                limit: lane.limit.unwrap_or(u64::MAX),
                sent: 0,
                end: None,
                has_failed: false,
            });
            let thread =
                thread::Builder::new().spawn_scoped(scope, || lane.run(deliveries, output, bar));
            threads.push(thread.context("cannot start a thread")?);
        }
        let input_fault = feed(input, &mut feeds, progress).err();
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

fn feed(input: &mut Input, feeds: &mut [Feed], progress: &Progress) -> Result<()> {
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
