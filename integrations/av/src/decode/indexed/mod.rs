//! Decodes frames that are chosen by their numbers.
//!
//! `mp4` or `scan` makes a `listing`, and that the `index`. `plan` cuts the wanted frames into runs, and a `picker` decodes
//! each, from the `packets` that it reads itself.

mod file;
mod index;
mod listing;
mod mp4;
mod packets;
mod picker;
mod plan;
mod scan;

pub use file::VideoFile;
pub use plan::{OpenRun, Recipient};

use std::fmt;
use std::sync::{Arc, OnceLock};

use cuda_filters::{FrameDesc, Ratio};

use self::file::Stamp;
use self::index::Index;
use self::packets::Packets;
use self::scan::Progress;
use super::bitstream::Bitstream;
use super::frame::stated_desc;
use super::on_gpu::Dropped;
use super::track::Track;
use super::{Frame, Reader, USUAL_DURATION};
use crate::{Error, Hdr, Result, Time};

/// A video whose frames are known by number: those of a plain decode, counted from 0. Threads may share it.
///
/// An mp4 or a mov is opened from its own index. Another container's packets are read once. A video
/// whose packets do not tell its frames, such as an AVI with B-frames, is decoded once.
pub struct IndexedVideo {
    file: VideoFile,
    stamp: Stamp,
    track: Arc<Track>,
    frames: Frames,
    times: Vec<Time>,
    /// When the file says that the last frame ends.
    end: Time,
    frame_rate: Option<Ratio>,
    desc: FrameDesc,
    /// The first frame's, since later ones may lack it.
    hdr: Hdr,
    /// The index that a scan gives, once an mp4's own has led to a failure.
    scanned: OnceLock<Option<Arc<Index>>>,
}

/// How a frame is found.
enum Frames {
    Indexed(Arc<Index>, Bitstream),
    /// By decoding from the start and counting. These are the damaged frames.
    Counted(Vec<(usize, Arc<str>)>),
}

impl IndexedVideo {
    /// Opens a video, and blocks until its frames are known. While it reads much, it asks `goes_on`
    /// often, and gives [`Error::Cancelled`] if that says no. A file that is cut off is refused.
    pub fn open(file: VideoFile, mut goes_on: impl FnMut() -> bool) -> Result<Self> {
        let stamp = file.stamp()?;
        if stamp.0 == 0 {
            return Err(Error::ffmpeg("open it", "it is empty"));
        }
        let mut reader = file.reader()?;
        let track = Arc::new(Track::new(reader.demuxer())?);
        let frame_rate = reader.frame_rate();
        let (frames, (times, end)) =
            match index_of(&file, stamp, &mut reader, &track, &mut goes_on)? {
                Some((index, bitstream)) => {
                    let times = index.times(track.stream().tick());
                    (Frames::Indexed(Arc::new(index), bitstream), times)
                }
                None => {
                    let counted = scan::count(file.reader()?, &mut goes_on)?;
                    (
                        Frames::Counted(counted.damaged),
                        (counted.times, counted.end),
                    )
                }
            };
        if times.is_empty() {
            return Err(Error::ffmpeg("decode it", "its video has no frames"));
        }
        let mut video = Self {
            desc: stated_desc(&track)?,
            file,
            stamp,
            track,
            frames,
            times,
            end,
            frame_rate,
            hdr: Hdr::default(),
            scanned: OnceLock::new(),
        };
        video.hdr = video.first_hdr()?;
        Ok(video)
    }

    /// When each frame is shown, from the first one's time. There is at least one.
    pub fn times(&self) -> &[Time] {
        &self.times
    }

    /// When the last frame ends.
    pub fn duration(&self) -> Time {
        let usual = self.frame_rate.map(|rate| Time::new(1, rate.inverse()));
        let last = self.times.last().copied().unwrap_or(Time::ZERO);
        let usual = usual.unwrap_or(USUAL_DURATION.into());
        // Containers round the end, so theirs counts only for a frame that is held.
        match self.end - last > usual.times(2.0) {
            true => self.end,
            false => last.precise() + usual,
        }
    }

    /// The usual frames a second, if the file says.
    pub fn frame_rate(&self) -> Option<Ratio> {
        self.frame_rate
    }

    /// The size, crop rectangle, sample shape and turn that the file states. Each frame has its own too.
    pub fn desc(&self) -> &FrameDesc {
        &self.desc
    }

    fn packets(&self, is_direct: bool) -> Result<Packets> {
        self.file.check_unchanged(self.stamp)?;
        Packets::open(&self.file, self.track.stream().tick(), is_direct)
    }

    fn first_hdr(&self) -> Result<Hdr> {
        let Frames::Indexed(index, _) = &self.frames else {
            return Ok(Hdr::default());
        };
        let mut hdr = Hdr::default();
        if self.track.is_hdr() {
            let packets = &mut self.packets(index.is_direct)?;
            listing::decode_start(&self.track, packets, &index.packets[..1], |picture| {
                let frame = Frame::new(picture, &self.track, &Dropped::default(), hdr);
                hdr = frame.map_or(hdr, |frame| frame.hdr());
            })?;
        }
        Ok(hdr)
    }

    /// An index whose entry points and parameter sets are known from the packets themselves.
    fn checked_index(&self, index: &Arc<Index>, goes_on: Progress<'_>) -> Result<Arc<Index>> {
        if index.is_direct && self.scanned.get().is_none() {
            // No lock is held meanwhile, as a fork would leave it locked.
            let scanned = scan_index(&self.file, &mut self.file.reader()?, &self.track, goes_on)?;
            let scanned = scanned.filter(|it| it.frame_count() == self.times.len());
            let _ = self.scanned.set(scanned.map(Arc::new));
        }
        Ok(self
            .scanned
            .get()
            .cloned()
            .flatten()
            .unwrap_or(index.clone()))
    }
}

/// `None` if the packets do not tell the frames.
fn index_of(
    file: &VideoFile,
    (length, _): Stamp,
    reader: &mut Reader,
    track: &Arc<Track>,
    goes_on: Progress<'_>,
) -> Result<Option<(Index, Bitstream)>> {
    let Some(bitstream) = Bitstream::new(track) else {
        return Ok(None);
    };
    let open = |is_direct| Packets::open(file, track.stream().tick(), is_direct);
    let index = match mp4::list(
        &mut reader.source.demuxer,
        &file.bytes()?,
        length,
        &bitstream,
    ) {
        Some(listing) => listing.into_index(track, open)?,
        None => scan_index(file, reader, track, goes_on)?,
    };
    Ok(index.map(|index| (index, bitstream)))
}

fn scan_index(
    file: &VideoFile,
    reader: &mut Reader,
    track: &Arc<Track>,
    goes_on: Progress<'_>,
) -> Result<Option<Index>> {
    // Outside an mp4, each of a frame's two fields may have a packet of its own.
    let has_field_packets = track.codec == "h264"
        && track.is_interlaced()
        && !reader.demuxer().input.is_one_of(&["mp4"]);
    let Some(bitstream) = Bitstream::new(track).filter(|_| !has_field_packets) else {
        return Ok(None);
    };
    reader.source.go_before(Time::ZERO)?;
    let open = |is_direct| Packets::open(file, track.stream().tick(), is_direct);
    let listing = scan::list(&mut reader.source, bitstream, goes_on)?;
    listing.map_or(Ok(None), |listing| listing.into_index(track, open))
}

impl fmt::Debug for IndexedVideo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IndexedVideo")
            .field("file", &self.file)
            .field("frames", &self.times.len())
            .finish_non_exhaustive()
    }
}
