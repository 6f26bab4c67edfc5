//! Chooses one output's frames by their times, and says where the output ends.
//!
//! A frame waits for the next if it is to be deinterlaced. It is then paced, perhaps split into its
//! fields, and shown or put on a sheet. `F` is a handle to a frame.

use std::ops::Range;

use av::Time;
use cuda_filters::pipeline::{Fields, Tile};
use cuda_filters::{Field, FieldOrder};

use crate::pacer::Pacer;
use crate::route::{Doubling, Route, divided};
use crate::source::Timing;

/// A frame that an output shows `count` times in a row, from `first` on.
#[derive(Clone, Copy)]
pub struct Showings {
    pub first: Timing,
    pub count: u64,
}

impl Showings {
    pub fn once(first: Timing) -> Self {
        Self { first, count: 1 }
    }

    pub fn each(self) -> impl Iterator<Item = Timing> {
        (0..self.count).map(move |index| Timing {
            time: self.start_of(index),
            ..self.first
        })
    }

    fn start_of(self, index: u64) -> Time {
        let Timing { time, duration } = self.first;
        time + Time::new(index as i64 * duration.ticks, duration.tick)
    }
}

/// A frame of the source, or one of its fields.
#[derive(Clone)]
pub struct Picture<F> {
    pub frame: F,
    pub fields: Option<Fields<F>>,
}

/// What an output is to be sent.
pub enum Due<F> {
    /// A picture to show. If the output has a `tile`, it is the next cell, and comes once.
    Picture(Picture<F>, Showings),
    Sheet(Timing),
    /// The output has had all that it takes, which ends at this time.
    End(Time),
}

/// How far a sheet has been filled.
struct Sheet {
    tile: Tile,
    /// The cells that are taken, with the empty ones at the start.
    cells: u32,
    /// From the start of its first new frame to the end of its latest, once it has one.
    timing: Option<Timing>,
}

/// This is the one place where an output's frames are counted.
pub struct Schedule<F> {
    /// A frame that cannot be deinterlaced until the next has come.
    waiting: Option<(Picture<F>, Timing)>,
    /// Whether the source gives the frames on either side of each one that is deinterlaced.
    pub has_neighbours: bool,
    doubling: Option<Doubling>,
    pacer: Option<Pacer>,
    /// The picture that the pacer was offered last. Whether that is taken shows only with the next.
    undecided: Option<Picture<F>>,
    sheet: Option<Sheet>,
    limit: u64,
    pub frames: u64,
    /// When the output's last frame ends, once it has had all that it takes.
    pub end: Option<Time>,
}

impl<F: Clone> Schedule<F> {
    pub fn new(route: &Route) -> Self {
        let limit = route.frame_limit().unwrap_or(u64::MAX);
        let sheet = route.tile().map(|tile| Sheet {
            tile,
            cells: tile.init_padding,
            timing: None,
        });
        Self {
            waiting: None,
            has_neighbours: true,
            doubling: route.doubling(),
            pacer: route.pacer(),
            undecided: None,
            sheet,
            limit,
            frames: 0,
            end: (limit == 0).then_some(Time::ZERO),
        }
    }

    /// Sends what is due now that the source has given `frame`. It has an `order` if it is to be deinterlaced.
    pub fn offer(
        &mut self,
        frame: F,
        timing: Timing,
        order: Option<FieldOrder>,
        send: &mut impl FnMut(Due<F>),
    ) {
        let previous = self.release_waiting(Some(&frame), send);
        let fields = order.map(|order| Fields {
            order,
            field: Field::First,
            previous,
            next: None,
        });
        let picture = Picture { frame, fields };
        match order {
            Some(_) if self.has_neighbours => self.waiting = Some((picture, timing)),
            _ => self.release(picture, timing, send),
        }
        if self.end.is_some() {
            self.waiting = None;
            self.undecided = None;
        }
    }

    /// Sends what is still due, now that the source has ended.
    pub fn finish(&mut self, send: &mut impl FnMut(Due<F>)) {
        self.release_waiting(None, send);
        if let Some(intervals) = self.pacer.as_mut().map(Pacer::finish) {
            self.show_undecided(intervals, send);
        }
        self.end_sheet(send);
    }

    /// Gives the frame that waited, if any.
    fn release_waiting(&mut self, next: Option<&F>, send: &mut impl FnMut(Due<F>)) -> Option<F> {
        let (mut picture, timing) = self.waiting.take()?;
        let frame = picture.frame.clone();
        picture.fields.as_mut()?.next = next.cloned();
        self.release(picture, timing, send);
        Some(frame)
    }

    fn release(&mut self, picture: Picture<F>, timing: Timing, send: &mut impl FnMut(Due<F>)) {
        if self.doubling != Some(Doubling::BeforePacer) {
            return self.pace(picture, timing, send);
        }
        for (field, timing) in picture.each_field(timing) {
            self.pace(field, timing, send);
        }
    }

    fn pace(&mut self, picture: Picture<F>, timing: Timing, send: &mut impl FnMut(Due<F>)) {
        let Some(pacer) = &mut self.pacer else {
            return self.show(picture, Showings::once(timing), send);
        };
        let intervals = pacer.offer(timing);
        self.show_undecided(intervals, send);
        self.undecided = Some(picture);
    }

    fn show_undecided(&mut self, intervals: Range<i64>, send: &mut impl FnMut(Due<F>)) {
        let (Some(picture), Some(pacer)) = (self.undecided.take(), &self.pacer) else {
            return;
        };
        let first = Timing {
            time: Time::new(intervals.start, pacer.interval()),
            duration: Time::new(1, pacer.interval()),
        };
        let count = intervals.end.abs_diff(intervals.start);
        let showings = Showings { first, count };
        if self.doubling != Some(Doubling::AfterPacer) {
            return self.show(picture, showings, send);
        }
        for (field, timing) in showings
            .each()
            .flat_map(|timing| picture.each_field(timing))
        {
            if self.end.is_some() {
                break;
            }
            self.show(field, Showings::once(timing), send);
        }
    }

    fn show(&mut self, picture: Picture<F>, showings: Showings, send: &mut impl FnMut(Due<F>)) {
        if self.sheet.is_none() {
            let count = showings.count.min(self.limit - self.frames);
            if count > 0 {
                let showings = Showings { count, ..showings };
                send(Due::Picture(picture, showings));
                self.count(showings, send);
            }
            return;
        }
        for timing in showings.each() {
            let Some(sheet) = self.sheet.as_mut().filter(|_| self.end.is_none()) else {
                break;
            };
            send(Due::Picture(picture.clone(), Showings::once(timing)));
            sheet.add(timing);
            if sheet.cells == sheet.tile.cells {
                self.end_sheet(send);
            }
        }
    }

    /// Sends the sheet, unless it has no new frame.
    fn end_sheet(&mut self, send: &mut impl FnMut(Due<F>)) {
        if let Some(sheet) = &mut self.sheet
            && let Some(timing) = sheet.timing.take()
        {
            sheet.cells = sheet.tile.overlap;
            send(Due::Sheet(timing));
            self.count(Showings::once(timing), send);
        }
    }

    fn count(&mut self, showings: Showings, send: &mut impl FnMut(Due<F>)) {
        self.frames += showings.count;
        if self.frames == self.limit {
            let end = showings.start_of(showings.count);
            self.end = Some(end);
            send(Due::End(end));
        }
    }
}

impl<F: Clone> Picture<F> {
    /// Its two fields, each for half of its time. A frame that is not deinterlaced comes twice.
    fn each_field(&self, timing: Timing) -> [(Self, Timing); 2] {
        let tick = divided(timing.time.tick, 2);
        let whole = timing.duration.with_tick(tick);
        let first = Timing {
            time: timing.time.with_tick(tick),
            duration: Time::new(whole.ticks / 2, tick),
        };
        let second = Timing {
            time: first.time + first.duration,
            duration: whole - first.duration,
        };
        let mut later = self.clone();
        if let Some(fields) = &mut later.fields {
            fields.field = Field::Second;
        }
        [(self.clone(), first), (later, second)]
    }
}

impl Sheet {
    fn add(&mut self, cell: Timing) {
        let time = self.timing.map_or(cell.time, |sheet| sheet.time);
        let duration = cell.time + cell.duration - time;
        self.timing = Some(Timing { time, duration });
        self.cells += 1;
    }
}
