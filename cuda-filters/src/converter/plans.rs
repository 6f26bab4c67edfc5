//! A converter's one cache: for each description, its plan and what the back ends make of that.

use std::sync::{Arc, Mutex, OnceLock};

use lru::LruCache;

use super::gpu::GpuPlacements;
use crate::cache::{get_cloned, lock};
use crate::{FrameDesc, Plan, Rect, Result, cpu};

/// How many steady descriptions are kept, and how many transient ones.
pub(super) const KEPT_PLANS: usize = 32;

/// Moving a crop by a multiple of this changes nothing in its plan. It keeps every chroma sample
/// and both fields where they were.
const CROP_PERIOD: u32 = 4;

/// A decoder pads a picture to whole coding blocks, and the largest of those has this side.
const LARGEST_CODING_BLOCK: u32 = 128;

type Planner = dyn Fn(&FrameDesc) -> Result<Plan> + Send + Sync;

type Entries = LruCache<FrameDesc, (Arc<Entry>, Lifetime)>;

pub(super) struct Plans {
    planner: Box<Planner>,
    /// Whether no description counts as steady.
    pub has_varied_sizes: bool,
    entries: Mutex<Entries>,
}

/// All that is kept for one description.
pub(super) struct Entry {
    pub plan: Plan,
    on_cpu: OnceLock<cpu::Placement>,
    pub on_gpus: GpuPlacements,
}

/// How long a description is likely to be of use. An entry pushes out only those of its own
/// lifetime, so a zooming crop costs the other streams nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lifetime {
    /// It may never come again, and is not worth tables of weights on a GPU.
    Transient,
    Steady,
    /// It is never dropped, since a captured graph may hold the addresses of its tables.
    Prepared,
}

impl Plans {
    /// `planner` must give a plan whose source is the description that it is asked for.
    pub fn new(planner: impl Fn(&FrameDesc) -> Result<Plan> + Send + Sync + 'static) -> Self {
        Self {
            planner: Box::new(planner),
            has_varied_sizes: false,
            entries: Mutex::new(LruCache::unbounded()),
        }
    }

    /// The entry for just this description.
    pub fn get(&self, source: &FrameDesc) -> Result<Arc<Entry>> {
        match self.find(source) {
            Some((entry, _)) => Ok(entry),
            None => self.add(source, self.likely_lifetime(source)),
        }
    }

    /// As [`Self::get`], but the entry is kept from now on.
    pub fn prepared(&self, source: &FrameDesc) -> Result<Arc<Entry>> {
        let entry = self.get(source)?;
        Ok(self.keep(entry, Lifetime::Prepared))
    }

    /// The entry that a GPU runs `source` with, and whether that is worth tables, which take most of
    /// a millisecond to make. With no tables, one entry serves a crop that moves.
    pub fn for_gpu(&self, source: &FrameDesc) -> Result<(Arc<Entry>, bool)> {
        match self.find(source) {
            Some((entry, Lifetime::Steady | Lifetime::Prepared)) => return Ok((entry, true)),
            None if self.likely_lifetime(source) == Lifetime::Steady => {
                return Ok((self.add(source, Lifetime::Steady)?, true));
            }
            _ => {}
        }
        let moved = near_corner(source)?;
        match self.find(&moved) {
            Some((entry, _)) => Ok((entry, false)),
            None => Ok((self.add(&moved, Lifetime::Transient)?, false)),
        }
    }

    #[cfg(test)]
    pub fn contains(&self, source: &FrameDesc) -> bool {
        lock(&self.entries).contains(source)
    }

    fn find(&self, source: &FrameDesc) -> Option<(Arc<Entry>, Lifetime)> {
        get_cloned(&mut lock(&self.entries), source)
    }

    fn add(&self, source: &FrameDesc, lifetime: Lifetime) -> Result<Arc<Entry>> {
        let entry = Entry {
            plan: (self.planner)(source)?,
            on_cpu: OnceLock::new(),
            on_gpus: GpuPlacements::default(),
        };
        Ok(self.keep(Arc::new(entry), lifetime))
    }

    /// Gives `entry` at least this lifetime. If another thread has planned the same description in
    /// the meantime, its entry is the one that is kept and returned.
    fn keep(&self, entry: Arc<Entry>, lifetime: Lifetime) -> Arc<Entry> {
        let mut entries = lock(&self.entries);
        let kept = entries.get_or_insert_mut(*entry.plan.source(), || (entry.clone(), lifetime));
        kept.1 = kept.1.max(lifetime);
        let kept = kept.0.clone();

        let oldest = excess(&entries, lifetime);
        let oldest = oldest.and_then(|source| entries.pop(&source));
        // Dropping an entry may wait for a GPU.
        drop(entries);
        drop(oldest);
        kept
    }

    /// A crop rectangle counts as steady if it may just hide a decoder's padding. One that moves or
    /// zooms may pass through that shape too, but then it is not the first in frames of its size.
    fn likely_lifetime(&self, source: &FrameDesc) -> Lifetime {
        let is_steady = !is_cropped(source) || hides_only_padding(source) && self.is_first(source);
        if is_steady && !self.has_varied_sizes {
            Lifetime::Steady
        } else {
            Lifetime::Transient
        }
    }

    /// Whether the crop rectangle of `source` is the first that is kept for frames of its size.
    fn is_first(&self, source: &FrameDesc) -> bool {
        let mut is_first = true;
        for (other, (_, lifetime)) in lock(&self.entries).iter() {
            match lifetime {
                _ if other.size() != source.size() || !is_cropped(other) => {}
                Lifetime::Steady => return other.crop() == source.crop(),
                Lifetime::Transient => is_first = false,
                Lifetime::Prepared => {}
            }
        }
        is_first
    }
}

impl Entry {
    /// The weights for the CPU, which the first call makes.
    pub fn on_cpu(&self) -> &cpu::Placement {
        self.on_cpu.get().unwrap_or_else(|| {
            let made = cpu::Placement::new(&self.plan);
            self.on_cpu.get_or_init(|| made)
        })
    }

    fn is_placed(&self) -> bool {
        self.on_cpu.get().is_some() || !self.on_gpus.is_empty()
    }
}

/// The description to drop, if more than [`KEPT_PLANS`] have this lifetime. It is never the latest.
///
/// One that is only planned goes first. FFmpeg's filter asks for the plan of each place that a crop
/// moves to, and those plans must not push out the placements that the crop runs with.
fn excess(entries: &Entries, lifetime: Lifetime) -> Option<FrameDesc> {
    if lifetime == Lifetime::Prepared {
        return None;
    }
    let alike = || entries.iter().filter(|(_, kept)| kept.1 == lifetime);
    let oldest = alike().nth(KEPT_PLANS)?;
    let unplaced = alike().skip(1).filter(|(_, kept)| !kept.0.is_placed());
    Some(*unplaced.last().unwrap_or(oldest).0)
}

fn is_cropped(source: &FrameDesc) -> bool {
    source.crop().size() != source.size()
}

/// Whether the crop rectangle may be there just to hide a decoder's padding, as when 1080 rows are
/// coded as 1088.
fn hides_only_padding(source: &FrameDesc) -> bool {
    let stored = source.size().sides();
    let visible = source.crop().size().sides();
    source.crop().corner() == [0, 0]
        && (0..2).all(|d| stored[d] - visible[d] < LARGEST_CODING_BLOCK)
}

/// `source` with its crop rectangle as near to the corner as it can be with the same plan.
pub(crate) fn near_corner(source: &FrameDesc) -> Result<FrameDesc> {
    let crop = source.crop();
    let [x, y] = crop.corner().map(|place| place % CROP_PERIOD);
    source.with_crop(Rect { x, y, ..crop })
}
