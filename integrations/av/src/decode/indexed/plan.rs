//! Cuts the wanted frames of a video into runs, and gives them to a pool.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use cuda_core::Stream;

use super::picker::{Picker, Wish};
use super::{Frames, IndexedVideo};
use crate::decode::pool::{Decoders, Run};
use crate::{Error, Frame};

/// A shorter run takes in the next if that adjoins it. Else each frame of an intra-only video would
/// be a run, and open the file anew.
const LEAST_RUN: usize = 16;

/// Takes one frame that was asked for, on a thread of the pool. If the pool is closed first, it is
/// only dropped.
pub trait Recipient: Send + 'static {
    /// Takes the frame, or the reason why there is none. If the pool has a GPU, `stream` is one that
    /// only this thread uses, and the frame may be in host memory all the same.
    fn receive(self: Box<Self>, frame: Result<Frame, Arc<Error>>, stream: Option<&Stream>);

    /// Whether the frame is still wanted.
    fn is_wanted(&self) -> bool;

    /// Whether someone is waiting for the frame. See [`OpenRun`].
    fn is_awaited(&self) -> bool;
}

/// The last run of a call of [`Decoders::decode`]. If the next call wants later frames of the same
/// GOP, that run's decoder goes on, and no frame is decoded twice.
///
/// So the run may hold its last frames back. They come once this is dropped, or once their
/// recipients are awaited and [`Self::hurry`] is called.
pub struct OpenRun {
    run: Run<Picker>,
    video: Arc<IndexedVideo>,
    entry_point: usize,
    last_frame: usize,
}

impl OpenRun {
    /// Makes the run look whether any of its recipients is awaited.
    pub fn hurry(&self) {
        let _ = self.run.push(Vec::new());
    }
}

impl Decoders {
    /// Queues the decoding of frames by their numbers, and counts the runs that this starts. Does not
    /// block. `open` is the last run of the call before, and is replaced with this call's.
    ///
    /// No GOP without a wanted frame is read. A run ends with its last wanted frame, and skips those
    /// that nothing refers to. The frames come in any order.
    pub fn decode(
        &self,
        video: &Arc<IndexedVideo>,
        mut wanted: BTreeMap<usize, Box<dyn Recipient>>,
        open: &mut Option<OpenRun>,
    ) -> usize {
        for (number, recipient) in wanted.split_off(&video.times.len()) {
            let reason = format!("it has only {} frames", video.times.len());
            let error = Error::ffmpeg(format!("decode frame {number}"), reason);
            recipient.receive(Err(Arc::new(error)), None);
        }
        let mut runs = runs_of(video, wanted);
        let Some((&entry_point, last_wishes)) = runs.last_key_value() else {
            return 0;
        };
        let last_frame = last_wishes.last().map_or(0, |wish| wish.frame);

        if let Some(open) = open.as_mut().filter(|open| Arc::ptr_eq(&open.video, video))
            && let Some(mut first) = runs.first_entry()
            && *first.key() == open.entry_point
            && first.get()[0].frame > open.last_frame
        {
            match open.run.push(std::mem::take(first.get_mut())) {
                Ok(()) => drop(first.remove()),
                Err(wishes) => *first.get_mut() = wishes,
            }
            open.last_frame = last_frame;
        }
        if matches!(video.frames, Frames::Counted(_)) {
            // The frames were counted in software, and NVDEC may make others of damaged packets.
            video.track.note_try_on_nvdec(false);
        }
        let count = runs.len();
        let pickers = runs
            .into_iter()
            .map(|(start, wishes)| (Picker::new(video, start), wishes));
        if let Some(run) = Run::start_all(self, &video.track, pickers) {
            *open = Some(OpenRun {
                run,
                video: video.clone(),
                entry_point,
                last_frame,
            });
        }
        count
    }
}

/// The wishes in the order of their frames, by the packet that their run starts at.
fn runs_of(
    video: &IndexedVideo,
    wanted: BTreeMap<usize, Box<dyn Recipient>>,
) -> BTreeMap<usize, Vec<Wish>> {
    let mut runs: BTreeMap<usize, Vec<Wish>> = BTreeMap::new();
    let mut start = 0;
    let mut end = 0;
    for (frame, recipient) in wanted {
        if let Frames::Indexed(index, _) = &video.frames {
            let entry_point = index.entry_point_for(frame).packet;
            let adjoins = (start..=end).contains(&entry_point) && entry_point < start + LEAST_RUN;
            if !adjoins {
                start = entry_point;
            }
            end = index.packet_of(frame) + 1;
        }
        runs.entry(start)
            .or_default()
            .push(Wish { frame, recipient });
    }
    runs
}

impl fmt::Debug for OpenRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenRun")
            .field("last_frame", &self.last_frame)
            .finish_non_exhaustive()
    }
}
