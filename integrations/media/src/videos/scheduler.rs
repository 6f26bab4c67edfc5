//! Turns clips into work for a pool of decoders.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use av::{Decoders, IndexedVideo, OpenRun, Recipient};

use super::request::{Delivery, Pending, Place, Request};
use super::{Clip, Selection, Video};
use crate::error::Result;
use crate::lock;

/// A clip of a video that is not yet open is taken to need at most so many runs.
const USUAL_RUNS: usize = 8;

/// Takes requests for clips, and has them decoded. It may move between threads.
///
/// When a request takes up a video where the last left off, the same decoder goes on. So give each
/// stream of requests a scheduler of its own. They are cheap, and any number can share one pool.
#[derive(Debug)]
pub struct Scheduler {
    decoders: Decoders,
    open_run: Arc<Mutex<Option<OpenRun>>>,
}

/// The clips of one video, with their indices in the request.
type Clips = Vec<(usize, Selection)>;

impl Scheduler {
    /// A scheduler for this pool.
    pub fn new(decoders: &Decoders) -> Self {
        Self {
            decoders: decoders.clone(),
            open_run: Arc::default(),
        }
    }

    /// Queues the frames of `clips`. Does not block: videos are opened on the pool's threads.
    ///
    /// `deliver` is called once for each frame, on those threads and in any order. A video that cannot
    /// be read, and an error of `deliver`, fail only the clips that they touch.
    pub fn request(
        &mut self,
        clips: &[Clip],
        deliver: impl Fn(Delivery<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Pending {
        let videos = clips.iter().map(|clip| clip.video.clone());
        let request = Request::new(videos.collect(), Box::new(deliver));
        let mut run_count = 0;
        for (video, clips) in by_video(clips) {
            if let Some(index) = video.opened() {
                let wanted = wanted_frames(&request, index, &clips);
                run_count += self
                    .decoders
                    .decode(index, wanted, &mut lock(&self.open_run));
                continue;
            }
            let frame_counts = clips.iter().map(|(_, selection)| selection.frame_count());
            run_count += frame_counts
                .map(|count| count.unwrap_or(USUAL_RUNS).min(USUAL_RUNS))
                .sum::<usize>();
            let places = clips.iter().map(|&(clip, _)| Place { clip, position: 0 });
            let ticket = request.ticket(places.collect());
            let request = request.clone();
            self.decoders.spawn(move |decoders| {
                if !ticket.is_wanted() {
                    return;
                }
                let outcome = video.open_while(|| ticket.is_wanted()).map(|index| {
                    decoders.decode(index, wanted_frames(&request, index, &clips), &mut None);
                });
                ticket.settle(outcome);
            });
        }
        Pending {
            request,
            open_run: self.open_run.clone(),
            run_count,
            _decoders: self.decoders.clone(),
        }
    }
}

/// The videos in the order in which they first appear.
fn by_video(clips: &[Clip]) -> Vec<(Video, Clips)> {
    let mut groups: Vec<(Video, Clips)> = Vec::new();
    let mut known = HashMap::new();
    for (index, clip) in clips.iter().enumerate() {
        let group = *known
            .entry(Arc::as_ptr(&clip.video.0))
            .or_insert(groups.len());
        if group == groups.len() {
            groups.push((clip.video.clone(), Vec::new()));
        }
        groups[group].1.push((index, clip.selection.clone()));
    }
    groups
}

/// A frame that several places ask for is decoded once.
fn wanted_frames(
    request: &Arc<Request>,
    video: &IndexedVideo,
    clips: &Clips,
) -> BTreeMap<usize, Box<dyn Recipient>> {
    let mut places: BTreeMap<usize, Vec<Place>> = BTreeMap::new();
    for &(clip, ref selection) in clips {
        match selection.numbers(video) {
            Ok(numbers) => {
                for (position, number) in numbers.into_iter().enumerate() {
                    places
                        .entry(number)
                        .or_default()
                        .push(Place { clip, position });
                }
            }
            Err(error) => request.fail(clip, Arc::new(error)),
        }
    }
    let recipient = |places| Box::new(request.ticket(places)) as Box<dyn Recipient>;
    places
        .into_iter()
        .map(|(number, places)| (number, recipient(places)))
        .collect()
}
