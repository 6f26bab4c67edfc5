//! Chooses what a free thread does next, and counts the decoders and their memory.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::lease::{Kept, Lease};
use super::run::Advance;
use super::{Decoders, Pool};
use crate::decode::track::Track;

/// The queue is searched this far for a run that an open decoder can take.
const SEARCHED_RUNS: usize = 64;

/// The run at the front starts next once so many have started before it.
const MOST_OVERTAKEN: usize = 64;

/// The most decoders that are kept, for each that may work. Files of other sizes need their own.
const KEPT_FOR_EACH_DECODER: usize = 6;

/// How many times longer a core takes over a run than one of two decoders that share an NVDEC unit.
/// On an H100's machine it was 1.7 to 3.5 for H.264. The other codecs cost a core more.
const CPU_SLOWNESS_AT_H264: usize = 4;
const CPU_SLOWNESS: usize = 10;

/// FFmpeg gains little from more threads than this in one decoder.
const MOST_SOFTWARE_THREADS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::decode) enum Side {
    Cpu,
    Nvdec,
}

/// A pool's bounds. Each pair is indexed by [`Side`].
pub(in crate::decode) struct Capacity {
    pub decoders: [usize; 2],
    pub bytes: [usize; 2],
    /// How many software decoders may take runs that NVDEC could.
    pub cpu_helpers: usize,
    pub errands: usize,
}

type Errand = Box<dyn FnOnce(&Decoders) + Send>;

pub(super) enum Task {
    Errand(Errand),
    /// A run that had paused, and still has its decoder.
    Resume(Side, Arc<dyn Advance>),
    Start {
        run: Arc<dyn Advance>,
        lease: Lease,
        /// Decoders to close first, to make room.
        evicted: Vec<Kept>,
    },
}

impl Task {
    pub fn side(&self) -> Option<Side> {
        match self {
            Self::Errand(_) => None,
            Self::Resume(side, _) => Some(*side),
            Self::Start { lease, .. } => Some(lease.side),
        }
    }
}

struct Waiting {
    run: Arc<dyn Advance>,
    track: Arc<Track>,
    times_overtaken: usize,
}

/// A task, by its place in its list.
enum Choice {
    Errand,
    Resume(usize),
    Start(usize, Side),
}

#[derive(Default)]
pub(super) struct Queue {
    errands: VecDeque<Errand>,
    resumed: VecDeque<(Side, Arc<dyn Advance>)>,
    waiting: VecDeque<Waiting>,
    /// The open decoders that no run has, the longest idle first.
    kept: VecDeque<Kept>,
    busy_errands: usize,
    busy: [usize; 2],
    /// The memory of the decoders that runs have.
    leased_bytes: [usize; 2],
    /// NVDEC opens one decoder at a time. The runs that wait meanwhile may get one that falls free.
    is_opening: bool,
}

impl Queue {
    pub fn add_errand(&mut self, errand: Errand) {
        self.errands.push_back(errand);
    }

    pub fn add_run(&mut self, run: Arc<dyn Advance>, track: Arc<Track>) {
        self.waiting.push_back(Waiting {
            run,
            track,
            times_overtaken: 0,
        });
    }

    pub fn resume(&mut self, side: Side, run: Arc<dyn Advance>) {
        self.resumed.push_back((side, run));
    }

    pub fn has_task(&self, capacity: &Capacity) -> bool {
        self.choose(capacity).is_some()
    }

    pub fn take_task(&mut self, pool: &Arc<Pool>) -> Option<Task> {
        let task = match self.choose(&pool.capacity)? {
            Choice::Errand => Task::Errand(self.errands.pop_front()?),
            Choice::Resume(place) => {
                let (side, run) = self.resumed.remove(place)?;
                Task::Resume(side, run)
            }
            Choice::Start(place, side) => self.start(place, side, pool)?,
        };
        *self.busy_count(task.side()) += 1;
        Some(task)
    }

    pub fn end_task(&mut self, side: Option<Side>) {
        *self.busy_count(side) -= 1;
    }

    pub fn end_opening(&mut self) {
        self.is_opening = false;
    }

    pub fn begin_lease(&mut self, side: Side, bytes: usize) {
        self.leased_bytes[side as usize] += bytes;
    }

    pub fn end_lease(&mut self, side: Side, bytes: usize, decoder: Option<Kept>) {
        self.leased_bytes[side as usize] -= bytes;
        self.kept.extend(decoder);
    }

    /// All that waits, and the kept decoders. They must be dropped with no lock held.
    pub fn take_all(&mut self) -> Self {
        Self {
            errands: mem::take(&mut self.errands),
            resumed: mem::take(&mut self.resumed),
            waiting: mem::take(&mut self.waiting),
            kept: mem::take(&mut self.kept),
            ..Self::default()
        }
    }

    pub fn give_up(self) {
        self.resumed.iter().for_each(|(_, run)| run.abandon());
        self.waiting.iter().for_each(|it| it.run.abandon());
    }

    fn busy_count(&mut self, side: Option<Side>) -> &mut usize {
        match side {
            Some(side) => &mut self.busy[side as usize],
            None => &mut self.busy_errands,
        }
    }

    fn choose(&self, capacity: &Capacity) -> Option<Choice> {
        let is_free = |side: Side| self.busy[side as usize] < capacity.decoders[side as usize];
        if let Some(place) = self.resumed.iter().position(|&(side, _)| is_free(side)) {
            return Some(Choice::Resume(place));
        }
        let on = |side, choose: fn(&Self, &Capacity) -> Option<usize>| {
            let place = is_free(side).then(|| choose(self, capacity))??;
            let track = &self.waiting[place].track;
            // One decoder may always work, however little memory is allowed.
            let bytes = self.leased_bytes[side as usize] + Lease::bytes_for(track, side);
            let fits = self.busy[side as usize] == 0 || bytes <= capacity.bytes[side as usize];
            fits.then_some(Choice::Start(place, side))
        };
        let errand = !self.errands.is_empty() && self.busy_errands < capacity.errands;
        on(Side::Nvdec, Self::for_nvdec)
            .or(errand.then_some(Choice::Errand))
            .or_else(|| on(Side::Cpu, Self::for_cpu))
    }

    /// The first run that an open decoder can take, or else the first of all.
    fn for_nvdec(&self, _: &Capacity) -> Option<usize> {
        let runs = self.waiting.iter().enumerate();
        let runs = runs.filter(|(_, run)| !run.track.is_refused_by_nvdec());
        let (first_place, first) = runs.clone().next()?;
        let reach = if first.times_overtaken < MOST_OVERTAKEN {
            SEARCHED_RUNS
        } else {
            1
        };
        let mut near = runs.take(reach);
        let ready = near.find(|(_, run)| self.kept_for(&run.track, Side::Nvdec).is_some());
        (ready.map(|(place, _)| place)).or((!self.is_opening).then_some(first_place))
    }

    /// The first run that NVDEC cannot take. Or else the last of all, if a core will have done that
    /// before NVDEC gets to it.
    fn for_cpu(&self, capacity: &Capacity) -> Option<usize> {
        let nvdec_decoders = capacity.decoders[Side::Nvdec as usize];
        let needs_cpu = |run: &Waiting| nvdec_decoders == 0 || run.track.is_refused_by_nvdec();
        self.waiting.iter().position(needs_cpu).or_else(|| {
            let last = &self.waiting.back()?.track;
            let slowness = match last.codec.as_str() {
                "h264" => CPU_SLOWNESS_AT_H264,
                _ => CPU_SLOWNESS,
            };
            let helps = last.is_bit_exact()
                && self.busy[Side::Cpu as usize] < capacity.cpu_helpers
                && self.waiting.len() > slowness * nvdec_decoders;
            helps.then_some(self.waiting.len() - 1)
        })
    }

    fn kept_for(&self, track: &Track, side: Side) -> Option<usize> {
        self.kept.iter().rposition(|kept| kept.serves(track, side))
    }

    fn start(&mut self, place: usize, side: Side, pool: &Arc<Pool>) -> Option<Task> {
        let capacity = &pool.capacity;
        let Waiting { run, track, .. } = self.waiting.remove(place)?;
        if let Some(first) = self
            .waiting
            .front_mut()
            .filter(|_| place > 0 && side == Side::Nvdec)
        {
            first.times_overtaken += 1;
        }
        // Cores that no other run will take go to this one's decoder, as its threads.
        let runs = 1 + self.busy[Side::Cpu as usize] + self.waiting.len() + self.errands.len();
        let threads =
            (capacity.decoders[Side::Cpu as usize] / runs).clamp(1, MOST_SOFTWARE_THREADS);
        let kept = self
            .kept_for(&track, side)
            .and_then(|place| self.kept.remove(place));
        let opens_nvdec = side == Side::Nvdec && kept.is_none();
        self.is_opening |= opens_nvdec;
        let lease = Lease::new(pool, track, side, kept, threads);
        self.begin_lease(side, lease.bytes);
        let evicted = self.evict(side, capacity);
        Some(Task::Start {
            run,
            lease,
            evicted,
        })
    }

    /// Takes out the longest idle decoders, until the rest are within the bounds.
    fn evict(&mut self, side: Side, capacity: &Capacity) -> Vec<Kept> {
        let room = capacity.bytes[side as usize].saturating_sub(self.leased_bytes[side as usize]);
        let most = match side {
            Side::Cpu => capacity.decoders[side as usize],
            Side::Nvdec => capacity.decoders[side as usize] * KEPT_FOR_EACH_DECODER,
        };
        let mut evicted = Vec::new();
        loop {
            let kept = self.kept.iter().filter(|kept| kept.side == side);
            let bytes: usize = kept.clone().map(|kept| kept.bytes).sum();
            let is_over = bytes > room || kept.count() > most;
            let oldest = self
                .kept
                .iter()
                .position(|kept| is_over && kept.side == side);
            match oldest.and_then(|place| self.kept.remove(place)) {
                Some(decoder) => evicted.push(decoder),
                None => return evicted,
            }
        }
    }
}
