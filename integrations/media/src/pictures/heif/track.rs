//! The tracks of an animated AVIF or HEIC (ISO/IEC 14496-12): where each frame is, and how long it lasts.

use std::ops::Range;

use cuda_filters::{Ratio, Size, Turn};

use super::properties::{Properties, Transform};
use crate::error::{Error, Result, damaged, ensure, unsupported};
use crate::pictures::boxes::{Fields, Name};
use crate::pictures::picture::delay;

/// The fields of a visual sample entry before its size, and between that and its boxes.
const BYTES_BEFORE_SIZE: usize = 24;
const BYTES_AFTER_SIZE: usize = 50;

const CODINGS: [&Name; 3] = [b"av01", b"hvc1", b"hev1"];

#[derive(Clone, Copy)]
pub struct Track<'a>(Fields<'a>);

impl<'a> Track<'a> {
    /// The track of the colours and that of the alpha, if the file has an animation.
    pub fn find(file: &'a [u8]) -> Result<Option<(Self, Option<Self>)>> {
        let tracks = Self::all(file);
        let is_main = |track: &&Self| {
            matches!(track.handler().as_ref(), Some(b"pict" | b"vide"))
                && !track.refers(b"auxl")
                && !track.refers(b"thmb")
        };
        let Some(&colors) = tracks.iter().find(is_main) else {
            return Ok(None);
        };
        let id = colors.header()?.0;
        for track in tracks {
            let target = track
                .reference(b"auxl")
                .and_then(|mut ids| ids.small(4).ok());
            // Early encoders do not say what an auxiliary track is for.
            if target == Some(id)
                && (track.entry()?.2.find(b"auxi").is_none() || track.properties()?.is_alpha)
            {
                return Ok(Some((colors, Some(track))));
            }
        }
        Ok(Some((colors, None)))
    }

    fn all(file: &'a [u8]) -> Vec<Self> {
        let boxes = Fields(file)
            .find(b"moov")
            .into_iter()
            .flat_map(Fields::boxes);
        let tracks = boxes.filter(|found| found.0 == *b"trak");
        tracks.map(|found| Self(found.1)).collect()
    }

    /// What the animation in this track of the `file` has that only FFmpeg's demuxer can read.
    pub fn video_feature(self, file: &[u8]) -> Result<Option<&'static str>> {
        let movie = Fields(file).child(b"moov")?;
        let is_sound = |track: &Track<'_>| track.handler() == Some(*b"soun");
        Ok(if Track::all(file).iter().any(is_sound) {
            Some("sound")
        } else if movie.find(b"mvex").is_some() {
            Some("fragments")
        } else if !CODINGS.contains(&&self.entry()?.0) {
            Some("a coding other than HEVC and AV1")
        } else if self.is_edited(movie)? {
            Some("an edit list")
        } else {
            None
        })
    }

    /// Whether an edit list does anything but show all frames once. Most animations have one that
    /// only says how often they repeat.
    fn is_edited(self, movie: Fields<'_>) -> Result<bool> {
        let Some(mut list) = self.0.find(b"edts").and_then(|edits| edits.find(b"elst")) else {
            return Ok(false);
        };
        let time_bytes = time_bytes(&mut list)?;
        let count = list.number(4)?;
        if count != 1 {
            return Ok(count > 1);
        }
        let length = list.number(time_bytes)?;
        let start = list.number(time_bytes)?;
        let first_time = match self.tables()?.find(b"ctts") {
            Some(offsets) => offsets.after(12)?.number(4)?,
            None => 0,
        };
        let mut runs = self.tables()?.child(b"stts")?.after(8)?;
        let mut end = 0;
        let mut last_ticks = 0;
        while let (Ok(frames), Ok(ticks)) = (runs.number(4), runs.number(4)) {
            (end, last_ticks) = ((frames * ticks).saturating_add(end), ticks);
        }
        let seconds =
            |ticks: u64, header| Ok::<_, Error>(ticks as f64 / ticks_per_second(header)? as f64);
        let media_header = self.0.child(b"mdia")?.child(b"mdhd")?;
        let last_start = seconds(end.saturating_sub(last_ticks), media_header)?;
        // A length of zero stands for all of the track.
        let ends_early = length > 0 && seconds(length, movie.child(b"mvhd")?)? <= last_start;
        Ok(start != first_time || ends_early)
    }

    fn handler(self) -> Option<Name> {
        let handler = self.0.find(b"mdia")?.find(b"hdlr")?;
        handler.after(8).ok()?.name().ok()
    }

    fn reference(self, kind: &Name) -> Option<Fields<'a>> {
        self.0.find(b"tref")?.find(kind)
    }

    pub fn refers(self, kind: &Name) -> bool {
        self.reference(kind).is_some()
    }

    /// Its number, and the turn that its matrix asks for.
    fn header(self) -> Result<(u32, Option<Turn>)> {
        let mut header = self.0.child(b"tkhd")?;
        let time_bytes = time_bytes(&mut header)?;
        let mut header = header.after(2 * time_bytes)?;
        let id = header.small(4)?;
        let mut matrix = header.after(time_bytes + 20)?;
        let mut sign = || matrix.small(4).map(|number| (number as i32).signum());
        let turn = match [sign()?, sign()?, sign()?, sign()?, sign()?] {
            [0, 1, _, 1, 0] => Some(Turn::CclockFlip),
            [0, 1, _, -1, 0] => Some(Turn::Clock),
            [0, -1, _, 1, 0] => Some(Turn::Cclock),
            [0, -1, _, -1, 0] => Some(Turn::ClockFlip),
            [-1, _, _, _, 1] => Some(Turn::Hflip),
            [1, _, _, _, -1] => Some(Turn::Vflip),
            [-1, _, _, _, -1] => Some(Turn::Reversal),
            _ => None,
        };
        Ok((id, turn))
    }

    fn tables(self) -> Result<Fields<'a>> {
        self.0.child(b"mdia")?.child(b"minf")?.child(b"stbl")
    }

    /// The sample entry's type, size and boxes.
    fn entry(self) -> Result<(Name, Size, Fields<'a>)> {
        let entry = self.tables()?.child(b"stsd")?.after(8)?.boxes().next();
        let (kind, entry) =
            entry.ok_or_else(|| damaged!("it is damaged: a track has no description"))?;
        let mut entry = entry.after(BYTES_BEFORE_SIZE)?;
        let size = Size::checked(entry.number(2)?, entry.number(2)?)?;
        Ok((kind, size, entry.after(BYTES_AFTER_SIZE)?))
    }

    pub fn properties(self) -> Result<Properties<'a>> {
        let (kind, size, boxes) = self.entry()?;
        if !CODINGS.contains(&&kind) {
            return Err(unsupported!(
                "a track of type '{}' is not supported, only HEVC and AV1",
                kind.escape_ascii()
            ));
        }
        let mut properties = Properties {
            size: Some(size),
            ..Properties::default()
        };
        for (name, body) in boxes.boxes() {
            properties.add(name, body, false)?;
        }
        // The standard turns a track by its matrix, and libavif by the boxes of a still image.
        let is_turn = |transform: &Transform| matches!(transform, Transform::Turn(_));
        if !properties.transforms.iter().any(is_turn) {
            properties
                .transforms
                .extend(self.header()?.1.map(Transform::Turn));
        }
        Ok(properties)
    }

    /// Where each frame lies in a file of so many bytes, in the order of decoding. Some may lie past its end.
    pub fn samples(self, file_bytes: usize) -> Result<Vec<Range<u64>>> {
        let tables = self.tables()?;
        let mut sizes = tables.child(b"stsz")?.after(4)?;
        let common_size = sizes.number(4)?;
        let count = sizes.small(4)? as usize;
        ensure!(
            count > 0,
            unsupported!("an animation in fragments is not supported")
        );
        // The list of frames then takes memory in proportion to the file.
        ensure!(
            count <= file_bytes / 4,
            damaged!("it is damaged: it lists {count} frames")
        );
        let (mut offsets, offset_bytes) = match tables.find(b"co64") {
            Some(offsets) => (offsets.after(8)?, 8),
            None => (tables.child(b"stco")?.after(8)?, 4),
        };
        // Each run says how many frames the chunks have, from its first chunk on.
        let mut runs = tables.child(b"stsc")?.after(8)?;
        let mut samples = Vec::new();
        let mut per_chunk = 0;
        for chunk in 1.. {
            if runs.clone().small(4).ok() == Some(chunk) {
                per_chunk = Fields(runs.take(12)?).after(4)?.small(4)? as usize;
            }
            let mut start = offsets.number(offset_bytes)?;
            for _ in 0..per_chunk.min(count - samples.len()) {
                let size = if common_size > 0 {
                    common_size
                } else {
                    sizes.number(4)?
                };
                let end = start.saturating_add(size);
                samples.push(start..end);
                start = end;
            }
            if samples.len() == count {
                break;
            }
        }
        Ok(samples)
    }

    /// How long each of its `count` frames is shown.
    pub fn durations(self, count: usize) -> Result<Vec<Option<Ratio>>> {
        let ticks_per_second = ticks_per_second(self.0.child(b"mdia")?.child(b"mdhd")?)?;
        let mut runs = self.tables()?.child(b"stts")?.after(8)?;
        let mut durations = Vec::new();
        while durations.len() < count {
            let frames = runs.small(4)? as usize;
            let ticks = runs.number(4)?;
            let length = durations.len() + frames.min(count - durations.len());
            durations.resize(length, delay(ticks, ticks_per_second));
        }
        Ok(durations)
    }
}

/// The time scale in a movie's header or a track's media header.
fn ticks_per_second(mut header: Fields<'_>) -> Result<u64> {
    let time_bytes = time_bytes(&mut header)?;
    header.after(2 * time_bytes)?.number(4)
}

/// Reads a header's version, which says how long its times are.
fn time_bytes(header: &mut Fields<'_>) -> Result<usize> {
    Ok(if header.version_and_flags()?.0 == 0 {
        4
    } else {
        8
    })
}
